"""This module computes the controls for pairs, and what each scorer adds to a pair's position on the genome.

The main control is the position model, or "row zero", which predicts the label from position alone. A scorer's gain is
how much better that model does when it is also given the score. Predictions are made out of fold: the items are divided
into folds, and each fold is predicted by a fit to the others.
"""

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

ROW_ZERO = "position"
RULE = "distance_rule"
DEGREE = "degree"
N_FOLDS = 5


def hashed_folds(keys: np.ndarray) -> np.ndarray:
    """Return a fold for each key. The folds belong to the task, so a run's seed does not change them."""
    return (N_FOLDS * uniform(keys, seed=0, purpose="folds")).astype(np.int8)


def pair_keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return one key for each pair of gene numbers, which is the same in either order of the two."""
    lower = np.minimum(first, second).astype(np.uint64)
    higher = np.maximum(first, second).astype(np.uint64)
    return (lower << np.uint64(32)) | higher


def degree(first: np.ndarray, second: np.ndarray, labels: np.ndarray) -> Scores:
    """Score each pair by the product of its two genes' numbers of positive partners in the other folds.

    The arguments cover the pairs of one data set. `first` and `second` hold the numbers of their genes.
    """
    keys = pair_keys(first, second)
    fold = hashed_folds(keys)
    positives = np.flatnonzero(labels == 1)
    _, first_occurrences = np.unique(keys[positives], return_index=True)
    positives = positives[first_occurrences]
    n_genes = int(max(first.max(), second.max())) + 1
    scores = np.zeros(len(keys))
    for held_out in range(N_FOLDS):
        known = positives[fold[positives] != held_out]
        n_partners = np.bincount(np.r_[first[known], second[known]], minlength=n_genes)
        in_fold = fold == held_out
        scores[in_fold] = n_partners[first[in_fold]] * n_partners[second[in_fold]]
    description = "the product of the two genes' numbers of positive partners, out of fold"
    return Scores(DEGREE, scores, "control", description=description, title="counting known partners", fold=fold)


class _Fold(NamedTuple):
    """Holds the rows to fit on and the rows to predict for one fold, with their features of position."""

    train: np.ndarray
    test: np.ndarray
    train_features: Features
    test_features: Features


class _OutOfFoldFit(NamedTuple):
    """Holds each item's predicted logit, and the slopes that were fitted for each fold."""

    logits: np.ndarray
    slopes: list[np.ndarray]


