"""The report as one page that loads nothing from elsewhere."""

import base64
import json
from itertools import combinations, pairwise
from typing import Any

from nullrow.analysis.lookup import Results
from nullrow.core.study import Study
from nullrow.errors import listing, printable
from nullrow.kinds.motifs import sections as designs
from nullrow.kinds.rna_structure import sections as rungs
from nullrow.report import sentences, tables
from nullrow.report.methods import methods
from nullrow.report.tables import TextTable
from nullrow.stats.metrics import METRICS

_MOST_MODELS = 6
_MOST_FINDINGS = 250


def page(results: Results, study: Study) -> str:
    return _render(results, study, whole_page=True)


def fragment(results: Results, study: Study) -> str:
    return _render(results, study, whole_page=False)


def template(name: str) -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("nullrow.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        finalize=_shown,
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    return environment.get_template(name)


def _shown(value: Any) -> Any:
    """Every text on a page passes through here, so no control character in a user's name reaches the file."""
    return "\n".join(map(printable, value.split("\n"))) if type(value) is str else value


def _render(results: Results, study: Study, *, whole_page: bool) -> str:
    from nullrow.report.plots import draw

    data, units = results.data, results.headline_units
    unit, has_rungs = units[0] if len(units) == 1 else None, bool(rungs.rungs_of(results))
    # The hashes of the outputs include this page's.
    receipt = {key: value for key, value in data["receipt"].items() if key not in ("outputs", "report_sha256")}
    receipt["inputs"] = [{key: record[key] for key in ("path", "sha256")} for record in receipt["inputs"]]
    return template("report.html").render(
        whole_page=whole_page,
        name=sentences.task_name(results),
        heading=sentences.heading(results),
        verdicts=sentences.verdicts(results, most=_MOST_MODELS),
        findings=sentences.findings(results, most_alike=3, most_minor=2),
        all_findings=sentences.findings(results, most_alike=_MOST_FINDINGS, most_minor=_MOST_FINDINGS),
        notes=sentences.notes(results),
        missing=data["task"]["missing"],
        plots=draw(results, study),
        headline=[_headline(results, each) for each in units],
        rungs=rungs.by_view(results) if has_rungs else None,
        grading=[*rungs.summary(results), *(f"In the view {view}: {rungs.NULLS[view]}" for view in results.views)]
        if has_rungs
        else [],
        families=[rungs.families(results, name) for name in dict.fromkeys(each["scorer"] for each in data["families"])]
        if has_rungs
        else [],
        views=tables.by_view(results, most_models=_MOST_MODELS, intervals=True)
        if results.views[1:] and not METRICS[results.primary].outcome
        else None,
        shortcuts=tables.shortcuts(results, units),
        designs=designs.sheet(results),
        parts=_units(results, "Part", [*results.parts, *results.means] if len(results.parts) > 1 else []),
        subgroups=_units(results, "Subgroup", results.subgroups(unit)),
        differences=[_differences(results, each) for each in units],
        coverage=tables.coverage(results, unit),
        selections=_selections(results, unit) if unit else [],
        supervision=[
            *sentences.genome_similarity(results),
            *(sentences.closeness(record, named=len(results.parts) > 1) for record in data["closeness"]),
            *(("" if unit else f"{each}: ") + text for each in units for text in sentences.increments(results, each)),
        ],
        checks=tables.checks(results),
        every_metric=[_every_metric(results, each, where) for each in units for where in results.populations],
        scorers=results.scorers.values(),
        methods=methods(results),
        receipt=json.dumps(receipt, indent=1),
    )


def _headline(results: Results, unit: str) -> TextTable:
    metrics = tables.main_metrics(results, 4)
    sheet = tables.scores(results, unit, metrics, with_intervals=1)
    tables.add_leads(sheet, results, unit, with_verdicts=len(results.models) > _MOST_MODELS)
    sheet.note = sentences.basis(results, unit, metrics)
    return sheet


def _units(results: Results, title: str, units: list[str]) -> TextTable | None:
    return tables.by_unit(results, title, units, most_models=_MOST_MODELS, intervals=True) if units else None


def _differences(results: Results, unit: str) -> TextTable:
    models = results.models
    controls = [name for name, scorer in results.scorers.items() if scorer["role"] == "control" and scorer["decides"]]
    if len(models) > _MOST_MODELS:
        pairs = list(pairwise(models))
    else:
        pairs = [*combinations(models, 2), *((model, control) for model in models for control in controls)]
    sheet = tables.differences(
        results, unit, pairs + [(later, first) for first, later in combinations(controls, 2)][:28]
    )
    meaning = "Each is the first scorer minus the second, on the same items and resamples."
    sheet.title, sheet.note = unit, f"{meaning} {sentences.further_intervals(results, unit)}".strip()
    return sheet


def _every_metric(results: Results, unit: str, population: str) -> TextTable:
    rows = []
    undefined: dict[str, None] = {}
    for name in dict.fromkeys([*results.models, *results.scorers]):
        records: list[Any] = [results.row(name, metric, unit, population) for metric in results.metrics]
        rows += [[name, *map(tables.cell, records)]] if any(records) else []
        undefined |= {record["undefined"]: None for record in records if record and record["undefined"]}
    controls = {index for index, row in enumerate(rows) if results.scorers[row[0]]["role"] == "control"}
    headers = ["Scorer", *(tables.metric_title(results, metric) for metric in results.metrics)]
    title = f"Population {population}" + (f" of {unit}" if len(results.headline_units) > 1 else "")
    note = f"Undefined where {'; or '.join(undefined)}." if undefined else ""
    note = " ".join([note, *sentences.misses(results, results.metrics)]).strip()
    return TextTable(title, headers, rows, controls=controls, note=note)


def _selections(results: Results, unit: str) -> list[TextTable]:
    def of_unit(key: str) -> list[Any]:
        return [record for record in results.data[key] if record["unit"] == unit]

    changes = [
        [
            *(f"{change[f'{end}_scorer']}, {change[f'{end}_population']}" for end in ("from", "to")),
            f"{change['kept']:,}",
            *(
                f"{len(change[way]):,} ({change[f'hits_{way}']:,} hits): {listing(change[way], 5)}"
                if change[way]
                else "none"
                for way in ("left", "entered")
            ),
        ]
        for change in of_unit("selection_changes")
        if change["from_scorer"] == change["to_scorer"] or len(results.models) <= _MOST_MODELS
    ]
    groups = [
        [
            each["scorer"],
            f"{each['hits']:,}",
            f"{each['groups']:,}",
            ", ".join(f"{top['group']} ({top['hits']})" for top in each["largest"]),
        ]
        for each in of_unit("concentration")
    ]
    found = [
        tables.cuts(results, unit),
        TextTable(
            "Which items change",
            ["From", "To", "Kept", "Left", "Entered"],
            changes,
            (0, 1, 3, 4),
            note="The JSON lists every id.",
        ),
        TextTable("", ["Scorer", "Hits", "In groups", "Groups with the most hits"], groups, (0, 3)),
    ]
    return [sheet for sheet in found if sheet.rows]
