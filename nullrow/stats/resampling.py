"""Draws the bootstrap's resamples, as weights on the items.

A resampling unit is what the bootstrap draws with replacement: an item, a group or a mutated position, for example. An
item's weight in a resample is the product of how often each of its distinct resampling units was drawn. Weights come in
tables with a column, called a lane, for each resample.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from nullrow.stats.compiling import compiled
from nullrow.stats.hashing import GOLDEN_GAMMA, mix, seed_sequence

NO_UNIT = -1
_CHUNK = 2048
"""Resampling units are drawn in chunks of this many, whose counts fit in the processor's fastest cache."""
_DENSE_SHARE = 0.15
_LEAST_FREEDOM = 8
"""The correction for surplus noise lowers the degrees of freedom no further than this.

The corrected variance has a floor, so it has shorter tails than its degrees of freedom say.
"""
_CACHED_WEIGHTS = 2**19
"""About how many weights a block of lanes should have, to stay in the processor's cache."""
_BYTES_IN_FLIGHT = 4 * 2**30
"""How much memory the blocks of all threads should take together."""


@dataclass(frozen=True)
class ResamplingUnits:
    """Records which resampling units each item belongs to.

    Items with the same resampling units always have the same weight, so they share one row of weights, called a cell.
    """

    cell: np.ndarray
    """The cell of each item."""
    sizes: np.ndarray
    """The number of items in each resampling unit."""
    cell_units: np.ndarray | None = None
    """A row of resampling units for each cell, padded with NO_UNIT. None if each cell is one resampling unit."""
    damping: float = 1.0
    """The factor on each count's distance from 1. It differs from 1 only for reports of releases before 0.3."""
    stretch: float = 1.0
    """The factor that gives a statistic its spread back after damping."""
    is_jackknifed: bool = False
    """Whether items have too many resampling units for a product of counts. Each item is then a cell of its own."""

    @classmethod
    def of_items(cls, n_items: int) -> Self:
        """Make each item a resampling unit of its own."""
        return cls(np.arange(n_items, dtype=np.int32), np.ones(n_items, np.int64))

    @classmethod
    def of_groups(cls, groups: np.ndarray, n_units: int | None = None, *, jackknife: bool = True) -> Self:
        """Make each group a resampling unit.

        `groups` has one group number for each item, or a row of distinct numbers for each item, padded with NO_UNIT.
        With `n_units`, every number below it is a resampling unit, even one without items, so that several sets of
        items can share their draws.
        """
        groups = groups.reshape(len(groups), -1).astype(np.int32)
        present = groups != NO_UNIT
        sizes = np.bincount(groups[present], minlength=n_units or 0)
        if n_units is None:
            # Drop the resampling units without items, and renumber the rest.
            groups = np.where(present, np.cumsum(sizes > 0)[groups] - 1, NO_UNIT)
            sizes = sizes[sizes > 0]
        if groups.shape[1] == 1:
            return cls(groups[:, 0].astype(np.int32), sizes)
        # A product of k counts has a mean square of 2**k. Beyond double mutants, a few items would carry a resample.
        has_too_many_units = np.mean(2.0 ** np.minimum(present.sum(axis=1), 64)) > 4
        if has_too_many_units and jackknife:
            return cls(np.arange(len(groups), dtype=np.int32), sizes, groups, is_jackknifed=True)
        cell, cell_units = _find_cells(groups, len(sizes))
        damping, stretch = _damping(present.sum(axis=1), sizes) if has_too_many_units else (1.0, 1.0)
        return cls(cell, sizes, cell_units, damping=damping, stretch=stretch)

    @property
    def n_cells(self) -> int:
        """Count the cells, which are the rows of a table of weights."""
        return len(self.sizes if self.cell_units is None else self.cell_units)

    @property
    def n_used(self) -> int:
        """Count the resampling units that hold at least one item."""
        return int(np.count_nonzero(self.sizes))

    @property
    def effective_number(self) -> float:
        """Return how many resampling units of equal size would carry as much information: (Σn)² / Σn², for sizes n."""
        sizes = self.sizes.astype(float)
        effective = sizes.sum() ** 2 / (sizes**2).sum()
        if self.is_jackknifed:
            effective = min(effective, len(self.cell))
        return float(effective)

    @property
    def per_item(self) -> float:
        """Return the mean number of resampling units that an item belongs to."""
        return float(self.sizes.sum() / len(self.cell))

    @property
    def widening(self) -> float:
        """Return the factor by which intervals are widened to allow for few resampling units.

        With few units the bootstrap is too narrow, just as a normal quantile is where Student's t belongs (Hesterberg
        2015). Groups of unequal sizes n count as fewer: as (Σn)²/Σn² if their items are independent, and as (Σn²)²/Σn⁴
        if their items are all alike. The degrees of freedom use the geometric mean of the two. Where weights are
        products over shared units, the bootstrap is wide already, so every unit counts in full.
        """
        from scipy.special import ndtri, stdtrit

        count = degrees_of_freedom = self.effective_number if self.is_jackknifed else float(self.n_used)
        if self.cell_units is None:
            squares = self.sizes.astype(float) ** 2
            count = self.effective_number
            degrees_of_freedom = float(np.sqrt(count * squares.sum() ** 2 / (squares**2).sum()))
        count, degrees_of_freedom = max(count, 2), max(degrees_of_freedom, 2)
        return float(np.sqrt(count / (count - 1)) * stdtrit(degrees_of_freedom - 1, 0.975) / ndtri(0.975))


