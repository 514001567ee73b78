"""Where the calibration study finds that an interval of a report does not cover 95%."""

from collections.abc import Iterator

from nullrow.analysis.findings import FEWEST_GROUPS
from nullrow.analysis.lookup import Results
from nullrow.core.study import Record
from nullrow.errors import listing
from nullrow.stats.metrics import METRICS

FEW_HITS = 5
_FEWEST_POSITIVES = 100
_MANY_UNITS = 6


def known_misses(results: Results) -> list[Record]:
    """Each with the report's metrics that it concerns. A cause of narrowness outweighs one of width."""
    if not results.settings["n_resamples"]:
        return []
    records, narrow = [], set[str]()
    for names, why in _narrow(results):
        records.append({"metrics": [name for name in results.metrics if name in names], "message": why})
        narrow.update(names)
    others = [name for name in results.metrics if name not in narrow]
    records += [{"metrics": others, "message": why} for why in _wide(results)]
    return [record for record in records if record["metrics"]]


def has_few_hits(cut: Record) -> bool:
    """Or few misses. A resample cannot draw what a selection lacks, so its interval is then too narrow."""
    return "hits" in cut and min(cut["hits"], cut["selected"] - cut["hits"]) < FEW_HITS


def _narrow(results: Results) -> Iterator[tuple[list[str], str]]:
    units = [results.units[part] for part in results.parts]
    rows = [row for row in results.data["rows"] if row["role"] == "model" and row["unit"] in results.headline_units]
    if sum(unit["effective_units"] for unit in units) < FEWEST_GROUPS:
        yield results.metrics, "With so few resampling units, an interval can be far too narrow or too wide."
    yield ["mse"], "MSE's interval runs narrow, as squared errors are skewed."
    yield ["ndcg", "ndcg_top"], "NDCG's interval holds the smallest label fixed; new items would move that too."
    yield (
        [row["metric"] for row in rows if METRICS[row["metric"]].is_count and (row["value"] or 0) < FEW_HITS],
        f"The interval of a count under {FEW_HITS} is too narrow, and that of 0 has no width.",
    )
    lopsided = [row for row in rows if has_few_hits(row["details"])]
    yield (
        [row["metric"] for row in lopsided],
        f"The top picks of {listing(dict.fromkeys(row['scorer'] for row in lopsided), 3)} are nearly all hits or "
        "nearly all misses, so the intervals of their precision and recall are too narrow, and can have no width.",
    )
    if sum(unit["n"] * (unit["prevalence"] or 0) for unit in units) < _FEWEST_POSITIVES:
        yield (
            [name for name in results.metrics if METRICS[name].labels == "binary"],
            f"With under {_FEWEST_POSITIVES} positives intervals run narrow, and with a handful far too narrow.",
        )


def _wide(results: Results) -> Iterator[str]:
    units = [results.units[part] for part in results.parts]
    by_product = max((unit.get("units_per_item", 1) for unit in units if not unit.get("jackknife")), default=1)
    if by_product > 2.5:
        yield "Items have many resampling units each, so the intervals are several times too wide."
    elif by_product > 1.5:
        yield "Items have about two resampling units each, so the intervals are only approximately 95%."
    if (most := max((unit["units_per_item"] for unit in units if unit.get("jackknife")), default=1)) > _MANY_UNITS:
        yield f"Items have {most:.0f} resampling units on average, so the intervals tend to be wide."
