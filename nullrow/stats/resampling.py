"""The one bootstrap: draw units with replacement; an item weighs the product of the counts of its distinct units."""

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
_CHUNK = 2048  # Units whose counts stay in the fastest cache while they are drawn.
_DENSE_SHARE = 0.15
_LEAST_FREEDOM = 8
"""An estimate with a floor has shorter tails than its degrees of freedom say."""
_CACHED_WEIGHTS = 2**19
_BYTES_IN_FLIGHT = 4 * 2**30


@dataclass(frozen=True)
class ResamplingUnits:
    """Which resampling units each item belongs to. Items with the same units share a cell, and so a weight."""

    cell: np.ndarray
    sizes: np.ndarray
    """Items in each unit."""
    cell_units: np.ndarray | None = None
    """Each cell's units, padded with NO_UNIT. None where cells are the units themselves."""
    damping: float = 1.0
    stretch: float = 1.0
    is_jackknifed: bool = False
    """Items have too many units for a product. Each is then a cell of its own."""

    @classmethod
    def of_items(cls, n_items: int) -> Self:
        return cls(np.arange(n_items, dtype=np.int32), np.ones(n_items, np.int64))

    @classmethod
    def of_groups(cls, groups: np.ndarray, n_units: int | None = None, *, jackknife: bool = True) -> Self:
        """From one group number an item, or a row of distinct numbers an item, padded with NO_UNIT.

        With `n_units`, the units are the numbers below it, even those without items, so that sets can share draws.
        """
        groups = groups.reshape(len(groups), -1).astype(np.int32)
        present = groups != NO_UNIT
        sizes = np.bincount(groups[present], minlength=n_units or 0)
        if n_units is None:
            groups, sizes = np.where(present, np.cumsum(sizes > 0)[groups] - 1, NO_UNIT), sizes[sizes > 0]
        if groups.shape[1] == 1:
            return cls(groups[:, 0].astype(np.int32), sizes)
        # A product of k counts has a mean square of 2**k. Beyond double mutants, a few items would carry a resample.
        degenerates = np.mean(2.0 ** np.minimum(present.sum(axis=1), 64)) > 4
        if degenerates and jackknife:
            return cls(np.arange(len(groups), dtype=np.int32), sizes, groups, is_jackknifed=True)
        ordered, cell = np.sort(groups, axis=1), np.zeros(len(groups), np.int64)
        for column in ordered.T:  # Far quicker than finding the distinct rows at once.
            cell = pd.factorize(cell * (len(sizes) + 1) + column + 1)[0]
        cell_units = np.empty((cell.max() + 1, groups.shape[1]), np.int32)
        cell_units[cell] = ordered
        damping, stretch = _damping(present.sum(axis=1), sizes) if degenerates else (1.0, 1.0)
        return cls(cell.astype(np.int32), sizes, cell_units, damping, stretch)

    @property
    def n_cells(self) -> int:
        return len(self.sizes if self.cell_units is None else self.cell_units)

    @property
    def n_used(self) -> int:
        return int(np.count_nonzero(self.sizes))

    @property
    def effective_number(self) -> float:
        """(Σn)² / Σn²: how many equal units would carry as much information."""
        sizes = self.sizes.astype(float)
        return float(min(sizes.sum() ** 2 / (sizes**2).sum(), len(self.cell) if self.is_jackknifed else np.inf))

    @property
    def per_item(self) -> float:
        return float(self.sizes.sum() / len(self.cell))

    @property
    def widening(self) -> float:
        """Few units give too narrow a bootstrap, as a normal quantile is where Student's belongs (Hesterberg 2015).

        Unequal groups count as fewer: (Σn)²/Σn² if their items are independent and (Σn²)²/Σn⁴ if they are all alike,
        so as the geometric mean of the two. A product of shared units is wide already, so there each counts.
        """
        from scipy.special import ndtri, stdtrit

        count = freedom = self.effective_number if self.is_jackknifed else float(self.n_used)
        if self.cell_units is None:
            squares = self.sizes.astype(float) ** 2
            count = self.effective_number
            freedom = float(np.sqrt(count * squares.sum() ** 2 / (squares**2).sum()))
        count, freedom = max(count, 2), max(freedom, 2)
        return float(np.sqrt(count / (count - 1)) * stdtrit(freedom - 1, 0.975) / ndtri(0.975))


