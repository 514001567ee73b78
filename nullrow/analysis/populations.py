"""Which items a number is computed on, and what becomes of the unscored ones."""

from collections.abc import Sequence

import numpy as np

from nullrow.core.scores import Scores
from nullrow.core.study import Part, Study
from nullrow.stats.metrics import Metric

POPULATIONS = ("own", "common", "filled", "full")


def populations_of(study: Study, *, for_leaderboard: bool = False) -> tuple[str, ...]:
    """The populations that get rows. Where everything is scored they coincide, and are called `full`."""
    primary = study.settings.primary
    complete = all(scorer.scored[part.items.eligible].all() for part in study.parts for scorer in part.scorers)
    if complete or primary.is_count:
        return ("full",)
    # Where items are judged one by one, a skipped one is a miss, and has no score that could be drawn.
    has_filled = study.safeguards.filled_population and not primary.outcome
    populations = tuple(name for name in POPULATIONS if has_filled or name != "filled")
    return ("own", all_items_population(primary, populations)) if for_leaderboard else populations


def all_items_population(metric: Metric, populations: Sequence[str]) -> str:
    """`full` can reward or punish skipping. It suits only a lab that must choose a fixed number of scored items."""
    return "filled" if "filled" in populations and not metric.has_capacity else "full"


def headline_population(metric: Metric, populations: Sequence[str]) -> str:
    if "common" in populations and not metric.has_capacity:
        return "common"
    return all_items_population(metric, populations)


def scored_by(model: Scores) -> str:
    """The population of the items that a model and its own controls scored.

    It is what `common` would be if the model ran alone. Verdicts use it, and it gets no rows.
    """
    return f"scored by {model.name}"


def verdict_populations(model: Scores, metric: Metric, populations: Sequence[str]) -> list[str]:
    """The populations on which a model must win. The first is the one to quote."""
    if len(populations) == 1:
        return list(populations)
    both = [scored_by(model), all_items_population(metric, populations)]
    return both[::-1] if metric.has_capacity else both


def population_mask(part: Part, scorer: Scores, population: str) -> np.ndarray | None:
    """Which items a scorer is measured on; None where it has no such population."""
    models = part.models
    if population in ("filled", "full"):
        return np.ones(len(part.items), bool)
    if population == "own":
        return scorer.scored if scorer.role == "model" else models[0].scored if len(models) == 1 else None
    return _scored_by_all([each for each in part.scorers if each.decides])


def mask_scored_by(part: Part, model: Scores) -> np.ndarray:
    return _scored_by_all([model, *(each for each in part.scorers if each.is_control_of(model))])


def _scored_by_all(scorers: Sequence[Scores]) -> np.ndarray:
    # Controls count too: ranking a baseline's gaps last would hand the model a lead that it has not earned.
    # A scorer that skipped this part altogether is not compared here, so it cannot empty the others' population.
    return np.logical_and.reduce([mask for each in scorers if (mask := each.scored).any()])
