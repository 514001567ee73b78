"""`TaskKind`: all that differs between kinds of task. No other code asks which kind a task has."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from nullrow.analysis.extension import AnalysisExtension
from nullrow.controls.universal import UNIVERSAL_CONTROLS
from nullrow.core.options import StudyOptions
from nullrow.core.registry import KINDS
from nullrow.core.study import Record, Study
from nullrow.errors import InputError, listing
from nullrow.models.checks import Abilities
from nullrow.models.language_model import LanguageModel
from nullrow.models.method import SCORING_METHODS, ScoringMethod
from nullrow.report.extension import ReportExtension
from nullrow.scores.source import ScoreSource
from nullrow.stats.metrics import METRICS, Metric
from nullrow.tasks.spec import Columns, Task, TaskSpec
from nullrow.tasks.task_input import TaskInput


@dataclass
class TaskStudies:
    """What a kind makes of a task and its sources of scores."""

    studies: list[Study]
    """One for each view. The first gives the headline."""
    not_run: dict[str, str] = field(default_factory=dict)
    """What was left out, each with the reason."""
    extras: Record = field(default_factory=dict)
    """Further keys of the report that cannot be recomputed from its items, such as generated sequences."""
    notes: list[str] = field(default_factory=list)


class TaskKind(AnalysisExtension, ReportExtension, ABC):
    """A kind of task, such as variants of a protein or pairs of genes.

    A kind declares its columns, options and metrics, and builds its studies. It adds findings through the methods of
    `AnalysisExtension`, and sections of the report through those of `ReportExtension`. Only `name` and `build_studies`
    have no default. A kind that compares one score for each item with a label can start from `RankingKind`.
    """

    name: str
    """What `task.yaml` says under `kind`."""
    columns: Columns = Columns()
    metrics: Sequence[Metric] = ()
    """The metrics that only this kind has."""
    options: Sequence[str] = ()
    """Those of `OPTIONS_OF_SOME_KINDS` that have a meaning for this kind."""
    built_in_models: Sequence[str] = ()
    """Names for `--model` that the kind itself can score, without a checkpoint."""
    extra_keys: Sequence[str] = ()
    """The keys of `TaskStudies.extras`. Each holds a list of records, which `compare` joins."""
    why_no_score_files: str | None = None
    """Why `score` cannot be used, and what to use in its place. The sentence follows the task's name."""
    why_no_picks: str | None = None
    """The same for `pick`."""

    @abstractmethod
    def build_studies(self, task: Task, sources: Sequence[ScoreSource], options: StudyOptions) -> TaskStudies:
        """Score the task's items with these sources and with the kind's controls."""

    def control_names(self, spec: TaskSpec) -> list[str]:
        """Return the names that the task's controls may have. A user's scorer cannot take one of these."""
        return [*UNIVERSAL_CONTROLS, *spec.controls]

    def scoring_methods(self) -> Mapping[str, ScoringMethod]:
        """Return the methods that `--strategy` can name for this kind."""
        return SCORING_METHODS.all()

    def usual_strategy(self, model: LanguageModel, task_input: TaskInput) -> str:
        """Return the name of the method that `--strategy auto` stands for."""
        return "probe" if task_input.is_supervised else model.backend.zero_shot_strategy

    def scoring_method(self, model: LanguageModel, task_input: TaskInput) -> ScoringMethod:
        """Return the method that scores one config with this model."""
        strategy = model.backend.options.strategy
        if strategy == "auto":
            strategy = self.usual_strategy(model, task_input)
        methods = self.scoring_methods()
        if strategy not in methods:
            raise InputError(
                f"{task_input.spec.name} cannot be scored by --strategy {strategy}. Choose from: {listing(methods)}."
            )
        return methods[strategy]

    def takes_models(self, spec: TaskSpec) -> bool:
        """Return whether a built task has sequences that a model could read."""
        return True

    def model_fit(self, spec: TaskSpec, abilities: Abilities) -> tuple[bool, str]:
        """For `check-model`: return whether a model can run a task, and how or why not."""
        if abilities.serves("probe"):
            return True, "by its embeddings"
        return False, "it gives no embeddings"


OPTIONS_OF_SOME_KINDS = ("--capacity", "--hold", "--strategy", "--molecule", "--standardise", "--oof", "--rungs")


def register_kind(kind: TaskKind) -> None:
    """Make a kind of task, and its metrics, known to the whole package."""
    KINDS.register(kind)
    METRICS.update({metric.name: metric for metric in kind.metrics})


def kind_of(spec: TaskSpec) -> TaskKind:
    """Return a task's kind."""
    return KINDS.named(spec.kind)
