"""The sections of a report, in order. Every output format renders this one list."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

from nullrow.analysis.lookup import Results
from nullrow.core.study import WHOLE
from nullrow.errors import counted
from nullrow.report import appendix, plots, remarks, sentences, tables
from nullrow.report.blocks import Block, Figure, Folded, Paragraph, Remarks, Section, TextTable
from nullrow.report.extension import ReportView
from nullrow.stats.metrics import METRICS

_MOST_VERDICTS = 6
_MOST_FINDINGS = 250


def report_sections(view: ReportView) -> list[Section]:
    """Return the sections, the verdict first."""
    main = [_verdicts(view), _scores(view), _shortcuts(view), *view.results.kind.sections(view)]
    details = [
        _views(view),
        _parts(view),
        _subgroups(view),
        _comparisons(view),
        _selections(view),
        _coverage(view),
        _training(view),
    ]
    if view.is_page:
        return [*main, _findings(view), _plan(view), _items(view), *details, appendix.methods_and_details(view)]
    # In a terminal the last lines stay on the screen, so the findings come last.
    return [*main, *details, _plan(view), _findings(view)]


def _verdicts(view: ReportView) -> Section:
    pairs = sentences.verdicts(view.results, most=_MOST_VERDICTS) or [("controls only", "No model was given.")]
    verdicts, heading = Remarks(pairs, "verdicts"), Paragraph(sentences.heading(view.results), "title")
    return Section("", [heading, verdicts] if view.is_page else [verdicts, heading])


def _scores(view: ReportView) -> Section:
    results = view.results
    blocks: list[Block] = []
    if view.medium == "paper":
        blocks += [_table_for_paper(results, unit) for unit in results.headline_units]
    elif view.unit:
        blocks += [_score_table(view, view.unit), Figure(partial(plots.score_plot, results, view.unit))]
    elif view.is_page:
        for unit in results.headline_units:
            blocks += [Paragraph(unit, "heading"), _score_table(view, unit)]
    return Section("Scores and controls", blocks, is_in_paper=True)


def _score_table(view: ReportView, unit: str) -> TextTable:
    results = view.results
    metrics = tables.main_metrics(results, 4)
    # In a terminal, the rows of many models' own controls would drown the others.
    shared_only = not view.is_page and len(results.models) > _MOST_VERDICTS
    table = tables.score_table(results, unit, metrics, with_intervals=1, shared_only=shared_only)
    tables.add_comparison_columns(table, results, unit, with_verdicts=len(results.models) > view.most_models)
    return replace(table, note=sentences.score_table_note(results, unit, metrics), optional_columns=len(metrics) - 1)


def _table_for_paper(results: Results, unit: str) -> TextTable:
    """In a paper the table stands alone, so it has every interval, the coverage, and a full caption."""
    metrics = tables.main_metrics(results, tables.METRICS_IN_PAPER)
    table = tables.score_table(results, unit, metrics, with_intervals=len(metrics))
    coverage = {record["scorer"]: record for record in results.units[unit]["coverage"]}
    table.headers.append("Scored")
    for index, row in enumerate(table.rows):
        record = coverage.get(row[0])
        row.append(f"{record['scored']:,} of {record['eligible']:,}" if record else "")
        if index in table.controls:
            row[0] += " (control)"
    name = sentences.task_name(results)
    if len(results.headline_units) > 1:
        name += f":{unit}"
    if results.view != WHOLE:
        name += f", view {results.view}"
    name += "".join(f", only {condition}" for condition in sentences.conditions(results.data["task"]))
    leaks = [each for each in results.data["findings"] if each["code"] == "leakage" and each["unit"] in (unit, WHOLE)]
    caption = [
        f"Results on {name}.",
        *sentences.suite(results)[:1],
        sentences.score_table_note(results, unit, metrics),
        *sentences.interval_warnings(results, metrics),
        *(finding["message"] for finding in leaks),
    ]
    return replace(table, note=" ".join(caption))


def _shortened(view: ReportView, table: TextTable, n_rows: int) -> TextTable:
    """Cut a table that has `n_rows` in full to what the medium has room for, and say so."""
    if view.most_rows is None or n_rows <= view.most_rows:
        return table
    note = f"The full report (--out) has {counted(n_rows - view.most_rows, 'more row')}. {table.note}"
    return replace(table, rows=table.rows[: view.most_rows], note=note.strip())


def _shortcuts(view: ReportView) -> Section:
    results = view.results
    columns = {each["column"] for each in results.data["shortcuts"] if each["unit"] in results.headline_units}
    if not view.is_page:
        columns -= set(results.kind.shortcuts_in_table)
    table = tables.shortcut_table(results, results.headline_units)
    return Section("Shortcuts held fixed", [_shortened(view, table, len(table.rows))] if columns else [])


def _has_room_for_intervals(view: ReportView) -> bool:
    return view.is_page or len(view.results.models) < view.most_models


def _views(view: ReportView) -> Section:
    results = view.results
    # A kind that judges its items one by one shows its views in its own sections.
    if len(results.views) == 1 or METRICS[results.primary].outcome:
        return Section("Views", [])
    return Section(
        "Views", [tables.view_table(results, most_models=view.most_models, intervals=_has_room_for_intervals(view))]
    )


def _unit_table(view: ReportView, title: str, units: Sequence[str]) -> TextTable:
    table = tables.unit_table(
        view.results,
        title,
        units[: view.most_rows],
        most_models=view.most_models,
        intervals=_has_room_for_intervals(view),
    )
    return _shortened(view, table, len(units))


def _parts(view: ReportView) -> Section:
    results, noun = view.results, view.results.kind.part_noun
    title = f"{noun.capitalize()}s"
    if len(results.parts) == 1:
        return Section(title, [])
    table = _unit_table(view, noun.capitalize(), [*results.parts, *results.means])
    if view.unit is None:
        table.note = (
            f"{table.note} The {noun}s are not averaged. Population: {results.population(results.primary)}. "
            f"{sentences.resampling(results)} {results.kind.tie_policy}"
        ).strip()
    return Section(title, [table, Figure(partial(plots.unit_plot, results, results.parts))])


def _subgroups(view: ReportView) -> Section:
    subgroups = view.results.subgroups(view.unit)
    blocks: list[Block] = []
    if subgroups and (view.unit or view.is_page):
        blocks.append(_unit_table(view, "Subgroup", subgroups))
    if subgroups and view.unit:
        blocks.append(Figure(partial(plots.unit_plot, view.results, subgroups)))
    return Section("Subgroups", blocks)


def _comparisons(view: ReportView) -> Section:
    results, unit, models = view.results, view.unit, view.results.models
    blocks: list[Block] = []
    if unit and 1 < len(models) <= view.most_models:
        pairs = [*combinations(models, 2)]
        pairs += [(model, verdict["strongest_control"]) for model in models if (verdict := results.verdict(model))]
        blocks.append(
            replace(tables.difference_table(results, unit, pairs), note=sentences.further_intervals(results, unit))
        )
        blocks += map(Paragraph, sentences.separations(results, unit))
    return Section("Models compared", blocks)


def _selections(view: ReportView) -> Section:
    results, unit = view.results, view.unit
    is_primary = METRICS[results.primary].has_capacity and 0 < len(results.models) <= view.most_models
    blocks: list[Block] = []
    if unit and (is_primary or view.is_page):
        cuts = tables.cut_table(results, unit)
        if cuts.rows:
            blocks.append(cuts)
        if view.is_page:
            blocks += appendix.selected_items(view, unit)
        elif changes := sentences.selection_changes(results, unit):
            blocks.append(Paragraph(" ".join(changes)))
    return Section("Selected items", blocks)


def _coverage(view: ReportView) -> Section:
    results = view.results
    incomplete = {record["scorer"] for record in results.data["coverage"] if record["unscored"]}
    if incomplete or len(results.populations) > 1:
        table = tables.coverage_table(results, view.unit)
        if not view.is_page:
            table.rows = [row for row in table.rows if row[0] in incomplete]
            if set(results.models) - incomplete:
                table.note = f"{table.note} The other models scored every item.".strip()
        return Section("Coverage", [table])
    if not results.models:
        return Section("Coverage", [])
    who = "every model" if len(results.models) > 1 else "the model"
    count = sentences.n_items(results)
    return Section(
        "Coverage", [Paragraph(f"Coverage: {who} scored {count:,} of {counted(count, *results.kind.item_nouns)}.")]
    )


def _training(view: ReportView) -> Section:
    results, records = view.results, view.results.data["closeness"]
    lines = [sentences.closeness(record, named=len(results.parts) > 1) for record in records[: view.most_rows]]
    if view.unit:
        lines += sentences.increments(results, view.unit)
    elif view.is_page:
        lines += [f"{unit}: {line}" for unit in results.headline_units for line in sentences.increments(results, unit)]
    return Section("Training and test", [Paragraph(line) for line in lines])


def _plan(view: ReportView) -> Section:
    return Section("Plan", [tables.plan_table(view.results)] if view.results.data["checks"] else [])


def _items(view: ReportView) -> Section:
    results = view.results
    has_plot = len(view.study.parts) == 1 and results.models and not METRICS[results.primary].outcome
    return Section("Items", [Figure(partial(plots.item_plot, results, view.study))] if has_plot else [])


def _findings(view: ReportView) -> Section:
    results = view.results
    if view.is_page:
        shown = remarks.findings(results, most_alike=3, most_minor=2)
    else:
        shown = remarks.findings(results, most_alike=1 if len(results.parts) > 1 else 2, most_minor=1)
    lines = [*shown, *(("note", note) for note in remarks.notes(results))]
    blocks: list[Block] = [Remarks(lines, "findings")] if lines else []
    every = remarks.findings(results, most_alike=_MOST_FINDINGS, most_minor=_MOST_FINDINGS)
    if len(every) > len(shown):
        blocks.append(Folded("Further findings", [Remarks(every, "findings")]))
    if missing := results.data["task"]["missing"]:
        blocks.append(Folded(f"Missing {results.kind.part_noun}s", [Paragraph(", ".join(missing), "small")]))
    return Section("Findings", blocks)
