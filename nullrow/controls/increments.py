"""This module tests whether a model adds anything to a sequence's letter composition.

A third scorer combines the model with the composition control, which is called the base here. The report then compares
that combination with the base alone.
"""

from dataclasses import replace

import numpy as np

from nullrow.core.scores import Scores, combination_name
from nullrow.tasks.task_input import TaskInput

BASES = ("tuned_composition", "composition")
"""The controls that can be the base. The first one that a run has is used."""
_FEWEST_HELD_OUT_ROWS = 10


def combine_with_base(model: Scores, base: Scores, task_input: TaskInput) -> Scores | None:
    """Return the base's score, plus a weight times the part of the model's score that the base does not predict.

    The weight is fitted on the tuning's held-out rows. If the model scored too few of them, the result is None.
    The base itself is not fitted again, as the gain from recalibrating it would pass for the model's.
    """
    held_out = task_input.tuning.held_out
    rows = held_out[model.scored[held_out]]
    if len(rows) < _FEWEST_HELD_OUT_ROWS:
        return None
    labels = task_input.target[rows]
    centred_base = base.scores - base.scores[rows].mean()
    centred_model = model.oriented - model.oriented[rows].mean()
    residual = centred_model - _slope(centred_base[rows], centred_model[rows]) * centred_base
    is_redundant = np.ptp(residual[rows]) <= 1e-9 * np.ptp(centred_model[rows])
    # A negative weight would flip the model's sign.
    weight = 0.0 if is_redundant else max(0.0, _slope(residual[rows], labels))
    # If a penalty has shrunk the base's scores, the addition must shrink as much, or it would drown the base.
    weight /= max(1.0, _slope(centred_base[rows], labels))
    return replace(
        model,
        name=combination_name(model.name),
        scores=base.scores + weight * residual,
        description=f"{base.name}, plus the part of the model's score that it does not predict, weighted on held-out "
        "rows",
        lower_is_better=False,
        on_label_scale=True,
        decides=False,
        made_from=model.name,
        adds_to=base.name,
    )


def _slope(centred: np.ndarray, values: np.ndarray) -> float:
    """Return the least-squares slope of `values` on a predictor with mean 0, or 0 if the predictor is constant."""
    if not np.ptp(centred):
        return 0.0
    return float(centred @ (values - values.mean()) / (centred @ centred))
