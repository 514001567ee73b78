"""This module defines `TaskInput`, which is all that a model or a control may see of one config.

It holds every row of the config, but the labels of only the training and validation rows.
"""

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
"""The columns that `TaskInput.feature` can compute where a task lacks them."""


class Tuning(NamedTuple):
    """Holds the rows on which a setting, such as a penalty, is chosen without looking at the test set."""

    fit: np.ndarray
    """The rows on which each candidate is fitted."""
    held_out: np.ndarray
    """The rows on which the candidates are compared."""


def _are_two_classes(labels: np.ndarray) -> bool:
    """Return whether there is a label, and every label is 0 or 1."""
    is_class = (labels == 0) | (labels == 1)
    return bool(is_class.any() and (is_class | np.isnan(labels)).all())


@dataclass
class TaskInput:
    """Holds all that a scorer (a model or a control) may see of one config. The test labels are not in it.

    The rows of all splits stand in one table, and `train`, `validation` and `test` are arrays of row numbers. A scorer
    returns one value for each row of the table, but only the values of `rows_to_score` are read.
    """

    name: str
    """The name of the config. The task's own name is `spec.name`."""
    spec: TaskSpec
    """The description of the task."""
    table: pa.Table
    """All the rows, without the columns that hold labels."""
    target: np.ndarray
    """Each row's label. It is NaN for test rows and for rows without a label."""
    is_binary: bool
    """Whether the labels are treated as the classes 0 and 1, so that a scorer should fit a classifier."""
    keys: np.ndarray
    """A distinct number for each row that does not depend on the order of rows. Seeded draws are made from it."""
    seed: int
    """The seed of the run, for any random choice that a scorer makes."""

    def only(self, kept: np.ndarray) -> Self:
        """Return a copy with only some of the test rows. `kept` has a flag for each test row.

        The other test rows stay in the table, but belong to no split.
        """
        is_left_out = np.zeros(len(self), bool)
        is_left_out[self.test[~kept]] = True
        split = pc.if_else(is_left_out, "left out", self.table["split"].cast(pa.string()))
        return replace(self, table=self.table.drop_columns("split").append_column("split", split))

    def __len__(self) -> int:
        return self.table.num_rows

    def has(self, column: str) -> bool:
        """Return whether the table has a column of exactly this name."""
        return column in self.table.column_names

    def text(self, column: str) -> pa.Array:
        """Return a column as text, with one value for each row."""
        return text_array(self.table[column])

    def codes(self, column: str) -> np.ndarray:
        """Return a code from 0 for each row's value in a column, in the values' sorted order. Refuse an empty cell."""
        values = self.columns.raw(column)
        if values.null_count:
            self.columns.text(column, required=True)  # This raises an error that names the empty cell.
        return splits.ordered_codes(values)

    def whole_numbers(self, column: str) -> np.ndarray:
        """Return a column as integers. Refuse a value that is missing, negative or fractional."""
        values = self.columns.numbers(column)
        is_valid = (values >= 0) & (values % 1 == 0)
        if not is_valid.all():
            self.columns.refuse(column, int(is_valid.argmin()), "is not a whole number of 0 or more. Correct it")
        return values.astype(np.int64)

    @cached_property
    def groups(self) -> pa.Array:
        """Return the name of each row's group, which is a set of related items. The table must have `group`."""
        return normalise_unicode(self.text("group"))

    @cached_property
    def relatives(self) -> np.ndarray:
        """Return a code for each row, which it shares with its group and with groups of nearly the same name."""
        keys = {column: self.columns.names(column) for column in self.spec.group_columns} | {"group": self.groups}
        return possible_relatives(keys, self.spec.alike_columns)

    def shares_group(self, rows: np.ndarray) -> np.ndarray:
        """Return, for each test row, whether it has the same code in `relatives` as one of these rows."""
        return np.isin(self.relatives[self.test], self.relatives[rows])

    def where(self, row: int) -> str:
        """Return the words that name a row in an error message: the task, and the item's id."""
        return f"{self.spec.name}, item {self.table['item_id'][row].as_py()!r}"

    def _rows_in(self, split: str) -> np.ndarray:
        return np.flatnonzero(as_mask(pc.equal(self.text("split"), split)))

    def _labelled_rows_in(self, split: str) -> np.ndarray:
        """Return the rows of a split that have a label, in an order that the file's order cannot change."""
        rows = self._rows_in(split)
        rows = rows[~np.isnan(self.target[rows])]
        return rows[np.argsort(self.keys[rows])]

    @cached_property
    def test(self) -> np.ndarray:
        """Return the row numbers of the test items, in the table's order."""
        return self._rows_in(splits.TEST)

    @cached_property
    def train(self) -> np.ndarray:
        """Return the row numbers of the training items that have a label, sorted by their keys."""
        return self._labelled_rows_in(splits.TRAIN)

    @cached_property
    def validation(self) -> np.ndarray:
        """Return the row numbers of the validation items that have a label, sorted by their keys."""
        return self._labelled_rows_in(splits.VALIDATION)

    @property
    def is_supervised(self) -> bool:
        """Return whether there are labelled training rows to learn from."""
        return len(self.train) > 0

    @cached_property
    def tuning(self) -> Tuning:
        """Return the rows on which a scorer may choose its settings.

        The validation rows are held out, if there are any. Otherwise a seeded fifth of the training rows is, by whole
        groups. If there are no groups, or they give fewer than two rows, the rows are drawn one by one.
        """
        if len(self.validation) or not self.is_supervised:
            return Tuning(fit=self.train, held_out=self.validation)
        is_held_out = self._draw_held_out(self.groups) if self.has("group") else None
        if is_held_out is None or is_held_out.sum() < 2:
            is_held_out = self._draw_held_out(text_array(self.keys))
        return Tuning(fit=self.train[~is_held_out], held_out=self.train[is_held_out])

    def _draw_held_out(self, groups: pa.Array) -> np.ndarray:
        """Return a flag for each training row, which is true for a seeded share of them. Groups stay whole."""
        return splits.assign(groups.take(self.train), {"held": _TUNING_SHARE}, seed=self.seed) == "held"

    @cached_property
    def rows_to_score(self) -> np.ndarray:
        """Return the row numbers that a scorer must score: the tuning's held-out rows, and then the test rows."""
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
        """Return each row's sequence, in the standard letters of the task's molecule."""
        return self._sequence_column("sequence")

    @property
    def has_wild_type(self) -> bool:
        """Return whether every item is a variant, with its wild type in `reference` and its name in `mutant`."""
        return {"reference", "mutant"} <= set(self.spec.columns.required)

    @cached_property
    def substitutions(self) -> Substitutions:
        """Return each row's substitutions, as the column `mutant` names them. Refuse a task without that column."""
        if not self.has("mutant"):
            raise InputError(f"{self.spec.name} names no mutants, which this needs. Name their column with --mutant.")
        references = self._sequence_column("reference") if self.has("reference") else None
        nucleic = self.spec.molecule in ("dna", "rna")
        return Substitutions.parse(self.text("mutant"), references, self.where, nucleic=nucleic)

    @cached_property
    def variants(self) -> Substitutions | None:
        """Return each row's substitutions if the items are variants, and otherwise None.

        A task of whole sequences that resamples by mutation, as FLIP2's do, counts them from its consensus sequence.
        """
        if self.has("mutant") and (self.has_wild_type or "mutation_count" in self.spec.controls):
            return self.substitutions
        if self.has("sequence") and is_unit_of_mutations(self.spec.configs[self.name].resampling_unit):
            return Substitutions.between(self.sequences, consensus(self.sequences), self.where)
        return None

    @cached_property
    def collection(self) -> SequenceIndex:
        """Return an index of all the rows' sequences, which finds similar ones."""
        return SequenceIndex(self.sequences)

    def nearest(self, rows: np.ndarray) -> tuple[Neighbours, np.ndarray]:
        """Find the sequences among these rows that are most similar to each test sequence.

        Each distinct test sequence is one query. The second result gives each test row's query, so that
        `neighbours.identity[query_of_row]` has a value for each test row.
        """
        queries, query_of_row = np.unique(self.collection.index[self.test], return_inverse=True)
        targets = np.unique(self.collection.index[rows])
        return self.collection.nearest(queries, targets), query_of_row

    @cached_property
    def neighbours(self) -> tuple[Neighbours, np.ndarray]:
        """Return the training sequences that are most similar to each test sequence, as `nearest` gives them."""
        return self.nearest(self.train)

    @cached_property
    def columns(self) -> Table:
        """Return the rows as a `Table`, which reads a column as numbers or text and names the item of a bad cell."""
        table = self.table
        return Table(f"The task {self.spec.name}", Grid(table, lambda row: f"item {table['item_id'][row].as_py()!r}"))

    def feature(self, name: str) -> np.ndarray:
        """Return a column as numbers. `mutations`, `gc` and `length` are computed where the table lacks them."""
        if name not in FEATURES or self.has(name):
            return self.columns.numbers(name)
        if name == "mutations":
            variants = self.substitutions if self.variants is None else self.variants
            return variants.counts.astype(float)
        if name == "gc":
            return letters.gc_share(self.sequences)
        return letters.lengths(self.sequences).astype(float)


class LoadedConfig(NamedTuple):
    """Holds one config's rows in two parts: what scorers may see, and the columns of labels, which they may not."""

    task_input: TaskInput
    labels: pa.Table


def load_config(task: Task, name: str, *, seed: int) -> LoadedConfig:
    """Read one config, and take its label columns out."""
    spec = task.spec
    table = task.load(name)
    label_columns = spec.columns.labels(table)
    # Where the answer is a text, such as a structure, every item counts as having the label 1.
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
        name=name,
        spec=spec,
        table=table.drop_columns(label_columns),
        target=np.where(is_test, np.nan, labels),
        is_binary=is_binary,
        keys=table["key"].to_numpy() if "key" in table.column_names else text_keys(text_array(table["item_id"])),
        seed=seed,
    )
    return LoadedConfig(task_input, table.select(label_columns))
