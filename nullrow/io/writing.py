"""This module writes files and folders atomically: they appear whole, or not at all."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from nullrow.errors import InputError
from nullrow.paths import nearest_existing, user_path

_READY = ".nullrow-ready"
"""The hidden folder in which a complete set of new files waits to be moved into place."""
IsOurs = Callable[[Path], bool]
"""A function that tells whether nullrow wrote an existing file, so that it may be replaced."""


def check_writable(folder: Path) -> None:
    """Refuse a folder that cannot be written to. Call this before a long run, so that it does not fail at its end."""
    existing = nearest_existing(folder)
    if not existing.is_dir():
        raise InputError(f"Cannot write to {folder}: {existing} is a file. Name a folder.")
    if not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is read-only. Name another folder.")


def check_replaceable(folder: Path, names: Iterable[str], is_ours: IsOurs) -> None:
    """Refuse, before a long run, if the named files could not be written or would replace files that are not ours."""
    check_writable(folder)
    if folder.is_dir():
        with _locked(folder):
            _move_ready_files(folder)
            _refuse_others_files(folder, names, is_ours)


def _refuse_others_files(folder: Path, names: Iterable[str], is_ours: IsOurs) -> None:
    for name in names:
        path = folder / name
        check_writable(path.parent)
        if path.is_dir():
            raise InputError(f"Cannot write {path}: a folder has that name. Move it, or choose another --out.")
        if not os.path.lexists(path):
            continue
        # An empty file holds nothing to lose, and a shell makes one for `> report.json`.
        may_replace = path.is_file() and (path.stat().st_size == 0 or is_ours(path))
        if not may_replace:
            raise InputError(
                f"{path} was not written by nullrow, or has been changed since, so it is not replaced. Move it, or "
                "choose another --out."
            )


def require_empty_folder(out: str | os.PathLike[str]) -> Path:
    """Return the absolute path of an output folder, which must be writable, and either absent or empty."""
    folder = user_path(out)
    check_writable(folder)
    if folder.is_dir() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty, and nothing is overwritten. Name a new folder, or remove this one.")
    return folder.resolve()


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder inside `folder`, from which finished files can be renamed into place. Remove it after."""
    check_writable(folder)
    scratch = folder / f".partial-{uuid.uuid4().hex}"
    was_there = folder.exists()
    try:
        scratch.mkdir(parents=True)
        yield scratch
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror or error}. Free space or name another folder."
        ) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        if not was_there:
            with suppress(OSError):  # This removes the folder only if it is still empty.
                folder.rmdir()


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to. That file replaces `path` if the `with` block ends without an error."""
    with staging(path.parent) as scratch:
        yield scratch / path.name
        (scratch / path.name).replace(path)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a temporary folder to fill. If no error occurs, it becomes `path`, which must be absent or empty."""
    with staging(path.absolute().parent) as scratch:
        (scratch / "new").mkdir()
        yield scratch / "new"
        (scratch / "new").replace(path)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Hold an exclusive lock on a folder, where the system offers one."""
    with ExitStack() as stack:
        with suppress(ImportError, OSError):  # Windows and some network drives have no such lock.
            import fcntl

            handle = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, handle)
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield


def _move_ready_files(folder: Path) -> None:
    """Move any files that wait in the hidden ready folder to their places in `folder`."""
    ready = folder / _READY
    if ready.is_dir():
        for path in sorted(path for path in ready.rglob("*") if path.is_file()):
            target = folder / path.relative_to(ready)
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)
        shutil.rmtree(ready)


@contextmanager
def atomic_files(folder: Path, is_ours: IsOurs) -> Iterator[Path]:
    """Yield a temporary folder whose files then replace those of the same names in `folder`, all together.

    If the process is killed, either all the old files remain, or `settle` can finish moving the new ones into place.
    """
    with staging(folder) as scratch:
        new_files = scratch / _READY
        new_files.mkdir()
        yield new_files
        written = sorted(path for path in scratch.rglob("*") if path.is_file())
        for path in written:
            with path.open("rb+") as stream:
                os.fsync(stream.fileno())
        with _locked(folder):
            _move_ready_files(folder)  # An earlier write may have been interrupted.
            _refuse_others_files(folder, (str(path.relative_to(new_files)) for path in written), is_ours)
            new_files.replace(folder / _READY)
            _move_ready_files(folder)


def finish_interrupted_write(folder: Path) -> None:
    """Finish an `atomic_files` write that was interrupted while it moved its files into place."""
    if (folder / _READY).is_dir():
        with staging(folder), _locked(folder):
            _move_ready_files(folder)
