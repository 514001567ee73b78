"""The bases of the `evaluate` modules in `metrics/`. They hand over whole Arrow columns, never row by row."""

from nullrow.modules.itemwise import MotifModule, StructureModule
from nullrow.modules.scores import Module

__all__ = ["Module", "MotifModule", "StructureModule"]
