"""Estimates uncertainty by the jackknife, for items that each belong to many resampling units.

Variants with many mutations are an example. The bootstrap would weigh such an item by a product of many counts, so a
few items would carry each resample. The jackknife leaves out one resampling unit at a time, which shows that unit's
whole effect, however many items it holds.

That also counts an item's own noise once for each of its resampling units. Leaving out items at random, at a matching
rate, measures this surplus, which is then subtracted, as in multiway clustering (Cameron, Gelbach and Miller 2011).
"""

import numpy as np

from nullrow.stats.compiling import compiled
from nullrow.stats.hashing import GOLDEN_GAMMA, mix, seed_sequence
from nullrow.stats.resampling import NO_UNIT, Draws, ResamplingUnits, Spread

_MOST_DELETIONS = 1000
"""With more resampling units than this, several of them are left out together."""


@compiled()
def _weights(
    lanes_of_item: np.ndarray, n_deletions: int, drop_chance: np.ndarray, states: np.ndarray, start: int, stop: int
) -> np.ndarray:
    """Return each item's weight in the lanes from `start` up to `stop`: 0 where it is left out, and otherwise 1."""
    weights = np.ones((len(lanes_of_item), stop - start), np.float32)
    for item in range(len(weights)):
        for lane in lanes_of_item[item]:
            if start <= lane < stop:
                weights[item, lane - start] = 0
        for lane in range(max(start, n_deletions), stop):
            bits = mix(states[lane - n_deletions] + np.uint64(item) * GOLDEN_GAMMA)
            weights[item, lane - start] = (bits >> np.uint64(11)) * 2.0**-53 >= drop_chance[item]
    return weights


def _deletion_lanes(units: ResamplingUnits) -> np.ndarray:
    """Return a row for each item with the distinct lanes that leave it out, padded with NO_UNIT."""
    assert units.cell_units is not None
    # A resampling unit that holds every item cannot be left out.
    can_delete = (units.sizes > 0) & (units.sizes < len(units.cell))
    lane_of_unit = np.where(can_delete, (np.cumsum(can_delete) - 1) % _MOST_DELETIONS, NO_UNIT)
    lane_of_unit = np.append(lane_of_unit, NO_UNIT)  # The padding, −1, indexes this last entry.
    lanes = np.sort(lane_of_unit.astype(np.int16)[units.cell_units], axis=1)
    is_repeat = lanes[:, 1:] == lanes[:, :-1]
    lanes[:, 1:][is_repeat] = NO_UNIT
    return lanes


def _drop_chances(lanes_of_item: np.ndarray, n_deletions: int) -> np.ndarray:
    """Return each item's chance of being left out at random, matched to how much the deletions overcount its noise."""
    n_items = len(lanes_of_item)
    n_kept = n_items - np.bincount(lanes_of_item[lanes_of_item != NO_UNIT], minlength=n_deletions)
    weight_of_lane = np.append(n_items / np.maximum(n_kept, 1), 0)  # The padding, −1, indexes the final 0.
    times_counted = sum(weight_of_lane[column] for column in lanes_of_item.T)
    odds = np.maximum(times_counted - 1, 0) / n_deletions
    return odds / (1 + odds)


class JackknifeDraws(Draws):
    """Provides the jackknife's weights in place of the bootstrap's.

    A lane is one column of weights. Each of the first lanes is a deletion: it leaves out the items of one resampling
    unit. Then comes one lane for each resample, which is thinned: it leaves out items at random.
    """

    def __init__(
        self, units: ResamplingUnits, *, n_resamples: int, seed: int, stream: str = "", threads: int | None = None
    ) -> None:
        self._lanes_of_item = _deletion_lanes(units)
        self._n_deletions = max(1, int(self._lanes_of_item.max()) + 1)

        # It is the deletions that are resampled, so the base class draws how often each of them counts.
        deletions = ResamplingUnits.of_items(self._n_deletions)
        super().__init__(deletions, n_resamples=n_resamples, seed=seed, stream=stream, threads=threads)
        self._draw_counts = super().weights(slice(None)).astype(np.float64)
        self.units = units
        self.n_lanes = self._n_deletions + n_resamples

        self._drop_chance = _drop_chances(self._lanes_of_item, self._n_deletions)
        self._thinning_states = seed_sequence(seed, f"thinning {stream}").generate_state(n_resamples, np.uint64)

    def weights(self, lanes: slice) -> np.ndarray:
        """Return the weight, 0 or 1, of every item (rows) in the given lanes (columns)."""
        start, stop, _ = lanes.indices(self.n_lanes)
        return _weights(self._lanes_of_item, self._n_deletions, self._drop_chance, self._thinning_states, start, stop)

    def spread(self, value: float, lanes: np.ndarray, widening: float) -> Spread:
        """Return replicates that add up the resampling units' effects, each as often as the resample drew that unit."""
        n_deletions = self._n_deletions
        effects = value - lanes[:n_deletions]
        # A matrix product is avoided, because its last bits can depend on the number of threads.
        shifts = np.einsum("u,ub->b", np.nan_to_num(effects), self._draw_counts - 1) * (1 - 1 / n_deletions)
        # If the statistic is undefined without some unit, it is undefined in every resample that misses that unit.
        misses_needed_unit = (self._draw_counts[np.isnan(effects)] == 0).any(axis=0)
        shifts[misses_needed_unit | (n_deletions < 2)] = np.nan
        surplus = np.nan_to_num(lanes[n_deletions:] - value) * np.sqrt(n_deletions - 1)
        degrees_of_freedom = max(self.units.effective_number, 2) - 1
        return Spread(value + widening * shifts, surplus=widening * surplus, degrees_of_freedom=degrees_of_freedom)


def draws_for(
    units: ResamplingUnits, *, n_resamples: int, seed: int, stream: str = "", threads: int | None = None
) -> Draws:
    """Return the draws that suit these resampling units: the jackknife's deletions or the bootstrap's resamples."""
    draws_class = JackknifeDraws if units.is_jackknifed else Draws
    return draws_class(units, n_resamples=n_resamples, seed=seed, stream=stream, threads=threads)
