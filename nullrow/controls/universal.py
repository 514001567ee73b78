"""The controls of every report: `constant`, `random` and `missingness`."""

import numpy as np

from nullrow.core.study import Items, Scores
from nullrow.stats.hashing import uniform


def constant(items: Items, training_labels: np.ndarray, *, on_label_scale: bool) -> Scores:
    fitted = len(training_labels) > 0
    # Sorted, so that the order of the rows cannot move the last bits.
    mean = np.sort(training_labels if fitted else items.label[items.eligible]).mean()
    where = "the training labels' mean" if fitted else "the mean of these labels, as there are no training items"
    scores = np.full(len(items), mean)
    return Scores(
        "constant",
        scores,
        "control",
        description=f"all tied, at {where}",
        title="always predicting the mean",
        on_label_scale=on_label_scale,
        is_chance=True,
    )


def random(items: Items, *, seed: int) -> Scores:
    scores = uniform(items.keys, seed=seed, purpose="random control")
    description = "one seeded random order; it decides no verdict"
    return Scores("random", scores, "control", description=description, decides=False, is_draw=True)


def missingness(model: Scores, *, name: str) -> Scores:
    description = f"1 where {model.name} gave a score, else 0"
    return Scores(
        name,
        model.scored.astype(float),
        "control",
        description=description,
        title="a random choice among the items that it scored",
        is_missingness=True,
        control_for=model.name,
    )
