"""Simulated studies whose truth is known. Each has two models of unequal skill, and one of none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from scipy.stats import norm

from nullrow.controls.universal import with_universal_controls
from nullrow.core.items import Items, text_array
from nullrow.core.scores import Scores
from nullrow.core.settings import AnalysisSettings
from nullrow.core.study import Part, Study
from nullrow.kinds.pairs import controls
from nullrow.kinds.pairs.designs import DESIGNS
from nullrow.kinds.pairs.studies import block_pairs

METRICS = ("auroc", "average_precision", "spearman", "ndcg", "precision_at_capacity", "mse")
N_ITEMS, CAPACITY = 2000, 100
SHARED = 0.3
"""The share of each hidden variable's variance that belongs to the groups or positions."""


@dataclass(frozen=True)
class Design:
    title: str
    n_units: int = 50
    spread: float = 0
    """The deviation of the groups' log sizes."""
    prevalence: float = 0.3
    levels: int | None = None
    """How many distinct scores there are."""
    missing: float = 0
    mutations: int = 0
    """With these, the units are positions."""
    blocks: bool = False
    """Neighbouring genes in contiguous blocks, for the gain."""

    def _units(self, rng: np.random.Generator) -> np.ndarray:
        """A row of unit numbers for each item."""
        sizes = np.exp(self.spread * norm.ppf((np.arange(self.n_units) + 0.5) / self.n_units))
        if self.mutations:
            keys = rng.random((N_ITEMS, self.n_units))
            return (-np.log1p(-keys) / sizes).argsort(axis=1)[:, : self.mutations]
        return np.searchsorted(np.cumsum(sizes) / sizes.sum(), (np.arange(N_ITEMS) + 0.5) / N_ITEMS)[:, None]

    def draw(self, seed: int) -> dict[str, np.ndarray]:
        rng = np.random.default_rng([seed, 7])
        units = self._units(rng)

        def hidden() -> np.ndarray:
            shared = rng.normal(size=self.n_units)[units].sum(axis=1) / np.sqrt(units.shape[1])
            return np.sqrt(SHARED) * shared + np.sqrt(1 - SHARED) * rng.normal(size=N_ITEMS)

        label = hidden()
        columns = {
            name: skill * label + np.sqrt(1 - skill**2) * hidden()
            for name, skill in (("a", 0.6), ("b", 0.45), ("none", 0))
        }
        for name in columns if self.levels else ():
            columns[name] = norm.ppf((np.floor(norm.cdf(columns[name]) * self.levels) + 0.5) / self.levels)
        # The skilled model abstains more where labels are low, and the one without skill at random.
        columns["a"][0.5 * label + np.sqrt(0.75) * hidden() < norm.ppf(self.missing)] = np.nan
        columns["none"][hidden() < norm.ppf(self.missing)] = np.nan
        same_strand, gap = rng.random(N_ITEMS) < 0.7, rng.exponential(150, N_ITEMS) - 20
        if self.blocks:
            label = label + np.where(same_strand, 1.5 - np.minimum(gap, 300) / 150, -1.5)
        positive = (label > norm.isf(self.prevalence)).astype(float)
        return columns | {"units": units, "label": label, "positive": positive, "same_strand": same_strand, "gap": gap}

    def study(
        self, draws: Sequence[dict[str, np.ndarray]], models: Sequence[str], seed: int, n_resamples: int
    ) -> Study:
        """Of one draw; or of many pooled, which stands for the population."""
        data = {name: np.concatenate([each[name] for each in draws]) for name in draws[0]}
        n, units = len(data["label"]), data["units"]
        groups = pa.ListArray.from_arrays(np.arange(n + 1, dtype=np.int32) * units.shape[1], text_array(units.ravel()))
        if self.blocks:
            groups = block_pairs(text_array(units[:, 0]), text_array(np.r_[units[1:, 0], units[-1, 0]]))
        label = data["positive" if self.blocks else "label"]
        items = Items(text_array(np.arange(n)), np.arange(n, dtype=np.uint64), label, data["positive"], groups)
        scorers = [Scores(name, data[name], on_label_scale=not self.blocks) for name in models]
        [part] = with_universal_controls([Part("all", items, scorers)], [np.zeros(1)], seed=seed)
        metrics = METRICS
        if self.blocks:
            position = {name: data[name].astype(float) for name in ("same_strand", "gap")}
            part = controls.PositionModel(
                part, DESIGNS["adjacent"], position, units[:, 0] % 5, gain_for_controls=False
            ).completed()
            metrics = ("gain", "auroc")  # type: ignore[assignment]
        part = replace(part, scorers=[each for each in part.scorers if not each.is_draw])
        return Study(
            [part], AnalysisSettings(list(metrics), metrics[0], CAPACITY * len(draws), seed, n_resamples, "group")
        )


SIMULATIONS = (
    Design("50 equal groups"),
    Design("50 unequal groups", spread=0.8),
    Design("200 unequal groups", 200, 0.8),
    Design("50 unequal groups, 5 distinct scores", spread=0.8, levels=5),
    Design("50 unequal groups, 15% unscored", spread=0.8, missing=0.15),
    Design("50 unequal groups, 4% positive", spread=0.8, prevalence=0.04),
    Design("200 unequal groups, 4% positive", 200, 0.8, prevalence=0.04),
    Design("50 positions, 1 mutation", mutations=1),
    Design("50 positions, 2 mutations", mutations=2),
    Design("50 positions, 4 mutations", mutations=4),
    Design("50 positions, 8 mutations", mutations=8),
    Design("200 positions, 4 mutations", 200, mutations=4),
    Design("200 unequal positions, 4 mutations", 200, 0.8, mutations=4),
    Design("200 positions, 8 mutations", 200, mutations=8),
    Design("50 gene blocks", blocks=True),
)
