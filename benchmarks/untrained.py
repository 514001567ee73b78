"""Zero-shot scores of networks whose weights are random, for the table of false wins."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.real_labels import Assay
from nullrow.kinds.base import kind_of
from nullrow.models.checkpoint import ModelOptions
from nullrow.models.loading import load_backend
from nullrow.models.sources import ModelSource

_LONGEST_FOR_ESM = 150


def untrained_scores(found: Assay, count: int, folder: Path) -> Iterator[np.ndarray]:
    """ESM-2 8M's architecture on short proteins; elsewhere a network of two layers, which is far quicker.

    Whole sequences get a causal network's likelihood: a probe is fitted to labels, so it would not be uninformed.
    """
    import torch

    from tests import tiny

    torch.set_num_threads(1)
    checkpoints, variants, strategy = tiny.Checkpoints(folder), found.variants, "masked"
    if variants is None:
        checkpoint, strategy = checkpoints.causal, "causal"
    elif found.task.spec.molecule != "protein":
        checkpoint = checkpoints.rna
    elif len(variants.references[0]) > _LONGEST_FOR_ESM:
        checkpoint = checkpoints.masked
    else:
        checkpoint = "facebook/esm2_t6_8M_UR50D"
    backend = load_backend(checkpoint, ModelOptions(strategy=strategy))
    model = ModelSource("model", backend, kind_of(found.task.spec).scoring_method)
    for seed in range(count):
        network = model.untrained("untrained", seed)
        assert network is not None
        yield network.scores(found.task_input).scores[found.task_input.test]
