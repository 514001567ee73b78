"""This module turns a user's own table into a task, for the commands `audit` and `build`."""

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
from nullrow.errors import InputError, counted, listing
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
# These names of columns have a fixed meaning in a task.
_RESERVED = ("item_id", "label", "binary_label", "split", "group", "units", "key", "sequence", "reference", "mutant")
_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), splits.TRAIN),
    **dict.fromkeys(("validation", "valid", "val", "dev"), splits.VALIDATION),
    **dict.fromkeys(("test", "testing"), splits.TEST),
}


@dataclass(frozen=True, kw_only=True)
class ColumnRoles:
    """Says which column of a user's table holds what. Each field has the meaning of the flag of the same name."""

    label: str
    id: str | None = None
    group: Sequence[str] = ()
    sequence: str | None = None
    mutant: str | None = None
    split: str | None = None
    by: Sequence[str] = ()
    positive: LabelRule | None = None
    wild_type: str | None = None
    """The wild type's sequence itself, and not the name of a column or a file."""
    molecule: Molecule | None = None
    negative: LabelRule | None = None
    hold: Sequence[str] = ()
    where: Sequence[str] = ()
    group_keys: GroupKeys = "auto"

    def __post_init__(self) -> None:
        if self.molecule not in (None, *get_args(Molecule)):
            raise InputError(f"There is no molecule {self.molecule!r}. Choose from: {listing(get_args(Molecule))}.")

    @property
    def headers(self) -> list[str]:
        """Return the names of all the columns that have a role."""
        named = [self.label, self.id, *self.group, self.sequence, self.mutant, self.split]
        return [name for name in named if name] + self.further_columns

    @property
    def further_columns(self) -> list[str]:
        """Return the names of the columns that `by`, `hold` and `where` refer to."""
        return [*(Breakdown.parse(text).column for text in (*self.by, *self.hold)), *parse_conditions(self.where)]


@dataclass
class UserRows:
    """Holds the rows of a user's table, in the columns that a task has."""

    columns: dict[str, Any]
    """Each column's values, under the names that docs/formats.md gives."""
    molecule: Molecule | None
    resampling_unit: str
    """What reports call the things that the bootstrap draws."""
    notes: list[str]
    """Sentences about how the table was read, which the report shows."""
    has_ids: bool = True
    """False where the items are named by their row numbers."""
    group_columns: Sequence[str] = ()
    """The columns that `group` was made from."""
    alike_columns: Sequence[Sequence[str]] = ()
    """Sets of group columns that name the same things, such as the two proteins of a pair."""

    def as_task(self, *, by: Sequence[str], primary: str | None, capacity: int | None, **about: Any) -> Task:
        """Return a task with these rows as its only config. `about` holds further keys of its spec, such as `name`."""
        content = {
            "format": FORMAT,
            "version": "1",
            "kind": self._kind(),
            "molecule": self.molecule,
            "primary_metric": metric_named(primary or self._default_metric(capacity)).name,
            "capacity": capacity or DEFAULT_CAPACITY,
            "controls": self._controls(),
            "breakdowns": list(by),
            "group_columns": list(self.group_columns),
            "alike_columns": list(self.alike_columns),
            "configs": {"default": ConfigSpec(resampling_unit=self.resampling_unit, notes=self.notes)},
            **about,
        }
        table = pa.table({name: pa.array(values, from_pandas=True) for name, values in self.columns.items()})
        return Task(validated(TaskSpec, content, "The task"), load=lambda _: table)

    def _kind(self) -> str:
        if "reference" in self.columns:
            return "variants"
        return "sequences" if "sequence" in self.columns else "table"

    def _default_metric(self, capacity: int | None) -> str:
        if capacity:
            return "precision_at_capacity"
        return "auroc" if "binary_label" in self.columns else "spearman"

    def _controls(self) -> list[str]:
        """Return the names of the controls that suit these columns, simplest first."""
        is_protein = self.molecule == "protein"
        controls = []
        if "mutant" in self.columns:
            controls.append("mutation_count")
            if is_protein:
                controls.append("blosum62")
        if "sequence" in self.columns:
            controls.append("length")
            if not is_protein:
                controls.append("gc")
            controls.append("composition")
            if is_protein or "binary_label" in self.columns:
                controls.append("tuned_composition")
            controls.append("nearest_neighbour")
        return controls