@dataclass
class PositionModel:
    """Predicts the labels from position, alone or with a score, for the items of one view, data set and genome."""

    part: Part
    design: Design
    position: Position
    """The columns that give each item's position."""
    fold: np.ndarray
    """The number of each item's fold."""
    train_share: float = 1
    """The share of the items that may be used for fitting."""
    gain_for_controls: bool = True
    """Whether controls get a gain too, and not only models. Each gain costs a fit for every fold."""

    @lazy
    def _folds(self) -> list[_Fold]:
        """Return the folds. Training rows are chosen by id, whatever their label, and sorted by their keys."""
        keys = self.part.items.keys
        terms = self.design.terms(self.position)
        trainable = np.flatnonzero(uniform(keys, seed=0, purpose="position rows") < self.train_share)
        trainable = trainable[np.argsort(keys[trainable])]  # The file's order must not change the fit.
        folds = []
        for held_out in np.flatnonzero(np.bincount(self.fold)):
            train = trainable[self.fold[trainable] != held_out]
            test = np.flatnonzero(self.fold == held_out)
            basis = Basis(terms, train)
            folds.append(_Fold(train, test, train_features=basis.of(train), test_features=basis.of(test)))
        return folds

    def _fit_out_of_fold(
        self, extra_terms: list[np.ndarray], usable: np.ndarray | None = None, starts: list[np.ndarray] | None = None
    ) -> _OutOfFoldFit:
        """Fit a logistic regression on position and further linear terms, and predict each item out of fold.

        If `usable` is given, only the items that it flags are fitted on. `starts` holds each fold's starting slopes.
        """
        logits = np.empty(len(self.fold))
        slopes_by_fold = []
        for number, (train, test, train_features, test_features) in enumerate(self._folds):
            if usable is not None:
                is_usable = usable[train]
                train = train[is_usable]
                train_features = train_features.take(is_usable)
            features = train_features.beside([term[train] for term in extra_terms])
            start = starts[number] if starts else None
            slopes = logistic.fit(features, self.part.items.label[train], self.design.inverse_penalty, start)
            extra_slopes = slopes[test_features.width :]
            logits[test] = logistic.logits(test_features.columns, test_features.values, slopes)
            logits[test] += sum(slope * term[test] for slope, term in zip(extra_slopes, extra_terms, strict=False))
            slopes_by_fold.append(slopes)
        return _OutOfFoldFit(logits, slopes_by_fold)

    @lazy
    def _row_zero(self) -> _OutOfFoldFit:
        """Return the fit on position alone, for all the items."""
        return self._fit_out_of_fold(extra_terms=[])

    def controls(self) -> list[Scores]:
        """Return the two controls of position: the fitted position model, and the rule that needs no training."""
        description = "row zero: logistic regression on splines of position, out of fold"
        return [
            Scores(
                ROW_ZERO,
                self._row_zero.logits,
                "control",
                description=description,
                title="position alone",
                is_row_zero=True,
                fold=self.fold,
            ),
            Scores(
                RULE,
                self.design.rule(self.position),
                "control",
                description=self.design.rule_in_words,
                title="the distance rule",
            ),
        ]

    def with_gain(self, scorer: Scores) -> Scores:
        """Return the scorer with the two predictions that its gain compares: position with its score, and without.

        Both are fitted on the items that have a score. The other items keep row zero's prediction in both. If every
        item has a score, the prediction without it is row zero itself, and is not stored again.
        """
        if scorer.is_chance or (scorer.role == "control" and not self.gain_for_controls):
            return scorer
        row_zero, slopes = self._row_zero
        scored = scorer.scored
        if not scored.any():
            return replace(scorer, with_position=row_zero)
        usable = None if scored.all() else scored
        position_alone = None
        if usable is not None:
            refitted, slopes = self._fit_out_of_fold(extra_terms=[], usable=usable)
            position_alone = np.where(scored, refitted, row_zero)
        terms = self._score_terms(scorer)
        if terms:
            with_position = np.where(scored, self._fit_out_of_fold(terms, usable, starts=slopes).logits, row_zero)
        else:
            with_position = row_zero if position_alone is None else position_alone
        return replace(scorer, with_position=with_position, position_alone=position_alone)

    def _score_terms(self, scorer: Scores) -> list[np.ndarray]:
        """Return the centred and scaled terms by which a score enters the model, or none if it does not vary."""
        scored = scorer.scored
        centred = np.where(scored, scorer.scores - np.median(scorer.scores[scored]), 0)
        # Values are sorted before they are averaged, so that the order of rows cannot change the last digits.
        if scorer.fold is not None:
            # Each fold's model has its own offset, which is no part of an out-of-fold score.
            for fold in np.unique(scorer.fold[scored]):
                rows = scored & (scorer.fold == fold)
                centred[rows] -= np.sort(centred[rows]).mean()
        if not centred.any():
            return []
        centred /= np.abs(centred).max()
        terms = [centred]
        if self.design.score_by_strand:
            terms.append((centred - np.sort(centred[scored]).mean()) * self.position["same_strand"])
        return terms

    def completed(self) -> Part:
        """Return the part with each item's stratum of position, the controls of position, and each scorer's gain.

        The controls of position are placed after the universal ones, which end with the last random draw.
        """
        scorers = self.part.scorers
        after_draws = max(index for index, scorer in enumerate(scorers) if scorer.is_draw) + 1
        before = [self.with_gain(scorer) for scorer in scorers[:after_draws]]
        after = [self.with_gain(scorer) for scorer in scorers[after_draws:]]
        items = replace(self.part.items, stratum=self.design.strata(self.position))
        return replace(self.part, items=items, scorers=[*before, *self.controls(), *after])
