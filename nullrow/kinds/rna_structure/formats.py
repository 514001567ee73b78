"""This module reads a user's RNA structures from dot-bracket, Stockholm, bpseq or ct files, or from a table."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nullrow.errors import InputError, Unscorable, counted
from nullrow.io.alignments import Alignment, is_stockholm, read_alignments
from nullrow.io.reading import read_text, without_compression
from nullrow.io.tables import read_table, stem
from nullrow.kinds.rna_structure.structures import BASES, UNPAIRED, as_rna, dot_bracket, impossible_pairs, partners_of

_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx", ".jsonl")
_DOT_BRACKET_SUFFIXES = (".dbn", ".db", ".dot", ".fold", ".vienna")
_STOCKHOLM_SUFFIXES = (".sto", ".stk", ".stockholm", ".seed", ".seed.txt")
SUFFIXES = (*_DOT_BRACKET_SUFFIXES, *_STOCKHOLM_SUFFIXES, ".bpseq", ".ct", *_TABLE_SUFFIXES)
_ENERGY = re.compile(r"\s+[(\[{]?\s*[-+]?\d.*$")
"""This matches the free energy that folding programs write after a structure, on the same line."""
_ENSEMBLE = re.compile(r"\s[\[{]\s*[-+]?\d[^\]}]*[\]}]$|^frequency of mfe structure")
"""This matches the lines that `RNAfold -p` writes after the structure of minimum energy."""
_CT_ROW = re.compile(r"\s*(\d+)\s+([A-Za-z])\s+\d+\s+\d+\s+(\d+)\s+-?\d+(\s.*)?$")
_BPSEQ_ROW = re.compile(r"\s*(\d+)\s+([A-Za-z])\s+(\d+)\s*$")
"""In both of these formats, the three groups are a base's position, its letter and its partner's position."""
_LIKE_A_ROW = re.compile(r"\s*\d+\s+\S\s")


class StructureRecord(NamedTuple):
    """This is a named RNA sequence with its secondary structure in bracket notation."""

    name: str
    sequence: str
    structure: str
    origin: str = ""
    """If the record comes from an alignment, this is the name of the member that represents it."""


def read_structures(path: Path) -> list[StructureRecord]:
    """Return the structures in a file. A table is recognised by its suffix, and the other formats by their content."""
    if without_compression(path.name).lower().endswith(_TABLE_SUFFIXES):
        return _read_table(path)
    file = str(path)
    try:
        records = _parse_text(read_text(path), file, default_name=stem(path))
    except Unscorable as why:
        raise InputError(f"{file}: {why}. Correct the structure.") from why
    if not records:
        raise InputError(f"{file} holds no structure. Give a dot-bracket, Stockholm, bpseq or ct file, or a table.")
    return records


def _read_table(path: Path) -> list[StructureRecord]:
    headers_by_field = ("item_id", "id", "name"), ("sequence",), ("structure", "dot_bracket")
    table = read_table(path, [header for headers in headers_by_field for header in headers])
    columns = [table.text(table.require(*headers), required=True).to_pylist() for headers in headers_by_field]
    return [
        StructureRecord(name, as_rna(sequence), structure) for name, sequence, structure in zip(*columns, strict=True)
    ]


def _parse_text(text: str, file: str, default_name: str) -> list[StructureRecord]:
    """Recognise the format of a file's text, and return its structures."""
    if is_stockholm(text):
        return [_best_member(alignment, file) for alignment in read_alignments(text, file, default_name)]
    lines = text.splitlines()
    for row_pattern in (_CT_ROW, _BPSEQ_ROW):
        if any(row_pattern.match(line) for line in lines):
            return list(_parse_numbered(lines, row_pattern, file, default_name))
    return list(_parse_dot_bracket(lines, file, default_name))


def _is_letters(line: str) -> bool:
    return line.isascii() and line.isalpha()


def _starts_record(line: str, sequence: str, structure: str) -> bool:
    """Return whether a line of a dot-bracket file starts a new record, given the record that was read so far."""
    if line.startswith(">"):
        # A wrapped structure can have a closing ">" at the start of a line.
        continues_structure = len(structure) < len(sequence) and set(line) <= set("<>.()[]{}")
        return not continues_structure
    return _is_letters(line) and 0 < len(sequence) <= len(structure)


