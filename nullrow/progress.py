"""This module shows progress bars and notes, always on standard error."""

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
    """Raised between two batches once the deadline has passed. Everything computed so far is in the cache.

    It is not an `Exception`, so that no handler of a model's errors catches it.
    """


@dataclass
class Watch:
    """Follows the progress of the work in this thread, and can stop that work at a deadline."""

    report: Callable[[str, float], None] = lambda stage, share: None
    """Called with `stage` and `share` whenever a progress bar with a known total advances."""
    deadline: float = math.inf
    """When to stop, on the clock of `time.monotonic`."""
    stage: str = ""
    """The description of the progress bar that advanced last."""
    share: float = 0
    """How much of that stage is done, from 0 to 1."""


_WATCH: ContextVar[Watch | None] = ContextVar("watch", default=None)


@contextmanager
def watched(watch: Watch) -> Iterator[None]:
    """Let `watch` follow the work that is done inside the `with` block."""
    token = _WATCH.set(watch)
    try:
        yield
    finally:
        _WATCH.reset(token)


def stop_if_late() -> None:
    """Raise `OutOfTime` if the work is being watched and its deadline has passed."""
    watch = _WATCH.get()
    if watch and time.monotonic() > watch.deadline:
        raise OutOfTime


class Bar(tqdm):
    """A progress bar that stays hidden for quick work. In a log file, it writes a whole line now and then."""

    def __init__(self, *arguments: Any, name: str | None = None, **options: Any) -> None:
        # The Hub's client passes `name`, which tqdm does not accept.
        self._in_terminal = sys.stderr.isatty()
        if self._in_terminal:
            options.update(delay=0.5, mininterval=0.2)
        else:
            options.update(delay=5, mininterval=15, miniters=0)
        options.update(file=sys.stderr, leave=False)
        super().__init__(*arguments, **options)

    def update(self, n: float | None = 1) -> Any:
        """Advance the bar by `n`, and tell the current `Watch`, if there is one."""
        shown = super().update(n)
        watch = _WATCH.get()
        if watch and self.total:
            watch.stage = self.desc
            watch.share = min(1.0, self.n / self.total)
            watch.report(watch.stage, watch.share)
        return shown

    def display(self, msg: str | None = None, pos: int | None = None) -> Any:
        """Redraw the bar in a terminal, or print it as a new line anywhere else."""
        if self._in_terminal:
            return super().display(msg, pos)
        if msg is None and self.format_dict["elapsed"] >= self.delay:
            print(self, file=sys.stderr)
        return False


def bar(description: str, total: float | None, **options: Any) -> tqdm:
    """Return a progress bar. `total` is None if the amount of work is unknown, and `options` go to tqdm."""
    return Bar(desc=description, total=total, **options)


def share_bar(description: str) -> tqdm:
    """Return a progress bar for steps that add up to 1. Its total is slightly larger, to allow for rounding."""
    return bar(description, 1 + 1e-6, bar_format="{l_bar}{bar}| {elapsed}<{remaining}")


def tracked(steps: Sequence[T], description: str) -> Iterable[T]:
    """Return the steps to loop over, with a progress bar unless there is only one."""
    return steps if len(steps) == 1 else bar(description, len(steps), iterable=steps)


def in_threads(work: Callable[[T], R], steps: Sequence[T], description: str, threads: int) -> list[R]:
    """Apply `work` to each step in several threads, with a progress bar, and return the results in order."""
    if threads == 1:
        return list(map(work, tracked(steps, description)))
    pool = ThreadPoolExecutor(threads)
    try:
        return list(bar(description, len(steps), iterable=pool.map(work, steps)))
    finally:
        pool.shutdown(cancel_futures=True)  # An interrupt should not wait for every remaining step.


def note(message: str) -> None:
    """Print a message on standard error without breaking up a progress bar."""
    if sys.stderr.isatty():
        tqdm.write(printable(message), file=sys.stderr)
    else:
        print(printable(message), file=sys.stderr)
