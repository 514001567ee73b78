"""Rows without an id, and ids that stand on several rows, as the tools that write scores leave them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nullrow.errors import InputError
from nullrow.io.cells import flags
from nullrow.io.tables import Table, are_distinct

ROUNDING_SHARE = 0.01
"""Repeats may differ by this share of the scores' standard deviation, as two runs of one model on a GPU do."""


class DistinctRows(NamedTuple):
    table: Table
    ids: pa.Array
    notes: list[str]


def one_row_an_id(table: Table, ids: pa.Array, *, scores: Sequence[str], same: Sequence[str] = ()) -> DistinctRows:
    """Leaves out the rows without an id, and joins the rows of one id.

    Such rows must be equal in the columns `same`. In the columns `scores` they must nearly agree, and are averaged.
    """
    notes = []
    if ids.null_count == len(ids):
        raise InputError(f"{table.name}: no row has an id. Name the column that holds them with --id.")
    if ids.null_count:
        has_id = flags(ids.is_valid())
        first = table.grid.place(int(has_id.argmin()))
        notes.append(f"{table.name}: {ids.null_count:,} rows without an id were left out, the first on {first}.")
        table, ids = table.take(np.flatnonzero(has_id)), ids.filter(has_id)
    if are_distinct(ids):
        return DistinctRows(table, ids, notes)

    item = ids.dictionary_encode().indices.to_numpy()
    firsts = np.unique(item, return_index=True)[1]
    for column in same:
        cells = table.text(column).dictionary_encode().indices.fill_null(-1).to_numpy()
        if (differs := cells != cells[firsts[item]]).any():
            row = int(differs.argmax())
            places = _places(table, ids, firsts[item[row]], row)
            raise InputError(f"{places}, which differ in {table.require(column)!r}. Keep one row for each id.")
    joined, largest = table.take(firsts), 0.0
    for column in scores:
        means, spread = _averaged(table, ids, item, column)
        data = joined.grid.data
        data = data.set_column(data.column_names.index(table.require(column)), table.require(column), pa.array(means))
        joined, largest = replace(joined, grid=replace(joined.grid, data=data)), max(largest, spread)
    how = f"Their scores differ by at most {largest:.2g}, and were averaged." if largest else "Each counts once."
    notes.append(f"{table.name}: {int((np.bincount(item) > 1).sum()):,} ids stand on several rows. {how}")
    return DistinctRows(joined, ids.take(firsts), notes)


def _averaged(table: Table, ids: pa.Array, item: np.ndarray, column: str) -> tuple[np.ndarray, float]:
    """Each item's mean score, and the largest difference between two repeats."""
    values = table.numbers(column)
    order = np.lexsort([values, item])  # The order of the rows must not change the rounding of a sum.
    counts = np.bincount(item)
    starts = np.cumsum(counts) - counts
    lowest, highest = order[starts], order[starts + counts - 1]
    # Missing scores sort last, so a score beside a missing one is an endless difference.
    spreads = np.where(np.isnan(values[lowest]), 0, np.nan_to_num(values[highest] - values[lowest], nan=np.inf))
    means = values[lowest] + np.add.reduceat(values[order] - values[lowest][item[order]], starts) / counts
    known = means[~np.isnan(means)]
    allowed = ROUNDING_SHARE * float(known.std()) if len(known) else 0.0
    if spreads[worst := spreads.argmax()] > allowed:
        first, second = sorted([lowest[worst], highest[worst]])
        size = f", a difference of {spreads[worst]:.3g}" if np.isfinite(spreads[worst]) else ""
        raise InputError(
            f"{_places(table, ids, first, second)} with different scores ({values[first]} and {values[second]}{size}). "
            f"Repeats are averaged only within {allowed:.3g}, which is {ROUNDING_SHARE:.0%} of the scores' standard "
            "deviation. Keep one row for each id."
        )
    return means, float(spreads.max())


def _places(table: Table, ids: pa.Array, first: int, second: int) -> str:
    places = f"{table.grid.place(int(first))} and {table.grid.place(int(second))}"
    name = ids[int(first)].as_py()
    cause = (
        " (a ? may stand for a letter that was lost when the file was saved; save it as UTF-8)" if "?" in name else ""
    )
    return f"{table.name}: the id {name!r}{cause} stands on {places}"
