"""How often a scorer without information gets a Spearman interval clear of zero. The aim is 5%.

The scorer gives each position a random effect, and a variant the sum over its mutated positions.
Usage: python benchmarks/null_rate.py FOLDER_WITH_PROTEINGYM_FILES
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nullrow.stats.bootstrap import estimate
from nullrow.stats.jackknife import draws_for
from nullrow.stats.metrics import METRICS
from nullrow.stats.rankings import Ranking, Sample
from nullrow.stats.resampling import NO_UNIT, ResamplingUnits
from nullrow.tasks.opening import open_task
from nullrow.tasks.task_input import load_config


def clear_of_zero(
    units: ResamplingUnits, labels: np.ndarray, scores: Sequence[np.ndarray], n_resamples: int, seed: int
) -> list[bool]:
    sample = Sample(units.cell, labels)
    requests = [(METRICS["spearman"], Ranking(sample, each)) for each in scores]
    intervals = [result.interval for result in estimate(requests, draws_for(units, n_resamples=n_resamples, seed=seed))]
    return [interval is not None and (interval.low > 0 or interval.high < 0) for interval in intervals]


def summed_effects(rng: np.random.Generator, positions: np.ndarray) -> np.ndarray:
    """`positions` has a row an item, padded with NO_UNIT."""
    return np.where(positions == NO_UNIT, 0, rng.normal(size=positions.max() + 1)[positions]).sum(axis=1)


def position_effect_rate(
    name: str, sources: Sequence[Path], *, runs: int, n_resamples: int, by_item: bool = False
) -> float:
    task, rng = open_task(name, sources), np.random.default_rng(0)
    [config] = task.spec.configs
    table = task.load(config)
    variants = load_config(task, config, seed=0).task_input.substitutions
    positions = np.full((len(variants), variants.counts.max()), NO_UNIT)
    positions[np.arange(positions.shape[1]) < variants.counts[:, None]] = variants.positions
    units = ResamplingUnits.of_items(len(positions)) if by_item else ResamplingUnits.of_groups(positions)
    labels, outcomes = table["label"].to_numpy(), []
    for seed in range(runs // 20):
        outcomes += clear_of_zero(units, labels, [summed_effects(rng, positions) for _ in range(20)], n_resamples, seed)
    return float(np.mean(outcomes))


if __name__ == "__main__":
    folders = [Path(sys.argv[1])]
    for name in ("amyloid", "proteingym:AMFR_HUMAN_Tsuboyama_2023_4G3O"):
        ours = position_effect_rate(name, folders, runs=1000, n_resamples=1000)
        naive = position_effect_rate(name, folders, runs=200, n_resamples=1000, by_item=True)
        print(f"{name}: {ours:.1%} of 1,000 runs by position; {naive:.0%} of 200 by item")
