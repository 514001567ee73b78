"""Progress and notes, always on standard error."""

import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from tqdm import tqdm

from nullrow.errors import printable

T = TypeVar("T")
R = TypeVar("R")


class OutOfTime(BaseException):
    """Raised between two batches, with everything so far in the cache. No handler of a model's errors may take it."""


@dataclass
class Watch:
    """Follows the work in this thread, and can have it stop early."""

    report: Callable[[str, float], None] = lambda stage, share: None
    deadline: float = math.inf
    """By `time.monotonic`."""
    stage: str = ""
    share: float = 0


_WATCH: ContextVar[Watch | None] = ContextVar("watch", default=None)


@contextmanager
def watched(watch: Watch) -> Iterator[None]:
    token = _WATCH.set(watch)
    try:
        yield
    finally:
        _WATCH.reset(token)


def stop_if_late() -> None:
    if (watch := _WATCH.get()) and time.monotonic() > watch.deadline:
        raise OutOfTime


class Bar(tqdm):
    """Stays hidden for quick work. In a log file it writes a whole line now and then."""

    def __init__(self, *arguments: Any, name: str | None = None, **options: Any) -> None:
        self._live = sys.stderr.isatty()
        timing = {"delay": 0.5, "mininterval": 0.2} if self._live else {"delay": 5, "mininterval": 15, "miniters": 0}
        super().__init__(*arguments, **options | timing | {"file": sys.stderr, "leave": False})

    def update(self, n: float | None = 1) -> Any:
        shown = super().update(n)
        if (watch := _WATCH.get()) and self.total:
            watch.stage, watch.share = self.desc, min(1.0, self.n / self.total)
            watch.report(watch.stage, watch.share)
        return shown

    def display(self, msg: str | None = None, pos: int | None = None) -> Any:
        if self._live:
            return super().display(msg, pos)
        if msg is None and self.format_dict["elapsed"] >= self.delay:
            print(self, file=sys.stderr)
        return False


def bar(description: str, total: float | None, **options: Any) -> tqdm:
    return Bar(desc=description, total=total, **options)


def share_bar(description: str) -> tqdm:
    """For work that is counted in shares of 1. The slack absorbs the rounding in their sum."""
    return bar(description, 1 + 1e-6, bar_format="{l_bar}{bar}| {elapsed}<{remaining}")


def tracked(steps: Sequence[T], description: str) -> Iterable[T]:
    return steps if len(steps) == 1 else bar(description, len(steps), iterable=steps)


def in_threads(work: Callable[[T], R], steps: Sequence[T], description: str, threads: int) -> list[R]:
    if threads == 1:
        return list(map(work, tracked(steps, description)))
    pool = ThreadPoolExecutor(threads)
    try:
        return list(bar(description, len(steps), iterable=pool.map(work, steps)))
    finally:
        pool.shutdown(cancel_futures=True)  # An interrupt should not wait for every remaining step.


def note(message: str) -> None:
    (tqdm.write if sys.stderr.isatty() else print)(printable(message), file=sys.stderr)
