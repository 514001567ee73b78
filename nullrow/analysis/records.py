"""Writes a slice's estimates as the report's records: its rows, differences, placebos and shortcuts."""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np

from nullrow.analysis.comparisons import Pair, adjusted_against_controls, adjusted_among_models, separated_side
from nullrow.analysis.estimates import EstimateKey, SliceEstimates
from nullrow.analysis.placebos import scrambled_patterns
from nullrow.analysis.shortcuts import held_columns, is_required
from nullrow.core.study import Record, Study
from nullrow.stats.bootstrap import Estimate, Interval
from nullrow.stats.metrics import METRICS, Metric


def numbers(estimate: Estimate) -> Record:
    """Return an estimate under the keys `value`, `low`, `high` and `undefined`, with None for what it lacks."""
    if estimate.undefined:
        return {"value": None, "low": None, "high": None, "undefined": estimate.undefined}
    low, high = estimate.interval or (None, None)
    return {"value": estimate.value, "low": low, "high": high, "undefined": estimate.undefined}


def rows(estimates: SliceEstimates, study: Study) -> Iterator[Record]:
    """Yield a record for each scorer, metric and population."""
    scorers = {scorer.name: scorer for scorer in study.scorers}
    for key, entry in estimates.entries.items():
        if key.population not in estimates.populations:
            continue
        scorer, metric, estimate = scorers[key.scorer], METRICS[key.metric], entry.estimate
        details = dict(estimate.details)
        chance = estimates.standing(study.chance, metric, key.population) if scorer.is_draw else None
        if chance:
            # A percentile rule selects all of a constant's items, but only its share of a random order's.
            is_by_percentile = "intended" in details
            details["expectation"] = details["intended"] / entry.n if is_by_percentile else numbers(chance)["value"]
        if estimate.n_undefined and not estimate.undefined and not metric.depends_on_row_order:
            details["undefined_resamples"] = estimate.n_undefined
        yield {
            "scorer": key.scorer,
            "role": scorer.role,
            **_place(study, estimates, key.metric, key.population),
            **numbers(estimate),
            "n": entry.n,
            "n_positive": entry.n_positive,
            "details": details,
        }


def differences(estimates: SliceEstimates, study: Study, *, is_headline: bool) -> Iterator[Record]:
    """Yield a record for every model minus every later scorer, and every deciding control minus every simpler one.

    If there are many models, only the primary and the deciding metric are compared, and two models are compared only
    on the headline's unit and population.
    """
    metrics = _compared_metrics(study)

    def compares_models(metric: Metric, population: str) -> bool:
        return not study.has_many_models or (is_headline and population == estimates.headline_population(metric))

    adjusted = {}
    for metric, population in product(metrics, estimates.populations):
        adjusted[metric.name, population] = adjusted_against_controls(estimates, study, metric, population)
        if compares_models(metric, population):
            adjusted[metric.name, population] |= adjusted_among_models(estimates, study, metric, population)
    for first, second in _compared_pairs(study):
        are_two_models = second.role == "model" and second.adds_to != first.name
        for metric, population in product(metrics, estimates.populations):
            if are_two_models and not compares_models(metric, population):
                continue
            interval = adjusted[metric.name, population].get((first.name, second.name))
            difference = _difference(estimates, (first, second), metric, population, adjusted=interval)
            if difference is not None:
                place = _place(study, estimates, metric.name, population)
                yield {"minuend": first.name, "subtrahend": second.name, **place, **difference}


def _compared_metrics(study: Study) -> list[Metric]:
    settings = study.settings
    names = list(settings.metrics)
    if study.has_many_models:
        names = list(dict.fromkeys([settings.primary_metric, settings.deciding.name]))
    return [METRICS[name] for name in names if not METRICS[name].depends_on_row_order]


def _compared_pairs(study: Study) -> Iterator[Pair]:
    """Yield the two scorers of each difference, with the one that is subtracted second."""
    for first, second in combinations(study.scorers, 2):
        if study.safeguards.independent_models and _is_needless((first, second), study):
            continue
        if first.role == "model":
            yield first, second
        elif first.decides and second.decides:
            yield second, first


def _is_needless(pair: Pair, study: Study) -> bool:
    """Return whether a pair sets one model's own control against a scorer of another model to no purpose.

    Which items one model skips says nothing about another. With many models, no other such control is compared either.
    """
    first, second = pair
    owners = {scorer.control_for or scorer.name for scorer in pair if scorer.control_for or scorer.role == "model"}
    if len(owners) < 2:
        return False
    return first.is_missingness or second.is_missingness or (study.has_many_models and bool(second.control_for))


def _difference(
    estimates: SliceEstimates, pair: Pair, metric: Metric, population: str, *, adjusted: Interval | None
) -> Record | None:
    """Return the numbers of the first scorer minus the second, or None if either does not have the metric."""
    first, second = pair
    ours = estimates.standing(first, metric, population)
    theirs = estimates.standing(second, metric, population)
    if ours is None or theirs is None:
        return None
    difference = ours - theirs
    adjusted = adjusted or difference.interval
    between_parts = estimates.between_parts(first, second, metric, population)
    record = numbers(difference) | _interval_keys("adjusted", adjusted)
    if estimates.is_mean:
        record |= _interval_keys("between_parts", between_parts)
    record["separated"] = separated_side(estimates, adjusted, between_parts) != 0
    for scorer, used in ((first, ours), (second, theirs)):
        own = estimates.entries[EstimateKey(scorer.name, metric.name, population)].estimate
        if own.undefined and not used.undefined:
            record.setdefault("counted_as_zero", []).append(scorer.name)
    return record


def _interval_keys(prefix: str, interval: Interval | None) -> Record:
    low, high = interval or (None, None)
    return {f"{prefix}_low": low, f"{prefix}_high": high}


def placebos(estimates: SliceEstimates, study: Study) -> Iterator[Record]:
    """Yield a record of each model's placebo test."""
    metric = study.settings.deciding
    for model, drawn in estimates.placebos.items():
        yield {
            "scorer": model,
            "metric": metric.name,
            "view": study.view,
            "unit": estimates.unit,
            "p": drawn.p,
            "p_of_loss": drawn.p_of_loss,
            "value": metric.sign * drawn.value,
            "threshold": metric.sign * drawn.threshold,
            "draws": len(drawn.draws),
            "patterns": scrambled_patterns(study.parts[0].items, study.settings.resampling_unit),
        }


def shortcuts(estimates: SliceEstimates, study: Study) -> Iterator[Record]:
    """Yield a record for each model and each column that was held fixed."""
    for model in study.models:
        for column, held in held_columns(estimates, model, study).items():
            yield {
                "scorer": model.name,
                "column": column,
                "metric": held.metric.name,
                "view": study.view,
                "unit": estimates.unit,
                **numbers(held.within),
                "pooled": numbers(held.pooled)["value"],
                "column_alone": None if np.isnan(held.column_alone) else held.column_alone,
                "column_within_bands": numbers(held.column_within)["value"] if held.column_within else None,
                "levels": held.n_levels,
                "n": held.n_compared,
                "left_out": held.n_left_out,
                "required": is_required(column, study),
                "beyond": held.is_beyond if held.is_tested else None,
            }


def _place(study: Study, estimates: SliceEstimates, metric: str, population: str) -> Record:
    """Return the keys that say what a number measures, and on which items."""
    return {"metric": metric, "view": study.view, "unit": estimates.unit, "population": population}
