"""Transcription units and read counts, as labels for neighbouring genes."""

import re
from dataclasses import dataclass

import numpy as np

from nullrow.bio.genomes.annotation import Genome
from nullrow.errors import InputError, listing
from nullrow.io.tables import Table

LEAST_READS = 10
UNIT_HEADERS = ("genes", "genes_in_operon", "tuGenes")
GENE_HEADERS, COUNT_HEADERS = ("locus_tag", "gene", "GeneID", "id"), ("counts", "count", "reads")


def _names(counts: Table) -> list[list[str]]:
    """Each row's names for its gene."""
    counts.require(*GENE_HEADERS)
    columns = [counts.text(header).to_pylist() for header in GENE_HEADERS if counts.find(header)]
    return [[name for name in names if name] for names in zip(*columns, strict=True)]


@dataclass
class TranscriptionUnits:
    of_gene: list[set[int]]
    note: str

    def shared(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.array(
            [bool(self.of_gene[first] & self.of_gene[second]) for first, second in zip(a, b, strict=True)], bool
        )


def read_units(table: Table, genome: Genome, counts: Table | None) -> TranscriptionUnits:
    """A table of counts that has several names for a gene translates between them."""
    aliases = {name: names for names in (_names(counts) if counts else ()) for name in names}
    of_gene: list[set[int]] = [set() for _ in genome.genes]
    listed, unmapped = set(), set()
    for unit, genes in enumerate(table.text(table.require(*UNIT_HEADERS)).fill_null("").to_pylist()):
        for name in filter(None, re.split(r"[,;|\s]+", genes)):
            listed.add(name)
            if (gene := genome.find(aliases.get(name, [name]))) is None:
                unmapped.add(name)
            else:
                of_gene[gene].add(unit)
    if 2 * len(unmapped) >= len(listed):
        raise InputError(
            f"{len(unmapped):,} of the {len(listed):,} genes in {table.name} are not in {genome.name}, such as "
            f"{listing(sorted(unmapped), 3)}. Use its locus tags, like {genome.genes[0].names[0]}."
        )
    return TranscriptionUnits(of_gene, f"{len(unmapped):,} of the {len(listed):,} ids in its units name no coding gene")


def read_counts(table: Table, genome: Genome) -> np.ndarray:
    """Each gene's reads; NaN where the table lacks it."""
    reads, counts = np.full(len(genome), np.nan), table.numbers(table.require(*COUNT_HEADERS))
    source: dict[int, int] = {}
    for row, names in enumerate(_names(table)):
        if (gene := genome.find(names)) is not None:
            if source.setdefault(gene, row) != row and counts[row] != reads[gene]:
                raise InputError(
                    f"{table.where(row)} and {table.grid.place(source[gene])} both count "
                    f"{genome.genes[gene].names[0]}. Keep one."
                )
            reads[gene] = counts[row]
    if 2 * len(source) < len(table):
        raise InputError(
            f"Only {len(source):,} of the {len(table):,} genes in {table.name} are in {genome.name}. Use its "
            f"locus tags, like {genome.genes[0].names[0]}."
        )
    return reads
