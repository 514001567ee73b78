"""Summarises sequences and genomes by hashes of their k-mers, so that similar ones can be found without aligning."""

import math

import numpy as np
import pyarrow as pa

from nullrow.stats.compiling import compiled
from nullrow.stats.hashing import GOLDEN_GAMMA, mix, text_bytes

_SIGNATURE_LENGTH = 128
_GENOME_SKETCH_SIZE = 10_000


def minhash(sequences: pa.Array) -> np.ndarray:
    """Return a MinHash signature for each sequence, in which similar sequences agree at many places.

    It has one byte of the smallest k-mer hash under each of 128 hash functions (Broder 1997; Li and König 2010).
    """
    data, bounds = text_bytes(sequences)
    first_letters = data[bounds[0] : bounds[-1]][:10_000_000]
    frequencies = np.bincount(first_letters) / len(first_letters)
    # Choose the shortest k at which two unrelated sequences of the usual length share under 2% of their k-mers.
    effective_letters = max(2.0, 1 / float(frequencies @ frequencies))
    median_length = max(1.0, float(np.median(np.diff(bounds))))
    k = math.ceil(math.log(50 * median_length, effective_letters))
    return _minhash(data, bounds, k)


@compiled()
def _minhash(data: np.ndarray, bounds: np.ndarray, k: int) -> np.ndarray:
    signatures = np.empty((len(bounds) - 1, _SIGNATURE_LENGTH), np.uint8)
    factors = np.empty(_SIGNATURE_LENGTH, np.uint32)
    for place in range(_SIGNATURE_LENGTH):
        factors[place] = mix(np.uint64(place + 1) * GOLDEN_GAMMA) | np.uint64(1)
    smallest = np.empty(_SIGNATURE_LENGTH, np.uint32)
    for item in range(len(signatures)):
        smallest[:] = 0xFFFFFFFF
        for start in range(bounds[item], max(bounds[item] + 1, bounds[item + 1] - k + 1)):
            state = GOLDEN_GAMMA
            for at in range(start, min(start + k, bounds[item + 1])):
                state = state * np.uint64(257) + np.uint64(data[at])
            kmer_hash = np.uint32(mix(state))
            for place in range(_SIGNATURE_LENGTH):
                smallest[place] = min(smallest[place], np.uint32(kmer_hash * factors[place]))
        for place in range(_SIGNATURE_LENGTH):
            signatures[item, place] = mix(np.uint64(smallest[place]))
    return signatures


@compiled()
def best_matches(
    queries: np.ndarray, targets: np.ndarray, query_group: np.ndarray, target_group: np.ndarray, count: int
) -> np.ndarray:
    """Return, for each query, the `count` targets outside its group whose signatures agree with it most.

    If there are too few such targets, the row is padded with −1.
    """
    best = np.full((len(queries), count), -1, np.int64)
    agreement = np.empty(count, np.int32)
    for query in range(len(queries)):
        query_signature = queries[query]
        agreement[:] = -1
        for target in range(len(targets)):
            target_signature = targets[target]
            n_agreeing = np.int32(0)
            for place in range(len(query_signature)):
                n_agreeing = np.int32(n_agreeing + np.int32(query_signature[place] == target_signature[place]))
            if n_agreeing > agreement[-1] and query_group[query] != target_group[target]:
                # Insert the target into the query's list, which is sorted by agreement.
                at = count - 1
                while at and agreement[at - 1] < n_agreeing:
                    agreement[at], best[query, at] = agreement[at - 1], best[query, at - 1]
                    at -= 1
                agreement[at], best[query, at] = n_agreeing, target
    return best


def genome_sketch(genes: pa.Array, k: int) -> np.ndarray:
    """Return the smallest hashes among all k-mers of a genome's genes, as in Mash (Ondov et al. 2016)."""
    return np.unique(_kmer_hashes(*text_bytes(genes), k))[:_GENOME_SKETCH_SIZE]


def jaccard(first: np.ndarray, second: np.ndarray) -> float:
    """Estimate the Jaccard index of two genomes' sets of k-mers from their sketches."""
    smallest = np.union1d(first, second)[:_GENOME_SKETCH_SIZE]
    return float((np.isin(smallest, first) & np.isin(smallest, second)).sum() / max(1, len(smallest)))


@compiled()
def _kmer_hashes(data: np.ndarray, bounds: np.ndarray, k: int) -> np.ndarray:
    hashes = np.empty(bounds[-1] - bounds[0], np.uint64)
    count = 0
    for item in range(len(bounds) - 1):
        for start in range(bounds[item], bounds[item + 1] - k + 1):
            state = GOLDEN_GAMMA
            for at in range(start, start + k):
                state = state * np.uint64(1_000_003) + np.uint64(data[at])
            hashes[count] = mix(state)
            count += 1
    return hashes[:count]
