"""`compare`: join stored reports on the same items into one."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nullrow.analysis.lookup import Results
from nullrow.api.arguments import PathLike
from nullrow.api.evaluation import Evaluation
from nullrow.controls import universal
from nullrow.core.aligning import StudiesDiffer, aligned
from nullrow.core.arguments import checks_arguments
from nullrow.core.items import content_keys
from nullrow.core.merging import Member, merged, shared_controls
from nullrow.core.options import StudyOptions
from nullrow.core.registry import KINDS
from nullrow.core.scores import Scores, own_control_name
from nullrow.core.study import Record, Study
from nullrow.earlier_releases.upgrading import upgraded
from nullrow.errors import InputError, listing
from nullrow.leaderboards.results import read_metadata
from nullrow.limits import check_limits
from nullrow.paths import user_path
from nullrow.report import receipt
from nullrow.report.folder import REPORT_FILE, report_folder
from nullrow.report.report import Report, studies_of
from nullrow.report.sentences import task_name


@dataclass
class _Compared:
    """One of the reports, with its studies as today's rules need them."""

    name: str
    data: Record
    studies: list[Study]
    folder: Path | None
    new_names: dict[str, str] = field(default_factory=dict)
    """The name in the joined report of each model that takes part."""

    @property
    def short_name(self) -> str:
        """Return the last part of the folder's path, or the report's name if it has no folder."""
        return self.folder.resolve().name if self.folder else self.name


@checks_arguments
def compare(*reports: Any, out: PathLike | None = None) -> Report:
    """Join reports on the same items into one, as if their models had run together. No model is run again.

    The statistics are computed again from the stored scores, with the largest number of resamples among the reports.
    Reports that differ in their items, labels, groups, seed or primary metric are refused, with what differs.

    Parameters
    ----------
    *reports : Report, str or path
        At least two reports, or the folders that they were saved in. A list or a dict of them will do too.
    out : path, optional
        A folder to save the joined report in.

    Returns
    -------
    Report
        Every model beside the controls, with the paired difference between each two. Models of the same name get
        their report's folder, or its number, after their name.

    Examples
    --------
    >>> import nullrow
    >>> table = {"id": list("abcdef"), "y": [0, 0, 0, 1, 1, 1], "old": [1, 5, 2, 3, 4, 6], "new": [1, 2, 3, 4, 5, 6]}
    >>> old, new = (nullrow.audit(table, label="y", score=name) for name in ("old", "new"))
    >>> round(nullrow.compare(old, new).difference("new", "old").value, 3)
    0.222
    """
    evaluation = Evaluation("compare", StudyOptions(), plan=None, out=out)
    given = _labelled(reports)
    if len(given) < 2:
        raise InputError("A comparison needs at least two reports. Name the folders that --out wrote.")
    compared = [_opened(report, label) for label, report in given]
    # Earlier releases stored less about the items, so those are taken from one of today's reports if there is one.
    base = next((each for each in compared if Results(each.data).is_current), compared[0])
    for other in compared:
        if other is not base:
            other.studies = _aligned_studies(base, other)
    _name_models(compared)
    studies = [_joined_view(base, compared, view) for view in range(len(base.studies))]
    notes = []
    if any(
        not np.array_equal(each.studies[0].parts[0].items.keys, base.studies[0].parts[0].items.keys)
        for each in compared
    ):
        _require_one_table(compared)
        studies = [_with_keys_of_all_scores(studies[0])]
        notes.append("The table has no ids, so the reports' items were matched by their row numbers.")
    if earlier := [each.name for each in compared if not Results(each.data).is_current]:
        notes.append(f"An earlier release made {listing(earlier)}. The verdicts here follow today's rules.")
    return evaluation.finish(studies, _about(base, compared, notes), _origins(compared))


def _labelled(reports: Sequence[Any]) -> list[tuple[str, Any]]:
    """Return each report with what messages call it, unless it has a folder: its key in a dict, or else its number."""
    given: list[tuple[str, Any]] = []
    for item in reports:
        if isinstance(item, Mapping) and not isinstance(item, Report):
            given += [(str(label), report) for label, report in item.items()]
        else:
            is_one = isinstance(item, Report | str | pd.DataFrame) or not isinstance(item, Iterable)
            given += [(f"report {len(given) + at}", each) for at, each in enumerate([item] if is_one else item, 1)]
    return given


def _opened(report: Any, label: str) -> _Compared:
    folder = None
    if not isinstance(report, Report | str | os.PathLike):
        raise InputError(f"compare takes reports or their folders, and was given {type(report).__name__}.")
    if not isinstance(report, Report):
        folder = report_folder(user_path(report))
        report = Report.load(folder)
    studies = [upgraded(study) for study in studies_of(report)]
    if folder:
        studies = [_with_licences(study, read_metadata(folder).licences) for study in studies]
    return _Compared(str(folder or label), dict(report), studies, folder)


def _with_licences(study: Study, licences: dict[str, str]) -> Study:
    """A published result can state licences beside its report. They must not be lost in the joined one."""

    def licensed(scorer: Scores) -> Scores:
        return replace(
            scorer, provenance=replace(scorer.provenance, licence=licences.get(scorer.name, scorer.provenance.licence))
        )

    return replace(study, parts=[replace(part, scorers=list(map(licensed, part.scorers))) for part in study.parts])


