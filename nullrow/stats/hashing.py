"""Seeded numbers that depend on an item's id alone, so that row order never changes a draw."""

import numpy as np
import pyarrow as pa

from nullrow.stats.compiling import compiled

GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


@compiled()
def mix(state: np.uint64) -> np.uint64:
    """The output function of SplitMix64 (Steele, Lea and Flood 2014)."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@compiled()
def scrambled(states: np.ndarray) -> np.ndarray:
    mixed = np.empty_like(states)
    for item in range(len(states)):
        mixed[item] = mix(states[item])
    return mixed


@compiled()
def _hash_slices(data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    keys = np.empty(len(offsets) - 1, np.uint64)
    for item in range(len(keys)):
        state = GOLDEN_GAMMA
        for at in range(offsets[item], offsets[item + 1]):
            state = mix(state + GOLDEN_GAMMA + np.uint64(data[at]))
        keys[item] = state
    return keys


@compiled()
def _uniform(keys: np.ndarray, salt: np.uint64) -> np.ndarray:
    draws = np.empty(len(keys))
    for item in range(len(keys)):
        draws[item] = (mix(mix(keys[item] * GOLDEN_GAMMA) ^ salt) >> np.uint64(11)) * 2.0**-53
    return draws


def text_bytes(texts: object) -> tuple[np.ndarray, np.ndarray]:
    """The UTF-8 bytes of a column of text, and the offsets at which each text starts and the last one ends."""
    array = texts.cast(pa.large_string()) if isinstance(texts, pa.Array) else pa.array(texts, pa.large_string())
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    _, offsets, data = array.buffers()
    return np.frombuffer(data, np.uint8), np.frombuffer(offsets, np.int64)[array.offset :][: len(array) + 1]


def text_keys(texts: object) -> np.ndarray:
    """One uint64 for each text, the same on every machine and in every release."""
    return _hash_slices(*text_bytes(texts))


def seed_sequence(seed: int, purpose: str) -> np.random.SeedSequence:
    """Independent streams from one seed: the resamples must not echo the `random` control."""
    return np.random.SeedSequence([seed, int(text_keys([purpose])[0])])


def uniform(keys: np.ndarray, *, seed: int, purpose: str) -> np.ndarray:
    """One draw from [0, 1) for each key."""
    return _uniform(keys, seed_sequence(seed, purpose).generate_state(1, np.uint64)[0])
