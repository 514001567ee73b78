"""This module looks for problems in all of a task's rows, which a report's test items alone could not show."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.analysis.finding_records import finding
from nullrow.core.study import Record
from nullrow.errors import counted, listing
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
    """Yield a finding for each column, or set of alike columns, in which names differ only in case or spacing."""
    spec = task_input.spec
    table = task_input.columns
    group_columns = spec.group_columns or (["group"] if task_input.has("group") else [])
    # Columns that name the same things are checked together, and each other column by itself.
    in_a_set = {column for columns in spec.alike_columns for column in columns}
    headers = dict.fromkeys(table.find(name) for name in (*group_columns, *further_columns))
    single_columns = [[header] for header in headers if header and header not in in_a_set]
    for columns in (*spec.alike_columns, *single_columns):
        column_type = table.raw(columns[0]).type
        if not (pa.types.is_string(column_type) or pa.types.is_large_string(column_type)):
            continue
        similar = _sets_of_similar_names(pa.concat_arrays([table.names(column) for column in columns]))
        if not similar:
            continue
        examples = listing((" and ".join(map(repr, names)) for names in similar), 3)
        if columns[0] in group_columns:
            effect = "They count as different groups, but as one in a split and in the check for leakage"
        else:
            effect = "They were kept apart"
        yield finding(
            "similar_names",
            f"Names in {' and '.join(columns)} differ only in case or spacing: {examples}. {effect}. If they mean the "
            "same, write them alike.",
            column=columns[0],
            names=similar[:_MOST_EXAMPLES],
        )


def _sets_of_similar_names(names: pa.Array) -> list[list[str]]:
    """Return each set of two or more names that differ only in case or spacing."""
    distinct = pc.unique(names).drop_null().sort()
    spelling_codes = loose_spelling(distinct).dictionary_encode().indices.to_numpy()
    shares_spelling = np.bincount(spelling_codes)[spelling_codes] > 1
    if not shares_spelling.any():
        return []
    similar = pd.Series(distinct.filter(shares_spelling).to_pylist())
    return similar.groupby(spelling_codes[shares_spelling]).agg(list).tolist()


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
    reversed_negatives = negatives.rename(columns={"first": "second", "second": "first"})
    keys = ["place", "first", "second"]
    conflicts = positives.merge(reversed_negatives.drop_duplicates(keys), on=keys)
    if conflicts.empty:
        return
    ids = task_input.text("item_id")
    positive_ids = ids.take(conflicts["positive"].to_numpy()).to_pylist()
    negative_ids = ids.take(conflicts["negative"].to_numpy()).to_pylist()
    id_pairs = sorted(zip(positive_ids, negative_ids, strict=True))
    examples = listing((" and ".join(pair) for pair in id_pairs), 3)
    yield finding(
        "conflicting_labels",
        f"{counted(len(id_pairs), 'pair is', 'pairs are')} positive with the partners in one order, and negative in "
        f"the other order: {examples}. Both items of each pair were kept, and a score that ignores the order cannot "
        "get both right.",
        ids=[list(pair) for pair in id_pairs[:_MOST_EXAMPLES]],
    )
