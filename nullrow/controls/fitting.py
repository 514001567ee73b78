"""This module fits the small models of the supervised controls, all in the same way."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nullrow.tasks.task_input import TaskInput

Predict = Callable[[np.ndarray], np.ndarray]
"""A function that takes features, with one row for each item, and returns each item's prediction."""
Fit = Callable[[np.ndarray, np.ndarray], Predict]
"""A function that takes training features and their labels, and returns the fitted model as a `Predict`."""


def predictor(coefficients: np.ndarray, intercept: float, *, is_binary: bool) -> Predict:
    """Return a function that predicts with a linear model. For binary labels, it returns probabilities."""
    from scipy.special import expit

    def predict(features: np.ndarray) -> np.ndarray:
        # A matrix product can give equal rows different last bits, which would break their tie.
        values = (np.ascontiguousarray(features, np.float64) * coefficients).sum(axis=1) + intercept
        return expit(values) if is_binary else values

    return predict


def fitter(estimator: Any, *, is_binary: bool) -> Fit:
    """Return a function that fits a fresh copy of a scikit-learn estimator.

    If the labels or all the features are constant, there is nothing to learn, and it predicts the mean label.
    """
    from sklearn.base import clone

    def fit(features: np.ndarray, target: np.ndarray) -> Predict:
        if not np.ptp(target) or not np.ptp(features, axis=0).any():
            return lambda rows: np.full(len(rows), target.mean())
        fitted = clone(estimator).fit(features, target)
        if hasattr(fitted, "coef_"):
            return predictor(np.ravel(fitted.coef_), float(np.ravel(fitted.intercept_)[0]), is_binary=is_binary)
        if is_binary:
            return lambda rows: fitted.predict_proba(rows)[:, 1]
        return fitted.predict

    return fit


def fitted_scores(task_input: TaskInput, features: np.ndarray, fit: Fit) -> np.ndarray:
    """Fit a model, and return its scores for the test rows and the tuning's held-out rows. Other rows get NaN.

    The test rows are scored by a fit to all the training rows. The held-out rows are scored by a fit without them.
    """
    tuning = task_input.tuning
    scores = np.full(len(task_input), np.nan)
    predict = fit(features[task_input.train], task_input.target[task_input.train])
    scores[task_input.test] = predict(features[task_input.test])
    if len(tuning.held_out):
        if len(tuning.fit) < len(task_input.train):
            predict = fit(features[tuning.fit], task_input.target[tuning.fit])
        scores[tuning.held_out] = predict(features[tuning.held_out])
    return scores
