"""`publish`: stage every repo that was asked for, and only then upload any."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from nullrow.core.study import Record
from nullrow.errors import InputError, suggest
from nullrow.hub.publishing.code_repos import stage_metric, stage_space
from nullrow.hub.publishing.repos import RESULTS_NAME, Repo, check_namespace, synchronise
from nullrow.hub.publishing.task_repo import stage_task
from nullrow.hub.space.settings import USUAL_TASKS, require_open
from nullrow.io.writing import atomic_folder, free_folder
from nullrow.leaderboards.stores import CARD, FolderStore, require_shareable
from nullrow.paths import user_path
from nullrow.plugins import plugin_folders
from nullrow.report.report import REPORT_FILE

KINDS = ("task", "metric", "space", "result")


def publish(
    kind: str,
    names: Sequence[str],
    *,
    namespace: str,
    sources: Sequence[Path] = (),
    licence: str | None = None,
    dry_run: bool = False,
    private: bool = False,
    replace: bool = False,
    out: Path | None = None,
) -> list[Record]:
    if (kind := kind.removesuffix("s")) not in KINDS:
        raise InputError(f"There is nothing of the kind {kind!r} to publish. {suggest(kind, KINDS)}")
    check_namespace(namespace)
    for flag, value, needed in (("--from", sources, "task"), ("--licence", licence, "result")):
        if value and kind != needed:
            raise InputError(f"{flag} is for publishing a {needed}. Drop it.")
    if not names and kind in ("task", "result"):
        raise InputError(
            f"Name each {kind} to publish: {'as for `nullrow run`' if kind == 'task' else 'a folder that --out wrote'}."
        )
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "repos") if out is None else free_folder(out)
        with atomic_folder(root) as staged:
            repos = list(_staged(kind, list(dict.fromkeys(names)), namespace, sources, licence, staged))
        for repo in repos:
            repo.folder = root / repo.folder.name
        return [synchronise(repo, dry_run=dry_run, private=private, replace=replace) for repo in repos]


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
        require_open(names)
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
