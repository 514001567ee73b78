"""A staged repo, and the one commit that makes the Hub's equal to it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from nullrow.core.study import Record
from nullrow.errors import InputError, listing
from nullrow.io import hub
from nullrow.io.reading import file_sha256, read_text
from nullrow.tasks.sources import files_under

SUMS = "SHA256SUMS"
SPACE_NAME, RESULTS_NAME = "nullrow", "nullrow_results"
_MADE_BY_THE_HUB = {".gitattributes", "README.md", "index.html", "style.css"}


@dataclass
class Repo:
    id: str
    kind: Literal["dataset", "space"]
    folder: Path
    sdk: str | None = None
    only_adds: bool = False
    """Whatever the Hub has already is left as it is."""
    notes: list[str] = field(default_factory=list)

    @property
    def files(self) -> dict[str, Path]:
        return {path.relative_to(self.folder).as_posix(): path for path in files_under(self.folder)}

    def write(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text, "utf-8")

    def write_sums(self) -> None:
        self.write(SUMS, "".join(f"{file_sha256(path)}  {name}\n" for name, path in sorted(self.files.items())))


def _published_before(repo: Repo) -> set[str]:
    """The files that the repo's list of hashes names."""
    folder, _ = hub.snapshot(repo.id, repo.kind, lambda files: [SUMS])
    return {SUMS, *(line.partition("  ")[2] for line in read_text(folder / SUMS).splitlines())}


def synchronise(repo: Repo, *, dry_run: bool, private: bool, replace: bool) -> Record:
    """A dry run asks nothing of the Hub."""
    files, remote = repo.files, None
    if not dry_run:
        with hub.writing(repo.id):
            remote = hub.remote_files(repo.id, repo.kind)
    known = remote or {}
    others: list[str] = []
    if repo.only_adds:
        added = {name: path for name, path in files.items() if name not in known}
        removed = []
    else:
        added = {name: path for name, path in files.items() if not hub.is_same(path, known.get(name))}
        ours = _published_before(repo) if SUMS in known else _MADE_BY_THE_HUB
        # A file that someone added to our repo stays. A repo that was never ours is taken over whole, or not at all.
        removed = sorted((known.keys() & ours if SUMS in known else known.keys() - ours) - files.keys())
        others = sorted(known.keys() & added.keys() - ours)
    # Data must never vanish because fewer configs were at hand, nor a stranger's repo because it has our name.
    if (lost := [name for name in removed if name.startswith("data/") or SUMS not in known]) and not replace:
        raise InputError(f"Publishing would remove {listing(lost, 3)} from {repo.id}. Pass --replace if you mean that.")
    if others and not replace:
        raise InputError(
            f"Publishing would replace {listing(others, 3)} in {repo.id}, which nullrow did not put there. Pass "
            "--replace if you mean that."
        )
    if not dry_run and (added or removed):
        with hub.writing(repo.id):
            if remote is None:
                hub.client().create_repo(
                    repo.id, repo_type=repo.kind, private=private, space_sdk=repo.sdk, exist_ok=True
                )
            hub.commit(repo.id, repo.kind, added, removed, "Publish with nullrow")
    changed = "unchanged" if not (added or removed) else "created" if remote is None else "updated"
    return {
        "repo": repo.id,
        "type": repo.kind,
        "outcome": "not uploaded" if dry_run else changed,
        "files": sorted(added),
        "bytes": sum(path.stat().st_size for path in added.values()),
        "removed": removed,
        "notes": repo.notes,
    }
