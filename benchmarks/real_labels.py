"""Real assays that judge made-up scorers as the product does, and scorers that know nothing of the labels."""

import gzip
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d
from scipy.stats import rankdata

from nullrow.analysis.measuring import in_key_order, measure
from nullrow.analysis.populations import populations_of
from nullrow.analysis.verdict_sentences import verdict_records
from nullrow.bio.splits import codes
from nullrow.controls.universal import with_universal_controls
from nullrow.core.options import StudyOptions
from nullrow.core.scores import Scores
from nullrow.core.settings import AnalysisSettings
from nullrow.core.study import Record, Study
from nullrow.earlier_releases.rules import EarlierRules, with_earlier_safeguards
from nullrow.io.tables import read_table
from nullrow.kinds.base import kind_of
from nullrow.tasks.items import labelled_items
from nullrow.tasks.opening import open_task
from nullrow.tasks.spec import Task
from nullrow.tasks.task_input import load_config
from nullrow.tasks.user_tables import ColumnRoles, read_rows

PROTEINGYM = {
    "A0A1I9GEU1": "A0A1I9GEU1_NEIME_Kennouche_2019",
    "AMFR": "AMFR_HUMAN_Tsuboyama_2023_4G3O",
    "BLAT": "BLAT_ECOLX_Stiffler_2015",
    "DLG4": "DLG4_RAT_McLaughlin_2012",
    "NPC1": "NPC1_HUMAN_Erwood_2022_RPE1",
    "SYUA": "SYUA_HUMAN_Newberry_2020",
    "TCRG1": "TCRG1_MOUSE_Tsuboyama_2023_1E0L",
    "VKOR1": "VKOR1_HUMAN_Chiasson_2020_abundance",
}
BUILT_IN = {
    **{name: f"proteingym:{config}" for name, config in PROTEINGYM.items()},
    "amyloid": "amyloid",
    "MFASS": "mfass",
    "Rhomax": "flip2:rhomax/by_wild_type",
}
ASSAYS = (*BUILT_IN, "BRCA1", "BRCA1, by exon", "GB1", "tRNA")
_GENOME_START, _FLANK = 41_100_001, 32


@dataclass
class Assay:
    task: Task

    def __post_init__(self) -> None:
        [name] = self.task.spec.configs
        self.task_input, self._label_columns = load_config(self.task, name, seed=0)
        [study] = kind_of(self.task.spec).build_studies(self.task, [], StudyOptions()).studies
        part = study.parts[0]
        controls = [each for each in part.scorers if each.decides and not each.is_chance]
        self._part = replace(part, items=replace(part.items, breakdowns={}), scorers=controls)
        self._settings = replace(study.settings, metrics=[study.settings.primary_metric])
        self.labels = part.items.label
        self.variants = (
            None if self.task_input.variants is None else self.task_input.variants.take(self.task_input.test)
        )

    def judge(self, scores: Sequence[np.ndarray], seed: int, **settings: Any) -> list[Record]:
        """Each scorer's verdict, with `beats_placebos`, and `before`: its verdict under the rules of release 0.3."""
        study = self.study(scores, replace(self._settings, seed=seed, **settings))
        estimates = measure(*in_key_order(study.parts[0]), study, populations_of(study), threads=1)
        passed = {name for name, placebos in estimates.placebos.items() if placebos.side == 1}
        verdicts = [each | {"beats_placebos": each["scorer"] in passed} for each in verdict_records(estimates, study)]
        study = with_earlier_safeguards(replace(study, settings=replace(study.settings, edition=2)))
        if study.parts[0].sites:  # Release 0.3 resampled the task's own units there.
            items = replace(study.parts[0].items, groups=labelled_items(self.task_input, self._label_columns).groups)
            study = replace(study, parts=[replace(study.parts[0], items=items)])
            estimates = measure(*in_key_order(study.parts[0]), study, populations_of(study), threads=1)
        before = EarlierRules().verdicts(replace(estimates, populations=populations_of(study)), study)
        return [ours | {"before": theirs["verdict"]} for ours, theirs in zip(verdicts, before, strict=True)]

    def study(self, scores: Sequence[np.ndarray], settings: AnalysisSettings) -> Study:
        models = [Scores(f"scorer {at}", each) for at, each in enumerate(scores)]
        part = replace(self._part, scorers=[*models, *self._part.scorers])
        [part] = with_universal_controls([part], [np.zeros(0)], seed=settings.seed)
        return Study([replace(part, scorers=[each for each in part.scorers if not each.is_draw])], settings)

    def skilled(self, rng: np.random.Generator, noise: float) -> np.ndarray:
        """The labels' percentile rank, from 0 to 1, plus normal noise."""
        return rankdata(self.labels) / len(self.labels) + noise * rng.normal(size=len(self.labels))


