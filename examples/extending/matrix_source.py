"""An example of a source of scores. Saved in `nullrow/scores/`, it lets `score` read files that end in `.matrix`.

Such a file is a table with a row for each position of the wild type, and a column for each amino acid.
"""

import numpy as np

from nullrow.bio.letters import AMINO_ACIDS
from nullrow.core.scores import Scores
from nullrow.errors import InputError
from nullrow.io.tables import Table, parse_table
from nullrow.scores.formats import SCORE_FORMATS, ReadOptions, ScoreFile, ScoreFormat
from nullrow.scores.source import ScoreSource
from nullrow.tasks.task_input import TaskInput


class MatrixScores(ScoreSource):
    """Scores a variant by the sum of its substitutions' cells."""

    def __init__(self, table: Table) -> None:
        self._cells = np.full((len(table), 256), np.nan)
        for letter in AMINO_ACIDS:
            self._cells[:, ord(letter)] = table.numbers(letter)

    def score(self, task_input: TaskInput) -> Scores:
        variants = task_input.substitutions
        if variants.positions.max() >= len(self._cells):
            raise InputError(f"{self.name} has fewer rows than the wild type has positions. Give a row for each.")
        scores = variants.sum(self._cells[variants.positions, variants.new])
        return Scores(self.name, scores, description="summed from a matrix of positions by amino acids")


class MatrixFormat(ScoreFormat):
    """It is known by its suffix."""

    name = "matrix"

    def read(self, file: ScoreFile, options: ReadOptions) -> list[MatrixScores]:
        if file.path.suffix != ".matrix":
            return []
        return [MatrixScores(parse_table(file.content, str(file.path), list(AMINO_ACIDS), decimal=options.decimal))]


SCORE_FORMATS.register(MatrixFormat())
