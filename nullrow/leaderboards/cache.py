"""This module keeps the leaderboards of some stores, and computes one again only when its results have changed."""

import threading
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

from nullrow.core.study import Record
from nullrow.errors import InputError, suggest
from nullrow.leaderboards.boards import Board, ModelResult, boards_of, models_of
from nullrow.leaderboards.results import StoredResult
from nullrow.leaderboards.stores import FolderStore
from nullrow.leaderboards.tables import board_tables, compare_models


class _CachedTables(NamedTuple):
    """These are a board's tables, with the results and names of the models from which they were computed."""

    members: list[tuple[str, str]]
    tables: list[Record]


def _models_or_error(stored: StoredResult) -> list[ModelResult] | str:
    try:
        return models_of(stored)
    except InputError as error:
        return str(error)


class LeaderboardCache:
    """The cache reads each stored result once, and ranks each board once. Several threads may share it."""

    def __init__(self, stores: Sequence[FolderStore]) -> None:
        self._stores = stores
        self._lock = threading.RLock()
        self._boards: list[Board] = []
        self._by_folder: dict[Path, list[ModelResult] | str] = {}
        """This holds each stored result's models, or the reason why they cannot be read."""
        self._tables: dict[tuple[str, bool], _CachedTables] = {}

    def boards(self) -> list[Board]:
        """Return the boards of the results that the stores hold now."""
        with self._lock:
            results = {stored.folder: stored for store in self._stores for stored in store.entries()}
            if results.keys() != self._by_folder.keys():
                self._by_folder = {
                    folder: self._by_folder.get(folder) or _models_or_error(stored)
                    for folder, stored in results.items()
                }
                readable = [models for models in self._by_folder.values() if isinstance(models, list)]
                self._boards = boards_of(model for models in readable for model in models)
            return self._boards

    @property
    def left_out(self) -> list[str]:
        """Return the reason for each folder that was on no board when the stores were last read."""
        unreadable = [reason for store in self._stores for reason in store.unreadable.values()]
        damaged = [reason for reason in self._by_folder.values() if isinstance(reason, str)]
        return unreadable + damaged

    def tables(self) -> list[Record]:
        """Return the ranked tables of all boards."""
        with self._lock:
            return [table for board in self.boards() for table in self._tables_of(board)]

    def _tables_of(self, board: Board) -> list[Record]:
        key = (board.id, board.non_commercial)
        members = [(model.stored.id, model.name) for model in board.models]
        if key not in self._tables or self._tables[key].members != members:
            self._tables[key] = _CachedTables(members, board_tables(board))
        return self._tables[key].tables

    def names(self) -> list[str]:
        """Return the names of the models on any board, sorted."""
        return sorted({model.name for board in self.boards() for model in board.models})

    def compare(self, first: str, second: str) -> list[Record]:
        """Return two models' paired difference on every set of items for which both have a result.

        A non-commercial model can be compared with any other, although it is ranked on a separate board.
        """
        names = self.names()
        for name in (first, second):
            if name not in names:
                raise InputError(f"No leaderboard has {str(name)[:120]!r}. {suggest(str(name), names)}")
        if first == second:
            raise InputError("A comparison needs two models. Choose another as the second.")
        records = []
        for (board, first_model), (other_board, second_model) in product(self._find(first), self._find(second)):
            if board.id == other_board.id:
                records += compare_models(board, first_model, second_model)
        if not records:
            raise InputError(
                f"{first} and {second} have no results on the same items. Run both on one task and version."
            )
        return records

    def _find(self, name: str) -> list[tuple[Board, ModelResult]]:
        """Return each board that has a model of this name, with that model."""
        return [(board, model) for board in self.boards() for model in board.models if model.name == name]
