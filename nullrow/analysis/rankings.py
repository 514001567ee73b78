"""Puts the models in order, and finds the ranks that each could hold."""

from itertools import combinations, zip_longest

import numpy as np

from nullrow.analysis.comparisons import adjusted_among_models, separated_side
from nullrow.analysis.estimates import EstimateKey, SliceEstimates
from nullrow.core.scores import Scores
from nullrow.core.study import Record, Study


def ranking(estimates: SliceEstimates, study: Study) -> list[Record]:
    """Return a record for each model, best first, with its rank and the range of ranks that it could hold.

    A model could hold any rank below the models that are shown to beat it, and above those that it is shown to beat.
    """
    metric = study.settings.primary
    population = estimates.headline_population(metric)
    wins = _shown_wins(estimates, study)
    ranked, records = ranks_by_value(estimates, study)
    for model, following, record in zip_longest(ranked, ranked[1:], records[: len(ranked)]):
        estimate = estimates.entries[EstimateKey(model.name, metric.name, population)].estimate
        if estimate.interval and not estimates.has_too_few_resampling_units:
            record["rank_low"] = 1 + sum((other.name, model.name) in wins for other in ranked)
            record["rank_high"] = len(ranked) - sum((model.name, other.name) in wins for other in ranked)
        if following:
            record["separated_from_next"] = (model.name, following.name) in wins
    return records


def _shown_wins(estimates: SliceEstimates, study: Study) -> set[tuple[str, str]]:
    """Return the names of the winner and the loser, for each two models that are separated on the primary metric."""
    metric = study.settings.primary
    population = estimates.headline_population(metric)
    adjusted = adjusted_among_models(estimates, study, metric, population)
    wins = set()
    for first, second in combinations(study.models, 2):
        between_parts = estimates.between_parts(first, second, metric, population)
        side = metric.sign * separated_side(estimates, adjusted[first.name, second.name], between_parts)
        if side == 1:
            wins.add((first.name, second.name))
        elif side == -1:
            wins.add((second.name, first.name))
    return wins


def ranks_by_value(estimates: SliceEstimates, study: Study) -> tuple[list[Scores], list[Record]]:
    """Return the models that have a value, best first, and a record with the rank of every model.

    The records are in the same order, followed by those of the models without a value. Equal values share a rank.
    """
    metric = study.settings.primary
    population = estimates.headline_population(metric)
    by_model = {
        model.name: estimates.entries[EstimateKey(model.name, metric.name, population)].estimate
        for model in study.models
    }
    values = {name: np.round(metric.sign * each.value, 12) for name, each in by_model.items() if not each.undefined}
    ranks = {name: 1 + sum(bool(other > value) for other in values.values()) for name, value in values.items()}
    ranked = [model for model in study.models if model.name in values]
    ranked.sort(key=lambda model: (-values[model.name], model.name))
    names = [model.name for model in ranked] + [name for name in by_model if name not in values]
    records = [
        {
            "scorer": name,
            "metric": metric.name,
            "unit": estimates.unit,
            "population": population,
            "rank": ranks.get(name),
            "rank_low": None,
            "rank_high": None,
            "separated_from_next": None,
            "unranked": by_model[name].undefined,
        }
        for name in names
    ]
    return ranked, records
