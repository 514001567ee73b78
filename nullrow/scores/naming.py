"""Gives each scorer that a user brings a name of its own."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from nullrow.errors import InputError
from nullrow.io.tables import is_path, split_sheet, stem
from nullrow.limits import check_limits
from nullrow.paths import is_file, is_folder, user_path
from nullrow.scores.columns import ScoreColumn
from nullrow.scores.formats import ReadOptions
from nullrow.scores.source import ScoreSource
from nullrow.scores.tables import SCORE_HEADERS, files_of, read_scores
from nullrow.tasks.user_tables import ID_HEADERS


def split_name(text: str) -> tuple[str | None, str]:
    """Part `NAME=MODEL` or `NAME=FILE` into the name and the rest. A path that exists is never split.

    >>> split_name("small=facebook/esm2_t6_8M_UR50D"), split_name("profile")
    (('small', 'facebook/esm2_t6_8M_UR50D'), (None, 'profile'))
    """
    name, equals, rest = text.partition("=")
    if not equals or _exists(text):
        return None, text
    starts_as_path = name.startswith((".", "/", "~")) or ("/" in name and is_folder(str(Path(name).parent)))
    if starts_as_path and not _exists(rest):
        return None, text  # A mistyped path, such as runs/lr=1e-5, is refused as a path.
    if not name.strip() or not rest:
        raise InputError(f"{text!r} needs a name before the = and a model or file after it, as in mine=runs/best.")
    return name.strip(), rest


def _exists(text: str) -> bool:
    """A path may be followed by a workbook's sheet or an adapter's class, after a colon."""
    return any(is_file(path) or is_folder(path) for path in (text, text.partition(":")[0]))


def unreserved(name: str, control_names: Collection[str]) -> str:
    """Return a user's name for a scorer, marked as theirs if one of the task's controls has it too."""
    return f"{name} (given)" if name in control_names else name


def named_sources(predictions: Sequence[Any], options: ReadOptions) -> list[ScoreSource]:
    """Read the predictions that `score` was given. Return their scorers, each with its name and its files."""
    given = _by_name(predictions)
    check_limits(n_scorers=len(given))
    for each, _ in given.values():
        if options.columns and isinstance(each, str) and not Path(each).suffix and not os.path.lexists(user_path(each)):
            raise InputError(f"There is no file {each}. If it is a column, repeat the flag: --score {each}.")
    found = {
        name: [each] if isinstance(each, ScoreSource) else read_scores(each, options)
        for name, (each, _) in given.items()
    }
    all_sources = [source for sources in found.values() for source in sources]
    columns = [source for source in all_sources if isinstance(source, ScoreColumn)]
    uses = Counter(getattr(source, "name", "") for source in all_sources)
    for wanted in options.columns:
        if columns and not uses[wanted]:
            columns[0].table.require(wanted)
    for file_name, sources in found.items():
        origin, was_named = given[file_name]
        taken = {*found, *SCORE_HEADERS} - {file_name}
        for source in sources:
            # A scorer keeps its column's name if no other has it. Otherwise the file's name tells them apart.
            column = getattr(source, "name", "")
            if was_named and len(sources) == 1:
                source.name = file_name
            elif not (column and uses[column] == 1 and column not in taken):
                source.name = file_name if len(sources) == 1 else f"{file_name}:{column}"
            source.files = source.files or files_of(origin)
    return all_sources


def _by_name(predictions: Sequence[Any]) -> dict[str, tuple[Any, bool]]:
    """Return each file or table under its name, with whether `NAME=FILE` gave that name."""
    given = [each for item in predictions for each in (item if isinstance(item, list | tuple) else [item])]
    stems = Counter(stem(each) for each in given if is_path(each))
    named: list[tuple[str, tuple[Any, bool]]] = []
    for each in given:
        name, rest = split_name(each) if isinstance(each, str) else (None, each)
        if isinstance(each, Mapping) and each and all(isinstance(value, Real | None) for value in each.values()):
            each = pd.Series(each, dtype=float)
        if name and not _exists(rest) and not os.path.lexists(rest):
            raise InputError(f"There is no file {each}, nor a file {rest} to be named {name}. Check the path.")
        if name:
            named.append((name, (rest, True)))
        elif isinstance(each, ScoreSource):
            named.append((each.name, (each, True)))
        elif is_path(each):
            path = split_sheet(each)[0].resolve()
            short = path.name if path.is_dir() else stem(each)
            named.append((short if stems[stem(each)] == 1 else Path(each).as_posix(), (each, False)))
        elif isinstance(each, Mapping) and not {*SCORE_HEADERS, *ID_HEADERS} & set(each):
            named += [(str(key), (table, False)) for key, table in each.items()]
        else:
            named.append(("model" if len(given) == 1 else f"model_{len(named) + 1}", (each, False)))
    for name, count in Counter(name for name, _ in named).items():
        if count > 1:
            raise InputError(f"{name} is given {count} times. Name each set of predictions once.")
    return dict(named)
