"""SpliceBERT (Chen et al. 2024), as ported by MultiMolecule. It was trained on 64 to 1,024 nt."""

from nullrow import CheckpointAdapter


class SpliceBert(CheckpointAdapter):
    name = "splicebert"
    checkpoint = "multimolecule/splicebert"
    ids = ("multimolecule/splicebert*",)
    model_types = ("splicebert",)
    packages = ("multimolecule",)
