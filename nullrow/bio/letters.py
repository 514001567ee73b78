"""Alphabets, and what can be counted in a sequence."""

import os
import re
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.errors import InputError
from nullrow.io.alignments import fasta_records
from nullrow.io.reading import read_text
from nullrow.paths import is_file, user_path
from nullrow.stats.compiling import compiled
from nullrow.stats.hashing import text_bytes

Molecule = Literal["protein", "dna", "rna"]
AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
NUCLEOTIDES = "ACGT"
CHAIN_BREAK = ":"
VALID_SEQUENCE = r"^[A-Z*:.-]+$"


def alphabet(molecule: Molecule) -> str:
    return AMINO_ACIDS if molecule == "protein" else NUCLEOTIDES


def tidy(sequences: pa.Array) -> pa.Array:
    return pc.ascii_upper(pc.replace_substring_regex(sequences.cast(pa.large_string()), r"\s+", ""))


def without_final_stop(sequences: pa.Array, wild_type: str | None) -> pa.Array:
    """A final `*` only ends a protein. Where it stands in place of the wild type's last residue, it is a mutation.

    >>> without_final_stop(pa.array(["MKT*", "MK*", "M*T"]), "MKT").to_pylist()
    ['MKT', 'MK*', 'M*T']
    """
    ends = pc.and_(pc.ends_with(sequences, "*"), pc.not_equal(pc.binary_length(sequences), len(wild_type or "*")))
    return pc.if_else(ends, pc.utf8_slice_codeunits(sequences, 0, -1), sequences)


def canonical(sequences: pa.Array, molecule: Molecule | None) -> pa.Array:
    """Upper case, and T for U in nucleic acids: the one spelling that models and controls see."""
    upper = pc.ascii_upper(sequences.cast(pa.large_string()))
    return pc.replace_substring(upper, "U", "T") if molecule in ("dna", "rna") else upper


@compiled()
def _count(data: np.ndarray, offsets: np.ndarray, column: np.ndarray, width: int) -> np.ndarray:
    counts = np.zeros((len(offsets) - 1, width), np.int32)
    for item in range(len(counts)):
        for at in range(offsets[item], offsets[item + 1]):
            counts[item, column[data[at]]] += 1
    return counts


def letter_counts(sequences: pa.Array, letters: str) -> np.ndarray:
    """A row a sequence: the count of each letter, then of all others. Chain breaks are not counted.

    >>> letter_counts(pa.array(["AAC:N"]), "AC").tolist()
    [[2, 1, 1]]
    """
    column = np.full(256, len(letters))
    column[list(letters.encode())] = range(len(letters))
    column[ord(CHAIN_BREAK)] = len(letters) + 1
    return _count(*text_bytes(sequences), column, len(letters) + 2)[:, :-1]


def lengths(sequences: pa.Array) -> np.ndarray:
    return letter_counts(sequences, "")[:, 0]


def gc_share(sequences: pa.Array) -> np.ndarray:
    counts = letter_counts(sequences, "GC")
    return counts[:, :2].sum(axis=1) / np.maximum(counts.sum(axis=1), 1)


def guess_molecule(sequences: pa.Array) -> Molecule:
    counts = letter_counts(sequences, "TUACGN").sum(axis=0)
    if counts[-1] > 0.05 * counts.sum():
        return "protein"
    return "rna" if counts[1] > counts[0] else "dna"


def read_wild_type(path: Path) -> str:
    """The one sequence of a FASTA file."""
    text = read_text(path)
    records = fasta_records(text if ">" in text else f">\n{text}")
    if len(records) != 1:
        raise InputError(f"{path} holds {len(records)} sequences. Give a FASTA file with the wild type alone.")
    sequence = records[0][1].removesuffix("*")
    if not sequence:
        raise InputError(f"{path} holds no sequence. Give a FASTA file with the wild type.")
    for position, letter in enumerate(sequence, 1):
        if not "A" <= letter <= "Z":
            raise InputError(
                f"{path} has {letter!r} at position {position}. Give the wild type in letters, without gaps."
            )
    return sequence


def wild_type_from(given: str | os.PathLike[str]) -> str:
    """From a FASTA file, or the letters themselves."""
    if isinstance(given, str) and re.fullmatch(r"[A-Z]+\*?", given) and not is_file(given):
        return given.removesuffix("*")
    return read_wild_type(user_path(given))
