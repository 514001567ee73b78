"""A study: labelled items, the scores that they were given, and the settings. It is enough to compute a report."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nullrow.core.items import Items
from nullrow.core.scores import Scores
from nullrow.core.settings import AnalysisSettings, Safeguards
from nullrow.core.suite import Suite

Record = dict[str, Any]
"""One entry of a report, as its JSON holds it."""

WHOLE = "all"
"""The name of the unit, or of the view, that covers everything."""
ABOVE, NOT_SEPARATED, BELOW = "above_controls", "not_separated", "below_controls"
MANY_MODELS = 40


@dataclass(frozen=True)
class Training:
    """What the scorers of a supervised part could learn from."""

    n_train: int
    n_validation: int
    one_parent: bool = False
    """Whether all sequences are variants of one. Only exact copies then count as leaks."""
    search: str | None = None
    """How each test sequence's nearest training sequence was found."""
    test_positions: int | None = None
    """For variants: how many positions the test items mutate."""
    positions_in_training: int | None = None
    """How many of those the training items mutate too."""


@dataclass(frozen=True)
class SharedDraws:
    """The resampling units of parts that are resampled together, such as the screens of one genome."""

    name: str
    units: list[Any]


@dataclass(frozen=True)
class Part:
    """Items that are ranked against each other, with their scores: one assay, one split, or a whole table."""

    name: str
    items: Items
    scorers: list[Scores]
    training: Training | None = None
    draws: SharedDraws | None = None
    sites: list[str] = field(default_factory=list)
    """The mutated positions, where they are too few to resample. Every claim is then about these alone."""

    @property
    def models_and_combinations(self) -> list[Scores]:
        """Return the models, and the scorers that combine a model with a control."""
        return [scorer for scorer in self.scorers if scorer.role == "model"]

    @property
    def models(self) -> list[Scores]:
        """Return the models, each of which gets a verdict."""
        return [scorer for scorer in self.models_and_combinations if scorer.decides]

    def take(self, rows: np.ndarray) -> "Part":
        """Return the part with these rows only."""
        return replace(self, items=self.items.take(rows), scorers=[scorer.take(rows) for scorer in self.scorers])


@dataclass(frozen=True)
class Study:
    """One view of a task, ready to be analysed. Every part has the same scorers, in the same order.

    A view is one choice of items and labels. Most tasks have one.
    """

    parts: list[Part]
    settings: AnalysisSettings
    suite: Suite | None = None
    """The mean that gives the headline. Parts outside its strata stay out of it."""
    view: str = WHOLE
    means: dict[str, Suite] = field(default_factory=dict)
    """Further means, by the name under which the report lists them."""
    findings: list[Record] = field(default_factory=list)
    """Findings about the task's own rows, which its test items alone could not show."""
    kind: str = "table"
    """The name of the task's kind, which may add findings and sections to the report."""
    safeguards: Safeguards = field(default_factory=Safeguards)

    @property
    def scorers(self) -> list[Scores]:
        """Return the scorers of the first part. All but their numbers holds for every part."""
        return self.parts[0].scorers

    @property
    def models(self) -> list[Scores]:
        """Return the models, each of which gets a verdict."""
        return self.parts[0].models

    @property
    def has_many_models(self) -> bool:
        """Return whether the pairs of models are too many to report on every metric, population and subgroup."""
        return self.safeguards.adjusted_comparisons and len(self.models) > MANY_MODELS

    @property
    def chance(self) -> Scores:
        """Return the control that stands for chance."""
        return next(scorer for scorer in self.scorers if scorer.is_chance)

    def oriented_scores(self, name: str) -> np.ndarray:
        """Return one scorer's scores in all parts, negated if necessary so that higher is better."""
        return np.concatenate([each.oriented for part in self.parts for each in part.scorers if each.name == name])

    def unit_of(self, part: Part) -> str:
        """Return the name under which the report lists a part."""
        return part.name if len(self.parts) > 1 or self.suite else WHOLE
