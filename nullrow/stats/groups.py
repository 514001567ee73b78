"""Joins related items into groups."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def components(keys: Sequence[np.ndarray], links: np.ndarray | None = None) -> np.ndarray:
    """Return each item's connected component, joining items that share a code of any key or a row of `links`.

    Each key is an array with a code from 0 for each item, or −1 for none. A key with several rows gives an item several
    codes. Each row of `links` is a pair of item indices.

    >>> components([np.array([0, 0, 1, 2]), np.array([0, 1, 1, -1])]).tolist()
    [0, 0, 0, 1]
    """
    # The graph has a node for each item, then one for each code of each key.
    n_items = n_nodes = keys[0].shape[-1]
    edges = [] if links is None else [links.reshape(-1, 2)]
    for codes in keys:
        for row in np.atleast_2d(codes):
            items_with_code = np.flatnonzero(row >= 0)
            edges.append(np.column_stack([items_with_code, n_nodes + row[items_with_code].astype(np.int64)]))
        n_nodes += int(codes.max(initial=-1)) + 1
    starts, ends = np.concatenate(edges).T
    graph = coo_array((np.ones(len(starts), bool), (starts, ends)), shape=(n_nodes, n_nodes))
    return connected_components(graph, directed=False)[1][:n_items]
