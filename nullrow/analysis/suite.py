"""Averages the estimates of several parts, such as the assays of ProteinGym, by a suite's rule."""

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
from nullrow.core.study import WHOLE, Part, Study
from nullrow.core.suite import Suite
from nullrow.errors import counted, listing
from nullrow.stats.between_parts import PartResamples
from nullrow.stats.bootstrap import Estimate
from nullrow.stats.metrics import METRICS, Details, Metric
from nullrow.stats.placebos import Placebos
from nullrow.stats.resampling import Spread

SUBSET = "subset"


def suite_means(study: Study, slices: list[SliceEstimates]) -> list[SliceEstimates]:
    """Return the suite's mean in a list, given the estimates of each part.

    If some of the suite's parts were not run, that mean is named `subset`, and is followed by an undefined `all`.
    """
    suite = study.suite
    assert suite is not None
    in_suite = [
        (part, estimates) for part, estimates in zip(study.parts, slices, strict=True) if part.name in suite.strata
    ]
    is_complete = len(in_suite) == len(suite.strata)
    by_part = {estimates.unit: estimates for _, estimates in in_suite}
    mean = _mean_over_parts(WHOLE if is_complete else SUBSET, by_part, study, suite)
    mean.placebos = _mean_placebos(by_part, suite)
    mean.shortcuts = _mean_shortcuts(by_part, suite)
    for name, members in _subgroups_by_part(study, in_suite).items():
        mean.subgroups[name] = _mean_over_parts(name if is_complete else f"{SUBSET}/{name}", members, study, suite)
    if is_complete:
        return [mean]
    absent = Estimate(undefined=f"only {len(slices)} of the suite's {len(suite.strata)} parts were run")
    entries = {
        key: MetricEstimate(absent, n=entry.n, n_positive=entry.n_positive, varies=True)
        for key, entry in mean.entries.items()
    }
    return [mean, replace(mean, unit=WHOLE, entries=entries, subgroups={}, placebos={}, shortcuts={})]


def _subgroups_by_part(study: Study, parts: list[tuple[Part, SliceEstimates]]) -> dict[str, dict[str, SliceEstimates]]:
    """Return each subgroup's estimates in each part that has such items. Columns with one value are left out."""
    subgroups: dict[str, dict[str, SliceEstimates]] = {}
    for column in study.parts[0].items.breakdowns:
        by_level: dict[str, dict[str, SliceEstimates]] = {}
        for part, estimates in parts:
            for level in part.items.breakdowns[column][part.items.eligible].unique().sort_values():
                name = f"{column}={level}"
                # A part whose items all have this level has no subgroups, and counts as a whole.
                by_level.setdefault(name, {})[estimates.unit] = estimates.subgroups.get(name, estimates)
        if len(by_level) > 1:
            subgroups |= by_level
    return subgroups


def further_means(study: Study, slices: list[SliceEstimates]) -> list[SliceEstimates]:
    """Return the study's means over parts other than its headline, given the estimates of each part."""
    by_part = {estimates.unit: estimates for estimates in slices}
    return [
        _mean_over_parts(name, {part: by_part[part] for part in rule.strata}, study, rule)
        for name, rule in study.means.items()
    ]


def _mean_over_parts(unit: str, by_part: dict[str, SliceEstimates], study: Study, suite: Suite) -> SliceEstimates:
    """Average every entry that all the parts have, and name the result `unit`."""
    slices = list(by_part.values())
    first = slices[0]
    mean = SliceEstimates(unit, first.populations, first.n_resamples, total_coverage(slices), is_mean=True)
    scorers = {scorer.name: scorer for scorer in study.scorers}
    settings, names = study.settings, sorted(by_part)
    strata = [suite.strata[name] or [name] for name in names]
    resamples = PartResamples.of(strata, suite.weights(names), n_resamples=settings.n_resamples, seed=settings.seed)
    for key in first.entries:
        scorer, metric = scorers[key.scorer], METRICS[key.metric]
        if metric.inputs or not all(key in estimates.entries for estimates in slices):
            continue
        entries = [estimates.entries[key] for estimates in slices]
        standings = [by_part[name].standing(scorer, metric, key.population) for name in names]
        values = [suite.rounded(each.value) for each in standings if each and not each.undefined]
        mean.entries[key] = MetricEstimate(
            _mean_estimate(key, scorer, by_part, suite),
            n=sum(entry.n for entry in entries),
            n_positive=None if entries[0].n_positive is None else sum(entry.n_positive or 0 for entry in entries),
            varies=any(entry.varies for entry in entries),
            between_parts=resamples.estimate(values) if resamples and len(values) == len(names) else None,
        )
    add_derived(mean, study)
    return mean


