"""Scores from a user's `embeddings.npz`: one array for each accession, with a row for each gene."""

import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from nullrow.bio.cosines import cosines, standardised
from nullrow.core.scores import Scores
from nullrow.errors import InputError, first_line, listing
from nullrow.kinds.pairs.inputs import PairInput
from nullrow.scores.formats import ReadOptions, ScoreFile, ScoreFormat
from nullrow.scores.source import ScoreSource
from nullrow.tasks.task_input import TaskInput


@dataclass
class GeneVectors(ScoreSource):
    """Scores a pair by the cosine of its two genes' rows."""

    path: Path
    standardise: bool
    name: str = ""

    def score(self, task_input: TaskInput) -> Scores:
        if not (isinstance(task_input, PairInput) and task_input.names_genes):
            raise InputError(f"{self.path} holds embeddings, which score only pairs of genes. Give a table of scores.")
        try:
            with np.load(self.path) as arrays:
                scores, reasons = self._cosines(task_input, arrays)
        except InputError:
            raise
        except (OSError, ValueError, EOFError, TypeError, zipfile.BadZipFile) as error:
            raise InputError(f"{self.path} cannot be read ({first_line(error)}). Write it with numpy.savez.") from error
        words = "the cosine of given embeddings" + (", standardised in each genome" if self.standardise else "")
        return Scores(self.name, scores, reasons=pd.Categorical(reasons), description=words)

    def _cosines(self, task_input: PairInput, arrays: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        rows_of = pd.Series(np.zeros(len(task_input))).groupby(task_input.text("accession").to_pandas()).indices
        if not set(rows_of) & set(arrays):
            raise InputError(
                f"{self.path} has arrays named {listing(arrays, 3)}. Name them by accession: {listing(rows_of, 3)}."
            )
        genomes, sizes = {name: [name] for name in rows_of}, {}
        if task_input.genes is not None:
            genes = pd.DataFrame(
                {"accession": task_input.genes["accession"].to_pandas(), "genome": task_input.genome_of_gene}
            )
            genomes, sizes = dict(genes.groupby("genome").accession.unique()), dict(genes.accession.value_counts())
        first, second = task_input.whole_numbers("gene_a"), task_input.whole_numbers("gene_b")
        scores, reasons = (
            np.full(len(task_input), np.nan),
            np.full(len(task_input), "its accession is not in the file", object),
        )
        for accessions in genomes.values():
            given = {name: arrays[name] for name in accessions if name in arrays}
            for name, vectors in given.items():
                least = int(max(first[rows_of[name]].max(), second[rows_of[name]].max())) + 1 if name in rows_of else 0
                if vectors.ndim != 2 or len(vectors) < least or len(vectors) != sizes.get(name, len(vectors)):
                    raise InputError(
                        f"{self.path}: {name} has shape {vectors.shape}, for {sizes.get(name, f'at least {least}')} "
                        "genes. Give one row for each gene, in the order of gene_index."
                    )
            if not given:
                continue
            stacked = np.concatenate(list(given.values()))
            stacked = standardised(stacked, np.zeros(len(stacked))) if self.standardise else stacked
            for name, start in zip(given, np.cumsum([0, *map(len, given.values())]), strict=False):
                rows = rows_of.get(name, np.zeros(0, int))
                scores[rows] = cosines(stacked, start + first[rows], start + second[rows])
                reasons[rows] = "a gene's embedding is zero or not finite"
        return scores, reasons


class EmbeddingsFile(ScoreFormat):
    """It is known by its suffix."""

    name = "embeddings"

    def read(self, file: ScoreFile, options: ReadOptions) -> list[GeneVectors]:
        return [GeneVectors(file.path, options.standardise)] if file.path.suffix.lower() == ".npz" else []
