"""Estimates with replicates from one shared set of draws, so that any two of them can be subtracted."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nullrow.stats.metrics import LEAST_AUROC_FOR_SHARE, Details, Metric, spearman
from nullrow.stats.resampling import Draws, Spread
from nullrow.stats.samples import Ranking, Resamples, Sample, lazy

CONFIDENCE_LEVEL = 0.95
MOST_UNDEFINED = 0.2
FEWEST_RESAMPLES = 20


class Interval(NamedTuple):
    low: float
    high: float


def side_of(interval: Interval | None) -> int:
    """1 or −1 where the interval lies wholly above or below zero, else 0."""
    return 0 if interval is None else int(interval.low > 0) - int(interval.high < 0)


@dataclass
class Estimate:
    value: float = np.nan
    replicates: np.ndarray = field(default_factory=lambda: np.zeros(0))
    undefined: str | None = None
    details: Details = field(default_factory=dict)
    uncorrected: Spread | None = None
    """Where the replicates were corrected for a surplus of noise."""
    span: float = np.inf
    """Of its possible values, which bounds a difference."""

    @classmethod
    def of(cls, value: float, spread: Spread, details: Details, bounds: tuple[float, float]) -> "Estimate":
        replicates = np.clip(spread.corrected(value), *bounds)
        uncorrected = spread if np.any(spread.surplus) else None
        return cls(value, replicates, None, details, uncorrected, bounds[1] - bounds[0])

    @classmethod
    def fixed(cls, value: float, n_resamples: int) -> "Estimate":
        """A value that is the same in every resample, such as what chance gives."""
        return cls(value, np.full(n_resamples, value))

    @property
    def side(self) -> int:
        return 0 if self.undefined else side_of(self.interval)

    @property
    def spread(self) -> Spread:
        return self.uncorrected or Spread(self.replicates)

    def __sub__(self, other: "Estimate") -> "Estimate":
        if self.undefined or other.undefined:
            return Estimate(undefined=self.undefined or other.undefined)
        value, ours, theirs = float(_difference(self.value, other.value)), self.spread, other.spread
        replicates = _difference(ours.replicates, theirs.replicates)
        span = min(self.span, other.span)
        if not (self.uncorrected or other.uncorrected):
            return Estimate(value, replicates, span=span)
        spread = Spread(replicates, ours.surplus - theirs.surplus, min(ours.freedom, theirs.freedom))
        return Estimate.of(value, spread, {}, (-span, span))

    @property
    def n_undefined(self) -> int:
        return int(np.isnan(self.replicates).sum())

    @lazy
    def interval(self) -> Interval | None:
        """The percentile interval of the defined replicates, unless too few are."""
        if len(self.replicates) < FEWEST_RESAMPLES or self.n_undefined > MOST_UNDEFINED * len(self.replicates):
            return None
        tail = (1 - CONFIDENCE_LEVEL) / 2
        # As `np.quantile`, whose overhead is ten times this, for each of a report's thousands of intervals.
        ordered = np.sort(self.replicates[~np.isnan(self.replicates)])
        return Interval(*np.interp([tail, 1 - tail], np.linspace(0, 1, len(ordered)), ordered).tolist())


def simultaneous_intervals(family: Sequence[Estimate]) -> list[Interval | None]:
    """Intervals that all hold at once in 95% of runs, by the largest studentised deviation in each resample.

    Each contains the estimate's own interval. Estimates that move together cost less than independent ones.
    """
    intervals = [None if each.undefined else each.interval for each in family]
    errors = {at: float(np.nanstd(family[at].replicates)) for at, interval in enumerate(intervals) if interval}
    errors = {at: error for at, error in errors.items() if error > 1e-12 * abs(family[at].value)}
    if len(errors) < 2:
        return intervals
    largest = np.zeros(len(family[min(errors)].replicates))
    for at, error in errors.items():
        largest = np.fmax(largest, np.abs(family[at].replicates - np.nanmean(family[at].replicates)) / error)
    reach = float(np.quantile(largest, CONFIDENCE_LEVEL))
    for at, error in errors.items():
        value, span, own = family[at].value, family[at].span, intervals[at]
        assert own is not None
        low, high = max(value - reach * error, -span), min(value + reach * error, span)
        intervals[at] = Interval(min(own.low, low), max(own.high, high))
    return intervals


def _difference(minuend: float | np.ndarray, subtrahend: float | np.ndarray) -> np.ndarray:
    """Equal sums taken in another order differ in their last bits, which must not pass for a lead."""
    difference = np.subtract(minuend, subtrahend)
    return np.where(np.abs(difference) <= 1e-13 * np.abs(minuend), 0.0, difference)


def estimate(requests: Sequence[tuple[Metric, Ranking]], draws: Draws, *, widened: bool = True) -> list[Estimate]:
    """Each metric of each ranking, observed and in every resample."""
    by_sample: dict[int, list[int]] = defaultdict(list)
    estimates = [Estimate(undefined=metric.why_undefined(ranking)) for metric, ranking in requests]
    for index, (_, ranking) in enumerate(requests):
        if not estimates[index].undefined:
            by_sample[id(ranking.sample)].append(index)
    batches = [(requests[indices[0]][1].sample, indices) for indices in by_sample.values()]
    for sample, indices in batches:
        data = Resamples.observed(sample)
        for index in indices:
            estimates[index] = _observe(data, *requests[index])

    # Resampling a single unit returns the data every time, which would pass for certainty.
    if draws.n_resamples and draws.units.n_used > 1:
        widening = draws.units.widening if widened else 1
        for index, lanes in enumerate(_replicate(requests, batches, draws)):
            if not (seen := estimates[index]).undefined:
                spread = draws.spread(seen.value, lanes, widening)
                estimates[index] = Estimate.of(seen.value, spread, seen.details, requests[index][0].bounds)
    else:
        for result in estimates:
            result.replicates = np.full(draws.n_resamples, np.nan)
    return estimates


def derive(metric: Metric, inputs: Sequence[Estimate]) -> Estimate:
    """A metric that is a function of others."""
    if reason := next(filter(None, (each.undefined for each in inputs)), None):
        return Estimate(undefined=reason)
    value = float(metric.function(*(np.array(each.value) for each in inputs)))
    if np.isnan(value):
        return Estimate(undefined=f"the AUROC does not exceed {LEAST_AUROC_FOR_SHARE}")
    return Estimate(value, metric.function(*(each.replicates for each in inputs)))


def _observe(data: Resamples, metric: Metric, ranking: Ranking) -> Estimate:
    with np.errstate(over="ignore"):
        value = float(metric(data, ranking)[0])
    if np.isnan(value):
        return Estimate(undefined="the values are too large or too close for float64")
    return Estimate(value, details=metric.details(data, ranking) if metric.details else {})


def _replicate(
    requests: Sequence[tuple[Metric, Ranking]], batches: list[tuple[Sample, list[int]]], draws: Draws
) -> np.ndarray:
    def statistic(weights: np.ndarray) -> np.ndarray:
        values = np.full((len(requests), weights.shape[1]), np.nan)
        for sample, indices in batches:
            data = Resamples(sample, weights)
            for index in indices:
                metric, ranking = requests[index]
                if not metric.depends_on_row_order:
                    values[index] = metric(data, ranking)
        return values

    rank_rows = [len(ranking.sample.ideal.ends) for metric, ranking in requests if metric.function is spearman]
    return draws.map(statistic, working_rows=max(rank_rows, default=0))