def _find_cells(groups: np.ndarray, n_units: int) -> tuple[np.ndarray, np.ndarray]:
    """Give items with the same resampling units one cell. Return each item's cell, and each cell's units."""
    ordered = np.sort(groups, axis=1)
    cell = np.zeros(len(groups), np.int64)
    for column in ordered.T:  # Going column by column is far quicker than finding the distinct rows at once.
        cell = pd.factorize(cell * (n_units + 1) + column + 1)[0]
    cell_units = np.empty((cell.max() + 1, groups.shape[1]), np.int32)
    cell_units[cell] = ordered
    return cell.astype(np.int32), cell_units


def _damping(units_per_item: np.ndarray, sizes: np.ndarray) -> tuple[float, float]:
    """Return how far to pull the counts towards 1, and the factor that then restores the spread of a statistic.

    This serves only to verify the reports of releases before 0.3, which used it in place of the jackknife.
    """
    share = float((sizes / len(units_per_item)) @ (sizes / sizes.sum()))
    if share > _DENSE_SHARE:
        return 1.0, 1.0
    from scipy.optimize import brentq

    frequencies = np.bincount(units_per_item) / len(units_per_item)
    exponents = np.minimum(np.arange(len(frequencies)), 1000)
    damping = float(brentq(lambda damping: frequencies @ (1 + damping**2) ** exponents - 4, 0, 1))
    return damping, 1 / (damping * (1 - 2 * share))


