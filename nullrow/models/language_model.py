"""A loaded model, with the record of what it was asked to compute."""

from typing import Literal

from nullrow.bio.letters import Molecule
from nullrow.core.study import Record
from nullrow.models import cluster
from nullrow.models.backend import NO_LIMIT, Backend
from nullrow.models.checks import refuse_unsound
from nullrow.models.embedding import kept_layers
from nullrow.models.probe import ProbeSettings
from nullrow.models.runner import Runner
from nullrow.models.tokens import SequenceTokenizer


class LanguageModel:
    """What a scoring method works with. Its runner batches, caches and counts the forward passes."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.details: Record = {}
        """What the scoring method wants the receipt to say about this model."""
        self._runner: Runner | None = None

    def runner(self, outputs: Literal["masked", "causal", "probe"]) -> Runner:
        """Return a runner for logits at masks (masked), log-likelihoods (causal) or hidden states (probe)."""
        if self._runner is None or self._runner.strategy != outputs:
            self._runner = Runner(self.backend, outputs)
        return self._runner

    def reader_for_embeddings(self, molecule: Molecule) -> SequenceTokenizer:
        """Return the model's reader of this molecule. A user's own code is first tried for faults."""
        reader = self.backend.reader(molecule)
        if not self.backend.is_trusted:
            refuse_unsound(self.backend, reader, molecule, by_position=False)
        return reader

    def record_probe(self, name: str, choice: ProbeSettings, n_kept_layers: int) -> None:
        """Note for the receipt which layer and penalty a probe chose on the config or fold of this name."""
        layers = kept_layers(self.backend.n_layers)
        layer = layers[choice.layer] if len(layers) == n_kept_layers else f"{choice.layer + 1} of {n_kept_layers} kept"
        record = {"layer": layer, "penalty": choice.penalty, "training_rows": choice.training_rows}
        self.details.setdefault("probes", {})[name] = record

    def receipt(self) -> Record:
        """Return what identifies the model and its run."""
        runner = self._runner or self.runner("probe")
        return {
            "model": self.backend.name,
            "licence": self.backend.licence,
            **self.backend.identity(runner.strategy),
            "window": runner.window if runner.window < NO_LIMIT else None,
            "forward_passes": runner.passes,
            "processes": cluster.size(),
            "seconds_in_model": round(self.backend.seconds, 3),
            **self.details,
        }
