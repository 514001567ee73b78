"""Findings about pairs: where the position model, the strata or a gain do less than they seem to."""

from collections.abc import Iterator

import numpy as np

from nullrow.analysis.estimates import EstimateKey, SliceEstimates
from nullrow.analysis.findings import finding
from nullrow.core.study import Part, Record, Study
from nullrow.stats.bootstrap import Estimate
from nullrow.stats.metrics import METRICS

_MOST_SPREAD = 3
"""Standard deviations in the central 90% range; a normal sample has 0.3."""
_MOST_AUROC_WITHIN = 0.55


def of_scores(part: Part, study: Study) -> Iterator[Record]:
    """Yield a finding for each model whose gain is understated because a few of its scores lie far out."""
    for model in part.models:
        scores = model.scores[model.scored & part.items.eligible]
        if model.with_position is None or not len(scores):
            continue
        low, high = np.quantile(scores, [0.05, 0.95])
        if high > low and np.std(scores / (high - low)) > _MOST_SPREAD:
            yield finding(
                "skewed_scores",
                f"A few scores of {model.name} lie far out ({scores.min():.3g} to {scores.max():.3g}, against "
                f"{low:.3g} to "
                f"{high:.3g} for 90% of them), so its linear gain is understated; give ranks or logarithms.",
                unit=study.unit_of(part),
                scorer=model.name,
            )


def of_controls(estimates: SliceEstimates, study: Study) -> Iterator[Record]:
    """Yield a finding if the strata are too coarse to hold position fixed, or if a control lies below chance."""
    if "auroc_within" not in study.settings.metrics:  # A leaderboard computes only the metrics that it shows.
        return
    population = estimates.headline_population(METRICS["auroc"])

    def estimate(name: str, metric: str) -> Estimate:
        return estimates.entries[EstimateKey(name, metric, population)].estimate

    for control in (scorer for scorer in study.scorers if scorer.role == "control" and scorer.fold is not None):
        within, auroc = estimate(control.name, "auroc_within"), estimate(control.name, "auroc")
        if control.is_row_zero and within.interval and within.interval.low > _MOST_AUROC_WITHIN:
            yield finding(
                "coarse_strata",
                f"Position alone still gets {within.value:.3f} inside the strata, so the shares understate position; "
                "compare a model's with row zero's.",
                unit=estimates.unit,
                scorer=control.name,
            )
        if not control.is_row_zero and auroc.interval and auroc.interval.high < 0.5:
            yield finding(
                "control_below_chance",
                f"{control.name} lies below chance ({auroc.value:.3f}), so a model trained on these labels can reach "
                f"{1 - auroc.value:.3f} by reversing it.",
                unit=estimates.unit,
                scorer=control.name,
            )
