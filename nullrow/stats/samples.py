"""Computes the weighted sums that the metrics need, for many resamples of a sample at a time."""

from typing import NamedTuple

import numpy as np

from nullrow.stats import sweeps
from nullrow.stats.rankings import FilledRanking, Ranking, Sample, lazy


class Selection(NamedTuple):
    """Describes the items selected from the top of a ranking. Each array has an entry for each resample."""

    selected: np.ndarray
    """The total weight of the selected items."""
    hits: np.ndarray
    """The part of that weight whose labels count as hits."""
    last_run: np.ndarray
    """The last run of tied scores that the selection reached."""


class WeightedSample:
    """Computes the sums that metrics need, for a sample under a table of weights.

    The table has a column, called a lane, for each resample. Every result has one entry for each lane.
    """

    def __init__(self, sample: Sample, weights: np.ndarray) -> None:
        self.sample, self.weights = sample, weights
        self._at_capacity: dict[Ranking, Selection] = {}
        self._two_classes: dict[Ranking, tuple[np.ndarray, np.ndarray]] = {}

    @classmethod
    def observed(cls, sample: Sample) -> "WeightedSample":
        """Return the data as they are, as one lane in which every item weighs 1."""
        return cls(sample, np.ones((sample.cell.max() + 1, 1), np.float32))

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Return the weighted sum of the values, which are one for each item."""
        return sweeps.weighted_sum(self.sample.cell, values, self.weights)

    def spread(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean, and the sum of squared deviations from it. That sum is NaN if the values do not vary."""
        mean, squares = self.sum(values) / self.total, self.sum(values * values)
        deviations = squares - self.total * mean**2
        return mean, np.where(deviations > 1e-13 * squares, deviations, np.nan)

    def auroc(self, ranking: Ranking) -> np.ndarray:
        """Return the AUROC alone, which is quicker than computing the average precision too."""
        return self._sweep_classes(ranking, with_precision=False)[0]

    def auroc_and_precision(self, ranking: Ranking) -> tuple[np.ndarray, np.ndarray]:
        """Return the AUROC and the average precision. One pass gives both, and is kept for the next metric."""
        if ranking not in self._two_classes:
            self._two_classes[ranking] = self._sweep_classes(ranking, with_precision=True)
        return self._two_classes[ranking]

    def _sweep_classes(self, ranking: Ranking, *, with_precision: bool) -> tuple[np.ndarray, np.ndarray]:
        weights, most_summed = self._compact_weights
        auroc, precision, pairs = sweeps.two_classes(*ranking.class_runs, weights, most_summed, with_precision)
        if isinstance(ranking, FilledRanking):
            cells, runs = ranking.scored_only.class_runs
            among_scored, _, scored_pairs = sweeps.two_classes(cells, runs, weights, most_summed, with_precision=False)
            # A pair with an unscored item counts as one half.
            auroc = 0.5 + np.nan_to_num(among_scored - 0.5) * scored_pairs / pairs
        return auroc, precision

    def dcg(self, ranking: Ranking, depth: np.ndarray) -> np.ndarray:
        """Return the discounted cumulative gain of the first `depth` ranks."""
        discounts = self.sample.summed_discounts(depth.max())
        return sweeps.discounted_gain(ranking.ends, ranking.cell, ranking.gain, self.weights, discounts, depth)

    def select_positives(self, ranking: Ranking, places: np.ndarray, *, whole_ties: bool) -> Selection:
        """Select the best `places` items, and count the positives among them as hits.

        With `whole_ties`, all items tied at the cutoff are selected. Otherwise they share the remaining places.
        """
        return self._select(ranking, ranking.positive, np.ones_like(places), places, whole_ties)

    def select_true_top(self, ranking: Ranking, places: np.ndarray, *, whole_ties: bool) -> Selection:
        """Select as `select_positives` does, but count the items in the labels' top tenth as hits."""
        return self._select(ranking, ranking.target, self.true_top[1], places, whole_ties)

    def _select(
        self, ranking: Ranking, label: np.ndarray, hit_threshold: np.ndarray, places: np.ndarray, whole_ties: bool
    ) -> Selection:
        selected, hits, last_run = sweeps.select_top(
            ranking.scored_ends, ranking.cell, label, hit_threshold, self.weights, places, whole_ties
        )
        return Selection(selected, hits, last_run)

    def at_capacity(self, ranking: Ranking) -> Selection:
        """Select as many items as the capacity allows. The capacity grows and shrinks with a resample's weight."""
        if ranking not in self._at_capacity:
            places = self.sample.capacity * (self.total / len(self.sample))
            self._at_capacity[ranking] = self.select_positives(ranking, places, whole_ties=False)
        return self._at_capacity[ranking]

    def places_from_percentile(self, percentile: int) -> np.ndarray:
        """Return how many items lie at or above a percentile (by numpy's linear rule), before ties add more."""
        return self.total - np.ceil((self.total - 1) * percentile / 100)

    @lazy
    def _compact_weights(self) -> tuple[np.ndarray, int]:
        """Return the weights in the narrowest type that holds them, and how many of them it can sum exactly."""
        # Converting pays off only if many items share each row of weights.
        if len(self.weights) < len(self.sample) / 4:
            largest = self.weights.max()
            if largest < 1024:
                whole = self.weights.astype(np.uint16)
                if (whole == self.weights).all():
                    return whole, 65535 // max(1, int(largest))
        return self.weights, 4096

    @lazy
    def total(self) -> np.ndarray:
        """Return the total weight of the items."""
        return self.sum(np.ones(len(self.sample)))

    @lazy
    def positives(self) -> np.ndarray:
        """Return the total weight of the positive items."""
        assert self.sample.positive is not None
        return self.sum(self.sample.positive)

    @lazy
    def target_spread(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean of the standardised labels, and the sum of their squared deviations."""
        return self.spread(self.sample.standard_target)

    @lazy
    def label_ranks(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the centred rank of each run of tied labels, and the weighted sum of the ranks' squares."""
        return sweeps.centred_ranks(self.sample.ideal.ends, self.sample.ideal.cell, self.weights, self.total)

    @lazy
    def top_depth(self) -> np.ndarray:
        """Return the number of ranks in the top tenth, rounded down."""
        return np.floor(self.total / 10)

    @lazy
    def ideal_dcg(self) -> np.ndarray:
        """Return the discounted cumulative gain of the perfect ranking."""
        return self.dcg(self.sample.ideal, self.total)

    @lazy
    def ideal_top_dcg(self) -> np.ndarray:
        """Return the discounted cumulative gain of the perfect ranking's top tenth."""
        return self.dcg(self.sample.ideal, self.top_depth)

    @lazy
    def true_top(self) -> tuple[np.ndarray, np.ndarray]:
        """Return how many labels lie at or above their 90th percentile, and the smallest of those labels."""
        ideal = self.sample.ideal
        places = self.places_from_percentile(90)
        # The hits are not used, so any threshold will do.
        top = self._select(ideal, ideal.target, hit_threshold=places, places=places, whole_ties=True)
        return top.selected, ideal.target[ideal.ends[top.last_run] - 1]
