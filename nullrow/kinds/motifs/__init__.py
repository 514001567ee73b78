"""Tasks that ask a model for the conserved residues of a protein family."""

from nullrow.kinds.base import register_kind
from nullrow.kinds.motifs.kind import MotifKind

register_kind(MotifKind())
