"""This module checks a metric module's columns and options, and measures them by the same path as a report.

For pairs of genes, a *design* is a set of columns that describes a pair's position on the genome.
"""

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
from nullrow.modules.arrow_metric import GROUPS
from nullrow.scores.naming import unreserved
from nullrow.stats.hashing import text_keys
from nullrow.stats.metrics import METRICS
from nullrow.tasks.building import row_ids
from nullrow.version import __version__

MODEL = "model"
"""This is the name of the user's predictions in a result."""
_BASELINE_PREFIX = "baseline:"
_PAIR_TEXT_COLUMNS = ("strata", "fold", "block_i", "block_j")
_POSITION_COLUMNS = tuple(dict.fromkeys(column for design in DESIGNS.values() for column in design.columns))
TEXT_COLUMNS = (GROUPS, *_PAIR_TEXT_COLUMNS)
PAIR_COLUMNS = (*_PAIR_TEXT_COLUMNS, *_POSITION_COLUMNS)


@dataclass(frozen=True)
class Options:
    """These are the options of `Module.compute`, which explains each.

    Every module takes all of them, since `evaluate.combine` hands each keyword to each module.
    """

    capacity: int = DEFAULT_CAPACITY
    population: str | None = None
    lower_is_better: bool = False
    oof: bool = False
    training_mean: float | None = None
    seed: int = 0
    resamples: int = DEFAULT_RESAMPLES

    @classmethod
    def checked(cls, given: Mapping[str, Any], metrics: Sequence[str]) -> Self:
        """Return the given options, and refuse one that is unknown, invalid, or meaningless for these metrics."""
        known = [field.name for field in fields(cls)]
        values = {}
        for name, value in given.items():
            if name not in known:
                raise InputError(f"There is no option {name!r}. {suggest(name, [*known, GROUPS, 'baselines'])}")
            values[name] = value.item() if isinstance(value, np.generic) else value
        options = cls(**values)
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


def _flat_column(values: Any, name: str) -> pa.Array:
    """Return values as one plain Arrow array, and refuse lists of lists."""
    column = column_of(values, name)
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_nested(column.type):
        raise InputError(
            f"{name} holds a list for each item. Give one value for each, such as the score of the positive class."
        )
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def number_column(values: Any, name: str, *, binary: bool = False) -> np.ndarray:
    """Return exactly the given values as float64, with NaN for None. Nothing is rounded, and text is refused."""
    column = _flat_column(values, name)

    def refuse(row: int, problem: str) -> NoReturn:
        # The advice of `as_numbers` is worded for the cells of a file.
        raise InputError(f"{name}[{row}]: {column[row].as_py()!r} {problem.replace('leave the cell empty', 'None')}.")

    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        for row, value in enumerate(values):
            if isinstance(value, str | pa.StringScalar):
                refuse(row, "is text. Give numbers, and None where one is missing")
    numbers = as_numbers(column, refuse)
    if binary:
        is_invalid = (numbers != 0) & (numbers != 1) & ~np.isnan(numbers)
        if is_invalid.any():
            refuse(int(is_invalid.argmax()), "is not 0 or 1, which this metric needs. Apply your threshold first")
    return numbers


def _name_column(values: Any, name: str) -> pa.Array:
    """Return the names of groups, strata, folds or blocks as text, and refuse a missing one."""
    column = as_text(_flat_column(values, name))
    if column.null_count:
        row = int(as_mask(column.is_null()).argmax())
        raise InputError(f"{name}[{row}] is missing. Give a value for every item. A lone item can have its own.")
    return column


def _position_column(values: Any, name: str) -> np.ndarray:
    column = number_column(values, name)
    if invalid := first_invalid_value(name, column):
        row, problem = invalid
        raise InputError(f"{name}[{row}]: {column[row]} {problem}.")
    return column


def optional_columns(
    *, groups: Any, baselines: Mapping[str, Any] | None, pair_columns: Mapping[str, Any]
) -> dict[str, Any]:
    """Check the columns besides predictions and references, and return those that were given, in a fixed order."""
    columns: dict[str, Any] = {}
    for name, values in [(GROUPS, groups), *sorted(pair_columns.items())]:
        if values is not None:
            columns[name] = _name_column(values, name) if name in TEXT_COLUMNS else _position_column(values, name)
    if baselines is None:
        return columns
    if not hasattr(baselines, "items"):
        raise InputError("baselines must map each baseline's name to its scores, as in {'conservation': [...]}.")
    for name, values in sorted(baselines.items(), key=lambda pair: str(pair[0])):
        columns[f"{_BASELINE_PREFIX}{name}"] = number_column(values, f"baselines[{name!r}]")
    return columns


def _design(names: Collection[str]) -> Design | None:
    """Return the design that has exactly the position columns among these names, if there is one."""
    given = {name for name in _POSITION_COLUMNS if name in names}
    return next((design for design in DESIGNS.values() if set(design.columns) == given), None)


def check_pair_columns(names: Collection[str], options: Options) -> None:
    """Refuse a set of columns that does not say where each pair lies, or that does not fit the options."""
    position_columns = [name for name in _POSITION_COLUMNS if name in names]
    has_only_strata = "strata" in names and not position_columns
    if _design(names) is None and not has_only_strata:
        choices = "; or ".join(listing(design.columns) for design in DESIGNS.values())
        raise InputError(
            f"pair_auroc needs one full set of position columns, but got {listing(position_columns) or 'none'}. Pass "
            f"exactly {choices}; or strata of your own."
        )
    if options.oof and "fold" not in names:
        raise InputError("Out-of-fold scores are compared within their folds. Pass fold.")
    if ("block_i" in names) != ("block_j" in names) or ("block_i" in names and GROUPS in names):
        raise InputError(
            "A pair is resampled either by the blocks of its two genes, or by one group. Pass both block_i and "
            "block_j, or only groups."
        )


