"""Adapts ERNIE-RNA (Yin et al. 2024), as ported by MultiMolecule.

The architecture biases its attention towards bases that can pair, so even an untrained copy has that bias.
"""

from nullrow import CheckpointAdapter


class ErnieRna(CheckpointAdapter):
    """Loads ERNIE-RNA checkpoints with the model classes of the `multimolecule` package."""

    name = "ernierna"
    checkpoint = "multimolecule/ernierna"
    ids = ("multimolecule/ernierna*",)
    model_types = ("ernierna",)
    packages = ("multimolecule",)
