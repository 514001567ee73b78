"""Prepares labels and scores for the metrics: sorts them once, and computes once what several metrics need.

A run is a stretch of tied items in a ranking. A block is a set of items that are compared only with each other.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from nullrow.stats import sweeps

T = TypeVar("T")


class lazy(Generic[T]):
    """Caches a property, like `functools.cached_property` without the lock that serialises threads on Python 3.11."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        return value


@dataclass
class Sample:
    """Holds the labels of one set of items.

    `target` is the continuous label, and `positive` is 0 or 1. For binary labels the two are equal.
    """

    cell: np.ndarray
    """Each item's row in a table of weights."""
    target: np.ndarray
    positive: np.ndarray | None = None
    capacity: int = 100
    """How many items can be selected, which is the K of precision and recall at K."""
    source_row: np.ndarray | None = None
    """The items' order in their file, which only metrics that copy a published evaluator may read."""
    strata: np.ndarray | None = None
    """Each item's stratum, as a code from 0 that items with the same position share."""

    def __len__(self) -> int:
        return len(self.cell)

    @lazy
    def ideal(self) -> "Ranking":
        """Return the perfect ranking, which orders the items by their own labels."""
        return Ranking(self, self.target)

    def take(self, rows: np.ndarray) -> "Sample":
        """Return the sample of the given rows, without `source_row` and `strata`."""
        positive = None if self.positive is None else self.positive[rows]
        return Sample(self.cell[rows], self.target[rows], positive, self.capacity)

    @lazy
    def standard_target(self) -> np.ndarray:
        """Return the continuous labels, centred on their median and scaled into [−1, 1]."""
        return _standardised(self.target)

    @lazy
    def discounts(self) -> list[np.ndarray]:
        """Return a list whose one entry is the longest table that `summed_discounts` has made so far."""
        return [np.zeros(0)]

    def summed_discounts(self, depth: float) -> np.ndarray:
        """Return a table, reaching beyond `depth`, whose entry r is the sum of NDCG's first r rank discounts."""
        table = self.discounts[0]
        if len(table) < depth + 2:
            table = self.discounts[0] = np.r_[0, np.cumsum(1 / np.log2(np.arange(2, int(1.2 * depth) + 4)))]
        return table


