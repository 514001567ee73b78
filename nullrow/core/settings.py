"""The choices that fix a study's numbers, and the checks of the options that they come from."""

from dataclasses import dataclass

from nullrow.core.registry import KINDS
from nullrow.errors import InputError, suggest
from nullrow.stats.bootstrap import FEWEST_RESAMPLES
from nullrow.stats.metrics import METRICS, SHARED_METRICS, Metric

DEFAULT_CAPACITY = 100
DEFAULT_RESAMPLES = 1000
EDITION = 3
"""The number of today's rules. It rises when a rule changes, so that a stored report is verified by its own."""


@dataclass(frozen=True)
class AnalysisSettings:
    """The metrics, seed and other choices of one study. A report stores these fields under `protocol`."""

    metrics: list[str]
    primary_metric: str
    capacity: int = DEFAULT_CAPACITY
    seed: int = 0
    n_resamples: int = DEFAULT_RESAMPLES
    resampling_unit: str = "item"
    """What a sentence calls the things that are resampled, such as "mutated position"."""
    is_graded: bool = False
    """Whether the task's kind gives each model a grade on this view."""
    is_calibrated: bool = True
    """Whether the intervals allow for the number of resampling units. Only reports of release 0.1 lack that."""
    edition: int = EDITION

    def __post_init__(self) -> None:
        check_options(capacity=self.capacity, seed=self.seed, n_resamples=self.n_resamples)

    @property
    def primary(self) -> Metric:
        """Return the metric of the headline."""
        return METRICS[self.primary_metric]

    @property
    def deciding(self) -> Metric:
        """Return the metric that decides verdicts. It is the primary one, unless ties can inflate that."""
        return METRICS[self.primary.decided_by or self.primary_metric]


@dataclass(frozen=True)
class Safeguards:
    """The protections against a false verdict. All are on, except while `verify` recomputes an earlier release."""

    widening: bool = True
    """Intervals are widened where the resampling units are few."""
    jackknife: bool = True
    """Items with many resampling units each get a jackknife."""
    chance_for_constant_controls: bool = True
    """A control that is constant in many resamples counts as chance in them."""
    filled_population: bool = True
    """Unscored items count as random guesses, so that skipping items earns nothing."""
    placebos_and_shortcuts: bool = True
    independent_models: bool = True
    """The items that one model skips change nothing that is said about another."""
    adjusted_comparisons: bool = True
    """Intervals allow for the number of comparisons."""


def check_options(*, capacity: int | None = None, seed: int = 0, n_resamples: int = 0) -> None:
    """Refuse a capacity, seed or number of resamples that cannot be used."""
    if capacity is not None:
        _check_whole_number("capacity", capacity, least=1)
    _check_whole_number("seed", seed, least=0)
    _check_whole_number("number of resamples", n_resamples, least=0)
    if 0 < n_resamples < FEWEST_RESAMPLES:
        raise InputError(
            f"{n_resamples} resamples are too few for a 95% interval. Use {DEFAULT_RESAMPLES} to publish, "
            f"at least {FEWEST_RESAMPLES} for a trial, or 0 for no intervals."
        )


def _check_whole_number(name: str, value: object, *, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise InputError(f"The {name} must be a whole number of at least {least}, not {value!r}.")


def metric_named(name: str) -> Metric:
    """Return a metric, or refuse a name that none has."""
    if name not in METRICS:
        KINDS.all()  # Each kind adds its own metrics as it is registered.
    if name not in METRICS:
        raise InputError(f"There is no metric {name!r}. {suggest(name, METRICS)}")
    return METRICS[name]


def usual_metrics(*, continuous: bool, binary: bool) -> list[str]:
    """Return the metrics that every report has, for labels in these forms."""
    has_form = {"continuous": continuous, "binary": binary}
    return [
        metric.name
        for metric in SHARED_METRICS
        if has_form[metric.labels] and not (metric.depends_on_row_order or metric.needs_position)
    ]
