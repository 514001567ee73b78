"""Puts a task's items, the given scorers and every control together into a study."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from nullrow.analysis.supervision import LEAK_IDENTITY
from nullrow.bio.variants import is_unit_of_mutations
from nullrow.controls import increments, universal
from nullrow.controls.lengths import LENGTH_CONTROLS, is_length_control, length_controls
from nullrow.controls.named import task_controls
from nullrow.core.study import (
    DEFAULT_RESAMPLES,
    WHOLE,
    AnalysisSettings,
    Items,
    Part,
    Record,
    Scores,
    Study,
    Suite,
    Training,
    allowed_metrics,
    check_options,
    metric_named,
    single_groups,
)
from nullrow.errors import InputError, listing
from nullrow.io.tables import are_distinct
from nullrow.limits import check_limits
from nullrow.progress import tracked
from nullrow.tasks.breakdowns import Breakdown
from nullrow.tasks.filters import Filter, parse_conditions
from nullrow.tasks.inspection import inspect_rows
from nullrow.tasks.shortcuts import shortcuts_for
from nullrow.tasks.spec import JUDGED, Task
from nullrow.tasks.task_input import TaskInput

Score = Callable[[TaskInput], list[Scores]]
"""Gives the models, and any controls of the user's, with one score for each of the problem's rows."""


@dataclass(frozen=True)
class StudyOptions:
    seed: int = 0
    n_resamples: int = DEFAULT_RESAMPLES
    primary: str | None = None
    capacity: int | None = None
    by: Sequence[str] = ()
    planned_by: Sequence[str] = ()
    """Breakdowns that are reported as not run where they cannot be made."""
    views: Sequence[str] = ()
    hold: Sequence[str] = ()
    where: Sequence[str] = ()

    def __post_init__(self) -> None:
        parse_conditions(self.where)
        check_options(capacity=self.capacity, seed=self.seed, n_resamples=self.n_resamples)
        check_limits(n_resamples=self.n_resamples)
        if self.primary and metric_named(self.primary).depends_on_row_order:
            raise InputError(f"{self.primary} depends on the order of rows, so it has no interval. Choose another.")


@dataclass
class Assembly:
    task: Task
    options: StudyOptions
    not_run: dict[str, str] = field(default_factory=dict)
    """What was left out, and why."""
    findings: list[Record] = field(default_factory=list)
    """About the task's own rows."""
    _resampling_units: list[str] = field(default_factory=list)

    @property
    def primary(self) -> str:
        spec = self.task.spec
        return self.options.primary or next(iter(spec.configs.values())).primary_metric or spec.primary_metric

    def studies(self, score: Score) -> list[Study]:
        """One for each view."""
        spec = self.task.spec
        if set(self.options.views) - {WHOLE}:
            raise InputError(f"{spec.name} has one view. Drop --views.")
        if metric_named(self.primary).needs_position:
            raise InputError(f"{self.primary} needs a task of pairs. Choose another --primary.")
        parts, training_labels = self.parts(score)
        parts = with_universal_controls(parts, training_labels, seed=self.options.seed)
        suite = (
            Suite(**spec.suite.model_dump()) if spec.suite and len(spec.configs) + len(self.task.missing) > 1 else None
        )
        return [Study(parts, self._settings(parts), suite)]

    def parts(self, score: Score) -> tuple[list[Part], list[np.ndarray]]:
        """A part for each config, without the universal controls, and its training labels."""
        spec, options = self.task.spec, self.options
        breakdowns = {
            breakdown.column: breakdown
            for breakdown in map(Breakdown.parse, (*spec.breakdowns, *options.planned_by, *options.by))
        }
        for planned in map(Breakdown.parse, options.planned_by):
            if breakdowns[planned.column] != planned:
                raise InputError(f"--by and the plan break {planned.column} down differently. Drop that --by.")
        values: dict[str, list[np.ndarray | pa.Array]] = {column: [] for column in breakdowns}
        parts: list[Part] = []
        training_labels = []
        names, chosen = list(spec.configs), Filter(parse_conditions(options.where))
        for name in tracked(names, "Configs"):
            table = self.task.load(name)
            task_input = TaskInput.of(name, spec, table, seed=options.seed, genes=self.task.genes(name))
            if options.where:
                kept = chosen.keeps(task_input)
                if name == names[-1]:
                    chosen.check()
                if not kept.any():
                    self.not_run[name] = f"None of its test items has {' and '.join(options.where)}."
                    continue
                task_input = self._restricted(task_input, kept)
            items = task_items(task_input)
            self._prepare(task_input, items, parts)
            self._inspect(task_input, list(breakdowns))
            part = self._with_design(Part(name, items, []), task_input)
            for column, breakdown in breakdowns.items():
                with self._optional_if_planned(breakdown):
                    values[column].append(breakdown.values(task_input))
            parts.append(self._with_scorers(part, task_input, score(task_input)))
            training_labels.append(task_input.target[task_input.train])

        for column, breakdown in breakdowns.items():
            if len(values[column]) == len(parts):
                with self._optional_if_planned(breakdown):
                    add_levels(parts, breakdown, values[column])
        return _varying_shortcuts(_shared_scorers(_with_needed_length_controls(parts))), training_labels

    def not_run_records(self) -> list[Record]:
        return [{"name": name, "reason": reason} for name, reason in self.not_run.items()]

    @contextmanager
    def _optional_if_planned(self, breakdown: Breakdown) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            planned, asked = (map(Breakdown.parse, texts) for texts in (self.options.planned_by, self.options.by))
            if breakdown not in planned or breakdown in asked:
                raise
            self.not_run[f"by {breakdown.column}"] = str(error)

    def _inspect(self, task_input: TaskInput, breakdowns: list[str]) -> None:
        held = [Breakdown.parse(text).column for text in (*task_input.spec.hold, *self.options.hold)]
        for found in inspect_rows(task_input, [*breakdowns, *held]):
            if len(task_input.spec.configs) > 1:
                found |= {"unit": task_input.name, "message": f"{task_input.name}: {found['message']}"}
            self.findings.append(found)

    def _restricted(self, task_input: TaskInput, kept: np.ndarray) -> TaskInput:
        return task_input.only(kept)

    def _with_design(self, part: Part, task_input: TaskInput) -> Part:
        """Adds the items' mutations and shortcuts. Variants at a few sites resample by substitution."""
        items = replace(part.items, shortcuts=shortcuts_for(task_input, self.options.hold))
        unit, sites = _resampling_unit(task_input, items), []
        if task_input.variants is not None:
            variants = task_input.variants.take(task_input.test)
            items = replace(items, mutations=variants.mutations())
            if is_unit_of_mutations(unit) and (sites := variants.take(np.flatnonzero(items.eligible)).few_sites()):
                groups, unit = variants.units(by_letter=True)
                items = replace(items, groups=groups)
        self._resampling_units += unit.split(" or ")
        return replace(part, items=items, sites=sites)

    def _prepare(self, task_input: TaskInput, items: Items, earlier: list[Part]) -> None:
        """Reads and refuses what it can before a model runs."""
        name = f"{task_input.spec.name}:{task_input.name}"
        if not items.eligible.any():
            raise InputError(f"{name} has no test item with a label. Add labels, or choose another config.")
        if earlier and task_input.is_supervised != (earlier[0].training is not None):
            raise InputError(f"Only one of {earlier[0].name} and {task_input.name} has training rows. Run them apart.")
        primary = metric_named(self.primary)
        if primary.outcome:
            raise InputError(f"{primary.name} needs a task of {primary.labels}. Choose another --primary.")
        if primary.labels == "binary" and items.binary_label is None:
            raise InputError(f"{primary.name} needs labels of 0 and 1, and {name} has none. Choose another --primary.")

    def _controls(self, task_input: TaskInput) -> list[Scores]:
        return [*task_controls(task_input), *length_controls(task_input)]

    def _with_scorers(self, part: Part, task_input: TaskInput, given: list[Scores]) -> Part:
        controls = self._controls(task_input)
        models = [scorer for scorer in given if scorer.role == "model"]
        for base in [control for name in increments.BASES for control in controls if control.name == name][:1]:
            for model in list(models):
                if both := increments.combined(model, base, task_input):
                    models.append(both)
                else:
                    self.not_run[model.name + increments.SUFFIX] = f"{model.name} scored too few validation rows."
        scorers = [*models, *controls, *(scorer for scorer in given if scorer.role == "control")]
        all_test = len(task_input.test) == len(task_input)
        part = replace(part, scorers=[scorer if all_test else scorer.take(task_input.test) for scorer in scorers])
        return _with_training(part, task_input) if task_input.is_supervised else part

    def _settings(self, parts: list[Part]) -> AnalysisSettings:
        spec, options = self.task.spec, self.options
        primary = metric_named(self.primary)
        for model in parts[0].models_and_combinations:
            if primary.is_error and not model.on_label_scale:
                raise InputError(
                    f"The scores of {model.name} are not on the labels' scale, so they have no {primary.name}. "
                    "Pass --primary spearman."
                )
        binary = all(part.items.binary_label is not None for part in parts)
        continuous = not all(part.items.is_binary for part in parts)
        continuous |= metric_named(spec.primary_metric).labels == "continuous"
        metrics = [
            primary.name,
            primary.decided_by or primary.name,
            *allowed_metrics(continuous=continuous, binary=binary),
            *spec.compatibility_metrics,
        ]
        return AnalysisSettings(
            list(dict.fromkeys(metrics)),
            primary.name,
            options.capacity or spec.capacity,
            options.seed,
            options.n_resamples,
            " or ".join(dict.fromkeys(self._resampling_units)),
        )


