"""The verdicts and rankings of releases before 0.4. Only `verify` reaches them, to recompute a stored report.

A report's protocol names its edition. Edition 1 is releases 0.1 and 0.2, and edition 2 is release 0.3, which brought
the jackknife, chance in place of a control that is often constant, and the guards for few hits and few units. Neither
has placebos, shortcuts, the population `filled` or adjusted intervals, and in both any reversal in a subgroup is a
finding. `verify` does not compare another release's wording, so the reasons here are empty.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from nullrow.analysis.comparisons import controls_of
from nullrow.analysis.estimates import EstimateKey, SliceEstimates
from nullrow.analysis.interval_limits import has_few_hits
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
    """The rules of editions 1 and 2."""

    def verdicts(self, estimates: SliceEstimates, study: Study) -> list[Record]:
        return [_verdict(estimates, model, study) for model in study.models]

    def with_scope(self, verdict: Record, by_part: Sequence[Record], mean: SliceEstimates, study: Study) -> Record:
        return verdict

    def verdict_over_parts(self, by_part: Sequence[Record]) -> Record:
        return agreed_verdict(by_part)

    def ranking(self, estimates: SliceEstimates, study: Study) -> list[Record]:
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
    sides = {name: set(map(_side, each)) for name, each in leads.items()}
    sides |= {
        name: {0} for name in sides if sides[name] in ({1}, {-1}) and _could_be_luck(estimates, model, name, study)
    }
    winners = [name for name in sides if sides[name] == {-1} and not (metric.is_count and name == study.chance.name)]
    unbeaten = [name for name in sides if sides[name] != {1}]
    outcome = NOT_SEPARATED
    if winners and not estimates.has_too_few_units:
        outcome = BELOW
    elif not (unbeaten or estimates.has_too_few_units) and _is_confirmed(estimates, model, study, populations):
        outcome = ABOVE
    has_interval = any(all(lead and lead.interval for lead in leads[name]) for name in unbeaten)
    return {
        "scorer": model.name,
        "verdict": outcome,
        "strongest_control": (winners or list(sides))[0],
        "unit": estimates.unit,
        "reason": "",
        "tested": not estimates.has_too_few_units and (outcome != NOT_SEPARATED or not unbeaten or has_interval),
    }


def _could_be_luck(estimates: SliceEstimates, model: Scores, control: str, study: Study) -> bool:
    """With few hits or misses: whether picks as good as the control's give the model's hits in over 2.5% of runs."""
    from scipy.special import bdtr, bdtrc

    metric = study.settings.deciding
    population = estimates.headline_population(metric)
    keys = (EstimateKey(name, metric.name, population) for name in (model.name, control))
    ours, theirs = (estimates.entries[key].estimate.details for key in keys)
    if study.settings.edition < 2 or not has_few_hits(ours):
        return False
    hits, picks, rate = round(ours["hits"], 9), ours["selected"], theirs["hits"] / theirs["selected"]
    return bool(min(bdtr(np.ceil(hits), picks, rate), bdtrc(np.floor(hits) - 1, picks, rate)) > 0.025)


def _is_confirmed(estimates: SliceEstimates, model: Scores, study: Study, populations: list[str]) -> bool:
    """A random order beats a constant on average precision, so a win on that also needed an AUROC above chance."""
    if study.settings.primary_metric != "average_precision" or not study.settings.is_calibrated:
        return True
    return all(_side(estimates.lead(model, study.chance, METRICS["auroc"], each)) == 1 for each in populations)


def _ranking(estimates: SliceEstimates, study: Study) -> list[Record]:
    """A rank's interval was that of the model's ranks in the resamples."""
    metric = study.settings.primary
    population = estimates.headline_population(metric)
    ranked, records = ranks_by_value(estimates, study)
    found = [estimates.entries[EstimateKey(model.name, metric.name, population)].estimate for model in ranked]
    replicates = np.round([metric.sign * each.replicates for each in found], 12)
    has_too_few_units = estimates.has_too_few_units and study.settings.edition > 1
    for model, following, own, record in zip_longest(ranked, ranked[1:], replicates, records[: len(ranked)]):
        usable = ~np.isnan(replicates).any(axis=0)
        best = Estimate(replicates=np.where(usable, 1 + (replicates > own).sum(axis=0), np.nan)).interval
        worst = Estimate(replicates=np.where(usable, (replicates >= own).sum(axis=0), np.nan)).interval
        if best and worst and not has_too_few_units:
            record["rank_low"], record["rank_high"] = int(np.floor(best.low)), int(np.ceil(worst.high))
        if following:
            is_ahead = _side(estimates.lead(model, following, metric, population)) == 1
            record["separated_from_next"] = is_ahead and not has_too_few_units
    return records
