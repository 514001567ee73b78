"""The zero-shot score of a pair: the cosine of its two genes' vectors."""

import numpy as np

_PAIRS_A_BLOCK = 8192


def standardised(vectors: np.ndarray, genome: np.ndarray) -> np.ndarray:
    """Each dimension as a z-score within each genome. Vectors that are zero or not finite stay as they are."""
    result = np.array(vectors, np.float64)
    usable = np.isfinite(result).all(axis=1) & result.any(axis=1)
    for code in np.unique(genome[usable]):
        rows = usable & (genome == code)
        own = result[rows]
        result[rows] = (own - own.mean(axis=0)) / np.where(np.ptp(own, axis=0) > 0, own.std(axis=0), np.inf)
    return result


def cosines(vectors: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """NaN where a vector is missing or zero.

    >>> cosines(np.array([[1, 0], [3, 4], [0, 0]]), np.array([0, 0]), np.array([1, 2])).tolist()
    [0.6, nan]
    """
    vectors = np.asarray(vectors, np.float64)
    lengths = np.sqrt((vectors**2).sum(axis=1, keepdims=True))
    directions = vectors / np.where(np.isfinite(lengths) & (lengths > 0), lengths, np.nan)
    scores = np.empty(len(first))
    for start in range(0, len(first), _PAIRS_A_BLOCK):
        block = slice(start, start + _PAIRS_A_BLOCK)
        scores[block] = (directions[first[block]] * directions[second[block]]).sum(axis=1)
    return scores
