"""Adds each RNA family's results, and a grade for each scorer, to a report.

The grade rests on three tests of rising difficulty, called rungs. Each family passes or fails each rung.
"""

from collections.abc import Iterator

import numpy as np

from nullrow.analysis.estimates import FEWEST_RESAMPLING_UNITS, EstimateKey, SliceEstimates
from nullrow.core.scores import Scores
from nullrow.core.study import Part, Record, Study
from nullrow.kinds.rna_structure.rungs import LEVEL, RUNGS

LEAST_SPECIFICITY = 0.05
"""Grade A needs a partner specificity above this."""
LEAST_PRECISION = 0.5
"""Grade A needs a partner precision above this."""
_WHOLE_NUMBERS = ("layer", "pairs", "positive_pairs", "deranged_pairs", "comparisons")


def chance_bound(n_families: int) -> int:
    """Return the number of passing families that luck exceeds in at most 5% of runs.

    >>> chance_bound(47)
    5
    """
    from scipy.special import bdtr

    return int(np.searchsorted(bdtr(np.arange(n_families + 1), n_families, LEVEL), 1 - LEVEL))


def grade(estimates: SliceEstimates, scorer: Scores) -> Record:
    """Return the record of a scorer's grade: a letter from A to D, or None and the reason why it has none."""
    bound = chance_bound(estimates.n_items)
    n_needed = max(FEWEST_RESAMPLING_UNITS, bound + 1)
    n_tested = _most_families_tested(estimates, scorer)
    reason: str | None
    if n_tested < n_needed:
        letter = None
        reason = f"it needs {n_needed} tested families, and has {n_tested}"
    else:
        letter = _letter(estimates, scorer, bound)
        reason = None if letter else "a rung that was not run could change it"
    return {
        "scorer": scorer.name,
        "unit": estimates.unit,
        "families": estimates.n_items,
        "bound": bound,
        "grade": letter,
        "ungraded": reason,
    }


def _most_families_tested(estimates: SliceEstimates, scorer: Scores) -> int:
    """Return the largest number of families that any one rung tested."""
    entries = [estimates.entries.get(EstimateKey(scorer.name, f"rung{rung}_families", "full")) for rung in RUNGS]
    return max(entry.estimate.details["tested"] for entry in entries if entry)


def _letter(estimates: SliceEstimates, scorer: Scores, bound: int) -> str | None:
    """Return the best letter that the scorer earns, or None if the rung for a better one was not run."""
    is_specific = (_value(estimates, scorer, "partner_specificity") or 0) > LEAST_SPECIFICITY
    is_precise = (_value(estimates, scorer, "partner_precision") or 0) > LEAST_PRECISION
    for letter, rung in (("A", 3), ("B", 2), ("C", 1)):
        n_passed = _value(estimates, scorer, f"rung{rung}_families")
        if n_passed is None:
            return None
        if letter == "A" and not (is_specific and is_precise):
            continue
        if round(n_passed) > bound:
            return letter
    return "D"


def _value(estimates: SliceEstimates, scorer: Scores, metric: str) -> float | None:
    """Return a scorer's value of a metric. That is 0 if it is undefined, and None if it was not computed."""
    entry = estimates.entries.get(EstimateKey(scorer.name, metric, "full"))
    if entry is None:
        return None
    return 0.0 if entry.estimate.undefined else entry.estimate.value


def grades(slices: list[SliceEstimates], study: Study) -> list[Record]:
    """Return the grade of each scorer but chance in each slice, if this view of the task is graded."""
    if not study.settings.is_graded:
        return []
    scorers = [scorer for scorer in study.scorers if not scorer.is_chance]
    return [grade(estimates, scorer) for estimates in slices for scorer in scorers]


def families(part: Part) -> Iterator[Record]:
    """Yield each scorer's statistics, nulls and outcomes for each family."""
    names = part.items.ids.to_pylist()
    for scorer in part.scorers:
        if scorer.is_chance:
            continue
        reasons = scorer.why_unscored
        for row in np.argsort(names):
            skipped = None if scorer.scored[row] else reasons[row]
            record: Record = {"scorer": scorer.name, "family": names[row], "skipped": skipped}
            for outcome, values in sorted(scorer.outcomes.items()):
                if not np.isnan(values[row]):
                    record[outcome] = _in_own_type(outcome, values[row])
            yield record


def _in_own_type(outcome: str, number: float) -> float | int | bool:
    """Convert an outcome, which is stored as a float, to the type that its name implies, such as `rung1_passed`."""
    _, _, quantity = outcome.partition("_")
    if quantity == "passed":
        return bool(number)
    if quantity in _WHOLE_NUMBERS:
        return int(number)
    return float(number)
