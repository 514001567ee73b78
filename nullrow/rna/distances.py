"""How far a mutant's embedding lies from the wild type's, at each nucleotide."""

import numba
import numpy as np

_ROUNDING = 1e-15


def cosine_distances(wild: np.ndarray, mutants: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`wild` has a vector for each nucleotide, and `mutants[m, rows[m, k]]` is mutant m's for nucleotide k."""
    return from_sums(*_sums(wild, mutants, rows))


def from_sums(product: np.ndarray, first_square: np.ndarray, second_square: np.ndarray) -> np.ndarray:
    """The sums must be float64: in float32, one minus a cosine cannot be told from zero below 1e-7."""
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        distances = 1 - product / np.sqrt(first_square * second_square)
    distances = np.where((first_square == 0) | (second_square == 0), first_square != second_square, distances)
    return np.where(distances < _ROUNDING, 0.0, distances)


@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _sums(wild: np.ndarray, mutants: np.ndarray, rows: np.ndarray) -> np.ndarray:
    sums = np.empty((3, *rows.shape))
    for mutant in range(rows.shape[0]):
        for position in range(rows.shape[1]):
            first, second = wild[position], mutants[mutant, rows[mutant, position]]
            product = first_square = second_square = 0.0
            for at in range(len(first)):
                a, b = np.float64(first[at]), np.float64(second[at])
                product += a * b
                first_square += a * a
                second_square += b * b
            sums[:, mutant, position] = product, first_square, second_square
    return sums
