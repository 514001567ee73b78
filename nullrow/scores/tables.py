"""Scores that users bring, and how their ids are matched to a task's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.core.study import Record, Scores, text_array
from nullrow.errors import InputError, listing
from nullrow.io.cells import flags, in_one_form
from nullrow.io.grids import Grid
from nullrow.io.reading import read_content
from nullrow.io.repeats import one_row_an_id
from nullrow.io.tables import ROW_NAMES, Table, is_path, parse_table, read_table, split_sheet, stem
from nullrow.scores import vcf
from nullrow.scores.published import Published
from nullrow.tasks.spec import Task
from nullrow.tasks.task_input import TaskInput
from nullrow.tasks.user_tables import ID_HEADERS

SCORE_HEADERS = ("score", "prediction")
_ID_HEADERS = (*ID_HEADERS, "mutant", ROW_NAMES)
_CONFIG_HEADERS = ("config", "DMS_id")
_LOCUS_COLUMNS = ("locus_hg38", "locus_hg19")
_LISTED_IDS = 1000


@dataclass
class ScoreColumn:
    """One scorer's rows."""

    table: Table
    """For messages."""
    column: str | None
    """Where one was chosen by name."""
    ids: pa.Array
    scores: np.ndarray
    description: str
    reasons: np.ndarray | None = None
    loci: pa.Array | None = None
    notes: list[str] = field(default_factory=list)
    """On rows that were left out or joined."""
    licence: str = ""
    matched: np.ndarray = field(init=False)
    is_qualified: bool = False

    def __post_init__(self) -> None:
        self.matched = np.zeros(len(self.ids), bool)

    def why_unscored(self) -> pd.Categorical:
        if self.reasons is not None:
            return pd.Categorical(self.reasons)
        return pd.Categorical.from_codes(np.isnan(self.scores).astype(np.int8) - 1, ["the score is missing"])

    def scorer(self, task_input: TaskInput, name: str) -> Scores:
        item = self._items(task_input)
        rows = np.flatnonzero(item >= 0)
        self.matched[rows] = True
        if np.bincount(item[rows]).max(initial=0) > 1:  # Two spellings can name one item.
            self.table.take(rows).distinct_rows(task_input.text("item_id").take(item[rows]), self.scores[rows])
        given = self.why_unscored()
        scores, codes = np.full(len(task_input), np.nan), np.full(len(task_input), len(given.categories), np.int8)
        scores[item[rows]], codes[item[rows]] = self.scores[rows], given.codes[rows]
        reasons = pd.Categorical.from_codes(codes, [*given.categories, "not in the file"])
        return Scores(name, scores, reasons=reasons, description=self.description, licence=self.licence)

    def _items(self, task_input: TaskInput) -> np.ndarray:
        """The task's row for each of ours, or −1. Among several configs, only `CONFIG/ID` names an item."""
        known = task_input.text("item_id")
        if len(task_input.spec.configs) == 1 and self.ids.equals(known):
            return np.arange(len(known))
        item = (
            pc.index_in(self.ids, known) if len(task_input.spec.configs) == 1 else pa.nulls(len(self.ids), pa.int32())
        )
        if item.null_count:
            ids, known = in_one_form(self.ids), in_one_form(known)
            if len(task_input.spec.configs) == 1:
                item = pc.coalesce(item, pc.index_in(ids, known))
            qualified = pc.index_in(ids, pc.utf8_replace_slice(known, 0, 0, f"{task_input.name}/"))
            self.is_qualified |= qualified.null_count < len(item)
            item = pc.coalesce(item, qualified)
        if self.loci is not None:
            # One file has one genome build, so a chance match on the other must not count.
            builds = [
                pc.index_in(self.loci, task_input.text(column)) for column in _LOCUS_COLUMNS if task_input.has(column)
            ]
            item = pc.coalesce(item, min(builds, key=lambda found: found.null_count, default=item))
        return item.fill_null(-1).to_numpy()

    def unknown(self, name: str, task: Task, tested: pa.Array, n_scored: int) -> Record | None:
        """The ids that no config has. A file that is mostly such ids belongs to something else."""
        if self.matched.all():
            return None
        strays = pc.unique(self.ids.filter(~self.matched))
        total = pc.count_distinct(self.ids).as_py()
        for_larger_set = self.is_qualified or any(config.is_subset for config in task.spec.configs.values())
        if 2 * len(strays) > total and not (for_larger_set and 2 * n_scored >= len(tested)):
            configs = list(task.spec.configs)
            ours = tested[:3].to_pylist() if len(configs) == 1 else [f"{configs[0]}/{tested[0].as_py()}"]
            raise InputError(
                f"{self.table.name}: {len(strays):,} of its {total:,} ids are not in {task.spec.name}, such as "
                f"{listing(map(repr, strays[:3].to_pylist()))}. The task's ids are text like "
                f"{listing(map(repr, ours))}. "
                + (
                    "Check the genome build, that positions count from 1, and that alleles are on the forward strand."
                    if self.loci is not None
                    else "Check the task, its version and the id column."
                )
            )
        return {"scorer": name, "count": len(strays), "ids": strays.sort()[:_LISTED_IDS].to_pylist()}


def files_of(source: Any) -> list[Path]:
    if not is_path(source):
        return []
    path = split_sheet(source)[0]
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
    if not files:
        raise InputError(f"{path} holds no files. Give a score file, or a folder with one for each config.")
    return files


