"""Opens a task by what the user typed: a built-in name, a folder or a Hub dataset id, each with `:CONFIG`."""

import os
from collections.abc import Sequence
from pathlib import Path

from nullrow.errors import InputError, listing, suggest
from nullrow.io import hub
from nullrow.paths import is_file, is_folder, user_path
from nullrow.plugins import plugin_folders
from nullrow.tasks.building import built_in_task
from nullrow.tasks.folders import SPEC_FILE, chosen_spec, data_file, read_spec, read_task
from nullrow.tasks.sources import SourceFinder
from nullrow.tasks.spec import Task, TaskSpec


def built_in_folders() -> dict[str, Path]:
    return plugin_folders("datasets_scripts")


def built_in_specs() -> list[TaskSpec]:
    return [read_spec(folder / SPEC_FILE) for folder in built_in_folders().values()]


def name_and_config(text: str) -> tuple[str, str | None]:
    name, _, config = text.rpartition(":") if ":" in text and not is_folder(text) else (text, "", "")
    return name, config or None


def open_task(task: str | os.PathLike[str], sources: Sequence[Path] = (), *, with_sequences: bool = True) -> Task:
    name, config = name_and_config(os.fspath(task))
    built_in = built_in_folders()
    if name in built_in and isinstance(task, str):
        return built_in_task(built_in[name], config, SourceFinder(sources, with_sequences=with_sequences))
    if is_folder(name):
        return _joined(user_path(name), config, sources, with_sequences)
    if is_file(name):
        raise InputError(
            f"{name} is a file, not a task. Use `nullrow audit` on it, or make it a task with `nullrow build`."
        )
    if not hub.is_repo_id(name):
        raise InputError(f"There is no task or folder {name[:200]!r}. {suggest(name, built_in)}")
    return _joined(_from_hub(name, config), config, sources, with_sequences)


def _from_hub(repo_id: str, wanted: str | None) -> Path:
    folder, commit = hub.snapshot(repo_id, "dataset", lambda files: [SPEC_FILE])
    if not (folder / SPEC_FILE).is_file():
        raise InputError(f"The dataset {repo_id} has no {SPEC_FILE}, so it is not a nullrow task. Check the id.")
    patterns = [SPEC_FILE, "README.md", *(data_file(name, "*") for name in chosen_spec(folder, wanted).configs)]
    return hub.snapshot(repo_id, "dataset", lambda files: patterns, revision=commit)[0]


def _joined(folder: Path, wanted: str | None, sources: Sequence[Path], with_sequences: bool) -> Task:
    """What a published task lacks is built by our own builder of that name. None of the folder's code runs."""
    spec = chosen_spec(folder, wanted)
    joins = {config.join for config in spec.configs.values()}
    if not ("needed" in joins or ("for_sequences" in joins and sources and with_sequences)):
        return read_task(folder, spec)
    plugin = built_in_folders().get(spec.name)
    if plugin is None or read_spec(plugin / SPEC_FILE).version != spec.version:
        raise InputError(
            f"This task must be joined by the builder of {spec.name}, version {spec.version}, which this nullrow "
            "lacks. Install the nullrow that published it."
        )
    task = built_in_task(plugin, ",".join(spec.configs), SourceFinder(sources, with_sequences=with_sequences))
    for name, built in task.spec.configs.items():
        used = {source.name: source.sha256 for source in built.sources}
        if other := [each.name for each in spec.configs[name].sources if used.get(each.name) != each.sha256]:
            note = f"The published task was built with another {listing(other)} than yours, so its numbers can differ."
            task.spec.configs[name] = built.model_copy(update={"official": False, "notes": [*built.notes, note]})
    return task