def distinct_items(table: Table, roles: ColumnRoles, scores: Sequence[str] = ()) -> tuple[Table, list[str]]:
    """Return the table with one row for each id, and notes on the rows that were left out or merged.

    `scores` names the columns of scores, which are averaged over the rows of one id.
    """
    id_column = _id_column(table, roles)
    if id_column is None:
        return table, []
    headers = [table.find(name) for name in roles.headers]
    must_agree = [header for header in headers if header and header not in scores]
    merged = merge_repeated_ids(table, table.text(id_column), scores=scores, same=must_agree)
    return merged.table, merged.notes


def _id_column(table: Table, roles: ColumnRoles) -> str | None:
    """Return the column that names the items, or None if they must be named by their row numbers."""
    if roles.id:
        return table.require(roles.id)
    return table.find(*ID_HEADERS) or roles.mutant or _header_if_distinct(table, "mutant") or table.find(ROW_NAMES)


def _header_if_distinct(table: Table, name: str) -> str | None:
    """Return the header of a column if the table has it, and it has a different value in every row."""
    header = table.find(name)
    if header and pc.count_distinct(table.text(header)).as_py() == len(table):
        return header
    return None


def read_rows(table: Table, roles: ColumnRoles, *, primary: str | None, capacity: int | None) -> UserRows:
    """Read the ids, labels, splits, sequences and groups of a table that `distinct_items` returned."""
    labels = read_labels(table, roles.label, roles.positive, roles.negative)
    require_binary(table, roles.label, labels, primary, capacity)
    notes = list(labels.notes)
    if notes and roles.where:
        notes.append("Those counts are of the whole table, before some items were chosen.")
    id_column = _id_column(table, roles)
    ids = table.text(id_column) if id_column else text_array(row_ids(len(table)))
    columns: dict[str, Any] = {"item_id": ids, **labels.columns()}
    columns["split"] = _read_splits(table, roles.split) if roles.split else pa.repeat(splits.TEST, len(table))
    molecule, substitutions = _add_sequences(columns, table, roles)

    rows = UserRows(columns, molecule, resampling_unit="item", notes=notes, has_ids=bool(id_column))
    if roles.group or roles.group_keys != "auto":
        _add_groups(rows, table, roles)
    elif substitutions is not None:
        columns["units"], rows.resampling_unit = substitutions.units()
    _add_further_columns(rows, table, roles)
    return rows


def _add_groups(rows: UserRows, table: Table, roles: ColumnRoles) -> None:
    """Add the column `group`, which joins the items that share a key in any of the user's group columns."""
    keys = {header: table.names(header) for header in map(table.require, roles.group)}
    rows.columns["group"], alike_columns, notes = join_groups(keys, rows.columns["item_id"], roles.group_keys)
    rows.notes += notes
    rows.resampling_unit = " and ".join(keys)
    if len(keys) > 1:
        rows.resampling_unit += " component"
    # Each column is also kept, to be reported as a shortcut. One with a reserved name is known only through `group`.
    rows.columns |= {header: names for header, names in keys.items() if header not in _RESERVED}
    rows.group_columns = list(dict.fromkeys("group" if header in _RESERVED else header for header in keys))
    kept_alike = [[header for header in headers if header not in _RESERVED] for headers in alike_columns]
    rows.alike_columns = [headers for headers in kept_alike if len(headers) > 1]


def _add_further_columns(rows: UserRows, table: Table, roles: ColumnRoles) -> None:
    """Copy the columns that `by`, `hold` and `where` refer to, unless the rows have them or they can be computed."""
    with_a_role = (roles.label, roles.split, roles.sequence, roles.mutant, *roles.group)
    for name in roles.further_columns:
        if table.find(name) in rows.group_columns:
            continue
        if name not in rows.columns:
            if table.find(name) or name not in FEATURES:
                rows.columns[name] = table.raw(name)
        elif name in _RESERVED and name not in with_a_role:
            other_way = " Or, to evaluate only the test rows, pass --split split." if name == "split" else ""
            raise InputError(f"nullrow uses the name {name!r} itself. Rename that column.{other_way}")


def _read_splits(table: Table, column: str) -> pa.Array:
    """Return each row's split by its standard name, whichever of the usual words the column has for it."""
    words = pc.utf8_lower(table.text(column, required=True))
    index = pc.index_in(words, pa.array(list(_SPLIT_WORDS), words.type))
    if index.null_count:
        table.refuse(column, int(as_mask(index.is_null()).argmax()), "is not a split. Write train, validation or test")
    split = pa.array(list(_SPLIT_WORDS.values())).take(index)
    if not pc.any(pc.equal(split, splits.TEST)).as_py():
        raise InputError(f"{table.name}, column {column!r}: no row is 'test'. Write 'test' in the rows to evaluate.")
    return split


