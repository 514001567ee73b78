"""A board's rows, and the paired comparison of two of its models."""

from collections.abc import Iterator
from itertools import groupby

from nullrow.analysis.lookup import Results
from nullrow.analysis.populations import all_items_population
from nullrow.analysis.results import analyse
from nullrow.core.study import WHOLE, Record
from nullrow.errors import counted, listing
from nullrow.leaderboards.boards import Board, ModelResult
from nullrow.report.blocks import TextTable
from nullrow.report.sentences import conditions, data_status
from nullrow.report.tables import cell, interval_cell, metric_title
from nullrow.stats.metrics import METRICS

FORMAT = 1
RULE = (
    "Ranks are on all items. An unscored item counts as a random guess (the population filled), so skipping earns "
    "nothing; only where a fixed number of items is picked, or each is judged by itself, does it rank last (full). "
    "Intervals are 95% and paired. A verdict is the model's own. Ranks are separated only after adjusting for the "
    "number of models, and on a suite only if that also holds between its proteins."
)
_NUMBERS = ("value", "low", "high", "undefined")


def tables(board: Board) -> list[Record]:
    """One, or one for each part where no rule averages them."""
    results = Results(analyse([board.study(board.models)], for_leaderboard=True))
    task, settings = board.task, results.settings
    about = {
        "task": task["name"],
        "version": task["version"],
        # `--where` can leave out some of several configs.
        "configs": [name for name in task["configs"] if name in results.parts] or task["configs"],
        "official": all(each.entry.report["task"]["official"] for each in board.models),
        "view": results.view,
        "metric": results.primary,
        "metric_title": metric_title(results, results.primary),
        "population": results.population(results.primary),
        "where": conditions(task),
        "hold": list(results.data["study"]["parts"][0]["shortcuts"]),
        "seed": settings["seed"],
        "non_commercial": board.non_commercial,
    }
    return [
        {"board": board.id, **about, "unit": unit, "items": results.units[unit]["n"]}
        | {"rows": list(_rows(board, results, unit))}
        for unit in results.headline_units
    ]


def _rows(board: Board, results: Results, unit: str) -> Iterator[Record]:
    """The controls that every model faces come first, so that no sorting or scrolling hides them."""

    def scored(name: str) -> Record:
        row = results.row(name, results.primary, unit) or dict.fromkeys(_NUMBERS)
        return {"scorer": name, "role": results.scorers[name]["role"], **{key: row[key] for key in _NUMBERS}}

    def controls(owner: str | None) -> list[Record]:
        names = [
            name for name, each in results.scorers.items() if each["role"] == "control" and each["control_for"] == owner
        ]
        if results.population(results.primary) == "filled":  # Which items a model skips then moves nothing.
            names = [name for name in names if not results.scorers[name]["is_missingness"]]
        return [
            scored(name) | {"control_type": results.scorers[name]["control_type"]}
            for name in names
            if results.row(name, results.primary, unit)
        ]

    yield from controls(None)
    models = {each.name: each for each in board.models}
    ranks = {each["scorer"]: each for each in results.data["ranking"] if each["unit"] == unit}
    for name, ranked in ranks.items():
        coverage = next(each for each in results.units[unit]["coverage"] if each["scorer"] == name)
        verdict, placebos = results.verdict(name, unit) or {}, results.placebos(name, unit) or {}
        own = results.row(name, results.primary, unit, "own") or scored(name)
        missingness = results.own_control(name, "missingness")
        close = [
            other
            for other in ranks
            if other != name and ranks[other]["rank"] and not _apart(results, name, other, unit)
        ]
        yield {
            **scored(name),
            "rank": ranked["rank"],
            "not_separated_from": sorted({ranks[other]["rank"] for other in close}) if ranked["rank"] else [],
            "scored": coverage["scored"],
            "eligible": coverage["eligible"],
            "value_on_own": own["value"],
            "value_of_missingness": scored(missingness)["value"] if missingness else None,
            "verdict": verdict.get("verdict"),
            "adjusted": verdict.get("adjusted"),
            "placebo_p": placebos.get("p"),
            "grade": verdict.get("grade"),
            "model": models[name].entry.model_id(models[name].own_name),
            **models[name].facts,
            "result": models[name].entry.id,
        }
        yield from controls(name)


def _apart(results: Results, first: str, second: str, unit: str) -> bool:
    metric = METRICS[results.primary].decided_by or results.primary
    difference = results.difference(first, second, metric, unit)
    return difference is not None and difference["separated"]


def title(table: Record) -> str:
    """Return the line that says which items a table is about."""
    configs = table["configs"]
    part = table["unit"] if table["unit"] in configs else listing(configs, 3)
    facts = [f"version {table['version']}", counted(table["items"], "item")]
    if not table["official"]:
        facts.append(data_status(is_official=False))
    if table["view"] != WHOLE:
        facts.append(f"view {table['view']}")
    if table["seed"]:
        facts.append(f"seed {table['seed']}")
    facts += [f"only {condition}" for condition in table["where"]]
    facts += [f"{column} held" for column in table["hold"]]
    if table["non_commercial"]:
        facts.append("non-commercial models")
    name = table["task"] if part == "default" else f"{table['task']}:{part}"
    return f"{name} ({', '.join(facts)}; board {table['board'][:6]})"


