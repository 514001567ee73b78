"""Chooses the controls that a model is compared with, and adjusts intervals for the number of comparisons."""

from itertools import combinations

import numpy as np

from nullrow.analysis.estimates import SliceEstimates
from nullrow.analysis.populations import all_items_population
from nullrow.core.scores import Scores
from nullrow.core.study import Study
from nullrow.stats.bootstrap import Interval, side_of, simultaneous_intervals
from nullrow.stats.metrics import Metric

Pair = tuple[Scores, Scores]
AdjustedIntervals = dict[tuple[str, str], Interval | None]
"""The interval of one scorer minus another, by their two names. All of them hold at once in 95% of runs."""


def controls_of(estimates: SliceEstimates, model: Scores, study: Study, population: str) -> list[Scores]:
    """Return the controls that decide this model's verdict, the strongest on this population first."""
    metric = study.settings.deciding
    strength = {}
    for control in study.scorers:
        if not _must_beat(model, control, metric, estimates):
            continue
        estimate = estimates.standing(control, metric, population)
        if estimate:
            strength[control.name] = -np.inf if estimate.undefined else round(metric.sign * estimate.value, 12)
    controls = [scorer for scorer in study.scorers if scorer.name in strength]
    return sorted(controls, key=lambda control: -strength[control.name])


def _must_beat(model: Scores, control: Scores, metric: Metric, estimates: SliceEstimates) -> bool:
    """Return whether `control` is one of the scorers that the model must beat on this metric."""
    if metric.is_over_position:
        return control.is_row_zero
    # In `filled` a model gains nothing from which items it skips, so it need not beat that pattern.
    if control.is_missingness and all_items_population(metric, estimates.populations) == "filled":
        return False
    return control.is_control_of(model)


def adjusted_against_controls(
    estimates: SliceEstimates, study: Study, metric: Metric, population: str
) -> AdjustedIntervals:
    """Return simultaneous intervals for the differences of all models from their controls.

    A single model needs none. It must beat every control, so more controls give it no more chances.
    """
    if len(study.models) < 2 or not study.safeguards.adjusted_comparisons:
        return {}
    pairs = [
        (model, control)
        for model in study.models
        for control in study.scorers
        if _must_beat(model, control, metric, estimates)
    ]
    return _adjusted_intervals(estimates, pairs, metric, population)


def adjusted_among_models(
    estimates: SliceEstimates, study: Study, metric: Metric, population: str
) -> AdjustedIntervals:
    """Return simultaneous intervals for the differences between all pairs of models."""
    pairs = list(combinations(study.models, 2)) if study.safeguards.adjusted_comparisons else []
    return _adjusted_intervals(estimates, pairs, metric, population)


def _adjusted_intervals(
    estimates: SliceEstimates, pairs: list[Pair], metric: Metric, population: str
) -> AdjustedIntervals:
    differences = {}
    for first, second in pairs:
        ours = estimates.standing(first, metric, population)
        theirs = estimates.standing(second, metric, population)
        if ours is not None and theirs is not None:
            differences[first.name, second.name] = ours - theirs
    return dict(zip(differences, simultaneous_intervals(list(differences.values())), strict=True))


def separated_side(estimates: SliceEstimates, adjusted: Interval | None, between_parts: Interval | None) -> int:
    """Return 1 if a difference is shown to lie above zero, −1 if it is shown to lie below, and otherwise 0.

    On a suite, the adjusted interval and the interval between parts must agree.
    """
    if estimates.has_too_few_resampling_units:
        return 0
    if between_parts and side_of(between_parts) != side_of(adjusted):
        return 0
    return side_of(adjusted)
