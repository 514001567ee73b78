import nullrow.controls.pairs
import nullrow.modules


class PairAuroc(nullrow.modules.Module):
    """AUROC for pairs of genes, beside a model of position alone and with position held fixed."""

    metrics = nullrow.controls.pairs.METRICS
