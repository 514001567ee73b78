"""Holds a shortcut fixed, so that a model's scores are compared only among items of the same level.

A shortcut is a column that may predict the label without the model, such as the gene. A level is one of its values.
"""

from dataclasses import replace

import numpy as np

from nullrow.analysis.batch import Batch
from nullrow.analysis.estimates import FEWEST_RESAMPLING_UNITS, SliceEstimates, WithinLevels
from nullrow.analysis.populations import mask_scored_by
from nullrow.core.items import Items, Shortcut
from nullrow.core.scores import Scores
from nullrow.core.settings import AnalysisSettings
from nullrow.core.study import Study
from nullrow.stats.bootstrap import Estimate
from nullrow.stats.metrics import METRICS, Metric
from nullrow.stats.rankings import Ranking, Sample
from nullrow.stats.samples import WeightedSample

POSITION = "position"
_FEWEST_FOR_SPEARMAN = 3


def shortcuts_of(items: Items) -> dict[str, Shortcut]:
    """Return the items' shortcuts by column. Gene pairs also have their position, whose levels are their strata."""
    if items.stratum is None:
        return items.shortcuts
    return {POSITION: Shortcut("position in the genome", items.stratum), **items.shortcuts}


def _declared(column: str, study: Study) -> Shortcut:
    """Return the shortcut of this column from the first part that has it."""
    by_part = (shortcuts_of(part.items) for part in study.parts)
    return next(shortcuts[column] for shortcuts in by_part if column in shortcuts)


def title_of(column: str, study: Study) -> str:
    """Return how a sentence names the shortcut, such as "number of mutations"."""
    return _declared(column, study).title


def is_required(column: str, study: Study) -> bool:
    """Return whether the user or the task asked to hold this column, so that it takes part in verdicts."""
    return _declared(column, study).is_required


def held_columns(estimates: SliceEstimates, model: Scores, study: Study) -> dict[str, WithinLevels]:
    """Return a model's results for the shortcuts that a report shows, by column.

    Those are the shortcuts that vary, if they were asked for or if their levels can be compared.
    """
    shown = {}
    for column, held in estimates.shortcuts.get(model.name, {}).items():
        is_asked_for = is_required(column, study) and not held.is_constant
        is_comparable = held.n_levels > 1 and not held.within.undefined
        if is_asked_for or is_comparable:
            shown[column] = held
    return shown


def request_shortcuts(
    batch: Batch, models: list[Scores], settings: AnalysisSettings
) -> dict[str, dict[str, WithinLevels]]:
    """Request each model's metric with each shortcut held fixed, and return them by model and then by column.

    They are measured on the items that the model and its controls scored, and are empty until the batch has run.
    """
    metric = METRICS["auroc" if settings.primary.labels == "binary" else "spearman"]
    by_model: dict[str, dict[str, WithinLevels]] = {}
    prepared: dict[tuple[str, int], tuple[np.ndarray, WithinLevels]] = {}
    for column, shortcut in shortcuts_of(batch.part.items).items():
        for model in models:
            mask = mask_scored_by(batch.part, model)
            ranking = batch.ranking(model, mask)
            key = (column, id(ranking.sample))
            if key not in prepared:
                prepared[key] = _prepare(batch, shortcut.take(mask), ranking.sample, metric)
            blocks, shared = prepared[key]
            within = batch.request(metric, ranking.within(blocks)) if shared.n_compared else shared.within
            pooled = batch.request(metric, ranking)
            by_model.setdefault(model.name, {})[column] = replace(shared, pooled=pooled, within=within)
    return by_model


def _prepare(batch: Batch, shortcut: Shortcut, sample: Sample, metric: Metric) -> tuple[np.ndarray, WithinLevels]:
    """Return the block within which each item is compared, and all the results that do not depend on the model."""
    labels = sample.target if metric.is_correlation else sample.positive
    assert labels is not None
    # An item without a level gets a level of its own, numbered after the real ones.
    lacks_level = np.isnan(shortcut.levels)
    first_free = int(np.nanmax(shortcut.levels, initial=-1)) + 1
    level = np.where(lacks_level, first_free + np.cumsum(lacks_level) - 1, shortcut.levels).astype(np.int64)
    sizes = np.bincount(level)
    is_usable = _labels_differ(level, labels)
    if metric.is_correlation:
        is_usable &= sizes >= _FEWEST_FOR_SPEARMAN
    is_compared = is_usable[level]
    blocks = level
    if metric.is_correlation:
        # A level of two items would count in a mean of correlations, unless each gets a block of its own.
        blocks = np.where(is_compared, level, len(sizes) + np.arange(len(level)))

    column_within = None
    if shortcut.values is not None and is_compared.any():
        column_within = batch.request(metric, Ranking(sample, np.nan_to_num(shortcut.values), blocks=blocks))
    needed = f"{_FEWEST_FOR_SPEARMAN} items whose labels differ" if metric.is_correlation else "both classes"
    has_level = ~lacks_level
    return blocks, WithinLevels(
        metric,
        pooled=Estimate(),
        within=Estimate(undefined=f"no level holds {needed}"),
        column_alone=_column_alone(sample.take(has_level), level[has_level], labels[has_level], metric),
        n_levels=int(np.count_nonzero(sizes[:first_free])),
        n_compared=int(is_compared.sum()),
        n_left_out=int((~is_compared).sum()),
        column_within=column_within,
        n_resampling_units=int(np.count_nonzero(np.bincount(sample.cell[is_compared]))),
    )


def _labels_differ(level: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return, for each level, whether its items have more than one label."""
    one_label = np.zeros(level.max(initial=-1) + 1)
    one_label[level] = labels
    return np.bincount(level, labels != one_label[level]) > 0


def _column_alone(sample: Sample, level: np.ndarray, labels: np.ndarray, metric: Metric) -> float:
    """Return the metric when each item's score is its level's mean label, or NaN if there are no items."""
    if not len(sample):
        return np.nan
    mean_labels = np.bincount(level, labels) / np.maximum(np.bincount(level), 1)
    ranking = Ranking(sample, mean_labels[level])
    if not ranking.varies:
        return 0.0 if metric.is_correlation else 0.5
    return float(metric(WeightedSample.observed(sample), ranking)[0])


def drop_rough_intervals(estimates: SliceEstimates) -> None:
    """Remove the interval within levels wherever the compared items lie in too few resampling units to show much."""
    for columns in estimates.shortcuts.values():
        for held in columns.values():
            if estimates.has_too_few_resampling_units or held.n_resampling_units < FEWEST_RESAMPLING_UNITS:
                no_replicates = np.full(estimates.n_resamples, np.nan)
                held.within = Estimate(held.within.value, no_replicates, undefined=held.within.undefined)
