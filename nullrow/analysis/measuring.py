"""Computes all the estimates of one part and its subgroups from its items and scores."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.analysis.batch import Batch
from nullrow.analysis.estimates import EstimateKey, MetricEstimate, SliceEstimates, add_derived
from nullrow.analysis.placebos import placebos_of
from nullrow.analysis.populations import mask_scored_by, population_mask, scored_by
from nullrow.analysis.shortcuts import drop_rough_intervals, request_shortcuts
from nullrow.core.items import Items
from nullrow.core.scores import Scores
from nullrow.core.study import WHOLE, Part, Record, Study
from nullrow.stats.bootstrap import Estimate
from nullrow.stats.metrics import METRICS, Metric
from nullrow.stats.rankings import Ranking
from nullrow.stats.resampling import NO_UNIT, ResamplingUnits


def in_key_order(part: Part) -> tuple[Part, np.ndarray]:
    """Return the part's labelled items in an order that does not depend on the file's, and the row of each."""
    rows = np.flatnonzero(part.items.eligible)
    rows = rows[np.argsort(part.items.keys[rows])]
    return part.take(rows), rows


def measure(
    part: Part, source_row: np.ndarray, study: Study, populations: tuple[str, ...], *, threads: int
) -> SliceEstimates:
    """Estimate everything for one part and its subgroups, from one set of resamples.

    `part` and `source_row` are what `in_key_order` returns.
    """
    batch = Batch(part, source_row, study, _units(part, jackknife=study.safeguards.jackknife))
    estimates = _request_slice(batch, study, study.unit_of(part), np.ones(len(part.items), bool), populations)
    estimates.resampling_units = batch.resampling_units
    estimates.sites = part.sites
    estimates.subgroups = _request_subgroups(batch, study, populations)
    models = part.models if study.safeguards.placebos_and_shortcuts else []
    if len(populations) > 1:
        for model in models:
            _request_for_verdict(batch, estimates, model, study.settings.deciding)
    estimates.shortcuts = request_shortcuts(batch, models, study.settings)

    batch.run(threads=threads)
    for each in estimates.with_subgroups():
        add_derived(each, study)
        if study.safeguards.chance_for_constant_controls:
            _add_chance_for_constant_controls(each, part)
    drop_rough_intervals(estimates)
    estimates.placebos = placebos_of(part, models, study, threads=threads)
    return estimates


def _request_slice(
    batch: Batch, study: Study, unit: str, within: np.ndarray, populations: tuple[str, ...]
) -> SliceEstimates:
    """Request every metric of every scorer on every population, for the items that `within` selects."""
    part = batch.part
    coverage = {scorer.name: _coverage(scorer, part.items, within) for scorer in part.scorers}
    estimates = SliceEstimates(unit, populations, study.settings.n_resamples, coverage)
    metrics = [METRICS[name] for name in study.settings.metrics if not METRICS[name].inputs]
    for scorer in part.scorers:
        for population in populations:
            mask = population_mask(part, scorer, population)
            if mask is not None:
                _request_entries(batch, estimates, scorer, metrics, population=population, mask=mask & within)
    return estimates


def _request_subgroups(batch: Batch, study: Study, populations: tuple[str, ...]) -> dict[str, SliceEstimates]:
    """Request a slice for each value of each breakdown column that has more than one value."""
    part_unit = study.unit_of(batch.part)
    subgroups = {}
    for column, levels in batch.part.items.breakdowns.items():
        codes = np.unique(levels.codes)
        if len(codes) < 2:
            continue
        for code in codes:
            name = f"{column}={levels.categories[code]}"
            unit = name if part_unit == WHOLE else f"{part_unit}/{name}"
            subgroups[name] = _request_slice(batch, study, unit, levels.codes == code, populations)
    return subgroups


def _request_for_verdict(batch: Batch, estimates: SliceEstimates, model: Scores, metric: Metric) -> None:
    """Request the metric for a model and its controls, on the items that all of them scored."""
    mask = mask_scored_by(batch.part, model)
    controls = [scorer for scorer in batch.part.scorers if scorer.is_control_of(model)]
    for scorer in (model, *controls):
        _request_entries(batch, estimates, scorer, [metric], population=scored_by(model), mask=mask)


def _request_entries(
    batch: Batch,
    estimates: SliceEstimates,
    scorer: Scores,
    metrics: Sequence[Metric],
    *,
    population: str,
    mask: np.ndarray,
) -> None:
    """Request one scorer's metrics on one population, and enter them in `estimates`."""
    ranking = batch.ranking(scorer, mask, filled=population == "filled")
    sample = ranking.sample
    n_positive = None if sample.positive is None else int(sample.positive.sum())
    for metric in metrics:
        if _applies(metric, scorer, ranking):
            estimates.entries[EstimateKey(scorer.name, metric.name, population)] = MetricEstimate(
                batch.request(metric, ranking), n=len(sample), n_positive=n_positive, varies=ranking.varies
            )


