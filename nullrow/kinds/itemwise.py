"""What the kinds share that judge a model's output item by item, and rank no scores against labels."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from nullrow.core.items import Items, single_groups
from nullrow.core.options import StudyOptions
from nullrow.core.settings import AnalysisSettings
from nullrow.core.study import Part
from nullrow.errors import InputError, listing, suggest
from nullrow.kinds.base import TaskKind
from nullrow.models.sources import ModelSource
from nullrow.scores.source import ScoreSource
from nullrow.stats.metrics import METRICS
from nullrow.tasks.breakdowns import Breakdown
from nullrow.tasks.filters import Filter, parse_conditions
from nullrow.tasks.items import add_levels
from nullrow.tasks.spec import Task, TaskSpec
from nullrow.tasks.task_input import load_config


class ItemwiseKind(TaskKind):
    """Such a kind needs more of a model than one number for each item, so it takes no files of scores."""

    why_no_picks = "has no items to choose among. Name a task of variants or sequences."
    metric_module: str
    """The `evaluate` module to which users can bring their own model's outputs."""

    def __init__(self) -> None:
        self.why_no_score_files = (
            "judges a model's outputs, which are no single scores. Use `nullrow run` with the model or an adapter, or "
            f"the evaluate module {self.metric_module}."
        )

    def control_names(self, spec: TaskSpec) -> list[str]:
        return [*super().control_names(spec), "chance", "untrained", "noise", "copy"]


def model_sources(sources: Sequence[ScoreSource]) -> list[ModelSource]:
    """Return the sources as the models that they are. `why_no_score_files` has kept all others out."""
    models = [source for source in sources if isinstance(source, ModelSource)]
    assert len(models) == len(sources)
    return models


class ItemwiseConfig:
    """The one config of such a task, with the views and the items that the user chose."""

    def __init__(self, task: Task, options: StudyOptions, views: Sequence[str]) -> None:
        spec = task.spec
        if len(spec.configs) > 1:
            raise InputError(f"{spec.name} runs one config at a time. Choose from: {listing(spec.configs)}.")
        for view in options.views:
            if view not in views:
                raise InputError(f"{spec.name} has no view {view!r}. {suggest(view, views)}")
        self.options = options
        self.views = [view for view in views if view in (options.views or views)]
        [name] = spec.configs
        task_input, labels = load_config(task, name, seed=options.seed)
        if options.where:
            chosen = Filter(parse_conditions(options.where))
            task_input = task_input.only(chosen.keeps(task_input))
            chosen.check()
        self.task_input = task_input
        self.answers = labels[spec.columns.answer]
        """What a model's output is judged against, for each row."""
        self.items = self._items()

    def _items(self) -> Items:
        """Return an item for each test row. Every one counts, so its label is 1."""
        task_input, rows = self.task_input, self.task_input.test
        ids = task_input.text("item_id").take(rows)
        groups = single_groups(task_input.text("group").take(rows) if task_input.has("group") else ids)
        part = Part("", Items(ids, task_input.keys[rows], np.ones(len(rows)), groups=groups), [])
        varying = [
            column
            for column in task_input.spec.breakdowns
            if task_input.has(column) and len(pc.unique(task_input.text(column))) > 1
        ]
        for breakdown in map(Breakdown.parse, dict.fromkeys([*varying, *self.options.planned_by, *self.options.by])):
            add_levels([part], breakdown, [breakdown.values(task_input)])
        return part.items

    def settings(self, metrics: Sequence[str]) -> AnalysisSettings:
        """Return the settings for these metrics. The first is primary, unless the user chose a count among them."""
        spec = self.task_input.spec
        choices = [name for name in metrics if name == metrics[0] or METRICS[name].is_count]
        primary = self.options.primary or metrics[0]
        if primary not in choices:
            raise InputError(f"{primary} cannot decide this run of {spec.name}. {suggest(primary, choices)}")
        return AnalysisSettings(
            metrics=list(dict.fromkeys([primary, *metrics])),
            primary_metric=primary,
            seed=self.options.seed,
            n_resamples=self.options.n_resamples,
            resampling_unit=spec.configs[self.task_input.name].resampling_unit,
        )
