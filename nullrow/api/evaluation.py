"""The steps that `run`, `score` and `audit` share, from their options to the finished report."""

import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from nullrow.analysis.results import analyse
from nullrow.api.arguments import PathLike
from nullrow.core.options import StudyOptions
from nullrow.core.storage import to_tables
from nullrow.core.study import Record, Study
from nullrow.errors import InputError, listing
from nullrow.kinds.base import OPTIONS_OF_SOME_KINDS, kind_of
from nullrow.models import cluster
from nullrow.models.sources import ModelSource
from nullrow.paths import user_path
from nullrow.report import receipt
from nullrow.report.folder import FORMAT, check_report_folder
from nullrow.report.plans.checking import check_plan
from nullrow.report.plans.schema import read_plan
from nullrow.report.report import Report
from nullrow.scores.source import ScoreSource
from nullrow.tasks.filters import parse_conditions
from nullrow.tasks.spec import Task, TaskSpec

_KEYS_WITHOUT_ITEMS = ("unknown_ids", "not_run", "genome_similarity")
"""Format 1 has these keys in every report, even where they are empty."""


class Evaluation:
    """Turns a task and its scores into a report. It checks the plan and the output folder before any slow work."""

    def __init__(self, command: str, options: StudyOptions, *, plan: PathLike | None, out: PathLike | None) -> None:
        self.command = command
        self.options = options
        self.input_files: list[Path] = []
        self.notes: list[str] = []
        """Sentences on how the user's files were read."""
        self.not_run: dict[str, str] = {}
        self.settings: Record = {}
        """Further options for the receipt."""
        self._started = time.perf_counter()
        parse_conditions(options.where)
        self._out = None if out is None else user_path(out)
        if self._out:
            check_report_folder(self._out)
        self._plan: Record | None = None
        if plan is not None:
            self._plan, declared = read_plan(user_path(plan))
            self.options = replace(options, planned_by=declared.breakdowns)

    def report(self, task: Task, sources: Sequence[ScoreSource]) -> Report:
        """Score the task with these sources, analyse it, and save the report if a folder was named."""
        self.input_files += [file for source in sources for file in source.files]
        inputs = [receipt.input_record(file) for file in dict.fromkeys(self.input_files)]
        built = kind_of(task.spec).build_studies(task, sources, self.options)
        cluster.leave_unless_first()
        unknown_ids = [source.unknown_ids(task, built.studies[0].parts) for source in sources]
        _require_scores(built.studies[0])
        notes = [*self.notes, *dict.fromkeys(note for source in sources for note in source.notes), *built.notes]
        notes += _copies_of_the_label(built.studies[0])
        not_run = self.not_run | built.not_run | task.not_run
        source_files = {file.name: file for config in task.spec.configs.values() for file in config.sources}
        about = {
            "task": _describe_task(task, built.studies[0], notes) | {"where": list(self.options.where)},
            "unknown_ids": [record for record in unknown_ids if record],
            "not_run": [{"name": name, "reason": reason} for name, reason in not_run.items()],
            **built.extras,
        }
        origins = {
            "inputs": inputs,
            "sources": [file.model_dump() for file in source_files.values()],
            "task_files": {name: config.sha256 for name, config in task.spec.configs.items() if config.sha256},
            "models": [source.receipt() for source in sources if isinstance(source, ModelSource)],
        }
        return self.finish(built.studies, about, origins)

    def finish(self, studies: list[Study], about: Record, origins: Record) -> Report:
        """Analyse the studies, and seal and save their report.

        `about` holds the report's keys that cannot be computed from its items. `origins` holds the receipt's keys
        that say where the items and scores came from.
        """
        with ThreadPoolExecutor(1) as beside:
            column_hashes = beside.submit(receipt.column_hashes, to_tables(studies))
            results = analyse(studies)
        data = {"format": FORMAT, "task": about["task"], **results, **{key: [] for key in _KEYS_WITHOUT_ITEMS}, **about}
        data["checks"] = check_plan(self._plan["text"], data) if self._plan else []
        data["receipt"] = {
            "command": self.command,
            **origins,
            "plan": self._plan,
            "settings": data["study"]["protocol"] | self.settings,
            "seed": studies[0].settings.seed,
            "versions": receipt.versions(),
            "outputs": {"columns": column_hashes.result()},
            "wall_seconds": round(time.perf_counter() - self._started, 3),
        }
        data["receipt"][receipt.SEAL] = receipt.seal(data)
        report = Report(data, studies)
        if self._out:
            report.save(self._out)
        return report


def check_kind_options(spec: TaskSpec, options: StudyOptions, further: Mapping[str, object]) -> None:
    """Refuse an option that has no meaning for a task's kind. `further` holds a command's own, by their flags."""
    given = {"--capacity": options.capacity, "--hold": options.hold or spec.hold, "--rungs": options.rungs, **further}
    for flag in OPTIONS_OF_SOME_KINDS:
        if given.get(flag) and flag not in kind_of(spec).options:
            raise InputError(
                f"{flag} has no meaning for {spec.name}, which is a task of the kind {spec.kind}. Drop it."
            )


def _require_scores(study: Study) -> None:
    for index, model in enumerate(study.scorers):
        if model.role == "control" or any(
            part.scorers[index].scored[part.items.eligible].any() for part in study.parts
        ):
            continue
        why = "" if model.reasons is None else f" ({listing(model.reasons.dropna().unique(), 2)})"
        fix = (
            "Choose a model that can read them."
            if model.provenance.origin == "model"
            else "Give scores for those items."
        )
        raise InputError(f"{model.name} has no score for any labelled test item{why}. {fix}")


def _copies_of_the_label(study: Study) -> Iterator[str]:
    """Yield a warning for each model whose scores equal the labels, as when the wrong column was passed."""
    for index, model in enumerate(study.models):
        is_copy = all(
            np.array_equal(part.models[index].scores, part.items.label, equal_nan=True) for part in study.parts
        )
        if is_copy and model.provenance.origin == "user":
            yield f"Warning: the scores of {model.name} are exactly the labels. Check that they are predictions."


def _describe_task(task: Task, study: Study, further_notes: list[str]) -> Record:
    spec = task.spec
    return {
        "name": spec.name,
        "version": spec.version,
        "official": task.official,
        "primary_metric": study.settings.primary_metric,
        "title": spec.title,
        "configs": list(spec.configs),
        "missing": task.missing,
        "notes": [*task.notes, *further_notes],
        "citation": spec.citation,
        "licence": spec.licence,
        "redistributable": spec.redistributable,
    }
