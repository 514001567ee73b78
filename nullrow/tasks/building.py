"""Runs the builders in `datasets_scripts/`, and caches each config by the content of its sources.

A builder's folder holds `task.yaml`, `README.md` (the card's text) and `builder.py`, which defines
`recipe(finder) -> Recipe` and `build(config, files) -> BuiltConfig`. `files` is keyed by `Source.name`.
One that can take a user's own files also defines their `ROLES`, and `build_own(given) -> BuiltConfig`.
"""

import hashlib
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.bio.splits import TEST
from nullrow.errors import InputError, listing, suggest
from nullrow.io.tables import column_of
from nullrow.paths import cache_folder, user_path
from nullrow.plugins import load_script
from nullrow.progress import tracked
from nullrow.tasks.folders import SPEC_FILE, cached_task, read_spec, write_task
from nullrow.tasks.sources import Source, SourceFile, SourceFinder, files_ending
from nullrow.tasks.spec import SourceRecord, StatedFinding, SuiteSpec, Task, TaskSpec, choose_configs
from nullrow.version import __version__

_UNSTATED = {
    "title": "",
    "size": "",
    "licence": "not stated",
    "citation": "",
    "redistributable": False,
    "default_config": None,
    "ids_may_be_shared": False,
    "credits": [],
}


@dataclass
class Recipe:
    configs: dict[str, list[Source]]
    suite: SuiteSpec | None = None
    own: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Configs that are built from whatever `--from` names, with the suffixes of the files to take from a folder."""


@dataclass
class BuiltConfig:
    columns: dict[str, Any]
    """As docs/formats.md names them. Without `split`, every row is a test item."""
    resampling_unit: str
    notes: list[str] = field(default_factory=list)
    is_subset: bool = False
    settings: dict[str, Any] = field(default_factory=dict)
    """The further keys that a config has in this kind of task, such as `pairs`."""
    primary_metric: str | None = None
    genes: pa.Table | None = None
    redistributable: bool | None = None
    findings: list[StatedFinding] = field(default_factory=list)

    def table(self) -> pa.Table:
        table = pa.table({name: column_of(values, name) for name, values in self.columns.items()})
        return table if "split" in self.columns else table.append_column("split", pa.repeat(TEST, table.num_rows))


def row_ids(n_rows: int) -> pa.Array:
    """For sources without ids: the row's number in its file, from 0."""
    return pc.utf8_replace_slice(pa.array(np.arange(n_rows)).cast(pa.large_string()), 0, 0, "row_")


def distinct_names(names: Sequence[str]) -> list[str]:
    """
    >>> distinct_names("aba")
    ['a#1', 'b', 'a#2']
    """
    uses, counters = Counter(names), defaultdict[str, Iterator[int]](lambda: count(1))
    return [f"{name}#{next(counters[name])}" if uses[name] > 1 else name for name in names]


def built_in_task(plugin: Path, wanted: str | None, finder: SourceFinder) -> Task:
    spec, builder = read_spec(plugin / SPEC_FILE), load_script(plugin / "builder.py")
    recipe: Recipe = builder.recipe(finder)
    finder.known = {source for sources in recipe.configs.values() for source in sources}
    chosen = choose_configs(spec.name, wanted, [*recipe.configs, *recipe.own], spec.default_config)
    if own := [name for name in chosen if name in recipe.own]:
        if len(chosen) > 1 or not (paths := files_ending(finder.places, recipe.own[own[0]])):
            raise InputError(
                f"{spec.name}:{own[0]} runs alone, on your own files. Name one with --from, or a folder of files that "
                f"end in {listing(recipe.own[own[0]], 20)}."
            )
        files = {str(path): SourceFile.of(path) for path in paths}
        built = replace(builder.build(own[0], files), redistributable=False)
        return _as_task(spec.model_copy(update=_UNSTATED), own[0], built, list(files.values()))
    passed_over = dict(_unused_files(spec.name, recipe, finder))
    shared = set.intersection(*(set(recipe.configs[name]) for name in chosen))
    supplied = [
        name
        for name in chosen
        if all(source.optional or source in shared or finder.supplied(source) for source in recipe.configs[name])
    ]
    present = supplied if finder.places and supplied else chosen
    script = _code_hash(plugin)

    tasks = {}
    for name in tracked(present, f"Preparing {spec.name}"):
        found = [finder.supplied(source) if source.optional else finder.get(source) for source in recipe.configs[name]]
        files = {file.source.name: file for file in found if file}
        files |= {each.source.name: each for file in found if file for each in file.companions()}
        identity = repr([__version__, script, name, [(key, file.sha256, file.official) for key, file in files.items()]])
        folder = cache_folder("tasks", spec.name) / hashlib.sha256(identity.encode()).hexdigest()[:24]
        tasks[name] = cached_task(folder) or _stored(
            _as_task(spec, name, builder.build(name, files), list(files.values())), folder
        )
    configs = {name: task.spec.configs[name] for name, task in tasks.items()}
    return Task(
        spec.model_copy(update={"configs": configs, "suite": recipe.suite if len(chosen) > 1 else None}),
        lambda name: tasks[name].load(name),
        [name for name in chosen if name not in present],
        lambda name: tasks[name].genes(name),
        (plugin / "README.md").read_text("utf-8"),
        passed_over,
    )


