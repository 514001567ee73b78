"""Compiles the inner loops, and keeps the machine code wherever it can be written."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

from nullrow.paths import cache_root


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator for a loop that runs without Python's lock, and divides by zero as numpy does.

    numba keeps the code beside the source or in the home folder. If both are read-only it goes to nullrow's cache,
    and without that it is compiled in each run.
    """
    options = {"nogil": True, "error_model": "numpy", **options}

    def decorate(function: Callable[..., Any]) -> Any:
        usual = numba.config.CACHE_DIR
        try:
            for folder in (usual, str(cache_root() / "numba")):
                numba.config.CACHE_DIR = folder
                with suppress(RuntimeError):  # numba found no folder that it can write to.
                    return numba.njit(function, cache=True, **options)
        finally:
            numba.config.CACHE_DIR = usual
        return numba.njit(function, **options)

    return decorate
