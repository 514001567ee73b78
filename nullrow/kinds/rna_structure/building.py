"""A panel of RNA families, from annotated sequences."""

from collections.abc import Sequence
from typing import Any

from nullrow.bio.similarity import Collection
from nullrow.bio.splits import named_components
from nullrow.core.items import text_array
from nullrow.errors import InputError, Unscorable, listing
from nullrow.kinds.rna_structure.formats import Annotated, read_structures
from nullrow.kinds.rna_structure.structures import RnaFamily, impossible_pairs, partners_of
from nullrow.tasks.building import BuiltConfig, distinct_names
from nullrow.tasks.sources import SourceFile

UNRELATED = (
    "The grade takes the sequences for unrelated. Members of one RNA family share their luck even where they look "
    "unlike, so give one of each."
)
_RELATED = 0.8


def panel(families: Sequence[Annotated], notes: list[str], **columns: Any) -> BuiltConfig:
    names, sequences, structures, _ = map(list, zip(*families, strict=True))
    table = {"item_id": names, "sequence": sequences, "structure": structures, **columns}
    return BuiltConfig(table, "family", [*notes, *pairing_warning(families)])


def pairing_warning(families: Sequence[Annotated]) -> list[str]:
    found = []
    for name, sequence, structure, _ in families:
        try:
            wrong = impossible_pairs(sequence, partners_of(structure)) if len(sequence) == len(structure) else []
        except Unscorable:
            continue  # The report gives the reason, as coverage.
        if wrong:
            first, second = wrong[0]
            example = f"{sequence[first]}{first + 1}-{sequence[second]}{second + 1}"
            found.append((-len(wrong), f"{name} ({len(wrong)}, such as {example})"))
    if not found:
        return []
    return [
        f"Warning: the annotations of {len(found):,} of {len(families):,} families pair bases that are neither "
        f"Watson-Crick nor G-U: {listing((text for _, text in sorted(found)), 3)}. They count as stems at rungs 1 and "
        "2, and are left out of rung 3."
    ]


def _is_faulty(record: Annotated) -> bool:
    try:
        RnaFamily.of(record.sequence, record.structure)
    except Unscorable:
        return True
    return False


def own_panel(files: Sequence[SourceFile]) -> BuiltConfig:
    if not files:
        raise InputError("No file of structures was found. Name a dot-bracket, Stockholm, bpseq or ct file.")
    read = sorted(
        (each for file in files for each in read_structures(file.path)), key=lambda each: (_is_faulty(each), each)
    )
    distinct = list({family.sequence: family for family in reversed(read)}.values())[::-1]
    renamed = distinct_names([family.name for family in distinct])
    families = [family._replace(name=name) for family, name in zip(distinct, renamed, strict=True)]
    notes = [UNRELATED]
    if copies := len(read) - len(families):
        notes.append(f"Repeats of a sequence were left out ({copies:,}); it keeps the first sound structure, by name.")
    if members := [f"{family.origin} for {family.name}" for family in families if family.origin]:
        notes.append(f"The member that fits its structure best stands for an alignment: {listing(members, 3)}.")
    names = text_array([family.name for family in families])
    clusters = Collection(text_array([family.sequence for family in families])).clusters(_RELATED)
    if (n_groups := len(set(clusters))) < len(families):
        notes.append(
            f"Warning: the {len(families):,} sequences form {n_groups:,} groups of at least {_RELATED:.0%} identity. "
            "Intervals resample those, but the grade counts each sequence."
        )
    return panel(families, notes, group=named_components([clusters], names))