def read_predictions(
    source: Any,
    columns: Sequence[str],
    *,
    decimal: str | None,
    id_column: str | None = None,
    label: str | None = None,
) -> list[ScoreColumn]:
    """From a table, a VCF file or a folder of tables named by config: those of `columns` that it has, else `score`."""
    request = _Request([id_column] if id_column else list(_ID_HEADERS), columns, label)
    wanted = [*request.id_headers, *SCORE_HEADERS, *columns, label]
    if isinstance(source, pd.Series):
        source = {"item_id": source.index, "score": source}
    if not is_path(source):
        return request.read(read_table(source, decimal=decimal))
    path, sheet = split_sheet(source)
    if path.is_dir():
        tables = {stem(file): read_table(file, wanted, decimal=decimal) for file in files_of(path)}
        return _joined(path, [request.read(table, config) for config, table in tables.items()])
    content = read_content(path)
    if isinstance(content, str) and vcf.is_vcf(content):
        return list(_from_calls(vcf.vcf_records(content, str(path)), str(path)))
    table = parse_table(content, str(path), wanted, decimal=decimal, sheet=sheet)
    if not request.score_columns(table) and vcf.is_annotated_table(table):
        return list(_from_calls(vcf.table_records(table, table.find(*request.id_headers)), str(path)))
    return request.read(table)


def read_published(by_config: list[Published], task: Task) -> ScoreColumn:
    """One model's published scores, on all the configs that it has."""
    request, is_suite = _Request(["item_id"], (), None), len(task.spec.configs) > 1
    files = [request.read(each.table(), each.config if is_suite else None) for each in by_config]
    [read] = files[0] if len(files) == 1 else _joined(by_config[0].path, files)
    # If the configs differ in their terms, the non-commercial ones hold for the whole.
    restricted = task.spec.published_scores and task.spec.published_scores.restricted_licence
    licences = [each.licence for each in by_config]
    read.licence = restricted if restricted and restricted in licences else licences[0]
    read.description = f"as published with the task ({read.licence})"
    return read


@dataclass(frozen=True)
class _Request:
    """Which columns to read from a table of scores."""

    id_headers: Sequence[str]
    columns: Sequence[str]
    label: str | None

    def score_columns(self, table: Table) -> list[str]:
        chosen = [column for column in self.columns if table.find(column) and not vcf.is_annotation(table, column)]
        return chosen or list(filter(None, [table.find(*SCORE_HEADERS)]))

    def read(self, table: Table, config: str | None = None) -> list[ScoreColumn]:
        if list(self.id_headers) == list(_ID_HEADERS) and self.score_columns(table) and not table.find(*_ID_HEADERS):
            raise InputError(
                f"{table.name} has no column 'item_id' or 'id' or 'mutant'. Name the column of ids with --id, choosing "
                f"from: {listing(table.columns, 12)}. Or add one: a task that was built from a table without ids calls "
                "its rows row_0, row_1 and so on."
            )
        ids = table.text(table.require(*self.id_headers))
        if header := table.find(*_CONFIG_HEADERS):
            ids = pc.binary_join_element_wise(table.text(header, required=True), ids, pa.scalar("/", ids.type))
        elif config:
            ids = pc.utf8_replace_slice(ids, 0, 0, f"{config}/")
        if not (columns := self.score_columns(table)):
            if table.find("POS") and table.find("INFO"):
                raise InputError(f"{table.name} looks like a VCF file saved as a table. Give the VCF file itself.")
            raise InputError(
                f"{table.name} has no column 'score'. Name one of its columns with --score: "
                f"{listing(table.columns, 12)}."
            )
        table, ids, notes = one_row_an_id(table, ids, scores=columns, same=[self.label] if self.label else [])
        return [
            ScoreColumn(
                table,
                column if column in self.columns else None,
                ids,
                table.numbers(column),
                "given scores",
                notes=notes,
            )
            for column in columns
        ]


def _joined(folder: Path, files: list[list[ScoreColumn]]) -> list[ScoreColumn]:
    if len({tuple(each.column for each in file) for file in files}) > 1:
        raise InputError(f"The files in {folder} differ in their score columns. Give each file the same ones.")
    joined = []
    for pieces in zip(*files, strict=True):
        ids, scores = pa.concat_arrays([each.ids for each in pieces]), np.concatenate([each.scores for each in pieces])
        notes = [note for each in pieces for note in each.notes]
        table = Table(str(folder), Grid(pa.table({"item_id": ids}), lambda row: f"row {row + 1} of the joined files"))
        joined.append(ScoreColumn(table, pieces[0].column, ids, scores, pieces[0].description, notes=notes))
    return joined


def _from_calls(records: Iterator[vcf.VcfRecord], name: str) -> Iterator[ScoreColumn]:
    tools = vcf.read_calls(records, name)
    for tool, (rule, calls) in tools.items():
        loci = text_array([call.locus for call in calls])
        ids = text_array([call.id for call in calls])
        ids = pc.if_else(flags(pc.equal(ids, ".")), loci, ids)
        lines = [call.place for call in calls]
        table = Table(name, Grid(pa.table({"item_id": ids}), lines.__getitem__))
        scores, reasons = np.array([call.score for call in calls]), np.array([call.reason for call in calls], object)
        yield ScoreColumn(table, tool if len(tools) > 1 else None, ids, scores, rule, reasons, loci)
