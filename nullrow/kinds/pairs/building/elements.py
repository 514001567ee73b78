"""Model inputs for pairs of an element and a gene, whose length says nothing about their distance."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nullrow.errors import InputError, first_line
from nullrow.io.tables import Table
from nullrow.io.writing import atomic_file
from nullrow.paths import cache_folder
from nullrow.progress import tracked

ELEMENT_FLANK, PROMOTER_FLANK, SPACER = 500, 3000, 1000
BUILDS = {"hg19": "hg19", "grch37": "hg19", "hg38": "hg38", "grch38": "hg38"}
BUILDS |= {"mm10": "mm10", "grcm38": "mm10", "mm39": "mm39", "grcm39": "mm39"}
_BUILD_BY_CHR1 = {249_250_621: "hg19", 248_956_422: "hg38", 195_471_971: "mm10", 195_154_279: "mm39"}
_COMPLEMENT = str.maketrans("ACGTRYKMBVDH", "TGCAYRMKVBHD")


def _indexed(path: Path) -> Any:
    """The index goes to the cache, since genomes often lie in read-only folders."""
    from pyfaidx import Fasta, FastaIndexingError, UnsupportedCompressionFormat

    state = path.stat()
    name = hashlib.sha256(repr((path.resolve(), state.st_size, state.st_mtime_ns)).encode()).hexdigest()[:24]
    index, blocks = (cache_folder("indexes") / f"{name}.{suffix}" for suffix in ("fai", "gzi"))
    try:
        if not index.is_file():
            with atomic_file(index) as partial:
                Fasta(path, indexname=partial, gzi_indexname=blocks).close()
        return Fasta(path, indexname=index, gzi_indexname=blocks, as_raw=True, rebuild=False)
    except (FastaIndexingError, UnsupportedCompressionFormat, ValueError, KeyError) as error:
        raise InputError(
            f"{path} cannot be indexed ({first_line(error)}). Give a plain or bgzip FASTA file."
        ) from error


def _record(genome: Any, name: str) -> Any:
    spellings = (name, name.removeprefix("chr"), f"chr{name}")
    return next((genome[spelling] for spelling in spellings if spelling in genome), None)


def _padded(record: Any, start: int, end: int) -> str:
    inside = record[max(start, 0) : min(end, len(record))]
    return "N" * max(-start, 0) + inside.upper() + "N" * max(end - len(record), 0)


def inputs(path: Path, build: str, items: Table) -> tuple[pa.Array, str]:
    """Each item's sequence, read by indexed access, and a note on how its length relates to its distance.

    Coordinates count from 0, and ends are exclusive.
    """
    from scipy.stats import spearmanr

    places = [items.numbers(column) for column in ("element_start", "element_end", "tss", "gene_start")]
    if (wrong := ~((np.min(places, axis=0) >= 0) & (places[0] <= places[1]))).any():
        items.refuse(
            "element_start", int(wrong.argmax()), "is in a row whose coordinates are missing or reversed. Correct it"
        )
    rows = list(
        zip(
            items.text("chrom", required=True).to_pylist(), *(each.astype(int).tolist() for each in places), strict=True
        )
    )
    sequences = []
    with _indexed(path) as genome:
        first = _record(genome, "chr1")
        if first is not None and (found := _BUILD_BY_CHR1.get(len(first), build)) != build:
            raise InputError(
                f"{path} is {found}, by the length of chr1, and the coordinates are {build}. Give that build."
            )
        for row, (chromosome, start, end, tss, gene_start) in enumerate(tracked(rows, "Joining sequences")):
            if (record := _record(genome, chromosome)) is None or max(end, tss + 1) > len(record):
                items.refuse("chrom", row, f"is not in {path}, or is too short there. Give the {build} genome")
            spans = sorted(
                [(start - ELEMENT_FLANK, end + ELEMENT_FLANK), (tss - PROMOTER_FLANK, tss + PROMOTER_FLANK + 1)],
                key=lambda span: span[0],
            )
            text = ("N" * SPACER).join(_padded(record, *span) for span in spans)
            sequences.append(text.translate(_COMPLEMENT)[::-1] if gene_start > end else text)
    lengths, distances = np.array(list(map(len, sequences))), items.numbers("distance")
    note = "All inputs have one length, or all pairs one distance, so length cannot reveal distance."
    if np.ptp(lengths) and np.ptp(distances):
        note = (
            f"The inputs' length has a Spearman correlation of {spearmanr(lengths, distances).statistic:.3f} "
            "with distance."
        )
    return pa.array(sequences, pa.large_string()), note
