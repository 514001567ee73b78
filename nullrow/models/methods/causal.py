"""The log-likelihood of a whole sequence, read from left to right. A variant's is taken relative to its wild type's."""

import numpy as np

from nullrow.models.language_model import LanguageModel
from nullrow.models.likelihood import Scored, causal_ratios, log_likelihoods
from nullrow.models.method import SCORING_METHODS, ZeroShotMethod
from nullrow.tasks.task_input import TaskInput


class CausalLikelihood(ZeroShotMethod):
    """It scores with a causal language model, or with the method `score` of a user's own model."""

    name = "causal"

    def describe(self, model: LanguageModel) -> str:
        return model.backend.causal_method

    def plausibility(self, model: LanguageModel, task_input: TaskInput, rows: np.ndarray) -> Scored:
        runner = model.runner("causal")
        reader = model.backend.reader(task_input.molecule)
        if task_input.has_wild_type:
            return causal_ratios(runner, reader, task_input.substitutions.take(rows))
        return log_likelihoods(runner, reader, task_input.sequences.take(rows))


SCORING_METHODS.register(CausalLikelihood())
