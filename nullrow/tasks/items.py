"""This module turns a config's test rows into the `Items` of a study, and measures how near they are to training."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from nullrow.analysis.supervision import LEAK_IDENTITY
from nullrow.core.items import Items, single_groups
from nullrow.core.study import Part, Training
from nullrow.io.tables import are_distinct
from nullrow.tasks.breakdowns import Breakdown
from nullrow.tasks.task_input import TaskInput


def labelled_items(task_input: TaskInput, labels: pa.Table) -> Items:
    """Return the test rows with their labels and resampling units."""
    rows = task_input.test

    def numbers(column: str) -> np.ndarray:
        return labels[column].cast(pa.float64()).to_numpy()[rows]

    groups = None
    if task_input.has("units"):
        groups = task_input.table["units"].take(rows).combine_chunks().cast(pa.list_(pa.large_string()))
    elif task_input.has("group"):
        groups = single_groups(task_input.groups.take(rows))
    binary_label = None
    if task_input.spec.columns.has_classes_by_view:
        binary_label = numbers("label")
    elif "binary_label" in labels.column_names:
        binary_label = numbers("binary_label")
    return Items(
        ids=task_input.text("item_id").take(rows),
        keys=task_input.keys[rows],
        label=numbers("label"),
        binary_label=binary_label,
        groups=groups,
    )


def resampling_unit(task_input: TaskInput, items: Items) -> str:
    """Return what the task calls its resampling units, corrected where that is not true of the rows."""
    stated = task_input.spec.configs[task_input.name].resampling_unit
    if items.groups is None:
        return "item"
    if stated == "item" and not are_distinct(items.groups.flatten()):
        return "group"
    return stated


def add_levels(parts: list[Part], breakdown: Breakdown, values: list[np.ndarray | pa.Array]) -> None:
    """Give the items of each part their subgroups. `values` holds the breakdown's column for each part."""
    for part, levels in zip(parts, breakdown.levels(values), strict=True):
        part.items.breakdowns[breakdown.column] = levels


def with_training(part: Part, task_input: TaskInput) -> Part:
    """Return the part with what the check for leakage needs: how near each test item is to the training rows."""
    items = part.items
    training = Training(len(task_input.train), len(task_input.validation))
    if task_input.has("group"):
        items = replace(items, group_in_train=task_input.shares_group(task_input.train).astype(float))
    if task_input.has("sequence"):
        neighbours, query_of_row = task_input.neighbours
        collection = task_input.collection
        n_training_sequences = len(np.unique(collection.index[task_input.train]))
        is_exhaustive = collection.is_exhaustive(len(neighbours.identity), n_training_sequences)
        search = "every pair aligned" if is_exhaustive else "the best matches of a sketch aligned"
        items = replace(items, train_identity=neighbours.identity[query_of_row])
        training = replace(training, one_parent=collection.one_parent, search=search)
    if len(task_input.validation) and (task_input.has("group") or task_input.has("sequence")):
        items = replace(items, relative_in_validation=_near_validation(task_input).astype(float))
    if task_input.variants is not None:
        test_sites = task_input.variants.take(task_input.test[items.eligible]).sites()
        training_sites = task_input.variants.take(task_input.train).sites()
        n_shared_sites = int(np.isin(test_sites, training_sites).sum())
        training = replace(training, test_positions=len(test_sites), positions_in_training=n_shared_sites)
    return replace(part, items=items, training=training)


def _near_validation(task_input: TaskInput) -> np.ndarray:
    """Return which test items have a relative among the validation rows, which choose a probe's layer and penalty."""
    has_relative = np.zeros(len(task_input.test), bool)
    if task_input.has("group"):
        has_relative |= task_input.shares_group(task_input.validation)
    if task_input.has("sequence"):
        neighbours, query_of_row = task_input.nearest(task_input.validation)
        # Variants of one parent are all similar, so among them only an identical sequence counts.
        least_identity = 1 if task_input.collection.one_parent else LEAK_IDENTITY - 1e-12
        has_relative |= neighbours.identity[query_of_row] >= least_identity
    return has_relative
