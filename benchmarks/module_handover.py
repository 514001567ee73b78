"""Handing 1.8 million rows to a metric module: nullrow's against a stock `evaluate` module with the same columns.

Each side is timed from the arrays to the columns that its `_compute` can work on. No metric is computed.
"""

import statistics
import time
from typing import Any

import datasets
import evaluate
import numpy as np

import nullrow

N_ROWS = 1_800_000


class Stock(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        features = datasets.Features({name: datasets.Value("float64") for name in ("predictions", "references")})
        return evaluate.MetricInfo(description="", citation="", inputs_description="", features=features)

    def _compute(self, **columns: Any) -> dict[str, Any]:
        return columns


def seconds(module: evaluate.Metric, predictions: Any, references: Any) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        module.add_batch(predictions=predictions, references=references)
        columns = evaluate.Metric.compute(module)
        times.append(time.perf_counter() - start)
        assert len(columns.get("table", columns)["predictions"]) == N_ROWS
    return statistics.median(times)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    scores, labels = rng.random(N_ROWS), rng.integers(2, size=N_ROWS)
    for kind, given in (("arrays", (scores, labels)), ("lists", (scores.tolist(), labels.tolist()))):
        ours, stock = (seconds(module, *given) for module in (evaluate.load(nullrow.metric_path("auroc")), Stock()))
        print(f"{kind}: {ours:.3f} s against {stock:.2f} s; ratio {ours / stock:.3f} (target: at most 0.2)")
