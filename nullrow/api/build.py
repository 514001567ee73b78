"""`build`: write a task folder, from a built-in builder or from a user's own table."""

import os
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from nullrow.analysis.supervision import LEAK_IDENTITY
from nullrow.api.arguments import Conditions, PathLike, assignments, several
from nullrow.api.tasks import LoadedTask, opened_task
from nullrow.bio.letters import Molecule, wild_type_from
from nullrow.core.arguments import checks_arguments
from nullrow.core.settings import check_options
from nullrow.errors import InputError, suggest
from nullrow.io.hub import is_repo_id
from nullrow.io.reading import content_sha256
from nullrow.io.tables import are_distinct, is_path, read_table, split_sheet
from nullrow.io.writing import require_empty_folder
from nullrow.paths import is_file, is_folder
from nullrow.tasks.breakdowns import Breakdown
from nullrow.tasks.building import own_task
from nullrow.tasks.folders import write_task
from nullrow.tasks.groups import GroupKeys
from nullrow.tasks.labels import LabelRule
from nullrow.tasks.opening import built_in_folders, name_and_config
from nullrow.tasks.shortcuts import shortcuts_for
from nullrow.tasks.spec import SourceRecord, Task
from nullrow.tasks.task_input import TaskInput, load_config
from nullrow.tasks.user_tables import ColumnRoles, UserRows, add_split, distinct_items, read_rows

DEFAULT_TEST_SHARE, DEFAULT_VALIDATION_SHARE = 0.2, 0.1


@dataclass(frozen=True, kw_only=True)
class _TaskOptions:
    """How a user's table becomes a task. Each field has the meaning of the argument of `build`."""

    decimal: str | None
    higher_is_damage: bool
    test_share: float | None
    validation_share: float | None
    identity: float | None
    primary: str | None
    capacity: int | None
    seed: int