def _damping(units_per_item: np.ndarray, sizes: np.ndarray) -> tuple[float, float]:
    """How far to draw the counts towards 1, and the factor that then restores the spread of a statistic.

    It serves only to verify the reports of releases before 0.3, which had this in place of the jackknife.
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
def _draw_counts(n_units: int, draws: np.ndarray, states: np.ndarray) -> np.ndarray:
    n_lanes, n_chunks = draws.shape
    counts = np.empty((n_units, n_lanes), np.float32)
    tally = np.empty((n_lanes, _CHUNK + 64), np.uint8)  # The padding keeps lanes out of each other's cache sets.
    half = np.uint64(32)
    for chunk in range(n_chunks):
        first = chunk * _CHUNK
        size = np.uint64(min(_CHUNK, n_units - first))
        tally[:] = 0
        for lane in range(n_lanes):
            row, state = tally[lane], states[lane, chunk]
            for _ in range(draws[lane, chunk] // 2):
                state += GOLDEN_GAMMA
                bits = mix(state)
                row[((bits >> half) * size) >> half] += 1
                row[((bits & np.uint64(0xFFFFFFFF)) * size) >> half] += 1
            if draws[lane, chunk] % 2:
                row[((mix(state + GOLDEN_GAMMA) >> half) * size) >> half] += 1
        for unit in range(np.int64(size)):
            for lane in range(n_lanes):
                counts[first + unit, lane] = tally[lane, unit]
    return counts


@compiled()
def _multiply_counts(counts: np.ndarray, cell_units: np.ndarray, damping: np.float32) -> np.ndarray:
    one = np.float32(1)
    weights = np.ones((len(cell_units), counts.shape[1]), np.float32)
    for cell in range(len(cell_units)):
        for unit in cell_units[cell]:
            if unit != NO_UNIT:
                for lane in range(counts.shape[1]):
                    weights[cell, lane] *= one + damping * (counts[unit, lane] - one)
    return weights


class Spread(NamedTuple):
    """A statistic's replicates, which may count some noise too often. Sums and differences are taken of these."""

    replicates: np.ndarray
    surplus: np.ndarray | float = 0.0
    """Deviations, one a resample, whose variance is what the replicates have too much."""
    freedom: float = np.inf
    """The degrees of freedom that the replicates were widened for."""

    def corrected(self, value: float) -> np.ndarray:
        """What a subtraction leaves is less certain: at least its own standard error, with Satterthwaite's freedom."""
        from scipy.special import stdtrit

        defined = self.replicates[~np.isnan(self.replicates)]
        if not np.any(self.surplus) or len(defined) < 2 or not np.var(defined):
            return self.replicates
        freedom = 1 / (1 / self.freedom + 2 / len(defined))
        left = min(1.0, max(1 - np.var(self.surplus) / np.var(defined), np.sqrt(2 / freedom)))
        quantile = stdtrit(max(freedom * left**2, min(freedom, _LEAST_FREEDOM)), 0.975)
        return value + (self.replicates - value) * np.sqrt(left) * quantile / stdtrit(self.freedom, 0.975)


def usable_cores() -> int:
    return min(16, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


class Draws:
    """One set of resamples. Each depends on the seed and its own number, never on how the work is divided."""

    def __init__(
        self, units: ResamplingUnits, *, n_resamples: int, seed: int, stream: str = "", threads: int | None = None
    ) -> None:
        self.units, self.n_resamples, self._threads = units, n_resamples, threads or usable_cores()
        self.n_lanes, n_units = n_resamples, len(units.sizes)
        chunk_sizes = np.diff(np.r_[np.arange(0, n_units, _CHUNK), n_units])
        for_shares, for_states = seed_sequence(seed, f"resamples {stream}").spawn(2)
        # Sharing the draws among chunks first, then within each, is the same multinomial.
        self._draws = np.random.default_rng(for_shares).multinomial(n_units, chunk_sizes / n_units, size=n_resamples)
        self._states = np.random.default_rng(for_states).integers(2**64, size=self._draws.shape, dtype=np.uint64)

    def weights(self, lanes: slice) -> np.ndarray:
        """The weight of every cell (rows) in the given resamples (columns, called lanes)."""
        counts = _draw_counts(len(self.units.sizes), self._draws[lanes], self._states[lanes])
        if self.units.cell_units is None:
            return counts
        return _multiply_counts(counts, self.units.cell_units, np.float32(self.units.damping))

    def spread(self, value: float, lanes: np.ndarray, widening: float) -> Spread:
        """From a statistic's observed value, and its value in each lane."""
        stretch = self.units.stretch * widening
        return Spread(lanes if stretch == 1 else value + (lanes - value) * stretch)

    def map(self, statistic: Callable[[np.ndarray], np.ndarray], *, working_rows: int = 0) -> np.ndarray:
        """Join `statistic(weights)` over blocks of resamples, which lie along its last axis.

        `working_rows` is the height of any further per-lane table that the statistic allocates.
        """
        rows = self.units.n_cells + 2 * working_rows
        lanes = int(np.clip(_CACHED_WEIGHTS // rows // 32 * 32, 32, 256)) if rows < 2**22 else 8
        blocks = [slice(start, start + lanes) for start in range(0, self.n_lanes, lanes)]
        threads = max(1, min(self._threads, _BYTES_IN_FLIGHT // (4 * rows * lanes)))
        with ThreadPoolExecutor(threads) as pool:
            return np.concatenate(list(pool.map(lambda block: statistic(self.weights(block)), blocks)), axis=-1)
