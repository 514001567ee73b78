"""The one reader for users' tables: CSV, TSV, parquet, JSON Lines and workbooks, compressed or not."""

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
from nullrow.io.cells import as_names, as_numbers, as_text, flags
from nullrow.io.grids import Grid, fold
from nullrow.io.nesting import check_json_depth
from nullrow.io.reading import PARQUET_MAGIC, read_content, without_compression
from nullrow.paths import user_path
from nullrow.stats.hashing import text_keys

_RESIDUES_OF_A_MATRIX = 15
ROW_NAMES = "row_names"
"""The header that is given to a first column without one, as R writes it."""
_JSON_START = re.compile(rb"((?:\s|(?:#|//).*\n)*+)(?:\{|\[\s*\{)")


@dataclass
class Table:
    """Columns are found whatever their case or padding. Every refusal names the file, the row and the value."""

    name: str
    grid: Grid
    decimal: str | None = None

    def __len__(self) -> int:
        return self.grid.data.num_rows

    @property
    def columns(self) -> list[str]:
        return self.grid.data.column_names

    def take(self, rows: np.ndarray) -> "Table":
        """Messages still name the rows' places in the file."""
        return Table(self.name, self.grid.take(rows), self.decimal)

    def find(self, *names: str) -> str | None:
        """The header of the first of these names that is present."""
        for name in names:
            found = [header for header in self.columns if header == name]
            found = found or [header for header in self.columns if fold(header) == fold(name)]
            if len(found) > 1:
                raise InputError(f"{self.name} has {len(found)} columns named {name!r}. Rename all but one.")
            if found:
                return found[0]
        return None

    def require(self, *names: str) -> str:
        found = self.find(*names)
        if found is None:
            known = [header[:40] for header in self.columns if header]
            if 2 * sum(bool(re.fullmatch(r"[+-]?[\d.]+", header)) for header in known) > len(known):
                raise InputError(
                    f"{self.name} starts with values ({listing(known, 4)}). Add a header row that names {names[0]!r}."
                )
            wanted = " or ".join(repr(name) for name in names if name != ROW_NAMES or len(names) == 1)
            if known[:2] == ["#CHROM", "POS"]:
                raise InputError(
                    f"{self.name} is a VCF file, and has no column {wanted}. Give a table with a column for the label "
                    "and for each score. `nullrow score TASK FILE` reads the VCF files of SpliceAI and Pangolin."
                )
            if sum(len(header) == 1 and header.isupper() for header in known) >= _RESIDUES_OF_A_MATRIX:
                raise InputError(
                    f"{self.name} has no column {wanted}, and looks like a matrix with a column for each residue. "
                    "Reshape it to one row a variant, with a column of names like K2A and a column of values."
                )
            raise InputError(f"{self.name} has no column {wanted}. {suggest(names[0], known)}")
        return found

    def raw(self, name: str) -> pa.Array:
        column = self.grid.data[self.require(name)].combine_chunks()
        if pa.types.is_nested(column.type):
            raise InputError(f"{self.name}, column {name!r}: the cells hold {column.type}. Give one value a cell.")
        return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column

    def where(self, row: int) -> str:
        return f"{self.name}, {self.grid.place(row)}"

    def refuse(self, name: str, row: int, problem: str) -> NoReturn:
        value = self.raw(name)[row].as_py()
        shown = "the empty cell" if value in (None, "") else repr(value if not isinstance(value, str) else value[:60])
        raise InputError(f"{self.where(row)}, column {self.require(name)!r}: {shown} {problem}.")

    def text(self, name: str, *, required: bool = False) -> pa.Array:
        text = as_text(self.raw(name))
        if required and text.null_count:
            self.refuse(name, int(flags(text.is_null()).argmax()), "needs a value. Fill it in, or remove the row")
        return text

    def names(self, name: str) -> pa.Array:
        """For a column of groups or subgroups."""
        return as_names(self.raw(name))

    def numbers(self, name: str) -> np.ndarray:
        def refuse(row: int, problem: str) -> NoReturn:
            self.refuse(name, row, problem)

        return as_numbers(self.raw(name), refuse, decimal=self.decimal, semicolons=self.grid.semicolons)

    def distinct_rows(self, ids: pa.Array, scores: np.ndarray | None = None) -> np.ndarray:
        """The first row of each id. An id may be repeated only with the same one of the given `scores`."""
        if are_distinct(ids):
            return np.arange(len(ids))
        _, firsts, codes = np.unique(ids.dictionary_encode().indices.to_numpy(), return_index=True, return_inverse=True)
        first = firsts[codes]
        clash = first != np.arange(len(ids))
        if scores is not None:
            clash &= (scores != scores[first]) & ~(np.isnan(scores) & np.isnan(scores[first]))
        if clash.any():
            row = int(clash.argmax())
            values = "" if scores is None else f" with different scores ({scores[first[row]]} and {scores[row]})"
            raise InputError(
                f"{self.name}: the id {ids[row].as_py()!r} stands on {self.grid.place(int(first[row]))} and "
                f"{self.grid.place(row)}{values}. Keep one row for each id."
            )
        return firsts


