import nullrow.modules


class TopRecall(nullrow.modules.Module):
    """The share of the best tenth that the predicted best tenth finds, with controls, coverage and intervals."""

    metrics = ("top_recall", "top_recall_exact")
