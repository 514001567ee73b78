"""Computes the findings about gene pairs: where the position model, the strata or a gain do less than they seem to."""

from collections.abc import Iterator

import numpy as np

from nullrow.analysis.estimates import EstimateKey, SliceEstimates
from nullrow.analysis.finding_records import finding
from nullrow.core.study import Part, Record, Study
from nullrow.stats.bootstrap import Estimate
from nullrow.stats.metrics import METRICS

_MOST_SPREAD = 3
"""The largest standard deviation of scores, as a multiple of their central 90% range. A normal sample has 0.3."""
_MOST_AUROC_WITHIN = 0.55
"""The most that position alone may reach within the strata, which are sets of pairs at a similar position."""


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
                f"{model.name} has a few extreme scores: 90% lie between {low:.3g} and {high:.3g}, but the whole range "
                f"is {scores.min():.3g} to {scores.max():.3g}. Its gain over position comes from a linear fit, and is "
                "therefore understated. Give ranks or logarithms of the scores instead.",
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

    for control in study.scorers:
        if control.role != "control" or control.fold is None:
            continue
        within = estimate(control.name, "auroc_within")
        auroc = estimate(control.name, "auroc")
        if control.is_row_zero and within.interval and within.interval.low > _MOST_AUROC_WITHIN:
            yield finding(
                "coarse_strata",
                f"Even among pairs at a similar position, position alone reaches AUROC {within.value:.3f}. The share "
                "of a model's AUROC that is due to position is therefore understated. Compare it with the share of "
                f"the control {control.name}.",
                unit=estimates.unit,
                scorer=control.name,
            )
        if not control.is_row_zero and auroc.interval and auroc.interval.high < 0.5:
            yield finding(
                "control_below_chance",
                f"The control {control.name} is below chance (AUROC {auroc.value:.3f}), so a model trained on these "
                f"labels can reach {1 - auroc.value:.3f} just by learning to reverse it.",
                unit=estimates.unit,
                scorer=control.name,
            )
