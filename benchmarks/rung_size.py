"""How many of the panel's families scorers without information pass. Usage: python -m benchmarks.rung_size"""

import tempfile
from pathlib import Path

import pandas as pd

import nullrow
from tests.tiny import Checkpoints

N_SEEDS = 6

if __name__ == "__main__":
    frames = []
    with tempfile.TemporaryDirectory() as folder:
        for number, kind in enumerate(("letters", "sixmers", "byte_pairs") * N_SEEDS):
            model = Checkpoints(Path(folder)).for_long_rna(kind, seed=100 + number)
            rows = nullrow.run("rna_structure", model, seed=number, resamples=0).to_frame()
            rows = rows[(rows.unit == "all") & rows.metric.str.startswith("rung")]
            frames.append(rows.assign(scorer=rows.scorer.replace({model: kind, "untrained": kind})))
    table = pd.concat(frames).groupby(["view", "scorer", "metric"]).agg(passed=("value", "sum"), of=("n", "sum"))
    print(table.unstack().to_string())