def _applies(metric: Metric, scorer: Scores, ranking: Ranking) -> bool:
    """Return whether the scorer has what this metric needs."""
    if metric.is_error:
        return scorer.on_label_scale
    if metric.is_over_position:
        return ranking.beside_position is not None
    if metric.outcome:
        return metric.outcome in scorer.outcomes
    return metric.is_for_draws or not scorer.is_draw


def _add_chance_for_constant_controls(estimates: SliceEstimates, part: Part) -> None:
    """Count a control's correlation as 0 in resamples where it is constant, if it would otherwise have no interval.

    For example, one wild-type row makes `mutation_count` vary, but in only two of three resamples. That must not
    prevent a verdict.
    """
    controls = {scorer.name for scorer in part.scorers if scorer.role == "control"}
    for key, entry in estimates.entries.items():
        metric, estimate = METRICS[key.metric], entry.estimate
        if key.scorer not in controls or not metric.is_correlation:
            continue
        if np.isfinite(estimate.replicates).any() and not estimate.interval:
            spread = estimate.spread._replace(replicates=np.nan_to_num(estimate.spread.replicates))
            entry.or_chance = Estimate.of(estimate.value, spread, details={}, bounds=metric.bounds)


def _units(part: Part, *, jackknife: bool) -> ResamplingUnits:
    """Return the part's resampling units: its groups if it has any, and otherwise its items."""
    groups = part.items.groups
    if groups is None:
        return ResamplingUnits.of_items(len(part.items))
    names = groups.flatten()
    groups_per_item = pc.list_value_length(groups).to_numpy()
    # Numbering by first appearance is safe because the items are in key order.
    distinct = pa.array(part.draws.units, names.type) if part.draws else pc.unique(names)
    numbers = np.full((len(groups), groups_per_item.max()), NO_UNIT, np.int32)
    numbers[np.arange(groups_per_item.max()) < groups_per_item[:, None]] = pc.index_in(names, distinct).to_numpy()
    return ResamplingUnits.of_groups(numbers, len(distinct), jackknife=jackknife)


def _coverage(scorer: Scores, items: Items, within: np.ndarray) -> Record:
    """Count the items in `within` that a scorer scored, and its reasons for the others, the commonest first."""
    scored = scorer.scored & within
    unscored_rows = np.flatnonzero(within & ~scored)
    counts = pd.Series(scorer.take(unscored_rows).why_unscored).value_counts() if len(unscored_rows) else {}
    reasons = {str(reason): int(count) for reason, count in counts.items() if count}
    positive = items.binary_label
    return {
        "scorer": scorer.name,
        "eligible": int(within.sum()),
        "scored": int(scored.sum()),
        "positives_eligible": None if positive is None else int(positive[within].sum()),
        "positives_scored": None if positive is None else int(positive[scored].sum()),
        "unscored": dict(sorted(reasons.items(), key=lambda reason: (-reason[1], reason[0]))),
    }
