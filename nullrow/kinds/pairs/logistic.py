"""Penalised logistic regression on standardised sparse features, by Newton's method.

It solves the problem of scikit-learn's `StandardScaler` and `LogisticRegression`. Standardising would fill the matrix,
so the penalty is scaled instead, and a row costs only its dozen entries. Slopes end with the intercept.
"""

import numpy as np
from scipy.linalg.lapack import dpotrs

from nullrow.kinds.pairs.splines import Features
from nullrow.stats.compiling import compiled

_MOST_STEPS = 200
_TOLERANCE = 1e-3
"""Of the Newton decrement: twice the summed log loss that is still to be gained, before one last step."""
_RIDGE = 1e-9
"""Keeps rounding from making a Hessian indefinite. It changes the steps, not where they end."""
_STALE = 0.3
"""A Hessian serves again while each step cuts the decrement to this share."""


@compiled()
def _variances(columns: np.ndarray, values: np.ndarray, width: int) -> np.ndarray:
    sums, squares = np.zeros(width), np.zeros(width)
    for row in range(len(values)):
        for entry in range(columns.shape[1]):
            sums[columns[row, entry]] += values[row, entry]
            squares[columns[row, entry]] += values[row, entry] ** 2
    variances = squares / len(values) - (sums / len(values)) ** 2
    return np.where(variances > 1e-12 * squares / len(values), variances, 0.0)


@compiled()
def logits(columns: np.ndarray, values: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    found = np.empty(len(values))
    for row in range(len(values)):
        total = slopes[-1]
        for entry in range(columns.shape[1]):
            total += values[row, entry] * slopes[columns[row, entry]]
        found[row] = total
    return found


@compiled()
def _gradient(
    columns: np.ndarray, values: np.ndarray, labels: np.ndarray, slopes: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The log loss, its gradient, and each row's curvature."""
    loss, product, total_error = 0.0, 1.0, 0.0
    gradient, curvatures = np.zeros(len(slopes)), logits(columns, values, slopes)
    for row in range(len(values)):
        logit = curvatures[row]
        small = np.exp(-abs(logit))
        loss, product = loss + max(logit, 0.0) - labels[row] * logit, product * (1 + small)
        if product > 1e100:  # One logarithm serves hundreds of rows.
            loss, product = loss + np.log(product), 1.0
        share = 1 / (1 + small)
        error, curvatures[row] = (1.0 if logit > 0 else small) * share - labels[row], small * share * share
        total_error += error
        for entry in range(columns.shape[1]):
            gradient[columns[row, entry]] += error * values[row, entry]
    gradient[-1] = total_error
    return loss + np.log(product), gradient, curvatures


@compiled()
def _hessian(columns: np.ndarray, values: np.ndarray, curvatures: np.ndarray, size: int) -> np.ndarray:
    """Its lower triangle. A row's columns must rise."""
    hessian = np.zeros((size, size))
    for row in range(len(values)):
        hessian[size - 1, size - 1] += curvatures[row]
        for entry in range(columns.shape[1]):
            line, weighted = columns[row, entry], curvatures[row] * values[row, entry]
            hessian[size - 1, line] += weighted
            for other in range(np.uint64(entry + 1)):
                hessian[line, columns[row, other]] += weighted * values[row, other]
    return hessian


def fit(features: Features, labels: np.ndarray, inverse_penalty: float, start: np.ndarray | None = None) -> np.ndarray:
    """`start` may hold the slopes of a fit on the first features. One class gives zeros."""
    columns, values, width = features
    slopes = np.zeros(width + 1)
    if not len(labels) or (share := labels.mean()) in (0, 1):
        return slopes
    if start is None:
        slopes[-1] = np.log(share / (1 - share))
    else:
        slopes[: len(start) - 1], slopes[-1] = start[:-1], start[-1]
    # A constant feature repeats the intercept, and any penalty holds its slope at 0.
    variances = _variances(columns, values, width)
    penalty = np.append(np.where(variances > 0, variances / inverse_penalty, 1), 0)
    best, decrement, step, factor = np.inf, 0.0, np.zeros(width + 1), np.eye(width + 1)
    for _ in range(_MOST_STEPS):
        loss, gradient, curvatures = _gradient(columns, values, labels, slopes)
        loss += penalty @ slopes**2 / 2
        if not loss < best:
            step, decrement = step / 2, 0.0
            slopes += step
            continue
        gradient += penalty * slopes
        step = dpotrs(factor, gradient, lower=True)[0]
        if gradient @ step >= _STALE * decrement:
            factor = np.linalg.cholesky(_hessian(columns, values, curvatures, width + 1) + np.diag(penalty + _RIDGE))
            step = dpotrs(factor, gradient, lower=True)[0]
        best, decrement = loss, gradient @ step
        slopes -= step
        if decrement < _TOLERANCE:
            break
    return slopes
