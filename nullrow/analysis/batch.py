"""Collects the estimates that a part needs, so that one pass over the resamples gives them all."""

import numpy as np

from nullrow.core.scores import Scores
from nullrow.core.study import Part, Study
from nullrow.stats.bootstrap import Estimate, estimate
from nullrow.stats.hashing import uniform
from nullrow.stats.jackknife import draws_for
from nullrow.stats.metrics import Metric
from nullrow.stats.rankings import FilledRanking, Ranking, Sample
from nullrow.stats.resampling import ResamplingUnits


class Batch:
    """Takes requests for estimates on one part, and then computes them together.

    Each sample, ranking and estimate is made once, however many populations or subgroups share it.
    """

    def __init__(self, part: Part, source_row: np.ndarray, study: Study, units: ResamplingUnits) -> None:
        self.part = part
        self.resampling_units = units
        self._source_row = source_row
        self._settings = study.settings
        self._is_widened = study.safeguards.widening
        self._position_model = next((scorer for scorer in part.scorers if scorer.is_row_zero), None)
        self._fallback = next(scorer.scores[0] for scorer in part.scorers if scorer.is_chance)
        self._samples: dict[bytes, Sample] = {}
        self._rankings: dict[tuple[str, int, int, bool], Ranking] = {}
        self._requests: dict[tuple[str, Ranking], tuple[Metric, Estimate]] = {}

    def sample(self, mask: np.ndarray) -> Sample:
        """Return the labels of the items that the mask selects."""
        items = self.part.items
        key = np.packbits(mask).tobytes()
        if key not in self._samples:
            self._samples[key] = Sample(
                cell=self.resampling_units.cell[mask],
                target=items.label[mask],
                positive=None if items.binary_label is None else items.binary_label[mask],
                capacity=self._settings.capacity,
                source_row=self._source_row[mask],
                strata=None if items.stratum is None else items.stratum[mask].astype(np.int32),
            )
        return self._samples[key]

    def ranking(self, scorer: Scores, mask: np.ndarray, *, filled: bool = False) -> Ranking:
        """Return a scorer's order of the items that the mask selects.

        Unscored items rank last or, with `filled`, count as random draws from the scorer's own scores.
        """
        ranking = self._rank(scorer, scorer.scores, mask, lower_is_better=scorer.lower_is_better)
        if filled and 0 < ranking.n_scored < len(ranking.sample):
            ranking = self._fill(ranking, scorer, mask)
        position_model = self._position_model
        if position_model and (scorer.with_position is not None or scorer.is_row_zero or scorer.is_chance):
            ranking.beside_position = self._rank_beside_position(scorer, position_model, mask)
        ranking.outcomes = {name: values[mask] for name, values in scorer.outcomes.items()}
        return ranking

    def _rank(self, owner: Scores, scores: np.ndarray, mask: np.ndarray, *, lower_is_better: bool = False) -> Ranking:
        """Rank the selected items by `scores`, within the owner's folds if it has any."""
        sample = self.sample(mask)
        key = owner.name, id(scores), id(sample), False
        if key not in self._rankings:
            folds = None if owner.fold is None else owner.fold[mask].astype(np.int32)
            self._rankings[key] = Ranking(
                sample, scores[mask], lower_is_better=lower_is_better, fallback=self._fallback, blocks=folds
            )
        return self._rankings[key]

    def _fill(self, ranking: Ranking, scorer: Scores, mask: np.ndarray) -> Ranking:
        """Return the ranking in which each unscored item has a seeded draw from the scorer's own scores."""
        key = scorer.name, id(scorer.scores), id(ranking.sample), True
        if key not in self._rankings:
            draws = uniform(self.part.items.keys[mask], seed=self._settings.seed, purpose="filled")
            self._rankings[key] = FilledRanking.of(ranking, draws)
        return self._rankings[key]

    def _rank_beside_position(
        self, scorer: Scores, position_model: Scores, mask: np.ndarray
    ) -> tuple[Ranking, Ranking]:
        """Return the rankings by the model of position, first with this scorer's score added and then without."""
        scores_alone = position_model.scores if scorer.position_alone is None else scorer.position_alone
        alone = self._rank(position_model, scores_alone, mask)
        if scorer.with_position is None:
            return alone, alone
        return self._rank(position_model, scorer.with_position, mask), alone

    def request(self, metric: Metric, ranking: Ranking) -> Estimate:
        """Return an estimate that stays empty until `run` fills it in."""
        _, pending = self._requests.setdefault((metric.name, ranking), (metric, Estimate()))
        return pending

    def run(self, *, threads: int) -> None:
        """Draw the resamples and fill in every requested estimate. The batch cannot be used afterwards."""
        settings = self._settings
        stream = (self.part.draws or self.part).name
        draws = draws_for(
            self.resampling_units, n_resamples=settings.n_resamples, seed=settings.seed, stream=stream, threads=threads
        )
        requests = [(metric, ranking) for (_, ranking), (metric, _) in self._requests.items()]
        results = estimate(requests, draws, widened=self._is_widened)
        for (_, pending), result in zip(self._requests.values(), results, strict=True):
            vars(pending).update(vars(result))
        # Rankings and samples refer to each other, so they would hold their memory until the garbage collector ran.
        for each in (*self._rankings.values(), *self._samples.values()):
            vars(each).clear()
