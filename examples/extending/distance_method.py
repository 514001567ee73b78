"""An example of a scoring method. Saved in `nullrow/models/methods/`, it becomes `--strategy distance`."""

import numpy as np
import pyarrow as pa

from nullrow.models.embedding import embed
from nullrow.models.language_model import LanguageModel
from nullrow.models.likelihood import Scored
from nullrow.models.method import SCORING_METHODS, ZeroShotMethod
from nullrow.tasks.task_input import TaskInput


class EmbeddingDistance(ZeroShotMethod):
    """A variant is taken as more plausible the nearer its embedding lies to its wild type's."""

    name = "distance"
    description = "the distance between the variant's and the wild type's embedding"

    def plausibility(self, model: LanguageModel, task_input: TaskInput, rows: np.ndarray) -> Scored:
        variants = task_input.substitutions.take(rows)
        sequences = pa.concat_arrays([variants.sequences(), variants.reference_sequences()])
        tokenizer = model.reader_for_embeddings(task_input.molecule)
        with embed(model.runner("probe"), tokenizer, sequences) as embeddings:
            own_reason, wild_type_reason = np.split(embeddings.reasons, 2)
            reasons = np.where(own_reason.astype(bool), own_reason, wild_type_reason)
            readable = np.flatnonzero(~reasons.astype(bool))
            change = embeddings.read(readable, layer=-1) - embeddings.read(len(rows) + readable, layer=-1)
        scores = np.full(len(rows), np.nan)
        scores[readable] = -np.linalg.norm(change, axis=1)
        return scores, reasons


SCORING_METHODS.register(EmbeddingDistance())
