"""This package holds the base classes of the `evaluate` metric modules in `metrics/`.

They pass whole Arrow columns to `evaluate`, never one row at a time.
"""

from nullrow.modules.motifs import MotifModule
from nullrow.modules.scores import Module
from nullrow.modules.structures import StructureModule

__all__ = ["Module", "MotifModule", "StructureModule"]
