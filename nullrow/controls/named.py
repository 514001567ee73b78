"""The controls that a task's spec can name."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nullrow.bio import letters
from nullrow.controls.fitting import Fit, fitted_scores, fitter
from nullrow.core.study import Scores
from nullrow.errors import InputError, suggest
from nullrow.stats.hashing import text_bytes
from nullrow.tasks.task_input import TaskInput

_KMER_REACH = 10


def mutation_count(task_input: TaskInput) -> np.ndarray:
    return _as_tolerance(task_input, -task_input.feature("mutations"))


def blosum62(task_input: TaskInput) -> np.ndarray:
    from Bio.Align import substitution_matrices

    matrix, variants = substitution_matrices.load("BLOSUM62"), task_input.substitutions
    index = np.full(256, matrix.alphabet.index("X"))
    index[list(matrix.alphabet.encode())] = range(len(matrix.alphabet))
    return _as_tolerance(task_input, variants.sum(np.array(matrix)[index[variants.old], index[variants.new]]))


def _as_tolerance(task_input: TaskInput, scores: np.ndarray) -> np.ndarray:
    return -scores if task_input.spec.higher_label_is_damage else scores


def boundary_distance(task_input: TaskInput) -> np.ndarray:
    return -task_input.feature("boundary_distance")


def _small_model(task_input: TaskInput) -> Fit:
    from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV

    if task_input.is_binary:
        return fitter(LogisticRegression(max_iter=1000), is_binary=True)
    ridge = Ridge(alpha=10) if task_input.spec.molecule == "protein" else RidgeCV(alphas=[0.001, 0.01, 0.1, 1, 10])
    return fitter(ridge, is_binary=False)


def _shares(task_input: TaskInput) -> np.ndarray:
    assert task_input.spec.molecule
    counts = letters.letter_counts(task_input.sequences, letters.alphabet(task_input.spec.molecule))
    sizes = counts.sum(axis=1, keepdims=True)
    shares = counts / np.maximum(sizes, 1)
    return shares[:, :-1] if task_input.spec.molecule == "protein" else np.hstack([np.log1p(sizes), shares])


def composition(task_input: TaskInput) -> np.ndarray:
    return fitted_scores(task_input, _shares(task_input), _small_model(task_input))


def tuned_composition(task_input: TaskInput) -> np.ndarray:
    """A fixed penalty on unscaled shares hardly fits, so a model that knew only composition would beat it."""
    from sklearn.linear_model import LogisticRegression, RidgeCV

    shares = _shares(task_input)
    known = shares[task_input.train]
    standard = (shares - known.mean(axis=0)) / np.where(np.ptp(known, axis=0) > 1e-12, known.std(axis=0), np.inf)
    estimator = LogisticRegression(max_iter=1000) if task_input.is_binary else RidgeCV(alphas=np.logspace(-3, 5, 17))
    return fitted_scores(task_input, standard, fitter(estimator, is_binary=task_input.is_binary))


def gc(task_input: TaskInput) -> np.ndarray:
    return fitted_scores(task_input, letters.gc_share(task_input.sequences)[:, None], _small_model(task_input))


def length(task_input: TaskInput) -> np.ndarray:
    return fitted_scores(task_input, np.log1p(letters.lengths(task_input.sequences))[:, None], _small_model(task_input))


def nearest_neighbour(task_input: TaskInput) -> np.ndarray:
    (_, query, target), query_of_row = task_input.neighbours
    sequence = task_input.collection.index[task_input.train]
    totals, counts = np.bincount(sequence, task_input.target[task_input.train]), np.bincount(sequence)
    scores = np.full(len(task_input), np.nan)
    scores[task_input.test] = (np.bincount(query, totals[target]) / np.bincount(query, counts[target]))[query_of_row]
    return scores


def kmer_position(task_input: TaskInput) -> np.ndarray:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    variants = task_input.substitutions
    if (variants.counts != 1).any():
        raise InputError("kmer_position needs exactly one substitution an item. Remove it from the task's controls.")
    from_start, from_end = task_input.feature("from_exon_start"), task_input.feature("from_exon_end")
    before, after = (
        _kmers_near(texts, variants.positions) for texts in (variants.reference_sequences(), task_input.sequences)
    )
    bases = np.frombuffer(letters.NUCLEOTIDES.encode(), np.uint8)
    places = [from_start, from_end, from_start - from_end, np.minimum(np.abs(from_start), np.abs(from_end))]
    features = np.column_stack(
        [*places, variants.old[:, None] == bases, variants.new[:, None] == bases, after, after - before]
    )
    trees = HistGradientBoostingClassifier if task_input.is_binary else HistGradientBoostingRegressor
    estimator = trees(learning_rate=0.05, max_iter=200, l2_regularization=1.0, early_stopping=False, random_state=0)
    return fitted_scores(task_input, features, fitter(estimator, is_binary=task_input.is_binary))


def _kmers_near(sequences: object, positions: np.ndarray) -> np.ndarray:
    """Counts of the 64 3-mers within reach of each position."""
    data, bounds = text_bytes(sequences)
    code = np.full(256, -64)
    code[list(letters.NUCLEOTIDES.encode())] = range(4)
    at = (bounds[:-1] + positions)[:, None] + np.arange(-_KMER_REACH, _KMER_REACH + 1)
    inside = (at >= bounds[:-1, None]) & (at < bounds[1:, None])
    bases = np.where(inside, code[data[np.where(inside, at, 0)]], -64)
    kmers = 16 * bases[:, :-2] + 4 * bases[:, 1:-1] + bases[:, 2:]
    rows, columns = np.nonzero(kmers >= 0)
    return np.bincount(64 * rows + kmers[rows, columns], minlength=64 * len(at)).reshape(-1, 64)


@dataclass(frozen=True)
class Control:
    score: Callable[[TaskInput], np.ndarray]
    title: str
    """How a sentence names it, after "beats"."""
    description: str
    is_fitted: bool = False
    adds_to: str | None = None
    follows_column: str | None = None


CONTROLS = {
    control.score.__name__: control
    for control in (
        Control(
            mutation_count,
            "counting mutations",
            "the number of substitutions, with fewer taken as less harmful",
            follows_column="mutations",
        ),
        Control(blosum62, "BLOSUM62", "the substitutions' summed BLOSUM62, with higher taken as less harmful"),
        Control(
            boundary_distance, "the distance to an exon boundary", "minus the distance to the nearest exon boundary"
        ),
        Control(length, "length alone", "a linear model of log length", is_fitted=True, follows_column="length"),
        Control(gc, "GC content alone", "a linear model of the GC share", is_fitted=True),
        Control(
            composition, "letter composition", "a linear model of the letters' shares", is_fitted=True, adds_to="gc"
        ),
        Control(
            tuned_composition,
            "tuned letter composition",
            "the same on standardised shares, so that the penalty does not flatten it",
            is_fitted=True,
        ),
        Control(
            nearest_neighbour,
            "copying the nearest training label",
            "the label of the most similar training sequence, ties averaged",
            is_fitted=True,
        ),
        Control(
            kmer_position,
            "a model of position and 3-mers",
            "boosted trees on exon position and the 3-mers around the variant",
            is_fitted=True,
        ),
    )
}


def task_controls(task_input: TaskInput) -> list[Scores]:
    """Those of the spec's controls that this config allows: fitted ones need training rows."""
    scorers = []
    for name in task_input.spec.controls:
        if name not in CONTROLS:
            raise InputError(
                f"The task {task_input.spec.name} names an unknown control {name!r}. {suggest(name, CONTROLS)}"
            )
        control = CONTROLS[name]
        if task_input.is_supervised or not control.is_fitted:
            scorers.append(
                Scores(
                    name,
                    control.score(task_input),
                    "control",
                    description=control.description,
                    title=control.title,
                    follows_column=control.follows_column,
                    on_label_scale=control.is_fitted,
                    adds_to=control.adds_to if control.adds_to in task_input.spec.controls else None,
                )
            )
    return scorers