def own_assay(table: pd.DataFrame, **layout: Any) -> Assay:
    rows = read_rows(read_table(table), ColumnRoles(label="label", **layout), primary=None, capacity=None)
    return Assay(rows.as_task(by=(), primary=None, capacity=None, name="own"))


def brca1_table(shared: Path) -> pd.DataFrame:
    return pd.read_excel(shared / "data-extra/brca1/41586_2018_461_MOESM3_ESM.xlsx", header=2, engine="calamine")


def _brca1(shared: Path, group: Sequence[str]) -> Assay:
    """Loss of function against the rest. The wild type is the assayed stretches of the genome, joined."""
    table = brca1_table(shared)
    genome = "".join(gzip.decompress((shared / "data-extra/brca1/brca1_hg19.txt.gz").read_bytes()).decode().split())
    places = table["position (hg19)"].to_numpy() - _GENOME_START
    kept = np.unique(places[:, None] + np.arange(-_FLANK, _FLANK + 1))
    mutant = table.reference + (np.searchsorted(kept, places) + 1).astype(str) + table.alt
    table = table[["experiment"]].assign(mutant=mutant, label=table["func.class"] == "LOF")
    return own_assay(table, mutant="mutant", wild_type="".join(genome[at] for at in kept).upper(), group=group)


@cache
def assay(name: str, shared: Path) -> Assay:
    if name in BUILT_IN:
        return Assay(open_task(BUILT_IN[name], [shared / "data"]))
    if name.startswith("BRCA1"):
        return _brca1(shared, ["experiment"] if "exon" in name else [])
    file = {"GB1": "gb1_one_vs_rest", "tRNA": "Domingo2018"}[name]
    table = pd.read_csv(shared / f"data-extra/libraries/{file}.csv.gz")
    table = table.rename(columns={"target": "label", "fitness": "label", "sequences": "sequence"})
    # In both files the first row is the wild type.
    return own_assay(table[["sequence", "label"]], sequence="sequence", wild_type=table.sequence[0])


def at_random_sites(whole: Assay, n_sites: int, rng: np.random.Generator) -> Assay:
    """The single mutants at a few of an assay's positions."""
    assert whole.variants is not None and (whole.variants.counts == 1).all()
    positions = whole.variants.positions
    chosen = np.isin(positions, rng.choice(np.unique(positions), n_sites, replace=False))
    table = pd.DataFrame({"mutant": whole.variants.names().to_pylist(), "label": whole.labels})
    return own_assay(table[chosen], mutant="mutant", molecule="protein")


Uninformed = Callable[[Assay, np.random.Generator], np.ndarray | None]
"""Draws one scorer without information; None where its kind does not apply to the assay."""


def _noise(assay: Assay, rng: np.random.Generator) -> np.ndarray:
    return rng.normal(size=len(assay.labels))


def _letters(new: int, old: int) -> Uninformed:
    def draw(assay: Assay, rng: np.random.Generator) -> np.ndarray | None:
        variants, effects = assay.variants, rng.normal(size=128)
        return None if variants is None else variants.sum(new * effects[variants.new] + old * effects[variants.old])

    return draw


def _positions(width: int) -> Uninformed:
    def draw(assay: Assay, rng: np.random.Generator) -> np.ndarray | None:
        if (variants := assay.variants) is None:
            return None
        effects = rng.normal(size=(len(variants.references), variants.positions.max() + 1))
        effects = uniform_filter1d(effects, width, axis=1)
        return variants.sum(effects[variants.reference[variants.item], variants.positions])

    return draw


def _groups(assay: Assay, rng: np.random.Generator) -> np.ndarray | None:
    if not assay.task_input.has("group"):
        return None
    group = codes(assay.task_input.text("group").take(assay.task_input.test))
    return rng.normal(size=group.max() + 1)[group]


def _skipping(assay: Assay, rng: np.random.Generator) -> np.ndarray:
    """Noise or a coin flip, which skips most of the lowest or of the highest fifth of the labels."""
    scores = _noise(assay, rng)
    scores = np.sign(scores) if rng.random() < 0.5 else scores
    labels = assay.labels if rng.random() < 0.5 else -assay.labels
    fifth = np.lexsort([rng.random(len(labels)), labels])[: len(labels) // 5]
    scores[fifth[rng.random(len(fifth)) < 0.8]] = np.nan
    return scores


UNINFORMED: dict[str, Uninformed] = {
    "Noise": _noise,
    "Mutant letter": _letters(1, 0),
    "Wild-type letter": _letters(0, 1),
    "Their difference": _letters(1, -1),
    "Position": _positions(1),
    "Smooth position": _positions(5),
    "Group": _groups,
    "Skips by label": _skipping,
}
