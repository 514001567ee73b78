"""Brings two studies into one order of parts and items, or says in what they differ."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.core.items import Items, text_array
from nullrow.core.merging import shared_controls
from nullrow.core.study import Part, Study
from nullrow.errors import counted, listing


class StudiesDiffer(Exception):
    """Two studies cannot be joined. Its text says in what they differ, and follows the words "differ in"."""


def aligned(first: Study, second: Study) -> Study:
    """Return the second study with its parts and items in the order of the first."""
    by_name = {part.name: part for part in second.parts}
    _require_same("configs", sorted(part.name for part in first.parts), sorted(by_name))
    parts = [_aligned_part(part, by_name[part.name]) for part in first.parts]
    ours, theirs = first.settings, second.settings
    _require_same("seed", ours.seed, theirs.seed)
    _require_same("primary metric", ours.primary_metric, theirs.primary_metric)
    _require_same("metrics", sorted(ours.metrics), sorted(theirs.metrics))
    _require_same("capacity", ours.capacity, theirs.capacity)
    for part, other in zip(first.parts, parts, strict=True):
        _require_same_design(part, other, (ours.resampling_unit, theirs.resampling_unit))
    return replace(second, parts=parts)


def _require_same(what: str, first: Any, second: Any) -> None:
    if first == second:
        return
    if isinstance(first, list):
        first, second = (
            [each for each in one if each not in other] for one, other in ((first, second), (second, first))
        )
        raise StudiesDiffer(f"their {what}: {_only_in(first, second)}")
    raise StudiesDiffer(f"their {what}: {first} against {second}")


def _only_in(first: Sequence[str], second: Sequence[str]) -> str:
    sides = (("first", first), ("second", second))
    return ", and ".join(f"only the {side} has {listing(names, 3)}" for side, names in sides if names)


def _aligned_part(first: Part, second: Part) -> Part:
    ours, theirs = first.items.ids, second.items.ids
    if not ours.equals(theirs):
        rows = pc.index_in(ours, theirs)
        if rows.null_count or len(ours) != len(theirs):
            only_ours = ours.filter(rows.is_null()).to_pylist()
            only_theirs = theirs.filter(pc.invert(pc.is_in(theirs, ours))).to_pylist()
            raise StudiesDiffer(
                f"their items ({len(ours):,} against {len(theirs):,}): {_only_in(only_ours, only_theirs)}"
            )
        second = second.take(rows.to_numpy())
    _require_same_numbers("labels", first.items, first.items.label, second.items.label, exactly=True)
    _require_same_numbers("classes", first.items, first.items.binary_label, second.items.binary_label)
    return second


def _require_same_numbers(
    what: str, items: Items, first: np.ndarray | None, second: np.ndarray | None, *, exactly: bool = False
) -> None:
    if first is None or second is None:
        if first is not second:
            raise StudiesDiffer(f"their {what}: only one of them has any")
        return
    # Fitted controls can differ in their last digits between two processors. Labels are stored exactly.
    relative, absolute = (0, 0) if exactly else (1e-6, 1e-9)
    differing = np.flatnonzero(~np.isclose(first, second, rtol=relative, atol=absolute, equal_nan=True))
    if len(differing):
        row = int(differing[0])
        raise StudiesDiffer(
            f"their {what}, for {counted(len(differing), 'item')}: {items.ids[row].as_py()} has {first[row]:.10g} "
            f"against {second[row]:.10g}"
        )


def _require_same_design(first: Part, second: Part, resampling_units: tuple[str, str]) -> None:
    """Check all else that fixes a number: the groups, the shortcuts to hold, the subgroups and the shared controls."""
    ours, theirs = first.items, second.items
    if not _are_same_groups(ours.groups, theirs.groups):
        raise StudiesDiffer("the groups that they resample (by {} against by {})".format(*resampling_units))
    held = [sorted(column for column, each in items.shortcuts.items() if each.is_required) for items in (ours, theirs)]
    _require_same("columns held fixed", *held)
    for column in held[0]:
        _require_same_numbers(
            f"levels of {column}", ours, ours.shortcuts[column].levels, theirs.shortcuts[column].levels
        )
    for column in ours.breakdowns.keys() & theirs.breakdowns.keys():
        if not text_array(ours.breakdowns[column]).equals(text_array(theirs.breakdowns[column])):
            raise StudiesDiffer(f"their subgroups by {column}")
    sizes = [part.training.n_train if part.training else 0 for part in (first, second)]
    _require_same("number of training rows", *sizes)
    controls = {control.name: control for control in shared_controls(second)}
    for control in shared_controls(first):
        # The random control follows the items' keys, which a table without ids takes from its scores.
        if control.name in controls and not control.is_draw:
            other = controls[control.name]
            _require_same(f"--lower-is-better for {control.name}", control.lower_is_better, other.lower_is_better)
            _require_same_numbers(f"control {control.name}", ours, control.scores, other.scores)


def _are_same_groups(first: pa.ListArray | None, second: pa.ListArray | None) -> bool:
    if first is None or second is None:
        return first is second
    names = pa.list_(pa.large_string())
    return first.cast(names).equals(second.cast(names))
