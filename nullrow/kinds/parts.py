"""Builds one part for each config of a task: its labelled items, the given scorers and the task's controls."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pyarrow as pa

from nullrow.bio.variants import is_unit_of_mutations
from nullrow.controls import increments
from nullrow.controls.control import Control
from nullrow.controls.lengths import without_constant_length_controls
from nullrow.core.items import Items
from nullrow.core.options import StudyOptions
from nullrow.core.scores import Scores, combination_name
from nullrow.core.settings import metric_named
from nullrow.core.study import Part, Record
from nullrow.errors import InputError
from nullrow.progress import tracked
from nullrow.scores.source import ScoreSource
from nullrow.tasks.breakdowns import Breakdown
from nullrow.tasks.filters import Filter, parse_conditions
from nullrow.tasks.inspection import inspect_rows
from nullrow.tasks.items import add_levels, labelled_items, resampling_unit, with_training
from nullrow.tasks.shortcuts import shortcuts_for
from nullrow.tasks.spec import Task, TaskSpec
from nullrow.tasks.task_input import LoadedConfig, TaskInput, load_config


class PartBuilder:
    """Reads and scores one config at a time, so that only one is ever in memory."""

    def __init__(self, task: Task, options: StudyOptions, controls: Callable[[TaskInput], Sequence[Control]]) -> None:
        self.task = task
        self.options = options
        first_config = next(iter(task.spec.configs.values()))
        self.primary = metric_named(options.primary or first_config.primary_metric or task.spec.primary_metric)
        self.not_run: dict[str, str] = {}
        self.findings: list[Record] = []
        """Findings about the task's own rows."""
        self.training_labels: list[np.ndarray] = []
        """The labels that each part's scorers could learn from."""
        self.resampling_units: list[str] = []
        self._controls = controls
        self._breakdowns = _breakdowns(task.spec, options)
        self._breakdown_values: dict[str, list[np.ndarray | pa.Array]] = {column: [] for column in self._breakdowns}
        self._parts: list[Part] = []

    def build(self, sources: Sequence[ScoreSource]) -> list[Part]:
        """Return a part for each config that has items left after `--where`."""
        names = list(self.task.spec.configs)
        chosen = Filter(parse_conditions(self.options.where))
        for name in tracked(names, "Configs"):
            loaded = load_config(self.task, name, seed=self.options.seed)
            if self.options.where:
                kept = chosen.keeps(loaded.task_input)
                if name == names[-1]:
                    chosen.check()
                if not kept.any():
                    self.not_run[name] = f"None of its test items has {' and '.join(self.options.where)}."
                    continue
                loaded = loaded._replace(task_input=loaded.task_input.only(kept))
            self.add(loaded, sources)
        return self.finish()

    def add(self, loaded: LoadedConfig, sources: Sequence[ScoreSource]) -> None:
        """Add one config's part. All that can be refused is read before any model runs."""
        task_input = loaded.task_input
        items = labelled_items(task_input, loaded.labels)
        self._check(task_input, items)
        self._inspect(loaded)
        part = self._with_shortcuts_and_mutations(Part(task_input.name, items, []), task_input)
        for column, breakdown in self._breakdowns.items():
            with self._optional_if_planned(breakdown):
                self._breakdown_values[column].append(breakdown.values(task_input))
        part = replace(part, scorers=self._scorers(task_input, sources))
        self._parts.append(with_training(part, task_input) if task_input.is_supervised else part)
        self.training_labels.append(task_input.target[task_input.train])

    def finish(self) -> list[Part]:
        """Return the parts that were added, all with the same subgroups, scorers and shortcuts."""
        for column, breakdown in self._breakdowns.items():
            values = self._breakdown_values[column]
            if len(values) == len(self._parts):
                with self._optional_if_planned(breakdown):
                    add_levels(self._parts, breakdown, values)
        parts = _with_shared_scorers(without_constant_length_controls(self._parts))
        _drop_constant_shortcuts(parts)
        return parts

    def _check(self, task_input: TaskInput, items: Items) -> None:
        name, primary = f"{task_input.spec.name}:{task_input.name}", self.primary
        if not items.eligible.any():
            raise InputError(f"{name} has no test item with a label. Add labels, or choose another config.")
        if self._parts and task_input.is_supervised != (self._parts[0].training is not None):
            raise InputError(
                f"Only one of {self._parts[0].name} and {task_input.name} has training rows. Run them apart."
            )
        if primary.outcome:
            raise InputError(f"{primary.name} needs a task of {primary.labels}. Choose another --primary.")
        if primary.labels == "binary" and items.binary_label is None:
            raise InputError(f"{primary.name} needs labels of 0 and 1, and {name} has none. Choose another --primary.")

    def _inspect(self, loaded: LoadedConfig) -> None:
        spec, config = self.task.spec, loaded.task_input.name
        held = [Breakdown.parse(text).column for text in (*spec.hold, *self.options.hold)]
        for found in inspect_rows(loaded, [*self._breakdowns, *held]):
            if len(spec.configs) > 1:
                found |= {"unit": config, "message": f"{config}: {found['message']}"}
            self.findings.append(found)

    def _with_shortcuts_and_mutations(self, part: Part, task_input: TaskInput) -> Part:
        """We normally resample variants by position. Where they lie at only a few, we resample their substitutions."""
        items = replace(part.items, shortcuts=shortcuts_for(task_input, self.options.hold))
        unit = resampling_unit(task_input, items)
        sites = []
        if task_input.variants is not None:
            variants = task_input.variants.take(task_input.test)
            items = replace(items, mutations=variants.mutations())
            if is_unit_of_mutations(unit):
                sites = variants.take(np.flatnonzero(items.eligible)).few_sites()
            if sites:
                groups, unit = variants.units(by_letter=True)
                items = replace(items, groups=groups)
        self.resampling_units += unit.split(" or ")
        return replace(part, items=items, sites=sites)

    @contextmanager
    def _optional_if_planned(self, breakdown: Breakdown) -> Iterator[None]:
        """A breakdown that only the plan asks for is reported as not run if it cannot be made."""
        try:
            yield
        except InputError as error:
            is_planned = breakdown in map(Breakdown.parse, self.options.planned_by)
            if not is_planned or breakdown in map(Breakdown.parse, self.options.by):
                raise
            self.not_run[f"by {breakdown.column}"] = str(error)

    def _scorers(self, task_input: TaskInput, sources: Sequence[ScoreSource]) -> list[Scores]:
        """Return the test rows' scores: the models first, then the task's controls, then those that were given."""
        given = [source.scores(task_input) for source in sources]
        controls = [control.scores(task_input) for control in self._controls(task_input)]
        models = [scorer for scorer in given if scorer.role == "model"]
        combinations = self._with_composition(models, controls, task_input)
        scorers = [*models, *combinations, *controls, *(scorer for scorer in given if scorer.role == "control")]
        if len(task_input.test) == len(task_input):
            return scorers
        return [scorer.take(task_input.test) for scorer in scorers]

    def _with_composition(self, models: list[Scores], controls: list[Scores], task_input: TaskInput) -> list[Scores]:
        """Return each model combined with the control of letter composition, where the config has that control."""
        bases = [control for name in increments.BASES for control in controls if control.name == name]
        if not bases:
            return []
        found = []
        for model in models:
            if both := increments.combine_with_base(model, bases[0], task_input):
                found.append(both)
            else:
                self.not_run[combination_name(model.name)] = f"{model.name} scored too few validation rows."
        return found


