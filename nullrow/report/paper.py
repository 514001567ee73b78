"""Renders the tables and paragraphs that belong in a paper, as Markdown or LaTeX."""

import re
import unicodedata
from collections.abc import Sequence

from nullrow.errors import printable
from nullrow.report.blocks import Paragraph, Section, TextTable

_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"


def _in_markdown(text: str) -> str:
    text = re.sub(r"([\\`*|\[\]$~]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9]))", r"\\\1", printable(text))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _in_latex(text: str) -> str:
    return "".join(_LATEX.get(letter) or _beyond_latin(letter) for letter in printable(text))


def _beyond_latin(letter: str) -> str:
    """pdfLaTeX stops at letters that it has no font for."""
    if letter in _GREEK:
        name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
        return f"$\\{name.capitalize() if letter.isupper() else name.lower()}$"
    return letter if ord(letter) < 256 or letter in "–—" else "$-$" if letter == "−" else f"U+{ord(letter):04X}"


def _blocks_for_paper(sections: Sequence[Section]) -> list[TextTable | Paragraph]:
    blocks = [block for section in sections if section.is_in_paper for block in section.blocks]
    return [block for block in blocks if isinstance(block, TextTable | Paragraph)]


def markdown(sections: Sequence[Section]) -> str:
    """Return each table with its caption under it."""
    pieces = []
    for block in _blocks_for_paper(sections):
        if isinstance(block, Paragraph):
            pieces.append(_in_markdown(block.text))
            continue
        texts = block.text_columns
        rows = [
            list(map(_in_markdown, block.headers)),
            ["---" if at in texts else "--:" for at in range(len(block.headers))],
        ]
        rows += [[_in_markdown(cell) if at in texts else cell for at, cell in enumerate(row)] for row in block.rows]
        pieces += ["\n".join(f"| {' | '.join(row)} |" for row in rows), _in_markdown(block.note)]
    return "\n\n".join(filter(None, pieces))


def latex(sections: Sequence[Section]) -> str:
    """Return each table as a `table` environment with its caption."""
    blocks = _blocks_for_paper(sections)
    return "\n\n".join(
        _in_latex(block.text) if isinstance(block, Paragraph) else _latex_table(block) for block in blocks
    )


def _latex_table(table: TextTable) -> str:
    body = []
    for index, row in enumerate(table.rows):
        if index in (0, min(table.controls, default=0)):
            body.append(r"\midrule")
        cells = [
            _in_latex(cell) if at in table.text_columns else re.sub(r"(?<!e)-", "$-$", cell.replace("%", r"\%"))
            for at, cell in enumerate(row)
        ]
        body.append(" & ".join(cells) + r" \\")
    alignment = "".join("l" if at in table.text_columns else "r" for at in range(len(table.headers)))
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table}[htbp]",
        r"\centering",
        rf"\caption{{{_in_latex(table.note)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join(map(_in_latex, table.headers)) + r" \\",
        *body,
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines)
