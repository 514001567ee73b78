"""This module writes a report's tables as plain text cells, for the terminal, the HTML page and papers alike.

A *unit* is what a number is about: the whole task, one of its parts (an assay or a data set), or a subgroup.
A *population* is the set of items on which a metric is computed when some items have no score.
"""

from collections.abc import Sequence
from dataclasses import replace

from nullrow.analysis import formatting
from nullrow.analysis.lookup import Results
from nullrow.core.study import ABOVE, BELOW, NOT_SEPARATED, Record
from nullrow.report.blocks import TextTable
from nullrow.stats.metrics import METRICS

METRICS_IN_PAPER = 3
POPULATION_TITLES = {"own": "its own items", "common": "shared items", "filled": "all items", "full": "all items"}
_POPULATION_MEANINGS = {
    "own": "those that the row scored",
    "common": "those that every model and control scored",
    "filled": "all, with unscored ones as random guesses",
    "full": "all, with unscored ones ranked last",
}
_USUAL_FOR_NUMBERS = ("spearman", "mse", "ndcg", "top_recall", "auroc")
_USUAL_FOR_CLASSES = ("auroc", "average_precision", "precision_at_capacity", "recall_at_capacity")
_SHORT_VERDICTS = {ABOVE: "above", NOT_SEPARATED: "not separated", BELOW: "below"}
_BEATS_NEXT = {True: "yes", False: "no", None: ""}
_IS_INFORMATIVE = {True: "yes", False: "not shown", None: "no test"}


def cell(record: Record | None, *, interval: bool = True, signed: bool = False) -> str:
    """Write a record's value and its interval, as in `0.682 [0.589, 0.746]`. A missing record gives an empty cell."""
    if record is None:
        return ""
    if record["value"] is None:
        return "undefined"
    values = [record[key] for key in ("value", "low", "high") if record[key] is not None]
    value, *ends = formatting.written(METRICS[record["metric"]], values, signed=signed)
    return f"{value} [{', '.join(ends)}]" if interval and ends else value


def value_cell(metric: str, value: float | None) -> str:
    """Write a metric's value that has no interval."""
    return cell({"metric": metric, "value": value, "low": None, "high": None})


def metric_title(results: Results, metric: str) -> str:
    """Return a metric's name for readers, with the report's capacity filled in, as in `Precision@20`."""
    return formatting.title(METRICS[metric], results.settings["capacity"])


def main_metrics(results: Results, most: int) -> list[str]:
    """Return the primary metric and those that stand beside it, up to `most`.

    If the kind of task names its own metrics for the table, their number takes the place of `most`.
    """
    usual: Sequence[str] = _USUAL_FOR_CLASSES if METRICS[results.primary].labels == "binary" else _USUAL_FOR_NUMBERS
    if "ndcg_top_proteingym" in results.metrics:
        usual = ["ndcg_top" if name == "ndcg" else name for name in usual]
    if results.kind.table_metrics:
        usual = results.kind.table_metrics
        most = len(usual)
    deciding = METRICS[results.primary].decided_by or results.primary
    return [name for name in dict.fromkeys((results.primary, deciding, *usual)) if name in results.metrics][:most]


def score_table(
    results: Results, unit: str, metrics: Sequence[str], *, with_intervals: int, shared_only: bool = False
) -> TextTable:
    """Return the table of every model's and control's scores, with the placebos in the last rows.

    The first `with_intervals` metrics get their intervals. `shared_only` leaves out the placebos and the other
    controls that belong to one model.
    """
    table = TextTable(["Model or control", *(metric_title(results, metric) for metric in metrics)], [])
    for name in results.scorers_in_order:
        if shared_only and results.scorers[name]["control_for"]:
            continue
        cells = [
            cell(results.row(name, metric, unit), interval=index < with_intervals)
            for index, metric in enumerate(metrics)
        ]
        if not any(cells):
            continue
        if results.scorers[name]["role"] == "control":
            table.controls.add(len(table.rows))
        table.rows.append([name, *cells])
    for name, record in placebo_rows(results, unit).items():
        if record["metric"] in metrics and not shared_only:
            text = f"{value_cell(record['metric'], record['threshold'])} (p = {record['p']:.2g})"
            table.controls.add(len(table.rows))
            table.rows.append([name, *(text if metric == record["metric"] else "" for metric in metrics)])
    return table


