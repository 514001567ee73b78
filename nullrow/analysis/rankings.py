"""Models in order, with the ranks that each could hold."""

from itertools import combinations, zip_longest

import numpy as np

from nullrow.analysis.comparisons import adjusted_among_models, separates
from nullrow.analysis.panels import Key, Panel
from nullrow.analysis.study import Record, Scorer, Study


def ranking(panel: Panel, study: Study) -> list[Record]:
    """A model could hold any rank below the models that are shown to beat it, and above those that it beats."""
    metric = study.protocol.primary
    population = panel.headline_population(metric)
    adjusted, beats = adjusted_among_models(panel, study, metric, population), set()
    for first, second in combinations(study.contenders, 2):
        between_parts = panel.between_parts(first, second, metric, population)
        if side := metric.sign * separates(panel, adjusted[first.name, second.name], between_parts):
            beats.add((first.name, second.name) if side == 1 else (second.name, first.name))

    ranked, records = ranks_by_value(panel, study)
    for model, following, record in zip_longest(ranked, ranked[1:], records[: len(ranked)]):
        if panel.entries[Key(model.name, metric.name, population)].estimate.interval and not panel.has_too_few_units:
            record["rank_low"] = 1 + sum((other.name, model.name) in beats for other in ranked)
            record["rank_high"] = len(ranked) - sum((model.name, other.name) in beats for other in ranked)
        if following:
            record["separated_from_next"] = (model.name, following.name) in beats
    return records


def ranks_by_value(panel: Panel, study: Study) -> tuple[list[Scorer], list[Record]]:
    """The models that have a value, best first, and a record for every model. Those without a value come last."""
    metric = study.protocol.primary
    population = panel.headline_population(metric)
    estimates = {
        each.name: panel.entries[Key(each.name, metric.name, population)].estimate for each in study.contenders
    }
    values = {name: np.round(metric.sign * each.value, 12) for name, each in estimates.items() if not each.undefined}
    ranked = [model for model in study.contenders if model.name in values]
    ranked.sort(key=lambda model: (-values[model.name], model.name))
    return ranked, [
        {
            "scorer": name,
            "metric": metric.name,
            "unit": panel.unit,
            "population": population,
            "rank": 1 + sum(bool(other > values[name]) for other in values.values()) if name in values else None,
            "rank_low": None,
            "rank_high": None,
            "separated_from_next": None,
            "unranked": estimates[name].undefined,
        }
        for name in [*(model.name for model in ranked), *(name for name in estimates if name not in values)]
    ]