def _aligned_studies(base: _Compared, other: _Compared) -> list[Study]:
    tasks = [task_name(Results(each.data)) for each in (base, other)]
    try:
        views = [[study.view for study in each.studies] for each in (base, other)]
        if views[0] != views[1]:
            raise StudiesDiffer(f"their views: {listing(views[0])} against {listing(views[1])}")
        return [aligned(ours, theirs) for ours, theirs in zip(base.studies, other.studies, strict=True)]
    except StudiesDiffer as difference:
        names = f"{base.name} and {other.name}"
        if tasks[0] != tasks[1]:
            names = f"{base.name} is on {tasks[0]}, and {other.name} on {tasks[1]}. They"
        raise InputError(
            f"{names} differ in {difference}. Only reports on the same items, made with "
            "the same options, can be compared. Run one of them again to match the other."
        ) from None


def _have_same_scores(first: _Compared, second: _Compared, name: str) -> bool:
    ours, theirs = first.studies[0].oriented_scores(name), second.studies[0].oriented_scores(name)
    return np.array_equal(ours, theirs, equal_nan=True)


def _name_models(compared: list[_Compared]) -> None:
    """Decide which models take part, and tell apart those of one name. A model that two reports hold counts once."""
    known = [(report, control.name) for report in compared for control in shared_controls(report.studies[0].parts[0])]
    taking_part = []
    for report in compared:
        for model in report.studies[0].models:
            if not any(name == model.name and _have_same_scores(report, other, name) for other, name in known):
                known.append((report, model.name))
                taking_part.append((report, model.name))
    check_limits(n_scorers=len(taking_part))
    uses = Counter(name for _, name in known)
    short_names = Counter(each.short_name for each in compared)
    for report, name in taking_part:
        label = report.short_name if short_names[report.short_name] == 1 else report.name
        report.new_names[name] = name if uses[name] == 1 else f"{name} [{label}]"


def _joined_view(base: _Compared, compared: list[_Compared], view: int) -> Study:
    members = [Member(each.studies[view], own, new) for each in compared for own, new in each.new_names.items()]
    studies = [base.studies[view], *(each.studies[view] for each in compared if each is not base)]
    study = merged(studies, members, is_only_model=len(members) == 1)
    parts = []
    for index, part in enumerate(study.parts):
        items = [each.parts[index].items for each in studies]
        breakdowns = {column: levels for each in items for column, levels in each.breakdowns.items()}
        shortcuts = {column: shortcut for each in items for column, shortcut in each.shortcuts.items()}
        parts.append(replace(part, items=replace(part.items, breakdowns=breakdowns, shortcuts=shortcuts)))
    settings = replace(study.settings, n_resamples=max(each.settings.n_resamples for each in studies))
    return replace(study, parts=parts, settings=settings, findings=_distinct(each.findings for each in studies))


def _require_one_table(compared: list[_Compared]) -> None:
    """Rows without ids can be matched only by their numbers, which mean the same only in the same file."""
    hashes = {record["sha256"] for each in compared for record in each.data["receipt"]["inputs"][:1]}
    if len(hashes) > 1:
        raise InputError(
            f"{listing(each.name for each in compared)} audit different files that have no ids, so their rows cannot "
            "be matched safely. Audit each again with --id, or put the score columns in one table."
        )


def _with_keys_of_all_scores(study: Study) -> Study:
    """A table without ids takes its keys from all its score columns, so joining some changes the random draws."""
    [part] = study.parts
    columns = [each for each in part.scorers if each.provenance.origin == "user" and not each.made_from]
    scores = [each.scores for each in sorted(columns, key=lambda each: each.name)]
    items = replace(part.items, keys=content_keys([*scores, part.items.keys]))
    scorers = [universal.random(items, seed=study.settings.seed) if each.is_draw else each for each in part.scorers]
    return replace(study, parts=[replace(part, items=items, scorers=scorers)])


def _distinct(lists: Iterable[Sequence[Any]]) -> list[Any]:
    found: list[Any] = []
    for entry in chain.from_iterable(lists):
        if entry not in found:
            found.append(entry)
    return found


def _renamed(report: _Compared, records: Sequence[Record]) -> list[Record]:
    """Return records under their scorers' new names, without those of a model that does not take part."""
    new_names = dict(report.new_names)
    for control in report.studies[0].scorers:
        if control.control_type and control.control_for in report.new_names:
            new_names[control.name] = own_control_name(
                control.control_type, new_names[control.control_for], is_only_model=False
            )
    return [
        record | {"scorer": new_names[record["scorer"]]} if "scorer" in record else record
        for record in records
        if "scorer" not in record or record["scorer"] in new_names
    ]


def _about(base: _Compared, compared: list[_Compared], notes: list[str]) -> Record:
    """Return the keys of the joined report that are not computed from its items."""
    tasks = [each.data["task"] for each in compared]
    about: Record = {
        "task": base.data["task"]
        | {
            "official": all(task["official"] for task in tasks),
            "redistributable": all(task.get("redistributable", False) for task in tasks),
            "where": base.data["task"].get("where", []),
            "notes": [*_distinct(task["notes"] for task in tasks), *notes],
        }
    }
    for key in ("unknown_ids", "not_run", "genome_similarity", *KINDS.named(base.studies[0].kind).extra_keys):
        about[key] = _distinct(_renamed(each, each.data.get(key, [])) for each in compared)
    return about


def _origins(compared: list[_Compared]) -> Record:
    receipts = [each.data["receipt"] for each in compared]
    return {
        "compared_commands": _distinct(each.get("compared_commands", [each["command"]]) for each in receipts),
        "inputs": [receipt.input_record(each.folder / REPORT_FILE) for each in compared if each.folder],
        "sources": _distinct(each["sources"] for each in receipts),
        "task_files": receipts[0].get("task_files", {}),
        "models": [record for each in compared for record in _renamed(each, each.data["receipt"]["models"])],
    }
