"""The controls for pairs, and each scorer's gain over position."""

from dataclasses import dataclass, replace

import numpy as np

from nullrow.analysis.study import Part, Scorer
from nullrow.controls import logistic
from nullrow.controls.designs import Design, Features, Position, joined, linear
from nullrow.stats.hashing import uniform
from nullrow.stats.samples import lazy

ROW_ZERO, RULE, DEGREE = NAMES = ("position", "distance_rule", "degree")
METRICS = (
    "auroc",
    "average_precision",
    "auroc_within",
    "auroc_percentile",
    "gain",
    "position_share_low",
    "position_share_high",
)
N_FOLDS = 5


def hashed_folds(keys: np.ndarray) -> np.ndarray:
    """They belong to the task, so no run's seed moves them."""
    return (N_FOLDS * uniform(keys, seed=0, purpose="folds")).astype(np.int8)


def pair_keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One key for two gene numbers, whichever comes first."""
    return (np.minimum(first, second).astype(np.uint64) << np.uint64(32)) | np.maximum(first, second).astype(np.uint64)


def degree(first: np.ndarray, second: np.ndarray, labels: np.ndarray) -> Scorer:
    """For the rows of one data set, with their genes' numbers."""
    keys = pair_keys(first, second)
    fold, scores = hashed_folds(keys), np.zeros(len(keys))
    positives = np.flatnonzero(labels == 1)
    positives = positives[np.unique(keys[positives], return_index=True)[1]]
    n_genes = int(max(first.max(), second.max())) + 1
    for held_out in range(N_FOLDS):
        known, rows = positives[fold[positives] != held_out], fold == held_out
        counts = np.bincount(np.r_[first[known], second[known]], minlength=n_genes)
        scores[rows] = counts[first[rows]] * counts[second[rows]]
    description = "the product of the two genes' numbers of positive partners, out of fold"
    return Scorer(DEGREE, scores, "control", description=description, fold=fold)


@dataclass
class PositionModel:
    """For the items of one view, data set and genome."""

    part: Part
    design: Design
    at: Position
    fold: np.ndarray
    train_share: float = 1

    @lazy
    def _features(self) -> Features:
        return self.design.features(self.at)

    @lazy
    def _trainable(self) -> np.ndarray:
        """Chosen by id, whatever the label, and in an order that the file's cannot change."""
        keys = self.part.items.keys
        rows = np.flatnonzero(uniform(keys, seed=0, purpose="position rows") < self.train_share)
        return rows[np.argsort(keys[rows])]

    @lazy
    def _training(self) -> Features:
        return self._features.take(self._trainable)

    def _out_of_fold(
        self, terms: list[np.ndarray], usable: np.ndarray, starts: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Logits from position and further linear terms, fitted on the usable items; and a row of slopes a fold."""
        rows, features, (folds, fold) = self._trainable, self._features, self._folds
        training = joined([self._training, *(linear(term[rows]) for term in terms)])
        labels, penalty = self.part.items.label[rows], self.design.inverse_penalty
        slopes = np.empty((len(folds), training.width + 1))
        for held_out in range(len(folds)):
            others = np.flatnonzero(usable[rows] & (fold[rows] != held_out))
            slopes[held_out] = logistic.fit(
                training, labels, others, penalty, None if starts is None else starts[held_out]
            )
        found = logistic.logits_by_fold(features.columns, features.values, fold, slopes) + slopes[fold, -1]
        return found + sum(term * slopes[fold, features.width + at] for at, term in enumerate(terms)), slopes

    @lazy
    def _folds(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self.fold, return_inverse=True)

    @lazy
    def _row_zero(self) -> tuple[np.ndarray, np.ndarray]:
        return self._out_of_fold([], np.ones(len(self.fold), bool))

    def controls(self) -> list[Scorer]:
        description = "row zero: logistic regression on splines of position, out of fold"
        return [
            Scorer(ROW_ZERO, self._row_zero[0], "control", description=description, is_row_zero=True, fold=self.fold),
            Scorer(RULE, self.design.rule(self.at), "control", description=self.design.rule_in_words),
        ]

    def with_gain(self, scorer: Scorer) -> Scorer:
        """Both models are fitted on the items that have a score. The others keep row zero's prediction in both."""
        if scorer.is_chance or scorer.control_for:
            return scorer
        row_zero, slopes = self._row_zero
        scored, alone = scorer.scored, None
        if not scored.any():
            return replace(scorer, with_position=row_zero)
        if not scored.all():
            alone, slopes = self._out_of_fold([], scored)
            alone = np.where(scored, alone, row_zero)
        centred = np.where(scored, scorer.scores - np.median(scorer.scores[scored]), 0)
        if not centred.any():
            return replace(scorer, with_position=row_zero if alone is None else alone, position_alone=alone)
        centred /= np.abs(centred).max()
        terms = [centred]
        if self.design.score_by_strand:
            terms.append((centred - np.sort(centred[scored]).mean()) * self.at["same_strand"])
        both, _ = self._out_of_fold(terms, scored, slopes)
        return replace(scorer, with_position=np.where(scored, both, row_zero), position_alone=alone)

    def completed(self) -> Part:
        """The part with its strata, the position controls after the universal ones, and every gain."""
        scorers = self.part.scorers
        cut = max(at for at, scorer in enumerate(scorers) if scorer.is_draw) + 1
        scorers = [*map(self.with_gain, scorers[:cut]), *self.controls(), *map(self.with_gain, scorers[cut:])]
        return replace(self.part, items=replace(self.part.items, stratum=self.design.strata(self.at)), scorers=scorers)
