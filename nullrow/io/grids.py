"""This module finds the table in delimited text or in a workbook.

The table need not start on the first line. Its header is the row that holds most of the wanted column names.
"""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nullrow import limits
from nullrow.errors import InputError, counted, first_line, listing
from nullrow.io.cells import as_mask
from nullrow.progress import note

Row = tuple[int, list[str]]
"""The number of a line in its file, and the cells on it."""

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
    """The cells of a table, with a way to tell where each row came from."""

    data: pa.Table
    place: Callable[[int], str]
    """Takes the index of a row of `data`, and returns its place in the file for messages, such as "line 7"."""
    semicolons: bool = False
    """Whether the file separates cells with semicolons, which suggests that it uses decimal commas."""

    def take(self, rows: np.ndarray) -> "Grid":
        """Return a grid of only these rows, which keep their places in the file."""
        return Grid(self.data.take(rows), lambda row: self.place(int(rows[row])), self.semicolons)


def comparable_header(name: str) -> str:
    """Return a column name in a form for comparing: in lower case, unpadded, and with `_` for spaces and hyphens."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip("\ufeff#").strip()).casefold()


class _Header(NamedTuple):
    """The row that is most likely a table's header, and the evidence for it."""

    row: int
    """Its index among the rows that were searched."""
    n_wanted: int
    """How many of the wanted column names it holds."""
    is_tabular: bool
    """Whether it has the usual number of cells, that number is over one, and most of its cells are filled."""
    usual_width: int
    """The most common number of cells among the rows."""


def _find_header(rows: Sequence[Row], wanted: set[str]) -> _Header:
    """Return the row with the most wanted names. Among equals, prefer a tabular row, and then the first."""
    widths = [len(cells) for _, cells in rows if any(cells)]
    usual_width = max(set(widths), key=lambda width: (widths.count(width), width), default=0)
    candidates = []
    for index, (_, cells) in enumerate(rows):
        n_wanted = len(wanted & {comparable_header(cell) for cell in cells})
        n_filled = sum(1 for cell in cells if cell)
        is_tabular = usual_width > 1 and len(cells) == usual_width and 2 * n_filled > usual_width
        candidates.append(_Header(row=index, n_wanted=n_wanted, is_tabular=is_tabular, usual_width=usual_width))
    return max(candidates, key=_header_merit, default=_Header(row=0, n_wanted=0, is_tabular=False, usual_width=0))


def _header_merit(header: _Header) -> tuple[int, bool]:
    return header.n_wanted, header.is_tabular


def _split_rows(data: bytes, delimiter: str, name: str, *, strict: bool = True) -> Iterator[Row]:
    """Yield the rows of delimited text, each with the number of the line on which it starts."""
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
    """Read a table from delimited UTF-8 text, and find its delimiter and its header.

    `wanted` holds the column names to look for, as `fold` writes them. `name` names the file in messages.
    """
    delimiter, (header_line, header) = _find_delimiter_and_header(data, wanted, name)
    if len(header) > limits.MOST_COLUMNS:
        raise InputError(
            f"{name} has over {limits.MOST_COLUMNS:,} columns, which is the limit. Give one row for each item."
        )

    def rows_below_header() -> Iterator[Row]:
        n_above = header_line - 1
        lines = re.findall(rb"[^\r\n]*(?:\r\n?|\n)", data[:_HEAD_BYTES])
        header_start = sum(len(line) for line in lines[:n_above])
        # The lines above the header are made blank, so that they are not parsed but still count.
        rows = _split_rows(b"\n" * n_above + data[header_start:], delimiter, name)
        return islice(rows, header_line, None)

    def place(row: int) -> str:
        filled_lines = (line for line, cells in rows_below_header() if cells)
        return f"line {next(islice(filled_lines, row, None))}"

    table = _regular_table(data, delimiter=delimiter, header_line=header_line, header=header)
    if table is None:
        grid = _from_rows(header, rows_below_header(), name, row_word="line", may_have_row_names=delimiter in "\t ")
    else:
        grid = Grid(table, place)
    grid.semicolons = delimiter == ";"
    return _without_filler(grid, name)


