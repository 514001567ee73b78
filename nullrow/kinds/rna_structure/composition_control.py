"""This control is an embedding that knows which bases are nearby, but nothing about which bases pair."""

import numpy as np

from nullrow.kinds.rna_structure.structures import BASES
from nullrow.models.letter_states import cosine_distances
from nullrow.stats.hashing import seed_sequence

DESCRIPTION = "an embedding of each base and of the base shares around it and in the whole sequence"
_WINDOW_REACH = 3
"""A base's window holds the base itself and this many bases on each side."""
_EMBEDDING_WIDTH = 8


def composition_distances(sequence: str, *, seed: int) -> np.ndarray:
    """Return the control's `distances[swapped base, nucleotide, layer]`, in the same form as a model's.

    There are three layers, made of seeded random vectors. The first embeds the base alone, the second adds the base
    composition of its window, and the third adds that of the whole sequence instead.
    """
    rng = np.random.default_rng(seed_sequence(seed, "composition embedding"))
    base_vectors, window_vectors, overall_vectors = rng.normal(size=(3, len(BASES), _EMBEDDING_WIDTH))
    length = len(sequence)
    positions = np.arange(length)

    # Row i is the mutant with base i swapped, and the last row is the wild type. BASES reversed is its complement.
    wild_type = np.array([BASES.index(base) for base in sequence])
    sequences = np.tile(wild_type, (length + 1, 1))
    sequences[positions, positions] = len(BASES) - 1 - wild_type

    # `counts[row, k, base]` is how often that base occurs among the row's first k positions.
    one_hot = np.eye(len(BASES))[sequences]
    counts = np.cumsum(np.pad(one_hot, ((0, 0), (1, 0), (0, 0))), axis=1)
    starts = np.maximum(positions - _WINDOW_REACH, 0)
    ends = np.minimum(positions + _WINDOW_REACH + 1, length)
    window_shares = (counts[:, ends] - counts[:, starts]) / (ends - starts)[:, None]
    overall_shares = counts[:, -1:] / length

    base_alone = base_vectors[sequences]
    layers = (base_alone, base_alone + window_shares @ window_vectors, base_alone + overall_shares @ overall_vectors)
    token_of_position = np.tile(positions, (length, 1))  # Every nucleotide has a vector of its own.
    return np.stack([cosine_distances(layer[-1], layer[:-1], token_of_position) for layer in layers], axis=-1)
