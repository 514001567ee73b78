"""This module cuts from a genome the DNA that a model reads for a pair of a regulatory element and a gene.

The DNA between the two is replaced by a spacer of fixed length, so an input's length says nothing about their distance.
"""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from nullrow.errors import InputError, first_line
from nullrow.io.tables import Table
from nullrow.io.writing import atomic_file
from nullrow.paths import cache_folder
from nullrow.progress import tracked

ELEMENT_FLANK = 500
"""The number of bases that are added on each side of the element."""
PROMOTER_FLANK = 3000
"""The number of bases that are taken on each side of the gene's transcription start site (TSS)."""
SPACER = 1000
"""The number of Ns that stand between the element and the promoter."""
BUILDS = {"hg19": "hg19", "grch37": "hg19", "hg38": "hg38", "grch38": "hg38"}
BUILDS |= {"mm10": "mm10", "grcm38": "mm10", "mm39": "mm39", "grcm39": "mm39"}
"""This maps each name of a genome build, in lower case, to the name that nullrow uses."""
_BUILD_BY_CHR1 = {249_250_621: "hg19", 248_956_422: "hg38", 195_471_971: "mm10", 195_154_279: "mm39"}
"""This maps the length of chromosome 1 to the genome build in which it has that length."""
_COMPLEMENT = str.maketrans("ACGTRYKMBVDH", "TGCAYRMKVBHD")


class _PairLocation(NamedTuple):
    """This says where an element and its gene lie. Coordinates count from 0, and ends are exclusive."""

    chromosome: str
    element_start: int
    element_end: int
    tss: int
    gene_start: int


def inputs(path: Path, build: str, items: Table) -> tuple[pa.Array, str]:
    """Return each item's DNA sequence, and a note on how the sequences' lengths relate to the pairs' distances.

    `path` is a FASTA file of the genome build `build`, and is read through an index. The items' coordinates count
    from 0, and ends are exclusive.
    """
    locations = _read_locations(items)
    sequences = []
    with _open_genome(path) as genome:
        _check_build(genome, path, build)
        for row, location in enumerate(tracked(locations, "Joining sequences")):
            chromosome = _find_chromosome(genome, location.chromosome)
            if chromosome is None or max(location.element_end, location.tss + 1) > len(chromosome):
                items.refuse("chrom", row, f"is not in {path}, or is too short there. Give the {build} genome")
            sequences.append(_joined_sequence(chromosome, location))
    note = _length_note(sequences, items.numbers("distance"))
    return pa.array(sequences, pa.large_string()), note


def _read_locations(items: Table) -> list[_PairLocation]:
    """Return each item's location, and refuse coordinates that are missing, negative or reversed."""
    coordinates = [items.numbers(column) for column in ("element_start", "element_end", "tss", "gene_start")]
    element_starts, element_ends = coordinates[:2]
    is_valid = (np.min(coordinates, axis=0) >= 0) & (element_starts <= element_ends)
    if not is_valid.all():
        first_invalid = int(is_valid.argmin())
        items.refuse(
            "element_start", first_invalid, "is in a row whose coordinates are missing or reversed. Correct it"
        )
    chromosomes = items.text("chrom", required=True).to_pylist()
    whole_numbers = [column.astype(int).tolist() for column in coordinates]
    return [_PairLocation(*fields) for fields in zip(chromosomes, *whole_numbers, strict=True)]


def _open_genome(path: Path) -> Any:
    """Open a FASTA file for indexed access. The index goes to the cache, as genomes often lie in read-only folders."""
    from pyfaidx import Fasta, FastaIndexingError, UnsupportedCompressionFormat

    status = path.stat()
    key = hashlib.sha256(repr((path.resolve(), status.st_size, status.st_mtime_ns)).encode()).hexdigest()[:24]
    index = cache_folder("indexes") / f"{key}.fai"
    bgzip_index = index.with_suffix(".gzi")
    try:
        if not index.is_file():
            with atomic_file(index) as partial:
                Fasta(path, indexname=partial, gzi_indexname=bgzip_index).close()
        return Fasta(path, indexname=index, gzi_indexname=bgzip_index, as_raw=True, rebuild=False)
    except (FastaIndexingError, UnsupportedCompressionFormat, ValueError, KeyError) as error:
        raise InputError(
            f"{path} cannot be indexed ({first_line(error)}). Give a plain or bgzip FASTA file."
        ) from error


def _check_build(genome: Any, path: Path, build: str) -> None:
    """Refuse a genome whose first chromosome has the length that it has in another build."""
    chr1 = _find_chromosome(genome, "chr1")
    if chr1 is None:
        return
    actual_build = _BUILD_BY_CHR1.get(len(chr1), build)
    if actual_build != build:
        raise InputError(
            f"{path} is {actual_build}, judging by the length of chr1, but the coordinates are for {build}. "
            f"Give the {build} genome."
        )


def _find_chromosome(genome: Any, name: str) -> Any:
    """Return the chromosome's FASTA record, with or without "chr" before its name, or None if there is none."""
    for spelling in (name, name.removeprefix("chr"), f"chr{name}"):
        if spelling in genome:
            return genome[spelling]
    return None


def _joined_sequence(chromosome: Any, location: _PairLocation) -> str:
    """Join the element and the promoter in the genome's order, with the spacer between them.

    If the gene starts after the element ends, the result is the reverse complement.
    """
    element = (location.element_start - ELEMENT_FLANK, location.element_end + ELEMENT_FLANK)
    promoter = (location.tss - PROMOTER_FLANK, location.tss + PROMOTER_FLANK + 1)
    spans = sorted([element, promoter], key=lambda span: span[0])
    sequence = ("N" * SPACER).join(_padded_slice(chromosome, start, end) for start, end in spans)
    if location.gene_start > location.element_end:
        return sequence.translate(_COMPLEMENT)[::-1]
    return sequence


def _padded_slice(chromosome: Any, start: int, end: int) -> str:
    """Return the bases from `start` to `end` in upper case, with N for those beyond the chromosome's ends."""
    inside = chromosome[max(start, 0) : min(end, len(chromosome))]
    return "N" * max(-start, 0) + inside.upper() + "N" * max(end - len(chromosome), 0)


def _length_note(sequences: list[str], distances: np.ndarray) -> str:
    """Say whether the length of an input could reveal the distance between its element and its gene."""
    from scipy.stats import spearmanr

    lengths = np.array([len(sequence) for sequence in sequences])
    if np.ptp(lengths) and np.ptp(distances):
        correlation = spearmanr(lengths, distances).statistic
        return f"The inputs' length has a Spearman correlation of {correlation:.3f} with distance."
    return "All inputs have the same length, or all pairs have the same distance, so length cannot reveal distance."
