"""The command line. Commands import what they need when they run, so that `--help` answers at once."""

import atexit
import errno
import gc
import sys
from collections.abc import Sequence
from pathlib import Path

from nullrow.cli import sharing
from nullrow.cli.commands import app
from nullrow.errors import InputError, printable

for command in (sharing.publish, sharing.leaderboard, sharing.space):
    app.command()(command)

_GREEDY = ("--score", "--control", "--group", "--by", "--hold", "--lower-is-better")


def spread(arguments: Sequence[str]) -> list[str]:
    """Lets `audit` take several columns after one flag, which the parser knows only as a repeated flag.

    >>> spread(["audit", "t.csv", "--score", "a", "b", "--label", "y"])
    ['audit', 't.csv', '--score', 'a', '--score', 'b', '--label', 'y']
    """
    if list(arguments[:1]) != ["audit"]:
        return list(arguments)
    result: list[str] = []
    flag, has_table = None, len(arguments) > 1 and not arguments[1].startswith("-")
    for argument in arguments:
        if argument.startswith("-"):
            flag = argument.partition("=")[0]
        elif flag in _GREEDY and result[-1] != flag:
            if not has_table and Path(argument).suffix and Path(argument.partition("::")[0]).exists():
                has_table = True
            else:
                result.append(flag)
        result.append(argument)
    return result


def _spare_the_collector() -> None:
    """torch and transformers make a million objects that never die. Searching them for cycles takes two seconds."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:  # The process is ours.
        _spare_the_collector()
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(spread(sys.argv[1:] if arguments is None else arguments), prog_name="nullrow")
    except InputError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        print(f"Error: {error.strerror}. Free some space, or move NULLROW_CACHE and TMPDIR.", file=sys.stderr)
        sys.exit(2)
