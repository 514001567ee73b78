"""Models in order, with the ranks that each could hold."""

from itertools import combinations, zip_longest

import numpy as np

from nullrow.analysis.comparisons import adjusted_among_models, separates
from nullrow.analysis.estimates import EstimateKey, SliceEstimates
from nullrow.core.scores import Scores
from nullrow.core.study import Record, Study


def ranking(estimates: SliceEstimates, study: Study) -> list[Record]:
    """A model could hold any rank below the models that are shown to beat it, and above those that it beats."""
    metric = study.settings.primary
    population = estimates.headline_population(metric)
    adjusted, beats = adjusted_among_models(estimates, study, metric, population), set()
    for first, second in combinations(study.models, 2):
        between_parts = estimates.between_parts(first, second, metric, population)
        if side := metric.sign * separates(estimates, adjusted[first.name, second.name], between_parts):
            beats.add((first.name, second.name) if side == 1 else (second.name, first.name))

    ranked, records = ranks_by_value(estimates, study)
    for model, following, record in zip_longest(ranked, ranked[1:], records[: len(ranked)]):
        if (
            estimates.entries[EstimateKey(model.name, metric.name, population)].estimate.interval
            and not estimates.has_too_few_units
        ):
            record["rank_low"] = 1 + sum((other.name, model.name) in beats for other in ranked)
            record["rank_high"] = len(ranked) - sum((model.name, other.name) in beats for other in ranked)
        if following:
            record["separated_from_next"] = (model.name, following.name) in beats
    return records


def ranks_by_value(estimates: SliceEstimates, study: Study) -> tuple[list[Scores], list[Record]]:
    """The models that have a value, best first, and a record for every model. Those without a value come last."""
    metric = study.settings.primary
    population = estimates.headline_population(metric)
    found = {
        each.name: estimates.entries[EstimateKey(each.name, metric.name, population)].estimate for each in study.models
    }
    values = {name: np.round(metric.sign * each.value, 12) for name, each in found.items() if not each.undefined}
    ranked = [model for model in study.models if model.name in values]
    ranked.sort(key=lambda model: (-values[model.name], model.name))
    return ranked, [
        {
            "scorer": name,
            "metric": metric.name,
            "unit": estimates.unit,
            "population": population,
            "rank": 1 + sum(bool(other > values[name]) for other in values.values()) if name in values else None,
            "rank_low": None,
            "rank_high": None,
            "separated_from_next": None,
            "unranked": found[name].undefined,
        }
        for name in [*(model.name for model in ranked), *(name for name in found if name not in values)]
    ]
