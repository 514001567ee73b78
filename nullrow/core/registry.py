"""Registries: how the package finds the kinds of task, scoring methods, score formats and controls by name.

Each of these lives in a file that ends by registering it. A registry imports the files of its package when it is first
asked for an entry, so adding a file is enough and no list has to be edited.
"""

import pkgutil
from importlib import import_module
from typing import Any, Generic, TypeVar

from nullrow.errors import InputError, suggest

Entry = TypeVar("Entry")


class Registry(Generic[Entry]):
    """Things of one sort, each under its attribute `name`."""

    def __init__(self, sort: str, package: str) -> None:
        self.sort = sort
        self._package = package
        self._is_loaded = False
        self._entries: dict[str, Entry] = {}

    def register(self, entry: Any) -> None:
        """Add an entry under its name."""
        if entry.name in self._entries:
            raise ValueError(f"A {self.sort} named {entry.name!r} is registered already. Choose another name.")
        self._entries[entry.name] = entry

    def all(self) -> dict[str, Entry]:
        """Return every entry, after importing the files that register them."""
        if not self._is_loaded:
            for module in pkgutil.iter_modules(import_module(self._package).__path__):
                import_module(f"{self._package}.{module.name}")
            self._is_loaded = True
        return self._entries

    def named(self, name: str) -> Entry:
        """Return one entry, or refuse a name that none has."""
        if name not in self.all():
            raise InputError(f"There is no {self.sort} {name!r}. {suggest(name, self._entries)}")
        return self._entries[name]


KINDS: Registry[Any] = Registry("kind of task", "nullrow.kinds")
"""Each entry is a `TaskKind`. That class builds on most other packages, so they can know it only through this."""
