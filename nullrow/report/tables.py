"""A report's tables as plain text cells, which the terminal, the page and the paper forms all show."""

from collections.abc import Sequence
from dataclasses import replace

from nullrow.analysis import formatting
from nullrow.analysis.lookup import Results
from nullrow.analysis.populations import all_items_population
from nullrow.core.study import ABOVE, BELOW, NOT_SEPARATED, Record
from nullrow.report.blocks import TextTable
from nullrow.stats.metrics import METRICS

METRICS_IN_PAPER = 3
POPULATION_TITLES = {"own": "its own items", "common": "shared items", "filled": "all items", "full": "all items"}
_BESIDE_CONTINUOUS = ("spearman", "mse", "ndcg", "top_recall", "auroc")
_BESIDE_BINARY = ("auroc", "average_precision", "precision_at_capacity", "recall_at_capacity")


def cell(record: Record | None, *, interval: bool = True, signed: bool = False) -> str:
    if record is None:
        return ""
    if record["value"] is None:
        return "undefined"
    values = [record[key] for key in ("value", "low", "high") if record[key] is not None]
    value, *ends = formatting.written(METRICS[record["metric"]], values, signed=signed)
    return f"{value} [{', '.join(ends)}]" if interval and ends else value


def metric_title(results: Results, metric: str) -> str:
    return formatting.title(METRICS[metric], results.settings["capacity"])


def main_metrics(results: Results, most: int) -> list[str]:
    """Return the primary metric and those that stand beside it. A kind's own are all shown, however many."""
    usual: Sequence[str] = _BESIDE_BINARY if METRICS[results.primary].labels == "binary" else _BESIDE_CONTINUOUS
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
    """The first `with_intervals` metrics get their intervals. `shared_only` drops each model's own control rows."""
    names = list(dict.fromkeys([*results.models, *results.scorers]))
    names = [name for name in names if not (shared_only and results.scorers[name]["control_for"])]
    rows = [
        [name, *(cell(results.row(name, m, unit), interval=at < with_intervals) for at, m in enumerate(metrics))]
        for name in names
    ]
    rows = [row for row in rows if any(row[1:])]
    controls = {at for at, row in enumerate(rows) if results.scorers[row[0]]["role"] == "control"}
    for name, record in placebo_rows(results, unit).items():
        if record["metric"] in metrics and not shared_only:
            [threshold] = formatting.written(METRICS[record["metric"]], [record["threshold"]])
            controls.add(len(rows))
            text = f"{threshold} (p = {record['p']:.2g})"
            rows.append([name, *(text if metric == record["metric"] else "" for metric in metrics)])
    headers = ["Model or control", *(metric_title(results, metric) for metric in metrics)]
    return TextTable(headers, rows, controls=controls)


def placebo_rows(results: Results, unit: str) -> dict[str, Record]:
    """Each model's placebos, by the name of their row."""
    records = [record for model in results.models if (record := results.placebos(model, unit))]
    if records and len(results.models) == 1 and "placebos" not in results.scorers:
        return {"placebos": records[0]}
    return {f"placebos({record['scorer']})": record for record in records}


def add_leads(table: TextTable, results: Results, unit: str, *, with_verdicts: bool = False) -> None:
    """Beside the primary metric: one model's paired difference from each row; for several, their ranks."""
    names = [row[0] for row in table.rows]
    if len(results.models) == 1:
        records = [results.difference(results.models[0], name, results.primary, unit) for name in names]
        columns = {"Model minus this": [cell(record, signed=True) for record in records]}
    elif results.models:
        ranks = {record["scorer"]: record for record in results.data["ranking"] if record["unit"] == unit}
        following = {True: "yes", False: "no", None: ""}
        columns = {
            "Rank": [_rank(ranks[name]) if name in ranks else "" for name in names],
            "Beats next": [following[ranks[name]["separated_from_next"]] if name in ranks else "" for name in names],
        }
        if with_verdicts:
            records = [results.placebos(name, unit) for name in names]
            if any(records):
                columns["Placebo p"] = [f"{each['p']:.2g}" if each else "" for each in records]
            columns["Verdict"] = [_short_verdict(results.verdict(name, unit)) for name in names]
    else:
        return
    table.headers[2:2] = columns
    for row, *cells in zip(table.rows, *columns.values(), strict=True):
        row[2:2] = cells


