"""Compiled passes over items that were sorted once, best first, for many resamples at a time.

Common arguments: `ends` closes each run of tied items; `cell` is each sorted item's row in `weights`; the columns of
`weights` (lanes) are resamples. Lanes are the innermost loop, so the compiler vectorises them.
"""

import numba
import numpy as np

_compiled = numba.njit(cache=True, nogil=True, error_model="numpy")


@_compiled
def weighted_sum(cell: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    total = np.zeros(weights.shape[1])
    for item in range(len(cell)):
        row, value = weights[cell[item]], values[item]
        for lane in range(len(total)):
            total[lane] += value * row[lane]
    return total


@_compiled
def concordance(ends: np.ndarray, cell: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The share of positive-negative pairs in the right order, ties at one half."""
    n_lanes = weights.shape[1]
    positives, negatives, pairs = np.zeros(n_lanes), np.zeros(n_lanes), np.zeros(n_lanes)
    before = np.zeros(n_lanes)
    start = 0
    for end in ends:
        if end - start == 1:
            row = weights[cell[start]]
            if positive[start]:
                for lane in range(n_lanes):
                    positives[lane] += row[lane]
            else:
                for lane in range(n_lanes):
                    pairs[lane] += row[lane] * positives[lane]
                    negatives[lane] += row[lane]
        else:
            for lane in range(n_lanes):
                before[lane] = positives[lane]
            for item in range(start, end):
                if positive[item]:
                    row = weights[cell[item]]
                    for lane in range(n_lanes):
                        positives[lane] += row[lane]
            for item in range(start, end):
                if not positive[item]:
                    row = weights[cell[item]]
                    for lane in range(n_lanes):
                        pairs[lane] += row[lane] * 0.5 * (before[lane] + positives[lane])
                        negatives[lane] += row[lane]
        start = end
    for lane in range(n_lanes):
        pairs[lane] /= positives[lane] * negatives[lane]
    return pairs


@_compiled
def mean_precision(ends: np.ndarray, cell: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The precision at each positive, averaged; tied items enter together."""
    n_lanes = weights.shape[1]
    seen, positives, counted, area = np.zeros(n_lanes), np.zeros(n_lanes), np.zeros(n_lanes), np.zeros(n_lanes)
    start = 0
    for end in ends:
        any_positive = False
        for item in range(start, end):
            row = weights[cell[item]]
            for lane in range(n_lanes):
                seen[lane] += row[lane]
            if positive[item]:
                any_positive = True
                for lane in range(n_lanes):
                    positives[lane] += row[lane]
        if any_positive:
            for lane in range(n_lanes):
                area[lane] += (positives[lane] - counted[lane]) * positives[lane] / max(seen[lane], 1e-300)
                counted[lane] = positives[lane]
        start = end
    for lane in range(n_lanes):
        area[lane] = area[lane] / positives[lane] if seen[lane] > positives[lane] else np.nan
    return area


@_compiled
def centred_ranks(
    ends: np.ndarray, cell: np.ndarray, weights: np.ndarray, total: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The midrank of each tied run, less the mean rank, and the weighted sum of their squares."""
    n_lanes = weights.shape[1]
    ranks = np.empty((len(ends), n_lanes))
    seen, tied, squares = np.zeros(n_lanes), np.zeros(n_lanes), np.zeros(n_lanes)
    start = 0
    for run, end in enumerate(ends):
        for item in range(start, end):
            row = weights[cell[item]]
            for lane in range(n_lanes):
                tied[lane] += row[lane]
        for lane in range(n_lanes):
            rank = seen[lane] + 0.5 * (tied[lane] - total[lane])
            ranks[run, lane] = rank
            squares[lane] += tied[lane] * rank * rank
            seen[lane] += tied[lane]
            tied[lane] = 0.0
        start = end
    return ranks, squares


@_compiled
def rank_products(
    ends: np.ndarray,
    cell: np.ndarray,
    label_run: np.ndarray,
    label_ranks: np.ndarray,
    weights: np.ndarray,
    total: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The weighted sums of score rank × label rank, and of squared score ranks; all ranks centred."""
    n_lanes = weights.shape[1]
    seen, tied, tied_ranks = np.zeros(n_lanes), np.zeros(n_lanes), np.zeros(n_lanes)
    products, squares = np.zeros(n_lanes), np.zeros(n_lanes)
    start = 0
    for end in ends:
        for item in range(start, end):
            row, other = weights[cell[item]], label_ranks[label_run[item]]
            for lane in range(n_lanes):
                tied[lane] += row[lane]
                tied_ranks[lane] += row[lane] * other[lane]
        for lane in range(n_lanes):
            rank = seen[lane] + 0.5 * (tied[lane] - total[lane])
            products[lane] += rank * tied_ranks[lane]
            squares[lane] += tied[lane] * rank * rank
            seen[lane] += tied[lane]
            tied[lane] = tied_ranks[lane] = 0.0
        start = end
    return products, squares


@_compiled
def discounted_gain(
    ends: np.ndarray, cell: np.ndarray, gain: np.ndarray, weights: np.ndarray, discounts: np.ndarray, depth: np.ndarray
) -> np.ndarray:
    """DCG over the first `depth` ranks; tied items share their mean gain. `discounts[r]` sums the first r discounts."""
    n_lanes = weights.shape[1]
    seen, tied, tied_gain = np.zeros(n_lanes), np.zeros(n_lanes), np.zeros(n_lanes)
    spent, dcg = np.zeros(n_lanes), np.zeros(n_lanes)
    start = 0
    for end in ends:
        for item in range(start, end):
            row, value = weights[cell[item]], gain[item]
            for lane in range(n_lanes):
                tied[lane] += row[lane]
                tied_gain[lane] += row[lane] * value
        open_lanes = 0
        for lane in range(n_lanes):
            seen[lane] += tied[lane]
            rank = min(seen[lane], depth[lane])
            whole = np.uint64(rank)
            # Damped weights give fractional ranks.
            reached = discounts[whole] + (rank - whole) * (discounts[whole + np.uint64(1)] - discounts[whole])
            dcg[lane] += tied_gain[lane] / max(tied[lane], 1e-300) * (reached - spent[lane])
            spent[lane] = reached
            tied[lane] = tied_gain[lane] = 0.0
            open_lanes += seen[lane] < depth[lane]
        if not open_lanes:
            break
        start = end
    return dcg


@_compiled
def select_top(
    ends: np.ndarray,
    cell: np.ndarray,
    label: np.ndarray,
    hit_from: np.ndarray,
    weights: np.ndarray,
    places: np.ndarray,
    whole_ties: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fill `places` from the top. Returns the weight selected, the hits (label ≥ `hit_from`) and the last run reached.

    The run at the cut shares the remaining places equally, or with `whole_ties` is taken whole.
    """
    n_lanes = weights.shape[1]
    selected, hits, tied, tied_hits = np.zeros(n_lanes), np.zeros(n_lanes), np.zeros(n_lanes), np.zeros(n_lanes)
    last_run = np.zeros(n_lanes, np.int64)
    start = 0
    for run, end in enumerate(ends):
        for item in range(start, end):
            row, value = weights[cell[item]], label[item]
            for lane in range(n_lanes):
                tied[lane] += row[lane]
                tied_hits[lane] += row[lane] * (value >= hit_from[lane])
        open_lanes = 0
        for lane in range(n_lanes):
            left = places[lane] - selected[lane]
            if left > 0:
                last_run[lane] = run
                if whole_ties or tied[lane] <= left:
                    selected[lane] += tied[lane]
                    hits[lane] += tied_hits[lane]
                    open_lanes += 1
                else:
                    selected[lane] = places[lane]
                    hits[lane] += tied_hits[lane] * left / tied[lane]
            tied[lane] = tied_hits[lane] = 0.0
        if not open_lanes:
            break
        start = end
    return selected, hits, last_run
