"""A user's structures, from dot-bracket, Stockholm, bpseq or ct files, or a table."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nullrow.errors import InputError, Unscorable
from nullrow.io.alignments import Alignment, is_stockholm, read_alignments
from nullrow.io.reading import read_text, without_compression
from nullrow.io.tables import read_table, stem
from nullrow.kinds.rna_structure.structures import BASES, UNPAIRED, as_rna, dot_bracket, impossible_pairs, partners_of

_TABLES = (".csv", ".tsv", ".parquet", ".xlsx", ".jsonl")
_DOT_BRACKET = (".dbn", ".db", ".dot", ".fold", ".vienna")
SUFFIXES = (*_DOT_BRACKET, ".sto", ".stk", ".stockholm", ".seed", ".seed.txt", ".bpseq", ".ct", *_TABLES)
_ENERGY = re.compile(r"\s+[(\[{]?\s*[-+]?\d.*$")
_ENSEMBLE = re.compile(r"\s[\[{]\s*[-+]?\d[^\]}]*[\]}]$|^frequency of mfe structure")
"""The lines that `RNAfold -p` writes after the structure of minimum energy."""
_CT_ROW = re.compile(r"\s*(\d+)\s+([A-Za-z])\s+\d+\s+\d+\s+(\d+)\s+-?\d+(\s.*)?$")
_BPSEQ_ROW = re.compile(r"\s*(\d+)\s+([A-Za-z])\s+(\d+)\s*$")
_LIKE_A_ROW = re.compile(r"\s*\d+\s+\S\s")


class Annotated(NamedTuple):
    name: str
    sequence: str
    structure: str
    origin: str = ""
    """For an alignment, the member that stands for it."""


def read_structures(path: Path) -> list[Annotated]:
    """The format is known by content, except for tables."""
    if without_compression(path.name).lower().endswith(_TABLES):
        return _table(path)
    text, file = read_text(path), str(path)
    lines = text.splitlines()
    try:
        if is_stockholm(text):
            found = [_representative(each, file) for each in read_alignments(text, file, stem(path))]
        elif row := next((row for row in (_CT_ROW, _BPSEQ_ROW) if any(map(row.match, lines))), None):
            found = list(_numbered(lines, row, file, stem(path)))
        else:
            found = list(_dot_bracket(lines, file, stem(path)))
    except Unscorable as why:
        raise InputError(f"{file}: {why}. Correct the structure.") from why
    if not found:
        raise InputError(f"{file} holds no structure. Give dot-bracket, Stockholm, bpseq or ct, or a table.")
    return found


def _table(path: Path) -> list[Annotated]:
    headers = ("item_id", "id", "name"), ("sequence",), ("structure", "dot_bracket")
    table = read_table(path, [header for names in headers for header in names])
    columns = (table.text(table.require(*names), required=True).to_pylist() for names in headers)
    return [Annotated(name, as_rna(sequence), structure) for name, sequence, structure in zip(*columns, strict=True)]


def _dot_bracket(lines: list[str], file: str, default_name: str) -> Iterator[Annotated]:
    """An optional `>name`, then the sequence and the structure, each of which may be wrapped."""
    name, sequence, structure, start = default_name, "", "", 1
    for number, line in enumerate([*map(str.strip, lines), ">"], 1):
        letters = line.isascii() and line.isalpha()
        if line.startswith(">") and not (sequence and len(structure) < len(sequence) and set(line) <= set("<>.()[]{}")):
            is_next = True
        else:
            is_next = letters and 0 < len(sequence) <= len(structure)
        if is_next or number > len(lines):
            if sequence and not structure:
                raise InputError(f"{file}, line {start}: {name} has no structure. Add a line of dots and brackets.")
            if sequence:
                yield Annotated(name, as_rna(sequence), structure)
            name = next(iter(line[1:].split()), default_name) if line.startswith(">") else default_name
            sequence, structure, start = line if letters else "", "", number
        elif letters and not structure:
            sequence += line
        elif 0 < len(sequence) <= len(structure) and _ENSEMBLE.search(line):
            continue
        elif line and not line.startswith("#"):
            if not sequence:
                raise InputError(
                    f"{file}, line {number}: {line[:40]!r} is not a sequence. Give dot-bracket, Stockholm, bpseq or ct."
                )
            if len(structure) >= len(sequence):
                raise InputError(f"{file}, line {number}: {name} has a second structure. Keep one for each sequence.")
            structure += _ENERGY.sub("", line)


def _numbered(lines: list[str], row: re.Pattern[str], file: str, name: str) -> Iterator[Annotated]:
    """bpseq and ct: a line for each base. Other lines are headers, and a position of 1 starts a new structure."""
    records: list[list[tuple[int, str, int]]] = []
    for number, line in enumerate(lines, 1):
        if found := row.match(line):
            records += [[]] if int(found[1]) == 1 or not records else []
            if int(found[1]) != len(records[-1]) + 1:
                raise InputError(
                    f"{file}, line {number}: position {found[1]} follows {len(records[-1])}. Number the bases from 1."
                )
            records[-1].append((number, found[2], int(found[3]) - 1))
        elif records and _LIKE_A_ROW.match(line + " "):
            raise InputError(f"{file}, line {number}: {line.strip()[:40]!r} is not a whole row. Correct it.")
    for count, record in enumerate(records, 1):
        numbers, bases, partners = zip(*record, strict=True)
        for at, partner in enumerate(partners):
            if partner != UNPAIRED and (partner == at or partner >= len(partners) or partners[partner] != at):
                raise InputError(
                    f"{file}, line {numbers[at]}: position {at + 1} names {partner + 1} as its partner, which does "
                    "not name it back. Correct the pair, or get a whole copy of the file."
                )
        title = name if len(records) == 1 else f"{name}_{count}"
        yield Annotated(title, as_rna("".join(bases)), dot_bracket(np.array(partners)))


def _representative(alignment: Alignment, file: str) -> Annotated:
    """Relatives are no independent tests, so one member stands for all: the one that fits its structure best."""
    candidates = []
    for name, row in zip(alignment.names, alignment.rows, strict=True):
        marks = alignment.structures.get(name, "")
        marks = marks if len(marks) == len(row) else alignment.consensus_structure or marks
        if marks and len(marks) != len(row):
            raise InputError(
                f"{file}, alignment {alignment.name}: the structure has {len(marks):,} columns, and the sequences "
                f"{len(row):,}. Correct the SS_cons line."
            )
        if marks:
            columns, filled = partners_of(marks), np.array([letter != "-" for letter in row])
            partners = np.where((columns != UNPAIRED) & filled[columns], np.cumsum(filled)[columns] - 1, UNPAIRED)
            sequence, partners = as_rna(row.replace("-", "")), partners[filled]
            wrong = len(impossible_pairs(sequence, partners))
            fit = not set(sequence) <= set(BASES), 2 * wrong - int((partners != UNPAIRED).sum()) // 2
            candidates.append((fit, Annotated(alignment.name, sequence, dot_bracket(partners), name)))
    if not candidates:
        raise InputError(f"{file}, alignment {alignment.name} has no structure. Add a '#=GC SS_cons' line.")
    return min(candidates)[1]