def _short_verdict(record: Record | None) -> str:
    if record is None:
        return ""
    word = {ABOVE: "above", NOT_SEPARATED: "not separated", BELOW: "below"}[record["verdict"]]
    return word if record.get("adjusted", record["verdict"]) == record["verdict"] else f"{word}, unadjusted only"


def _rank(record: Record) -> str:
    if record["rank"] is None:
        return "unranked"
    return f"{record['rank']}" + (f" [{record['rank_low']}, {record['rank_high']}]" if record["rank_low"] else "")


def unit_table(results: Results, title: str, units: Sequence[str], *, most_models: int, intervals: bool) -> TextTable:
    """The primary metric of the models in each unit, beside the control that is strongest there."""
    metric, models = results.primary, results.models[:most_models]
    binary = results.units[units[0]]["prevalence"] is not None and METRICS[metric].labels == "binary"
    with_verdict = len(models) == 1 and any(results.verdict(models[0], unit) for unit in units)
    rows = []
    for unit in units:
        about = results.units[unit]
        control, record = strongest_control(results, unit)
        rows.append(
            [
                unit,
                (f"{record['n']:,} of " if record["n"] < about["n"] else "") + f"{about['n']:,}",
                *([f"{about['prevalence']:.1%}"] if binary else []),
                *(cell(results.row(model, metric, unit), interval=intervals) for model in models),
                f"{'chance' if record['undefined'] and record['value'] == 0 else control} "
                f"{cell(record, interval=False)}",
                *([_verdict(results.verdict(models[0], unit))] if with_verdict else []),
            ]
        )
    shown = [metric_title(results, metric)] if len(results.models) == 1 else models
    headers = [title, "Items", *(["Positive"] if binary else []), *shown, "Strongest control"]
    headers += ["Verdict"] if with_verdict else []
    return TextTable(headers, rows, (0, *range(2 + binary + len(models), len(headers))))


def _verdict(record: Record | None) -> str:
    return "" if record is None else record["verdict"] + ("" if record["tested"] else " (no test)")


def view_table(results: Results, *, most_models: int, intervals: bool) -> TextTable:
    """The headline of each view."""
    found = []
    for view in (Results(results.report, name) for name in results.views):
        view.models = results.models
        table = unit_table(view, "View", view.headline_units, most_models=most_models, intervals=intervals)
        found += [
            [view.view if len(table.rows) == 1 else f"{view.view}, {unit}", *cells] for unit, *cells in table.rows
        ]
    return replace(table, rows=found)


def strongest_control(results: Results, unit: str) -> tuple[str, Record]:
    """Among those that every model faces."""
    metric, owners = METRICS[results.primary], [None, *(results.models if len(results.models) == 1 else [])]
    records = {
        # A constant has no correlation, and stands at 0.
        name: row | {"value": 0.0} if scorer["is_chance"] and metric.is_correlation else row
        for name, scorer in results.scorers.items()
        if scorer["role"] == "control"
        and (scorer["is_row_zero"] or not metric.is_over_position)
        and scorer["decides"]
        and scorer["control_for"] in owners
        and (row := results.row(name, metric.name, unit))
    }
    defined = {name: row for name, row in records.items() if row["value"] is not None} or dict([*records.items()][:1])
    return max(defined.items(), key=lambda pair: metric.sign * round(pair[1]["value"] or 0, 12))


def difference_table(results: Results, unit: str, pairs: Sequence[tuple[str, str]]) -> TextTable:
    """On the headline's population and on all items. The further intervals are for the headline's."""
    metric, headline = results.primary, results.population(results.primary)
    everything = all_items_population(METRICS[metric], results.populations)
    populations = [name for name in results.populations if name in ("common", everything)]
    found = {pair: record for pair in pairs if (record := results.difference(*pair, metric, unit, headline))}
    further = {"adjusted": "Adjusted interval"} if results.is_adjusted else {}
    if any(record.get("between_parts_low") is not None for record in found.values()):
        further["between_parts"] = f"Between {results.kind.part_noun}s"
    rows = [
        [
            *pair,
            *(cell(results.difference(*pair, metric, unit, where), signed=True) for where in populations),
            *(interval_cell(record, name) for name in further),
        ]
        for pair, record in found.items()
    ]
    headers = [f"On {POPULATION_TITLES[name]}" for name in populations]
    if len(populations) == 1:
        headers = [f"Difference in {metric_title(results, metric)}"]
    return TextTable(["Model", "Compared with", *headers, *further.values()], rows, (0, 1))


