"""Adapts DNABERT-2 (Zhou et al. 2024), as ported by MultiMolecule.

Its tokens come from byte-pair encoding, so they span varying numbers of bases.
"""

from typing import Any

from nullrow import CheckpointAdapter, InputError


class DnaBert2(CheckpointAdapter):
    """Loads MultiMolecule's port of DNABERT-2, and refuses the authors' original checkpoints."""

    name = "dnabert2"
    checkpoint = "multimolecule/dnabert2"
    ids = ("multimolecule/dnabert2*", "zhihan1996/DNABERT-2*")
    model_types = ("dnabert2",)
    packages = ("multimolecule",)

    def _is_original(self, name: str, config: dict[str, Any] | None) -> bool:
        """Return whether a checkpoint is in the authors' original format, rather than the port's."""
        if config is None:
            return name.lower().startswith("zhihan1996/")
        return "alibi_starting_size" in config and "bert_layers." in str(config.get("auto_map"))

    def claims(self, name: str, config: dict[str, Any] | None) -> bool:
        """Claim the port, and also the original checkpoints, so that `variant` can say why they cannot run."""
        return super().claims(name, config) or (config is not None and self._is_original(name, config))

    def variant(self, name: str, config: dict[str, Any] | None) -> CheckpointAdapter:
        """Return this adapter for the port, and refuse an original checkpoint."""
        if self._is_original(name, config):
            raise InputError(
                f"{name} needs transformers 4 for the code in its repo, and nullrow runs on 5. Pass --model dnabert2 "
                f"for {self.checkpoint}, a port of the published weights."
            )
        return self
