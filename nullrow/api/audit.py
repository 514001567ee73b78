"""`audit`: check a user's own table of labels and scores."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nullrow.api.arguments import Conditions, PathLike, assignments, lower_is_better_names, several
from nullrow.api.evaluation import Evaluation
from nullrow.bio.letters import Molecule, lengths, wild_type_from
from nullrow.controls.universal import UNIVERSAL_CONTROLS
from nullrow.core.arguments import checks_arguments
from nullrow.core.items import content_keys
from nullrow.core.options import StudyOptions
from nullrow.core.scores import Role
from nullrow.core.settings import DEFAULT_RESAMPLES
from nullrow.errors import InputError, listing
from nullrow.io.cells import as_text
from nullrow.io.tables import Table, is_path, read_table, split_sheet, stem
from nullrow.kinds.base import kind_of
from nullrow.limits import check_limits
from nullrow.paths import is_file, user_path
from nullrow.report.report import Report
from nullrow.scores.audited import AuditedColumn, score_columns
from nullrow.scores.declarations import ScoreDeclarations, declared
from nullrow.stats.hashing import text_keys
from nullrow.tasks.breakdowns import Breakdown
from nullrow.tasks.groups import GroupKeys
from nullrow.tasks.labels import LabelRule, rule_texts
from nullrow.tasks.user_tables import ColumnRoles, UserRows, distinct_items, read_rows


@checks_arguments
def audit(
    table: Any,
    *,
    label: str,
    score: str | Sequence[str],
    control: str | Sequence[str] = (),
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
    lower_is_better: bool | str | Sequence[str] = (),
    label_scale: bool | None = None,
    decimal: str | None = None,
    by: str | Sequence[str] = (),
    hold: str | Sequence[str] = (),
    where: Conditions = (),
    primary: str | None = None,
    capacity: int | None = None,
    plan: PathLike | None = None,
    seed: int = 0,
    resamples: int = DEFAULT_RESAMPLES,
    out: PathLike | None = None,
) -> Report:
    """Check whether the scores in your own table beat the controls. It needs no task and runs no model.

    Parameters
    ----------
    table : path, data frame, Dataset or dict of columns
        One row for each item. A file may be CSV, TSV, parquet, JSON Lines or xlsx, compressed or not.
    label : str
        The column of measured values: numbers, 0 and 1, or classes with `positive`.
    score : str or list of str
        The columns of the models' scores. A pattern like "esm*" stands for each column that fits it.
    control : str or list of str, optional
        Columns of your own baselines, which a model must beat too.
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
    lower_is_better : bool, str or list of str, optional
        The scorers whose low scores mean high labels, or True for all of your models.
    label_scale : bool, optional
        Whether the scores predict the label itself, and not only its order. They then get a mean squared error (MSE).
        By default this is assumed if the median score lies within the range of the training labels.
    decimal : {".", ","}, optional
        The decimal mark, where a file leaves it unclear.
    by : str or list of str, optional
        Columns by which to report subgroups. "distance:0,3,11" makes bands of distance that start at 0, 3 and 11.
    hold : str or list of str, optional
        Columns that could predict the label by themselves, such as the gene. To win, a model must also do better than
        chance among items that have the same value in such a column.
    where : dict, str or list of str, optional
        Evaluate only the items with these values, as in `{"mutations": 1}` or "mutations=1".
    primary : str, optional
        The metric that decides verdicts, in place of the usual one.
    capacity : int, optional
        How many items a lab can test, for precision and recall among the top picks; usually 100.
    plan : path, optional
        A YAML file of checks that were declared before the run.
    seed : int, default 0
        Fixes every random draw.
    resamples : int, default 1000
        The number of bootstrap resamples. 0 gives no intervals.
    out : path, optional
        A folder to save the report in.

    Returns
    -------
    Report
        Your scores and the controls', with intervals, verdicts and findings.

    Examples
    --------
    >>> import nullrow
    >>> report = nullrow.audit({"y": [0, 0, 1, 1], "s": [0.1, 0.4, 0.4, 0.8]}, label="y", score="s")
    >>> report.value("s", "auroc").value, report.value("constant", "auroc").value
    (0.875, 0.5)
    """
    options = StudyOptions(
        by=several(by),
        hold=several(hold),
        where=assignments(where),
        primary=primary,
        capacity=capacity,
        seed=seed,
        n_resamples=resamples,
    )
    evaluation = Evaluation("audit", options, plan=plan, out=out)
    roles = ColumnRoles(
        label=label,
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
        by=options.by,
        hold=options.hold,
        where=options.where,
    )
    read = read_table(table, [*roles.headers, *several(score), *several(control)], decimal=decimal)
    if is_path(table):
        evaluation.input_files.append(split_sheet(table)[0])
    if wild_type and is_file(os.fspath(wild_type)):
        evaluation.input_files.append(user_path(wild_type))
    evaluation.settings = {
        "columns": {
            "label": label,
            "id": id,
            "group": several(group),
            "sequence": sequence,
            "mutant": mutant,
            "split": split,
        },
        "positive": " or ".join(rule_texts(positive)) or None,
        "negative": " or ".join(rule_texts(negative)) or None,
        "decimal": decimal,
    }

    skipped: list[str] = []
    role_of = _roles_of_columns(read, several(score), several(control), roles, skipped)
    planned = [text for text in evaluation.options.planned_by if read.find(Breakdown.parse(text).column)]
    roles = replace(roles, by=[*roles.by, *planned])
    read, evaluation.notes = distinct_items(read, roles, list(role_of))
    rows = read_rows(read, roles, primary=primary, capacity=capacity)
    rows.notes += [*skipped, *_hints(read, roles)]
    columns = [AuditedColumn(name, read.numbers(name), role) for name, role in role_of.items()]
    if not rows.has_ids:
        rows.columns["key"] = _keys_without_ids(
            rows, [each.values for each in sorted(columns, key=lambda each: each.name)]
        )
    task = rows.as_task(by=(), primary=primary, capacity=capacity, name=stem(table) if is_path(table) else "table")

    # Sequences of one length, without a split, get none of the task's controls. Their names then stay free.
    has_task_controls = split or mutant or wild_type or (sequence and np.ptp(lengths(rows.columns["sequence"])))
    control_names = kind_of(task.spec).control_names(task.spec) if has_task_controls else UNIVERSAL_CONTROLS
    declarations = ScoreDeclarations(
        lower_is_better=lower_is_better_names(lower_is_better), label_scale=label_scale, primary=primary
    )
    return evaluation.report(task, declared(columns, declarations, control_names))


def _roles_of_columns(
    table: Table, scores: list[str], controls: list[str], roles: ColumnRoles, skipped: list[str]
) -> dict[str, Role]:
    """Return the score columns, the models first. A column that is named as both is a control."""
    controls = score_columns(table, controls, roles, skipped)
    models = [column for column in score_columns(table, scores, roles, skipped) if column not in controls]
    if controls and not models:
        raise InputError(f"Every score column is named as a control too ({listing(controls)}). Leave a model to audit.")
    if not models:
        raise InputError(f"No score column was named. Choose with --score from: {listing(table.columns, 12)}.")
    check_limits(n_scorers=len(models) + len(controls))
    return {column: "control" if column in controls else "model" for column in (*models, *controls)}


def _hints(table: Table, roles: ColumnRoles) -> list[str]:
    """Return a sentence on each column or option that the user may wrongly believe to be in effect."""
    hints = []
    if not roles.split and (header := table.find("split")):
        hints.append(f"The column {header} is not used, so every row is evaluated, training rows too; see --split.")
    elif roles.sequence and not roles.split:
        hints.append("Without --split there are no fitted controls and no leakage check.")
    if not (roles.group or roles.mutant or roles.wild_type) and (header := table.find("mutant", "group")):
        hints.append(
            f"The column {header} is not used for resampling, so the intervals may be too narrow; see "
            f"--{header.lower()}."
        )
    return hints


def _keys_without_ids(rows: UserRows, scores: list[np.ndarray]) -> np.ndarray:
    """Return keys from what each row holds, since row numbers would make the draws depend on the order of rows.

    The label counts last, so that it tells apart only rows that are alike in all else.
    """
    skipped = ("item_id", "label", "binary_label", "units")
    columns = {name: values for name, values in rows.columns.items() if name not in skipped}
    described = {name: text_keys(as_text(values).fill_null("")) for name, values in columns.items()}
    if "group" in described:  # A group can be named after a row, so only its size is free of the order.
        _, group, sizes = np.unique(described["group"], return_inverse=True, return_counts=True)
        described["group"] = np.where(sizes[group] > 1, described["group"], 0)
    first = [described.pop("sequence")] if "sequence" in described else []
    return content_keys([*first, *scores, *(described[name] for name in sorted(described)), rows.columns["label"]])
