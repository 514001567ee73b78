"""What a scorer may see of one config. The test labels are not in it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.bio import letters, splits
from nullrow.bio.letters import Molecule
from nullrow.bio.similarity import Neighbours, SequenceIndex
from nullrow.bio.variants import Substitutions, consensus, is_unit_of_mutations
from nullrow.core.items import text_array
from nullrow.core.settings import metric_named
from nullrow.errors import InputError
from nullrow.io.cells import as_mask, normalise_unicode
from nullrow.io.grids import Grid
from nullrow.io.tables import Table
from nullrow.stats.hashing import text_keys
from nullrow.tasks.groups import possible_relatives
from nullrow.tasks.spec import Task, TaskSpec

_TUNING_SHARE = 0.2
FEATURES = ("mutations", "gc", "length")


class Tuning(NamedTuple):
    """Rows for choices that must not see the test set: fit on some, judge on the others."""

    fit: np.ndarray
    held_out: np.ndarray


def _are_two_classes(labels: np.ndarray) -> bool:
    is_class = (labels == 0) | (labels == 1)
    return bool(is_class.any() and (is_class | np.isnan(labels)).all())


@dataclass
class TaskInput:
    """Scorers return one value for each row; only the test rows and the tuning's held-out rows are read."""

    name: str
    spec: TaskSpec
    table: pa.Table
    """Without label columns."""
    target: np.ndarray
    """The labels of training and validation rows; NaN elsewhere."""
    is_binary: bool
    keys: np.ndarray
    seed: int

    def only(self, kept: np.ndarray) -> Self:
        """The same problem with only some of its test rows, given a flag for each. The others are in no split."""
        is_left_out = np.zeros(len(self), bool)
        is_left_out[self.test[~kept]] = True
        split = pc.if_else(is_left_out, "left out", self.table["split"].cast(pa.string()))
        return replace(self, table=self.table.drop_columns("split").append_column("split", split))

    def __len__(self) -> int:
        return self.table.num_rows

    def has(self, column: str) -> bool:
        return column in self.table.column_names

    def text(self, column: str) -> pa.Array:
        return text_array(self.table[column])

    def codes(self, column: str) -> np.ndarray:
        """A number from 0 for each value of a column, in the values' order."""
        values = self.columns.raw(column)
        if values.null_count:
            self.columns.text(column, required=True)
        return splits.ordered_codes(values)

    def whole_numbers(self, column: str) -> np.ndarray:
        values = self.columns.numbers(column)
        if (wrong := ~((values >= 0) & (values % 1 == 0))).any():
            self.columns.refuse(column, int(wrong.argmax()), "is not a whole number from 0. Correct it")
        return values.astype(np.int64)

    @cached_property
    def groups(self) -> pa.Array:
        """The name of each row's group."""
        return normalise_unicode(self.text("group"))

    @cached_property
    def relatives(self) -> np.ndarray:
        """A code for each row, which it shares with its group, and with groups whose names are spelt nearly alike."""
        keys = {column: self.columns.names(column) for column in self.spec.group_columns} | {"group": self.groups}
        return possible_relatives(keys, self.spec.alike_columns)

    def shares_group(self, rows: np.ndarray) -> np.ndarray:
        """For each test row, whether one of these rows is in its group."""
        return np.isin(self.relatives[self.test], self.relatives[rows])

    def where(self, row: int) -> str:
        return f"{self.spec.name}, item {self.table['item_id'][row].as_py()!r}"

    def _rows(self, split: str) -> np.ndarray:
        return np.flatnonzero(as_mask(pc.equal(self.text("split"), split)))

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
        candidates = [self.groups] if self.has("group") else []
        for groups in (*candidates, text_array(self.keys)):
            held = splits.assign(groups.take(self.train), {"held": _TUNING_SHARE}, seed=self.seed) == "held"
            if held.sum() >= 2:
                break
        return Tuning(self.train[~held], self.train[held])

    @cached_property
    def rows_to_score(self) -> np.ndarray:
        """The rows whose scores are read."""
        return np.r_[self.tuning.held_out, self.test]

    @property
    def molecule(self) -> Molecule:
        """Return whether the sequences are protein, DNA or RNA."""
        if self.spec.molecule is None:
            raise InputError(f"{self.spec.name} does not say what its sequences are. Add `molecule` to its task.yaml.")
        return self.spec.molecule

    def _sequence_column(self, column: str) -> pa.Array:
        if not self.has(column):
            raise InputError(f"{self.spec.name} has no sequences, which this needs. Name their column with --sequence.")
        return letters.canonical(self.text(column), self.spec.molecule)

    @cached_property
    def sequences(self) -> pa.Array:
        return self._sequence_column("sequence")

    @property
    def has_wild_type(self) -> bool:
        """Return whether every item is a variant, with its wild type in `reference` and its name in `mutant`."""
        return {"reference", "mutant"} <= set(self.spec.columns.required)

    @cached_property
    def substitutions(self) -> Substitutions:
        if not self.has("mutant"):
            raise InputError(f"{self.spec.name} names no mutants, which this needs. Name their column with --mutant.")
        references = self._sequence_column("reference") if self.has("reference") else None
        nucleic = self.spec.molecule in ("dna", "rna")
        return Substitutions.parse(self.text("mutant"), references, self.where, nucleic=nucleic)

    @cached_property
    def variants(self) -> Substitutions | None:
        """Each row's substitutions, where the items are variants.

        A task of whole sequences that resamples by mutation counts them from its consensus, as FLIP2's do.
        """
        if self.has("mutant") and (self.has_wild_type or "mutation_count" in self.spec.controls):
            return self.substitutions
        if self.has("sequence") and is_unit_of_mutations(self.spec.configs[self.name].resampling_unit):
            return Substitutions.between(self.sequences, consensus(self.sequences), self.where)
        return None

    @cached_property
    def collection(self) -> SequenceIndex:
        return SequenceIndex(self.sequences)

    def nearest(self, rows: np.ndarray) -> tuple[Neighbours, np.ndarray]:
        """The sequences of these rows nearest to each distinct test sequence, and which of those each test row is."""
        queries, query_of_row = np.unique(self.collection.index[self.test], return_inverse=True)
        return self.collection.nearest(queries, np.unique(self.collection.index[rows])), query_of_row

    @cached_property
    def neighbours(self) -> tuple[Neighbours, np.ndarray]:
        return self.nearest(self.train)

    @cached_property
    def columns(self) -> Table:
        """The task's columns and the computed ones, for controls and breakdowns."""
        table = self.table
        return Table(f"The task {self.spec.name}", Grid(table, lambda row: f"item {table['item_id'][row].as_py()!r}"))

    def feature(self, name: str) -> np.ndarray:
        if name not in FEATURES or self.has(name):
            return self.columns.numbers(name)
        if name == "mutations":
            variants = self.substitutions if self.variants is None else self.variants
            return variants.counts.astype(float)
        return letters.gc_share(self.sequences) if name == "gc" else letters.lengths(self.sequences).astype(float)