def task_items(task_input: TaskInput) -> Items:
    """The test rows, with the labels that the problem withholds."""
    rows, table = task_input.test, task_input.withheld

    def labels(column: str) -> np.ndarray:
        return table[column].cast(pa.float64()).to_numpy()[rows]

    groups = None
    if task_input.has("units"):
        groups = task_input.table["units"].take(rows).combine_chunks().cast(pa.list_(pa.large_string()))
    elif task_input.has("group"):
        groups = single_groups(task_input.groups.take(rows))
    binary_label = labels("binary_label") if "binary_label" in table.column_names else None
    binary_label = labels("label") if task_input.spec.kind == "pairs" else binary_label
    return Items(task_input.text("item_id").take(rows), task_input.keys[rows], labels("label"), binary_label, groups)


def _resampling_unit(task_input: TaskInput, items: Items) -> str:
    """What the task calls its units, as long as that is true of the rows."""
    stated = task_input.spec.configs[task_input.name].resampling_unit
    if task_input.spec.kind in ("pairs", *JUDGED):
        return stated
    if items.groups is None:
        return "item"
    if stated == "item" and not are_distinct(items.groups.flatten()):
        return "group"
    return stated


def _with_training(part: Part, task_input: TaskInput) -> Part:
    items, training = part.items, Training(len(task_input.train), len(task_input.validation))
    if task_input.has("group"):
        items = replace(items, group_in_train=task_input.shares_group(task_input.train).astype(float))
    if task_input.has("sequence"):
        (identity, *_), query_of_row = task_input.neighbours
        collection = task_input.collection
        exhaustive = collection.is_exhaustive(len(identity), len(np.unique(collection.index[task_input.train])))
        search = "every pair aligned" if exhaustive else "the best matches of a sketch aligned"
        items = replace(items, train_identity=identity[query_of_row])
        training = replace(training, one_parent=collection.one_parent, search=search)
    if len(task_input.validation) and (task_input.has("group") or task_input.has("sequence")):
        items = replace(items, relative_in_validation=_near_validation(task_input).astype(float))
    if task_input.variants is not None:
        tested, trained = (
            task_input.variants.take(rows).sites() for rows in (task_input.test[items.eligible], task_input.train)
        )
        training = replace(
            training, test_positions=len(tested), positions_in_training=int(np.isin(tested, trained).sum())
        )
    return replace(part, items=items, training=training)