def placebo_rows(results: Results, unit: str) -> dict[str, Record]:
    """Return the record of each model's placebos, under the name that its row has in the table of scores."""
    records = [record for model in results.models if (record := results.placebos(model, unit))]
    if records and len(results.models) == 1 and "placebos" not in results.scorers:
        return {"placebos": records[0]}
    return {f"placebos({record['scorer']})": record for record in records}


def add_comparison_columns(table: TextTable, results: Results, unit: str, *, with_verdicts: bool = False) -> None:
    """Insert columns after the primary metric: a single model's difference from each row, or several models' ranks."""
    if not results.models:
        return
    names = [row[0] for row in table.rows]
    if len(results.models) == 1:
        differences = [results.difference(results.models[0], name, results.primary, unit) for name in names]
        columns = {"Model minus this": [cell(record, signed=True) for record in differences]}
    else:
        columns = _rank_columns(results, unit, names)
        if with_verdicts:
            columns |= _verdict_columns(results, unit, names)
    table.headers[2:2] = columns
    for row, *cells in zip(table.rows, *columns.values(), strict=True):
        row[2:2] = cells


def _rank_columns(results: Results, unit: str, names: Sequence[str]) -> dict[str, list[str]]:
    ranks = {record["scorer"]: record for record in results.data["ranking"] if record["unit"] == unit}
    return {
        "Rank": [_rank_cell(ranks[name]) if name in ranks else "" for name in names],
        "Beats next": [_BEATS_NEXT[ranks[name]["separated_from_next"]] if name in ranks else "" for name in names],
    }


def _rank_cell(record: Record) -> str:
    if record["rank"] is None:
        return "unranked"
    if record["rank_low"]:
        return f"{record['rank']} [{record['rank_low']}, {record['rank_high']}]"
    return str(record["rank"])


def _verdict_columns(results: Results, unit: str, names: Sequence[str]) -> dict[str, list[str]]:
    columns = {}
    placebos = [results.placebos(name, unit) for name in names]
    if any(placebos):
        columns["Placebo p"] = [f"{record['p']:.2g}" if record else "" for record in placebos]
    columns["Verdict"] = [_short_verdict(results.verdict(name, unit)) for name in names]
    return columns


def _short_verdict(record: Record | None) -> str:
    if record is None:
        return ""
    word = _SHORT_VERDICTS[record["verdict"]]
    return f"{word}, unadjusted only" if is_lost_by_adjustment(record) else word


def is_lost_by_adjustment(verdict: Record) -> bool:
    """Return whether a verdict no longer holds after adjusting for the number of models."""
    return verdict.get("adjusted", verdict["verdict"]) != verdict["verdict"]


def unit_table(results: Results, title: str, units: Sequence[str], *, most_models: int, intervals: bool) -> TextTable:
    """Return the models' primary metric in each of these units, beside the control that is strongest there."""
    metric = results.primary
    models = results.models[:most_models]
    has_classes = results.units[units[0]]["prevalence"] is not None and METRICS[metric].labels == "binary"
    has_verdicts = len(models) == 1 and any(results.verdict(models[0], unit) for unit in units)
    headers = [title, "Items"]
    if has_classes:
        headers.append("Positive")
    headers += [metric_title(results, metric)] if len(results.models) == 1 else models
    first_text_column = len(headers)
    headers.append("Strongest control")
    if has_verdicts:
        headers.append("Verdict")

    rows = []
    for unit in units:
        control, record = strongest_control(results, unit)
        row = [unit, _count_cell(record["n"], results.units[unit]["n"])]
        if has_classes:
            row.append(f"{results.units[unit]['prevalence']:.1%}")
        row += [cell(results.row(model, metric, unit), interval=intervals) for model in models]
        if record["undefined"] and record["value"] == 0:
            control = "chance"  # It is a constant, whose correlation is undefined and counts as 0.
        row.append(f"{control} {cell(record, interval=False)}")
        if has_verdicts:
            row.append(_unit_verdict(results.verdict(models[0], unit)))
        rows.append(row)
    return TextTable(headers, rows, text_columns=(0, *range(first_text_column, len(headers))))


