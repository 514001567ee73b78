"""Multiple alignments, from Stockholm, aligned FASTA or a3m.

Biopython's reader refuses repeated names, which Rfam has.
"""

import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from nullrow.errors import InputError

GAPS = ".-_~"
_FASTA_START = re.compile(r"(?:\s|#[^\r\n]*)*+(?=>)")
_NOT_SEQUENCES = ("ss_pred", "ss_conf", "ss_dssp", "sa_dssp")
"""Records in which HHblits keeps predictions for an a3m file."""


@dataclass
class Alignment:
    name: str
    names: list[str] = field(default_factory=list)
    rows: list[str] = field(default_factory=list)
    """In upper case, with `-` for every gap."""
    consensus_structure: str = ""
    structures: dict[str, str] = field(default_factory=dict)
    """Of single members, by name."""


def is_stockholm(text: str) -> bool:
    return text.lstrip()[:11].upper() == "# STOCKHOLM"


def read_alignments(text: str, file: str, default_name: str) -> list[Alignment]:
    if is_stockholm(text):
        found = list(_stockholm(text, file, default_name))
    elif start := _FASTA_START.match(text):
        found = [_fasta(text[start.end() :], default_name)]
    else:
        raise InputError(f"{file} starts with neither '# STOCKHOLM' nor '>'. Give Stockholm, aligned FASTA or a3m.")
    return [_checked(alignment, file) for alignment in found]


def fasta_records(text: str) -> list[tuple[str, str]]:
    """The first word of each title, and the letters in upper case."""
    return [(title, letters.upper()) for title, letters in _records(text)]


def _records(text: str) -> list[tuple[str, str]]:
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    records = SimpleFastaParser(io.StringIO(text.strip(), newline=None))
    return [(next(iter(title.split()), ""), "".join(letters.split())) for title, letters in records]


def _fasta(text: str, name: str) -> Alignment:
    records = [record for record in _records(text) if record[0] not in _NOT_SEQUENCES]
    names = [title or f"sequence_{number}" for number, (title, _) in enumerate(records, 1)]
    rows = [row for _, row in records]
    # In a3m, lower-case letters are insertions that belong to no column, so the rows differ in length.
    in_columns = [re.sub("[a-z.]+", "", row) for row in rows]
    is_a3m = len(set(map(len, rows))) > 1 and len(set(map(len, in_columns))) == 1 and any(in_columns)
    return Alignment(name, names, in_columns if is_a3m else rows)


def _stockholm(text: str, file: str, default_name: str) -> Iterator[Alignment]:
    alignment: Alignment | None = None
    rows: dict[tuple[str, int], str] = {}
    in_block: Counter[str] = Counter()
    for number, line in enumerate(text.splitlines(), 1):
        words = line.split()
        if not words:
            in_block.clear()
        elif is_stockholm(line):
            if alignment is not None:
                raise InputError(f"{file}, line {number}: an alignment starts before the last one's '//'. Add it.")
            alignment, rows = Alignment(default_name), {}
            in_block.clear()
        elif alignment is None:
            if not line.lstrip().startswith("#"):
                raise InputError(f"{file}, line {number}: text follows '//'. Start each alignment with '# STOCKHOLM'.")
        elif words[0] == "//":
            alignment.names, alignment.rows = [name for name, _ in rows], list(rows.values())
            yield alignment
            alignment = None
        elif words[0].startswith("#"):
            _annotate(alignment, words)
        elif len(words) == 2:
            # A name that is repeated inside one block is another sequence, not the rest of the first.
            key = words[0], in_block[words[0]]
            rows[key] = rows.get(key, "") + words[1]
            in_block[words[0]] += 1
        else:
            raise InputError(f"{file}, line {number}: {line.strip()[:40]!r} is not a name and a sequence. Correct it.")
    if alignment is not None:
        raise InputError(f"{file} does not end with '//', so it may be cut short. Get a fresh copy, or add that line.")


def _annotate(alignment: Alignment, words: list[str]) -> None:
    match words:
        case ["#=GF", "ID", name, *_]:
            alignment.name = name
        case ["#=GC", "SS_cons", marks]:
            alignment.consensus_structure += marks
        case ["#=GR", name, "SS", marks]:
            alignment.structures[name] = alignment.structures.get(name, "") + marks


def _checked(alignment: Alignment, file: str) -> Alignment:
    place = f"{file}, alignment {alignment.name}"
    if not any(alignment.rows):
        raise InputError(f"{place} holds no sequences. Remove it.")
    width = Counter(map(len, alignment.rows)).most_common(1)[0][0]
    to_dashes = str.maketrans(GAPS, "-" * len(GAPS))
    for name, row in zip(alignment.names, alignment.rows, strict=True):
        if len(row) != width:
            raise InputError(f"{place}: {name} has {len(row):,} columns, and others {width:,}. Align the sequences.")
        for letter in set(row) - set(GAPS) - {"*"}:
            if not (letter.isascii() and letter.isalpha()):
                raise InputError(f"{place}: {name} holds {letter!r}, which is no letter and no gap. Correct it.")
    alignment.rows = [row.upper().translate(to_dashes) for row in alignment.rows]
    return alignment
