"""The hashes and versions that let a run be checked afterwards."""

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
SEAL = "report_sha256"
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "pandas", "pyarrow", "torch", "transformers")


def versions() -> dict[str, str]:
    found = {"nullrow": __version__, "python": platform.python_version()}
    for name in _LIBRARIES:
        for distribution in metadata.distributions(name=name):
            found.setdefault(name, distribution.version)
    return found


def input_record(path: Path) -> Record:
    """A pipe can be read only once, so it has no hash."""
    return {"path": str(path), "sha256": file_sha256(path) if path.is_file() else None}


def seal(report: Record) -> str:
    """The hash of everything else in a report, whatever its spacing or order of keys."""
    rest = report | {"receipt": {key: value for key, value in report["receipt"].items() if key != SEAL}}
    return hashlib.sha256(json.dumps(rest, sort_keys=True).encode()).hexdigest()


def _cell_hashes(column: pa.ChunkedArray) -> np.ndarray:
    """The same after a round trip through a data frame, which changes types and turns nulls into NaN."""
    if pa.types.is_unsigned_integer(column.type):
        return column.fill_null(0).to_numpy().astype(np.uint64)
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        values = column.cast(pa.float64(), safe=False).to_numpy()
        return np.where(np.isnan(values), np.nan, values).view(np.uint64)
    if pa.types.is_dictionary(column.type):
        coded = column.combine_chunks()
        return np.append(text_keys(coded.dictionary), text_keys(["\0"]))[coded.indices.fill_null(-1).to_numpy()]
    if pa.types.is_nested(column.type):
        lists = column.combine_chunks()
        ends = np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy())
        sums = np.r_[np.uint64(0), np.cumsum(mix_all(_cell_hashes(pa.chunked_array([lists.flatten()])) + GOLDEN_GAMMA))]
        return np.diff(sums[ends], prepend=np.uint64(0))
    return text_keys(text_array(column).fill_null("\0"))


def checksums(items: pa.Table) -> np.ndarray:
    """One for each row. An edited cell lies where a row and a column that fail their hashes cross."""
    rows = np.zeros(items.num_rows, np.uint64)
    for name in sorted(set(items.column_names) - {CHECKSUM}):
        rows = mix_all((rows + GOLDEN_GAMMA) ^ _cell_hashes(items[name]))
    return (rows >> np.uint64(32)).astype(np.uint32)


def column_hashes(pieces: Iterable[pa.Table]) -> dict[str, str]:
    """The same however the rows are divided into pieces."""
    digests: dict[str, Any] = defaultdict(hashlib.sha256)
    for items in pieces:
        for name in sorted(set(items.column_names) - {CHECKSUM}):
            digests[name].update(_cell_hashes(items[name]).astype("<u8", copy=False).data)
    return {name: digest.hexdigest() for name, digest in digests.items()}


def is_from_hub(model: Record) -> bool:
    """Return whether a model of the receipt was downloaded from the Hub. Its revision is then a commit's hash."""
    return is_repo_id(model["model"]) and len(model["revision"]) == 40