def _count_cell(count: int, total: int) -> str:
    """Write `173 of 200`, or only the total if nothing is left out."""
    return f"{count:,} of {total:,}" if count < total else f"{total:,}"


def _unit_verdict(record: Record | None) -> str:
    if record is None:
        return ""
    return record["verdict"] if record["tested"] else f"{record['verdict']} (no test)"


def view_table(results: Results, *, most_models: int, intervals: bool) -> TextTable:
    """Return the primary metric in each view. A view is one way to choose or to judge a task's items."""
    rows = []
    for name in results.views:
        view = Results(results.report, name)
        view.models = results.models  # Every view keeps the same order of columns.
        table = unit_table(view, "View", view.headline_units, most_models=most_models, intervals=intervals)
        for unit, *cells in table.rows:
            rows.append([name if len(table.rows) == 1 else f"{name}, {unit}", *cells])
    return replace(table, rows=rows)


def strongest_control(results: Results, unit: str) -> tuple[str, Record]:
    """Return the name and the record of the best control in a unit, among those that every model must beat."""
    metric = METRICS[results.primary]
    sole_model = results.models[0] if len(results.models) == 1 else None
    records = {}
    for name, scorer in results.scorers.items():
        if scorer["role"] != "control" or not scorer["decides"] or scorer["control_for"] not in (None, sole_model):
            continue
        if metric.is_over_position and not scorer["is_row_zero"]:
            continue  # A gain over position is compared only with the model of position alone.
        record = results.row(name, metric.name, unit)
        if not record:
            continue
        if scorer["is_chance"] and metric.is_correlation:
            record = record | {"value": 0.0}  # A constant has no correlation, and stands at 0.
        records[name] = record
    defined = [name for name, record in records.items() if record["value"] is not None]
    if defined:
        strongest = max(defined, key=lambda name: metric.sign * round(records[name]["value"], 12))
    else:
        strongest = next(iter(records))
    return strongest, records[strongest]


def difference_table(results: Results, unit: str, pairs: Sequence[tuple[str, str]]) -> TextTable:
    """Return each pair's difference in the primary metric, on the items that all scored and on all items.

    The adjusted interval and the interval between parts are for the population of the table of scores.
    """
    metric = results.primary
    populations = results.paired_populations
    differences = {pair: record for pair in pairs if (record := results.difference(*pair, metric, unit))}
    further_headers = {}
    if results.is_adjusted:
        further_headers["adjusted"] = "Adjusted interval"
    if any(record.get("between_parts_low") is not None for record in differences.values()):
        further_headers["between_parts"] = f"Between {results.kind.part_noun}s"
    rows = []
    for pair, record in differences.items():
        cells = [cell(results.difference(*pair, metric, unit, population), signed=True) for population in populations]
        rows.append([*pair, *cells, *(interval_cell(record, name) for name in further_headers)])
    if len(populations) == 1:
        headers = [f"Difference in {metric_title(results, metric)}"]
    else:
        headers = [f"On {POPULATION_TITLES[name]}" for name in populations]
    return TextTable(["Model", "Compared with", *headers, *further_headers.values()], rows, text_columns=(0, 1))


def interval_cell(record: Record, name: str) -> str:
    """Write one of a difference's further intervals, whose `name` is `adjusted` or `between_parts`."""
    if record.get(f"{name}_low") is None:
        return ""
    ends = [record[f"{name}_low"], record[f"{name}_high"]]
    return f"[{', '.join(formatting.written(METRICS[record['metric']], ends, signed=True))}]"


