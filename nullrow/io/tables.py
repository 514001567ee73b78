"""This module reads all users' tables: CSV, TSV, parquet, JSON Lines and workbooks, compressed or not."""

import io
import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow import limits
from nullrow.errors import InputError, first_line, listing, suggest
from nullrow.io import grids
from nullrow.io.cells import as_mask, as_names, as_numbers, as_text
from nullrow.io.grids import Grid, comparable_header
from nullrow.io.nesting import check_json_depth
from nullrow.io.reading import PARQUET_MAGIC, read_content, without_compression
from nullrow.paths import user_path
from nullrow.stats.hashing import text_keys

_RESIDUES_OF_A_MATRIX = 15
"""A table with this many one-letter headers is probably a matrix of positions by residues."""
ROW_NAMES = "row_names"
"""The header that is given to a first column without one, as R writes it."""
_JSON_START = re.compile(rb"((?:\s|(?:#|//).*\n)*+)(?:\{|\[\s*\{)")
"""Matches the start of JSON objects. Its group holds any blank lines and comments before them."""


@dataclass
class Table:
    """A user's table. Columns are found whatever their case or padding, and errors name the file, row and value."""

    name: str
    """What messages call the table, which is usually its path."""
    grid: Grid
    decimal: str | None = None
    """The decimal mark, or None to find it from each column's values."""

    def __len__(self) -> int:
        return self.grid.data.num_rows

    @property
    def columns(self) -> list[str]:
        """Return the headers as they are written in the table."""
        return self.grid.data.column_names

    def take(self, rows: np.ndarray) -> "Table":
        """Return a table of only these rows. Messages still name their places in the file."""
        return Table(self.name, self.grid.take(rows), self.decimal)

    def find(self, *names: str) -> str | None:
        """Return the header that matches the first of these names to be present, or None if none is."""
        for name in names:
            found = [header for header in self.columns if header == name]
            found = found or [header for header in self.columns if comparable_header(header) == comparable_header(name)]
            if len(found) > 1:
                raise InputError(f"{self.name} has {len(found)} columns named {name!r}. Rename all but one.")
            if found:
                return found[0]
        return None

    def require(self, *names: str) -> str:
        """Return the header that `find` returns, and raise an `InputError` if there is none."""
        found = self.find(*names)
        if found is None:
            raise InputError(self._missing_column_message(names))
        return found

    def _missing_column_message(self, names: tuple[str, ...]) -> str:
        """Say that a column is missing and, where the headers show it, what kind of file was given instead."""
        known = [header[:40] for header in self.columns if header]
        n_numbers = sum(1 for header in known if re.fullmatch(r"[+-]?[\d.]+", header))
        if 2 * n_numbers > len(known):
            return f"{self.name} starts with values ({listing(known, 4)}). Add a header row that names {names[0]!r}."
        wanted = " or ".join(repr(name) for name in names if name != ROW_NAMES or len(names) == 1)
        if known[:2] == ["#CHROM", "POS"]:
            return (
                f"{self.name} is a VCF file, and has no column {wanted}. Give a table with a column for the label "
                "and for each score. `nullrow score TASK FILE` reads the VCF files of SpliceAI and Pangolin."
            )
        n_residues = sum(1 for header in known if len(header) == 1 and header.isupper())
        if n_residues >= _RESIDUES_OF_A_MATRIX:
            return (
                f"{self.name} has no column {wanted}, and looks like a matrix with a column for each residue. "
                "Reshape it to one row a variant, with a column of names like K2A and a column of values."
            )
        return f"{self.name} has no column {wanted}. {suggest(names[0], known)}"

    def raw(self, name: str) -> pa.Array:
        """Return a column's values in the type in which they were read. Refuse cells that hold lists or objects."""
        column = self.grid.data[self.require(name)].combine_chunks()
        if pa.types.is_nested(column.type):
            raise InputError(f"{self.name}, column {name!r}: the cells hold {column.type}. Put one value in each cell.")
        return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column

    def where(self, row: int) -> str:
        """Return the table's name and a row's place in it, such as "scores.csv, line 7"."""
        return f"{self.name}, {self.grid.place(row)}"

    def refuse(self, name: str, row: int, problem: str) -> NoReturn:
        """Raise an `InputError` about one cell. `problem` follows the cell's value, as in "is not a number"."""
        value = self.raw(name)[row].as_py()
        if isinstance(value, str):
            value = value[:60]
        shown = "the empty cell" if value in (None, "") else repr(value)
        raise InputError(f"{self.where(row)}, column {self.require(name)!r}: {shown} {problem}.")

    def text(self, name: str, *, required: bool = False) -> pa.Array:
        """Return a column as trimmed text. An empty cell is null, or is refused if `required` is true."""
        text = as_text(self.raw(name))
        if required and text.null_count:
            self.refuse(name, int(as_mask(text.is_null()).argmax()), "needs a value. Fill it in, or remove the row")
        return text

    def names(self, name: str) -> pa.Array:
        """Return a column as the names of groups or subgroups, with null where a name is missing."""
        return as_names(self.raw(name))

    def numbers(self, name: str) -> np.ndarray:
        """Return a column as float64, with NaN where a value is missing. Refuse infinity and non-numbers."""

        def refuse(row: int, problem: str) -> NoReturn:
            self.refuse(name, row, problem)

        return as_numbers(self.raw(name), refuse, decimal=self.decimal, semicolons=self.grid.semicolons)

    def distinct_rows(self, ids: pa.Array, scores: np.ndarray | None = None) -> np.ndarray:
        """Return the first row of each id. Refuse a repeated id, unless `scores` is given and equal on its rows."""
        if are_distinct(ids):
            return np.arange(len(ids))
        id_codes = ids.dictionary_encode().indices.to_numpy()
        _, first_rows, item_of_row = np.unique(id_codes, return_index=True, return_inverse=True)
        first_with_id = first_rows[item_of_row]
        clashes = first_with_id != np.arange(len(ids))
        if scores is not None:
            both_missing = np.isnan(scores) & np.isnan(scores[first_with_id])
            clashes &= (scores != scores[first_with_id]) & ~both_missing
        if clashes.any():
            row = int(clashes.argmax())
            first = int(first_with_id[row])
            values = "" if scores is None else f" with different scores ({scores[first]} and {scores[row]})"
            raise InputError(
                f"{self.name}: the id {ids[row].as_py()!r} appears on {self.grid.place(first)} and "
                f"{self.grid.place(row)}{values}. Keep one row for each id."
            )
        return first_rows


