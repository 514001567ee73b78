"""The base of the `evaluate` modules in `metrics/`. It hands over whole Arrow columns, never row by row."""

from collections.abc import Mapping
from typing import Any

import datasets
import evaluate
import numpy as np
import pyarrow as pa

from nullrow.analysis.study import Record
from nullrow.errors import InputError, listing
from nullrow.stats.metrics import METRICS
from nullrow.verbs.measure import (
    PAIR_COLUMNS,
    TEXT_COLUMNS,
    Options,
    check_pair_columns,
    further_columns,
    measure,
    numbers,
)

GROUPS = "groups"
_INPUTS = """
Args:
    predictions: one score an item; higher ranks first. None and NaN are unscored.
    references: one label an item. None and NaN are unlabelled.
    groups: optional, the group of each item. Intervals resample whole groups.
    baselines: optional, a dict of a name and one score an item. Each is a further control.
    capacity: how many items can be selected (100).
    population: "own", "common" or "full", for the numbers at the top level.
    lower_is_better: whether low predictions mean high labels (False).
    training_mean: what the constant control predicts; by default the references' mean.
    For pair_auroc also: same_strand, gap, genes_apart, max_intervening_gap and strand_switches; or the first two; or
        log_distance; or strata of your own. Optionally fold, block_i and block_j, and the option oof.
    seed, resamples: fix the intervals (0 and 1,000).
Returns:
    The scores under their metrics' names, with population, rows, controls, coverage, findings, differences, verdict,
    resampling_unit and version.
"""


class Module(evaluate.Metric):
    metrics: tuple[str, ...]
    """The first is the primary one."""

    @property
    def _is_for_pairs(self) -> bool:
        return any(METRICS[name].needs_position for name in self.metrics)

    def _pair_columns(self, keywords: dict[str, Any]) -> dict[str, Any]:
        """Takes them out of the keywords."""
        return {name: keywords.pop(name) for name in PAIR_COLUMNS if self._is_for_pairs and name in keywords}

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        if self.config_name not in ("default", GROUPS):
            raise InputError(f"There is no config {self.config_name!r}. Choose {GROUPS!r}, or none.")
        # Without a cache file, jobs that share a home folder cannot collide.
        self.keep_in_memory = self.num_process == 1

    def _info(self) -> evaluate.MetricInfo:
        # `evaluate.combine` passes on exactly the declared columns of a batch, so `groups` is declared only on request.
        names = ["predictions", "references", *([GROUPS] if self.config_name == GROUPS else [])]
        return evaluate.MetricInfo(
            description=type(self).__doc__ or "",
            citation="",
            inputs_description=_INPUTS,
            features=_features(names),
            format="arrow",
        )

    def add_batch(
        self,
        *,
        predictions: Any = None,
        references: Any = None,
        groups: Any = None,
        baselines: Mapping[str, Any] | None = None,
        **unknown: Any,
    ) -> None:
        """Add items. A batch that is refused changes nothing."""
        position = self._pair_columns(unknown)
        if unknown:
            raise InputError(
                f"A batch holds predictions, references, groups and baselines. Pass {listing(unknown)} to compute."
            )
        columns = {
            "predictions": numbers(predictions, "predictions"),
            "references": numbers(references, "references", binary=METRICS[self.metrics[0]].labels == "binary"),
            **further_columns(groups, baselines, position),
        }
        _check_lengths(columns, len(columns["predictions"]))
        if self.config_name == GROUPS and groups is None:
            raise InputError(f"The config {GROUPS!r} needs the groups of every batch. Pass groups.")
        if self.writer is None:
            self.selected_feature_format = _features(list(columns))
            self._init_writer()
        elif list(columns) != list(self.selected_feature_format):
            raise InputError(
                f"This batch has {listing(columns)}, and the earlier ones {listing(self.selected_feature_format)}. "
                "Give every batch the same columns."
            )
        self.writer.write_table(pa.table(columns), writer_batch_size=max(1, len(columns["predictions"])))

    def add(self, *, prediction: Any = None, reference: Any = None, **item: Any) -> None:
        """Add one item, with its `groups` and `baselines` as single values."""
        # `evaluate.combine` uses the plural names here.
        prediction, reference = item.pop("predictions", prediction), item.pop("references", reference)
        group, baselines = item.pop(GROUPS, None), item.pop("baselines", None)
        self.add_batch(
            predictions=[prediction],
            references=[reference],
            groups=None if group is None else [group],
            baselines=None if baselines is None else {name: [value] for name, value in baselines.items()},
            **{name: [value] for name, value in self._pair_columns(item).items()},
            **item,
        )

    def compute(
        self,
        *,
        predictions: Any = None,
        references: Any = None,
        groups: Any = None,
        baselines: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Record | None:
        """Measure the given items and those added before. Processes other than the first get None."""
        position = self._pair_columns(options)
        checked, late = Options.checked(options, self.metrics), {}
        if self._is_for_pairs:  # Before the batch is added, so that a corrected call does not add it twice.
            stored = self.selected_feature_format or ()
            check_pair_columns({*stored, *position, *([] if groups is None else [GROUPS])}, checked)
        if predictions is not None or references is not None:
            self.add_batch(
                predictions=predictions, references=references, groups=groups, baselines=baselines, **position
            )
        elif self.writer is None and self.num_process == 1:
            raise InputError("There is nothing to measure. Pass predictions and references, or call add_batch first.")
        elif late := further_columns(groups, baselines, position):
            if self.num_process > 1 or late.keys() & self.selected_feature_format.keys():
                raise InputError(f"Pass {listing(late)} with each batch, and not to compute.")
            _check_lengths(late, len(self))
        columns = super().compute()
        return None if columns is None else measure(columns | late, self.metrics, checked)

    def _compute(self, **_: Any) -> Record:
        """Only gathers, so that `evaluate` has released its files before anything can fail."""
        table = self.data.data.table
        return {
            name: table[name].combine_chunks() if name in TEXT_COLUMNS else np.array(table[name])
            for name in table.column_names
        }


def _features(names: list[str]) -> datasets.Features:
    return datasets.Features(
        {name: datasets.Value("large_string" if name in TEXT_COLUMNS else "float64") for name in names}
    )


def _check_lengths(columns: Mapping[str, Any], expected: int) -> None:
    for name, values in columns.items():
        if len(values) != expected:
            raise InputError(f"There are {expected:,} predictions and {len(values):,} {name}. Give one value an item.")
