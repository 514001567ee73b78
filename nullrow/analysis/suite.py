"""The headline over several parts."""

from dataclasses import replace

import numpy as np

from nullrow.analysis.estimates import (
    EstimateKey,
    MetricEstimate,
    SliceEstimates,
    WithinLevels,
    add_derived,
    total_coverage,
)
from nullrow.core.scores import Scores
from nullrow.core.study import WHOLE, Study
from nullrow.core.suite import Suite
from nullrow.errors import listing
from nullrow.stats.between_parts import PartResamples
from nullrow.stats.bootstrap import Estimate
from nullrow.stats.metrics import METRICS, Details, Metric
from nullrow.stats.placebos import Placebos
from nullrow.stats.resampling import Spread

SUBSET = "subset"


def suite_means(study: Study, slices: list[SliceEstimates]) -> list[SliceEstimates]:
    """The mean over the parts, first. Where some are missing it is named `subset`, and `all` follows, undefined."""
    suite = study.suite
    assert suite is not None
    inside = [
        (part, estimates) for part, estimates in zip(study.parts, slices, strict=True) if part.name in suite.strata
    ]
    complete = len(inside) == len(suite.strata)
    by_unit = {estimates.unit: estimates for _, estimates in inside}
    mean = _mean_over_parts(WHOLE if complete else SUBSET, by_unit, study, suite)
    mean.placebos, mean.shortcuts = _mean_placebos(by_unit, suite), _mean_shortcuts(by_unit, suite)

    members: dict[str, dict[str, SliceEstimates]] = {}
    for column in study.parts[0].items.breakdowns:
        by_level: dict[str, dict[str, SliceEstimates]] = {}
        for part, estimates in inside:
            for level in part.items.breakdowns[column][part.items.eligible].unique().sort_values():
                name = f"{column}={level}"
                by_level.setdefault(name, {})[estimates.unit] = estimates.subgroups.get(name, estimates)
        members |= by_level if len(by_level) > 1 else {}
    for name, group in members.items():
        mean.subgroups[name] = _mean_over_parts(name if complete else f"{SUBSET}/{name}", group, study, suite)
    if complete:
        return [mean]
    absent = Estimate(undefined=f"only {len(slices)} of the suite's {len(suite.strata)} parts were run")
    entries = {key: MetricEstimate(absent, entry.n, entry.n_positive, True) for key, entry in mean.entries.items()}
    return [mean, replace(mean, unit=WHOLE, entries=entries, subgroups={}, placebos={}, shortcuts={})]


def further_means(study: Study, slices: list[SliceEstimates]) -> list[SliceEstimates]:
    by_unit = {estimates.unit: estimates for estimates in slices}
    return [
        _mean_over_parts(name, {part: by_unit[part] for part in rule.strata}, study, rule)
        for name, rule in study.means.items()
    ]


def _mean_over_parts(unit: str, slices: dict[str, SliceEstimates], study: Study, suite: Suite) -> SliceEstimates:
    first = next(iter(slices.values()))
    mean = SliceEstimates(
        unit, first.populations, first.n_resamples, total_coverage(list(slices.values())), is_mean=True
    )
    scorers = {scorer.name: scorer for scorer in study.scorers}
    settings, names = study.settings, sorted(slices)
    strata = [suite.strata[name] or [name] for name in names]
    resamples = PartResamples.of(strata, suite.weights(names), n_resamples=settings.n_resamples, seed=settings.seed)
    for key in first.entries:
        if METRICS[key.metric].inputs or not all(key in estimates.entries for estimates in slices.values()):
            continue
        entries = [estimates.entries[key] for estimates in slices.values()]
        estimate, between_parts = _mean_estimate(key, scorers[key.scorer], slices, suite), None
        standings = [slices[name].standing(scorers[key.scorer], METRICS[key.metric], key.population) for name in names]
        if resamples and all(each and not each.undefined for each in standings):
            between_parts = resamples.estimate([suite.rounded(each.value) for each in standings if each])
        mean.entries[key] = MetricEstimate(
            estimate,
            sum(entry.n for entry in entries),
            None if entries[0].n_positive is None else sum(entry.n_positive or 0 for entry in entries),
            any(entry.varies for entry in entries),
            between_parts=between_parts,
        )
    add_derived(mean, study)
    return mean


