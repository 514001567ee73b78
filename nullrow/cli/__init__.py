"""This package is the command line. Commands import what they need when they run, so `--help` answers at once."""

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

_FLAGS_WITH_SEVERAL_COLUMNS = ("--score", "--control", "--group", "--by", "--hold", "--lower-is-better")


def _repeat_column_flags(arguments: Sequence[str]) -> list[str]:
    """Repeat a flag of `audit` before each of the columns that follow it, since the parser takes one value a flag.

    >>> _repeat_column_flags(["audit", "t.csv", "--score", "a", "b", "--label", "y"])
    ['audit', 't.csv', '--score', 'a', '--score', 'b', '--label', 'y']
    """
    if not arguments or arguments[0] != "audit":
        return list(arguments)
    has_table = len(arguments) > 1 and not arguments[1].startswith("-")
    flag = None
    result: list[str] = []
    for argument in arguments:
        if argument.startswith("-"):
            flag = argument.partition("=")[0]
        elif flag in _FLAGS_WITH_SEVERAL_COLUMNS and result[-1] != flag:
            if not has_table and Path(argument).suffix and is_file(argument.partition("::")[0]):
                has_table = True  # This is the table's file, which may follow the columns.
            else:
                result.append(flag)
        result.append(argument)
    return result


def _warn_of_repeats(arguments: Sequence[str]) -> None:
    """Warn if an option that takes one value was given several. The parser silently keeps only the last."""
    group: Any = typer.main.get_command(app)
    if not arguments or arguments[0] not in group.commands:
        return
    for option in group.commands[arguments[0]].params:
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


def _collect_garbage_rarely() -> None:
    """Make Python search for reference cycles less often, and not at exit.

    torch and transformers make a million objects that are never freed, and searching them takes two seconds.
    """
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, by default the one in `sys.argv`. For bad input, print one error and exit with status 2."""
    if arguments is None:  # nullrow is the whole process, so no caller's settings are disturbed.
        _collect_garbage_rarely()
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        lend_cache_to_libraries()
        arguments = _repeat_column_flags(sys.argv[1:] if arguments is None else arguments)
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
