"""`audit`: a user's own table of labels and scores."""

import os
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pyarrow.compute as pc

from nullrow.api.evaluation import Conditions, Evaluation, PathLike, several
from nullrow.bio.letters import Molecule, lengths, wild_type_from
from nullrow.core.study import DEFAULT_RESAMPLES, Scores, content_keys
from nullrow.errors import InputError, listing
from nullrow.io.cells import as_text
from nullrow.io.tables import ROW_NAMES, Table, is_path, read_table, split_sheet, stem
from nullrow.kinds.ranking import free_name
from nullrow.limits import check_limits
from nullrow.paths import is_file, user_path
from nullrow.report.report import Report
from nullrow.scores.declarations import ScoreDeclarations
from nullrow.stats.hashing import text_keys
from nullrow.tasks.breakdowns import Breakdown
from nullrow.tasks.groups import GroupKeys
from nullrow.tasks.labels import LabelRule, read_labels, rule_texts
from nullrow.tasks.task_input import TaskInput
from nullrow.tasks.user_tables import ID_HEADERS, ColumnRoles, UserRows, distinct_items, read_rows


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
    """Audit score columns of a table: a path, a data frame, a `Dataset` or a dict of columns.

    The options are those of `nullrow audit`.

    >>> report = audit({"y": [0, 0, 1, 1], "s": [0.1, 0.4, 0.4, 0.8]}, label="y", score="s")
    >>> report.to_frame().query("metric == 'auroc' and scorer != 'random'")[["scorer", "value"]].values.tolist()
    [['s', 0.875], ['constant', 0.5]]
    """
    evaluation = Evaluation.start(
        "audit",
        plan=plan,
        out=out,
        by=by,
        hold=hold,
        where=where,
        primary=primary,
        capacity=capacity,
        seed=seed,
        n_resamples=resamples,
    )
    wild = wild_type_from(wild_type) if wild_type else None
    layout = ColumnRoles(
        label, id, several(group), sequence, mutant, split, evaluation.settings.by, positive, wild, molecule, negative
    )
    layout = replace(layout, hold=evaluation.settings.hold, where=evaluation.settings.where, group_keys=group_keys)
    read = read_table(table, [*layout.headers, *several(score), *several(control)], decimal=decimal)
    if is_path(table):
        evaluation.read(split_sheet(table)[0])
    if wild_type and is_file(os.fspath(wild_type)):
        evaluation.read(user_path(wild_type))
    skipped: list[str] = []
    controls = _score_columns(read, several(control), layout, skipped)
    models = [column for column in _score_columns(read, several(score), layout, skipped) if column not in controls]
    if controls and not models:
        raise InputError(f"Every score column is named as a control too ({listing(controls)}). Leave a model to audit.")
    if not models:
        raise InputError(f"No score column was named. Choose with --score from: {listing(read.columns, 12)}.")

    planned = [text for text in evaluation.settings.planned_by if read.find(Breakdown.parse(text).column)]
    check_limits(n_scorers=len(models) + len(controls))
    with_planned = replace(layout, by=[*layout.by, *planned])
    read, evaluation.notes = distinct_items(read, with_planned, [*models, *controls])
    rows = read_rows(read, with_planned, primary=primary, capacity=capacity)
    scores = {column: read.numbers(column) for column in (*models, *controls)}
    rows.notes += [*skipped, *_hints(read, layout)]
    if not rows.has_ids:
        rows.columns["key"] = _keys_without_ids(rows, [scores[column] for column in sorted(scores)])
    task = rows.as_task(by=(), primary=primary, capacity=capacity, name=stem(table) if is_path(table) else "table")
    used = task if split or mutant or wild or (sequence and np.ptp(lengths(rows.columns["sequence"]))) else None
    names = {column: free_name(column, used) for column in scores}
    declarations = ScoreDeclarations(
        list(names.values()),
        [names[column] for column in models] if lower_is_better is True else several(lower_is_better or ()),
        label_scale,
        primary,
    )

    def scorers(task_input: TaskInput) -> list[Scores]:
        given = [
            Scores(names[column], values, "control" if column in controls else "model", description="given scores")
            for column, values in scores.items()
        ]
        return [declarations.apply(scorer, task_input) for scorer in given]

    columns = {"label": label, "id": id, "group": list(layout.group), "sequence": sequence, "mutant": mutant}
    options = {
        "columns": columns | {"split": split},
        "positive": " or ".join(rule_texts(positive)) or None,
        "negative": " or ".join(rule_texts(negative)) or None,
        "decimal": decimal,
    }
    return evaluation.finish(task, evaluation.studies(task, scorers), options=options)


