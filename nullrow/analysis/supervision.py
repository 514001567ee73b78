"""What a supervised result adds to a report: how close test is to training, and what each further input adds."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np

from nullrow.analysis.estimates import SliceEstimates
from nullrow.analysis.findings import finding
from nullrow.analysis.records import numbers
from nullrow.core.study import Part, Record, Study

LEAK_IDENTITY = 0.9
_OUTCOMES = {1: "adds", 0: "not_separated", -1: "harms"}


def closeness(part: Part, study: Study) -> Iterator[Record]:
    if part.training is None:
        return
    identity, shared = part.items.train_identity, part.items.group_in_train
    record = {"unit": study.unit_of(part), "n_test": len(part.items), **asdict(part.training)}
    record |= dict.fromkeys(
        ("identity_median", "identity_max", "exact_copies", "near_copies", "shared_group", "validation_relatives")
    )
    leaked = np.zeros(len(part.items), bool)
    if identity is not None:
        copies, near = identity == 1, identity >= LEAK_IDENTITY - 1e-12
        leaked |= copies if part.training.one_parent else near
        record |= {"identity_median": float(np.median(identity)), "identity_max": float(identity.max())}
        record |= {"exact_copies": int(copies.sum()), "near_copies": int((near & ~copies).sum())}
    if shared is not None:
        leaked |= shared == 1
        record["shared_group"] = int(shared.sum())
    if (tuned_on := part.items.relative_in_validation) is not None:
        leaked |= tuned_on == 1
        record["validation_relatives"] = int(tuned_on.sum())
    yield record | {"leaked": int(leaked.sum()), "leaked_ids": sorted(part.items.ids.filter(leaked).to_pylist())[:100]}


def leakage(records: list[Record]) -> Iterator[Record]:
    for record in records:
        if record["leaked"]:
            kinds = {
                "with an exact copy": record["exact_copies"],
                f"with a sequence at least {LEAK_IDENTITY:.0%} identical": not record["one_parent"]
                and record["near_copies"],
                "with a group in common, directly or through other rows": record["shared_group"],
                "among the validation rows": record["validation_relatives"],
            }
            counts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items() if count)
            yield finding(
                "leakage",
                f"{record['leaked']:,} of {record['n_test']:,} test items have a relative among the rows used for "
                f"fitting, such as {record['leaked_ids'][0]}: {counts}. Their scores may reflect memory.",
                unit=record["unit"],
                leaked=record["leaked"],
                ids=record["leaked_ids"],
            )


def increments(estimates: SliceEstimates, study: Study) -> Iterator[Record]:
    metric, scorers = study.settings.primary, {scorer.name: scorer for scorer in study.scorers}
    population = estimates.headline_population(metric)
    for larger in study.scorers:
        if larger.adds_to is None:
            continue
        pair = [estimates.standing(scorer, metric, population) for scorer in (larger, scorers[larger.adds_to])]
        if pair[0] and pair[1]:
            difference = pair[0] - pair[1]
            yield {
                "minuend": larger.name,
                "subtrahend": larger.adds_to,
                "metric": metric.name,
                "unit": estimates.unit,
                "population": population,
                **numbers(difference),
                "outcome": _OUTCOMES[metric.sign * difference.side],
            }
