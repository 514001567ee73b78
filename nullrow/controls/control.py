"""A control is a scorer that lacks the model's knowledge. A model counts as good only if it beats its controls."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nullrow.bio.letters import Molecule
from nullrow.core.registry import Registry
from nullrow.core.scores import Provenance, Scores
from nullrow.errors import InputError, suggest
from nullrow.scores.source import ScoreSource
from nullrow.tasks.spec import TaskSpec
from nullrow.tasks.task_input import TaskInput


@dataclass
class Control(ScoreSource):
    """A control that a task can name in its `task.yaml`, once it is registered in `CONTROLS`."""

    name: str
    function: Callable[[TaskInput], np.ndarray]
    """Returns one number for each row. A higher number stands for a higher label, and NaN for no score."""
    title: str
    """How a sentence names the control, after "beats"."""
    description: str
    """What it is, for the methods paragraph."""
    is_fitted: bool = False
    """Whether it learns to predict the label from training rows. A config without any leaves it out."""
    adds_to: str | None = None
    """A simpler control, whose inputs this one has too. The report says what the further inputs add."""
    follows_column: str | None = None
    """The column whose value alone fixes the score."""
    molecule: Molecule | None = None
    """The only molecule that it has a meaning for, if there is one. A task of another is refused."""

    def __post_init__(self) -> None:
        self.role = "control"
        self.provenance = Provenance("built_in")

    def score(self, task_input: TaskInput) -> Scores:
        return Scores(
            self.name,
            np.asarray(self.function(task_input)),
            description=self.description,
            title=self.title,
            follows_column=self.follows_column,
            on_label_scale=self.is_fitted,
            adds_to=self.adds_to if self.adds_to in task_input.spec.controls else None,
        )


CONTROLS: Registry[Control] = Registry("control", "nullrow.controls")


def task_controls(task_input: TaskInput) -> list[Control]:
    """Return those of the task's controls that this config allows. The fitted ones need training rows."""
    known = CONTROLS.all()
    for name in task_input.spec.controls:
        if name not in known:
            raise InputError(
                f"The task {task_input.spec.name} names an unknown control {name!r}. {suggest(name, known)}"
            )
        if known[name].molecule not in (None, task_input.spec.molecule):
            raise InputError(
                f"The control {name} is for {known[name].molecule}, and the task {task_input.spec.name} is not. Remove "
                "it from the task's controls."
            )
    controls = [known[name] for name in task_input.spec.controls]
    return [control for control in controls if task_input.is_supervised or not control.is_fitted]


def has_fitted_controls(spec: TaskSpec) -> bool:
    """Return whether a task names a control that needs training rows, which means that some config has them."""
    return any(CONTROLS.named(name).is_fitted for name in spec.controls)
