"""Defines the alphabets, cleans and counts the letters of sequences, and reads a wild type."""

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
    """Return the standard letters of a molecule. RNA is written with T, like DNA."""
    return AMINO_ACIDS if molecule == "protein" else NUCLEOTIDES


def tidy(sequences: pa.Array) -> pa.Array:
    """Return the sequences in upper case and without white space."""
    return pc.ascii_upper(pc.replace_substring_regex(sequences.cast(pa.large_string()), r"\s+", ""))


def without_final_stop(sequences: pa.Array, wild_type: str | None) -> pa.Array:
    """Remove a final `*`, which only marks the end of a protein.

    If the `*` stands in place of the wild type's last residue, it is a mutation, and is kept.

    >>> without_final_stop(pa.array(["MKT*", "MK*", "M*T"]), "MKT").to_pylist()
    ['MKT', 'MK*', 'M*T']
    """
    has_final_stop = pc.and_(
        pc.ends_with(sequences, "*"), pc.not_equal(pc.binary_length(sequences), len(wild_type or "*"))
    )
    return pc.if_else(has_final_stop, pc.utf8_slice_codeunits(sequences, 0, -1), sequences)


def canonical(sequences: pa.Array, molecule: Molecule | None) -> pa.Array:
    """Return the spelling that models and controls see: upper case, with T for U in nucleic acids."""
    upper = pc.ascii_upper(sequences.cast(pa.large_string()))
    return pc.replace_substring(upper, "U", "T") if molecule in ("dna", "rna") else upper


@compiled()
def _count_letters(data: np.ndarray, offsets: np.ndarray, column_of_byte: np.ndarray, width: int) -> np.ndarray:
    counts = np.zeros((len(offsets) - 1, width), np.int32)
    for item in range(len(counts)):
        for at in range(offsets[item], offsets[item + 1]):
            counts[item, column_of_byte[data[at]]] += 1
    return counts


def letter_counts(sequences: pa.Array, letters: str) -> np.ndarray:
    """Return a row for each sequence, with the count of each given letter and then the count of all others.

    Chain breaks are not counted.

    >>> letter_counts(pa.array(["AAC:N"]), "AC").tolist()
    [[2, 1, 1]]
    """
    column_of_byte = np.full(256, len(letters))
    column_of_byte[list(letters.encode())] = range(len(letters))
    column_of_byte[ord(CHAIN_BREAK)] = len(letters) + 1
    return _count_letters(*text_bytes(sequences), column_of_byte, len(letters) + 2)[:, :-1]


def lengths(sequences: pa.Array) -> np.ndarray:
    """Return the length of each sequence, not counting chain breaks."""
    return letter_counts(sequences, "")[:, 0]


def gc_share(sequences: pa.Array) -> np.ndarray:
    """Return the share of each sequence's letters that are G or C."""
    counts = letter_counts(sequences, "GC")
    return counts[:, :2].sum(axis=1) / np.maximum(counts.sum(axis=1), 1)


def guess_molecule(sequences: pa.Array) -> Molecule:
    """Guess protein if over 5% of the letters are not nucleotides; otherwise RNA if U outnumbers T, and else DNA."""
    counts = letter_counts(sequences, "TUACGN").sum(axis=0)
    n_t, n_u, n_other = counts[0], counts[1], counts[-1]
    if n_other > 0.05 * counts.sum():
        return "protein"
    return "rna" if n_u > n_t else "dna"


def read_wild_type(path: Path) -> str:
    """Read a file that holds one sequence, with or without a FASTA header."""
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
    """Return the wild type, given either the path of a FASTA file or the sequence itself in capitals."""
    if isinstance(given, str) and re.fullmatch(r"[A-Z]+\*?", given) and not is_file(given):
        return given.removesuffix("*")
    return read_wild_type(user_path(given))
