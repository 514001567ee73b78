"""RNA structure as a study for each view: every scorer's distances climb the same rungs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nullrow.core.study import Part, Record, Scores, Study
from nullrow.errors import InputError, Unscorable, listing
from nullrow.kinds.itemwise import Judge
from nullrow.kinds.ranking import StudyOptions
from nullrow.kinds.rna_structure import composition_control
from nullrow.kinds.rna_structure.maps import stored_map
from nullrow.kinds.rna_structure.rungs import CALIBRATED, LEVEL, RUNGS, VIEWS, Outcome, climb
from nullrow.kinds.rna_structure.structures import RnaFamily
from nullrow.models.checkpoint import ModelOptions
from nullrow.models.sources import Entrant
from nullrow.progress import share_bar
from nullrow.tasks.spec import Task

DESCRIPTION = "by how its embeddings move when a base is swapped for its complement"
_OF_PARTNERS = ("partner_specificity", "partner_precision", "chance_precision", "partner_preference")
_LONGEST_MAP = 200
Families = Sequence[RnaFamily | str]
"""Each family, or why it cannot be tested."""


def chosen_rungs(given: Any) -> list[int]:
    """
    >>> chosen_rungs(["3,2"]), chosen_rungs(())
    ([1, 2, 3], [1, 2, 3])
    """
    words = re.findall(r"[^,\s]+", ",".join(map(str, [given] if isinstance(given, str | int) else given or RUNGS)))
    for word in (word for word in words or [""] if word not in map(str, RUNGS)):
        raise InputError(f"There is no rung {word!r}. Choose among 1, 2 and 3, as in --rungs 1,2.")
    # Rung 2 tests the families that passed rung 1.
    return sorted({*map(int, words), *([1] if "2" in words else [])})


def metrics_of(rungs: Sequence[int]) -> list[str]:
    return [*(f"rung{rung}_families" for rung in reversed(rungs)), *(_OF_PARTNERS if 3 in rungs else ())]


def families_of(sequences: Sequence[str], structures: Sequence[str]) -> Families:
    families: list[RnaFamily | str] = []
    for sequence, structure in zip(sequences, structures, strict=True):
        try:
            families.append(RnaFamily.of(sequence, structure))
        except Unscorable as why:
            families.append(str(why))
    return families


def climbed(
    name: str, families: Families, distances: Callable[[int, RnaFamily], np.ndarray], rungs: Sequence[int], seed: int
) -> dict[str, Scores]:
    """By view. One family's distances are in memory at a time."""
    outcomes: list[dict[str, Outcome]] = []
    for number, family in enumerate(families):
        try:
            if isinstance(family, str):
                raise Unscorable(family)
            outcomes.append(climb(family, distances(number, family), rungs, seed=seed))
        except Unscorable as why:
            outcomes.append({view: Outcome(skipped=str(why)) for view in VIEWS})
    scorers = {}
    for view in VIEWS:
        table = pd.DataFrame([each[view].numbers for each in outcomes], index=range(len(families)), dtype=float)
        numbers = {column: table[column].to_numpy() for column in table}
        for column in [f"rung{rung}_passed" for rung in rungs] + ["rung3_pairs"] * (3 in rungs):
            numbers[column] = np.nan_to_num(numbers.get(column, np.zeros(len(families))))
        reasons = pd.Categorical([each[view].skipped for each in outcomes])
        scores = np.where(reasons.isna(), numbers[f"rung{max(rungs)}_passed"], np.nan)
        scorers[view] = Scores(name, scores, reasons=reasons, description=DESCRIPTION, outcomes=numbers)
    return scorers


def structure_controls(families: Families, rungs: Sequence[int], seed: int) -> dict[str, list[Scores]]:
    """By view."""

    def distances(_: int, family: RnaFamily) -> np.ndarray:
        return composition_control.composition_distances(family.sequence, seed=seed)

    controls = {}
    for view, scorer in climbed("composition", families, distances, rungs, seed).items():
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
    if not control.scored.any():
        assert control.reasons is not None
        fix = (
            f"Add families with longer stems, or pass {how}." if control.outcomes.get("rung1_null") is not None else ""
        )
        raise InputError(
            f"No family can be tested at rung {max(rungs)}: {listing(control.reasons.categories, 3)}. "
            f"{fix or 'Correct the structures, or add families.'}"
        )


class Rungs(Judge):
    def __init__(self, task: Task, options: StudyOptions, model_options: ModelOptions, rungs: list[int]) -> None:
        super().__init__(task, options, model_options, VIEWS)
        task_input, self.rungs, self._items = self.task_input, rungs, self.items()
        self._settings = self.settings(metrics_of(rungs))
        self._structures = task_input.withheld["structure"].take(task_input.test).to_pylist()
        self._families = families_of(task_input.sequences.take(task_input.test).to_pylist(), self._structures)
        self._controls = structure_controls(self._families, rungs, options.seed)
        require_testable(self._controls[self.views[0]][-1], rungs, "--rungs 1,2")
        self.extras: Record = {"maps": []}

    def studies(self, entrants: list[Entrant]) -> list[Study]:
        by_entrant = [(each, self._scorers(each)) for each in entrants]
        studies = []
        for view in self.views:
            scorers = [each.declared(by_view[view]) for each, by_view in by_entrant]
            models, untrained = ([each for each in scorers if each.role == role] for role in ("model", "control"))
            part = Part(self.task_input.name, self._items, [*models, *self._controls[view], *untrained])
            studies.append(Study([part], replace(self._settings, is_graded=view == CALIBRATED), view=view))
        return studies

    def _scorers(self, entrant: Entrant) -> dict[str, Scores]:
        of_sequence = entrant.model.mutation_distances()
        work = sum(len(family.sequence) ** 2 for family in self._families if isinstance(family, RnaFamily))
        shown: list[tuple[tuple[bool, float], int, int, np.ndarray]] = []

        def distances(number: int, family: RnaFamily) -> np.ndarray:
            found = of_sequence(family.sequence.replace("U", "T"), progress, len(family.sequence) ** 2 / work)
            at_partners = found[family.paired, family.partners[family.paired]].mean(axis=0)
            contrast = at_partners - found.mean(axis=(0, 1))
            merit = len(found) <= _LONGEST_MAP, float(contrast.max())
            if not shown or merit > shown[0][0]:
                shown[:] = [(merit, number, int(contrast.argmax()), found[:, :, contrast.argmax()].copy())]
            return found

        with share_bar(f"Swapping bases for {entrant.name}") as progress:
            scorers = climbed(entrant.name, self._families, distances, self.rungs, self.options.seed)
        for _, number, layer, matrix in shown if entrant.control_for is None else ():
            about = {"scorer": entrant.name, "family": self._items.ids[number].as_py(), "layer": layer}
            self.extras["maps"].append(about | {"structure": self._structures[number], **stored_map(matrix)})
        return scorers
