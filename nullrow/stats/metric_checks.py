"""Checks what a metric requires of the labels and scores.

Each check returns None if its requirement is met, and otherwise the reason why the metric is undefined.
"""

import numpy as np

from nullrow.stats.rankings import Ranking
from nullrow.stats.samples import WeightedSample


def both_classes(ranking: Ranking) -> str | None:
    """Require at least one positive and one negative item."""
    assert ranking.sample.positive is not None
    return "the labels hold one class only" if np.ptp(ranking.sample.positive) == 0 else None


def comparable(ranking: Ranking) -> str | None:
    """Require, if items are compared only inside blocks, that some block holds a positive and a negative."""
    if ranking.blocks is None or not np.isnan(WeightedSample.observed(ranking.sample).auroc(ranking)[0]):
        return None
    return "no fold or stratum holds both classes"


def comparable_in_strata(ranking: Ranking) -> str | None:
    """Require that some stratum holds a positive and a negative."""
    return comparable(ranking.within_strata)


def comparable_in_folds(ranking: Ranking) -> str | None:
    """Require that the position model has at least two folds, and that one of them holds both classes."""
    assert ranking.beside_position is not None
    _, alone = ranking.beside_position
    if alone.blocks is not None and len(alone.block_ends) < 2:
        return "all items lie in one fold, so nothing is left to fit on"
    return comparable(alone)


def any_positive(ranking: Ranking) -> str | None:
    """Require at least one positive item."""
    return None if ranking.positive.any() else "no label is positive"


def labels_vary(ranking: Ranking) -> str | None:
    """Require that the labels are not all the same."""
    return None if ranking.sample.ideal.varies else "the labels are constant"


def scores_vary(ranking: Ranking) -> str | None:
    """Require that the scores vary, except in a mean over blocks, where constant scores count as 0."""
    return None if ranking.varies or ranking.blocks is not None else "the scores are constant"


def all_scored(ranking: Ranking) -> str | None:
    """Require that every item has a score."""
    return "unscored items have a rank but no value" if ranking.n_scored < len(ranking.sample) else None


def ten_items(ranking: Ranking) -> str | None:
    """Require at least ten items, so that the top tenth is not empty."""
    return "fewer than 10 items leave no top tenth" if len(ranking.sample) < 10 else None