def _breakdowns(spec: TaskSpec, options: StudyOptions) -> dict[str, Breakdown]:
    """Return the breakdowns by their column. The user's take the place of the task's."""
    texts = (*spec.breakdowns, *options.planned_by, *options.by)
    breakdowns = {breakdown.column: breakdown for breakdown in map(Breakdown.parse, texts)}
    for planned in map(Breakdown.parse, options.planned_by):
        if breakdowns[planned.column] != planned:
            raise InputError(f"--by and the plan break {planned.column} down differently. Drop that --by.")
    return breakdowns


def _with_shared_scorers(parts: list[Part]) -> list[Part]:
    """A combination that could not be fitted on one part is left out of all."""
    names = set.intersection(*({scorer.name for scorer in part.scorers} for part in parts))
    return [replace(part, scorers=[scorer for scorer in part.scorers if scorer.name in names]) for part in parts]


def _drop_constant_shortcuts(parts: list[Part]) -> None:
    """A shortcut that nobody asked for is kept only if it varies in some part."""
    kept = {
        column
        for part in parts
        for column, shortcut in part.items.shortcuts.items()
        if shortcut.is_required or np.nanmax(shortcut.levels, initial=0) > np.nanmin(shortcut.levels, initial=np.inf)
    }
    for part in parts:
        for column in part.items.shortcuts.keys() - kept:
            del part.items.shortcuts[column]
