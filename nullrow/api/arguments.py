"""Turns the arguments of the public functions, which may come in several forms, into one form each."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from nullrow.errors import InputError
from nullrow.paths import user_path

PathLike = str | os.PathLike[str]
Conditions = str | Sequence[str] | Mapping[str, Any]


def several(value: Any) -> list[Any]:
    """Return names or paths as a list. A caller may give a single one, or None, where a list is allowed."""
    if value is None:
        return []
    values = list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]
    for each in values:
        if not isinstance(each, str | os.PathLike):
            raise InputError(
                f"An option that takes names or paths was given {type(each).__name__}. Pass the name of each column "
                "or file, and not its content."
            )
    return values


def paths(value: PathLike | Sequence[PathLike] | None) -> list[Path]:
    """Return one or several paths as a list, each with `~` expanded."""
    return [user_path(place) for place in several(value)]


def assignments(given: Conditions | None) -> list[str]:
    """Return texts of the form `NAME=VALUE`, which a caller may also give as a dict.

    >>> assignments({"mutations": [1, 2], "gene": "TP53"})
    ['mutations=1', 'mutations=2', 'gene=TP53']
    """
    if not isinstance(given, Mapping):
        return several(given)
    lists = {name: each if isinstance(each, list | tuple | set) else [each] for name, each in given.items()}
    return [f"{name}={value}" for name, values in lists.items() for value in values]


def view_names(views: str | Sequence[str] | None) -> list[str]:
    """Return the names of views as a list. One text may hold several names, separated by commas."""
    return [view.strip() for text in several(views) for view in text.split(",")]


def lower_is_better_names(given: bool | str | Sequence[str] | None) -> bool | list[str]:
    """Return True for all of the user's models, or else the names of some scorers."""
    return True if given is True else several(given or ())
