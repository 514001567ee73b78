"""Uses ViennaRNA's base-pair probabilities (Lorenz et al. 2011) as an embedding.

It serves as a positive control, and needs no torch.
"""

import importlib
from typing import Any

import numpy as np

from nullrow import InputError

_MIN_WORK_FOR_PROCESSES = 5e7
"""A batch is folded in several processes if its cubed lengths sum to more than this: about half a second of work."""


def _library() -> Any:
    """Import and return ViennaRNA's Python module."""
    try:
        return importlib.import_module("RNA")
    except ImportError as error:
        raise InputError("viennarna needs the package ViennaRNA (`pip install ViennaRNA`).") from error


class ViennaRna:
    """Embeds and scores RNA sequences by folding them with ViennaRNA."""

    name = "viennarna"
    molecule = "rna"
    max_length = 1000
    batch_size = 64

    @property
    def revision(self) -> str:
        """Return ViennaRNA's version, under which the outputs are cached."""
        return f"ViennaRNA {_library().__version__}"

    def embed_many(self, sequences: list[str]) -> list[np.ndarray]:
        """Return a matrix for each sequence, with nine numbers for each base.

        They are the base's one-hot code, its probabilities of pairing with an A, C, G or U, and its probability of
        staying unpaired.
        """
        from joblib import Parallel, delayed

        # A nested function is sent to other processes by value. They could not import this file by name.
        def embed(sequence: str) -> np.ndarray:
            """Fold one sequence, and return its matrix."""
            folding = importlib.import_module("RNA").fold_compound(sequence)
            if len(sequence) > 400:  # The default scale of the partition function could overflow.
                folding.exp_params_rescale(folding.mfe()[1])
            folding.pf()
            upper_triangle = np.array(folding.bpp())[1:, 1:]  # ViennaRNA counts positions from 1.
            pair_probabilities = upper_triangle + upper_triangle.T
            one_hot = np.eye(4)[["ACGU".index(base) for base in sequence]]
            return np.column_stack([one_hot, pair_probabilities @ one_hot, 1 - pair_probabilities.sum(axis=1)])

        # The library holds the interpreter's lock, so threads would not help.
        is_slow = sum(len(sequence) ** 3 for sequence in sequences) > _MIN_WORK_FOR_PROCESSES
        return Parallel(n_jobs=-1 if is_slow else 1)(map(delayed(embed), sequences))

    def score(self, sequence: str) -> float:
        """Return the stability of the sequence's best fold: its minimum free energy in kcal/mol, negated."""
        return -_library().fold(sequence)[1]
