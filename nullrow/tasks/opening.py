"""This module opens the task that a user names: a built-in task, a folder, or a dataset on the Hub."""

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
    """Return the folder of each built-in task's builder, by the task's name."""
    return plugin_folders("datasets_scripts")


def built_in_specs() -> list[TaskSpec]:
    """Return the spec of each built-in task, without building it."""
    return [read_spec(folder / SPEC_FILE) for folder in built_in_folders().values()]


def name_and_config(text: str) -> tuple[str, str | None]:
    """Split `NAME:CONFIG` into its two parts. The path of an existing folder is never split."""
    if ":" not in text or is_folder(text):
        return text, None
    name, _, config = text.rpartition(":")
    return name, config or None


def open_task(task: str | os.PathLike[str], sources: Sequence[Path] = (), *, with_sequences: bool = True) -> Task:
    """Open a task by its built-in name, its folder or its Hub id, any of which may end in `:CONFIG`.

    `sources` are the files and folders given with `--from`. Without `with_sequences`, the large files that only a model
    needs, such as genomes, are left out.
    """
    name, config = name_and_config(os.fspath(task))
    built_in = built_in_folders()
    if name in built_in and isinstance(task, str):
        return built_in_task(built_in[name], config, SourceFinder(sources, with_sequences=with_sequences))
    if is_folder(name):
        return _open_folder(user_path(name), config, sources, with_sequences=with_sequences)
    if is_file(name):
        raise InputError(
            f"{name} is a file, not a task. Use `nullrow audit` on it, or make it a task with `nullrow build`."
        )
    if not hub.is_repo_id(name):
        raise InputError(f"There is no task or folder {name[:200]!r}. {suggest(name, built_in)}")
    return _open_folder(_download_task(name, config), config, sources, with_sequences=with_sequences)


def _download_task(repo_id: str, wanted: str | None) -> Path:
    """Download a task's spec and then the files of the wanted configs, both from one commit. Return their folder."""
    folder, commit = hub.snapshot(repo_id, "dataset", lambda files: [SPEC_FILE])
    if not (folder / SPEC_FILE).is_file():
        raise InputError(f"The dataset {repo_id} has no {SPEC_FILE}, so it is not a nullrow task. Check the id.")
    patterns = [SPEC_FILE, "README.md", *(data_file(name, "*") for name in chosen_spec(folder, wanted).configs)]
    folder, _ = hub.snapshot(repo_id, "dataset", lambda files: patterns, revision=commit)
    return folder


def _open_folder(folder: Path, wanted: str | None, sources: Sequence[Path], *, with_sequences: bool) -> Task:
    """Return the task in a folder. If it was published without data that is needed now, build it again."""
    spec = chosen_spec(folder, wanted)
    joins = {config.join for config in spec.configs.values()}
    lacks_rows = "needed" in joins
    can_add_sequences = "for_sequences" in joins and bool(sources) and with_sequences
    if lacks_rows or can_add_sequences:
        return _rebuild(spec, sources, with_sequences=with_sequences)
    return read_task(folder, spec)


def _rebuild(spec: TaskSpec, sources: Sequence[Path], *, with_sequences: bool) -> Task:
    """Build a published task with the built-in builder of the same name. None of the published folder's code runs."""
    plugin = built_in_folders().get(spec.name)
    if plugin is None or read_spec(plugin / SPEC_FILE).version != spec.version:
        raise InputError(
            f"This task must be joined by the builder of {spec.name}, version {spec.version}, which this nullrow "
            "lacks. Install the nullrow that published it."
        )
    task = built_in_task(plugin, ",".join(spec.configs), SourceFinder(sources, with_sequences=with_sequences))
    for name, built in task.spec.configs.items():
        used_hashes = {source.name: source.sha256 for source in built.sources}
        published = spec.configs[name].sources
        different = [source.name for source in published if used_hashes.get(source.name) != source.sha256]
        if different:
            note = (
                f"The published task was built with another {listing(different)} than yours, so its numbers can differ."
            )
            task.spec.configs[name] = built.model_copy(update={"official": False, "notes": [*built.notes, note]})
    return task
