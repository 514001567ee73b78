"""Finds out what a file of scores is, and hands it to the format that can read it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from nullrow.core.registry import Registry
from nullrow.io.reading import read_content
from nullrow.scores.source import ScoreSource


@dataclass(frozen=True)
class ReadOptions:
    """What the user said about the files of scores."""

    columns: Sequence[str] = ()
    """The score columns to read, from the files that have them."""
    id: str | None = None
    label: str | None = None
    decimal: str | None = None
    standardise: bool = False
    configs: Sequence[str] = ()
    """The configs of the task that the scores are for."""


@dataclass
class ScoreFile:
    """One file that a user named. It is read at most once, since it may be a pipe."""

    path: Path
    sheet: str | None = None

    @cached_property
    def content(self) -> Any:
        """Return the file's text, or its bytes if it is binary. A compressed file is unpacked."""
        return read_content(self.path)


class ScoreFormat(ABC):
    """A kind of file that holds scores and is no plain table. Register it in `SCORE_FORMATS`."""

    name: str

    @abstractmethod
    def read(self, file: ScoreFile, options: ReadOptions) -> Sequence[ScoreSource]:
        """Return the scorers in a file, or an empty list if the file is not of this format.

        Each needs a name only if the file holds several. A single one is named after the file.
        """


SCORE_FORMATS: Registry[ScoreFormat] = Registry("format of scores", "nullrow.scores")
