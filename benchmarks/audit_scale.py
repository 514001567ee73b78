"""Time and peak memory of `nullrow audit` on a CSV file, at two sizes ten times apart."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

OPTIONS = ("--label", "label", "--score", "score", "--group", "gene")


def write_table(path: Path, n_rows: int) -> None:
    rng = np.random.default_rng(0)
    labels = rng.random(n_rows) < 0.04
    columns = {"id": np.arange(n_rows), "gene": rng.integers(20_000, size=n_rows), "label": labels.astype(int)}
    pyarrow.csv.write_csv(pa.table({**columns, "score": (labels + rng.normal(size=n_rows)).round(6)}), path)


def timed(module_and_arguments: list[Any], output: Path) -> tuple[float, float]:
    """The seconds and the peak gigabytes of `python -m ...`."""
    start = time.perf_counter()
    with output.open("w") as stream:
        job = subprocess.Popen([sys.executable, "-m", *module_and_arguments], stdout=stream)
        _, status, usage = os.wait4(job.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for n_rows in (2_500_000, 25_000_000):
            write_table(Path(folder, "scores.csv"), n_rows)
            seconds, gigabytes = timed(["nullrow", "audit", Path(folder, "scores.csv"), *OPTIONS], Path(os.devnull))
            print(f"{n_rows:,} rows: {seconds:.0f} s, peak {gigabytes:.1f} GB", flush=True)
