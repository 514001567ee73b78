"""The metrics of RNA structure: how many families pass each rung, and how specific the partners are."""

from collections.abc import Callable

import numpy as np

from nullrow.stats.metrics import Details, Metric
from nullrow.stats.outcomes import outcome
from nullrow.stats.rankings import Ranking
from nullrow.stats.samples import WeightedSample


def _passing(data: WeightedSample, ranking: Ranking, rung: int) -> np.ndarray:
    return data.sum(outcome(ranking, f"rung{rung}_passed")) * (len(data.sample) / data.total)


def rung1_families(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return how many families' stems move more than their loops, beyond what their bases explain."""
    return _passing(data, ranking, 1)


def rung2_families(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return how many of those still do, beyond what their dinucleotides explain."""
    return _passing(data, ranking, 2)


def rung3_families(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return in how many families a swap moves its own partner, more than other partners in the stem."""
    return _passing(data, ranking, 3)


def _is_specific(ranking: Ranking) -> np.ndarray:
    return (outcome(ranking, "rung3_statistic") > 0).astype(float)


def _pooled(data: WeightedSample, ranking: Ranking, part: str, whole: str) -> np.ndarray:
    counted = _is_specific(ranking)
    return data.sum(counted * outcome(ranking, part)) / data.sum(counted * outcome(ranking, whole))


def partner_specificity(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return how much more a partner moves than its neighbours: the mean over the families where that is positive."""
    counted = _is_specific(ranking)
    return data.sum(counted * outcome(ranking, "rung3_statistic")) / data.sum(counted)


def partner_precision(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return the share of those families' pairs whose partner moves more than both its neighbours. From 0 to 1."""
    return _pooled(data, ranking, "rung3_positive_pairs", "rung3_pairs")


def chance_precision(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return the same share where each base is given a wrong partner from its stem. From 0 to 1."""
    return _pooled(data, ranking, "rung3_deranged_positive", "rung3_deranged_pairs")


def partner_preference(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return how often the partner moves more than another pair's partner of the same base. Chance is one half."""
    return _pooled(data, ranking, "rung3_comparisons_won", "rung3_comparisons")


def _why_none_is_specific(ranking: Ranking) -> str | None:
    return None if _is_specific(ranking).any() else "in no family do partners move more than their neighbours"


def _count_of_rung(function: Callable[..., np.ndarray], rung: int) -> Metric:
    def details(_: WeightedSample, ranking: Ranking) -> Details:
        return {"tested": int(np.isfinite(ranking.outcomes.get(f"rung{rung}_null", [])).sum())}

    return Metric(
        function,
        f"Rung {rung}",
        "structures",
        details=details,
        bounds=(0, np.inf),
        outcome=f"rung{rung}_passed",
        is_count=True,
    )


def _of_partners(function: Callable[..., np.ndarray], title: str, most: float = 1) -> Metric:
    return Metric(function, title, "structures", (_why_none_is_specific,), bounds=(0, most), outcome="rung3_pairs")


STRUCTURE_METRICS = (
    _count_of_rung(rung1_families, 1),
    _count_of_rung(rung2_families, 2),
    _count_of_rung(rung3_families, 3),
    _of_partners(partner_specificity, "Specificity", most=2),
    _of_partners(partner_precision, "Precision"),
    _of_partners(chance_precision, "Chance precision"),
    _of_partners(partner_preference, "Partner preference"),
)
