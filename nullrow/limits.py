"""How much nullrow takes in one run. `docs/files.md` states each limit."""

from nullrow.errors import InputError

MOST_ROWS = 100_000_000
MOST_COLUMNS = 100_000
MOST_BYTES = 4 * 2**30
"""Of one file, after decompression."""
MOST_NESTING = 50
"""Lists and objects inside one another, in JSON and YAML."""
MOST_SCORERS = 300
"""Models and controls that a user brings. Every two models are compared, so a report grows with their square."""
MOST_RESAMPLES = 100_000


def check_limits(*, n_scorers: int = 0, n_resamples: int = 0) -> None:
    """For a new run. A stored report opens whatever its size."""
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
