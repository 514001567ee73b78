"""Controls that learn the label from simple properties of the training sequences."""

import numpy as np

from nullrow.bio import letters
from nullrow.controls.control import CONTROLS, Control
from nullrow.controls.fitting import Fit, fitted_scores, fitter
from nullrow.tasks.task_input import TaskInput


def _small_model(task_input: TaskInput) -> Fit:
    """Return logistic regression for classes, and ridge regression for numbers."""
    from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV

    if task_input.is_binary:
        return fitter(LogisticRegression(max_iter=1000), is_binary=True)
    ridge = Ridge(alpha=10) if task_input.spec.molecule == "protein" else RidgeCV(alphas=[0.001, 0.01, 0.1, 1, 10])
    return fitter(ridge, is_binary=False)


def _shares(task_input: TaskInput) -> np.ndarray:
    """Return each letter's share of each sequence. DNA and RNA also get their log length."""
    assert task_input.spec.molecule
    counts = letters.letter_counts(task_input.sequences, letters.alphabet(task_input.spec.molecule))
    sizes = counts.sum(axis=1, keepdims=True)
    shares = counts / np.maximum(sizes, 1)
    return shares[:, :-1] if task_input.spec.molecule == "protein" else np.hstack([np.log1p(sizes), shares])


def length(task_input: TaskInput) -> np.ndarray:
    """Fit the label from the sequence's length."""
    return fitted_scores(task_input, np.log1p(letters.lengths(task_input.sequences))[:, None], _small_model(task_input))


def gc(task_input: TaskInput) -> np.ndarray:
    """Fit the label from the share of G and C."""
    return fitted_scores(task_input, letters.gc_share(task_input.sequences)[:, None], _small_model(task_input))


def composition(task_input: TaskInput) -> np.ndarray:
    """Fit the label from the share of each letter."""
    return fitted_scores(task_input, _shares(task_input), _small_model(task_input))


def tuned_composition(task_input: TaskInput) -> np.ndarray:
    """Fit the label from standardised shares.

    A fixed penalty on unscaled shares hardly fits, so a model that knew only composition would beat `composition`.
    """
    from sklearn.linear_model import LogisticRegression, RidgeCV

    shares = _shares(task_input)
    known = shares[task_input.train]
    standard = (shares - known.mean(axis=0)) / np.where(np.ptp(known, axis=0) > 1e-12, known.std(axis=0), np.inf)
    estimator = LogisticRegression(max_iter=1000) if task_input.is_binary else RidgeCV(alphas=np.logspace(-3, 5, 17))
    return fitted_scores(task_input, standard, fitter(estimator, is_binary=task_input.is_binary))


def nearest_neighbour(task_input: TaskInput) -> np.ndarray:
    """Give each test item the label of the most similar training sequence."""
    (_, query, target), query_of_row = task_input.neighbours
    sequence = task_input.collection.index[task_input.train]
    totals, counts = np.bincount(sequence, task_input.target[task_input.train]), np.bincount(sequence)
    scores = np.full(len(task_input), np.nan)
    scores[task_input.test] = (np.bincount(query, totals[target]) / np.bincount(query, counts[target]))[query_of_row]
    return scores


CONTROLS.register(
    Control(
        "length",
        length,
        title="length alone",
        description="a linear model of log length",
        is_fitted=True,
        follows_column="length",
    )
)
CONTROLS.register(
    Control("gc", gc, title="GC content alone", description="a linear model of the GC share", is_fitted=True)
)
CONTROLS.register(
    Control(
        "composition",
        composition,
        title="letter composition",
        description="a linear model of the letters' shares",
        is_fitted=True,
        adds_to="gc",
    )
)
CONTROLS.register(
    Control(
        "tuned_composition",
        tuned_composition,
        title="tuned letter composition",
        description="the same on standardised shares, so that the penalty does not flatten it",
        is_fitted=True,
    )
)
CONTROLS.register(
    Control(
        "nearest_neighbour",
        nearest_neighbour,
        title="copying the nearest training label",
        description="the label of the most similar training sequence, ties averaged",
        is_fitted=True,
    )
)