def are_distinct(texts: pa.Array) -> bool:
    """Sorting hashes is several times quicker than a table of the texts, which is needed only if two are equal."""
    keys = np.sort(text_keys(texts))
    return bool((keys[1:] != keys[:-1]).all()) or pc.count_distinct(texts).as_py() == len(texts)


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def split_sheet(source: Any) -> tuple[Path, str | None]:
    """`book.xlsx::Sheet2` names one sheet of a workbook."""
    path, _, sheet = os.fspath(source).partition("::")
    return user_path(path), sheet or None


def stem(source: Any) -> str:
    """A file's name without its extensions. Dots inside the name stay.

    >>> stem("runs/esm1.v2.csv.gz")
    'esm1.v2'
    """
    path, sheet = split_sheet(source)
    return sheet or Path(without_compression(path.name)).stem


def read_table(source: Any, wanted: Iterable[str | None] = (), *, decimal: str | None = None) -> Table:
    """From a path, data frame, Arrow table, `Dataset` or dict of columns. `wanted` helps to find the header."""
    if not is_path(source):
        return _checked(Table("The table", Grid(_from_memory(source), _by_row), decimal))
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
    """From what `read_content` returns."""
    headers = {fold(header) for header in wanted if header}
    if isinstance(content, bytes) and content.startswith(PARQUET_MAGIC):
        grid = Grid(_from_parquet(content, name), _by_row)
    elif isinstance(content, bytes):
        grid = grids.from_workbook(content, headers, name, sheet)
    elif not (text := content.encode())[:1_000_000].strip():
        raise InputError(f"{name} is empty. It needs a header row and one row an item.")
    elif start := _JSON_START.match(text):
        grid = _from_json(b"\n" * start[1].count(b"\n") + text[start.end(1) :] if start[1].strip() else text, name)
    else:
        grid = grids.from_text(text, headers, name)
    return _checked(Table(name, _with_row_names(grid), decimal))


def _with_row_names(grid: Grid) -> Grid:
    """Names a first column that has no header, unless it only numbers the rows."""
    headers = grid.data.column_names
    if headers[:1] != [""] or ROW_NAMES in headers:
        return grid
    cells = as_text(grid.data.column(0).combine_chunks())
    if cells.null_count or pc.all(pc.utf8_is_decimal(cells)).as_py() or not are_distinct(cells):
        return grid
    return replace(grid, data=grid.data.rename_columns([ROW_NAMES, *headers[1:]]))


def _checked(table: Table) -> Table:
    if table.decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark must be '.' or ',', not {table.decimal!r}.")
    if not len(table):
        raise InputError(f"{table.name} has no rows under its header ({listing(table.columns)[:200]}). Add the items.")
    _check_size(len(table), table.name)
    return table


def _check_size(n_rows: int, name: str) -> None:
    if n_rows > limits.MOST_ROWS:
        raise InputError(f"{name} has {n_rows:,} rows, and the limit is {limits.MOST_ROWS:,}. Divide it by data set.")


def _by_row(row: int) -> str:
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
        pass  # A list of objects, a column of mixed types or a fault: the slow path tells which.
    is_list = text.lstrip().startswith(b"[")
    records: list[Any] = []
    for number, line in [(1, text)] if is_list else enumerate(io.BytesIO(text), 1):
        try:
            records += json.loads(line) if is_list else [json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            place = f"{name}, line {number + min(error.lineno, line.strip().count(10) + 1) - 1}"
            raise InputError(f"{place}: not valid JSON ({error.msg}). Write one object a line.") from error
        except ValueError as error:
            raise InputError(f"{name}, line {number}: a number has too many digits. Correct it.") from error
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f"{name} holds JSON that is not one object an item. Write one object a line.")
    names = dict.fromkeys(key for record in records for key in record)
    table = _from_memory({key: [record.get(key) for record in records] for key in names})
    return Grid(table, _by_row if is_list else lambda row: f"line {filled_lines()[row]}")


def _from_memory(source: Any) -> pa.Table:
    import pandas as pd

    if isinstance(source, pa.Table):
        return source
    if hasattr(source, "with_format"):
        if isinstance(source, Mapping):
            raise InputError(f"This holds several splits ({listing(source)}). Pass one of them.")
        return source.with_format("arrow")[:]
    if isinstance(source, pd.DataFrame):
        named = [level for level in source.index.names if level is not None and level not in source.columns]
        source = source.reset_index(named) if named else source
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
        raise InputError(f"The columns differ in length ({lengths}). Give one value an item in each.")
    return pa.table(columns, names=names)


def column_of(values: Any, name: str) -> pa.Array:
    """Any sequence of values as Arrow, losing nothing: mixed types become text, which the table then checks."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if hasattr(values, "detach"):  # A torch tensor; numpy has no bfloat16.
        values = values.detach().cpu()
        values = (values.double() if values.is_floating_point() else values).numpy()
    if (
        isinstance(values, str | bytes | Mapping | set)
        or not hasattr(values, "__len__")
        or getattr(values, "ndim", 1) == 0
    ):
        raise InputError(f"{name} must be a list or array with one value an item, not {type(values).__name__}.")
    if getattr(values, "ndim", 1) > 1:
        if values.shape[1:] != (1,):
            raise InputError(f"{name} has shape {values.shape}. Give one value an item, such as one column of it.")
        values = np.asarray(values)[:, 0]
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        plain = (value.item() if getattr(value, "ndim", None) == 0 else value for value in values)
        return pa.array([None if value is None or value != value else str(value) for value in plain], pa.large_string())
