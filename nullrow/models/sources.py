"""The models of a run under their names in the report, and their untrained twins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from nullrow.core.study import Record, Scores
from nullrow.errors import InputError
from nullrow.kinds.ranking import control_name, free_name
from nullrow.models.checkpoint import ModelOptions
from nullrow.models.loading import load_backend
from nullrow.models.scoring import LanguageModel
from nullrow.tasks.spec import Task


@dataclass(frozen=True)
class Entrant:
    name: str
    model: LanguageModel
    control_for: str | None = None

    def declared(self, scorer: Scores) -> Scores:
        if self.control_for is None:
            return scorer
        description = f"the architecture of {self.control_for} with seeded random weights, scored in the same way"
        return replace(
            scorer, role="control", control_for=self.control_for, description=description, title="its untrained copy"
        )


def enter(given: Sequence[Any], options: ModelOptions, task: Task) -> list[Entrant]:
    backends = [load_backend(each, options) for each in given]
    names = [free_name(backend.name, task) for backend in backends]
    for name in (name for name in names if names.count(name) > 1):
        raise InputError(f"Two models are named {name}. Give each adapter its own `name`.")
    return [Entrant(name, LanguageModel(backend)) for name, backend in zip(names, backends, strict=True)]


def untrained_controls(entrants: list[Entrant], seed: int, not_run: list[Record]) -> list[Entrant]:
    """Those that cannot be made are added to `not_run`."""
    names, controls = [each.name for each in entrants], []
    if not entrants:
        not_run.append({"name": "untrained", "reason": "Without a model there are no weights to redraw."})
    for each in entrants:
        name = control_name("untrained", each.name, names)
        if redrawn := each.model.untrained(seed):
            controls.append(Entrant(name, redrawn, each.name))
        else:
            not_run.append({"name": name, "reason": f"{each.name} offers no weights to redraw."})
    return controls
