"""This module reads multiple sequence alignments from Stockholm, aligned FASTA and a3m files.

Biopython's alignment reader is not used, because it refuses repeated names, which Rfam has.
"""

import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from nullrow.errors import InputError, counted

GAPS = ".-_~"
_FASTA_START = re.compile(r"(?:\s|#[^\r\n]*)*+(?=>)")
_NOT_SEQUENCES = ("ss_pred", "ss_conf", "ss_dssp", "sa_dssp")
"""The records of an a3m file in which HHblits keeps structure annotations instead of sequences."""


@dataclass
class Alignment:
    """A multiple sequence alignment, with any secondary structures that its file gives."""

    name: str
    names: list[str] = field(default_factory=list)
    """The name of each sequence. Names may repeat."""
    rows: list[str] = field(default_factory=list)
    """The aligned sequences, in upper case and with `-` for every gap."""
    consensus_structure: str = ""
    structures: dict[str, str] = field(default_factory=dict)
    """The secondary structures of single sequences, by the sequence's name."""


def is_stockholm(text: str) -> bool:
    """Return whether the text starts with the header of a Stockholm alignment."""
    return text.lstrip()[:11].upper() == "# STOCKHOLM"


def read_alignments(text: str, file: str, default_name: str) -> list[Alignment]:
    """Return the alignments in a file's text. Only a Stockholm file can hold more than one.

    `file` names the file in messages. An alignment without a name of its own gets `default_name`.
    """
    if is_stockholm(text):
        found = list(_read_stockholm(text, file, default_name))
    elif start := _FASTA_START.match(text):
        found = [_read_fasta(text[start.end() :], default_name)]
    else:
        raise InputError(f"{file} starts with neither '# STOCKHOLM' nor '>'. Give Stockholm, aligned FASTA or a3m.")
    return [_check_and_normalise(alignment, file) for alignment in found]


def fasta_records(text: str) -> list[tuple[str, str]]:
    """Return the name (the first word of the title) and the upper-case sequence of each FASTA record."""
    return [(title, letters.upper()) for title, letters in _fasta_records_as_written(text)]


def _fasta_records_as_written(text: str) -> list[tuple[str, str]]:
    """Return each record's name and sequence, keeping the case of its letters."""
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    records = []
    for title, letters in SimpleFastaParser(io.StringIO(text.strip(), newline=None)):
        words = title.split()
        name = words[0] if words else ""
        records.append((name, "".join(letters.split())))
    return records


def _read_fasta(text: str, name: str) -> Alignment:
    """Read aligned FASTA or a3m. The insertions of an a3m file are dropped."""
    records = [(title, row) for title, row in _fasta_records_as_written(text) if title not in _NOT_SEQUENCES]
    names = [title or f"sequence_{number}" for number, (title, _) in enumerate(records, 1)]
    rows = [row for _, row in records]
    # In a3m, lower-case letters are insertions that belong to no column, so the rows differ in length.
    without_insertions = [re.sub("[a-z.]+", "", row) for row in rows]
    is_a3m = not _same_length(rows) and _same_length(without_insertions) and any(without_insertions)
    return Alignment(name, names, without_insertions if is_a3m else rows)


def _same_length(rows: list[str]) -> bool:
    return len({len(row) for row in rows}) <= 1


def _read_stockholm(text: str, file: str, default_name: str) -> Iterator[Alignment]:
    """Yield each alignment of a Stockholm file. Long sequences go on over several blocks, with blank lines between."""
    alignment: Alignment | None = None
    rows: dict[tuple[str, int], str] = {}
    seen_in_block: Counter[str] = Counter()
    for number, line in enumerate(text.splitlines(), 1):
        words = line.split()
        if not words:
            seen_in_block.clear()
        elif is_stockholm(line):
            if alignment is not None:
                raise InputError(
                    f"{file}, line {number}: a new alignment starts before the previous one has ended. "
                    "End each alignment with a line '//'."
                )
            alignment = Alignment(default_name)
            rows = {}
            seen_in_block.clear()
        elif alignment is None:
            if not line.lstrip().startswith("#"):
                raise InputError(f"{file}, line {number}: text follows '//'. Start each alignment with '# STOCKHOLM'.")
        elif words[0] == "//":
            alignment.names = [name for name, _ in rows]
            alignment.rows = list(rows.values())
            yield alignment
            alignment = None
        elif words[0].startswith("#"):
            _add_annotation(alignment, words)
        elif len(words) == 2:
            name, letters = words
            # A name that is repeated inside one block is another sequence, not the rest of the first.
            key = name, seen_in_block[name]
            rows[key] = rows.get(key, "") + letters
            seen_in_block[name] += 1
        else:
            raise InputError(f"{file}, line {number}: {line.strip()[:40]!r} is not a name and a sequence. Correct it.")
    if alignment is not None:
        raise InputError(f"{file} does not end with '//', so it may be cut short. Get a fresh copy, or add that line.")


def _add_annotation(alignment: Alignment, words: list[str]) -> None:
    """Store the name or the structure that a Stockholm line starting with `#` gives. Ignore other annotations."""
    match words:
        case ["#=GF", "ID", name, *_]:
            alignment.name = name
        case ["#=GC", "SS_cons", marks]:
            alignment.consensus_structure += marks
        case ["#=GR", name, "SS", marks]:
            alignment.structures[name] = alignment.structures.get(name, "") + marks


def _check_and_normalise(alignment: Alignment, file: str) -> Alignment:
    """Refuse rows of unequal length or with stray characters, then write them in upper case with `-` for gaps."""
    place = f"{file}, alignment {alignment.name}"
    if not any(alignment.rows):
        raise InputError(f"{place} holds no sequences. Remove it.")
    width = Counter(map(len, alignment.rows)).most_common(1)[0][0]
    to_dashes = str.maketrans(GAPS, "-" * len(GAPS))
    for name, row in zip(alignment.names, alignment.rows, strict=True):
        if len(row) != width:
            raise InputError(
                f"{place}: {name} has {counted(len(row), 'column')}, and others have {width:,}. Align the sequences."
            )
        for letter in set(row) - set(GAPS) - {"*"}:
            if not (letter.isascii() and letter.isalpha()):
                raise InputError(f"{place}: {name} holds {letter!r}, which is neither a letter nor a gap. Correct it.")
    alignment.rows = [row.upper().translate(to_dashes) for row in alignment.rows]
    return alignment
