"""This module reads a table's labels: numbers, two classes, or named classes with a rule for the positive ones."""

import operator
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.core.settings import metric_named
from nullrow.errors import InputError, counted, listing, suggest
from nullrow.io.cells import as_mask, is_missing, normalise_unicode
from nullrow.io.tables import Table

LabelRule = str | Sequence[str]
"""A threshold like `>=0.8`, or classes like `A,B`; or several such rules, of which a label must meet one."""
_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_THRESHOLD = re.compile(r"\s*([<>]=?)\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)\s*")


class Labels(NamedTuple):
    """The labels of a table's rows, and notes on how they were read."""

    values: np.ndarray
    """Each row's label as a number, with NaN where it is missing."""
    binary: np.ndarray | None
    """The labels as 0 and 1 if there are two classes, or else None."""
    notes: list[str]

    def columns(self) -> dict[str, np.ndarray]:
        """Return the labels under the column names that a task stores them by."""
        columns = {"label": self.values}
        if self.binary is not None:
            columns["binary_label"] = self.binary
        return columns


def rule_texts(rule: object) -> list[str]:
    """Return label rules as a list of texts. Python callers may give a single rule, and a number for a class."""
    if rule is None:
        return []
    if isinstance(rule, list | tuple):
        return [str(each) for each in rule]
    return [str(rule)]


def read_labels(table: Table, column: str, positive: object = None, negative: object = None) -> Labels:
    """Read the labels in a column, as numbers or by rules that say which are positive and which are negative.

    `positive` and `negative` are each a `LabelRule`. Without `negative`, every label that is not positive is negative.
    Without any rule, a column with only two values is read as two classes, of which the larger is positive.
    """
    positive, negative = rule_texts(positive), rule_texts(negative)
    if negative and not positive:
        raise InputError("--negative needs --positive. Name the positive labels too.")
    if positive:
        labels, notes = _labels_from_rules(table, column, positive=positive, negative=negative)
    else:
        labels = _numeric_labels(table, column)
        notes = []
    known = labels[~np.isnan(labels)]
    if not len(known):
        raise InputError(f"{table.name}, column {column!r}: every label is missing. Name the column that holds them.")
    if ((known == 0) | (known == 1)).all():
        return Labels(labels, labels, notes)
    low, high = known.min(), known.max()
    if low == high or not ((known == low) | (known == high)).all():
        return Labels(labels, None, notes)
    n_high = int((known == high).sum())
    n_low = int((known == low).sum())
    note = (
        f"{column} has two values, so it was read as two classes: {high:g} is positive ({counted(n_high, 'row')}) "
        f"and {low:g} is negative ({counted(n_low, 'row')}). For the other way round, pass --positive={low:g}."
    )
    binary = np.where(np.isnan(labels), np.nan, labels == high)
    return Labels(labels, binary, [note])


def _numeric_labels(table: Table, column: str) -> np.ndarray:
    """Read a column as numbers. If that fails and it has only a few distinct values, suggest `--positive`."""
    try:
        return table.numbers(column)
    except InputError as error:
        if pc.count_distinct(table.text(column)).as_py() <= 5:
            raise InputError(f"{error} For named classes, pass the positive one with --positive.") from error
        raise


def _labels_from_rules(
    table: Table, column: str, *, positive: list[str], negative: list[str]
) -> tuple[np.ndarray, list[str]]:
    """Return 1 for positive rows, 0 for negative rows and NaN for the rest, with a note that counts the classes."""
    is_positive = _rows_meeting_any(table, column, positive)
    if negative:
        is_negative = _rows_meeting_any(table, column, negative)
        is_both = is_positive & is_negative
        if is_both.any():
            problem = "is both positive and negative. Change --positive or --negative so that they do not overlap"
            table.refuse(column, int(is_both.argmax()), problem)
        negatives_in_words = _join_rules(negative)
    else:
        is_negative = ~is_positive & ~is_missing(table.text(column))
        if any(_THRESHOLD.fullmatch(rule) for rule in positive):
            negatives_in_words = "all other values"
        else:
            counts = Counter(table.text(column).filter(is_negative).to_pylist())
            negatives_in_words = listing(f"{name}: {count:,}" for name, count in sorted(counts.items()))
    n_positive = int(is_positive.sum())
    verb = "counts" if n_positive == 1 else "count"
    note = (
        f"In {column}, {counted(n_positive, 'row')} {verb} as positive ({_join_rules(positive)}) and "
        f"{is_negative.sum():,} as negative ({negatives_in_words})."
    )
    return np.where(is_positive, 1, np.where(is_negative, 0, np.nan)), [note]


def _join_rules(rules: list[str]) -> str:
    return " or ".join(rule.strip() for rule in rules)


def _rows_meeting_any(table: Table, column: str, rules: list[str]) -> np.ndarray:
    return np.logical_or.reduce([_rows_meeting(table, column, rule) for rule in rules])


def _rows_meeting(table: Table, column: str, rule: str) -> np.ndarray:
    """Return, for each row, whether its label meets the rule. Refuse a rule that names a class which no row has."""
    if threshold := _THRESHOLD.fullmatch(rule):
        comparison, number = threshold.groups()
        return _COMPARISONS[comparison](table.numbers(column), float(number))
    labels = _comparable_names(table.text(column))
    comparable_rule = _comparable_names(pa.array([rule.strip()], pa.large_string()))[0].as_py()
    classes = set(pc.unique(labels).drop_null().to_pylist())
    wanted = _classes_in(comparable_rule, classes)
    unknown = [name for name in wanted if name not in classes]
    if unknown:
        known = pc.unique(table.text(column)).drop_null().to_pylist()
        raise InputError(f"{table.name}, column {column!r}: no label is {unknown[0]!r}. {suggest(unknown[0], known)}")
    return as_mask(pc.is_in(labels, pa.array(wanted, labels.type)))


def _comparable_names(text: pa.Array) -> pa.Array:
    """Return class names in lower case, in one Unicode form, and without spaces around commas."""
    return pc.replace_substring_regex(pc.utf8_lower(normalise_unicode(text)), r"\s*,\s*", ",")


def _classes_in(rule: str, classes: set[str]) -> list[str]:
    """Split a rule into classes at its commas, except where a comma is part of a class's own name.

    >>> _classes_in("likely,pathogenic,drug", {"likely", "pathogenic", "pathogenic,drug"})
    ['likely', 'pathogenic,drug']
    """
    pieces = rule.split(",")
    if rule in classes:
        return [rule]
    if classes.issuperset(pieces):
        return pieces
    found: list[str] = []
    while pieces:
        # Take the longest run of pieces that is a class, or else a single piece.
        size = next((size for size in range(len(pieces), 1, -1) if ",".join(pieces[:size]) in classes), 1)
        found.append(",".join(pieces[:size]))
        pieces = pieces[size:]
    return found


def require_binary(table: Table, column: str, labels: Labels, primary: str | None, capacity: int | None) -> None:
    """Refuse labels that are not two classes, if the primary metric needs two classes.

    If no primary metric is named, two classes are needed whenever a capacity is given.
    """
    needs_classes = metric_named(primary).labels == "binary" if primary else capacity is not None
    if needs_classes and labels.binary is None:
        wrong = ~(np.isnan(labels.values) | (labels.values == 0) | (labels.values == 1))
        fix = "Give 0 and 1, or say what a positive is, as in --positive '>=0.5'"
        needed_by = primary or "a capacity"
        table.refuse(column, int(wrong.argmax()), f"is not 0 or 1, which {needed_by} needs. {fix}")
