"""What a scorer may see of one config. The test labels are not in it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.analysis.study import text_array
from nullrow.errors import InputError
from nullrow.files.cells import flags
from nullrow.files.grids import Grid
from nullrow.files.tables import Table
from nullrow.sequences import letters, splits
from nullrow.sequences.similarity import Collection, Neighbours
from nullrow.sequences.variants import Substitutions
from nullrow.stats.hashing import text_keys
from nullrow.tasks.spec import Spec

_TUNING_SHARE = 0.2
FEATURES = ("mutations", "gc", "length")


class Tuning(NamedTuple):
    """Rows for choices that must not see the test set: fit on some, judge on the others."""

    fit: np.ndarray
    held_out: np.ndarray


@dataclass
class Problem:
    """Scorers return one value for each row; only the test rows and the tuning's held-out rows are read."""

    name: str
    spec: Spec
    table: pa.Table
    """Without label columns."""
    target: np.ndarray
    """The labels of training and validation rows; NaN elsewhere."""
    is_binary: bool
    keys: np.ndarray
    seed: int

    @classmethod
    def of(cls, name: str, spec: Spec, table: pa.Table, *, seed: int) -> "Problem":
        labels = table["label"].cast(pa.float64()).to_numpy()
        target = np.where(flags(pc.equal(table["split"].combine_chunks(), splits.TEST)), np.nan, labels)
        is_binary = "binary_label" in table.column_names and table["binary_label"].cast(pa.float64()).equals(
            table["label"].cast(pa.float64())
        )
        keys = table["key"].to_numpy() if "key" in table.column_names else text_keys(text_array(table["item_id"]))
        hidden = [column for column in ("label", "binary_label") if column in table.column_names]
        return cls(name, spec, table.drop_columns(hidden), target, is_binary, keys, seed)

    def __len__(self) -> int:
        return self.table.num_rows

    def has(self, column: str) -> bool:
        return column in self.table.column_names

    def text(self, column: str) -> pa.Array:
        return text_array(self.table[column])

    def where(self, row: int) -> str:
        return f"{self.spec.name}, item {self.table['item_id'][row].as_py()!r}"

    def _rows(self, split: str) -> np.ndarray:
        return np.flatnonzero(flags(pc.equal(self.text("split"), split)))

    def _labelled(self, split: str) -> np.ndarray:
        """In an order that the file's order cannot change."""
        rows = self._rows(split)
        rows = rows[~np.isnan(self.target[rows])]
        return rows[np.argsort(self.keys[rows])]

    @cached_property
    def test(self) -> np.ndarray:
        return self._rows(splits.TEST)

    @cached_property
    def train(self) -> np.ndarray:
        return self._labelled(splits.TRAIN)

    @cached_property
    def validation(self) -> np.ndarray:
        return self._labelled(splits.VALIDATION)

    @property
    def is_supervised(self) -> bool:
        return len(self.train) > 0

    @cached_property
    def tuning(self) -> Tuning:
        """The validation rows where there are some; else a seeded fifth of the training groups."""
        if len(self.validation) or not self.is_supervised:
            return Tuning(self.train, self.validation)
        candidates = [self.text("group")] if self.has("group") else []
        for groups in (*candidates, text_array(self.keys)):
            held = splits.assign(groups.take(self.train), {"held": _TUNING_SHARE}, seed=self.seed) == "held"
            if held.sum() >= 2:
                break
        return Tuning(self.train[~held], self.train[held])

    @cached_property
    def judged(self) -> np.ndarray:
        """The rows whose scores are read."""
        return np.r_[self.tuning.held_out, self.test]

    def _sequence_column(self, column: str) -> pa.Array:
        if not self.has(column):
            raise InputError(f"{self.spec.name} has no sequences, which this needs. Name their column with --sequence.")
        return letters.canonical(self.text(column), self.spec.molecule)

    @cached_property
    def sequences(self) -> pa.Array:
        return self._sequence_column("sequence")

    @cached_property
    def substitutions(self) -> Substitutions:
        if not self.has("mutant"):
            raise InputError(f"{self.spec.name} names no mutants, which this needs. Name their column with --mutant.")
        references = self._sequence_column("reference") if self.has("reference") else None
        nucleic = self.spec.molecule in ("dna", "rna")
        return Substitutions.parse(self.text("mutant"), references, self.where, nucleic=nucleic)

    @cached_property
    def collection(self) -> Collection:
        return Collection(self.sequences)

    @cached_property
    def neighbours(self) -> tuple[Neighbours, np.ndarray]:
        """The training sequences nearest to each distinct test sequence, and which of those each test row is."""
        queries, query_of_row = np.unique(self.collection.index[self.test], return_inverse=True)
        return self.collection.nearest(queries, np.unique(self.collection.index[self.train])), query_of_row

    @cached_property
    def columns(self) -> Table:
        """The task's columns and the computed ones, for controls and breakdowns."""
        table = self.table
        return Table(f"The task {self.spec.name}", Grid(table, lambda row: f"item {table['item_id'][row].as_py()!r}"))

    def feature(self, name: str) -> np.ndarray:
        if name not in FEATURES or self.has(name):
            return self.columns.numbers(name)
        if name == "mutations":
            return self.substitutions.counts.astype(float)
        return letters.gc_share(self.sequences) if name == "gc" else letters.lengths(self.sequences).astype(float)
