"""This module compares a stored report with the one that is computed again from its items."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

_TOLERANCE = 1e-9
"""Numbers may differ by this share, because another processor may sum in another order."""
_NAMING_KEYS = ("code", "name", "scorer", "minuend", "subtrahend", "metric", "unit", "population", "column")
"""These keys say what a record is about."""
_WORDING_KEYS = ("message", "reason", "summary", "scope", "undefined", "unranked", "ungraded", "gain", "known_misses")


@dataclass
class ReportComparison:
    """A comparison finds where two reports differ, and counts the numbers that it has compared."""

    same_release: bool
    """This is true if one release made both reports. Another may word things differently, and may report more."""
    numbers: int = 0

    def differences(self, reported: Any, recomputed: Any, place: str) -> Iterator[str]:
        """Yield a sentence for each place at which two values differ. `place` is their path in the report."""
        if isinstance(reported, dict) and isinstance(recomputed, dict):
            yield from self._in_dicts(reported, recomputed, place)
        elif isinstance(reported, list) and isinstance(recomputed, list | tuple):
            yield from self._in_lists(reported, list(recomputed), place)
        else:
            if isinstance(reported, int | float) and isinstance(recomputed, int | float):
                self.numbers += 1
                is_same = math.isclose(reported, recomputed, rel_tol=_TOLERANCE, abs_tol=1e-14)
            else:
                is_same = reported == recomputed
            if not is_same:
                yield f"{place} is {str(reported)[:120]}, but the items give {str(recomputed)[:120]}."

    def _in_dicts(self, reported: dict[str, Any], recomputed: dict[str, Any], place: str) -> Iterator[str]:
        if self.same_release:
            keys = list(reported | recomputed)
        else:
            keys = [key for key in reported if key not in _WORDING_KEYS]
        for key in keys:
            path = f"{place}.{key}" if place else key
            yield from self.differences(reported.get(key, "absent"), recomputed.get(key, "absent"), path)

    def _in_lists(self, reported: list[Any], recomputed: list[Any], place: str) -> Iterator[str]:
        reported_by_name = _by_name(reported)
        recomputed_by_name = _by_name(recomputed)
        for name in reported_by_name.keys() - recomputed_by_name.keys():
            yield f"{place}[{name}] is reported, but the items do not give it."
        for name in recomputed_by_name:
            if name not in reported_by_name and self.same_release:
                yield f"{place}[{name}] is missing."
        for name, record in reported_by_name.items():
            if name in recomputed_by_name:
                yield from self.differences(record, recomputed_by_name[name], f"{place}[{name}]")


def _by_name(entries: list[Any]) -> dict[str, Any]:
    """Return records under what they are about, so that one removed record does not shift all later ones.

    A repeated name is numbered, and an entry that has no name gets only a number.
    """
    named: dict[str, Any] = {}
    counts: Counter[str] = Counter()
    for entry in entries:
        keys = [key for key in _NAMING_KEYS if key in entry] if isinstance(entry, dict) else []
        name = ", ".join(f"{key}={entry[key]}" for key in keys)
        counts[name] += 1
        if not name or counts[name] > 1:
            name = f"{name} #{counts[name]}".strip()
        named[name] = entry
    return named