def are_distinct(texts: pa.Array) -> bool:
    """Return whether no text occurs twice."""
    # Sorting hashes is several times quicker than counting the texts, which is needed only if two hashes are equal.
    hashes = np.sort(text_keys(texts))
    return bool((hashes[1:] != hashes[:-1]).all()) or pc.count_distinct(texts).as_py() == len(texts)


def is_path(source: object) -> bool:
    """Return whether a source is given as a path, and not as data in memory."""
    return isinstance(source, str | os.PathLike)


def split_sheet(source: Any) -> tuple[Path, str | None]:
    """Split a name like `book.xlsx::Sheet2` into the path and the sheet, which is None if no sheet is named."""
    path, _, sheet = os.fspath(source).partition("::")
    return user_path(path), sheet or None


def stem(source: Any) -> str:
    """Return the sheet's name if one is given, or else the file's name without its format and compression suffixes.

    >>> stem("runs/esm1.v2.csv.gz")
    'esm1.v2'
    """
    path, sheet = split_sheet(source)
    return sheet or Path(without_compression(path.name)).stem


def read_table(source: Any, wanted: Iterable[str | None] = (), *, decimal: str | None = None) -> Table:
    """Read a table from a path, a data frame, an Arrow table, a `Dataset` or a dict of columns.

    `wanted` lists the columns that the caller will ask for, which helps to find the header in a file.
    """
    if not is_path(source):
        return _checked(Table("The table", Grid(_from_memory(source), _row_place), decimal))
    path, sheet = split_sheet(source)
    return parse_table(read_content(path), str(path), wanted, decimal=decimal, sheet=sheet)


