"""Masked motif recovery as a study. Generated sequences, the designs, are its second view."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from nullrow.bio.letters import AMINO_ACIDS
from nullrow.bio.similarity import SequenceIndex
from nullrow.core.items import Items, text_array
from nullrow.core.options import StudyOptions
from nullrow.core.scores import Provenance, Role, Scores
from nullrow.core.study import WHOLE, Part, Record, Study, Training
from nullrow.errors import InputError
from nullrow.kinds.base import TaskStudies
from nullrow.kinds.itemwise import ItemwiseConfig
from nullrow.kinds.motifs import controls, designs
from nullrow.kinds.motifs.profiles import GAP, MASK, Profile, expected_recovery
from nullrow.kinds.motifs.scoring import mask_filler
from nullrow.models.sources import ModelSource
from nullrow.stats.hashing import text_keys
from nullrow.tasks.spec import Task

PROFILE, DESIGNS = "profile", "designs"
_DESIGN_METRICS = ("motif_retention", "novelty", "nearest_identity")


def guessing(name: str, preferences: np.ndarray, truth: np.ndarray, **declared: Any) -> Scores:
    """Return a scorer that guesses, at each masked position, the letter that it prefers most."""
    recovered = expected_recovery(preferences, truth)
    return Scores(name, recovered, outcomes={"recovered": recovered}, **declared)


def guessing_controls(
    keys: np.ndarray, truth: np.ndarray, n_letters: int, seed: int, **others: np.ndarray
) -> list[Scores]:
    """Return the controls that guess letters: a constant, a random one, and those whose preferences are given."""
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


class MotifStudies:
    """An item is a conserved position of a test sequence. All of a sequence's are masked at once."""

    def __init__(self, task: Task, models: Sequence[ModelSource], options: StudyOptions) -> None:
        self._config = config = ItemwiseConfig(task, options, (WHOLE, DESIGNS))
        if WHOLE not in config.views:
            raise InputError(f"The designs alone decide nothing. Pass --views {WHOLE},{DESIGNS}, or drop it.")
        self._task_input = task_input = config.task_input
        self._settings = config.settings(["motif_recovery"])
        self._seed = options.seed
        # Beside a language model, the profile is a control.
        self._is_profile_the_model = PROFILE in options.built_in_models and not models
        self._aligned = config.answers.to_pylist()
        self._family = task_input.text("family").to_pylist()
        conserved = task_input.table["conserved"].to_pylist()
        training = pd.Series(task_input.train).groupby([self._family[row] for row in task_input.train])
        self._profiles = {name: Profile(name, [self._aligned[row] for row in rows]) for name, rows in training}
        self._conserved = {self._family[row]: conserved[row] for row in task_input.train}
        self._masked, self._places = self._mask_test_sequences()
        self._fillers = [(source, mask_filler(source.model)) for source in models]

    def build(self) -> TaskStudies:
        """Return the study of each view that was asked for."""
        studies = [self._recovery_study()]
        sequences: list[Record] = []
        if DESIGNS in self._config.views:
            study, sequences = self._design_study()
            studies.append(study)
        return TaskStudies(studies, extras={DESIGNS: sequences})

    def _mask_test_sequences(self) -> tuple[list[str], pd.DataFrame]:
        """Return the test sequences with their conserved residues masked, and a row for each masked residue."""
        masked, places = [], []
        for number, row in enumerate(self._task_input.test):
            family, aligned = self._family[row], self._aligned[row]
            profile = self._profiles.get(family)
            if profile is None or {len(each) for each in profile.rows} != {len(aligned)}:
                raise InputError(
                    f"{self._task_input.where(row)} has no training rows of its family and width. Build it again."
                )
            columns = [at for at in self._conserved[family] if aligned[at] in AMINO_ACIDS]
            if columns:
                letters = (MASK if at in columns else letter for at, letter in enumerate(aligned))
                masked.append("".join(letters).replace(GAP, ""))
                places += [(number, family, at, AMINO_ACIDS.index(aligned[at])) for at in columns]
        if not places:
            raise InputError(
                f"No test sequence of {self._task_input.spec.name} has a residue in a conserved column. Add sequences."
            )
        return masked, pd.DataFrame(places, columns=["row", "family", "column", "truth"])

    def _in_order(self, scorers: list[Scores]) -> list[Scores]:
        """Return the models, then the shared controls, then the models' own."""
        provenance = Provenance("built_in", setting="supervised")
        role: Role = "model" if self._is_profile_the_model else "control"
        scorers = [
            replace(each, role=role, provenance=provenance) if each.name == PROFILE else each for each in scorers
        ]
        return sorted(scorers, key=lambda each: (each.role != "model", each.control_for is not None))

    def _recovery_study(self) -> Study:
        places, truth = self._places, self._places.truth.to_numpy()
        by_sequence = replace(self._config.items, train_identity=self._train_identity()).take(places.row.to_numpy())
        columns = text_array(places.column.to_numpy() + 1)
        ids = pc.binary_join_element_wise(by_sequence.ids, columns, text_array([":"])[0])
        items = replace(by_sequence, ids=ids, keys=text_keys(ids))

        background, profile = np.empty((2, len(places), len(AMINO_ACIDS)))
        for family, own in places.groupby("family"):
            background[own.index] = controls.background(self._profiles[family].counts, len(own))
            profile[own.index] = self._profiles[family].probabilities[own.column]
        scorers = guessing_controls(
            items.keys, truth, len(AMINO_ACIDS), self._seed, background=background, profile=profile
        )
        scorers += [source.as_own(self._guesses(fill, truth)) for source, fill in self._fillers]
        training = Training(n_train=len(self._task_input.train), n_validation=0)
        part = Part(self._task_input.name, items, self._in_order(scorers), training)
        return Study([part], self._settings, kind=self._task_input.spec.kind)

    def _guesses(self, fill: designs.Fill, truth: np.ndarray) -> Scores:
        """Return how well a model fills the masks. For a sequence that it cannot read, `fill` gives the reason."""
        answers = fill(self._masked)
        by_sequence = np.array([answer if isinstance(answer, str) else None for answer in answers], object)
        reasons = np.repeat(by_sequence, [text.count(MASK) for text in self._masked])
        logits = np.full((len(truth), len(AMINO_ACIDS)), np.nan)
        if filled := [answer for answer in answers if not isinstance(answer, str)]:
            logits[~reasons.astype(bool)] = np.vstack(filled)
        description = "zero-shot, by its likeliest residue with all of a sequence's conserved positions masked"
        return guessing("", logits, truth, reasons=pd.Categorical(reasons), description=description)

    def _train_identity(self) -> np.ndarray:
        collection = SequenceIndex(text_array([each.replace(GAP, "") for each in self._aligned]))
        queries, query_of_row = np.unique(collection.index[self._task_input.test], return_inverse=True)
        return collection.nearest(queries, np.unique(collection.index[self._task_input.train])).identity[query_of_row]

    def _design_study(self) -> tuple[Study, list[Record]]:
        """Return the study of the designs, and the models' designs themselves."""
        families = [name for name in self._profiles for _ in range(designs.N_DESIGNS)]
        ids = [f"{name}/design_{at + 1}" for name in self._profiles for at in range(designs.N_DESIGNS)]
        sequences: dict[str, list[Record]] = {}

        def judged(name: str, make: Callable[..., Sequence[Any]], description: str, **declared: Any) -> Scores:
            rows = [row for profile in self._profiles.values() for row in make(profile, seed=self._seed)]
            records = [
                designs.measure_design(self._profiles[family], self._conserved[family], row)
                if isinstance(row, str)
                else {}
                for family, row in zip(families, rows, strict=True)
            ]
            sequences[name] = [
                {"scorer": name, "id": ids[at], "sequence": rows[at].replace(GAP, ""), **record}
                for at, record in enumerate(records)
                if record
            ]
            table = pd.DataFrame(records, columns=["novel", "retained", "identity"], dtype=float)
            outcomes = {column: table[column].to_numpy() for column in table}
            reasons = pd.Categorical([None if isinstance(row, str) else str(row) for row in rows])
            return Scores(
                name, outcomes["retained"], reasons=reasons, description=description, outcomes=outcomes, **declared
            )

        scorers = [
            judged("noise", designs.noise, "uniform letters", role="control", is_chance=True),
            judged("copy", designs.copies, "training sequences", role="control", decides=False),
            judged(PROFILE, designs.from_profile, "drawn from the profile", role="control"),
        ]
        for source, fill in self._fillers:
            scorers.append(source.as_own(judged(source.name, partial(self._unmask, fill), "by iterated unmasking")))
        items = Items(text_array(ids), text_keys(text_array(ids)), np.ones(len(ids)))
        part = Part(self._task_input.name, items, self._in_order(scorers))
        settings = replace(
            self._settings, metrics=list(_DESIGN_METRICS), primary_metric=_DESIGN_METRICS[0], resampling_unit="design"
        )
        study = Study([part], settings, view=DESIGNS, kind=self._task_input.spec.kind)
        return study, [record for model in part.models for record in sequences[model.name]]

    def _unmask(self, fill: designs.Fill, profile: Profile, *, seed: int) -> Sequence[Any]:
        return designs.by_unmasking(profile, self._conserved[profile.name], fill, seed=seed)
