"""Findings about a task's own rows, which a report's test items alone could not show."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.analysis.findings import finding
from nullrow.core.study import Record
from nullrow.errors import listing
from nullrow.tasks.groups import key_codes, loose_spelling
from nullrow.tasks.task_input import LoadedConfig, TaskInput

_MOST_EXAMPLES = 100


def inspect_rows(loaded: LoadedConfig, further_columns: Sequence[str]) -> list[Record]:
    """Return the findings about one config. `further_columns` are those of its subgroups and shortcuts."""
    task_input, labels = loaded
    found = [finding(each.code, each.message) for each in task_input.spec.configs[task_input.name].findings]
    found += _similar_names(task_input, further_columns)
    for columns in task_input.spec.alike_columns:
        if len(columns) == 2 and "binary_label" in labels.column_names:
            [(first, second)] = key_codes({column: task_input.columns.names(column) for column in columns}, [columns])
            partners = pd.DataFrame({"place": 0, "first": first, "second": second})
            found += conflicting_pairs(task_input, partners, labels["binary_label"])
    return found


def _similar_names(task_input: TaskInput, further_columns: Sequence[str]) -> Iterator[Record]:
    spec, table = task_input.spec, task_input.columns
    groups = spec.group_columns or (["group"] if task_input.has("group") else [])
    pooled = {column for columns in spec.alike_columns for column in columns}
    single = dict.fromkeys(header for name in (*groups, *further_columns) if (header := table.find(name)))
    for columns in (*spec.alike_columns, *([column] for column in single if column not in pooled)):
        if not pa.types.is_large_string(table.raw(columns[0]).type) and not pa.types.is_string(
            table.raw(columns[0]).type
        ):
            continue
        names = pc.unique(pa.concat_arrays([table.names(column) for column in columns])).drop_null().sort()
        spelling = loose_spelling(names).dictionary_encode().indices.to_numpy()
        repeated = np.bincount(spelling)[spelling] > 1
        if not repeated.any():
            continue
        alike = pd.Series(names.filter(repeated).to_pylist()).groupby(spelling[repeated]).agg(list).tolist()
        examples = listing((" and ".join(map(repr, each)) for each in alike), 3)
        effect = "They were kept apart"
        if columns[0] in groups:
            effect = "They count as different groups, but as one in a split and in the check for leakage"
        yield finding(
            "similar_names",
            f"Names in {' and '.join(columns)} differ only in case or spacing: {examples}. {effect}. If they mean the "
            "same, write them alike.",
            column=columns[0],
            names=alike[:_MOST_EXAMPLES],
        )


def conflicting_pairs(task_input: TaskInput, partners: pd.DataFrame, classes: pa.ChunkedArray) -> Iterator[Record]:
    """Yield a finding if some items are the same two partners in the other order, with the other label.

    `partners` has a row for each item: a code for its data set in `place`, and for its partners in `first` and
    `second`. A negative code is a missing partner.
    """
    first, second = partners["first"], partners["second"]
    if not ((first > second).any() and (first < second).any()):
        return
    labels = classes.cast(pa.float64()).to_numpy()
    is_pair = (first != second) & (first >= 0) & (second >= 0)
    positives = partners[is_pair & (labels == 1)].reset_index(names="positive")
    negatives = partners[is_pair & (labels == 0)].reset_index(names="negative")
    turned = negatives.rename(columns={"first": "second", "second": "first"})
    keys = ["place", "first", "second"]
    found = positives.merge(turned.drop_duplicates(keys), on=keys)
    if found.empty:
        return
    ids = task_input.text("item_id")
    named = sorted(
        zip(*(ids.take(found[side].to_numpy()).to_pylist() for side in ("positive", "negative")), strict=True)
    )
    yield finding(
        "conflicting_labels",
        f"{len(named):,} pairs are positive, and negative with their two partners in the other order: "
        f"{listing((' and '.join(each) for each in named), 3)}. Both items of each were kept, and a score that "
        "ignores the order cannot get both right.",
        ids=[list(each) for each in named[:_MOST_EXAMPLES]],
    )
