"""The metrics of motifs: how many masked residues a model recovers, and what its designs are worth."""

import numpy as np

from nullrow.stats.metrics import Metric
from nullrow.stats.outcomes import outcome
from nullrow.stats.rankings import Ranking
from nullrow.stats.samples import WeightedSample


def motif_recovery(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return the share of masked positions that get their true residue, expected over tie-breaks."""
    return data.sum(outcome(ranking, "recovered")) / data.total


def novelty(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return the share of designs that are no training sequence. From 0 to 1."""
    return data.sum(outcome(ranking, "novel")) / data.total


def motif_retention(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return the share of conserved columns in which a design has the commonest training residue. From 0 to 1."""
    return data.sum(outcome(ranking, "retained")) / data.total


def nearest_identity(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return a design's identity to the nearest training sequence of its family. From 0 to 1."""
    return data.sum(outcome(ranking, "identity")) / data.total


MOTIF_METRICS = (
    Metric(motif_recovery, "Motif recovery", "residues", outcome="recovered"),
    Metric(novelty, "Novelty", "designs", outcome="novel"),
    Metric(motif_retention, "Motif retention", "designs", outcome="retained"),
    Metric(nearest_identity, "Nearest identity", "designs", outcome="identity"),
)
