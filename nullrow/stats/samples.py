"""Labels and scores prepared for the sweeps: sorted once, with what several metrics need computed once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from nullrow.stats import sweeps

T = TypeVar("T")


class lazy(Generic[T]):
    """`functools.cached_property` without the class-wide lock that serialises threads on Python 3.11."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        return value


class Selection(NamedTuple):
    selected: np.ndarray
    hits: np.ndarray
    last_run: np.ndarray


@dataclass
class Sample:
    """One population's labels. `target` is continuous and `positive` 0 or 1; for binary labels they are equal."""

    cell: np.ndarray
    target: np.ndarray
    positive: np.ndarray | None = None
    capacity: int = 100
    source_row: np.ndarray | None = None
    """The items' order in their file, which only compatibility metrics may read."""
    strata: np.ndarray | None = None
    """Codes from 0 for the items that have the same position."""

    def __len__(self) -> int:
        return len(self.cell)

    @lazy
    def ideal(self) -> "Ranking":
        return Ranking(self, self.target)

    def take(self, rows: np.ndarray) -> "Sample":
        positive = None if self.positive is None else self.positive[rows]
        return Sample(self.cell[rows], self.target[rows], positive, self.capacity)

    @lazy
    def standard_target(self) -> np.ndarray:
        return _standardised(self.target)

    @lazy
    def discounts(self) -> list[np.ndarray]:
        """Holds the longest table of summed discounts that a resample has needed so far."""
        return [np.zeros(0)]

    def summed_discounts(self, depth: float) -> np.ndarray:
        table = self.discounts[0]
        if len(table) < depth + 2:
            table = self.discounts[0] = np.r_[0, np.cumsum(1 / np.log2(np.arange(2, int(1.2 * depth) + 4)))]
        return table


class Ranking:
    """One scorer's order of a sample, best first. NaN scores rank last, tied, and are never selected.

    With `blocks`, such as the folds of an out-of-fold score, items are ordered and compared only inside their block.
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
        """`order` spares the sort, where one is known that is right inside each block."""
        self.sample, self.scores, self.fallback, self.blocks = sample, scores, fallback, blocks
        self.sign = -1.0 if lower_is_better else 1.0
        self.beside_position: tuple[Ranking, Ranking] | None = None
        """The position model with this score, and without it."""
        self.outcomes: dict[str, np.ndarray] = {}
        """Where items are judged one by one: what came of each, in the sample's order."""
        unscored = np.isnan(scores)
        self.n_scored = len(scores) - int(unscored.sum())
        keys = np.where(unscored, np.inf, -self.sign * scores)
        self.order = np.argsort(keys).astype(np.int32) if order is None else order
        if blocks is not None:
            blocks = _narrow(blocks)
            self.order = self.order.take(np.argsort(blocks.take(self.order), kind="stable"))
        keys = keys.take(self.order)
        new_block = np.zeros(len(keys[1:]), bool) if blocks is None else np.diff(blocks.take(self.order)).astype(bool)
        self.ends, self.block_ends = _ends(new_block | (keys[1:] != keys[:-1]), len(keys)), _ends(new_block, len(keys))
        self.scored_ends = self.ends[:-1] if self.n_scored < len(scores) else self.ends
        self.cell = sample.cell.take(self.order)

    @property
    def varies(self) -> bool:
        return len(self.ends) > len(self.block_ends)

    @lazy
    def class_runs(self) -> tuple[np.ndarray, np.ndarray]:
        assert self.sample.positive is not None
        return sweeps.class_runs(self.ends, self.block_ends, self.cell, self.sample.positive.take(self.order))

    @lazy
    def run_of_item(self) -> np.ndarray:
        """Each item's run of tied scores, in the sample's order."""
        runs = np.empty(len(self.order), np.int32)
        runs[self.order] = np.repeat(np.arange(len(self.ends)), np.diff(self.ends, prepend=0))
        return runs

    def tie_averaged(self, by_place: np.ndarray) -> np.ndarray:
        """One value for each place, best first, with tied places given their mean."""
        sizes = np.diff(self.ends, prepend=0)
        return np.repeat(np.add.reduceat(by_place, self.ends - sizes) / sizes, sizes)

    @lazy
    def midranks(self) -> np.ndarray:
        """For each item, in the sample's order. The best has the highest, and their mean is 0."""
        ranks = np.empty(len(self.order))
        ranks[self.order] = self.tie_averaged((len(ranks) - 1) / 2 - np.arange(len(ranks)))
        return ranks

    def within(self, levels: np.ndarray) -> "Ranking":
        """The same scores, compared only among items of the same level. This is how any shortcut is held fixed."""
        blocks = levels if self.blocks is None else levels.astype(np.int64) * (int(self.blocks.max()) + 1) + self.blocks
        return Ranking(self.sample, self.scores, lower_is_better=self.sign < 0, blocks=blocks, order=self.order)

    @lazy
    def within_strata(self) -> "Ranking":
        assert self.sample.strata is not None
        return self.within(self.sample.strata)

    @lazy
    def by_percentile(self) -> "Ranking":
        """Each score replaced by (midrank − 0.5)/n in its stratum."""
        inside = self.within_strata
        starts, block = (
            np.r_[0, inside.ends[:-1]],
            np.repeat(
                np.arange(len(inside.block_ends)), np.diff(np.searchsorted(inside.ends, inside.block_ends), prepend=-1)
            ),
        )
        below = inside.block_ends[block] - (starts + inside.ends) / 2
        percentiles = np.empty(len(self.scores))
        percentiles[inside.order] = np.repeat(
            below / np.diff(inside.block_ends, prepend=0)[block], inside.ends - starts
        )
        return Ranking(self.sample, percentiles, blocks=self.blocks)

    @lazy
    def target(self) -> np.ndarray:
        return self.sample.target[self.order]

    @lazy
    def positive(self) -> np.ndarray:
        assert self.sample.positive is not None
        return self.sample.positive[self.order]

    @lazy
    def gain(self) -> np.ndarray:
        """Gains belong to the items: a resample that misses the smallest target does not shift them."""
        return self.target - self.sample.target.min()

    @lazy
    def ideal(self) -> "Ranking":
        """The labels' own order, inside the same blocks."""
        if self.blocks is None:
            return self.sample.ideal
        return self.sample.ideal.within(self.blocks)

    @lazy
    def label_run(self) -> np.ndarray:
        """For each item, best first, its run of tied labels."""
        return self.ideal.run_of_item.take(self.order)

    @lazy
    def standard_scores(self) -> np.ndarray:
        return _standardised(self.sign * self.scores)

    @lazy
    def squared_errors(self) -> np.ndarray:
        return (np.where(np.isnan(self.scores), self.fallback, self.scores) - self.sample.target) ** 2


