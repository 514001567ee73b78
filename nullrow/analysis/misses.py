"""Where the calibration study finds that an interval of a report does not cover 95%."""

from collections.abc import Iterator

from nullrow.analysis.lookup import Results
from nullrow.analysis.study import WHOLE, Record
from nullrow.stats.metrics import METRICS

_FEWEST_POSITIVES = 100
_MANY_UNITS = 6


def known_misses(results: Results) -> list[Record]:
    """Each with the report's metrics that it concerns."""
    found = _misses(results) if results.protocol["n_resamples"] else ()
    records = [{"metrics": [name for name in results.metrics if name in names], "message": why} for names, why in found]
    return [record for record in records if record["metrics"]]


def _misses(results: Results) -> Iterator[tuple[list[str], str]]:
    units = [results.units[part] for part in results.parts]
    yield ["mse"], "MSE's interval runs narrow, as squared errors are skewed."
    yield ["ndcg", "ndcg_top"], "NDCG's interval holds the smallest label fixed; new items would move that too."

    shared = [(unit.get("units_per_item", 1), unit.get("jackknife", False)) for unit in units]
    by_product = max((count for count, is_jackknifed in shared if not is_jackknifed), default=1)
    if by_product > 2.5:
        yield results.metrics, "Items have many resampling units each, so the intervals are several times too wide."
    elif by_product > 1.5:
        yield (
            results.metrics,
            "Items have about two resampling units each, so intervals are only approximately 95%.",
        )
    if (most := max(count for count, _ in shared)) > _MANY_UNITS and most > by_product:
        yield results.metrics, f"Items have {most:.0f} resampling units on average, so the intervals tend to be wide."

    rows = (row for row in results.data["rows"] if row["role"] == "model" and row["unit"] == WHOLE)
    small = [row["metric"] for row in rows if METRICS[row["metric"]].is_count and row["value"] < 5]
    yield small, "The interval of a count under 5 is too narrow, and that of 0 has no width."
    if sum(unit["n"] * (unit["prevalence"] or 0) for unit in units) < _FEWEST_POSITIVES:
        binary = [name for name in results.metrics if METRICS[name].labels == "binary"]
        yield binary, f"With fewer than {_FEWEST_POSITIVES} positives, intervals run a little narrow."
