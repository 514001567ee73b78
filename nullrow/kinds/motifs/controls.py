"""Guesses at masked residues that know less than a model. None is given a test sequence."""

import numpy as np

from nullrow.stats.hashing import uniform

DESCRIPTIONS = {
    "constant": "all residues tied, which is the expectation of a random guess",
    "random": "one seeded guess for each position; it decides no verdict",
    "background": "always the commonest residue of the family's training sequences",
    "profile": "the commonest residue of each column in the family's training sequences",
}


def constant(n_items: int, n_letters: int) -> np.ndarray:
    return np.zeros((n_items, n_letters))


def random(keys: np.ndarray, n_letters: int, *, seed: int) -> np.ndarray:
    return np.eye(n_letters)[(uniform(keys, seed=seed, purpose="random residue") * n_letters).astype(int)]


def background(counts: np.ndarray, n_items: int) -> np.ndarray:
    """From the training counts, by column and letter."""
    return np.tile(counts.sum(axis=0), (n_items, 1)).astype(float)
