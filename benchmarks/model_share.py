"""The share of a whole command's time that is inside the model. Usage: python -m benchmarks.model_share DATA_FOLDER"""

import json
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.scale import timed

MODEL = "facebook/esm2_t6_8M_UR50D"
TASKS = ("flip2:rhomax/by_wild_type", "proteingym", "operons")

if __name__ == "__main__":
    for task in TASKS:
        with tempfile.TemporaryDirectory() as name:
            os.environ["NULLROW_CACHE"], output = name, Path(name, "report.json")
            seconds, _ = timed(["nullrow", "run", task, "--model", MODEL, "--from", sys.argv[1], "--json"], output)
            [receipt] = json.loads(output.read_text())["receipt"]["models"]
            print(
                f"{task}: {seconds:.0f} s, {receipt['seconds_in_model'] / seconds:.0%} in the model",
                flush=True,
            )
