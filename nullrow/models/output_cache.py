"""The cache of a model's outputs: files that are written once and never changed, so runs can share it or be killed."""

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
FLUSH_SECONDS = 5
_FLUSH_BYTES = 1 << 25
_FORMAT = 1
_DAMAGE = (OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile, NotImplementedError, RuntimeError, SyntaxError)


_warn_once = cache(note)


class OutputCache:
    def __init__(self, identity: dict[str, Any], *, is_kept: bool = True) -> None:
        self._is_kept = is_kept
        digest = hashlib.sha256(json.dumps([_FORMAT, identity], sort_keys=True).encode()).hexdigest()
        self.folder = cache_folder("outputs") / digest[:32]
        self._keys: dict[Path, np.ndarray] = {}
        self._pending: list[tuple[np.ndarray, np.ndarray]] = []
        self._flushed = time.monotonic()

    def read(self, keys: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """For sorted, distinct keys: pairs of their places and the stored values."""
        found, wanted = [], np.ones(len(keys), bool)
        for path in sorted(self.folder.glob("*.npz")) if self._is_kept and len(keys) else ():
            try:
                if path not in self._keys:
                    self._keys[path] = _member(path, "keys")
                places = np.searchsorted(keys, self._keys[path]).clip(max=len(keys) - 1)
                hits = (keys[places] == self._keys[path]) & wanted[places]
                if hits.any():
                    found.append((places[hits], _member(path, "values")[hits]))
                    wanted[places[hits]] = False
            except _DAMAGE:
                note(f"The cache file {path} is damaged; its outputs will be computed again.")
                with suppress(OSError):
                    path.unlink()
        return found

    def add(self, keys: np.ndarray, values: np.ndarray) -> None:
        self._pending.append((keys, values))
        size = sum(values.nbytes for _, values in self._pending)
        if size >= _FLUSH_BYTES or time.monotonic() - self._flushed >= FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        pending, self._pending, self._flushed = self._pending, [], time.monotonic()
        if pending and self._is_kept:
            keys, values = (np.concatenate(arrays) for arrays in zip(*pending, strict=True))
            # Names sort by time, so that the first output stored for a key stays the one that is read.
            try:
                with atomic_file(self.folder / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.npz") as path:
                    np.savez(path, keys=keys, values=values)
            except InputError as error:
                _warn_once(
                    f"The run goes on, but could not resume from here. {str(error).replace(self.folder.name, '')}"
                )


def _member(path: Path, name: str) -> np.ndarray:
    # Reading the whole member first makes the archive check its CRC.
    with zipfile.ZipFile(path) as archive:
        return np.load(io.BytesIO(archive.read(f"{name}.npy")))
