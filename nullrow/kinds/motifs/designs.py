"""Toy sequences for a family, and what they are worth. A design is an aligned row, so its motif can be read off."""

from collections.abc import Callable, Sequence

import numpy as np

from nullrow.bio.letters import AMINO_ACIDS
from nullrow.errors import Unscorable
from nullrow.kinds.motifs.profiles import GAP, MASK, Profile, draws, sampled

WARNING = "toy sequence, not a candidate for the lab"
N_DESIGNS = 20
_ROUNDS = 8
Fill = Callable[[Sequence[str]], list[np.ndarray | str]]
"""For sequences with masks: each one's logits, by mask and amino acid; or why there are none."""


def _by_columns(profile: Profile, weights: np.ndarray, purpose: str, seed: int) -> list[str]:
    rows = [
        sampled(weights, draws(f"{purpose} {profile.name} {at}", len(weights), seed=seed)) for at in range(N_DESIGNS)
    ]
    return ["".join(np.where(profile.occupied, list(row), GAP)) for row in rows]


def from_profile(profile: Profile, *, seed: int) -> list[str]:
    """Each column that most sequences fill is drawn by itself."""
    return _by_columns(profile, profile.probabilities, "design", seed)


def noise(profile: Profile, *, seed: int) -> list[str]:
    return _by_columns(profile, np.ones_like(profile.probabilities), "noise", seed)


def copies(profile: Profile, *, seed: int) -> list[str]:
    chosen = draws(f"template {profile.name}", N_DESIGNS, seed=seed) * len(profile.rows)
    return [profile.rows[int(at)] for at in chosen]


def by_unmasking(profile: Profile, conserved: Sequence[int], fill: Fill, *, seed: int) -> list[str | Unscorable]:
    """A training sequence loses its whole motif and half of the rest, and the model draws them back in rounds."""
    rows: list[np.ndarray] = []
    rounds = []
    for at, template in enumerate(copies(profile, seed=seed)):
        letters = np.array(list(template))
        hidden, turn = draws(f"masks {profile.name} {at}", 2 * len(letters), seed=seed).reshape(2, -1)
        hidden[list(conserved)] = 0
        rows.append(np.where(((hidden < 0.5) | ~np.isin(letters, list(AMINO_ACIDS))) & (letters != GAP), MASK, letters))
        rounds.append((turn * _ROUNDS).astype(int))
    failed: dict[int, Unscorable] = {}
    for step in range(_ROUNDS):
        due = [at for at, row in enumerate(rows) if at not in failed and ((row == MASK) & (rounds[at] == step)).any()]
        for at, logits in zip(due, fill(["".join(rows[at]).replace(GAP, "") for at in due]), strict=True):
            if isinstance(logits, str):
                failed[at] = Unscorable(logits)
                continue
            masks = np.flatnonzero(rows[at] == MASK)
            now, chance = rounds[at][masks] == step, draws(f"letters {profile.name} {at}", len(rows[at]), seed=seed)
            weights = np.exp(logits[now] - logits[now].max(axis=1, keepdims=True))
            rows[at][masks[now]] = list(sampled(weights, chance[masks[now]]))
    return [failed.get(at) or "".join(row) for at, row in enumerate(rows)]


def worth(profile: Profile, conserved: Sequence[int], design: str) -> dict[str, float]:
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import extractOne

    sequence, motif = design.replace(GAP, ""), profile.counts.argmax(axis=1)
    nearest = extractOne(sequence, profile.sequences, scorer=Levenshtein.normalized_similarity)
    return {
        "novel": float(sequence not in profile.sequences),
        "retained": float(np.mean([design[column] == AMINO_ACIDS[motif[column]] for column in conserved])),
        "identity": nearest[1] if nearest else 0.0,
    }
