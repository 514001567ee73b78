"""This module stages a repo in a local folder, and uploads its changes to the Hub in one commit."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from nullrow.core.study import Record
from nullrow.errors import InputError, listing
from nullrow.io import hub
from nullrow.io.reading import file_sha256, read_text
from nullrow.tasks.sources import files_under

SUMS = "SHA256SUMS"
"""This file lists every published file with its hash. A repo that has it was published by nullrow."""
SPACE_NAME = "nullrow"
RESULTS_NAME = "nullrow_results"
_MADE_BY_THE_HUB = {".gitattributes", "README.md", "index.html", "style.css"}


@dataclass
class Repo:
    """A repo is staged in a local folder, which holds the files that its copy on the Hub should have."""

    id: str
    kind: Literal["dataset", "space"]
    folder: Path
    sdk: str | None = None
    """For a Space, this says how the Hub runs it, such as "gradio"."""
    only_adds: bool = False
    """If this is true, the files that the Hub has already are neither replaced nor removed."""
    notes: list[str] = field(default_factory=list)

    @property
    def files(self) -> dict[str, Path]:
        """Return the staged files by their names in the repo."""
        return {path.relative_to(self.folder).as_posix(): path for path in files_under(self.folder)}

    def write(self, name: str, text: str) -> None:
        """Stage a text file under this name."""
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text, "utf-8")

    def write_sums(self) -> None:
        """Stage the list of the hashes of all files that are staged so far."""
        self.write(SUMS, "".join(f"{file_sha256(path)}  {name}\n" for name, path in sorted(self.files.items())))


def synchronise(repo: Repo, *, dry_run: bool, private: bool, replace: bool) -> Record:
    """Upload what differs from the Hub's copy, creating the repo if needed, and return a record of what changed.

    A dry run asks nothing of the Hub. `replace` allows removing data, and changing files that nullrow did not publish.
    """
    remote = None
    if not dry_run:
        with hub.writing(repo.id):
            remote = hub.remote_files(repo.id, repo.kind)
    on_hub = remote or {}
    if repo.only_adds:
        added = {name: path for name, path in repo.files.items() if name not in on_hub}
        removed: list[str] = []
    else:
        added = {name: path for name, path in repo.files.items() if not hub.is_same(path, on_hub.get(name))}
        removed, foreign = _removed_and_foreign_files(repo, set(on_hub), set(added))
        if not replace:
            _refuse_losses(repo, removed, foreign, was_published=SUMS in on_hub)

    if dry_run:
        outcome = "not uploaded"
    elif not (added or removed):
        outcome = "unchanged"
    else:
        with hub.writing(repo.id):
            if remote is None:
                hub.client().create_repo(
                    repo.id, repo_type=repo.kind, private=private, space_sdk=repo.sdk, exist_ok=True
                )
            hub.commit(repo.id, repo.kind, added, removed, "Publish with nullrow")
        outcome = "created" if remote is None else "updated"
    return {
        "repo": repo.id,
        "type": repo.kind,
        "outcome": outcome,
        "files": sorted(added),
        "bytes": sum(path.stat().st_size for path in added.values()),
        "removed": removed,
        "notes": repo.notes,
    }


def _removed_and_foreign_files(repo: Repo, on_hub: set[str], added: set[str]) -> tuple[list[str], list[str]]:
    """Return the Hub's files that publishing removes, and those that it replaces although someone else wrote them."""
    if SUMS in on_hub:
        # A file that someone added to our repo stays.
        replaceable = _published_before(repo)
        removable = on_hub & replaceable
    else:
        # A repo that was never ours is taken over whole, or not at all.
        replaceable = _MADE_BY_THE_HUB
        removable = on_hub - replaceable
    return sorted(removable - repo.files.keys()), sorted((on_hub & added) - replaceable)


def _published_before(repo: Repo) -> set[str]:
    """Return the names of the files that nullrow last published to the repo, from the Hub's list of hashes."""
    folder, _ = hub.snapshot(repo.id, repo.kind, lambda files: [SUMS])
    return {SUMS, *(line.partition("  ")[2] for line in read_text(folder / SUMS).splitlines())}


def _refuse_losses(repo: Repo, removed: list[str], foreign: list[str], *, was_published: bool) -> None:
    """Raise an error if publishing would remove data, or would remove or replace someone else's files."""
    # Data must never vanish because fewer configs were at hand, nor a stranger's repo because it has our name.
    lost = [name for name in removed if name.startswith("data/") or not was_published]
    if lost:
        raise InputError(f"Publishing would remove {listing(lost, 3)} from {repo.id}. Pass --replace if you mean that.")
    if foreign:
        raise InputError(
            f"Publishing would replace {listing(foreign, 3)} in {repo.id}, which nullrow did not put there. Pass "
            "--replace if you mean that."
        )
