"""Estimates metrics and their confidence intervals by the bootstrap.

A replicate is a metric's value in one resample. All estimates share the same resamples, so any two of them can be
subtracted to give a paired difference.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nullrow.stats.metrics import LEAST_AUROC_FOR_SHARE, Details, Metric, spearman
from nullrow.stats.rankings import Ranking, Sample, lazy
from nullrow.stats.resampling import Draws, Spread
from nullrow.stats.samples import WeightedSample

CONFIDENCE_LEVEL = 0.95
MOST_UNDEFINED = 0.2
"""The largest share of undefined replicates that still allows an interval."""
FEWEST_RESAMPLES = 20


class Interval(NamedTuple):
    """Holds the two ends of a confidence interval."""

    low: float
    high: float


def side_of(interval: Interval | None) -> int:
    """Return 1 if the interval lies wholly above zero, −1 if it lies wholly below, and otherwise 0."""
    if interval is None:
        return 0
    return int(interval.low > 0) - int(interval.high < 0)


@dataclass
class Estimate:
    """Holds an observed value and its replicates, or the reason why the value is undefined."""

    value: float = np.nan
    replicates: np.ndarray = field(default_factory=lambda: np.zeros(0))
    undefined: str | None = None
    """Why there is no value, or None if there is one."""
    details: Details = field(default_factory=dict)
    uncorrected: Spread | None = None
    """The replicates before they were corrected for surplus noise, or None if they needed no correction."""
    span: float = np.inf
    """The width of the range of possible values. No difference can be larger."""

    @classmethod
    def of(cls, value: float, spread: Spread, details: Details, bounds: tuple[float, float]) -> "Estimate":
        """Build an estimate, correcting its replicates for surplus noise and clipping them to `bounds`."""
        replicates = np.clip(spread.corrected(value), *bounds)
        uncorrected = spread if np.any(spread.surplus) else None
        return cls(value, replicates, details=details, uncorrected=uncorrected, span=bounds[1] - bounds[0])

    @classmethod
    def fixed(cls, value: float, n_resamples: int) -> "Estimate":
        """Build an estimate that is the same in every resample, such as the value that chance gives."""
        return cls(value, np.full(n_resamples, value))

    @property
    def side(self) -> int:
        """Return 1 if the interval lies wholly above zero, −1 if it lies wholly below, and otherwise 0."""
        return 0 if self.undefined else side_of(self.interval)

    @property
    def spread(self) -> Spread:
        """Return the replicates as they were before any correction, which is the form to add or subtract."""
        return self.uncorrected or Spread(self.replicates)

    def __sub__(self, other: "Estimate") -> "Estimate":
        if self.undefined or other.undefined:
            return Estimate(undefined=self.undefined or other.undefined)
        value = float(_difference(self.value, other.value))
        ours, theirs = self.spread, other.spread
        replicates = _difference(ours.replicates, theirs.replicates)
        span = min(self.span, other.span)
        if not (self.uncorrected or other.uncorrected):
            return Estimate(value, replicates, span=span)
        spread = Spread(
            replicates,
            surplus=ours.surplus - theirs.surplus,
            degrees_of_freedom=min(ours.degrees_of_freedom, theirs.degrees_of_freedom),
        )
        return Estimate.of(value, spread, details={}, bounds=(-span, span))

    @property
    def n_undefined(self) -> int:
        """Count the resamples in which the value is undefined."""
        return int(np.isnan(self.replicates).sum())

    @lazy
    def interval(self) -> Interval | None:
        """Return the percentile interval of the defined replicates, or None if there are too few of them."""
        if len(self.replicates) < FEWEST_RESAMPLES or self.n_undefined > MOST_UNDEFINED * len(self.replicates):
            return None
        tail = (1 - CONFIDENCE_LEVEL) / 2
        # This equals `np.quantile` at a tenth of the overhead, which matters for a report's thousands of intervals.
        ordered = np.sort(self.replicates[~np.isnan(self.replicates)])
        return Interval(*np.interp([tail, 1 - tail], np.linspace(0, 1, len(ordered)), ordered).tolist())


def simultaneous_intervals(estimates: Sequence[Estimate]) -> list[Interval | None]:
    """Return an interval for each estimate, widened so that all of them hold at once in 95% of runs.

    The width comes from the largest deviation in each resample, measured in standard errors, so estimates that move
    together are widened less than independent ones. Each interval contains the estimate's own.
    """
    intervals = [None if each.undefined else each.interval for each in estimates]
    standard_errors = {}
    for index, each in enumerate(estimates):
        if intervals[index] is None:
            continue
        error = float(np.nanstd(each.replicates))
        if error > 1e-12 * abs(each.value):  # A smaller error is only rounding.
            standard_errors[index] = error
    if len(standard_errors) < 2:
        return intervals
    largest_deviation = np.zeros(len(estimates[min(standard_errors)].replicates))
    for index, error in standard_errors.items():
        replicates = estimates[index].replicates
        largest_deviation = np.fmax(largest_deviation, np.abs(replicates - np.nanmean(replicates)) / error)
    critical_value = float(np.quantile(largest_deviation, CONFIDENCE_LEVEL))
    for index, error in standard_errors.items():
        own = intervals[index]
        assert own is not None
        value, span = estimates[index].value, estimates[index].span
        low = max(value - critical_value * error, -span)
        high = min(value + critical_value * error, span)
        intervals[index] = Interval(min(own.low, low), max(own.high, high))
    return intervals


def _difference(first: float | np.ndarray, second: float | np.ndarray) -> np.ndarray:
    """Subtract, and return exactly 0 where the two differ only by rounding.

    Equal sums taken in another order differ in their last bits, which must not pass for a lead.
    """
    difference = np.subtract(first, second)
    return np.where(np.abs(difference) <= 1e-13 * np.abs(first), 0.0, difference)


def estimate(requests: Sequence[tuple[Metric, Ranking]], draws: Draws, *, widened: bool = True) -> list[Estimate]:
    """Estimate each requested metric of its ranking, in the observed data and in every resample.

    With `widened`, the replicates are spread out to allow for a small number of resampling units.
    """
    by_sample: dict[int, list[int]] = defaultdict(list)
    estimates = [Estimate(undefined=metric.why_undefined(ranking)) for metric, ranking in requests]
    for index, (_, ranking) in enumerate(requests):
        if not estimates[index].undefined:
            by_sample[id(ranking.sample)].append(index)
    batches = [(requests[indices[0]][1].sample, indices) for indices in by_sample.values()]
    for sample, indices in batches:
        data = WeightedSample.observed(sample)
        for index in indices:
            estimates[index] = _observe(data, *requests[index])

    # Resampling a single unit returns the data every time, which would pass for certainty.
    if draws.n_resamples and draws.units.n_used > 1:
        widening = draws.units.widening if widened else 1
        for index, lanes in enumerate(_replicate(requests, batches, draws)):
            observed = estimates[index]
            if observed.undefined:
                continue
            metric, _ = requests[index]
            spread = draws.spread(observed.value, lanes, widening)
            estimates[index] = Estimate.of(observed.value, spread, observed.details, metric.bounds)
    else:
        for result in estimates:
            result.replicates = np.full(draws.n_resamples, np.nan)
    return estimates


def derive(metric: Metric, inputs: Sequence[Estimate]) -> Estimate:
    """Estimate a metric that is a function of other metrics, from their estimates."""
    for each in inputs:
        if each.undefined:
            return Estimate(undefined=each.undefined)
    value = float(metric.function(*(np.array(each.value) for each in inputs)))
    if np.isnan(value):
        return Estimate(undefined=f"the AUROC does not exceed {LEAST_AUROC_FOR_SHARE}")
    return Estimate(value, metric.function(*(each.replicates for each in inputs)))


def _observe(data: WeightedSample, metric: Metric, ranking: Ranking) -> Estimate:
    """Return the metric's observed value and details, as an estimate without replicates."""
    with np.errstate(over="ignore"):
        value = float(metric(data, ranking)[0])
    if np.isnan(value):
        return Estimate(undefined="the values are too large or too close for float64")
    return Estimate(value, details=metric.details(data, ranking) if metric.details else {})


def _replicate(
    requests: Sequence[tuple[Metric, Ranking]], batches: list[tuple[Sample, list[int]]], draws: Draws
) -> np.ndarray:
    """Return the metrics' values, with a row for each request and a column for each lane of `draws`.

    Each batch is a sample and the indices of the requests on it, which can share their intermediate sums.
    """

    def statistic(weights: np.ndarray) -> np.ndarray:
        values = np.full((len(requests), weights.shape[1]), np.nan)
        for sample, indices in batches:
            data = WeightedSample(sample, weights)
            for index in indices:
                metric, ranking = requests[index]
                if not metric.depends_on_row_order:
                    values[index] = metric(data, ranking)
        return values

    rank_rows = [len(ranking.sample.ideal.ends) for metric, ranking in requests if metric.function is spearman]
    return draws.map(statistic, working_rows=max(rank_rows, default=0))
