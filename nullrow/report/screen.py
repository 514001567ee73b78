"""This module lays out lines, tables and tagged texts for a terminal of any width.

No name is read as markup, and no word is cut.
"""

import io
import sys
import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from nullrow.errors import printable
from nullrow.report.blocks import TextTable

PLAIN_WIDTH = 110
"""This is the width of text that does not go to a terminal."""
_VERDICT_COLOURS = {"above_controls": "green", "not_separated": "yellow", "below_controls": "red"}
_GAP = 2
_NARROWEST_TEXT = 40


def console() -> Console:
    """Return a console for standard output. In a pipe it has a fixed width."""
    return Console(width=None if sys.stdout.isatty() else PLAIN_WIDTH, highlight=False)


def as_text(view: RenderableType) -> str:
    """Return what a terminal would show, without colours."""
    text = io.StringIO()
    Console(file=text, width=PLAIN_WIDTH, force_terminal=False, force_jupyter=False).print(view, crop=False)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


class Line:
    """A line of text breaks only between words. A word longer than the screen is left for the terminal to wrap."""

    def __init__(self, text: str, style: str = "") -> None:
        self.text = printable(text)
        self.style = style

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for piece in _wrapped(self.text, options.max_width):
            yield from _screen_line(console, [(piece, self.style)])


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, max(width, 1), break_long_words=False, break_on_hyphens=False) or [""]


def _screen_line(console: Console, pieces: Sequence[tuple[str, str]]) -> Iterator[Segment]:
    """Yield one line of the screen, from texts and their styles."""
    for text, style in pieces:
        yield Segment(text, console.get_style(style) if style else None)
    yield Segment.line()


class TableView:
    """This view shows a table so that no word or number is ever cut.

    On a narrow screen the optional columns are dropped first, and then texts break between words. If that is not
    enough, each row is written as a list.
    """

    def __init__(self, source: TextTable) -> None:
        self.source = source

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        source = self.source
        columns = [list(map(printable, column)) for column in zip(source.headers, *source.rows, strict=True)]
        widths = [max(map(cell_len, column)) for column in columns]
        n_required = len(columns) - source.optional_columns
        while len(columns) > n_required and _table_width(widths) > options.max_width:
            columns.pop()
            widths.pop()
        least_widths = [self._least_width(index, column) for index, column in enumerate(columns)]
        if _table_width(least_widths) > options.max_width:
            yield from self._as_lists(len(columns), options.max_width, console)
            return
        while _table_width(widths) > options.max_width:
            # Columns of text are narrowed before the headers of numbers are, and the widest comes first.
            narrowable = [index for index, width in enumerate(widths) if width > least_widths[index]]
            chosen = max(narrowable, key=lambda index: (index in source.text_columns, widths[index]))
            widths[chosen] -= 1
        yield self._as_table(columns, widths)

    def _least_width(self, index: int, column: list[str]) -> int:
        """Return the narrowest that a column can be. A number stays on one line with its interval."""
        header, *cells = column
        pieces = " ".join(cells).split() if index in self.source.text_columns else cells
        return max(map(cell_len, [*header.split(), *pieces]), default=0)

    def _row_style(self, index: int) -> str:
        return "cyan" if index in self.source.controls else ""

    def _as_table(self, columns: list[list[str]], widths: list[int]) -> Table:
        headers, *rows = zip(*columns, strict=True)
        table = Table(box=None, pad_edge=False, header_style="bold")
        for index, (header, width) in enumerate(zip(headers, widths, strict=True)):
            table.add_column(
                Text(header), justify="left" if index in self.source.text_columns else "right", width=width
            )
        for index, row in enumerate(rows):
            table.add_row(*map(Text, row), style=self._row_style(index))
        return table

    def _as_lists(self, n_columns: int, width: int, console: Console) -> RenderResult:
        """Yield each row as its first cell, with an indented line for each of its other cells."""
        headers = self.source.headers
        for index, row in enumerate(self.source.rows):
            style = self._row_style(index)
            yield Line(_with_header(headers[0], row[0]), f"bold {style}".strip())
            for header, cell in zip(headers[1:n_columns], row[1:n_columns], strict=True):
                if not cell:
                    continue
                for piece in _wrapped(printable(_with_header(header, cell)), width - 2):
                    yield from _screen_line(console, [(f"  {piece}", style)])


def _with_header(header: str, cell: str) -> str:
    return f"{header}: {cell}" if header else cell


def _table_width(column_widths: Sequence[int]) -> int:
    return sum(column_widths) + _GAP * (len(column_widths) - 1)


class Tagged:
    """This view shows each text beside its tag, such as a finding's code. On a narrow screen the tag stands above."""

    def __init__(self, pairs: Sequence[tuple[str, str]], style: str = "yellow") -> None:
        self.pairs = [(printable(tag), printable(text)) for tag, text in pairs]
        self.style = style

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        tag_width = max((len(tag) for tag, _ in self.pairs), default=0) + _GAP
        longest_word = max((len(word) for _, text in self.pairs for word in text.split()), default=0)
        is_narrow = options.max_width - tag_width < max(_NARROWEST_TEXT, longest_word)
        indent = _GAP if is_narrow else tag_width
        for tag, text in self.pairs:
            style = f"bold {_VERDICT_COLOURS[tag]}" if tag in _VERDICT_COLOURS else self.style
            if is_narrow and tag:
                yield Line(tag, style)
            for index, piece in enumerate(_wrapped(text, options.max_width - indent)):
                shows_tag = index == 0 and not is_narrow
                margin = (tag.ljust(indent), style) if shows_tag else (" " * indent, "")
                yield from _screen_line(console, [margin, (piece, "")])
