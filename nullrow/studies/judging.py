"""What the tasks share that judge a model's output item by item, in place of ranking scores against labels."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from nullrow.analysis.study import Items, Part, Protocol, single_groups
from nullrow.errors import InputError, listing, suggest
from nullrow.models.checkpoint import ModelOptions
from nullrow.stats.metrics import METRICS
from nullrow.studies.assembly import Settings, add_levels
from nullrow.tasks.breakdowns import Breakdown
from nullrow.tasks.filters import Filter, parse_conditions
from nullrow.tasks.problem import Problem
from nullrow.tasks.spec import Task


class Judge:
    def __init__(self, task: Task, settings: Settings, options: ModelOptions, views: Sequence[str]) -> None:
        """Refuses what it can before a model is loaded."""
        self.task, self.settings, name = task, settings, task.spec.name
        if len(task.spec.configs) > 1:
            raise InputError(f"{name} runs one config at a time. Choose from: {listing(task.spec.configs)}.")
        idle = {"--capacity": settings.capacity, "--standardise": options.standardise, "--molecule": options.molecule}
        idle |= {"--hold": bool(settings.hold or task.spec.hold)}
        for flag in (flag for flag, value in (idle | {"--strategy": options.strategy != "auto"}).items() if value):
            raise InputError(f"{flag} has no meaning for {name}. Drop it.")
        for view in set(settings.views) - set(views):
            raise InputError(f"{name} has no view {view!r}. {suggest(view, views)}")
        self.views = [view for view in views if view in (settings.views or views)]
        [config] = task.spec.configs
        problem = Problem.of(config, task.spec, task.load(config), seed=settings.seed)
        if settings.where:
            chosen = Filter(parse_conditions(settings.where))
            problem = problem.only(chosen.keeps(problem))
            chosen.check()
        self.problem = problem
        usual = [each for each in task.spec.breakdowns if problem.has(each) and len(pc.unique(problem.text(each))) > 1]
        breakdowns = map(Breakdown.parse, dict.fromkeys([*usual, *settings.planned_by, *settings.by]))
        self._breakdowns = {breakdown: breakdown.values(problem) for breakdown in breakdowns}

    def items(self) -> Items:
        """One for each test row. Every one counts, so its label is 1."""
        problem, rows = self.problem, self.problem.test
        ids = problem.text("item_id").take(rows)
        groups = single_groups(problem.text("group").take(rows) if problem.has("group") else ids)
        part = Part("", Items(ids, problem.keys[rows], np.ones(len(rows)), groups=groups), [])
        for breakdown, values in self._breakdowns.items():
            add_levels([part], breakdown, [values])
        return part.items

    def protocol(self, metrics: Sequence[str], *, is_graded: bool = False) -> Protocol:
        """The first metric is primary, unless the user chose another of them."""
        settings, choices = self.settings, [name for name in metrics if name == metrics[0] or METRICS[name].is_count]
        if (primary := settings.primary or metrics[0]) not in choices:
            raise InputError(f"{primary} cannot decide this run of {self.task.spec.name}. {suggest(primary, choices)}")
        return Protocol(
            list(dict.fromkeys([primary, *metrics])),
            primary,
            seed=settings.seed,
            n_resamples=settings.n_resamples,
            resampling_unit=self.task.spec.configs[self.problem.name].resampling_unit,
            is_graded=is_graded,
        )