def _unused_files(task: str, recipe: Recipe, finder: SourceFinder) -> Iterator[tuple[str, str]]:
    """A user who names files for another config must not take the usual one's numbers for theirs."""
    for config, suffixes in recipe.own.items():
        ours = {file.path for source in finder.known if (file := finder.supplied(source))}
        if theirs := [path for path in files_ending(finder.places, suffixes) if path not in ours]:
            if named := [path for path in theirs if path in finder.places]:
                raise InputError(f"{named[0]} is none of this config's sources. To run on it, name {task}:{config}.")
            yield f"{task}:{config}", "It would read the files under --from, which these results do not."


def _code_hash(plugin: Path) -> str:
    """Any change to the code can change a task, even between two commits of one version."""
    paths = [plugin / "builder.py", plugin / SPEC_FILE, *sorted(Path(__file__).parents[1].rglob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def _record(file: SourceFile) -> SourceRecord:
    archive = file.source.archive.name if file.member and file.source.archive else None
    return SourceRecord(name=file.source.name, sha256=file.sha256, official=file.official, archive=archive)


def _as_task(spec: TaskSpec, name: str, built: BuiltConfig, files: list[SourceFile]) -> Task:
    config = spec.columns.config(
        primary_metric=built.primary_metric,
        resampling_unit=built.resampling_unit,
        official=all(file.official for file in files),
        is_subset=built.is_subset,
        notes=built.notes,
        findings=built.findings,
        redistributable=built.redistributable,
        sources=list(map(_record, files)),
        **built.settings,
    )
    return Task(
        spec.model_copy(update={"configs": {name: config}}), lambda _: built.table(), genes=lambda _: built.genes
    )


@dataclass
class UserFiles:
    """What a user passed with `--with ROLE=VALUE`."""

    values: dict[str, list[str]]
    used: list[SourceFile] = field(default_factory=list)

    def files(self, role: str, *, required: bool = False, suffixes: tuple[str, ...] = ()) -> list[SourceFile]:
        """With `suffixes`, a folder stands for its files that end so."""
        if required and role not in self.values:
            raise InputError(f"This task needs --with {role}=FILE. `nullrow tasks TASK` describes its files.")
        places = [user_path(value) for value in self.values.get(role, [])]
        files = [SourceFile.of(path) for path in (files_ending(places, suffixes) if suffixes else places)]
        self.used += files
        return files

    def text(self, role: str) -> str | None:
        if len(self.values.get(role, [])) > 1:
            raise InputError(f"--with {role} is given {len(self.values[role])} times. Give it once.")
        return next(iter(self.values.get(role, [])), None)

    def file(self, role: str, *, required: bool = False) -> SourceFile | None:
        self.text(role)
        return next(iter(self.files(role, required=required)), None)


def own_task(plugin: Path, inputs: Sequence[str], **about: Any) -> Task:
    """A built-in builder, run on a user's own files."""
    spec, builder = read_spec(plugin / SPEC_FILE), load_script(plugin / "builder.py")
    if not hasattr(builder, "ROLES"):
        raise InputError(f"{spec.name} is built from its own sources only. Drop --with.")
    given = UserFiles({})
    for role, _, value in (text.partition("=") for text in inputs):
        if role not in builder.ROLES or not value:
            raise InputError(f"--with takes ROLE=VALUE, and {role!r} is none. {suggest(role, builder.ROLES)}")
        given.values.setdefault(role, []).append(value)
    built = builder.build_own(given)
    return _as_task(spec.model_copy(update=_UNSTATED | about), "default", built, given.used)


def _stored(task: Task, folder: Path) -> Task:
    if folder.exists() and not cached_task(folder):
        shutil.rmtree(folder, ignore_errors=True)
    try:
        write_task(task, folder, "")
    except InputError:
        if not cached_task(folder):  # Another run may have finished the same build first.
            raise
    if (stored := cached_task(folder)) is None:
        raise InputError(f"{folder} changed as soon as it was written. Check the disk, or move NULLROW_CACHE.")
    return stored
