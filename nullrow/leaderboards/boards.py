"""Results on the very same items, joined into one study. No stored number is read: only per-item scores."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nullrow.analysis.measuring import canonical
from nullrow.core.storage import to_tables
from nullrow.core.study import DEFAULT_RESAMPLES, Record, Scores, Study
from nullrow.earlier_releases.upgrading import upgraded
from nullrow.leaderboards.results import StoredResult, is_non_commercial
from nullrow.report import receipt


@dataclass
class ModelResult:
    name: str
    """Distinct on its board."""
    model: str
    """In its own report."""
    entry: StoredResult
    study: Study
    facts: Record
    board: str

    def scorers(self, part: int) -> list[Scores]:
        """The model, then the controls that are its alone."""
        scorers = self.study.parts[part].scorers
        own = [each for each in scorers if each.control_for == self.model]
        return [
            replace(next(each for each in scorers if each.name == self.model), name=self.name),
            *(replace(each, name=f"{each.name.partition('(')[0]}({self.name})", control_for=self.name) for each in own),
        ]


@dataclass
class Board:
    id: str
    task: Record
    non_commercial: bool
    models: list[ModelResult] = field(default_factory=list)

    def study(self, models: Sequence[ModelResult]) -> Study:
        """The shared controls are the same whoever takes part."""
        # Any result has the same items, but one of an earlier release may not know their mutations.
        base = max((each.study for each in self.models), key=lambda each: each.parts[0].items.mutations is not None)
        parts = []
        for at, part in enumerate(base.parts):
            own = [each.scorers(at) for each in models]
            shared = [each for each in part.scorers if each.role == "control" and each.control_for is None]
            parts.append(
                replace(part, scorers=[*(each[0] for each in own), *shared, *(c for each in own for c in each[1:])])
            )
        return replace(base, parts=parts)


def _comparable(study: Study) -> Study:
    """In one order, and with only what a leaderboard shows."""
    settings, parts = study.settings, []
    for stored in sorted(study.parts, key=lambda part: part.name):
        part = canonical(stored)[0]
        scorers = [replace(each, adds_to=None) for each in part.scorers]
        required = {column: each for column, each in part.items.shortcuts.items() if each.is_required}
        items = replace(part.items, breakdowns={}, shortcuts=required)
        parts.append(replace(part, items=items, scorers=scorers, training=None))
    # The grade needs every rung.
    metrics = settings.metrics if settings.is_graded else [settings.primary_metric, settings.deciding.name]
    metrics = [*metrics, "auroc"] if settings.primary.needs_position else metrics
    settings = replace(settings, metrics=list(dict.fromkeys(metrics)), n_resamples=DEFAULT_RESAMPLES)
    return replace(study, parts=parts, settings=settings, means={})


def _board_id(task: Record, study: Study) -> str:
    """Differs with the task's version, its items, labels or groups, its controls, and whatever else fixes a number."""
    bare = replace(study, parts=[replace(part, scorers=[]) for part in study.parts])
    hashes = receipt.column_hashes(to_tables([bare]))
    items = [hashes.get(name) for name in ("item_id", "part", "label", "binary_label", "groups", "stratum")]
    items += [f"{name} {digest}" for name, digest in sorted(hashes.items()) if name.startswith(("level:", "value:"))]
    controls = [each.name for each in study.scorers if each.role == "control" and each.control_for is None]
    settings = study.settings
    capacity = settings.capacity if settings.primary.has_capacity else None
    about = [task["name"], task["version"], task["configs"], study.view, settings.metrics, capacity, settings.seed]
    return hashlib.sha256(repr([about, items, controls]).encode()).hexdigest()[:12]


def _scores_hash(model: ModelResult) -> str:
    scorers = [model.scorers(at)[0] for at in range(len(model.study.parts))]
    parts = (-each.scores if each.lower_is_better else each.scores for each in scorers)
    return hashlib.sha256(np.nan_to_num(np.concatenate(list(parts)), nan=-np.inf).tobytes()).hexdigest()


def models_of(entry: StoredResult) -> list[ModelResult]:
    study = _comparable(upgraded(entry.study()))
    board = _board_id(entry.report["task"], study)
    return [ModelResult(model, model, entry, study, entry.facts(model), board) for model in entry.models]


def boards_of(models: Iterable[ModelResult]) -> list[Board]:
    """Non-commercial models get a board of their own, with the same id."""
    boards: dict[tuple[str, bool], Board] = {}
    seen = set()
    for each in sorted(models, key=lambda each: each.entry.id):
        apart = is_non_commercial(each.facts["licence"])
        if (key := (each.board, each.model, each.facts["revision"], _scores_hash(each))) not in seen:
            seen.add(key)
            board = boards.setdefault((each.board, apart), Board(each.board, each.entry.report["task"], apart))
            board.models.append(replace(each))
    for board in boards.values():
        controls = {each.name for each in board.models[0].study.scorers if each.role == "control"}
        uses = Counter(each.model for other in boards.values() if other.id == board.id for each in other.models)
        for each in (each for each in board.models if uses[each.model] > 1 or each.model in controls):
            each.name = f"{each.model} [{each.entry.id[:6]}]"
    return sorted(
        boards.values(), key=lambda each: (each.non_commercial, each.task["name"], each.task["configs"], each.id)
    )
