"""Small models, fitted the same way for every control and increment."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nullrow.tasks.problem import Problem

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


def fitted_scores(problem: Problem, features: np.ndarray, fit: Fit) -> np.ndarray:
    """Test scores from all training rows; held-out scores from the rows that the tuning fits on."""
    scores, tuning = np.full(len(problem), np.nan), problem.tuning
    predict = fit(features[problem.train], problem.target[problem.train])
    scores[problem.test] = predict(features[problem.test])
    if len(tuning.held_out):
        if len(tuning.fit) < len(problem.train):
            predict = fit(features[tuning.fit], problem.target[tuning.fit])
        scores[tuning.held_out] = predict(features[tuning.held_out])
    return scores
