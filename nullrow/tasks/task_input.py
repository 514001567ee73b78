"""What a scorer may see of one config. The test labels are not in it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.bio import letters, splits
from nullrow.bio.similarity import Collection, Neighbours
from nullrow.bio.variants import Substitutions, consensus, is_unit_of_mutations
from nullrow.core.study import metric_named, text_array
from nullrow.errors import InputError
from nullrow.io.cells import flags, in_one_form
from nullrow.io.grids import Grid
from nullrow.io.tables import Table
from nullrow.stats.hashing import text_keys, uniform
from nullrow.tasks.groups import possible_relatives
from nullrow.tasks.spec import JUDGED, PairSpec, TaskSpec, label_columns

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
    withheld: pa.Table
    """The label columns. They are for the study's items and for `out_of_fold`; no scorer reads them."""
    genes: pa.Table | None = None

    @classmethod
    def of(cls, name: str, spec: TaskSpec, table: pa.Table, *, seed: int, genes: pa.Table | None = None) -> "TaskInput":
        labels = np.ones(len(table)) if spec.kind in JUDGED else table["label"].cast(pa.float64()).to_numpy()
        target = np.where(flags(pc.equal(table["split"].combine_chunks(), splits.TEST)), np.nan, labels)
        is_binary = "binary_label" in table.column_names and table["binary_label"].cast(pa.float64()).equals(
            table["label"].cast(pa.float64())
        )
        keys = table["key"].to_numpy() if "key" in table.column_names else text_keys(text_array(table["item_id"]))
        hidden = label_columns(table, spec)
        is_binary |= spec.kind == "pairs"
        if "binary_label" not in hidden and spec.kind not in ("pairs", *JUDGED) and _are_two_classes(labels):
            table, hidden = table.append_column("binary_label", table["label"]), [*hidden, "binary_label"]
            is_binary = metric_named(spec.primary_metric).labels == "binary"
        return cls(name, spec, table.drop_columns(hidden), target, is_binary, keys, seed, table.select(hidden), genes)

    def out_of_fold(self, column: str, *, most_training_rows: int) -> Iterator[tuple[str, "TaskInput"]]:
        """One problem for each fold, which has labels only outside it. A column that names a `test` split gives one."""
        folds, labels = self.columns.text(column, required=True), self.withheld["label"].cast(pa.float64()).to_numpy()
        names = sorted(pc.unique(folds).to_pylist())
        by_draw = np.argsort(uniform(self.keys, seed=0, purpose="training rows"))
        for name in [splits.TEST] if splits.TEST in names else names:
            held_out = flags(pc.equal(folds, name))
            target = np.where(held_out, np.nan, labels)
            target[by_draw[~np.isnan(target[by_draw])][most_training_rows:]] = np.nan
            split = pc.if_else(held_out, splits.TEST, splits.TRAIN)
            yield (
                name,
                replace(self, table=self.table.drop_columns("split").append_column("split", split), target=target),
            )

    def only(self, kept: np.ndarray) -> "TaskInput":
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
        return in_one_form(self.text("group"))

    @cached_property
    def relatives(self) -> np.ndarray:
        """A code for each row, which it shares with its group, and with groups whose names are spelt nearly alike."""
        keys = {column: self.columns.names(column) for column in self.spec.group_columns} | {"group": self.groups}
        return possible_relatives(keys, self.spec.alike_columns)

    def shares_group(self, rows: np.ndarray) -> np.ndarray:
        """For each test row, whether one of these rows is in its group."""
        return np.isin(self.relatives[self.test], self.relatives[rows])

    @property
    def pairs(self) -> PairSpec:
        layout = self.spec.configs[self.name].pairs
        assert layout is not None
        return layout

    @cached_property
    def gene_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Each item's two rows in `genes`."""
        assert self.genes is not None
        accessions = pc.unique(text_array(self.genes["accession"]))

        def keys(accession: pa.Array, index: np.ndarray) -> pa.Array:
            return pa.array(
                (pc.index_in(accession, accessions).fill_null(-1).to_numpy().astype(np.int64) << 32) + index
            )

        known = keys(text_array(self.genes["accession"]), self.genes["gene_index"].to_numpy())
        found = []
        for column in ("gene_a", "gene_b"):
            rows = pc.index_in(keys(self.columns.text("accession"), self.whole_numbers(column)), known)
            if rows.null_count:
                self.columns.refuse(
                    column,
                    int(flags(rows.is_null()).argmax()),
                    "is not among the genes. Supply the genes of this version",
                )
            found.append(rows.to_numpy())
        return found[0], found[1]

    @cached_property
    def genome_of_gene(self) -> np.ndarray:
        assert self.genes is not None
        return splits.codes(text_array(self.genes["genome" if "genome" in self.genes.column_names else "accession"]))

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
        candidates = [self.groups] if self.has("group") else []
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
    def variants(self) -> Substitutions | None:
        """Each row's substitutions, where the items are variants.

        A task of whole sequences that resamples by mutation counts them from its consensus, as FLIP2's do.
        """
        if self.has("mutant") and (self.spec.kind == "variants" or "mutation_count" in self.spec.controls):
            return self.substitutions
        if self.has("sequence") and is_unit_of_mutations(self.spec.configs[self.name].resampling_unit):
            return Substitutions.between(self.sequences, consensus(self.sequences), self.where)
        return None

    @cached_property
    def collection(self) -> Collection:
        return Collection(self.sequences)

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
