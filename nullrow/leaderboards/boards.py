"""This module sorts stored results into boards. A *board* holds the models that were run on the very same items.

A board's numbers are computed from the scores of the single items. No stored metric is read.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nullrow.analysis.measuring import in_key_order
from nullrow.core.merging import Member, merged, shared_controls
from nullrow.core.settings import DEFAULT_RESAMPLES
from nullrow.core.storage import to_tables
from nullrow.core.study import Part, Record, Study
from nullrow.earlier_releases.upgrading import upgraded
from nullrow.leaderboards.results import StoredResult, is_non_commercial
from nullrow.report import receipt


@dataclass
class ModelResult:
    """A model result is one model of a stored result, as it stands on a board."""

    name: str
    """This is its name on the board, which no other model there has."""
    name_in_report: str
    stored: StoredResult
    study: Study
    """This is the stored study, reduced to what a leaderboard shows."""
    facts: Record
    """These are its setting, revision, licence and so on, from `StoredResult.facts`."""
    board_id: str


@dataclass
class Board:
    """A board holds the models whose results are on the very same items, and can therefore be ranked."""

    id: str
    task: Record
    non_commercial: bool
    models: list[ModelResult] = field(default_factory=list)

    def study(self, models: Sequence[ModelResult]) -> Study:
        """Return one study of these models. The shared controls are the same whichever models take part."""
        # Any result has the same items, but one of an earlier release may not know their mutations.
        studies = [model.study for model in self.models]
        base = next((study for study in studies if study.parts[0].items.mutations is not None), studies[0])
        return merged([base], [Member(model.study, model.name_in_report, model.name) for model in models])


def _comparable_study(study: Study) -> Study:
    """Return a study with its parts and items in a fixed order, and with only what a leaderboard shows."""
    parts = [_comparable_part(part) for part in sorted(study.parts, key=lambda part: part.name)]
    settings = study.settings
    # A grade is made from every metric of its study.
    metrics = list(settings.metrics) if settings.is_graded else [settings.primary_metric, settings.deciding.name]
    if settings.primary.needs_position:
        metrics.append("auroc")
    settings = replace(settings, metrics=list(dict.fromkeys(metrics)), n_resamples=DEFAULT_RESAMPLES)
    return replace(study, parts=parts, settings=settings, means={})


def _comparable_part(stored: Part) -> Part:
    part = in_key_order(stored)[0]
    scorers = [replace(scorer, adds_to=None) for scorer in part.scorers if not scorer.made_from]
    required = {column: shortcut for column, shortcut in part.items.shortcuts.items() if shortcut.is_required}
    items = replace(part.items, breakdowns={}, shortcuts=required)
    return replace(part, items=items, scorers=scorers, training=None)


def _board_id(task: Record, study: Study) -> str:
    """Return a hash of all that fixes a board's numbers, such as the task's version, items, labels and controls."""
    without_scores = replace(study, parts=[replace(part, scorers=[]) for part in study.parts])
    hashes = receipt.column_hashes(to_tables([without_scores]))
    items = [hashes.get(name) for name in ("item_id", "part", "label", "binary_label", "groups", "stratum")]
    items += [f"{name} {digest}" for name, digest in sorted(hashes.items()) if name.startswith(("level:", "value:"))]
    controls = [control.name for control in shared_controls(study.parts[0])]
    settings = study.settings
    capacity = settings.capacity if settings.primary.has_capacity else None
    setup = [task["name"], task["version"], task["configs"], study.view, settings.metrics, capacity, settings.seed]
    return hashlib.sha256(repr([setup, items, controls]).encode()).hexdigest()[:12]


def _scores_hash(model: ModelResult) -> str:
    """Return a hash of a model's scores in all parts, turned so that higher is better."""
    scores = model.study.oriented_scores(model.name_in_report)
    return hashlib.sha256(np.nan_to_num(scores, nan=-np.inf).tobytes()).hexdigest()


def models_of(stored: StoredResult) -> list[ModelResult]:
    """Read a stored result's items, and return each of its models with the id of the board that it belongs on."""
    study = _comparable_study(upgraded(stored.study()))
    board_id = _board_id(stored.report["task"], study)
    return [
        ModelResult(name, name_in_report=name, stored=stored, study=study, facts=stored.facts(name), board_id=board_id)
        for name in stored.models
    ]


def boards_of(models: Iterable[ModelResult]) -> list[Board]:
    """Sort models into boards, and drop repeats. Non-commercial models get a board of their own, with the same id."""
    boards: dict[tuple[str, bool], Board] = {}
    seen = set()
    for model in sorted(models, key=lambda model: model.stored.id):
        identity = (model.board_id, model.name_in_report, model.facts["revision"], _scores_hash(model))
        if identity in seen:
            continue
        seen.add(identity)
        non_commercial = is_non_commercial(model.facts["licence"])
        key = (model.board_id, non_commercial)
        if key not in boards:
            boards[key] = Board(model.board_id, model.stored.report["task"], non_commercial)
        boards[key].models.append(replace(model))  # It is a copy, because its name may change below.
    _make_names_unique(list(boards.values()))
    return sorted(
        boards.values(), key=lambda board: (board.non_commercial, board.task["name"], board.task["configs"], board.id)
    )


def _make_names_unique(boards: list[Board]) -> None:
    """Add its result's id to a model's name, if a control or another model on the same items has that name too."""
    uses = Counter((board.id, model.name_in_report) for board in boards for model in board.models)
    for board in boards:
        controls = {scorer.name for scorer in board.models[0].study.scorers if scorer.role == "control"}
        for model in board.models:
            if uses[board.id, model.name_in_report] > 1 or model.name_in_report in controls:
                model.name = f"{model.name_in_report} [{model.stored.id[:6]}]"
