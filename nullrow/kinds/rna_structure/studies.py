"""RNA structure as a study for each view. A rung is one of three tests, and every scorer takes the same ones."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nullrow.core.options import StudyOptions
from nullrow.core.scores import Scores
from nullrow.core.study import Part, Study
from nullrow.errors import InputError, Unscorable, listing
from nullrow.kinds.base import TaskStudies
from nullrow.kinds.itemwise import ItemwiseConfig
from nullrow.kinds.rna_structure import composition_control
from nullrow.kinds.rna_structure.maps import pack_map
from nullrow.kinds.rna_structure.rungs import CALIBRATED, LEVEL, RUNGS, VIEWS, Outcome, run_rungs
from nullrow.kinds.rna_structure.scoring import distance_function
from nullrow.kinds.rna_structure.structures import RnaFamily
from nullrow.models.sources import ModelSource
from nullrow.progress import share_bar
from nullrow.tasks.spec import Task

DESCRIPTION = "by how its embeddings move when a base is swapped for its complement"
_OF_PARTNERS = ("partner_specificity", "partner_precision", "chance_precision", "partner_preference")
_LONGEST_MAP = 200
Families = Sequence[RnaFamily | str]
"""Each family, or why it cannot be tested."""


def chosen_rungs(given: Any) -> list[int]:
    """Return the rungs that a user asked for, with any that those need.

    >>> chosen_rungs(["3,2"]), chosen_rungs(())
    ([1, 2, 3], [1, 2, 3])
    """
    values = [given] if isinstance(given, str | int) else given or RUNGS
    words = re.findall(r"[^,\s]+", ",".join(map(str, values))) or [""]
    for word in words:
        if word not in map(str, RUNGS):
            raise InputError(f"There is no rung {word!r}. Choose among 1, 2 and 3, as in --rungs 1,2.")
    rungs = set(map(int, words))
    if 2 in rungs:
        rungs.add(1)  # Rung 2 tests the families that passed rung 1.
    return sorted(rungs)


def metrics_of(rungs: Sequence[int]) -> list[str]:
    """Return the names of the metrics that these rungs give, the highest rung first."""
    return [*(f"rung{rung}_families" for rung in reversed(rungs)), *(_OF_PARTNERS if 3 in rungs else ())]


def families_of(sequences: Sequence[str], structures: Sequence[str]) -> Families:
    """Return each sequence with its structure as a family, or the reason why it cannot be tested."""
    families: list[RnaFamily | str] = []
    for sequence, structure in zip(sequences, structures, strict=True):
        try:
            families.append(RnaFamily.of(sequence, structure))
        except Unscorable as why:
            families.append(str(why))
    return families


def scores_by_view(
    name: str, families: Families, distances: Callable[[int, RnaFamily], np.ndarray], rungs: Sequence[int], seed: int
) -> dict[str, Scores]:
    """Test each family on the rungs, and return the results in each view. One family is in memory at a time."""
    outcomes: list[dict[str, Outcome]] = []
    for number, family in enumerate(families):
        try:
            if isinstance(family, str):
                raise Unscorable(family)
            outcomes.append(run_rungs(family, distances(number, family), rungs, seed=seed))
        except Unscorable as why:
            outcomes.append({view: Outcome(skipped=str(why)) for view in VIEWS})
    scorers = {}
    for view in VIEWS:
        table = pd.DataFrame([each[view].numbers for each in outcomes], index=range(len(families)), dtype=float)
        numbers = {column: table[column].to_numpy() for column in table}
        counts = [f"rung{rung}_passed" for rung in rungs]
        if 3 in rungs:
            counts.append("rung3_pairs")
        for column in counts:
            numbers[column] = np.nan_to_num(numbers.get(column, np.zeros(len(families))))
        reasons = pd.Categorical([each[view].skipped for each in outcomes])
        scores = np.where(reasons.isna(), numbers[f"rung{max(rungs)}_passed"], np.nan)
        scorers[view] = Scores(name, scores, reasons=reasons, description=DESCRIPTION, outcomes=numbers)
    return scorers


def structure_controls(families: Families, rungs: Sequence[int], seed: int) -> dict[str, list[Scores]]:
    """Return the controls of each view: chance, and a scorer that knows only the letters."""

    def distances(_: int, family: RnaFamily) -> np.ndarray:
        return composition_control.composition_distances(family.sequence, seed=seed)

    controls = {}
    for view, scorer in scores_by_view("composition", families, distances, rungs, seed).items():
        # Every family that rung 1 tests could pass rung 2 by luck.
        tested = {rung: scorer.outcomes.get(f"rung{3 if rung == 3 else 1}_null", scorer.scores) for rung in rungs}
        lucky = {f"rung{rung}_passed": LEVEL * np.isfinite(null) for rung, null in tested.items()}
        chance = Scores(
            "chance",
            np.where(scorer.scored, LEVEL, np.nan),
            "control",
            scorer.reasons,
            f"the most that a rung should pass by luck: {LEVEL:.0%} of the testable families",
            is_chance=True,
            outcomes=lucky,
        )
        controls[view] = [chance, replace(scorer, role="control", description=composition_control.DESCRIPTION)]
    return controls


def require_testable(control: Scores, rungs: Sequence[int], how: str) -> None:
    """Refuse a run in which no family can be tested. `how` says how the user asks for lower rungs."""
    if not control.scored.any():
        assert control.reasons is not None
        fix = (
            f"Add families with longer stems, or pass {how}." if control.outcomes.get("rung1_null") is not None else ""
        )
        raise InputError(
            f"No family can be tested at rung {max(rungs)}: {listing(control.reasons.categories, 3)}. "
            f"{fix or 'Correct the structures, or add families.'}"
        )


def structure_studies(task: Task, models: Sequence[ModelSource], options: StudyOptions) -> TaskStudies:
    """Test the models and the controls on a task's families."""
    rungs = chosen_rungs(options.rungs)
    config = ItemwiseConfig(task, options, VIEWS)
    settings = config.settings(metrics_of(rungs))
    task_input = config.task_input
    structures = config.answers.take(task_input.test).to_pylist()
    families = families_of(task_input.sequences.take(task_input.test).to_pylist(), structures)
    controls = structure_controls(families, rungs, options.seed)
    require_testable(controls[config.views[0]][-1], rungs, "--rungs 1,2")

    tested, maps = [], []
    for source in models:
        by_view, clearest = _test_model(source, families, rungs, options.seed)
        tested.append({view: source.as_own(scores) for view, scores in by_view.items()})
        if clearest and source.role == "model":
            about = {
                "scorer": source.name,
                "family": config.items.ids[clearest.family].as_py(),
                "layer": clearest.layer,
            }
            maps.append(about | {"structure": structures[clearest.family], **pack_map(clearest.distances)})

    studies = []
    for view in config.views:
        trained = [each[view] for each in tested if each[view].role == "model"]
        untrained = [each[view] for each in tested if each[view].role == "control"]
        part = Part(task_input.name, config.items, [*trained, *controls[view], *untrained])
        studies.append(Study([part], replace(settings, is_graded=view == CALIBRATED), view=view, kind=task.spec.kind))
    return TaskStudies(studies, extras={"maps": maps})


