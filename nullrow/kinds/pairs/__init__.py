"""Tasks whose items are pairs of genes, or of an enhancer and a gene."""

from nullrow.kinds.base import register_kind
from nullrow.kinds.pairs.embeddings import EmbeddingsFile
from nullrow.kinds.pairs.kind import PairKind
from nullrow.scores.formats import SCORE_FORMATS

register_kind(PairKind())
SCORE_FORMATS.register(EmbeddingsFile())
