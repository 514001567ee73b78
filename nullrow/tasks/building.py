"""Runs the builders in `datasets_scripts/`, and caches each config by the content of its sources.

A builder's folder holds `task.yaml`, `README.md` (the card's text) and `builder.py`, which defines
`recipe(finder) -> Recipe` and `build(config, files) -> Built`. `files` is keyed by `Source.name`.
"""

import hashlib
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.errors import InputError
from nullrow.files.writing import cache_folder
from nullrow.plugins import load_script
from nullrow.progress import tracked
from nullrow.sequences.splits import TEST
from nullrow.tasks.folders import SPEC_FILE, changed_files, read_spec, read_task, write_task
from nullrow.tasks.sources import Finder, Source, SourceFile
from nullrow.tasks.spec import ConfigSpec, SourceRecord, Spec, SuiteSpec, Task, choose_configs
from nullrow.version import __version__


@dataclass
class Recipe:
    configs: dict[str, list[Source]]
    suite: SuiteSpec | None = None


@dataclass
class Built:
    columns: dict[str, Any]
    """As docs/formats.md names them. Without `split`, every row is a test item."""
    resampling_unit: str
    notes: list[str] = field(default_factory=list)
    is_subset: bool = False

    def table(self) -> pa.Table:
        table = pa.table({name: pa.array(values, from_pandas=True) for name, values in self.columns.items()})
        return table if "split" in self.columns else table.append_column("split", pa.repeat(TEST, table.num_rows))


def row_ids(count: int) -> pa.Array:
    """For sources without ids: the row's number in its file, from 0."""
    return pc.utf8_replace_slice(pa.array(np.arange(count)).cast(pa.large_string()), 0, 0, "row_")


def built_in_task(plugin: Path, wanted: str | None, finder: Finder) -> Task:
    spec, builder = read_spec(plugin / SPEC_FILE), load_script(plugin / "builder.py")
    recipe: Recipe = builder.recipe(finder)
    finder.known = {source for sources in recipe.configs.values() for source in sources}
    chosen = choose_configs(spec.name, wanted, list(recipe.configs), spec.default_config)
    shared = set.intersection(*(set(recipe.configs[name]) for name in chosen))
    supplied = [
        name
        for name in chosen
        if all(source.optional or source in shared or finder.supplied(source) for source in recipe.configs[name])
    ]
    present = supplied if finder.places and supplied else chosen
    script = hashlib.sha256(b"".join((plugin / name).read_bytes() for name in ("builder.py", SPEC_FILE))).hexdigest()

    tasks = {}
    for name in tracked(present, f"Preparing {spec.name}"):
        found = [finder.supplied(source) if source.optional else finder.get(source) for source in recipe.configs[name]]
        files = {file.source.name: file for file in found if file}
        identity = repr([__version__, script, name, [(key, file.sha256, file.official) for key, file in files.items()]])
        folder = cache_folder("tasks", spec.name) / hashlib.sha256(identity.encode()).hexdigest()[:24]
        if not _is_intact(folder):
            _store(spec, name, builder.build(name, files), list(files.values()), folder, plugin)
        tasks[name] = read_task(folder, name)
    configs = {name: task.spec.configs[name] for name, task in tasks.items()}
    return Task(
        spec.model_copy(update={"configs": configs, "suite": recipe.suite if len(chosen) > 1 else None}),
        lambda name: tasks[name].load(name),
        [name for name in chosen if name not in present],
    )


def _is_intact(folder: Path) -> bool:
    try:
        configs = read_spec(folder / SPEC_FILE).configs
    except InputError:
        return False
    return bool(configs) and not any(changed_files(folder, name, config) for name, config in configs.items())


def _store(spec: Spec, name: str, built: Built, files: list[SourceFile], folder: Path, plugin: Path) -> None:
    sources = [SourceRecord(name=file.source.name, sha256=file.sha256, official=file.official) for file in files]
    official = all(source.official for source in sources)
    config = ConfigSpec(
        resampling_unit=built.resampling_unit,
        official=official,
        is_subset=built.is_subset,
        notes=built.notes,
        sources=sources,
    )
    task = Task(spec.model_copy(update={"configs": {name: config}}), lambda _: built.table())
    if folder.exists() and not _is_intact(folder):
        shutil.rmtree(folder, ignore_errors=True)
    try:
        write_task(task, folder, (plugin / "README.md").read_text("utf-8"))
    except InputError:
        if not _is_intact(folder):  # Another run may have finished the same build first.
            raise
