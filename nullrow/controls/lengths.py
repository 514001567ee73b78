"""Controls for zero-shot scores of sequences that differ in length.

A summed log-likelihood follows length, in either direction, even if the model knows nothing. Where there are training
rows, the fitted control `length` takes their place.
"""

from dataclasses import replace

import numpy as np

from nullrow.bio import letters
from nullrow.controls.control import Control
from nullrow.core.scores import Scores
from nullrow.core.study import Part
from nullrow.tasks.task_input import TaskInput


def _length(task_input: TaskInput) -> np.ndarray:
    return letters.lengths(task_input.text("sequence")).astype(np.float64)


def _minus_length(task_input: TaskInput) -> np.ndarray:
    return -_length(task_input)


def _length_change(task_input: TaskInput) -> np.ndarray:
    change = np.abs(_length(task_input) - letters.lengths(task_input.text("reference")))
    return change if task_input.spec.higher_label_is_damage else -change


LENGTH_CONTROLS = (
    Control(
        "length",
        _length,
        title="ranking the longest sequences first",
        description="the sequence's length",
        follows_column="length",
    ),
    Control(
        "minus_length",
        _minus_length,
        title="ranking the shortest sequences first",
        description="minus the sequence's length",
        follows_column="length",
    ),
    Control(
        "length_change",
        _length_change,
        title="the change in length",
        description="the change in length from the wild type, with less taken as less harmful",
        follows_column="length",
    ),
)


def length_controls(task_input: TaskInput) -> list[Control]:
    """Return the controls of length that a config can have. The change in length needs a wild type."""
    if task_input.is_supervised:
        return []
    return list(LENGTH_CONTROLS if task_input.has("reference") else LENGTH_CONTROLS[:2])


def without_constant_length_controls(parts: list[Part]) -> list[Part]:
    """Drop each control of length that gives all items the same score, in every part."""

    def is_length_control(scorer: Scores) -> bool:
        # The fitted control of the same name predicts the label, and these do not.
        return scorer.follows_column == "length" and not scorer.on_label_scale

    varying = {
        scorer.name
        for part in parts
        for scorer in part.scorers
        if is_length_control(scorer) and np.ptp(scorer.scores[part.items.eligible])
    }
    return [
        replace(part, scorers=[each for each in part.scorers if each.name in varying or not is_length_control(each)])
        for part in parts
    ]
