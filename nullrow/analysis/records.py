"""Panels as the report's long-form rows and differences."""

from collections.abc import Iterator
from itertools import combinations, product

import numpy as np

from nullrow.analysis.comparisons import adjusted_against_controls, adjusted_among_models, separates
from nullrow.analysis.panels import Key, Panel
from nullrow.analysis.placebos import scrambled_patterns
from nullrow.analysis.shortcuts import held_columns, is_required
from nullrow.analysis.study import Record, Scorer, Study
from nullrow.stats.bootstrap import Estimate, Interval
from nullrow.stats.metrics import METRICS, Metric


def numbers(estimate: Estimate) -> Record:
    low, high = (None if estimate.undefined else estimate.interval) or (None, None)
    value = None if estimate.undefined else estimate.value
    return {"value": value, "low": low, "high": high, "undefined": estimate.undefined}


def rows(panel: Panel, study: Study) -> Iterator[Record]:
    scorers = {scorer.name: scorer for scorer in study.scorers}
    for key, entry in panel.entries.items():
        if key.population not in panel.populations:
            continue
        scorer, metric, estimate = scorers[key.scorer], METRICS[key.metric], entry.estimate
        details = dict(estimate.details)
        if scorer.is_draw and (chance := panel.standing(study.chance, metric, key.population)):
            # A percentile rule selects all of a constant's items, but only its share of a random order's.
            by_percentile = "intended" in details
            details["expectation"] = details["intended"] / entry.n if by_percentile else numbers(chance)["value"]
        if estimate.n_undefined and not estimate.undefined and not metric.depends_on_row_order:
            details["undefined_resamples"] = estimate.n_undefined
        yield {
            "scorer": key.scorer,
            "role": scorer.role,
            **_place(study, panel, key.metric, key.population),
            **numbers(estimate),
            "n": entry.n,
            "n_positive": entry.n_positive,
            "details": details,
        }


def differences(panel: Panel, study: Study, *, is_headline: bool) -> Iterator[Record]:
    """Every model minus every later scorer, and every deciding control minus every simpler one.

    Of many models, only the primary metric is compared, and two models only on the headline's unit and population.
    """
    protocol = study.protocol
    names = (
        dict.fromkeys([protocol.primary_metric, protocol.deciding.name]) if study.has_many_models else protocol.metrics
    )
    metrics = [METRICS[name] for name in names if not METRICS[name].depends_on_row_order]

    def compares_models(metric: Metric, population: str) -> bool:
        return not study.has_many_models or (is_headline and population == panel.headline_population(metric))

    adjusted = {}
    for metric, population in product(metrics, panel.populations):
        adjusted[metric.name, population] = adjusted_against_controls(panel, study, metric, population)
        if compares_models(metric, population):
            adjusted[metric.name, population] |= adjusted_among_models(panel, study, metric, population)
    for first, second in _compared(study):
        for metric, population in product(metrics, panel.populations):
            if second.role == "model" and second.adds_to != first.name and not compares_models(metric, population):
                continue
            minuend, subtrahend = (panel.standing(scorer, metric, population) for scorer in (first, second))
            if minuend is None or subtrahend is None:
                continue
            record = {"minuend": first.name, "subtrahend": second.name, **_place(study, panel, metric.name, population)}
            difference = minuend - subtrahend
            interval = adjusted[metric.name, population].get((first.name, second.name)) or difference.interval
            between_parts = panel.between_parts(first, second, metric, population)
            record |= numbers(difference) | _ends("adjusted", interval)
            if panel.is_mean:
                record |= _ends("between_parts", between_parts)
            record["separated"] = separates(panel, interval, between_parts) != 0
            if at_chance := [
                scorer.name
                for scorer, used in ((first, minuend), (second, subtrahend))
                if not used.undefined and panel.entries[Key(scorer.name, metric.name, population)].estimate.undefined
            ]:
                record["counted_as_zero"] = at_chance
            yield record


def _compared(study: Study) -> Iterator[tuple[Scorer, Scorer]]:
    """The minuend and the subtrahend of each difference. Which items one model skips says nothing about another."""
    for first, second in combinations(study.scorers, 2):
        owners = {each.control_for or each.name for each in (first, second) if each.control_for or each.role == "model"}
        is_idle = first.is_missingness or second.is_missingness or (study.has_many_models and second.control_for)
        if len(owners) > 1 and is_idle and study.protocol.is_current:
            continue
        if first.role == "model":
            yield first, second
        elif first.decides and second.decides:
            yield second, first


def _ends(name: str, interval: Interval | None) -> Record:
    low, high = interval or (None, None)
    return {f"{name}_low": low, f"{name}_high": high}


def placebos(panel: Panel, study: Study) -> Iterator[Record]:
    metric = study.protocol.deciding
    for model, drawn in panel.placebos.items():
        yield {
            "scorer": model,
            "metric": metric.name,
            "view": study.view,
            "unit": panel.unit,
            "p": drawn.p,
            "p_of_loss": drawn.p_of_loss,
            "value": metric.sign * drawn.value,
            "threshold": metric.sign * drawn.threshold,
            "draws": len(drawn.draws),
            "patterns": scrambled_patterns(study.parts[0].items, study.protocol.resampling_unit),
        }


def shortcuts(panel: Panel, study: Study) -> Iterator[Record]:
    for model in study.contenders:
        for column, held in held_columns(panel, model, study).items():
            yield {
                "scorer": model.name,
                "column": column,
                "metric": held.metric.name,
                "view": study.view,
                "unit": panel.unit,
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


def _place(study: Study, panel: Panel, metric: str, population: str) -> Record:
    return {"metric": metric, "view": study.view, "unit": panel.unit, "population": population}
