"""The scores that one scorer gave, and where they came from. A scorer is a model or a control."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

NO_REASON = "no score was given"
SCORER_NUMBERS = ("fold", "with_position", "position_alone")
"""The optional fields of `Scores` that hold one number for each item."""

Role = Literal["model", "control"]


@dataclass(frozen=True)
class Provenance:
    """Where a scorer's scores came from, and under which terms. An empty text means that nothing was stated."""

    origin: Literal["model", "user", "published", "built_in"] = "built_in"
    """Whether nullrow ran a model, the user brought the scores, a task's authors published them, or it is a control."""
    source: str = ""
    """The Hub id, folder or adapter of a model, or the repo of published scores."""
    licence: str = ""
    citation: str = ""
    setting: Literal["zero-shot", "supervised", ""] = ""
    """Whether the scorer learnt from the task's training labels (supervised) or not (zero-shot)."""


@dataclass(frozen=True)
class Scores:
    """One scorer's number for each item, or the reason why it gave none.

    The name is only a label. All that other code needs to know about a scorer is in the other fields, which are also
    the keys under which a report stores it.
    """

    name: str
    scores: np.ndarray
    """One float64 for each item, and NaN where the item is unscored."""
    role: Role = "model"
    reasons: pd.Categorical | None = None
    """Why each unscored item has no score."""
    description: str = ""
    title: str = ""
    """How a sentence names the scorer, where its name would not read well."""
    provenance: Provenance = field(default_factory=Provenance)
    lower_is_better: bool = False
    on_label_scale: bool = False
    """Whether the scores predict the label itself, and not only its order."""
    decides: bool = True
    """Whether this is a control that takes part in verdicts, or a model that receives one."""
    is_chance: bool = False
    """Whether it stands for a random order. Its score also fills in for the items that others left unscored."""
    is_draw: bool = False
    """Whether it is one real random order. On average, that gets the value of the scorer that stands for chance."""
    is_missingness: bool = False
    """Whether it says only which items its model scored."""
    follows_column: str | None = None
    """The column whose value alone fixes this control's score."""
    control_for: str | None = None
    """The only model whose verdict this control takes part in."""
    control_type: str | None = None
    """What such a control of one model is, such as "missingness" or "untrained"."""
    made_from: str | None = None
    """The model whose scores were combined with a control's to give these."""
    adds_to: str | None = None
    """A scorer whose inputs this one has too, so that their difference is what the further inputs add."""
    is_row_zero: bool = False
    """Whether it is the model of position alone, from which gains are measured."""
    fold: np.ndarray | None = None
    """For out-of-fold scores: the fold of each item. Scores from different folds are never compared."""
    with_position: np.ndarray | None = None
    """The out-of-fold predictions of the position model with this score added."""
    position_alone: np.ndarray | None = None
    """The same without the score, if some items are unscored. It is then fitted on just the items that have a score."""
    outcomes: dict[str, np.ndarray] = field(default_factory=dict)
    """Where a task judges each item by itself: named numbers for each item, and NaN where it has none."""

    @property
    def optional_numbers(self) -> dict[str, Any]:
        """Return those of `SCORER_NUMBERS` that this scorer has, by name."""
        return {name: getattr(self, name) for name in SCORER_NUMBERS if getattr(self, name) is not None}

    @property
    def scored(self) -> np.ndarray:
        """Return whether each item has a score."""
        return ~np.isnan(self.scores)

    @property
    def oriented(self) -> np.ndarray:
        """Return the scores, negated if necessary so that higher is better."""
        return -self.scores if self.lower_is_better else self.scores

    def is_control_of(self, model: "Scores") -> bool:
        """Return whether this is a control that takes part in the model's verdict."""
        return self.role == "control" and self.decides and self.control_for in (None, model.name)

    @property
    def why_unscored(self) -> pd.Categorical:
        """Return a reason for each unscored item, and none for the others."""
        given = self.reasons
        if given is None:
            given = pd.Categorical.from_codes(np.full(len(self.scores), -1), [])
        names = list(dict.fromkeys([*given.categories, NO_REASON]))
        codes = np.where(given.codes < 0, names.index(NO_REASON), given.codes)
        return pd.Categorical.from_codes(np.where(self.scored, -1, codes), names)

    def take(self, rows: np.ndarray) -> "Scores":
        """Return the scores of these rows only."""
        further = {name: values[rows] for name, values in self.optional_numbers.items()}
        reasons = None if self.reasons is None else self.reasons[rows]
        outcomes = {name: values[rows] for name, values in self.outcomes.items()}
        return replace(self, scores=self.scores[rows], reasons=reasons, outcomes=outcomes, **further)


def own_control_name(control_type: str, model: str, *, is_only_model: bool) -> str:
    """Return the name of a control that belongs to one model.

    >>> own_control_name("untrained", "esm", is_only_model=False)
    'untrained(esm)'
    """
    return control_type if is_only_model else f"{control_type}({model})"


def combination_name(model: str) -> str:
    """Return the name of the scorer that combines a model with the control of letter composition."""
    return f"{model}+composition"
