"""Where a pair lies, as strata that hold position fixed, as features for row zero, and as a rule without training.

The designs are those of PairCtrl, by Tejasvi S. Tomar.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

Position = Mapping[str, np.ndarray]

_GAP_EDGES = (-20, 0, 20, 40, 60, 80, 100, 130, 160, 200, 250, 300, 400, 500, 750, 1000)
_APART_EDGES = (1, 2, 3, 5, 10, 20, 50, 100, 300, 1000)
_LARGEST_GAP_EDGES = (50, 100, 150, 200, 300, 500, 1000, 2000)


class Term(NamedTuple):
    """One input of the position model: a number, one of several levels, or a number expanded into cubic B-splines."""

    values: np.ndarray
    n_knots: int = 0
    n_levels: int = 0
    strand: np.ndarray | None = None
    """Gives each strand its own copy of the splines."""


def _crossed(*factors: tuple[np.ndarray, int]) -> np.ndarray:
    codes, sizes = zip(*factors, strict=True)
    return np.ravel_multi_index([each.astype(np.intp) for each in codes], sizes).astype(np.int16)


def _bins(values: np.ndarray, edges: Sequence[int], *, left_closed: bool) -> tuple[np.ndarray, int]:
    return np.searchsorted(edges, values, "right" if left_closed else "left"), len(edges) + 1


def _adjacent_strata(at: Position) -> np.ndarray:
    return _crossed((at["same_strand"], 2), _bins(at["gap"], _GAP_EDGES, left_closed=True))


def _adjacent_terms(at: Position) -> list[Term]:
    return [Term(at["same_strand"]), Term(np.clip(at["gap"], -150, 1500), 12, strand=at["same_strand"])]


def _pair_strata(at: Position) -> np.ndarray:
    return _crossed(
        _bins(at["genes_apart"], _APART_EDGES, left_closed=False),
        (np.minimum(at["strand_switches"], 3), 4),
        _bins(at["max_intervening_gap"], _LARGEST_GAP_EDGES, left_closed=True),
        (at["same_strand"], 2),
    )


def _pair_terms(at: Position) -> list[Term]:
    spans = ((at["genes_apart"], 10), (np.clip(at["gap"], 0, 1e6), 8), (at["max_intervening_gap"], 8))
    splines = [Term(np.log1p(values), n_knots, strand=at["same_strand"]) for values, n_knots in spans]
    return [*splines, Term(np.minimum(at["strand_switches"], 4), n_levels=5), Term(at["same_strand"])]


def _gene_rule(at: Position) -> np.ndarray:
    gap = at["gap"]
    return np.where(gap > 500, 0, at["same_strand"] * np.exp(-np.maximum(gap, -500) / 500)) - 1e-6 * at.get(
        "genes_apart", 0
    )


def _distance_strata(at: Position) -> np.ndarray:
    midranks = pd.Series(at["log_distance"]).rank().to_numpy()
    return np.minimum(10 * midranks // len(midranks), 9).astype(np.int16)


@dataclass(frozen=True)
class Design:
    columns: tuple[str, ...]
    strata: Callable[[Position], np.ndarray]
    terms: Callable[[Position], list[Term]]
    rule: Callable[[Position], np.ndarray]
    rule_in_words: str
    inverse_penalty: float = 1
    score_by_strand: bool = False


_GENE_RULE = "exp(-gap / 500) on the same strand within 500 bp, else 0"
DESIGNS = {
    "pair": Design(
        ("same_strand", "gap", "genes_apart", "max_intervening_gap", "strand_switches"),
        _pair_strata,
        _pair_terms,
        _gene_rule,
        f"{_GENE_RULE}, with nearer genes first among ties",
    ),
    "adjacent": Design(("same_strand", "gap"), _adjacent_strata, _adjacent_terms, _gene_rule, _GENE_RULE, 10, True),
    "distance": Design(
        ("log_distance",),
        _distance_strata,
        lambda at: [Term(at["log_distance"], 8)],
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
