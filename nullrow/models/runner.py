"""Runs the forward passes whose outputs are not in the cache, in batches of sequences of equal length.

A *job* is one `ForwardPass` that a scoring method asks for.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.errors import InputError, Unscorable, counted, first_line
from nullrow.models import cluster
from nullrow.models.backend import Backend, is_out_of_memory
from nullrow.models.output_cache import KEY, OutputCache
from nullrow.progress import note, share_bar, stop_if_late

_TOKENS_PER_BATCH = {"cpu": 2048}
"""The number of tokens in a batch, by type of device. Any other device gets `_TOKENS_ON_ACCELERATOR`."""
_TOKENS_ON_ACCELERATOR = 32768
_SEQUENCES_PER_CHUNK = 4096


class ForwardPass(NamedTuple):
    """Describes one run of the model on `tokens`, whose result is read at `tokens[start:stop]`."""

    tokens: np.ndarray
    start: int
    stop: int
    outputs: tuple[int, ...] = (0,)
    """The pass gives one row of values for each of these. Their meaning is up to the scoring method: token ids, say."""

    def keys(self) -> list[bytes]:
        """Return the cache key of each output."""
        digest = hashlib.blake2b(self.tokens.astype("<i4").tobytes(), digest_size=KEY.itemsize).digest()
        return [
            hashlib.blake2b(digest + b"%d %d %d" % (self.start, self.stop, output), digest_size=KEY.itemsize).digest()
            for output in self.outputs
        ]


Forward = Callable[[Backend, Sequence[ForwardPass]], np.ndarray]
"""A function that runs a batch of jobs of equal length, and returns one row for each of their outputs, in order."""


class Runner:
    """Runs one model under one strategy. It caches the outputs, and shares the work if there are several processes."""

    def __init__(self, backend: Backend, strategy: str) -> None:
        self.backend = backend
        self.strategy = strategy
        self.window = backend.window(strategy)
        self._identity = backend.identity(strategy)
        # A fingerprint depends on an output's last bits, which differ between two kinds of GPU.
        cluster.require_same({key: value for key, value in self._identity.items() if key != "fingerprint"})
        self._cache = OutputCache(self._identity, is_kept=backend.is_cached)
        self.passes = 0
        """The number of forward passes that all processes have run so far. Cached ones do not count."""
        self._tokens_per_batch = _TOKENS_PER_BATCH.get(backend.device_type, _TOKENS_ON_ACCELERATOR)
        self._tokens_that_fit = np.inf

    def run(
        self, jobs: Sequence[ForwardPass], forward: Forward, progress: Any, progress_share: float, *, about: str = ""
    ) -> np.ndarray:
        """Return one row for each output of each job, in order. The progress bar advances by `worth` in all.

        If the outputs are not the strategy's usual ones, `about` must name whatever else they depend on. They are
        then cached separately.
        """
        cache = self._cache
        if about:
            cache = OutputCache(self._identity | {"about": about}, is_kept=self.backend.is_cached)

        # Equal outputs share a key. Each distinct key has one row in the table that is filled at the end.
        output_keys = np.array([key for job in jobs for key in job.keys()], KEY)  # noqa: SIM118
        keys, row_of_output = np.unique(output_keys, return_inverse=True)
        cluster.require_same({"sequences": hashlib.sha256(keys.tobytes()).digest()})
        rows_of_job = np.split(row_of_output, np.cumsum([len(job.outputs) for job in jobs])[:-1])

        own_jobs = cluster.share(_distinct_jobs(jobs, rows_of_job))
        results, uncached_jobs = _read_cached(cache, keys, rows_of_job, own_jobs)
        uncached_by_length: dict[int, list[int]] = defaultdict(list)
        for number in uncached_jobs:
            uncached_by_length[len(jobs[number].tokens)].append(number)
        worth_per_token = progress_share / max(1, sum(len(jobs[number].tokens) for number in own_jobs))
        progress.update(progress_share - worth_per_token * sum(len(jobs[number].tokens) for number in uncached_jobs))

        try:
            for length, numbers in uncached_by_length.items():
                for batch, values in self._run_in_batches(numbers, jobs, forward):
                    rows = np.concatenate([rows_of_job[number] for number in batch])
                    cache.add(keys[rows], values)
                    results.append((rows, values))
                    progress.update(worth_per_token * length * len(batch))
                    stop_if_late()
        finally:
            cache.flush()
        results = cluster.gathered(results)
        self.passes += sum(cluster.gathered([len(uncached_jobs)]))
        return _fill_table(results, len(keys))[row_of_output]

    def _run_in_batches(
        self, numbers: list[int], jobs: Sequence[ForwardPass], forward: Forward
    ) -> Iterator[tuple[list[int], np.ndarray]]:
        """Run the numbered jobs, which have equal length, and yield each batch's job numbers with its values.

        If memory runs out, the batch is halved, and later batches stay that small.
        """
        length = len(jobs[numbers[0]].tokens)
        self.backend.module(self.strategy)
        while numbers:
            batch = numbers[: self._batch_size(length)]
            values = self._try_batch([jobs[number] for number in batch], forward)
            if values is None:
                smaller = len(batch) // 2
                self._tokens_that_fit = smaller * length
                note(f"Out of memory with a batch of {len(batch)} sequences. Going on with batches of {smaller}.")
                # The failed batch's tensors can be freed only here, where its traceback no longer holds them.
                self.backend.release_memory()
            else:
                numbers = numbers[len(batch) :]
                yield batch, values

    def _batch_size(self, length: int) -> int:
        """Return how many sequences of this many tokens go into one batch."""
        wanted = self.backend.options.batch_size or self.backend.batch_size or self._tokens_per_batch // length
        return max(1, int(min(wanted, self._tokens_that_fit / length)))

    def _try_batch(self, batch: list[ForwardPass], forward: Forward) -> np.ndarray | None:
        """Return the batch's values, or None if memory ran out and a smaller batch might fit."""
        try:
            return forward(self.backend, batch)
        except InputError:
            raise
        except Exception as error:  # A model's own code can raise anything.
            name = self.backend.name
            size = counted(len(batch[0].tokens), "token")
            if not is_out_of_memory(error):
                fix = "Check --dtype, --device and --window, and that the tokenizer belongs to the model."
                raise InputError(f"{name} failed on {size}: {first_line(error)}. {fix}") from error
            if len(batch) == 1:
                fix = "Try --dtype bfloat16, a smaller --window or a larger device."
                raise InputError(f"{name} ran out of memory on one sequence of {size}. {fix}") from error
            return None


