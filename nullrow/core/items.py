"""The labelled items that scorers are tested on: variants, sequences, pairs of genes or the rows of a table."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

OPTIONAL_NUMBERS = ("binary_label", "train_identity", "group_in_train", "relative_in_validation", "stratum")
"""The optional fields of `Items` that hold one number for each item."""


@dataclass(frozen=True)
class Shortcut:
    """A column that may predict the label without the model, such as the gene or the number of mutations."""

    title: str
    """How a sentence names it, after "items with the same"."""
    levels: np.ndarray
    """A code from 0 for each item, or NaN. Items of one level are compared with each other."""
    is_required: bool = False
    """Whether the user or the task asked to hold it. A model then wins only if it is informative within the levels."""
    values: np.ndarray | None = None
    """Each item's number, where the levels are bands of a number."""

    def take(self, rows: np.ndarray) -> "Shortcut":
        """Return the shortcut for these rows only."""
        return replace(self, levels=self.levels[rows], values=None if self.values is None else self.values[rows])


@dataclass(frozen=True)
class Items:
    """Test items with their labels, and all that the statistics need to know about them."""

    ids: pa.Array
    keys: np.ndarray
    """A distinct uint64 for each item, whatever the order of rows. Seeded draws and tie-breaks come from it."""
    label: np.ndarray
    """The measured value, or NaN where an item has none."""
    binary_label: np.ndarray | None = None
    """0 or 1, where the labels have that form. It may be `label` itself."""
    groups: pa.ListArray | None = None
    """The names of each item's resampling units, at least one. None where each item is resampled by itself."""
    breakdowns: dict[str, pd.Categorical] = field(default_factory=dict)
    """Each item's subgroup, by the name of the column that defines the subgroups."""
    train_identity: np.ndarray | None = None
    """The identity of each item's sequence to the nearest one in training."""
    group_in_train: np.ndarray | None = None
    """1 where the item's group occurs in training, else 0."""
    relative_in_validation: np.ndarray | None = None
    """1 where the item would leak if the validation rows were training rows, else 0."""
    stratum: np.ndarray | None = None
    """Where position is held fixed: a code from 0 that items of the same position share."""
    mutations: pa.ListArray | None = None
    """For variants: each item's substitutions, like `K2A`. With several references, `K2A@3` is one in the third."""
    shortcuts: dict[str, Shortcut] = field(default_factory=dict)
    """The shortcuts to hold fixed, by the name of their column."""

    def __len__(self) -> int:
        return len(self.label)

    @property
    def eligible(self) -> np.ndarray:
        """Return whether each item has a label. Only those are counted."""
        return ~np.isnan(self.label if self.binary_label is None else self.label + self.binary_label)

    @property
    def is_binary(self) -> bool:
        """Return whether the labels are 0 and 1, and have no other form."""
        return self.binary_label is not None and np.array_equal(self.label, self.binary_label, equal_nan=True)

    @property
    def optional_numbers(self) -> dict[str, Any]:
        """Return those of `OPTIONAL_NUMBERS` that these items have, by name."""
        return {name: getattr(self, name) for name in OPTIONAL_NUMBERS if getattr(self, name) is not None}

    def take(self, rows: np.ndarray) -> "Items":
        """Return the items in these rows."""
        return Items(
            self.ids.take(rows),
            self.keys[rows],
            self.label[rows],
            groups=None if self.groups is None else self.groups.take(rows),
            breakdowns={name: levels[rows] for name, levels in self.breakdowns.items()},
            mutations=None if self.mutations is None else self.mutations.take(rows),
            shortcuts={column: shortcut.take(rows) for column, shortcut in self.shortcuts.items()},
            **{name: values[rows] for name, values in self.optional_numbers.items()},
        )


def single_groups(names: Any) -> pa.ListArray:
    """Return `Items.groups` for items that each belong to one resampling unit."""
    values = text_array(names)
    return pa.ListArray.from_arrays(np.arange(len(values) + 1, dtype=np.int32), values)


def text_array(values: Any) -> pa.Array:
    """Return the values as one Arrow array of text."""
    array = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
    array = array.cast(pa.large_string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def content_keys(columns: list[np.ndarray]) -> np.ndarray:
    """Return `Items.keys` for items without ids: each item's place when all are sorted by these columns, in turn."""
    keys = np.empty(len(columns[0]), np.uint64)
    order = np.argsort(columns[0])
    first = columns[0][order]
    # Only rows that tie on the first column need the slower sort by all of them. NaN ties with NaN.
    tied = (first[1:] == first[:-1]) | ((first[1:] != first[1:]) & (first[:-1] != first[:-1]))
    places = np.flatnonzero(np.r_[tied, False] | np.r_[False, tied])
    rows = order[places]
    order[places] = rows[np.lexsort([column[rows] for column in reversed(columns)])]
    keys[order] = np.arange(len(keys), dtype=np.uint64)
    return keys
