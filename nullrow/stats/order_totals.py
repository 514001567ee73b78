"""A quick way to measure many orders of the same scores, as the placebos are.

With the scores and their ties fixed, a metric is a straight line in one total. For all metrics but average precision
that total is a sum over the places: what the place counts, times what the item that takes it is worth.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from nullrow.stats.compiling import compiled
from nullrow.stats.metrics import Metric
from nullrow.stats.samples import Ranking, Resamples


def order_totals(metric: Metric, data: Resamples, ranking: Ranking) -> Callable[[np.ndarray], np.ndarray]:
    """A function from orders of the scored items, one a row and best first, to the total of each."""
    is_scored = ~np.isnan(ranking.scores)
    if metric.name == "average_precision":
        assert ranking.sample.positive is not None
        return partial(_summed_precisions, ranking.scored_ends, ranking.sample.positive[is_scored].astype(np.uint8))
    counts, worth = _places_and_items(metric, data, ranking)
    # Flags take an eighth of the memory, so far more of them stay in the processor's cache.
    worth = worth.astype(bool) if metric.labels == "binary" else worth
    return partial(_summed_products, ranking.tie_averaged(counts.astype(float)), worth[is_scored])


def _places_and_items(metric: Metric, data: Resamples, ranking: Ranking) -> tuple[np.ndarray, np.ndarray]:
    """What each place counts before ties are averaged, and what each item is worth."""
    sample, places = ranking.sample, np.arange(len(ranking.sample))
    if metric.name == "spearman":
        return places.mean() - places, sample.ideal.midranks
    if metric.name in ("pearson", "mse"):
        return ranking.standard_scores[ranking.order], sample.standard_target
    if metric.name in ("ndcg", "ndcg_top"):
        depth = len(sample) if metric.name == "ndcg" else data.top_depth[0]
        return (places < depth) / np.log2(places + 2), sample.standard_target
    if metric.name == "top_recall_exact":
        return places < np.ceil(len(sample) / 10), sample.target >= data.true_top[1][0]
    assert sample.positive is not None
    if metric.name == "auroc":
        return places.mean() - places, sample.positive
    if metric.name == "mcc":
        called = data.select_positives(ranking, data.places_from_percentile(50), whole_ties=True).selected[0]
        return places < called, sample.positive
    assert metric.has_capacity, f"{metric.name} has no placebos"
    return places < sample.capacity, sample.positive


@compiled()
def _summed_products(counts: np.ndarray, worth: np.ndarray, orders: np.ndarray) -> np.ndarray:
    totals = np.empty(len(orders))
    for row, order in enumerate(orders):
        total = 0.0
        for place in range(len(order)):
            total += counts[place] * worth[order[place]]
        totals[row] = total
    return totals


@compiled()
def _summed_precisions(ends: np.ndarray, positive: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """The sum over the positives of the precision at the end of their run of ties."""
    totals = np.zeros(len(orders))
    for row, order in enumerate(orders):
        start = found = 0
        for end in ends:
            before = found
            for place in range(start, end):
                found += positive[order[place]]
            if found > before:
                totals[row] += (found - before) * found / end
            start = end
    return totals
