"""The placebo test: could a scorer like this one do as well by luck?

A placebo has the model's own scores, handed to the items in an order that keeps their pattern and breaks their link to
the labels. `scrambling` draws those orders.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from nullrow.stats.metrics import Metric
from nullrow.stats.order_totals import order_totals
from nullrow.stats.samples import Ranking, Resamples
from nullrow.stats.scrambling import Membership, Mutations, Scrambler

LEVEL = 0.025
"""The largest p that passes. It matches one side of a 95% interval."""
_ITEMS_A_BLOCK = 2**17


@dataclass(frozen=True)
class Placebos:
    """A model's value, and that of each of its placebos. Both are turned so that a higher one is better."""

    value: float
    draws: np.ndarray

    @property
    def p(self) -> float:
        """How often luck does at least as well as the model."""
        return _share_reaching(self.value, self.draws)

    @property
    def p_of_loss(self) -> float:
        """How often luck does at least as badly."""
        return _share_reaching(-self.value, -self.draws)

    @property
    def side(self) -> int:
        """1 or −1 where the model is better or worse than luck explains, else 0."""
        return int(self.p <= LEVEL) - int(self.p_of_loss <= LEVEL)

    @property
    def threshold(self) -> float:
        """The placebos' 97.5th percentile. A model passes exactly if it lies above this."""
        return float(np.sort(self.draws)[-int(LEVEL * (len(self.draws) + 1))])

    def standardised(self) -> "Placebos":
        everything = np.append(self.draws, self.value)
        mean, deviation = everything.mean(), everything.std() or 1.0
        return Placebos((self.value - mean) / deviation, (self.draws - mean) / deviation)


def _share_reaching(value: float, draws: np.ndarray) -> float:
    # Equal sums taken in another order differ in their last bits, which must not pass for a lead.
    return (1 + int((draws >= value - 1e-11 * max(abs(value), np.abs(draws).max())).sum())) / (1 + len(draws))


def simultaneous_sides(family: Sequence[Placebos]) -> list[int]:
    """`Placebos.side` for several models at once: each must beat the luckiest placebo of any model.

    This is the maximum statistic of Westfall and Young (1993). The models' placebos share their draws.
    """
    if len(family) < 2:
        return [each.side for each in family]
    standard = [each.standardised() for each in family]
    draws = np.array([each.draws for each in standard])
    best, worst = draws.max(axis=0), draws.min(axis=0)
    sides = []
    for own, each in zip(family, standard, strict=True):
        luckiest = Placebos(each.value, best if own.side == 1 else worst)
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
    """The metric of a ranking and of `count` placebos. Unscored items stay unscored in each.

    `mutations` and `groups` describe the scored items alone.
    """
    scored, data = np.flatnonzero(~np.isnan(ranking.scores)), Resamples.observed(ranking.sample)
    ranks = ranking.midranks[scored]
    scrambler = Scrambler(ranks - (len(ranking.order) - len(scored)) / 2, mutations, groups, seed=seed, stream=stream)
    total_of = order_totals(metric, data, ranking)
    size = max(1, _ITEMS_A_BLOCK // len(scored))

    def block(first: int) -> np.ndarray:
        return total_of(scrambler.orders(first, min(size, count - first)))

    with ThreadPoolExecutor(threads) as pool:
        totals = np.concatenate(list(pool.map(block, range(0, count, size))))
    value = float(metric(data, ranking)[0])
    gaps = totals - total_of(np.searchsorted(scored, ranking.order[None, : len(scored)]))[0]
    # The metric is a straight line in the total. The model gives one point of it, and the farthest placebo another.
    farthest = int(np.abs(gaps).argmax())
    scores = ranking.scores.copy()
    scores[scored[scrambler.orders(farthest, 1)[0]]] = ranking.scores[ranking.order[: len(scored)]]
    rise = metric(data, Ranking(ranking.sample, scores, lower_is_better=ranking.sign < 0))[0] - value
    slope = rise / gaps[farthest] if gaps[farthest] else 0.0
    return Placebos(metric.sign * value, metric.sign * (value + slope * gaps))
