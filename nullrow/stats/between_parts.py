"""Resampling the parts of a suite, such as its proteins, for a claim that reaches beyond the parts that were run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nullrow.stats.bootstrap import Estimate
from nullrow.stats.resampling import Draws, ResamplingUnits

FEWEST_PROTEINS = 5


@dataclass(frozen=True)
class PartResamples:
    """Each part's weight in a mean: as observed, and in every resample."""

    weights: np.ndarray
    resampled: np.ndarray
    """A row for each part and a column for each resample."""
    widening: float

    @classmethod
    def of(
        cls, strata: Sequence[Sequence[str]], weights: Sequence[float], *, n_resamples: int, seed: int
    ) -> Self | None:
        """Resample proteins within their types, as ProteinGym does. None where there are too few proteins.

        `strata` holds each part's path from the outermost stratum in: the last is its protein, and the rest its type.
        If any type has few proteins, the types are ignored.
        """
        shares, proteins = np.array(weights), np.array([path[-1] for path in strata])
        if not n_resamples or len(set(proteins)) < FEWEST_PROTEINS:
            return None
        types = np.array([repr(list(path[:-1])) for path in strata])
        if min(len(set(proteins[types == name])) for name in set(types)) < FEWEST_PROTEINS:
            types = np.full(len(strata), "")
        resampled, protein_shares = np.empty((len(strata), n_resamples)), []
        for name in sorted(set(types)):
            inside = types == name
            protein = np.unique(proteins[inside], return_inverse=True)[1]
            draws = Draws(
                ResamplingUnits.of_groups(protein), n_resamples=n_resamples, seed=seed, stream=f"parts {name}"
            )
            drawn = shares[inside, None] * draws.weights(slice(None))[protein]
            resampled[inside] = drawn * (shares[inside].sum() / drawn.sum(axis=0))
            protein_shares.append(np.bincount(protein, shares[inside]))
        sizes = np.concatenate(protein_shares)
        return cls(shares, resampled, ResamplingUnits(np.arange(len(sizes)), sizes).widening)

    def estimate(self, values: Sequence[float]) -> Estimate:
        """The mean of one value for each part."""
        # No matrix product, whose last bits can depend on the number of threads.
        mean = float(np.einsum("p,p->", values, self.weights))
        return Estimate(mean, mean + self.widening * (np.einsum("p,pb->b", values, self.resampled) - mean))
