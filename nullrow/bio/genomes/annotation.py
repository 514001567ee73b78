"""Reads a genome's coding genes from GFF3 or from a table, and describes where any two of them lie."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from nullrow.bio.genomes.coding import Gene, gene_sequences
from nullrow.errors import InputError, counted
from nullrow.io.alignments import fasta_records
from nullrow.io.reading import read_content, read_text
from nullrow.io.tabbed import quoting_hint, tabbed_lines
from nullrow.io.tables import Table, parse_table

N_BLOCKS = 50
"""A genome is cut into this many blocks of consecutive genes, each with about the same number of genes."""
_LOOKS_LIKE_GFF = re.compile(r'##gff-version|\t"?(gene|CDS)"?\t"?\d+"?\t"?\d+"?\t\S+\t"?[+-]"?\t')
_NAME_ATTRIBUTES = ("locus_tag", "old_locus_tag", "gene", "Name", "protein_id", "ID", "gene_id")
"""The GFF attributes that name a gene, in order of preference."""


class Genome:
    """Holds a genome's genes, numbered along each contig, with the contigs in the order of their names.

    Contigs count as linear. For each gene, `contig` is its contig's index in `contigs`, `index` is its place along that
    contig, and `block` is its block of consecutive genes.
    """

    def __init__(self, name: str, genes: list[Gene]) -> None:
        self.name = name
        self.genes = sorted(genes, key=lambda gene: (gene.contig, gene.start, gene.end, gene.names))
        self.contigs, first_of_contig, self.contig = np.unique(
            [gene.contig for gene in self.genes], return_index=True, return_inverse=True
        )
        self.index = np.arange(len(genes)) - first_of_contig[self.contig]
        self.block = np.arange(len(genes)) * N_BLOCKS // len(genes)

    def __len__(self) -> int:
        return len(self.genes)

    @cached_property
    def _number_by_name(self) -> dict[str, int | None]:
        """Return the number of the gene that has each name, or None for a name that several genes share."""
        found: dict[str, int | None] = {}
        for kind in ("synonyms", "names"):  # A name overrides another gene's synonym.
            owners = defaultdict(set)
            for number, gene in enumerate(self.genes):
                for name in getattr(gene, kind):
                    owners[name].add(number)
            found |= {name: min(numbers) if len(numbers) == 1 else None for name, numbers in owners.items()}
        return found

    def find(self, names: Iterable[str]) -> int | None:
        """Try the names in order, and return the gene's number for the first that belongs to exactly one gene."""
        for name in names:
            number = self._number_by_name.get(name)
            if number is not None:
                return number
        return None

    def pair_columns(self, a: np.ndarray, b: np.ndarray) -> dict[str, np.ndarray]:
        """Return the columns that describe pairs of genes. Each gene `a` must lie before its `b` on one contig."""
        start = np.array([gene.start for gene in self.genes])
        end = np.array([gene.end for gene in self.genes])
        forward = np.array([gene.is_forward for gene in self.genes])
        tags = np.array([gene.names[0] for gene in self.genes])
        switches = np.r_[0, np.cumsum(forward[1:] != forward[:-1])]
        return {
            "genome": np.full(len(a), self.name),
            "accession": self.contigs[self.contig[a]],
            "gene_a": self.index[a],
            "gene_b": self.index[b],
            "locus_a": tags[a],
            "locus_b": tags[b],
            "block_i": self.block[a],
            "block_j": self.block[b],
            "genes_apart": b - a,
            "same_strand": forward[a] == forward[b],
            "gap": start[b] - end[a],
            "max_intervening_gap": _range_maxima(np.maximum(start[1:] - end[:-1], 0), a, b),
            "strand_switches": switches[b] - switches[a],
        }

    def table(self, fasta: Path | None) -> pa.Table:
        """Return a table with a row for each gene. With a FASTA file of the contigs, it has their DNA and proteins."""
        columns = {
            "genome": [self.name] * len(self),
            "accession": self.contigs[self.contig].tolist(),
            "gene_index": self.index,
            "locus_tag": [gene.names[0] for gene in self.genes],
        }
        if fasta:
            contigs = dict(fasta_records(read_text(fasta)))
            columns["dna"], columns["protein"] = gene_sequences(self.genes, contigs, str(fasta))
        return pa.table(columns)


