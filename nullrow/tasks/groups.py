"""How the columns of `--group` join items into groups of relatives."""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Literal, NamedTuple, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.bio import splits
from nullrow.errors import InputError, listing
from nullrow.io.cells import flags, is_missing
from nullrow.io.grids import fold
from nullrow.stats.groups import components

GroupKeys = Literal["auto", "shared", "separate"]
_COUNTER = r"^([+-]?\d{1,3}(\.\d+)?|\pL)$"
"""Keys like 12 or B, which unlike things such as plates and rows share by accident."""
_TWO_SIDES = (("bait", "prey"), ("source", "target"), ("a", "b"), ("1", "2"), ("i", "j"))


class Groups(NamedTuple):
    names: pa.Array
    """Each item's group."""
    alike_columns: list[list[str]]
    """Sets of columns that name the same things, such as the two proteins of a pair."""
    notes: list[str]


def join_groups(keys: Mapping[str, pa.Array], ids: pa.Array, reading: GroupKeys) -> Groups:
    """Items that share a key are one group. `keys` holds each column's names; a missing one joins nothing."""
    if reading not in get_args(GroupKeys):
        raise InputError(f"--group-keys takes {listing(get_args(GroupKeys))}, not {reading!r}.")
    if reading != "auto" and len(keys) < 2:
        raise InputError("--group-keys says how several columns of --group relate. Name at least two, or drop it.")
    alike, notes = _alike_columns(keys, reading)
    notes += [note for column, names in keys.items() if (note := _note_on_missing_marks(column, names))]
    if lone := pc.coalesce(*keys.values()).null_count:
        notes.append(f"{lone:,} items have no {' or '.join(keys)}, so each is a group of its own.")
    own = _prefixed("item", ids)
    if len(keys) == 1:
        return Groups(pc.coalesce(*keys.values(), own), alike, notes)
    tagged = [_prefixed(column, names) for column, names in keys.items()]
    return Groups(splits.named_components(key_codes(keys, alike), pc.coalesce(*tagged, own)), alike, notes)


def key_codes(keys: Mapping[str, pa.Array], alike_columns: Sequence[Sequence[str]]) -> list[np.ndarray]:
    """The keys as `components` takes them. Columns that name the same things share their codes."""
    pooled = {column for columns in alike_columns for column in columns}
    kinds = [*alike_columns, *([column] for column in keys if column not in pooled)]
    return [splits.codes(pa.concat_arrays([keys[column] for column in kind])).reshape(len(kind), -1) for kind in kinds]


def loose_spelling(names: pa.Array) -> pa.Array:
    """Names in lower case and without spaces, so that `Fam 1` is `fam1`."""
    encoded = names.dictionary_encode()
    return pc.replace_substring_regex(pc.utf8_lower(encoded.dictionary), r"[\s\pZ]+", "").take(encoded.indices)


def possible_relatives(keys: Mapping[str, pa.Array], alike_columns: Sequence[Sequence[str]]) -> np.ndarray:
    """A code for each item, which it shares with all that may be its relatives: a slip of spelling must hide none."""
    return components(key_codes({column: loose_spelling(names) for column, names in keys.items()}, alike_columns))


def _prefixed(prefix: str, names: pa.Array) -> pa.Array:
    return pc.utf8_replace_slice(names, 0, 0, f"{prefix} ")


def _alike_columns(keys: Mapping[str, pa.Array], reading: GroupKeys) -> tuple[list[list[str]], list[str]]:
    """Also a note for each two columns whose reading makes a difference."""
    columns, links, notes = list(keys), [], []
    distinct = [pc.unique(loose_spelling(names)).drop_null() for names in keys.values()] if columns[1:] else []
    for first, second in combinations(range(len(columns)), 2):
        common = distinct[first].filter(pc.is_in(distinct[first], distinct[second])).sort()
        if not len(common):
            continue
        names, both = keys[columns[first]], f"{columns[first]} and {columns[second]}"
        example = pc.min(names.filter(pc.equal(loose_spelling(names), common[0]))).as_py()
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
    kind = components([np.arange(len(columns))], np.array(links, int))
    kinds = [[columns[at] for at in np.flatnonzero(kind == code)] for code in np.unique(kind)]
    return [each for each in kinds if len(each) > 1], notes


def _name_the_same(first: str, second: str, common: pa.Array) -> bool:
    """Whether two columns with these keys in common name the same things, by their headers or else by the keys.

    >>> [_name_the_same(*headers, pa.array(["1", "2"])) for headers in (("gene_a", "gene_b"), ("plate", "row"))]
    [True, False]
    """
    words = [re.findall(r"[^\W\d_]+|\d+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", each))) for each in (first, second)]
    if len(words[0]) == len(words[1]):
        differing = [sorted(pair) for pair in zip(*words, strict=True) if pair[0] != pair[1]]
        if len(differing) == 1 and tuple(differing[0]) in _TWO_SIDES:
            return True
    is_counter = flags(pc.match_substring_regex(common, _COUNTER))
    return bool((~is_counter & ~is_missing(common)).any())


def _note_on_missing_marks(column: str, names: pa.Array) -> str | None:
    distinct = pc.unique(names).drop_null()
    marks = distinct.filter(is_missing(distinct)).sort()
    if not len(marks):
        return None
    count = int(flags(pc.is_in(names, marks)).sum())
    return (
        f"{count:,} items have {listing(map(repr, marks.to_pylist()))} in {column}, which was read as a group's name. "
        "If it means that the group is unknown, leave those cells empty."
    )
