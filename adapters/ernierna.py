"""ERNIE-RNA (Yin et al. 2024), as ported by MultiMolecule.

Its attention is given a base-pairing bias, even untrained.
"""

from nullrow import CheckpointAdapter


class ErnieRna(CheckpointAdapter):
    name = "ernierna"
    checkpoint = "multimolecule/ernierna"
    ids = ("multimolecule/ernierna*",)
    model_types = ("ernierna",)
    packages = ("multimolecule",)
