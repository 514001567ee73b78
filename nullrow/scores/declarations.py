"""What users say about their own scores: which way they point, and whether they predict the label itself."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nullrow.core.study import Scores, metric_named
from nullrow.errors import InputError, suggest
from nullrow.io.grids import fold
from nullrow.tasks.task_input import TaskInput


@dataclass
class ScoreDeclarations:
    names: Sequence[str]
    lower_is_better: Sequence[str]
    label_scale: bool | None
    primary: str | None
    out_of_fold: Sequence[str] = ()
    _on_scale: dict[str, bool] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in self.lower_is_better:
            if not any(_is_named(scorer, name) for scorer in self.names):
                raise InputError(f"--lower-is-better names {name!r}, which is no scorer. {suggest(name, self.names)}")

    def apply(self, scorer: Scores, task_input: TaskInput) -> Scores:
        lower = any(_is_named(scorer.name, name) for name in self.lower_is_better)
        # The first config decides, since a scorer is declared once for all.
        on_scale = self._on_scale.setdefault(scorer.name, not lower and self._is_on_scale(scorer, task_input))
        description = scorer.description + (", declared lower-is-better" if lower else "")
        if scorer.name in self.out_of_fold:
            if task_input.spec.kind != "pairs":
                raise InputError(f"{task_input.spec.name} has no folds. Drop --oof.")
            scorer, description = replace(scorer, fold=task_input.codes("fold")), f"{description}, declared out of fold"
        return replace(scorer, lower_is_better=lower, on_label_scale=on_scale, description=description)

    def _is_on_scale(self, scorer: Scores, task_input: TaskInput) -> bool:
        if self.label_scale is not None:
            return self.label_scale
        if metric_named(self.primary or task_input.spec.primary_metric).is_error:
            return True
        if not task_input.is_supervised or not scorer.scored.any():
            return False
        labels = task_input.target[task_input.train]
        return bool(labels.min() <= np.nanmedian(scorer.scores) <= labels.max())


def _is_named(scorer: str, name: str) -> bool:
    return fold(name) in (fold(scorer), fold(scorer.removesuffix(" (given)")))
