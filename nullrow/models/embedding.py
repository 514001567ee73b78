"""Computes mean-pooled embeddings, and writes them to disk as they come.

A sequence's *mean-pooled* embedding at a layer is the mean of its tokens' vectors there, leaving out special tokens.
"""

import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import IO

import numpy as np
import pyarrow as pa

from nullrow.bio.letters import CHAIN_BREAK
from nullrow.models.backend import Backend, as_numpy
from nullrow.models.runner import Chunk, DistinctSequences, ForwardPass, Runner
from nullrow.models.tokens import SequenceTokenizer
from nullrow.paths import cache_folder

DEPTHS = (0.25, 0.5, 0.75, 1.0)
"""The layers that are kept, as fractions of the model's depth."""
_ROWS_PER_MEMORY_MAP = 1024


def kept_layers(n_layers: int) -> list[int]:
    """Return the numbers of the layers that are kept from a model of this depth, counting from 1.

    >>> kept_layers(6), kept_layers(1)
    ([2, 3, 5, 6], [1])
    """
    return sorted({math.ceil(depth * n_layers) for depth in DEPTHS})


class Embeddings:
    """Holds one vector for each kept layer of each sequence, in a temporary file."""

    def __init__(self, file: IO[bytes], n_rows: int) -> None:
        self._file = file
        self.shape: tuple[int, ...] = (0, 0, 0)
        """The shape of the array in the file: (stored sequence, kept layer, dimension)."""
        self.place = np.full(n_rows, -1)
        """For each row, the index of its sequence in the file, or −1 if it has no embedding."""
        self.reasons = np.full(n_rows, None, object)
        """For each row, why it has no embedding, or None."""

    def append(self, rows: np.ndarray, vectors: np.ndarray) -> None:
        """Write the vectors of these rows, of shape (row, kept layer, dimension), to the end of the file."""
        self.place[rows] = self.shape[0] + np.arange(len(rows))
        self._file.write(vectors.astype(np.float32).tobytes())
        self._file.flush()
        self.shape = (self.shape[0] + len(rows), *vectors.shape[1:])

    def read(self, rows: np.ndarray, layer: int) -> np.ndarray:
        """Return the vectors of these rows at one layer. `layer` is an index among the kept layers."""
        vectors = np.empty((len(rows), self.shape[2]), np.float32)
        order = np.argsort(self.place[rows])
        # A fresh memory map for each block keeps the file's pages out of the resident memory.
        for block in np.split(order, range(_ROWS_PER_MEMORY_MAP, len(rows), _ROWS_PER_MEMORY_MAP)):
            vectors[block] = np.memmap(self._file, np.float32, "r", shape=self.shape)[self.place[rows[block]], layer]
        return vectors


@contextmanager
def embed(runner: Runner, reader: SequenceTokenizer, sequences: pa.Array) -> Iterator[Embeddings]:
    """Embed the sequences, with one row for each. The embeddings can be read until the `with` block ends."""
    distinct = DistinctSequences(sequences)
    jobs_of = partial(_jobs_for_pieces, reader, runner.window)
    with tempfile.TemporaryFile(dir=cache_folder()) as file:
        embeddings = Embeddings(file, len(distinct.reasons))
        for chunk in distinct.run(runner, jobs_of=jobs_of, forward=_pooled_forward, title="Embedding"):
            embeddings.append(chunk.sequence_numbers, runner.backend.require_finite(_join_pieces(chunk)))
        # So far there is one row for each distinct sequence. Callers need one for each sequence that they gave.
        embeddings.place = embeddings.place[distinct.number_of_row]
        embeddings.reasons = distinct.reasons[distinct.number_of_row]
        yield embeddings


def _jobs_for_pieces(reader: SequenceTokenizer, window: int, sequence: str) -> list[ForwardPass]:
    """Cut each chain of a sequence into nearly equal pieces that fit the window, and return a job for each piece."""
    max_piece_length = window - len(reader.prefix) - len(reader.suffix)
    # A sequence with no chain still goes to the reader, which refuses it as empty.
    chains = [chain for chain in sequence.split(CHAIN_BREAK) if chain] or [""]
    jobs = []
    for chain in chains:
        ids = reader.read(chain).ids
        for piece in np.array_split(ids, math.ceil(len(ids) / max_piece_length)):
            tokens = np.concatenate([reader.prefix, piece, reader.suffix])
            jobs.append(ForwardPass(tokens, start=len(reader.prefix), stop=len(reader.prefix) + len(piece)))
    return jobs


def _pooled_forward(backend: Backend, jobs: Sequence[ForwardPass]) -> np.ndarray:
    """Return the mean-pooled embeddings of a batch, with the shape (job, kept layer, dimension)."""
    states = backend.hidden_states(np.stack([job.tokens for job in jobs]))
    # Jobs of equal length have the same special tokens, and so the same start and stop.
    start, stop = jobs[0].start, jobs[0].stop
    means = []
    for layer in kept_layers(len(states) - 1):
        state = states[layer][:, start:stop]
        if hasattr(state, "float"):  # A torch tensor is averaged in float32, whatever the model's dtype.
            state = state.float()
        means.append(as_numpy(state.mean(1)))
    return np.stack(means, 1)


def _join_pieces(chunk: Chunk) -> np.ndarray:
    """Return the mean over all tokens of each sequence, from the means of its pieces."""
    if len(chunk.sequence_numbers) == len(chunk.jobs):
        return chunk.values
    piece_lengths = np.array([job.stop - job.start for job in chunk.jobs])[:, None, None]
    first_pieces = np.cumsum(chunk.job_counts) - chunk.job_counts
    with np.errstate(invalid="ignore"):
        sums = np.add.reduceat(chunk.values * piece_lengths, first_pieces)
        return sums / np.add.reduceat(piece_lengths, first_pieces)