def interval_cell(record: Record, name: str) -> str:
    """One of a difference's further intervals: `adjusted` or `between_parts`."""
    if record.get(f"{name}_low") is None:
        return ""
    ends = [record[f"{name}_low"], record[f"{name}_high"]]
    return f"[{', '.join(formatting.written(METRICS[record['metric']], ends, signed=True))}]"


def shortcut_table(results: Results, units: Sequence[str]) -> TextTable:
    """Each model with each shortcut held fixed."""
    records = [each for each in results.data["shortcuts"] if each["unit"] in units]
    rows = []
    for record in records:
        name = record["column"] + (" (in bands)" if record["column_within_bands"] is not None else "")
        rows.append(
            [
                name if len(units) == 1 else f"{record['unit']}: {name}",
                *([record["scorer"]] if len(results.models) > 1 else []),
                f"{record['levels']:,}",
                f"{record['n']:,}" + (f" of {record['n'] + record['left_out']:,}" if record["left_out"] else ""),
                cell({"metric": record["metric"], "value": record["column_alone"], "low": None, "high": None}),
                cell(record | {"value": record["pooled"]}, interval=False),
                cell(record),
                {True: "yes", False: "not shown", None: "no test"}[record["beyond"]],
            ]
        )
    metric = metric_title(results, records[0]["metric"]) if records else ""
    names = ["Held fixed", *(["Model"] if len(results.models) > 1 else [])]
    headers = [*names, "Levels", "Items", "Column alone", "Overall", f"{metric} within levels", "Informative"]
    note = (
        "Within levels, only items that share the column's value are compared. Column alone gives each item its "
        "level's mean label, which flatters a column of many small levels."
    )
    return TextTable(headers, rows, (*range(len(names)), len(headers) - 1), note=note)


def coverage_table(results: Results, unit: str | None) -> TextTable:
    """With a unit, also the primary metric on each population."""
    populations = results.populations if unit and len(results.populations) > 1 else []
    records = [record for record in results.data["coverage"] if results.scorers[record["scorer"]]["decides"]]
    binary = any(record["positives_eligible"] is not None for record in records)
    several = len(results.parts) > 1
    rows = [
        [
            record["scorer"],
            f"{record['scored']:,} of {record['eligible']:,}",
            *([f"{record['positives_scored']:,} of {record['positives_eligible']:,}"] if binary else []),
            *([f"{record['parts_scored']} of {record['parts']}"] if several else []),
            *(cell(results.row(record["scorer"], results.primary, unit or "", p), interval=False) for p in populations),
        ]
        for record in records
    ]
    headers = [
        "Coverage",
        "Scored",
        *(["Positives"] if binary else []),
        *([f"{results.kind.part_noun.capitalize()}s"] if several else []),
        *populations,
    ]
    note = f"The last columns give {metric_title(results, results.primary)} on each population." if populations else ""
    if "filled" in populations:
        note += " An unscored item is left out of own and common, is a random guess in filled, and ranks last in full."
    owned = [name for name, scorer in results.scorers.items() if scorer["is_missingness"]]
    metric = "auroc" if "auroc" in results.metrics and METRICS[results.primary].labels == "binary" else results.primary
    for name in owned[:1] if populations and unit else ():
        if (row := results.row(name, metric, unit or "", "full")) and row["value"] is not None:
            note += f" On full, {name} alone has {metric_title(results, metric)} {cell(row, interval=False)}."
    return TextTable(headers, rows, note=note)


def cut_table(results: Results, unit: str) -> TextTable:
    rows = []
    for model in results.models:
        if "hits" in (cut := (results.row(model, "precision_at_capacity", unit) or {}).get("details", {})):
            ends = [f"{cut[key]:.6g}" if cut[key] is not None else "none" for key in ("cutoff_score", "next_score")]
            rows.append([model, hits(cut), f"{cut['tied_at_cutoff']:,}", *ends])
    title = f"Top {results.settings['capacity']:,}"
    return TextTable([title, "Hits", "Tied at cut", "Last score in", "First score out"], rows)


def hits(cut: Record) -> str:
    if cut["hits_min"] == cut["hits_max"]:
        return f"{cut['hits_min']:,}"
    return f"{cut['hits']:,.1f} ({cut['hits_min']:,} to {cut['hits_max']:,})"


def plan_table(results: Results) -> TextTable:
    rows = [[check["outcome"].replace("_", " "), check["name"], check["reason"]] for check in results.data["checks"]]
    return TextTable(["Plan", "Check", "Why"], rows, (0, 1, 2))
