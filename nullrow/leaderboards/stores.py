"""Where results are kept: a folder, or a dataset repo of that layout. An entry is written whole, and never changed."""

import os
import shutil
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from nullrow.errors import InputError
from nullrow.io import hub
from nullrow.io.writing import atomic_file, atomic_folder
from nullrow.leaderboards.results import ENTRY_FILE, FORMAT, StoredResult, is_non_commercial
from nullrow.paths import user_path
from nullrow.report.folder import REPORT_FILE
from nullrow.tasks.sharing import why_report_is_withheld
from nullrow.tasks.sources import files_under

CARD = f"""---
pretty_name: nullrow results
tags: [biology, nullrow, leaderboard]
viewer: false
nullrow_format: {FORMAT}
---

# nullrow results

Each folder is one run's report, with every scorer's score for each item. `nullrow leaderboard REPO` computes the tables
from those scores. The labels in them are their task's, under that task's licence.

`results/` holds the scores of models whose licence is open or not stated. `results_nc/` holds those of non-commercial
models: each of its folders is under its model's licence, which its `LICENSE` names.
"""
_ATTEMPTS = 3


def write_entry(entry: StoredResult, folder: Path) -> None:
    """Only the report's own files are taken, whatever else lies beside them."""
    with atomic_folder(folder) as scratch:
        for name in (*entry.report["receipt"]["outputs"].get("files", ()), REPORT_FILE):
            if not (source := entry.folder / Path(name).name).is_file():
                raise InputError(f"{entry.folder} lacks {name}. Run `nullrow verify {entry.folder}`.")
            shutil.copyfile(source, scratch / source.name)
        (scratch / ENTRY_FILE).write_text(entry.about.model_dump_json(indent=1) + "\n", "utf-8")
        licences = {model: entry.facts(model)["licence"] for model in entry.models}
        if terms := [f"{model}: {each}\n" for model, each in licences.items() if is_non_commercial(each)]:
            heading = "These scores are for non-commercial use, under their model's licence.\n\n"
            (scratch / "LICENSE").write_text(heading + "".join(terms), "utf-8")


def require_shareable(entry: StoredResult) -> None:
    if reason := why_report_is_withheld(entry.report):
        raise InputError(
            f"{entry.folder} cannot be uploaded, as its items hold the labels and {reason}. Keep it in a folder: "
            "`nullrow leaderboard` reads that too."
        )


class FolderStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock, self._known = threading.RLock(), dict[Path, StoredResult]()
        self.unreadable: dict[Path, str] = {}
        """Folders that hold a report that cannot be listed, and why."""

    def entries(self) -> list[StoredResult]:
        with self._lock:
            folders = [path.parent for path in files_under(self.folder) if path.name == REPORT_FILE]
            self.unreadable = {}
            for folder in (folder for folder in folders if folder not in self._known):
                try:
                    self._known[folder] = StoredResult.read(folder)
                except InputError as error:
                    self.unreadable[folder] = str(error)
            return [self._known[folder] for folder in folders if folder in self._known]

    def add(self, entry: StoredResult) -> StoredResult:
        with self._lock:
            folder = self.folder / entry.place
            if not (folder / REPORT_FILE).is_file():
                self._keep(entry, folder)
            return StoredResult.read(folder)

    def _keep(self, entry: StoredResult, folder: Path) -> None:
        if not (self.folder / "README.md").exists():
            with atomic_file(self.folder / "README.md") as path:
                path.write_text(CARD, "utf-8")
        try:
            write_entry(entry, folder)
        except InputError:
            if not (folder / REPORT_FILE).is_file():  # Another process may have stored the same result first.
                raise


class HubStore(FolderStore):
    """Reads from a copy that is fetched once. A result counts as stored only after its commit."""

    def __init__(self, repo_id: str) -> None:
        self.repo_id, self._copy = repo_id, tempfile.TemporaryDirectory(prefix="nullrow-results-")
        snapshot, _ = hub.snapshot(repo_id, "dataset", lambda files: ["README.md", "results*/*"])
        if snapshot.is_dir():
            shutil.copytree(snapshot, self._copy.name, dirs_exist_ok=True)
        super().__init__(Path(self._copy.name))

    def _keep(self, entry: StoredResult, folder: Path) -> None:
        require_shareable(entry)
        with tempfile.TemporaryDirectory() as scratch:
            write_entry(entry, Path(scratch, "entry"))
            added = {f"{entry.place}/{path.name}": path for path in Path(scratch, "entry").iterdir()}
            for attempt in range(1, _ATTEMPTS + 1):
                with suppress(*[InputError] * (attempt < _ATTEMPTS)), hub.writing(self.repo_id):
                    hub.commit(self.repo_id, "dataset", added, (), f"Add the result {entry.id}")
                    break
                time.sleep(attempt)
        write_entry(entry, folder)


def open_store(place: str) -> FolderStore:
    """A folder, or a dataset's Hub id."""
    if (folder := user_path(place)).is_dir():
        return FolderStore(folder)
    if not hub.is_repo_id(place) or folder.exists():
        raise InputError(f"{place} is neither a folder nor a dataset's Hub id. Name a folder that --out wrote.")
    return HubStore(place)


def usual_store() -> Path:
    """Return the folder where a local Space keeps its results. It is not in the cache, which may be deleted."""
    data = os.environ.get("XDG_DATA_HOME") or "~/.local/share"
    return user_path(os.environ.get("NULLROW_RESULTS") or f"{data}/nullrow/results")