def _hints(table: Table, layout: ColumnRoles) -> list[str]:
    """Columns and options that the user may believe to be in effect."""
    hints = []
    if not layout.split and (header := table.find("split")):
        hints.append(f"The column {header} is not used, so every row is evaluated, training rows too; see --split.")
    elif layout.sequence and not layout.split:
        hints.append("Without --split there are no fitted controls and no leakage check.")
    if not (layout.group or layout.mutant or layout.wild_type) and (header := table.find("mutant", "group")):
        hints.append(
            f"The column {header} is not used for resampling, so the intervals may be too narrow; see "
            f"--{header.lower()}."
        )
    return hints


def _why_no_score(table: Table, column: str, labels: np.ndarray) -> str | None:
    try:
        values = table.numbers(column)
    except InputError:
        # One bad cell among numbers is a fault to report, not a reason to skip.
        text = table.text(column)
        return None if pc.any(pc.match_substring_regex(text, r"^[+-]?[\d.,]+$")).as_py() else "it holds text"
    known = ~np.isnan(values + labels)
    sides = [labels[known & (values == each)] for each in np.unique(values[known])[:3]]
    is_threshold = len(sides) == 2 and (sides[0].max() < sides[1].min() or sides[1].max() < sides[0].min())
    return "it is the label, cut at a threshold" if is_threshold else None


def _score_columns(table: Table, patterns: Sequence[str], layout: ColumnRoles, skipped: list[str]) -> list[str]:
    """A pattern with `*` stands for every column of scores that fits it. What it passes over is noted in `skipped`."""
    other_uses = {table.find(name) for name in (*layout.headers, *ID_HEADERS, ROW_NAMES)}
    found = []
    for pattern in patterns:
        fitting = [name for name in table.columns if name and name not in other_uses and fnmatchcase(name, pattern)]
        if table.find(pattern) or not fitting:
            found.append(table.require(pattern))
            continue
        labels = read_labels(table, layout.label, layout.positive, layout.negative).values
        reasons = {name: _why_no_score(table, name, labels) for name in fitting}
        found += [name for name, why in reasons.items() if not why]
        skipped += [f"The column {name} is not taken as a score: {why}." for name, why in reasons.items() if why]
    if table.require(layout.label) in found:
        raise InputError(f"{layout.label!r} is named as the label and as a score. Choose another column for one.")
    return list(dict.fromkeys(found))


def _keys_without_ids(rows: UserRows, scores: list[np.ndarray]) -> np.ndarray:
    """Row numbers would make the draws depend on the order of rows. The label comes last, to part only true twins."""
    skipped = ("item_id", "label", "binary_label", "units")
    columns = {name: values for name, values in rows.columns.items() if name not in skipped}
    described = {name: text_keys(as_text(values).fill_null("")) for name, values in columns.items()}
    if "group" in described:  # A group can be named after a row, so only its size is free of the order.
        _, group, sizes = np.unique(described["group"], return_inverse=True, return_counts=True)
        described["group"] = np.where(sizes[group] > 1, described["group"], 0)
    first = [described.pop("sequence")] if "sequence" in described else []
    return content_keys([*first, *scores, *(described[name] for name in sorted(described)), rows.columns["label"]])