def _range_maxima(values: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return the maximum of each `values[start:end]`, from maxima over windows of doubling width.

    >>> _range_maxima(np.array([3, 9, 4, 1, 5]), np.array([0, 2, 2]), np.array([5, 4, 5])).tolist()
    [9, 4, 5]
    """
    found = np.zeros(len(starts), values.dtype)
    width = 1
    while len(values):
        fits = (ends - starts >= width) & (ends - starts < 2 * width)
        found[fits] = np.maximum(values[starts[fits]], values[ends[fits] - width])
        values = np.maximum(values[:-width], values[width:])
        width *= 2
    return found


def read_genome(path: Path, name: str) -> Genome:
    """Read a genome's coding genes from a GFF3 file or from a table of genes."""
    content = read_content(path)
    if isinstance(content, str) and re.match(r"\s*(LOCUS|ID)   ", content):
        raise InputError(
            f"{path} is a GenBank or EMBL flat file, which nullrow does not read. Give the same annotation as GFF3: "
            "NCBI, Ensembl, Prokka and Bakta all offer that beside it."
        )
    if isinstance(content, str) and _LOOKS_LIKE_GFF.search(content[:100_000]):
        genes = list(_from_gff(content, path))
    else:
        genes = list(_from_table(parse_table(content, str(path), ["locus_tag", "start", "end", "strand"])))
    if len(genes) < 2:
        raise InputError(
            f"{path} has {counted(len(genes), 'coding gene')}, but at least 2 are needed. Give GFF3 with CDS rows, or "
            "a table of genes."
        )
    for tag, next_tag in pairwise(sorted(gene.names[0] for gene in genes)):
        if tag == next_tag:
            raise InputError(f"{path} has two genes with the locus tag {tag!r}. Give each its own.")
    return Genome(name, genes)


class _GffRow(NamedTuple):
    """Holds one feature of a GFF3 file."""

    kind: str
    """The feature's type, such as gene, mRNA or CDS."""
    feature: Gene
    """Its place and its names. These are held as a Gene, whatever its type."""
    attributes: dict[str, list[str]]


def _gff_rows(text: str, path: Path) -> Iterator[_GffRow]:
    """Yield the features of a GFF3 file, stopping at any sequences at its end."""
    for number, cells in tabbed_lines(text):
        if cells[0].startswith(("##FASTA", ">")):
            return
        if not cells[0].lstrip('"').startswith("#"):
            yield _parse_gff_row(cells, place=f"{path}, line {number}")


def _parse_gff_row(cells: list[str], place: str) -> _GffRow:
    has_span = len(cells) >= 9 and cells[3].isdecimal() and cells[4].isdecimal() and 0 < int(cells[3]) <= int(cells[4])
    hint = quoting_hint(cells)
    if not has_span or hint:
        raise InputError(
            f"{place}: the line is not nine tab-separated fields with a start and an end.{hint or ' Give GFF3.'}"
        )
    contig, _, kind, start, end, _, strand, phase, attribute_text = cells[:9]
    attributes = _parse_attributes(attribute_text)
    names = [name for key in _NAME_ATTRIBUTES for name in attributes.get(key, [])]
    if kind in ("gene", "CDS") and not (names and strand in ("+", "-")):
        raise InputError(f"{place}: a {kind} needs a strand, and a locus_tag= or ID=. Give GFF3, not GTF.")
    names += [each.partition(":")[2] for each in attributes.get("Dbxref", []) if each.startswith("UniProt")]
    feature = Gene(
        contig=contig,
        start=int(start),
        end=int(end),
        is_forward=strand == "+",
        names=names,
        synonyms=attributes.get("gene_synonym", []),
        product=",".join(attributes.get("product", [])),
        coding=[(int(start), int(end))],
        phase=int(phase) if phase in ("1", "2") else 0,
    )
    return _GffRow(kind, feature, attributes)


def _parse_attributes(text: str) -> dict[str, list[str]]:
    """Return the values of each attribute in GFF3's last column, which is written like `ID=a;Parent=b,c`."""
    attributes = {}
    for entry in text.split(";"):
        key, _, values = entry.strip().partition("=")
        if values:
            attributes[key] = [unquote(value) for value in values.split(",")]
    return attributes


def _from_gff(text: str, path: Path) -> Iterator[Gene]:
    """Yield the coding genes of a GFF3 file, leaving out pseudogenes.

    A gene can have several CDS rows, so these are gathered under their gene row. A CDS without one stands for itself.
    """
    rows = list(_gff_rows(text, path))
    parents = {row.attributes["ID"][0]: row for row in rows if row.kind != "CDS" and "ID" in row.attributes}
    isoforms_by_gene: dict[str, dict[str, list[Gene]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if row.kind != "CDS" or "pseudo" in row.attributes:
            continue
        cds_id = row.attributes.get("ID", row.feature.names)[0]
        gene_id = row.attributes.get("Parent", [cds_id])[0]
        if gene_id in parents and parents[gene_id].kind in ("mRNA", "transcript"):
            gene_id = parents[gene_id].attributes.get("Parent", [gene_id])[0]
        if gene_id not in parents or parents[gene_id].kind != "pseudogene":
            isoforms_by_gene[gene_id][cds_id].append(row.feature)
    for gene_id, isoforms in isoforms_by_gene.items():
        gene_row = parents[gene_id].feature if gene_id in parents else None
        yield _assemble_gene(gene_row, list(isoforms.values()))


def _assemble_gene(gene_row: Gene | None, isoforms: list[list[Gene]]) -> Gene:
    """Give a gene the coding segments of its longest isoform, and the names of all its isoforms."""
    longest = max(isoforms, key=lambda segments: sum(segment.end - segment.start + 1 for segment in segments))
    gene = longest[0] if gene_row is None else gene_row
    along_contig = sorted(longest, key=lambda segment: segment.start)
    first_translated = along_contig[0] if gene.is_forward else along_contig[-1]
    gene.phase = first_translated.phase
    gene.coding = [(segment.start, segment.end) for segment in longest]
    gene.product = longest[0].product
    if gene_row is None:
        gene.start, gene.end = min(gene.coding)[0], max(gene.coding)[1]
    isoform_names = [name for segments in isoforms for name in segments[0].names]
    gene.names = list(dict.fromkeys(gene.names + isoform_names))
    return gene


def _from_table(table: Table) -> Iterator[Gene]:
    """Yield the coding genes of a table that has a row for each gene."""

    def optional_column(*headers: str) -> list[str | None]:
        header = table.find(*headers)
        return table.text(header).to_pylist() if header else [None] * len(table)

    contigs = table.text(table.require("contig", "chr", "chromosome", "seqid", "accession"), required=True).to_pylist()
    tags = table.text("locus_tag", required=True).to_pylist()
    starts, ends = table.numbers("start"), table.numbers("end")
    strands = table.text("strand").to_pylist()
    kinds = optional_column("type", "gene_biotype")
    products = optional_column("product", "annotation")
    old_tags = optional_column("old_locus_tag")
    symbols = optional_column("name", "gene", "symbol")
    protein_ids = optional_column("protein_id", "acc")
    for row, kind in enumerate(kinds):
        if kind not in (None, "protein_coding", "CDS", "gene"):
            continue
        if not (1 <= starts[row] <= ends[row] and starts[row] % 1 == ends[row] % 1 == 0):
            problem = "is not a valid start. Give whole numbers that count from 1, with the start at or before the end"
            table.refuse("start", row, problem)
        if strands[row] not in ("+", "-", "1", "-1", "−"):
            table.refuse("strand", row, "is not a strand. Write + or -")
        start, end = int(starts[row]), int(ends[row])
        other_names = [name for name in (old_tags[row], symbols[row], protein_ids[row]) if name and name != "NA"]
        yield Gene(
            contig=contigs[row],
            start=start,
            end=end,
            is_forward=strands[row] in ("+", "1"),
            names=[tags[row], *other_names],
            product=products[row] or "",
            coding=[(start, end)],
        )
