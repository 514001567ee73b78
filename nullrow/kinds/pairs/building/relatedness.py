"""PairCtrl's tables of how similar each test genome is to the genomes that a split trains on."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.errors import InputError, listing
from nullrow.io.grids import fold
from nullrow.io.tables import Table

_GENOME_HEADERS = ("test_genome", "test_genome_id", "genome", "genome_id", "test_accession", "accession")
_SPLIT_HEADERS = ("split", "scheme", "split_name")
_SIMILARITY = re.compile("jaccard|minhash|similarity|(^|_)sim($|_)")


def read_relatedness(table: Table, items: Table, genome_column: str) -> tuple[dict[str, np.ndarray], list[str]]:
    """A column of the items for each split, with their genome's similarity to training; and a note on each."""
    genome_header, measures = table.find(*_GENOME_HEADERS), _measures(table)
    if genome_header is None or not measures:
        return {}, [
            f"The table of relatedness was not used: among its columns ({listing(table.columns, 20)}) nullrow found "
            "none named like genome, or none like jaccard or similarity."
        ]
    genomes = table.text(genome_header, required=True)
    ours = [items.text(column) for column in (genome_column, "accession") if items.find(column)]
    matching = [names for names in ours if pc.any(pc.is_in(genomes, pc.unique(names))).as_py()]
    if not matching:
        return {}, [f"The table of relatedness was not used: no item has its genomes, such as {genomes[0]}."]

    split_header = table.find(*_SPLIT_HEADERS)
    splits = np.array(table.text(split_header).fill_null("").to_pylist() if split_header else [""] * len(table))
    columns, notes = {}, []
    for split in np.unique(splits).tolist():
        for header, values in measures.items():
            words = ["relatedness", split, header if len(measures) > 1 else ""]
            name = fold("_".join(filter(None, words)))
            # A genome can be listed once for each training genome or fold. Its nearest relative counts.
            rows = np.flatnonzero((splits == split) & ~np.isnan(values))
            rows = rows[np.argsort(-values[rows], kind="stable")]
            if not len(rows):
                continue
            found = pc.index_in(matching[0], genomes.take(pa.array(rows))).fill_null(-1).to_numpy()
            columns[name] = np.where(found >= 0, values[rows][found], np.nan)
            where = f" in the split {split}" if split else ""
            notes.append(
                f"By PairCtrl's table, the test genome most similar to training{where} is {genomes[int(rows[0])]} "
                f"({header} {values[rows[0]]:.3g}). --by {name} gives the results by that number."
            )
    return columns, notes


def _measures(table: Table) -> dict[str, np.ndarray]:
    found = {}
    for header in (header for header in table.columns if _SIMILARITY.search(fold(header))):
        try:
            found[header] = table.numbers(header)
        except InputError:  # A column such as `minhash_nearest` names a genome.
            continue
    return found
