"""Which data sets of a task of pairs enter which mean."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from nullrow.core.study import WHOLE, Part, SharedDraws
from nullrow.core.suite import Suite
from nullrow.errors import listing
from nullrow.kinds.pairs.spec import PairSpec


@dataclass
class Place:
    """The rows of one data set in one genome."""

    name: str
    data_set: str
    rows: np.ndarray
    draws: SharedDraws
    data_set_class: str | None
    """The sort of experiment, where the task groups its data sets so."""
    subsets: list[str]
    """The task's named subsets that hold all of these rows."""


def means_over_places(pair_spec: PairSpec, places: list[Place], parts: list[Part]) -> dict[str, Suite]:
    """Return the overall mean under `WHOLE`, and one for each subset, class, and data set of several genomes.

    Genomes are averaged within their data set first. Which places are in a mean depends on the labels alone.
    """
    positives = {place.name: int(part.items.label.sum()) for place, part in zip(places, parts, strict=True)}
    usable = [place for place, part in zip(places, parts, strict=True) if np.ptp(part.items.label)]
    in_data_set: Counter[str] = Counter()
    for place in usable:
        in_data_set[place.data_set] += positives[place.name]
    large = [place for place in usable if in_data_set[place.data_set] >= pair_spec.least_positives]
    overall = [place for place in large if place.data_set_class not in pair_spec.classes_left_out]

    members = {WHOLE: overall}
    for subset in pair_spec.subsets:
        members[subset] = [place for place in overall if subset in place.subsets]
    for name in sorted({place.data_set_class for place in large if place.data_set_class}):
        members[name] = [place for place in large if place.data_set_class == name]
    for place in usable:
        if place.name != place.data_set:
            members[place.data_set] = [each for each in usable if each.data_set == place.data_set]

    rule = f"the mean over each {pair_spec.data_set} with both classes"
    if pair_spec.least_positives > 1:
        rule += f" and at least {pair_spec.least_positives} positives"
    if pair_spec.classes_left_out:
        rule += f", outside the class {listing(pair_spec.classes_left_out)}"
    in_overall = {place.name for place in overall}
    if left_out := [place.name for place in places if place.name not in in_overall]:
        rule += f". Not in the overall mean: {listing(left_out)}"

    means = {}
    for name, group in members.items():
        if group:
            # A class can share its name with its only data set.
            unit = f"class={name}" if name in positives else name
            means[unit] = Suite(rule, {place.name: [place.data_set] for place in group})
    return means
