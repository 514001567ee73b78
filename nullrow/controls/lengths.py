"""Controls for zero-shot scores of sequences that differ in length.

A summed log-likelihood follows length, in either direction, even if the model knows nothing. Where there are training
rows, the fitted control `length` takes their place.
"""

import numpy as np

from nullrow.analysis.study import Scorer
from nullrow.sequences import letters
from nullrow.tasks.problem import Problem

LENGTH_CONTROLS = {
    "length": ("ranking the longest sequences first", "the sequence's length"),
    "minus_length": ("ranking the shortest sequences first", "minus the sequence's length"),
    "length_change": (
        "the change in length",
        "the change in length from the wild type, with less taken as less harmful",
    ),
}
"""By name: how a sentence names each, and its description."""


def length_controls(problem: Problem) -> list[Scorer]:
    if problem.is_supervised or problem.spec.kind not in ("sequences", "variants"):
        return []
    lengths = letters.lengths(problem.text("sequence")).astype(np.float64)
    scores = {"length": lengths, "minus_length": -lengths}
    if problem.has("reference") and problem.spec.kind == "sequences":
        change = np.abs(lengths - letters.lengths(problem.text("reference")))
        scores["length_change"] = change if problem.spec.higher_label_is_damage else -change
    return [
        Scorer(name, scores[name], "control", title=title, description=description, follows_column="length")
        for name, (title, description) in LENGTH_CONTROLS.items()
        if name in scores
    ]


def is_length_control(scorer: Scorer) -> bool:
    """The fitted control of the same name predicts the label, and these do not."""
    return scorer.follows_column == "length" and not scorer.on_label_scale
