import nullrow.modules


class RecallAtCapacity(nullrow.modules.Module):
    """Recall and precision among exactly K selected items, with controls, coverage and intervals."""

    metrics = ("recall_at_capacity", "precision_at_capacity")