def _parse_dot_bracket(lines: list[str], file: str, default_name: str) -> Iterator[StructureRecord]:
    """Yield records of an optional `>name`, a sequence and a structure. The last two may be wrapped over lines."""
    name = default_name
    sequence = structure = ""
    first_line_number = 1
    # The empty line that is added at the end closes the last record.
    for number, line in enumerate([*map(str.strip, lines), ""], 1):
        if number > len(lines) or _starts_record(line, sequence, structure):
            if sequence and not structure:
                raise InputError(
                    f"{file}, line {first_line_number}: {name} has no structure. Add a line of dots and brackets."
                )
            if sequence:
                yield StructureRecord(name, as_rna(sequence), structure)
            title_words = line[1:].split() if line.startswith(">") else []
            name = title_words[0] if title_words else default_name
            sequence = line if _is_letters(line) else ""
            structure = ""
            first_line_number = number
        elif _is_letters(line) and not structure:
            sequence += line
        elif 0 < len(sequence) <= len(structure) and _ENSEMBLE.search(line):
            continue
        elif line and not line.startswith("#"):
            if not sequence:
                raise InputError(
                    f"{file}, line {number}: {line[:40]!r} is not a sequence. Give a dot-bracket, Stockholm, bpseq or "
                    "ct file."
                )
            if len(structure) >= len(sequence):
                raise InputError(f"{file}, line {number}: {name} has a second structure. Keep one for each sequence.")
            structure += _ENERGY.sub("", line)


class _BaseRow(NamedTuple):
    """A bpseq or ct file has one such row for each base."""

    line_number: int
    base: str
    partner: int
    """This counts from 0, so the file's 0 for no partner becomes `UNPAIRED`."""


def _parse_numbered(lines: list[str], row_pattern: re.Pattern[str], file: str, name: str) -> Iterator[StructureRecord]:
    """Yield the structures of a bpseq or ct file. If there are several, their names are numbered."""
    records = _group_base_rows(lines, row_pattern, file)
    for record_number, rows in enumerate(records, 1):
        _check_partners(rows, file)
        yield StructureRecord(
            name=name if len(records) == 1 else f"{name}_{record_number}",
            sequence=as_rna("".join(row.base for row in rows)),
            structure=dot_bracket(np.array([row.partner for row in rows])),
        )


def _group_base_rows(lines: list[str], row_pattern: re.Pattern[str], file: str) -> list[list[_BaseRow]]:
    """Return the rows of each structure. A position of 1 starts a new one, and lines that are not rows are headers."""
    records: list[list[_BaseRow]] = []
    for number, line in enumerate(lines, 1):
        if match := row_pattern.match(line):
            position = int(match[1])
            if position == 1 or not records:
                records.append([])
            rows = records[-1]
            if position != len(rows) + 1:
                raise InputError(
                    f"{file}, line {number}: position {match[1]} follows {len(rows)}. Number the bases from 1, "
                    "without gaps."
                )
            rows.append(_BaseRow(line_number=number, base=match[2], partner=int(match[3]) - 1))
        elif records and _LIKE_A_ROW.match(line + " "):
            raise InputError(f"{file}, line {number}: {line.strip()[:40]!r} is not a whole row. Correct it.")
    return records


def _check_partners(rows: list[_BaseRow], file: str) -> None:
    """Refuse a base whose partner is itself, does not exist, or does not have it as its own partner."""
    for position, (line_number, _, partner) in enumerate(rows):
        if partner == UNPAIRED:
            continue
        if partner == position or partner >= len(rows) or rows[partner].partner != position:
            raise InputError(
                f"{file}, line {line_number}: position {position + 1} names {partner + 1} as its partner, which does "
                "not name it back. Correct the pair, or get a whole copy of the file."
            )


def _best_member(alignment: Alignment, file: str) -> StructureRecord:
    """Return the member of an alignment that fits its structure best.

    Relatives are not independent tests, so one member stands for all. Members of only A, C, G and U come first. Among
    them, each pair counts in a member's favour, unless its bases cannot pair, in which case it counts against it.
    """
    candidates = []
    for name, row in zip(alignment.names, alignment.rows, strict=True):
        structure = alignment.structures.get(name, "")
        if len(structure) != len(row) and alignment.consensus_structure:
            structure = alignment.consensus_structure
        if not structure:
            continue
        if len(structure) != len(row):
            raise InputError(
                f"{file}, alignment {alignment.name}: the structure has {counted(len(structure), 'column')}, but the "
                f"sequences have {len(row):,}. Correct the SS_cons line."
            )
        sequence, partners = _without_gaps(row, structure)
        has_unknown_bases = not set(sequence) <= set(BASES)
        n_pairs = int((partners != UNPAIRED).sum()) // 2
        misfit = 2 * len(impossible_pairs(sequence, partners)) - n_pairs
        member = StructureRecord(alignment.name, sequence, dot_bracket(partners), origin=name)
        candidates.append((has_unknown_bases, misfit, member))
    if not candidates:
        raise InputError(f"{file}, alignment {alignment.name} has no structure. Add a '#=GC SS_cons' line.")
    _, _, best = min(candidates)
    return best


def _without_gaps(row: str, structure: str) -> tuple[str, np.ndarray]:
    """Return an aligned row's sequence and partners without its gaps. A base that pairs with a gap becomes unpaired."""
    partner_columns = partners_of(structure)
    has_base = np.array([letter != "-" for letter in row])
    position_of_column = np.cumsum(has_base) - 1
    has_partner = (partner_columns != UNPAIRED) & has_base[partner_columns]
    partners = np.where(has_partner, position_of_column[partner_columns], UNPAIRED)
    return as_rna(row.replace("-", "")), partners[has_base]
