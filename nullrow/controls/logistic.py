"""Penalised logistic regression on standardised sparse features, by Newton's method.

It solves the problem of scikit-learn's `StandardScaler` and `LogisticRegression`. Standardising would fill the matrix,
so the penalty is scaled instead, and a row costs only its dozen entries. Slopes end with the intercept.
"""

import numba
import numpy as np

from nullrow.controls.designs import Features

_compiled = numba.njit(cache=True, nogil=True, error_model="numpy")
_MOST_STEPS = 200
_TOLERANCE = 1e-3
"""Of the Newton decrement: twice the summed log loss that is still to be gained, before one last step."""
_STALE = 0.1
"""A Hessian serves again while each step cuts the decrement to this share."""


@_compiled
def _variances(columns: np.ndarray, values: np.ndarray, rows: np.ndarray, width: int) -> np.ndarray:
    sums, squares = np.zeros(width), np.zeros(width)
    for row in rows:
        for entry in range(columns.shape[1]):
            sums[columns[row, entry]] += values[row, entry]
            squares[columns[row, entry]] += values[row, entry] ** 2
    variances = squares / len(rows) - (sums / len(rows)) ** 2
    return np.where(variances > 1e-12 * squares / len(rows), variances, 0.0)


@_compiled
def _logits(columns: np.ndarray, values: np.ndarray, rows: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    found = np.empty(len(rows))
    for place in range(len(rows)):
        row, total = rows[place], slopes[-1]
        for entry in range(columns.shape[1]):
            total += values[row, entry] * slopes[columns[row, entry]]
        found[place] = total
    return found


@_compiled
def _gradient(
    columns: np.ndarray, values: np.ndarray, rows: np.ndarray, labels: np.ndarray, slopes: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The log loss, its gradient, and each row's curvature."""
    loss, gradient, curvatures = 0.0, np.zeros(len(slopes)), _logits(columns, values, rows, slopes)
    for place in range(len(rows)):
        row, logit = rows[place], curvatures[place]
        small = np.exp(-abs(logit))
        loss += np.log(1 + small) + max(logit, 0.0) - labels[row] * logit
        error = (1.0 if logit > 0 else small) / (1 + small) - labels[row]
        curvatures[place] = small / (1 + small) ** 2
        gradient[-1] += error
        for entry in range(columns.shape[1]):
            gradient[columns[row, entry]] += error * values[row, entry]
    return loss, gradient, curvatures


@_compiled
def _hessian(
    columns: np.ndarray, values: np.ndarray, rows: np.ndarray, curvatures: np.ndarray, size: int
) -> np.ndarray:
    """Its lower triangle. A row's columns must rise."""
    hessian = np.zeros((size, size))
    for place in range(len(rows)):
        row = rows[place]
        hessian[size - 1, size - 1] += curvatures[place]
        for entry in range(columns.shape[1]):
            line, weighted = columns[row, entry], curvatures[place] * values[row, entry]
            hessian[size - 1, line] += weighted
            for other in range(entry + 1):
                hessian[line, columns[row, other]] += weighted * values[row, other]
    return hessian


def _inverse(hessian: np.ndarray, penalty: np.ndarray, free: np.ndarray) -> np.ndarray:
    """With the penalty, and for the free slopes only. Scaling keeps a rare feature from spoiling the condition."""
    system = (hessian + np.tril(hessian, -1).T + np.diag(penalty))[np.ix_(free, free)]
    scale = 1 / np.sqrt(np.diag(system))
    return np.linalg.inv(system * np.outer(scale, scale)) * np.outer(scale, scale)


def _newton(
    columns: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    penalty: np.ndarray,
    slopes: np.ndarray,
) -> None:
    free = np.append(np.flatnonzero(penalty), len(slopes) - 1)
    best, decrement, step, inverse = np.inf, 0.0, np.zeros(len(free)), np.eye(len(free))
    for _ in range(_MOST_STEPS):
        loss, gradient, curvatures = _gradient(columns, values, rows, labels, slopes)
        loss += (penalty * slopes**2).sum() / 2
        if not loss < best:
            step /= 2
            slopes[free] += step
            decrement = 0.0
            continue
        gradient = (gradient + penalty * slopes)[free]
        step = inverse @ gradient
        if gradient @ step >= _STALE * decrement:
            inverse = _inverse(_hessian(columns, values, rows, curvatures, len(slopes)), penalty, free)
            step = inverse @ gradient
        best, decrement = loss, gradient @ step
        slopes[free] -= step
        if decrement < _TOLERANCE:
            break


@_compiled
def logits_by_fold(columns: np.ndarray, values: np.ndarray, fold: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Every row's logit, without the intercept, under its own fold's row of slopes."""
    found = np.zeros(len(fold))
    for row in range(len(fold)):
        for entry in range(columns.shape[1]):
            found[row] += values[row, entry] * slopes[fold[row], columns[row, entry]]
    return found


def fit(
    features: Features, labels: np.ndarray, rows: np.ndarray, inverse_penalty: float, start: np.ndarray | None = None
) -> np.ndarray:
    """`start` may hold the slopes of a fit on the first features. One class gives zeros."""
    slopes = np.zeros(features.width + 1)
    if not len(rows) or (share := labels[rows].mean()) in (0, 1):
        return slopes
    if start is None:
        slopes[-1] = np.log(share / (1 - share))
    else:
        slopes[: len(start) - 1], slopes[-1] = start[:-1], start[-1]
    penalty = np.append(_variances(features.columns, features.values, rows, features.width) / inverse_penalty, 0)
    _newton(features.columns, features.values, rows, labels, penalty, slopes)
    return slopes
