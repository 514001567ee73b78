"""Controls for variants that may change splicing, from where they lie in their exon."""

import numpy as np

from nullrow.bio import letters
from nullrow.controls.control import CONTROLS, Control
from nullrow.controls.fitting import fitted_scores, fitter
from nullrow.errors import InputError
from nullrow.stats.hashing import text_bytes
from nullrow.tasks.task_input import TaskInput

_KMER_REACH = 10


def boundary_distance(task_input: TaskInput) -> np.ndarray:
    """Score a variant by how near it lies to an end of its exon."""
    return -task_input.feature("boundary_distance")


def kmer_position(task_input: TaskInput) -> np.ndarray:
    """Fit boosted trees on a variant's place in its exon, its two bases, and the 3-mers around it."""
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
    """Count each of the 64 3-mers within `_KMER_REACH` bases of each position."""
    data, bounds = text_bytes(sequences)
    code = np.full(256, -64)
    code[list(letters.NUCLEOTIDES.encode())] = range(4)
    at = (bounds[:-1] + positions)[:, None] + np.arange(-_KMER_REACH, _KMER_REACH + 1)
    inside = (at >= bounds[:-1, None]) & (at < bounds[1:, None])
    bases = np.where(inside, code[data[np.where(inside, at, 0)]], -64)
    kmers = 16 * bases[:, :-2] + 4 * bases[:, 1:-1] + bases[:, 2:]
    rows, columns = np.nonzero(kmers >= 0)
    return np.bincount(64 * rows + kmers[rows, columns], minlength=64 * len(at)).reshape(-1, 64)


CONTROLS.register(
    Control(
        "boundary_distance",
        boundary_distance,
        title="the distance to an exon boundary",
        description="minus the distance to the nearest exon boundary",
    )
)
CONTROLS.register(
    Control(
        "kmer_position",
        kmer_position,
        title="a model of position and 3-mers",
        description="boosted trees on exon position and the 3-mers around the variant",
        is_fitted=True,
    )
)
