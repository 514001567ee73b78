"""Mean-pooled embeddings, which go to disk as they come."""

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
from nullrow.models.runner import Chunk, ForwardPass, Runner, Sequences
from nullrow.models.tokens import Reader
from nullrow.paths import cache_folder

DEPTHS = (0.25, 0.5, 0.75, 1.0)
"""The layers that are kept, as shares of the model's depth."""
_ROWS_A_MAP = 1024


def layers_of(n_layers: int) -> list[int]:
    """
    >>> layers_of(6), layers_of(1)
    ([2, 3, 5, 6], [1])
    """
    return sorted({math.ceil(depth * n_layers) for depth in DEPTHS})


def _pooled_forward(backend: Backend, jobs: Sequence[ForwardPass]) -> np.ndarray:
    states = backend.hidden_states(np.stack([job.tokens for job in jobs]))
    # Jobs of one length have the same special tokens, and so the same range.
    kept = (states[layer][:, jobs[0].start : jobs[0].stop] for layer in layers_of(len(states) - 1))
    return np.stack([as_numpy((state.float() if hasattr(state, "float") else state).mean(1)) for state in kept], 1)


def _windows(reader: Reader, window: int, sequence: str) -> list[ForwardPass]:
    """Each chain, in equal pieces that fit the window."""
    room, jobs = window - len(reader.prefix) - len(reader.suffix), []
    for chain in [chain for chain in sequence.split(CHAIN_BREAK) if chain] or [""]:
        ids = reader.read(chain).ids
        for piece in np.array_split(ids, -(-len(ids) // room)):
            tokens = np.concatenate([reader.prefix, piece, reader.suffix])
            jobs.append(ForwardPass(tokens, len(reader.prefix), len(reader.prefix) + len(piece)))
    return jobs


class Embeddings:
    """One vector for each kept layer of each sequence, in a scratch file."""

    def __init__(self, file: IO[bytes], n_rows: int) -> None:
        self._file = file
        self.shape: tuple[int, ...] = (0, 0, 0)
        self.place = np.full(n_rows, -1)
        self.reasons = np.full(n_rows, None, object)

    def append(self, rows: np.ndarray, vectors: np.ndarray) -> None:
        self.place[rows] = self.shape[0] + np.arange(len(rows))
        self._file.write(vectors.astype(np.float32).tobytes())
        self._file.flush()
        self.shape = (self.shape[0] + len(rows), *vectors.shape[1:])

    def read(self, rows: np.ndarray, layer: int) -> np.ndarray:
        vectors = np.empty((len(rows), self.shape[2]), np.float32)
        order = np.argsort(self.place[rows])
        # A fresh map for each block keeps the file's pages out of the resident memory.
        for block in np.split(order, range(_ROWS_A_MAP, len(rows), _ROWS_A_MAP)):
            vectors[block] = np.memmap(self._file, np.float32, "r", shape=self.shape)[self.place[rows[block]], layer]
        return vectors


@contextmanager
def embed(runner: Runner, reader: Reader, sequences: pa.Array) -> Iterator[Embeddings]:
    distinct = Sequences(sequences)
    with tempfile.TemporaryFile(dir=cache_folder()) as file:
        embeddings = Embeddings(file, len(distinct.reasons))
        for chunk in distinct.run(runner, partial(_windows, reader, runner.window), _pooled_forward, "Embedding"):
            embeddings.append(chunk.numbers, runner.backend.require_finite(_joined(chunk)))
        embeddings.place, embeddings.reasons = embeddings.place[distinct.of_row], distinct.reasons[distinct.of_row]
        yield embeddings


def _joined(chunk: Chunk) -> np.ndarray:
    """The mean over all of a sequence's tokens, from the means of its pieces."""
    if len(chunk.numbers) == len(chunk.jobs):
        return chunk.values
    sizes = np.array([job.stop - job.start for job in chunk.jobs])[:, None, None]
    starts = np.cumsum(chunk.passes) - chunk.passes
    with np.errstate(invalid="ignore"):
        return np.add.reduceat(chunk.values * sizes, starts) / np.add.reduceat(sizes, starts)
