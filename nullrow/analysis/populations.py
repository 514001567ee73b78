"""Defines the populations, which say what items a number is computed on and what becomes of the unscored ones.

- `own`: the items that this model scored.
- `common`: the items that every model and control scored.
- `filled`: all labelled items. An unscored one counts as a random draw from the scorer's own scores.
- `full`: all labelled items. Unscored ones rank last.
"""

from collections.abc import Sequence

import numpy as np

from nullrow.core.scores import Scores
from nullrow.core.study import Part, Study
from nullrow.stats.metrics import Metric

POPULATIONS = ("own", "common", "filled", "full")


def populations_of(study: Study, *, for_leaderboard: bool = False) -> tuple[str, ...]:
    """Return the populations that get rows. Where everything is scored they coincide, and are called `full`."""
    primary = study.settings.primary
    is_complete = all(scorer.scored[part.items.eligible].all() for part in study.parts for scorer in part.scorers)
    if is_complete or primary.is_count:
        return ("full",)
    # Where items are judged one by one, a skipped one is a miss, and has no score that could be drawn.
    has_filled = study.safeguards.filled_population and not primary.outcome
    populations = tuple(name for name in POPULATIONS if has_filled or name != "filled")
    if for_leaderboard:
        return ("own", all_items_population(primary, populations))
    return populations


def all_items_population(metric: Metric, populations: Sequence[str]) -> str:
    """Return the population that stands for all items on this metric, which is `filled` wherever possible.

    `full` can reward or punish skipping. It suits only a lab that must choose a fixed number of scored items.
    """
    return "filled" if "filled" in populations and not metric.has_capacity else "full"


def headline_population(metric: Metric, populations: Sequence[str]) -> str:
    """Return the population on which a report quotes this metric."""
    if "common" in populations and not metric.has_capacity:
        return "common"
    return all_items_population(metric, populations)


def scored_by(model: Scores) -> str:
    """Return the name of the population of the items that a model and its own controls scored.

    It is what `common` would be if the model ran alone. Verdicts use it, and it gets no rows.
    """
    return f"scored by {model.name}"


def verdict_populations(model: Scores, metric: Metric, populations: Sequence[str]) -> list[str]:
    """Return the populations on which a model must win. The first is the one to quote."""
    if len(populations) == 1:
        return list(populations)
    all_items = all_items_population(metric, populations)
    if metric.has_capacity:
        return [all_items, scored_by(model)]
    return [scored_by(model), all_items]


def population_mask(part: Part, scorer: Scores, population: str) -> np.ndarray | None:
    """Return which items a scorer is measured on, or None if it has no such population.

    A control has `own` only beside a single model, whose items it then takes.
    """
    if population in ("filled", "full"):
        return np.ones(len(part.items), bool)
    if population == "own":
        if scorer.role == "model":
            return scorer.scored
        return part.models[0].scored if len(part.models) == 1 else None
    return _scored_by_all([each for each in part.scorers if each.decides])


def mask_scored_by(part: Part, model: Scores) -> np.ndarray:
    """Return which items the model and all of its controls scored."""
    controls = [scorer for scorer in part.scorers if scorer.is_control_of(model)]
    return _scored_by_all([model, *controls])


def _scored_by_all(scorers: Sequence[Scores]) -> np.ndarray:
    # Controls count too: ranking a control's unscored items last would hand the model a lead that it has not earned.
    masks = [scorer.scored for scorer in scorers]
    # A scorer that skipped this part altogether is not compared here, so it cannot empty the others' population.
    return np.logical_and.reduce([mask for mask in masks if mask.any()])
