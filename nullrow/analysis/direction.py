"""Detects a model whose scores run the wrong way, with its low scores at the high labels."""

from nullrow.analysis.estimates import EstimateKey, SliceEstimates
from nullrow.core.scores import Scores
from nullrow.core.study import Study
from nullrow.stats.bootstrap import Estimate
from nullrow.stats.metrics import METRICS, Metric


def advice(model: Scores) -> str:
    """Return what a user can do about a model whose order is reversed."""
    if model.lower_is_better:
        return "It was declared lower-is-better. If its high scores are meant for high labels, drop --lower-is-better."
    return "If its low scores are meant for high labels, add --lower-is-better. Scores are never reversed otherwise."


def ranking_metric(study: Study) -> Metric:
    """Return the metric that shows the direction of the scores: a correlation or the AUROC, if the study has one.

    A few selected items, or a large error, can be worse than chance without the order being reversed.
    """
    for name in (study.settings.primary_metric, "auroc", "spearman"):
        if name in study.settings.metrics and (METRICS[name].is_correlation or name == "auroc"):
            return METRICS[name]
    return study.settings.primary


def has_constant_scores(estimates: SliceEstimates, model: Scores, study: Study) -> bool:
    """Return whether the model scored some items, and gave them all the same score."""
    own = estimates.entries[EstimateKey(model.name, study.settings.primary_metric, estimates.populations[0])]
    return bool(own.n) and not own.varies


def reversed_estimate(estimates: SliceEstimates, model: Scores, study: Study) -> Estimate | None:
    """Return the model's `ranking_metric` if it is clearly below chance and its placebos do not explain that."""
    metric = ranking_metric(study)
    if metric.outcome or metric.is_error or has_constant_scores(estimates, model, study):
        return None
    headline = estimates.headline_population(metric)
    # The items that other models skip can change the headline's items, so the model's own items are used.
    population = estimates.populations[0] if study.safeguards.independent_models else headline
    estimate = estimates.standing(model, metric, population)
    chance = estimates.standing(study.chance, metric, headline)
    if not (estimate and chance and (estimate - chance).side == -1):
        return None
    placebos = estimates.placebos.get(model.name) if metric is study.settings.deciding else None
    if placebos is not None and placebos.side != -1:
        return None
    return estimate