def _mean_estimate(key: EstimateKey, scorer: Scores, by_part: dict[str, SliceEstimates], suite: Suite) -> Estimate:
    """Return one scorer's mean of one metric. It is undefined unless every part has a value or counts as chance."""
    metric = METRICS[key.metric]
    entries = [estimates.entries[key] for estimates in by_part.values()]
    reasons = {entry.estimate.undefined for entry in entries}
    if len(reasons) == 1 and None not in reasons:
        return Estimate(undefined=reasons.pop())
    standings = {
        name: estimates.standing(scorer, metric, key.population) or Estimate() for name, estimates in by_part.items()
    }
    lacking = [name for name, estimate in standings.items() if estimate.undefined]
    if lacking:
        share = f"{len(by_part) - len(lacking)} of {counted(len(by_part), 'part')}"
        return Estimate(undefined=f"it has a value on {share}; not on {listing(lacking, 3)}")
    details = {"rule": suite.rule, "parts": len(by_part)}
    n_at_chance = sum(bool(entry.estimate.undefined) for entry in entries)
    if n_at_chance:
        details["parts_counted_as_chance"] = n_at_chance
    # A control can be constant in one part's resample. Leaving those out would void any mean of many parts.
    undefined_as_zero = scorer.role == "control" and metric.is_correlation
    return _mean_of(standings, suite, metric, details, undefined_as_zero=undefined_as_zero)


def _mean_of(
    by_part: dict[str, Estimate], suite: Suite, metric: Metric, details: Details, *, undefined_as_zero: bool = False
) -> Estimate:
    """Average the parts' values, and their replicates resample by resample.

    With `undefined_as_zero`, an undefined replicate counts as 0, unless all of that part's replicates are undefined.
    """
    spreads = {name: estimate.spread for name, estimate in by_part.items()}
    replicates = {name: spread.replicates for name, spread in spreads.items()}
    if undefined_as_zero:
        replicates = {
            name: np.nan_to_num(values) if np.isfinite(values).any() else values for name, values in replicates.items()
        }
    mean = Spread(
        replicates=suite.mean(replicates, rounded=False),
        surplus=suite.mean({name: spread.surplus for name, spread in spreads.items()}, rounded=False),
        degrees_of_freedom=min(spread.degrees_of_freedom for spread in spreads.values()),
    )
    value = suite.mean({name: estimate.value for name, estimate in by_part.items()})
    return Estimate.of(value, mean, details, metric.bounds)


def _mean_placebos(by_part: dict[str, SliceEstimates], suite: Suite) -> dict[str, Placebos]:
    """Return the placebos of each model that has them in every part. The k-th is the mean of the parts' k-th."""
    means = {}
    for model in next(iter(by_part.values())).placebos:
        if not all(model in estimates.placebos for estimates in by_part.values()):
            continue
        placebos = {name: estimates.placebos[model] for name, estimates in by_part.items()}
        means[model] = Placebos(
            value=suite.mean({name: each.value for name, each in placebos.items()}, rounded=False),
            draws=suite.mean({name: each.draws for name, each in placebos.items()}, rounded=False),
        )
    return means


def _mean_shortcuts(by_part: dict[str, SliceEstimates], suite: Suite) -> dict[str, dict[str, WithinLevels]]:
    """Return the mean results with each shortcut held fixed, by model and then by column."""
    by_model: dict[str, dict[str, dict[str, WithinLevels]]] = {}
    for name, estimates in by_part.items():
        for model, columns in estimates.shortcuts.items():
            for column, held in columns.items():
                by_model.setdefault(model, {}).setdefault(column, {})[name] = held
    return {
        model: {column: _mean_within(held_by_part, suite) for column, held_by_part in columns.items()}
        for model, columns in by_model.items()
    }


def _parts_to_average(by_part: dict[str, WithinLevels]) -> dict[str, WithinLevels]:
    """Return the parts in which the column varies and has an interval or, if there are none, at least a value."""
    varying = {name: held for name, held in by_part.items() if not held.is_constant} or by_part
    tested = {name: held for name, held in varying.items() if held.is_tested and not held.pooled.undefined}
    return tested or {name: held for name, held in varying.items() if not (held.within - held.pooled).undefined}


def _mean_within(by_part: dict[str, WithinLevels], suite: Suite) -> WithinLevels:
    """Average the parts in which the column varies and can be held. The other parts' items count as left out."""
    first = next(iter(by_part.values()))
    usable = _parts_to_average(by_part)
    if not usable:
        return first

    def mean(estimates: list[Estimate]) -> Estimate:
        return _mean_of(dict(zip(usable, estimates, strict=True)), suite, first.metric, details={})

    column_within = None
    if any(held.column_within for held in usable.values()):
        n_resamples = len(next(iter(usable.values())).within.replicates)
        chance = Estimate.fixed(first.chance, n_resamples)
        column_within = mean([held.column_within or chance for held in usable.values()])
    n_compared = sum(held.n_compared for held in usable.values())
    return WithinLevels(
        first.metric,
        pooled=mean([held.pooled for held in usable.values()]),
        within=mean([held.within for held in usable.values()]),
        column_alone=suite.mean({name: held.column_alone for name, held in usable.items()}, rounded=False),
        n_levels=max(held.n_levels for held in usable.values()),
        n_compared=n_compared,
        n_left_out=sum(held.n_compared + held.n_left_out for held in by_part.values()) - n_compared,
        column_within=column_within,
    )
