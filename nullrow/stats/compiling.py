"""Compiles inner loops with numba, and caches the machine code wherever it can be written."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

from nullrow.paths import cache_root


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator that compiles a function to run without Python's lock and to divide by zero as numpy does.

    numba caches the machine code beside the source or in the home folder. If both are read-only, the code goes to
    nullrow's cache. If that is read-only too, the function is compiled again in each run.
    """
    options = {"nogil": True, "error_model": "numpy", **options}

    def decorate(function: Callable[..., Any]) -> Any:
        usual_folder = numba.config.CACHE_DIR
        try:
            for folder in (usual_folder, str(cache_root() / "numba")):
                numba.config.CACHE_DIR = folder
                with suppress(RuntimeError):  # numba found no folder that it can write to.
                    return numba.njit(function, cache=True, **options)
        finally:
            numba.config.CACHE_DIR = usual_folder
        return numba.njit(function, **options)

    return decorate
