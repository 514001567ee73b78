"""Adapts HyenaDNA (Nguyen et al. 2023)."""

from typing import Any

from nullrow import CheckpointAdapter


class HyenaDna(CheckpointAdapter):
    """Loads MultiMolecule's port of HyenaDNA, or the authors' original checkpoints with the code in their repos."""

    name = "hyenadna"
    checkpoint = "multimolecule/hyenadna-tiny"
    ids = ("multimolecule/hyenadna*", "LongSafari/hyenadna*")
    model_types = ("hyenadna",)
    packages = ("multimolecule",)

    def variant(self, name: str, config: dict[str, Any] | None) -> CheckpointAdapter:
        """Return this adapter for the port, or a generic one that needs remote code for an original checkpoint."""
        is_original = name.lower().startswith("longsafari/") if config is None else "auto_map" in config
        if not is_original:
            return self
        original = CheckpointAdapter()
        original.needs_remote_code = True
        original.advice = "Its code was written for transformers 4; --model hyenadna runs a port of the weights."
        return original
