"""Holds the estimates of one slice of a study. A slice is a part, one of its subgroups, or a mean over parts."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from nullrow.analysis.populations import headline_population
from nullrow.core.scores import Scores
from nullrow.core.study import Record, Study
from nullrow.stats.bootstrap import Estimate, Interval, derive
from nullrow.stats.metrics import METRICS, Metric
from nullrow.stats.placebos import Placebos
from nullrow.stats.resampling import ResamplingUnits

FEWEST_RESAMPLING_UNITS = 5
"""The fewest resampling units that allow a test. Even if all of four agree, a sign test gives one chance in eight."""


class EstimateKey(NamedTuple):
    """Names the scorer, the metric and the population of one estimate."""

    scorer: str
    metric: str
    population: str


@dataclass
class MetricEstimate:
    """Holds one scorer's estimate of one metric, with facts about the items that it was computed on."""

    estimate: Estimate
    n: int
    """The number of items."""
    n_positive: int | None
    """The number of positive items, or None without binary labels."""
    varies: bool
    """Whether the scores differ among these items."""
    or_chance: Estimate | None = None
    """For a control that is constant in too many resamples: the estimate with chance in the place of those."""
    between_parts: Estimate | None = None
    """For a mean over parts: the estimate with the proteins, or other parts, resampled in place of the items."""


@dataclass
class WithinLevels:
    """Describes how one model does with one shortcut held fixed.

    A shortcut is a column that may predict the label without the model, and a level is one of its values. To hold it
    fixed is to compare only items of the same level.
    """

    metric: Metric
    pooled: Estimate
    """The metric over all of the model's items, whatever their level."""
    within: Estimate
    """The metric when only items of the same level are compared."""
    column_alone: float
    """The pooled metric when each item gets its level's mean label as its score."""
    n_levels: int
    n_compared: int
    """The number of items whose level allows a comparison."""
    n_left_out: int
    """The number of items whose level allows none."""
    column_within: Estimate | None = None
    """Where the levels are bands of a number: how the number itself does within them."""
    n_resampling_units: int = 0
    """In a single part: how many resampling units the compared items lie in."""

    @property
    def chance(self) -> float:
        """Return the value that a random order gets: 0 for a correlation, and 0.5 for the AUROC."""
        return 0.0 if self.metric.is_correlation else 0.5

    def above_chance(self, estimate: Estimate) -> Estimate:
        """Return the estimate minus chance."""
        return estimate - Estimate.fixed(self.chance, len(estimate.replicates))

    @property
    def leads(self) -> list[Estimate]:
        """Return the differences that must all lie above zero for the model to know more than the shortcut.

        The first is its lead over chance. A band does not hold its number quite fixed, so there the model must also
        beat the number, taken in either direction.
        """
        leads = [self.above_chance(self.within)]
        if self.column_within is not None:
            reversed_column = Estimate.fixed(2 * self.chance, len(self.within.replicates)) - self.column_within
            leads += [self.within - self.column_within, self.within - reversed_column]
        return leads

    @property
    def is_constant(self) -> bool:
        """Return whether all items share one level, so that holding it changes nothing."""
        return self.n_levels == 1 and not self.n_left_out

    @property
    def is_tested(self) -> bool:
        """Return whether the metric within the levels has a value and an interval."""
        return not self.within.undefined and self.within.interval is not None

    @property
    def is_beyond(self) -> bool:
        """Return whether the model is shown to know more than the shortcut."""
        return all(lead.side == 1 for lead in self.leads)

    @property
    def is_explained(self) -> bool:
        """Return whether the model is above chance overall, but is not shown to know more than the shortcut."""
        return self.is_tested and not self.is_beyond and self.above_chance(self.pooled).side == 1


