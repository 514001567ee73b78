"""A 1,000-resample AUROC interval on 8,000 items: nullrow against scipy's bootstrap over scikit-learn's function."""

import statistics
import time
from collections.abc import Callable

import numpy as np
from scipy.stats import bootstrap
from sklearn.metrics import roc_auc_score

from nullrow.stats.bootstrap import estimate
from nullrow.stats.metrics import METRICS
from nullrow.stats.rankings import Ranking, Sample
from nullrow.stats.resampling import Draws, ResamplingUnits

N_ITEMS, N_RESAMPLES = 8000, 1000
rng = np.random.default_rng(0)
labels = (rng.random(N_ITEMS) < 0.2).astype(float)
scores = labels + rng.normal(size=N_ITEMS)


def ours() -> tuple[float, float]:
    """Sorting and drawing included."""
    units = ResamplingUnits.of_items(N_ITEMS)
    ranking = Ranking(Sample(units.cell, labels, labels), scores)
    [result] = estimate([(METRICS["auroc"], ranking)], Draws(units, n_resamples=N_RESAMPLES, seed=0))
    assert result.interval
    return result.interval


def theirs() -> tuple[float, float]:
    data = (labels.astype(int), scores)
    result = bootstrap(
        data, roc_auc_score, paired=True, vectorized=False, n_resamples=N_RESAMPLES, method="percentile", rng=0
    )
    return result.confidence_interval


def median_seconds(function: Callable[[], tuple[float, float]], repeats: int) -> float:
    low, high = function()  # The first call compiles.
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    print(f"{function.__name__:>6}: [{low:.4f}, {high:.4f}] in {statistics.median(times) * 1000:.1f} ms")
    return statistics.median(times)


if __name__ == "__main__":
    print(f"ratio: {median_seconds(theirs, 3) / median_seconds(ours, 21):.0f} (target: at least 100)")
