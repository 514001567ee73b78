"""This module divides the test items into subgroups by the values of a column.

Such a division is a breakdown, and its subgroups are its levels: the column's categories, or bands (ranges) of a
number. `COLUMN:0,3,11` gives the lower edge of each band.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.errors import InputError, suggest
from nullrow.tasks.task_input import FEATURES, TaskInput

MOST_LEVELS = 200
_MOST_NUMBERS_AS_LEVELS = 8
_MISSING = "missing"


@dataclass(frozen=True)
class Breakdown:
    """A way to divide items into subgroups by one column."""

    column: str
    edges: tuple[float, ...] = ()
    """The lower edge of each band. Without edges, a column of many distinct numbers is cut at its quartiles."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a breakdown that is written as `COLUMN`, or with edges as `COLUMN:0,3,11`."""
        column, _, edges = text.rpartition(":")
        try:
            numbers = tuple(map(float, edges.split(",")))
        except ValueError:
            return cls(text)
        if not column or not np.isfinite(numbers).all() or (np.diff(numbers) <= 0).any():
            raise InputError(f"{text!r} needs a column and rising edges, like distance:0,3,11.")
        return cls(column, numbers)

    def values(self, task_input: TaskInput) -> np.ndarray | pa.Array:
        """Return the column's values for the test rows."""
        return column_values(task_input, self.column, as_numbers=bool(self.edges))

    def levels(self, parts: list[np.ndarray | pa.Array]) -> list[pd.Categorical]:
        """Return each item's level, given the values of each part of a task, such as each assay.

        All parts share one set of levels, so that a level means the same in each.
        """
        if all(isinstance(values, np.ndarray) for values in parts):
            levels = self._bands(np.concatenate(parts))
        else:
            text = pa.concat_arrays([pa.array(values, from_pandas=True).cast(pa.large_string()) for values in parts])
            levels = pd.Categorical(text.fill_null(_MISSING).to_pandas())
        levels = levels.remove_unused_categories()
        if len(levels.categories) > MOST_LEVELS:
            raise InputError(
                f"The breakdown by {self.column} has {len(levels.categories):,} levels, and the limit is "
                f"{MOST_LEVELS}. Choose a coarser column; relatives belong in --group."
            )
        ends = np.cumsum([len(values) for values in parts])
        return [levels[end - len(values) : end] for end, values in zip(ends, parts, strict=True)]

    def _bands(self, values: np.ndarray) -> pd.Categorical:
        """Return each number's level: its band or, without edges and with few distinct numbers, the number itself."""
        known = values[~np.isnan(values)]
        distinct = np.unique(known)
        if not self.edges and len(distinct) <= _MOST_NUMBERS_AS_LEVELS:
            names = [_number_text(value) for value in distinct]
            codes = np.searchsorted(distinct, values)
        else:
            edges = np.array(self.edges) if self.edges else _quartile_edges(known, distinct)
            has_fractions = (np.concatenate([distinct, edges]) % 1).any()
            names = _band_names(edges, whole=not has_fractions)
            codes = np.searchsorted(edges, values, side="right")
        return pd.Categorical.from_codes(np.where(np.isnan(values), len(names), codes), [*names, _MISSING])


def column_values(task_input: TaskInput, column: str, *, as_numbers: bool = False) -> np.ndarray | pa.Array:
    """Return a column's values for the test rows: as numbers if it holds only numbers, and otherwise as text.

    The column may be one of the `FEATURES` that nullrow computes. With `as_numbers`, text is refused.
    """
    if not task_input.columns.find(column):
        if column not in FEATURES:
            internal = ("item_id", "key", "units")
            known = [name for name in (*task_input.columns.columns, *FEATURES) if name not in internal]
            raise InputError(f"There is no column {column!r}. {suggest(column, known)}")
        return task_input.feature(column)[task_input.test]
    text = task_input.columns.text(column)
    if as_numbers or _look_like_numbers(text):
        try:
            return task_input.columns.numbers(column)[task_input.test]
        except InputError:
            if as_numbers:
                raise
    return task_input.columns.names(column).take(task_input.test)


def _look_like_numbers(text: pa.Array) -> bool:
    """Return False if any cell is a word like TRUE or a code like 007, which would lose its spelling as a number."""
    is_word_or_code = pc.match_substring_regex(text, r"^(?i:true|false|t|f|yes|no|y|n|0\d+)$")
    return not pc.any(is_word_or_code).as_py()


def _quartile_edges(known: np.ndarray, distinct: np.ndarray) -> np.ndarray:
    """Return the quartiles as band edges. Fractions are rounded to three digits if that moves few items."""
    edges = np.unique(np.quantile(known, [0.25, 0.5, 0.75], method="inverted_cdf"))
    # If a quartile is the smallest value, the first band would be empty, so the next value takes its place.
    edges = np.unique(np.maximum(edges, distinct[1]))
    rounded = np.array([float(f"{edge:.3g}") if edge % 1 else edge for edge in edges])
    in_order = np.sort(known)
    n_moved = np.abs(np.searchsorted(in_order, rounded) - np.searchsorted(in_order, edges))
    if len(set(rounded)) == len(edges) and n_moved.max() <= 0.02 * len(known):
        return rounded
    return edges


def _number_text(value: float) -> str:
    return str(int(value)) if value.is_integer() and abs(value) < 1e15 else repr(float(value))


def _band_names(edges: np.ndarray, *, whole: bool) -> list[str]:
    """Name the bands below, between and above the edges. `whole` says that all values and edges are whole numbers.

    >>> _band_names(np.array([1.0, 2, 5]), whole=True)
    ['<1', '1', '2-4', '5+']
    """
    names = [f"<{_number_text(edges[0])}"]
    for low, high in pairwise(edges):
        if whole and low >= 0:
            names.append(_number_text(low) if high == low + 1 else f"{_number_text(low)}-{_number_text(high - 1)}")
        else:
            names.append(f"[{_number_text(low)}, {_number_text(high)})")
    return [*names, f"{_number_text(edges[-1])}+"]
