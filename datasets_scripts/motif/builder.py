"""This builder makes a task of aligned protein families: generated ones with planted motifs, or a user's own."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nullrow.builders import (
    Alignment,
    BuiltConfig,
    InputError,
    Recipe,
    SequenceIndex,
    SourceFile,
    SourceFinder,
    UserFiles,
    counted,
    distinct_names,
    letters,
    listing,
    profiles,
    read_alignments,
    read_text,
    splits,
    stem,
    text_array,
)

ROLES = ("alignment",)
SUFFIXES = (".sto", ".stk", ".stockholm", ".afa", ".a2m", ".a3m", ".fasta", ".fa")

# These describe the generated families.
N_FAMILIES = 5
N_SEQUENCES = 160
N_TRAINING = 120
LENGTH = 24
N_PLANTED = 5
PLANTED_PROBABILITY = 0.92
"""The probability that a position of the motif holds its planted residue."""
PERCENT_IN_PROTEINS = np.array([8, 1, 5, 7, 4, 7, 2, 6, 6, 10, 2, 4, 5, 4, 6, 7, 5, 7, 1, 3])
"""How common each amino acid is at the other positions, in the order of `letters.AMINO_ACIDS`."""

# These describe how a user's families are split.
RELATED_IDENTITY = 0.7
TEST_SHARE = 0.25
FEWEST_TRAINING = 5

Row = dict[str, Any]


class _UnusableFamily(Exception):
    """Raised for a family that must be left out. Its text is the reason."""


def recipe(finder: SourceFinder) -> Recipe:
    """Return the two configs: `synthetic` needs no files, and `alignment` takes the user's."""
    return Recipe({"synthetic": []}, own={"alignment": SUFFIXES})


def build(config: str, files: dict[str, SourceFile]) -> BuiltConfig:
    """Generate the synthetic families, or read the alignments that `--from` names."""
    if config == "alignment":
        return _from_alignments(list(files.values()))
    rows = [row for number in range(N_FAMILIES) for row in _generate_family(f"family_{number + 1}")]
    return BuiltConfig(_as_columns(rows), resampling_unit="sequence")


def build_own(given: UserFiles) -> BuiltConfig:
    """Build a config from the alignments that `--with alignment=FILE` names."""
    return _from_alignments(given.files("alignment", required=True, suffixes=SUFFIXES))


def _as_columns(rows: list[Row]) -> dict[str, list[Any]]:
    return {column: [row[column] for row in rows] for column in rows[0]}


def _family_rows(family: Alignment, split: Sequence[str], **further_columns: Sequence[Any]) -> list[Row]:
    """Return a row for each sequence of a family. Its conserved columns are found in the training sequences alone."""
    training = [aligned for aligned, side in zip(family.rows, split, strict=True) if side == splits.TRAIN]
    conserved = profiles.Profile(family.name, training).conserved
    return [
        {
            "item_id": f"{family.name}/{name}",
            "aligned": family.rows[index],
            "split": split[index],
            "family": family.name,
            "conserved": conserved,
            **{column: values[index] for column, values in further_columns.items()},
        }
        for index, name in enumerate(family.names)
    ]


def _generate_family(name: str) -> list[Row]:
    """Plant a random motif, and draw a family's sequences around it. The family's name seeds every draw."""
    n_letters = len(letters.AMINO_ACIDS)
    positions = np.argsort(profiles.draws(f"{name} places", LENGTH, seed=0))[:N_PLANTED]
    planted = (profiles.draws(f"{name} motif", N_PLANTED, seed=0) * n_letters).astype(int)
    weights = np.tile(PERCENT_IN_PROTEINS / 100, (LENGTH, 1))
    other_probability = (1 - PLANTED_PROBABILITY) / (n_letters - 1)
    weights[positions] = np.where(np.eye(n_letters)[planted], PLANTED_PROBABILITY, other_probability)
    motif = np.full(LENGTH, profiles.GAP)
    motif[positions] = [letters.AMINO_ACIDS[code] for code in planted]
    sequences = [
        profiles.sampled(weights, profiles.draws(f"{name} sequence {index}", LENGTH, seed=0))
        for index in range(N_SEQUENCES)
    ]
    split = [splits.TRAIN if index < N_TRAINING else splits.TEST for index in range(N_SEQUENCES)]
    names = [f"sequence_{index + 1}" for index in range(N_SEQUENCES)]
    return _family_rows(Alignment(name, names, sequences), split, planted=["".join(motif)] * N_SEQUENCES)


def _from_alignments(files: list[SourceFile]) -> BuiltConfig:
    """Make a family of each alignment in the files, and note those that cannot be used."""
    alignments: list[Alignment] = []
    for file in files:
        alignments += read_alignments(read_text(file.path), str(file.path), stem(file.path))
    family_names = distinct_names([alignment.name for alignment in alignments])
    rows = []
    left_out = []
    for name, alignment in zip(family_names, alignments, strict=True):
        try:
            rows += _split_family(_as_family(name, alignment))
        except _UnusableFamily as reason:
            left_out.append(f"{name} ({reason})")
    if not rows:
        raise InputError(
            f"No alignment can be used: {listing(left_out, 3) or 'none was found'}. Give a protein family."
        )
    notes = [
        "A pretrained model has probably seen public families. Sequences that are at least "
        f"{RELATED_IDENTITY:.0%} identical stay on one side of the split."
    ]
    if left_out:
        notes.append(f"Left out: {listing(left_out, 20)}.")
    return BuiltConfig(_as_columns(rows), resampling_unit="group of relatives", notes=notes)


def _as_family(name: str, alignment: Alignment) -> Alignment:
    """Return the alignment without its rows of only gaps, sorted, and with a distinct name for each sequence."""
    members = sorted(zip(alignment.names, alignment.rows, strict=True))
    members = [(member, aligned) for member, aligned in members if aligned.strip(profiles.GAP)]
    if not members:
        raise _UnusableFamily("it holds only gaps")
    return Alignment(name, distinct_names([member for member, _ in members]), [aligned for _, aligned in members])


def _split_family(family: Alignment) -> list[Row]:
    """Split a family into training and test sequences, keeping relatives together, and return its rows."""
    sequences = text_array([aligned.replace(profiles.GAP, "") for aligned in family.rows])
    if letters.guess_molecule(sequences) != "protein":
        raise _UnusableFamily("it holds nucleotides")
    ids = text_array([f"{family.name}/{name}" for name in family.names])
    clusters = SequenceIndex(sequences).clusters(RELATED_IDENTITY)
    groups = splits.named_components([clusters], ids)
    # For the split, the groups are named after their sequences, so that renaming a sequence cannot move it.
    groups_by_sequence = splits.named_components([clusters], sequences)
    split = splits.assign(groups_by_sequence, {splits.TEST: TEST_SHARE}, seed=0).tolist()
    if splits.TEST not in split or split.count(splits.TRAIN) < FEWEST_TRAINING:
        raise _UnusableFamily(
            f"it has {counted(len(split), 'sequence')}, and too few are under {RELATED_IDENTITY:.0%} identical "
            "for a split"
        )
    rows = _family_rows(family, split, group=groups.to_pylist())
    if not rows[0]["conserved"]:
        raise _UnusableFamily(f"no column has one residue in {profiles.CONSERVED_SHARE:.0%} of its training rows")
    return rows
