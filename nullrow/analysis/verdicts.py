"""Whether a model beats its controls, and whether models differ from each other."""

from collections import Counter
from itertools import zip_longest

import numpy as np

from nullrow.analysis.panels import FEWEST_UNITS, Key, Panel
from nullrow.analysis.study import WHOLE, Record, Scorer, Study
from nullrow.stats.bootstrap import Estimate
from nullrow.stats.metrics import METRICS

ABOVE, NOT_SEPARATED, BELOW = "above_controls", "not_separated", "below_controls"
FEW_HITS = 5


def side(difference: Estimate | None) -> int:
    """1 or −1 where the interval lies wholly above or below zero, else 0."""
    interval = difference.interval if difference and not difference.undefined else None
    return 0 if interval is None else int(interval.low > 0) - int(interval.high < 0)


def rivals(panel: Panel, model: Scorer, study: Study) -> list[Scorer]:
    """The controls that decide this model's verdict, strongest first."""
    metric = study.protocol.deciding
    population = panel.headline_population(metric)
    strength = {}
    for control in study.scorers:
        applies = control.role == "control" and control.decides and control.control_for in (None, model.name)
        applies &= control.is_row_zero or not metric.is_over_position
        if applies and (standing := panel.standing(control, metric, population)):
            strength[control.name] = -np.inf if standing.undefined else round(metric.sign * standing.value, 12)
    return sorted((scorer for scorer in study.scorers if scorer.name in strength), key=lambda c: -strength[c.name])


def verdict(panel: Panel, model: Scorer, study: Study) -> Record:
    metric, controls = study.protocol.deciding, rivals(panel, model, study)
    populations = [population for population in panel.populations if population != "own"]
    leads = {
        control.name: {population: panel.lead(model, control, metric, population) for population in populations}
        for control in controls
    }
    sides = {name: {side(lead) for lead in by_population.values()} for name, by_population in leads.items()}
    lucky = [name for name in sides if sides[name] in ({1}, {-1}) and _could_be_luck(panel, model, name, study)]
    sides |= {name: {0} for name in lucky}
    # For a count of passed tests, chance is only the most that luck gives. Passing fewer is no loss to it.
    winners = [name for name in sides if sides[name] == {-1} and not (metric.is_count and name == study.chance.name)]
    unbeaten = [name for name in sides if sides[name] != {1}]
    strongest = (winners or list(sides))[0]
    too_few = panel.has_too_few_units
    if too_few:
        outcome, reason = NOT_SEPARATED, f"a verdict needs at least {FEWEST_UNITS} resampling units"
    elif winners:
        outcome, reason = BELOW, f"{strongest} beats it"
    elif not unbeaten and not _confirmed(panel, model, study, populations):
        outcome, reason = NOT_SEPARATED, f"its {metric.confirmed_by} is not above chance, so its lead can be luck"
    elif not unbeaten:
        outcome, reason = ABOVE, "it adds to position" if metric.is_over_position else "it beats every control"
    elif unbeaten[0] in lucky:
        outcome, reason = NOT_SEPARATED, f"among so few picks, its difference from {unbeaten[0]} can be luck"
    else:
        outcome, reason = NOT_SEPARATED, _why_not_separated(unbeaten[0], leads[unbeaten[0]], study)
    return {
        "scorer": model.name,
        "verdict": outcome,
        "strongest_control": strongest,
        "unit": panel.unit,
        "reason": reason if metric is study.protocol.primary else f"on {metric.name}, {reason}",
        "tested": not too_few
        and (
            outcome != NOT_SEPARATED
            or not unbeaten
            or any(all(lead and lead.interval for lead in leads[name].values()) for name in unbeaten)
        ),
    }


def has_few_hits(cut: Record) -> bool:
    """Or few misses. A resample cannot draw what a selection lacks, so its interval is then too narrow."""
    return "hits" in cut and min(cut["hits"], cut["selected"] - cut["hits"]) < FEW_HITS