def _add_sequences(
    columns: dict[str, Any], table: Table, roles: ColumnRoles
) -> tuple[Molecule | None, Substitutions | None]:
    """Add `sequence`, `mutant` and `reference` to the columns, as far as the table and the wild type give them.

    Return the molecule and each row's substitutions. Either is None if it is not known.
    """
    wild_type = roles.wild_type
    if wild_type and not (roles.sequence or roles.mutant):
        raise InputError("A wild type needs the variants too. Name their column with --mutant or --sequence.")
    sequences = _read_sequences(table, roles.sequence, wild_type) if roles.sequence else None
    molecule = roles.molecule or _guess_molecule(table, roles, sequences)
    if sequences is not None:
        sequences = letters.canonical(sequences, molecule)
        columns["sequence"] = sequences
    if wild_type:
        wild_type = letters.canonical(text_array([wild_type]), molecule)[0].as_py()

    if roles.mutant:
        mutants = table.text(roles.mutant, required=True)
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


def _read_sequences(table: Table, column: str, wild_type: str | None) -> pa.Array:
    sequences = letters.tidy(table.text(column, required=True))
    is_valid = as_mask(pc.match_substring_regex(sequences, letters.VALID_SEQUENCE))
    if not is_valid.all():
        table.refuse(column, int(is_valid.argmin()), "is not a sequence. Give one letter for each residue")
    return letters.without_final_stop(sequences, wild_type)


def _guess_molecule(table: Table, roles: ColumnRoles, sequences: pa.Array | None) -> Molecule | None:
    """Guess the molecule from the sequences, or else from the wild type, or else from the mutants' names."""
    if sequences is not None:
        return letters.guess_molecule(sequences)
    if roles.wild_type:
        return letters.guess_molecule(text_array([roles.wild_type]))
    if roles.mutant:
        names = letters.tidy(table.text(roles.mutant).fill_null(""))
        residues = pc.replace_substring_regex(names, pattern="[^A-Z]|WT", replacement="")
        return letters.guess_molecule(residues)
    return None


def add_split(rows: UserRows, *, test_share: float, validation_share: float, identity: float, seed: int) -> None:
    """Divide the rows into training, validation and test sets, so that related items stay in one set.

    Items are related if they share a group, or if their sequences are similar by the threshold `identity`. The sets of
    relatives replace the column `group`.
    """
    if not (test_share > 0 and validation_share >= 0 and test_share + validation_share < 1):
        raise InputError(
            f"The held-out shares ({test_share} and {validation_share}) must leave some training rows. Try 0.2 and 0.1."
        )
    if not 0 < identity <= 1:
        raise InputError(f"The identity is a share above 0 and up to 1, such as 0.9, not {identity}.")
    columns = rows.columns
    # Each array of codes ties together the rows that share a code. The first one ties none.
    ties = [np.arange(len(columns["item_id"]))]
    kept_together = []
    if "group" in columns:
        named = {column: columns[column] for column in ("group", *rows.group_columns)}
        ties.append(possible_relatives(named, rows.alike_columns))
        kept_together.append(f"items of one {rows.resampling_unit}")
    if "sequence" in columns and rows.molecule:
        clusters, method = splits.relatives(columns["sequence"], identity, rows.molecule)
        ties.append(clusters)
        kept_together.append(method)
    naming_column = next(name for name in ("group", "sequence", "item_id") if name in columns)
    groups = splits.named_components(ties, columns[naming_column])
    split = splits.assign(groups, {splits.TEST: test_share, splits.VALIDATION: validation_share}, seed=seed)
    sizes = np.bincount(splits.codes(groups))
    if not {splits.TRAIN, splits.TEST} <= set(split):
        raise InputError(
            f"The table cannot be split into training and test rows: it has {counted(len(split), 'item')} in "
            f"{counted(len(sizes), 'group')}, the largest with {sizes.max():,}. Raise --identity, or choose finer "
            "--group columns."
        )
    if "group" not in columns:
        # Sequences may have named the groups for the draw, but the stored names are ids.
        groups = splits.named_components(ties, columns["item_id"])
    columns["split"] = split
    columns["group"] = groups
    if "units" not in columns and kept_together:
        rows.resampling_unit = "group of relatives"
    rows.notes.append(
        f"The items were split with seed {seed} over {counted(len(sizes), 'group')}, keeping together: "
        f"{'; '.join(kept_together) or 'nothing'}."
    )
