"""This module defines the errors for bad input and for unscorable items, and helpers for wording messages."""

import difflib
import re
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


class InputError(ValueError):
    """Raised when a file, a table, an option or a model cannot be used as it was given.

    The message names the place, the value and the fix. The command line prints it and exits with status 2. In Python,
    it can also be caught as a `ValueError`.

    Parameters
    ----------
    *args : object
        The message, as for any exception. `str(error)` returns it.

    Examples
    --------
    >>> import nullrow
    >>> try:
    ...     nullrow.metric_path("ndgc")
    ... except nullrow.InputError as error:
    ...     print(error)
    There is no metric module 'ndgc'. Did you mean 'ndcg'?
    """


class Unscorable(Exception):
    """Raised for an item that a scorer or a test cannot handle. A report gives its text as the reason."""


def listing(names: Iterable[object], limit: int = 8) -> str:
    """Join names with commas for a message. Those beyond `limit` are only counted.

    >>> listing("abcde", limit=3)
    'a, b, c and 2 more'
    """
    texts = [str(name) for name in names]
    more = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + more


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Write a count with its noun, in the singular or the plural.

    >>> counted(1, "row"), counted(1200, "row"), counted(2, "family", "families")
    ('1 row', '1,200 rows', '2 families')
    """
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {plural or noun + 's'}"


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known names or, if none is near, lists the choices.

    >>> suggest("amiloid", ["amyloid", "proteingym"])
    "Did you mean 'amyloid'?"
    """
    by_lower_case = {option.lower(): option for option in known}
    wanted = name.lower()
    nearest = [option for option in by_lower_case if len(wanted) > 2 and option.startswith(wanted)]
    nearest = nearest or difflib.get_close_matches(wanted, by_lower_case, n=1)
    if nearest:
        return f"Did you mean {' or '.join(repr(by_lower_case[option]) for option in nearest[:3])}?"
    return f"Choose from: {listing(by_lower_case.values(), 12)}."


def first_line(error: BaseException) -> str:
    """Return the first line of another library's error, cut short enough to quote in a message."""
    lines = str(error).strip().splitlines()
    return lines[0][:300].rstrip(".") if lines else type(error).__name__


@contextmanager
def user_code_errors(what: str, *, unless: Callable[[Exception], bool] = lambda _: False) -> Iterator[None]:
    """Turn an exception in a user's own code into an `InputError` that names the file and the line.

    `what` names that code in the message. An exception for which `unless` returns true is raised unchanged.
    """
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if unless(error):
            raise
        place = _place_in_users_code(error)
        raise InputError(f"{what} raised {type(error).__name__}{place}: {first_line(error)}. Correct it.") from error


def _place_in_users_code(error: Exception) -> str:
    """Return " at FILE, line N" for the first frame of the traceback outside nullrow, or "" if there is none."""
    package_folder = str(Path(__file__).parent)
    for frame in traceback.extract_tb(error.__traceback__):
        if not frame.filename.startswith((package_folder, "<frozen")) and frame.name != "__exit__":
            return f" at {frame.filename}, line {frame.lineno}"
    return ""


def printable(text: str) -> str:
    r"""Escape control characters, so that a user's text cannot move a terminal's cursor or reverse a line's direction.

    >>> print(printable("a\x1b[2Jb"))
    a\x1b[2Jb
    """
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