@checks_arguments
def build(
    source: Any,
    *,
    out: PathLike | None = None,
    sources: PathLike | Sequence[PathLike] = (),
    inputs: Conditions = (),
    label: str | None = None,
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
    higher_is_damage: bool = False,
    test_share: float | None = None,
    validation_share: float | None = None,
    identity: float | None = None,
    by: str | Sequence[str] = (),
    hold: str | Sequence[str] = (),
    primary: str | None = None,
    capacity: int | None = None,
    seed: int = 0,
    name: str | None = None,
    licence: str | None = None,
    citation: str | None = None,
) -> LoadedTask:
    """Make a task of your own assay, so that models can run on it; or write a built-in task to a folder.

    Parameters
    ----------
    source : str, path, data frame or dict of columns
        Your table, which needs `label` and `out`. Or a built-in task's name, or a published task to complete.
    out : path, optional
        The new folder. A built-in task without one is built into the cache.
    sources : path or list of paths, optional
        Folders that hold the task's source files, in place of downloads. On the command line this is `--from`.
    inputs : dict or list of str, optional
        Your own files for a built-in builder, by the roles that its card names, as in `{"genes": "a.gff"}`. On the
        command line this is `--with`.
    label : str, optional
        The column of measured values: numbers, 0 and 1, or classes with `positive`.
    id : str, optional
        The column of ids. By default `item_id` or `id`.
    group : str or list of str, optional
        Columns that name related items, such as a protein family. These are resampled and split together.
    group_keys : {"auto", "shared", "separate"}, default "auto"
        Whether several group columns name the same things, as bait and prey do, or unlike things.
    sequence : str, optional
        The column of sequences.
    mutant : str, optional
        The column of substitutions, like "K2A:T3C". Variants get their own controls, and are resampled by position.
    wild_type : str or path, optional
        The wild type, as a FASTA file or in capital letters.
    molecule : {"protein", "dna", "rna"}, optional
        By default it is read from the letters.
    split : str, optional
        The column that says train, validation or test. Only test rows are evaluated.
    positive : str or list of str, optional
        Which labels are positive: classes like "A,B", or a threshold like ">=0.8".
    negative : str or list of str, optional
        Which are negative, if not all others. The rest are then unlabelled.
    decimal : {".", ","}, optional
        The decimal mark, where a file leaves it unclear.
    higher_is_damage : bool, default False
        Whether a high label means harm. Zero-shot scores are then negated.
    test_share : float, optional
        The share of test rows in a split that keeps relatives together; usually 0.2. With 1 there is no training,
        which is the default for variants of a wild type.
    validation_share : float, optional
        The share of validation rows; usually 0.1.
    identity : float, optional
        Sequences that are at least this alike stay on one side of the split; usually 0.9.
    by : str or list of str, optional
        Columns by which to report subgroups. "distance:0,3,11" makes bands of distance that start at 0, 3 and 11.
    hold : str or list of str, optional
        Columns that could predict the label by themselves, such as the gene. To win, a model must also do better than
        chance among items that have the same value in such a column.
    primary : str, optional
        The metric that decides verdicts, in place of the usual one.
    capacity : int, optional
        How many items a lab can test, for precision and recall among the top picks; usually 100.
    seed : int, default 0
        Fixes the split.
    name : str, optional
        The task's name. By default the folder's.
    licence : str, optional
        The licence under which the data may be shared. Without one, `publish` does not upload them.
    citation : str, optional
        Whom users should cite.

    Returns
    -------
    LoadedTask
        The new task. `run`, `score` and `pick` take it, or its folder.

    Examples
    --------
    >>> import nullrow
    >>> scan = {"mutant": ["M1A", "K2A", "K2R", "T3S"], "fitness": [0.1, 0.4, 0.9, 0.8]}
    >>> task = nullrow.build(scan, label="fitness", mutant="mutant", wild_type="MKTE", out="my_scan")
    >>> task.info.kind, task["sequence"].tolist()
    ('variants', ['AKTE', 'MATE', 'MRTE', 'MKSE'])
    """
    options = _TaskOptions(
        decimal=decimal,
        higher_is_damage=higher_is_damage,
        test_share=test_share,
        validation_share=validation_share,
        identity=identity,
        primary=primary,
        capacity=capacity,
        seed=seed,
    )
    roles = ColumnRoles(
        label=label or "",
        id=id,
        group=several(group),
        group_keys=group_keys,
        sequence=sequence,
        mutant=mutant,
        split=split,
        positive=positive,
        negative=negative,
        wild_type=wild_type_from(wild_type) if wild_type else None,
        molecule=molecule,
        by=several(by),
        hold=several(hold),
    )
    about = {key: value for key, value in {"name": name, "licence": licence, "citation": citation}.items() if value}
    text = os.fspath(source) if is_path(source) else ""
    roles_and_files = assignments(inputs)
    if isinstance(source, str) and text.partition(":")[0] in built_in_folders() and not is_file(text):
        _refuse_options_for_tables(text, asdict(roles) | asdict(options) | ({} if roles_and_files else about))
        if roles_and_files:
            return LoadedTask(_from_own_files(text, out, roles_and_files, about))
        return LoadedTask(_from_task(text, out, sources))
    if roles_and_files:
        raise InputError(f"--with is for a built-in builder, and {text!r} is none. {suggest(text, built_in_folders())}")
    if text and not label and out is not None and _is_stored_task(text):
        return LoadedTask(_from_task(source, out, sources))
    if text and not split_sheet(text)[0].exists():
        raise InputError(f"There is no file or built-in task {text!r}. {suggest(text, built_in_folders())}")
    if not label or out is None:
        raise InputError(
            f"To make a task of {text or 'a table'}, name its label column with --label and a new folder with --out."
        )
    return LoadedTask(_from_table(source, require_empty_folder(out), roles, options, about))


def _refuse_options_for_tables(task: str, options: dict[str, Any]) -> None:
    for name, value in options.items():
        if value and value != "auto":
            raise InputError(f"--{name.replace('_', '-')} is for your own table, and {task} is built in. Drop it.")


def _from_task(task: PathLike, out: PathLike | None, sources: PathLike | Sequence[PathLike]) -> Task:
    """Build a built-in or published task. Without `out`, it goes into the cache."""
    folder = None if out is None else require_empty_folder(out)
    opened = opened_task(task, sources)
    if folder:
        opened.spec = write_task(opened, folder, opened.card)
    return opened


def _from_own_files(builder: str, out: PathLike | None, inputs: Sequence[str], about: dict[str, str]) -> Task:
    if out is None or ":" in builder:
        raise InputError(
            "To build a task from your own files, give the task's name without :CONFIG, and a new folder with --out."
        )
    folder = require_empty_folder(out)
    task = own_task(built_in_folders()[builder], inputs, **_about(folder, about))
    return _written(task, folder, ", ".join(each.name for each in task.spec.configs["default"].sources))


def _about(folder: Path, given: dict[str, str]) -> dict[str, Any]:
    """Return the keys of `task.yaml` that say what a task is called, and whether it may be shared."""
    return {"name": re.sub(r"[^\w.-]+", "_", folder.name), "redistributable": "licence" in given, **given}


