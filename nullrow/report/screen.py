"""Lines, tables and tagged texts for a terminal of any width. No name is read as markup, and no word is cut."""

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
_COLOURS = {"above_controls": "green", "not_separated": "yellow", "below_controls": "red"}
_GAP, _NARROWEST_TEXT = 2, 40


def console() -> Console:
    """Return a console for standard output. In a pipe it has a fixed width."""
    return Console(width=None if sys.stdout.isatty() else PLAIN_WIDTH, highlight=False)


def as_text(view: RenderableType) -> str:
    """Return what a terminal would show, without colours."""
    text = io.StringIO()
    Console(file=text, width=PLAIN_WIDTH, force_terminal=False, force_jupyter=False).print(view, crop=False)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


class Line:
    """Text that breaks only between words. A word that is longer than the screen is left for the terminal to wrap."""

    def __init__(self, text: str, style: str = "") -> None:
        self.text, self.style = printable(text), style

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for piece in _wrapped(self.text, options.max_width):
            yield from _written(console, [(piece, self.style)])


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, max(width, 1), break_long_words=False, break_on_hyphens=False) or [""]


def _written(console: Console, pieces: Sequence[tuple[str, str]]) -> Iterator[Segment]:
    """Yield one line of the screen, from texts and their styles."""
    for text, style in pieces:
        yield Segment(text, console.get_style(style) if style else None)
    yield Segment.line()


class TableView:
    """A table in which no word or number is ever cut.

    On a narrow screen the optional columns give way first, and then texts break between words. If that is not
    enough, each row is written as a list.
    """

    def __init__(self, source: TextTable) -> None:
        self.source = source

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        source = self.source
        columns = [list(map(printable, column)) for column in zip(source.headers, *source.rows, strict=True)]
        widths = [max(map(cell_len, column)) for column in columns]
        while len(widths) > len(columns) - source.optional_columns and _total(widths) > options.max_width:
            widths.pop()
        least = [self._least_width(at, column) for at, column in enumerate(columns[: len(widths)])]
        if _total(least) > options.max_width:
            yield from self._as_lists(len(widths), options.max_width, console)
            return
        while _total(widths) > options.max_width:
            # Texts give way before the headers of numbers do, the widest first.
            loose = [at for at, width in enumerate(widths) if width > least[at]]
            widths[max(loose, key=lambda at: (at in source.text_columns, widths[at]))] -= 1
        table = Table(box=None, pad_edge=False, header_style="bold")
        for at, width in enumerate(widths):
            table.add_column(
                Text(columns[at][0]), justify="left" if at in source.text_columns else "right", width=width
            )
        for index, row in enumerate(list(zip(*columns[: len(widths)], strict=True))[1:]):
            table.add_row(*map(Text, row), style="cyan" if index in source.controls else "")
        yield table

    def _least_width(self, at: int, column: list[str]) -> int:
        """Return the narrowest that a column can be. A number stays on one line with its interval."""
        header, *cells = column
        pieces = " ".join(cells).split() if at in self.source.text_columns else cells
        return max(map(cell_len, [*header.split(), *pieces]), default=0)

    def _as_lists(self, n_columns: int, width: int, console: Console) -> RenderResult:
        headers = self.source.headers
        for index, row in enumerate(self.source.rows):
            style = "cyan" if index in self.source.controls else ""
            yield Line(f"{headers[0]}: {row[0]}" if headers[0] else row[0], f"bold {style}".strip())
            for header, cell in zip(headers[1:n_columns], row[1:n_columns], strict=True):
                for piece in _wrapped(printable(f"{header}: {cell}" if header else cell), width - 2) if cell else ():
                    yield from _written(console, [(f"  {piece}", style)])


def _total(widths: Sequence[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)


class Tagged:
    """Texts, each beside its tag. On a narrow screen a tag stands above its text."""

    def __init__(self, pairs: Sequence[tuple[str, str]], style: str = "yellow") -> None:
        self.pairs, self.style = [(printable(tag), printable(text)) for tag, text in pairs], style

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        indent = max((len(tag) for tag, _ in self.pairs), default=0) + _GAP
        longest_word = max((len(word) for _, text in self.pairs for word in text.split()), default=0)
        is_narrow = options.max_width - indent < max(_NARROWEST_TEXT, longest_word)
        for tag, text in self.pairs:
            style = f"bold {_COLOURS[tag]}" if tag in _COLOURS else self.style
            margins = [tag.ljust(indent)]
            if is_narrow:
                yield from [Line(tag, style)] if tag else []
                indent, margins = _GAP, []
            for piece in _wrapped(text, options.max_width - indent):
                yield from _written(console, [(margins.pop(), style) if margins else (" " * indent, ""), (piece, "")])
