"""This module joins items into groups of relatives by the columns of `--group`.

A key is a value in one of those columns, such as the name of a gene. Items that share a key are in one group.
Columns are "alike" if they name the same things, as bait and prey do, so that a key in one matches it in the other.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Literal, NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.bio import splits
from nullrow.errors import InputError, counted, listing
from nullrow.io.cells import as_mask, is_missing
from nullrow.io.grids import comparable_header
from nullrow.stats.groups import components

GroupKeys = Literal["auto", "shared", "separate"]
_COUNTER = r"^([+-]?\d{1,3}(\.\d+)?|\pL)$"
"""Matches keys like 12 or B, which unrelated columns, such as plate and row, can share by accident."""
_TWO_SIDES = (("bait", "prey"), ("source", "target"), ("a", "b"), ("1", "2"), ("i", "j"))
"""Words that tell the two sides of a pair apart in headers, as in gene_a and gene_b. Each pair is sorted."""


class Groups(NamedTuple):
    """The group of each item, and how the columns of `--group` were read."""

    names: pa.Array
    """The name of each item's group."""
    alike_columns: list[list[str]]
    """Sets of columns that name the same things, such as the two proteins of a pair."""
    notes: list[str]


def join_groups(keys: Mapping[str, pa.Array], ids: pa.Array, reading: GroupKeys) -> Groups:
    """Put items that share a key, directly or through other items, into one group. A missing key joins nothing.

    `keys` holds each column's keys by its header. `reading` is the value of `--group-keys`: the columns name the same
    things ("shared") or different things ("separate"), or their headers and keys decide ("auto").
    """
    if reading not in get_args(GroupKeys):
        raise InputError(f"--group-keys takes {listing(get_args(GroupKeys))}, not {reading!r}.")
    if reading != "auto" and len(keys) < 2:
        raise InputError("--group-keys says how several columns of --group relate. Name at least two, or drop it.")
    alike_columns, notes = _find_alike_columns(keys, reading)
    for column, names in keys.items():
        if note := _note_on_missing_marks(column, names):
            notes.append(note)
    n_without_key = pc.coalesce(*keys.values()).null_count
    if n_without_key == 1:
        notes.append(f"1 item has no {' or '.join(keys)}, so it is a group of its own.")
    elif n_without_key:
        notes.append(f"{n_without_key:,} items have no {' or '.join(keys)}, so each is a group of its own.")

    own_names = _prefixed("item", ids)
    if len(keys) == 1:
        group_names = pc.coalesce(*keys.values(), own_names)
    else:
        keys_with_headers = [_prefixed(column, names) for column, names in keys.items()]
        first_keys = pc.coalesce(*keys_with_headers, own_names)
        group_names = splits.named_components(key_codes(keys, alike_columns), first_keys)
    return Groups(group_names, alike_columns, notes)


def key_codes(keys: Mapping[str, pa.Array], alike_columns: Sequence[Sequence[str]]) -> list[np.ndarray]:
    """Return the keys as integer codes for `components`. Alike columns share their codes, as the rows of one array."""
    in_a_set = {column for columns in alike_columns for column in columns}
    single_columns = [[column] for column in keys if column not in in_a_set]
    codes = []
    for columns in [*alike_columns, *single_columns]:
        pooled_keys = pa.concat_arrays([keys[column] for column in columns])
        codes.append(splits.codes(pooled_keys).reshape(len(columns), -1))
    return codes


def loose_spelling(names: pa.Array) -> pa.Array:
    """Return names in lower case and without spaces, so that `Fam 1` equals `fam1`."""
    encoded = names.dictionary_encode()
    return pc.replace_substring_regex(pc.utf8_lower(encoded.dictionary), r"[\s\pZ]+", "").take(encoded.indices)


def possible_relatives(keys: Mapping[str, pa.Array], alike_columns: Sequence[Sequence[str]]) -> np.ndarray:
    """Return a group number for each item, ignoring case and spaces in keys so that neither can hide a relative."""
    return components(key_codes({column: loose_spelling(names) for column, names in keys.items()}, alike_columns))


def _prefixed(prefix: str, names: pa.Array) -> pa.Array:
    return pc.utf8_replace_slice(names, 0, 0, f"{prefix} ")


def _find_alike_columns(keys: Mapping[str, pa.Array], reading: GroupKeys) -> tuple[list[list[str]], list[str]]:
    """Return the sets of columns that name the same things, and a note on each two columns with a key in common."""
    columns = list(keys)
    if len(columns) < 2:
        return [], []
    links, notes = [], []
    distinct = [pc.unique(loose_spelling(names)).drop_null() for names in keys.values()]
    for first, second in combinations(range(len(columns)), 2):
        common = distinct[first].filter(pc.is_in(distinct[first], distinct[second])).sort()
        if not len(common):
            continue
        names = keys[columns[first]]
        example = pc.min(names.filter(pc.equal(loose_spelling(names), common[0]))).as_py()
        both = f"{columns[first]} and {columns[second]}"
        if reading == "shared" or (reading == "auto" and _name_the_same(columns[first], columns[second], common)):
            links.append([first, second])
            notes.append(
                f"The columns {both} were read as naming the same things, so a key such as {example} joins items "
                "whichever column it is in. If they name unlike things, pass --group-keys separate."
            )
        else:
            notes.append(
                f"The columns {both} were read as naming unlike things, although both hold keys such as {example}. "
                "If they name the same things, such as the two proteins of a pair, pass --group-keys shared."
            )
    set_of_column = components([np.arange(len(columns))], np.array(links, int))
    alike_columns = []
    for code in np.unique(set_of_column):
        members = np.flatnonzero(set_of_column == code)
        if len(members) > 1:
            alike_columns.append([columns[index] for index in members])
    return alike_columns, notes


def _name_the_same(first: str, second: str, common: pa.Array) -> bool:
    """Return whether two columns name the same things, judging by their headers or else by their common keys.

    >>> [_name_the_same(*headers, pa.array(["1", "2"])) for headers in (("gene_a", "gene_b"), ("plate", "row"))]
    [True, False]
    """
    first_words, second_words = _header_words(first), _header_words(second)
    if len(first_words) == len(second_words):
        differing = [sorted(pair) for pair in zip(first_words, second_words, strict=True) if pair[0] != pair[1]]
        if len(differing) == 1 and tuple(differing[0]) in _TWO_SIDES:
            return True
    is_counter = as_mask(pc.match_substring_regex(common, _COUNTER))
    return bool((~is_counter & ~is_missing(common)).any())


def _header_words(header: str) -> list[str]:
    """Split a header into lower-case words and numbers, so that geneA and gene_a both give "gene" and "a"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header)
    return re.findall(r"[^\W\d_]+|\d+", comparable_header(spaced))


def _note_on_missing_marks(column: str, names: pa.Array) -> str | None:
    """Return a note if a key such as NA, which may mean that the value is missing, was read as a group's name."""
    distinct = pc.unique(names).drop_null()
    marks = distinct.filter(is_missing(distinct)).sort()
    if not len(marks):
        return None
    count = int(as_mask(pc.is_in(names, marks)).sum())
    verb = "has" if count == 1 else "have"
    shown = listing(repr(mark) for mark in marks.to_pylist())
    return (
        f"{counted(count, 'item')} {verb} {shown} in {column}, which was read as a group's name. "
        "If it means that the group is unknown, leave those cells empty."
    )
