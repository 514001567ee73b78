"""Whom a model is compared with, and when a difference counts although many were looked at."""

from itertools import combinations

import numpy as np

from nullrow.analysis.estimates import SliceEstimates
from nullrow.analysis.populations import all_items_population
from nullrow.core.scores import Scores
from nullrow.core.study import Study
from nullrow.stats.bootstrap import Interval, side_of, simultaneous_intervals
from nullrow.stats.metrics import Metric

Pair = tuple[Scores, Scores]


def controls_of(estimates: SliceEstimates, model: Scores, study: Study, population: str) -> list[Scores]:
    """The controls that decide this model's verdict, the strongest on this population first."""
    metric = study.settings.deciding
    strength = {}
    for control in study.scorers:
        if _is_rival(control, model, metric, estimates) and (
            standing := estimates.standing(control, metric, population)
        ):
            strength[control.name] = -np.inf if standing.undefined else round(metric.sign * standing.value, 12)
    return sorted((each for each in study.scorers if each.name in strength), key=lambda each: -strength[each.name])


def _is_rival(control: Scores, model: Scores, metric: Metric, estimates: SliceEstimates) -> bool:
    if metric.is_over_position:
        return control.is_row_zero
    # In `filled` a model gains nothing from which items it skips, so it need not beat that pattern.
    if control.is_missingness and all_items_population(metric, estimates.populations) == "filled":
        return False
    return control.is_control_of(model)


def adjusted_against_controls(
    estimates: SliceEstimates, study: Study, metric: Metric, population: str
) -> dict[tuple[str, str], Interval | None]:
    """Simultaneous intervals, by minuend and subtrahend, for the family of all models against their controls.

    A single model needs none. It must beat every control, so more controls give it no more chances.
    """
    models = study.models
    if len(models) < 2 or not study.safeguards.adjusted_comparisons:
        return {}
    against = [(model, each) for model in models for each in study.scorers if _is_rival(each, model, metric, estimates)]
    return _family(estimates, against, metric, population)


def adjusted_among_models(
    estimates: SliceEstimates, study: Study, metric: Metric, population: str
) -> dict[tuple[str, str], Interval | None]:
    """The same for the family of all pairs of models."""
    pairs = list(combinations(study.models, 2)) if study.safeguards.adjusted_comparisons else []
    return _family(estimates, pairs, metric, population)


def _family(
    estimates: SliceEstimates, pairs: list[Pair], metric: Metric, population: str
) -> dict[tuple[str, str], Interval | None]:
    differences = {}
    for first, second in pairs:
        minuend, subtrahend = (estimates.standing(scorer, metric, population) for scorer in (first, second))
        if minuend is not None and subtrahend is not None:
            differences[first.name, second.name] = minuend - subtrahend
    return dict(zip(differences, simultaneous_intervals(list(differences.values())), strict=True))


def separates(estimates: SliceEstimates, adjusted: Interval | None, between_parts: Interval | None) -> int:
    """1 or −1 where a difference counts as above or below zero, else 0. On a suite both its intervals must agree."""
    if estimates.has_too_few_units or (between_parts and side_of(between_parts) != side_of(adjusted)):
        return 0
    return side_of(adjusted)