def parse_table(
    content: str | bytes,
    name: str,
    wanted: Iterable[str | None],
    *,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Read a table from the text or bytes that `read_content` returns. `name` names it in messages."""
    headers = {comparable_header(header) for header in wanted if header}
    if isinstance(content, bytes) and content.startswith(PARQUET_MAGIC):
        grid = Grid(_from_parquet(content, name), _row_place)
    elif isinstance(content, bytes):
        grid = grids.from_workbook(content, headers, name, sheet)
    else:
        grid = _from_json_or_delimited(content.encode(), headers, name)
    return _checked(Table(name, _with_row_names(grid), decimal))


def _from_json_or_delimited(text: bytes, wanted: set[str], name: str) -> Grid:
    if not text[:1_000_000].strip():
        raise InputError(f"{name} is empty. It needs a header row and one row for each item.")
    json_start = _JSON_START.match(text)
    if not json_start:
        return grids.from_text(text, wanted, name)
    preamble = json_start[1]
    if preamble.strip():  # Comments become blank lines, so that the line numbers stay right.
        text = b"\n" * preamble.count(b"\n") + text[len(preamble) :]
    return _from_json(text, name)


def _with_row_names(grid: Grid) -> Grid:
    """Name a first column without a header `row_names`, if it holds distinct names and not just row numbers."""
    headers = grid.data.column_names
    if headers[:1] != [""] or ROW_NAMES in headers:
        return grid
    cells = as_text(grid.data.column(0).combine_chunks())
    if cells.null_count or pc.all(pc.utf8_is_decimal(cells)).as_py() or not are_distinct(cells):
        return grid
    return replace(grid, data=grid.data.rename_columns([ROW_NAMES, *headers[1:]]))


def _checked(table: Table) -> Table:
    """Return the table, unless it has no rows, too many rows or an unknown decimal mark."""
    if table.decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark must be '.' or ',', not {table.decimal!r}.")
    if not len(table):
        raise InputError(f"{table.name} has no rows under its header ({listing(table.columns)[:200]}). Add the items.")
    _check_size(len(table), table.name)
    return table


def _check_size(n_rows: int, name: str) -> None:
    if n_rows > limits.MOST_ROWS:
        raise InputError(f"{name} has {n_rows:,} rows, and the limit is {limits.MOST_ROWS:,}. Divide it by data set.")


def _row_place(row: int) -> str:
    return f"row {row + 1}"


def _from_parquet(data: bytes, name: str) -> pa.Table:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(grids.arrow_reader(data))
        _check_size(file.metadata.num_rows, name)
        return file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name} is damaged or cut short ({first_line(error)}). Get a fresh copy.") from error


def _from_json(text: bytes, name: str) -> Grid:
    """Read JSON Lines, or one JSON list of objects. Arrow's fast reader is tried first, and then Python's."""
    import pyarrow.json

    def filled_lines() -> list[int]:
        return [number for number, line in enumerate(io.BytesIO(text), 1) if line.strip()]

    def place_of(row: int) -> str:
        lines = filled_lines()  # Arrow also reads several objects on a line, or one on several.
        return f"line {lines[row]}" if len(lines) == len(table) else f"object {row + 1}"

    check_json_depth(text, name)
    try:
        table = pyarrow.json.read_json(grids.arrow_reader(text))
        # Arrow rewrites text that looks like a date.
        if not any(pa.types.is_temporal(field.type) for field in table.schema):
            return Grid(table, place_of)
    except pa.ArrowException:
        pass  # A list of objects, a column of mixed types or a fault: Python's reader tells which.
    is_list = text.lstrip().startswith(b"[")
    if is_list:
        records = _parse_json(text, name, start_line=1)
    else:
        lines = enumerate(io.BytesIO(text), 1)
        records = [_parse_json(line, name, start_line=number) for number, line in lines if line.strip()]
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f"{name} holds JSON that is not one object for each item. Write one object on each line.")
    names = dict.fromkeys(key for record in records for key in record)
    table = _from_memory({key: [record.get(key) for record in records] for key in names})
    return Grid(table, _row_place if is_list else lambda row: f"line {filled_lines()[row]}")


def _parse_json(text: bytes, name: str, *, start_line: int) -> Any:
    """Parse one JSON value, which starts on the given line of its file."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        n_lines = text.strip().count(b"\n") + 1
        place = f"{name}, line {start_line + min(error.lineno, n_lines) - 1}"
        raise InputError(f"{place}: not valid JSON ({error.msg}). Write one object on each line.") from error
    except ValueError as error:
        raise InputError(f"{name}, line {start_line}: a number has too many digits. Correct it.") from error


def _from_memory(source: Any) -> pa.Table:
    """Convert a `Dataset`, a data frame or a dict of columns to an Arrow table."""
    import pandas as pd

    if isinstance(source, pa.Table):
        return source
    if hasattr(source, "with_format"):  # A `Dataset` or a `DatasetDict` of the datasets library.
        if isinstance(source, Mapping):
            raise InputError(f"This holds several splits ({listing(source)}). Pass one of them.")
        return source.with_format("arrow")[:]
    if isinstance(source, pd.DataFrame):
        index_levels = [level for level in source.index.names if level is not None and level not in source.columns]
        if index_levels:
            source = source.reset_index(index_levels)
    elif hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns"):
        return pa.table(source)
    elif not isinstance(source, Mapping):
        raise InputError(f"A table must be a path, a data frame or a dict of columns, not {type(source).__name__}.")
    names, columns = [], []
    for name, values in source.items():
        names.append(str(name))
        columns.append(column_of(values, str(name)))
    if len({len(column) for column in columns}) > 1:
        lengths = listing(f"{name} {len(column):,}" for name, column in zip(names, columns, strict=True))
        raise InputError(f"The columns differ in length ({lengths}). Give each column one value for each item.")
    return pa.table(columns, names=names)


def column_of(values: Any, name: str) -> pa.Array:
    """Convert a list, an array or a tensor to an Arrow column. Mixed types become text, so that no value is lost."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if hasattr(values, "detach"):  # A torch tensor; numpy has no bfloat16.
        values = values.detach().cpu()
        values = (values.double() if values.is_floating_point() else values).numpy()
    n_dimensions = getattr(values, "ndim", 1)
    if isinstance(values, str | bytes | Mapping | set) or not hasattr(values, "__len__") or n_dimensions == 0:
        raise InputError(f"{name} must be a list or array with one value for each item, not {type(values).__name__}.")
    if n_dimensions > 1:
        if values.shape[1:] != (1,):
            raise InputError(
                f"{name} has shape {values.shape}. Give one value for each item, such as one column of it."
            )
        values = np.asarray(values)[:, 0]
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array([_text_or_none(value) for value in values], pa.large_string())


def _text_or_none(value: Any) -> str | None:
    if getattr(value, "ndim", None) == 0:  # A scalar of numpy or torch.
        value = value.item()
    if value is None or value != value:  # NaN differs from itself.
        return None
    return str(value)
