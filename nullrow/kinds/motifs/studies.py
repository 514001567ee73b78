"""Masked motif recovery as a study, and the designs as a second view."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from nullrow.bio.letters import AMINO_ACIDS
from nullrow.bio.similarity import Collection
from nullrow.core.study import WHOLE, Items, Part, Record, Scores, Study, Training, text_array
from nullrow.errors import InputError
from nullrow.kinds.itemwise import Judge
from nullrow.kinds.motifs import controls, designs
from nullrow.kinds.motifs.profiles import GAP, MASK, Profile, credit
from nullrow.kinds.ranking import StudyOptions
from nullrow.models.checkpoint import ModelOptions
from nullrow.models.sources import Entrant
from nullrow.stats.hashing import text_keys
from nullrow.tasks.spec import Task

PROFILE, DESIGNS = "profile", "designs"
_DESIGN_METRICS = ("motif_retention", "novelty", "nearest_identity")


def guessing(name: str, preferences: np.ndarray, truth: np.ndarray, **declared: Any) -> Scores:
    recovered = credit(preferences, truth)
    return Scores(name, recovered, outcomes={"recovered": recovered}, **declared)


def guessing_controls(
    keys: np.ndarray, truth: np.ndarray, n_letters: int, seed: int, **others: np.ndarray
) -> list[Scores]:
    guesses = {
        "constant": controls.constant(len(keys), n_letters),
        "random": controls.random(keys, n_letters, seed=seed),
        **others,
    }
    declared: Record = {"constant": {"is_chance": True}, "random": {"is_draw": True, "decides": False}}
    return [
        guessing(name, each, truth, role="control", description=controls.DESCRIPTIONS[name], **declared.get(name, {}))
        for name, each in guesses.items()
    ]


class Motifs(Judge):
    """An item is a conserved position of a test sequence. All of a sequence's are masked at once."""

    def __init__(
        self, task: Task, options: StudyOptions, model_options: ModelOptions, *, profile_competes: bool
    ) -> None:
        super().__init__(task, options, model_options, (WHOLE, DESIGNS))
        if WHOLE not in self.views:
            raise InputError(f"The designs alone decide nothing. Pass --views {WHOLE},{DESIGNS}, or drop it.")
        task_input, self._profile_competes = self.task_input, profile_competes
        self._settings = self.settings(["motif_recovery"])
        aligned, family = task_input.withheld["aligned"].to_pylist(), task_input.text("family").to_pylist()
        conserved = task_input.table["conserved"].to_pylist()
        training = pd.Series(task_input.train).groupby([family[row] for row in task_input.train])
        self._profiles = {name: Profile(name, [aligned[row] for row in rows]) for name, rows in training}
        self._conserved = {family[row]: conserved[row] for row in task_input.train}
        self._masked, places = [], []
        for number, row in enumerate(task_input.test):
            profile = self._profiles.get(family[row])
            if profile is None or {len(each) for each in profile.rows} != {len(aligned[row])}:
                raise InputError(
                    f"{task_input.where(row)} has no training rows of its family and width. Build it again."
                )
            if columns := [at for at in self._conserved[family[row]] if aligned[row][at] in AMINO_ACIDS]:
                letters = (MASK if at in columns else letter for at, letter in enumerate(aligned[row]))
                self._masked.append("".join(letters).replace(GAP, ""))
                places += [(number, family[row], at, AMINO_ACIDS.index(aligned[row][at])) for at in columns]
        if not places:
            raise InputError(
                f"No test sequence of {task.spec.name} has a residue in a conserved column. Add sequences."
            )
        self._places = pd.DataFrame(places, columns=["row", "family", "column", "truth"])
        self._sequences = text_array([each.replace(GAP, "") for each in aligned])
        self.extras: Record = {DESIGNS: []}

    def studies(self, entrants: list[Entrant]) -> list[Study]:
        fills = [each.model.mask_filler() for each in entrants]
        making = {WHOLE: self._recovery, DESIGNS: self._designs}
        return [making[view](entrants, fills) for view in self.views]

    def _ordered(self, scorers: list[Scores]) -> list[Scores]:
        scorers = [
            replace(each, role="model") if each.name == PROFILE and self._profile_competes else each for each in scorers
        ]
        return sorted(scorers, key=lambda each: (each.role != "model", each.control_for is not None))

    def _recovery(self, entrants: list[Entrant], fills: list[designs.Fill]) -> Study:
        places, truth = self._places, self._places.truth.to_numpy()
        by_sequence = replace(self.items(), train_identity=self._train_identity()).take(places.row.to_numpy())
        columns = text_array(places.column.to_numpy() + 1)
        ids = pc.binary_join_element_wise(by_sequence.ids, columns, text_array([":"])[0])
        items = replace(by_sequence, ids=ids, keys=text_keys(ids))
        of_background, of_profile = np.empty((2, len(places), len(AMINO_ACIDS)))
        for name, own in places.groupby("family"):
            of_background[own.index] = controls.background(self._profiles[name].counts, len(own))
            of_profile[own.index] = self._profiles[name].probabilities[own.column]
        scorers = guessing_controls(
            items.keys, truth, len(AMINO_ACIDS), self.options.seed, background=of_background, profile=of_profile
        )
        for entrant, fill in zip(entrants, fills, strict=True):
            answers, sizes = fill(self._masked), [text.count(MASK) for text in self._masked]
            reasons = np.repeat(np.array([each if isinstance(each, str) else None for each in answers], object), sizes)
            logits = np.full((len(places), len(AMINO_ACIDS)), np.nan)
            logits[~reasons.astype(bool)] = np.vstack([logits[:0], *(x for x in answers if not isinstance(x, str))])
            words = "zero-shot, by its likeliest residue with all of a sequence's conserved positions masked"
            scorer = guessing(entrant.name, logits, truth, reasons=pd.Categorical(reasons), description=words)
            scorers.append(entrant.declared(scorer))
        training = Training(len(self.task_input.train), 0)
        return Study([Part(self.task_input.name, items, self._ordered(scorers), training)], self._settings)

    def _train_identity(self) -> np.ndarray:
        collection = Collection(self._sequences)
        queries, query_of_row = np.unique(collection.index[self.task_input.test], return_inverse=True)
        return collection.nearest(queries, np.unique(collection.index[self.task_input.train])).identity[query_of_row]

    def _designs(self, entrants: list[Entrant], fills: list[designs.Fill]) -> Study:
        seed = self.options.seed
        slots = [(name, at) for name in self._profiles for at in range(designs.N_DESIGNS)]
        ids = text_array([f"{name}/design_{at + 1}" for name, at in slots])

        def scorer(name: str, make: Callable[[Profile], Sequence[Any]], description: str, **declared: Any) -> Scores:
            rows = [row for profile in self._profiles.values() for row in make(profile)]
            records = [
                designs.worth(self._profiles[family], self._conserved[family], row) if isinstance(row, str) else {}
                for (family, _), row in zip(slots, rows, strict=True)
            ]
            table = pd.DataFrame(records, columns=["novel", "retained", "identity"], dtype=float)
            made[name] = [
                {"scorer": name, "id": ids[at].as_py(), "sequence": rows[at].replace(GAP, ""), **record}
                for at, record in enumerate(records)
                if record
            ]
            reasons = pd.Categorical([None if isinstance(row, str) else str(row) for row in rows])
            outcomes = {column: table[column].to_numpy() for column in table}
            return Scores(
                name, outcomes["retained"], reasons=reasons, description=description, outcomes=outcomes, **declared
            )

        made: dict[str, list[Record]] = {}
        scorers = [
            scorer("noise", partial(designs.noise, seed=seed), "uniform letters", role="control", is_chance=True),
            scorer("copy", partial(designs.copies, seed=seed), "training sequences", role="control", decides=False),
            scorer(PROFILE, partial(designs.from_profile, seed=seed), "drawn from the profile", role="control"),
        ]
        for entrant, fill in zip(entrants, fills, strict=True):

            def unmasked(profile: Profile, fill: designs.Fill = fill) -> Sequence[Any]:
                return designs.by_unmasking(profile, self._conserved[profile.name], fill, seed=seed)

            scorers.append(entrant.declared(scorer(entrant.name, unmasked, "by iterated unmasking")))
        part = Part(self.task_input.name, Items(ids, text_keys(ids), np.ones(len(ids))), self._ordered(scorers))
        self.extras[DESIGNS] = [record for model in part.models_and_combinations for record in made[model.name]]
        settings = replace(
            self._settings, metrics=list(_DESIGN_METRICS), primary_metric=_DESIGN_METRICS[0], resampling_unit="design"
        )
        return Study([part], settings, view=DESIGNS)
