"""Time and peak memory at the usual size and at ten times that. Usage: python -m benchmarks.scale [audit pairs rna]"""

import multiprocessing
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

from benchmarks.pair_items import interactions
from nullrow.tasks.opening import open_task

ROOT = Path(__file__).parents[1]


def timed(module_and_arguments: list[Any], output: Path) -> tuple[float, float]:
    """The seconds and the peak gigabytes of `python -m ...`."""
    start = time.perf_counter()
    with output.open("w") as stream:
        job = subprocess.Popen([sys.executable, "-m", *module_and_arguments], stdout=stream)
        _, status, usage = os.wait4(job.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def apart(work: Any, *arguments: Any) -> Any:
    """A child starts with its parent's peak memory, so large inputs are made in a process of their own."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(work, arguments)


def audit(folder: Path, n_rows: int) -> list[Any]:
    rng = np.random.default_rng(0)
    labels = rng.random(n_rows) < 0.04
    columns = {"id": np.arange(n_rows), "gene": rng.integers(20_000, size=n_rows), "label": labels.astype(int)}
    table = pa.table({**columns, "score": (labels + rng.normal(size=n_rows)).round(6)})
    pyarrow.csv.write_csv(table, folder / "scores.csv")
    return ["audit", folder / "scores.csv", "--label", "label", "--score", "score", "--group", "gene"]


def pairs(folder: Path, n_pairs: int) -> list[Any]:
    (place := folder / "data" / "ppi_exp").mkdir(parents=True)
    for name, table in zip(("items", "submission"), interactions(n_pairs, 14), strict=True):
        table.to_parquet(place / f"{name}.parquet")
    return ["score", "pairctrl:ppi_exp", place / "submission.parquet", "--from", place]


def rna(folder: Path, n_families: int) -> list[Any]:
    """The panel's structures, with new sequences that fit them."""
    from nullrow.kinds.rna_structure.structures import partners_of

    structures, rng, records = (
        open_task("rna_structure").load("panel")["structure"].to_pylist(),
        np.random.default_rng(0),
        [],
    )
    for number in range(n_families):
        partners = partners_of(structure := structures[number % len(structures)])
        bases = rng.integers(4, size=len(partners))
        bases = np.where((partners >= 0) & (partners < np.arange(len(bases))), 3 - bases[partners], bases)
        records.append(f">family_{number}\n{''.join('ACGU'[base] for base in bases)}\n{structure}\n")
    (folder / "panel.dbn").write_text("".join(records))
    return ["run", "rna_structure:own", "--from", folder / "panel.dbn", "--model", ROOT / "examples" / "my_model.py"]


if __name__ == "__main__":
    for write, usual in ((audit, 2_500_000), (pairs, 1_800_000), (rna, 47)):
        for size in (usual, 10 * usual) if write.__name__ in (sys.argv[1:] or [write.__name__]) else ():
            with tempfile.TemporaryDirectory() as name:
                command, os.environ["NULLROW_CACHE"] = apart(write, Path(name), size), f"{name}/cache"
                seconds, gigabytes = timed(["nullrow", *command], Path(os.devnull))
                print(f"{write.__name__}, {size:,}: {seconds:.0f} s, peak {gigabytes:.1f} GB", flush=True)
                del os.environ["NULLROW_CACHE"]
