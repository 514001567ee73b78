"""ViennaRNA's pair probabilities (Lorenz et al. 2011) as an embedding: a positive control that needs no torch."""

import importlib
from typing import Any

import numpy as np

from nullrow import InputError

_WORTH_PROCESSES = 5e7
"""A batch's summed cubes of length: about half a second of folding."""


def _library() -> Any:
    try:
        return importlib.import_module("RNA")
    except ImportError as error:
        raise InputError("viennarna needs the package ViennaRNA (`pip install ViennaRNA`).") from error


class ViennaRna:
    name = "viennarna"
    molecule = "rna"
    max_length = 1000
    batch_size = 64

    @property
    def revision(self) -> str:
        return f"ViennaRNA {_library().__version__}"

    def embed_many(self, sequences: list[str]) -> list[np.ndarray]:
        """For each base: itself, the base that it expects to pair with, and its chance of staying unpaired."""
        from joblib import Parallel, delayed

        # Nested, so that it reaches other processes by value: they cannot import this file by name.
        def embed(sequence: str) -> np.ndarray:
            folding = importlib.import_module("RNA").fold_compound(sequence)
            if len(sequence) > 400:  # The default scale of the partition function could overflow.
                folding.exp_params_rescale(folding.mfe()[1])
            folding.pf()
            upper = np.array(folding.bpp())[1:, 1:]
            paired, own = upper + upper.T, np.eye(4)[["ACGU".index(base) for base in sequence]]
            return np.column_stack([own, paired @ own, 1 - paired.sum(axis=1)])

        # The library holds the interpreter's lock, so threads would not help.
        is_slow = sum(len(sequence) ** 3 for sequence in sequences) > _WORTH_PROCESSES
        return Parallel(-1 if is_slow else 1)(map(delayed(embed), sequences))

    def score(self, sequence: str) -> float:
        """The stability of its best fold, in kcal/mol."""
        return -_library().fold(sequence)[1]