def _near_validation(task_input: TaskInput) -> np.ndarray:
    """These rows choose a probe's layer and penalty, so their relatives leak too."""
    found = np.zeros(len(task_input.test), bool)
    if task_input.has("group"):
        found |= task_input.shares_group(task_input.validation)
    if task_input.has("sequence"):
        (identity, *_), query_of_row = task_input.nearest(task_input.validation)
        found |= identity[query_of_row] >= (1 if task_input.collection.one_parent else LEAK_IDENTITY - 1e-12)
    return found


def add_levels(parts: list[Part], breakdown: Breakdown, values: list[np.ndarray | pa.Array]) -> None:
    for part, levels in zip(parts, breakdown.levels(values), strict=True):
        part.items.breakdowns[breakdown.column] = levels


def _shared_scorers(parts: list[Part]) -> list[Part]:
    """An increment that could not be fitted on one part is left out of all."""
    names = set.intersection(*({scorer.name for scorer in part.scorers} for part in parts))
    return [replace(part, scorers=[scorer for scorer in part.scorers if scorer.name in names]) for part in parts]


def _with_needed_length_controls(parts: list[Part]) -> list[Part]:
    """The zero-shot controls of length are kept only if they vary in some part."""
    controls = [(part, each) for part in parts for each in part.scorers if is_length_control(each)]
    needed = {each.name for part, each in controls if np.ptp(each.scores[part.items.eligible])}
    return [
        replace(part, scorers=[each for each in part.scorers if each.name in needed or not is_length_control(each)])
        for part in parts
    ]


