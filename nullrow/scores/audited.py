"""The score columns of a table that holds its own labels too, as `audit` reads it."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np
import pyarrow.compute as pc

from nullrow.core.scores import Role, Scores
from nullrow.errors import InputError
from nullrow.io.tables import ROW_NAMES, Table
from nullrow.scores.source import ScoreSource
from nullrow.tasks.labels import read_labels
from nullrow.tasks.task_input import TaskInput
from nullrow.tasks.user_tables import ID_HEADERS, ColumnRoles


@dataclass
class AuditedColumn(ScoreSource):
    """A column that has a score for each row of the task, since both are the same table."""

    name: str
    values: np.ndarray
    role: Role = "model"

    def score(self, task_input: TaskInput) -> Scores:
        return Scores(self.name, self.values, description="taken from a table")


def _why_no_score(table: Table, column: str, labels: np.ndarray) -> str | None:
    """Return why a column that fits a pattern cannot be meant as a score, or None if it can."""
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


def score_columns(table: Table, patterns: Sequence[str], roles: ColumnRoles, skipped: list[str]) -> list[str]:
    """Return the columns that these names stand for. A pattern with `*` stands for each column of scores that fits it.

    A sentence on each column that a pattern passes over is added to `skipped`.
    """
    other_uses = {table.find(name) for name in (*roles.headers, *ID_HEADERS, ROW_NAMES)}
    found = []
    for pattern in patterns:
        fitting = [name for name in table.columns if name and name not in other_uses and fnmatchcase(name, pattern)]
        if table.find(pattern) or not fitting:
            found.append(table.require(pattern))
            continue
        labels = read_labels(table, roles.label, roles.positive, roles.negative).values
        reasons = {name: _why_no_score(table, name, labels) for name in fitting}
        found += [name for name, why in reasons.items() if not why]
        skipped += [f"The column {name} is not taken as a score: {why}." for name, why in reasons.items() if why]
    if table.require(roles.label) in found:
        raise InputError(f"{roles.label!r} is named as the label and as a score. Choose another column for one.")
    return list(dict.fromkeys(found))
