"""Puts a task's items, the given scorers and every control together into a study."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from nullrow.analysis.study import (
    DEFAULT_RESAMPLES,
    WHOLE,
    Items,
    Part,
    Protocol,
    Record,
    Scorer,
    Study,
    Suite,
    Training,
    allowed_metrics,
    check_options,
    metric_named,
    single_groups,
)
from nullrow.analysis.supervision import LEAK_IDENTITY
from nullrow.controls import increments, universal
from nullrow.controls.lengths import LENGTH_CONTROLS, is_length_control, length_controls
from nullrow.controls.named import task_controls
from nullrow.errors import InputError, listing
from nullrow.files.tables import are_distinct
from nullrow.limits import check_limits
from nullrow.progress import tracked
from nullrow.sequences.variants import is_unit_of_mutations
from nullrow.tasks.breakdowns import Breakdown
from nullrow.tasks.filters import Filter, parse_conditions
from nullrow.tasks.inspection import inspect_rows
from nullrow.tasks.problem import Problem
from nullrow.tasks.shortcuts import shortcuts_for
from nullrow.tasks.spec import JUDGED, Task

Score = Callable[[Problem], list[Scorer]]
"""Gives the models, and any controls of the user's, with one score for each of the problem's rows."""


@dataclass(frozen=True)
class Settings:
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
    settings: Settings
    not_run: dict[str, str] = field(default_factory=dict)
    """What was left out, and why."""
    findings: list[Record] = field(default_factory=list)
    """About the task's own rows."""
    _resampling_units: list[str] = field(default_factory=list)

    @property
    def primary(self) -> str:
        spec = self.task.spec
        return self.settings.primary or next(iter(spec.configs.values())).primary_metric or spec.primary_metric

    def studies(self, score: Score) -> list[Study]:
        """One for each view."""
        spec = self.task.spec
        if set(self.settings.views) - {WHOLE}:
            raise InputError(f"{spec.name} has one view. Drop --views.")
        if metric_named(self.primary).needs_position:
            raise InputError(f"{self.primary} needs a task of pairs. Choose another --primary.")
        parts, training_labels = self.parts(score)
        parts = with_universal_controls(parts, training_labels, seed=self.settings.seed)
        suite = (
            Suite(**spec.suite.model_dump()) if spec.suite and len(spec.configs) + len(self.task.missing) > 1 else None
        )
        return [Study(parts, self._protocol(parts), suite)]

    def parts(self, score: Score) -> tuple[list[Part], list[np.ndarray]]:
        """A part for each config, without the universal controls, and its training labels."""
        spec, settings = self.task.spec, self.settings
        breakdowns = {
            breakdown.column: breakdown
            for breakdown in map(Breakdown.parse, (*spec.breakdowns, *settings.planned_by, *settings.by))
        }
        for planned in map(Breakdown.parse, settings.planned_by):
            if breakdowns[planned.column] != planned:
                raise InputError(f"--by and the plan break {planned.column} down differently. Drop that --by.")
        values: dict[str, list[np.ndarray | pa.Array]] = {column: [] for column in breakdowns}
        parts: list[Part] = []
        training_labels = []
        names, chosen = list(spec.configs), Filter(parse_conditions(settings.where))
        for name in tracked(names, "Configs"):
            table = self.task.load(name)
            problem = Problem.of(name, spec, table, seed=settings.seed, genes=self.task.genes(name))
            if settings.where:
                kept = chosen.keeps(problem)
                if name == names[-1]:
                    chosen.check()
                if not kept.any():
                    self.not_run[name] = f"None of its test items has {' and '.join(settings.where)}."
                    continue
                problem = self._restricted(problem, kept)
            items = task_items(problem)
            self._prepare(problem, items, parts)
            self._inspect(problem, list(breakdowns))
            part = self._with_design(Part(name, items, []), problem)
            for column, breakdown in breakdowns.items():
                with self._optional_if_planned(breakdown):
                    values[column].append(breakdown.values(problem))
            parts.append(self._with_scorers(part, problem, score(problem)))
            training_labels.append(problem.target[problem.train])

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
            planned, asked = (map(Breakdown.parse, texts) for texts in (self.settings.planned_by, self.settings.by))
            if breakdown not in planned or breakdown in asked:
                raise
            self.not_run[f"by {breakdown.column}"] = str(error)

    def _inspect(self, problem: Problem, breakdowns: list[str]) -> None:
        held = [Breakdown.parse(text).column for text in (*problem.spec.hold, *self.settings.hold)]
        for found in inspect_rows(problem, [*breakdowns, *held]):
            if len(problem.spec.configs) > 1:
                found |= {"unit": problem.name, "message": f"{problem.name}: {found['message']}"}
            self.findings.append(found)

    def _restricted(self, problem: Problem, kept: np.ndarray) -> Problem:
        return problem.only(kept)

    def _with_design(self, part: Part, problem: Problem) -> Part:
        """Adds the items' mutations and shortcuts. Variants at a few sites resample by substitution."""
        items = replace(part.items, shortcuts=shortcuts_for(problem, self.settings.hold))
        unit, sites = _resampling_unit(problem, items), []
        if problem.variants is not None:
            variants = problem.variants.take(problem.test)
            items = replace(items, mutations=variants.mutations())
            if is_unit_of_mutations(unit) and (sites := variants.take(np.flatnonzero(items.eligible)).few_sites()):
                groups, unit = variants.units(by_letter=True)
                items = replace(items, groups=groups)
        self._resampling_units += unit.split(" or ")
        return replace(part, items=items, sites=sites)

    def _prepare(self, problem: Problem, items: Items, earlier: list[Part]) -> None:
        """Reads and refuses what it can before a model runs."""
        name = f"{problem.spec.name}:{problem.name}"
        if not items.eligible.any():
            raise InputError(f"{name} has no test item with a label. Add labels, or choose another config.")
        if earlier and problem.is_supervised != (earlier[0].training is not None):
            raise InputError(f"Only one of {earlier[0].name} and {problem.name} has training rows. Run them apart.")
        primary = metric_named(self.primary)
        if primary.outcome:
            raise InputError(f"{primary.name} needs a task of {primary.labels}. Choose another --primary.")
        if primary.labels == "binary" and items.binary_label is None:
            raise InputError(f"{primary.name} needs labels of 0 and 1, and {name} has none. Choose another --primary.")

    def _controls(self, problem: Problem) -> list[Scorer]:
        return [*task_controls(problem), *length_controls(problem)]

    def _with_scorers(self, part: Part, problem: Problem, given: list[Scorer]) -> Part:
        controls = self._controls(problem)
        models = [scorer for scorer in given if scorer.role == "model"]
        for base in [control for name in increments.BASES for control in controls if control.name == name][:1]:
            for model in list(models):
                if both := increments.combined(model, base, problem):
                    models.append(both)
                else:
                    self.not_run[model.name + increments.SUFFIX] = f"{model.name} scored too few validation rows."
        scorers = [*models, *controls, *(scorer for scorer in given if scorer.role == "control")]
        all_test = len(problem.test) == len(problem)
        part = replace(part, scorers=[scorer if all_test else scorer.take(problem.test) for scorer in scorers])
        return _with_training(part, problem) if problem.is_supervised else part

    def _protocol(self, parts: list[Part]) -> Protocol:
        spec, settings = self.task.spec, self.settings
        primary = metric_named(self.primary)
        for model in parts[0].models:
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
        return Protocol(
            list(dict.fromkeys(metrics)),
            primary.name,
            settings.capacity or spec.capacity,
            settings.seed,
            settings.n_resamples,
            " or ".join(dict.fromkeys(self._resampling_units)),
        )


