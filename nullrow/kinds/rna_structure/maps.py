"""This module packs an RNA family's mutation map small enough to be kept in a report, and unpacks it.

A mutation map is a square matrix of how far swapping each base moves each nucleotide's embedding.
"""

import base64
import zlib

import numpy as np

from nullrow.core.study import Record

_DECADES = 4
"""The scale reaches this many powers of ten below the largest distance. Smaller distances are raised to its end."""


def pack_map(distances: np.ndarray) -> Record:
    """Return a map as a record for JSON, with each distance as one byte on a log scale, compressed."""
    high = float(distances.max()) or 1.0
    low = high / 10**_DECADES
    levels = np.log10(distances.clip(low) / low) * 255 / _DECADES
    compressed = zlib.compress(levels.round().astype("u1").tobytes())
    return {"low": low, "high": high, "levels": base64.b64encode(compressed).decode()}


def unpack_map(record: Record) -> np.ndarray:
    """Return the distances in a record that `pack_map` wrote, to within its rounding.

    >>> unpack_map(pack_map(np.array([[1, 0.01], [0, 1]]))).round(4).tolist()
    [[1.0, 0.0102], [0.0001, 1.0]]
    """
    levels = np.frombuffer(zlib.decompress(base64.b64decode(record["levels"])), "u1")
    side = round(len(levels) ** 0.5)
    return (record["low"] * (record["high"] / record["low"]) ** (levels / 255)).reshape(side, side)
