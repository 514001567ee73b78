"""Controls for zero-shot scores of sequences that differ in length.

A summed log-likelihood follows length, in either direction, even if the model knows nothing. Where there are training
rows, the fitted control `length` takes their place.
"""

import numpy as np

from nullrow.bio import letters
from nullrow.core.study import Scores
from nullrow.tasks.task_input import TaskInput

LENGTH_CONTROLS = {
    "length": ("ranking the longest sequences first", "the sequence's length"),
    "minus_length": ("ranking the shortest sequences first", "minus the sequence's length"),
    "length_change": (
        "the change in length",
        "the change in length from the wild type, with less taken as less harmful",
    ),
}
"""By name: how a sentence names each, and its description."""


def length_controls(task_input: TaskInput) -> list[Scores]:
    if task_input.is_supervised or task_input.spec.kind not in ("sequences", "variants"):
        return []
    lengths = letters.lengths(task_input.text("sequence")).astype(np.float64)
    scores = {"length": lengths, "minus_length": -lengths}
    if task_input.has("reference") and task_input.spec.kind == "sequences":
        change = np.abs(lengths - letters.lengths(task_input.text("reference")))
        scores["length_change"] = change if task_input.spec.higher_label_is_damage else -change
    return [
        Scores(name, scores[name], "control", title=title, description=description, follows_column="length")
        for name, (title, description) in LENGTH_CONTROLS.items()
        if name in scores
    ]


def is_length_control(scorer: Scores) -> bool:
    """The fitted control of the same name predicts the label, and these do not."""
    return scorer.follows_column == "length" and not scorer.on_label_scale