def task_items(problem: Problem) -> Items:
    """The test rows, with the labels that the problem withholds."""
    rows, table = problem.test, problem.withheld

    def labels(column: str) -> np.ndarray:
        return table[column].cast(pa.float64()).to_numpy()[rows]

    groups = None
    if problem.has("units"):
        groups = problem.table["units"].take(rows).combine_chunks().cast(pa.list_(pa.large_string()))
    elif problem.has("group"):
        groups = single_groups(problem.groups.take(rows))
    binary_label = labels("binary_label") if "binary_label" in table.column_names else None
    binary_label = labels("label") if problem.spec.kind == "pairs" else binary_label
    return Items(problem.text("item_id").take(rows), problem.keys[rows], labels("label"), binary_label, groups)


def _resampling_unit(problem: Problem, items: Items) -> str:
    """What the task calls its units, as long as that is true of the rows."""
    stated = problem.spec.configs[problem.name].resampling_unit
    if problem.spec.kind in ("pairs", *JUDGED):
        return stated
    if items.groups is None:
        return "item"
    if stated == "item" and not are_distinct(items.groups.flatten()):
        return "group"
    return stated


def _with_training(part: Part, problem: Problem) -> Part:
    items, training = part.items, Training(len(problem.train), len(problem.validation))
    if problem.has("group"):
        items = replace(items, group_in_train=problem.shares_group(problem.train).astype(float))
    if problem.has("sequence"):
        (identity, *_), query_of_row = problem.neighbours
        collection = problem.collection
        exhaustive = collection.is_exhaustive(len(identity), len(np.unique(collection.index[problem.train])))
        search = "every pair aligned" if exhaustive else "the best matches of a sketch aligned"
        items = replace(items, train_identity=identity[query_of_row])
        training = replace(training, one_parent=collection.one_parent, search=search)
    if len(problem.validation) and (problem.has("group") or problem.has("sequence")):
        items = replace(items, relative_in_validation=_near_validation(problem).astype(float))
    if problem.variants is not None:
        tested, trained = (
            problem.variants.take(rows).sites() for rows in (problem.test[items.eligible], problem.train)
        )
        training = replace(
            training, test_positions=len(tested), positions_in_training=int(np.isin(tested, trained).sum())
        )
    return replace(part, items=items, training=training)


