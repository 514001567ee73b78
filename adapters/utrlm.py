"""Adapts UTR-LM (Chu et al. 2024), as ported by MultiMolecule."""

from nullrow import CheckpointAdapter


class UtrLm(CheckpointAdapter):
    """Loads UTR-LM checkpoints with the model classes of the `multimolecule` package."""

    name = "utrlm"
    checkpoint = "multimolecule/utrlm-te_el"
    ids = ("multimolecule/utrlm*",)
    model_types = ("utrlm",)
    packages = ("multimolecule",)
