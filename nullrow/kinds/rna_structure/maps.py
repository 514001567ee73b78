"""A family's distances, small enough to be kept in a report: one byte each on a log scale, deflated."""

import base64
import zlib

import numpy as np

from nullrow.core.study import Record

_DECADES = 4


def stored_map(distances: np.ndarray) -> Record:
    high = float(distances.max()) or 1.0
    low = high / 10**_DECADES
    levels = np.log10(distances.clip(low) / low) * 255 / _DECADES
    return {
        "low": low,
        "high": high,
        "levels": base64.b64encode(zlib.compress(levels.round().astype("u1").tobytes())).decode(),
    }


def map_of(record: Record) -> np.ndarray:
    """
    >>> map_of(stored_map(np.array([[1, 0.01], [0, 1]]))).round(4).tolist()
    [[1.0, 0.0102], [0.0001, 1.0]]
    """
    levels = np.frombuffer(zlib.decompress(base64.b64decode(record["levels"])), "u1")
    side = round(len(levels) ** 0.5)
    return (record["low"] * (record["high"] / record["low"]) ** (levels / 255)).reshape(side, side)
