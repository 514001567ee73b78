"""This module builds a panel, the set of RNA families that a model is tested on, from sequences with structures."""

from collections.abc import Sequence
from typing import Any

from nullrow.bio.similarity import SequenceIndex
from nullrow.bio.splits import named_components
from nullrow.core.items import text_array
from nullrow.errors import InputError, Unscorable, counted, listing
from nullrow.kinds.rna_structure.formats import StructureRecord, read_structures
from nullrow.kinds.rna_structure.structures import RnaFamily, impossible_pairs, partners_of
from nullrow.tasks.building import BuiltConfig, distinct_names
from nullrow.tasks.sources import SourceFile

UNRELATED = (
    "The grade assumes that the sequences are unrelated. Members of one RNA family tend to pass or fail together, even "
    "when their sequences differ, so give only one member of each family."
)
_RELATED_IDENTITY = 0.8
"""Sequences with at least this identity are resampled together."""


def panel(families: Sequence[StructureRecord], notes: list[str], **columns: Any) -> BuiltConfig:
    """Return a task's config with one row for each family, and with any further `columns`."""
    names, sequences, structures, _ = map(list, zip(*families, strict=True))
    table = {"item_id": names, "sequence": sequences, "structure": structures, **columns}
    return BuiltConfig(table, "family", [*notes, *pairing_warning(families)])


def pairing_warning(families: Sequence[StructureRecord]) -> list[str]:
    """Return a list of one warning if any structure pairs bases that cannot pair, and an empty list otherwise."""
    affected = []
    for name, sequence, structure, _ in families:
        # A structure that cannot be read needs no warning here, because the report's coverage gives the reason.
        if len(sequence) != len(structure):
            continue
        try:
            impossible = impossible_pairs(sequence, partners_of(structure))
        except Unscorable:
            continue
        if impossible:
            first, second = impossible[0]
            example = f"{sequence[first]}{first + 1}-{sequence[second]}{second + 1}"
            affected.append((-len(impossible), f"{name} ({len(impossible)}, such as {example})"))
    if not affected:
        return []
    worst_first = [description for _, description in sorted(affected)]
    return [
        f"Warning: in {len(affected):,} of {counted(len(families), 'family', 'families')}, the structure has pairs "
        f"that are neither Watson-Crick nor G-U: {listing(worst_first, 3)}. Those pairs count as stems at rungs 1 and "
        "2, and are left out of rung 3."
    ]


def _is_untestable(record: StructureRecord) -> bool:
    try:
        RnaFamily.of(record.sequence, record.structure)
    except Unscorable:
        return True
    return False


def _one_for_each_sequence(records: list[StructureRecord]) -> list[StructureRecord]:
    """Keep one record of each sequence: a testable one if there is any, and among those the first by name."""
    ranked = sorted(records, key=lambda record: (_is_untestable(record), record))
    # Going backwards, a better record overwrites a worse one of the same sequence.
    by_sequence = {record.sequence: record for record in reversed(ranked)}
    return list(reversed(by_sequence.values()))


def own_panel(files: Sequence[SourceFile]) -> BuiltConfig:
    """Return a panel of the distinct sequences in a user's own files, with near-identical ones grouped."""
    if not files:
        raise InputError("No file of structures was found. Name a dot-bracket, Stockholm, bpseq or ct file.")
    records = [record for file in files for record in read_structures(file.path)]
    distinct = _one_for_each_sequence(records)
    new_names = distinct_names([family.name for family in distinct])
    families = [family._replace(name=name) for family, name in zip(distinct, new_names, strict=True)]

    notes = [UNRELATED]
    if n_repeats := len(records) - len(families):
        notes.append(
            f"Repeats of a sequence were left out ({n_repeats:,} in all). Each sequence keeps the first of its "
            "testable structures, in the order of their names."
        )
    if members := [f"{family.origin} for {family.name}" for family in families if family.origin]:
        notes.append(
            f"Each alignment is represented by the member that fits its structure best: {listing(members, 3)}."
        )
    clusters = SequenceIndex(text_array([family.sequence for family in families])).clusters(_RELATED_IDENTITY)
    n_groups = len(set(clusters))
    if n_groups < len(families):
        notes.append(
            f"Warning: the {len(families):,} sequences form {counted(n_groups, 'group')} of at least "
            f"{_RELATED_IDENTITY:.0%} identity. The intervals resample whole groups, but the grade counts each "
            "sequence."
        )
    names = text_array([family.name for family in families])
    return panel(families, notes, group=named_components([clusters], names))
