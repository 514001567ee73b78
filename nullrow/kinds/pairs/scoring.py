"""A model on pairs: the cosine of the two genes' embeddings, or an out-of-fold probe."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.bio import letters
from nullrow.bio.cosines import cosines, standardised
from nullrow.bio.letters import Molecule
from nullrow.bio.sketches import genome_sketch, jaccard
from nullrow.core.items import text_array
from nullrow.core.scores import Scores
from nullrow.core.study import Record
from nullrow.errors import InputError
from nullrow.kinds.pairs.inputs import PairInput
from nullrow.models.embedding import Embeddings, embed
from nullrow.models.language_model import LanguageModel
from nullrow.models.method import ScoringMethod
from nullrow.models.probe import Features, probe
from nullrow.models.runner import Runner
from nullrow.models.tokens import SequenceTokenizer
from nullrow.tasks.task_input import TaskInput

MOST_TRAINING_PAIRS = 20_000
_SKETCH_K = {"dna": 21, "protein": 7}


def _embedding_tools(model: LanguageModel) -> tuple[Runner, SequenceTokenizer, Molecule]:
    """A task of pairs has both a gene's protein and its DNA. The model's tokenizer or `--molecule` chooses."""
    molecule = model.backend.options.molecule or model.backend.molecule()
    model.details["molecule"] = molecule
    return model.runner("probe"), model.reader_for_embeddings(molecule), molecule


def _gene_sequences(task_input: PairInput, molecule: Molecule) -> pa.Array:
    column = "protein" if molecule == "protein" else "dna"
    if task_input.genes is None or column not in task_input.genes.column_names:
        raise InputError(
            f"{task_input.spec.name}:{task_input.name} has no {column} sequences for a model to read. "
            f"{task_input.pairs.sequences_from}"
        )
    return letters.canonical(text_array(task_input.genes[column]).fill_null(""), molecule)


class PairCosine(ScoringMethod):
    """Scores a pair by the cosine of its two genes' embeddings."""

    name = "cosine"

    def score(self, model: LanguageModel, task_input: TaskInput) -> Scores:
        assert isinstance(task_input, PairInput)
        if task_input.pairs.design == "distance":
            raise InputError(
                "An element and its promoter form one input, so they have no cosine. Use --strategy probe."
            )
        runner, reader, molecule = _embedding_tools(model)
        sequences = _gene_sequences(task_input, molecule)
        first, second = task_input.gene_rows
        genome = task_input.genome_of_gene
        description = "zero-shot, by the cosine of the last layer's mean-pooled embeddings"
        standardise = model.backend.options.standardise
        # Standardising takes every gene of a genome, and not only those in a pair.
        needed = (
            np.isin(genome, genome[first]) if standardise else np.isin(np.arange(len(genome)), np.r_[first, second])
        )
        with embed(runner, reader, sequences.filter(needed)) as embeddings:
            vectors = _vectors(embeddings, -1)
        if standardise:
            vectors = standardised(vectors, genome[needed])
            description += ", standardised in each genome"
        row_of_gene = np.cumsum(needed) - 1
        first, second = row_of_gene[first], row_of_gene[second]
        reasons = pd.Categorical(_reasons(embeddings, first, second))
        return Scores("", cosines(vectors, first, second), reasons=reasons, description=description)


class PairProbe(ScoringMethod):
    """Scores each fold of pairs by a linear probe that was fitted on the other folds."""

    name = "probe"
    setting = "supervised"

    def score(self, model: LanguageModel, task_input: TaskInput) -> Scores:
        assert isinstance(task_input, PairInput)
        column = task_input.pairs.probe_fold
        if model.backend.options.standardise:
            raise InputError("--standardise acts on cosines, and not on a probe. Drop it, or use --strategy cosine.")
        if column is None:
            raise InputError(
                f"{task_input.spec.name}:{task_input.name} has no folds for a probe. Use --strategy cosine."
            )
        scores = np.full(len(task_input), np.nan)
        with _pair_features(model, task_input) as (features, n_layers, reasons):
            for name, fold in task_input.out_of_fold(column, most_training_rows=MOST_TRAINING_PAIRS):
                found, choice = probe(fold, features, n_layers, ~reasons.astype(bool))
                scores[fold.test] = found[fold.test]
                model.record_probe(name, choice, n_layers)
        reasons = np.where(np.isnan(scores) & ~reasons.astype(bool), "is not a test row of the probe's split", reasons)
        description = f"a linear probe on frozen, mean-pooled embeddings, out of fold by {column}"
        return Scores(
            "", scores, reasons=pd.Categorical(reasons), description=description, fold=task_input.codes(column)
        )


@contextmanager
def _pair_features(model: LanguageModel, task_input: PairInput) -> Iterator[tuple[Features, int, np.ndarray]]:
    """Give the pairs' features, the number of layers that they exist for, and why a pair has none."""
    runner, reader, molecule = _embedding_tools(model)
    if task_input.pairs.design == "distance":
        if not task_input.has("sequence") or molecule == "protein":
            raise InputError(f"This needs a DNA model and the elements' sequences. {task_input.pairs.sequences_from}")
        with embed(runner, reader, letters.canonical(task_input.text("sequence"), "dna")) as embeddings:
            yield embeddings.read, embeddings.shape[1], embeddings.reasons
        return
    sequences = _gene_sequences(task_input, molecule)
    needed, (first, second) = np.unique(task_input.gene_rows, return_inverse=True)
    with embed(runner, reader, sequences.take(needed)) as embeddings:
        layers = [_vectors(embeddings, layer) for layer in range(embeddings.shape[1])]

    def features(rows: np.ndarray, layer: int) -> np.ndarray:
        one, other = layers[layer][first[rows]], layers[layer][second[rows]]
        return np.hstack([one * other, np.abs(one - other)])

    yield features, len(layers), _reasons(embeddings, first, second)


def _vectors(embeddings: Embeddings, layer: int) -> np.ndarray:
    """Return one layer's vectors, with NaN for the sequences that could not be read."""
    vectors, read = np.full((len(embeddings.place), embeddings.shape[2]), np.nan, np.float32), embeddings.place >= 0
    if read.any():
        vectors[read] = embeddings.read(np.flatnonzero(read), layer)
    return vectors


def _reasons(embeddings: Embeddings, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    reasons = np.array([why and f"a gene: {why}" for why in embeddings.reasons], object)
    return np.where(reasons.astype(bool)[first], reasons[first], reasons[second])


def nearest_training_genomes(task_input: PairInput) -> list[Record]:
    """Return, for each genome that a probe was tested on, the most similar one that it was trained on."""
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
