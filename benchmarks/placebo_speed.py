"""The time that a report's placebos take, over that of its bootstrap. The aim is at most 1.

Usage: python -m benchmarks.placebo_speed FOLDER_WITH_THE_SHARED_DATA
"""

import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

import nullrow
from benchmarks.real_labels import BUILT_IN, assay
from nullrow.analysis import batch, measuring
from nullrow.modules.measure import Options, measure


def ratio(job: Callable[[], object]) -> str:
    seconds: dict[str, float] = Counter()  # type: ignore[assignment]

    def timed(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            started = time.perf_counter()
            result = function(*arguments, **options)
            seconds[name] += time.perf_counter() - started
            return result

        return call

    job()  # The first run compiles.
    with (
        patch.object(batch, "estimate", timed("bootstrap", batch.estimate)),
        patch.object(measuring, "placebos_of", timed("placebos", measuring.placebos_of)),
    ):
        job()
    placebos, bootstrap = seconds["placebos"], seconds["bootstrap"]
    return f"{placebos:.2f} s | {bootstrap:.2f} s | {placebos / bootstrap:.2f}"


def jobs(shared: Path) -> dict[str, Callable[[], object]]:
    rng = np.random.default_rng(0)

    def on_task(name: str) -> Callable[[], object]:
        found = assay(name, shared)
        scores = {
            "item_id": found.task_input.text("item_id").take(found.task_input.test),
            "score": found.skilled(rng, 0.5),
        }
        return lambda: nullrow.score(BUILT_IN[name], scores, sources=shared / "data")

    def on_table(n_items: int, group: list[str]) -> Callable[[], object]:
        labels = rng.random(n_items) < 0.1
        table = {"y": labels, "s": labels + rng.normal(size=n_items), "g": np.arange(n_items) // 50}
        return lambda: nullrow.audit(table, label="y", score="s", group=group)

    syua = pd.read_csv(shared / "data/proteingym/published/SYUA_34_model_scores.csv.gz")
    labels = (rng.random(100_000) < 0.1).astype(float)
    columns = {"predictions": labels + rng.normal(size=len(labels)), "references": labels}
    return {
        **{f"`score` on {name}": on_task(name) for name in ("TCRG1", "BLAT", "amyloid", "MFASS")},
        "`audit` of 34 models on SYUA": lambda: nullrow.audit(
            syua, label="DMS_score", score=list(syua.columns[4:]), mutant="mutant"
        ),
        "`audit` of 8,000 independent items": on_table(8000, []),
        "`audit` of a million items in groups": on_table(1_000_000, ["g"]),
        "the module `auroc` on 100,000 items": lambda: measure(columns, ["auroc", "average_precision"], Options()),
    }


if __name__ == "__main__":
    print("| Run | Placebos | Bootstrap | Ratio |\n|---|--:|--:|--:|")
    for name, job in jobs(Path(sys.argv[1])).items():
        print(f"| {name} | {ratio(job)} |", flush=True)
