"""Opens a task by what the user typed: a built-in name, a folder or a Hub dataset id, each with `:CONFIG`."""

import os
from collections.abc import Sequence
from pathlib import Path

from nullrow import hub
from nullrow.errors import InputError, suggest
from nullrow.plugins import plugin_folders
from nullrow.tasks.building import built_in_task
from nullrow.tasks.folders import SPEC_FILE, data_file, read_spec, read_task
from nullrow.tasks.sources import Finder
from nullrow.tasks.spec import Spec, Task, choose_configs


def built_in_folders() -> dict[str, Path]:
    return plugin_folders("datasets_scripts")


def built_in_specs() -> list[Spec]:
    return [read_spec(folder / SPEC_FILE) for folder in built_in_folders().values()]


def open_task(task: str | os.PathLike[str], sources: Sequence[Path] = (), *, with_sequences: bool = True) -> Task:
    text = os.fspath(task)
    name, _, config = text.rpartition(":") if ":" in text and not Path(text).is_dir() else (text, "", "")
    built_in, folder = built_in_folders(), Path(name).expanduser()
    if name in built_in and isinstance(task, str):
        return built_in_task(built_in[name], config or None, Finder(sources, with_sequences=with_sequences))
    if name and folder.is_dir():
        return read_task(folder, config or None)
    if folder.is_file():
        raise InputError(
            f"{name} is a file, not a task. Use `nullrow audit` on it, or make it a task with `nullrow build`."
        )
    if name.count("/") != 1 or name.startswith((".", "/", "~")):
        raise InputError(f"There is no task or folder {name!r}. {suggest(name, built_in)}")
    return _from_hub(name, config or None)


def _from_hub(repo_id: str, wanted: str | None) -> Task:
    folder, commit = hub.snapshot(repo_id, "dataset", lambda files: [SPEC_FILE], marker=SPEC_FILE)
    if not (folder / SPEC_FILE).is_file():
        raise InputError(f"The dataset {repo_id} has no {SPEC_FILE}, so it is not a nullrow task. Check the id.")
    spec = read_spec(folder / SPEC_FILE)
    chosen = choose_configs(spec.name, wanted, list(spec.configs), spec.default_config)
    patterns = [data_file(name, "*") for name in chosen]
    return read_task(
        hub.snapshot(repo_id, "dataset", lambda files: patterns, revision=commit, marker=SPEC_FILE)[0], wanted
    )
