"""The metrics of pairs. They stand here because published copies of the module `pair_auroc` import this name."""

METRICS = (
    "auroc",
    "average_precision",
    "auroc_within",
    "auroc_percentile",
    "gain",
    "position_share_low",
    "position_share_high",
)