def _find_delimiter_and_header(data: bytes, wanted: set[str], name: str) -> tuple[str, Row]:
    """Try each delimiter on the start of the text. Return the one that gives the best header, and that header."""
    trials = []
    for delimiter in _DELIMITERS:
        rows = list(islice(_split_rows(data[:_HEAD_BYTES], delimiter, name, strict=False), _HEAD_ROWS))
        header = _find_header(rows, wanted)
        header_width = len(rows[header.row][1])
        # In a table of one column, a comma in a row is part of the cell.
        no_row_is_wider = all(len(cells) <= header_width for _, cells in rows[header.row :])
        # The criteria stand in order of importance: each only breaks the ties of those before it.
        merit = (
            header.n_wanted,
            header.is_tabular and delimiter != " ",
            header.is_tabular,
            header_width == header.usual_width,
            header.usual_width,
            no_row_is_wider,
        )
        trials.append((merit, delimiter, rows[header.row]))
    _, best_delimiter, header_row = max(trials, key=lambda trial: trial[0])
    return best_delimiter, header_row


def arrow_reader(data: bytes) -> pa.BufferReader:
    """Return a reader over a copy of the bytes that Arrow owns.

    Without the copy, Arrow's threads can abort the process by releasing Python's bytes at exit.
    """
    copy = pa.allocate_buffer(len(data))
    pa.FixedSizeBufferWriter(copy).write(data)
    return pa.BufferReader(copy)


def _regular_table(data: bytes, *, delimiter: str, header_line: int, header: list[str]) -> pa.Table | None:
    """Read rows of equal width with Arrow's fast reader. Return None if the rows need the slower `_from_rows`.

    If the delimiter is a space, each space separates two cells here, so that a cell can be empty. Columns that are
    lined up with runs of spaces are left to the slower reader.
    """
    # Arrow lets an unclosed quotation mark swallow the following lines, and raises no error.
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
    if b'"' in data and any(_may_be_misquoted(column) for column in table.columns):
        return None
    return table.rename_columns(header)


def _may_be_misquoted(column: pa.ChunkedArray) -> bool:
    """Return whether any cell holds a line break, or starts with spaces and then a quotation mark."""
    return bool(pc.any(pc.match_substring_regex(column, '^ +"|[\r\n]')).as_py())


def _from_rows(header: list[str], rows: Iterable[Row], name: str, *, row_word: str, may_have_row_names: bool) -> Grid:
    """Build a grid row by row, leaving out empty rows, comments and notes under the table.

    `row_word` is what messages call a row: "line" in text, and "row" in a workbook.
    """
    # Columns after the last one with a name are dropped.
    n_columns = max((index + 1 for index, cell in enumerate(header) if cell), default=0)
    kept = [(line, cells) for line, cells in rows if any(cells) and not _is_comment(cells, header)]
    while n_columns > 1 and kept and _is_footnote(kept[-1]):
        line, cells = kept.pop()
        note(f"{name}, {row_word} {line}: {cells[0][:60]!r} was read as a note under the table.")
    # R writes no header over its row names.
    if may_have_row_names and kept and all(len(cells) == len(header) + 1 and cells[-1] for _, cells in kept):
        header = ["", *header]
        n_columns += 1
    for line, cells in kept:
        if len(cells) < n_columns or any(cells[len(header) :]):
            raise InputError(
                f"{name}, {row_word} {line}: {counted(len(cells), 'cell')} ({listing(cells, 4)[:80]}) cannot be "
                f"matched to the header's {counted(len(header), 'column')}. Give every row a cell for each column, "
                "and quote cells that hold the delimiter."
            )
    columns = [pa.array([cells[index] for _, cells in kept], pa.large_string()) for index in range(n_columns)]
    lines = [line for line, _ in kept]
    return Grid(pa.table(columns, names=header[:n_columns]), lambda row: f"{row_word} {lines[row]}")