def measure(columns: Mapping[str, Any], metrics: Sequence[str], options: Options) -> Record:
    """Return a metric module's result for checked columns. The first of the metrics is the primary one."""
    if np.isnan(columns["references"]).all():
        raise InputError("There is no item with a reference. Give at least one, to compute or to add_batch.")
    primary = METRICS[metrics[0]]
    scorers = _model_and_baselines(columns, lower_is_better=options.lower_is_better, on_label_scale=primary.is_error)
    items, resampling_unit = _items_and_resampling_unit(columns, scorers, has_classes=primary.labels == "binary")
    training_labels = np.array([] if options.training_mean is None else [options.training_mean], float)
    [part] = with_universal_controls([Part(WHOLE, items, scorers)], [training_labels], seed=options.seed)
    is_for_pairs = "auroc_within" in metrics
    if is_for_pairs:
        part = _with_position(part, columns, is_out_of_fold=options.oof)
    settings = AnalysisSettings(
        list(metrics),
        primary_metric=primary.name,
        capacity=options.capacity,
        seed=options.seed,
        n_resamples=options.resamples,
        resampling_unit=resampling_unit,
    )
    study = Study([part], settings, kind="pairs" if is_for_pairs else "table")
    return module_result(analyse([study]), population=options.population)


def _model_and_baselines(columns: Mapping[str, Any], *, lower_is_better: bool, on_label_scale: bool) -> list[Scores]:
    scorers = [Scores(MODEL, columns["predictions"], lower_is_better=lower_is_better, on_label_scale=on_label_scale)]
    for column, scores in columns.items():
        if column.startswith(_BASELINE_PREFIX):
            name = unreserved(column.removeprefix(_BASELINE_PREFIX), UNIVERSAL_CONTROLS)
            scorers.append(Scores(name, scores, role="control", on_label_scale=on_label_scale))
    return scorers


def _items_and_resampling_unit(
    columns: Mapping[str, Any], scorers: list[Scores], *, has_classes: bool
) -> tuple[Items, str]:
    """Return the items, and the name of what the bootstrap draws: items, groups or gene blocks."""
    labels = columns["references"]
    # The items have no ids, so their keys come from their content. Their order then changes no number.
    content = [scorer.scores for scorer in scorers]
    for name in sorted(columns):
        if name in TEXT_COLUMNS:
            content.append(text_keys(columns[name]))
        elif name in _POSITION_COLUMNS:
            content.append(columns[name])
    keys = content_keys([*content, labels])
    if "block_i" in columns:
        groups, resampling_unit = block_pairs(columns["block_i"], columns["block_j"]), "gene block"
    elif GROUPS in columns:
        groups, resampling_unit = single_groups(columns[GROUPS]), "group"
    else:
        groups, resampling_unit = None, "item"
    items = Items(row_ids(len(labels)), keys, label=labels, binary_label=labels if has_classes else None, groups=groups)
    if GROUPS in columns:
        items.shortcuts[GROUPS] = Shortcut("group", ordered_codes(columns[GROUPS]).astype(float))
    return items, resampling_unit


def _with_position(part: Part, columns: Mapping[str, Any], *, is_out_of_fold: bool) -> Part:
    """Return the labelled pairs with their strata and, if the columns are a design's, the controls of position."""
    rows = np.flatnonzero(part.items.eligible)
    part = part.take(rows)
    columns = {name: values.take(rows) for name, values in columns.items()}
    if "fold" in columns:
        fold = ordered_codes(columns["fold"])
    else:
        relatives = columns.get("block_i", columns.get(GROUPS))
        fold = controls.hashed_folds(part.items.keys if relatives is None else text_keys(relatives))
    if is_out_of_fold:
        model, *others = part.scorers
        part = replace(part, scorers=[replace(model, fold=fold), *others])
    if design := _design(columns):
        # A baseline must not share its name with a control that the position model adds.
        reserved = (controls.ROW_ZERO, controls.RULE)
        scorers = [replace(scorer, name=unreserved(scorer.name, reserved)) for scorer in part.scorers]
        position = {name: columns[name] for name in design.columns}
        part = controls.PositionModel(replace(part, scorers=scorers), design, position, fold).completed()
    if "strata" in columns:
        part = replace(part, items=replace(part.items, stratum=codes(columns["strata"])))
    return part


def _top_level_population(model_rows: list[Record], asked: str | None, headline: str) -> str:
    """Return the population whose numbers stand at the top level of a result. `headline` is the report's usual one."""
    if asked is None and headline == "common":
        # A baseline's gaps narrow the common population, and should not move the model's own score.
        sizes = {row["n"] for row in model_rows if row["population"] in ("own", "common")}
        if len(sizes) > 1:
            asked = "own"
    # Where every item is scored the populations coincide, and the rows call them `full`.
    if asked is not None and any(row["population"] == asked for row in model_rows):
        return asked
    return headline


def module_result(results: Record, *, population: str | None = None) -> Record:
    """Return an analysis as a metric module's result, with the model's metrics on `population` at the top level."""
    settings = results["study"]["protocol"]
    rows = [row for row in results["rows"] if row["role"] == "model"]
    view = results["headline"]["view"]
    population = _top_level_population(rows, population, results["headline"]["population"])
    return {
        **dict.fromkeys(settings["metrics"]),
        **{row["metric"]: row["value"] for row in rows if row["view"] == view and row["population"] == population},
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
