"""Draws seeded random numbers from an item's id alone, so that the order of rows never changes a draw."""

import numpy as np
import pyarrow as pa

from nullrow.stats.compiling import compiled

GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
"""The step by which the SplitMix64 generator advances its state."""


@compiled()
def mix(state: np.uint64) -> np.uint64:
    """Scramble the bits of a number with the output function of SplitMix64 (Steele, Lea and Flood 2014)."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@compiled()
def mix_all(states: np.ndarray) -> np.ndarray:
    """Apply `mix` to every number of an array."""
    mixed = np.empty_like(states)
    for item in range(len(states)):
        mixed[item] = mix(states[item])
    return mixed


@compiled()
def _hash_slices(data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Hash each slice `data[offsets[i]:offsets[i + 1]]` to one uint64."""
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
    """Return the UTF-8 bytes of a column of text, and the offsets at which each text starts and the last one ends."""
    array = texts.cast(pa.large_string()) if isinstance(texts, pa.Array) else pa.array(texts, pa.large_string())
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    _, offsets, data = array.buffers()
    return np.frombuffer(data, np.uint8), np.frombuffer(offsets, np.int64)[array.offset :][: len(array) + 1]


def text_keys(texts: object) -> np.ndarray:
    """Hash each text to a uint64 key, which is the same on every machine and in every release."""
    return _hash_slices(*text_bytes(texts))


def seed_sequence(seed: int, purpose: str) -> np.random.SeedSequence:
    """Return an independent random stream for each purpose, all from one seed.

    This keeps the resamples, for example, from repeating the draws of the `random` control.
    """
    return np.random.SeedSequence([seed, int(text_keys([purpose])[0])])


def uniform(keys: np.ndarray, *, seed: int, purpose: str) -> np.ndarray:
    """Return a random number from [0, 1) for each key, which depends only on that key, the seed and the purpose."""
    return _uniform(keys, seed_sequence(seed, purpose).generate_state(1, np.uint64)[0])
