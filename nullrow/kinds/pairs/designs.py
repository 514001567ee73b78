"""This module describes a pair's position on the genome, so that a model can be compared with position alone.

A design is one way to do so. It gives three things: strata, which are groups of pairs at about the same position; the
inputs of the position model ("row zero"), which predicts the label from position alone; and a rule that scores pairs
without any training.

The designs are those of PairCtrl, by Tejasvi S. Tomar.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

Position = Mapping[str, np.ndarray]
"""A position maps the name of each of a design's columns to its values, one for each pair."""

_GAP_EDGES = (-20, 0, 20, 40, 60, 80, 100, 130, 160, 200, 250, 300, 400, 500, 750, 1000)
_GENES_APART_EDGES = (1, 2, 3, 5, 10, 20, 50, 100, 300, 1000)
_LARGEST_GAP_EDGES = (50, 100, 150, 200, 300, 500, 1000, 2000)


class Term(NamedTuple):
    """A term is one input of the position model: a number, a category, or a number expanded into cubic B-splines."""

    values: np.ndarray
    n_knots: int = 0
    """If this is above 0, the values are expanded into splines with at most this many knots."""
    n_levels: int = 0
    """If this is above 0, the values are the codes of this many categories."""
    strand: np.ndarray | None = None
    """If this is given, pairs on the same strand (1) and on opposite strands (0) each get their own splines."""


class _Factor(NamedTuple):
    """A factor puts each pair into one of `n_levels` categories, which are numbered from 0."""

    codes: np.ndarray
    n_levels: int


def _cross(*factors: _Factor) -> np.ndarray:
    """Return each pair's stratum, with one stratum for every combination of the factors' levels."""
    codes = [factor.codes.astype(np.intp) for factor in factors]
    return np.ravel_multi_index(codes, [factor.n_levels for factor in factors]).astype(np.int16)


def _bin(values: np.ndarray, edges: Sequence[int], *, left_closed: bool) -> _Factor:
    """Sort values into the bins between `edges`. With `left_closed`, a value on an edge goes to the bin above it."""
    return _Factor(np.searchsorted(edges, values, "right" if left_closed else "left"), n_levels=len(edges) + 1)


def _adjacent_strata(position: Position) -> np.ndarray:
    return _cross(_Factor(position["same_strand"], n_levels=2), _bin(position["gap"], _GAP_EDGES, left_closed=True))


def _adjacent_terms(position: Position) -> list[Term]:
    same_strand = position["same_strand"]
    return [Term(same_strand), Term(np.clip(position["gap"], -150, 1500), n_knots=12, strand=same_strand)]


def _pair_strata(position: Position) -> np.ndarray:
    return _cross(
        _bin(position["genes_apart"], _GENES_APART_EDGES, left_closed=False),
        _Factor(np.minimum(position["strand_switches"], 3), n_levels=4),
        _bin(position["max_intervening_gap"], _LARGEST_GAP_EDGES, left_closed=True),
        _Factor(position["same_strand"], n_levels=2),
    )


def _pair_terms(position: Position) -> list[Term]:
    same_strand = position["same_strand"]
    return [
        Term(np.log1p(position["genes_apart"]), n_knots=10, strand=same_strand),
        Term(np.log1p(np.clip(position["gap"], 0, 1e6)), n_knots=8, strand=same_strand),
        Term(np.log1p(position["max_intervening_gap"]), n_knots=8, strand=same_strand),
        Term(np.minimum(position["strand_switches"], 4), n_levels=5),
        Term(same_strand),
    ]


def _gene_rule(position: Position) -> np.ndarray:
    """Score two genes higher the closer they lie on one strand. Among ties, fewer genes between them score higher."""
    gap = position["gap"]
    closeness = np.where(gap > 500, 0, position["same_strand"] * np.exp(-np.maximum(gap, -500) / 500))
    return closeness - 1e-6 * position.get("genes_apart", 0)


def _distance_strata(position: Position) -> np.ndarray:
    """Return the decile of each pair's distance. Pairs at the same distance share a decile."""
    midranks = pd.Series(position["log_distance"]).rank().to_numpy()
    return np.minimum(10 * midranks // len(midranks), 9).astype(np.int16)


def _distance_terms(position: Position) -> list[Term]:
    return [Term(position["log_distance"], n_knots=8)]


def _distance_rule(position: Position) -> np.ndarray:
    return -position["log_distance"]


@dataclass(frozen=True)
class Design:
    """A design says which columns give a pair's position, and how the controls use them."""

    columns: tuple[str, ...]
    strata: Callable[[Position], np.ndarray]
    """This returns the number of each pair's stratum."""
    terms: Callable[[Position], list[Term]]
    """This returns the inputs of the position model."""
    rule: Callable[[Position], np.ndarray]
    """This returns each pair's score by the rule that needs no training."""
    rule_in_words: str
    inverse_penalty: float = 1
    """This is scikit-learn's `C` for the position model: the higher it is, the weaker the penalty."""
    score_by_strand: bool = False
    """If true, a score that is added to the position model gets a second slope for pairs on the same strand."""


_GENE_RULE_IN_WORDS = "exp(-gap / 500) on the same strand within 500 bp, else 0"
DESIGNS = {
    # Any two genes of a genome.
    "pair": Design(
        columns=("same_strand", "gap", "genes_apart", "max_intervening_gap", "strand_switches"),
        strata=_pair_strata,
        terms=_pair_terms,
        rule=_gene_rule,
        rule_in_words=f"{_GENE_RULE_IN_WORDS}, with nearer genes first among ties",
    ),
    # Two neighbouring genes.
    "adjacent": Design(
        columns=("same_strand", "gap"),
        strata=_adjacent_strata,
        terms=_adjacent_terms,
        rule=_gene_rule,
        rule_in_words=_GENE_RULE_IN_WORDS,
        inverse_penalty=10,
        score_by_strand=True,
    ),
    # A regulatory element and a gene.
    "distance": Design(
        columns=("log_distance",),
        strata=_distance_strata,
        terms=_distance_terms,
        rule=_distance_rule,
        rule_in_words="minus the log distance",
    ),
}


def first_invalid_value(column: str, values: np.ndarray) -> tuple[int, str] | None:
    """Return the row of the first invalid value in a position column and what is wrong, or None if all are valid."""
    if column == "same_strand":
        invalid = (values != 0) & (values != 1)
        problem = "is not 0 or 1"
    elif column in ("genes_apart", "max_intervening_gap", "strand_switches") and not np.isnan(values).any():
        invalid = values < 0
        problem = "is negative"
    else:
        invalid = np.isnan(values)
        problem = "is missing, and every pair needs its position"
    if not invalid.any():
        return None
    return int(invalid.argmax()), f"{problem}. Correct it"
