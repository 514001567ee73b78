"""Adapts SpliceBERT (Chen et al. 2024), as ported by MultiMolecule.

It was trained on sequences of 64 to 1,024 nucleotides.
"""

from nullrow import CheckpointAdapter


class SpliceBert(CheckpointAdapter):
    """Loads SpliceBERT checkpoints with the model classes of the `multimolecule` package."""

    name = "splicebert"
    checkpoint = "multimolecule/splicebert"
    ids = ("multimolecule/splicebert*",)
    model_types = ("splicebert",)
    packages = ("multimolecule",)
