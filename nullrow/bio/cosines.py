"""This module computes the zero-shot score of a pair of genes, which is the cosine of their two vectors."""

import numpy as np

_PAIRS_PER_BLOCK = 8192


def standardised(vectors: np.ndarray, genome: np.ndarray) -> np.ndarray:
    """Return the vectors with each dimension as a z-score within each genome. `genome` holds each vector's code.

    A dimension that is constant in a genome becomes 0. Vectors that are zero or not finite stay as they are.
    """
    result = np.array(vectors, np.float64)
    usable = np.isfinite(result).all(axis=1) & result.any(axis=1)
    for code in np.unique(genome[usable]):
        rows = usable & (genome == code)
        in_genome = result[rows]
        spread = np.where(np.ptp(in_genome, axis=0) > 0, in_genome.std(axis=0), np.inf)
        result[rows] = (in_genome - in_genome.mean(axis=0)) / spread
    return result


def cosines(vectors: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the cosine of rows `first[i]` and `second[i]` for each i, or NaN where either is missing or zero.

    >>> cosines(np.array([[1, 0], [3, 4], [0, 0]]), np.array([0, 0]), np.array([1, 2])).tolist()
    [0.6, nan]
    """
    vectors = np.asarray(vectors, np.float64)
    lengths = np.sqrt((vectors**2).sum(axis=1, keepdims=True))
    directions = vectors / np.where(np.isfinite(lengths) & (lengths > 0), lengths, np.nan)
    scores = np.empty(len(first))
    for start in range(0, len(first), _PAIRS_PER_BLOCK):
        block = slice(start, start + _PAIRS_PER_BLOCK)
        scores[block] = (directions[first[block]] * directions[second[block]]).sum(axis=1)
    return scores
