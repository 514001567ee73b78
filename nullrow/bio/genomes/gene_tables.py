"""Reads the genes of PairCtrl's dataset, with their sequences as given or as cut from the contigs.

The dataset does not document its column names, so each column is looked for under its usual names.
"""

from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from nullrow.bio.genomes.coding import Gene, counted_from_one, gene_sequences
from nullrow.errors import listing
from nullrow.io.cells import as_mask
from nullrow.io.tables import Table

_SEQUENCE_HEADERS = {
    "protein": ("protein", "translation", "protein_seq", "protein_sequence", "aa_seq"),
    "dna": ("dna", "dna_seq", "dna_sequence", "nt_seq", "cds"),
}
_COORDINATE_HEADERS = (("start", "gene_start", "begin"), ("end", "gene_end", "stop"), ("strand",))
_CONTIG_HEADERS = (("accession", "contig", "contig_id", "id"), ("sequence", "seq", "dna", "dna_seq", "dna_sequence"))
_FORWARD, _REVERSE = ["+", "1", "+1", "true"], ["-", "-1", "0", "false"]


class Genes(NamedTuple):
    """Holds a table of genes with their sequences, and notes for the user on how the sequences were found."""

    table: pa.Table
    why_incomplete: str
    """What to tell a user whose model needs a kind of sequence that the table lacks."""
    notes: list[str]


def read_genes(table: Table, contigs: Table | None, accessions: pa.Array) -> Genes:
    """Read the genes of the genome records in `accessions`, cutting missing sequences from `contigs` if possible."""
    is_wanted = as_mask(pc.is_in(table.text("accession", required=True), pc.unique(accessions)))
    table = table.take(is_wanted.nonzero()[0])
    columns: dict[str, Any] = {
        "accession": table.text("accession"),
        "gene_index": table.raw("gene_index").cast(pa.int64()),
    }
    for kind, headers in _SEQUENCE_HEADERS.items():
        if header := table.find(*headers):
            columns[kind] = pc.utf8_rtrim(table.text(header), "*")
    why_incomplete = _why_genes_cannot_be_cut(table, contigs)
    notes = []
    lacks_sequences = any(kind not in columns for kind in _SEQUENCE_HEADERS)
    if lacks_sequences and contigs is not None and not why_incomplete:
        names, texts = (contigs.text(contigs.require(*headers), required=True) for headers in _CONTIG_HEADERS)
        records = dict(zip(names.to_pylist(), pc.ascii_upper(texts).to_pylist(), strict=True))
        genes, convention = counted_from_one(_genes_with_coordinates(table), records, contigs.name)
        dna, proteins = gene_sequences(genes, records, contigs.name)
        columns = {"dna": dna, "protein": proteins} | columns
        notes.append(f"The genes were cut from their contigs. By their stop codons, the positions count {convention}.")
    return Genes(pa.table(columns), why_incomplete, notes)


def _why_genes_cannot_be_cut(table: Table, contigs: Table | None) -> str:
    """Say why the genes cannot be cut from their contigs and what to do, or return "" if they can."""
    found = f"The genes' table has the columns {listing(table.columns, 30)}."
    given = " and ".join(f"the {kind} from {' or '.join(headers[:2])}" for kind, headers in _SEQUENCE_HEADERS.items())
    if not all(table.find(*headers) for headers in _COORDINATE_HEADERS):
        return (
            f"{found} nullrow reads {given}, or cuts a gene from its contig by start, end and strand. "
            "Rename the columns to match."
        )
    if contigs is None:
        return f"{found} Put genomes/contigs.parquet beside it, so that the genes can be cut from their contigs."
    if not all(contigs.find(*headers) for headers in _CONTIG_HEADERS):
        return (
            f"The contigs' table has the columns {listing(contigs.columns, 30)}. "
            "Name two of them accession and sequence."
        )
    return ""


def _genes_with_coordinates(table: Table) -> list[Gene]:
    """Return a gene for each row, with its start and end as the table counts them."""
    start_column, end_column, strand_column = (table.require(*headers) for headers in _COORDINATE_HEADERS)
    strands = pc.utf8_lower(table.text(strand_column, required=True)).to_pylist()
    for row, strand in enumerate(strands):
        if strand not in _FORWARD + _REVERSE:
            table.refuse(strand_column, row, "is not a strand. Write + or -")
    for column in (start_column, end_column):
        table.text(column, required=True)  # This refuses empty cells.
    contigs, indexes = (table.text(column).to_pylist() for column in ("accession", "gene_index"))
    rows = zip(contigs, indexes, table.numbers(start_column), table.numbers(end_column), strands, strict=True)
    return [
        Gene(contig, int(start), int(end), is_forward=strand in _FORWARD, names=[f"Gene {index}"])
        for contig, index, start, end, strand in rows
    ]