def _distinct_jobs(jobs: Sequence[ForwardPass], rows_of_job: list[np.ndarray]) -> list[int]:
    """Return the job numbers without repeats, longest first, so that a lack of memory shows at once.

    The list does not depend on what the cache holds, so all processes agree on it.
    """
    first_with_rows: dict[bytes, int] = {}
    for number, rows in enumerate(rows_of_job):
        first_with_rows.setdefault(rows.tobytes(), number)
    return sorted(first_with_rows.values(), key=lambda number: (-len(jobs[number].tokens), number))


def _read_cached(
    cache: OutputCache, keys: np.ndarray, rows_of_job: list[np.ndarray], numbers: Sequence[int]
) -> tuple[list[tuple[np.ndarray, np.ndarray]], list[int]]:
    """Return the numbered jobs' cached outputs as pairs of rows and values, and the jobs that must still be run."""
    if not numbers:
        return [], []
    wanted_rows = np.unique(np.concatenate([rows_of_job[number] for number in numbers]))
    results = [(wanted_rows[found], values) for found, values in cache.read(keys[wanted_rows])]
    is_cached = np.zeros(len(keys), bool)
    for rows, _ in results:
        is_cached[rows] = True
    return results, [number for number in numbers if not is_cached[rows_of_job[number]].all()]


def _fill_table(results: list[tuple[np.ndarray, np.ndarray]], n_rows: int) -> np.ndarray:
    """Collect pairs of rows and values into one array.

    If a row comes twice, the earlier value wins. Cached values come first, so a repeated run gives the same bits.
    """
    _, first_values = results[0]
    table = np.empty((n_rows, *first_values.shape[1:]), first_values.dtype)
    for rows, values in reversed(results):
        table[rows] = values
    return table


class Chunk(NamedTuple):
    """Holds the model's outputs for some of the distinct sequences."""

    sequence_numbers: np.ndarray
    """The index of each sequence among the distinct ones."""
    job_counts: np.ndarray
    """How many jobs each sequence took."""
    jobs: list[ForwardPass]
    values: np.ndarray
    """One row for each output of each job."""


class DistinctSequences:
    """Runs a model once on each distinct sequence, longest first, in chunks whose tokens and outputs fit in memory."""

    def __init__(self, sequences: pa.Array) -> None:
        encoded = sequences.dictionary_encode()
        self._distinct = encoded.dictionary
        self.number_of_row = encoded.indices.to_numpy()
        """For each of the given sequences, its index among the distinct ones."""
        self.reasons = np.full(len(self._distinct), None, object)
        """For each distinct sequence, why the model cannot take it, or None. `run` fills this in."""

    def run(
        self, runner: Runner, jobs_of: Callable[[str], list[ForwardPass]], forward: Forward, title: str
    ) -> Iterator[Chunk]:
        """Yield the outputs chunk by chunk, under a progress bar with this title.

        `jobs_of` returns the jobs for one sequence. If it raises `Unscorable`, that sequence is in no chunk.
        """
        lengths = pc.binary_length(self._distinct).to_numpy()
        order = np.argsort(-lengths, kind="stable")
        with share_bar(title) as progress:
            for numbers in np.split(order, range(_SEQUENCES_PER_CHUNK, len(order), _SEQUENCES_PER_CHUNK)):
                jobs_by_sequence = {}
                for number, sequence in zip(numbers, self._distinct.take(numbers).to_pylist(), strict=True):
                    try:
                        jobs_by_sequence[number] = jobs_of(sequence)
                    except Unscorable as reason:
                        self.reasons[number] = str(reason)
                jobs = [job for sequence_jobs in jobs_by_sequence.values() for job in sequence_jobs]
                if jobs:
                    yield Chunk(
                        sequence_numbers=np.array(list(jobs_by_sequence)),
                        job_counts=np.array([len(sequence_jobs) for sequence_jobs in jobs_by_sequence.values()]),
                        jobs=jobs,
                        values=runner.run(
                            jobs, forward, progress, progress_share=lengths[numbers].sum() / lengths.sum()
                        ),
                    )
