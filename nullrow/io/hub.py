"""This module reads from and writes to the Hugging Face Hub, and explains the Hub's failures in plain words.

Throughout, `kind` is the type of a repository: "model", "dataset" or "space".
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from nullrow.errors import InputError, suggest
from nullrow.io import web
from nullrow.paths import cache_folder, cache_root, is_writable
from nullrow.progress import Bar, note
from nullrow.version import __version__

NOT_STATED = "not stated"
Choose = Callable[[list[str]], list[str]]
"""A function that takes the names of a repo's files, and returns names or patterns for those that are needed."""
_REPO_ID = re.compile(r"[A-Za-z0-9][\w.-]{0,95}/[A-Za-z0-9][\w.-]{0,95}", re.ASCII)


def is_repo_id(text: str) -> bool:
    """Return whether the text has the form owner/name of a Hub id. No path outside the working folder has that form.

    >>> [is_repo_id(each) for each in ("facebook/esm2_t6_8M_UR50D", "./runs", "a/b/c", "a/b..c")]
    [True, False, False, False]
    """
    return bool(_REPO_ID.fullmatch(text)) and ".." not in text and "--" not in text


def client(*, token: bool | None = None) -> Any:
    """Return a client for the Hub that names nullrow in its requests."""
    from huggingface_hub import HfApi

    return HfApi(token=token, library_name="nullrow", library_version=__version__)


def snapshot(
    repo_id: str, kind: str, choose: Choose, *, revision: str | None = None, by_hand: str | None = None
) -> tuple[Path, str]:
    """Download the chosen files of a repo, and return their folder and the repo's commit.

    If the Hub cannot be reached, a complete copy in the cache is used. If there is none either, the error ends with
    `by_hand`, which tells the user how else to get the files.
    """
    what = f"the {kind} {repo_id}" + (f" at {revision}" if revision else "")
    by_hand = by_hand or (
        f"Fetch it by hand with `hf download {repo_id} --repo-type {kind} --local-dir DIR`, and name the folder DIR."
    )
    try:
        info = web.with_retries(
            lambda: client().repo_info(repo_id, repo_type=kind, revision=revision, timeout=web.TIMEOUT_SECONDS)
        )
    except Exception as error:  # The client's transport raises classes of its own, which vary by release.
        _refuse_if_final(error, repo_id, what)
        folder = _cached_copy(repo_id, kind, revision=revision, choose=choose)
        if folder is None:
            problem = f"Cannot fetch {what} ({web.cause_of(error)}), and it is not in the cache, or only in part"
            raise InputError(f"{problem}. {by_hand}") from error
        note(f"Cannot reach the Hub ({web.cause_of(error)}); using the cached copy of {repo_id}.")
        return folder, folder.name

    files = choose([file.rfilename for file in info.siblings or []])
    if not _can_write_to_hub_cache():
        folder = _cached_copy(repo_id, kind, revision=info.sha, choose=choose)
        if folder is not None:
            return folder, folder.name
    options = {"allow_patterns": files, "cache_dir": _writable_cache(), "tqdm_class": Bar}
    try:
        # Fetching by the given revision, not by its commit, records the branch for offline use.
        folder = Path(
            web.with_retries(lambda: client().snapshot_download(repo_id, repo_type=kind, revision=revision, **options))
        )
    except Exception as error:
        _refuse_if_final(error, repo_id, what)
        raise InputError(f"The download of {what} failed ({web.cause_of(error)}). Try again. Or: {by_hand}") from error
    return folder, folder.name


def _refuse_if_final(error: Exception, repo_id: str, what: str) -> None:
    """Raise an `InputError` for a failure that neither a retry nor the cache should hide, such as a wrong id."""
    from huggingface_hub import errors

    if isinstance(error, errors.HFValidationError):
        raise InputError(f"{repo_id!r} is neither a folder nor a Hub id of the form owner/name. Check it.") from error
    if isinstance(error, errors.GatedRepoError):
        raise InputError(f"The Hub restricts {what}. Accept its terms there, then run `hf auth login`.") from error
    if isinstance(error, errors.RevisionNotFoundError):
        raise InputError(f"The Hub does not have {what}. Check the revision.") from error
    status = web.http_status(error)
    if status in (401, 403, 404):
        fix = "Check the id; for a private repo, run `hf auth login`."
        if "/" in repo_id:
            # The id may be a mistyped path to a local folder.
            local_folders = [folder.as_posix() for folder in Path(repo_id).parent.glob("*/")]
            if local_folders:
                fix = suggest(repo_id, local_folders)
        raise InputError(
            f"There is no folder {repo_id}, and the Hub does not offer {what} (HTTP {status}). {fix}"
        ) from error


