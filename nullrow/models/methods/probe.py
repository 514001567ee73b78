"""A probe: a linear model that learns the training labels from the model's embeddings. The model itself stays fixed."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from nullrow.core.scores import Scores
from nullrow.errors import InputError
from nullrow.models.embedding import embed
from nullrow.models.language_model import LanguageModel
from nullrow.models.method import SCORING_METHODS, ScoringMethod, finite_scores
from nullrow.models.probe import probe
from nullrow.tasks.task_input import TaskInput


class LinearProbe(ScoringMethod):
    """Its features are a sequence's mean embedding. For a variant they are the wild type's, and the change from it."""

    name = "probe"
    setting = "supervised"

    def score(self, model: LanguageModel, task_input: TaskInput) -> Scores:
        if not task_input.is_supervised:
            raise InputError(
                f"A probe needs training rows, and {task_input.spec.name}:{task_input.name} has none. Choose a "
                "supervised config."
            )
        runner = model.runner("probe")
        reader = model.reader_for_embeddings(task_input.molecule)
        sequences, wild_type_row = task_input.sequences, None
        if task_input.has_wild_type:
            variants = task_input.substitutions
            sequences = pa.concat_arrays([sequences, pa.array(variants.references, sequences.type)])
            wild_type_row = len(task_input) + variants.reference
        with embed(runner, reader, sequences) as embeddings:

            def features(rows: np.ndarray, layer: int) -> np.ndarray:
                own = embeddings.read(rows, layer)
                if wild_type_row is None:
                    return own
                wild_type = embeddings.read(wild_type_row[rows], layer)
                return np.hstack([wild_type, own - wild_type])

            reasons = embeddings.reasons[: len(task_input)]
            if wild_type_row is not None:
                reasons = np.where(reasons.astype(bool), reasons, embeddings.reasons[wild_type_row])
            scores, choice = probe(task_input, features, embeddings.shape[1], ~reasons.astype(bool))
        model.record_probe(task_input.name, choice, embeddings.shape[1])
        found = finite_scores(scores, reasons, "a linear probe on frozen, mean-pooled embeddings")
        return replace(found, on_label_scale=True)


SCORING_METHODS.register(LinearProbe())
