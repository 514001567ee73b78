"""Terms of position as a sparse matrix."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nullrow.kinds.pairs.designs import Term
from nullrow.stats.compiling import compiled


class Features(NamedTuple):
    """A sparse matrix with the same number of entries in each row, in rising columns."""

    columns: np.ndarray
    values: np.ndarray
    width: int

    def take(self, rows: np.ndarray) -> "Features":
        return Features(self.columns[rows], self.values[rows], self.width)

    def beside(self, terms: Sequence[np.ndarray]) -> "Features":
        if not terms:
            return self
        columns = np.broadcast_to(self.width + np.arange(len(terms), dtype=np.uint16), (len(self.values), len(terms)))
        return Features(
            np.hstack([self.columns, columns]), np.column_stack([self.values, *terms]), self.width + len(terms)
        )


class Basis:
    """Knots are the distinct quantiles of the training rows, and a value beyond them counts as the outermost."""

    def __init__(self, terms: Sequence[Term], train: np.ndarray) -> None:
        self._terms: list[tuple[Term, np.ndarray | None]] = []
        for term in terms:
            if not term.n_knots:
                self._terms.append((term, None))
            elif len(train) and np.ptp(ordered := np.sort(term.values[train])):
                places = np.linspace(0, len(train) - 1, term.n_knots)
                knots, steps = np.unique(np.interp(places, np.arange(len(train)), ordered)), np.arange(1, 4)
                before, after = (
                    knots[0] - steps[::-1] * (knots[1] - knots[0]),
                    knots[-1] + steps * (knots[-1] - knots[-2]),
                )
                self._terms.append((term, np.concatenate([before, knots, after])))

    def of(self, rows: np.ndarray) -> Features:
        shape = len(rows), sum(1 if knots is None else 4 for _, knots in self._terms)
        columns, values, entry, width = np.empty(shape, np.uint16), np.empty(shape), 0, 0
        for term, knots in self._terms:
            given = term.values[rows]
            if knots is None:
                columns[:, entry], values[:, entry] = (width + given, 1) if term.n_levels else (width, given)
                entry, width = entry + 1, width + max(1, term.n_levels)
            else:
                strand = np.zeros(len(rows)) if term.strand is None else term.strand[rows]
                _splines(given, strand, knots, width, entry, columns, values)
                entry, width = entry + 4, width + (len(knots) - 4) * (1 if term.strand is None else 2)
        return Features(columns, values, width)


@compiled()
def _splines(
    given: np.ndarray,
    strand: np.ndarray,
    knots: np.ndarray,
    first: int,
    entry: int,
    columns: np.ndarray,
    values: np.ndarray,
) -> None:
    """Writes each value's four cubic B-splines, by de Boor's recursion. Each fold needs its own, in place."""
    over_1, over_2, over_3 = 1 / (knots[1:] - knots[:-1]), 1 / (knots[2:] - knots[:-2]), 1 / (knots[3:] - knots[:-3])
    for row in range(len(given)):
        x, span = min(max(given[row], knots[3]), knots[-4]), 3
        for knot in range(4, len(knots) - 4):
            span += x >= knots[knot]
        left_1, left_2, left_3 = x - knots[span], x - knots[span - 1], x - knots[span - 2]
        right_1, right_2, right_3 = knots[span + 1] - x, knots[span + 2] - x, knots[span + 3] - x
        a, b = right_1 * over_1[span] * over_2[span - 1], left_1 * over_1[span] * over_2[span]
        a, b, c = (
            right_1 * a * over_3[span - 2],
            (left_2 * a + right_2 * b) * over_3[span - 1],
            left_1 * b * over_3[span],
        )
        for step, value in enumerate((right_1 * a, left_3 * a + right_2 * b, left_2 * b + right_3 * c, left_1 * c)):
            columns[row, entry + step] = first + int(strand[row]) * (len(knots) - 4) + span - 3 + step
            values[row, entry + step] = value
