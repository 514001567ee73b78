"""This module holds the base class of the metric modules that take one score for each item."""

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
    measure,
    number_column,
    optional_columns,
)
from nullrow.stats.metrics import METRICS

_INPUTS = """
Args:
    predictions: one score for each item; higher ranks first. None and NaN are unscored.
    references: one label for each item. None and NaN are unlabelled.
    groups: optional, the group of each item. Intervals resample whole groups.
    baselines: optional, a dict from a name to one score for each item. Each is a further control.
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
    """This is the base of the metric modules that take one score for each item, such as `auroc` and `correlation`.

    Besides its metrics, a module gives their intervals, the scores of controls, and a verdict on whether the
    predictions beat those controls.

    Make one with `evaluate.load`. A subclass sets `metrics`, and its docstring becomes its module's description.

    Parameters
    ----------
    config_name : {"default", "groups"}, optional
        With "groups", every batch must have `groups`, and `evaluate.combine` passes them on.
    **settings
        The other arguments of `evaluate.Metric`, such as `num_process` and `process_id`.

    Attributes
    ----------
    metrics : tuple of str
        The names of the metrics to compute. The first is the primary one, which the verdict is about.
    declared : tuple of str
        The columns that every batch has: predictions and references.
    inputs : str
        The text that `evaluate` shows as `inputs_description`.

    Examples
    --------
    >>> import evaluate, nullrow
    >>> metric = evaluate.load(nullrow.metric_path("auroc"))
    >>> metric.add_batch(predictions=[0.1, 0.4, 0.35], references=[0, 0, 1])
    >>> metric.add(prediction=0.8, reference=1)
    >>> result = metric.compute()
    >>> result["auroc"], result["verdict"]["verdict"]
    (0.75, 'not_separated')
    """

    inputs = _INPUTS
    metrics: tuple[str, ...]

    @property
    def _is_for_pairs(self) -> bool:
        return any(METRICS[name].needs_position for name in self.metrics)

    def _pop_pair_columns(self, keywords: dict[str, Any]) -> dict[str, Any]:
        """Remove the columns that describe pairs of genes from the keywords, and return them. Only pairs have any."""
        if not self._is_for_pairs:
            return {}
        return {name: keywords.pop(name) for name in PAIR_COLUMNS if name in keywords}

    def _feature(self, name: str) -> Any:
        return datasets.Value("large_string" if name in TEXT_COLUMNS else "float64")

    def add_batch(
        self,
        *,
        predictions: Any = None,
        references: Any = None,
        groups: Any = None,
        baselines: Mapping[str, Any] | None = None,
        **keywords: Any,
    ) -> None:
        """Add items for a later `compute`. A batch that is refused changes nothing.

        Every batch must have the same columns.

        Parameters
        ----------
        predictions : array-like of float
            One score for each item; higher ranks first. None and NaN mark an item that the model did not score.
        references : array-like of float
            One label for each item, which is 0 or 1 for a metric of two classes. None and NaN mark a missing label.
        groups : array-like, optional
            Each item's group, such as its protein family. The intervals then resample whole groups.
        baselines : dict of str to array-like, optional
            Further controls, each with one score for each item.
        **keywords : array-like
            Only for `pair_auroc`, the columns that describe each pair. Its position is `same_strand` and `gap`; or
            those with `genes_apart`, `max_intervening_gap` and `strand_switches`; or `log_distance`; or `strata` of
            your own. `fold` gives its cross-validation fold, and `block_i` and `block_j` its genes' resampling units.

        Returns
        -------
        None

        Raises
        ------
        InputError
            If a column has the wrong length or a value that cannot be used, or a keyword is unknown.
        """
        pair_columns = self._pop_pair_columns(keywords)
        if keywords:
            raise InputError(
                f"A batch holds predictions, references, groups and baselines. Pass {listing(keywords)} to compute."
            )
        has_classes = METRICS[self.metrics[0]].labels == "binary"
        columns = {
            "predictions": number_column(predictions, "predictions"),
            "references": number_column(references, "references", binary=has_classes),
            **optional_columns(groups=groups, baselines=baselines, pair_columns=pair_columns),
        }
        self._write(columns)

    def add(self, *, prediction: Any = None, reference: Any = None, **item: Any) -> None:
        """Add one item for a later `compute`.

        Parameters
        ----------
        prediction : float or None
            The item's score, or None if the model did not score it. The keyword may also be `predictions`.
        reference : float or None
            The item's label, or None if it has none. The keyword may also be `references`.
        groups : str or int, optional
            The item's group.
        baselines : dict of str to float, optional
            Each further control's score for the item.
        **item
            Only for `pair_auroc`, a single value for each column that describes the pair, as in `add_batch`.

        Returns
        -------
        None
        """
        # `evaluate.combine` uses the plural names here.
        prediction = item.pop("predictions", prediction)
        reference = item.pop("references", reference)
        group = item.pop(GROUPS, None)
        baselines = item.pop("baselines", None)
        pair_values = self._pop_pair_columns(item)
        self.add_batch(
            predictions=[prediction],
            references=[reference],
            groups=None if group is None else [group],
            baselines=None if baselines is None else {name: [value] for name, value in baselines.items()},
            **{name: [value] for name, value in pair_values.items()},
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
        """Measure the given items and those added before, for the model and its controls.

        Parameters
        ----------
        predictions : array-like of float, optional
            One score for each further item, as in `add_batch`.
        references : array-like of float, optional
            One label for each further item.
        groups : array-like, optional
            Each item's group. The intervals then resample whole groups. Without `predictions` and `references`, this
            and the other columns are for the items that were added before, which works only in a single process.
        baselines : dict of str to array-like, optional
            Further controls, each with one score for each item.
        capacity : int, default=100
            How many items can be picked, for the metrics that judge the top picks.
        population : {"own", "common", "filled", "full"}, optional
            The items for the metrics at the top level of the result: those that the model scored, those that the
            baselines scored too, all with unscored ones as random guesses, or all with unscored ones ranked last. By
            default it is "full" for a metric of the top picks, and otherwise the items that the model scored.
        lower_is_better : bool, default=False
            Whether low predictions mean high labels.
        training_mean : float, optional
            What the control `constant` predicts. By default that is the mean of the references.
        oof : bool, default=False
            Only for `pair_auroc`: the predictions are out of fold, so they are compared only within each `fold`.
        seed : int, default=0
            The seed of the random control, the placebos and the intervals.
        resamples : int, default=1000
            The number of bootstrap resamples. With 0 there are no intervals.
        **options : array-like
            Only for `pair_auroc`, the columns that describe each pair, as in `add_batch`.

        Returns
        -------
        result : dict or None
            Each metric under its name, which is None where it is undefined, and these keys:

            - `summary` and `verdict`: whether the model beats its controls, in words and as a record.
            - `rows` and `controls`: every metric with its interval, for the model and for the controls.
            - `differences`: the model minus each control.
            - `placebos`: what the model's scores reach when they are scrambled.
            - `shortcuts`: the model's score within groups, or within strata of position.
            - `population` and `coverage`: which items the top level is about, and how many the model scored.
            - `findings` and `known_misses`: warnings about the data and about the intervals.
            - `resampling_unit` and `version`: what the bootstrap drew, and the version of nullrow.

            In a distributed run, processes other than the first get None.

        Raises
        ------
        InputError
            If no item has a label, or an option or a column cannot be used.
        """
        pair_columns = self._pop_pair_columns(options)
        checked_options = Options.checked(options, self.metrics)
        if self._is_for_pairs:
            # This comes before the batch is added, so that a corrected call does not add it twice.
            names = {*(self.selected_feature_format or ()), *pair_columns}
            if groups is not None:
                names.add(GROUPS)
            check_pair_columns(names, checked_options)
        late_columns = {}
        if predictions is not None or references is not None:
            self.add_batch(
                predictions=predictions, references=references, groups=groups, baselines=baselines, **pair_columns
            )
        elif self.writer is None and self.num_process == 1:
            raise InputError(NOTHING_ADDED)
        else:
            late_columns = optional_columns(groups=groups, baselines=baselines, pair_columns=pair_columns)
            self._check_late_columns(late_columns)
        table = self._gather_batches()
        if table is None:
            return None
        columns = {
            name: table[name].combine_chunks() if name in TEXT_COLUMNS else np.array(table[name])
            for name in table.column_names
        }
        return measure(columns | late_columns, self.metrics, checked_options)

    def _check_late_columns(self, columns: dict[str, Any]) -> None:
        """Check the columns that `compute` was given for the items that were added before."""
        if not columns:
            return
        if self.num_process > 1 or columns.keys() & self.selected_feature_format.keys():
            raise InputError(f"Pass {listing(columns)} with each batch, and not to compute.")
        check_lengths(columns, len(self))
