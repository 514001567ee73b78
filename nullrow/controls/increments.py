"""Does a model add to composition? A third scorer combines the two, and is compared with composition alone."""

from dataclasses import replace

import numpy as np

from nullrow.analysis.study import Scorer
from nullrow.controls.fitting import fitter
from nullrow.tasks.problem import Problem

BASE = "composition"
_FEWEST_ROWS = 10


def combined(model: Scorer, base: Scorer, problem: Problem) -> Scorer | None:
    """None where the model scored too few held-out rows to weigh it by."""
    from sklearn.linear_model import LinearRegression, LogisticRegression

    rows = problem.tuning.held_out[model.scored[problem.tuning.held_out]]
    if len(rows) < _FEWEST_ROWS:
        return None
    features = np.column_stack([model.scores, base.scores])
    spread = features[rows].std(axis=0)
    features = (features - features[rows].mean(axis=0)) / np.where(np.ptp(features[rows], axis=0) > 0, spread, np.inf)
    estimator = LogisticRegression() if problem.is_binary else LinearRegression()
    predict = fitter(estimator, is_binary=problem.is_binary)(features[rows], problem.target[rows])
    return replace(
        model,
        name=f"{model.name}+{base.name}",
        scores=np.where(model.scored, predict(np.nan_to_num(features)), np.nan),
        description=f"a linear model of the scores of {model.name} and {base.name}, fitted on held-out rows",
        lower_is_better=False,
        on_label_scale=True,
        decides=False,
        adds_to=base.name,
    )
