"""Compiled passes over items that were sorted once, best first, for many resamples at a time.

Common arguments: `ends` closes each run of tied items; `cell` is each sorted item's row in `weights`; the columns of
`weights` (lanes) are resamples. Lanes are the innermost loop, so the compiler vectorises them.
"""

import numba
import numpy as np

from nullrow.stats.compiling import compiled


@compiled()
def weighted_sum(cell: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    total = np.zeros(weights.shape[1])
    for item in range(len(cell)):
        row, value = weights[cell[item]], values[item]
        for lane in range(len(total)):
            total[lane] += value * row[lane]
    return total


@compiled()
def class_runs(
    ends: np.ndarray, block_ends: np.ndarray, cell: np.ndarray, positive: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The runs that matter for two classes: neighbouring runs of negatives in one block are joined.

    Returns the cells with each run's positives first, and a row a run: where its positives end, where it ends, and
    whether it closes a block.
    """
    cells, runs = np.empty_like(cell), np.empty((len(ends), 3), np.int32)
    start = count = block = 0
    can_grow = False
    for end in ends:
        middle = start
        for item in range(start, end):
            middle += positive[item] != 0
        ahead, behind = start, middle
        for item in range(start, end):
            if positive[item]:
                cells[ahead], ahead = cell[item], ahead + 1
            else:
                cells[behind], behind = cell[item], behind + 1
        if not (can_grow and middle == start):
            runs[count, 0], count = middle, count + 1
        closes = end == block_ends[block]
        runs[count - 1, 1], runs[count - 1, 2] = end, closes
        start, block, can_grow = end, block + closes, middle == start and not closes
    return cells, runs[:count].copy()


@numba.njit(inline="always")
def _add_weights(total: np.ndarray, cell: np.ndarray, start: int, end: int, weights: np.ndarray) -> None:
    # Four rows at a time save three quarters of the passes over the total.
    for item in range(start, end - 3, 4):
        a, b = np.uint32(cell[item]), np.uint32(cell[item + 1])
        c, d = np.uint32(cell[item + 2]), np.uint32(cell[item + 3])
        for lane in range(len(total)):
            total[lane] += (weights[a, lane] + weights[b, lane]) + (weights[c, lane] + weights[d, lane])
    for item in range(end - (end - start) % 4, end):
        a = np.uint32(cell[item])
        for lane in range(len(total)):
            total[lane] += weights[a, lane]


@compiled(fastmath={"contract"})
def two_classes(
    cell: np.ndarray, runs: np.ndarray, weights: np.ndarray, room: int, with_precision: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """AUROC, average precision and the number of pairs compared, from `class_runs`. No pair spans two blocks.

    AUROC is all blocks' concordant pairs over their comparable ones; AP is their mean, weighted by positives.
    """
    n_lanes = weights.shape[1]
    positives, negatives, all_positives = np.zeros(n_lanes), np.zeros(n_lanes), np.zeros(n_lanes)
    discordant, comparable, area = np.zeros(n_lanes), np.zeros(n_lanes), np.zeros(n_lanes)
    tied_positives, before = np.zeros(n_lanes), np.zeros(n_lanes)
    # Up to `room` negatives are summed in the weights' own type, of which several times more fit in a register.
    recent, n_recent = np.zeros(n_lanes, weights.dtype), 0
    start = 0
    for run in range(len(runs)):
        middle, end = runs[run, 0], runs[run, 1]
        for lane in range(n_lanes if start < middle < end else 0):
            before[lane] = negatives[lane] + recent[lane]
        for first in range(middle, end, room):
            count = min(room, end - first)
            if n_recent + count > room:
                for lane in range(n_lanes):
                    negatives[lane] += recent[lane]
                    recent[lane] = 0
                n_recent = 0
            _add_weights(recent, cell, first, first + count, weights)
            n_recent += count
        tie = 0.5 if middle < end else 0.0
        if middle == start + 1 and not with_precision:
            row = np.uint32(cell[start])
            for lane in range(n_lanes):
                discordant[lane] += weights[row, lane] * (
                    (1 - tie) * (negatives[lane] + recent[lane]) + tie * before[lane]
                )
                positives[lane] += weights[row, lane]
        elif middle > start:
            _add_weights(tied_positives, cell, start, middle, weights)
            for lane in range(n_lanes):
                found, passed = tied_positives[lane], negatives[lane] + recent[lane]
                discordant[lane] += found * ((1 - tie) * passed + tie * before[lane])
                positives[lane] += found
                area[lane] += found * positives[lane] / max(positives[lane] + passed, 1e-300)
                tied_positives[lane] = 0.0
        if runs[run, 2]:
            for lane in range(n_lanes):
                comparable[lane] += positives[lane] * (negatives[lane] + recent[lane])
                all_positives[lane] += positives[lane]
                positives[lane] = negatives[lane] = 0.0
                recent[lane] = 0
            n_recent = 0
        start = end
    return (comparable - discordant) / comparable, np.where(comparable > 0, area / all_positives, np.nan), comparable


@compiled()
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


@compiled()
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


@compiled()
def spearman_in_blocks(
    block_ends: np.ndarray,
    ends: np.ndarray,
    cell: np.ndarray,
    label_run: np.ndarray,
    label_ends: np.ndarray,
    label_cell: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """The mean of the blocks' Spearman correlations, weighted by their sizes.

    A block whose labels are constant is left out. One whose scores are constant counts as 0.
    """
    n_lanes = weights.shape[1]
    summed, counted = np.zeros(n_lanes), np.zeros(n_lanes)
    start = 0
    for end in block_ends:
        first, last = np.searchsorted(label_ends, start, "right"), np.searchsorted(label_ends, end, "right")
        if last - first > 1:
            size = np.zeros(n_lanes)
            _add_weights(size, cell, start, end, weights)
            ranks, label_squares = centred_ranks(label_ends[first:last] - start, label_cell[start:end], weights, size)
            runs = ends[np.searchsorted(ends, start, "right") : np.searchsorted(ends, end, "right")] - start
            products, squares = rank_products(runs, cell[start:end], label_run[start:end] - first, ranks, weights, size)
            for lane in range(n_lanes):
                if label_squares[lane] > 0:
                    counted[lane] += size[lane]
                    if squares[lane] > 0:
                        summed[lane] += size[lane] * products[lane] / np.sqrt(squares[lane] * label_squares[lane])
        start = end
    return summed / counted


@compiled()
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


@compiled()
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
