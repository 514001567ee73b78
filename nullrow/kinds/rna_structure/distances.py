"""How far a mutant's embedding lies from the wild type's, at each nucleotide."""

import numpy as np

from nullrow.stats.compiling import compiled

_ROUNDING = 1e-15


@compiled(fastmath={"reassoc", "contract"})
def cosine_distances(wild: np.ndarray, mutants: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`wild` has a vector for each nucleotide, and `mutants[m, rows[m, k]]` is mutant m's for nucleotide k.

    The sums are float64: in float32, one minus a cosine cannot be told from zero below 1e-7.
    """
    distances = np.zeros(rows.shape)
    for mutant in range(rows.shape[0]):
        for position in range(rows.shape[1]):
            first, second = wild[position], mutants[mutant, rows[mutant, position]]
            product = first_square = second_square = 0.0
            for at in range(len(first)):
                a, b = np.float64(first[at]), np.float64(second[at])
                product += a * b
                first_square += a * a
                second_square += b * b
            if first_square == 0 or second_square == 0:
                distance = 0.0 if first_square == second_square else 1.0
            else:
                distance = 1 - product / np.sqrt(first_square * second_square)
            distances[mutant, position] = 0.0 if distance < _ROUNDING else distance
    return distances
