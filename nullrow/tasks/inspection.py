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
from nullrow.tasks.task_input import TaskInput

_MOST_EXAMPLES = 100


def inspect_rows(task_input: TaskInput, further_columns: Sequence[str]) -> list[Record]:
    """`further_columns` are those of subgroups and shortcuts."""
    stated = [finding(each.code, each.message) for each in task_input.spec.configs[task_input.name].findings]
    return [*stated, *_similar_names(task_input, further_columns), *_conflicting_pairs(task_input)]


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


def _conflicting_pairs(task_input: TaskInput) -> Iterator[Record]:
    """Items that are the same two partners in the other order, with the other label."""
    label_column = "label" if task_input.spec.kind == "pairs" else "binary_label"
    if label_column not in task_input.withheld.column_names:
        return
    for place, first, second in _partners(task_input):
        if not ((first > second).any() and (first < second).any()):
            continue
        labels = task_input.withheld[label_column].cast(pa.float64()).to_numpy()
        rows = np.flatnonzero((first != second) & (first >= 0) & (second >= 0) & ~np.isnan(labels))
        pairs = pd.DataFrame({"row": rows, "place": place[rows], "first": first[rows], "second": second[rows]})
        reversed_negatives = pairs[labels[rows] == 0].rename(columns={"first": "second", "second": "first"})
        keys = ["place", "first", "second"]
        found = pairs[labels[rows] == 1].merge(reversed_negatives.drop_duplicates(keys), on=keys)
        if len(found):
            ids = task_input.text("item_id")
            named = sorted(
                zip(*(ids.take(found[side].to_numpy()).to_pylist() for side in ("row_x", "row_y")), strict=True)
            )
            yield finding(
                "conflicting_labels",
                f"{len(named):,} pairs are positive, and negative with their two partners in the other order: "
                f"{listing((' and '.join(each) for each in named), 3)}. Both items of each were kept, and a score that "
                "ignores the order cannot get both right.",
                ids=[list(each) for each in named[:_MOST_EXAMPLES]],
            )


def _partners(task_input: TaskInput) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Where items are pairs: a code for each item's data set, and one for each of its two partners."""
    for columns in (each for each in task_input.spec.alike_columns if len(each) == 2):
        [(first, second)] = key_codes({column: task_input.columns.names(column) for column in columns}, [columns])
        yield np.zeros(len(task_input), int), first, second
    has_genes = task_input.spec.kind == "pairs" and all(map(task_input.has, ("accession", "gene_a", "gene_b")))
    if has_genes and (task_input.columns.numbers("gene_a") > task_input.columns.numbers("gene_b")).any():
        place = (task_input.codes(task_input.pairs.data_set).astype(np.int64) << 32) + task_input.codes("accession")
        yield place, task_input.whole_numbers("gene_a"), task_input.whole_numbers("gene_b")
