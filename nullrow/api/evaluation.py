"""The steps that `run`, `score` and `audit` share, from their common options to the finished report."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nullrow.analysis.results import analyse
from nullrow.core.storage import to_tables
from nullrow.core.study import Record, Study
from nullrow.errors import InputError, listing
from nullrow.kinds.pairs.studies import PairAssembly
from nullrow.kinds.ranking import Assembly, Score, StudyOptions
from nullrow.paths import user_path
from nullrow.report import receipt
from nullrow.report.plans.checking import check_plan
from nullrow.report.plans.schema import read_plan
from nullrow.report.report import FORMAT, Report, check_report_folder
from nullrow.tasks.spec import Task

PathLike = str | os.PathLike[str]
Conditions = str | Sequence[str] | Mapping[str, Any]


def several(value: Any) -> list[Any]:
    """Python callers may give one value where a list is allowed."""
    if value is None:
        return []
    values = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    for wrong in (each for each in values if not isinstance(each, str | os.PathLike)):
        raise InputError(
            f"An option takes names or paths, and was given {type(wrong).__name__}. Pass the name of the "
            "column, file or model."
        )
    return values


def _conditions(where: Conditions) -> list[str]:
    """Python callers may give `{"mutations": [1, 2]}` for `["mutations=1", "mutations=2"]`."""
    if not isinstance(where, Mapping):
        return several(where)
    lists = {column: each if isinstance(each, list | tuple | set) else [each] for column, each in where.items()}
    return [f"{column}={value}" for column, values in lists.items() for value in values]


def paths(value: PathLike | Sequence[PathLike] | None) -> list[Path]:
    return [user_path(place) for place in several(value)]


@dataclass
class Evaluation:
    verb: str
    settings: StudyOptions
    out: Path | None
    plan: Record | None
    started: float = field(default_factory=time.perf_counter)
    inputs: list[Record] = field(default_factory=list)
    not_run: list[Record] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """On how the user's files were read."""

    @classmethod
    def start(
        cls,
        verb: str,
        *,
        plan: PathLike | None,
        out: PathLike | None,
        by: str | Sequence[str],
        hold: str | Sequence[str],
        where: Conditions,
        **settings: Any,
    ) -> "Evaluation":
        folder = None if out is None else paths([out])[0]
        if folder:
            check_report_folder(folder)
        views = [view.strip() for text in several(settings.pop("views", None)) for view in text.split(",")]
        stored, planned_by = None, []
        if plan is not None:
            stored, declared = read_plan(paths([plan])[0])
            planned_by = declared.breakdowns
        settings |= {"by": several(by), "hold": several(hold), "where": _conditions(where)}
        return cls(verb, StudyOptions(views=views, planned_by=planned_by, **settings), folder, stored)

    def read(self, path: Path) -> None:
        """Record an input file."""
        self.inputs.append(receipt.input_record(path))

    def studies(self, task: Task, score: Score) -> list[Study]:
        assembly = (PairAssembly if task.spec.kind == "pairs" else Assembly)(task, self.settings)
        studies = assembly.studies(score)
        self.not_run += assembly.not_run_records()
        return [replace(studies[0], findings=assembly.findings), *studies[1:]]

    def finish(
        self,
        task: Task,
        studies: list[Study],
        *,
        models: Sequence[Record] = (),
        options: Record | None = None,
        unknown_ids: Sequence[Record] = (),
        genome_similarity: Sequence[Record] = (),
        extras: Record | None = None,
    ) -> Report:
        """`exhibits` are further keys of the report, which cannot be recomputed from its items."""
        study = studies[0]
        _require_scores(study)
        with ThreadPoolExecutor(1) as beside:
            column_hashes = beside.submit(receipt.column_hashes, to_tables(studies))
            results = analyse(studies)
        data = {
            "format": FORMAT,
            "task": _about(task, study, self.notes) | {"where": list(self.settings.where)},
            **results,
            "unknown_ids": list(unknown_ids),
            "not_run": [*self.not_run, *({"name": name, "reason": why} for name, why in task.passed_over.items())],
            "genome_similarity": list(genome_similarity),
            **(extras or {}),
        }
        data["checks"] = check_plan(self.plan["text"], data) if self.plan else []
        sources = {source.name: source for config in task.spec.configs.values() for source in config.sources}
        data["receipt"] = {
            "command": self.verb,
            "inputs": self.inputs,
            "sources": [source.model_dump() for source in sources.values()],
            "task_files": {name: config.sha256 for name, config in task.spec.configs.items() if config.sha256},
            "models": list(models),
            "plan": self.plan,
            "settings": {**data["study"]["protocol"], **(options or {})},
            "seed": study.settings.seed,
            "versions": receipt.versions(),
            "outputs": {"columns": column_hashes.result()},
            "wall_seconds": round(time.perf_counter() - self.started, 3),
        }
        data["receipt"][receipt.SEAL] = receipt.seal(data)
        report = Report(data, studies)
        if self.out:
            report.save(self.out)
        return report


def _require_scores(study: Study) -> None:
    for index, model in enumerate(study.scorers):
        if model.role == "model" and not any(p.scorers[index].scored[p.items.eligible].any() for p in study.parts):
            why = "" if model.reasons is None else f" ({listing(model.reasons.dropna().unique(), 2)})"
            fix = (
                "Choose a model that can read them."
                if study.settings.primary.outcome
                else "Give scores for those items."
            )
            raise InputError(f"{model.name} has no score for any labelled test item{why}. {fix}")


def _about(task: Task, study: Study, further_notes: list[str]) -> Record:
    spec = task.spec
    notes = dict.fromkeys(note for config in spec.configs.values() for note in config.notes)
    return {
        "name": spec.name,
        "version": spec.version,
        "official": task.official,
        "primary_metric": study.settings.primary_metric,
        "title": spec.title,
        "configs": list(spec.configs),
        "missing": task.missing,
        "notes": [*notes, *further_notes],
        "citation": spec.citation,
        "licence": spec.licence,
        "redistributable": spec.redistributable,
    }
