"""The report on one screen: verdict first. Everything is `Text`, so no name is read as markup."""

import io
import sys
from collections.abc import Iterator, Sequence
from itertools import combinations

from rich.console import Console, ConsoleOptions, Group, JustifyMethod, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

from nullrow.analysis.lookup import Results
from nullrow.errors import printable
from nullrow.report import designs, rungs, sentences, sheets
from nullrow.report.sheets import Sheet
from nullrow.stats.metrics import METRICS

PLAIN_WIDTH = 110
_COLOURS = {"above_controls": "green", "not_separated": "yellow", "below_controls": "red"}
_FEW_MODELS = 3
_MOST_UNITS = 16


def console() -> Console:
    return Console(width=None if sys.stdout.isatty() else PLAIN_WIDTH, highlight=False)


def as_text(view: RenderableType) -> str:
    text = io.StringIO()
    Console(file=text, width=PLAIN_WIDTH, force_terminal=False, force_jupyter=False).print(view)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def line(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


class SheetView:
    """On a narrow screen the last `optional` columns give way first, then names fold. Numbers are never cut."""

    def __init__(self, sheet: Sheet, *, optional: int = 0, align: JustifyMethod = "right") -> None:
        self.sheet, self.optional, self.align = sheet, optional, align

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        sheet = self.sheet
        widths = [max(map(len, column)) + 2 for column in zip(sheet.headers, *sheet.rows, strict=True)]
        kept = len(widths)
        while kept > len(widths) - self.optional and sum(widths[:kept]) - 2 > options.max_width:
            kept -= 1
        table = Table(box=None, pad_edge=False, header_style="bold")
        for index, header in enumerate(sheet.headers[:kept]):
            is_text = index in sheet.text_columns
            table.add_column(
                line(header), justify="left" if is_text else self.align, overflow="fold", no_wrap=not is_text
            )
        for index, row in enumerate(sheet.rows):
            table.add_row(*map(line, row[:kept]), style="cyan" if index in sheet.controls else "")
        yield table


def tagged(pairs: Sequence[tuple[str, str]], style: str = "yellow") -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for tag, text in pairs:
        table.add_row(line(tag, f"bold {_COLOURS[tag]}" if tag in _COLOURS else style), line(text))
    return table


def spaced(sections: Sequence[Sequence[RenderableType]]) -> Group:
    parts: list[RenderableType] = []
    for section in filter(None, sections):
        parts += ["", *section]
    return Group(*parts[1:])


def report_view(results: Results) -> Group:
    units = results.headline_units
    unit = units[0] if len(units) == 1 else None
    verdicts = sentences.verdicts(results, most=_FEW_MODELS) or [("controls only", "No model was given.")]
    remarks = sentences.findings(results, most_alike=1 if len(results.parts) > 1 else 2, most_minor=1)
    remarks += [("note", note) for note in sentences.notes(results)]
    sections: list[Sequence[RenderableType]] = [
        [tagged(verdicts), line(sentences.heading(results), "bold")],
        _scores(results, unit) if unit else [],
        _shortcuts(results),
        _views(results),
        _units(results, "Part", [*results.parts, *results.means]) if len(results.parts) > 1 else [],
        _units(results, "Subgroup", results.subgroups(unit)) if unit else [],
        list(_comparisons(results, unit)) if unit else [],
        list(_coverage(results, unit)),
        list(_supervision(results, unit)),
        [SheetView(sheets.checks(results))] if results.data["checks"] else [],
        [tagged(remarks)] if remarks else [],
    ]
    return spaced(sections)


def _scores(results: Results, unit: str) -> list[RenderableType]:
    metrics = sheets.main_metrics(results, 4)
    # Rows of each model's own controls would drown the others, where there are many models.
    sheet = sheets.scores(
        results, unit, metrics, with_intervals=1, shared_only=len(results.contenders) > 2 * _FEW_MODELS
    )
    sheets.add_leads(sheet, results, unit, with_verdicts=len(results.contenders) > _FEW_MODELS)
    return [SheetView(sheet, optional=len(metrics) - 1), line(sentences.basis(results, unit, metrics), "dim")]


def _shortcuts(results: Results) -> list[RenderableType]:
    sheet = sheets.shortcuts(results, results.headline_units)
    if not sheet.rows or ("auroc_within" in results.metrics and len(sheet.rows) == len(results.contenders)):
        return []  # For gene pairs, the table of scores has position held fixed already.
    if (hidden := len(sheet.rows) - _MOST_UNITS) > 0:
        sheet.rows, sheet.note = (
            sheet.rows[:_MOST_UNITS],
            f"{hidden:,} more are in the full report (--out). {sheet.note}",
        )
    return [SheetView(sheet), line(sheet.note, "dim")]


def _views(results: Results) -> list[RenderableType]:
    if rungs.rungs_of(results):
        return [SheetView(rungs.by_view(results)), *map(line, rungs.summary(results))]
    if sheet := designs.sheet(results):
        return [SheetView(sheet), line(sheet.note, "yellow")]
    if not results.views[1:]:
        return []
    return [SheetView(sheets.by_view(results, most_models=_FEW_MODELS, intervals=len(results.contenders) < 3))]


def _units(results: Results, title: str, units: Sequence[str]) -> list[RenderableType]:
    if not units:
        return []
    sheet = sheets.by_unit(
        results, title, units[:_MOST_UNITS], most_models=_FEW_MODELS, intervals=len(results.contenders) < 3
    )
    remarks = [f"{len(units) - _MOST_UNITS:,} more are in the full report (--out)."] if len(units) > _MOST_UNITS else []
    if len(results.headline_units) > 1:
        remarks.append(
            f"Parts are not averaged. Population: {results.population(results.primary)}. "
            f"{sentences.resampling(results)} {sentences.TIES}"
        )
    return [SheetView(sheet), *([line(" ".join(remarks), "dim")] if remarks else [])]


def _comparisons(results: Results, unit: str) -> Iterator[RenderableType]:
    models = results.contenders
    if 1 < len(models) <= _FEW_MODELS:
        pairs = [*combinations(models, 2)]
        pairs += [(model, verdict["strongest_control"]) for model in models if (verdict := results.verdict(model))]
        yield SheetView(sheets.differences(results, unit, pairs))
        if remark := sentences.further_intervals(results, unit):
            yield line(remark, "dim")
    if METRICS[results.primary].has_capacity and 0 < len(models) <= _FEW_MODELS:
        if (cuts := sheets.cuts(results, unit)).rows:
            yield from [""] * (len(models) > 1)
            yield SheetView(cuts)
        if changes := sentences.selection_changes(results, unit):
            yield line(" ".join(changes))


def _coverage(results: Results, unit: str | None) -> Iterator[RenderableType]:
    if any(record["unscored"] for record in results.data["coverage"]) or len(results.populations) > 1:
        sheet = sheets.coverage(results, unit)
        partial = {record["scorer"] for record in results.data["coverage"] if record["unscored"]}
        sheet.rows = [row for row in sheet.rows if row[0] in partial]
        yield SheetView(sheet)
        others = " The other models scored every item." if set(results.contenders) - partial else ""
        if remark := (sheet.note + others).strip():
            yield line(remark, "dim")
    elif results.contenders:
        who = "every model" if len(results.contenders) > 1 else "the model"
        count = sentences.n_items(results)
        yield line(f"Coverage: {who} scored {count:,} of {count:,} items.")


def _supervision(results: Results, unit: str | None) -> Iterator[RenderableType]:
    records = results.data["closeness"]
    for record in records[:_MOST_UNITS]:
        yield line(sentences.closeness(record, named=len(records) > 1))
    yield from map(line, sentences.genome_similarity(results)[:_MOST_UNITS])
    yield from map(line, sentences.increments(results, unit) if unit else ())
