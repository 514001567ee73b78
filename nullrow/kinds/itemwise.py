"""What the tasks share that judge a model's output item by item, in place of ranking scores against labels."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from nullrow.core.study import AnalysisSettings, Items, Part, single_groups
from nullrow.errors import InputError, listing, suggest
from nullrow.kinds.ranking import StudyOptions, add_levels
from nullrow.models.checkpoint import ModelOptions
from nullrow.stats.metrics import METRICS
from nullrow.tasks.breakdowns import Breakdown
from nullrow.tasks.filters import Filter, parse_conditions
from nullrow.tasks.spec import Task
from nullrow.tasks.task_input import TaskInput


class Judge:
    def __init__(self, task: Task, options: StudyOptions, model_options: ModelOptions, views: Sequence[str]) -> None:
        """Refuses what it can before a model is loaded."""
        self.task, self.options, name = task, options, task.spec.name
        if len(task.spec.configs) > 1:
            raise InputError(f"{name} runs one config at a time. Choose from: {listing(task.spec.configs)}.")
        idle = {
            "--capacity": options.capacity,
            "--standardise": model_options.standardise,
            "--molecule": model_options.molecule,
        }
        idle |= {"--hold": bool(options.hold or task.spec.hold)}
        for flag in (
            flag for flag, value in (idle | {"--strategy": model_options.strategy != "auto"}).items() if value
        ):
            raise InputError(f"{flag} has no meaning for {name}. Drop it.")
        for view in set(options.views) - set(views):
            raise InputError(f"{name} has no view {view!r}. {suggest(view, views)}")
        self.views = [view for view in views if view in (options.views or views)]
        [config] = task.spec.configs
        task_input = TaskInput.of(config, task.spec, task.load(config), seed=options.seed)
        if options.where:
            chosen = Filter(parse_conditions(options.where))
            task_input = task_input.only(chosen.keeps(task_input))
            chosen.check()
        self.task_input = task_input
        usual = [
            each for each in task.spec.breakdowns if task_input.has(each) and len(pc.unique(task_input.text(each))) > 1
        ]
        breakdowns = map(Breakdown.parse, dict.fromkeys([*usual, *options.planned_by, *options.by]))
        self._breakdowns = {breakdown: breakdown.values(task_input) for breakdown in breakdowns}

    def items(self) -> Items:
        """One for each test row. Every one counts, so its label is 1."""
        task_input, rows = self.task_input, self.task_input.test
        ids = task_input.text("item_id").take(rows)
        groups = single_groups(task_input.text("group").take(rows) if task_input.has("group") else ids)
        part = Part("", Items(ids, task_input.keys[rows], np.ones(len(rows)), groups=groups), [])
        for breakdown, values in self._breakdowns.items():
            add_levels([part], breakdown, [values])
        return part.items

    def settings(self, metrics: Sequence[str], *, is_graded: bool = False) -> AnalysisSettings:
        """The first metric is primary, unless the user chose another of them."""
        options, choices = self.options, [name for name in metrics if name == metrics[0] or METRICS[name].is_count]
        if (primary := options.primary or metrics[0]) not in choices:
            raise InputError(f"{primary} cannot decide this run of {self.task.spec.name}. {suggest(primary, choices)}")
        return AnalysisSettings(
            list(dict.fromkeys([primary, *metrics])),
            primary,
            seed=options.seed,
            n_resamples=options.n_resamples,
            resampling_unit=self.task.spec.configs[self.task_input.name].resampling_unit,
            is_graded=is_graded,
        )
