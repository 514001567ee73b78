"""Findings about a lead that turns around: in a subgroup, or with the way that unscored items are counted."""

from collections.abc import Iterator
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from nullrow.analysis.comparisons import Pair, controls_of
from nullrow.analysis.estimates import EstimateKey, SliceEstimates
from nullrow.analysis.finding_records import finding
from nullrow.analysis.formatting import title
from nullrow.analysis.rankings import ranks_by_value
from nullrow.core.scores import Scores
from nullrow.core.study import Record, Study
from nullrow.errors import counted
from nullrow.stats.bootstrap import Estimate, side_of, simultaneous_intervals
from nullrow.stats.metrics import METRICS, Metric

SMALLEST_SUBGROUP = 0.1
"""A subgroup is checked for a reversal only if it holds at least this share of the items."""
_POPULATIONS_IN_WORDS = {
    "own": "when each is judged on the items that it scored",
    "common": "on the items that every model and control scored",
    "filled": "when unscored items count as random guesses",
    "full": "when unscored items rank last",
}


def _sign(lead: Estimate | None) -> int:
    """Return the sign of a lead's observed value, or 0 if it has none."""
    if lead is None or lead.undefined:
        return 0
    return int(np.sign(lead.value))


def _pairs_of_models(estimates: SliceEstimates, study: Study) -> list[Pair]:
    """Return every pair of models or, if there are many models, only the neighbours in rank."""
    if study.has_many_models:
        ranked, _ = ranks_by_value(estimates, study)
        return list(pairwise(ranked))
    return list(combinations(study.models, 2))


def _compared_pairs(estimates: SliceEstimates, study: Study) -> list[Pair]:
    """Pair each model with chance, with the other models, and with its strongest control."""
    population = estimates.headline_population(study.settings.deciding)
    pairs = [(model, study.chance) for model in study.models] + _pairs_of_models(estimates, study)
    for model in study.models:
        strongest = controls_of(estimates, model, study, population)[0]
        if not strongest.is_chance:
            pairs.append((model, strongest))
    return pairs


class _SubgroupLead(NamedTuple):
    """Holds the lead of `first` over `second`, both on all items and within one subgroup."""

    first: Scores
    second: Scores
    pooled: Estimate
    within: Estimate


def subgroup_reversal(estimates: SliceEstimates, study: Study) -> Iterator[Record]:
    """Yield a finding for each subgroup in which a comparison comes out the other way round than on all items."""
    pairs = _compared_pairs(estimates, study)
    for name, subgroup in estimates.subgroups.items():
        if subgroup.n_items < SMALLEST_SUBGROUP * estimates.n_items:
            continue
        leads = _subgroup_leads(estimates, subgroup, pairs, study.settings.primary)
        if study.safeguards.adjusted_comparisons:
            leads = [] if estimates.has_too_few_resampling_units else _beyond_noise(leads)
        reversals = [lead for lead in leads if _sign(lead.pooled) * _sign(lead.within) < 0]
        if reversals:
            yield finding(
                "subgroup_reversal",
                _subgroup_message(name, subgroup.n_items, reversals, study),
                unit=estimates.unit,
                subgroup=name,
                metric=study.settings.primary.name,
                pairs=[[lead.first.name, lead.second.name] for lead in reversals],
            )


def _subgroup_leads(
    estimates: SliceEstimates, subgroup: SliceEstimates, pairs: list[Pair], metric: Metric
) -> list[_SubgroupLead]:
    """Return the leads of the pairs, except over a scorer other than chance that is constant in the subgroup."""
    population = estimates.headline_population(metric)
    leads = []
    for first, second in pairs:
        pooled = estimates.lead(first, second, metric, population)
        within = subgroup.lead(first, second, metric, population)
        is_comparable = second.is_chance or subgroup.entries[EstimateKey(second.name, metric.name, population)].varies
        if pooled and within and is_comparable:
            leads.append(_SubgroupLead(first, second, pooled, within))
    return leads


def _beyond_noise(leads: list[_SubgroupLead]) -> list[_SubgroupLead]:
    """Keep the leads that, within the subgroup, clearly differ both from zero and from the pooled lead.

    The comparison with zero allows for the number of leads.
    """
    intervals = simultaneous_intervals([lead.within for lead in leads])
    return [
        lead
        for lead, interval in zip(leads, intervals, strict=True)
        if side_of(interval) and (lead.within - lead.pooled).side
    ]


def _subgroup_message(subgroup: str, n_items: int, reversals: list[_SubgroupLead], study: Study) -> str:
    """Describe the first reversal in a subgroup, and count the others."""
    metric = study.settings.primary
    metric_title = title(metric, study.settings.capacity)
    first, second, pooled, within = reversals[0]
    place = f"in the subgroup {subgroup} ({counted(n_items, 'item')})"
    if second.is_chance and metric.is_correlation:
        message = f"The {metric_title} of {first.name} is {pooled.value:+.3f} overall, but {within.value:+.3f} {place}."
    else:
        overall, inside = ("ahead of", "behind") if pooled.value > 0 else ("behind", "ahead")
        other = "chance" if second.is_chance and not metric.is_error else second.name
        message = (
            f"On {metric_title}, {first.name} is {overall} {other} by {abs(pooled.value):.3f} overall, but {inside} "
            f"by {abs(within.value):.3f} {place}."
        )
    if len(reversals) > 1:
        message += f" This subgroup also reverses {counted(len(reversals) - 1, 'other comparison')}."
    return message


def population_reversal(estimates: SliceEstimates, study: Study) -> Iterator[Record]:
    """Yield a finding for each two models, and each metric, whose order depends on how unscored items are treated."""
    if len(estimates.populations) < 2:
        return
    primary_first = sorted(study.settings.metrics, key=lambda name: name != study.settings.primary_metric)
    metrics = [METRICS[name] for name in primary_first if not METRICS[name].inputs]
    for pair in _pairs_of_models(estimates, study):
        first, second = pair
        for metric in metrics:
            signs = [_sign(estimates.lead(first, second, metric, population)) for population in estimates.populations]
            if 1 not in signs or -1 not in signs:
                continue
            ahead = _on_population(estimates, pair, metric, estimates.populations[signs.index(1)])
            behind = _on_population(estimates, pair, metric, estimates.populations[signs.index(-1)])
            yield finding(
                "population_reversal",
                f"Unscored items change the order of {first.name} and {second.name} on "
                f"{title(metric, study.settings.capacity)}. {first.name} is ahead {ahead}, but behind {behind}.",
                unit=estimates.unit,
                scorers=[first.name, second.name],
                metric=metric.name,
            )


def _on_population(estimates: SliceEstimates, pair: Pair, metric: Metric, population: str) -> str:
    """Return a phrase that says what a population is, and gives the values of two models on it."""
    ours, theirs = (estimates.entries[EstimateKey(model.name, metric.name, population)].estimate for model in pair)
    words = _POPULATIONS_IN_WORDS[population]
    if metric.is_error and population in ("filled", "full"):
        words = "when unscored items get the constant's prediction"
    return f"{words} ({ours.value:.4f} against {theirs.value:.4f})"
