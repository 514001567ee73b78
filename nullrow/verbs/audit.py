"""`audit`: a user's own table of labels and scores."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from nullrow.analysis.study import DEFAULT_RESAMPLES, Scorer, content_keys, metric_named
from nullrow.errors import InputError, listing
from nullrow.files.cells import as_text
from nullrow.files.tables import Table, is_path, read_table, split_sheet, stem
from nullrow.report.report import Report
from nullrow.sequences.letters import Molecule, wild_type_from
from nullrow.stats.hashing import text_keys
from nullrow.tasks.breakdowns import Breakdown
from nullrow.tasks.own import ID_HEADERS, Layout, OwnRows, read_rows, require_binary
from nullrow.tasks.problem import Problem
from nullrow.verbs.assembly import free_name
from nullrow.verbs.declaring import Declarations
from nullrow.verbs.job import Job, PathLike, several


def audit(
    table: Any,
    *,
    label: str,
    score: str | Sequence[str],
    control: str | Sequence[str] = (),
    id: str | None = None,
    group: str | Sequence[str] = (),
    sequence: str | None = None,
    mutant: str | None = None,
    wild_type: PathLike | None = None,
    molecule: Molecule | None = None,
    split: str | None = None,
    positive: str | None = None,
    lower_is_better: str | Sequence[str] = (),
    label_scale: bool | None = None,
    decimal: str | None = None,
    by: str | Sequence[str] = (),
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
    job = Job.start(
        "audit", plan=plan, out=out, by=by, primary=primary, capacity=capacity, seed=seed, n_resamples=resamples
    )
    wild = wild_type_from(wild_type) if wild_type else None
    layout = Layout(label, id, several(group), sequence, mutant, split, job.settings.by, positive, wild, molecule)
    read = read_table(table, [*layout.headers, *several(score), *several(control)], decimal=decimal)
    if is_path(table):
        job.read(split_sheet(table)[0])
    if wild_type and Path(wild_type).suffix:
        job.read(Path(wild_type).expanduser())
    controls = _score_columns(read, several(control), layout)
    models = [column for column in _score_columns(read, several(score), layout) if column not in controls]
    if not models:
        raise InputError(f"No score column was named. Choose with --score from: {listing(read.columns, 12)}.")

    planned = [text for text in job.settings.planned_by if read.find(Breakdown.parse(text).column)]
    rows = read_rows(read, replace(layout, by=[*layout.by, *planned]))
    needs_binary = metric_named(primary).labels == "binary" if primary else capacity is not None
    if needs_binary:
        require_binary(read, label, rows.columns["label"], primary or "a capacity")
    scores = {column: read.numbers(column) for column in (*models, *controls)}
    if not (id or mutant or read.find(*ID_HEADERS)):
        rows.columns["key"] = _keys_without_ids(rows, [scores[column] for column in sorted(scores)])
    task = rows.as_task(by=(), primary=primary, capacity=capacity, name=stem(table) if is_path(table) else "table")
    used = task if split or mutant or wild else None
    names = {column: free_name(column, used) for column in scores}
    declarations = Declarations(list(names.values()), several(lower_is_better), label_scale, primary)

    def scorers(problem: Problem) -> list[Scorer]:
        given = [
            Scorer(names[column], values, "control" if column in controls else "model", description="given scores")
            for column, values in scores.items()
        ]
        return [declarations.apply(scorer, problem) for scorer in given]

    columns = {"label": label, "id": id, "group": list(layout.group), "sequence": sequence, "mutant": mutant}
    options = {"columns": columns | {"split": split}, "positive": positive, "decimal": decimal}
    return job.finish(task, job.study(task, scorers), options=options)


def _score_columns(table: Table, patterns: Sequence[str], layout: Layout) -> list[str]:
    """A pattern with `*` stands for every column that fits it and has no other use."""
    other_uses = {table.find(name) for name in (*layout.headers, *ID_HEADERS)}
    found = []
    for pattern in patterns:
        fitting = [name for name in table.columns if name and name not in other_uses and fnmatchcase(name, pattern)]
        found += fitting if fitting and not table.find(pattern) else [table.require(pattern)]
    if table.require(layout.label) in found:
        raise InputError(f"{layout.label!r} is named as the label and as a score. Choose another column for one.")
    return list(dict.fromkeys(found))


def _keys_without_ids(rows: OwnRows, scores: list[np.ndarray]) -> np.ndarray:
    """Row numbers would make the draws depend on the order of rows. The label comes last, to part only true twins."""
    skipped = ("item_id", "label", "binary_label", "units")
    columns = {name: values for name, values in rows.columns.items() if name not in skipped}
    described = {name: text_keys(as_text(values).fill_null("")) for name, values in columns.items()}
    if "group" in described:  # A group can be named after a row, so only its size is free of the order.
        _, group, sizes = np.unique(described["group"], return_inverse=True, return_counts=True)
        described["group"] = np.where(sizes[group] > 1, described["group"], 0)
    first = [described.pop("sequence")] if "sequence" in described else []
    return content_keys([*first, *scores, *(described[name] for name in sorted(described)), rows.columns["label"]])
