"""The one interface through which scores reach a study."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from nullrow.core.scores import Provenance, Role, Scores
from nullrow.core.study import Part, Record
from nullrow.errors import InputError, counted
from nullrow.tasks.spec import Task
from nullrow.tasks.task_input import TaskInput


class ScoreSource(ABC):
    """Anything that gives scores for a task's items: a model, a file, published scores or a control."""

    name: str
    role: Role = "model"
    provenance: Provenance = Provenance("user")
    files: Sequence[Path] = ()
    """The files that were read. The report's receipt records their hashes."""
    notes: Sequence[str] = ()
    """Sentences for the report, such as on rows of a file that were left out."""

    @abstractmethod
    def score(self, task_input: TaskInput) -> Scores:
        """Return a score for each row of one config, or NaN. Only the rows in `task_input.rows_to_score` are read."""

    def scores(self, task_input: TaskInput) -> Scores:
        """Return what `score` gives, under this source's name, role and provenance."""
        found = self.score(task_input)
        if found.scores.shape != (len(task_input),):
            raise InputError(
                f"{self.name} gave scores of the shape {found.scores.shape} for {counted(len(task_input), 'row')}. "
                "Return one number for each row, and NaN where there is none."
            )
        if np.isinf(found.scores).any():
            raise InputError(f"{self.name} gave an infinite score. Return NaN for a row that has no score.")
        values = found.scores.astype(np.float64, copy=False)
        return replace(found, name=self.name, scores=values, role=self.role, provenance=self.provenance)

    def unknown_ids(self, task: Task, parts: list[Part]) -> Record | None:
        """Once every config is scored, return the ids that this source has and the task lacks, if there are any."""
        return None
