"""What a scorer may see of a config of pairs: the usual rows, and the genes that they point to."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.bio import splits
from nullrow.core.items import text_array
from nullrow.io.cells import as_mask
from nullrow.kinds.pairs.spec import PairSpec, pair_spec
from nullrow.stats.hashing import uniform
from nullrow.tasks.task_input import LoadedConfig, TaskInput

GENE_COLUMNS = ("accession", "gene_a", "gene_b")


@dataclass
class PairInput(TaskInput):
    """Every pair is a test item. A probe therefore learns out of fold, and gets its labels from `out_of_fold`."""

    genes: pa.Table | None
    _labels: np.ndarray

    @classmethod
    def of(cls, loaded: LoadedConfig, genes: pa.Table | None) -> Self:
        """Add the genes to a loaded config."""
        usual = {each.name: getattr(loaded.task_input, each.name) for each in fields(TaskInput)}
        return cls(**usual, genes=genes, _labels=loaded.labels["label"].cast(pa.float64()).to_numpy())

    @property
    def pairs(self) -> PairSpec:
        """Return what the task says about this config."""
        return pair_spec(self.spec, self.name)

    @property
    def names_genes(self) -> bool:
        """Return whether each item says which two genes it is a pair of."""
        return all(map(self.has, GENE_COLUMNS))

    def out_of_fold(self, column: str, *, most_training_rows: int) -> Iterator[tuple[str, TaskInput]]:
        """Yield each fold's name and an input that has labels only outside that fold.

        A column that holds a split, with the value `test`, gives that one fold.
        """
        folds = self.columns.text(column, required=True)
        names = sorted(pc.unique(folds).to_pylist())
        in_drawn_order = np.argsort(uniform(self.keys, seed=0, purpose="training rows"))
        for name in [splits.TEST] if splits.TEST in names else names:
            is_held_out = as_mask(pc.equal(folds, name))
            target = np.where(is_held_out, np.nan, self._labels)
            training_rows = in_drawn_order[~np.isnan(target[in_drawn_order])]
            target[training_rows[most_training_rows:]] = np.nan
            split = pc.if_else(is_held_out, splits.TEST, splits.TRAIN)
            table = self.table.drop_columns("split").append_column("split", split)
            yield name, TaskInput(self.name, self.spec, table, target, is_binary=True, keys=self.keys, seed=self.seed)

    @cached_property
    def gene_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each item's two rows in `genes`."""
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
                    int(as_mask(rows.is_null()).argmax()),
                    "is not among the genes. Supply the genes of this version",
                )
            found.append(rows.to_numpy())
        return found[0], found[1]

    @cached_property
    def genome_of_gene(self) -> np.ndarray:
        """Return a code for the genome of each row of `genes`."""
        assert self.genes is not None
        return splits.codes(text_array(self.genes["genome" if "genome" in self.genes.column_names else "accession"]))
