"""This module sets how much input nullrow accepts in one run. `docs/files.md` states each limit."""

from nullrow.errors import InputError

MOST_ROWS = 100_000_000
MOST_COLUMNS = 100_000
MOST_BYTES = 4 * 2**30
"""The largest size of one file, after decompression."""
MOST_NESTING = 50
"""How deep lists and objects may lie inside one another, in JSON and YAML."""
MOST_SCORERS = 300
"""How many models and controls a user may give. All pairs of models are compared, so a report grows quadratically."""
MOST_RESAMPLES = 100_000


def check_limits(*, n_scorers: int = 0, n_resamples: int = 0) -> None:
    """Refuse a new run with too many scorers or resamples. A stored report opens whatever its size."""
    if n_scorers > MOST_SCORERS:
        raise InputError(
            f"{n_scorers:,} scorers were given, and the limit is {MOST_SCORERS}. Run them in several sets: a model's "
            "own verdict does not depend on the others."
        )
    if n_resamples > MOST_RESAMPLES:
        raise InputError(
            f"{n_resamples:,} resamples were asked for, and the limit is {MOST_RESAMPLES:,}. "
            "1,000 are enough to publish."
        )
