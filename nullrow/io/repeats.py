"""This module handles rows without an id, and ids on several rows, both of which scoring tools often write."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nullrow.errors import InputError, counted
from nullrow.io.cells import as_mask
from nullrow.io.tables import Table, are_distinct

ROUNDING_SHARE = 0.01
"""Repeats may differ by this share of the scores' standard deviation, as two runs of one model on a GPU do."""


class DistinctRows(NamedTuple):
    """A table with one row for each id, those ids, and notes on the rows that were left out or merged."""

    table: Table
    ids: pa.Array
    notes: list[str]


def merge_repeated_ids(table: Table, ids: pa.Array, *, scores: Sequence[str], same: Sequence[str] = ()) -> DistinctRows:
    """Leave out the rows without an id, and merge the rows that share an id.

    Rows that share an id must be equal in the columns `same`. In the columns `scores` they must nearly agree, and
    are averaged.
    """
    notes = []
    if ids.null_count == len(ids):
        raise InputError(f"{table.name}: no row has an id. Name the column that holds them with --id.")
    if ids.null_count:
        has_id = as_mask(ids.is_valid())
        notes.append(_note_on_missing_ids(table, has_id))
        table = table.take(np.flatnonzero(has_id))
        ids = ids.filter(has_id)
    if are_distinct(ids):
        return DistinctRows(table, ids, notes)

    item_of_row = ids.dictionary_encode().indices.to_numpy()
    _, first_rows = np.unique(item_of_row, return_index=True)
    for column in same:
        _require_equal_repeats(table, ids, column, first_with_id=first_rows[item_of_row])
    merged = table.take(first_rows)
    largest_spread = 0.0
    for column in scores:
        means, spread = _average_repeats(table, ids, column, item_of_row=item_of_row)
        merged = _with_values(merged, column, means)
        largest_spread = max(largest_spread, spread)
    n_repeated = int((np.bincount(item_of_row) > 1).sum())
    notes.append(_note_on_repeats(table, n_repeated, largest_spread))
    return DistinctRows(merged, ids.take(first_rows), notes)


def _note_on_missing_ids(table: Table, has_id: np.ndarray) -> str:
    n_missing = int((~has_id).sum())
    first = table.grid.place(int(has_id.argmin()))
    if n_missing == 1:
        return f"{table.name}: 1 row without an id was left out, on {first}."
    return f"{table.name}: {n_missing:,} rows without an id were left out, the first on {first}."


def _note_on_repeats(table: Table, n_repeated: int, largest_spread: float) -> str:
    verb = "appears" if n_repeated == 1 else "appear"
    found = f"{table.name}: {counted(n_repeated, 'id')} {verb} on several rows."
    if largest_spread:
        return f"{found} The repeated scores differ by at most {largest_spread:.2g}, and were averaged."
    return f"{found} Each id counts once."


def _require_equal_repeats(table: Table, ids: pa.Array, column: str, *, first_with_id: np.ndarray) -> None:
    """Refuse a row that differs in this column from the first row with its id, which `first_with_id` gives."""
    codes = table.text(column).dictionary_encode().indices.fill_null(-1).to_numpy()
    differs = codes != codes[first_with_id]
    if differs.any():
        row = int(differs.argmax())
        repeat = _describe_repeat(table, ids, first_with_id[row], row)
        raise InputError(f"{repeat}, which differ in {table.require(column)!r}. Keep one row for each id.")


def _with_values(table: Table, column: str, values: np.ndarray) -> Table:
    """Return a copy of the table in which the column holds these values."""
    header = table.require(column)
    data = table.grid.data.set_column(table.columns.index(header), header, pa.array(values))
    return replace(table, grid=replace(table.grid, data=data))


def _average_repeats(table: Table, ids: pa.Array, column: str, *, item_of_row: np.ndarray) -> tuple[np.ndarray, float]:
    """Return each item's mean score, and the largest difference between two repeats. Refuse too large a difference."""
    values = table.numbers(column)
    order = np.lexsort([values, item_of_row])  # The order of the rows must not change the rounding of a sum.
    counts = np.bincount(item_of_row)
    starts = np.cumsum(counts) - counts
    lowest_row = order[starts]
    highest_row = order[starts + counts - 1]
    lowest = values[lowest_row]
    # Missing scores sort last. An item with both a score and a missing score gets an infinite spread.
    spreads = np.where(np.isnan(lowest), 0, np.nan_to_num(values[highest_row] - lowest, nan=np.inf))
    means = lowest + np.add.reduceat(values[order] - lowest[item_of_row[order]], starts) / counts
    known = means[~np.isnan(means)]
    allowed = ROUNDING_SHARE * float(known.std()) if len(known) else 0.0
    worst = spreads.argmax()
    if spreads[worst] > allowed:
        first, second = sorted([lowest_row[worst], highest_row[worst]])
        size = f", a difference of {spreads[worst]:.3g}" if np.isfinite(spreads[worst]) else ""
        raise InputError(
            f"{_describe_repeat(table, ids, first, second)} with different scores "
            f"({values[first]} and {values[second]}{size}). Repeats are averaged only within {allowed:.3g}, which is "
            f"{ROUNDING_SHARE:.0%} of the scores' standard deviation. Keep one row for each id."
        )
    return means, float(spreads.max())


def _describe_repeat(table: Table, ids: pa.Array, first: int, second: int) -> str:
    """Return the start of a message that names a repeated id and two of its rows."""
    places = f"{table.grid.place(int(first))} and {table.grid.place(int(second))}"
    repeated_id = ids[int(first)].as_py()
    hint = ""
    if "?" in repeated_id:
        hint = " (a ? may stand for a letter that was lost when the file was saved; save it as UTF-8)"
    return f"{table.name}: the id {repeated_id!r}{hint} appears on {places}"
