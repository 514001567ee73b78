"""Results on the very same items, joined into one study. No stored number is read: only per-item scores."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nullrow.analysis.measuring import in_key_order
from nullrow.core.merging import Member, merged, shared_controls
from nullrow.core.settings import DEFAULT_RESAMPLES
from nullrow.core.storage import to_tables
from nullrow.core.study import Record, Study
from nullrow.earlier_releases.upgrading import upgraded
from nullrow.leaderboards.results import StoredResult, is_non_commercial
from nullrow.report import receipt


@dataclass
class ModelResult:
    """One model of a stored result, as it stands on a board."""

    name: str
    """Its name on the board, which no other model there has."""
    own_name: str
    """Its name in its own report."""
    entry: StoredResult
    study: Study
    facts: Record
    board: str


@dataclass
class Board:
    """The models whose results are on the very same items, and can therefore be ranked."""

    id: str
    task: Record
    non_commercial: bool
    models: list[ModelResult] = field(default_factory=list)

    def study(self, models: Sequence[ModelResult]) -> Study:
        """Return one study of these models. The shared controls are the same whoever takes part."""
        # Any result has the same items, but one of an earlier release may not know their mutations.
        base = max((each.study for each in self.models), key=lambda each: each.parts[0].items.mutations is not None)
        return merged([base], [Member(each.study, each.own_name, each.name) for each in models])


def _comparable(study: Study) -> Study:
    """In one order, and with only what a leaderboard shows."""
    settings, parts = study.settings, []
    for stored in sorted(study.parts, key=lambda part: part.name):
        part = in_key_order(stored)[0]
        scorers = [replace(each, adds_to=None) for each in part.scorers if not each.made_from]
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
    controls = [each.name for each in shared_controls(study.parts[0])]
    settings = study.settings
    capacity = settings.capacity if settings.primary.has_capacity else None
    about = [task["name"], task["version"], task["configs"], study.view, settings.metrics, capacity, settings.seed]
    return hashlib.sha256(repr([about, items, controls]).encode()).hexdigest()[:12]


def _scores_hash(model: ModelResult) -> str:
    scorers = [each for part in model.study.parts for each in part.scorers if each.name == model.own_name]
    parts = [-each.scores if each.lower_is_better else each.scores for each in scorers]
    return hashlib.sha256(np.nan_to_num(np.concatenate(parts), nan=-np.inf).tobytes()).hexdigest()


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
        if (key := (each.board, each.own_name, each.facts["revision"], _scores_hash(each))) not in seen:
            seen.add(key)
            board = boards.setdefault((each.board, apart), Board(each.board, each.entry.report["task"], apart))
            board.models.append(replace(each))
    for board in boards.values():
        controls = {each.name for each in board.models[0].study.scorers if each.role == "control"}
        uses = Counter(each.own_name for other in boards.values() if other.id == board.id for each in other.models)
        for each in (each for each in board.models if uses[each.own_name] > 1 or each.own_name in controls):
            each.name = f"{each.own_name} [{each.entry.id[:6]}]"
    return sorted(
        boards.values(), key=lambda each: (each.non_commercial, each.task["name"], each.task["configs"], each.id)
    )
