"""Panels as the report's long-form rows and differences."""

from collections.abc import Iterator
from itertools import combinations

from nullrow.analysis.panels import Key, Panel
from nullrow.analysis.study import Record, Study
from nullrow.stats.bootstrap import Estimate
from nullrow.stats.metrics import METRICS


def numbers(estimate: Estimate) -> Record:
    low, high = (None if estimate.undefined else estimate.interval) or (None, None)
    value = None if estimate.undefined else estimate.value
    return {"value": value, "low": low, "high": high, "undefined": estimate.undefined}


def rows(panel: Panel, study: Study) -> Iterator[Record]:
    scorers = {scorer.name: scorer for scorer in study.scorers}
    for key, entry in panel.entries.items():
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


def differences(panel: Panel, study: Study) -> Iterator[Record]:
    """Every model minus every later scorer, and every deciding control minus every simpler one."""
    for first, second in combinations(study.scorers, 2):
        if first.role == "control":
            if not (first.decides and second.decides):
                continue
            first, second = second, first
        for metric in map(METRICS.__getitem__, study.protocol.metrics):
            for population in panel.populations:
                minuend, subtrahend = (panel.standing(scorer, metric, population) for scorer in (first, second))
                if minuend is None or subtrahend is None or metric.depends_on_row_order:
                    continue
                record = {
                    "minuend": first.name,
                    "subtrahend": second.name,
                    **_place(study, panel, metric.name, population),
                }
                record |= numbers(minuend - subtrahend)
                if at_chance := [
                    scorer.name
                    for scorer, used in ((first, minuend), (second, subtrahend))
                    if not used.undefined
                    and panel.entries[Key(scorer.name, metric.name, population)].estimate.undefined
                ]:
                    record["counted_as_zero"] = at_chance
                yield record


def _place(study: Study, panel: Panel, metric: str, population: str) -> Record:
    return {"metric": metric, "view": study.view, "unit": panel.unit, "population": population}
