"""Generated families with planted motifs, or a user's alignments."""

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
N_FAMILIES, N_SEQUENCES, N_TRAINING, LENGTH, N_PLANTED, KEPT = 5, 160, 120, 24, 5, 0.92
PERCENT_IN_PROTEINS = np.array([8, 1, 5, 7, 4, 7, 2, 6, 6, 10, 2, 4, 5, 4, 6, 7, 5, 7, 1, 3])
RELATED, TEST_SHARE, FEWEST_TRAINING = 0.7, 0.25, 5


def recipe(finder: SourceFinder) -> Recipe:
    return Recipe({"synthetic": []}, own={"alignment": SUFFIXES})


def build(config: str, files: dict[str, SourceFile]) -> BuiltConfig:
    if config == "alignment":
        return _real(list(files.values()))
    rows = [row for number in range(N_FAMILIES) for row in _generated(f"family_{number + 1}")]
    return _built(rows, "sequence", [])


def build_own(given: UserFiles) -> BuiltConfig:
    return _real(given.files("alignment", required=True, suffixes=SUFFIXES))


def _built(rows: list[dict[str, Any]], unit: str, notes: list[str]) -> BuiltConfig:
    return BuiltConfig({column: [row[column] for row in rows] for column in rows[0]}, unit, notes)


def _rows(alignment: Alignment, split: Sequence[str], **columns: Sequence[Any]) -> list[dict[str, Any]]:
    training = [row for row, side in zip(alignment.rows, split, strict=True) if side == splits.TRAIN]
    shared = {"family": alignment.name, "conserved": profiles.Profile(alignment.name, training).conserved}
    return [
        {"item_id": f"{alignment.name}/{name}", "aligned": alignment.rows[at], "split": split[at], **shared}
        | {column: values[at] for column, values in columns.items()}
        for at, name in enumerate(alignment.names)
    ]


def _generated(name: str) -> list[dict[str, Any]]:
    places = np.argsort(profiles.draws(f"{name} places", LENGTH, seed=0))[:N_PLANTED]
    planted = (profiles.draws(f"{name} motif", N_PLANTED, seed=0) * len(letters.AMINO_ACIDS)).astype(int)
    weights = np.tile(PERCENT_IN_PROTEINS / 100, (LENGTH, 1))
    weights[places] = np.where(
        np.eye(len(letters.AMINO_ACIDS))[planted], KEPT, (1 - KEPT) / (len(letters.AMINO_ACIDS) - 1)
    )
    motif = np.full(LENGTH, profiles.GAP)
    motif[places] = [letters.AMINO_ACIDS[at] for at in planted]
    rows = [
        profiles.sampled(weights, profiles.draws(f"{name} sequence {at}", LENGTH, seed=0)) for at in range(N_SEQUENCES)
    ]
    split = [splits.TRAIN if at < N_TRAINING else splits.TEST for at in range(N_SEQUENCES)]
    names = [f"sequence_{at + 1}" for at in range(N_SEQUENCES)]
    return _rows(Alignment(name, names, rows), split, planted=["".join(motif)] * N_SEQUENCES)


def _real(files: list[SourceFile]) -> BuiltConfig:
    found = [each for file in files for each in read_alignments(read_text(file.path), str(file.path), stem(file.path))]
    rows, left_out = [], []
    for name, alignment in zip(distinct_names([each.name for each in found]), found, strict=True):
        members = sorted(
            pair for pair in zip(alignment.names, alignment.rows, strict=True) if pair[1].strip(profiles.GAP)
        )
        family = Alignment(name, distinct_names([member for member, _ in members]), [row for _, row in members])
        own = _split(family) if members else "it holds only gaps"
        left_out += [f"{name} ({own})"] if isinstance(own, str) else []
        rows += [] if isinstance(own, str) else own
    if not rows:
        raise InputError(
            f"No alignment can be used: {listing(left_out, 3) or 'none was found'}. Give a protein family."
        )
    notes = [f"A pretrained model has probably seen public families. Relatives of {RELATED:.0%} identity share a side."]
    return _built(rows, "group of relatives", notes + ([f"Left out: {listing(left_out, 20)}."] if left_out else []))


def _split(family: Alignment) -> list[dict[str, Any]] | str:
    """Its rows, or why it has none."""
    sequences = text_array([row.replace(profiles.GAP, "") for row in family.rows])
    if letters.guess_molecule(sequences) != "protein":
        return "it holds nucleotides"
    names = text_array([f"{family.name}/{name}" for name in family.names])
    clusters = SequenceIndex(sequences).clusters(RELATED)
    # The split follows the sequences alone, so no name can move it.
    groups, by_content = (splits.named_components([clusters], each) for each in (names, sequences))
    split = splits.assign(by_content, {splits.TEST: TEST_SHARE}, seed=0).tolist()
    if splits.TEST not in split or split.count(splits.TRAIN) < FEWEST_TRAINING:
        return f"too few of its {len(split):,} sequences are under {RELATED:.0%} identical for a split"
    rows = _rows(family, split, group=groups.to_pylist())
    return (
        rows
        if rows[0]["conserved"]
        else f"no column has one residue in {profiles.CONSERVED_SHARE:.0%} of its training rows"
    )
