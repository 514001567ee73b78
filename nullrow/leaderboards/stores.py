"""This module keeps results in a *store*, which is a folder, or a dataset repo on the Hub with the same layout.

A result is written whole, and never changed.
"""

import os
import shutil
import tempfile
import threading
import time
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
_COMMIT_ATTEMPTS = 3


def write_result(result: StoredResult, folder: Path) -> None:
    """Copy a result into a new folder, with its `entry.json` and, for non-commercial models, a `LICENSE`.

    Only the report's own files are copied, whatever else lies beside them.
    """
    with atomic_folder(folder) as scratch:
        for name in (*result.report["receipt"]["outputs"].get("files", ()), REPORT_FILE):
            source = result.folder / Path(name).name
            if not source.is_file():
                raise InputError(f"{result.folder} lacks {name}. Run `nullrow verify {result.folder}`.")
            shutil.copyfile(source, scratch / source.name)
        (scratch / ENTRY_FILE).write_text(result.about.model_dump_json(indent=1) + "\n", "utf-8")
        licences = {model: result.facts(model)["licence"] for model in result.models}
        terms = [f"{model}: {licence}\n" for model, licence in licences.items() if is_non_commercial(licence)]
        if terms:
            heading = "These scores are for non-commercial use, under their model's licence.\n\n"
            (scratch / "LICENSE").write_text(heading + "".join(terms), "utf-8")


def require_shareable(result: StoredResult) -> None:
    """Refuse a result whose labels may not be uploaded to the Hub."""
    if reason := why_report_is_withheld(result.report):
        raise InputError(
            f"{result.folder} cannot be uploaded, as its items hold the labels and {reason}. Keep it in a folder: "
            "`nullrow leaderboard` reads that too."
        )


class FolderStore:
    """This store keeps results in a local folder. Several threads may share it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.unreadable: dict[Path, str] = {}
        """This gives the reason for each folder with a report that `entries` last had to leave out."""
        self._lock = threading.RLock()
        self._results: dict[Path, StoredResult] = {}

    def entries(self) -> list[StoredResult]:
        """Return every readable result under the folder, at any depth. Each is read only once."""
        with self._lock:
            folders = [path.parent for path in files_under(self.folder) if path.name == REPORT_FILE]
            self.unreadable = {}
            for folder in folders:
                if folder in self._results:
                    continue
                try:
                    self._results[folder] = StoredResult.read(folder)
                except InputError as error:
                    self.unreadable[folder] = str(error)
            return [self._results[folder] for folder in folders if folder in self._results]

    def add(self, result: StoredResult) -> StoredResult:
        """Store a result unless it is there already, and return the stored copy."""
        with self._lock:
            folder = self.folder / result.place
            if not (folder / REPORT_FILE).is_file():
                self._write(result, folder)
            return StoredResult.read(folder)

    def _write(self, result: StoredResult, folder: Path) -> None:
        if not (self.folder / "README.md").exists():
            with atomic_file(self.folder / "README.md") as path:
                path.write_text(CARD, "utf-8")
        try:
            write_result(result, folder)
        except InputError:
            if not (folder / REPORT_FILE).is_file():  # Another process may have stored the same result first.
                raise


class HubStore(FolderStore):
    """This store keeps results in a dataset repo, and reads them from a local copy that is fetched once.

    A result counts as stored only after its commit to the Hub.
    """

    def __init__(self, repo_id: str) -> None:
        self.repo_id = repo_id
        self._copy = tempfile.TemporaryDirectory(prefix="nullrow-results-")
        snapshot, _ = hub.snapshot(repo_id, "dataset", lambda files: ["README.md", "results*/*"])
        if snapshot.is_dir():
            shutil.copytree(snapshot, self._copy.name, dirs_exist_ok=True)
        super().__init__(Path(self._copy.name))

    def _write(self, result: StoredResult, folder: Path) -> None:
        require_shareable(result)
        with tempfile.TemporaryDirectory() as scratch:
            staged = Path(scratch, "entry")
            write_result(result, staged)
            files = {f"{result.place}/{path.name}": path for path in staged.iterdir()}
            self._commit(files, f"Add the result {result.id}")
        write_result(result, folder)

    def _commit(self, files: dict[str, Path], message: str) -> None:
        """Commit files to the Hub. After a failure, wait a little and try again, a few times."""
        for attempt in range(1, _COMMIT_ATTEMPTS + 1):
            try:
                with hub.writing(self.repo_id):
                    hub.commit(self.repo_id, "dataset", files, (), message)
                return
            except InputError:
                if attempt == _COMMIT_ATTEMPTS:
                    raise
            time.sleep(attempt)


def open_store(place: str) -> FolderStore:
    """Return the store in a folder or, if no such folder exists, in the dataset with this Hub id."""
    folder = user_path(place)
    if folder.is_dir():
        return FolderStore(folder)
    if not hub.is_repo_id(place) or folder.exists():
        raise InputError(f"{place} is neither a folder nor a dataset's Hub id. Name a folder that --out wrote.")
    return HubStore(place)


def usual_store() -> Path:
    """Return the folder where a local Space keeps its results. It is not in the cache, which may be deleted."""
    data_home = os.environ.get("XDG_DATA_HOME") or "~/.local/share"
    return user_path(os.environ.get("NULLROW_RESULTS") or f"{data_home}/nullrow/results")
