"""Reads scores from what a user gives: a table, a folder of tables, or a file of a registered format."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.errors import InputError, listing
from nullrow.io.grids import Grid
from nullrow.io.repeats import merge_repeated_ids
from nullrow.io.tables import ROW_NAMES, Table, is_path, parse_table, read_table, split_sheet, stem
from nullrow.scores import vcf
from nullrow.scores.columns import CONFIG_HEADERS, ScoreColumn
from nullrow.scores.formats import SCORE_FORMATS, ReadOptions, ScoreFile
from nullrow.scores.source import ScoreSource
from nullrow.scores.splicing import splicing_scores
from nullrow.tasks.user_tables import ID_HEADERS

SCORE_HEADERS = ("score", "prediction")
_ID_HEADERS = (*ID_HEADERS, "mutant", ROW_NAMES)


def files_of(given: Any) -> list[Path]:
    """Return the file that a path names, or the files in the folder that it names. A table in memory has none."""
    if not is_path(given):
        return []
    path = split_sheet(given)[0]
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
    if not files:
        raise InputError(f"{path} holds no files. Give a score file, or a folder with one for each config.")
    return files


def read_scores(given: Any, options: ReadOptions) -> Sequence[ScoreSource]:
    """Return the scorers in a file, a folder or a table: those of `options.columns` that it has, or else `score`."""
    if isinstance(given, pd.Series):
        given = {"item_id": given.index, "score": given}
    if not is_path(given):
        return columns_of(read_table(given, decimal=options.decimal), options)
    file = ScoreFile(*split_sheet(given))
    wanted = [*_id_headers(options), *SCORE_HEADERS, *options.columns, options.label]
    if file.path.is_dir():
        tables = {stem(path): read_table(path, wanted, decimal=options.decimal) for path in files_of(file.path)}
        return joined(file.path, [columns_of(table, options, config) for config, table in tables.items()])
    for score_format in SCORE_FORMATS.all().values():
        if found := score_format.read(file, options):
            return found
    table = parse_table(file.content, str(file.path), wanted, decimal=options.decimal, sheet=file.sheet)
    if not _score_headers(table, options) and vcf.is_annotated_table(table):
        return splicing_scores(vcf.table_records(table, table.find(*_id_headers(options))), table.name)
    return columns_of(table, options)


def _id_headers(options: ReadOptions) -> Sequence[str]:
    return [options.id] if options.id else _ID_HEADERS


def _score_headers(table: Table, options: ReadOptions) -> list[str]:
    chosen = [column for column in options.columns if table.find(column) and not vcf.is_annotation(table, column)]
    if not chosen and (usual := table.find(*SCORE_HEADERS)):
        return [usual]
    return chosen


def columns_of(table: Table, options: ReadOptions, config: str | None = None) -> list[ScoreColumn]:
    """Return the score columns of a table. With a `config`, each id is written as `CONFIG/ID`."""
    headers = _score_headers(table, options)
    if headers and not options.id and not table.find(*_ID_HEADERS):
        raise InputError(
            f"{table.name} has no column 'item_id' or 'id' or 'mutant'. Name the column of ids with --id, choosing "
            f"from: {listing(table.columns, 12)}. Or add one: a task that was built from a table without ids calls "
            "its rows row_0, row_1 and so on."
        )
    ids = table.text(table.require(*_id_headers(options)))
    if config_header := table.find(*CONFIG_HEADERS):
        ids = pc.binary_join_element_wise(table.text(config_header, required=True), ids, pa.scalar("/", ids.type))
    elif config:
        ids = pc.utf8_replace_slice(ids, 0, 0, f"{config}/")
    elif headers and len(options.configs) > 1 and not pc.any(pc.match_substring(ids, "/")).as_py():
        raise InputError(
            f"{table.name} does not say which of the task's {len(options.configs)} configs each row belongs to. Add a "
            f"column 'config' with names such as {options.configs[0]}, or write each id as CONFIG/ID."
        )
    if not headers:
        if table.find("POS") and table.find("INFO"):
            raise InputError(f"{table.name} looks like a VCF file saved as a table. Give the VCF file itself.")
        for column in options.columns:
            table.require(column)
        raise InputError(
            f"{table.name} has no column 'score'. Name one of its columns with --score: {listing(table.columns, 12)}."
        )
    table, ids, notes = merge_repeated_ids(table, ids, scores=headers, same=[options.label] if options.label else [])
    return [
        ScoreColumn(header if header in options.columns else "", table, ids, table.numbers(header), notes=notes)
        for header in headers
    ]


def joined(folder: Path, files: list[list[ScoreColumn]]) -> list[ScoreColumn]:
    """Join the columns of several files, one for each config, into one column for each scorer."""
    if len({tuple(column.name for column in file) for file in files}) > 1:
        raise InputError(f"The files in {folder} differ in their score columns. Give each file the same ones.")
    columns = []
    for pieces in zip(*files, strict=True):
        ids = pa.concat_arrays([piece.ids for piece in pieces])
        values = np.concatenate([piece.values for piece in pieces])
        notes = [note for piece in pieces for note in piece.notes]
        table = Table(str(folder), Grid(pa.table({"item_id": ids}), lambda row: f"row {row + 1} of the joined files"))
        columns.append(ScoreColumn(pieces[0].name, table, ids, values, notes=notes))
    return columns
