"""What the kinds share in which a scorer gives each item one number, and that is compared with the item's label."""

from collections.abc import Sequence

from nullrow.controls.control import Control, task_controls
from nullrow.controls.universal import with_universal_controls
from nullrow.core.options import StudyOptions
from nullrow.core.settings import AnalysisSettings, metric_named, usual_metrics
from nullrow.core.study import WHOLE, Part, Study
from nullrow.core.suite import Suite
from nullrow.errors import InputError
from nullrow.kinds.base import TaskKind, TaskStudies
from nullrow.kinds.parts import PartBuilder
from nullrow.scores.source import ScoreSource
from nullrow.stats.metrics import Metric
from nullrow.tasks.spec import Task, TaskSpec
from nullrow.tasks.task_input import TaskInput


class RankingKind(TaskKind):
    """Such a kind has one view, with a part for each config."""

    options: Sequence[str] = ("--capacity", "--hold", "--strategy")

    def controls(self, task_input: TaskInput) -> list[Control]:
        """Return the controls of one config, besides `constant`, `random` and `missingness`."""
        return task_controls(task_input)

    def build_studies(self, task: Task, sources: Sequence[ScoreSource], options: StudyOptions) -> TaskStudies:
        spec = task.spec
        builder = PartBuilder(task, options, self.controls)
        if set(options.views) - {WHOLE}:
            raise InputError(f"{spec.name} has one view. Drop --views.")
        if builder.primary.needs_position:
            raise InputError(f"{builder.primary.name} needs a task of pairs. Choose another --primary.")
        parts = builder.build(sources)
        parts = with_universal_controls(parts, builder.training_labels, seed=options.seed)
        settings = AnalysisSettings(
            metrics=self._metric_names(spec, parts, builder.primary),
            primary_metric=builder.primary.name,
            capacity=options.capacity or spec.capacity,
            seed=options.seed,
            n_resamples=options.n_resamples,
            resampling_unit=" or ".join(dict.fromkeys(builder.resampling_units)),
        )
        suite = None
        if spec.suite and len(spec.configs) + len(task.missing) > 1:
            suite = Suite(**spec.suite.model_dump())
        study = Study(parts, settings, suite=suite, findings=builder.findings, kind=self.name)
        return TaskStudies([study], builder.not_run)

    def _metric_names(self, spec: TaskSpec, parts: list[Part], primary: Metric) -> list[str]:
        """Return the metrics that these labels allow, the primary one first."""
        for model in parts[0].models_and_combinations:
            if primary.is_error and not model.on_label_scale:
                raise InputError(
                    f"The scores of {model.name} are not on the labels' scale, so they have no {primary.name}. "
                    "Pass --primary spearman."
                )
        binary = all(part.items.binary_label is not None for part in parts)
        continuous = not all(part.items.is_binary for part in parts)
        continuous |= metric_named(spec.primary_metric).labels == "continuous"
        names = [
            primary.name,
            primary.decided_by or primary.name,
            *usual_metrics(continuous=continuous, binary=binary),
            *(metric.name for metric in self.metrics),
            *spec.compatibility_metrics,
        ]
        return list(dict.fromkeys(names))
