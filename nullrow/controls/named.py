"""The controls that a task's spec can name."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nullrow.analysis.study import Scorer
from nullrow.controls.fitting import Fit, fitted_scores, fitter
from nullrow.errors import InputError, suggest
from nullrow.sequences import letters
from nullrow.stats.hashing import text_bytes
from nullrow.tasks.problem import Problem

_KMER_REACH = 10


def mutation_count(problem: Problem) -> np.ndarray:
    return _as_tolerance(problem, -problem.feature("mutations"))


def blosum62(problem: Problem) -> np.ndarray:
    from Bio.Align import substitution_matrices

    matrix, variants = substitution_matrices.load("BLOSUM62"), problem.substitutions
    index = np.full(256, matrix.alphabet.index("X"))
    index[list(matrix.alphabet.encode())] = range(len(matrix.alphabet))
    return _as_tolerance(problem, variants.sum(np.array(matrix)[index[variants.old], index[variants.new]]))


def _as_tolerance(problem: Problem, scores: np.ndarray) -> np.ndarray:
    return -scores if problem.spec.higher_label_is_damage else scores


def boundary_distance(problem: Problem) -> np.ndarray:
    return -problem.feature("boundary_distance")


def _small_model(problem: Problem) -> Fit:
    from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV

    if problem.is_binary:
        return fitter(LogisticRegression(max_iter=1000), is_binary=True)
    ridge = Ridge(alpha=10) if problem.spec.molecule == "protein" else RidgeCV(alphas=[0.001, 0.01, 0.1, 1, 10])
    return fitter(ridge, is_binary=False)


def _shares(problem: Problem) -> np.ndarray:
    assert problem.spec.molecule
    counts = letters.letter_counts(problem.sequences, letters.alphabet(problem.spec.molecule))
    sizes = counts.sum(axis=1, keepdims=True)
    shares = counts / np.maximum(sizes, 1)
    return shares[:, :-1] if problem.spec.molecule == "protein" else np.hstack([np.log1p(sizes), shares])


def composition(problem: Problem) -> np.ndarray:
    return fitted_scores(problem, _shares(problem), _small_model(problem))


def tuned_composition(problem: Problem) -> np.ndarray:
    """A fixed penalty on unscaled shares hardly fits, so a model that knew only composition would beat it."""
    from sklearn.linear_model import LogisticRegression, RidgeCV

    shares = _shares(problem)
    known = shares[problem.train]
    standard = (shares - known.mean(axis=0)) / np.where(np.ptp(known, axis=0) > 1e-12, known.std(axis=0), np.inf)
    estimator = LogisticRegression(max_iter=1000) if problem.is_binary else RidgeCV(alphas=np.logspace(-3, 5, 17))
    return fitted_scores(problem, standard, fitter(estimator, is_binary=problem.is_binary))


def gc(problem: Problem) -> np.ndarray:
    return fitted_scores(problem, letters.gc_share(problem.sequences)[:, None], _small_model(problem))


def length(problem: Problem) -> np.ndarray:
    return fitted_scores(problem, np.log1p(letters.lengths(problem.sequences))[:, None], _small_model(problem))


def nearest_neighbour(problem: Problem) -> np.ndarray:
    (_, query, target), query_of_row = problem.neighbours
    sequence = problem.collection.index[problem.train]
    totals, counts = np.bincount(sequence, problem.target[problem.train]), np.bincount(sequence)
    scores = np.full(len(problem), np.nan)
    scores[problem.test] = (np.bincount(query, totals[target]) / np.bincount(query, counts[target]))[query_of_row]
    return scores


def kmer_position(problem: Problem) -> np.ndarray:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    variants = problem.substitutions
    if (variants.counts != 1).any():
        raise InputError("kmer_position needs exactly one substitution an item. Remove it from the task's controls.")
    from_start, from_end = problem.feature("from_exon_start"), problem.feature("from_exon_end")
    before, after = (
        _kmers_near(texts, variants.positions) for texts in (variants.reference_sequences(), problem.sequences)
    )
    bases = np.frombuffer(letters.NUCLEOTIDES.encode(), np.uint8)
    places = [from_start, from_end, from_start - from_end, np.minimum(np.abs(from_start), np.abs(from_end))]
    features = np.column_stack(
        [*places, variants.old[:, None] == bases, variants.new[:, None] == bases, after, after - before]
    )
    trees = HistGradientBoostingClassifier if problem.is_binary else HistGradientBoostingRegressor
    estimator = trees(learning_rate=0.05, max_iter=200, l2_regularization=1.0, early_stopping=False, random_state=0)
    return fitted_scores(problem, features, fitter(estimator, is_binary=problem.is_binary))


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
    score: Callable[[Problem], np.ndarray]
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


def task_controls(problem: Problem) -> list[Scorer]:
    """Those of the spec's controls that this config allows: fitted ones need training rows."""
    scorers = []
    for name in problem.spec.controls:
        if name not in CONTROLS:
            raise InputError(
                f"The task {problem.spec.name} names an unknown control {name!r}. {suggest(name, CONTROLS)}"
            )
        control = CONTROLS[name]
        if problem.is_supervised or not control.is_fitted:
            scorers.append(
                Scorer(
                    name,
                    control.score(problem),
                    "control",
                    description=control.description,
                    title=control.title,
                    follows_column=control.follows_column,
                    on_label_scale=control.is_fitted,
                    adds_to=control.adds_to if control.adds_to in problem.spec.controls else None,
                )
            )
    return scorers
