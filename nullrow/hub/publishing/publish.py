"""`publish`: stage every repo that was asked for, and only then upload any."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nullrow.api.arguments import PathLike, paths, several
from nullrow.core.arguments import checks_arguments
from nullrow.core.study import Record
from nullrow.errors import InputError, listing, suggest
from nullrow.hub.publishing.code_repos import stage_metric, stage_space
from nullrow.hub.publishing.repos import RESULTS_NAME, Repo, synchronise
from nullrow.hub.publishing.task_repo import stage_task
from nullrow.hub.space.settings import USUAL_TASKS, require_redistributable
from nullrow.io.repo_names import check_namespace
from nullrow.io.writing import atomic_folder, require_empty_folder
from nullrow.leaderboards.stores import CARD, FolderStore, require_shareable
from nullrow.paths import user_path
from nullrow.plugins import plugin_folders
from nullrow.report.blocks import Medium, Paragraph, Remarks, Section
from nullrow.report.display import Displayable
from nullrow.report.folder import REPORT_FILE

SORTS_OF_REPO = ("task", "metric", "space", "result")


@dataclass(frozen=True, repr=False)
class Uploads(Displayable):
    """What `publish` did, or would do.

    Attributes
    ----------
    repos : list of dict
        For each repo: its id under `repo`, its `type`, the `outcome`, the `files` that were added with their `bytes`,
        the files that were `removed`, and `notes`.

    Examples
    --------
    >>> import nullrow
    >>> nullrow.publish("metric", "auroc", namespace="my-lab", dry_run=True).repos[0]["outcome"]
    'not uploaded'
    """

    repos: list[Record]

    def _sections(self, medium: Medium) -> list[Section]:
        sections = []
        for repo in self.repos:
            lines = []
            if repo["files"]:
                lines.append(("files", f"{listing(repo['files'], 12)} ({repo['bytes'] / 1e6:,.2f} MB)"))
            if repo["removed"]:
                lines.append(("removed", listing(repo["removed"])))
            lines += [("note", text) for text in repo["notes"]]
            heading = Paragraph(f"{repo['type']} {repo['repo']}: {repo['outcome']}", "heading")
            sections.append(Section("", [heading, Remarks(lines)]))
        return sections


@checks_arguments
def publish(
    kind: str,
    names: PathLike | Sequence[PathLike] = (),
    *,
    namespace: str,
    sources: PathLike | Sequence[PathLike] = (),
    licence: str | None = None,
    dry_run: bool = False,
    private: bool = False,
    replace: bool = False,
    out: PathLike | None = None,
) -> Uploads:
    """Upload tasks, metric modules, the Space or results to the Hugging Face Hub.

    Data that may not be redistributed are never uploaded. Every repo is prepared before the first upload starts.

    Parameters
    ----------
    kind : {"task", "metric", "space", "results"}
        What to publish.
    names : str, path or list of them, optional
        The tasks; the metric modules, by default all; the tasks that the Space offers; or the folders of reports.
    namespace : str
        Your user or organisation on the Hub.
    sources : path or list of paths, optional
        For tasks: folders that hold their source files, in place of downloads.
    licence : str, optional
        For results: the models' licence, in place of what their cards say.
    dry_run : bool, default False
        Whether only to list the files, without asking anything of the Hub.
    private : bool, default False
        Whether new repos are private.
    replace : bool, default False
        Whether data that a repo holds may be removed.
    out : path, optional
        A new folder in which to keep the repos' files.

    Returns
    -------
    Uploads
        What was added to and removed from each repo.

    Examples
    --------
    >>> import nullrow
    >>> nullrow.publish("metric", "auroc", namespace="my-lab", dry_run=True).repos[0]["repo"]
    'my-lab/nullrow_auroc'
    """
    kind = kind.removesuffix("s")
    if kind not in SORTS_OF_REPO:
        raise InputError(f"There is nothing of the kind {kind!r} to publish. {suggest(kind, SORTS_OF_REPO)}")
    check_namespace(namespace)
    wanted = list(dict.fromkeys(map(os.fspath, several(names))))
    if sources and kind != "task":
        raise InputError("--from is for publishing a task. Drop it.")
    if licence and kind != "result":
        raise InputError("--licence is for publishing a result. Drop it.")
    if not wanted and kind == "task":
        raise InputError("Name each task to publish, as for `nullrow run`.")
    if not wanted and kind == "result":
        raise InputError("Name each result to publish: a folder that --out wrote.")
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "repos") if out is None else require_empty_folder(out)
        with atomic_folder(root) as staged:
            repos = list(_staged(kind, wanted, namespace, paths(sources), licence, staged))
        for repo in repos:
            repo.folder = root / repo.folder.name
        return Uploads([synchronise(repo, dry_run=dry_run, private=private, replace=replace) for repo in repos])


def _staged(
    kind: str, names: list[str], namespace: str, sources: Sequence[Path], licence: str | None, root: Path
) -> Iterator[Repo]:
    if kind == "task":
        if len({name.rpartition(":")[0] or name for name in names}) < len(names):
            raise InputError("One repo holds all of a task's configs. Name the task once, as in TASK:A,B or TASK:all.")
        yield from (stage_task(name, namespace, sources, root) for name in names)
    elif kind == "metric":
        yield from (stage_metric(name, namespace, root) for name in names or plugin_folders("metrics"))
    elif kind == "space":
        require_redistributable(names)
        yield _results_repo([], namespace, None, root)
        yield stage_space(namespace, names or USUAL_TASKS, root)
    else:
        yield _results_repo(names, namespace, licence, root)


def _results_repo(folders: list[str], namespace: str, licence: str | None, root: Path) -> Repo:
    repo = Repo(f"{namespace}/{RESULTS_NAME}", "dataset", root / RESULTS_NAME, only_adds=True)
    repo.write("README.md", CARD)
    staged = FolderStore(repo.folder)
    for folder in folders:
        source = FolderStore(user_path(folder))
        if not (entries := source.entries()) or source.unreadable:
            raise InputError(
                next(
                    iter(source.unreadable.values()),
                    f"{folder} holds no {REPORT_FILE}. Name a folder that --out wrote.",
                )
            )
        for entry in entries:
            require_shareable(entry)
            entry.study()
            stated = {"licences": dict.fromkeys(entry.models, licence)} if licence else {}
            entry = staged.add(replace(entry, about=entry.about.model_copy(update=stated)))
            repo.notes += [f"{model}, licence {entry.facts(model)['licence']}: {entry.place}" for model in entry.models]
    return repo