class _MutationMap(NamedTuple):
    """One family's distances at one layer. The report shows the one in which the partners stand out most."""

    clarity: tuple[bool, float]
    family: int
    layer: int
    distances: np.ndarray


def _test_model(
    source: ModelSource, families: Families, rungs: Sequence[int], seed: int
) -> tuple[dict[str, Scores], _MutationMap | None]:
    distances_of = distance_function(source.model)
    work = sum(len(family.sequence) ** 2 for family in families if isinstance(family, RnaFamily))
    clearest: _MutationMap | None = None

    def distances(number: int, family: RnaFamily) -> np.ndarray:
        nonlocal clearest
        found = distances_of(family.sequence.replace("U", "T"), progress, len(family.sequence) ** 2 / work)
        at_partners = found[family.paired, family.partners[family.paired]].mean(axis=0)
        contrast = at_partners - found.mean(axis=(0, 1))
        clarity = len(found) <= _LONGEST_MAP, float(contrast.max())
        if clearest is None or clarity > clearest.clarity:
            layer = int(contrast.argmax())
            clearest = _MutationMap(clarity, number, layer, found[:, :, layer].copy())
        return found

    with share_bar(f"Swapping bases for {source.name}") as progress:
        by_view = scores_by_view(source.name, families, distances, rungs, seed)
    return by_view, clearest
