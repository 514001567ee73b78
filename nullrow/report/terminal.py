"""The report on one screen: verdict first."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from rich.console import Group, RenderableType

from nullrow.analysis.lookup import Results
from nullrow.kinds.motifs import sections as designs
from nullrow.kinds.rna_structure import sections as rungs
from nullrow.report import sentences, tables
from nullrow.report.screen import Line, TableView, Tagged, spaced
from nullrow.stats.metrics import METRICS

_FEW_MODELS = 3
_MOST_UNITS = 16


def report_view(results: Results) -> Group:
    units = results.headline_units
    unit = units[0] if len(units) == 1 else None
    verdicts = sentences.verdicts(results, most=2 * _FEW_MODELS) or [("controls only", "No model was given.")]
    remarks = sentences.findings(results, most_alike=1 if len(results.parts) > 1 else 2, most_minor=1)
    remarks += [("note", note) for note in sentences.notes(results)]
    sections: list[Sequence[RenderableType]] = [
        [Tagged(verdicts), Line(sentences.heading(results), "bold")],
        _scores(results, unit) if unit else [],
        _shortcuts(results),
        _views(results),
        _units(results, "Part", [*results.parts, *results.means]) if len(results.parts) > 1 else [],
        _units(results, "Subgroup", results.subgroups(unit)) if unit else [],
        list(_comparisons(results, unit)) if unit else [],
        list(_coverage(results, unit)),
        list(_supervision(results, unit)),
        [TableView(tables.checks(results))] if results.data["checks"] else [],
        [Tagged(remarks)] if remarks else [],
    ]
    return spaced(sections)


def _scores(results: Results, unit: str) -> list[RenderableType]:
    metrics = tables.main_metrics(results, 4)
    # Rows of each model's own controls would drown the others, where there are many models.
    sheet = tables.scores(results, unit, metrics, with_intervals=1, shared_only=len(results.models) > 2 * _FEW_MODELS)
    tables.add_leads(sheet, results, unit, with_verdicts=len(results.models) > _FEW_MODELS)
    return [TableView(sheet, optional=len(metrics) - 1), Line(sentences.basis(results, unit, metrics), "dim")]


def _shortcuts(results: Results) -> list[RenderableType]:
    sheet = tables.shortcuts(results, results.headline_units)
    if not sheet.rows or ("auroc_within" in results.metrics and len(sheet.rows) == len(results.models)):
        return []  # For gene pairs, the table of scores has position held fixed already.
    if (hidden := len(sheet.rows) - _MOST_UNITS) > 0:
        sheet.rows, sheet.note = (
            sheet.rows[:_MOST_UNITS],
            f"{hidden:,} more are in the full report (--out). {sheet.note}",
        )
    return [TableView(sheet), Line(sheet.note, "dim")]


def _views(results: Results) -> list[RenderableType]:
    if rungs.rungs_of(results):
        return [TableView(rungs.by_view(results)), *map(Line, rungs.summary(results))]
    if sheet := designs.sheet(results):
        return [TableView(sheet), Line(sheet.note, "yellow")]
    if not results.views[1:]:
        return []
    return [TableView(tables.by_view(results, most_models=_FEW_MODELS, intervals=len(results.models) < 3))]


def _units(results: Results, title: str, units: Sequence[str]) -> list[RenderableType]:
    if not units:
        return []
    sheet = tables.by_unit(
        results, title, units[:_MOST_UNITS], most_models=_FEW_MODELS, intervals=len(results.models) < 3
    )
    remarks = [f"{len(units) - _MOST_UNITS:,} more are in the full report (--out)."] if len(units) > _MOST_UNITS else []
    if len(results.headline_units) > 1:
        remarks.append(
            f"Parts are not averaged. Population: {results.population(results.primary)}. "
            f"{sentences.resampling(results)} {sentences.TIES}"
        )
    return [TableView(sheet), *([Line(" ".join(remarks), "dim")] if remarks else [])]


def _comparisons(results: Results, unit: str) -> Iterator[RenderableType]:
    models = results.models
    if 1 < len(models) <= _FEW_MODELS:
        pairs = [*combinations(models, 2)]
        pairs += [(model, verdict["strongest_control"]) for model in models if (verdict := results.verdict(model))]
        yield TableView(tables.differences(results, unit, pairs))
        if remark := sentences.further_intervals(results, unit):
            yield Line(remark, "dim")
        yield from map(Line, sentences.separations(results, unit))
    if METRICS[results.primary].has_capacity and 0 < len(models) <= _FEW_MODELS:
        if (cuts := tables.cuts(results, unit)).rows:
            yield from [""] * (len(models) > 1)
            yield TableView(cuts)
        if changes := sentences.selection_changes(results, unit):
            yield Line(" ".join(changes))


def _coverage(results: Results, unit: str | None) -> Iterator[RenderableType]:
    if any(record["unscored"] for record in results.data["coverage"]) or len(results.populations) > 1:
        sheet = tables.coverage(results, unit)
        partial = {record["scorer"] for record in results.data["coverage"] if record["unscored"]}
        sheet.rows = [row for row in sheet.rows if row[0] in partial]
        yield TableView(sheet)
        others = " The other models scored every item." if set(results.models) - partial else ""
        if remark := (sheet.note + others).strip():
            yield Line(remark, "dim")
    elif results.models:
        who = "every model" if len(results.models) > 1 else "the model"
        count = sentences.n_items(results)
        yield Line(f"Coverage: {who} scored {count:,} of {count:,} items.")


def _supervision(results: Results, unit: str | None) -> Iterator[RenderableType]:
    records = results.data["closeness"]
    for record in records[:_MOST_UNITS]:
        yield Line(sentences.closeness(record, named=len(records) > 1))
    yield from map(Line, sentences.genome_similarity(results)[:_MOST_UNITS])
    yield from map(Line, sentences.increments(results, unit) if unit else ())
