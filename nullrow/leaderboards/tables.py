"""This module ranks a board's models, compares two of them, and writes both as tables of text.

A *board* holds the models that were run on the very same items. A *unit* is what a number is about: the whole task or
one of its parts. A *population* is the set of items on which a metric is computed when some items have no score.
"""

from collections.abc import Iterator
from itertools import groupby

from nullrow.analysis.lookup import Results
from nullrow.analysis.results import analyse
from nullrow.core.settings import DEFAULT_RESAMPLES
from nullrow.core.study import WHOLE, Record
from nullrow.errors import counted, listing
from nullrow.leaderboards.boards import Board, ModelResult
from nullrow.report.blocks import TextTable
from nullrow.report.sentences import conditions, data_status
from nullrow.report.tables import cell, interval_cell, metric_title, value_cell
from nullrow.stats.metrics import METRICS

FORMAT = 1
RULE = (
    "Models are ranked on all items. An unscored item counts as a random guess, so skipping "
    "items earns nothing. Where a fixed number of items is picked, or each item is judged by itself, an unscored item "
    "ranks last instead. Intervals are 95% and paired. A verdict compares a model with its "
    "controls, not with other models. Two ranks are separated only if their difference holds after adjusting for the "
    "number of models and, on a suite, also when whole proteins are resampled. Every result is computed again with "
    f"{DEFAULT_RESAMPLES:,} resamples, so a close verdict can differ from that of a report which used another number."
)
_ESTIMATE_KEYS = ("value", "low", "high", "undefined")
_MODEL_HEADERS = ("Not separated from rank", "Scored", "Verdict", "Setting", "Revision", "Licence")
"""These columns are empty for a control."""


def board_tables(board: Board) -> list[Record]:
    """Rank a board's models, and return one table, or one for each part if no rule averages the parts."""
    results = Results(analyse([board.study(board.models)], for_leaderboard=True))
    task = board.task
    facts = {
        "board": board.id,
        "task": task["name"],
        "version": task["version"],
        # `--where` can leave out some of several configs.
        "configs": [name for name in task["configs"] if name in results.parts] or task["configs"],
        "official": all(model.stored.report["task"]["official"] for model in board.models),
        "view": results.view,
        "metric": results.primary,
        "metric_title": metric_title(results, results.primary),
        "population": results.population(results.primary),
        "where": conditions(task),
        "hold": list(results.data["study"]["parts"][0]["shortcuts"]),
        "seed": results.settings["seed"],
        "non_commercial": board.non_commercial,
    }
    return [
        {**facts, "unit": unit, "items": results.units[unit]["n"], "rows": _rows(board, results, unit)}
        for unit in results.headline_units
    ]


def _rows(board: Board, results: Results, unit: str) -> list[Record]:
    """Return a table's rows: the shared controls, and then each model by rank, followed by its own controls."""
    # The shared controls come first, so that no sorting or scrolling hides them.
    rows = _control_rows(results, unit, owner=None)
    models = {model.name: model for model in board.models}
    ranks = {record["scorer"]: record["rank"] for record in results.data["ranking"] if record["unit"] == unit}
    for name in ranks:
        rows.append(_model_row(models[name], results, unit, ranks))
        rows += _control_rows(results, unit, owner=name)
    return rows


def _estimate(results: Results, name: str, unit: str) -> Record:
    """Return the keys that every row has: the name, the role, and the primary metric with its interval."""
    record = results.row(name, results.primary, unit) or dict.fromkeys(_ESTIMATE_KEYS)
    return {"scorer": name, "role": results.scorers[name]["role"], **{key: record[key] for key in _ESTIMATE_KEYS}}


