"""One forward pass for each base of an RNA, swapped for its complement. Only the distances are kept."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from nullrow.errors import Unscorable
from nullrow.kinds.rna_structure.structures import mutants
from nullrow.models.backend import Backend
from nullrow.models.checks import refuse_unsound
from nullrow.models.language_model import LanguageModel
from nullrow.models.letter_states import distances_from, letter_rows, letter_states
from nullrow.models.runner import ForwardPass, Runner
from nullrow.models.tokens import SequenceTokenizer


def mutation_distances(
    runner: Runner, reader: SequenceTokenizer, sequence: str, progress: Any, progress_share: float
) -> np.ndarray:
    """Return how far each swap moves the embeddings, by swapped position, nucleotide and layer."""
    wild, *swapped = (reader.read(text) for text in (sequence, *mutants(sequence)))
    jobs = [ForwardPass(reader.wrapped(tokens), at, at + 1) for at, tokens in enumerate(swapped)]
    if max(len(reader.wrapped(wild)), *(len(job.tokens) for job in jobs)) > runner.window:
        raise Unscorable(f"longer than the model's window of {runner.window:,} tokens")
    wild_states = cache(lambda: letter_states(runner.backend, reader, wild))

    def forward(backend: Backend, batch: Sequence[ForwardPass]) -> np.ndarray:
        rows = np.stack([letter_rows(reader, swapped[job.start]) for job in batch])
        states = backend.hidden_states(np.stack([job.tokens for job in batch]))
        return distances_from(wild_states(), states, rows).astype(np.float32)

    return runner.backend.require_finite(
        runner.run(jobs, forward, progress, progress_share, about=f"distances from {sequence}")
    )


def distance_function(model: LanguageModel) -> Callable[[str, Any, float], np.ndarray]:
    """Try the model for faults, and return `mutation_distances` for it.

    That takes an RNA, a progress bar, and the share of the bar that this RNA is worth.
    """
    reader = model.backend.reader("rna")
    runner = model.runner("probe")
    model.details["strategy"] = "embeddings"
    refuse_unsound(model.backend, reader, "rna", by_position=True)
    return partial(mutation_distances, runner, reader)
