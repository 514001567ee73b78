"""The command line. Commands import what they need when they run, so that `--help` answers at once."""

import atexit
import errno
import gc
import sys
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NoReturn

import typer

from nullrow.cli import evaluating, sharing, tasks  # noqa: F401 - Importing them adds their commands.
from nullrow.cli.application import app
from nullrow.errors import InputError, printable
from nullrow.paths import is_file, lend_cache_to_libraries
from nullrow.progress import note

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
            if not has_table and Path(argument).suffix and is_file(argument.partition("::")[0]):
                has_table = True
            else:
                result.append(flag)
        result.append(argument)
    return result


def _warn_of_repeats(arguments: Sequence[str]) -> None:
    """The parser keeps only the last value of an option that takes one, and would say nothing."""
    commands: Any = typer.main.get_command(app)
    command = commands.commands.get(arguments[0]) if arguments else None
    for option in command.params if command else ():
        if option.multiple or getattr(option, "is_flag", True):
            continue
        values = []
        for argument, following in pairwise([*arguments, ""]):
            flag, equals, value = argument.partition("=")
            if flag in option.opts:
                values.append(value if equals else following)
        if len(set(values)) > 1:
            note(
                f"Warning: {option.opts[0]} takes one value, and was given {len(values)}. Only the last is used: "
                f"{values[-1]}."
            )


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
        lend_cache_to_libraries()
        arguments = spread(sys.argv[1:] if arguments is None else arguments)
        _warn_of_repeats(arguments)
        app(arguments, prog_name="nullrow")
    except InputError as error:
        _fail(str(error))
    except MemoryError:
        _fail("The memory ran out. Use fewer rows, columns or resamples, or a machine with more memory.")
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            _fail(f"{error.strerror}. Free some space, or move NULLROW_CACHE and TMPDIR.")
        if error.errno in (errno.EACCES, errno.EROFS, errno.ENAMETOOLONG, errno.ELOOP) and error.filename:
            _fail(f"Cannot use {str(error.filename)[:200]}: {error.strerror}. Check the path and its permissions.")
        raise


def _fail(message: str) -> NoReturn:
    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(2)
