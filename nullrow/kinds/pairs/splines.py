"""This module expands the inputs of the position model into a sparse matrix of features.

Cubic B-splines let the model follow a smooth curve. They are pieced together at points called knots, and only four of
them differ from zero at any one value.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nullrow.kinds.pairs.designs import Term
from nullrow.stats.compiling import compiled


class Features(NamedTuple):
    """This sparse matrix stores the same number of entries for each row, in the order of their columns."""

    columns: np.ndarray
    """`columns[row, entry]` is the column in which `values[row, entry]` stands."""
    values: np.ndarray
    width: int
    """This is the number of columns of the whole matrix."""

    def take(self, rows: np.ndarray) -> "Features":
        """Return a matrix of only the given rows."""
        return Features(self.columns[rows], self.values[rows], self.width)

    def beside(self, terms: Sequence[np.ndarray]) -> "Features":
        """Return this matrix with one more column on its right for each of `terms`."""
        if not terms:
            return self
        column_numbers = self.width + np.arange(len(terms), dtype=np.uint16)
        new_columns = np.broadcast_to(column_numbers, (len(self.values), len(terms)))
        return Features(
            columns=np.hstack([self.columns, new_columns]),
            values=np.column_stack([self.values, *terms]),
            width=self.width + len(terms),
        )


class Basis:
    """A basis turns terms into features, with knots that it places by the training rows alone.

    The knots are the distinct quantiles of those rows, and a value beyond them counts as the outermost knot. A spline
    term that does not vary in the training rows is left out.
    """

    def __init__(self, terms: Sequence[Term], train: np.ndarray) -> None:
        self._terms: list[tuple[Term, np.ndarray | None]] = []
        for term in terms:
            if not term.n_knots:
                self._terms.append((term, None))
                continue
            training_values = term.values[train]
            if len(training_values) and np.ptp(training_values):
                self._terms.append((term, _place_knots(training_values, term.n_knots)))

    def of(self, rows: np.ndarray) -> Features:
        """Return the features of the given rows."""
        n_entries = sum(1 if knots is None else 4 for _, knots in self._terms)
        columns = np.empty((len(rows), n_entries), np.uint16)
        values = np.empty((len(rows), n_entries))
        entry = 0
        width = 0
        for term, knots in self._terms:
            term_values = term.values[rows]
            if knots is not None:
                strand = np.zeros(len(rows)) if term.strand is None else term.strand[rows]
                _write_splines(
                    term_values, strand, knots, first_column=width, first_entry=entry, columns=columns, values=values
                )
                n_copies = 1 if term.strand is None else 2
                entry += 4
                width += (len(knots) - 4) * n_copies
            elif term.n_levels:  # Each category has a column, and a row has a 1 in that of its own.
                columns[:, entry] = width + term_values
                values[:, entry] = 1
                entry += 1
                width += term.n_levels
            else:
                columns[:, entry] = width
                values[:, entry] = term_values
                entry += 1
                width += 1
        return Features(columns, values, width)


def _place_knots(values: np.ndarray, n_knots: int) -> np.ndarray:
    """Return the distinct quantiles of `values`, with the three further knots on each side that cubic splines need."""
    places = np.linspace(0, len(values) - 1, n_knots)
    knots = np.unique(np.interp(places, np.arange(len(values)), np.sort(values)))
    steps = np.arange(1, 4)
    before = knots[0] - steps[::-1] * (knots[1] - knots[0])
    after = knots[-1] + steps * (knots[-1] - knots[-2])
    return np.concatenate([before, knots, after])


@compiled()
def _write_splines(
    term_values: np.ndarray,
    strand: np.ndarray,
    knots: np.ndarray,
    first_column: int,
    first_entry: int,
    columns: np.ndarray,
    values: np.ndarray,
) -> None:
    """Write each value's four cubic B-splines into `columns` and `values`, by de Boor's recursion.

    It writes in place for speed, because every fold has its own knots and so needs its own splines.
    """
    # `inverse_k[i]` is one over the distance from knot i to knot i + k.
    inverse_1 = 1 / (knots[1:] - knots[:-1])
    inverse_2 = 1 / (knots[2:] - knots[:-2])
    inverse_3 = 1 / (knots[3:] - knots[:-3])
    n_splines = len(knots) - 4
    for row in range(len(term_values)):
        x = min(max(term_values[row], knots[3]), knots[-4])
        span = 3  # This becomes the number of the knot that starts the interval in which x lies.
        for knot in range(4, n_splines):
            span += x >= knots[knot]  # Adding the comparison spares this hot loop a branch.
        left_1, left_2, left_3 = x - knots[span], x - knots[span - 1], x - knots[span - 2]
        right_1, right_2, right_3 = knots[span + 1] - x, knots[span + 2] - x, knots[span + 3] - x
        # The splines of each degree are already divided by the distance that the next degree needs.
        linear_0 = right_1 * inverse_1[span] * inverse_2[span - 1]
        linear_1 = left_1 * inverse_1[span] * inverse_2[span]
        quadratic_0 = right_1 * linear_0 * inverse_3[span - 2]
        quadratic_1 = (left_2 * linear_0 + right_2 * linear_1) * inverse_3[span - 1]
        quadratic_2 = left_1 * linear_1 * inverse_3[span]
        cubics = (
            right_1 * quadratic_0,
            left_3 * quadratic_0 + right_2 * quadratic_1,
            left_2 * quadratic_1 + right_3 * quadratic_2,
            left_1 * quadratic_2,
        )
        for step, value in enumerate(cubics):
            columns[row, first_entry + step] = first_column + int(strand[row]) * n_splines + span - 3 + step
            values[row, first_entry + step] = value
