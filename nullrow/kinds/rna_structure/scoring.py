"""One forward pass for each base of an RNA, swapped for its complement. Only the distances are kept."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from nullrow.errors import Unscorable
from nullrow.kinds.rna_structure.distances import cosine_distances
from nullrow.kinds.rna_structure.structures import mutants
from nullrow.models.backend import Backend, as_numpy
from nullrow.models.runner import ForwardPass, Runner
from nullrow.models.tokens import Reader, Tokens


def letter_rows(reader: Reader, tokens: Tokens) -> np.ndarray:
    """The row of each letter's token, by this sequence's own spans."""
    return len(reader.prefix) + np.repeat(np.arange(len(tokens.ids)), np.diff(tokens.ends, prepend=0))


def letter_states(backend: Backend, reader: Reader, tokens: Tokens) -> list[np.ndarray]:
    rows = letter_rows(reader, tokens)
    return [as_numpy(state)[0, rows] for state in backend.hidden_states(reader.wrapped(tokens)[None])]


def distances_from(wild: list[np.ndarray], states: Sequence[Any], rows: np.ndarray) -> np.ndarray:
    """By sequence, letter and layer."""
    pairs = zip(wild, states, strict=True)
    return np.stack([cosine_distances(own, np.ascontiguousarray(as_numpy(state)), rows) for own, state in pairs], -1)


def mutation_distances(runner: Runner, reader: Reader, sequence: str, progress: Any, worth: float) -> np.ndarray:
    """By swapped position, nucleotide and layer."""
    wild, *swapped = (reader.read(text) for text in (sequence, *mutants(sequence)))
    jobs = [ForwardPass(reader.wrapped(tokens), at, at + 1) for at, tokens in enumerate(swapped)]
    if max(len(reader.wrapped(wild)), *(len(job.tokens) for job in jobs)) > runner.window:
        raise Unscorable(f"longer than the model's window of {runner.window:,} tokens")
    wild_states = cache(lambda: letter_states(runner.backend, reader, wild))

    def forward(backend: Backend, batch: Sequence[ForwardPass]) -> np.ndarray:
        rows = np.stack([letter_rows(reader, swapped[job.start]) for job in batch])
        states = backend.hidden_states(np.stack([job.tokens for job in batch]))
        return distances_from(wild_states(), states, rows).astype(np.float32)

    return runner.backend.require_finite(runner.run(jobs, forward, progress, worth, about=f"distances from {sequence}"))
