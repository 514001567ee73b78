"""Subgroups: a column's categories, or bands of a number. `COLUMN:0,3,11` gives each band's lower edge."""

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
    column: str
    edges: tuple[float, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        column, _, edges = text.rpartition(":")
        try:
            numbers = tuple(map(float, edges.split(",")))
        except ValueError:
            return cls(text)
        if not column or not np.isfinite(numbers).all() or (np.diff(numbers) <= 0).any():
            raise InputError(f"{text!r} needs a column and rising edges, like distance:0,3,11.")
        return cls(column, numbers)

    def values(self, task_input: TaskInput) -> np.ndarray | pa.Array:
        return column_values(task_input, self.column, as_numbers=bool(self.edges))

    def levels(self, parts: list[np.ndarray | pa.Array]) -> list[pd.Categorical]:
        """One set of levels for all parts, so that a level means the same in each."""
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
        known = values[~np.isnan(values)]
        distinct = np.unique(known)
        if not self.edges and len(distinct) <= _MOST_NUMBERS_AS_LEVELS:
            names, codes = list(map(_number, distinct)), np.searchsorted(distinct, values)
        else:
            edges = np.array(self.edges) if self.edges else _quartile_edges(known, distinct)
            names = _band_names(edges, whole=not (np.r_[distinct, edges] % 1).any())
            codes = np.searchsorted(edges, values, side="right")
        return pd.Categorical.from_codes(np.where(np.isnan(values), len(names), codes), [*names, _MISSING])


def column_values(task_input: TaskInput, column: str, *, as_numbers: bool = False) -> np.ndarray | pa.Array:
    """For the test rows: numbers where the column holds only those, else text. The column may be a computed one."""
    if not task_input.columns.find(column):
        if column not in FEATURES:
            known = [
                name for name in (*task_input.columns.columns, *FEATURES) if name not in ("item_id", "key", "units")
            ]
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
    """Not words like TRUE, nor codes like 007, which would lose their spelling."""
    wordy = pc.match_substring_regex(text, r"^(?i:true|false|t|f|yes|no|y|n|0\d+)$")
    return not pc.any(wordy).as_py()


def _quartile_edges(known: np.ndarray, distinct: np.ndarray) -> np.ndarray:
    edges = np.unique(np.quantile(known, [0.25, 0.5, 0.75], method="inverted_cdf"))
    # Where most values are the smallest, the next value opens the second band.
    edges = np.unique(np.maximum(edges, distinct[1]))
    short = np.array([float(f"{edge:.3g}") if edge % 1 else edge for edge in edges])
    moved = np.abs(np.searchsorted(np.sort(known), short) - np.searchsorted(np.sort(known), edges))
    return short if len(set(short)) == len(edges) and moved.max() <= 0.02 * len(known) else edges


def _number(value: float) -> str:
    return str(int(value)) if value.is_integer() and abs(value) < 1e15 else repr(float(value))


def _band_names(edges: np.ndarray, *, whole: bool) -> list[str]:
    """
    >>> _band_names(np.array([1.0, 2, 5]), whole=True)
    ['<1', '1', '2-4', '5+']
    """
    names = [f"<{_number(edges[0])}"]
    for low, high in pairwise(edges):
        if whole and low >= 0:
            names.append(_number(low) if high == low + 1 else f"{_number(low)}-{_number(high - 1)}")
        else:
            names.append(f"[{_number(low)}, {_number(high)})")
    return [*names, f"{_number(edges[-1])}+"]
