"""Adapts RiNALMo (Penić et al. 2024), as ported by MultiMolecule."""

from nullrow import CheckpointAdapter


class RiNALMo(CheckpointAdapter):
    """Loads RiNALMo checkpoints with the model classes of the `multimolecule` package."""

    name = "rinalmo"
    checkpoint = "multimolecule/rinalmo-giga"
    ids = ("multimolecule/rinalmo*",)
    model_types = ("rinalmo",)
    packages = ("multimolecule",)
    # This weight is not saved. It is an alias of `lm_head.bias`, which is the one that the model's head reads.
    unused_weights = ("lm_head.decoder.bias",)
