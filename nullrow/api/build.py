"""`build`: write a task folder, from a built-in builder or from a user's own table."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nullrow.analysis.supervision import LEAK_IDENTITY
from nullrow.api.evaluation import PathLike, paths, several
from nullrow.bio.letters import Molecule, wild_type_from
from nullrow.core.study import check_options
from nullrow.errors import InputError, suggest
from nullrow.io.hub import is_repo_id
from nullrow.io.reading import content_sha256
from nullrow.io.tables import are_distinct, read_table, split_sheet
from nullrow.io.writing import free_folder
from nullrow.paths import is_file, is_folder
from nullrow.tasks.breakdowns import Breakdown
from nullrow.tasks.building import own_task
from nullrow.tasks.folders import write_task
from nullrow.tasks.groups import GroupKeys
from nullrow.tasks.labels import LabelRule
from nullrow.tasks.opening import built_in_folders, name_and_config, open_task
from nullrow.tasks.shortcuts import shortcuts_for
from nullrow.tasks.spec import SourceRecord, Task
from nullrow.tasks.task_input import TaskInput
from nullrow.tasks.user_tables import ColumnRoles, add_split, distinct_items, read_rows

DEFAULT_TEST_SHARE, DEFAULT_VALIDATION_SHARE = 0.2, 0.1


def build(
    source: str,
    *,
    out: PathLike | None = None,
    sources: Sequence[PathLike] = (),
    inputs: Sequence[str] = (),
    **own: Any,
) -> Task:
    """`own` holds the options for a user's table."""
    if source.partition(":")[0] in built_in_folders() and not is_file(source):
        about: dict[str, Any] = {key: own.pop(key) for key in ("name", "licence", "citation") if inputs and key in own}
        if idle := [name for name, value in own.items() if value]:
            raise InputError(f"--{idle[0].replace('_', '-')} is for your own table, and {source} is built in. Drop it.")
        return _build_from_inputs(source, out, inputs, about) if inputs else _build_named(source, out, sources)
    if inputs:
        raise InputError(
            f"--with is for a built-in builder, and {source!r} is none. {suggest(source, built_in_folders())}"
        )
    if "label" not in own and out is not None and _is_stored_task(source):
        return _build_named(source, out, sources)
    if not split_sheet(source)[0].exists():
        raise InputError(f"There is no file or built-in task {source!r}. {suggest(source, built_in_folders())}")
    if "label" not in own or out is None:
        raise InputError(f"To make a task of {source}, name its label column with --label and a new folder with --out.")
    return _build_own(source, out, **own)


def _is_stored_task(source: str) -> bool:
    """A task's folder, or a Hub id. What has a suffix is more likely a mistyped table."""
    name = name_and_config(source)[0]
    return is_folder(name) or (is_repo_id(name) and not Path(name).suffix and not is_file(name))


def _build_named(task: str, out: PathLike | None, sources: Sequence[PathLike]) -> Task:
    """Without `out`, the task is built into the cache."""
    folder = None if out is None else free_folder(out)
    opened = open_task(task, paths(sources))
    if folder:
        opened.spec = write_task(opened, folder, opened.card)
    return opened


def _build_from_inputs(task: str, out: PathLike | None, inputs: Sequence[str], about: dict[str, Any]) -> Task:
    if out is None or ":" in task:
        raise InputError(
            "A task from your own files has no config, and needs a folder. Give its name alone, and --out."
        )
    folder = free_folder(out)
    about = {"name": _name_of(folder), "redistributable": "licence" in about} | about
    built = own_task(built_in_folders()[task], inputs, **about)
    built.spec = write_task(
        built, folder, _card(built, ", ".join(each.name for each in built.spec.configs["default"].sources))
    )
    return built


def _name_of(folder: Path) -> str:
    return re.sub(r"[^\w.-]+", "_", folder.name)