def _control_rows(results: Results, unit: str, *, owner: str | None) -> list[Record]:
    """Return the rows of one model's own controls or, without an owner, of the controls that all models share."""
    rows = []
    for name, scorer in results.scorers.items():
        if scorer["role"] != "control" or scorer["control_for"] != owner:
            continue
        if scorer["is_missingness"] and results.population(results.primary) == "filled":
            continue  # With unscored items as random guesses, it does not matter which items a model skips.
        if results.row(name, results.primary, unit):
            rows.append(_estimate(results, name, unit) | {"control_type": scorer["control_type"]})
    return rows


def _model_row(model: ModelResult, results: Results, unit: str, ranks: dict[str, int | None]) -> Record:
    name = model.name
    estimate = _estimate(results, name, unit)
    on_own_items = results.row(name, results.primary, unit, "own") or estimate
    coverage = next(record for record in results.units[unit]["coverage"] if record["scorer"] == name)
    missingness = results.own_control(name, "missingness")
    verdict = results.verdict(name, unit) or {}
    placebos = results.placebos(name, unit) or {}
    return {
        **estimate,
        "rank": ranks[name],
        "not_separated_from": _ranks_not_separated_from(name, results, unit, ranks),
        "scored": coverage["scored"],
        "eligible": coverage["eligible"],
        "value_on_own": on_own_items["value"],
        "value_of_missingness": _estimate(results, missingness, unit)["value"] if missingness else None,
        "verdict": verdict.get("verdict"),
        "adjusted": verdict.get("adjusted"),
        "placebo_p": placebos.get("p"),
        "grade": verdict.get("grade"),
        "model": model.stored.model_id(model.name_in_report),
        **model.facts,
        "result": model.stored.id,
    }


def _ranks_not_separated_from(name: str, results: Results, unit: str, ranks: dict[str, int | None]) -> list[int]:
    """Return the ranks of the other models that are not shown to be better or worse than this one."""
    if not ranks[name]:
        return []
    metric = METRICS[results.primary].decided_by or results.primary
    close_ranks = set()
    for other, rank in ranks.items():
        if other == name or not rank:
            continue
        difference = results.difference(name, other, metric, unit)
        if difference is None or not difference["separated"]:
            close_ranks.add(rank)
    return sorted(close_ranks)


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
    facts += [f"{column} held fixed" for column in table["hold"]]
    if table["non_commercial"]:
        facts.append("non-commercial models")
    name = table["task"] if part == "default" else f"{table['task']}:{part}"
    return f"{name} ({', '.join(facts)}; board {table['board'][:6]})"


def _spans(ranks: list[int]) -> str:
    """Write sorted ranks, with each run of consecutive ones as a span.

    >>> _spans([1, 3, 4, 5])
    '1, 3–5'
    """
    texts = []
    # Along a run of consecutive ranks, the rank minus its index stays the same.
    for _, pairs in groupby(enumerate(ranks), key=lambda pair: pair[1] - pair[0]):
        run = [rank for _, rank in pairs]
        texts.append(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]))
    return ", ".join(texts)


def text_table(table: Record) -> TextTable:
    """Write one of the tables of `board_tables` as cells of text."""
    headers = ["Rank", "Model or control", table["metric_title"], *_MODEL_HEADERS]
    rows = []
    for row in table["rows"]:
        rank = "control" if row["role"] == "control" else str(row["rank"] or "unranked")
        name = f"its {row['control_type']}" if row.get("control_type") else row["scorer"]
        details = _model_cells(row, table["metric"]) if row["role"] == "model" else [""] * len(_MODEL_HEADERS)
        rows.append([rank, name, cell(row | {"metric": table["metric"]}), *details])
    return TextTable(
        headers,
        rows,
        text_columns=(0, 1, *range(3, len(headers))),
        controls={index for index, row in enumerate(table["rows"]) if row["role"] == "control"},
        note=" ".join(_remarks(table)),
        optional_columns=3,
    )


