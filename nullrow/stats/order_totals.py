"""Measures many orders of the same scores quickly, as the placebo test needs.

With the scores and their ties fixed, a metric is a linear function of a single total. For all metrics but average
precision, that total is a sum over the places in the ranking: the place's weight times the value of the item that takes
it.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from nullrow.stats.compiling import compiled
from nullrow.stats.metrics import Metric
from nullrow.stats.rankings import Ranking
from nullrow.stats.samples import WeightedSample


def order_totals(metric: Metric, data: WeightedSample, ranking: Ranking) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function that gives the total of each order: a row of the scored items, best first."""
    is_scored = ~np.isnan(ranking.scores)
    if metric.name == "average_precision":
        assert ranking.sample.positive is not None
        return partial(_summed_precisions, ranking.scored_ends, ranking.sample.positive[is_scored].astype(np.uint8))
    place_weights, item_values = _place_weights_and_item_values(metric, data, ranking)
    if metric.labels == "binary":
        # Booleans take an eighth of the memory, so far more of them stay in the processor's cache.
        item_values = item_values.astype(bool)
    return partial(_summed_products, ranking.tie_averaged(place_weights.astype(float)), item_values[is_scored])


def _place_weights_and_item_values(
    metric: Metric, data: WeightedSample, ranking: Ranking
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weight of each place, before ties are averaged, and the value of each item."""
    sample = ranking.sample
    places = np.arange(len(sample))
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
        n_called_positive = data.select_positives(ranking, data.places_from_percentile(50), whole_ties=True).selected[0]
        return places < n_called_positive, sample.positive
    assert metric.has_capacity, f"{metric.name} has no placebos"
    return places < sample.capacity, sample.positive


@compiled()
def _summed_products(place_weights: np.ndarray, item_values: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """Return, for each order, the sum over its places of the place's weight times its item's value."""
    totals = np.empty(len(orders))
    for row, order in enumerate(orders):
        total = 0.0
        for place in range(len(order)):
            total += place_weights[place] * item_values[order[place]]
        totals[row] = total
    return totals


@compiled()
def _summed_precisions(ends: np.ndarray, positive: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """Return, for each order, the sum over the positives of the precision at the end of their run of ties."""
    totals = np.zeros(len(orders))
    for row, order in enumerate(orders):
        start = found = 0
        for end in ends:
            found_before = found
            for place in range(start, end):
                found += positive[order[place]]
            if found > found_before:
                totals[row] += (found - found_before) * found / end
            start = end
    return totals
