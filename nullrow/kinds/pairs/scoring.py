"""A model on pairs: the cosine of the two genes' embeddings, or an out-of-fold probe."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.bio import letters
from nullrow.bio.cosines import cosines, standardised
from nullrow.bio.letters import Molecule
from nullrow.bio.sketches import genome_sketch, jaccard
from nullrow.core.study import Record, Scores, text_array
from nullrow.errors import InputError
from nullrow.models.embedding import Embeddings, embed
from nullrow.models.probe import Choice, Features, probe
from nullrow.models.runner import Runner
from nullrow.models.tokens import Reader
from nullrow.tasks.task_input import TaskInput

MOST_TRAINING_PAIRS = 20_000
_SKETCH_K = {"dna": 21, "protein": 7}


@dataclass
class PairScoring:
    runner: Runner
    reader: Reader
    molecule: Molecule
    task_input: TaskInput
    record_choice: Callable[[str, Choice, int], None]
    """Takes a probe's fold, its choice and the number of kept layers."""

    def _genes(self) -> tuple[pa.Array, np.ndarray, np.ndarray]:
        """Every gene's sequence, and each item's two rows in them."""
        task_input, column = self.task_input, "protein" if self.molecule == "protein" else "dna"
        if task_input.genes is None or column not in task_input.genes.column_names:
            raise InputError(
                f"{task_input.spec.name}:{task_input.name} has no {column} sequences for a model to read. "
                f"{task_input.pairs.sequences_from}"
            )
        return letters.canonical(
            text_array(task_input.genes[column]).fill_null(""), self.molecule
        ), *task_input.gene_rows

    def by_cosine(self, name: str, *, standardise: bool) -> Scores:
        if self.task_input.pairs.design == "distance":
            raise InputError(
                "An element and its promoter form one input, so they have no cosine. Use --strategy probe."
            )
        sequences, first, second = self._genes()
        genome = self.task_input.genome_of_gene
        needed = (
            np.isin(genome, genome[first]) if standardise else np.isin(np.arange(len(genome)), np.r_[first, second])
        )
        place = np.cumsum(needed) - 1
        with embed(self.runner, self.reader, sequences.filter(needed)) as embeddings:
            vectors = _vectors(embeddings, -1)
        vectors = standardised(vectors, genome[needed]) if standardise else vectors
        scores = cosines(vectors, place[first], place[second])
        words = "zero-shot, by the cosine of the last layer's mean-pooled embeddings" + (
            ", standardised in each genome" if standardise else ""
        )
        return Scores(
            name, scores, reasons=pd.Categorical(_reasons(embeddings, place[first], place[second])), description=words
        )

    def by_probe(self, name: str) -> Scores:
        task_input = self.task_input
        column = task_input.pairs.probe_fold
        if column is None:
            raise InputError(
                f"{task_input.spec.name}:{task_input.name} has no folds for a probe. Use --strategy cosine."
            )
        if task_input.pairs.design == "distance":
            if not task_input.has("sequence") or self.molecule == "protein":
                raise InputError(
                    f"This needs a DNA model and the elements' sequences. {task_input.pairs.sequences_from}"
                )
            with embed(self.runner, self.reader, letters.canonical(task_input.text("sequence"), "dna")) as embeddings:
                reasons = embeddings.reasons
                scores = self._out_of_fold(column, embeddings.read, embeddings.shape[1], reasons)
        else:
            sequences, *ends = self._genes()
            needed, (first, second) = np.unique(ends, return_inverse=True)
            with embed(self.runner, self.reader, sequences.take(needed)) as embeddings:
                layers = [_vectors(embeddings, layer) for layer in range(embeddings.shape[1])]

            def features(rows: np.ndarray, layer: int) -> np.ndarray:
                a, b = layers[layer][first[rows]], layers[layer][second[rows]]
                return np.hstack([a * b, np.abs(a - b)])

            reasons = _reasons(embeddings, first, second)
            scores = self._out_of_fold(column, features, len(layers), reasons)
        reasons = np.where(np.isnan(scores) & ~reasons.astype(bool), "is not a test row of the probe's split", reasons)
        words = f"a linear probe on frozen, mean-pooled embeddings, out of fold by {column}"
        return Scores(name, scores, reasons=pd.Categorical(reasons), description=words, fold=task_input.codes(column))

    def _out_of_fold(self, column: str, features: Features, n_layers: int, reasons: np.ndarray) -> np.ndarray:
        scores = np.full(len(self.task_input), np.nan)
        for fold, task_input in self.task_input.out_of_fold(column, most_training_rows=MOST_TRAINING_PAIRS):
            found, choice = probe(task_input, features, n_layers, ~reasons.astype(bool))
            scores[task_input.test] = found[task_input.test]
            self.record_choice(fold, choice, n_layers)
        return scores


def _vectors(embeddings: Embeddings, layer: int) -> np.ndarray:
    """NaN for the sequences that could not be read."""
    vectors, read = np.full((len(embeddings.place), embeddings.shape[2]), np.nan, np.float32), embeddings.place >= 0
    if read.any():
        vectors[read] = embeddings.read(np.flatnonzero(read), layer)
    return vectors


def _reasons(embeddings: Embeddings, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    reasons = np.array([why and f"a gene: {why}" for why in embeddings.reasons], object)
    return np.where(reasons.astype(bool)[first], reasons[first], reasons[second])


def nearest_training_genomes(task_input: TaskInput) -> list[Record]:
    """For each genome that a probe was tested on, the most similar one that it was trained on."""
    layout, genes = task_input.pairs, task_input.genes
    if genes is None or layout.genome is None or layout.probe_fold is None:
        return []
    kind = next(kind for kind in _SKETCH_K if kind in genes.column_names)
    genome = task_input.columns.text(layout.genome).to_numpy(zero_copy_only=False)
    records = pd.DataFrame(
        {"genome": genome, "accession": task_input.text("accession").to_numpy(zero_copy_only=False)}
    ).drop_duplicates()
    sketches = {}
    for name, accessions in records.groupby("genome").accession:
        own = genes[kind].filter(pc.is_in(text_array(genes["accession"]), text_array(list(accessions))))
        sketches[name] = genome_sketch(pc.ascii_upper(text_array(own).fill_null("")), _SKETCH_K[kind])
    found = []
    for fold, held_out in task_input.out_of_fold(layout.probe_fold, most_training_rows=len(task_input)):
        trained = sorted(set(genome[held_out.train]))
        for name in sorted(set(genome[held_out.test])) if trained else ():
            similarity, nearest = max((jaccard(sketches[name], sketches[other]), other) for other in trained)
            found.append(
                {
                    "genome": name,
                    "fold": fold,
                    "nearest": nearest,
                    "jaccard": similarity,
                    "k": _SKETCH_K[kind],
                    "letters": kind,
                }
            )
    return found
