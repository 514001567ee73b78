"""A panel holds every estimate for one unit: a part, one of its subgroups, or a mean over parts."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from nullrow.analysis.populations import headline_population
from nullrow.core.scores import Scores
from nullrow.core.study import Record, Study
from nullrow.stats.bootstrap import Estimate, Interval, derive
from nullrow.stats.metrics import METRICS, Metric
from nullrow.stats.placebos import Placebos
from nullrow.stats.resampling import ResamplingUnits

FEWEST_UNITS = 5


class EstimateKey(NamedTuple):
    scorer: str
    metric: str
    population: str


@dataclass
class MetricEstimate:
    estimate: Estimate
    n: int
    n_positive: int | None
    varies: bool
    or_chance: Estimate | None = None
    """For a control that is constant in too many resamples: the estimate with chance in their place."""
    between_parts: Estimate | None = None
    """For a mean over parts: the estimate with the proteins, or other parts, resampled in place of the items."""


@dataclass
class WithinLevels:
    """How one model does with one shortcut held fixed."""

    metric: Metric
    pooled: Estimate
    """Over all of the model's items, whatever their level."""
    within: Estimate
    column_alone: float
    """The pooled metric when each item gets its level's mean label."""
    n_levels: int
    n_compared: int
    n_left_out: int
    """Items whose level allows no comparison."""
    column_within: Estimate | None = None
    """Where the levels are bands of a number: how the number itself does within them."""
    n_units: int = 0
    """In a single part: how many resampling units the compared items lie in."""

    @property
    def chance(self) -> float:
        return 0.0 if self.metric.is_correlation else 0.5

    def above_chance(self, estimate: Estimate) -> Estimate:
        return estimate - Estimate.fixed(self.chance, len(estimate.replicates))

    @property
    def leads(self) -> list[Estimate]:
        """The model knows more than the shortcut if all of these lie above zero.

        A band does not hold its number quite fixed, so there the model must also beat the number, taken either way.
        """
        leads = [self.above_chance(self.within)]
        if self.column_within is not None:
            reversed_column = Estimate.fixed(2 * self.chance, len(self.within.replicates)) - self.column_within
            leads += [self.within - self.column_within, self.within - reversed_column]
        return leads

    @property
    def is_constant(self) -> bool:
        """Whether all items share one level, so that holding it changes nothing."""
        return self.n_levels == 1 and not self.n_left_out

    @property
    def is_tested(self) -> bool:
        return not self.within.undefined and self.within.interval is not None

    @property
    def is_beyond(self) -> bool:
        return all(lead.side == 1 for lead in self.leads)

    @property
    def is_explained(self) -> bool:
        """Whether the model is above chance overall, but not within the levels."""
        return self.is_tested and not self.is_beyond and self.above_chance(self.pooled).side == 1


@dataclass
class SliceEstimates:
    unit: str
    populations: tuple[str, ...]
    n_resamples: int
    coverage: dict[str, Record]
    entries: dict[EstimateKey, MetricEstimate] = field(default_factory=dict)
    subgroups: dict[str, "SliceEstimates"] = field(default_factory=dict)
    """By `column=value`."""
    units: ResamplingUnits | None = None
    placebos: dict[str, Placebos] = field(default_factory=dict)
    """By model. A subgroup has none."""
    shortcuts: dict[str, dict[str, WithinLevels]] = field(default_factory=dict)
    """By model, then by column. A subgroup has none."""
    sites: list[str] = field(default_factory=list)
    is_mean: bool = False

    @property
    def has_too_few_units(self) -> bool:
        """Even if all of four units agree, a sign test gives one chance in eight."""
        units = self.units
        return units is not None and min(units.n_used, self.n_items if units.is_jackknifed else np.inf) < FEWEST_UNITS

    @property
    def n_items(self) -> int:
        return next(iter(self.coverage.values()))["eligible"]

    def headline_population(self, metric: Metric) -> str:
        return headline_population(metric, self.populations)

    def standing(self, scorer: Scores, metric: Metric, population: str) -> Estimate | None:
        """What a scorer brings to a comparison: its estimate, or chance for a control that does not vary."""
        entry = self.entries.get(EstimateKey(scorer.name, metric.name, population))
        if entry and scorer.role == "control" and metric.is_correlation and not entry.varies:
            return Estimate.fixed(0.0, self.n_resamples)
        return entry.or_chance or entry.estimate if entry else None

    def lead(self, first: Scores, second: Scores, metric: Metric, population: str) -> Estimate | None:
        """The paired difference, turned so that a positive one favours `first`."""
        ours, theirs = self.standing(first, metric, population), self.standing(second, metric, population)
        if ours is None or theirs is None:
            return None
        return theirs - ours if metric.is_error else ours - theirs

    def between_parts(self, first: Scores, second: Scores, metric: Metric, population: str) -> Interval | None:
        """For a mean: the interval of `first` minus `second` when the proteins, or other parts, are resampled."""
        ours, theirs = (
            self.entries[EstimateKey(each.name, metric.name, population)].between_parts for each in (first, second)
        )
        return None if ours is None or theirs is None else (ours - theirs).interval

    def with_subgroups(self) -> Iterator["SliceEstimates"]:
        yield self
        yield from self.subgroups.values()


def add_derived(estimates: SliceEstimates, study: Study) -> None:
    for metric in (metric for name in study.settings.metrics if (metric := METRICS[name]).inputs):
        for key, entry in list(estimates.entries.items()):
            if key.metric == metric.inputs[-1]:
                inputs = [estimates.entries[key._replace(metric=name)].estimate for name in metric.inputs]
                estimates.entries[key._replace(metric=metric.name)] = replace(entry, estimate=derive(metric, inputs))


def total_coverage(slices: list[SliceEstimates]) -> dict[str, Record]:
    totals = {}
    for name, first in slices[0].coverage.items():
        records = [estimates.coverage[name] for estimates in slices]
        counts = {key: sum(record[key] for record in records) for key, value in first.items() if isinstance(value, int)}
        reasons: Counter[str] = sum((Counter(record["unscored"]) for record in records), Counter())
        totals[name] = {**first, **counts, "unscored": dict(reasons.most_common())}
    return totals
