"""Does a model add to composition? A third scorer combines the two, and is compared with composition alone."""

from dataclasses import replace

import numpy as np

from nullrow.core.scores import Scores, combination_name
from nullrow.tasks.task_input import TaskInput

BASES = ("tuned_composition", "composition")
"""The first that a run has."""
_FEWEST_ROWS = 10


def combined(model: Scores, base: Scores, task_input: TaskInput) -> Scores | None:
    """The base, plus a weight times what it does not predict of the model's score. None with too few held-out rows.

    The base itself is not fitted again: the gain from recalibrating it would pass for the model's.
    """
    rows = task_input.tuning.held_out[model.scored[task_input.tuning.held_out]]
    if len(rows) < _FEWEST_ROWS:
        return None
    ours, theirs = (scorer.scores - scorer.scores[rows].mean() for scorer in (model, base))
    ours = -ours if model.lower_is_better else ours
    new = ours - _slope(theirs[rows], ours[rows]) * theirs
    is_redundant = np.ptp(new[rows]) <= 1e-9 * np.ptp(ours[rows])
    # A negative weight would flip the model's sign.
    weight = 0.0 if is_redundant else max(0.0, _slope(new[rows], task_input.target[rows]))
    # Beside a base that its penalty has shrunk, the addition must shrink too, or it would drown the base.
    weight /= max(1.0, _slope(theirs[rows], task_input.target[rows]))
    return replace(
        model,
        name=combination_name(model.name),
        scores=base.scores + weight * new,
        description=f"{base.name}, plus the part of the model's score that it does not predict, weighted on held-out "
        "rows",
        lower_is_better=False,
        on_label_scale=True,
        decides=False,
        made_from=model.name,
        adds_to=base.name,
    )


def _slope(centred: np.ndarray, values: np.ndarray) -> float:
    return float(centred @ (values - values.mean()) / (centred @ centred)) if np.ptp(centred) else 0.0