def _near_validation(problem: Problem) -> np.ndarray:
    """These rows choose a probe's layer and penalty, so their relatives leak too."""
    found = np.zeros(len(problem.test), bool)
    if problem.has("group"):
        found |= problem.shares_group(problem.validation)
    if problem.has("sequence"):
        (identity, *_), query_of_row = problem.nearest(problem.validation)
        found |= identity[query_of_row] >= (1 if problem.collection.one_parent else LEAK_IDENTITY - 1e-12)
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
    contenders = [model.name for model in parts[0].models if model.decides]
    partial = partial or {
        model.name for part in parts for model in part.models if not model.scored[part.items.eligible].all()
    }
    on_label_scale = any(scorer.on_label_scale for scorer in parts[0].scorers)
    complete = []
    for part, labels in zip(parts, training_labels, strict=True):
        scorers = [
            *part.models,
            universal.constant(part.items, labels, on_label_scale=on_label_scale),
            universal.random(part.items, seed=seed),
            *(
                universal.missingness(model, name=control_name("missingness", model.name, contenders))
                for model in part.models
                if model.decides and model.name in partial
            ),
            *(scorer for scorer in part.scorers if scorer.role == "control"),
        ]
        names = [scorer.name for scorer in scorers]
        if clashes := sorted({name for name in names if names.count(name) > 1}):
            raise InputError(f"Two scorers are named {listing(clashes)}. Give each model and control its own name.")
        complete.append(replace(part, scorers=scorers))
    return complete


def control_name(kind: str, model: str, contenders: Sequence[str]) -> str:
    """For a control that belongs to one model."""
    return kind if len(contenders) == 1 else f"{kind}({model})"


def free_name(name: str, task: Task | None = None) -> str:
    """A user's name for a scorer, marked where one of our controls has it."""
    taken = ("constant", "random", "missingness", *(task.spec.controls if task else ()))
    taken += tuple(LENGTH_CONTROLS) if task and task.spec.kind in ("sequences", "variants") else ()
    taken += ("chance", "untrained", "noise", "copy") if task and task.spec.kind in JUDGED else ()
    return f"{name} (given)" if name in taken else name
