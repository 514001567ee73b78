"""Bare columns of predictions and references, measured for a metric module."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NoReturn, Self

import numpy as np
import pyarrow as pa

from nullrow.analysis.populations import POPULATIONS
from nullrow.analysis.results import analyse
from nullrow.bio.splits import codes, ordered_codes
from nullrow.controls.universal import UNIVERSAL_CONTROLS, with_universal_controls
from nullrow.core.items import Items, Shortcut, content_keys, single_groups
from nullrow.core.scores import Scores
from nullrow.core.settings import DEFAULT_CAPACITY, DEFAULT_RESAMPLES, AnalysisSettings, check_options
from nullrow.core.study import WHOLE, Part, Record, Study
from nullrow.errors import InputError, listing, suggest
from nullrow.io.cells import as_mask, as_numbers, as_text
from nullrow.io.tables import column_of
from nullrow.kinds.pairs import controls
from nullrow.kinds.pairs.designs import DESIGNS, Design, first_invalid_value
from nullrow.kinds.pairs.studies import block_pairs
from nullrow.scores.naming import unreserved
from nullrow.stats.hashing import text_keys
from nullrow.stats.metrics import METRICS
from nullrow.tasks.building import row_ids
from nullrow.version import __version__

MODEL = "model"
BASELINE = "baseline:"
TEXT_COLUMNS = ("groups", "strata", "fold", "block_i", "block_j")
FEATURES = tuple(dict.fromkeys(column for design in DESIGNS.values() for column in design.columns))
PAIR_COLUMNS = (*TEXT_COLUMNS[1:], *FEATURES)


@dataclass(frozen=True)
class Options:
    """Every module takes all of them, since `evaluate.combine` hands each keyword to each module."""

    capacity: int = DEFAULT_CAPACITY
    population: str | None = None
    lower_is_better: bool = False
    oof: bool = False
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
        check_options(capacity=options.capacity, seed=options.seed, n_resamples=options.resamples)
        if options.capacity is None:
            raise InputError("The capacity must be a whole number, not None. Leave it out for 100.")
        if options.population not in (None, *POPULATIONS):
            raise InputError(f"There is no population {options.population!r}. Choose from: {listing(POPULATIONS)}.")
        if not isinstance(options.lower_is_better, bool):
            raise InputError(f"lower_is_better must be True or False, not {options.lower_is_better!r}.")
        if options.lower_is_better and METRICS[metrics[0]].is_error:
            raise InputError(f"{metrics[0]} compares values, not orders, so lower_is_better has no meaning. Drop it.")
        if options.oof and "auroc_within" not in metrics:
            raise InputError("Only pair_auroc compares within folds. Drop oof.")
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


def further_columns(groups: Any, baselines: Mapping[str, Any] | None, position: Mapping[str, Any]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for name, values in {"groups": groups, **dict(sorted(position.items()))}.items():
        if values is not None and name in TEXT_COLUMNS:
            names = columns[name] = as_text(_whole_column(values, name))
            if names.null_count:
                row = int(as_mask(names.is_null()).argmax())
                raise InputError(f"{name}[{row}] is missing. Give every item one; a lone item can have its own.")
        elif values is not None:
            columns[name] = numbers(values, name)
            if found := first_invalid_value(name, columns[name]):
                raise InputError(f"{name}[{found[0]}]: {columns[name][found[0]]} {found[1]}.")
    if baselines is not None and not hasattr(baselines, "items"):
        raise InputError("baselines must map each baseline's name to its scores, as in {'conservation': [...]}.")
    for name, values in sorted(({} if baselines is None else baselines).items(), key=lambda pair: str(pair[0])):
        columns[f"{BASELINE}{name}"] = numbers(values, f"baselines[{name!r}]")
    return columns


def _design(names: Collection[str]) -> Design | None:
    given = {name for name in FEATURES if name in names}
    return next((design for design in DESIGNS.values() if set(design.columns) == given), None)


def check_pair_columns(names: Collection[str], options: Options) -> None:
    if _design(names) is None and ("strata" not in names or any(name in names for name in FEATURES)):
        choices = "; or ".join(listing(design.columns) for design in DESIGNS.values())
        raise InputError(
            "pair_auroc needs one design's position columns, and got "
            f"{listing(name for name in FEATURES if name in names) or 'none'}. Pass exactly {choices}; or "
            "strata of your own."
        )
    if options.oof and "fold" not in names:
        raise InputError("Out-of-fold scores are compared within their folds. Pass fold.")
    if ("block_i" in names) != ("block_j" in names) or {"block_i", "groups"} <= set(names):
        raise InputError(
            "Resampling takes two blocks a pair, or one group. Pass both block_i and block_j, or only groups."
        )


def measure(columns: Mapping[str, Any], metrics: Sequence[str], options: Options) -> Record:
    labels, primary = columns["references"], METRICS[metrics[0]]
    if np.isnan(labels).all():
        raise InputError("There is no item with a reference. Give at least one, to compute or to add_batch.")
    scale: dict[str, Any] = {"on_label_scale": primary.is_error}
    scorers = [Scores(MODEL, columns["predictions"], lower_is_better=options.lower_is_better, **scale)]
    scorers += [
        Scores(unreserved(name.removeprefix(BASELINE), UNIVERSAL_CONTROLS), scores, "control", **scale)
        for name, scores in columns.items()
        if name.startswith(BASELINE)
    ]
    described = [
        text_keys(columns[name]) if name in TEXT_COLUMNS else columns[name]
        for name in sorted(columns)
        if name in (*TEXT_COLUMNS, *FEATURES)
    ]
    keys = content_keys([*(each.scores for each in scorers), *described, labels])
    groups, unit = (single_groups(columns["groups"]), "group") if "groups" in columns else (None, "item")
    if "block_i" in columns:
        groups, unit = block_pairs(columns["block_i"], columns["block_j"]), "gene block"
    items = Items(row_ids(len(labels)), keys, labels, labels if primary.labels == "binary" else None, groups)
    if "groups" in columns:
        items.shortcuts["groups"] = Shortcut("group", ordered_codes(columns["groups"]).astype(float))
    training = np.array([] if options.training_mean is None else [options.training_mean], float)
    [part] = with_universal_controls([Part(WHOLE, items, scorers)], [training], seed=options.seed)
    part = _with_position(part, columns, options) if "auroc_within" in metrics else part
    settings = AnalysisSettings(list(metrics), primary.name, options.capacity, options.seed, options.resamples, unit)
    kind = "pairs" if "auroc_within" in metrics else "table"
    return module_result(analyse([Study([part], settings, kind=kind)]), options.population)


def _with_position(part: Part, columns: Mapping[str, Any], options: Options) -> Part:
    rows = np.flatnonzero(part.items.eligible)
    part, columns = part.take(rows), {name: values.take(rows) for name, values in columns.items()}
    if "fold" in columns:
        fold = ordered_codes(columns["fold"])
    else:
        relatives = columns.get("block_i", columns.get("groups"))
        fold = controls.hashed_folds(part.items.keys if relatives is None else text_keys(relatives))
    if options.oof:
        part = replace(part, scorers=[replace(part.scorers[0], fold=fold), *part.scorers[1:]])
    if design := _design(columns):
        part = replace(
            part,
            scorers=[
                replace(each, name=unreserved(each.name, (controls.ROW_ZERO, controls.RULE))) for each in part.scorers
            ],
        )
        part = controls.PositionModel(part, design, {name: columns[name] for name in design.columns}, fold).completed()
    return replace(part, items=replace(part.items, stratum=codes(columns["strata"]))) if "strata" in columns else part


def module_result(results: Record, asked: str | None) -> Record:
    rows, settings = [row for row in results["rows"] if row["role"] == "model"], results["study"]["protocol"]
    # Where every item is scored the populations coincide, and the rows call them `full`.
    if asked is None and len({row["n"] for row in rows if row["population"] in ("own", "common")}) > 1:
        # A baseline's gaps narrow the common population, and should not move the model's own score.
        asked = "own" if results["headline"]["population"] == "common" else None
    population = asked if any(row["population"] == asked for row in rows) else results["headline"]["population"]
    headline = results["headline"]["view"], population
    return {
        **dict.fromkeys(settings["metrics"]),
        **{row["metric"]: row["value"] for row in rows if (row["view"], row["population"]) == headline},
        "population": population,
        "rows": rows,
        "controls": [row for row in results["rows"] if row["role"] == "control"],
        "coverage": results["coverage"][0],
        "findings": results["findings"],
        "known_misses": results["known_misses"],
        "differences": [record for record in results["differences"] if record["minuend"] == MODEL],
        "verdict": results["verdicts"][0],
        "summary": results["verdicts"][0]["summary"],
        "placebos": results["placebos"],
        "shortcuts": results["shortcuts"],
        "resampling_unit": settings["resampling_unit"],
        "version": __version__,
    }
