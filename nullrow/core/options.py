"""What a user can ask of the statistics, as one checked object."""

from collections.abc import Sequence
from dataclasses import dataclass

from nullrow.core.settings import DEFAULT_RESAMPLES, check_options, metric_named
from nullrow.errors import InputError
from nullrow.limits import check_limits


@dataclass(frozen=True)
class StudyOptions:
    """The options that `run`, `score` and `audit` share. Each has the meaning of the flag of the same name."""

    seed: int = 0
    n_resamples: int = DEFAULT_RESAMPLES
    primary: str | None = None
    capacity: int | None = None
    by: Sequence[str] = ()
    planned_by: Sequence[str] = ()
    """The breakdowns of a plan. One that cannot be made is reported as not run, and is no error."""
    views: Sequence[str] = ()
    hold: Sequence[str] = ()
    where: Sequence[str] = ()
    rungs: Sequence[int | str] = ()
    built_in_models: Sequence[str] = ()
    """Those of the kind's own models that were asked for."""

    def __post_init__(self) -> None:
        check_options(capacity=self.capacity, seed=self.seed, n_resamples=self.n_resamples)
        check_limits(n_resamples=self.n_resamples)
        if self.primary and metric_named(self.primary).depends_on_row_order:
            raise InputError(f"{self.primary} depends on the order of rows, so it has no interval. Choose another.")
