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
    """Samples, rankings and estimates are each made once, however many populations or subgroups share them."""

    def __init__(self, part: Part, source_row: np.ndarray, study: Study, units: ResamplingUnits) -> None:
        self.part, self.units, self._source_row, self._settings = part, units, source_row, study.settings
        self._is_widened = study.safeguards.widening
        self._row_zero = next((scorer for scorer in part.scorers if scorer.is_row_zero), None)
        self._fallback = next(scorer.scores[0] for scorer in part.scorers if scorer.is_chance)
        self._samples: dict[bytes, Sample] = {}
        self._rankings: dict[tuple[str, int, int, bool], Ranking] = {}
        self._requests: dict[tuple[str, Ranking], tuple[Metric, Estimate]] = {}

    def sample(self, mask: np.ndarray) -> Sample:
        items, members = self.part.items, np.packbits(mask).tobytes()
        if members not in self._samples:
            positive = None if items.binary_label is None else items.binary_label[mask]
            strata = None if items.stratum is None else items.stratum[mask].astype(np.int32)
            cell, capacity = self.units.cell[mask], self._settings.capacity
            self._samples[members] = Sample(cell, items.label[mask], positive, capacity, self._source_row[mask], strata)
        return self._samples[members]

    def ranking(self, scorer: Scores, mask: np.ndarray, *, filled: bool = False) -> Ranking:
        """A scorer's order of the masked items. Unscored ones rank last, or with `filled` count as random draws."""
        ranking = self._rank(scorer, scorer.scores, mask, lower_is_better=scorer.lower_is_better)
        if filled and 0 < ranking.n_scored < len(ranking.sample):
            key = scorer.name, id(scorer.scores), id(ranking.sample), True
            if key not in self._rankings:
                draws = uniform(self.part.items.keys[mask], seed=self._settings.seed, purpose="filled")
                self._rankings[key] = FilledRanking.of(ranking, draws)
            ranking = self._rankings[key]
        row_zero = self._row_zero
        if row_zero and (scorer.with_position is not None or scorer.is_row_zero or scorer.is_chance):
            without = row_zero.scores if scorer.position_alone is None else scorer.position_alone
            alone = self._rank(row_zero, without, mask)
            both = alone if scorer.with_position is None else self._rank(row_zero, scorer.with_position, mask)
            ranking.beside_position = both, alone
        ranking.outcomes = {name: values[mask] for name, values in scorer.outcomes.items()}
        return ranking

    def _rank(self, owner: Scores, scores: np.ndarray, mask: np.ndarray, *, lower_is_better: bool = False) -> Ranking:
        sample = self.sample(mask)
        key = owner.name, id(scores), id(sample), False
        if key not in self._rankings:
            folds = None if owner.fold is None else owner.fold[mask].astype(np.int32)
            self._rankings[key] = Ranking(
                sample, scores[mask], lower_is_better=lower_is_better, fallback=self._fallback, blocks=folds
            )
        return self._rankings[key]

    def request(self, metric: Metric, ranking: Ranking) -> Estimate:
        """An estimate that stays empty until `run` fills it in."""
        return self._requests.setdefault((metric.name, ranking), (metric, Estimate()))[1]

    def run(self, *, threads: int) -> None:
        settings, stream = self._settings, (self.part.draws or self.part).name
        draws = draws_for(
            self.units, n_resamples=settings.n_resamples, seed=settings.seed, stream=stream, threads=threads
        )
        requests = [(metric, ranking) for (_, ranking), (metric, _) in self._requests.items()]
        found = estimate(requests, draws, widened=self._is_widened)
        for (_, waiting), result in zip(self._requests.values(), found, strict=True):
            vars(waiting).update(vars(result))
        # Rankings and samples refer to each other, so they would hold their memory until the collector came by.
        for each in (*self._rankings.values(), *self._samples.values()):
            vars(each).clear()
