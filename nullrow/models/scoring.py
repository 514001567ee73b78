"""A model as a scorer of a task's items."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nullrow.bio.letters import Molecule
from nullrow.core.study import Record, Scores
from nullrow.errors import InputError
from nullrow.kinds.motifs.designs import Fill
from nullrow.kinds.motifs.scoring import fill_masks
from nullrow.kinds.pairs.scoring import PairScoring, nearest_training_genomes
from nullrow.kinds.rna_structure.scoring import mutation_distances
from nullrow.models import cluster, likelihood
from nullrow.models.backend import NO_LIMIT, Backend
from nullrow.models.checks import refuse_unsound
from nullrow.models.embedding import embed, layers_of
from nullrow.models.likelihood import Scored
from nullrow.models.probe import Choice, probe
from nullrow.models.runner import Runner
from nullrow.models.tokens import Reader
from nullrow.tasks.task_input import TaskInput

_DESCRIPTIONS = {
    "masked": "zero-shot, by masked marginals",
    "causal": "zero-shot, by {}",
    "probe": "a linear probe on frozen, mean-pooled embeddings",
}


class LanguageModel:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._runner: Runner | None = None
        self._probes: dict[str, Record] = {}
        self._settings: Record = {}
        self.genome_similarity: list[Record] = []

    def untrained(self, seed: int) -> "LanguageModel | None":
        redrawn = self.backend.untrained(seed)
        return None if redrawn is None else LanguageModel(redrawn)

    def mutation_distances(self) -> Callable[[str, Any, float], np.ndarray]:
        """Takes an RNA, a progress bar and the sequence's worth on it."""
        reader = self.backend.reader("rna")
        self._runner, self._settings = Runner(self.backend, "probe"), {"strategy": "embeddings"}
        refuse_unsound(self.backend, reader, "rna", by_position=True)
        return partial(mutation_distances, self._runner, reader)

    def mask_filler(self) -> Fill:
        reader = self.backend.reader("protein")
        self._runner = Runner(self.backend, "masked")
        return partial(fill_masks, self._runner, reader)

    def score(self, task_input: TaskInput, name: str) -> Scores:
        backend, spec = self.backend, task_input.spec
        if spec.kind == "pairs":
            return self._score_pairs(task_input, name)
        if backend.options.strategy == "cosine" or backend.options.standardise or backend.options.molecule:
            raise InputError(
                f"{spec.name} is not a task of pairs. Drop --strategy cosine, --standardise and --molecule."
            )
        if spec.kind == "table" or spec.molecule is None:
            raise InputError(
                f"{spec.name} has no sequences for a model to read. Build it with --sequence or --wild-type."
            )
        strategy = backend.options.strategy
        if strategy == "auto":
            strategy = "probe" if task_input.is_supervised else backend.zero_shot_strategy
        if strategy == "probe" and not task_input.is_supervised:
            raise InputError(
                f"A probe needs training rows, and {spec.name}:{task_input.name} has none. Choose a supervised config."
            )
        if strategy == "masked" and spec.kind != "variants":
            raise InputError(
                f"Masked scoring needs variants of a wild type, and {spec.name} has whole sequences. Probe "
                "the model on a task with training rows, or build the task with --wild-type."
            )
        runner = self._runner = self._runner or Runner(backend, strategy)
        reader = backend.reader(spec.molecule)
        self._try_own_code(strategy, reader, spec.molecule)
        scores, reasons = (self._probe if strategy == "probe" else _zero_shot)(runner, reader, task_input)
        broken = ~np.isfinite(scores) & ~reasons.astype(bool)
        scores[broken], reasons[broken] = np.nan, "the model's output is not finite"
        words = _DESCRIPTIONS[strategy].format(backend.causal_method)
        words += ", negated because a high label means damage" * (spec.higher_label_is_damage and strategy != "probe")
        return Scores(
            name,
            scores,
            reasons=pd.Categorical(reasons),
            description=words,
            on_label_scale=strategy == "probe",
        )

    def _score_pairs(self, task_input: TaskInput, name: str) -> Scores:
        backend, options = self.backend, self.backend.options
        usual = "probe" if task_input.pairs.design == "distance" else "cosine"
        strategy = usual if options.strategy == "auto" else options.strategy
        if strategy not in ("cosine", "probe") or (options.standardise and strategy == "probe"):
            raise InputError(
                "Pairs are scored by --strategy cosine, which can take --standardise, or by probe. Choose one."
            )
        molecule = options.molecule or backend.molecule()
        self._runner, self._settings = Runner(backend, "probe"), {"strategy": strategy, "molecule": molecule}
        reader = backend.reader(molecule)
        self._try_own_code("probe", reader, molecule)
        scoring = PairScoring(self._runner, reader, molecule, task_input, self._record_choice)
        if strategy == "cosine":
            return scoring.by_cosine(name, standardise=options.standardise)
        scorer = scoring.by_probe(name)
        self.genome_similarity = nearest_training_genomes(task_input)
        return scorer

    def _try_own_code(self, strategy: str, reader: Reader, molecule: Molecule) -> None:
        if strategy == "probe" and not self.backend.is_trusted:
            refuse_unsound(self.backend, reader, molecule, by_position=False)

    def _record_choice(self, name: str, choice: Choice, n_kept: int) -> None:
        layers = layers_of(self.backend.n_layers)
        layer = layers[choice.layer] if len(layers) == n_kept else f"{choice.layer + 1} of {n_kept} kept"
        self._probes[name] = {"layer": layer, "penalty": choice.penalty, "training_rows": choice.training_rows}

    def _probe(self, runner: Runner, reader: Reader, task_input: TaskInput) -> Scored:
        n_rows, sequences, parent = len(task_input), task_input.sequences, None
        if task_input.spec.kind == "variants":
            variants = task_input.substitutions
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
            scores, choice = probe(task_input, features, embeddings.shape[1], usable)
        self._record_choice(task_input.name, choice, embeddings.shape[1])
        return scores, reasons

    def receipt(self) -> Record:
        runner = self._runner
        assert runner is not None
        record: dict[str, Any] = {
            "model": self.backend.name,
            "licence": self.backend.licence,
            **self.backend.identity(runner.strategy),
            "window": runner.window if runner.window < NO_LIMIT else None,
        }
        record |= {
            "forward_passes": runner.passes,
            "processes": cluster.size(),
            "seconds_in_model": round(self.backend.seconds, 3),
        }
        return record | self._settings | ({"probes": self._probes} if self._probes else {})


def _zero_shot(runner: Runner, reader: Reader, task_input: TaskInput) -> Scored:
    rows = task_input.judged
    scores, reasons = np.full(len(task_input), np.nan), np.full(len(task_input), None, object)
    if task_input.spec.kind == "variants":
        variants = task_input.substitutions.take(rows)
        ratios = likelihood.masked_marginals if runner.strategy == "masked" else likelihood.causal_ratios
        scores[rows], reasons[rows] = ratios(runner, reader, variants)
    else:
        scores[rows], reasons[rows] = likelihood.log_likelihoods(runner, reader, task_input.sequences.take(rows))
    return -scores if task_input.spec.higher_label_is_damage else scores, reasons
