"""The one error that users are meant to see, the one that leaves an item unscored, and helpers for wording them."""

import difflib
import re
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


class InputError(ValueError):
    """Bad input. The message names the place, the value and the fix; the command line prints it and exits with 2."""


class Unscorable(Exception):
    """An item that a scorer or a test cannot take. Its text is the reason that a report gives."""


def listing(names: Iterable[object], limit: int = 8) -> str:
    """Join names for a message.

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
    """A sentence that offers the nearest known name, or else lists them.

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
    """Another library's error, short enough to quote."""
    lines = str(error).strip().splitlines()
    return lines[0][:300].rstrip(".") if lines else type(error).__name__


@contextmanager
def own_code(what: str, *, unless: Callable[[Exception], bool] = lambda _: False) -> Iterator[None]:
    """A fault in a user's code becomes one message with its line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if unless(error):
            raise
        ours = str(Path(__file__).parent)
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [
            each for each in frames if not each.filename.startswith((ours, "<frozen")) and each.name != "__exit__"
        ]
        place = f" at {theirs[0].filename}, line {theirs[0].lineno}" if theirs else ""
        raise InputError(f"{what} raised {type(error).__name__}{place}: {first_line(error)}. Correct it.") from error


def printable(text: str) -> str:
    r"""Users' names must not move a cursor or turn a line around.

    >>> print(printable("a\x1b[2Jb"))
    a\x1b[2Jb
    """
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
