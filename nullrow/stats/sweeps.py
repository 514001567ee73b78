"""Computes the sums behind the metrics, in compiled passes (sweeps) over items that were sorted once, best first.

A run is a stretch of tied items. A block is a stretch whose items are compared only with each other, such as a fold.
The functions share these arguments:

- `ends` and `block_ends` hold the index at which each run and each block ends, exclusive.
- `weights` has a column, called a lane, for each resample. Lanes are the innermost loop, so the compiler vectorises
  them.
- `cell` holds each sorted item's row in `weights`.
"""

import numba
import numpy as np

from nullrow.stats.compiling import compiled


@compiled()
def weighted_sum(cell: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted sum of the items' values in each lane."""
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
    """Prepare the runs for `two_classes`, joining neighbouring runs of negatives within a block.

    Return the cells, reordered so that each run's positives come first, and a row for each run: where its positives
    end, where the run ends, and whether it closes a block.
    """
    cells = np.empty_like(cell)
    runs = np.empty((len(ends), 3), np.int32)
    start = n_runs = block = 0
    can_join = False
    for end in ends:
        positives_end = start
        for item in range(start, end):
            positives_end += positive[item] != 0
        next_positive, next_negative = start, positives_end
        for item in range(start, end):
            if positive[item]:
                cells[next_positive] = cell[item]
                next_positive += 1
            else:
                cells[next_negative] = cell[item]
                next_negative += 1
        only_negatives = positives_end == start
        if not (can_join and only_negatives):
            runs[n_runs, 0] = positives_end
            n_runs += 1
        closes_block = end == block_ends[block]
        runs[n_runs - 1, 1] = end
        runs[n_runs - 1, 2] = closes_block
        can_join = only_negatives and not closes_block
        block += closes_block
        start = end
    return cells, runs[:n_runs].copy()


@numba.njit(inline="always")
def _add_weights(total: np.ndarray, cell: np.ndarray, start: int, end: int, weights: np.ndarray) -> None:
    """Add the weights of the items from `start` up to `end` to each lane's `total`, in place."""
    # Adding four rows at a time saves three quarters of the passes over the total.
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
    cell: np.ndarray, runs: np.ndarray, weights: np.ndarray, most_summed: int, with_precision: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the AUROC, the average precision and the number of pairs compared, from the result of `class_runs`.

    No pair spans two blocks. The AUROC is the concordant pairs of all blocks over their comparable pairs. The average
    precision is the blocks' mean, weighted by their positives, and is valid only `with_precision`. `most_summed` is how
    many weights can be summed exactly in their own type.
    """
    n_lanes = weights.shape[1]
    positives, negatives, all_positives = np.zeros(n_lanes), np.zeros(n_lanes), np.zeros(n_lanes)
    discordant, comparable, summed_precision = np.zeros(n_lanes), np.zeros(n_lanes), np.zeros(n_lanes)
    tied_positives, negatives_before = np.zeros(n_lanes), np.zeros(n_lanes)
    # Recent negatives are summed in the weights' own type, of which several times more fit in a register.
    recent = np.zeros(n_lanes, weights.dtype)
    n_recent = 0
    start = 0
    for run in range(len(runs)):
        positives_end, end = runs[run, 0], runs[run, 1]
        if start < positives_end < end:  # Positives and negatives are tied in this run.
            for lane in range(n_lanes):
                negatives_before[lane] = negatives[lane] + recent[lane]
        for first in range(positives_end, end, most_summed):
            count = min(most_summed, end - first)
            if n_recent + count > most_summed:
                for lane in range(n_lanes):
                    negatives[lane] += recent[lane]
                    recent[lane] = 0
                n_recent = 0
            _add_weights(recent, cell, first, first + count, weights)
            n_recent += count
        tie_share = 0.5 if positives_end < end else 0.0
        if positives_end == start + 1 and not with_precision:
            row = np.uint32(cell[start])
            for lane in range(n_lanes):
                discordant[lane] += weights[row, lane] * (
                    (1 - tie_share) * (negatives[lane] + recent[lane]) + tie_share * negatives_before[lane]
                )
                positives[lane] += weights[row, lane]
        elif positives_end > start:
            _add_weights(tied_positives, cell, start, positives_end, weights)
            for lane in range(n_lanes):
                found, passed = tied_positives[lane], negatives[lane] + recent[lane]
                discordant[lane] += found * ((1 - tie_share) * passed + tie_share * negatives_before[lane])
                positives[lane] += found
                summed_precision[lane] += found * positives[lane] / max(positives[lane] + passed, 1e-300)
                tied_positives[lane] = 0.0
        if runs[run, 2]:
            for lane in range(n_lanes):
                comparable[lane] += positives[lane] * (negatives[lane] + recent[lane])
                all_positives[lane] += positives[lane]
                positives[lane] = negatives[lane] = 0.0
                recent[lane] = 0
            n_recent = 0
        start = end
    auroc = (comparable - discordant) / comparable
    average_precision = np.where(comparable > 0, summed_precision / all_positives, np.nan)
    return auroc, average_precision, comparable


@compiled()
def centred_ranks(
    ends: np.ndarray, cell: np.ndarray, weights: np.ndarray, total: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each run's midrank minus the mean rank, and the weighted sum of the squares of these ranks.

    A midrank is the mean of the ranks that tied items share. `total` is the weight of all items in each lane.
    """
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
    """Return the weighted sums of score rank × label rank, and of squared score ranks. All ranks are centred.

    `label_run` holds each item's row in `label_ranks`, which comes from `centred_ranks`.
    """
    n_lanes = weights.shape[1]
    seen, tied, tied_label_ranks = np.zeros(n_lanes), np.zeros(n_lanes), np.zeros(n_lanes)
    products, squares = np.zeros(n_lanes), np.zeros(n_lanes)
    start = 0
    for end in ends:
        for item in range(start, end):
            row, label_rank = weights[cell[item]], label_ranks[label_run[item]]
            for lane in range(n_lanes):
                tied[lane] += row[lane]
                tied_label_ranks[lane] += row[lane] * label_rank[lane]
        for lane in range(n_lanes):
            rank = seen[lane] + 0.5 * (tied[lane] - total[lane])
            products[lane] += rank * tied_label_ranks[lane]
            squares[lane] += tied[lane] * rank * rank
            seen[lane] += tied[lane]
            tied[lane] = tied_label_ranks[lane] = 0.0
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
    """Return the mean of the blocks' Spearman correlations, weighted by the blocks' sizes.

    A block whose labels are constant is left out. One whose scores are constant counts as 0.
    """
    n_lanes = weights.shape[1]
    weighted_correlations, total_size = np.zeros(n_lanes), np.zeros(n_lanes)
    start = 0
    for end in block_ends:
        first_run = np.searchsorted(label_ends, start, "right")
        end_run = np.searchsorted(label_ends, end, "right")
        if end_run - first_run > 1:
            size = np.zeros(n_lanes)
            _add_weights(size, cell, start, end, weights)
            label_runs = label_ends[first_run:end_run] - start
            ranks, label_squares = centred_ranks(label_runs, label_cell[start:end], weights, size)
            runs = ends[np.searchsorted(ends, start, "right") : np.searchsorted(ends, end, "right")] - start
            label_run_in_block = label_run[start:end] - first_run
            products, squares = rank_products(runs, cell[start:end], label_run_in_block, ranks, weights, size)
            for lane in range(n_lanes):
                if label_squares[lane] > 0:
                    total_size[lane] += size[lane]
                    if squares[lane] > 0:
                        scale = np.sqrt(squares[lane] * label_squares[lane])
                        weighted_correlations[lane] += size[lane] * products[lane] / scale
        start = end
    return weighted_correlations / total_size


@compiled()
def discounted_gain(
    ends: np.ndarray, cell: np.ndarray, gain: np.ndarray, weights: np.ndarray, discounts: np.ndarray, depth: np.ndarray
) -> np.ndarray:
    """Return the discounted cumulative gain (DCG) of the first `depth` ranks. Tied items share their mean gain.

    `discounts[r]` is the sum of the first r discounts.
    """
    n_lanes = weights.shape[1]
    seen, tied, tied_gain = np.zeros(n_lanes), np.zeros(n_lanes), np.zeros(n_lanes)
    discount_before, dcg = np.zeros(n_lanes), np.zeros(n_lanes)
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
            # Damped weights give fractional ranks, so the table is interpolated.
            next_discount = discounts[whole + np.uint64(1)] - discounts[whole]
            discount_reached = discounts[whole] + (rank - whole) * next_discount
            dcg[lane] += tied_gain[lane] / max(tied[lane], 1e-300) * (discount_reached - discount_before[lane])
            discount_before[lane] = discount_reached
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
    hit_threshold: np.ndarray,
    weights: np.ndarray,
    places: np.ndarray,
    whole_ties: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Select items from the top until `places` are filled. Return the weight selected, the hits and the last run.

    A hit is an item whose label is at least `hit_threshold`. The items of the run at the cutoff share the remaining
    places equally or, with `whole_ties`, are all selected.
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
                tied_hits[lane] += row[lane] * (value >= hit_threshold[lane])
        open_lanes = 0
        for lane in range(n_lanes):
            places_left = places[lane] - selected[lane]
            if places_left > 0:
                last_run[lane] = run
                if whole_ties or tied[lane] <= places_left:
                    selected[lane] += tied[lane]
                    hits[lane] += tied_hits[lane]
                    open_lanes += 1
                else:
                    selected[lane] = places[lane]
                    hits[lane] += tied_hits[lane] * places_left / tied[lane]
            tied[lane] = tied_hits[lane] = 0.0
        if not open_lanes:
            break
        start = end
    return selected, hits, last_run
