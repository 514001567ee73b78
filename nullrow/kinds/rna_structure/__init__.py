"""Tasks that ask whether a model knows which bases of an RNA pair."""

from nullrow.kinds.base import register_kind
from nullrow.kinds.rna_structure.kind import StructureKind

register_kind(StructureKind())
