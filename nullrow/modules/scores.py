"""The modules that take one score an item."""

from collections.abc import Mapping
from typing import Any

import datasets
import numpy as np

from nullrow.core.study import Record
from nullrow.errors import InputError, listing
from nullrow.modules.arrow_metric import GROUPS, NOTHING_ADDED, ArrowMetric, check_lengths
from nullrow.modules.measure import (
    PAIR_COLUMNS,
    TEXT_COLUMNS,
    Options,
    check_pair_columns,
    further_columns,
    measure,
    numbers,
)
from nullrow.stats.metrics import METRICS

_INPUTS = """
Args:
    predictions: one score an item; higher ranks first. None and NaN are unscored.
    references: one label an item. None and NaN are unlabelled.
    groups: optional, the group of each item. Intervals resample whole groups.
    baselines: optional, a dict of a name and one score an item. Each is a further control.
    capacity: how many items can be selected (100).
    population: "own", "common", "filled" or "full", for the numbers at the top level.
    lower_is_better: whether low predictions mean high labels (False).
    training_mean: what the constant control predicts; by default the references' mean.
    For pair_auroc also: same_strand, gap, genes_apart, max_intervening_gap and strand_switches; or the first two; or
        log_distance; or strata of your own. Optionally fold, block_i and block_j, and the option oof.
    seed, resamples: fix the intervals (0 and 1,000).
Returns:
    The scores under their metrics' names, and summary, which says in plain words whether the model beats its controls.
    Also population, rows, controls, coverage, findings, differences, placebos, shortcuts, verdict, known_misses,
    resampling_unit and version.
"""


class Module(ArrowMetric):
    inputs = _INPUTS
    metrics: tuple[str, ...]
    """The first is the primary one."""

    @property
    def _is_for_pairs(self) -> bool:
        return any(METRICS[name].needs_position for name in self.metrics)

    def _pair_columns(self, keywords: dict[str, Any]) -> dict[str, Any]:
        """Takes them out of the keywords."""
        return {name: keywords.pop(name) for name in PAIR_COLUMNS if self._is_for_pairs and name in keywords}

    def _feature(self, name: str) -> Any:
        return datasets.Value("large_string" if name in TEXT_COLUMNS else "float64")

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
        self._write(columns)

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
            raise InputError(NOTHING_ADDED)
        elif late := further_columns(groups, baselines, position):
            if self.num_process > 1 or late.keys() & self.selected_feature_format.keys():
                raise InputError(f"Pass {listing(late)} with each batch, and not to compute.")
            check_lengths(late, len(self))
        if (table := self._gathered()) is None:
            return None
        columns = {
            name: table[name].combine_chunks() if name in TEXT_COLUMNS else np.array(table[name])
            for name in table.column_names
        }
        return measure(columns | late, self.metrics, checked)
