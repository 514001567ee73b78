"""Metrics of tasks that judge each item by itself. A scorer brings named outcomes, which are counted or pooled."""

import numpy as np

from nullrow.stats.samples import Ranking, Resamples


def _outcome(ranking: Ranking, name: str) -> np.ndarray:
    """An item without this outcome adds nothing."""
    return np.nan_to_num(ranking.outcomes.get(name, np.zeros(len(ranking.sample))))


def _passing(data: Resamples, ranking: Ranking, rung: int) -> np.ndarray:
    return data.sum(_outcome(ranking, f"rung{rung}_passed")) * (len(data.sample) / data.total)


def rung1_families(data: Resamples, ranking: Ranking) -> np.ndarray:
    """How many families' stems move more than their loops, beyond what their bases explain."""
    return _passing(data, ranking, 1)


def rung2_families(data: Resamples, ranking: Ranking) -> np.ndarray:
    """How many of those still do, beyond what their dinucleotides explain."""
    return _passing(data, ranking, 2)


def rung3_families(data: Resamples, ranking: Ranking) -> np.ndarray:
    """In how many families a swap moves its own partner, more than other partners in the stem."""
    return _passing(data, ranking, 3)


def is_specific(ranking: Ranking) -> np.ndarray:
    return (_outcome(ranking, "rung3_statistic") > 0).astype(float)


def _pooled(data: Resamples, ranking: Ranking, part: str, whole: str) -> np.ndarray:
    counted = is_specific(ranking)
    return data.sum(counted * _outcome(ranking, part)) / data.sum(counted * _outcome(ranking, whole))


def partner_specificity(data: Resamples, ranking: Ranking) -> np.ndarray:
    """How much more a partner moves than its neighbours: the mean over the families where that is positive."""
    counted = is_specific(ranking)
    return data.sum(counted * _outcome(ranking, "rung3_statistic")) / data.sum(counted)


def partner_precision(data: Resamples, ranking: Ranking) -> np.ndarray:
    """The share of those families' pairs whose partner moves more than both its neighbours. From 0 to 1."""
    return _pooled(data, ranking, "rung3_positive_pairs", "rung3_pairs")


def chance_precision(data: Resamples, ranking: Ranking) -> np.ndarray:
    """The same share where each base is given a wrong partner from its stem. From 0 to 1."""
    return _pooled(data, ranking, "rung3_deranged_positive", "rung3_deranged_pairs")


def partner_preference(data: Resamples, ranking: Ranking) -> np.ndarray:
    """How often the partner moves more than another pair's partner of the same base. Chance is one half."""
    return _pooled(data, ranking, "rung3_comparisons_won", "rung3_comparisons")


def motif_recovery(data: Resamples, ranking: Ranking) -> np.ndarray:
    """The share of masked positions that are filled with the true residue, expected over tie-breaks. From 0 to 1."""
    return data.sum(_outcome(ranking, "recovered")) / data.total


def novelty(data: Resamples, ranking: Ranking) -> np.ndarray:
    """The share of designs that are no training sequence. From 0 to 1."""
    return data.sum(_outcome(ranking, "novel")) / data.total


def motif_retention(data: Resamples, ranking: Ranking) -> np.ndarray:
    """The share of conserved columns in which a design has the commonest training residue. From 0 to 1."""
    return data.sum(_outcome(ranking, "retained")) / data.total


def nearest_identity(data: Resamples, ranking: Ranking) -> np.ndarray:
    """A design's identity to the nearest training sequence of its family. From 0 to 1."""
    return data.sum(_outcome(ranking, "identity")) / data.total
