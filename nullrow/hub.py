"""Reading from and writing to the Hugging Face Hub, with its failures put into words."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nullrow.errors import InputError, first_line, suggest
from nullrow.progress import Bar, note

NOT_STATED = "not stated"
_TIMEOUT_SECONDS = 20
_REPO_ID = re.compile(r"[A-Za-z0-9][\w.-]{0,95}/[A-Za-z0-9][\w.-]{0,95}", re.ASCII)


def is_repo_id(text: str) -> bool:
    """By its form alone, which no path outside the working folder has.

    >>> [is_repo_id(each) for each in ("facebook/esm2_t6_8M_UR50D", "./runs", "a/b/c", "a/b..c")]
    [True, False, False, False]
    """
    return bool(_REPO_ID.fullmatch(text)) and ".." not in text and "--" not in text


def http_status(error: Exception) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def snapshot(
    repo_id: str,
    kind: str,
    choose: Callable[[list[str]], list[str]],
    *,
    revision: str | None = None,
    marker: str = "config.json",
) -> tuple[Path, str]:
    """The folder with the chosen files of a repo, and its commit. Offline, the cached copy that has `marker`."""
    from huggingface_hub import HfApi, errors, snapshot_download

    what = f"the {kind} {repo_id}" + (f" at {revision}" if revision else "")
    try:
        info = HfApi().repo_info(repo_id, repo_type=kind, revision=revision, timeout=_TIMEOUT_SECONDS)
        files = choose([file.rfilename for file in getattr(info, "siblings", None) or []])
        # Fetching by the given revision, not by its commit, records the branch for offline use.
        folder = Path(
            snapshot_download(repo_id, repo_type=kind, revision=revision, allow_patterns=files, tqdm_class=Bar)
        )
    except InputError:
        raise
    except errors.HFValidationError as error:
        raise InputError(f"{repo_id!r} is neither a folder nor a Hub id of the form owner/name. Check it.") from error
    except errors.GatedRepoError as error:
        raise InputError(f"The Hub restricts {what}. Accept its terms there, then run `hf auth login`.") from error
    except errors.RevisionNotFoundError as error:
        raise InputError(f"The Hub does not have {what}. Check the revision.") from error
    except Exception as error:  # The client's transport raises classes of its own, which vary by release.
        if (status := http_status(error)) in (401, 403, 404):
            fix = "Check the id; for a private repo, run `hf auth login`."
            if beside := [each.as_posix() for each in Path(repo_id).parent.glob("*/") if "/" in repo_id]:
                fix = suggest(repo_id, beside)
            problem = f"There is no folder {repo_id}, and the Hub does not offer {what} (HTTP {status})"
            raise InputError(f"{problem}. {fix}") from error
        folder = _cached(repo_id, kind, revision, marker, f"Cannot fetch {what} ({first_line(error)[:120]})")
    return folder, folder.name


def _cached(repo_id: str, kind: str, revision: str | None, marker: str, problem: str) -> Path:
    from huggingface_hub import try_to_load_from_cache

    if isinstance(path := try_to_load_from_cache(repo_id, marker, revision=revision, repo_type=kind), str):
        note(f"The Hub is out of reach; using the cached copy of {repo_id}.")
        return Path(path).parents[marker.count("/")]
    raise InputError(f"{problem}, and it is not in the cache. Check the network, or name a folder that holds it.")


@contextmanager
def writing(what: str) -> Iterator[None]:
    """Puts a failed upload into words. A commit is whole or absent, so nothing is left half done."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # As in `snapshot`.
        fix = "Check the network and try again."
        if http_status(error) in (401, 403) or type(error).__name__ == "LocalTokenNotFoundError":
            fix = "Run `hf auth login` with a token that may write to that namespace."
        raise InputError(f"Cannot reach {what} on the Hub ({first_line(error)[:160]}). {fix}") from error


def remote_files(repo_id: str, kind: str) -> dict[str, str] | None:
    """Each file's git hash, or its SHA-256 where it is stored apart. None if there is no such repo."""
    from huggingface_hub import HfApi, errors

    try:
        entries = list(HfApi().list_repo_tree(repo_id, repo_type=kind, recursive=True))
    except errors.RepositoryNotFoundError:
        return None
    return {each.path: each.lfs.sha256 if each.lfs else each.blob_id for each in entries if hasattr(each, "blob_id")}  # type: ignore[union-attr]


def is_same(path: Path, remote_hash: str | None) -> bool:
    if remote_hash is None:
        return False
    digest = hashlib.sha256() if len(remote_hash) == 64 else hashlib.sha1(b"blob %d\0" % path.stat().st_size)
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: digest).hexdigest() == remote_hash


def commit(repo_id: str, kind: str, added: dict[str, Path], removed: Sequence[str], message: str) -> None:
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

    operations: list[Any] = [CommitOperationAdd(name, path) for name, path in added.items()]
    operations += [CommitOperationDelete(name) for name in removed]
    HfApi().create_commit(repo_id, operations, commit_message=message, repo_type=kind)


def stated_licence(card: Any) -> str:
    """From the header of a model's card, or None."""
    card = card.to_dict() if hasattr(card, "to_dict") else card or {}
    named = card.get("license") or NOT_STATED
    text = ", ".join(map(str, named)) if isinstance(named, list) else str(named)
    return f"{text}: {card['license_name']}"[:100] if card.get("license_name") else text[:100]
