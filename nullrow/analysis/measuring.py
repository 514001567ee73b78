"""From one part's items and scores to its panel of estimates."""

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
    """The eligible items in an order that the file's order cannot change, and the rows that they came from."""
    rows = np.flatnonzero(part.items.eligible)
    rows = rows[np.argsort(part.items.keys[rows])]
    return part.take(rows), rows


def measure(
    part: Part, source_row: np.ndarray, study: Study, populations: tuple[str, ...], *, threads: int
) -> SliceEstimates:
    """Estimate everything for one canonical part and its subgroups, from one set of draws."""
    settings, items, unit = study.settings, part.items, study.unit_of(part)
    batch = Batch(part, source_row, study, _units(part, jackknife=study.safeguards.jackknife))
    estimates = _request_slice(batch, study, unit, np.ones(len(items), bool), populations)
    estimates.units, estimates.sites = batch.units, part.sites
    for column, levels in items.breakdowns.items():
        present = np.unique(levels.codes)
        for code in present if len(present) > 1 else ():
            name = f"{column}={levels.categories[code]}"
            place = name if unit == WHOLE else f"{unit}/{name}"
            estimates.subgroups[name] = _request_slice(batch, study, place, levels.codes == code, populations)
    models = part.models if study.safeguards.placebos_and_shortcuts else []
    if len(populations) > 1:
        for model in models:
            mask = mask_scored_by(part, model)
            for scorer in (model, *(each for each in part.scorers if each.is_control_of(model))):
                _request_entries(batch, estimates, scorer, [settings.deciding], scored_by(model), mask)
    estimates.shortcuts = request_shortcuts(batch, models, settings)

    batch.run(threads=threads)
    for each in estimates.with_subgroups():
        add_derived(each, study)
        if study.safeguards.chance_for_constant_controls:
            _add_chance(each, part)
    drop_rough_intervals(estimates)
    estimates.placebos = placebos_of(part, models, study, threads=threads)
    return estimates


def _request_slice(
    batch: Batch, study: Study, unit: str, within: np.ndarray, populations: tuple[str, ...]
) -> SliceEstimates:
    part = batch.part
    coverage = {scorer.name: _coverage(scorer, part.items, within) for scorer in part.scorers}
    estimates = SliceEstimates(unit, populations, study.settings.n_resamples, coverage)
    metrics = [metric for name in study.settings.metrics if not (metric := METRICS[name]).inputs]
    for scorer in part.scorers:
        for population in populations:
            if (mask := population_mask(part, scorer, population)) is not None:
                _request_entries(batch, estimates, scorer, metrics, population, mask & within)
    return estimates


def _request_entries(
    batch: Batch,
    estimates: SliceEstimates,
    scorer: Scores,
    metrics: Sequence[Metric],
    population: str,
    mask: np.ndarray,
) -> None:
    ranking = batch.ranking(scorer, mask, filled=population == "filled")
    sample = ranking.sample
    n_positive = None if sample.positive is None else int(sample.positive.sum())
    for metric in metrics:
        if _applies(metric, scorer, ranking):
            entry = MetricEstimate(batch.request(metric, ranking), len(sample), n_positive, ranking.varies)
            estimates.entries[EstimateKey(scorer.name, metric.name, population)] = entry


def _applies(metric: Metric, scorer: Scores, ranking: Ranking) -> bool:
    if metric.is_error:
        return scorer.on_label_scale
    if metric.is_over_position:
        return ranking.beside_position is not None
    if metric.outcome:
        return metric.outcome in scorer.outcomes
    return metric.is_for_draws or not scorer.is_draw


def _add_chance(estimates: SliceEstimates, part: Part) -> None:
    """One wild-type row makes `mutation_count` vary, in only two of three resamples. That must not void a verdict."""
    controls = {scorer.name for scorer in part.scorers if scorer.role == "control"}
    for key, entry in estimates.entries.items():
        seen, metric = entry.estimate, METRICS[key.metric]
        is_concerned = key.scorer in controls and metric.is_correlation
        if is_concerned and np.isfinite(seen.replicates).any() and not seen.interval:
            filled = seen.spread._replace(replicates=np.nan_to_num(seen.spread.replicates))
            entry.or_chance = Estimate.of(seen.value, filled, {}, metric.bounds)


def _units(part: Part, *, jackknife: bool) -> ResamplingUnits:
    groups = part.items.groups
    if groups is None:
        return ResamplingUnits.of_items(len(part.items))
    names, lengths = groups.flatten(), pc.list_value_length(groups).to_numpy()
    # Numbering by first appearance is safe because the items are in canonical order.
    known = pa.array(part.draws.units, names.type) if part.draws else pc.unique(names)
    numbers = np.full((len(groups), lengths.max()), NO_UNIT, np.int32)
    numbers[np.arange(lengths.max()) < lengths[:, None]] = pc.index_in(names, known).to_numpy()
    return ResamplingUnits.of_groups(numbers, len(known), jackknife=jackknife)


def _coverage(scorer: Scores, items: Items, within: np.ndarray) -> Record:
    scored = scorer.scored & within
    lost = np.flatnonzero(within & ~scored)
    counts = pd.Series(scorer.take(lost).why_unscored).value_counts() if len(lost) else {}
    reasons = {str(why): int(count) for why, count in counts.items() if count}
    positive = items.binary_label
    return {
        "scorer": scorer.name,
        "eligible": int(within.sum()),
        "scored": int(scored.sum()),
        "positives_eligible": None if positive is None else int(positive[within].sum()),
        "positives_scored": None if positive is None else int(positive[scored].sum()),
        "unscored": dict(sorted(reasons.items(), key=lambda reason: (-reason[1], reason[0]))),
    }