def _can_write_to_hub_cache() -> bool:
    from huggingface_hub import constants

    return is_writable(Path(constants.HF_HUB_CACHE))


def _writable_cache() -> Path | None:
    """Return None to download into the Hub's usual cache or, if that is read-only, a folder in nullrow's cache."""
    if _can_write_to_hub_cache():
        return None
    os.environ.setdefault("HF_XET_CACHE", str(cache_folder("xet")))
    return cache_folder("hub")


def _cached_copy(repo_id: str, kind: str, *, revision: str | None, choose: Choose) -> Path | None:
    """Return a cached copy that holds every chosen file, or None. An interrupted download may have left too few."""
    from huggingface_hub import errors, get_cached_repo_tree, snapshot_download

    for cache in (None, cache_root() / "hub"):
        place: dict[str, Any] = {"repo_type": kind, "revision": revision, "cache_dir": cache}
        try:
            folder = Path(snapshot_download(repo_id, allow_patterns=[], local_files_only=True, **place))
        except errors.LocalEntryNotFoundError:
            continue
        present = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
        try:
            listed = [file.path for file in get_cached_repo_tree(repo_id, **place)]
        except errors.CachedRepoTreeNotFoundError:  # Other libraries fetch single files, without the list of all.
            listed = present
        patterns = choose(listed)
        needed = {name for name in listed if any(fnmatchcase(name, pattern) for pattern in patterns)}
        if needed & set(present) and needed - {"README.md"} <= set(present):
            return folder
    return None


@contextmanager
def writing(what: str) -> Iterator[None]:
    """Turn a failed upload inside the `with` block into an `InputError` that gives the cause and the fix.

    The Hub applies a commit whole or not at all, so nothing is left half done.
    """
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # The client's transport raises classes of its own, which vary by release.
        fix = "Check the network and try again."
        if web.http_status(error) in (401, 403) or type(error).__name__ == "LocalTokenNotFoundError":
            fix = "Run `hf auth login` with a token that may write to that namespace."
        raise InputError(f"Cannot reach {what} on the Hub ({web.cause_of(error)}). {fix}") from error


def remote_files(repo_id: str, kind: str) -> dict[str, str] | None:
    """Return the hash of each file of a repo by its path, or None if there is no such repo.

    The hash is the SHA-256 for a file in large file storage (LFS), and git's own hash for any other.
    """
    from huggingface_hub import errors

    try:
        entries = list(client().list_repo_tree(repo_id, repo_type=kind, recursive=True))
    except errors.RepositoryNotFoundError:
        return None
    files = [entry for entry in entries if hasattr(entry, "blob_id")]  # The other entries are folders.
    return {file.path: file.lfs.sha256 if file.lfs else file.blob_id for file in files}


def is_same(path: Path, remote_hash: str | None) -> bool:
    """Return whether a local file has the hash that `remote_files` gave for its copy on the Hub."""
    if remote_hash is None:
        return False
    is_sha256 = len(remote_hash) == 64
    digest = hashlib.sha256() if is_sha256 else hashlib.sha1(b"blob %d\0" % path.stat().st_size)
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: digest).hexdigest() == remote_hash


def commit(repo_id: str, kind: str, added: dict[str, Path], removed: Sequence[str], message: str) -> None:
    """Upload and delete files in one commit. `added` maps each path in the repo to a local file."""
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete

    operations: list[Any] = [CommitOperationAdd(name, path) for name, path in added.items()]
    operations += [CommitOperationDelete(name) for name in removed]
    client().create_commit(repo_id, operations, commit_message=message, repo_type=kind)


def stated_licence(card: Any) -> str:
    """Return the licence in the header of a model card, or "not stated". `card` is None if there is no header."""
    if hasattr(card, "to_dict"):
        card = card.to_dict()
    card = card or {}
    licence = card.get("license") or NOT_STATED
    text = ", ".join(map(str, licence)) if isinstance(licence, list) else str(licence)
    if card.get("license_name"):
        text += f": {card['license_name']}"
    return text[:100]
