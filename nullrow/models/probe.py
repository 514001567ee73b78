"""Fits a *probe*: a ridge or logistic regression that predicts the labels from a model's frozen embeddings.

The layer and the penalty are chosen on held-out training data.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from nullrow.controls.fitting import Predict, predictor
from nullrow.errors import InputError, counted
from nullrow.progress import tracked
from nullrow.tasks.task_input import TaskInput

Features = Callable[[np.ndarray, int], np.ndarray]
"""A function that takes some rows and the index of a kept layer, and returns one feature vector for each row."""

RIDGE_PENALTIES = tuple(10.0**power for power in range(6, -3, -1))
LOGISTIC_PENALTIES = tuple(10.0**power for power in range(5, -1, -1))
_ROWS_PER_BLOCK = 4096


class ProbeSettings(NamedTuple):
    """Records the settings that were chosen for a probe, and how many rows it was finally trained on."""

    layer: int
    """An index among the kept layers."""
    penalty: float
    training_rows: int


class _Candidate(NamedTuple):
    """Holds the best probe of one layer, with its loss and its predictions on the held-out rows."""

    layer: int
    penalty: float
    predict: Predict
    loss: float
    predictions: np.ndarray


class _Moments(NamedTuple):
    """Summarises the features and the labels of the rows that a probe is fitted on."""

    feature_means: np.ndarray
    scales: np.ndarray
    """Each feature's standard deviation, or infinity for a constant feature, which then gets no weight."""
    label_mean: float
    gram: np.ndarray
    """`X.T @ X`, for the centred features X."""
    cross_products: np.ndarray
    """`X.T @ y`, for the centred features X and the centred labels y."""


def probe(
    task_input: TaskInput, features: Features, n_layers: int, usable: np.ndarray
) -> tuple[np.ndarray, ProbeSettings]:
    """Fit a probe, and return each row's score together with the chosen settings.

    Only the rows where `usable` is true take part. The held-out and the test rows get scores, and the others NaN.
    """
    fit_rows, held_out, train, test = (
        rows[usable[rows]] for rows in (*task_input.tuning, task_input.train, task_input.test)
    )
    if len(fit_rows) < 2 or not len(held_out) or not np.ptp(task_input.target[fit_rows]):
        raise InputError(
            "A probe needs rows with varying labels to fit on, and further rows to tune on. Of the rows that the model "
            f"can read, {task_input.spec.name} has {counted(len(fit_rows), 'row')} to fit on and "
            f"{counted(len(held_out), 'row')} to tune on. Add training rows."
        )
    candidates = [
        _tune_penalty(task_input, features, layer, fit_rows=fit_rows, held_out=held_out)
        for layer in tracked(range(n_layers), "Fitting probes")
    ]
    best = min(candidates, key=lambda candidate: candidate.loss)
    scores = np.full(len(task_input), np.nan)
    scores[held_out] = best.predictions
    predict = best.predict
    if len(fit_rows) < len(train):
        # Some training rows were held out for tuning. The final probe is fitted on those too.
        [predict] = _fit(task_input, features, best.layer, rows=train, penalties=[best.penalty])
    if len(test):
        scores[test] = _predict([predict], features, best.layer, test)[0]
    return scores, ProbeSettings(layer=best.layer, penalty=best.penalty, training_rows=len(train))


def _tune_penalty(
    task_input: TaskInput, features: Features, layer: int, *, fit_rows: np.ndarray, held_out: np.ndarray
) -> _Candidate:
    """Fit one layer's probe with each penalty, and return the one with the lowest loss on the held-out rows."""
    penalties = LOGISTIC_PENALTIES if task_input.is_binary else RIDGE_PENALTIES
    predictors = _fit(task_input, features, layer, rows=fit_rows, penalties=penalties)
    predictions = _predict(predictors, features, layer, held_out)
    losses = _loss(predictions, task_input.target[held_out], is_binary=task_input.is_binary)
    best = int(losses.argmin())
    return _Candidate(
        layer=layer, penalty=penalties[best], predict=predictors[best], loss=losses[best], predictions=predictions[best]
    )


