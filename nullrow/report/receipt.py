"""This module makes the hashes and versions in a report's receipt, which let a run be checked afterwards."""

import hashlib
import json
import platform
from collections import defaultdict
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.core.items import text_array
from nullrow.core.study import Record
from nullrow.io.hub import is_repo_id
from nullrow.io.reading import file_sha256
from nullrow.stats.hashing import GOLDEN_GAMMA, mix_all, text_keys
from nullrow.version import __version__

CHECKSUM = "checksum"
"""This column of the stored items holds each row's hash."""
SEAL = "report_sha256"
"""This key of the receipt holds the hash of the rest of the report."""
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "pandas", "pyarrow", "torch", "transformers")


def versions() -> dict[str, str]:
    """Return the versions of nullrow, of Python, and of the installed libraries that can affect a number."""
    found = {"nullrow": __version__, "python": platform.python_version()}
    for name in _LIBRARIES:
        for distribution in metadata.distributions(name=name):
            found.setdefault(name, distribution.version)
    return found


def input_record(path: Path) -> Record:
    """Return an input file's path and hash. A pipe can be read only once, so it has no hash."""
    return {"path": str(path), "sha256": file_sha256(path) if path.is_file() else None}


def seal(report: Record) -> str:
    """Return the hash of a whole report apart from this hash itself. Spacing and the order of keys do not matter."""
    receipt = {key: value for key, value in report["receipt"].items() if key != SEAL}
    rest = report | {"receipt": receipt}
    return hashlib.sha256(json.dumps(rest, sort_keys=True).encode()).hexdigest()


def _cell_hashes(column: pa.ChunkedArray) -> np.ndarray:
    """Return a 64-bit hash of each cell of a column.

    The hashes survive a round trip through a data frame, which changes types and turns nulls into NaN.
    """
    if pa.types.is_unsigned_integer(column.type):
        return column.fill_null(0).to_numpy().astype(np.uint64)
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        values = column.cast(pa.float64(), safe=False).to_numpy()
        # NaN has many bit patterns, so all of them are replaced by one.
        return np.where(np.isnan(values), np.nan, values).view(np.uint64)
    if pa.types.is_dictionary(column.type):
        coded = column.combine_chunks()
        # The hash for a null comes last, where the index -1 finds it.
        hashes = np.append(text_keys(coded.dictionary), text_keys(["\0"]))
        return hashes[coded.indices.fill_null(-1).to_numpy()]
    if pa.types.is_nested(column.type):
        return _list_hashes(column.combine_chunks())
    return text_keys(text_array(column).fill_null("\0"))


def _list_hashes(lists: pa.Array) -> np.ndarray:
    """Return a hash of each list, which is the sum of its elements' hashes."""
    element_hashes = mix_all(_cell_hashes(pa.chunked_array([lists.flatten()])) + GOLDEN_GAMMA)
    running_sums = np.r_[np.uint64(0), np.cumsum(element_hashes)]
    ends = np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy())
    return np.diff(running_sums[ends], prepend=np.uint64(0))


def checksums(items: pa.Table) -> np.ndarray:
    """Return a hash of each row. With the columns' hashes it locates an edited cell, whose row and column both fail."""
    rows = np.zeros(items.num_rows, np.uint64)
    for name in sorted(set(items.column_names) - {CHECKSUM}):
        rows = mix_all((rows + GOLDEN_GAMMA) ^ _cell_hashes(items[name]))
    return (rows >> np.uint64(32)).astype(np.uint32)


def column_hashes(pieces: Iterable[pa.Table]) -> dict[str, str]:
    """Return a hash of each column of a table that comes in pieces. How the rows are divided does not matter."""
    digests: dict[str, Any] = defaultdict(hashlib.sha256)
    for items in pieces:
        for name in sorted(set(items.column_names) - {CHECKSUM}):
            digests[name].update(_cell_hashes(items[name]).astype("<u8", copy=False).data)
    return {name: digest.hexdigest() for name, digest in digests.items()}


def is_from_hub(model: Record) -> bool:
    """Return whether a model of the receipt was downloaded from the Hub. Its revision is then a commit's hash."""
    return is_repo_id(model["model"]) and len(model["revision"]) == 40
