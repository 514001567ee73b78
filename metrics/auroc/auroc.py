import nullrow.modules


class Auroc(nullrow.modules.Module):
    """AUROC and average precision for labels of 0 and 1, with controls, coverage and intervals."""

    metrics = ("auroc", "average_precision")
