"""This module designs toy sequences for a protein family, and measures how good they are.

The family's motif is its conserved columns. A design is a row of the family's alignment, gaps included, so its motif
can be read off by column.
"""

from collections.abc import Callable, Sequence

import numpy as np

from nullrow.bio.letters import AMINO_ACIDS
from nullrow.errors import Unscorable
from nullrow.kinds.motifs.profiles import GAP, MASK, Profile, draws, sampled

WARNING = "toy sequence, not a candidate for the lab"
N_DESIGNS = 20
_ROUNDS = 8
Fill = Callable[[Sequence[str]], list[np.ndarray | str]]
"""A model's mask filler returns, for each sequence, its logits by mask and amino acid, or why it has none."""


def _draw_by_column(profile: Profile, weights: np.ndarray, purpose: str, seed: int) -> list[str]:
    """Draw each column of each design from its row of `weights`. A column that most sequences lack becomes a gap."""
    designs = []
    for number in range(N_DESIGNS):
        letters = sampled(weights, draws(f"{purpose} {profile.name} {number}", len(weights), seed=seed))
        designs.append("".join(np.where(profile.occupied, list(letters), GAP)))
    return designs


def from_profile(profile: Profile, *, seed: int) -> list[str]:
    """Return designs in which each column that most sequences fill is drawn from the profile, independently."""
    return _draw_by_column(profile, profile.probabilities, purpose="design", seed=seed)


def noise(profile: Profile, *, seed: int) -> list[str]:
    """Return designs in which every amino acid is equally likely in each column that most sequences fill."""
    return _draw_by_column(profile, np.ones_like(profile.probabilities), purpose="noise", seed=seed)


def copies(profile: Profile, *, seed: int) -> list[str]:
    """Return designs that are copies of training sequences, drawn with replacement."""
    chosen = draws(f"template {profile.name}", N_DESIGNS, seed=seed) * len(profile.rows)
    return [profile.rows[int(at)] for at in chosen]


def _mask_template(template: str, conserved: Sequence[int], purpose: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the template's letters with masks, and for each column the round in which a mask there is filled.

    The masks cover the motif, every letter that is not a standard amino acid, and about half of the rest.
    """
    letters = np.array(list(template))
    mask_draws, round_draws = draws(purpose, 2 * len(letters), seed=seed).reshape(2, -1)
    is_masked = (mask_draws < 0.5) | ~np.isin(letters, list(AMINO_ACIDS))
    is_masked[list(conserved)] = True
    return np.where(is_masked & (letters != GAP), MASK, letters), (round_draws * _ROUNDS).astype(int)


def by_unmasking(profile: Profile, conserved: Sequence[int], fill: Fill, *, seed: int) -> list[str | Unscorable]:
    """Return a model's designs, with the reason in place of any design that the model could not make.

    Each design starts as a training sequence whose whole motif and half of the rest are masked. The masks are then
    filled over several rounds, with residues drawn from the model's predictions.
    """
    designs: list[np.ndarray] = []
    fill_rounds = []
    for number, template in enumerate(copies(profile, seed=seed)):
        letters, rounds = _mask_template(template, conserved, purpose=f"masks {profile.name} {number}", seed=seed)
        designs.append(letters)
        fill_rounds.append(rounds)
    failed: dict[int, Unscorable] = {}
    for this_round in range(_ROUNDS):
        due = [
            number
            for number, design in enumerate(designs)
            if number not in failed and ((design == MASK) & (fill_rounds[number] == this_round)).any()
        ]
        answers = fill(["".join(designs[number]).replace(GAP, "") for number in due])
        for number, logits in zip(due, answers, strict=True):
            if isinstance(logits, str):
                failed[number] = Unscorable(logits)
                continue
            design = designs[number]
            masked_columns = np.flatnonzero(design == MASK)
            is_due = fill_rounds[number][masked_columns] == this_round
            due_columns = masked_columns[is_due]
            weights = np.exp(logits[is_due] - logits[is_due].max(axis=1, keepdims=True))
            letter_draws = draws(f"letters {profile.name} {number}", len(design), seed=seed)
            design[due_columns] = list(sampled(weights, letter_draws[due_columns]))
    return [failed.get(number) or "".join(design) for number, design in enumerate(designs)]


def measure_design(profile: Profile, conserved: Sequence[int], design: str) -> dict[str, float]:
    """Measure one design against its family's training sequences.

    `novel` is 1 if it is none of them, and 0 otherwise. `retained` is the share of the conserved columns in which it
    has the commonest residue. `identity` is its Levenshtein similarity, from 0 to 1, to the nearest of them.
    """
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import extractOne

    sequence = design.replace(GAP, "")
    consensus = profile.counts.argmax(axis=1)
    nearest = extractOne(sequence, profile.sequences, scorer=Levenshtein.normalized_similarity)
    return {
        "novel": float(sequence not in profile.sequences),
        "retained": float(np.mean([design[column] == AMINO_ACIDS[consensus[column]] for column in conserved])),
        "identity": nearest[1] if nearest else 0.0,
    }
