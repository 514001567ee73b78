"""The paths that users type, and the folder where nullrow keeps what it can make again."""

import os
import tempfile
from functools import cache
from pathlib import Path

from nullrow.errors import InputError
from nullrow.progress import note

_LONGEST_NAME, _LONGEST_PATH = 255, 4000


def user_path(given: str | os.PathLike[str]) -> Path:
    """A path as a user gave it, with `~` expanded. One that no file system would take is refused."""
    text = os.fspath(given)
    path = _expanded(text)
    if text.startswith("~") and str(path).startswith("~") and not os.path.lexists(path):
        raise InputError(f"The path {text} starts with the home folder of a user who is unknown here. Check the name.")
    if "\0" in text:
        raise InputError(f"The path {text!r} holds a null character. Check it.")
    longest = max(map(len, map(os.fsencode, path.parts)), default=0)
    if longest > _LONGEST_NAME or len(os.fsencode(path)) > _LONGEST_PATH:
        raise InputError(
            f"The path {text[:60]}… is too long: a file or folder's name may have {_LONGEST_NAME} characters. "
            "Shorten it."
        )
    return path


def _expanded(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111  Unlike pathlib, it lets an unknown user pass.


def is_folder(text: str) -> bool:
    """For a text that may be a path or a name, such as a task's. A text that cannot be a path is no folder."""
    return bool(text) and os.path.isdir(_expanded(text))  # noqa: PTH112


def is_file(text: str) -> bool:
    """As `is_folder`, for a file."""
    return os.path.isfile(_expanded(text))  # noqa: PTH113


def nearest_existing(path: Path) -> Path:
    """The path itself, or else the nearest folder above it that exists."""
    return next(place for place in (path, *path.absolute().parents) if os.path.lexists(place))


def is_writable(folder: Path) -> bool:
    """Whether files can be written to this folder, once it has been made."""
    existing = nearest_existing(folder)
    return existing.is_dir() and os.access(existing, os.W_OK)


def cache_root() -> Path:
    """Where the cache should be. It may not exist yet, and may not be writable."""
    if chosen := os.environ.get("NULLROW_CACHE"):
        return user_path(chosen)
    return _expanded(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "nullrow"


def cache_folder(*parts: str) -> Path:
    """A writable folder in the cache. With a read-only home and no NULLROW_CACHE, it lasts only for this process."""
    root = cache_root()
    try:
        if not os.environ.get("NULLROW_CACHE") and not is_writable(root):
            root = Path(_passing_cache(root).name)
        root.joinpath(*parts).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot use the cache {root}: {error.strerror}. Set NULLROW_CACHE to a writable folder."
        ) from error
    return root.joinpath(*parts)


@cache
def _passing_cache(usual: Path) -> tempfile.TemporaryDirectory[str]:
    folder = tempfile.TemporaryDirectory(prefix="nullrow-")
    note(f"{usual} is read-only, so nothing is kept for later runs. Set NULLROW_CACHE to a writable folder.")
    return folder


def lend_cache_to_libraries() -> None:
    """Libraries that find no writable folder of their own, as in a read-only container, get one in our cache."""
    if not os.environ.get("NULLROW_CACHE") or not is_writable(cache_root()):
        return
    try:
        tempfile.gettempdir()
    except FileNotFoundError:
        os.environ["TMPDIR"] = str(cache_folder("tmp"))
    if not is_writable(_expanded("~/.config/matplotlib")):
        os.environ.setdefault("MPLCONFIGDIR", str(cache_folder("matplotlib")))
