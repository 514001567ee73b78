"""Renders sections for a terminal."""

from collections.abc import Sequence

from rich.console import Group, RenderableType

from nullrow.report.blocks import Block, Paragraph, Remarks, Section, TextTable
from nullrow.report.screen import Line, TableView, Tagged

_PARAGRAPH_STYLES = {
    "plain": "",
    "title": "bold",
    "heading": "bold",
    "small": "dim",
    "warning": "yellow",
    "good": "bold green",
    "bad": "bold red",
}


def render(sections: Sequence[Section]) -> Group:
    """Return the sections with an empty line between them. Their titles, figures and folded details are left out."""
    lines: list[RenderableType] = []
    for section in sections:
        if own := [line for block in section.blocks for line in _render_block(block)]:
            lines += ["", *own]
    return Group(*lines[1:])


def _render_block(block: Block) -> list[RenderableType]:
    if isinstance(block, Paragraph):
        return [Line(block.text, _PARAGRAPH_STYLES[block.style])]
    if isinstance(block, Remarks) and block.pairs:
        return [Tagged(block.pairs, "bold" if block.style == "labels" else "yellow")]
    if isinstance(block, TextTable):
        return [TableView(block), Line(block.note, "dim")] if block.note else [TableView(block)]
    return []
