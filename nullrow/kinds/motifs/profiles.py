"""This module sums up a protein family's aligned training sequences, column by column, as a profile."""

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
    """A profile says how often each amino acid stands in each column of a protein family's alignment."""

    name: str
    rows: Sequence[str]
    """These are the aligned training sequences, with their gaps."""

    @cached_property
    def _letters(self) -> np.ndarray:
        """Return the alignment as a matrix of character codes, with a row for each sequence."""
        return np.frombuffer("".join(self.rows).encode(), np.uint8).reshape(len(self.rows), -1)

    @cached_property
    def counts(self) -> np.ndarray:
        """Return how often each amino acid occurs in each column, as `counts[column, amino_acid]`."""
        return np.stack([(self._letters == letter).sum(axis=0) for letter in AMINO_ACIDS.encode()], axis=1)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """Return each amino acid's share of each column, after a pseudocount has been added to every count."""
        smoothed = self.counts + PSEUDOCOUNT
        return smoothed / smoothed.sum(axis=1, keepdims=True)

    @cached_property
    def conserved(self) -> list[int]:
        """Return the columns where one residue fills at least `CONSERVED_SHARE` of all rows, gapped ones included."""
        return np.flatnonzero(self.counts.max(axis=1) >= CONSERVED_SHARE * len(self.rows) - 1e-9).tolist()

    @cached_property
    def occupied(self) -> np.ndarray:
        """Return, for each column, whether at least half of the sequences have no gap there."""
        return (self._letters != ord(GAP)).mean(axis=0) >= 0.5

    @cached_property
    def sequences(self) -> list[str]:
        """Return the training sequences without their gaps."""
        return [row.replace(GAP, "") for row in self.rows]


def draws(purpose: str, count: int, *, seed: int) -> np.ndarray:
    """Return `count` uniform random numbers from [0, 1), which are the same in every release of numpy."""
    return uniform(text_keys([f"{purpose} {at}" for at in range(count)]), seed=seed, purpose="motif")


def sampled(weights: np.ndarray, chance: np.ndarray) -> str:
    """Draw one amino acid from each row of `weights`, using that row's uniform random number in `chance`.

    >>> sampled(np.ones((3, 20)), np.array([0, 0.051, 0.999]))
    'ACY'
    """
    cumulative_shares = np.cumsum(weights, axis=1) / weights.sum(axis=1, keepdims=True)
    chosen = (cumulative_shares[:, :-1] <= chance[:, None]).sum(axis=1)
    return "".join(AMINO_ACIDS[at] for at in chosen)


def expected_recovery(preferences: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return 1 for each row whose most preferred letter is the true one, 0 for a wrong guess, and NaN for no guess.

    If the true letter is one of k that tie for first place, the row gets 1/k, as it would on average by lot.

    >>> expected_recovery(np.array([[2, 2, 1], [0, 1, 0], [np.nan] * 3]), np.array([0, 0, 0])).tolist()
    [0.5, 0.0, nan]
    """
    is_best = preferences == preferences.max(axis=1, keepdims=True)
    expected_hit = is_best[np.arange(len(truth)), truth] / is_best.sum(axis=1).clip(1)
    return np.where(is_best.any(axis=1), expected_hit, np.nan)