def _model_cells(row: Record, metric: str) -> list[str]:
    """Return a model's cells under `_MODEL_HEADERS`."""
    scored = f"{row['scored']:,} of {row['eligible']:,}"
    if row["scored"] < row["eligible"] and not METRICS[metric].is_count and row["value_on_own"] is not None:
        scored += f" ({value_cell(metric, row['value_on_own'])} on those)"
    verdict = str(row["verdict"])
    if row["adjusted"] != row["verdict"]:
        verdict += " (unadjusted only)"
    if row["grade"]:
        verdict += f", grade {row['grade']}"
    revision = row["revision"] or ""
    is_hash = len(revision) >= 40
    revision = revision.removeprefix("sha256:")[: 7 if is_hash else 24]
    return [_spans(row["not_separated_from"]), scored, verdict, row["setting"], revision, row["licence"]]


def _remarks(table: Record) -> Iterator[str]:
    """Yield the notes under a table: why a model has no rank or no interval, and where skipping items pays."""
    sign = METRICS[table["metric"]].sign
    models = [row for row in table["rows"] if row["role"] == "model"]
    complete = [row for row in models if row["scored"] == row["eligible"] and row["value"] is not None]
    worst_complete = min((sign * row["value"] for row in complete), default=float("inf"))
    for row in models:
        missingness = row["value_of_missingness"]
        if row["undefined"]:
            yield f"{row['scorer']} is unranked: {row['undefined']}."
        elif table["population"] == "full" and missingness is not None and sign * missingness > worst_complete:
            yield (
                f"A random choice among the items that {row['scorer']} scored would outrank a model that scored every "
                "item. Use --compare to judge two models on the items that both scored."
            )
    without_interval = [row["scorer"] for row in table["rows"] if row["value"] is not None and row["low"] is None]
    if without_interval:
        yield f"There is no interval for {listing(without_interval)}, as the metric is undefined in too many resamples."


def compare_models(board: Board, first: ModelResult, second: ModelResult) -> list[Record]:
    """Return the first model's primary metric minus the second's, on the items that both scored and on all items."""
    results = Results(analyse([board.study([first, second])]))
    metric = results.primary
    populations = results.paired_populations
    records = []
    for unit in results.headline_units:
        for population in populations:
            first_row = results.row(first.name, metric, unit, population) or {}
            second_row = results.row(second.name, metric, unit, population) or {}
            difference = results.difference(first.name, second.name, metric, unit, population) or {}
            records.append(
                {
                    "board": board.id,
                    "task": board.task["name"],
                    "n": first_row["n"],
                    "separated": False,
                    **difference,
                    "minuend_value": first_row["value"],
                    "subtrahend_value": second_row["value"],
                }
            )
    return records


def comparison_table(records: list[Record]) -> TextTable:
    """Write the records of `compare_models` as cells of text."""
    first, second = records[0]["minuend"], records[0]["subtrahend"]
    is_suite = any(record.get("between_parts_low") is not None for record in records)
    rows = []
    for record in records:
        row = [
            record["task"] if record["unit"] == WHOLE else f"{record['task']}, {record['unit']}",
            record["population"],
            "" if record["undefined"] else f"{record['n']:,}",
            cell(record | {"value": record["minuend_value"]}, interval=False),
            cell(record | {"value": record["subtrahend_value"]}, interval=False),
            cell(record, signed=True),
        ]
        if is_suite:
            row.append(interval_cell(record, "between_parts"))
        rows.append([*row, _comparison_outcome(record)])
    metrics = ", ".join(dict.fromkeys(record["metric"] for record in records))
    note = f"The difference is {first} minus {second} in {metrics}, on the same items and resamples."
    headers = ["Task", "Population", "Items", first, second, "Difference"]
    if is_suite:
        headers.append("Between data sets")
        note += " The interval between data sets resamples whole proteins or data sets in place of their items."
    headers.append("Outcome")
    return TextTable(headers, rows, text_columns=(0, 1, len(headers) - 1), note=note)


def _comparison_outcome(record: Record) -> str:
    if record["undefined"]:
        return f"not compared: {record['undefined']}"
    return "separated" if record["separated"] else "not separated"
