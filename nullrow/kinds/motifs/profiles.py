"""What a family's training sequences say about its columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nullrow.bio.letters import AMINO_ACIDS
from nullrow.stats.hashing import text_keys, uniform

GAP, MASK = "-", "?"
CONSERVED_SHARE = 0.7
PSEUDOCOUNT = 0.5


@dataclass(frozen=True)
class Profile:
    name: str
    rows: Sequence[str]
    """The training sequences, aligned."""

    @cached_property
    def _letters(self) -> np.ndarray:
        return np.frombuffer("".join(self.rows).encode(), np.uint8).reshape(len(self.rows), -1)

    @cached_property
    def counts(self) -> np.ndarray:
        """By column and amino acid."""
        return np.stack([(self._letters == letter).sum(axis=0) for letter in AMINO_ACIDS.encode()], axis=1)

    @cached_property
    def probabilities(self) -> np.ndarray:
        return (self.counts + PSEUDOCOUNT) / (self.counts + PSEUDOCOUNT).sum(axis=1, keepdims=True)

    @cached_property
    def conserved(self) -> list[int]:
        """The columns where one residue fills most rows. Gaps count against it."""
        return np.flatnonzero(self.counts.max(axis=1) >= CONSERVED_SHARE * len(self.rows) - 1e-9).tolist()

    @cached_property
    def occupied(self) -> np.ndarray:
        return (self._letters != ord(GAP)).mean(axis=0) >= 0.5

    @cached_property
    def sequences(self) -> list[str]:
        return [row.replace(GAP, "") for row in self.rows]


def draws(purpose: str, count: int, *, seed: int) -> np.ndarray:
    """From [0, 1), and the same in every release of numpy."""
    return uniform(text_keys([f"{purpose} {at}" for at in range(count)]), seed=seed, purpose="motif")


def sampled(weights: np.ndarray, chance: np.ndarray) -> str:
    """One amino acid for each draw, by its row of weights.

    >>> sampled(np.ones((3, 20)), np.array([0, 0.051, 0.999]))
    'ACY'
    """
    shares = np.cumsum(weights, axis=1) / weights.sum(axis=1, keepdims=True)
    return "".join(AMINO_ACIDS[at] for at in (shares[:, :-1] <= chance[:, None]).sum(axis=1))


def credit(preferences: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """For each row: whether its best guess is the true letter, expected over tie-breaks. NaN without a guess.

    >>> credit(np.array([[2, 2, 1], [0, 1, 0], [np.nan] * 3]), np.array([0, 0, 0])).tolist()
    [0.5, 0.0, nan]
    """
    best = preferences == preferences.max(axis=1, keepdims=True)
    hit = best[np.arange(len(truth)), truth] / best.sum(axis=1).clip(1)
    return np.where(best.any(axis=1), hit, np.nan)
