"""This module checks the paths that users type, and finds the cache, which holds what nullrow can make again."""

import os
import tempfile
from functools import cache
from pathlib import Path

from nullrow.errors import InputError
from nullrow.progress import note

_LONGEST_NAME = 255
_LONGEST_PATH = 4000


def user_path(given: str | os.PathLike[str]) -> Path:
    """Return a path that a user gave, with `~` expanded. Refuse one that no file system would accept."""
    text = os.fspath(given)
    path = _expand_home(text)
    if text.startswith("~") and str(path).startswith("~") and not os.path.lexists(path):
        raise InputError(f"The path {text} starts with the home folder of a user who is unknown here. Check the name.")
    if "\0" in text:
        raise InputError(f"The path {text!r} holds a null character. Check it.")
    longest_name = max((len(os.fsencode(part)) for part in path.parts), default=0)
    if longest_name > _LONGEST_NAME or len(os.fsencode(path)) > _LONGEST_PATH:
        raise InputError(
            f"The path {text[:60]}… is too long: a file or folder's name may have {_LONGEST_NAME} characters. "
            "Shorten it."
        )
    return path


def _expand_home(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111  Unlike pathlib, it lets an unknown user pass.


def is_folder(text: str) -> bool:
    """Return whether the text names an existing folder. Any text is safe to pass, such as the name of a task."""
    return bool(text) and os.path.isdir(_expand_home(text))  # noqa: PTH112


def is_file(text: str) -> bool:
    """Return whether the text names an existing file. Any text is safe to pass, even one that cannot be a path."""
    return os.path.isfile(_expand_home(text))  # noqa: PTH113


def nearest_existing(path: Path) -> Path:
    """Return the path itself if it exists, or else the nearest folder above it that does."""
    return next(place for place in (path, *path.absolute().parents) if os.path.lexists(place))


def is_writable(folder: Path) -> bool:
    """Return whether files can be written to this folder, which need not exist yet."""
    existing = nearest_existing(folder)
    return existing.is_dir() and os.access(existing, os.W_OK)


def cache_root() -> Path:
    """Return where the cache should be. That folder may not exist yet, and may not be writable."""
    if chosen := os.environ.get("NULLROW_CACHE"):
        return user_path(chosen)
    return _expand_home(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "nullrow"


def cache_folder(*parts: str) -> Path:
    """Return a folder inside the cache, and create it if needed.

    If the usual cache is read-only and NULLROW_CACHE is not set, the folder lasts only as long as this process.
    """
    root = cache_root()
    try:
        if not os.environ.get("NULLROW_CACHE") and not is_writable(root):
            root = Path(_temporary_cache(root).name)
        root.joinpath(*parts).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot use the cache {root}: {error.strerror}. Set NULLROW_CACHE to a writable folder."
        ) from error
    return root.joinpath(*parts)


@cache
def _temporary_cache(usual: Path) -> tempfile.TemporaryDirectory[str]:
    """Return a stand-in for the read-only cache. It is made once, and is deleted when the process ends."""
    folder = tempfile.TemporaryDirectory(prefix="nullrow-")
    note(f"{usual} is read-only, so nothing is kept for later runs. Set NULLROW_CACHE to a writable folder.")
    return folder


def lend_cache_to_libraries() -> None:
    """Give other libraries a folder in NULLROW_CACHE if they have no writable one, as in a read-only container."""
    if not os.environ.get("NULLROW_CACHE") or not is_writable(cache_root()):
        return
    try:
        tempfile.gettempdir()
    except FileNotFoundError:
        os.environ["TMPDIR"] = str(cache_folder("tmp"))
    if not is_writable(_expand_home("~/.config/matplotlib")):
        os.environ.setdefault("MPLCONFIGDIR", str(cache_folder("matplotlib")))
