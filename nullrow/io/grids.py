"""Finds the table in delimited text or a workbook: its header is the row that holds the columns asked for."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nullrow import limits
from nullrow.errors import InputError, first_line, listing
from nullrow.io.cells import flags
from nullrow.progress import note

Row = tuple[int, list[str]]
"""A line number and its cells."""

_DELIMITERS = ",\t;| "
_HEAD_ROWS = 200
_HEAD_BYTES = 1 << 22
_SUMMARY_WORDS = {
    *("total", "totals", "grand total", "sum", "mean", "average"),
    *("summe", "gesamt", "gesamtsumme", "ergebnis", "gesamtergebnis", "mittelwert", "durchschnitt"),
    *("somme", "moyenne", "total général", "suma", "promedio", "total general", "totale", "somma", "média"),
    *("totaal", "eindtotaal", "gemiddelde", "summa", "合计", "总计", "合計", "総計", "平均", "합계", "итого"),
}
"""What spreadsheets and people call a last row that sums up the others."""


@dataclass
class Grid:
    data: pa.Table
    place: Callable[[int], str]
    """Where a data row stands in the file, for messages."""
    semicolons: bool = False

    def take(self, rows: np.ndarray) -> "Grid":
        return Grid(self.data.take(rows), lambda row: self.place(int(rows[row])), self.semicolons)


def fold(name: str) -> str:
    """A header without the differences that people do not mean."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip("\ufeff#").strip()).casefold()


def _header(rows: Sequence[Row], wanted: set[str]) -> tuple[tuple[int, bool, int], int]:
    """How well the best row serves as a header, and its index."""
    widths = [len(cells) for _, cells in rows if any(cells)]
    usual = max(set(widths), key=lambda width: (widths.count(width), width), default=0)
    merits = [
        (len(wanted & set(map(fold, cells))), usual > 1 and len(cells) == usual and 2 * sum(map(bool, cells)) > usual)
        for _, cells in rows
    ]
    best = max(range(len(rows)), key=merits.__getitem__, default=0)
    return (*merits[best], usual) if rows else (0, False, 0), best


def _records(data: bytes, delimiter: str, name: str, *, strict: bool = True) -> Iterator[Row]:
    lines: Iterable[str] = io.TextIOWrapper(io.BytesIO(data), "utf-8", "replace", newline="")
    if delimiter == " ":
        lines = (line.strip() for line in lines)
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    start = 1
    try:
        for cells in reader:
            yield start, [cell.strip() for cell in cells]
            start = reader.line_num + 1
    except csv.Error as error:
        problem = f"a quotation mark is not closed where its cell ends ({error})"
        raise InputError(f"{name}, line {start}: {problem}. Close it, or remove it.") from error


def from_text(data: bytes, wanted: set[str], name: str) -> Grid:
    trials = []
    for delimiter in _DELIMITERS:
        rows = list(islice(_records(data[:_HEAD_BYTES], delimiter, name, strict=False), _HEAD_ROWS))
        (found, tabular, width), index = _header(rows, wanted)
        n_headers = len(rows[index][1])
        # Under a single header, a comma in a row is part of the cell.
        holds_rows = all(len(cells) <= n_headers for _, cells in rows[index:])
        merit = (found, tabular and delimiter != " ", tabular, n_headers == width, width, holds_rows)
        trials.append((merit, delimiter, rows[index]))
    _, delimiter, (header_line, header) = max(trials, key=lambda trial: trial[0])
    if len(header) > limits.MOST_COLUMNS:
        raise InputError(f"{name} has over {limits.MOST_COLUMNS:,} columns, which is the limit. Give one row an item.")

    def body() -> Iterator[Row]:
        start = sum(
            len(line) for line in islice(re.findall(rb"[^\r\n]*(?:\r\n?|\n)", data[:_HEAD_BYTES]), header_line - 1)
        )
        rows = _records(b"\n" * (header_line - 1) + data[start:], delimiter, name)
        return islice(rows, header_line, None)

    table = _regular_table(data, delimiter, header_line, header)
    if table is None:
        grid = _from_rows(header, body(), name, "line", may_have_row_names=delimiter in "\t ")
    else:
        grid = Grid(table, lambda row: f"line {next(islice((line for line, cells in body() if cells), row, None))}")
    grid.semicolons = delimiter == ";"
    return _without_filler(grid, name)


def arrow_reader(data: bytes) -> pa.BufferReader:
    """Reads a copy that Arrow owns. Its threads can abort the process by releasing Python's bytes at exit."""
    copy = pa.allocate_buffer(len(data))
    pa.FixedSizeBufferWriter(copy).write(data)
    return pa.BufferReader(copy)