@compiled()
def _draw_counts(n_units: int, draws_per_chunk: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Return how often each resampling unit (rows) is drawn in each lane (columns)."""
    n_lanes, n_chunks = draws_per_chunk.shape
    counts = np.empty((n_units, n_lanes), np.float32)
    tally = np.empty((n_lanes, _CHUNK + 64), np.uint8)  # The padding keeps lanes out of each other's cache sets.
    half = np.uint64(32)
    for chunk in range(n_chunks):
        first = chunk * _CHUNK
        size = np.uint64(min(_CHUNK, n_units - first))
        tally[:] = 0
        for lane in range(n_lanes):
            row, state = tally[lane], states[lane, chunk]
            for _ in range(draws_per_chunk[lane, chunk] // 2):
                # Each half of the 64 random bits draws one resampling unit.
                state += GOLDEN_GAMMA
                bits = mix(state)
                row[((bits >> half) * size) >> half] += 1
                row[((bits & np.uint64(0xFFFFFFFF)) * size) >> half] += 1
            if draws_per_chunk[lane, chunk] % 2:
                row[((mix(state + GOLDEN_GAMMA) >> half) * size) >> half] += 1
        for unit in range(np.int64(size)):
            for lane in range(n_lanes):
                counts[first + unit, lane] = tally[lane, unit]
    return counts


@compiled()
def _multiply_counts(counts: np.ndarray, cell_units: np.ndarray, damping: np.float32) -> np.ndarray:
    """Return each cell's weight in each lane: the product of the counts of its resampling units, after damping."""
    one = np.float32(1)
    weights = np.ones((len(cell_units), counts.shape[1]), np.float32)
    for cell in range(len(cell_units)):
        for unit in cell_units[cell]:
            if unit != NO_UNIT:
                for lane in range(counts.shape[1]):
                    weights[cell, lane] *= one + damping * (counts[unit, lane] - one)
    return weights


class Spread(NamedTuple):
    """Holds a statistic's replicates, which are its values in the resamples, before they are corrected.

    The jackknife's replicates count some noise too often. Sums and differences of statistics are taken in this form,
    and corrected afterwards.
    """

    replicates: np.ndarray
    surplus: np.ndarray | float = 0.0
    """One deviation for each resample. Their variance is the amount by which that of the replicates is too large."""
    degrees_of_freedom: float = np.inf
    """The degrees of freedom that the replicates were widened for."""

    def corrected(self, value: float) -> np.ndarray:
        """Return the replicates, rescaled around `value` so that their variance no longer includes the surplus.

        The variance that this subtraction leaves is less certain. It is therefore taken to be at least its own standard
        error, and gets Satterthwaite's degrees of freedom.
        """
        from scipy.special import stdtrit

        defined = self.replicates[~np.isnan(self.replicates)]
        if not np.any(self.surplus) or len(defined) < 2 or not np.var(defined):
            return self.replicates
        degrees_of_freedom = 1 / (1 / self.degrees_of_freedom + 2 / len(defined))
        share_left = min(1.0, max(1 - np.var(self.surplus) / np.var(defined), np.sqrt(2 / degrees_of_freedom)))
        quantile = stdtrit(max(degrees_of_freedom * share_left**2, min(degrees_of_freedom, _LEAST_FREEDOM)), 0.975)
        return value + (self.replicates - value) * np.sqrt(share_left) * quantile / stdtrit(
            self.degrees_of_freedom, 0.975
        )


def usable_cores() -> int:
    """Count the processor cores that this process may use, up to 16."""
    if hasattr(os, "sched_getaffinity"):
        return min(16, len(os.sched_getaffinity(0)))
    return min(16, os.cpu_count() or 1)


class Draws:
    """Provides one set of bootstrap resamples.

    Each resample depends on the seed and on its own number, never on how the work is divided among threads.
    """

    def __init__(
        self, units: ResamplingUnits, *, n_resamples: int, seed: int, stream: str = "", threads: int | None = None
    ) -> None:
        self.units = units
        self.n_resamples = n_resamples
        self.n_lanes = n_resamples
        self._threads = threads or usable_cores()
        n_units = len(units.sizes)
        chunk_sizes = np.diff(np.r_[np.arange(0, n_units, _CHUNK), n_units])
        chunk_seed, state_seed = seed_sequence(seed, f"resamples {stream}").spawn(2)
        chunk_rng, state_rng = np.random.default_rng(chunk_seed), np.random.default_rng(state_seed)
        # Dividing the draws among the chunks first, and then within each chunk, gives the same multinomial.
        self._draws_per_chunk = chunk_rng.multinomial(n_units, chunk_sizes / n_units, size=n_resamples)
        self._states = state_rng.integers(2**64, size=self._draws_per_chunk.shape, dtype=np.uint64)

    def weights(self, lanes: slice) -> np.ndarray:
        """Return the weight of every cell (rows) in the given lanes (columns)."""
        counts = _draw_counts(len(self.units.sizes), self._draws_per_chunk[lanes], self._states[lanes])
        if self.units.cell_units is None:
            return counts
        return _multiply_counts(counts, self.units.cell_units, np.float32(self.units.damping))

    def spread(self, value: float, lanes: np.ndarray, widening: float) -> Spread:
        """Return a statistic's replicates: its values in the lanes, widened around its observed `value`."""
        stretch = self.units.stretch * widening
        return Spread(lanes if stretch == 1 else value + (lanes - value) * stretch)

    def map(self, statistic: Callable[[np.ndarray], np.ndarray], *, working_rows: int = 0) -> np.ndarray:
        """Compute `statistic(weights)` on blocks of lanes in parallel, and join the results along their last axis.

        If the statistic allocates a further table with a column for each lane, `working_rows` is its number of rows.
        """
        n_rows = self.units.n_cells + 2 * working_rows
        lanes_per_block = 8
        if n_rows < 2**22:
            lanes_per_block = int(np.clip(_CACHED_WEIGHTS // n_rows // 32 * 32, 32, 256))
        blocks = [slice(start, start + lanes_per_block) for start in range(0, self.n_lanes, lanes_per_block)]
        threads = max(1, min(self._threads, _BYTES_IN_FLIGHT // (4 * n_rows * lanes_per_block)))
        with ThreadPoolExecutor(threads) as pool:
            return np.concatenate(list(pool.map(lambda block: statistic(self.weights(block)), blocks)), axis=-1)