def _spans(ranks: list[int]) -> str:
    """
    >>> _spans([1, 3, 4, 5])
    '1, 3–5'
    """
    runs = [[rank for _, rank in run] for _, run in groupby(enumerate(ranks), lambda pair: pair[1] - pair[0])]
    return ", ".join(f"{run[0]}–{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def text_table(table: Record) -> TextTable:
    headers = [
        "Rank",
        "Model or control",
        table["metric_title"],
        "Not separated from",
        "Scored",
        "Verdict",
        "Setting",
        "Revision",
        "Licence",
    ]
    rows = []
    for row in table["rows"]:
        rest = [""] * 6
        if row["role"] == "model":
            partial = row["scored"] < row["eligible"] and not METRICS[table["metric"]].is_count
            own = cell({"metric": table["metric"], "value": row["value_on_own"], "low": None, "high": None})
            rest = [
                _spans(row["not_separated_from"]),
                f"{row['scored']:,} of {row['eligible']:,}"
                + f" ({own} on those)" * (partial and row["value_on_own"] is not None),
                f"{row['verdict']}"
                + (" (unadjusted only)" if row["adjusted"] != row["verdict"] else "")
                + (f", grade {row['grade']}" if row["grade"] else ""),
                row["setting"],
                (row["revision"] or "").removeprefix("sha256:")[: 7 if len(row["revision"] or "") >= 40 else 24],
                row["licence"],
            ]
        rank = "control" if row["role"] == "control" else str(row["rank"] or "unranked")
        name = f"its {row['control_type']}" if row.get("control_type") else row["scorer"]
        rows.append([rank, name, cell(row | {"metric": table["metric"]}), *rest])
    controls = {at for at, row in enumerate(table["rows"]) if row["role"] == "control"}
    return TextTable(
        headers, rows, (0, 1, *range(3, len(headers))), controls, note=" ".join(_remarks(table)), optional_columns=3
    )


def _remarks(table: Record) -> Iterator[str]:
    sign, models = METRICS[table["metric"]].sign, [row for row in table["rows"] if row["role"] == "model"]
    whole = [sign * row["value"] for row in models if row["scored"] == row["eligible"] and row["value"] is not None]
    for row in models:
        if row["undefined"]:
            yield f"{row['scorer']} is unranked: {row['undefined']}."
        elif (
            table["population"] == "full"
            and (alone := row["value_of_missingness"]) is not None
            and sign * alone > min(whole, default=float("inf"))
        ):
            yield (
                f"A random choice among the items that {row['scorer']} scored would outrank a model that scored all. "
                "Use --compare to judge two models on the items that both scored."
            )
    if bare := [row["scorer"] for row in table["rows"] if row["value"] is not None and row["low"] is None]:
        yield f"Too many resamples are undefined to give {listing(bare)} an interval."


def compare(board: Board, first: ModelResult, second: ModelResult) -> list[Record]:
    """The first minus the second, on the items that both scored and on all."""
    results, names = Results(analyse([board.study([first, second])])), (first.name, second.name)
    records = []
    for unit in results.headline_units:
        everything = all_items_population(METRICS[results.primary], results.populations)
        for population in (each for each in results.populations if each in ("common", everything)):
            ours, theirs = (results.row(name, results.primary, unit, population) or {} for name in names)
            difference = results.difference(*names, results.primary, unit, population) or {}
            about = {"board": board.id, "task": board.task["name"], "n": ours["n"], "separated": False}
            records.append(about | difference | {"minuend_value": ours["value"], "subtrahend_value": theirs["value"]})
    return records


def comparison_table(records: list[Record]) -> TextTable:
    def plain(record: Record, key: str) -> str:
        return cell(record | {"value": record[key]}, interval=False)

    is_suite = any(each.get("between_parts_low") is not None for each in records)
    first, second = records[0]["minuend"], records[0]["subtrahend"]
    rows = [
        [
            each["task"] + ("" if each["unit"] == "all" else f", {each['unit']}"),
            each["population"],
            "" if each["undefined"] else f"{each['n']:,}",
            plain(each, "minuend_value"),
            plain(each, "subtrahend_value"),
            cell(each, signed=True),
            *([interval_cell(each, "between_parts")] if is_suite else []),
            f"not compared: {each['undefined']}"
            if each["undefined"]
            else "not " * (not each["separated"]) + "separated",
        ]
        for each in records
    ]
    headers = [
        "Task",
        "Population",
        "Items",
        first,
        second,
        "Difference",
        *(["Between parts"] if is_suite else []),
        "Outcome",
    ]
    metrics = ", ".join(dict.fromkeys(each["metric"] for each in records))
    return TextTable(
        headers,
        rows,
        (0, 1, len(headers) - 1),
        note=f"The difference is {first} minus {second} in {metrics}, on the same items and resamples.",
    )
