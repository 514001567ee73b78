"""This module reads PairCtrl's tables of how similar each test genome is to the genomes that a split trains on."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.errors import InputError, listing
from nullrow.io.grids import comparable_header
from nullrow.io.tables import Table

_GENOME_HEADERS = ("test_genome", "test_genome_id", "genome", "genome_id", "test_accession", "accession")
_SPLIT_HEADERS = ("split", "scheme", "split_name")
_SIMILARITY = re.compile("jaccard|minhash|similarity|(^|_)sim($|_)")


def read_relatedness(table: Table, items: Table, genome_column: str) -> tuple[dict[str, np.ndarray], list[str]]:
    """Return new columns for the items, which say how similar each item's genome is to the training genomes.

    There is a column for each split and measure of similarity, and a note on each column. If the table cannot be used,
    there are no columns, and one note says why.
    """
    genome_header = table.find(*_GENOME_HEADERS)
    measures = _similarity_columns(table)
    if genome_header is None or not measures:
        return {}, [
            f"The table of relatedness was not used. Among its columns ({listing(table.columns, 20)}) it needs one "
            "with a name like genome, and one of numbers with a name like jaccard or similarity."
        ]
    genomes = table.text(genome_header, required=True)
    item_genomes = _matching_genome_names(items, genome_column, genomes)
    if item_genomes is None:
        return {}, [f"The table of relatedness was not used, because no item has its genomes, such as {genomes[0]}."]

    split_header = table.find(*_SPLIT_HEADERS)
    splits = np.array(table.text(split_header).fill_null("").to_pylist() if split_header else [""] * len(table))
    columns = {}
    notes = []
    for split in np.unique(splits).tolist():
        for measure, similarities in measures.items():
            # A genome can be listed once for each training genome or fold. Its nearest relative counts, so the most
            # similar rows go first.
            rows = np.flatnonzero((splits == split) & ~np.isnan(similarities))
            rows = rows[np.argsort(-similarities[rows], kind="stable")]
            if not len(rows):
                continue
            words = ["relatedness", split, measure if len(measures) > 1 else ""]
            name = comparable_header("_".join(word for word in words if word))
            first_match = pc.index_in(item_genomes, genomes.take(pa.array(rows))).fill_null(-1).to_numpy()
            columns[name] = np.where(first_match >= 0, similarities[rows][first_match], np.nan)
            where = f" in the split {split}" if split else ""
            notes.append(
                f"By PairCtrl's table, the test genome most similar to training{where} is {genomes[int(rows[0])]} "
                f"({measure} {similarities[rows[0]]:.3g}). Pass --by {name} to see the results by that similarity."
            )
    return columns, notes


def _matching_genome_names(items: Table, genome_column: str, genomes: pa.Array) -> pa.Array | None:
    """Return the items' genome names or else their accessions, whichever occur in `genomes`; None if neither does."""
    candidates = [items.text(column) for column in (genome_column, "accession") if items.find(column)]
    for names in candidates:
        if pc.any(pc.is_in(genomes, pc.unique(names))).as_py():
            return names
    return None


def _similarity_columns(table: Table) -> dict[str, np.ndarray]:
    """Return the columns of numbers whose headers sound like a measure of similarity."""
    columns = {}
    for header in table.columns:
        if _SIMILARITY.search(comparable_header(header)):
            with suppress(InputError):  # A column such as `minhash_nearest` names a genome.
                columns[header] = table.numbers(header)
    return columns
