"""The details that only the page has room for."""

import json
from dataclasses import replace
from itertools import combinations, pairwise, product

from nullrow.analysis.lookup import Results
from nullrow.errors import counted, listing
from nullrow.report import sentences, tables
from nullrow.report.blocks import Block, Folded, Paragraph, Preformatted, Remarks, Section, TextTable
from nullrow.report.extension import ReportView
from nullrow.report.methods import methods
from nullrow.report.receipt import SEAL

_MOST_PAIRS_OF_CONTROLS = 28


def methods_and_details(view: ReportView) -> Section:
    """Return the methods paragraph, with every difference, every metric and the receipt folded under it."""
    results = view.results
    differences: list[Block] = []
    metrics: list[Block] = []
    for unit in results.headline_units:
        if view.unit is None:
            differences.append(Paragraph(unit, "heading"))
        differences.append(_differences(view, unit))
        for population in results.populations:
            heading = f"Population {population}" if view.unit else f"Population {population} of {unit}"
            metrics += [Paragraph(heading, "heading"), _every_metric(results, unit, population)]
    scorers = [(name, f"{each['role']}: {each['description']}") for name, each in results.scorers.items()]
    return Section(
        "Methods",
        [
            Paragraph(methods(results)),
            Folded("Paired differences on the primary metric", differences),
            Folded("Every metric", metrics),
            Folded("Models and controls", [Remarks(scorers)]),
            Folded("Receipt", [Preformatted(_receipt(results))]),
        ],
    )


def _receipt(results: Results) -> str:
    # The hashes of the outputs include this page's own, so the page cannot hold them.
    shown = {key: value for key, value in results.data["receipt"].items() if key not in ("outputs", SEAL)}
    shown["inputs"] = [{"path": record["path"], "sha256": record["sha256"]} for record in shown["inputs"]]
    return json.dumps(shown, indent=1)


def _differences(view: ReportView, unit: str) -> TextTable:
    results, models = view.results, view.results.models
    controls = [name for name, scorer in results.scorers.items() if scorer["role"] == "control" and scorer["decides"]]
    if len(models) > view.most_models:
        pairs = list(pairwise(models))
    else:
        pairs = [*combinations(models, 2), *product(models, controls)]
    pairs += [(later, first) for first, later in combinations(controls, 2)][:_MOST_PAIRS_OF_CONTROLS]
    meaning = "Each is the first scorer minus the second, on the same items and resamples."
    note = f"{meaning} {sentences.further_intervals(results, unit)}".strip()
    return replace(tables.difference_table(results, unit, pairs), note=note)


def _every_metric(results: Results, unit: str, population: str) -> TextTable:
    rows, undefined = [], []
    for name in results.scorers_in_order:
        records = [results.row(name, metric, unit, population) for metric in results.metrics]
        if any(records):
            rows.append([name, *map(tables.cell, records)])
        undefined += [record["undefined"] for record in records if record and record["undefined"]]
    controls = {index for index, row in enumerate(rows) if results.scorers[row[0]]["role"] == "control"}
    headers = ["Model or control", *(tables.metric_title(results, metric) for metric in results.metrics)]
    notes = sentences.interval_warnings(results, results.metrics)
    if undefined:
        notes.insert(0, f"A value is undefined where {'; or '.join(dict.fromkeys(undefined))}.")
    return TextTable(headers, rows, controls=controls, note=" ".join(notes))


def selected_items(view: ReportView, unit: str) -> list[Block]:
    """Return how the selected items change between models and populations, and which groups the hits come from."""
    data = view.results.data
    has_few_models = len(view.results.models) <= view.most_models
    changes = [
        [
            f"{change['from_scorer']}, {change['from_population']}",
            f"{change['to_scorer']}, {change['to_population']}",
            f"{change['kept']:,}",
            _moved_items(change["left"], change["hits_left"]),
            _moved_items(change["entered"], change["hits_entered"]),
        ]
        for change in data["selection_changes"]
        if change["unit"] == unit and (change["from_scorer"] == change["to_scorer"] or has_few_models)
    ]
    groups = [
        [
            each["scorer"],
            f"{each['hits']:,}",
            f"{each['groups']:,}",
            ", ".join(f"{top['group']} ({top['hits']})" for top in each["largest"]),
        ]
        for each in data["concentration"]
        if each["unit"] == unit
    ]
    blocks: list[Block] = []
    if changes:
        headers = ["From", "To", "Kept", "Left", "Entered"]
        blocks.append(
            Folded("Which items change", [TextTable(headers, changes, (0, 1, 3, 4), note="The JSON lists every id.")])
        )
    if groups:
        blocks.append(TextTable(["Model", "Hits", "In groups", "Groups with the most hits"], groups, (0, 3)))
    return blocks


def _moved_items(ids: list[str], hits: int) -> str:
    return f"{len(ids):,} ({counted(hits, 'hit')}): {listing(ids, 5)}" if ids else "none"
