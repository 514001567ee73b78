"""Holds a shortcut fixed: a model's scores are compared only among items of the same level."""

from dataclasses import replace

import numpy as np

from nullrow.analysis.batch import Batch
from nullrow.analysis.estimates import FEWEST_UNITS, SliceEstimates, WithinLevels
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
    """By column. The strata of gene pairs are the levels of their position."""
    if items.stratum is None:
        return items.shortcuts
    return {POSITION: Shortcut("position in the genome", items.stratum), **items.shortcuts}


def _declared(column: str, study: Study) -> Shortcut:
    return next(found[column] for part in study.parts if column in (found := shortcuts_of(part.items)))


def title_of(column: str, study: Study) -> str:
    return _declared(column, study).title


def is_required(column: str, study: Study) -> bool:
    return _declared(column, study).is_required


def held_columns(estimates: SliceEstimates, model: Scores, study: Study) -> dict[str, WithinLevels]:
    """The shortcuts that vary: those that were asked for, and the others where their levels can be compared."""
    return {
        column: held
        for column, held in estimates.shortcuts.get(model.name, {}).items()
        if (is_required(column, study) and not held.is_constant) or (held.n_levels > 1 and not held.within.undefined)
    }


def request_shortcuts(
    batch: Batch, models: list[Scores], settings: AnalysisSettings
) -> dict[str, dict[str, WithinLevels]]:
    """For each model and column, on the items that the model and its controls scored."""
    metric = METRICS["auroc" if settings.primary.labels == "binary" else "spearman"]
    found: dict[str, dict[str, WithinLevels]] = {}
    prepared: dict[tuple[str, int], tuple[np.ndarray, WithinLevels]] = {}
    for column, shortcut in shortcuts_of(batch.part.items).items():
        for model in models:
            mask = mask_scored_by(batch.part, model)
            ranking = batch.ranking(model, mask)
            if (key := (column, id(ranking.sample))) not in prepared:
                prepared[key] = _prepare(batch, shortcut.take(mask), ranking.sample, metric)
            levels, held = prepared[key]
            within = batch.request(metric, ranking.within(levels)) if held.n_compared else held.within
            found.setdefault(model.name, {})[column] = replace(
                held, pooled=batch.request(metric, ranking), within=within
            )
    return found


def _prepare(batch: Batch, shortcut: Shortcut, sample: Sample, metric: Metric) -> tuple[np.ndarray, WithinLevels]:
    """The levels to compare within, and all that does not depend on the model."""
    labels = sample.target if metric.is_correlation else sample.positive
    assert labels is not None
    # An item without a level is a level of its own.
    lacks_level = np.isnan(shortcut.levels)
    first_free = int(np.nanmax(shortcut.levels, initial=-1)) + 1
    level = np.where(lacks_level, first_free + np.cumsum(lacks_level) - 1, shortcut.levels).astype(np.int64)
    sizes = np.bincount(level)
    some_label = np.zeros(len(sizes))
    some_label[level] = labels
    is_usable = np.bincount(level, labels != some_label[level]) > 0
    if metric.is_correlation:
        is_usable &= sizes >= _FEWEST_FOR_SPEARMAN
    compared = is_usable[level]
    # A level of two items would count in a mean of correlations, unless its items are parted.
    blocks = np.where(compared, level, len(sizes) + np.arange(len(level))) if metric.is_correlation else level

    column_within = None
    if shortcut.values is not None and compared.any():
        column_within = batch.request(metric, Ranking(sample, np.nan_to_num(shortcut.values), blocks=blocks))
    needed = f"{_FEWEST_FOR_SPEARMAN} items whose labels differ" if metric.is_correlation else "both classes"
    return blocks, WithinLevels(
        metric,
        Estimate(),
        Estimate(undefined=f"no level holds {needed}"),
        _column_alone(sample.take(~lacks_level), level[~lacks_level], labels[~lacks_level], metric),
        n_levels=int(np.count_nonzero(sizes[:first_free])),
        n_compared=int(compared.sum()),
        n_left_out=int((~compared).sum()),
        column_within=column_within,
        n_units=int(np.count_nonzero(np.bincount(sample.cell[compared]))),
    )


def _column_alone(sample: Sample, level: np.ndarray, labels: np.ndarray, metric: Metric) -> float:
    """The metric when each item gets its level's mean label; NaN without items."""
    if not len(sample):
        return np.nan
    means = Ranking(sample, (np.bincount(level, labels) / np.maximum(np.bincount(level), 1))[level])
    if not means.varies:
        return 0.0 if metric.is_correlation else 0.5
    return float(metric(WeightedSample.observed(sample), means)[0])


def drop_rough_intervals(estimates: SliceEstimates) -> None:
    """Where the levels that can be compared lie in very few resampling units, an interval would show nothing."""
    for columns in estimates.shortcuts.values():
        for held in columns.values():
            if estimates.has_too_few_units or held.n_units < FEWEST_UNITS:
                held.within = Estimate(held.within.value, np.full(estimates.n_resamples, np.nan), held.within.undefined)