def _regular_table(data: bytes, delimiter: str, header_line: int, header: list[str]) -> pa.Table | None:
    """The fast path, for rows of one width. None where the rows need a closer look.

    Here every space parts two cells, so single spaces can mark empty cells. Aligned columns take the slow path.
    """
    # Arrow lets an unclosed quotation mark swallow the following lines without a word.
    if not header or data.count(b'"') % 2 or any("\n" in cell for cell in header):
        return None
    names = [str(number) for number in range(len(header))]
    try:
        table = pyarrow.csv.read_csv(
            arrow_reader(data),
            pyarrow.csv.ReadOptions(skip_rows=header_line, column_names=names, block_size=1 << 24),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=b'"' in data),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    odd = b'"' in data and any(pc.any(pc.match_substring_regex(c, '^ +"|[\r\n]')).as_py() for c in table.columns)
    return None if odd else table.rename_columns(header)


def _from_rows(header: list[str], rows: Iterable[Row], name: str, word: str, *, may_have_row_names: bool) -> Grid:
    named = max((index + 1 for index, cell in enumerate(header) if cell), default=0)
    kept = [
        (line, cells) for line, cells in rows if any(cells) and not (cells[0][:1] == "#" and len(cells) != len(header))
    ]
    while named > 1 and kept and not any(kept[-1][1][1:]) and " " in kept[-1][1][0]:
        line, cells = kept.pop()
        note(f"{name}, {word} {line}: read as a note under the table: {cells[0][:60]!r}.")
    # R writes no header over its row names.
    if may_have_row_names and kept and all(len(cells) == len(header) + 1 and cells[-1] for _, cells in kept):
        header, named = ["", *header], named + 1
    for line, cells in kept:
        if len(cells) < named or any(cells[len(header) :]):
            raise InputError(
                f"{name}, {word} {line}: {len(cells)} cells ({listing(cells, 4)[:80]}) where the header has "
                f"{len(header)}. Give every row a cell for each column, and quote cells that hold the delimiter."
            )
    columns = [pa.array([cells[index] for _, cells in kept], pa.large_string()) for index in range(named)]
    lines = [line for line, _ in kept]
    return Grid(pa.table(columns, names=header[:named]), lambda row: f"{word} {lines[row]}")


def from_workbook(data: bytes, wanted: set[str], name: str, sheet: str | None) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"{name} has no sheet {sheet!r}. Choose from: {listing(book.sheet_names)}.")
        sheets = {
            title: list(enumerate(map(_as_cells, book.get_sheet_by_name(title).to_python(skip_empty_area=False)), 1))
            for title in book.sheet_names
            if sheet in (None, title)
        }
    except CalamineError as error:
        raise InputError(
            f"{name} is not a readable workbook ({first_line(error)}). Save it again, or as CSV."
        ) from error
    headers = {title: _header(rows[:_HEAD_ROWS], wanted) for title, rows in sheets.items() if rows}
    if not headers:
        raise InputError(f"{name} is empty. It needs a header row and one row an item.")
    best = max(merit[:2] for merit, _ in headers.values())
    title, *others = [title for title, (merit, _) in headers.items() if merit[:2] == best]
    if others and best[0]:
        raise InputError(
            f"{name} has these columns on sheets {listing([title, *others])}. Name one: '{name}::{title}'."
        )
    rows, index = sheets[title], headers[title][1]
    return _without_filler(_from_rows(rows[index][1], rows[index + 1 :], name, "row", may_have_row_names=False), name)


def _as_cells(values: list[Any]) -> list[str]:
    return [_number_text(value) if isinstance(value, float) else str(value).strip() for value in values]


def _number_text(value: float) -> str:
    return str(int(value)) if value.is_integer() and abs(value) < 2**53 else repr(value)


def _without_filler(grid: Grid, name: str) -> Grid:
    """Drop empty rows and the repeated headers of joined files."""
    table = grid.data
    if not table.num_rows:
        return grid
    empty, repeated = np.ones(table.num_rows, bool), np.ones(table.num_rows, bool)
    for header, column in zip(table.column_names, table.columns, strict=True):
        if not (empty.any() or repeated.any()):
            break
        cells = pc.utf8_trim(column.combine_chunks(), " \ufeff")
        empty &= flags(pc.equal(cells, ""))
        repeated &= flags(pc.equal(cells, header))
    if (empty | repeated).any():
        grid = grid.take(np.flatnonzero(~(empty | repeated)))
    last = grid.data.num_rows - 1
    first_cell = next((cell for column in grid.data.columns if last >= 0 and (cell := column[last].as_py())), "")
    if first_cell.strip().removesuffix(":").lower() in _SUMMARY_WORDS:
        raise InputError(f"{name}, {grid.place(last)}: the row {first_cell!r} is a summary, not an item. Remove it.")
    return grid
