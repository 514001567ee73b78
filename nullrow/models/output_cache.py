"""Caches a model's outputs on disk.

Each file is written once and never changed, so several runs can share the cache, and a run can be killed at any time.
"""

import hashlib
import io
import json
import time
import uuid
import zipfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from nullrow.errors import InputError
from nullrow.io.writing import atomic_file
from nullrow.paths import cache_folder
from nullrow.progress import note

KEY = np.dtype("S16")
"""The type of an output's key, which is a 16-byte hash."""
FLUSH_SECONDS = 5
_FLUSH_BYTES = 1 << 25
_FORMAT_VERSION = 1
_DAMAGED_FILE_ERRORS = (
    OSError,
    ValueError,
    EOFError,
    KeyError,
    zipfile.BadZipFile,
    NotImplementedError,
    RuntimeError,
    SyntaxError,
)

_warn_once = cache(note)


class OutputCache:
    """Stores the outputs of one model by key, in a folder that is named after a hash of the model's `identity`.

    With `is_kept=False`, nothing is read or written.
    """

    def __init__(self, identity: dict[str, Any], *, is_kept: bool = True) -> None:
        self._is_kept = is_kept
        digest = hashlib.sha256(json.dumps([_FORMAT_VERSION, identity], sort_keys=True).encode()).hexdigest()
        self.folder = cache_folder("outputs") / digest[:32]
        self._keys_by_file: dict[Path, np.ndarray] = {}
        self._pending: list[tuple[np.ndarray, np.ndarray]] = []
        self._last_flush = time.monotonic()

    def read(self, keys: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Look up sorted, distinct keys, and delete any damaged file on the way.

        Return one pair for each file that holds some of them: their indices in `keys`, and their stored values.
        """
        if not self._is_kept or not len(keys):
            return []
        found = []
        is_missing = np.ones(len(keys), bool)
        for path in sorted(self.folder.glob("*.npz")):
            try:
                if path not in self._keys_by_file:
                    self._keys_by_file[path] = _read_array(path, "keys")
                stored_keys = self._keys_by_file[path]
                indices = np.searchsorted(keys, stored_keys).clip(max=len(keys) - 1)
                is_hit = (keys[indices] == stored_keys) & is_missing[indices]
                if is_hit.any():
                    found.append((indices[is_hit], _read_array(path, "values")[is_hit]))
                    is_missing[indices[is_hit]] = False
            except _DAMAGED_FILE_ERRORS:
                note(f"The cache file {path} is damaged; its outputs will be computed again.")
                with suppress(OSError):
                    path.unlink()
        return found

    def add(self, keys: np.ndarray, values: np.ndarray) -> None:
        """Queue outputs for writing, and write the queue if it is large or was last written a few seconds ago."""
        self._pending.append((keys, values))
        pending_bytes = sum(pending_values.nbytes for _, pending_values in self._pending)
        if pending_bytes >= _FLUSH_BYTES or time.monotonic() - self._last_flush >= FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        """Write the queued outputs to a new file. If that fails, warn once and let the run go on."""
        pending = self._pending
        self._pending = []
        self._last_flush = time.monotonic()
        if not pending or not self._is_kept:
            return
        keys, values = (np.concatenate(arrays) for arrays in zip(*pending, strict=True))
        # File names sort by time, so the first output stored for a key stays the one that is read.
        try:
            with atomic_file(self.folder / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.npz") as path:
                np.savez(path, keys=keys, values=values)
        except InputError as error:
            # Without the folder's name, the warning is the same for every cache, and so appears only once.
            cause = str(error).replace(self.folder.name, "")
            _warn_once(
                f"The model's outputs cannot be cached. The run goes on, but could not resume from here. {cause}"
            )


def _read_array(path: Path, name: str) -> np.ndarray:
    """Read one array from an `.npz` file. Reading all its bytes first makes the archive verify their checksum."""
    with zipfile.ZipFile(path) as archive:
        return np.load(io.BytesIO(archive.read(f"{name}.npy")))
