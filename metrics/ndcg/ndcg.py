import nullrow.modules


class Ndcg(nullrow.modules.Module):
    """NDCG over the whole list and over its first tenth, with controls, coverage and intervals."""

    metrics = ("ndcg", "ndcg_top")
