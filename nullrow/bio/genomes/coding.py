"""A gene's place, and its DNA and protein as cut from its contig."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from nullrow.errors import InputError, listing

_RIBOSOMAL = re.compile(r"ribosomal (subunit )?protein( [A-Za-z]*\d+[\w/'.-]*)?( family protein| type B)?$")
_STOPS = ("TAA", "TAG", "TGA")
_COUNTING = {
    "from 1, with the end included": (0, 0),
    "from 0, with the end excluded": (1, 0),
    "from 0, with the end included": (1, 1),
}
"""What to add to a start and to an end, for each way of counting."""


@dataclass
class Gene:
    """Coordinates count from 1 and include their end, as in GFF."""

    contig: str
    start: int
    end: int
    is_forward: bool
    names: list[str]
    """The locus tag first."""
    synonyms: list[str] = field(default_factory=list)
    product: str = ""
    coding: list[tuple[int, int]] = field(default_factory=list)
    phase: int = 0
    """How many bases come before the first whole codon, in a gene whose start is missing."""

    @property
    def is_ribosomal(self) -> bool:
        return bool(_RIBOSOMAL.search(self.product)) or any(
            re.fullmatch(r"rp[slm][A-Z]\d?", name) for name in self.names
        )


def gene_sequences(genes: Sequence[Gene], contigs: Mapping[str, str], source: str) -> tuple[list[str], list[str]]:
    """Each gene's DNA, and its protein. `source` names the file of the contigs."""
    _check_contigs(genes, contigs, source)
    dna = [_dna(gene, contigs[gene.contig]) for gene in genes]
    proteins = [_protein(text, gene.phase) for gene, text in zip(genes, dna, strict=True)]
    if (broken := sum(protein.count("X") > 1 for protein in proteins)) > 0.2 * len(proteins):
        raise InputError(
            f"{broken:,} of {len(proteins):,} genes hold stops or unknown bases in {source}. Give the "
            "annotation's own assembly, of a prokaryote with the standard code."
        )
    return dna, proteins


def counted_from_one(genes: Sequence[Gene], contigs: Mapping[str, str], source: str) -> tuple[list[Gene], str]:
    """For genes in one piece whose file does not say how it counts: the genes as GFF counts, and how the file does.

    The right way is the one in which the genes are whole codons that end in a stop.
    """
    _check_contigs(genes, contigs, source)
    for way, (to_start, to_end) in _COUNTING.items():
        moved = []
        for gene in genes:
            # A gene across the origin may end before it starts.
            start, end = gene.start + to_start, gene.end + to_end + len(contigs[gene.contig]) * (gene.end < gene.start)
            moved.append(replace(gene, start=start, end=end, coding=[(start, end)]))
        texts = [_dna(gene, contigs[gene.contig]) for gene in moved]
        if sum(len(text) % 3 == 0 and text.endswith(_STOPS) for text in texts) > 0.8 * len(texts):
            return moved, way
    raise InputError(
        f"Cut from {source}, the genes do not end in stop codons, whether their positions count from 0 or from 1. "
        "Give the genes and the contigs of one version."
    )


def _check_contigs(genes: Sequence[Gene], contigs: Mapping[str, str], source: str) -> None:
    if lacking := sorted({gene.contig for gene in genes} - contigs.keys()):
        raise InputError(
            f"{source} lacks {listing(lacking, 3)}; it has {listing(contigs, 3) or 'no records'}. Give the "
            "annotation's own assembly."
        )
    for gene in genes:
        if gene.start > len(contigs[gene.contig]):
            raise InputError(
                f"{gene.names[0]} starts beyond the end of {gene.contig} in {source}. Give the annotation's "
                "own assembly."
            )


def _dna(gene: Gene, contig: str) -> str:
    from Bio.Seq import reverse_complement

    # A gene across the origin ends beyond its contig.
    pieces = [
        contig[start - 1 : end] + contig[max(0, start - 1 - len(contig)) : max(0, end - len(contig))]
        for start, end in sorted(gene.coding)
    ]
    dna = re.sub("[^ACGT]", "N", "".join(pieces))
    return dna if gene.is_forward else reverse_complement(dna)


def _protein(dna: str, phase: int) -> str:
    from Bio.Seq import translate

    codons = dna[phase:]
    protein = translate(codons[: len(codons) // 3 * 3], table=11).removesuffix("*").replace("*", "X")
    has_start_codon = not phase and (dna[1:3] == "TG" or dna[:2] == "AT")
    return "M" + protein[1:] if has_start_codon else protein
