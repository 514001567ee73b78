"""Progress and notes, always on standard error."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from tqdm import tqdm

T = TypeVar("T")


def bar(description: str, total: float | None, **options: Any) -> tqdm:
    """A progress bar. It stays hidden for quick work, and in a log file it writes a line only now and then."""
    live = sys.stderr.isatty()
    return tqdm(
        desc=description,
        total=total,
        file=sys.stderr,
        leave=False,
        delay=0.5 if live else 5,
        mininterval=0.2 if live else 15,
        **options,
    )


def share_bar(description: str) -> tqdm:
    """For work that is counted in shares of 1. The slack absorbs the rounding in their sum."""
    return bar(description, 1 + 1e-6, bar_format="{l_bar}{bar}| {elapsed}<{remaining}")


def tracked(steps: Sequence[T], description: str) -> Iterable[T]:
    return steps if len(steps) == 1 else bar(description, len(steps), iterable=steps)


def note(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
