"""Panels as the report's long-form rows and differences."""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np

from nullrow.analysis.comparisons import adjusted_against_controls, adjusted_among_models, separates
from nullrow.analysis.estimates import EstimateKey, SliceEstimates
from nullrow.analysis.placebos import scrambled_patterns
from nullrow.analysis.shortcuts import held_columns, is_required
from nullrow.core.scores import Scores
from nullrow.core.study import Record, Study
from nullrow.stats.bootstrap import Estimate, Interval
from nullrow.stats.metrics import METRICS, Metric


def numbers(estimate: Estimate) -> Record:
    low, high = (None if estimate.undefined else estimate.interval) or (None, None)
    value = None if estimate.undefined else estimate.value
    return {"value": value, "low": low, "high": high, "undefined": estimate.undefined}


def rows(estimates: SliceEstimates, study: Study) -> Iterator[Record]:
    scorers = {scorer.name: scorer for scorer in study.scorers}
    for key, entry in estimates.entries.items():
        if key.population not in estimates.populations:
            continue
        scorer, metric, estimate = scorers[key.scorer], METRICS[key.metric], entry.estimate
        details = dict(estimate.details)
        if scorer.is_draw and (chance := estimates.standing(study.chance, metric, key.population)):
            # A percentile rule selects all of a constant's items, but only its share of a random order's.
            by_percentile = "intended" in details
            details["expectation"] = details["intended"] / entry.n if by_percentile else numbers(chance)["value"]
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
    """Every model minus every later scorer, and every deciding control minus every simpler one.

    Of many models, only the primary metric is compared, and two models only on the headline's unit and population.
    """
    settings = study.settings
    names = (
        dict.fromkeys([settings.primary_metric, settings.deciding.name]) if study.has_many_models else settings.metrics
    )
    metrics = [METRICS[name] for name in names if not METRICS[name].depends_on_row_order]

    def compares_models(metric: Metric, population: str) -> bool:
        return not study.has_many_models or (is_headline and population == estimates.headline_population(metric))

    adjusted = {}
    for metric, population in product(metrics, estimates.populations):
        adjusted[metric.name, population] = adjusted_against_controls(estimates, study, metric, population)
        if compares_models(metric, population):
            adjusted[metric.name, population] |= adjusted_among_models(estimates, study, metric, population)
    for first, second in _compared(study):
        for metric, population in product(metrics, estimates.populations):
            if second.role == "model" and second.adds_to != first.name and not compares_models(metric, population):
                continue
            minuend, subtrahend = (estimates.standing(scorer, metric, population) for scorer in (first, second))
            if minuend is None or subtrahend is None:
                continue
            record = {
                "minuend": first.name,
                "subtrahend": second.name,
                **_place(study, estimates, metric.name, population),
            }
            difference = minuend - subtrahend
            interval = adjusted[metric.name, population].get((first.name, second.name)) or difference.interval
            between_parts = estimates.between_parts(first, second, metric, population)
            record |= numbers(difference) | _ends("adjusted", interval)
            if estimates.is_mean:
                record |= _ends("between_parts", between_parts)
            record["separated"] = separates(estimates, interval, between_parts) != 0
            if at_chance := [
                scorer.name
                for scorer, used in ((first, minuend), (second, subtrahend))
                if not used.undefined
                and estimates.entries[EstimateKey(scorer.name, metric.name, population)].estimate.undefined
            ]:
                record["counted_as_zero"] = at_chance
            yield record


def _compared(study: Study) -> Iterator[tuple[Scores, Scores]]:
    """The minuend and the subtrahend of each difference. Which items one model skips says nothing about another."""
    for first, second in combinations(study.scorers, 2):
        owners = {each.control_for or each.name for each in (first, second) if each.control_for or each.role == "model"}
        is_idle = first.is_missingness or second.is_missingness or (study.has_many_models and second.control_for)
        if len(owners) > 1 and is_idle and study.safeguards.independent_models:
            continue
        if first.role == "model":
            yield first, second
        elif first.decides and second.decides:
            yield second, first


def _ends(name: str, interval: Interval | None) -> Record:
    low, high = interval or (None, None)
    return {f"{name}_low": low, f"{name}_high": high}


def placebos(estimates: SliceEstimates, study: Study) -> Iterator[Record]:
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
    return {"metric": metric, "view": study.view, "unit": estimates.unit, "population": population}
