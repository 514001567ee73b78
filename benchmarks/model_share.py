"""The share of a whole command's time that is inside the model. Usage: python -m benchmarks.model_share DATA_FOLDER"""

import json
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.scale import timed

RUNS = {
    "flip2:rhomax/by_wild_type": "facebook/esm2_t6_8M_UR50D",
    "proteingym": "facebook/esm2_t6_8M_UR50D",
    "motif:alignment": "facebook/esm2_t12_35M_UR50D",
}

if __name__ == "__main__":
    for task, model in RUNS.items():
        with tempfile.TemporaryDirectory() as name:
            os.environ["NULLROW_CACHE"], output = name, Path(name, "report.json")
            source = Path(sys.argv[1], "families" if task.startswith("motif") else "")
            seconds, _ = timed(["nullrow", "run", task, "--model", model, "--from", source, "--json"], output)
            [receipt] = json.loads(output.read_text())["receipt"]["models"]
            print(
                f"{task} with {model}: {seconds:.0f} s, {receipt['seconds_in_model'] / seconds:.0%} in the model",
                flush=True,
            )
