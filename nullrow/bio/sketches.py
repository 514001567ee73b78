"""Short signatures of sequences, in which similar sequences agree at many places."""

import math

import numpy as np
import pyarrow as pa

from nullrow.stats.compiling import compiled
from nullrow.stats.hashing import GOLDEN_GAMMA, mix, text_bytes

_WIDTH = 128
_GENOME_SKETCH = 10_000


def minhash(sequences: pa.Array) -> np.ndarray:
    """One byte of each of 128 minimum k-mer hashes (Broder 1997; Li and König 2010)."""
    data, bounds = text_bytes(sequences)
    frequencies = np.bincount(data[bounds[0] : bounds[-1]][:10_000_000]) / min(bounds[-1] - bounds[0], 10_000_000)
    # The shortest k at which two unrelated sequences of the usual length share under 2% of their k-mers.
    letters = max(2.0, 1 / float(frequencies @ frequencies))
    k = math.ceil(math.log(50 * max(1.0, float(np.median(np.diff(bounds)))), letters))
    return _minhash(data, bounds, k)


@compiled()
def _minhash(data: np.ndarray, bounds: np.ndarray, k: int) -> np.ndarray:
    signatures = np.empty((len(bounds) - 1, _WIDTH), np.uint8)
    factors = np.empty(_WIDTH, np.uint32)
    for place in range(_WIDTH):
        factors[place] = mix(np.uint64(place + 1) * GOLDEN_GAMMA) | np.uint64(1)
    smallest = np.empty(_WIDTH, np.uint32)
    for item in range(len(signatures)):
        smallest[:] = 0xFFFFFFFF
        for start in range(bounds[item], max(bounds[item] + 1, bounds[item + 1] - k + 1)):
            state = GOLDEN_GAMMA
            for at in range(start, min(start + k, bounds[item + 1])):
                state = state * np.uint64(257) + np.uint64(data[at])
            word = np.uint32(mix(state))
            for place in range(_WIDTH):
                smallest[place] = min(smallest[place], np.uint32(word * factors[place]))
        for place in range(_WIDTH):
            signatures[item, place] = mix(np.uint64(smallest[place]))
    return signatures


@compiled()
def best_matches(
    queries: np.ndarray, targets: np.ndarray, query_group: np.ndarray, target_group: np.ndarray, count: int
) -> np.ndarray:
    """For each query, the `count` targets of other groups whose signatures agree most; −1 where there are too few."""
    best = np.full((len(queries), count), -1, np.int64)
    agreement = np.empty(count, np.int32)
    for query in range(len(queries)):
        ours = queries[query]
        agreement[:] = -1
        for target in range(len(targets)):
            theirs = targets[target]
            agreed = np.int32(0)
            for place in range(len(ours)):
                agreed = np.int32(agreed + np.int32(ours[place] == theirs[place]))
            if agreed > agreement[-1] and query_group[query] != target_group[target]:
                at = count - 1
                while at and agreement[at - 1] < agreed:
                    agreement[at], best[query, at] = agreement[at - 1], best[query, at - 1]
                    at -= 1
                agreement[at], best[query, at] = agreed, target
    return best


def genome_sketch(genes: pa.Array, k: int) -> np.ndarray:
    """The smallest hashes of all k-mers of a genome's genes, as in Mash (Ondov et al. 2016)."""
    return np.unique(_kmer_hashes(*text_bytes(genes), k))[:_GENOME_SKETCH]


def jaccard(first: np.ndarray, second: np.ndarray) -> float:
    """The estimate from two genome sketches."""
    smallest = np.union1d(first, second)[:_GENOME_SKETCH]
    return float((np.isin(smallest, first) & np.isin(smallest, second)).sum() / max(1, len(smallest)))


@compiled()
def _kmer_hashes(data: np.ndarray, bounds: np.ndarray, k: int) -> np.ndarray:
    hashes, count = np.empty(bounds[-1] - bounds[0], np.uint64), 0
    for item in range(len(bounds) - 1):
        for start in range(bounds[item], bounds[item + 1] - k + 1):
            state = GOLDEN_GAMMA
            for at in range(start, start + k):
                state = state * np.uint64(1_000_003) + np.uint64(data[at])
            hashes[count] = mix(state)
            count += 1
    return hashes[:count]
