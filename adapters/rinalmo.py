"""RiNALMo (Penić et al. 2024), as ported by MultiMolecule."""

from nullrow import CheckpointAdapter


class RiNALMo(CheckpointAdapter):
    name = "rinalmo"
    checkpoint = "multimolecule/rinalmo-giga"
    ids = ("multimolecule/rinalmo*",)
    model_types = ("rinalmo",)
    packages = ("multimolecule",)
    # Its head reads `lm_head.bias`, of which this is an alias that is not saved.
    unused_weights = ("lm_head.decoder.bias",)
