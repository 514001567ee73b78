"""This module implements `--where COLUMN=VALUE`, which evaluates only some of the test items."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.errors import InputError, listing, suggest
from nullrow.io.cells import as_mask
from nullrow.io.grids import comparable_header
from nullrow.tasks.breakdowns import column_values
from nullrow.tasks.task_input import TaskInput

_MOST_SUGGESTIONS = 200


def parse_conditions(texts: Sequence[str]) -> dict[str, list[str]]:
    """Return the wanted values of each column, from conditions that are written as COLUMN=VALUE.

    >>> parse_conditions(["mutations=1", "gene=TP53", "mutations=2"])
    {'mutations': ['1', '2'], 'gene': ['TP53']}
    """
    wanted: dict[str, list[str]] = {}
    for text in texts:
        column, _, value = (piece.strip() for piece in text.partition("="))
        if not column or not value or column[-1] in "<>!" or value.startswith("="):
            raise InputError(
                f"--where {text!r} is not a column and a value. Write COLUMN=VALUE, as in mutations=1, and "
                "repeat --where for further values. For ranges of a number, use --by."
            )
        spelling = next((known for known in wanted if comparable_header(known) == comparable_header(column)), column)
        wanted.setdefault(spelling, []).append(value)
    return wanted


@dataclass
class Filter:
    """Keeps the test items that have one of the wanted values in each of the given columns."""

    wanted: dict[str, list[str]]
    """The wanted values of each column, as `parse_conditions` returns them."""
    _seen: dict[str, set[str]] = field(default_factory=dict)
    """Some of the values found in each column, to suggest in place of a mistyped one."""
    _matched: set[tuple[str, str]] = field(default_factory=set)
    """Each column and wanted value that some item had."""
    _has_kept_any: bool = False

    def keeps(self, task_input: TaskInput) -> np.ndarray:
        """Return, for each test row, whether to keep it. Remember what matched, for `check`."""
        kept = np.ones(len(task_input.test), bool)
        for column, values in self.wanted.items():
            cells = column_values(task_input, column)
            matches = {value: _equal(cells, value) for value in values}
            self._matched |= {(column, value) for value, rows in matches.items() if rows.any()}
            distinct = pc.unique(pa.array(cells, from_pandas=True)).drop_null()[:_MOST_SUGGESTIONS]
            self._seen.setdefault(column, set()).update(distinct.cast(pa.string()).to_pylist())
            kept &= np.logical_or.reduce(list(matches.values()))
        self._has_kept_any |= bool(kept.any())
        return kept

    def check(self) -> None:
        """Refuse a value that no item has, as it is most likely mistyped, and conditions that no item meets at once.

        Call this after `keeps` has seen every config of the task.
        """
        for column, values in self.wanted.items():
            for value in values:
                if (column, value) not in self._matched:
                    hint = "To keep several values, repeat --where. " if "," in value else ""
                    known = suggest(value, sorted(self._seen[column]))
                    raise InputError(f"No test item has {column}={value}. {hint}{known}")
        if not self._has_kept_any:
            raise InputError(f"No test item meets the conditions on {listing(self.wanted)} at once. Drop one --where.")


def _equal(cells: np.ndarray | pa.Array, value: str) -> np.ndarray:
    """Return, for each cell, whether it equals the value. A column of numbers is compared as numbers."""
    if not isinstance(cells, np.ndarray):
        return as_mask(pc.equal(cells, unicodedata.normalize("NFC", value)))
    try:
        return cells == float(value)
    except ValueError:
        return np.zeros(len(cells), bool)