def _mean_estimate(key: EstimateKey, scorer: Scores, slices: dict[str, SliceEstimates], suite: Suite) -> Estimate:
    metric = METRICS[key.metric]
    entries = [estimates.entries[key] for estimates in slices.values()]
    if len(reasons := {entry.estimate.undefined for entry in entries}) == 1 and None not in reasons:
        return Estimate(undefined=reasons.pop())
    found = {
        name: estimates.standing(scorer, metric, key.population) or Estimate() for name, estimates in slices.items()
    }
    if lacking := [name for name, estimate in found.items() if estimate.undefined]:
        defined = len(slices) - len(lacking)
        return Estimate(undefined=f"has a value on {defined} of {len(slices)} parts; not on {listing(lacking, 3)}")
    details = {"rule": suite.rule, "parts": len(slices)}
    if at_chance := sum(bool(entry.estimate.undefined) for entry in entries):
        details["parts_counted_as_chance"] = at_chance
    # A control can be constant in one part's resample. Leaving those out would void any mean of many parts.
    gaps_as_zero = scorer.role == "control" and metric.is_correlation
    return _mean_of(found, suite, metric, details, gaps_as_zero=gaps_as_zero)


def _mean_of(
    found: dict[str, Estimate], suite: Suite, metric: Metric, details: Details, *, gaps_as_zero: bool = False
) -> Estimate:
    spreads = {name: estimate.spread for name, estimate in found.items()}
    replicates = {name: spread.replicates for name, spread in spreads.items()}
    if gaps_as_zero:
        replicates = {
            name: np.nan_to_num(values) if np.isfinite(values).any() else values for name, values in replicates.items()
        }
    mean = Spread(
        suite.mean(replicates, rounded=False),
        suite.mean({name: spread.surplus for name, spread in spreads.items()}, rounded=False),
        min(spread.degrees_of_freedom for spread in spreads.values()),
    )
    value = suite.mean({name: estimate.value for name, estimate in found.items()})
    return Estimate.of(value, mean, details, metric.bounds)


def _mean_placebos(slices: dict[str, SliceEstimates], suite: Suite) -> dict[str, Placebos]:
    """The k-th placebo of a suite is the mean of every part's k-th placebo."""
    means = {}
    for model in next(iter(slices.values())).placebos:
        if all(model in estimates.placebos for estimates in slices.values()):
            value = suite.mean(
                {name: estimates.placebos[model].value for name, estimates in slices.items()}, rounded=False
            )
            draws = suite.mean(
                {name: estimates.placebos[model].draws for name, estimates in slices.items()}, rounded=False
            )
            means[model] = Placebos(value, draws)
    return means


def _mean_shortcuts(slices: dict[str, SliceEstimates], suite: Suite) -> dict[str, dict[str, WithinLevels]]:
    found: dict[str, dict[str, dict[str, WithinLevels]]] = {}
    for name, estimates in slices.items():
        for model, columns in estimates.shortcuts.items():
            for column, held in columns.items():
                found.setdefault(model, {}).setdefault(column, {})[name] = held
    return {
        model: {column: _mean_within(by_part, suite) for column, by_part in columns.items()}
        for model, columns in found.items()
    }


def _mean_within(by_part: dict[str, WithinLevels], suite: Suite) -> WithinLevels:
    """The mean over the parts in which the column varies and can be held. The other parts' items count as left out."""
    first = next(iter(by_part.values()))
    varying = {name: each for name, each in by_part.items() if not each.is_constant} or by_part
    usable = {name: each for name, each in varying.items() if each.is_tested and not each.pooled.undefined}
    usable = usable or {name: each for name, each in varying.items() if not (each.within - each.pooled).undefined}
    if not usable:
        return first

    def mean(found: list[Estimate]) -> Estimate:
        return _mean_of(dict(zip(usable, found, strict=True)), suite, first.metric, {})

    column_within = None
    if any(each.column_within for each in usable.values()):
        chance = Estimate.fixed(first.chance, len(next(iter(usable.values())).within.replicates))
        column_within = mean([each.column_within or chance for each in usable.values()])
    n_compared = sum(each.n_compared for each in usable.values())
    return WithinLevels(
        first.metric,
        mean([each.pooled for each in usable.values()]),
        mean([each.within for each in usable.values()]),
        suite.mean({name: each.column_alone for name, each in usable.items()}, rounded=False),
        max(each.n_levels for each in usable.values()),
        n_compared,
        sum(each.n_compared + each.n_left_out for each in by_part.values()) - n_compared,
        column_within,
    )
