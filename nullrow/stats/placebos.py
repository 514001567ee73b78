"""Runs the placebo test, which asks whether a model like this one could do as well by luck.

A placebo has the model's own scores, handed to the items in an order that keeps their pattern and breaks their link to
the labels. The module `scrambling` draws those orders.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from nullrow.stats.metrics import Metric
from nullrow.stats.order_totals import order_totals
from nullrow.stats.rankings import Ranking
from nullrow.stats.samples import WeightedSample
from nullrow.stats.scrambling import Membership, Mutations, Scrambler

LEVEL = 0.025
"""The largest p-value that passes the test. It matches one side of a 95% interval."""
_ITEMS_A_BLOCK = 2**17


@dataclass(frozen=True)
class Placebos:
    """Holds a metric's value for a model and for each of its placebos, signed so that a higher value is better."""

    value: float
    draws: np.ndarray

    @property
    def p(self) -> float:
        """Return the p-value of a win: how often luck does at least as well as the model."""
        return _share_reaching(self.value, self.draws)

    @property
    def p_of_loss(self) -> float:
        """Return the p-value of a loss: how often luck does at least as badly as the model."""
        return _share_reaching(-self.value, -self.draws)

    @property
    def side(self) -> int:
        """Return 1 if the model is better than luck explains, −1 if it is worse, and otherwise 0."""
        return int(self.p <= LEVEL) - int(self.p_of_loss <= LEVEL)

    @property
    def threshold(self) -> float:
        """Return the placebos' 97.5th percentile. A model passes exactly if its value lies above this."""
        return float(np.sort(self.draws)[-int(LEVEL * (len(self.draws) + 1))])

    def standardised(self) -> "Placebos":
        """Return the same values as z-scores, so that the placebos of different models can be compared."""
        values = np.append(self.draws, self.value)
        mean = values.mean()
        deviation = values.std() or 1.0
        return Placebos((self.value - mean) / deviation, (self.draws - mean) / deviation)


def _share_reaching(value: float, draws: np.ndarray) -> float:
    """Return the share of draws that are at least `value`, counting `value` itself as one more draw."""
    # Equal sums taken in another order differ in their last bits, which must not pass for a lead.
    tolerance = 1e-11 * max(abs(value), np.abs(draws).max())
    n_reaching = int((draws >= value - tolerance).sum())
    return (1 + n_reaching) / (1 + len(draws))


def simultaneous_sides(models: Sequence[Placebos]) -> list[int]:
    """Return `Placebos.side` for several models at once, where each must beat the luckiest placebo of any model.

    This is the maximum statistic of Westfall and Young (1993). The models' placebos share their random draws.
    """
    if len(models) < 2:
        return [each.side for each in models]
    standardised_models = [each.standardised() for each in models]
    draws = np.array([each.draws for each in standardised_models])
    best, worst = draws.max(axis=0), draws.min(axis=0)
    sides = []
    for own, standardised in zip(models, standardised_models, strict=True):
        luckiest = Placebos(standardised.value, best if own.side == 1 else worst)
        sides.append(own.side if luckiest.side == own.side else 0)
    return sides


def draw_placebos(
    metric: Metric,
    ranking: Ranking,
    mutations: Mutations | None,
    groups: Membership | None,
    *,
    count: int,
    seed: int,
    stream: str,
    threads: int,
) -> Placebos:
    """Return the metric of a ranking and of `count` placebos of it.

    Unscored items stay unscored in every placebo. `mutations` and `groups` describe only the scored items.
    """
    scored = np.flatnonzero(~np.isnan(ranking.scores))
    data = WeightedSample.observed(ranking.sample)
    n_unscored = len(ranking.order) - len(scored)
    centred_ranks = ranking.midranks[scored] - n_unscored / 2
    scrambler = Scrambler(centred_ranks, mutations, groups, seed=seed, stream=stream)
    total_of = order_totals(metric, data, ranking)
    block_size = max(1, _ITEMS_A_BLOCK // len(scored))

    def totals_of_block(first: int) -> np.ndarray:
        return total_of(scrambler.orders(first, min(block_size, count - first)))

    with ThreadPoolExecutor(threads) as pool:
        totals = np.concatenate(list(pool.map(totals_of_block, range(0, count, block_size))))
    value = float(metric(data, ranking)[0])
    best_first = ranking.order[: len(scored)]
    model_total = total_of(np.searchsorted(scored, best_first[None, :]))[0]
    gaps = totals - model_total

    # The metric is a straight line in the total. The model gives one point of it, and the farthest placebo another.
    farthest = int(np.abs(gaps).argmax())
    placebo_scores = ranking.scores.copy()
    placebo_scores[scored[scrambler.orders(farthest, 1)[0]]] = ranking.scores[best_first]
    rise = metric(data, Ranking(ranking.sample, placebo_scores, lower_is_better=ranking.sign < 0))[0] - value
    slope = rise / gaps[farthest] if gaps[farthest] else 0.0
    return Placebos(metric.sign * value, metric.sign * (value + slope * gaps))
