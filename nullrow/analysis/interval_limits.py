"""Writes the notes for the cases in which the calibration study finds that a 95% interval does not cover 95%."""

from collections.abc import Iterator

from nullrow.analysis.findings import FEWEST_GROUPS
from nullrow.analysis.lookup import Results
from nullrow.core.study import Record
from nullrow.errors import listing
from nullrow.stats.metrics import METRICS

FEW_HITS = 5
_FEWEST_POSITIVES = 100
_MANY_UNITS_PER_ITEM = 6


def known_misses(results: Results) -> list[Record]:
    """Return the notes that apply to a report, each with the metrics that it concerns.

    A metric whose interval may be too narrow gets no note that it may be too wide.
    """
    if not results.settings["n_resamples"]:
        return []
    records = []
    too_narrow: set[str] = set()
    for names, message in _causes_of_narrow_intervals(results):
        records.append({"metrics": [name for name in results.metrics if name in names], "message": message})
        too_narrow.update(names)
    others = [name for name in results.metrics if name not in too_narrow]
    records += [{"metrics": others, "message": message} for message in _causes_of_wide_intervals(results)]
    return [record for record in records if record["metrics"]]


def has_few_hits_or_misses(details: Record) -> bool:
    """Return whether a metric's details describe a selection with few hits, or with few misses.

    A resample cannot draw what a selection lacks, so its interval is then too narrow.
    """
    return "hits" in details and min(details["hits"], details["selected"] - details["hits"]) < FEW_HITS


def _causes_of_narrow_intervals(results: Results) -> Iterator[tuple[list[str], str]]:
    """Yield each cause as the names of the metrics that it concerns, which may be none, and a message."""
    parts = [results.units[name] for name in results.parts]
    rows = [row for row in results.data["rows"] if row["role"] == "model" and row["unit"] in results.headline_units]
    if sum(part["effective_units"] for part in parts) < FEWEST_GROUPS:
        yield (
            results.metrics,
            "There are few independent items or groups to resample, so an interval can be far too narrow or too wide.",
        )
    yield ["mse"], "MSE's interval tends to be too narrow, because a few large errors carry most of it."
    yield (
        ["ndcg", "ndcg_top"],
        "NDCG's interval tends to be too narrow. NDCG depends on the smallest label, which the interval "
        "takes as fixed, although new items would change it.",
    )
    yield (
        [row["metric"] for row in rows if METRICS[row["metric"]].is_count and (row["value"] or 0) < FEW_HITS],
        f"The interval of a count under {FEW_HITS} is too narrow, and that of a count of 0 has no width at all.",
    )
    one_sided = [row for row in rows if has_few_hits_or_misses(row["details"])]
    models = listing(dict.fromkeys(row["scorer"] for row in one_sided), 3)
    yield (
        [row["metric"] for row in one_sided],
        f"The top picks of {models} include fewer than {FEW_HITS} hits or fewer than {FEW_HITS} misses. The intervals "
        "of their precision and recall are therefore too narrow, and can have no width at all.",
    )
    if sum(part["n"] * (part["prevalence"] or 0) for part in parts) < _FEWEST_POSITIVES:
        yield (
            [name for name in results.metrics if METRICS[name].labels == "binary"],
            f"Fewer than {_FEWEST_POSITIVES} items are positive, so the intervals tend to be too narrow. With only a "
            "handful of positives they would be far too narrow.",
        )


def _causes_of_wide_intervals(results: Results) -> Iterator[str]:
    """Yield a message for each way in which items with several resampling units widen the intervals."""
    parts = [results.units[name] for name in results.parts]
    without_jackknife = max((part.get("units_per_item", 1) for part in parts if not part.get("jackknife")), default=1)
    with_jackknife = max((part["units_per_item"] for part in parts if part.get("jackknife")), default=1)
    resampled = "of the positions or groups that are resampled"
    if without_jackknife > 2.5:
        yield f"Each item belongs to many {resampled}, so the intervals are several times too wide."
    elif without_jackknife > 1.5:
        yield f"Each item belongs to about two {resampled}, so the intervals are only approximately 95% intervals."
    if with_jackknife > _MANY_UNITS_PER_ITEM:
        yield f"On average, an item belongs to {with_jackknife:.0f} {resampled}, so the intervals tend to be wide."