def shortcut_table(results: Results, units: Sequence[str]) -> TextTable:
    """Return each model's score with each shortcut held fixed.

    A shortcut is a column that predicts the labels by itself, such as the number of mutations. Its values are levels.
    """
    records = [record for record in results.data["shortcuts"] if record["unit"] in units]
    has_several_models = len(results.models) > 1
    rows = []
    for record in records:
        name = record["column"]
        if record["column_within_bands"] is not None:
            name += " (in bands)"
        row = [name if len(units) == 1 else f"{record['unit']}: {name}"]
        if has_several_models:
            row.append(record["scorer"])
        row += [
            f"{record['levels']:,}",
            _count_cell(record["n"], record["n"] + record["left_out"]),
            value_cell(record["metric"], record["column_alone"]),
            cell(record | {"value": record["pooled"]}, interval=False),
            cell(record),
            _IS_INFORMATIVE[record["beyond"]],
        ]
        rows.append(row)
    metric = metric_title(results, records[0]["metric"]) if records else ""
    name_headers = ["Held fixed", "Model"] if has_several_models else ["Held fixed"]
    headers = [*name_headers, "Levels", "Items", "Column alone", "Overall", f"{metric} within levels", "Informative"]
    note = (
        'A level is one value of the held column, and "within levels" compares only items that share it. '
        '"Column alone" gives each item the mean label of its level, which flatters a column with many small levels.'
    )
    return TextTable(headers, rows, text_columns=(*range(len(name_headers)), len(headers) - 1), note=note)


def coverage_table(results: Results, unit: str | None) -> TextTable:
    """Return how many items each model and control scored. With a unit, add its primary metric on each population."""
    records = [record for record in results.data["coverage"] if results.scorers[record["scorer"]]["decides"]]
    columns = {
        "Coverage": [record["scorer"] for record in records],
        "Scored": [f"{record['scored']:,} of {record['eligible']:,}" for record in records],
    }
    if any(record["positives_eligible"] is not None for record in records):
        columns["Positives"] = [
            f"{record['positives_scored']:,} of {record['positives_eligible']:,}" for record in records
        ]
    if len(results.parts) > 1:
        header = f"{results.kind.part_noun.capitalize()}s"
        columns[header] = [f"{record['parts_scored']} of {record['parts']}" for record in records]
    note = ""
    if unit and len(results.populations) > 1:
        for population in results.populations:
            scores = [results.row(record["scorer"], results.primary, unit, population) for record in records]
            columns[population] = [cell(score, interval=False) for score in scores]
        note = _population_note(results, unit)
    return TextTable(list(columns), [list(row) for row in zip(*columns.values(), strict=True)], note=note)


def _population_note(results: Results, unit: str) -> str:
    """Return what each population is, and how well the first model's choice of items to skip predicts the labels."""
    meanings = "; ".join(f"{name} is {_POPULATION_MEANINGS[name]}" for name in results.populations)
    note = f"The last columns give {metric_title(results, results.primary)} on different sets of items: {meanings}."
    missingness = next((name for name, scorer in results.scorers.items() if scorer["is_missingness"]), None)
    if missingness is None:
        return note
    has_auroc = "auroc" in results.metrics and METRICS[results.primary].labels == "binary"
    metric = "auroc" if has_auroc else results.primary
    record = results.row(missingness, metric, unit, "full")
    if record and record["value"] is not None:
        note += (
            f" The control {missingness}, which knows only which items were scored, has "
            f"{metric_title(results, metric)} {cell(record, interval=False)} on full."
        )
    return note


def cut_table(results: Results, unit: str) -> TextTable:
    """Return the hits among each model's top picks, and the scores on both sides of the cut after the last pick."""
    rows = []
    for model in results.models:
        precision = results.row(model, "precision_at_capacity", unit) or {}
        cut = precision.get("details", {})
        if "hits" in cut:
            scores = ["none" if cut[key] is None else f"{cut[key]:.6g}" for key in ("cutoff_score", "next_score")]
            rows.append([model, hits_cell(cut), f"{cut['tied_at_cutoff']:,}", *scores])
    title = f"Top {results.settings['capacity']:,}"
    return TextTable([title, "Hits", "Tied at cut", "Last score in", "First score out"], rows)


def hits_cell(cut: Record) -> str:
    """Write the number of hits among the picks. If it depends on how ties are broken, write its mean and its range."""
    if cut["hits_min"] == cut["hits_max"]:
        return f"{cut['hits_min']:,}"
    return f"{cut['hits']:,.1f} ({cut['hits_min']:,} to {cut['hits_max']:,})"


def plan_table(results: Results) -> TextTable:
    """Return the outcome of each check of the plan, with its reason."""
    rows = [[check["outcome"].replace("_", " "), check["name"], check["reason"]] for check in results.data["checks"]]
    return TextTable(["Plan", "Check", "Why"], rows, text_columns=(0, 1, 2))
