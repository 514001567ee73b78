"""Which columns of a task are held fixed, and the levels that each is held at."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.bio import letters
from nullrow.bio.variants import is_unit_of_mutations
from nullrow.core.items import Shortcut
from nullrow.tasks.breakdowns import Breakdown
from nullrow.tasks.task_input import TaskInput

_TITLES = {"mutations": "number of mutations", "gc": "GC share"}
_LARGE_LEVEL, _SHARE_IN_LARGE_LEVELS = 5, 0.8
_ITEMS_A_BAND, _MOST_BANDS = 25, 50


def shortcuts_for(task_input: TaskInput, hold: Sequence[str]) -> dict[str, Shortcut]:
    """For the test rows: the columns that the task or the user holds, then those that are always reported."""
    spec, rows = task_input.spec, task_input.test
    groups = spec.group_columns or (["group"] if task_input.has("group") else [])
    required = {each.column: each for each in map(Breakdown.parse, (*spec.hold, *hold))}
    found = {}
    for name, asked in required.items():
        column = task_input.columns.find(name) or name
        if column in groups and not asked.edges:
            found[column] = _of_groups(task_input, column, is_required=True)
        else:
            found[column] = _of_values(column, asked.values(task_input), asked.edges, is_required=True)
    for column in groups:
        if column not in found:
            found[column] = _of_groups(task_input, column, is_required=False)
    if task_input.variants is not None and "mutations" not in found:
        found["mutations"] = _of_values("mutations", task_input.variants.counts[rows].astype(float))
    if task_input.has("sequence") and "length" not in found:
        found["length"] = _of_values("length", letters.lengths(task_input.text("sequence").take(rows)).astype(float))
    return found


def _of_groups(task_input: TaskInput, column: str, *, is_required: bool) -> Shortcut:
    """A group's key is a name, even where it looks like a number."""
    unit = task_input.spec.configs[task_input.name].resampling_unit
    is_the_unit = column == "group" and unit != "item" and not is_unit_of_mutations(unit)
    names = task_input.groups if column == "group" else task_input.columns.names(column)
    levels = _codes(names.take(task_input.test))
    return Shortcut(unit if is_the_unit else column, levels, is_required)


def _codes(text: pa.Array) -> np.ndarray:
    """A number from 0 for each value, in the values' order, and NaN for none."""
    return pc.index_in(text, pc.unique(text).drop_null().sort()).cast(pa.float64()).to_numpy(zero_copy_only=False)


def _of_values(
    column: str, values: np.ndarray | pa.Array, edges: tuple[float, ...] = (), *, is_required: bool = False
) -> Shortcut:
    """Text is held at its values. So is a number, if most items share theirs with several others; else in bands."""
    title = _TITLES.get(column, column)
    if not isinstance(values, np.ndarray):
        return Shortcut(title, _codes(values), is_required)
    known = values[~np.isnan(values)]
    distinct, sizes = np.unique(known, return_counts=True)
    if not edges and sizes[sizes >= _LARGE_LEVEL].sum() >= _SHARE_IN_LARGE_LEVELS * len(known):
        return Shortcut(title, np.where(np.isnan(values), np.nan, np.searchsorted(distinct, values)), is_required)
    n_bands = int(np.clip(len(known) // _ITEMS_A_BAND, 2, _MOST_BANDS))
    starts = edges or np.unique(np.sort(known)[np.arange(1, n_bands) * len(known) // n_bands])
    bands = np.where(np.isnan(values), np.nan, np.searchsorted(starts, values, side="right"))
    return Shortcut(title, bands, is_required, values)
