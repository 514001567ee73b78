"""A model as a source of scores, and its untrained copy as a control."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from nullrow.core.scores import Provenance, Scores, own_control_name
from nullrow.core.study import Record
from nullrow.io.hub import NOT_STATED
from nullrow.models.backend import Backend
from nullrow.models.language_model import LanguageModel
from nullrow.models.method import ScoringMethod
from nullrow.scores.source import ScoreSource
from nullrow.tasks.task_input import TaskInput

ChooseMethod = Callable[[LanguageModel, TaskInput], ScoringMethod]


class ModelSource(ScoreSource):
    """A model under its name in the report. The task's kind chooses the method that scores it."""

    def __init__(
        self, name: str, backend: Backend, choose_method: ChooseMethod, control_for: str | None = None
    ) -> None:
        self.name = name
        self.role = "control" if control_for else "model"
        licence = "" if backend.licence == NOT_STATED else backend.licence
        self.provenance = Provenance("model", backend.name, licence, setting="zero-shot")
        self.model = LanguageModel(backend)
        self.control_for = control_for
        """The name of the model that this one is an untrained copy of."""
        self._choose_method = choose_method

    def score(self, task_input: TaskInput) -> Scores:
        method = self._choose_method(self.model, task_input)
        self.provenance = replace(self.provenance, setting=method.setting)
        self.model.details["strategy"] = method.name
        return self.as_own(method.score(self.model, task_input))

    def as_own(self, found: Scores) -> Scores:
        """Return scores that were computed from this model, with its name, role and provenance."""
        found = replace(found, name=self.name, role=self.role, provenance=self.provenance)
        if self.control_for is None:
            return found
        return replace(
            found,
            control_for=self.control_for,
            control_type="untrained",
            title="its untrained copy",
            description="its model's architecture with seeded random weights, scored in the same way",
        )

    def untrained(self, name: str, seed: int) -> "ModelSource | None":
        """Return the same architecture with random weights, or None if the model has no weights to redraw."""
        backend = self.model.backend.untrained(seed)
        return None if backend is None else ModelSource(name, backend, self._choose_method, control_for=self.name)

    def receipt(self) -> Record:
        """Return this model's entry in the report's receipt."""
        return {"scorer": self.name, **self.model.receipt()}


def untrained_controls(models: Sequence[ModelSource], seed: int) -> tuple[list[ModelSource], dict[str, str]]:
    """Return each model's untrained copy, and the reason for each one that cannot be made."""
    if not models:
        return [], {"untrained": "Without a model there are no weights to redraw."}
    controls, not_run = [], {}
    for model in models:
        name = own_control_name("untrained", model.name, is_only_model=len(models) == 1)
        if control := model.untrained(name, seed):
            controls.append(control)
        else:
            not_run[name] = f"{model.name} offers no weights to redraw."
    return controls, not_run
