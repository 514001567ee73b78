"""Adapts RNA-FM (Chen et al. 2022), as ported by MultiMolecule."""

from nullrow import CheckpointAdapter


class RnaFm(CheckpointAdapter):
    """Loads RNA-FM checkpoints with the model classes of the `multimolecule` package."""

    name = "rnafm"
    checkpoint = "multimolecule/rnafm"
    ids = ("multimolecule/rnafm*",)
    model_types = ("rnafm",)
    packages = ("multimolecule",)
