"""The verdicts and rankings of releases before 0.4. Only `verify` reaches them, to recompute a stored report.

A report's protocol names its edition. Edition 1 is releases 0.1 and 0.2, and edition 2 is release 0.3, which brought
the jackknife, chance in place of a control that is often constant, and the guards for few hits and few units. Neither
has placebos, shortcuts, the population `filled` or adjusted intervals, and in both any reversal in a subgroup is a
finding. `verify` does not compare another release's wording, so the reasons here are empty.
"""

from itertools import zip_longest

import numpy as np

from nullrow.analysis.comparisons import controls_of
from nullrow.analysis.misses import has_few_hits
from nullrow.analysis.panels import Key, Panel
from nullrow.analysis.rankings import ranks_by_value
from nullrow.analysis.study import ABOVE, BELOW, NOT_SEPARATED, Record, Scorer, Study
from nullrow.stats.bootstrap import Estimate
from nullrow.stats.metrics import METRICS


def _side(lead: Estimate | None) -> int:
    return lead.side if lead else 0


def verdicts(panel: Panel, study: Study) -> list[Record]:
    return [_verdict(panel, model, study) for model in study.contenders]


def _verdict(panel: Panel, model: Scorer, study: Study) -> Record:
    metric = study.protocol.deciding
    populations = [population for population in panel.populations if population != "own"]
    leads = {
        control.name: [panel.lead(model, control, metric, population) for population in populations]
        for control in controls_of(panel, model, study, panel.headline_population(metric))
    }
    sides = {name: set(map(_side, each)) for name, each in leads.items()}
    sides |= {name: {0} for name in sides if sides[name] in ({1}, {-1}) and _could_be_luck(panel, model, name, study)}
    winners = [name for name in sides if sides[name] == {-1} and not (metric.is_count and name == study.chance.name)]
    unbeaten = [name for name in sides if sides[name] != {1}]
    outcome = NOT_SEPARATED
    if winners and not panel.has_too_few_units:
        outcome = BELOW
    elif not (unbeaten or panel.has_too_few_units) and _is_confirmed(panel, model, study, populations):
        outcome = ABOVE
    has_interval = any(all(lead and lead.interval for lead in leads[name]) for name in unbeaten)
    return {
        "scorer": model.name,
        "verdict": outcome,
        "strongest_control": (winners or list(sides))[0],
        "unit": panel.unit,
        "reason": "",
        "tested": not panel.has_too_few_units and (outcome != NOT_SEPARATED or not unbeaten or has_interval),
    }


def _could_be_luck(panel: Panel, model: Scorer, control: str, study: Study) -> bool:
    """With few hits or misses: whether picks as good as the control's give the model's hits in over 2.5% of runs."""
    from scipy.special import bdtr, bdtrc

    metric = study.protocol.deciding
    population = panel.headline_population(metric)
    keys = (Key(name, metric.name, population) for name in (model.name, control))
    ours, theirs = (panel.entries[key].estimate.details for key in keys)
    if study.protocol.edition < 2 or not has_few_hits(ours):
        return False
    hits, picks, rate = round(ours["hits"], 9), ours["selected"], theirs["hits"] / theirs["selected"]
    return bool(min(bdtr(np.ceil(hits), picks, rate), bdtrc(np.floor(hits) - 1, picks, rate)) > 0.025)


def _is_confirmed(panel: Panel, model: Scorer, study: Study, populations: list[str]) -> bool:
    """A random order beats a constant on average precision, so a win on that also needed an AUROC above chance."""
    if study.protocol.primary_metric != "average_precision" or not study.protocol.is_calibrated:
        return True
    return all(_side(panel.lead(model, study.chance, METRICS["auroc"], each)) == 1 for each in populations)


def ranking(panel: Panel, study: Study) -> list[Record]:
    """A rank's interval was that of the model's ranks in the resamples."""
    metric = study.protocol.primary
    population = panel.headline_population(metric)
    ranked, records = ranks_by_value(panel, study)
    estimates = [panel.entries[Key(model.name, metric.name, population)].estimate for model in ranked]
    replicates = np.round([metric.sign * each.replicates for each in estimates], 12)
    has_too_few_units = panel.has_too_few_units and study.protocol.edition > 1
    for model, following, own, record in zip_longest(ranked, ranked[1:], replicates, records[: len(ranked)]):
        usable = ~np.isnan(replicates).any(axis=0)
        best = Estimate(replicates=np.where(usable, 1 + (replicates > own).sum(axis=0), np.nan)).interval
        worst = Estimate(replicates=np.where(usable, (replicates >= own).sum(axis=0), np.nan)).interval
        if best and worst and not has_too_few_units:
            record["rank_low"], record["rank_high"] = int(np.floor(best.low)), int(np.ceil(worst.high))
        if following:
            is_ahead = _side(panel.lead(model, following, metric, population)) == 1
            record["separated_from_next"] = is_ahead and not has_too_few_units
    return records
