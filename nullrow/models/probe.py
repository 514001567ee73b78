"""Ridge or logistic regression on frozen embeddings. The layer and the penalty are chosen on held-out training data."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from nullrow.controls.fitting import Predict, predictor
from nullrow.errors import InputError
from nullrow.progress import tracked
from nullrow.tasks.task_input import TaskInput

Features = Callable[[np.ndarray, int], np.ndarray]
"""The feature rows of some items, at one of the kept layers."""

RIDGE_PENALTIES = tuple(10.0**power for power in range(6, -3, -1))
LOGISTIC_PENALTIES = tuple(10.0**power for power in range(5, -1, -1))
_BLOCK = 4096


class Choice(NamedTuple):
    layer: int
    penalty: float
    training_rows: int


def _blocks(rows: np.ndarray) -> list[np.ndarray]:
    return np.split(rows, range(_BLOCK, len(rows), _BLOCK))


def _fit(
    features: Features, layer: int, rows: np.ndarray, task_input: TaskInput, penalties: Sequence[float]
) -> Iterator[Predict]:
    """One predictor a penalty, on standardised features. Ridge streams, so its memory does not grow with the rows."""
    sums = [features(block, layer).sum(axis=0, dtype=np.float64) for block in _blocks(rows)]
    centre = np.sum(sums, axis=0) / len(rows)
    mean = task_input.target[rows].mean()
    gram, moments = np.zeros((len(centre), len(centre))), np.zeros(len(centre))
    for block in _blocks(rows):
        centred = features(block, layer) - centre
        gram += centred.T @ centred
        moments += centred.T @ (task_input.target[block] - mean)
    spread = np.sqrt(np.diag(gram) / len(rows))
    # A dimension that varies only by rounding would be blown up into noise.
    scale = np.where(spread > 1e-7 * np.abs(centre), spread, np.inf)

    if task_input.is_binary:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        standard = np.empty((len(rows), len(centre)))
        for places in _blocks(np.arange(len(rows))):
            standard[places] = (features(rows[places], layer) - centre) / scale
        model = LogisticRegression(max_iter=300, warm_start=True)
        for penalty in penalties:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)  # The held-out loss judges whatever it reaches.
                model.set_params(C=1 / penalty).fit(standard, task_input.target[rows])
            slopes = model.coef_[0] / scale
            yield predictor(slopes, model.intercept_[0] - slopes @ centre, is_binary=True)
    else:
        with threadpool_limits(1):  # Its threads spin on each other, which is very slow on a busy machine.
            strengths, directions = np.linalg.eigh(gram / np.outer(scale, scale))
        for penalty in penalties:
            slopes = directions @ (directions.T @ (moments / scale) / (strengths + penalty)) / scale
            yield predictor(slopes, mean - slopes @ centre, is_binary=False)


def _predict(predictors: Sequence[Predict], features: Features, layer: int, rows: np.ndarray) -> np.ndarray:
    blocks = (features(block, layer) for block in _blocks(rows))
    return np.concatenate([[predict(block) for predict in predictors] for block in blocks], axis=1)


def _loss(predictions: np.ndarray, target: np.ndarray, *, is_binary: bool) -> np.ndarray:
    if is_binary:
        return -np.log(np.where(target == 1, predictions, 1 - predictions).clip(1e-15)).mean(axis=1)
    return ((predictions - target) ** 2).mean(axis=1)


def probe(task_input: TaskInput, features: Features, n_layers: int, usable: np.ndarray) -> tuple[np.ndarray, Choice]:
    """Scores for the held-out and the test rows that are `usable`."""
    fit, held_out, train, test = (
        rows[usable[rows]] for rows in (*task_input.tuning, task_input.train, task_input.test)
    )
    if len(fit) < 2 or not len(held_out) or not np.ptp(task_input.target[fit]):
        raise InputError(
            f"A probe needs varying labels to fit on, and rows to tune on; {task_input.spec.name} gives "
            f"{len(fit):,} and {len(held_out):,} that the model can read. Add training rows."
        )
    penalties = LOGISTIC_PENALTIES if task_input.is_binary else RIDGE_PENALTIES
    trials = []
    for layer in tracked(range(n_layers), "Fitting probes"):
        predictors = list(_fit(features, layer, fit, task_input, penalties))
        predictions = _predict(predictors, features, layer, held_out)
        losses = _loss(predictions, task_input.target[held_out], is_binary=task_input.is_binary)
        best = int(losses.argmin())
        trials.append((losses[best], Choice(layer, penalties[best], len(train)), predictors[best], predictions[best]))
    scores = np.full(len(task_input), np.nan)
    _, choice, predict, scores[held_out] = min(trials, key=lambda trial: trial[0])
    if len(fit) < len(train):
        [predict] = _fit(features, choice.layer, train, task_input, [choice.penalty])
    if len(test):
        scores[test] = _predict([predict], features, choice.layer, test)[0]
    return scores, choice
