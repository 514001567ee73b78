"""This module fits a penalised logistic regression on standardised sparse features, by Newton's method.

It solves the same problem as scikit-learn's `StandardScaler` followed by `LogisticRegression`. Standardising would fill
in the zeros of the matrix, so the penalty is scaled instead, and a row costs only its dozen stored entries.

`columns` and `values` are those of a `Features` matrix. `slopes` has one number for each feature, then the intercept.
"""

import numpy as np
from scipy.linalg.lapack import dpotrs

from nullrow.kinds.pairs.splines import Features
from nullrow.stats.compiling import compiled

_MOST_STEPS = 200
_TOLERANCE = 1e-3
"""The fit takes a last step once the Newton decrement (twice the summed log loss still to gain) is below this."""
_RIDGE = 1e-9
"""This keeps rounding from making a Hessian indefinite. It changes the steps, but not where they end."""
_REUSE_HESSIAN_BELOW = 0.3
"""A Hessian is used again as long as each step cuts the Newton decrement to below this share of the one before."""


@compiled()
def _variances(columns: np.ndarray, values: np.ndarray, width: int) -> np.ndarray:
    """Return each feature's variance, which is exactly 0 for one that is constant but for rounding."""
    sums = np.zeros(width)
    squares = np.zeros(width)
    for row in range(len(values)):
        for entry in range(columns.shape[1]):
            sums[columns[row, entry]] += values[row, entry]
            squares[columns[row, entry]] += values[row, entry] ** 2
    variances = squares / len(values) - (sums / len(values)) ** 2
    return np.where(variances > 1e-12 * squares / len(values), variances, 0.0)


@compiled()
def logits(columns: np.ndarray, values: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Return each row's predicted log odds of being a positive."""
    log_odds = np.empty(len(values))
    for row in range(len(values)):
        total = slopes[-1]
        for entry in range(columns.shape[1]):
            total += values[row, entry] * slopes[columns[row, entry]]
        log_odds[row] = total
    return log_odds


@compiled()
def _loss_and_derivatives(
    columns: np.ndarray, values: np.ndarray, labels: np.ndarray, slopes: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the summed log loss without the penalty, its gradient, and each row's curvature p * (1 - p)."""
    loss = 0.0
    product = 1.0  # The loss still lacks the logarithm of this, so that one logarithm serves hundreds of rows.
    total_error = 0.0
    gradient = np.zeros(len(slopes))
    curvatures = logits(columns, values, slopes)  # Each logit is overwritten by its row's curvature, to save an array.
    for row in range(len(values)):
        logit = curvatures[row]
        lesser_odds = np.exp(-abs(logit))  # These are the odds of the less likely class, which cannot overflow.
        loss = loss + max(logit, 0.0) - labels[row] * logit
        product *= 1 + lesser_odds
        if product > 1e100:
            loss += np.log(product)
            product = 1.0
        greater_probability = 1 / (1 + lesser_odds)
        error = (1.0 if logit > 0 else lesser_odds) * greater_probability - labels[row]
        curvatures[row] = lesser_odds * greater_probability * greater_probability
        total_error += error
        for entry in range(columns.shape[1]):
            gradient[columns[row, entry]] += error * values[row, entry]
    gradient[-1] = total_error
    return loss + np.log(product), gradient, curvatures


@compiled()
def _hessian(columns: np.ndarray, values: np.ndarray, curvatures: np.ndarray, size: int) -> np.ndarray:
    """Return the lower triangle of the log loss's Hessian. Each row's entries must be in the order of their columns."""
    hessian = np.zeros((size, size))
    for row in range(len(values)):
        hessian[size - 1, size - 1] += curvatures[row]
        for entry in range(columns.shape[1]):
            feature = columns[row, entry]
            weighted = curvatures[row] * values[row, entry]
            hessian[size - 1, feature] += weighted
            for other in range(np.uint64(entry + 1)):
                hessian[feature, columns[row, other]] += weighted * values[row, other]
    return hessian


def fit(features: Features, labels: np.ndarray, inverse_penalty: float, start: np.ndarray | None = None) -> np.ndarray:
    """Return the fitted slopes and then the intercept. All are 0 unless the labels hold both classes.

    `inverse_penalty` is scikit-learn's `C`. `start` may hold the result of a fit on only the first features, from which
    this fit then sets out.
    """
    columns, values, width = features
    slopes = np.zeros(width + 1)
    positive_share = labels.mean() if len(labels) else 0
    if positive_share in (0, 1):
        return slopes
    if start is None:
        slopes[-1] = np.log(positive_share / (1 - positive_share))
    else:
        slopes[: len(start) - 1] = start[:-1]
        slopes[-1] = start[-1]
    # A constant feature repeats the intercept, and any penalty holds its slope at 0. The intercept has no penalty.
    variances = _variances(columns, values, width)
    penalty = np.append(np.where(variances > 0, variances / inverse_penalty, 1), 0)
    best_loss = np.inf
    decrement = 0.0  # While this is 0, the next step computes a new Hessian.
    step = np.zeros(width + 1)
    cholesky_factor = np.eye(width + 1)
    for _ in range(_MOST_STEPS):
        loss, gradient, curvatures = _loss_and_derivatives(columns, values, labels, slopes)
        loss += penalty @ slopes**2 / 2
        if not loss < best_loss:  # The last step went too far, or gave NaN, so half of it is taken back.
            step = step / 2
            slopes += step
            decrement = 0.0
            continue
        gradient += penalty * slopes
        step = dpotrs(cholesky_factor, gradient, lower=True)[0]
        if gradient @ step >= _REUSE_HESSIAN_BELOW * decrement:
            hessian = _hessian(columns, values, curvatures, width + 1) + np.diag(penalty + _RIDGE)
            cholesky_factor = np.linalg.cholesky(hessian)
            step = dpotrs(cholesky_factor, gradient, lower=True)[0]
        best_loss = loss
        decrement = gradient @ step
        slopes -= step
        if decrement < _TOLERANCE:
            break
    return slopes
