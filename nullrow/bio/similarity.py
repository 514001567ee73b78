"""How alike sequences are. Identity is 1 − edit distance / the longer length, leaving out flanks that all share."""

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
_EXHAUSTIVE_CELLS = 5e10
"""Edit-distance table cells up to which every pair is aligned: a few seconds."""
_PARENT_IDENTITY = 0.7


class Neighbours(NamedTuple):
    identity: np.ndarray
    """Of each query to its nearest target."""
    query: np.ndarray
    target: np.ndarray
    """The pairs of a query and a nearest target; tied targets each have a pair."""


class Collection:
    """Distinct sequences in sorted order, so that no result depends on the order of rows."""

    def __init__(self, sequences: pa.Array) -> None:
        distinct = pc.unique(sequences).sort()
        self.index = pc.index_in(sequences, distinct).to_numpy()
        texts = distinct.to_pylist()
        start = len(os.path.commonprefix(texts)) if len(texts) > 1 else 0
        end = len(os.path.commonprefix([text[start:][::-1] for text in texts])) if len(texts) > 1 else 0
        self._texts = np.array([text[start : len(text) - end] for text in texts], object)
        self._array = pa.array(self._texts, pa.large_string())
        self._sizes = pc.binary_length(self._array).to_numpy()
        self._signatures: np.ndarray | None = None

        parents = consensus(self._array)
        parent = parents[int(np.flatnonzero(self._sizes == np.bincount(self._sizes).argmax())[0])].as_py()
        # Among a handful of sequences, the consensus is just one of them.
        to_parent = _identities(self._texts, np.full(len(texts), parent, object))
        self.one_parent = len(texts) >= 10 and bool(to_parent.min() >= _PARENT_IDENTITY)

    def __len__(self) -> int:
        return len(self._texts)

    def is_exhaustive(self, n_queries: int, n_targets: int) -> bool:
        return n_targets <= _CANDIDATES or n_queries * n_targets * max(self._sizes.mean(), 64) ** 2 <= _EXHAUSTIVE_CELLS

    def _sketch(self) -> np.ndarray:
        if self._signatures is None and self.one_parent and not np.ptp(self._sizes):
            # Single substitutions hardly move a k-mer sketch, and such sequences are aligned already.
            letters = letter_matrix(self._array)
            varying = letters[:, (letters != letters[0]).any(axis=0)]
            self._signatures = np.ascontiguousarray(np.pad(varying, ((0, 0), (0, -varying.shape[1] % 32))))
        elif self._signatures is None:
            self._signatures = minhash(self._array)
        return self._signatures

    def _compare(
        self, queries: np.ndarray, targets: np.ndarray, group: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Blocks of places in `queries`, with a row of candidates from other groups and their identities for each."""
        query_group = np.zeros(len(queries), np.int64) if group is None else group[queries].astype(np.int64)
        target_group = np.ones(len(targets), np.int64) if group is None else group[targets].astype(np.int64)
        exhaustive = self.is_exhaustive(len(queries), len(targets))
        signatures = None if exhaustive else self._sketch()[targets]

        def compare(block: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            if signatures is None:
                places = np.where(query_group[block, None] != target_group, np.arange(len(targets)), -1)
                identity = _identities(self._texts[queries[block]], self._texts[targets], every_pair=True)
            else:
                ours = self._sketch()[queries[block]]
                places = best_matches(ours, signatures, query_group[block], target_group, _CANDIDATES)
                theirs = self._texts[targets[places].ravel()]
                identity = _identities(self._texts[queries[block]].repeat(_CANDIDATES), theirs)
            return block, targets[places], np.where(places < 0, -1.0, identity.reshape(places.shape))

        step = max(1, min(2**18 // len(targets), -(-len(queries) // usable_cores()))) if exhaustive else 512
        blocks = np.split(np.arange(len(queries)), range(step, len(queries), step))
        with ThreadPoolExecutor(usable_cores()) as pool, bar("Comparing sequences", len(queries)) as progress:
            for result in pool.map(compare, blocks):
                progress.update(len(result[0]))
                yield result

    def nearest(self, queries: np.ndarray, targets: np.ndarray) -> Neighbours:
        """Both are distinct numbers of sequences, as in `index`. The result's queries are places in `queries`."""
        best, pairs = np.zeros(len(queries)), []
        for block, found, identity in self._compare(queries, targets):
            # A sequence is its own nearest, even where many others have its signature.
            copies = np.isin(queries[block], targets)
            found[copies, 0], identity[copies] = queries[block][copies], -1.0
            identity[copies, 0] = 1.0
            best[block] = identity.max(axis=1)
            rows, columns = np.nonzero(identity == best[block, None])
            pairs.append(np.column_stack([block[rows], found[rows, columns]]))
        return Neighbours(best, *np.concatenate(pairs).T)

    def clusters(self, identity: float) -> np.ndarray:
        """For each row, its connected component among sequences at least this identical."""
        everything = group = queries = np.arange(len(self))
        # Close relatives can fill all of a sequence's candidates, so grown groups look again, outside themselves.
        while len(queries):
            links = [np.zeros((0, 2), np.int64)]
            for block, found, identities in self._compare(queries, everything, group):
                rows, columns = np.nonzero(identities >= identity - 1e-12)
                links.append(np.column_stack([queries[block][rows], found[rows, columns]]))
            joined = np.concatenate(links)
            group = components([group], joined)
            queries = np.unique(joined[:, 0]) if group.max() else everything[:0]
        return group[self.index]


def _identities(first: np.ndarray, second: np.ndarray, *, every_pair: bool = False) -> np.ndarray:
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cdist, cpdist

    return (cdist if every_pair else cpdist)(first, second, scorer=Levenshtein.normalized_similarity, dtype=np.float64)
