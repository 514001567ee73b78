"""Peak memory of embedding 20,000 and 200,000 sequences. It must not grow with the pooled vectors.

The network has ESM-2 8M's width and layers kept, but random weights and no feed-forward work to speak of.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nullrow.bio.letters import AMINO_ACIDS
from nullrow.models.checkpoint import ModelOptions
from nullrow.models.embedding import embed
from nullrow.models.loading import load_backend
from nullrow.models.runner import Runner

ESM = "facebook/esm2_t6_8M_UR50D"


def measure(count: int) -> None:
    network: Any = load_backend(ESM, ModelOptions(device="cpu")).untrained(0)
    network.config.update({"num_hidden_layers": 4, "intermediate_size": 8})
    letters = np.random.default_rng(0).choice(np.frombuffer(AMINO_ACIDS.encode(), "S1"), (count, 8))
    sequences = pa.array(letters.view("S8").ravel().astype(str))
    with embed(Runner(network, "probe"), network.reader("protein"), sequences) as embeddings:
        for rows in np.array_split(np.arange(count), count // 4096):
            embeddings.read(rows, 0)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        print(f"{count:,} sequences: {4 * np.prod(embeddings.shape) / 1e6:,.0f} MB of vectors, peak {peak:,.0f} MB")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        measure(int(sys.argv[1]))
    else:
        for size in ("20000", "200000"):
            with tempfile.TemporaryDirectory() as cache:
                subprocess.run(
                    [sys.executable, Path(__file__), size], env=os.environ | {"NULLROW_CACHE": cache}, check=True
                )
