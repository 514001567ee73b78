"""The controls for pairs, and each scorer's gain over position."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nullrow.core.scores import Scores
from nullrow.core.study import Part
from nullrow.kinds.pairs import logistic
from nullrow.kinds.pairs.designs import Design, Position
from nullrow.kinds.pairs.splines import Basis, Features
from nullrow.stats.hashing import uniform
from nullrow.stats.rankings import lazy

ROW_ZERO, RULE, DEGREE = NAMES = ("position", "distance_rule", "degree")
PAIR_METRICS = (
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


def degree(first: np.ndarray, second: np.ndarray, labels: np.ndarray) -> Scores:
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
    return Scores(DEGREE, scores, "control", description=description, title="counting known partners", fold=fold)


class _Fold(NamedTuple):
    train: np.ndarray
    test: np.ndarray
    training: Features
    testing: Features


@dataclass
class PositionModel:
    """For the items of one view, data set and genome."""

    part: Part
    design: Design
    at: Position
    fold: np.ndarray
    train_share: float = 1
    gain_for_controls: bool = True
    """Each gain costs a fit for every fold."""

    @lazy
    def _folds(self) -> list[_Fold]:
        """Training rows are chosen by id, whatever the label, and stand in an order that the file's cannot change."""
        keys, terms = self.part.items.keys, self.design.terms(self.at)
        trainable = np.flatnonzero(uniform(keys, seed=0, purpose="position rows") < self.train_share)
        trainable, folds = trainable[np.argsort(keys[trainable])], []
        for held_out in np.flatnonzero(np.bincount(self.fold)):
            train, test = trainable[self.fold[trainable] != held_out], np.flatnonzero(self.fold == held_out)
            basis = Basis(terms, train)
            folds.append(_Fold(train, test, basis.of(train), basis.of(test)))
        return folds

    def _out_of_fold(
        self, extra: list[np.ndarray], usable: np.ndarray | None, starts: list[np.ndarray] | None = None
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """Logits from position and further linear terms, fitted on the usable items; and each fold's slopes."""
        found, fitted = np.empty(len(self.fold)), []
        for at, (train, test, training, testing) in enumerate(self._folds):
            if usable is not None:
                train, training = train[usable[train]], training.take(usable[train])
            features, start = training.beside([term[train] for term in extra]), starts[at] if starts else None
            slopes = logistic.fit(features, self.part.items.label[train], self.design.inverse_penalty, start)
            found[test] = logistic.logits(testing.columns, testing.values, slopes)
            found[test] += sum(slope * term[test] for slope, term in zip(slopes[testing.width :], extra, strict=False))
            fitted.append(slopes)
        return found, fitted

    @lazy
    def _row_zero(self) -> tuple[np.ndarray, list[np.ndarray]]:
        return self._out_of_fold([], None)

    def controls(self) -> list[Scores]:
        description = "row zero: logistic regression on splines of position, out of fold"
        return [
            Scores(
                ROW_ZERO,
                self._row_zero[0],
                "control",
                description=description,
                title="position alone",
                is_row_zero=True,
                fold=self.fold,
            ),
            Scores(
                RULE,
                self.design.rule(self.at),
                "control",
                description=self.design.rule_in_words,
                title="the distance rule",
            ),
        ]

    def with_gain(self, scorer: Scores) -> Scores:
        """Both models are fitted on the items that have a score. The others keep row zero's prediction in both."""
        if scorer.is_chance or (scorer.role == "control" and not self.gain_for_controls):
            return scorer
        row_zero, slopes = self._row_zero
        scored, alone = scorer.scored, None
        if not scored.any():
            return replace(scorer, with_position=row_zero)
        if not scored.all():
            alone, slopes = self._out_of_fold([], scored)
            alone = np.where(scored, alone, row_zero)
        centred = np.where(scored, scorer.scores - np.median(scorer.scores[scored]), 0)
        # Each fold's model has its own offset, which is no part of an out-of-fold score.
        for fold in np.unique(scorer.fold[scored]) if scorer.fold is not None else ():
            rows = scored & (scorer.fold == fold)
            centred[rows] -= np.sort(centred[rows]).mean()
        if not centred.any():
            return replace(scorer, with_position=row_zero if alone is None else alone, position_alone=alone)
        centred /= np.abs(centred).max()
        terms = [centred]
        if self.design.score_by_strand:
            terms.append((centred - np.sort(centred[scored]).mean()) * self.at["same_strand"])
        both, _ = self._out_of_fold(terms, None if alone is None else scored, slopes)
        return replace(scorer, with_position=np.where(scored, both, row_zero), position_alone=alone)

    def completed(self) -> Part:
        """The part with its strata, the position controls after the universal ones, and every gain."""
        scorers = self.part.scorers
        cut = max(at for at, scorer in enumerate(scorers) if scorer.is_draw) + 1
        scorers = [*map(self.with_gain, scorers[:cut]), *self.controls(), *map(self.with_gain, scorers[cut:])]
        return replace(self.part, items=replace(self.part.items, stratum=self.design.strata(self.at)), scorers=scorers)
