"""What any output is made of: sections of paragraphs, tables and figures, all as plain text.

The terminal, the HTML page, Markdown and LaTeX each render these, and know nothing else about a report.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple


@dataclass
class Paragraph:
    """Running text."""

    text: str
    style: Literal["plain", "title", "heading", "small", "warning", "good", "bad"] = "plain"


@dataclass
class Remarks:
    """Texts that each stand beside a short tag, such as findings beside their codes."""

    pairs: Sequence[tuple[str, str]]
    style: Literal["labels", "findings", "verdicts"] = "labels"


@dataclass
class TextTable:
    """A table whose cells are written out already."""

    headers: list[str]
    rows: list[list[str]]
    text_columns: Sequence[int] = (0,)
    """The places of the columns that hold text. The others hold numbers."""
    controls: set[int] = field(default_factory=set)
    """The places of the rows that are controls."""
    note: str = ""
    """It stands under the table, and is its caption in a paper."""
    optional_columns: int = 0
    """How many of the last columns a narrow terminal may drop."""


class Plot(NamedTuple):
    """A figure that has been drawn."""

    caption: str
    svg: bytes


@dataclass
class Figure:
    """A plot. Only the page shows it, so it is drawn only when that is rendered."""

    draw: Callable[[], Plot]


@dataclass
class Preformatted:
    """Text whose lines and spaces are kept, such as JSON. Only the page shows it."""

    text: str


@dataclass
class Folded:
    """Details that the page shows after a click on their title. The other formats leave them out."""

    title: str
    blocks: Sequence["Block"]


Block = Paragraph | Remarks | TextTable | Figure | Preformatted | Folded


@dataclass
class Section:
    """Blocks that belong together. The page shows the title. A section without blocks is left out."""

    title: str
    blocks: Sequence[Block]
    is_in_paper: bool = False
    """Whether the Markdown and LaTeX forms have it too."""


Medium = Literal["terminal", "page", "paper"]
