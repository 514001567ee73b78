"""Compares a stored report with the one that is computed again from its items."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

_TOLERANCE = 1e-9
"""Relative. Another processor may sum in another order."""
_NAMING_KEYS = ("code", "name", "scorer", "minuend", "subtrahend", "metric", "unit", "population", "column")
_WORDING = ("message", "reason", "summary", "scope", "undefined", "unranked", "ungraded", "gain", "known_misses")


@dataclass
class ReportComparison:
    """Counts the numbers that it has compared. Wording is compared only within one release."""

    same_release: bool
    numbers: int = 0

    def differences(self, reported: Any, fresh: Any, place: str) -> Iterator[str]:
        """Yield a sentence for each place at which the two differ."""
        if isinstance(reported, dict) and isinstance(fresh, dict):
            # Another release may word things differently, and may report more.
            for key in dict.fromkeys([*reported, *fresh] if self.same_release else reported):
                if self.same_release or key not in _WORDING:
                    path = f"{place}.{key}" if place else key
                    yield from self.differences(reported.get(key, "absent"), fresh.get(key, "absent"), path)
        elif isinstance(reported, list) and isinstance(fresh, list | tuple):
            yield from self._lists(reported, list(fresh), place)
        else:
            numeric = all(isinstance(value, int | float) for value in (reported, fresh))
            self.numbers += numeric
            if not (math.isclose(reported, fresh, rel_tol=_TOLERANCE, abs_tol=1e-14) if numeric else reported == fresh):
                yield f"{place} is {str(reported)[:120]}, but the items give {str(fresh)[:120]}."

    def _lists(self, reported: list[Any], fresh: list[Any], place: str) -> Iterator[str]:
        ours, theirs = _by_name(reported), _by_name(fresh)
        for name in ours.keys() - theirs.keys():
            yield f"{place}[{name}] is reported, but the items do not give it."
        for name in theirs:
            if name not in ours and self.same_release:
                yield f"{place}[{name}] is missing."
        for name in ours:
            if name in theirs:
                yield from self.differences(ours[name], theirs[name], f"{place}[{name}]")


def _by_name(entries: list[Any]) -> dict[str, Any]:
    """Return records under what they are about, so that one removed record does not shift all later ones."""
    named: dict[str, Any] = {}
    repeats: dict[str, int] = {}
    for entry in entries:
        keys = [key for key in _NAMING_KEYS if key in entry] if isinstance(entry, dict) else []
        name = ", ".join(f"{key}={entry[key]}" for key in keys)
        count = repeats[name] = repeats.get(name, 0) + 1
        named[name if name and count == 1 else f"{name} #{count}".strip()] = entry
    return named