def _varying_shortcuts(parts: list[Part]) -> list[Part]:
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
    return parts


def with_universal_controls(
    parts: list[Part], training_labels: list[np.ndarray], *, seed: int, partial: set[str] | None = None
) -> list[Part]:
    """`partial` names the models that need `missingness`, where there are further parts than these."""
    models = [model.name for model in parts[0].models_and_combinations if model.decides]
    partial = partial or {
        model.name
        for part in parts
        for model in part.models_and_combinations
        if not model.scored[part.items.eligible].all()
    }
    on_label_scale = any(scorer.on_label_scale for scorer in parts[0].scorers)
    complete = []
    for part, labels in zip(parts, training_labels, strict=True):
        scorers = [
            *part.models_and_combinations,
            universal.constant(part.items, labels, on_label_scale=on_label_scale),
            universal.random(part.items, seed=seed),
            *(
                universal.missingness(model, name=control_name("missingness", model.name, models))
                for model in part.models_and_combinations
                if model.decides and model.name in partial
            ),
            *(scorer for scorer in part.scorers if scorer.role == "control"),
        ]
        names = [scorer.name for scorer in scorers]
        if clashes := sorted({name for name in names if names.count(name) > 1}):
            raise InputError(f"Two scorers are named {listing(clashes)}. Give each model and control its own name.")
        complete.append(replace(part, scorers=scorers))
    return complete


def control_name(kind: str, model: str, models: Sequence[str]) -> str:
    """For a control that belongs to one model."""
    return kind if len(models) == 1 else f"{kind}({model})"


def free_name(name: str, task: Task | None = None) -> str:
    """A user's name for a scorer, marked where one of our controls has it."""
    taken = ("constant", "random", "missingness", *(task.spec.controls if task else ()))
    taken += tuple(LENGTH_CONTROLS) if task and task.spec.kind in ("sequences", "variants") else ()
    taken += ("chance", "untrained", "noise", "copy") if task and task.spec.kind in JUDGED else ()
    return f"{name} (given)" if name in taken else name