def _written(task: Task, folder: Path, source: str) -> Task:
    spec = task.spec
    task.card = (
        f"# {spec.name}\n\nA nullrow task made from `{source}`. The label is `{spec.label}`, and the primary metric "
        f"`{spec.primary_metric}`. {' '.join(task.notes)}\n\nScore a model with `nullrow run TASK --model MODEL`, or "
        "predictions with `nullrow score TASK FILE`, where `TASK` is this folder or its Hub id."
    )
    task.spec = write_task(task, folder, task.card)
    return task


def _from_table(table: Any, folder: Path, roles: ColumnRoles, options: _TaskOptions, about: dict[str, str]) -> Task:
    check_options(capacity=options.capacity, seed=options.seed)
    if roles.mutant and not (roles.wild_type or roles.sequence):
        raise InputError("A model needs the sequence that the mutants belong to. Give it with --wild-type.")
    read, notes = distinct_items(read_table(table, roles.headers, decimal=options.decimal), roles)
    file = split_sheet(table)[0] if is_path(table) else None
    # The task may be published, so its notes name the file without its folder.
    source_name = file.name if file else read.name
    rows = read_rows(read, roles, primary=options.primary, capacity=options.capacity)
    rows.notes += [note.replace(read.name, source_name) for note in notes]
    if not rows.has_ids:
        _name_items(rows)
    _split(rows, roles, options)
    task = rows.as_task(
        by=roles.by,
        primary=options.primary,
        capacity=options.capacity,
        hold=list(roles.hold),
        label=roles.label,
        higher_label_is_damage=options.higher_is_damage,
        **_about(folder, about),
    )
    [(name, config)] = task.spec.configs.items()
    warnings = _try_columns(load_config(task, name, seed=options.seed).task_input, roles)
    sources = [SourceRecord(name=file.name, sha256=content_sha256(file))] if file else []
    task.spec.configs[name] = config.model_copy(update={"sources": sources, "notes": [*config.notes, *warnings]})
    return _written(task, folder, source_name)


def _name_items(rows: UserRows) -> None:
    """Name the items of a table without ids by their substitutions, if those tell them apart."""
    mutants = rows.columns.get("mutant")
    how = "row, from 0"
    if mutants is not None and are_distinct(mutants):
        rows.columns["item_id"], how = mutants, "substitutions"
    rows.notes.append(f"The table has no ids, so items are named by their {how}, like {rows.columns['item_id'][0]}.")


def _split(rows: UserRows, roles: ColumnRoles, options: _TaskOptions) -> None:
    """Split the rows if the user asked for that, or if a model could not be scored without training rows."""
    was_asked = any(option is not None for option in (options.test_share, options.validation_share, options.identity))
    if roles.split:
        if was_asked:
            raise InputError(
                f"The column {roles.split!r} gives the split already. Drop --split, or the options that make one."
            )
        return
    needs_training = roles.sequence and not roles.wild_type
    if options.test_share != 1 and (was_asked or needs_training):
        add_split(
            rows,
            test_share=DEFAULT_TEST_SHARE if options.test_share is None else options.test_share,
            validation_share=DEFAULT_VALIDATION_SHARE if options.validation_share is None else options.validation_share,
            identity=LEAK_IDENTITY if options.identity is None else options.identity,
            seed=options.seed,
        )
    elif roles.group and options.test_share is None:
        rows.notes.append("No split was made, so every item is a test item. For a split by groups, pass --test-share.")


def _try_columns(task_input: TaskInput, roles: ColumnRoles) -> list[str]:
    """Read the columns as a run would, so that a fault shows now. Return a warning if the given split leaks."""
    for breakdown in map(Breakdown.parse, roles.by):
        breakdown.levels([breakdown.values(task_input)])
    shortcuts_for(task_input, ())
    if roles.split and task_input.has("group") and (leaked := task_input.shares_group(task_input.train).sum()):
        return [
            f"Warning: the given split leaks. {leaked:,} of {len(task_input.test):,} test items share a group with "
            "training. Drop --split and pass --test-share for a split that does not."
        ]
    return []


def _is_stored_task(source: str) -> bool:
    """Return whether this is a task's folder or a Hub id. What has a suffix is more likely a mistyped table."""
    name = name_and_config(source)[0]
    return is_folder(name) or (is_repo_id(name) and not Path(name).suffix and not is_file(name))
