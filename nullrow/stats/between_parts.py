"""Resamples the parts of a suite, such as its assays, for a claim that reaches beyond the parts that were run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nullrow.stats.bootstrap import Estimate
from nullrow.stats.resampling import Draws, ResamplingUnits

FEWEST_PROTEINS = 5


@dataclass(frozen=True)
class PartResamples:
    """Holds each part's weight in the suite's mean, as observed and in every resample."""

    weights: np.ndarray
    """The observed weight of each part."""
    resampled: np.ndarray
    """The resampled weights, with a row for each part and a column for each resample."""
    widening: float
    """The factor by which intervals are widened because there are few proteins."""

    @classmethod
    def of(
        cls, strata: Sequence[Sequence[str]], weights: Sequence[float], *, n_resamples: int, seed: int
    ) -> Self | None:
        """Resample proteins within their types, as ProteinGym does.

        `strata` holds each part's path of strata, outermost first: the last entry is its protein, and the rest are its
        type. If any type has too few proteins, the types are ignored. The result is None if the whole suite has too few
        proteins, or if `n_resamples` is 0.
        """
        part_weights = np.array(weights)
        proteins = np.array([path[-1] for path in strata])
        if not n_resamples or len(set(proteins)) < FEWEST_PROTEINS:
            return None
        types = np.array([repr(list(path[:-1])) for path in strata])
        if min(len(set(proteins[types == name])) for name in set(types)) < FEWEST_PROTEINS:
            types = np.full(len(strata), "")
        resampled = np.empty((len(strata), n_resamples))
        protein_weights = []
        for name in sorted(set(types)):
            is_of_type = types == name
            protein_of_part = np.unique(proteins[is_of_type], return_inverse=True)[1]
            units = ResamplingUnits.of_groups(protein_of_part)
            draws = Draws(units, n_resamples=n_resamples, seed=seed, stream=f"parts {name}")
            drawn = part_weights[is_of_type, None] * draws.weights(slice(None))[protein_of_part]
            # Each type keeps its total weight in every resample.
            resampled[is_of_type] = drawn * (part_weights[is_of_type].sum() / drawn.sum(axis=0))
            protein_weights.append(np.bincount(protein_of_part, part_weights[is_of_type]))
        all_protein_weights = np.concatenate(protein_weights)
        all_proteins = ResamplingUnits(cell=np.arange(len(all_protein_weights)), sizes=all_protein_weights)
        return cls(part_weights, resampled, all_proteins.widening)

    def estimate(self, values: Sequence[float]) -> Estimate:
        """Return the weighted mean of `values`, one for each part, with its replicates."""
        # A matrix product is avoided, because its last bits can depend on the number of threads.
        mean = float(np.einsum("p,p->", values, self.weights))
        return Estimate(mean, mean + self.widening * (np.einsum("p,pb->b", values, self.resampled) - mean))
