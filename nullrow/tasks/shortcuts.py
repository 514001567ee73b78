"""This module finds a task's shortcuts: the columns that may predict the label without any model, such as the gene.

To hold a shortcut fixed, the items are sorted into levels, and compared only with others of the same level.
"""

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
# Each value of a number is a level of its own if at least this share of the items lie in levels of at least this size.
_SHARE_IN_LARGE_LEVELS = 0.8
_LARGE_LEVEL_SIZE = 5
# Otherwise the number is cut into bands that hold about equally many items.
_ITEMS_PER_BAND = 25
_MOST_BANDS = 50


def shortcuts_for(task_input: TaskInput, hold: Sequence[str]) -> dict[str, Shortcut]:
    """Return the shortcuts of the test rows, by column.

    First come those that a model must beat, which the task or `hold` names. Then come those that are only reported:
    the groups, the number of mutations and the length.
    """
    spec = task_input.spec
    rows = task_input.test
    group_columns = spec.group_columns or (["group"] if task_input.has("group") else [])
    required = {breakdown.column: breakdown for breakdown in map(Breakdown.parse, (*spec.hold, *hold))}
    shortcuts = {}
    for name, breakdown in required.items():
        column = task_input.columns.find(name) or name
        if column in group_columns and not breakdown.edges:
            shortcuts[column] = _group_shortcut(task_input, column, is_required=True)
        else:
            values = breakdown.values(task_input)
            shortcuts[column] = _value_shortcut(column, values, breakdown.edges, is_required=True)
    for column in group_columns:
        if column not in shortcuts:
            shortcuts[column] = _group_shortcut(task_input, column, is_required=False)
    if task_input.variants is not None and "mutations" not in shortcuts:
        shortcuts["mutations"] = _value_shortcut("mutations", task_input.variants.counts[rows].astype(float))
    if task_input.has("sequence") and "length" not in shortcuts:
        lengths = letters.lengths(task_input.text("sequence").take(rows))
        shortcuts["length"] = _value_shortcut("length", lengths.astype(float))
    return shortcuts


def _group_shortcut(task_input: TaskInput, column: str, *, is_required: bool) -> Shortcut:
    """Return a shortcut with one level for each group. A group's key is a name, even where it looks like a number."""
    unit = task_input.spec.configs[task_input.name].resampling_unit
    is_the_resampling_unit = column == "group" and unit != "item" and not is_unit_of_mutations(unit)
    title = unit if is_the_resampling_unit else column
    names = task_input.groups if column == "group" else task_input.columns.names(column)
    return Shortcut(title, levels=_level_codes(names.take(task_input.test)), is_required=is_required)


def _level_codes(text: pa.Array) -> np.ndarray:
    """Return a code from 0 for each value, in the values' sorted order, and NaN where a value is missing."""
    distinct = pc.unique(text).drop_null().sort()
    return pc.index_in(text, distinct).cast(pa.float64()).to_numpy(zero_copy_only=False)


def _value_shortcut(
    column: str, values: np.ndarray | pa.Array, edges: tuple[float, ...] = (), *, is_required: bool = False
) -> Shortcut:
    """Return a shortcut whose levels are a column's values, or bands of them.

    Each value of a text is a level. So is each value of a number, if most items share theirs with several others and
    no `edges` are given. Any other number is cut into bands.
    """
    title = _TITLES.get(column, column)
    if not isinstance(values, np.ndarray):
        return Shortcut(title, levels=_level_codes(values), is_required=is_required)
    is_missing = np.isnan(values)
    known = values[~is_missing]
    distinct, sizes = np.unique(known, return_counts=True)
    if not edges and sizes[sizes >= _LARGE_LEVEL_SIZE].sum() >= _SHARE_IN_LARGE_LEVELS * len(known):
        levels = np.where(is_missing, np.nan, np.searchsorted(distinct, values))
        return Shortcut(title, levels=levels, is_required=is_required)
    band_starts = edges or _equal_band_starts(known)
    bands = np.where(is_missing, np.nan, np.searchsorted(band_starts, values, side="right"))
    return Shortcut(title, levels=bands, is_required=is_required, values=values)


def _equal_band_starts(values: np.ndarray) -> np.ndarray:
    """Return the value at which each band but the first starts, so that the bands hold about equally many items."""
    n_bands = int(np.clip(len(values) // _ITEMS_PER_BAND, 2, _MOST_BANDS))
    ranks = np.arange(1, n_bands) * len(values) // n_bands
    return np.unique(np.sort(values)[ranks])
