"""Small models, fitted the same way for every control and increment."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nullrow.tasks.task_input import TaskInput

Predict = Callable[[np.ndarray], np.ndarray]
Fit = Callable[[np.ndarray, np.ndarray], Predict]


def predictor(coefficients: np.ndarray, intercept: float, *, is_binary: bool) -> Predict:
    from scipy.special import expit

    def predict(features: np.ndarray) -> np.ndarray:
        # A matrix product can give equal rows different last bits, which would break their tie.
        values = (np.ascontiguousarray(features, np.float64) * coefficients).sum(axis=1) + intercept
        return expit(values) if is_binary else values

    return predict


def fitter(estimator: Any, *, is_binary: bool) -> Fit:
    from sklearn.base import clone

    def fit(features: np.ndarray, target: np.ndarray) -> Predict:
        if not np.ptp(target) or not np.ptp(features, axis=0).any():
            return lambda rows: np.full(len(rows), target.mean())
        fitted = clone(estimator).fit(features, target)
        if not hasattr(fitted, "coef_"):
            return lambda rows: fitted.predict_proba(rows)[:, 1] if is_binary else fitted.predict(rows)
        return predictor(np.ravel(fitted.coef_), float(np.ravel(fitted.intercept_)[0]), is_binary=is_binary)

    return fit


def fitted_scores(task_input: TaskInput, features: np.ndarray, fit: Fit) -> np.ndarray:
    """Test scores from all training rows; held-out scores from the rows that the tuning fits on."""
    scores, tuning = np.full(len(task_input), np.nan), task_input.tuning
    predict = fit(features[task_input.train], task_input.target[task_input.train])
    scores[task_input.test] = predict(features[task_input.test])
    if len(tuning.held_out):
        if len(tuning.fit) < len(task_input.train):
            predict = fit(features[tuning.fit], task_input.target[tuning.fit])
        scores[tuning.held_out] = predict(features[tuning.held_out])
    return scores
