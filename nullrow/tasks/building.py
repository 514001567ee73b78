"""This module runs the builders in `datasets_scripts/`, and caches each config by the content of its source files.

A builder turns a data set's own files into a task. Its folder holds `task.yaml`, `README.md` (the text of the task's
card) and `builder.py`, which defines two functions:

- `recipe(finder) -> Recipe` lists the task's configs, and the source files that each one needs.
- `build(config, files) -> BuiltConfig` makes one config. `files` holds those files, each under its `Source.name`.

A builder that can take a user's own files (`--with ROLE=VALUE`) also defines `ROLES`, the names that it accepts, and
`build_own(given) -> BuiltConfig`, which is given a `UserFiles`.
"""

import hashlib
import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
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

# A task that is built from a user's own files takes these in place of what `task.yaml` says about the built-in data.
_BLANK_DESCRIPTION = {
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
    """Lists a task's configs and the source files of each. A builder's `recipe` function returns one."""

    configs: dict[str, list[Source]]
    """The source files of each config, by its name. They are found or downloaded before `build` is called."""
    suite: SuiteSpec | None = None
    """How the results are averaged into one number when several configs are run, if they are."""
    own: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The configs that are built from whatever files the user names with `--from`.

    Each has the suffixes of the files to take from a folder. `build` gets those files, each under its path.
    """


@dataclass
class BuiltConfig:
    """Holds the rows of one config, and what reports must say about them. A builder's `build` function returns one."""

    columns: dict[str, Any]
    """Each column's values, as a list or an array, under the names that docs/formats.md gives.

    Most kinds of task need `item_id` and `label`. Without a column `split`, every row is a test item.
    """
    resampling_unit: str
    """What reports call the things that the bootstrap draws, which the column `units` or `group` holds.

    Examples are "mutated position" and "exon". Without either column, it is "item".
    """
    notes: list[str] = field(default_factory=list)
    """Sentences about how the config was built, such as which rows were left out. Every report shows them."""
    is_subset: bool = False
    """Whether the items are part of a larger set. Its score files are then accepted, despite their extra ids."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The further keys that a config has in this kind of task, such as `pairs`."""
    primary_metric: str | None = None
    """If given, this replaces the task's primary metric."""
    genes: pa.Table | None = None
    """In a task of pairs, the table of the genes that the items point to."""
    redistributable: bool | None = None
    """False keeps this config's data from being published, even where the task's may be."""
    findings: list[StatedFinding] = field(default_factory=list)
    """The problems that the builder noticed in the source files. Every report repeats them."""

    def table(self) -> pa.Table:
        """Return the columns as one table, which always has the column `split`."""
        table = pa.table({name: column_of(values, name) for name, values in self.columns.items()})
        if "split" in self.columns:
            return table
        return table.append_column("split", pa.repeat(TEST, table.num_rows))


def row_ids(n_rows: int) -> pa.Array:
    """Return the ids `row_0`, `row_1` and so on, for a source whose rows have no ids."""
    numbers = pa.array(np.arange(n_rows)).cast(pa.large_string())
    return pc.utf8_replace_slice(numbers, start=0, stop=0, replacement="row_")


def distinct_names(names: Sequence[str]) -> list[str]:
    """Return the names, with a number added to each one that occurs more than once.

    >>> distinct_names("aba")
    ['a#1', 'b', 'a#2']
    """
    total_uses = Counter(names)
    uses_so_far: Counter[str] = Counter()
    distinct = []
    for name in names:
        uses_so_far[name] += 1
        distinct.append(f"{name}#{uses_so_far[name]}" if total_uses[name] > 1 else name)
    return distinct


def built_in_task(plugin: Path, wanted: str | None, finder: SourceFinder) -> Task:
    """Return the wanted configs of the task whose builder is in the folder `plugin`. Build those not yet cached."""
    spec = read_spec(plugin / SPEC_FILE)
    builder = load_script(plugin / "builder.py")
    recipe: Recipe = builder.recipe(finder)
    finder.known = {source for sources in recipe.configs.values() for source in sources}
    chosen = choose_configs(spec.name, wanted, [*recipe.configs, *recipe.own], spec.default_config)
    if any(name in recipe.own for name in chosen):
        return _task_from_named_files(spec, builder, recipe, chosen, finder.places)
    not_run = _configs_for_unused_files(spec.name, recipe, finder)
    available = _available_configs(recipe, chosen, finder)
    code_hash = _code_hash(plugin)

    tasks = {}
    for name in tracked(available, f"Preparing {spec.name}"):
        files = _source_files(recipe.configs[name], finder)
        folder = _config_cache_folder(spec.name, name, files, code_hash)
        task = cached_task(folder)
        if task is None:
            built = builder.build(name, files)
            task = _store_in_cache(_as_task(spec, name, built, list(files.values())), folder)
        tasks[name] = task
    configs = {name: task.spec.configs[name] for name, task in tasks.items()}
    return Task(
        spec.model_copy(update={"configs": configs, "suite": recipe.suite if len(chosen) > 1 else None}),
        load=lambda name: tasks[name].load(name),
        missing=[name for name in chosen if name not in available],
        genes=lambda name: tasks[name].genes(name),
        card=(plugin / "README.md").read_text("utf-8"),
        not_run=not_run,
    )


def _task_from_named_files(
    spec: TaskSpec, builder: ModuleType, recipe: Recipe, chosen: list[str], places: Sequence[Path]
) -> Task:
    """Build the chosen config of `Recipe.own` from the files that `--from` names. It is not cached."""
    config = next(name for name in chosen if name in recipe.own)
    suffixes = recipe.own[config]
    paths = files_ending(places, suffixes) if len(chosen) == 1 else []
    if not paths:
        raise InputError(
            f"{spec.name}:{config} runs alone, on your own files. Name one with --from, or a folder of files that "
            f"end in {listing(suffixes, 20)}."
        )
    files = {str(path): SourceFile.of(path) for path in paths}
    built = replace(builder.build(config, files), redistributable=False)
    return _as_task(spec.model_copy(update=_BLANK_DESCRIPTION), config, built, list(files.values()))


def _available_configs(recipe: Recipe, chosen: list[str], finder: SourceFinder) -> list[str]:
    """Return the chosen configs whose files are under `--from`. If none has its files there, return them all.

    A file that is optional, or that all the chosen configs share, need not be there.
    """
    shared = set.intersection(*(set(recipe.configs[name]) for name in chosen))
    supplied = [
        name
        for name in chosen
        if all(source.optional or source in shared or finder.supplied(source) for source in recipe.configs[name])
    ]
    return supplied if finder.places and supplied else chosen


def _source_files(sources: list[Source], finder: SourceFinder) -> dict[str, SourceFile]:
    """Find or download one config's source files, and return them and their companions by name."""
    found = []
    for source in sources:
        file = finder.supplied(source) if source.optional else finder.get(source)
        if file:
            found.append(file)
    companions = [companion for file in found for companion in file.companions()]
    return {file.source.name: file for file in (*found, *companions)}


def _config_cache_folder(task: str, config: str, files: dict[str, SourceFile], code_hash: str) -> Path:
    """Return the folder that caches a config. Its name changes with the source files and with the code."""
    file_hashes = [(name, file.sha256, file.official) for name, file in files.items()]
    identity = repr([__version__, code_hash, config, file_hashes])
    return cache_folder("tasks", task) / hashlib.sha256(identity.encode()).hexdigest()[:24]


def _configs_for_unused_files(task: str, recipe: Recipe, finder: SourceFinder) -> dict[str, str]:
    """Return each config of `Recipe.own` that would read files under `--from`, with a sentence that says so.

    Users must not take the results on the built-in data for results on their own files. So a file that was named
    by itself, and that the chosen configs would ignore, is refused.
    """
    reasons = {}
    for config, suffixes in recipe.own.items():
        supplied = [finder.supplied(source) for source in finder.known]
        source_paths = {file.path for file in supplied if file}
        unused = [path for path in files_ending(finder.places, suffixes) if path not in source_paths]
        named = [path for path in unused if path in finder.places]
        if named:
            raise InputError(f"{named[0]} is not one of this config's sources. To run on it, name {task}:{config}.")
        if unused:
            reasons[f"{task}:{config}"] = "It would read the files under --from, which these results do not use."
    return reasons


def _code_hash(plugin: Path) -> str:
    """Hash the builder and all of nullrow, as any change to the code can change a task, even within one version."""
    paths = [plugin / "builder.py", plugin / SPEC_FILE, *sorted(Path(__file__).parents[1].rglob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def _source_record(file: SourceFile) -> SourceRecord:
    archive = file.source.archive.name if file.member and file.source.archive else None
    return SourceRecord(name=file.source.name, sha256=file.sha256, official=file.official, archive=archive)


def _as_task(spec: TaskSpec, name: str, built: BuiltConfig, files: list[SourceFile]) -> Task:
    """Return a task whose only config is the one that was just built."""
    config = spec.columns.config(
        primary_metric=built.primary_metric,
        resampling_unit=built.resampling_unit,
        official=all(file.official for file in files),
        is_subset=built.is_subset,
        notes=built.notes,
        findings=built.findings,
        redistributable=built.redistributable,
        sources=[_source_record(file) for file in files],
        **built.settings,
    )
    return Task(
        spec.model_copy(update={"configs": {name: config}}), load=lambda _: built.table(), genes=lambda _: built.genes
    )


@dataclass
class UserFiles:
    """Holds what a user passed with `--with ROLE=VALUE`. A role says what a value is for, such as `genes`."""

    values: dict[str, list[str]]
    """The values that were given for each role, in their order."""
    used: list[SourceFile] = field(default_factory=list)
    """The files that the builder has asked for so far. The task records them as its sources."""

    def files(self, role: str, *, required: bool = False, suffixes: tuple[str, ...] = ()) -> list[SourceFile]:
        """Return all the files given for a role. With `suffixes`, a folder stands for its files that have one."""
        if required and role not in self.values:
            raise InputError(f"This task needs --with {role}=FILE. `nullrow tasks TASK` describes its files.")
        paths = [user_path(value) for value in self.values.get(role, [])]
        if suffixes:
            paths = files_ending(paths, suffixes)
        files = [SourceFile.of(path) for path in paths]
        self.used += files
        return files

    def text(self, role: str) -> str | None:
        """Return the one value given for a role, or None if there is none."""
        self._refuse_repeated(role)
        values = self.values.get(role)
        return values[0] if values else None

    def file(self, role: str, *, required: bool = False) -> SourceFile | None:
        """Return the one file given for a role, or None if there is none."""
        self._refuse_repeated(role)
        files = self.files(role, required=required)
        return files[0] if files else None

    def _refuse_repeated(self, role: str) -> None:
        if len(self.values.get(role, [])) > 1:
            raise InputError(f"--with {role} is given {len(self.values[role])} times. Give it once.")


def own_task(plugin: Path, inputs: Sequence[str], **about: Any) -> Task:
    """Run a built-in builder on a user's own files, and return the task.

    Each of `inputs` is a `ROLE=VALUE`. `about` holds keys of the task's spec, such as its name and licence.
    """
    spec = read_spec(plugin / SPEC_FILE)
    builder = load_script(plugin / "builder.py")
    if not hasattr(builder, "ROLES"):
        raise InputError(f"{spec.name} is built from its own sources only. Drop --with.")
    given = UserFiles({})
    for text in inputs:
        role, _, value = text.partition("=")
        if role not in builder.ROLES or not value:
            raise InputError(
                f"--with takes ROLE=VALUE with one of this task's roles, not {text!r}. {suggest(role, builder.ROLES)}"
            )
        given.values.setdefault(role, []).append(value)
    built = builder.build_own(given)
    return _as_task(spec.model_copy(update=_BLANK_DESCRIPTION | about), "default", built, given.used)


def _store_in_cache(task: Task, folder: Path) -> Task:
    """Write a task into its cache folder, in place of a damaged copy, and return it as it is read from there."""
    if folder.exists() and not cached_task(folder):
        shutil.rmtree(folder, ignore_errors=True)
    try:
        write_task(task, folder, card_text="")
    except InputError:
        if not cached_task(folder):  # Another run may have finished the same build first.
            raise
    stored = cached_task(folder)
    if stored is None:
        raise InputError(f"{folder} changed as soon as it was written. Check the disk, or move NULLROW_CACHE.")
    return stored
