"""Groups that keep relatives together."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def components(keys: Sequence[np.ndarray], links: np.ndarray | None = None) -> np.ndarray:
    """A component number for each item: items are joined when they share any key, or are a row of `links`.

    Each key is an array of codes from 0, with −1 for none. A key with several rows gives an item several codes.

    >>> components([np.array([0, 0, 1, 2]), np.array([0, 1, 1, -1])]).tolist()
    [0, 0, 0, 1]
    """
    n_items = n_nodes = keys[0].shape[-1]
    edges = [] if links is None else [links.reshape(-1, 2)]
    for codes in keys:
        for row in np.atleast_2d(codes):
            known = np.flatnonzero(row >= 0)
            edges.append(np.column_stack([known, n_nodes + row[known].astype(np.int64)]))
        n_nodes += int(codes.max(initial=-1)) + 1
    starts, ends = np.concatenate(edges).T
    graph = coo_array((np.ones(len(starts), bool), (starts, ends)), shape=(n_nodes, n_nodes))
    return connected_components(graph, directed=False)[1][:n_items]
