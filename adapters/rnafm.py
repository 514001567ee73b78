"""RNA-FM (Chen et al. 2022), as ported by MultiMolecule."""

from nullrow import CheckpointAdapter


class RnaFm(CheckpointAdapter):
    name = "rnafm"
    checkpoint = "multimolecule/rnafm"
    ids = ("multimolecule/rnafm*",)
    model_types = ("rnafm",)
    packages = ("multimolecule",)
