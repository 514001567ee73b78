"""Gives the verdicts and rankings of releases before 0.4. Only `verify` uses them, to recompute a stored report.

A report's protocol names its edition. Edition 1 is releases 0.1 and 0.2, and edition 2 is release 0.3, which brought
the jackknife, chance in place of a control that is often constant, and the guards for few hits and few resampling
units. Neither has placebos, shortcuts, the population `filled` or adjusted intervals, and in both any reversal in a
subgroup is a finding. `verify` does not compare another release's wording, so the reasons here are empty.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from nullrow.analysis.comparisons import controls_of
from nullrow.analysis.estimates import EstimateKey, SliceEstimates
from nullrow.analysis.interval_limits import has_few_hits_or_misses
from nullrow.analysis.over_parts import agreed_verdict
from nullrow.analysis.rankings import ranks_by_value
from nullrow.analysis.results import analyse
from nullrow.analysis.rules import Rules
from nullrow.core.scores import Scores
from nullrow.core.settings import EDITION, Safeguards
from nullrow.core.study import ABOVE, BELOW, NOT_SEPARATED, Record, Study
from nullrow.stats.bootstrap import Estimate
from nullrow.stats.metrics import METRICS


def analyse_as_stored(studies: Sequence[Study]) -> Record:
    """Analyse a stored report's studies by the rules of the release that made it."""
    if studies[0].settings.edition >= EDITION:
        return analyse(studies)
    return analyse([with_earlier_safeguards(study) for study in studies], rules=EarlierRules())


def with_earlier_safeguards(study: Study) -> Study:
    """Return the study with only the safeguards that its edition had."""
    is_second_edition = study.settings.edition == 2
    safeguards = Safeguards(
        widening=study.settings.is_calibrated,
        jackknife=is_second_edition,
        chance_for_constant_controls=is_second_edition,
        filled_population=False,
        placebos_and_shortcuts=False,
        independent_models=False,
        adjusted_comparisons=False,
    )
    return replace(study, safeguards=safeguards)


class EarlierRules(Rules):
    """Applies the rules of editions 1 and 2."""

    def verdicts(self, estimates: SliceEstimates, study: Study) -> list[Record]:
        """Return each model's verdict, which rests on its controls alone."""
        return [_verdict(estimates, model, study) for model in study.models]

    def with_scope(self, verdict: Record, by_part: Sequence[Record], mean: SliceEstimates, study: Study) -> Record:
        """Return the verdict unchanged, since these editions did not say how far it reaches."""
        return verdict

    def verdict_over_parts(self, by_part: Sequence[Record]) -> Record:
        """Return the verdict on which all parts agree, without a summary."""
        return agreed_verdict(by_part)

    def ranking(self, estimates: SliceEstimates, study: Study) -> list[Record]:
        """Return the models in order, each with the interval of its ranks in the resamples."""
        return _ranking(estimates, study)


def _side(lead: Estimate | None) -> int:
    return lead.side if lead else 0


def _verdict(estimates: SliceEstimates, model: Scores, study: Study) -> Record:
    metric = study.settings.deciding
    populations = [population for population in estimates.populations if population != "own"]
    leads = {
        control.name: [estimates.lead(model, control, metric, population) for population in populations]
        for control in controls_of(estimates, model, study, estimates.headline_population(metric))
    }
    sides = {}
    for control, by_population in leads.items():
        side = _agreed_side(by_population)
        sides[control] = 0 if side and _could_be_luck(estimates, model, control, study) else side
    stronger = [control for control, side in sides.items() if side == -1]
    if metric.is_count:
        # For a count of passed tests, chance is only the most that luck gives. Passing fewer is no loss to it.
        stronger = [control for control in stronger if control != study.chance.name]
    unbeaten = [control for control, side in sides.items() if side != 1]

    if estimates.has_too_few_resampling_units:
        outcome, is_tested = NOT_SEPARATED, False
    elif stronger:
        outcome, is_tested = BELOW, True
    elif unbeaten:
        outcome = NOT_SEPARATED
        is_tested = any(all(lead and lead.interval for lead in leads[control]) for control in unbeaten)
    else:
        outcome = ABOVE if _is_confirmed(estimates, model, study, populations) else NOT_SEPARATED
        is_tested = True
    return {
        "scorer": model.name,
        "verdict": outcome,
        "strongest_control": (stronger or list(sides))[0],
        "unit": estimates.unit,
        "reason": "",
        "tested": is_tested,
    }


def _agreed_side(leads: list[Estimate | None]) -> int:
    """Return 1 if every lead lies clearly above zero, −1 if every one lies clearly below, and otherwise 0."""
    sides = {_side(lead) for lead in leads}
    return sides.pop() if len(sides) == 1 else 0


def _could_be_luck(estimates: SliceEstimates, model: Scores, control: str, study: Study) -> bool:
    """Return whether picks as good as the control's would give hits as extreme as the model's in over 2.5% of runs.

    Only edition 2 made this check, and only for a selection with few hits or few misses.
    """
    from scipy.special import bdtr, bdtrc

    metric = study.settings.deciding
    population = estimates.headline_population(metric)
    ours = estimates.entries[EstimateKey(model.name, metric.name, population)].estimate.details
    theirs = estimates.entries[EstimateKey(control, metric.name, population)].estimate.details
    if study.settings.edition < 2 or not has_few_hits_or_misses(ours):
        return False
    hits = round(ours["hits"], 9)
    control_hit_rate = theirs["hits"] / theirs["selected"]
    p_at_most = bdtr(np.ceil(hits), ours["selected"], control_hit_rate)
    p_at_least = bdtrc(np.floor(hits) - 1, ours["selected"], control_hit_rate)
    return bool(min(p_at_most, p_at_least) > 0.025)


def _is_confirmed(estimates: SliceEstimates, model: Scores, study: Study, populations: list[str]) -> bool:
    """Return whether a win stands. One on average precision also needed an AUROC above chance.

    That is because a random order beats a constant on average precision.
    """
    if study.settings.primary_metric != "average_precision" or not study.settings.is_calibrated:
        return True
    return all(_side(estimates.lead(model, study.chance, METRICS["auroc"], each)) == 1 for each in populations)


def _ranking(estimates: SliceEstimates, study: Study) -> list[Record]:
    """Return the models in order. In a resample with ties, a model has both a best and a worst rank."""
    metric = study.settings.primary
    population = estimates.headline_population(metric)
    ranked, records = ranks_by_value(estimates, study)
    by_rank = [estimates.entries[EstimateKey(model.name, metric.name, population)].estimate for model in ranked]
    replicates = np.round([metric.sign * each.replicates for each in by_rank], 12)
    has_too_few_resampling_units = estimates.has_too_few_resampling_units and study.settings.edition > 1
    for model, following, own, record in zip_longest(ranked, ranked[1:], replicates, records[: len(ranked)]):
        usable = ~np.isnan(replicates).any(axis=0)
        best = Estimate(replicates=np.where(usable, 1 + (replicates > own).sum(axis=0), np.nan)).interval
        worst = Estimate(replicates=np.where(usable, (replicates >= own).sum(axis=0), np.nan)).interval
        if best and worst and not has_too_few_resampling_units:
            record["rank_low"], record["rank_high"] = int(np.floor(best.low)), int(np.ceil(worst.high))
        if following:
            is_ahead = _side(estimates.lead(model, following, metric, population)) == 1
            record["separated_from_next"] = is_ahead and not has_too_few_resampling_units
    return records
