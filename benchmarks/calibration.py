"""How often each 95% interval covers the truth, and how often a model without information is called above its controls.

Usage: python -m benchmarks.calibration [RUNS]. The truth is the metric on 200 further draws, pooled. NDCG has no such
limit, so its truth is the ratio of the expected gains above the run's own smallest label, which it holds fixed.
"""

import sys
from collections import defaultdict
from dataclasses import replace
from functools import partial
from multiprocessing import Pool
from typing import NamedTuple

import numpy as np

from benchmarks.simulations import N_ITEMS, SIMULATIONS, Design
from nullrow.analysis.estimates import EstimateKey, SliceEstimates
from nullrow.analysis.measuring import in_key_order, measure
from nullrow.analysis.populations import populations_of
from nullrow.analysis.verdicts import Evidence
from nullrow.core.study import ABOVE, Study
from nullrow.stats.metrics import METRICS

FIRST_SEED = 10_000
"""The widening was chosen on the seeds below 400."""
COLUMNS = ("auroc", "average_precision", "spearman", "ndcg", "precision_at_capacity", "mse", "gain", "differences")
_POPULATION_DRAWS = 200
_DISCOUNTS = (1 / np.log2(np.arange(N_ITEMS) + 2)).sum()


def panel_of(study: Study) -> SliceEstimates:
    return measure(*in_key_order(study.parts[0]), study, populations_of(study), threads=1)


class Coverage(NamedTuple):
    rates: dict[str, float]
    """By metric; `differences` pools them."""
    of_mean_ndcg: float
    """How often NDCG's interval covers its mean over runs."""
    width: float
    """The median width of AUROC's interval, over that of the central 95% of its values."""


def coverage(design: Design, runs: int, n_resamples: int = 1000) -> Coverage:
    pooled = design.study([design.draw(FIRST_SEED - 1 - at) for at in range(_POPULATION_DRAWS)], "ab", 0, 0)
    truth, outcomes, of_ndcg, of_auroc = panel_of(pooled), defaultdict(list), [], []
    for seed in range(FIRST_SEED, FIRST_SEED + runs):
        draw = design.draw(seed)
        estimates = panel_of(design.study([draw], "ab", seed, n_resamples))
        for metric in map(METRICS.__getitem__, pooled.settings.metrics):
            keys = [EstimateKey(name, metric.name, estimates.headline_population(metric)) for name in "ab"]
            (a, b), (true_a, true_b) = ([each.entries[key].estimate for key in keys] for each in (estimates, truth))
            if metric.name == "auroc":
                of_auroc.append([a.value, a.interval.high - a.interval.low if a.interval else np.inf])
            if metric.name == "ndcg" and not design.missing:
                floor = draw["label"].min() * _DISCOUNTS
                of_ndcg.append(
                    [a.details["dcg"] + floor, a.details["ideal_dcg"] + floor, floor, a.value, *(a.interval or ())]
                )
            elif metric.name != "ndcg":
                for name, found, true in ((metric.name, a, true_a), ("differences", a - b, true_a - true_b)):
                    outcomes[name].append(
                        bool(found.interval and found.interval.low <= true.value <= found.interval.high)
                    )
    of_mean = np.nan
    if of_ndcg:
        dcg, ideal, floor, value, low, high = np.transpose(of_ndcg)
        expected = (dcg.mean() - floor) / (ideal.mean() - floor)
        outcomes["ndcg"] = list((low <= expected) & (expected <= high))
        of_mean = np.mean((low <= value.mean()) & (value.mean() <= high))
    values, widths = np.transpose(of_auroc)
    width = float(np.median(widths) / np.ptp(np.quantile(values, [0.025, 0.975])))
    return Coverage({name: float(np.mean(each)) for name, each in outcomes.items()}, of_mean, width)


def false_wins(design: Design, runs: int, n_resamples: int = 1000) -> dict[str, float]:
    """By primary metric."""
    wins = defaultdict(list)
    for seed in range(FIRST_SEED, FIRST_SEED + runs):
        study = design.study([design.draw(seed)], ["none"], seed, n_resamples)
        for metric in study.settings.metrics:
            deciding = replace(study, settings=replace(study.settings, metrics=[metric], primary_metric=metric))
            wins[metric].append(Evidence(panel_of(deciding), study.models[0], deciding).verdict().outcome == ABOVE)
    return {metric: float(np.mean(each)) for metric, each in wins.items()}


def table_row(runs: int, design: Design) -> str:
    def cell(rate: float | None) -> str:
        if rate is None:
            return ""
        return f"{100 * rate:.1f}" if 0.93 <= round(rate, 3) <= 0.97 else f"**{100 * rate:.1f}**"

    found = coverage(design, runs)
    cells = [*(cell(found.rates.get(name)) for name in COLUMNS), f"{found.width:.1f}"]
    cells += [f"{100 * max(false_wins(design, runs).values()):.1f}", f"{100 * found.of_mean_ndcg:.1f}"]
    return f"| {design.title} | {' | '.join(cells)} |"


if __name__ == "__main__":
    print(f"| Design | {' | '.join(COLUMNS)} | width | most false wins | NDCG against its mean |")
    with Pool() as pool:
        for line in pool.imap(partial(table_row, int(sys.argv[1]) if sys.argv[1:] else 1000), SIMULATIONS):
            print(line, flush=True)
