"""This module scores pairs with a model: by the cosine of the two genes' embeddings, or by a probe.

A probe is a linear model on the embeddings. It is fitted out of fold, so no pair is scored by a fit that saw it.
"""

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
# The length of the k-mers by which genomes are compared, for each column of sequences. The first column is preferred.
_SKETCH_K = {"dna": 21, "protein": 7}


def _embedding_tools(model: LanguageModel) -> tuple[Runner, SequenceTokenizer, Molecule]:
    """Return the model's runner and tokenizer, and the molecule that it will read.

    A task of pairs has both a gene's protein and its DNA. `--molecule` chooses, or else the model's tokenizer does.
    """
    molecule = model.backend.options.molecule or model.backend.molecule()
    model.details["molecule"] = molecule
    return model.runner("probe"), model.reader_for_embeddings(molecule), molecule


def _gene_sequences(task_input: PairInput, molecule: Molecule) -> pa.Array:
    """Return the protein or the DNA of each row of the task's genes. A missing sequence is empty."""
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
        """Embed the genes, and return each pair's cosine in the model's last layer."""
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
        if standardise:
            # Standardising takes every gene of a genome, and not only those in a pair.
            needed = np.isin(genome, genome[first])
        else:
            needed = np.isin(np.arange(len(genome)), np.r_[first, second])
        with embed(runner, reader, sequences.filter(needed)) as embeddings:
            vectors = _layer_vectors(embeddings, layer=-1)
        if standardise:
            vectors = standardised(vectors, genome[needed])
            description += ", standardised in each genome"
        row_of_gene = np.cumsum(needed) - 1
        first, second = row_of_gene[first], row_of_gene[second]
        reasons = pd.Categorical(_pair_reasons(embeddings, first, second))
        return Scores("", cosines(vectors, first, second), reasons=reasons, description=description)


class PairProbe(ScoringMethod):
    """Scores each fold of pairs by a linear probe that was fitted on the other folds."""

    name = "probe"
    setting = "supervised"

    def score(self, model: LanguageModel, task_input: TaskInput) -> Scores:
        """Fit a probe for each fold, and return the scores that each one gives its own fold's pairs."""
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
            has_features = ~reasons.astype(bool)
            for name, fold in task_input.out_of_fold(column, most_training_rows=MOST_TRAINING_PAIRS):
                fold_scores, choice = probe(fold, features, n_layers, has_features)
                scores[fold.test] = fold_scores[fold.test]
                model.record_probe(name, choice, n_layers)
        reasons = np.where(np.isnan(scores) & has_features, "is not a test row of the probe's split", reasons)
        description = f"a linear probe on frozen, mean-pooled embeddings, out of fold by {column}"
        return Scores(
            "", scores, reasons=pd.Categorical(reasons), description=description, fold=task_input.codes(column)
        )


@contextmanager
def _pair_features(model: LanguageModel, task_input: PairInput) -> Iterator[tuple[Features, int, np.ndarray]]:
    """Provide a function for the pairs' features, the number of layers, and each pair's reason for having none.

    For two genes, the features are the product and the absolute difference of their embeddings. An element and its
    promoter form one sequence, whose embedding is used as it is.
    """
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
        layers = [_layer_vectors(embeddings, layer) for layer in range(embeddings.shape[1])]

    def features(rows: np.ndarray, layer: int) -> np.ndarray:
        one, other = layers[layer][first[rows]], layers[layer][second[rows]]
        return np.hstack([one * other, np.abs(one - other)])

    yield features, len(layers), _pair_reasons(embeddings, first, second)


def _layer_vectors(embeddings: Embeddings, layer: int) -> np.ndarray:
    """Return one layer's vectors, with NaN for the sequences that could not be read."""
    vectors = np.full((len(embeddings.place), embeddings.shape[2]), np.nan, np.float32)
    is_embedded = embeddings.place >= 0
    if is_embedded.any():
        vectors[is_embedded] = embeddings.read(np.flatnonzero(is_embedded), layer)
    return vectors


def _pair_reasons(embeddings: Embeddings, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return, for each pair, why one of its two genes has no embedding, or None if both have one."""
    reasons = np.array([f"a gene: {reason}" if reason else None for reason in embeddings.reasons], object)
    has_reason = reasons.astype(bool)
    return np.where(has_reason[first], reasons[first], reasons[second])


def nearest_training_genomes(task_input: PairInput) -> list[Record]:
    """Return, for each genome that a probe was tested on, the most similar one that it was trained on.

    The similarity is the Jaccard index of the two genomes' k-mers, as estimated from a sample of them (a sketch).
    """
    pairs = task_input.pairs
    genes = task_input.genes
    if genes is None or pairs.genome is None or pairs.probe_fold is None:
        return []
    sequence_column = next(column for column in _SKETCH_K if column in genes.column_names)
    k = _SKETCH_K[sequence_column]
    genome_of_pair = task_input.columns.text(pairs.genome).to_numpy(zero_copy_only=False)
    accession_of_pair = task_input.text("accession").to_numpy(zero_copy_only=False)
    contigs = pd.DataFrame({"genome": genome_of_pair, "accession": accession_of_pair}).drop_duplicates()
    sketches = {}
    for genome, accessions in contigs.groupby("genome").accession:
        in_genome = pc.is_in(text_array(genes["accession"]), text_array(list(accessions)))
        sequences = text_array(genes[sequence_column].filter(in_genome)).fill_null("")
        sketches[genome] = genome_sketch(pc.ascii_upper(sequences), k)
    records = []
    for fold_name, fold in task_input.out_of_fold(pairs.probe_fold, most_training_rows=len(task_input)):
        training_genomes = sorted(set(genome_of_pair[fold.train]))
        if not training_genomes:
            continue
        for genome in sorted(set(genome_of_pair[fold.test])):
            similarity, nearest = max((jaccard(sketches[genome], sketches[other]), other) for other in training_genomes)
            records.append(
                {
                    "genome": genome,
                    "fold": fold_name,
                    "nearest": nearest,
                    "jaccard": similarity,
                    "k": k,
                    "letters": sequence_column,
                }
            )
    return records
