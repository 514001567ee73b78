"""Bare columns of predictions and references, measured for a metric module."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NoReturn, Self

import numpy as np
import pyarrow as pa

from nullrow.analysis.panels import POPULATIONS
from nullrow.analysis.results import analyse
from nullrow.analysis.study import (
    DEFAULT_CAPACITY,
    DEFAULT_RESAMPLES,
    WHOLE,
    Items,
    Part,
    Protocol,
    Record,
    Scorer,
    Study,
    check_options,
    content_keys,
    single_groups,
)
from nullrow.errors import InputError, listing, suggest
from nullrow.files.cells import as_numbers, as_text, flags
from nullrow.files.tables import column_of
from nullrow.stats.hashing import text_keys
from nullrow.stats.metrics import METRICS
from nullrow.tasks.building import row_ids
from nullrow.verbs.assembly import free_name, with_universal_controls
from nullrow.version import __version__

MODEL = "model"
BASELINE = "baseline:"


@dataclass(frozen=True)
class Options:
    """Every module takes all of them, since `evaluate.combine` hands each keyword to each module."""

    capacity: int = DEFAULT_CAPACITY
    population: str | None = None
    lower_is_better: bool = False
    training_mean: float | None = None
    seed: int = 0
    resamples: int = DEFAULT_RESAMPLES

    @classmethod
    def checked(cls, given: Mapping[str, Any], metrics: Sequence[str]) -> Self:
        known = [field.name for field in fields(cls)]
        for name in given.keys() - known:
            raise InputError(f"There is no option {name!r}. {suggest(name, [*known, 'groups', 'baselines'])}")
        options = cls(
            **{name: value.item() if isinstance(value, np.generic) else value for name, value in given.items()}
        )
        check_options(capacity=options.capacity or 0, seed=options.seed, n_resamples=options.resamples)
        if options.population not in (None, *POPULATIONS):
            raise InputError(f"There is no population {options.population!r}. Choose from: {listing(POPULATIONS)}.")
        if not isinstance(options.lower_is_better, bool):
            raise InputError(f"lower_is_better must be True or False, not {options.lower_is_better!r}.")
        if options.lower_is_better and METRICS[metrics[0]].is_error:
            raise InputError(f"{metrics[0]} compares values, not orders, so lower_is_better has no meaning. Drop it.")
        mean = options.training_mean
        if mean is not None and not (isinstance(mean, int | float) and np.isfinite(mean)):
            raise InputError(f"training_mean must be a finite number, not {mean!r}.")
        return options


def _whole_column(values: Any, name: str) -> pa.Array:
    column = column_of(values, name)
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if pa.types.is_nested(column.type):
        raise InputError(f"{name} holds a list for each item. Give one value an item, such as the positive class's.")
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def numbers(values: Any, name: str, *, binary: bool = False) -> np.ndarray:
    """Exactly the given values as float64, with NaN for None. Nothing is rounded, and text is refused."""
    column = _whole_column(values, name)

    def refuse(row: int, problem: str) -> NoReturn:
        raise InputError(f"{name}[{row}]: {column[row].as_py()!r} {problem.replace('leave the cell empty', 'None')}.")

    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        for row, value in enumerate(values):
            if isinstance(value, str | pa.StringScalar):
                refuse(row, "is text. Give numbers, and None where one is missing")
    result = as_numbers(column, refuse)
    if binary and (wrong := (result != 0) & (result != 1) & ~np.isnan(result)).any():
        refuse(int(wrong.argmax()), "is not 0 or 1, which this metric needs. Apply your threshold first")
    return result


def further_columns(groups: Any, baselines: Mapping[str, Any] | None) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    if groups is not None:
        names = columns["groups"] = as_text(_whole_column(groups, "groups"))
        if names.null_count:
            row = int(flags(names.is_null()).argmax())
            raise InputError(f"groups[{row}] is missing. Give every item a group; a lone item can have its own.")
    if baselines is not None and not hasattr(baselines, "items"):
        raise InputError("baselines must map each baseline's name to its scores, as in {'conservation': [...]}.")
    for name, values in sorted(({} if baselines is None else baselines).items(), key=lambda pair: str(pair[0])):
        columns[f"{BASELINE}{name}"] = numbers(values, f"baselines[{name!r}]")
    return columns


def measure(columns: Mapping[str, Any], metrics: Sequence[str], decides: str, options: Options) -> Record:
    labels, primary = columns["references"], METRICS[decides]
    if np.isnan(labels).all():
        raise InputError("There is no item with a reference. Give at least one, to compute or to add_batch.")
    scale: dict[str, Any] = {"on_label_scale": primary.is_error}
    scorers = [Scorer(MODEL, columns["predictions"], lower_is_better=options.lower_is_better, **scale)]
    scorers += [
        Scorer(free_name(name.removeprefix(BASELINE)), scores, "control", **scale)
        for name, scores in columns.items()
        if name.startswith(BASELINE)
    ]
    groups = columns.get("groups")
    keys = content_keys([*(each.scores for each in scorers), *([] if groups is None else [text_keys(groups)]), labels])
    items = Items(
        row_ids(len(labels)),
        keys,
        labels,
        labels if primary.labels == "binary" else None,
        None if groups is None else single_groups(groups),
    )
    training = np.array([] if options.training_mean is None else [options.training_mean], float)
    parts = with_universal_controls([Part(WHOLE, items, scorers)], [training], seed=options.seed)
    unit = "item" if groups is None else "group"
    protocol = Protocol(list(metrics), primary.name, options.capacity, options.seed, options.resamples, unit)
    return _result(analyse(Study(parts, protocol)), options.population, unit)


def _result(results: Record, asked: str | None, resampling_unit: str) -> Record:
    rows = [row for row in results["rows"] if row["role"] == "model"]
    # Where every item is scored the populations coincide, and the rows call them `full`.
    population = asked if any(row["population"] == asked for row in rows) else results["headline"]["population"]
    return {
        **{row["metric"]: row["value"] for row in rows if row["population"] == population},
        "population": population,
        "rows": rows,
        "controls": [row for row in results["rows"] if row["role"] == "control"],
        "coverage": results["coverage"][0],
        "findings": results["findings"],
        "differences": [record for record in results["differences"] if record["minuend"] == MODEL],
        "verdict": results["verdicts"][0],
        "resampling_unit": resampling_unit,
        "version": __version__,
    }
