"""Where nullrow writes, and how: whole files and folders appear at once, or not at all."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from nullrow.errors import InputError
from nullrow.paths import nearest_existing, user_path

_READY = ".nullrow-ready"
IsOurs = Callable[[Path], bool]
"""Whether nullrow wrote an existing file, so that it may be replaced."""


def check_writable(folder: Path) -> None:
    """Fail before a long run, not after it."""
    existing = nearest_existing(folder)
    if not existing.is_dir():
        raise InputError(f"Cannot write to {folder}: {existing} is a file. Name a folder.")
    if not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is read-only. Name another folder.")


def check_replaceable(folder: Path, names: Iterable[str], is_ours: IsOurs) -> None:
    """Fail before a long run if its files could not be written, or only in place of someone else's."""
    check_writable(folder)
    if folder.is_dir():
        with _locked(folder):
            _move_in(folder)
            _refuse_others_files(folder, names, is_ours)


def _refuse_others_files(folder: Path, names: Iterable[str], is_ours: IsOurs) -> None:
    for path in (folder / name for name in names):
        check_writable(path.parent)
        if path.is_dir():
            raise InputError(f"Cannot write {path}: a folder has that name. Move it, or choose another --out.")
        # An empty file holds nothing to lose, and a shell makes one for `> report.json`.
        if os.path.lexists(path) and not (path.is_file() and (not path.stat().st_size or is_ours(path))):
            raise InputError(
                f"{path} was not written by nullrow, or has been changed since, so it is not replaced. Move it, or "
                "choose another --out."
            )


def free_folder(out: str | os.PathLike[str]) -> Path:
    folder = user_path(out)
    check_writable(folder)
    if folder.is_dir() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty, and nothing is overwritten. Name a new folder, or remove this one.")
    return folder.resolve()


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A scratch folder inside `folder`, from which finished files can be renamed into place."""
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
            with suppress(OSError):  # It goes only if it is still empty.
                folder.rmdir()


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    with staging(path.parent) as scratch:
        yield scratch / path.name
        (scratch / path.name).replace(path)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """For a folder that is absent or empty."""
    with staging(path.absolute().parent) as scratch:
        (scratch / "new").mkdir()
        yield scratch / "new"
        (scratch / "new").replace(path)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    with ExitStack() as stack:
        with suppress(ImportError, OSError):  # Windows and some network drives have no such lock.
            import fcntl

            handle = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, handle)
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield


def _move_in(folder: Path) -> None:
    ready = folder / _READY
    if ready.is_dir():
        for path in sorted(path for path in ready.rglob("*") if path.is_file()):
            target = folder / path.relative_to(ready)
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)
        shutil.rmtree(ready)


@contextmanager
def atomic_files(folder: Path, is_ours: IsOurs) -> Iterator[Path]:
    """Files that replace their namesakes together. After a kill, `settle` finds the old ones or completes the new."""
    with staging(folder) as scratch:
        (scratch / _READY).mkdir()
        yield scratch / _READY
        written = sorted(path for path in scratch.rglob("*") if path.is_file())
        for path in written:
            with path.open("rb+") as stream:
                os.fsync(stream.fileno())
        with _locked(folder):
            _move_in(folder)
            _refuse_others_files(folder, (str(path.relative_to(scratch / _READY)) for path in written), is_ours)
            (scratch / _READY).replace(folder / _READY)
            _move_in(folder)


def settle(folder: Path) -> None:
    if (folder / _READY).is_dir():
        with staging(folder), _locked(folder):
            _move_in(folder)
