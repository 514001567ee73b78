"""What users say about their own scores: which way they point, and whether they predict the label itself."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nullrow.core.scores import Scores
from nullrow.core.settings import metric_named
from nullrow.core.study import Part, Record
from nullrow.errors import InputError, suggest
from nullrow.io.grids import comparable_header
from nullrow.scores.naming import unreserved
from nullrow.scores.source import ScoreSource
from nullrow.tasks.spec import Task
from nullrow.tasks.task_input import TaskInput


@dataclass(frozen=True)
class ScoreDeclarations:
    """Each has the meaning of the option of the same name."""

    lower_is_better: bool | Sequence[str] = ()
    """The names of such scorers, or True for all of the user's models."""
    label_scale: bool | None = None
    out_of_fold: bool = False
    primary: str | None = None


def declared(
    sources: Sequence[ScoreSource], declarations: ScoreDeclarations, control_names: Collection[str]
) -> list[ScoreSource]:
    """Return the sources with the declarations applied, and under names that no control has."""
    names = [unreserved(source.name, control_names) for source in sources]
    asked = declarations.lower_is_better
    asked_names = [] if isinstance(asked, bool) else asked
    spellings = [
        {comparable_header(source.name), comparable_header(name)} for source, name in zip(sources, names, strict=True)
    ]
    for name in asked_names:
        if not any(comparable_header(name) in each for each in spellings):
            raise InputError(f"--lower-is-better names {name!r}, which is no scorer. {suggest(name, names)}")
    result: list[ScoreSource] = []
    for source, name, spelt in zip(sources, names, spellings, strict=True):
        is_own_model = source.provenance.origin == "user" and source.role == "model"
        is_lower_better = (asked is True and is_own_model) or not spelt.isdisjoint(map(comparable_header, asked_names))
        source.name = name
        own = replace(
            declarations, lower_is_better=is_lower_better, out_of_fold=declarations.out_of_fold and is_own_model
        )
        result.append(_DeclaredSource(source, own))
    return result


class _DeclaredSource(ScoreSource):
    """A source, with what was declared about it alone."""

    def __init__(self, source: ScoreSource, declarations: ScoreDeclarations) -> None:
        self.name, self.role, self.provenance = source.name, source.role, source.provenance
        self.files, self.notes = source.files, source.notes
        self._source = source
        self._declarations = declarations
        self._on_label_scale: bool | None = None

    def score(self, task_input: TaskInput) -> Scores:
        found = self._source.scores(task_input)
        if self._declarations.lower_is_better:
            found = replace(found, lower_is_better=True, description=f"{found.description}, declared lower-is-better")
        if self._declarations.out_of_fold:
            description = f"{found.description}, declared out of fold"
            found = replace(found, fold=task_input.codes("fold"), description=description)
        if self._on_label_scale is None:  # The first config decides for all.
            self._on_label_scale = not found.lower_is_better and self._is_on_label_scale(found, task_input)
        return replace(found, on_label_scale=self._on_label_scale)

    def _is_on_label_scale(self, found: Scores, task_input: TaskInput) -> bool:
        """Unless the user said, scores predict the label if their median lies among the training labels."""
        if self._declarations.label_scale is not None:
            return self._declarations.label_scale
        if found.on_label_scale or metric_named(self._declarations.primary or task_input.spec.primary_metric).is_error:
            return True
        if not task_input.is_supervised or not found.scored.any():
            return False
        labels = task_input.target[task_input.train]
        return bool(labels.min() <= np.nanmedian(found.scores) <= labels.max())

    def unknown_ids(self, task: Task, parts: list[Part]) -> Record | None:
        return self._source.unknown_ids(task, parts)
