"""A table in Markdown or LaTeX, to paste into a paper."""

import re
import unicodedata
from collections.abc import Iterator

from nullrow.analysis.lookup import Results
from nullrow.core.study import WHOLE
from nullrow.errors import printable
from nullrow.report import sentences, tables
from nullrow.report.tables import TextTable

N_METRICS = 3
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


def _tables(results: Results) -> Iterator[tuple[TextTable, str]]:
    metrics = tables.main_metrics(results, N_METRICS)
    for unit in results.headline_units:
        sheet = tables.scores(results, unit, metrics, with_intervals=len(metrics))
        scored = {record["scorer"]: record for record in results.units[unit]["coverage"]}
        leaks = [
            each["message"]
            for each in results.data["findings"]
            if each["code"] == "leakage" and each["unit"] in (unit, "all")
        ]
        sheet.headers.append("Scored")
        for index, row in enumerate(sheet.rows):
            row.append(f"{scored[row[0]]['scored']:,} of {scored[row[0]]['eligible']:,}" if row[0] in scored else "")
            row[0] += " (control)" if index in sheet.controls else ""
        name = sentences.task_name(results) + (f":{unit}" if len(results.headline_units) > 1 else "")
        name += f", view {results.view}" if results.view != WHOLE else ""
        name += "".join(f", only {condition}" for condition in sentences.conditions(results.data["task"]))
        caption = [
            f"Results on {name}.",
            *sentences.suite(results)[:1],
            sentences.basis(results, unit, metrics),
            *sentences.misses(results, metrics),
            *leaks,
        ]
        yield sheet, " ".join(caption)


def _in_markdown(text: str) -> str:
    text = re.sub(r"([\\`*|\[\]$~]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9]))", r"\\\1", printable(text))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def markdown(results: Results) -> str:
    blocks = []
    for sheet, caption in _tables(results):
        rows = [list(map(_in_markdown, sheet.headers)), ["---", *["--:"] * (len(sheet.headers) - 1)]]
        rows += [[_in_markdown(name), *cells] for name, *cells in sheet.rows]
        blocks += ["\n".join(f"| {' | '.join(row)} |" for row in rows), _in_markdown(caption)]
    return "\n\n".join(blocks)


def _in_latex(text: str) -> str:
    return "".join(_LATEX.get(letter) or _beyond_latin(letter) for letter in printable(text))


def _beyond_latin(letter: str) -> str:
    """pdfLaTeX stops at letters that it has no font for."""
    if letter in _GREEK:
        name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
        return f"$\\{name.capitalize() if letter.isupper() else name.lower()}$"
    return letter if ord(letter) < 256 or letter in "–—" else "$-$" if letter == "−" else f"U+{ord(letter):04X}"


def latex(results: Results) -> str:
    blocks = []
    for sheet, caption in _tables(results):
        body = []
        for index, (name, *cells) in enumerate(sheet.rows):
            body += [r"\midrule"] if index in (0, min(sheet.controls)) else []
            numbers = (re.sub(r"(?<!e)-", "$-$", cell) for cell in cells)
            body.append(" & ".join([_in_latex(name), *numbers]) + r" \\")
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table}[htbp]",
            r"\centering",
            rf"\caption{{{_in_latex(caption)}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * (len(sheet.headers) - 1)}}}",
            r"\toprule",
            " & ".join(map(_in_latex, sheet.headers)) + r" \\",
            *body,
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)
