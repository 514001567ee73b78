"""A genome's coding genes, from GFF3 or a gene table, with their names, sequences and the position of any two."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from nullrow.bio.genomes.coding import Gene, gene_sequences
from nullrow.errors import InputError
from nullrow.io.alignments import fasta_records
from nullrow.io.reading import read_content, read_text
from nullrow.io.tabbed import quoting_hint, tabbed_lines
from nullrow.io.tables import Table, parse_table

N_BLOCKS = 50
_LIKE_GFF = re.compile(r'##gff-version|\t"?(gene|CDS)"?\t"?\d+"?\t"?\d+"?\t\S+\t"?[+-]"?\t')


class Genome:
    """Genes are numbered along each contig, and contigs follow in the order of their names. Contigs count as linear."""

    def __init__(self, name: str, genes: list[Gene]) -> None:
        self.name, self.genes = name, sorted(genes, key=lambda gene: (gene.contig, gene.start, gene.end, gene.names))
        self.contigs, first, self.contig = np.unique(
            [gene.contig for gene in self.genes], return_index=True, return_inverse=True
        )
        self.index = np.arange(len(genes)) - first[self.contig]
        self.block = np.arange(len(genes)) * N_BLOCKS // len(genes)

    def __len__(self) -> int:
        return len(self.genes)

    @cached_property
    def _numbers(self) -> dict[str, int | None]:
        found: dict[str, int | None] = {}
        for kind in ("synonyms", "names"):  # A name overrides another gene's synonym.
            owners = defaultdict(set)
            for number, gene in enumerate(self.genes):
                for name in getattr(gene, kind):
                    owners[name].add(number)
            found |= {name: min(numbers) if len(numbers) == 1 else None for name, numbers in owners.items()}
        return found

    def find(self, names: Iterable[str]) -> int | None:
        """The gene of the first name that belongs to exactly one."""
        return next((number for name in names if (number := self._numbers.get(name)) is not None), None)

    def pair_columns(self, a: np.ndarray, b: np.ndarray) -> dict[str, np.ndarray]:
        """For genes a before b on one contig."""
        start, end, forward = (
            np.array([getattr(gene, key) for gene in self.genes]) for key in ("start", "end", "is_forward")
        )
        switches, tags = (
            np.r_[0, np.cumsum(forward[1:] != forward[:-1])],
            np.array([gene.names[0] for gene in self.genes]),
        )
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
    """The largest of each `values[start:end]`, from maxima over windows of doubling width.

    >>> _range_maxima(np.array([3, 9, 4, 1, 5]), np.array([0, 2, 2]), np.array([5, 4, 5])).tolist()
    [9, 4, 5]
    """
    found, width = np.zeros(len(starts), values.dtype), 1
    while len(values):
        fits = (ends - starts >= width) & (ends - starts < 2 * width)
        found[fits] = np.maximum(values[starts[fits]], values[ends[fits] - width])
        values, width = np.maximum(values[:-width], values[width:]), 2 * width
    return found


def read_genome(path: Path, name: str) -> Genome:
    content = read_content(path)
    if isinstance(content, str) and re.match(r"\s*(LOCUS|ID)   ", content):
        raise InputError(
            f"{path} is a GenBank or EMBL flat file, which nullrow does not read. Give the same annotation as GFF3: "
            "NCBI, Ensembl, Prokka and Bakta all offer that beside it."
        )
    if isinstance(content, str) and _LIKE_GFF.search(content[:100_000]):
        genes = list(_from_gff(content, path))
    else:
        genes = list(_from_table(parse_table(content, str(path), ["locus_tag", "start", "end", "strand"])))
    if len(genes) < 2:
        raise InputError(f"{path} has {len(genes)} coding genes. Give GFF3 with CDS rows, or a table of genes.")
    tags = [gene.names[0] for gene in genes]
    if len(set(tags)) < len(tags):
        twice = next(tag for tag, after in zip(sorted(tags), sorted(tags)[1:], strict=False) if tag == after)
        raise InputError(f"{path} has two genes with the locus tag {twice!r}. Give each its own.")
    return Genome(name, genes)


def _gff_rows(text: str, path: Path) -> Iterator[tuple[str, Gene, dict[str, list[str]]]]:
    for number, cells in tabbed_lines(text):
        if cells[0].startswith(("##FASTA", ">")):
            return
        if cells[0].lstrip('"').startswith("#"):
            continue
        has_span = (
            len(cells) >= 9 and cells[3].isdecimal() and cells[4].isdecimal() and 0 < int(cells[3]) <= int(cells[4])
        )
        if not has_span or quoting_hint(cells):
            raise InputError(
                f"{path}, line {number}: not nine tab-separated fields with a start and an end."
                f"{quoting_hint(cells) or ' Give GFF3.'}"
            )
        pairs = (entry.strip().partition("=") for entry in cells[8].split(";"))
        tags = {key: list(map(unquote, value.split(","))) for key, _, value in pairs if value}
        names = [
            name
            for key in ("locus_tag", "old_locus_tag", "gene", "Name", "protein_id", "ID", "gene_id")
            for name in tags.get(key, [])
        ]
        if cells[2] in ("gene", "CDS") and not (names and cells[6] in ("+", "-")):
            raise InputError(
                f"{path}, line {number}: a {cells[2]} needs a strand, and a locus_tag= or ID=. Give GFF3, not GTF."
            )
        names += [each.partition(":")[2] for each in tags.get("Dbxref", []) if each.startswith("UniProt")]
        start, end, product = int(cells[3]), int(cells[4]), ",".join(tags.get("product", []))
        phase, synonyms = int(cells[7]) if cells[7] in ("1", "2") else 0, tags.get("gene_synonym", [])
        yield (
            cells[2],
            Gene(cells[0], start, end, cells[6] == "+", names, synonyms, product, [(start, end)], phase),
            tags,
        )


def _from_gff(text: str, path: Path) -> Iterator[Gene]:
    """By gene rows, since a gene can have several CDS rows. A CDS without a gene row stands for itself."""
    rows = list(_gff_rows(text, path))
    by_id = {tags["ID"][0]: (kind, gene, tags) for kind, gene, tags in rows if kind != "CDS" and "ID" in tags}
    products: dict[str, dict[str, list[Gene]]] = defaultdict(lambda: defaultdict(list))
    for _, piece, tags in (row for row in rows if row[0] == "CDS" and "pseudo" not in row[2]):
        own = tags.get("ID", piece.names)[0]
        owner = tags.get("Parent", [own])[0]
        if owner in by_id and by_id[owner][0] in ("mRNA", "transcript"):
            owner = by_id[owner][2].get("Parent", [owner])[0]
        if owner not in by_id or by_id[owner][0] != "pseudogene":
            products[owner][own].append(piece)
    for owner, forms in products.items():
        longest = max(forms.values(), key=lambda pieces: sum(piece.end - piece.start for piece in pieces))
        gene = by_id[owner][1] if owner in by_id else longest[0]
        gene.phase = sorted(longest, key=lambda piece: piece.start)[0 if gene.is_forward else -1].phase
        gene.coding, gene.product = [(piece.start, piece.end) for piece in longest], longest[0].product
        if owner not in by_id:
            gene.start, gene.end = min(gene.coding)[0], max(gene.coding)[1]
        gene.names = list(
            dict.fromkeys([*gene.names, *(name for pieces in forms.values() for name in pieces[0].names)])
        )
        yield gene


def _from_table(table: Table) -> Iterator[Gene]:
    def texts(*headers: str) -> list[str | None]:
        header = table.find(*headers)
        return table.text(header).to_pylist() if header else [None] * len(table)

    contigs = table.text(table.require("contig", "chr", "chromosome", "seqid", "accession"), required=True).to_pylist()
    tags, starts, ends = (
        table.text("locus_tag", required=True).to_pylist(),
        table.numbers("start"),
        table.numbers("end"),
    )
    strands, kinds, products = (
        table.text("strand").to_pylist(),
        texts("type", "gene_biotype"),
        texts("product", "annotation"),
    )
    others = list(zip(texts("old_locus_tag"), texts("name", "gene", "symbol"), texts("protein_id", "acc"), strict=True))
    for row in (row for row, kind in enumerate(kinds) if kind in (None, "protein_coding", "CDS", "gene")):
        if not (1 <= starts[row] <= ends[row] and starts[row] % 1 == ends[row] % 1 == 0):
            table.refuse(
                "start", row, "is not a position from 1 at or before the end. Give the smaller coordinate first"
            )
        if strands[row] not in ("+", "-", "1", "-1", "−"):
            table.refuse("strand", row, "is not a strand. Write + or -")
        names, span = (
            [tags[row], *(name for name in others[row] if name and name != "NA")],
            (int(starts[row]), int(ends[row])),
        )
        yield Gene(contigs[row], *span, strands[row] in ("+", "1"), names, product=products[row] or "", coding=[span])
