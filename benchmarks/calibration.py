"""How often each 95% interval covers the truth, and how often a model without information is called above its controls.

Usage: python -m benchmarks.calibration [RUNS]. The truth is the metric on 200 further draws, pooled. NDCG has no such
limit, so its truth is the ratio of the expected gains above the run's own smallest label, which it holds fixed.
"""

import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np

from benchmarks.simulations import N_ITEMS, SIMULATIONS, Design
from nullrow.analysis.panels import Key, Panel, canonical, measure, populations_of
from nullrow.analysis.study import Study
from nullrow.analysis.verdicts import ABOVE, verdict
from nullrow.stats.metrics import METRICS

FIRST_SEED = 10_000
"""The widening was chosen on the seeds below 400."""
_POPULATION_DRAWS = 200
_DISCOUNTS = (1 / np.log2(np.arange(N_ITEMS) + 2)).sum()


def panel_of(study: Study) -> Panel:
    return measure(*canonical(study.parts[0]), study, populations_of(study), threads=1)


def coverage(design: Design, runs: int, n_resamples: int = 1000) -> dict[str, float]:
    """By metric; `differences` pools them, and `unconditional` is NDCG against its mean over runs."""
    pooled = design.study([design.draw(FIRST_SEED - 1 - at) for at in range(_POPULATION_DRAWS)], "ab", 0, 0)
    truth, outcomes, of_ndcg = panel_of(pooled), defaultdict(list), []
    for seed in range(FIRST_SEED, FIRST_SEED + runs):
        draw = design.draw(seed)
        panel = panel_of(design.study([draw], "ab", seed, n_resamples))
        for metric in map(METRICS.__getitem__, pooled.protocol.metrics):
            keys = [Key(name, metric.name, panel.headline_population(metric)) for name in "ab"]
            (a, b), (true_a, true_b) = ([each.entries[key].estimate for key in keys] for each in (panel, truth))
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
    if of_ndcg:
        dcg, ideal, floor, value, low, high = np.transpose(of_ndcg)
        for name, expected in (
            ("ndcg", (dcg.mean() - floor) / (ideal.mean() - floor)),
            ("unconditional", value.mean()),
        ):
            outcomes[name] = list((low <= expected) & (expected <= high))
    return {name: float(np.mean(each)) for name, each in outcomes.items()}


def false_wins(design: Design, runs: int, n_resamples: int = 1000) -> dict[str, float]:
    """By primary metric."""
    wins = defaultdict(list)
    for seed in range(FIRST_SEED, FIRST_SEED + runs):
        study = design.study([design.draw(seed)], ["none"], seed, n_resamples)
        panel = panel_of(study)
        for metric in study.protocol.metrics:
            deciding = replace(study, protocol=replace(study.protocol, primary_metric=metric))
            wins[metric].append(verdict(panel, study.contenders[0], deciding)["verdict"] == ABOVE)
    return {metric: float(np.mean(each)) for metric, each in wins.items()}


if __name__ == "__main__":
    n_runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    columns = ("auroc", "average_precision", "spearman", "ndcg", "precision_at_capacity", "mse", "gain", "differences")
    print(f"| Design | {' | '.join(columns)} | most false wins | NDCG against its mean |")
    for simulated in SIMULATIONS:
        covered, (rate, name) = (
            coverage(simulated, n_runs),
            max((v, k) for k, v in false_wins(simulated, n_runs).items()),
        )
        cells = [f"{100 * covered[each]:.1f}" if each in covered else "" for each in (*columns, "unconditional")]
        print(f"| {simulated.title} | {' | '.join(cells[:-1])} | {100 * rate:.1f} ({name}) | {cells[-1]} |", flush=True)