def _could_be_luck(panel: Panel, model: Scorer, control: str, study: Study) -> bool:
    """Whether picks as good as the control's give the model's hits in over 2.5% of runs."""
    from scipy.special import bdtr, bdtrc

    metric = study.protocol.deciding
    population = panel.headline_population(metric)
    keys = (Key(name, metric.name, population) for name in (model.name, control))
    ours, theirs = (panel.entries[key].estimate.details for key in keys)
    if study.protocol.edition < 2 or not has_few_hits(ours):
        return False
    hits, picks, rate = round(ours["hits"], 9), ours["selected"], theirs["hits"] / theirs["selected"]
    return bool(min(bdtr(np.ceil(hits), picks, rate), bdtrc(np.floor(hits) - 1, picks, rate)) > 0.025)


def _confirmed(panel: Panel, model: Scorer, study: Study, populations: list[str]) -> bool:
    name = study.protocol.deciding.confirmed_by
    if name is None or not study.protocol.is_calibrated:
        return True
    return all(side(panel.lead(model, study.chance, METRICS[name], population)) == 1 for population in populations)


def _why_not_separated(control: str, leads: dict[str, Estimate | None], study: Study) -> str:
    population, lead = next((population, lead) for population, lead in leads.items() if side(lead) != 1)
    where = f" on the {population} population" if len(leads) > 1 else ""
    if lead is None or lead.undefined:
        return f"the difference from {control} is undefined{where}: {lead.undefined if lead else 'no such metric'}"
    if lead.interval is None:
        why = "too many resamples are undefined" if study.protocol.n_resamples else "no resamples were drawn"
        return f"the difference from {control} has no interval{where}: {why}"
    if side(lead) and study.protocol.primary.is_count:
        return "it passes no more families than luck could"
    if side(lead):
        return f"{control} beats it{where} only"
    return f"the interval of its difference from {control} includes zero{where}"


def verdict_over_parts(verdicts: list[Record]) -> Record:
    """For parts that no rule averages: a verdict holds only if it holds on each."""
    counts = Counter(record["verdict"] for record in verdicts)
    return {
        "scorer": verdicts[0]["scorer"],
        "verdict": next(iter(counts)) if len(counts) == 1 else NOT_SEPARATED,
        "strongest_control": Counter(record["strongest_control"] for record in verdicts).most_common(1)[0][0],
        "unit": WHOLE,
        "reason": "; ".join(f"{name} on {count} of {len(verdicts)} parts" for name, count in counts.most_common()),
        "tested": all(record["tested"] for record in verdicts),
    }


def ranking(panel: Panel, study: Study) -> list[Record]:
    """Models by the primary metric, with 95% intervals for their ranks. Those without a value come last, unranked."""
    metric = study.protocol.primary
    population = panel.headline_population(metric)
    estimates = {
        model.name: panel.entries[Key(model.name, metric.name, population)].estimate for model in study.contenders
    }
    ranked = [model for model in study.contenders if not estimates[model.name].undefined]
    ranked.sort(key=lambda model: (-metric.sign * round(estimates[model.name].value, 12), model.name))
    values = np.round([metric.sign * estimates[model.name].value for model in ranked], 12)
    replicates = np.round([metric.sign * estimates[model.name].replicates for model in ranked], 12)
    place = {"metric": metric.name, "unit": panel.unit, "population": population}

    records = []
    for index, (model, following) in enumerate(zip_longest(ranked, ranked[1:])):
        usable = ~np.isnan(replicates).any(axis=0)
        # Where models tie in a resample, each could hold any of the tied ranks.
        best = Estimate(replicates=np.where(usable, 1 + (replicates > replicates[index]).sum(axis=0), np.nan)).interval
        worst = Estimate(replicates=np.where(usable, (replicates >= replicates[index]).sum(axis=0), np.nan)).interval
        separated = side(panel.lead(model, following, metric, population)) == 1 if following else None
        if panel.has_too_few_units and study.protocol.edition > 1:
            best, worst, separated = None, None, False if following else None
        records.append(
            {
                "scorer": model.name,
                **place,
                "rank": 1 + int((values > values[index]).sum()),
                "rank_low": int(np.floor(best.low)) if best else None,
                "rank_high": int(np.ceil(worst.high)) if worst else None,
                "separated_from_next": separated,
                "unranked": None,
            }
        )
    nothing = dict.fromkeys(("rank", "rank_low", "rank_high", "separated_from_next"))
    return records + [
        {"scorer": name, **place, **nothing, "unranked": estimate.undefined}
        for name, estimate in estimates.items()
        if estimate.undefined
    ]
