"""A scoring method turns a model's outputs into one score for each item."""

from abc import ABC, abstractmethod
from typing import Literal

import numpy as np
import pandas as pd

from nullrow.core.registry import Registry
from nullrow.core.scores import Scores
from nullrow.models.language_model import LanguageModel
from nullrow.models.likelihood import Scored
from nullrow.tasks.task_input import TaskInput


class ScoringMethod(ABC):
    """One value of `--strategy`, once it is registered in `SCORING_METHODS`."""

    name: str
    setting: Literal["zero-shot", "supervised"] = "zero-shot"

    @abstractmethod
    def score(self, model: LanguageModel, task_input: TaskInput) -> Scores:
        """Return a score for each row of one config, or NaN. The model's name is filled in afterwards."""


class ZeroShotMethod(ScoringMethod):
    """A method that says how plausible the model finds each item, and needs no labels."""

    description: str
    """How the methods paragraph names it, after "zero-shot, by"."""

    @abstractmethod
    def plausibility(self, model: LanguageModel, task_input: TaskInput, rows: np.ndarray) -> Scored:
        """Return a number for each of these rows, and an array with the reason for each that is NaN."""

    def describe(self, model: LanguageModel) -> str:
        """Return the description. Override this where it depends on the model."""
        return self.description

    def score(self, model: LanguageModel, task_input: TaskInput) -> Scores:
        rows = task_input.rows_to_score
        scores = np.full(len(task_input), np.nan)
        reasons = np.full(len(task_input), None, object)
        scores[rows], reasons[rows] = self.plausibility(model, task_input, rows)
        description = f"zero-shot, by {self.describe(model)}"
        if task_input.spec.higher_label_is_damage:
            scores = -scores
            description += ", negated because a high label means damage"
        return finite_scores(scores, reasons, description)


def finite_scores(scores: np.ndarray, reasons: np.ndarray, description: str) -> Scores:
    """Return a model's scores. One that is not finite, and has no reason yet, counts as unscored."""
    is_broken = ~np.isfinite(scores) & ~reasons.astype(bool)
    scores[is_broken] = np.nan
    reasons[is_broken] = "the model's output is not finite"
    return Scores("", scores, reasons=pd.Categorical(reasons), description=description)


SCORING_METHODS: Registry[ScoringMethod] = Registry("strategy", "nullrow.models.methods")
