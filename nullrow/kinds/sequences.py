"""Tasks in which each item is a whole sequence with a measured label."""

from nullrow.controls.control import Control, has_fitted_controls
from nullrow.controls.lengths import LENGTH_CONTROLS, length_controls
from nullrow.kinds.base import register_kind
from nullrow.kinds.ranking import RankingKind
from nullrow.models.checks import Abilities
from nullrow.tasks.spec import Columns, TaskSpec
from nullrow.tasks.task_input import TaskInput


class SequenceKind(RankingKind):
    """With training rows, a model is probed. Without any, it gives each sequence's likelihood."""

    name = "sequences"
    columns = Columns(required=("sequence",))

    def controls(self, task_input: TaskInput) -> list[Control]:
        return [*super().controls(task_input), *length_controls(task_input)]

    def control_names(self, spec: TaskSpec) -> list[str]:
        return [*super().control_names(spec), *(control.name for control in LENGTH_CONTROLS)]

    def model_fit(self, spec: TaskSpec, abilities: Abilities) -> tuple[bool, str]:
        if has_fitted_controls(spec):
            return (True, "by a probe") if abilities.serves("probe") else (False, "it gives no embeddings")
        if abilities.serves(abilities.zero_shot):
            return True, f"zero-shot, {abilities.zero_shot}"
        return False, "it gives no zero-shot scores"


register_kind(SequenceKind())