class Ranking:
    """Orders a sample by one scorer's scores, best first. NaN scores rank last, tied, and are never selected.

    With `blocks`, such as the folds of an out-of-fold score, items are ordered and compared only inside their block.
    `ends` and `block_ends` hold the index in `order` at which each run and each block ends.
    """

    def __init__(
        self,
        sample: Sample,
        scores: np.ndarray,
        *,
        lower_is_better: bool = False,
        fallback: float = np.nan,
        blocks: np.ndarray | None = None,
        order: np.ndarray | None = None,
    ) -> None:
        """Sort the items, unless an `order` is given that is already right inside each block.

        `fallback` is the score that an unscored item gets in a squared error.
        """
        self.sample = sample
        self.scores = scores
        self.fallback = fallback
        self.blocks = blocks
        self.sign = -1.0 if lower_is_better else 1.0
        self.beside_position: tuple[Ranking, Ranking] | None = None
        """The rankings by a model of position alone, fitted first with this score as a feature and then without."""
        self.outcomes: dict[str, np.ndarray] = {}
        """For tasks that judge each item by itself, the named results of the items, in the sample's order."""
        unscored = np.isnan(scores)
        self.n_scored = len(scores) - int(unscored.sum())
        keys = np.where(unscored, np.inf, -self.sign * scores)
        self.order = np.argsort(keys).astype(np.int32) if order is None else order
        if blocks is not None:
            blocks = _narrowed(blocks)
            self.order = self.order.take(np.argsort(blocks.take(self.order), kind="stable"))
        keys = keys.take(self.order)
        new_block = np.zeros(len(keys[1:]), bool) if blocks is None else np.diff(blocks.take(self.order)).astype(bool)
        self.ends = _run_ends(new_block | (keys[1:] != keys[:-1]), len(keys))
        self.block_ends = _run_ends(new_block, len(keys))
        self.scored_ends = self.ends[:-1] if self.n_scored < len(scores) else self.ends
        self.cell = sample.cell.take(self.order)

    @property
    def varies(self) -> bool:
        """Return whether the scores differ inside at least one block."""
        return len(self.ends) > len(self.block_ends)

    @lazy
    def class_runs(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the cells and runs from which AUROC and average precision are computed."""
        assert self.sample.positive is not None
        return sweeps.class_runs(self.ends, self.block_ends, self.cell, self.sample.positive.take(self.order))

    @lazy
    def run_of_item(self) -> np.ndarray:
        """Return each item's run of tied scores, in the sample's order."""
        runs = np.empty(len(self.order), np.int32)
        runs[self.order] = np.repeat(np.arange(len(self.ends)), np.diff(self.ends, prepend=0))
        return runs

    def tie_averaged(self, by_place: np.ndarray) -> np.ndarray:
        """Take one value for each place, best first, and give tied places the mean of their values."""
        sizes = np.diff(self.ends, prepend=0)
        return np.repeat(np.add.reduceat(by_place, self.ends - sizes) / sizes, sizes)

    @lazy
    def midranks(self) -> np.ndarray:
        """Return each item's rank, in the sample's order. Ties are averaged, the best is highest, and the mean is 0."""
        ranks = np.empty(len(self.order))
        ranks[self.order] = self.tie_averaged((len(ranks) - 1) / 2 - np.arange(len(ranks)))
        return ranks

    def within(self, levels: np.ndarray) -> "Ranking":
        """Return the same scores, compared only among items of the same level. This holds a shortcut fixed."""
        blocks = levels
        if self.blocks is not None:
            blocks = levels.astype(np.int64) * (int(self.blocks.max()) + 1) + self.blocks
        return Ranking(self.sample, self.scores, lower_is_better=self.sign < 0, blocks=blocks, order=self.order)

    @lazy
    def within_strata(self) -> "Ranking":
        """Return the same scores, compared only among items of the same stratum."""
        assert self.sample.strata is not None
        return self.within(self.sample.strata)

    @lazy
    def by_percentile(self) -> "Ranking":
        """Return the ranking in which each score is replaced by its percentile in its stratum, (midrank − 0.5)/n."""
        inside = self.within_strata
        run_starts = np.r_[0, inside.ends[:-1]]
        runs_per_block = np.diff(np.searchsorted(inside.ends, inside.block_ends), prepend=-1)
        block_of_run = np.repeat(np.arange(len(inside.block_ends)), runs_per_block)
        block_sizes = np.diff(inside.block_ends, prepend=0)
        n_below = inside.block_ends[block_of_run] - (run_starts + inside.ends) / 2
        percentiles = np.empty(len(self.scores))
        percentiles[inside.order] = np.repeat(n_below / block_sizes[block_of_run], inside.ends - run_starts)
        return Ranking(self.sample, percentiles, blocks=self.blocks)

    @lazy
    def target(self) -> np.ndarray:
        """Return the continuous labels, in the ranking's order."""
        return self.sample.target[self.order]

    @lazy
    def positive(self) -> np.ndarray:
        """Return the binary labels, in the ranking's order."""
        assert self.sample.positive is not None
        return self.sample.positive[self.order]

    @lazy
    def gain(self) -> np.ndarray:
        """Return the gains for NDCG, in the ranking's order: each label minus the sample's smallest label.

        Gains belong to the items, so a resample that misses the smallest label does not shift them.
        """
        return self.target - self.sample.target.min()

    @lazy
    def ideal(self) -> "Ranking":
        """Return the ranking by the labels themselves, inside the same blocks."""
        if self.blocks is None:
            return self.sample.ideal
        return self.sample.ideal.within(self.blocks)

    @lazy
    def label_run(self) -> np.ndarray:
        """Return each item's run of tied labels, in the ranking's order."""
        return self.ideal.run_of_item.take(self.order)

    @lazy
    def standard_scores(self) -> np.ndarray:
        """Return the scores in the sample's order, centred, scaled, and signed so that higher is better."""
        return _standardised(self.sign * self.scores)

    @lazy
    def squared_errors(self) -> np.ndarray:
        """Return each item's squared error, in the sample's order. An unscored item is given the fallback."""
        return (np.where(np.isnan(self.scores), self.fallback, self.scores) - self.sample.target) ** 2


class FilledRanking(Ranking):
    """Ranks each unscored item as if it had a random draw from the scorer's own scores.

    Most metrics read one seeded draw, which `scores` holds. Spearman and AUROC need no draw: they compare the items of
    `scored_only`, and give an unscored item the mean rank, or half of each of its pairs.
    """

    def __init__(
        self, sample: Sample, drawn: np.ndarray, scored_only: Ranking, is_scored: np.ndarray, **options: Any
    ) -> None:
        super().__init__(sample, drawn, lower_is_better=scored_only.sign < 0, **options)
        self.scored_only, self.is_scored = scored_only, is_scored

    @classmethod
    def of(cls, ranking: Ranking, uniform: np.ndarray) -> "FilledRanking":
        """Fill a ranking. `uniform` holds a seeded number from [0, 1) for each item, which chooses its draw."""
        is_scored = ~np.isnan(ranking.scores)
        own_scores = ranking.scores[is_scored]
        drawn = np.where(is_scored, ranking.scores, np.sort(own_scores)[(uniform * len(own_scores)).astype(np.int64)])
        sample = ranking.sample.take(is_scored)
        sample.strata = None if ranking.sample.strata is None else ranking.sample.strata[is_scored]
        blocks = None if ranking.blocks is None else ranking.blocks[is_scored]
        scored_only = Ranking(sample, own_scores, lower_is_better=ranking.sign < 0, blocks=blocks)
        return cls(ranking.sample, drawn, scored_only, is_scored, fallback=ranking.fallback, blocks=ranking.blocks)

    def _with_order_of(self, whole: Ranking, scored_only: Ranking) -> "FilledRanking":
        """Return a filled ranking of the same sample, with the scores, blocks and order of `whole`."""
        return FilledRanking(
            self.sample, whole.scores, scored_only, self.is_scored, blocks=whole.blocks, order=whole.order
        )

    def within(self, levels: np.ndarray) -> Ranking:
        """Return the same filled scores, compared only among items of the same level."""
        return self._with_order_of(super().within(levels), self.scored_only.within(levels[self.is_scored]))

    @lazy
    def by_percentile(self) -> Ranking:
        """Return the ranking by percentile in each stratum, in which unscored items get 0.5."""
        percentiles = np.full(len(self.sample), 0.5)
        percentiles[self.is_scored] = self.scored_only.by_percentile.scores
        return self._with_order_of(
            Ranking(self.sample, percentiles, blocks=self.blocks), self.scored_only.by_percentile
        )

    @lazy
    def label_run_of_scored(self) -> np.ndarray:
        """Return, for each scored item from the best on, its run of tied labels among all items."""
        return self.ideal.run_of_item[self.is_scored].take(self.scored_only.order)

    @lazy
    def squared_errors(self) -> np.ndarray:
        """Return each item's squared error. An unscored item is given the fallback, not its draw."""
        return (np.where(self.is_scored, self.scores, self.fallback) - self.sample.target) ** 2


def _run_ends(changes: np.ndarray, length: int) -> np.ndarray:
    """Return the index at which each run ends, where `changes[i]` says that a new run starts after item i."""
    return np.append(np.flatnonzero(changes) + 1, length).astype(np.int32)


def _narrowed(codes: np.ndarray) -> np.ndarray:
    """Return the codes as 16-bit numbers if they fit, because numpy sorts those in linear time."""
    return codes.astype(np.uint16, copy=False) if codes.max(initial=0) < 2**16 else codes


def _standardised(values: np.ndarray) -> np.ndarray:
    """Centre and scale the values, so that sums of squares neither cancel nor overflow."""
    centred = values - np.median(values)
    return centred / (np.abs(centred).max() or 1.0)
