"""Whether a model's scores run the wrong way, with its low scores at the high labels."""

from nullrow.analysis.panels import Key, Panel
from nullrow.analysis.study import Scorer, Study
from nullrow.stats.bootstrap import Estimate
from nullrow.stats.metrics import METRICS, Metric

ADVICE = "If its low scores are meant for high labels, say so with --lower-is-better; no sign was changed."


def ranking_metric(study: Study) -> Metric:
    """A few selected items, or a large error, can be worse than chance without the order being reversed."""
    for name in (study.protocol.primary_metric, "auroc", "spearman"):
        if name in study.protocol.metrics and (METRICS[name].is_correlation or name == "auroc"):
            return METRICS[name]
    return study.protocol.primary


def has_constant_scores(panel: Panel, model: Scorer, study: Study) -> bool:
    own = panel.entries[Key(model.name, study.protocol.primary_metric, panel.populations[0])]
    return bool(own.n) and not own.varies


def reversed_estimate(panel: Panel, model: Scorer, study: Study) -> Estimate | None:
    """The model's `ranking_metric`, if it is clearly below chance and its placebos do not explain that."""
    metric = ranking_metric(study)
    if metric.outcome or metric.is_error or has_constant_scores(panel, model, study):
        return None
    headline = panel.headline_population(metric)
    # Earlier releases looked at the headline's items, which the other models' gaps can change.
    population = panel.populations[0] if study.protocol.is_current else headline
    estimate, chance = panel.standing(model, metric, population), panel.standing(study.chance, metric, headline)
    placebos = panel.placebos.get(model.name) if metric is study.protocol.deciding else None
    if estimate and chance and (estimate - chance).side == -1 and (placebos is None or placebos.side == -1):
        return estimate
    return None