class LoadedConfig(NamedTuple):
    """One config's rows, parted into what scorers may see and the labels, which they may not."""

    task_input: TaskInput
    labels: pa.Table


def load_config(task: Task, name: str, *, seed: int) -> LoadedConfig:
    """Read one config, and take its label columns out."""
    spec, table = task.spec, task.load(name)
    label_columns = spec.columns.labels(table)
    labels = np.ones(len(table)) if spec.columns.answer else table["label"].cast(pa.float64()).to_numpy()
    if spec.columns.has_classes_by_view:
        is_binary = True
    elif "binary_label" in table.column_names:
        is_binary = table["binary_label"].cast(pa.float64()).equals(table["label"].cast(pa.float64()))
    elif not spec.columns.answer and _are_two_classes(labels):
        table = table.append_column("binary_label", table["label"])
        label_columns.append("binary_label")
        is_binary = metric_named(spec.primary_metric).labels == "binary"
    else:
        is_binary = False
    is_test = as_mask(pc.equal(table["split"].combine_chunks(), splits.TEST))
    task_input = TaskInput(
        name,
        spec,
        table.drop_columns(label_columns),
        target=np.where(is_test, np.nan, labels),
        is_binary=is_binary,
        keys=table["key"].to_numpy() if "key" in table.column_names else text_keys(text_array(table["item_id"])),
        seed=seed,
    )
    return LoadedConfig(task_input, table.select(label_columns))
