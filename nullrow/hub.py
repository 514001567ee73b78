"""Fetching from the Hugging Face Hub, with its failures put into words."""

from collections.abc import Callable
from pathlib import Path

from nullrow.errors import InputError, first_line
from nullrow.progress import Bar, note

_TIMEOUT_SECONDS = 20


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
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404):
            raise InputError(
                f"There is no folder {repo_id}, and the Hub does not offer {what} (HTTP {status}). "
                "Check the id; for a private repo, run `hf auth login`."
            ) from error
        folder = _cached(repo_id, kind, revision, marker, f"Cannot fetch {what} ({first_line(error)[:120]})")
    return folder, folder.name


def _cached(repo_id: str, kind: str, revision: str | None, marker: str, problem: str) -> Path:
    from huggingface_hub import try_to_load_from_cache

    if isinstance(path := try_to_load_from_cache(repo_id, marker, revision=revision, repo_type=kind), str):
        note(f"The Hub is out of reach; using the cached copy of {repo_id}.")
        return Path(path).parents[marker.count("/")]
    raise InputError(f"{problem}, and it is not in the cache. Check the network, or name a folder that holds it.")
