"""A user's own table as a task, for `audit` and `build`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.bio import letters, splits
from nullrow.bio.letters import Molecule
from nullrow.bio.variants import Substitutions
from nullrow.core.items import text_array
from nullrow.core.settings import DEFAULT_CAPACITY, metric_named
from nullrow.errors import InputError, listing
from nullrow.io.cells import as_mask
from nullrow.io.documents import validated
from nullrow.io.repeats import merge_repeated_ids
from nullrow.io.tables import ROW_NAMES, Table
from nullrow.tasks.breakdowns import Breakdown
from nullrow.tasks.building import row_ids
from nullrow.tasks.filters import parse_conditions
from nullrow.tasks.groups import GroupKeys, join_groups, possible_relatives
from nullrow.tasks.labels import LabelRule, read_labels, require_binary
from nullrow.tasks.spec import FORMAT, ConfigSpec, Task, TaskSpec
from nullrow.tasks.task_input import FEATURES

ID_HEADERS = ("item_id", "id")
_RESERVED = ("item_id", "label", "binary_label", "split", "group", "units", "key", "sequence", "reference", "mutant")
_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), splits.TRAIN),
    **dict.fromkeys(("validation", "valid", "val", "dev"), splits.VALIDATION),
    **dict.fromkeys(("test", "testing"), splits.TEST),
}


@dataclass(frozen=True, kw_only=True)
class ColumnRoles:
    """Which column is which."""

    label: str
    id: str | None = None
    group: Sequence[str] = ()
    sequence: str | None = None
    mutant: str | None = None
    split: str | None = None
    by: Sequence[str] = ()
    positive: LabelRule | None = None
    wild_type: str | None = None
    """The sequence itself."""
    molecule: Molecule | None = None
    negative: LabelRule | None = None
    hold: Sequence[str] = ()
    where: Sequence[str] = ()
    group_keys: GroupKeys = "auto"

    def __post_init__(self) -> None:
        for name in ("label", "id", "sequence", "mutant", "split"):
            if not isinstance(getattr(self, name), str if name == "label" else str | None):
                raise InputError(f"{name} must be the name of one column, not {type(getattr(self, name)).__name__}.")
        if self.molecule not in (None, *get_args(Molecule)):
            raise InputError(f"There is no molecule {self.molecule!r}. Choose from: {listing(get_args(Molecule))}.")

    @property
    def headers(self) -> list[str]:
        named = [self.label, self.id, *self.group, self.sequence, self.mutant, self.split]
        return [name for name in named if name] + self.further_columns

    @property
    def further_columns(self) -> list[str]:
        """Those that break the items down, are held fixed, or choose among the items."""
        return [*(Breakdown.parse(text).column for text in (*self.by, *self.hold)), *parse_conditions(self.where)]


@dataclass
class UserRows:
    columns: dict[str, Any]
    molecule: Molecule | None
    resampling_unit: str
    notes: list[str]
    has_ids: bool = True
    """False where the items are named by their row numbers."""
    group_columns: Sequence[str] = ()
    alike_columns: Sequence[Sequence[str]] = ()

    def as_task(self, *, by: Sequence[str], primary: str | None, capacity: int | None, **about: Any) -> Task:
        columns = self.columns
        kind = "variants" if "reference" in columns else "sequences" if "sequence" in columns else "table"
        controls = ["mutation_count"] if "mutant" in columns else []
        controls += ["blosum62"] if controls and self.molecule == "protein" else []
        tuned = ["tuned_composition"] if self.molecule == "protein" or "binary_label" in columns else []
        if "sequence" in columns:
            controls += [
                "length",
                *([] if self.molecule == "protein" else ["gc"]),
                "composition",
                *tuned,
                "nearest_neighbour",
            ]
        default = "precision_at_capacity" if capacity else "auroc" if "binary_label" in columns else "spearman"
        content = {
            "format": FORMAT,
            "version": "1",
            "kind": kind,
            "molecule": self.molecule,
            "primary_metric": metric_named(primary or default).name,
            "capacity": capacity or DEFAULT_CAPACITY,
            "controls": controls,
            "breakdowns": list(by),
            "group_columns": list(self.group_columns),
            "alike_columns": list(self.alike_columns),
            "configs": {"default": ConfigSpec(resampling_unit=self.resampling_unit, notes=self.notes)},
            **about,
        }
        table = pa.table({name: pa.array(values, from_pandas=True) for name, values in columns.items()})
        return Task(validated(TaskSpec, content, "The task"), lambda _: table)


def distinct_items(table: Table, layout: ColumnRoles, scores: Sequence[str] = ()) -> tuple[Table, list[str]]:
    """The table with one row for each id, and notes on the rows that were left out or joined."""
    if (id_column := _id_column(table, layout)) is None:
        return table, []
    same = [header for name in layout.headers if (header := table.find(name)) and header not in scores]
    found = merge_repeated_ids(table, table.text(id_column), scores=scores, same=same)
    return found.table, found.notes


def _id_column(table: Table, layout: ColumnRoles) -> str | None:
    if layout.id:
        return table.require(layout.id)
    return table.find(*ID_HEADERS) or layout.mutant or _names_items(table, "mutant") or table.find(ROW_NAMES)


def read_rows(table: Table, layout: ColumnRoles, *, primary: str | None, capacity: int | None) -> UserRows:
    """From a table that `distinct_items` returned."""
    labels = read_labels(table, layout.label, layout.positive, layout.negative)
    require_binary(table, layout.label, labels, primary, capacity)
    notes = list(labels.notes)
    if notes and layout.where:
        notes.append("Those counts are of the whole table, before some items were chosen.")
    id_column = _id_column(table, layout)
    ids = table.text(id_column) if id_column else text_array(row_ids(len(table)))
    columns: dict[str, Any] = {"item_id": ids, **labels.columns()}
    columns["split"] = _splits(table, layout.split) if layout.split else pa.repeat(splits.TEST, len(table))
    molecule, substitutions = _add_sequences(columns, table, layout)

    unit = "item"
    alike: list[list[str]] = []
    keys = {header: table.names(header) for header in map(table.require, layout.group)}
    if keys or layout.group_keys != "auto":
        columns["group"], alike, remarks = join_groups(keys, ids, layout.group_keys)
        unit, notes = " and ".join(keys) + (" component" if len(keys) > 1 else ""), notes + remarks
    elif substitutions is not None:
        columns["units"], unit = substitutions.units()
    # Each column is a shortcut by itself. One whose name is one of ours is known only through `group`.
    columns |= {header: names for header, names in keys.items() if header not in _RESERVED}
    group_columns = list(dict.fromkeys("group" if header in _RESERVED else header for header in keys))
    alike = [[header for header in headers if header not in _RESERVED] for headers in alike]
    for name in layout.further_columns:
        if table.find(name) in group_columns:
            continue
        if name in _RESERVED and name not in (
            layout.label,
            layout.split,
            layout.sequence,
            layout.mutant,
            *layout.group,
        ):
            if name in columns:
                other_way = " Or, to evaluate only the test rows, pass --split split." if name == "split" else ""
                raise InputError(f"nullrow uses the name {name!r} itself. Rename that column.{other_way}")
            columns[name] = table.raw(name)
        elif name not in columns and (table.find(name) or name not in FEATURES):
            columns[name] = table.raw(name)
    return UserRows(
        columns, molecule, unit, notes, bool(id_column), group_columns, [each for each in alike if each[1:]]
    )


def _names_items(table: Table, name: str) -> str | None:
    header = table.find(name)
    return header if header and pc.count_distinct(table.text(header)).as_py() == len(table) else None


def _splits(table: Table, column: str) -> pa.Array:
    words = pc.utf8_lower(table.text(column, required=True))
    index = pc.index_in(words, pa.array(list(_SPLIT_WORDS), words.type))
    if index.null_count:
        table.refuse(column, int(as_mask(index.is_null()).argmax()), "is not a split. Write train, validation or test")
    split = pa.array(list(_SPLIT_WORDS.values())).take(index)
    if not pc.any(pc.equal(split, splits.TEST)).as_py():
        raise InputError(f"{table.name}, column {column!r}: no row is 'test'. Mark the rows to evaluate so.")
    return split


def _add_sequences(
    columns: dict[str, Any], table: Table, layout: ColumnRoles
) -> tuple[Molecule | None, Substitutions | None]:
    sequences, wild_type = None, layout.wild_type
    if layout.sequence:
        sequences = letters.tidy(table.text(layout.sequence, required=True))
        if (wrong := ~as_mask(pc.match_substring_regex(sequences, letters.VALID_SEQUENCE))).any():
            table.refuse(layout.sequence, int(wrong.argmax()), "is not a sequence. Give one letter a residue")
        sequences = letters.without_final_stop(sequences, wild_type)
    elif wild_type and not layout.mutant:
        raise InputError("A wild type needs the variants too. Name their column with --mutant or --sequence.")
    molecule = layout.molecule
    if molecule is None and (sequences is not None or wild_type):
        molecule = letters.guess_molecule(sequences if sequences is not None else text_array([wild_type]))
    elif molecule is None and layout.mutant:
        molecule = letters.guess_molecule(
            pc.replace_substring_regex(letters.tidy(table.text(layout.mutant).fill_null("")), "[^A-Z]|WT", "")
        )
    if sequences is not None:
        columns["sequence"] = sequences = letters.canonical(sequences, molecule)
    if wild_type:
        wild_type = letters.canonical(text_array([wild_type]), molecule)[0].as_py()

    if layout.mutant:
        mutants = table.text(layout.mutant, required=True)
        substitutions = Substitutions.parse(mutants, wild_type, table.where, nucleic=molecule != "protein")
        if sequences is not None and wild_type:
            substitutions.check_sequences(sequences, table.where)
        columns["mutant"] = substitutions.names()
    elif wild_type and sequences is not None:
        substitutions = Substitutions.between(sequences, wild_type, table.where)
    else:
        return molecule, None
    if wild_type:
        columns |= substitutions.columns()
    return molecule, substitutions


def add_split(rows: UserRows, *, test_share: float, validation_share: float, identity: float, seed: int) -> None:
    """Split by whole groups, after joining the given groups by sequence similarity."""
    if not (test_share > 0 and validation_share >= 0 and test_share + validation_share < 1):
        raise InputError(
            f"The held-out shares ({test_share} and {validation_share}) must leave some training rows. Try 0.2 and 0.1."
        )
    if not 0 < identity <= 1:
        raise InputError(f"The identity is a share above 0 and up to 1, such as 0.9, not {identity}.")
    columns, together = rows.columns, []
    keys = [np.arange(len(columns["item_id"]))]
    if "group" in columns:
        named = {column: columns[column] for column in ("group", *rows.group_columns)}
        keys.append(possible_relatives(named, rows.alike_columns))
        together.append(f"items of one {rows.resampling_unit}")
    if "sequence" in columns and rows.molecule:
        clusters, method = splits.relatives(columns["sequence"], identity, rows.molecule)
        keys.append(clusters)
        together.append(method)
    groups = splits.named_components(keys, columns.get("group", columns.get("sequence", columns["item_id"])))
    split = splits.assign(groups, {splits.TEST: test_share, splits.VALIDATION: validation_share}, seed=seed)
    sizes = np.bincount(splits.codes(groups))
    if not {splits.TRAIN, splits.TEST} <= set(split):
        raise InputError(
            f"The {len(split):,} items form {len(sizes):,} groups, the largest with {sizes.max():,}, which cannot be "
            "split so. Raise --identity, or choose finer --group columns."
        )
    if "group" not in columns:
        groups = splits.named_components(keys, columns["item_id"])
    columns["split"], columns["group"] = split, groups
    if "units" not in columns and together:
        rows.resampling_unit = "group of relatives"
    rows.notes.append(
        f"Split with seed {seed} over {len(sizes):,} groups, keeping together: {'; '.join(together) or 'nothing'}."
    )
