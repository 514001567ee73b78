"""Every metric against scikit-learn, scipy, its published definition or brute force."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as sk

from nullrow.stats import metrics
from nullrow.stats.rankings import Ranking, Sample
from nullrow.stats.samples import WeightedSample

# tests/test_pairs.py has the references of those that need position, and the tasks' own tests of outcomes.
METRICS = {metric.name: metric for metric in metrics.SHARED_METRICS if not metric.needs_position}


def expected_hits(is_hit, scores, places):
    cutoff = np.sort(scores)[::-1][places - 1]
    above, tied = scores > cutoff, scores == cutoff
    return is_hit[above].sum() + (places - above.sum()) * is_hit[tied].mean()


def top(values):
    return values >= np.percentile(values, 90)


def ndcg_in_sort_order(y, s, floor):
    discounts = 1 / np.log2(np.arange(len(y) // 10) + 2)
    dcg, ideal = ((y - floor)[np.argsort(-by)][: len(discounts)] @ discounts for by in (s, y))
    return dcg / ideal


REFERENCES = {
    "spearman": lambda y, s, **_: stats.spearmanr(y, s).statistic,
    "pearson": lambda y, s, **_: stats.pearsonr(y, s).statistic,
    "mse": lambda y, s, **_: sk.mean_squared_error(y, s),
    "auroc": lambda y, s, **_: sk.roc_auc_score(y, s),
    "average_precision": lambda y, s, **_: sk.average_precision_score(y, s),
    "precision_at_capacity": lambda y, s, k, **_: expected_hits(y, s, k) / k,
    "recall_at_capacity": lambda y, s, k, **_: expected_hits(y, s, k) / y.sum(),
    "ndcg": lambda y, s, floor, **_: sk.ndcg_score([y - floor], [s]),
    "ndcg_top": lambda y, s, floor, **_: sk.ndcg_score([y - floor], [s], k=len(y) // 10),
    "top_recall": lambda y, s, **_: (top(y) & top(s)).sum() / top(y).sum(),
    "top_recall_exact": lambda y, s, **_: expected_hits(top(y), s, -(-len(y) // 10)) / top(y).sum(),
    "mcc": lambda y, s, **_: sk.matthews_corrcoef(y, s >= np.median(s)),
    "ndcg_top_proteingym": lambda y, s, floor, **_: ndcg_in_sort_order(y, s, floor),
}
ORDER_FREE = [name for name, metric in METRICS.items() if not metric.depends_on_row_order]


def case(name, seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(30, 200)
    labels = rng.normal(size=n).round(rng.choice([1, 8]))
    scores = (labels + rng.normal(size=n)).round(rng.choice([0, 1, 8]))
    return (labels > 0.3).astype(float) if METRICS[name].labels == "binary" else labels, scores


def test_every_metric_has_a_reference():
    assert set(REFERENCES) == set(METRICS)


@pytest.mark.parametrize("name", METRICS)
def test_agrees_with_its_reference(name):
    for seed in range(30):
        y, s = case(name, seed)
        expected = REFERENCES[name](y, s, k=12, floor=y.min())
        assert METRICS[name].of(y, s, capacity=12) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("name", ORDER_FREE)
def test_a_resample_equals_the_repeated_rows(name):
    y, s = case(name, 1)
    counts = np.random.default_rng(0).multinomial(len(y), np.full(len(y), 1 / len(y)), size=20).T
    sample = Sample(np.arange(len(y), dtype=np.int32), y, y, 12)
    found = METRICS[name](WeightedSample(sample, np.ascontiguousarray(counts, np.float32)), Ranking(sample, s))
    expected = [REFERENCES[name](y.repeat(each), s.repeat(each), k=12, floor=y.min()) for each in counts.T]
    assert found == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    "name", ["auroc", "precision_at_capacity", "recall_at_capacity", "ndcg", "ndcg_top", "top_recall_exact"]
)
def test_ties_give_the_mean_over_all_tie_orders(name):
    scores = np.array([9.0] * 4 + [5.0] * 3 + list(range(-15, 0)))
    for seed in range(2):
        labels = np.random.default_rng(seed).normal(size=len(scores)) + (scores > 0)
        labels = (labels > 0.8).astype(float) if METRICS[name].labels == "binary" else labels
        orders = [
            np.r_[first, second, np.zeros(15)] / 10
            for first in permutations(range(4))
            for second in permutations(range(3))
        ]
        values = [METRICS[name].of(labels, scores + order, capacity=5) for order in orders]
        assert METRICS[name].of(labels, scores, capacity=5) == pytest.approx(np.mean(values), abs=1e-12)


def test_the_range_of_hits_is_that_of_all_tie_orders():
    rng, metric = np.random.default_rng(0), METRICS["precision_at_capacity"]
    for _ in range(25):
        labels, scores, k = (
            rng.integers(2, size=6).astype(float),
            rng.integers(3, size=6).astype(float),
            int(rng.integers(1, 7)),
        )
        hits = [labels[np.lexsort([order, -scores])[:k]].sum() for order in permutations(range(6))]
        sample = Sample(np.arange(6, dtype=np.int32), labels, labels, k)
        cut = metric.details(WeightedSample.observed(sample), Ranking(sample, scores))
        assert (cut["hits_min"], cut["hits_max"], cut["hits"]) == pytest.approx((min(hits), max(hits), np.mean(hits)))


@pytest.mark.parametrize("name", ORDER_FREE)
def test_row_order_and_container_do_not_matter(name):
    y, s = case(name, 3)
    order, expected = np.random.default_rng(0).permutation(len(y)), METRICS[name].of(y, s, capacity=12)
    for container in (list, tuple, pd.Series):
        assert METRICS[name].of(container(y[order]), container(s[order]), capacity=12) == pytest.approx(
            expected, abs=1e-12
        )


@pytest.mark.parametrize("name", METRICS)
def test_nothing_to_measure_is_undefined(name):
    metric = METRICS[name]
    assert np.isnan(metric.of([], []))
    assert np.isnan(metric.of([0, 1] * 10, [np.nan] * 20))
    one_item = {"mse": 0.25, "precision_at_capacity": 1, "recall_at_capacity": 1}.get(name, np.nan)
    assert metric.of([1], [0.5]) == pytest.approx(one_item, nan_ok=True)


@pytest.mark.parametrize("name", ["spearman", "auroc", "average_precision", "ndcg", "ndcg_top"])
def test_unscored_items_rank_last_and_tied(name):
    y, s = case(name, 4)
    holes = np.arange(len(y)) % 5 == 0
    expected = REFERENCES[name](y, np.where(holes, -99, s), floor=y.min())
    assert METRICS[name].of(y, np.where(holes, np.nan, s)) == pytest.approx(expected, abs=1e-9)


def test_unscored_items_are_never_selected():
    assert METRICS["precision_at_capacity"].of([1, 0, 1, 1], [2, 1, np.nan, np.nan], capacity=3) == 0.5


def test_a_constants_ndcg_top_ignores_the_order_that_the_published_evaluator_follows():
    rising, flat = np.arange(100.0), np.zeros(100)
    assert METRICS["ndcg_top"].of(rising, flat) == pytest.approx(METRICS["ndcg_top"].of(rising[::-1], flat))
    compatible = METRICS["ndcg_top_proteingym"]
    assert (round(compatible.of(rising, flat), 3), compatible.of(rising[::-1], flat)) == pytest.approx((0.036, 1.0))


def test_a_constants_average_precision_is_the_prevalence():
    assert METRICS["average_precision"].of([1] + [0] * 99, np.zeros(100)) == pytest.approx(0.01)


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-200), (0, 1e200)])
def test_pearson_survives_extreme_scales(offset, scale):
    y, s = np.arange(10.0), np.array([3.0, 1, 4, 1, 5, 9, 2, 6, 5, 3])
    assert METRICS["pearson"].of(y, offset + scale * s) == pytest.approx(stats.pearsonr(y, s).statistic, abs=1e-9)