@dataclass
class SliceEstimates:
    """Holds every estimate for one part, one subgroup, or one mean over parts."""

    unit: str
    """The name under which the report lists this slice."""
    populations: tuple[str, ...]
    """The populations that get rows in the report."""
    n_resamples: int
    coverage: dict[str, Record]
    """How many items each scorer scored, and why it skipped the others, by the scorer's name."""
    entries: dict[EstimateKey, MetricEstimate] = field(default_factory=dict)
    subgroups: dict[str, "SliceEstimates"] = field(default_factory=dict)
    """The estimates of each subgroup, under the name `column=value`."""
    resampling_units: ResamplingUnits | None = None
    """The resampling units. Only a whole part has them."""
    placebos: dict[str, Placebos] = field(default_factory=dict)
    """Each model's placebos, by the model's name. A subgroup has none."""
    shortcuts: dict[str, dict[str, WithinLevels]] = field(default_factory=dict)
    """The results with each shortcut held fixed, by the model's name and then by column. A subgroup has none."""
    sites: list[str] = field(default_factory=list)
    """The mutated positions, where they are too few to resample."""
    is_mean: bool = False

    @property
    def has_too_few_resampling_units(self) -> bool:
        """Return whether there are too few resampling units for a test. A jackknife also needs as many items."""
        if self.resampling_units is None:
            return False
        if self.resampling_units.is_jackknifed and self.n_items < FEWEST_RESAMPLING_UNITS:
            return True
        return self.resampling_units.n_used < FEWEST_RESAMPLING_UNITS

    @property
    def n_items(self) -> int:
        """Return the number of items that have a label."""
        return next(iter(self.coverage.values()))["eligible"]

    def headline_population(self, metric: Metric) -> str:
        """Return the population on which a report quotes this metric."""
        return headline_population(metric, self.populations)

    def standing(self, scorer: Scores, metric: Metric, population: str) -> Estimate | None:
        """Return the estimate with which a scorer enters a comparison, or None if it does not have this metric.

        A control whose scores do not vary has no correlation, so it enters with 0, the value of chance.
        """
        entry = self.entries.get(EstimateKey(scorer.name, metric.name, population))
        if entry is None:
            return None
        if scorer.role == "control" and metric.is_correlation and not entry.varies:
            return Estimate.fixed(0.0, self.n_resamples)
        return entry.or_chance or entry.estimate

    def lead(self, first: Scores, second: Scores, metric: Metric, population: str) -> Estimate | None:
        """Return the paired difference of two scorers, signed so that a positive one favours `first`."""
        ours = self.standing(first, metric, population)
        theirs = self.standing(second, metric, population)
        if ours is None or theirs is None:
            return None
        return theirs - ours if metric.is_error else ours - theirs

    def between_parts(self, first: Scores, second: Scores, metric: Metric, population: str) -> Interval | None:
        """Return the interval of `first` minus `second` when a mean's proteins, or other parts, are resampled."""
        ours = self.entries[EstimateKey(first.name, metric.name, population)].between_parts
        theirs = self.entries[EstimateKey(second.name, metric.name, population)].between_parts
        if ours is None or theirs is None:
            return None
        return (ours - theirs).interval

    def with_subgroups(self) -> Iterator["SliceEstimates"]:
        """Yield this slice, and then each of its subgroups."""
        yield self
        yield from self.subgroups.values()


def add_derived(estimates: SliceEstimates, study: Study) -> None:
    """Add the metrics that are functions of other metrics, for each scorer and population that has their inputs."""
    for name in study.settings.metrics:
        metric = METRICS[name]
        if not metric.inputs:
            continue
        for key, entry in list(estimates.entries.items()):
            if key.metric == metric.inputs[-1]:
                inputs = [estimates.entries[key._replace(metric=each)].estimate for each in metric.inputs]
                estimates.entries[key._replace(metric=metric.name)] = replace(entry, estimate=derive(metric, inputs))


def total_coverage(slices: list[SliceEstimates]) -> dict[str, Record]:
    """Return each scorer's coverage, summed over the slices."""
    totals = {}
    for name, first in slices[0].coverage.items():
        records = [estimates.coverage[name] for estimates in slices]
        count_keys = [key for key, value in first.items() if isinstance(value, int)]
        counts = {key: sum(record[key] for record in records) for key in count_keys}
        reasons: Counter[str] = sum((Counter(record["unscored"]) for record in records), Counter())
        totals[name] = {**first, **counts, "unscored": dict(reasons.most_common())}
    return totals
