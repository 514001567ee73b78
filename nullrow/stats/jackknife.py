"""For items of many units each, such as variants with many mutations, where a product of counts degenerates.

Leaving out one unit at a time shows its whole effect, however many items hold it. That also takes each item's own
noise once for each of its units. Leaving out items at random, at a matching rate, measures this surplus, which is then
subtracted, as in multiway clustering (Cameron, Gelbach and Miller 2011).
"""

import numpy as np

from nullrow.stats.compiling import compiled
from nullrow.stats.hashing import GOLDEN_GAMMA, mix, seed_sequence
from nullrow.stats.resampling import NO_UNIT, Draws, ResamplingUnits, Spread

_MOST_DELETIONS = 1000


@compiled()
def _weights(
    deletions: np.ndarray, n_deletions: int, chance: np.ndarray, states: np.ndarray, start: int, stop: int
) -> np.ndarray:
    weights = np.ones((len(deletions), stop - start), np.float32)
    for item in range(len(weights)):
        for lane in deletions[item]:
            if start <= lane < stop:
                weights[item, lane - start] = 0
        for lane in range(max(start, n_deletions), stop):
            bits = mix(states[lane - n_deletions] + np.uint64(item) * GOLDEN_GAMMA)
            weights[item, lane - start] = (bits >> np.uint64(11)) * 2.0**-53 >= chance[item]
    return weights


class Deletions(Draws):
    """The first lanes each leave out a unit's items. One further lane for each resample leaves out random ones."""

    def __init__(
        self, units: ResamplingUnits, *, n_resamples: int, seed: int, stream: str = "", threads: int | None = None
    ) -> None:
        assert units.cell_units is not None
        n_items = len(units.cell)
        # A unit that every item holds cannot be left out. Very many units go in blocks.
        usable = (units.sizes > 0) & (units.sizes < n_items)
        lane_of = np.append(np.where(usable, (np.cumsum(usable) - 1) % _MOST_DELETIONS, NO_UNIT), NO_UNIT)
        lanes = np.sort(lane_of.astype(np.int16)[units.cell_units], axis=1)
        lanes[:, 1:][lanes[:, 1:] == lanes[:, :-1]] = NO_UNIT
        self._deletions, self._count = lanes, max(1, int(lanes.max()) + 1)
        deleted = ResamplingUnits.of_items(self._count)
        super().__init__(deleted, n_resamples=n_resamples, seed=seed, stream=stream, threads=threads)
        self._counts = super().weights(slice(None)).astype(np.float64)
        self.units, self.n_lanes = units, self._count + n_resamples

        kept = n_items - np.bincount(lanes[lanes != NO_UNIT], minlength=self._count)
        worth = np.append(n_items / np.maximum(kept, 1), 0)
        odds = np.maximum(sum(worth[column] for column in lanes.T) - 1, 0) / self._count
        self._chance = odds / (1 + odds)
        self._thinning = seed_sequence(seed, f"thinning {stream}").generate_state(n_resamples, np.uint64)

    def weights(self, lanes: slice) -> np.ndarray:
        start, stop, _ = lanes.indices(self.n_lanes)
        return _weights(self._deletions, self._count, self._chance, self._thinning, start, stop)

    def spread(self, value: float, lanes: np.ndarray, widening: float) -> Spread:
        """A resample adds up the units' effects, each as often as it was drawn."""
        effects, thinned = value - lanes[: self._count], lanes[self._count :] - value
        needed = np.isnan(effects)
        # No matrix product, whose last bits can depend on the number of threads.
        moved = np.einsum("u,ub->b", np.nan_to_num(effects), self._counts - 1) * (1 - 1 / self._count)
        moved[(self._counts[needed] == 0).any(axis=0) | (self._count < 2)] = np.nan
        surplus = np.nan_to_num(thinned) * np.sqrt(self._count - 1)
        return Spread(value + widening * moved, widening * surplus, max(self.units.effective_number, 2) - 1)


def draws_for(
    units: ResamplingUnits, *, n_resamples: int, seed: int, stream: str = "", threads: int | None = None
) -> Draws:
    kind = Deletions if units.is_jackknifed else Draws
    return kind(units, n_resamples=n_resamples, seed=seed, stream=stream, threads=threads)