def _build_own(
    table: str,
    out: PathLike,
    *,
    label: str,
    id: str | None = None,
    group: str | Sequence[str] = (),
    group_keys: GroupKeys = "auto",
    sequence: str | None = None,
    mutant: str | None = None,
    wild_type: PathLike | None = None,
    molecule: Molecule | None = None,
    split: str | None = None,
    positive: LabelRule | None = None,
    negative: LabelRule | None = None,
    decimal: str | None = None,
    by: str | Sequence[str] = (),
    hold: str | Sequence[str] = (),
    primary: str | None = None,
    capacity: int | None = None,
    test_share: float | None = None,
    validation_share: float | None = None,
    identity: float | None = None,
    seed: int = 0,
    name: str | None = None,
    licence: str | None = None,
    citation: str = "",
    higher_is_damage: bool = False,
) -> Task:
    folder = free_folder(out)
    check_options(capacity=capacity, seed=seed)
    wild = wild_type_from(wild_type) if wild_type else None
    if mutant and not (wild or sequence):
        raise InputError("A model needs the sequence that the mutants belong to. Give it with --wild-type.")
    layout = ColumnRoles(
        label, id, several(group), sequence, mutant, split, several(by), positive, wild, molecule, negative
    )
    layout = replace(layout, hold=several(hold), group_keys=group_keys)
    file = split_sheet(table)[0]
    # The task may be published, so its notes name the file without its folder.
    read, notes = distinct_items(read_table(table, layout.headers, decimal=decimal), layout)
    rows = read_rows(read, layout, primary=primary, capacity=capacity)
    rows.notes += [note.replace(read.name, file.name) for note in notes]

    if not rows.has_ids:
        names = rows.columns.get("mutant")
        by_name = names is not None and are_distinct(names)
        rows.columns["item_id"] = names if by_name else rows.columns["item_id"]
        rows.notes.append(
            "The table has no ids, so items are named by their "
            f"{'substitutions' if by_name else 'row, from 0'}, like {rows.columns['item_id'][0]}."
        )
    asked_to_split = any(option is not None for option in (test_share, validation_share, identity))
    if split and asked_to_split:
        raise InputError(f"The column {split!r} gives the split already. Drop --split, or the options that make one.")
    # Variants of a wild type can be scored zero-shot; other sequences need training rows.
    if not split and test_share != 1 and (asked_to_split or (sequence and not wild)):
        add_split(
            rows,
            test_share=DEFAULT_TEST_SHARE if test_share is None else test_share,
            validation_share=DEFAULT_VALIDATION_SHARE if validation_share is None else validation_share,
            identity=LEAK_IDENTITY if identity is None else identity,
            seed=seed,
        )
    elif layout.group and not split and test_share is None:
        rows.notes.append("No split was made, so every item is a test item. For a split by groups, pass --test-share.")
    name = name or _name_of(folder)
    about = {"licence": licence, "redistributable": True} if licence else {}
    task = rows.as_task(
        by=layout.by,
        primary=primary,
        capacity=capacity,
        name=name,
        hold=list(layout.hold),
        label=label,
        citation=citation,
        higher_label_is_damage=higher_is_damage,
        **about,
    )
    [(config_name, config)] = task.spec.configs.items()
    task_input = TaskInput.of(config_name, task.spec, task.load(config_name), seed=seed)
    # A fault in these columns should show now, and not in every later run.
    for breakdown in map(Breakdown.parse, layout.by):
        breakdown.levels([breakdown.values(task_input)])
    shortcuts_for(task_input, ())
    sources = [SourceRecord(name=file.name, sha256=content_sha256(file))]
    notes = list(config.notes)
    if split and task_input.has("group") and (leaked := task_input.shares_group(task_input.train).sum()):
        notes.append(
            f"Warning: the given split leaks. {leaked:,} of {len(task_input.test):,} test items share a group with "
            "training. Drop --split and pass --test-share for a split that does not."
        )
    task.spec.configs[config_name] = config.model_copy(update={"sources": sources, "notes": notes})
    task.spec = write_task(task, folder, _card(task, file.name))
    return task


def _card(task: Task, source: str) -> str:
    spec = task.spec
    notes = " ".join(note for config in spec.configs.values() for note in config.notes)
    return (
        f"# {spec.name}\n\nA nullrow task made from `{source}`. The label is `{spec.label}`, and the primary metric "
        f"`{spec.primary_metric}`. {notes}\n\nScore a model with `nullrow run TASK --model MODEL`, or predictions with "
        "`nullrow score TASK FILE`, where `TASK` is this folder or its Hub id."
    )
