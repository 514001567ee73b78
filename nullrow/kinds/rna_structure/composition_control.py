"""An embedding that knows which bases are near, and nothing of which pair."""

import numpy as np

from nullrow.kinds.rna_structure.structures import BASES
from nullrow.models.letter_states import cosine_distances
from nullrow.stats.hashing import seed_sequence

DESCRIPTION = "an embedding of each base and of the base shares around it and in the whole sequence"
_REACH = 3
_WIDTH = 8


def composition_distances(sequence: str, *, seed: int) -> np.ndarray:
    """As a model's, from three layers of seeded vectors: the base; with its window's mean; with the overall mean."""
    rng = np.random.default_rng(seed_sequence(seed, "composition embedding"))
    of_base, of_window, of_whole = rng.normal(size=(3, len(BASES), _WIDTH))
    n, wild = len(sequence), np.array([BASES.index(base) for base in sequence])
    bases = np.tile(wild, (n + 1, 1))
    bases[np.arange(n), np.arange(n)] = len(BASES) - 1 - wild
    counts = np.cumsum(np.pad(np.eye(len(BASES))[bases], ((0, 0), (1, 0), (0, 0))), axis=1)
    first, last = np.maximum(np.arange(n) - _REACH, 0), np.minimum(np.arange(n) + _REACH + 1, n)
    window, whole = (counts[:, last] - counts[:, first]) / (last - first)[:, None], counts[:, -1:] / n
    own, rows = of_base[bases], np.tile(np.arange(n), (n, 1))
    layers = (own, own + window @ of_window, own + whole @ of_whole)
    return np.stack([cosine_distances(layer[n], layer[:n], rows) for layer in layers], axis=-1)
