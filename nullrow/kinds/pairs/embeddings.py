"""This module scores pairs of genes from a user's `embeddings.npz`.

That file has one array for each accession (a chromosome, plasmid or contig), with a row for each gene.
"""

import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from nullrow.bio.cosines import cosines, standardised
from nullrow.core.scores import Scores
from nullrow.errors import InputError, counted, first_line, listing
from nullrow.kinds.pairs.inputs import PairInput
from nullrow.scores.formats import ReadOptions, ScoreFile, ScoreFormat
from nullrow.scores.source import ScoreSource
from nullrow.tasks.task_input import TaskInput


@dataclass
class GeneVectors(ScoreSource):
    """Scores a pair by the cosine of its two genes' embeddings in a file."""

    path: Path
    standardise: bool
    """Whether each dimension is first turned into a z-score within each genome."""
    name: str = ""

    def score(self, task_input: TaskInput) -> Scores:
        """Read the file, and return each pair's cosine or the reason why it has none."""
        if not (isinstance(task_input, PairInput) and task_input.names_genes):
            raise InputError(f"{self.path} holds embeddings, which score only pairs of genes. Give a table of scores.")
        try:
            with np.load(self.path) as arrays:
                scores, reasons = self._cosines(task_input, arrays)
        except InputError:
            raise
        except (OSError, ValueError, EOFError, TypeError, zipfile.BadZipFile) as error:
            raise InputError(f"{self.path} cannot be read ({first_line(error)}). Write it with numpy.savez.") from error
        description = "the cosine of given embeddings"
        if self.standardise:
            description += ", standardised in each genome"
        return Scores(self.name, scores, reasons=pd.Categorical(reasons), description=description)

    def _cosines(self, task_input: PairInput, arrays: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Return each pair's cosine, and the reason that applies if that is NaN. One genome is read at a time."""
        rows_of = pd.Series(np.zeros(len(task_input))).groupby(task_input.text("accession").to_pandas()).indices
        if not set(rows_of) & set(arrays):
            raise InputError(
                f"{self.path} has arrays named {listing(arrays, 3)}. Name them by accession: {listing(rows_of, 3)}."
            )
        genomes, gene_counts = _genomes_and_gene_counts(task_input, list(rows_of))
        first = task_input.whole_numbers("gene_a")
        second = task_input.whole_numbers("gene_b")
        no_rows = np.zeros(0, int)
        scores = np.full(len(task_input), np.nan)
        reasons = np.full(len(task_input), "its accession is not in the file", object)
        for accessions in genomes:
            given = {accession: arrays[accession] for accession in accessions if accession in arrays}
            if not given:
                continue
            for accession, vectors in given.items():
                rows = rows_of.get(accession, no_rows)
                highest_gene = int(np.maximum(first[rows], second[rows]).max(initial=-1))
                self._check_shape(accession, vectors, n_needed=highest_gene + 1, n_genes=gene_counts.get(accession))
            stacked = np.concatenate(list(given.values()))
            if self.standardise:
                stacked = standardised(stacked, genome=np.zeros(len(stacked)))
            start = 0
            for accession, vectors in given.items():
                rows = rows_of.get(accession, no_rows)
                scores[rows] = cosines(stacked, start + first[rows], start + second[rows])
                reasons[rows] = "a gene's embedding is zero or not finite"
                start += len(vectors)
        return scores, reasons

    def _check_shape(self, accession: str, vectors: np.ndarray, *, n_needed: int, n_genes: int | None) -> None:
        """Refuse an array unless it is a matrix of at least `n_needed` rows, and of `n_genes` if that is known."""
        if vectors.ndim == 2 and len(vectors) >= n_needed and n_genes in (None, len(vectors)):
            return
        expected = f"at least {counted(n_needed, 'gene')}" if n_genes is None else counted(n_genes, "gene")
        raise InputError(
            f"{self.path}: {accession} has shape {vectors.shape}, for {expected}. Give one row for each gene, in the "
            "order of gene_index."
        )


def _genomes_and_gene_counts(task_input: PairInput, accessions: list[str]) -> tuple[list[list[str]], dict[str, int]]:
    """Return the accessions of each genome, and the number of genes in each accession.

    Without a table of genes, each of the given accessions counts as a genome, and no numbers are known.
    """
    if task_input.genes is None:
        return [[accession] for accession in accessions], {}
    genes = pd.DataFrame({"accession": task_input.genes["accession"].to_pandas(), "genome": task_input.genome_of_gene})
    genomes = [list(in_genome) for in_genome in genes.groupby("genome").accession.unique()]
    return genomes, dict(genes.accession.value_counts())


class EmbeddingsFile(ScoreFormat):
    """Recognises a file of genes' embeddings by its suffix, `.npz`."""

    name = "embeddings"

    def read(self, file: ScoreFile, options: ReadOptions) -> list[GeneVectors]:
        """Return the file as one source of scores, or an empty list if it has another suffix."""
        if file.path.suffix.lower() != ".npz":
            return []
        return [GeneVectors(file.path, standardise=options.standardise)]
