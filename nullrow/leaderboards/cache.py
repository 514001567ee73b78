"""The boards of some stores, computed again only where their entries have changed."""

import threading
from collections.abc import Sequence
from pathlib import Path

from nullrow.core.study import Record
from nullrow.errors import InputError, listing, suggest
from nullrow.leaderboards import tables
from nullrow.leaderboards.boards import Board, ModelResult, boards_of, models_of
from nullrow.leaderboards.results import StoredResult
from nullrow.leaderboards.stores import FolderStore


def _read(entry: StoredResult) -> list[ModelResult] | str:
    try:
        return models_of(entry)
    except InputError as error:
        return str(error)


class LeaderboardCache:
    def __init__(self, stores: Sequence[FolderStore]) -> None:
        self._stores, self._lock = stores, threading.RLock()
        self._boards: list[Board] = []
        self._read: dict[Path, list[ModelResult] | str] = {}
        """Each entry's models, or why it is damaged."""
        self._tables: dict[tuple[str, bool], tuple[list[str], list[Record]]] = {}

    def boards(self) -> list[Board]:
        with self._lock:
            entries = {entry.folder: entry for store in self._stores for entry in store.entries()}
            if entries.keys() != self._read.keys():
                self._read = {folder: self._read.get(folder) or _read(entry) for folder, entry in entries.items()}
                self._boards = boards_of(each for own in self._read.values() if isinstance(own, list) for each in own)
            return self._boards

    @property
    def left_out(self) -> list[str]:
        """Why some folders are on no board."""
        damaged = [why for why in self._read.values() if isinstance(why, str)]
        return [why for store in self._stores for why in store.unreadable.values()] + damaged

    def tables(self) -> list[Record]:
        with self._lock:
            for board in (boards := self.boards()):
                members = [f"{each.entry.id} {each.name}" for each in board.models]
                if self._tables.get((board.id, board.non_commercial), [None])[0] != members:
                    self._tables[board.id, board.non_commercial] = members, tables.tables(board)
            return [table for board in boards for table in self._tables[board.id, board.non_commercial][1]]

    def names(self) -> list[str]:
        return sorted({each.name for board in self.boards() for each in board.models})

    def compare(self, first: str, second: str) -> list[Record]:
        """On every set of items that both have a result on. A non-commercial model can be compared with any other."""
        for name in (name for name in (first, second) if name not in self.names()):
            raise InputError(f"No leaderboard has {str(name)[:120]!r}. {suggest(str(name), self.names())}")
        if first == second:
            raise InputError("A comparison needs two models. Choose another as the second.")
        places = [
            [(board, each) for board in self.boards() for each in board.models if each.name == name]
            for name in (first, second)
        ]
        records = [
            record
            for board, ours in places[0]
            for other, theirs in places[1]
            if board.id == other.id
            for record in tables.compare(board, ours, theirs)
        ]
        if not records:
            raise InputError(
                f"{listing([first, second])} have no results on the same items. Run both on one task and version."
            )
        return records
