"""This module reads transcription units and read counts, from which neighbouring genes get their labels.

A transcription unit is a run of genes that are transcribed into one RNA.
"""

import re
from dataclasses import dataclass

import numpy as np

from nullrow.bio.genomes.annotation import Genome
from nullrow.errors import InputError, counted, listing
from nullrow.io.tables import Table

LEAST_READS = 10
"""A gene with at least this many reads counts as expressed."""
UNIT_HEADERS = ("genes", "genes_in_operon", "tuGenes")
GENE_HEADERS = ("locus_tag", "gene", "GeneID", "id")
COUNT_HEADERS = ("counts", "count", "reads")


def _gene_names(counts: Table) -> list[list[str]]:
    """Return, for each row of a table of read counts, all the names that it gives its gene."""
    counts.require(*GENE_HEADERS)
    columns = [counts.text(header).to_pylist() for header in GENE_HEADERS if counts.find(header)]
    return [[name for name in names if name] for names in zip(*columns, strict=True)]


@dataclass
class TranscriptionUnits:
    """This records which transcription units each gene of a genome belongs to."""

    units_by_gene: list[set[int]]
    """Each gene of the genome has the set of its units' numbers."""
    note: str
    """This clause says how many of the listed genes were not found in the genome."""

    def shared(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Return whether the genes numbered `a[i]` and `b[i]` share a transcription unit, for each i."""
        units = self.units_by_gene
        return np.array([bool(units[first] & units[second]) for first, second in zip(a, b, strict=True)], bool)


def read_units(table: Table, genome: Genome, counts: Table | None) -> TranscriptionUnits:
    """Read a table in which each row lists the genes of one transcription unit.

    If the table of read `counts` has several names for a gene, it serves to translate between them.
    """
    aliases = {}
    if counts:
        aliases = {name: names for names in _gene_names(counts) for name in names}
    units_by_gene: list[set[int]] = [set() for _ in genome.genes]
    listed = set()
    unmapped = set()
    gene_lists = table.text(table.require(*UNIT_HEADERS)).fill_null("").to_pylist()
    for unit, gene_list in enumerate(gene_lists):
        for name in re.findall(r"[^,;|\s]+", gene_list):
            listed.add(name)
            gene = genome.find(aliases.get(name, [name]))
            if gene is None:
                unmapped.add(name)
            else:
                units_by_gene[gene].add(unit)
    if 2 * len(unmapped) >= len(listed):
        raise InputError(
            f"Too many genes in {table.name} are not in {genome.name}: {len(unmapped):,} of {len(listed):,}, such as "
            f"{listing(sorted(unmapped), 3)}. Use the genome's locus tags, like {genome.genes[0].names[0]}."
        )
    note = f"no coding gene was found for {len(unmapped):,} of the {counted(len(listed), 'id')} in its units"
    return TranscriptionUnits(units_by_gene, note)


def read_counts(table: Table, genome: Genome) -> np.ndarray:
    """Return the number of reads of each gene in the genome, with NaN for a gene that the table lacks."""
    counts = table.numbers(table.require(*COUNT_HEADERS))
    reads = np.full(len(genome), np.nan)
    first_rows: dict[int, int] = {}
    for row, names in enumerate(_gene_names(table)):
        gene = genome.find(names)
        if gene is None:
            continue
        first_row = first_rows.setdefault(gene, row)
        if first_row != row and counts[row] != reads[gene]:
            raise InputError(
                f"{table.where(row)} and {table.grid.place(first_row)} give different counts for "
                f"{genome.genes[gene].names[0]}. Keep one of them."
            )
        reads[gene] = counts[row]
    if 2 * len(first_rows) < len(table):
        raise InputError(
            f"Too many genes in {table.name} are not in {genome.name}: only {len(first_rows):,} of {len(table):,} "
            f"could be found. Use the genome's locus tags, like {genome.genes[0].names[0]}."
        )
    return reads
