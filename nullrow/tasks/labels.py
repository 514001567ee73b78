"""The labels of a user's table: numbers, two classes, or named classes with a rule for the positive ones."""

import operator
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.core.settings import metric_named
from nullrow.errors import InputError, listing, suggest
from nullrow.io.cells import flags, in_one_form, is_missing
from nullrow.io.tables import Table

LabelRule = str | Sequence[str]
"""A threshold like `>=0.8`, or classes like `A,B`; or several such rules, of which a label must meet one."""
_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_THRESHOLD = re.compile(r"\s*([<>]=?)\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)\s*")


class Labels(NamedTuple):
    values: np.ndarray
    binary: np.ndarray | None
    """The same as 0 and 1, where there are two classes."""
    notes: list[str]

    def columns(self) -> dict[str, np.ndarray]:
        """As a task stores them."""
        return {"label": self.values} | ({} if self.binary is None else {"binary_label": self.binary})


def rule_texts(rule: object) -> list[str]:
    """Python callers may give a number for a class, and one rule for a list of them."""
    if rule is None:
        return []
    return list(map(str, rule)) if isinstance(rule, list | tuple) else [str(rule)]


def read_labels(table: Table, column: str, positive: object = None, negative: object = None) -> Labels:
    """`positive` and `negative` are each a `LabelRule`. By default all labels that are not positive are negative."""
    positive, negative = rule_texts(positive), rule_texts(negative)
    if negative and not positive:
        raise InputError("--negative needs --positive. Name the positive labels too.")
    labels, notes = _by_rules(table, column, positive, negative) if positive else (_numbers(table, column), [])
    known = labels[~np.isnan(labels)]
    if not len(known):
        raise InputError(f"{table.name}, column {column!r}: every label is missing. Name the column that holds them.")
    if ((known == 0) | (known == 1)).all():
        return Labels(labels, labels, notes)
    low, high = known.min(), known.max()
    if low == high or not ((known == low) | (known == high)).all():
        return Labels(labels, None, notes)
    note = (
        f"{column} has two values, so it was read as two classes: {high:g} is positive "
        f"({(known == high).sum():,} rows) and {low:g} negative ({(known == low).sum():,}). For the other way round, "
        f"pass --positive={low:g}."
    )
    return Labels(labels, np.where(np.isnan(labels), np.nan, labels == high), [note])


def _numbers(table: Table, column: str) -> np.ndarray:
    try:
        return table.numbers(column)
    except InputError as error:
        if pc.count_distinct(table.text(column)).as_py() <= 5:
            raise InputError(f"{error} For named classes, pass the positive one with --positive.") from error
        raise


def _by_rules(table: Table, column: str, positive: list[str], negative: list[str]) -> tuple[np.ndarray, list[str]]:
    ones = np.logical_or.reduce([_matching(table, column, rule) for rule in positive])
    zeros, others = ~ones & ~is_missing(table.text(column)), "all other values"
    if negative:
        zeros, others = np.logical_or.reduce([_matching(table, column, rule) for rule in negative]), _either(negative)
        if (ones & zeros).any():
            table.refuse(column, int((ones & zeros).argmax()), "is both positive and negative. Part the two rules")
    elif not any(map(_THRESHOLD.fullmatch, positive)):
        counts = Counter(table.text(column).filter(zeros).to_pylist())
        others = listing(f"{name}: {count:,}" for name, count in sorted(counts.items()))
    note = (
        f"In {column}, {ones.sum():,} rows count as positive ({_either(positive)}) and {zeros.sum():,} as negative "
        f"({others})."
    )
    return np.where(ones, 1, np.where(zeros, 0, np.nan)), [note]


def _either(rules: list[str]) -> str:
    return " or ".join(rule.strip() for rule in rules)


def _matching(table: Table, column: str, rule: str) -> np.ndarray:
    if threshold := _THRESHOLD.fullmatch(rule):
        return _COMPARISONS[threshold[1]](table.numbers(column), float(threshold[2]))
    text, asked = (_class_names(each) for each in (table.text(column), pa.array([rule.strip()], pa.large_string())))
    classes = set(pc.unique(text).drop_null().to_pylist())
    wanted = _classes_in(asked[0].as_py(), classes)
    if unknown := [name for name in wanted if name not in classes]:
        known = pc.unique(table.text(column)).drop_null().to_pylist()
        raise InputError(f"{table.name}, column {column!r}: no label is {unknown[0]!r}. {suggest(unknown[0], known)}")
    return flags(pc.is_in(text, pa.array(wanted, text.type)))


def _class_names(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(pc.utf8_lower(in_one_form(text)), r"\s*,\s*", ",")


def _classes_in(rule: str, classes: set[str]) -> list[str]:
    """Commas part the classes, unless the rule only makes sense with a comma inside a class's own name.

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
        size = next((size for size in range(len(pieces), 1, -1) if ",".join(pieces[:size]) in classes), 1)
        found.append(",".join(pieces[:size]))
        pieces = pieces[size:]
    return found


def require_binary(table: Table, column: str, labels: Labels, primary: str | None, capacity: int | None) -> None:
    """Refuses other labels than two classes where the primary metric, or else a capacity, needs them."""
    needs_classes = metric_named(primary).labels == "binary" if primary else capacity is not None
    if needs_classes and labels.binary is None:
        wrong = ~(np.isnan(labels.values) | (labels.values == 0) | (labels.values == 1))
        fix = "Give 0 and 1, or say what a positive is, as in --positive '>=0.5'"
        table.refuse(column, int(wrong.argmax()), f"is not 0 or 1, which {primary or 'a capacity'} needs. {fix}")
