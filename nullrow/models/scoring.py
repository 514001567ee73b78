"""A model as a scorer of a task's items."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nullrow.analysis.study import Record, Scorer
from nullrow.errors import InputError
from nullrow.models import likelihood
from nullrow.models.checkpoint import Checkpoint, ModelOptions
from nullrow.models.embedding import embed, layers_of
from nullrow.models.likelihood import Scored
from nullrow.models.network import Network
from nullrow.models.probe import probe
from nullrow.models.runner import Runner
from nullrow.models.tokens import Reader
from nullrow.tasks.problem import Problem

_DESCRIPTIONS = {
    "masked": "zero-shot, by masked marginals",
    "causal": "zero-shot, by causal log-likelihood",
    "probe": "a linear probe on frozen, mean-pooled embeddings",
}


class LanguageModel:
    def __init__(self, checkpoint: Checkpoint, options: ModelOptions, *, untrained_seed: int | None = None) -> None:
        self.network = Network(checkpoint, options, untrained_seed=untrained_seed)
        self._runner: Runner | None = None
        self._probes: dict[str, Record] = {}

    def untrained(self, seed: int) -> "LanguageModel":
        return LanguageModel(self.network.checkpoint, self.network.options, untrained_seed=seed)

    def score(self, problem: Problem, name: str) -> Scorer:
        network, spec = self.network, problem.spec
        if spec.kind == "table" or spec.molecule is None:
            raise InputError(
                f"{spec.name} has no sequences for a model to read. Build it with --sequence or --wild-type."
            )
        strategy = network.options.strategy
        if strategy == "auto":
            strategy = "probe" if problem.is_supervised else network.zero_shot_strategy
        if strategy == "probe" and not problem.is_supervised:
            raise InputError(
                f"A probe needs training rows, and {spec.name}:{problem.name} has none. Choose a supervised config."
            )
        if strategy == "masked" and spec.kind != "variants":
            raise InputError(
                f"Masked scoring needs variants of a wild type, and {spec.name} has whole sequences. Probe "
                "the model on a task with training rows, or build the task with --wild-type."
            )
        runner = self._runner = self._runner or Runner(network, strategy)
        reader = Reader(network.tokenizer, spec.molecule, network.name)
        scores, reasons = (self._probe if strategy == "probe" else _zero_shot)(runner, reader, problem)
        broken = ~np.isfinite(scores) & ~reasons.astype(bool)
        scores[broken], reasons[broken] = np.nan, "the model's output is not finite"
        return Scorer(
            name,
            scores,
            reasons=pd.Categorical(reasons),
            description=_DESCRIPTIONS[strategy],
            on_label_scale=strategy == "probe",
        )

    def _probe(self, runner: Runner, reader: Reader, problem: Problem) -> Scored:
        n_rows, sequences, parent = len(problem), problem.sequences, None
        if problem.spec.kind == "variants":
            variants = problem.substitutions
            sequences = pa.concat_arrays([sequences, pa.array(variants.references, sequences.type)])
            parent = n_rows + variants.reference
        with embed(runner, reader, sequences) as embeddings:

            def features(rows: np.ndarray, layer: int) -> np.ndarray:
                own = embeddings.read(rows, layer)
                if parent is None:
                    return own
                reference = embeddings.read(parent[rows], layer)
                return np.hstack([reference, own - reference])

            reasons = embeddings.reasons[:n_rows]
            reasons = reasons if parent is None else np.where(reasons.astype(bool), reasons, embeddings.reasons[parent])
            usable = ~reasons.astype(bool)
            scores, choice = probe(problem, features, embeddings.shape[1], usable)
        layers = layers_of(getattr(self.network.config, "num_hidden_layers", 0))
        self._probes[problem.name] = {
            "layer": layers[choice.layer]
            if len(layers) == embeddings.shape[1]
            else f"{choice.layer + 1} of {embeddings.shape[1]} kept",
            "penalty": choice.penalty,
            "training_rows": int(usable[problem.train].sum()),
        }
        return scores, reasons

    def receipt(self) -> Record:
        runner = self._runner
        assert runner is not None
        record: dict[str, Any] = {
            "model": self.network.name,
            **self.network.identity(runner.strategy),
            "window": runner.window,
        }
        record |= {"forward_passes": runner.passes, "seconds_in_model": round(runner.seconds, 3)}
        return record | ({"probes": self._probes} if self._probes else {})


def _zero_shot(runner: Runner, reader: Reader, problem: Problem) -> Scored:
    rows = problem.judged
    scores, reasons = np.full(len(problem), np.nan), np.full(len(problem), None, object)
    if problem.spec.kind == "variants":
        variants = problem.substitutions.take(rows)
        ratios = likelihood.masked_marginals if runner.strategy == "masked" else likelihood.causal_ratios
        scores[rows], reasons[rows] = ratios(runner, reader, variants)
    else:
        scores[rows], reasons[rows] = likelihood.log_likelihoods(runner, reader, problem.sequences.take(rows))
    return -scores if problem.spec.higher_label_is_damage else scores, reasons