class FilledRanking(Ranking):
    """A ranking in which each unscored item counts as a random draw from the scorer's own scores.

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
        """`uniform` holds a seeded number from [0, 1) for each item, which chooses its draw."""
        is_scored = ~np.isnan(ranking.scores)
        own = ranking.scores[is_scored]
        drawn = np.where(is_scored, ranking.scores, np.sort(own)[(uniform * len(own)).astype(np.int64)])
        sample = ranking.sample.take(is_scored)
        sample.strata = None if ranking.sample.strata is None else ranking.sample.strata[is_scored]
        blocks = None if ranking.blocks is None else ranking.blocks[is_scored]
        scored_only = Ranking(sample, own, lower_is_better=ranking.sign < 0, blocks=blocks)
        return cls(ranking.sample, drawn, scored_only, is_scored, fallback=ranking.fallback, blocks=ranking.blocks)

    def _beside(self, whole: Ranking, scored_only: Ranking) -> "FilledRanking":
        return FilledRanking(
            self.sample, whole.scores, scored_only, self.is_scored, blocks=whole.blocks, order=whole.order
        )

    def within(self, levels: np.ndarray) -> Ranking:
        return self._beside(super().within(levels), self.scored_only.within(levels[self.is_scored]))

    @lazy
    def by_percentile(self) -> Ranking:
        percentiles = np.full(len(self.sample), 0.5)
        percentiles[self.is_scored] = self.scored_only.by_percentile.scores
        return self._beside(Ranking(self.sample, percentiles, blocks=self.blocks), self.scored_only.by_percentile)

    @lazy
    def label_run_of_scored(self) -> np.ndarray:
        """For each scored item, best first, its run of tied labels among all items."""
        return self.ideal.run_of_item[self.is_scored].take(self.scored_only.order)

    @lazy
    def squared_errors(self) -> np.ndarray:
        return (np.where(self.is_scored, self.scores, self.fallback) - self.sample.target) ** 2


def _ends(changes: np.ndarray, length: int) -> np.ndarray:
    return np.append(np.flatnonzero(changes) + 1, length).astype(np.int32)


def _narrow(codes: np.ndarray) -> np.ndarray:
    """numpy sorts 16-bit numbers in linear time."""
    return codes.astype(np.uint16, copy=False) if codes.max(initial=0) < 2**16 else codes


def _standardised(values: np.ndarray) -> np.ndarray:
    """Centred and scaled, so that sums of squares neither cancel nor overflow."""
    centred = values - np.median(values)
    return centred / (np.abs(centred).max() or 1.0)


class Resamples:
    """A sample under a block of weights. Every array here has one entry for each lane."""

    def __init__(self, sample: Sample, weights: np.ndarray) -> None:
        self.sample, self.weights = sample, weights
        self._at_capacity: dict[Ranking, Selection] = {}
        self._two_classes: dict[Ranking, tuple[np.ndarray, np.ndarray]] = {}

    @classmethod
    def observed(cls, sample: Sample) -> "Resamples":
        """The data as they are: one lane in which every item weighs 1."""
        return cls(sample, np.ones((sample.cell.max() + 1, 1), np.float32))

    def sum(self, values: np.ndarray) -> np.ndarray:
        return sweeps.weighted_sum(self.sample.cell, values, self.weights)

    def spread(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean, and the sum of squared deviations from it: NaN where the values do not vary."""
        mean, squares = self.sum(values) / self.total, self.sum(values * values)
        deviations = squares - self.total * mean**2
        return mean, np.where(deviations > 1e-13 * squares, deviations, np.nan)

    def auroc(self, ranking: Ranking) -> np.ndarray:
        return self._sweep_classes(ranking, with_precision=False)[0]

    def auroc_and_precision(self, ranking: Ranking) -> tuple[np.ndarray, np.ndarray]:
        """One sweep gives both, and is kept for the next metric that needs it."""
        if ranking not in self._two_classes:
            self._two_classes[ranking] = self._sweep_classes(ranking, with_precision=True)
        return self._two_classes[ranking]

    def _sweep_classes(self, ranking: Ranking, *, with_precision: bool) -> tuple[np.ndarray, np.ndarray]:
        auroc, precision, pairs = sweeps.two_classes(*ranking.class_runs, *self._counts, with_precision)
        if isinstance(ranking, FilledRanking):
            among_scored, _, scored_pairs = sweeps.two_classes(*ranking.scored_only.class_runs, *self._counts, False)
            auroc = 0.5 + np.nan_to_num(among_scored - 0.5) * scored_pairs / pairs
        return auroc, precision

    def dcg(self, ranking: Ranking, depth: np.ndarray) -> np.ndarray:
        discounts = self.sample.summed_discounts(depth.max())
        return sweeps.discounted_gain(ranking.ends, ranking.cell, ranking.gain, self.weights, discounts, depth)

    def select_positives(self, ranking: Ranking, places: np.ndarray, *, whole_ties: bool) -> Selection:
        return self._select(ranking, ranking.positive, np.ones_like(places), places, whole_ties)

    def select_true_top(self, ranking: Ranking, places: np.ndarray, *, whole_ties: bool) -> Selection:
        return self._select(ranking, ranking.target, self.true_top[1], places, whole_ties)

    def _select(
        self, ranking: Ranking, label: np.ndarray, hit_from: np.ndarray, places: np.ndarray, whole_ties: bool
    ) -> Selection:
        return Selection(
            *sweeps.select_top(ranking.scored_ends, ranking.cell, label, hit_from, self.weights, places, whole_ties)
        )

    def at_capacity(self, ranking: Ranking) -> Selection:
        if ranking not in self._at_capacity:
            places = self.sample.capacity * (self.total / len(self.sample))
            self._at_capacity[ranking] = self.select_positives(ranking, places, whole_ties=False)
        return self._at_capacity[ranking]

    def places_from_percentile(self, percentile: int) -> np.ndarray:
        """How many items lie at or above a percentile (numpy's linear rule), before ties add more."""
        return self.total - np.ceil((self.total - 1) * percentile / 100)

    @lazy
    def _counts(self) -> tuple[np.ndarray, int]:
        """The weights in the narrowest type that holds them, and how many of them that type can sum exactly."""
        if len(self.weights) < len(self.sample) / 4 and (largest := self.weights.max()) < 1024:
            whole = self.weights.astype(np.uint16)
            if (whole == self.weights).all():
                return whole, 65535 // max(1, int(largest))
        return self.weights, 4096

    @lazy
    def total(self) -> np.ndarray:
        return self.sum(np.ones(len(self.sample)))

    @lazy
    def positives(self) -> np.ndarray:
        assert self.sample.positive is not None
        return self.sum(self.sample.positive)

    @lazy
    def target_spread(self) -> tuple[np.ndarray, np.ndarray]:
        return self.spread(self.sample.standard_target)

    @lazy
    def label_ranks(self) -> tuple[np.ndarray, np.ndarray]:
        return sweeps.centred_ranks(self.sample.ideal.ends, self.sample.ideal.cell, self.weights, self.total)

    @lazy
    def top_depth(self) -> np.ndarray:
        return np.floor(self.total / 10)

    @lazy
    def ideal_dcg(self) -> np.ndarray:
        return self.dcg(self.sample.ideal, self.total)

    @lazy
    def ideal_top_dcg(self) -> np.ndarray:
        return self.dcg(self.sample.ideal, self.top_depth)

    @lazy
    def true_top(self) -> tuple[np.ndarray, np.ndarray]:
        """How many targets lie at or above their 90th percentile, and the smallest of them."""
        ideal, places = self.sample.ideal, self.places_from_percentile(90)
        top = self._select(ideal, ideal.target, places, places, True)
        return top.selected, ideal.target[ideal.ends[top.last_run] - 1]
