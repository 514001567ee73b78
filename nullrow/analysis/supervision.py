"""Reports on supervised results: how close the test items are to the training rows, and what further inputs add."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np

from nullrow.analysis.estimates import SliceEstimates
from nullrow.analysis.finding_records import finding
from nullrow.analysis.records import numbers
from nullrow.core.study import Part, Record, Study
from nullrow.errors import counted

LEAK_IDENTITY = 0.9
"""A test sequence counts as leaked if it is at least this identical to a training sequence."""
_MOST_LEAKED_IDS = 100
_OUTCOMES = {1: "adds", 0: "not_separated", -1: "harms"}


def closeness(part: Part, study: Study) -> Iterator[Record]:
    """Yield one record of how close a part's test items are to the rows used for fitting, if it has such rows.

    A count is None if the items lack what it needs, such as sequences or groups.
    """
    if part.training is None:
        return
    items = part.items
    record = {"unit": study.unit_of(part), "n_test": len(items), **asdict(part.training)}
    record |= dict.fromkeys(
        ("identity_median", "identity_max", "exact_copies", "near_copies", "shared_group", "validation_relatives")
    )
    is_leaked = np.zeros(len(items), bool)
    if items.train_identity is not None:
        is_copy = items.train_identity == 1
        is_near = items.train_identity >= LEAK_IDENTITY - 1e-12
        is_leaked |= is_copy if part.training.one_parent else is_near
        record["identity_median"] = float(np.median(items.train_identity))
        record["identity_max"] = float(items.train_identity.max())
        record["exact_copies"] = int(is_copy.sum())
        record["near_copies"] = int((is_near & ~is_copy).sum())
    if items.group_in_train is not None:
        is_leaked |= items.group_in_train == 1
        record["shared_group"] = int(items.group_in_train.sum())
    if items.relative_in_validation is not None:
        is_leaked |= items.relative_in_validation == 1
        record["validation_relatives"] = int(items.relative_in_validation.sum())
    record["leaked"] = int(is_leaked.sum())
    record["leaked_ids"] = sorted(items.ids.filter(is_leaked).to_pylist())[:_MOST_LEAKED_IDS]
    yield record


def leakage(records: list[Record]) -> Iterator[Record]:
    """Yield a finding for each record of `closeness` in which some test items have a relative used for fitting."""
    for record in records:
        if not record["leaked"]:
            continue
        counts = {
            "an exact copy among the training rows": record["exact_copies"],
            f"a training sequence that is at least {LEAK_IDENTITY:.0%} identical": (
                0 if record["one_parent"] else record["near_copies"]
            ),
            "a group in common with training, directly or through other rows": record["shared_group"],
            "a relative among the validation rows": record["validation_relatives"],
        }
        causes = "; ".join(f"{count:,} {_has(count)} {cause}" for cause, count in counts.items() if count)
        yield finding(
            "leakage",
            f"{record['leaked']:,} of {counted(record['n_test'], 'test item')} (such as {record['leaked_ids'][0]}) "
            f"{_has(record['leaked'])} a relative among the rows used for fitting, so a model can do well there from "
            f"memory. Of these, {causes}.",
            unit=record["unit"],
            leaked=record["leaked"],
            ids=record["leaked_ids"],
        )


def _has(count: int) -> str:
    """Return the form of "to have" that agrees with a count."""
    return "has" if count == 1 else "have"


def increments(estimates: SliceEstimates, study: Study) -> Iterator[Record]:
    """Yield, for each scorer that has another's inputs and more, whether the further inputs add anything."""
    metric = study.settings.primary
    population = estimates.headline_population(metric)
    scorers = {scorer.name: scorer for scorer in study.scorers}
    for scorer in study.scorers:
        if scorer.adds_to is None:
            continue
        with_more = estimates.standing(scorer, metric, population)
        without = estimates.standing(scorers[scorer.adds_to], metric, population)
        if with_more and without:
            difference = with_more - without
            yield {
                "minuend": scorer.name,
                "subtrahend": scorer.adds_to,
                "metric": metric.name,
                "unit": estimates.unit,
                "population": population,
                **numbers(difference),
                "outcome": _OUTCOMES[metric.sign * difference.side],
            }
