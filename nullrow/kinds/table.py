"""Tasks that are a table of labels, with nothing that a model could read. They take files of scores."""

from nullrow.errors import InputError
from nullrow.kinds.base import register_kind
from nullrow.kinds.ranking import RankingKind
from nullrow.models.checks import Abilities
from nullrow.models.language_model import LanguageModel
from nullrow.models.method import ScoringMethod
from nullrow.tasks.spec import Columns, TaskSpec
from nullrow.tasks.task_input import TaskInput


class TableKind(RankingKind):
    """An item is one row."""

    name = "table"
    columns = Columns(needs_molecule=False)

    def scoring_method(self, model: LanguageModel, task_input: TaskInput) -> ScoringMethod:
        raise InputError(
            f"{task_input.spec.name} has no sequences for a model to read. Build it with --sequence or --wild-type."
        )

    def takes_models(self, spec: TaskSpec) -> bool:
        return False

    def model_fit(self, spec: TaskSpec, abilities: Abilities) -> tuple[bool, str]:
        return False, "it has no sequences, and takes files of scores"


register_kind(TableKind())
