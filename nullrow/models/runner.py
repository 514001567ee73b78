"""Runs the forward passes that the cache lacks, in batches of one length."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.errors import InputError, Unscorable, first_line
from nullrow.models import cluster
from nullrow.models.backend import Backend, is_out_of_memory
from nullrow.models.output_cache import KEY, OutputCache
from nullrow.progress import note, share_bar, stop_if_late

_TOKENS_A_BATCH = {"cpu": 2048}
_TOKENS_ON_ACCELERATOR = 32768
_SEQUENCES_A_CHUNK = 4096


class ForwardPass(NamedTuple):
    """One forward pass, read at `tokens[start:stop]`. It gives one row of values for each of `outputs`."""

    tokens: np.ndarray
    start: int
    stop: int
    outputs: tuple[int, ...] = (0,)

    def keys(self) -> list[bytes]:
        digest = hashlib.blake2b(self.tokens.astype("<i4").tobytes(), digest_size=KEY.itemsize).digest()
        return [
            hashlib.blake2b(digest + b"%d %d %d" % (self.start, self.stop, output), digest_size=KEY.itemsize).digest()
            for output in self.outputs
        ]


Forward = Callable[[Backend, Sequence[ForwardPass]], np.ndarray]


class Runner:
    def __init__(self, backend: Backend, strategy: str) -> None:
        self.backend, self.strategy, self.window = backend, strategy, backend.window(strategy)
        self._identity = backend.identity(strategy)
        # A fingerprint holds an output's last bits, which differ between two kinds of GPU.
        cluster.require_same({key: value for key, value in self._identity.items() if key != "fingerprint"})
        self._store = OutputCache(self._identity, is_kept=backend.is_cached)
        self.passes = 0
        self._budget = _TOKENS_A_BATCH.get(backend.device_type, _TOKENS_ON_ACCELERATOR)
        self._tokens_that_fit = np.inf

    def run(
        self, jobs: Sequence[ForwardPass], forward: Forward, progress: Any, worth: float, *, about: str = ""
    ) -> np.ndarray:
        """The rows of all jobs' outputs, in order. The progress bar advances by `worth` in all.

        `about` names whatever else the outputs depend on, where they are not the strategy's usual ones.
        """
        store = OutputCache(self._identity | {"about": about}, is_kept=self.backend.is_cached) if about else self._store
        keys, place = np.unique(np.array([key for job in jobs for key in job.keys()], KEY), return_inverse=True)  # noqa: SIM118
        cluster.require_same({"sequences": hashlib.sha256(keys.tobytes()).digest()})
        places = np.split(place, np.cumsum([len(job.outputs) for job in jobs])[:-1])
        own = cluster.share(_distinct(jobs, places))
        wanted = np.unique(np.concatenate([place[:0], *(places[number] for number in own)]))
        results = [(wanted[found], values) for found, values in store.read(keys[wanted])]
        known = np.zeros(len(keys), bool)
        for found, _ in results:
            known[found] = True
        waiting: dict[int, list[int]] = defaultdict(list)
        for number in (number for number in own if not known[places[number]].all()):
            waiting[len(jobs[number].tokens)].append(number)
        a_token = worth / max(1, sum(len(jobs[number].tokens) for number in own))
        progress.update(worth - a_token * sum(length * len(numbers) for length, numbers in waiting.items()))

        try:
            for length, numbers in waiting.items():
                for batch, values in self._batches(numbers, jobs, forward):
                    done = np.concatenate([places[number] for number in batch])
                    store.add(keys[done], values)
                    results.append((done, values))
                    progress.update(a_token * length * len(batch))
                    stop_if_late()
        finally:
            store.flush()
        results = cluster.gathered(results)
        self.passes += sum(cluster.gathered([sum(map(len, waiting.values()))]))
        table = np.empty((len(keys), *results[0][1].shape[1:]), results[0][1].dtype)
        for found, values in reversed(results):  # Stored values win, so that a repeat gives the same bits.
            table[found] = values
        return table[place]

    def _batches(
        self, numbers: list[int], jobs: Sequence[ForwardPass], forward: Forward
    ) -> Iterator[tuple[list[int], np.ndarray]]:
        length, name = len(jobs[numbers[0]].tokens), self.backend.name
        self.backend.module(self.strategy)
        while numbers:
            asked = self.backend.options.batch_size or self.backend.batch_size
            size = min(asked or self._budget // length, self._tokens_that_fit / length)
            batch = numbers[: max(1, int(size))]
            try:
                values = forward(self.backend, [jobs[number] for number in batch])
            except InputError:
                raise
            except Exception as error:  # A model's own code can raise anything.
                if not is_out_of_memory(error):
                    fix = "Check --dtype, --device and --window, and that the tokenizer belongs to the model."
                    raise InputError(f"{name} failed on {length:,} tokens: {first_line(error)}. {fix}") from error
                if len(batch) == 1:
                    fix = "Try --dtype bfloat16, a smaller --window or a larger device."
                    raise InputError(f"{name} ran out of memory on one sequence of {length:,} tokens. {fix}") from error
                self._tokens_that_fit = len(batch) // 2 * length
                note(f"Out of memory with {len(batch)} sequences a batch; going on with {len(batch) // 2}.")
            else:
                numbers = numbers[len(batch) :]
                yield batch, values
                continue
            # Only here has the failed batch's traceback let go of its tensors.
            self.backend.release_memory()


def _distinct(jobs: Sequence[ForwardPass], places: list[np.ndarray]) -> list[int]:
    """Whatever the cache holds, so that all processes agree. The longest go first, to show a lack of memory at once."""
    first = {own.tobytes(): number for number, own in reversed(list(enumerate(places)))}
    return sorted(first.values(), key=lambda number: (-len(jobs[number].tokens), number))


class Chunk(NamedTuple):
    """Some sequences, and the values of the passes that each took."""

    numbers: np.ndarray
    passes: np.ndarray
    jobs: list[ForwardPass]
    values: np.ndarray


class Sequences:
    """Each distinct sequence once, longest first, in chunks whose tokens and outputs fit in memory."""

    def __init__(self, sequences: pa.Array) -> None:
        encoded = sequences.dictionary_encode()
        self._distinct, self.of_row = encoded.dictionary, encoded.indices.to_numpy()
        self.reasons = np.full(len(self._distinct), None, object)
        """Why a distinct sequence is in no chunk."""

    def run(
        self, runner: Runner, jobs_of: Callable[[str], list[ForwardPass]], forward: Forward, title: str
    ) -> Iterator[Chunk]:
        lengths = pc.binary_length(self._distinct).to_numpy()
        order = np.argsort(-lengths, kind="stable")
        with share_bar(title) as progress:
            for numbers in np.split(order, range(_SEQUENCES_A_CHUNK, len(order), _SEQUENCES_A_CHUNK)):
                own = {}
                for number, text in zip(numbers, self._distinct.take(numbers).to_pylist(), strict=True):
                    try:
                        own[number] = jobs_of(text)
                    except Unscorable as why:
                        self.reasons[number] = str(why)
                if jobs := [job for each in own.values() for job in each]:
                    values = runner.run(jobs, forward, progress, lengths[numbers].sum() / lengths.sum())
                    yield Chunk(np.array(list(own)), np.array(list(map(len, own.values()))), jobs, values)
