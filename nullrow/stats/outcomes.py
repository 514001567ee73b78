"""For tasks that judge each item by itself. A scorer brings named outcomes, which the kind's metrics count or pool."""

import numpy as np

from nullrow.stats.rankings import Ranking


def outcome(ranking: Ranking, name: str) -> np.ndarray:
    """Return one outcome for each item. An item without it gets 0, so that it adds nothing to a sum."""
    return np.nan_to_num(ranking.outcomes.get(name, np.zeros(len(ranking.sample))))
