import nullrow.modules


class Correlation(nullrow.modules.Module):
    """Spearman's and Pearson's correlation, with controls, coverage and intervals."""

    metrics = ("spearman", "pearson")
