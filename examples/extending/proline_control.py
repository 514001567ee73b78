"""An example of a control. Saved in `nullrow/controls/`, it can be named under `controls` in any task of variants."""

import numpy as np

from nullrow.controls.control import CONTROLS, Control
from nullrow.tasks.task_input import TaskInput


def proline(task_input: TaskInput) -> np.ndarray:
    """Score a variant by how few prolines it brings in, since proline breaks helices."""
    variants = task_input.substitutions
    new_prolines = variants.sum(variants.new == ord("P"))
    return new_prolines if task_input.spec.higher_label_is_damage else -new_prolines


CONTROLS.register(
    Control(
        "proline",
        proline,
        title="counting new prolines",
        description="the number of substitutions to proline, with fewer taken as less harmful",
        molecule="protein",
    )
)
