"""Describes where a gene lies, and cuts its DNA and its protein from its contig."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from nullrow.errors import InputError, counted, listing

_RIBOSOMAL = re.compile(r"ribosomal (subunit )?protein( [A-Za-z]*\d+[\w/'.-]*)?( family protein| type B)?$")
_STOP_CODONS = ("TAA", "TAG", "TGA")
_COORDINATE_CONVENTIONS = {
    "from 1, with the end included": (0, 0),
    "from 0, with the end excluded": (1, 0),
    "from 0, with the end included": (1, 1),
}
"""For each way of counting positions, what to add to a start and to an end to count as GFF does."""


@dataclass
class Gene:
    """Describes a protein-coding gene. Coordinates count from 1 and include their end, as in GFF."""

    contig: str
    start: int
    end: int
    is_forward: bool
    names: list[str]
    """The names of the gene, with its locus tag first."""
    synonyms: list[str] = field(default_factory=list)
    product: str = ""
    coding: list[tuple[int, int]] = field(default_factory=list)
    """The start and the end of each coding segment."""
    phase: int = 0
    """How many bases come before the first whole codon, in a gene whose start is missing."""

    @property
    def is_ribosomal(self) -> bool:
        """Return whether the gene's product or one of its names marks it as a ribosomal protein."""
        if _RIBOSOMAL.search(self.product):
            return True
        return any(re.fullmatch(r"rp[slm][A-Z]\d?", name) for name in self.names)


def gene_sequences(genes: Sequence[Gene], contigs: Mapping[str, str], source: str) -> tuple[list[str], list[str]]:
    """Return the genes' DNA sequences and their proteins. `source` names the contigs' file in error messages."""
    _check_contigs(genes, contigs, source)
    dna = [_dna(gene, contigs[gene.contig]) for gene in genes]
    proteins = [_protein(text, gene.phase) for gene, text in zip(genes, dna, strict=True)]
    n_broken = sum(protein.count("X") > 1 for protein in proteins)
    if n_broken > 0.2 * len(proteins):
        raise InputError(
            f"Cut from {source}, {n_broken:,} of {counted(len(proteins), 'gene')} would hold stop codons or unknown "
            "bases. Give the assembly that the annotation was made for. It must be of a prokaryote with the standard "
            "genetic code."
        )
    return dna, proteins


def counted_from_one(genes: Sequence[Gene], contigs: Mapping[str, str], source: str) -> tuple[list[Gene], str]:
    """Work out how a file counts positions. Return its genes in GFF's coordinates, and its convention in words.

    Each gene must be in one piece. The right convention is the one in which over 80% of the genes are whole codons that
    end in a stop codon.
    """
    _check_contigs(genes, contigs, source)
    for convention, (start_shift, end_shift) in _COORDINATE_CONVENTIONS.items():
        shifted = []
        for gene in genes:
            start, end = gene.start + start_shift, gene.end + end_shift
            if gene.end < gene.start:  # The gene lies across the origin of a circular contig.
                end += len(contigs[gene.contig])
            shifted.append(replace(gene, start=start, end=end, coding=[(start, end)]))
        sequences = [_dna(gene, contigs[gene.contig]) for gene in shifted]
        n_complete = sum(len(dna) % 3 == 0 and dna.endswith(_STOP_CODONS) for dna in sequences)
        if n_complete > 0.8 * len(sequences):
            return shifted, convention
    raise InputError(
        f"Cut from {source}, the genes do not end in stop codons, whether their positions count from 0 or from 1. "
        "Give genes and contigs from the same version of the genome."
    )


def _check_contigs(genes: Sequence[Gene], contigs: Mapping[str, str], source: str) -> None:
    """Raise an InputError if a gene's contig is missing, or ends before the gene starts."""
    if lacking := sorted({gene.contig for gene in genes} - contigs.keys()):
        raise InputError(
            f"{source} lacks {listing(lacking, 3)}; it has {listing(contigs, 3) or 'no records'}. Give the "
            "assembly that the annotation was made for."
        )
    for gene in genes:
        if gene.start > len(contigs[gene.contig]):
            raise InputError(
                f"{gene.names[0]} starts beyond the end of {gene.contig} in {source}. Give the assembly that the "
                "annotation was made for."
            )


def _dna(gene: Gene, contig: str) -> str:
    """Return a gene's coding sequence on its own strand, with N for any base other than A, C, G and T."""
    from Bio.Seq import reverse_complement

    # A gene across the origin ends beyond its contig, so it continues from the contig's start.
    pieces = [
        contig[start - 1 : end] + contig[max(0, start - 1 - len(contig)) : max(0, end - len(contig))]
        for start, end in sorted(gene.coding)
    ]
    dna = re.sub("[^ACGT]", "N", "".join(pieces))
    return dna if gene.is_forward else reverse_complement(dna)


def _protein(dna: str, phase: int) -> str:
    """Translate a gene with the bacterial code, writing M for its start codon and X for any internal stop."""
    from Bio.Seq import translate

    codons = dna[phase:]
    protein = translate(codons[: len(codons) // 3 * 3], table=11).removesuffix("*").replace("*", "X")
    has_start_codon = not phase and (dna[1:3] == "TG" or dna[:2] == "AT")
    return "M" + protein[1:] if has_start_codon else protein