def _fit(
    task_input: TaskInput, features: Features, layer: int, *, rows: np.ndarray, penalties: Sequence[float]
) -> list[Predict]:
    """Return one predictor for each penalty, fitted on the standardised features of these rows.

    Ridge regression reads the rows block by block, so its memory does not grow with their number.
    """
    moments = _moments(features, layer, rows, task_input.target)
    if not task_input.is_binary:
        return list(_fit_ridge(moments, penalties))
    standardised = np.empty((len(rows), len(moments.feature_means)))
    for block in _blocks(np.arange(len(rows))):
        standardised[block] = (features(rows[block], layer) - moments.feature_means) / moments.scales
    return list(_fit_logistic(standardised, task_input.target[rows], moments, penalties))


def _moments(features: Features, layer: int, rows: np.ndarray, labels: np.ndarray) -> _Moments:
    """Compute the moments of these rows, reading their features block by block."""
    sums = [features(block, layer).sum(axis=0, dtype=np.float64) for block in _blocks(rows)]
    feature_means = np.sum(sums, axis=0) / len(rows)
    label_mean = labels[rows].mean()
    n_features = len(feature_means)
    gram = np.zeros((n_features, n_features))
    cross_products = np.zeros(n_features)
    for block in _blocks(rows):
        centred = features(block, layer) - feature_means
        gram += centred.T @ centred
        cross_products += centred.T @ (labels[block] - label_mean)
    deviations = np.sqrt(np.diag(gram) / len(rows))
    # A feature that varies only by rounding counts as constant. Standardising it would blow it up into noise.
    scales = np.where(deviations > 1e-7 * np.abs(feature_means), deviations, np.inf)
    return _Moments(
        feature_means=feature_means, scales=scales, label_mean=label_mean, gram=gram, cross_products=cross_products
    )


def _fit_ridge(moments: _Moments, penalties: Sequence[float]) -> Iterator[Predict]:
    """Yield a ridge regression for each penalty. One eigendecomposition serves them all."""
    scales = moments.scales
    with threadpool_limits(1):  # The solver's threads spin waiting for each other, which is slow on a busy machine.
        eigenvalues, eigenvectors = np.linalg.eigh(moments.gram / np.outer(scales, scales))
    projections = eigenvectors.T @ (moments.cross_products / scales)
    for penalty in penalties:
        slopes = eigenvectors @ (projections / (eigenvalues + penalty)) / scales
        yield predictor(slopes, moments.label_mean - slopes @ moments.feature_means, is_binary=False)


def _fit_logistic(
    standardised: np.ndarray, labels: np.ndarray, moments: _Moments, penalties: Sequence[float]
) -> Iterator[Predict]:
    """Yield a logistic regression for each penalty. Each fit starts from the solution of the one before."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    regression = LogisticRegression(max_iter=300, warm_start=True)
    for penalty in penalties:
        with warnings.catch_warnings():
            # A fit that has not converged is judged by its held-out loss, like any other.
            warnings.simplefilter("ignore", ConvergenceWarning)
            regression.set_params(C=1 / penalty).fit(standardised, labels)
        slopes = regression.coef_[0] / moments.scales
        yield predictor(slopes, regression.intercept_[0] - slopes @ moments.feature_means, is_binary=True)


def _predict(predictors: Sequence[Predict], features: Features, layer: int, rows: np.ndarray) -> np.ndarray:
    """Return the predictions for these rows, with the shape (predictor, row)."""
    predictions = []
    for block in _blocks(rows):
        block_features = features(block, layer)
        predictions.append([predict(block_features) for predict in predictors])
    return np.concatenate(predictions, axis=1)


def _loss(predictions: np.ndarray, labels: np.ndarray, *, is_binary: bool) -> np.ndarray:
    """Return each predictor's log loss for binary labels, or else its mean squared error."""
    if is_binary:
        return -np.log(np.where(labels == 1, predictions, 1 - predictions).clip(1e-15)).mean(axis=1)
    return ((predictions - labels) ** 2).mean(axis=1)


def _blocks(rows: np.ndarray) -> list[np.ndarray]:
    """Split the rows into blocks whose features fit in memory."""
    return np.split(rows, range(_ROWS_PER_BLOCK, len(rows), _ROWS_PER_BLOCK))
