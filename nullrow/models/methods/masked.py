"""Masked marginals: mask each mutated position, and compare the new residue's probability with the wild type's."""

import numpy as np

from nullrow.errors import InputError
from nullrow.models.language_model import LanguageModel
from nullrow.models.likelihood import Scored, masked_marginals
from nullrow.models.method import SCORING_METHODS, ZeroShotMethod
from nullrow.tasks.task_input import TaskInput


class MaskedMarginals(ZeroShotMethod):
    """It scores variants with a masked language model, such as ESM-2."""

    name = "masked"
    description = "masked marginals"

    def plausibility(self, model: LanguageModel, task_input: TaskInput, rows: np.ndarray) -> Scored:
        if not task_input.has_wild_type:
            raise InputError(
                f"Masked scoring needs variants of a wild type, and {task_input.spec.name} has whole sequences. Probe "
                "the model on a task with training rows, or build the task with --wild-type."
            )
        runner = model.runner("masked")
        return masked_marginals(runner, model.backend.reader(task_input.molecule), task_input.substitutions.take(rows))


SCORING_METHODS.register(MaskedMarginals())
