"""The controls of every report: `constant`, `random` and `missingness`."""

from dataclasses import replace

import numpy as np

from nullrow.core.items import Items
from nullrow.core.scores import Scores, own_control_name
from nullrow.core.study import Part
from nullrow.errors import InputError, listing
from nullrow.stats.hashing import uniform

UNIVERSAL_CONTROLS = ("constant", "random", "missingness")


def constant(items: Items, training_labels: np.ndarray, *, on_label_scale: bool) -> Scores:
    """Return the control that gives every item the same score. It stands for chance."""
    fitted = len(training_labels) > 0
    # Sorted, so that the order of the rows cannot move the last bits.
    mean = np.sort(training_labels if fitted else items.label[items.eligible]).mean()
    where = "the training labels' mean" if fitted else "the mean of these labels, as there are no training items"
    scores = np.full(len(items), mean)
    return Scores(
        "constant",
        scores,
        "control",
        description=f"all tied, at {where}",
        title="always predicting the mean",
        on_label_scale=on_label_scale,
        is_chance=True,
    )


def random(items: Items, *, seed: int) -> Scores:
    """Return one random order of the items. It shows what luck looks like, and decides no verdict."""
    scores = uniform(items.keys, seed=seed, purpose="random control")
    description = "one seeded random order; it decides no verdict"
    return Scores("random", scores, "control", description=description, decides=False, is_draw=True)


def missingness(model: Scores, *, name: str) -> Scores:
    """Return the control that knows only which items a model scored."""
    description = "1 where its model gave a score, else 0"
    return Scores(
        name,
        model.scored.astype(float),
        "control",
        description=description,
        title="a random choice among the items that it scored",
        is_missingness=True,
        control_for=model.name,
        control_type="missingness",
    )


def with_universal_controls(
    parts: list[Part], training_labels: list[np.ndarray], *, seed: int, incomplete: set[str] | None = None
) -> list[Part]:
    """Return the parts with these controls between their models and their other controls.

    A model that left items unscored gets `missingness`. Where there are further parts than these, `incomplete` names
    those models.
    """
    incomplete = incomplete or {
        model.name for part in parts for model in part.models if not model.scored[part.items.eligible].all()
    }
    on_label_scale = any(scorer.on_label_scale for scorer in parts[0].scorers)
    is_only_model = len(parts[0].models) == 1
    completed = []
    for part, labels in zip(parts, training_labels, strict=True):
        scorers = [
            *part.models_and_combinations,
            constant(part.items, labels, on_label_scale=on_label_scale),
            random(part.items, seed=seed),
            *(
                missingness(model, name=own_control_name("missingness", model.name, is_only_model=is_only_model))
                for model in part.models
                if model.name in incomplete
            ),
            *(scorer for scorer in part.scorers if scorer.role == "control"),
        ]
        names = [scorer.name for scorer in scorers]
        if clashes := sorted({name for name in names if names.count(name) > 1}):
            raise InputError(f"Two scorers are named {listing(clashes)}. Give each model and control its own name.")
        completed.append(replace(part, scorers=scorers))
    return completed
