"""Finds nearest neighbours and clusters among sequences.

The identity of two sequences is 1 − their edit distance / the longer length. Flanks that all sequences share are left
out first.
"""

import math
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.bio.sketches import best_matches, minhash
from nullrow.bio.variants import consensus, letter_matrix
from nullrow.progress import bar
from nullrow.stats.groups import components
from nullrow.stats.resampling import usable_cores

_CANDIDATES = 16
"""If there are too many pairs to align, each query is aligned to this many targets, chosen by their signatures."""
_EXHAUSTIVE_CELLS = 5e10
"""Every pair is aligned if the edit-distance tables have at most this many cells in all, which takes a few seconds."""
_PARENT_IDENTITY = 0.7
"""Sequences count as variants of one parent if all are at least this identical to their consensus."""


class Neighbours(NamedTuple):
    """Holds the nearest target sequences of each query sequence."""

    identity: np.ndarray
    """The identity of each query to its nearest target."""
    query: np.ndarray
    target: np.ndarray
    """With `query`, the pairs of a query and a nearest target. Equally near targets each have a pair."""


class SequenceIndex:
    """Compares a set of sequences with each other.

    It numbers the distinct sequences in sorted order, so that no result depends on the order of rows. `index` holds the
    number of each row's sequence, and `one_parent` says whether all of them look like variants of one parent.
    """

    def __init__(self, sequences: pa.Array) -> None:
        distinct = pc.unique(sequences).sort()
        self.index = pc.index_in(sequences, distinct).to_numpy()
        texts = _without_shared_flanks(distinct.to_pylist())
        self._texts = np.array(texts, object)
        self._array = pa.array(self._texts, pa.large_string())
        self._lengths = pc.binary_length(self._array).to_numpy()
        self._signatures: np.ndarray | None = None

        parents = consensus(self._array)
        commonest_length = np.bincount(self._lengths).argmax()
        parent = parents[int(np.flatnonzero(self._lengths == commonest_length)[0])].as_py()
        to_parent = _identities(self._texts, np.full(len(texts), parent, object))
        # Among a handful of sequences, the consensus is just one of them.
        self.one_parent = len(texts) >= 10 and bool(to_parent.min() >= _PARENT_IDENTITY)

    def __len__(self) -> int:
        return len(self._texts)

    def is_exhaustive(self, n_queries: int, n_targets: int) -> bool:
        """Return whether a search of this size aligns every pair, rather than only the likeliest candidates."""
        n_cells = n_queries * n_targets * max(self._lengths.mean(), 64) ** 2
        return n_targets <= _CANDIDATES or n_cells <= _EXHAUSTIVE_CELLS

    def _sketch(self) -> np.ndarray:
        """Return a signature for each sequence, in which similar sequences agree at many places."""
        if self._signatures is not None:
            return self._signatures
        if self.one_parent and np.ptp(self._lengths) == 0:
            # Single substitutions hardly change a k-mer sketch. These sequences are aligned already, so their varying
            # columns serve as the signature.
            letters = letter_matrix(self._array)
            varying = letters[:, (letters != letters[0]).any(axis=0)]
            self._signatures = np.ascontiguousarray(np.pad(varying, ((0, 0), (0, -varying.shape[1] % 32))))
        else:
            self._signatures = minhash(self._array)
        return self._signatures

    def _compare(
        self, queries: np.ndarray, targets: np.ndarray, group: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Yield blocks of indices into `queries`, each with its queries' candidate targets and their identities.

        With `group`, only targets outside a query's own group are candidates. A missing candidate has identity −1.
        """
        query_group = np.zeros(len(queries), np.int64) if group is None else group[queries].astype(np.int64)
        target_group = np.ones(len(targets), np.int64) if group is None else group[targets].astype(np.int64)
        exhaustive = self.is_exhaustive(len(queries), len(targets))
        target_signatures = None if exhaustive else self._sketch()[targets]

        def compare(block: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            if target_signatures is None:
                candidates = np.where(query_group[block, None] != target_group, np.arange(len(targets)), -1)
                identity = _identities(self._texts[queries[block]], self._texts[targets], every_pair=True)
            else:
                query_signatures = self._sketch()[queries[block]]
                candidates = best_matches(
                    query_signatures, target_signatures, query_group[block], target_group, _CANDIDATES
                )
                candidate_texts = self._texts[targets[candidates].ravel()]
                identity = _identities(self._texts[queries[block]].repeat(_CANDIDATES), candidate_texts)
            return block, targets[candidates], np.where(candidates < 0, -1.0, identity.reshape(candidates.shape))

        block_size = 512
        if exhaustive:
            queries_per_core = math.ceil(len(queries) / usable_cores())
            block_size = max(1, min(2**18 // len(targets), queries_per_core))
        blocks = np.split(np.arange(len(queries)), range(block_size, len(queries), block_size))
        with ThreadPoolExecutor(usable_cores()) as pool, bar("Comparing sequences", len(queries)) as progress:
            for result in pool.map(compare, blocks):
                progress.update(len(result[0]))
                yield result

    def nearest(self, queries: np.ndarray, targets: np.ndarray) -> Neighbours:
        """Find the nearest targets of each query.

        `queries` and `targets` each hold distinct sequence numbers, as in `index`. In the result, `query` holds indices
        into `queries`, and `target` holds sequence numbers.
        """
        best = np.zeros(len(queries))
        pairs = []
        for block, candidates, identity in self._compare(queries, targets):
            # A query that is also a target is its own nearest, even if many others have its signature.
            is_target = np.isin(queries[block], targets)
            candidates[is_target, 0] = queries[block][is_target]
            identity[is_target] = -1.0
            identity[is_target, 0] = 1.0
            best[block] = identity.max(axis=1)
            rows, columns = np.nonzero(identity == best[block, None])
            pairs.append(np.column_stack([block[rows], candidates[rows, columns]]))
        return Neighbours(best, *np.concatenate(pairs).T)

    def clusters(self, identity: float) -> np.ndarray:
        """Return each row's cluster, where sequences that are at least this identical are linked (single linkage)."""
        all_sequences = group = queries = np.arange(len(self))
        # Close relatives can fill all of a sequence's candidates, so a sequence that found a link searches again,
        # outside its enlarged group.
        while len(queries):
            links = [np.zeros((0, 2), np.int64)]
            for block, candidates, identities in self._compare(queries, all_sequences, group):
                rows, columns = np.nonzero(identities >= identity - 1e-12)
                links.append(np.column_stack([queries[block][rows], candidates[rows, columns]]))
            joined = np.concatenate(links)
            group = components([group], joined)
            queries = np.unique(joined[:, 0]) if group.max() else all_sequences[:0]
        return group[self.index]


def _without_shared_flanks(texts: list[str]) -> list[str]:
    """Cut off the prefix and the suffix that all sequences share. A single sequence stays whole."""
    if len(texts) < 2:
        return texts
    n_prefix = len(os.path.commonprefix(texts))
    n_suffix = len(os.path.commonprefix([text[n_prefix:][::-1] for text in texts]))
    return [text[n_prefix : len(text) - n_suffix] for text in texts]


def _identities(first: np.ndarray, second: np.ndarray, *, every_pair: bool = False) -> np.ndarray:
    """Return the identity of each sequence to its counterpart or, with `every_pair`, a matrix of all pairs."""
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cdist, cpdist

    compare = cdist if every_pair else cpdist
    return compare(first, second, scorer=Levenshtein.normalized_similarity, dtype=np.float64)
