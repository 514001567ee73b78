"""Reading from and writing to the Hugging Face Hub, with its failures put into words."""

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
"""Takes the names of a repo's files, and returns names or patterns for those that are needed."""
_REPO_ID = re.compile(r"[A-Za-z0-9][\w.-]{0,95}/[A-Za-z0-9][\w.-]{0,95}", re.ASCII)


def is_repo_id(text: str) -> bool:
    """By its form alone, which no path outside the working folder has.

    >>> [is_repo_id(each) for each in ("facebook/esm2_t6_8M_UR50D", "./runs", "a/b/c", "a/b..c")]
    [True, False, False, False]
    """
    return bool(_REPO_ID.fullmatch(text)) and ".." not in text and "--" not in text


def client(*, token: bool | None = None) -> Any:
    """The Hub's client, which names nullrow in its requests."""
    from huggingface_hub import HfApi

    return HfApi(token=token, library_name="nullrow", library_version=__version__)


def snapshot(
    repo_id: str, kind: str, choose: Choose, *, revision: str | None = None, by_hand: str | None = None
) -> tuple[Path, str]:
    """The folder with the chosen files of a repo, and its commit. Without the Hub, a complete copy in the cache.

    `by_hand` says what to do if neither is to be had.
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
        if (folder := _cached(repo_id, kind, revision, choose)) is None:
            problem = f"Cannot fetch {what} ({web.cause_of(error)}), and it is not in the cache, or only in part"
            raise InputError(f"{problem}. {by_hand}") from error
        note(f"Cannot reach the Hub ({web.cause_of(error)}); using the cached copy of {repo_id}.")
        return folder, folder.name

    files = choose([file.rfilename for file in info.siblings or []])
    if not _can_write_to_hub_cache() and (folder := _cached(repo_id, kind, info.sha, choose)):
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
    """Raises for the failures that neither another attempt nor the cache should hide."""
    from huggingface_hub import errors

    if isinstance(error, errors.HFValidationError):
        raise InputError(f"{repo_id!r} is neither a folder nor a Hub id of the form owner/name. Check it.") from error
    if isinstance(error, errors.GatedRepoError):
        raise InputError(f"The Hub restricts {what}. Accept its terms there, then run `hf auth login`.") from error
    if isinstance(error, errors.RevisionNotFoundError):
        raise InputError(f"The Hub does not have {what}. Check the revision.") from error
    if (status := web.http_status(error)) in (401, 403, 404):
        fix = "Check the id; for a private repo, run `hf auth login`."
        if beside := [each.as_posix() for each in Path(repo_id).parent.glob("*/") if "/" in repo_id]:
            fix = suggest(repo_id, beside)
        raise InputError(
            f"There is no folder {repo_id}, and the Hub does not offer {what} (HTTP {status}). {fix}"
        ) from error


def _can_write_to_hub_cache() -> bool:
    from huggingface_hub import constants

    return is_writable(Path(constants.HF_HUB_CACHE))


def _writable_cache() -> Path | None:
    """None for the Hub's usual cache. If that is read-only, downloads go to nullrow's."""
    if _can_write_to_hub_cache():
        return None
    os.environ.setdefault("HF_XET_CACHE", str(cache_folder("xet")))
    return cache_folder("hub")


def _cached(repo_id: str, kind: str, revision: str | None, choose: Choose) -> Path | None:
    """A copy that holds every chosen file. A download that broke off leaves one that does not."""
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
    """Puts a failed upload into words. A commit is whole or absent, so nothing is left half done."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # As in `snapshot`.
        fix = "Check the network and try again."
        if web.http_status(error) in (401, 403) or type(error).__name__ == "LocalTokenNotFoundError":
            fix = "Run `hf auth login` with a token that may write to that namespace."
        raise InputError(f"Cannot reach {what} on the Hub ({web.cause_of(error)}). {fix}") from error


def remote_files(repo_id: str, kind: str) -> dict[str, str] | None:
    """Each file's git hash, or its SHA-256 where it is stored apart. None if there is no such repo."""
    from huggingface_hub import errors

    try:
        entries = list(client().list_repo_tree(repo_id, repo_type=kind, recursive=True))
    except errors.RepositoryNotFoundError:
        return None
    return {each.path: each.lfs.sha256 if each.lfs else each.blob_id for each in entries if hasattr(each, "blob_id")}


def is_same(path: Path, remote_hash: str | None) -> bool:
    if remote_hash is None:
        return False
    digest = hashlib.sha256() if len(remote_hash) == 64 else hashlib.sha1(b"blob %d\0" % path.stat().st_size)
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: digest).hexdigest() == remote_hash


def commit(repo_id: str, kind: str, added: dict[str, Path], removed: Sequence[str], message: str) -> None:
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete

    operations: list[Any] = [CommitOperationAdd(name, path) for name, path in added.items()]
    operations += [CommitOperationDelete(name) for name in removed]
    client().create_commit(repo_id, operations, commit_message=message, repo_type=kind)


def stated_licence(card: Any) -> str:
    """From the header of a model's card, or None."""
    card = card.to_dict() if hasattr(card, "to_dict") else card or {}
    named = card.get("license") or NOT_STATED
    text = ", ".join(map(str, named)) if isinstance(named, list) else str(named)
    return f"{text}: {card['license_name']}"[:100] if card.get("license_name") else text[:100]
