"""Masked motif recovery as a study, and the designs as a second view."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from nullrow.analysis.study import WHOLE, Items, Part, Record, Scorer, Study, Training, text_array
from nullrow.controls import residues
from nullrow.errors import InputError
from nullrow.models.checkpoint import ModelOptions
from nullrow.motifs import designs
from nullrow.motifs.profiles import GAP, MASK, Profile, credit
from nullrow.sequences.letters import AMINO_ACIDS
from nullrow.sequences.similarity import Collection
from nullrow.stats.hashing import text_keys
from nullrow.studies.assembly import Settings
from nullrow.studies.entrants import Entrant
from nullrow.studies.judging import Judge
from nullrow.tasks.spec import Task

PROFILE, DESIGNS = "profile", "designs"
_DESIGN_METRICS = ("motif_retention", "novelty", "nearest_identity")


def guessing(name: str, preferences: np.ndarray, truth: np.ndarray, **declared: Any) -> Scorer:
    recovered = credit(preferences, truth)
    return Scorer(name, recovered, outcomes={"recovered": recovered}, **declared)


def guessing_controls(
    keys: np.ndarray, truth: np.ndarray, n_letters: int, seed: int, **others: np.ndarray
) -> list[Scorer]:
    guesses = {
        "constant": residues.constant(len(keys), n_letters),
        "random": residues.random(keys, n_letters, seed=seed),
        **others,
    }
    declared: Record = {"constant": {"is_chance": True}, "random": {"is_draw": True, "decides": False}}
    return [
        guessing(name, each, truth, role="control", description=residues.DESCRIPTIONS[name], **declared.get(name, {}))
        for name, each in guesses.items()
    ]


class Motifs(Judge):
    """An item is a conserved position of a test sequence. All of a sequence's are masked at once."""

    def __init__(self, task: Task, settings: Settings, options: ModelOptions, *, profile_competes: bool) -> None:
        super().__init__(task, settings, options, (WHOLE, DESIGNS))
        if WHOLE not in self.views:
            raise InputError(f"The designs alone decide nothing. Pass --views {WHOLE},{DESIGNS}, or drop it.")
        problem, self._profile_competes = self.problem, profile_competes
        self._protocol = self.protocol(["motif_recovery"])
        aligned, family = problem.withheld["aligned"].to_pylist(), problem.text("family").to_pylist()
        conserved = problem.table["conserved"].to_pylist()
        training = pd.Series(problem.train).groupby([family[row] for row in problem.train])
        self._profiles = {name: Profile(name, [aligned[row] for row in rows]) for name, rows in training}
        self._conserved = {family[row]: conserved[row] for row in problem.train}
        self._masked, places = [], []
        for number, row in enumerate(problem.test):
            profile = self._profiles.get(family[row])
            if profile is None or {len(each) for each in profile.rows} != {len(aligned[row])}:
                raise InputError(f"{problem.where(row)} has no training rows of its family and width. Build it again.")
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
        self.exhibits: Record = {DESIGNS: []}

    def studies(self, entrants: list[Entrant]) -> list[Study]:
        fills = [each.model.mask_filler() for each in entrants]
        making = {WHOLE: self._recovery, DESIGNS: self._designs}
        return [making[view](entrants, fills) for view in self.views]

    def _ordered(self, scorers: list[Scorer]) -> list[Scorer]:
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
            of_background[own.index] = residues.background(self._profiles[name].counts, len(own))
            of_profile[own.index] = self._profiles[name].probabilities[own.column]
        scorers = guessing_controls(
            items.keys, truth, len(AMINO_ACIDS), self.settings.seed, background=of_background, profile=of_profile
        )
        for entrant, fill in zip(entrants, fills, strict=True):
            answers, sizes = fill(self._masked), [text.count(MASK) for text in self._masked]
            reasons = np.repeat(np.array([each if isinstance(each, str) else None for each in answers], object), sizes)
            logits = np.full((len(places), len(AMINO_ACIDS)), np.nan)
            logits[~reasons.astype(bool)] = np.vstack([logits[:0], *(x for x in answers if not isinstance(x, str))])
            words = "zero-shot, by its likeliest residue with all of a sequence's conserved positions masked"
            scorer = guessing(entrant.name, logits, truth, reasons=pd.Categorical(reasons), description=words)
            scorers.append(entrant.declared(scorer))
        training = Training(len(self.problem.train), 0)
        return Study([Part(self.problem.name, items, self._ordered(scorers), training)], self._protocol)

    def _train_identity(self) -> np.ndarray:
        collection = Collection(self._sequences)
        queries, query_of_row = np.unique(collection.index[self.problem.test], return_inverse=True)
        return collection.nearest(queries, np.unique(collection.index[self.problem.train])).identity[query_of_row]

    def _designs(self, entrants: list[Entrant], fills: list[designs.Fill]) -> Study:
        seed = self.settings.seed
        slots = [(name, at) for name in self._profiles for at in range(designs.N_DESIGNS)]
        ids = text_array([f"{name}/design_{at + 1}" for name, at in slots])

        def scorer(name: str, make: Callable[[Profile], Sequence[Any]], description: str, **declared: Any) -> Scorer:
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
            return Scorer(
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
        part = Part(self.problem.name, Items(ids, text_keys(ids), np.ones(len(ids))), self._ordered(scorers))
        self.exhibits[DESIGNS] = [record for model in part.models for record in made[model.name]]
        protocol = replace(
            self._protocol, metrics=list(_DESIGN_METRICS), primary_metric=_DESIGN_METRICS[0], resampling_unit="design"
        )
        return Study([part], protocol, view=DESIGNS)
