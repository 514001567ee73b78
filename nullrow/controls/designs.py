"""Where a pair lies, as strata that hold position fixed, as features for row zero, and as a rule without training.

The designs are those of PairCtrl (Tomar 2026).
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

Position = Mapping[str, np.ndarray]

_GAP_EDGES = (-20, 0, 20, 40, 60, 80, 100, 130, 160, 200, 250, 300, 400, 500, 750, 1000)
_APART_EDGES = (1, 2, 3, 5, 10, 20, 50, 100, 300, 1000)
_LARGEST_GAP_EDGES = (50, 100, 150, 200, 300, 500, 1000, 2000)


class Features(NamedTuple):
    """A sparse matrix with the same number of entries in each row."""

    columns: np.ndarray
    values: np.ndarray
    width: int

    def take(self, rows: np.ndarray) -> "Features":
        return Features(self.columns[rows], self.values[rows], self.width)


def joined(blocks: Sequence[Features]) -> Features:
    starts = np.cumsum([0, *(block.width for block in blocks)]).astype(np.uint16)
    columns = np.hstack(
        [block.columns.astype(np.uint16, copy=False) + start for block, start in zip(blocks, starts, strict=False)]
    )
    return Features(columns, np.hstack([block.values for block in blocks]), int(starts[-1]))


def linear(values: np.ndarray) -> Features:
    return Features(np.zeros((len(values), 1), np.uint16), values.astype(np.float64)[:, None], 1)


def _splines(values: np.ndarray, n_knots: int, strand: np.ndarray | None = None) -> Features:
    """Cubic B-splines on quantile knots; with `strand`, a copy of the basis for each of its values."""
    from scipy.interpolate import BSpline

    knots = np.unique(np.quantile(values, np.linspace(0, 1, n_knots)))
    if len(knots) < 2:
        return linear(np.zeros(len(values)))
    steps = np.arange(1, 4)
    padded = np.r_[knots[0] - steps[::-1] * (knots[1] - knots[0]), knots, knots[-1] + steps * (knots[-1] - knots[-2])]
    basis = BSpline.design_matrix(values, padded, 3, extrapolate=True)
    columns, width = basis.indices.reshape(-1, 4), basis.shape[1]
    if strand is not None:
        columns, width = columns + width * strand.astype(int)[:, None], 2 * width
    return Features(columns, basis.data.reshape(-1, 4), width)


def _crossed(*factors: tuple[np.ndarray, int]) -> np.ndarray:
    codes, sizes = zip(*factors, strict=True)
    return np.ravel_multi_index([each.astype(np.intp) for each in codes], sizes).astype(np.int16)


def _bins(values: np.ndarray, edges: Sequence[int], *, left_closed: bool) -> tuple[np.ndarray, int]:
    return np.searchsorted(edges, values, "right" if left_closed else "left"), len(edges) + 1


def _adjacent_strata(at: Position) -> np.ndarray:
    return _crossed((at["same_strand"], 2), _bins(at["gap"], _GAP_EDGES, left_closed=True))


def _adjacent_features(at: Position) -> Features:
    return joined([linear(at["same_strand"]), _splines(np.clip(at["gap"], -150, 1500), 12, at["same_strand"])])


def _pair_strata(at: Position) -> np.ndarray:
    return _crossed(
        _bins(at["genes_apart"], _APART_EDGES, left_closed=False),
        (np.minimum(at["strand_switches"], 3), 4),
        _bins(at["max_intervening_gap"], _LARGEST_GAP_EDGES, left_closed=True),
        (at["same_strand"], 2),
    )


def _pair_features(at: Position) -> Features:
    strand = at["same_strand"]
    spans = ((at["genes_apart"], 10), (np.clip(at["gap"], 0, 1e6), 8), (at["max_intervening_gap"], 8))
    switches = Features(np.minimum(at["strand_switches"], 4)[:, None], np.ones((len(strand), 1)), 5)
    return joined(
        [*(_splines(np.log1p(values), n_knots, strand) for values, n_knots in spans), switches, linear(strand)]
    )


def _gene_rule(at: Position) -> np.ndarray:
    gap = at["gap"]
    return np.where(gap > 500, 0, at["same_strand"] * np.exp(-np.maximum(gap, -500) / 500)) - 1e-6 * at.get(
        "genes_apart", 0
    )


def _distance_strata(at: Position) -> np.ndarray:
    from scipy.stats import rankdata

    return np.minimum(10 * rankdata(at["log_distance"]) // len(at["log_distance"]), 9).astype(np.int16)


@dataclass(frozen=True)
class Design:
    columns: tuple[str, ...]
    strata: Callable[[Position], np.ndarray]
    features: Callable[[Position], Features]
    rule: Callable[[Position], np.ndarray]
    rule_in_words: str
    inverse_penalty: float = 1
    score_by_strand: bool = False


_GENE_RULE = "exp(-gap / 500) on the same strand within 500 bp, else 0"
DESIGNS = {
    "pair": Design(
        ("same_strand", "gap", "genes_apart", "max_intervening_gap", "strand_switches"),
        _pair_strata,
        _pair_features,
        _gene_rule,
        f"{_GENE_RULE}, with nearer genes first among ties",
    ),
    "adjacent": Design(("same_strand", "gap"), _adjacent_strata, _adjacent_features, _gene_rule, _GENE_RULE, 10, True),
    "distance": Design(
        ("log_distance",),
        _distance_strata,
        lambda at: _splines(at["log_distance"], 8),
        lambda at: -at["log_distance"],
        "minus the log distance",
    ),
}


def fault(column: str, values: np.ndarray) -> tuple[int, str] | None:
    """The first value that a position column cannot hold, and why."""
    wrong, problem = np.isnan(values), "is missing, and every pair needs its position"
    if column == "same_strand":
        wrong, problem = (values != 0) & (values != 1), "is not 0 or 1"
    elif column in ("genes_apart", "max_intervening_gap", "strand_switches") and not wrong.any():
        wrong, problem = values < 0, "is negative"
    return (int(wrong.argmax()), f"{problem}. Correct it") if wrong.any() else None
