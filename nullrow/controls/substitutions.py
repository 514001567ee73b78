"""Controls that judge a variant by its substitutions alone."""

import numpy as np

from nullrow.controls.control import CONTROLS, Control
from nullrow.tasks.task_input import TaskInput


def mutation_count(task_input: TaskInput) -> np.ndarray:
    """Score a variant by how few substitutions it has."""
    return _as_tolerance(task_input, -task_input.feature("mutations"))


def blosum62(task_input: TaskInput) -> np.ndarray:
    """Score a variant by how alike its old and new residues are."""
    from Bio.Align import substitution_matrices

    matrix, variants = substitution_matrices.load("BLOSUM62"), task_input.substitutions
    index = np.full(256, matrix.alphabet.index("X"))
    index[list(matrix.alphabet.encode())] = range(len(matrix.alphabet))
    return _as_tolerance(task_input, variants.sum(np.array(matrix)[index[variants.old], index[variants.new]]))


def _as_tolerance(task_input: TaskInput, scores: np.ndarray) -> np.ndarray:
    """A high score means that a change is tolerated, so it is negated where a high label means damage."""
    return -scores if task_input.spec.higher_label_is_damage else scores


CONTROLS.register(
    Control(
        "mutation_count",
        mutation_count,
        title="counting mutations",
        description="the number of substitutions, with fewer taken as less harmful",
        follows_column="mutations",
    )
)
CONTROLS.register(
    Control(
        "blosum62",
        blosum62,
        title="BLOSUM62",
        description="the substitutions' summed BLOSUM62, with higher taken as less harmful",
    )
)
