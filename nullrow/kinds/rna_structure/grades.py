"""What the RNA rungs add to a report: each family's results, and a grade."""

from collections.abc import Iterator

import numpy as np

from nullrow.analysis.estimates import FEWEST_UNITS, EstimateKey, SliceEstimates
from nullrow.core.scores import Scores
from nullrow.core.study import Part, Record, Study
from nullrow.kinds.rna_structure.rungs import LEVEL, RUNGS

LEAST_SPECIFICITY, LEAST_PRECISION = 0.05, 0.5
_WHOLE_NUMBERS = ("layer", "pairs", "positive_pairs", "deranged_pairs", "comparisons")


def chance_bound(n_families: int) -> int:
    """Luck passes more families than this in at most 5% of runs.

    >>> chance_bound(47)
    5
    """
    from scipy.special import bdtr

    return int(np.searchsorted(bdtr(np.arange(n_families + 1), n_families, LEVEL), 1 - LEVEL))


def grade(estimates: SliceEstimates, scorer: Scores) -> Record:
    """A to D; or None, with the reason."""
    bound = chance_bound(estimates.n_items)

    def value(metric: str) -> float | None:
        entry = estimates.entries.get(EstimateKey(scorer.name, metric, "full"))
        return None if entry is None else 0.0 if entry.estimate.undefined else entry.estimate.value

    specific = (value("partner_specificity") or 0) > LEAST_SPECIFICITY
    precise = (value("partner_precision") or 0) > LEAST_PRECISION
    letter: str | None = "D"
    for candidate, rung, holds in (("A", 3, specific and precise), ("B", 2, True), ("C", 1, True)):
        count = value(f"rung{rung}_families")
        if count is None or (round(count) > bound and holds):
            letter = None if count is None else candidate
            break
    reason = None if letter else "a rung that was not run could change it"
    entries = (estimates.entries.get(EstimateKey(scorer.name, f"rung{rung}_families", "full")) for rung in RUNGS)
    if (tested := max(each.estimate.details["tested"] for each in entries if each)) < max(FEWEST_UNITS, bound + 1):
        letter, reason = None, f"it needs {max(FEWEST_UNITS, bound + 1)} tested families, and has {tested}"
    about = {"scorer": scorer.name, "unit": estimates.unit, "families": estimates.n_items, "bound": bound}
    return about | {"grade": letter, "ungraded": reason}


def grades(slices: list[SliceEstimates], study: Study) -> list[Record]:
    scorers = [scorer for scorer in study.scorers if study.settings.is_graded and not scorer.is_chance]
    return [grade(estimates, scorer) for estimates in slices for scorer in scorers]


def families(part: Part) -> Iterator[Record]:
    """Yield each scorer's statistics, nulls and outcomes for each family."""
    names = part.items.ids.to_pylist()
    for scorer in (scorer for scorer in part.scorers if not scorer.is_chance):
        reasons = scorer.why_unscored
        for row in np.argsort(names):
            known = {name: values[row] for name, values in sorted(scorer.outcomes.items()) if not np.isnan(values[row])}
            skipped = None if scorer.scored[row] else reasons[row]
            numbers = {name: _typed(name.partition("_")[2], number) for name, number in known.items()}
            yield {"scorer": scorer.name, "family": names[row], "skipped": skipped, **numbers}


def _typed(name: str, number: float) -> float | int | bool:
    return bool(number) if name == "passed" else int(number) if name in _WHOLE_NUMBERS else float(number)
