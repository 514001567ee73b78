"""A model of your own, as a file for `--model`. This one knows only each base and its two neighbours."""

import numpy as np


class Neighbours:
    name = "neighbours"
    molecule = "rna"

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def load(self) -> None:
        self.weights = np.random.default_rng(self.seed).normal(size=(3, 5, 16))

    def embed(self, sequence: str) -> list[np.ndarray]:
        """One matrix for each layer, with one row for each letter."""
        bases = np.array([4, *map("ACGU".index, sequence), 4])
        own = self.weights[0, bases[1:-1]]
        return [own, np.tanh(own + self.weights[1, bases[:-2]] + self.weights[2, bases[2:]])]

    def untrained(self, seed: int) -> "Neighbours":
        return Neighbours(seed + 1)
