"""These controls guess masked residues with less knowledge than a model has. None is given a test sequence.

Each returns preferences, with a row for each masked position and a column for each letter. The highest is its guess.
"""

import numpy as np

from nullrow.stats.hashing import uniform

DESCRIPTIONS = {
    "constant": "all residues tied, which is the expectation of a random guess",
    "random": "one seeded guess for each position; it decides no verdict",
    "background": "always the commonest residue of the family's training sequences",
    "profile": "the commonest residue of each column in the family's training sequences",
}


def constant(n_items: int, n_letters: int) -> np.ndarray:
    """Return the same preference for every letter, so that all letters tie."""
    return np.zeros((n_items, n_letters))


def random(keys: np.ndarray, n_letters: int, *, seed: int) -> np.ndarray:
    """Prefer one random letter for each item, which only the item's key and the seed decide."""
    letters = (uniform(keys, seed=seed, purpose="random residue") * n_letters).astype(int)
    return np.eye(n_letters)[letters]


def background(counts: np.ndarray, n_items: int) -> np.ndarray:
    """Prefer each letter by its total in the training sequences, whose `counts` are by alignment column and letter."""
    return np.tile(counts.sum(axis=0), (n_items, 1)).astype(float)