def _is_comment(cells: list[str], header: list[str]) -> bool:
    return cells[0].startswith("#") and len(cells) != len(header)


def _is_footnote(row: Row) -> bool:
    """Return whether a row has several words in its first cell, and nothing in the others."""
    _, cells = row
    return " " in cells[0] and not any(cells[1:])


def from_workbook(data: bytes, wanted: set[str], name: str, sheet: str | None) -> Grid:
    """Read a table from a workbook: from `sheet`, or else from the sheet that holds most of the wanted columns."""
    sheets = _read_sheets(data, name, sheet)
    headers = {title: _find_header(rows[:_HEAD_ROWS], wanted) for title, rows in sheets.items() if rows}
    if not headers:
        raise InputError(f"{name} is empty. It needs a header row and one row for each item.")
    best_merit = max(_header_merit(header) for header in headers.values())
    best_titles = [title for title, header in headers.items() if _header_merit(header) == best_merit]
    title = best_titles[0]
    if len(best_titles) > 1 and headers[title].n_wanted:
        raise InputError(f"{name} has these columns on sheets {listing(best_titles)}. Name one: '{name}::{title}'.")
    (_, header_cells), *body = sheets[title][headers[title].row :]
    grid = _from_rows(header_cells, body, name, row_word="row", may_have_row_names=False)
    return _without_filler(grid, name)


def _read_sheets(data: bytes, name: str, sheet: str | None) -> dict[str, list[Row]]:
    """Return the rows of each sheet by its title, or only those of `sheet` if it is given."""
    from python_calamine import CalamineError, CalamineWorkbook

    sheets = {}
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"{name} has no sheet {sheet!r}. Choose from: {listing(book.sheet_names)}.")
        titles = book.sheet_names if sheet is None else [sheet]
        for title in titles:
            rows = book.get_sheet_by_name(title).to_python(skip_empty_area=False)
            sheets[title] = [(number, _as_cells(values)) for number, values in enumerate(rows, 1)]
    except CalamineError as error:
        raise InputError(
            f"{name} is not a readable workbook ({first_line(error)}). Save it again, or as CSV."
        ) from error
    return sheets


def _as_cells(values: list[Any]) -> list[str]:
    return [_number_text(value) if isinstance(value, float) else str(value).strip() for value in values]


def _number_text(value: float) -> str:
    """Write a whole number without ".0", since a workbook stores every number as a float."""
    return str(int(value)) if value.is_integer() and abs(value) < 2**53 else repr(value)


def _without_filler(grid: Grid, name: str) -> Grid:
    """Drop empty rows, and the headers that repeat where files were joined. Refuse a last row that is a summary."""
    table = grid.data
    if not table.num_rows:
        return grid
    is_empty = np.ones(table.num_rows, bool)
    is_header = np.ones(table.num_rows, bool)
    for header, column in zip(table.column_names, table.columns, strict=True):
        if not (is_empty.any() or is_header.any()):
            break
        cells = pc.utf8_trim(column.combine_chunks(), " \ufeff")
        is_empty &= as_mask(pc.equal(cells, ""))
        is_header &= as_mask(pc.equal(cells, header))
    is_filler = is_empty | is_header
    if is_filler.any():
        grid = grid.take(np.flatnonzero(~is_filler))
    _refuse_summary_row(grid, name)
    return grid


def _refuse_summary_row(grid: Grid, name: str) -> None:
    """Refuse a table if the first filled cell of its last row is a word such as "Total"."""
    if not grid.data.num_rows:
        return
    last = grid.data.num_rows - 1
    cells = (column[last].as_py() for column in grid.data.columns)
    first_cell = next((cell for cell in cells if cell), "")
    if first_cell.strip().removesuffix(":").lower() in _SUMMARY_WORDS:
        raise InputError(f"{name}, {grid.place(last)}: the row {first_cell!r} is a summary, not an item. Remove it.")
