"""Every metric, once: the observed value is a resample in which each item weighs 1. NaN stands for undefined."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nullrow.stats import sweeps
from nullrow.stats.rankings import FilledRanking, Ranking, Sample
from nullrow.stats.samples import Selection, WeightedSample

Details = dict[str, Any]
Check = Callable[[Ranking], str | None]
LEAST_AUROC_FOR_SHARE = 0.52


def auroc(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """The chance that a positive outranks a negative, ties at one half. From 0 to 1."""
    return data.auroc_and_precision(ranking)[0]


def average_precision(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Step-wise average precision, without interpolation. From 0 to 1; a constant gets the prevalence."""
    return data.auroc_and_precision(ranking)[1]


def auroc_within(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """AUROC with each positive compared only with the negatives of its stratum. From 0 to 1."""
    return data.auroc(ranking.within_strata) if ranking.varies else auroc(data, ranking)


def auroc_percentile(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """The AUROC of each score's percentile inside its stratum. From 0 to 1."""
    return data.auroc(ranking.by_percentile) if ranking.varies else auroc(data, ranking)


def gain(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """The AUROC of the position model with the score, minus that without it. From −1 to 1."""
    assert ranking.beside_position is not None
    both, alone = ranking.beside_position
    baseline = data.auroc_and_precision(alone)[0]
    return (baseline if both is alone else data.auroc(both)) - baseline


def _position_shares(raw: np.ndarray, *fixed: np.ndarray) -> np.ndarray:
    above_chance = np.where(raw > LEAST_AUROC_FOR_SHARE, raw - 0.5, np.nan)
    return np.clip([1 - (value - 0.5) / above_chance for value in fixed], 0, 1)


def position_share_low(*aurocs: np.ndarray) -> np.ndarray:
    """The smaller of two estimates of how much of the AUROC above 0.5 is due to position. From 0 to 1."""
    return _position_shares(*aurocs).min(axis=0)


def position_share_high(*aurocs: np.ndarray) -> np.ndarray:
    """The larger of the two. From 0 to 1."""
    return _position_shares(*aurocs).max(axis=0)


def spearman(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """The correlation of midranks. From −1 to 1. With blocks, the mean over them, weighted by their sizes."""
    if ranking.blocks is not None:
        ideal = ranking.ideal
        return sweeps.spearman_in_blocks(
            ranking.block_ends, ranking.ends, ranking.cell, ranking.label_run, ideal.ends, ideal.cell, data.weights
        )
    if isinstance(ranking, FilledRanking):
        # The ranks are centred, so an item of the mean rank adds nothing to either sum.
        ranked, label_run, total = ranking.scored_only, ranking.label_run_of_scored, data.sum(ranking.is_scored)
    else:
        ranked, label_run, total = ranking, ranking.label_run, data.total
    label_ranks, label_squares = data.label_ranks
    products, squares = sweeps.rank_products(ranked.ends, ranked.cell, label_run, label_ranks, data.weights, total)
    return products / np.sqrt(squares * label_squares)


def pearson(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """The linear correlation. From −1 to 1."""
    score_mean, score_squares = data.spread(ranking.standard_scores)
    target_mean, target_squares = data.target_spread
    products = data.sum(ranking.standard_scores * data.sample.standard_target) - data.total * score_mean * target_mean
    return products / np.sqrt(score_squares * target_squares)


def mse(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """The mean squared error; an unscored item gets the ranking's fallback. From 0 up, and lower is better."""
    return data.sum(ranking.squared_errors) / data.total


def precision_at_capacity(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """The share of positives among exactly K selected items, expected over tie-breaks. From 0 to 1."""
    top = data.at_capacity(ranking)
    return top.hits / top.selected


def recall_at_capacity(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """The share of the positives that exactly K selected items hold, expected over tie-breaks. From 0 to 1."""
    return data.at_capacity(ranking).hits / data.positives


def ndcg(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """FLIP's NDCG: linear gain above the smallest target, the whole list, ties averaged. From 0 to 1."""
    return data.dcg(ranking, data.total) / data.ideal_dcg


def ndcg_top(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """ProteinGym's NDCG over the first floor(n/10) ranks, ties averaged. From 0 to 1."""
    # Its min-max gains are ours times a constant, which cancels.
    return data.dcg(ranking, data.top_depth) / data.ideal_top_dcg


def ndcg_top_proteingym(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """`ndcg_top` with ties left to numpy's default sort of the rows in file order, as in the published evaluator."""
    sample = data.sample
    rows = np.arange(len(sample)) if sample.source_row is None else np.argsort(sample.source_row)
    top = rows[np.argsort(-ranking.sign * ranking.scores[rows])[: len(sample) // 10]]
    gains = sample.target[top] - sample.target.min()
    return (gains / np.log2(np.arange(len(top)) + 2)).sum() / data.ideal_top_dcg


def _top_by_percentile(data: WeightedSample, ranking: Ranking) -> Selection:
    return data.select_true_top(ranking, data.places_from_percentile(90), whole_ties=True)


def _top_tenth(data: WeightedSample, ranking: Ranking) -> Selection:
    return data.select_true_top(ranking, np.ceil(data.total / 10), whole_ties=False)


def top_recall(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """ProteinGym's: the share of the true top found by scores at or above their 90th percentile. From 0 to 1."""
    return _top_by_percentile(data, ranking).hits / data.true_top[0]


def top_recall_exact(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """The share of the true top among exactly ceil(n/10) selected items, expected over tie-breaks. From 0 to 1."""
    return _top_tenth(data, ranking).hits / data.true_top[0]


def _upper_half(data: WeightedSample, ranking: Ranking) -> Selection:
    return data.select_positives(ranking, data.places_from_percentile(50), whole_ties=True)


def mcc(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """ProteinGym's: Matthews' correlation, calling positive every score at or above the median. From −1 to 1."""
    called, hits, _ = _upper_half(data, ranking)
    total, positives = data.total, data.positives
    margins = called * (total - called) * positives * (total - positives)
    return np.where(total - called > 1e-9 * total, (hits * total - called * positives) / np.sqrt(margins), np.nan)


def _cut(ranking: Ranking, top: Selection, is_hit: np.ndarray) -> Details:
    """What happens at the cut of an exact selection, in the observed data."""
    selected, run = round(top.selected[0]), int(top.last_run[0])
    start, end = int(ranking.ends[run - 1]) if run else 0, int(ranking.ends[run])
    certain, tied_hits, places = int(is_hit[:start].sum()), int(is_hit[start:end].sum()), selected - start
    return {
        "selected": selected,
        "hits": float(top.hits[0]),
        "hits_min": certain + max(0, places - (end - start - tied_hits)),
        "hits_max": certain + min(places, tied_hits),
        "tied_at_cutoff": end - start if end > selected else 0,
        "cutoff_score": float(ranking.scores[ranking.order[selected - 1]]),
        "next_score": float(ranking.scores[ranking.order[selected]]) if selected < ranking.n_scored else None,
    }


def _capacity_details(data: WeightedSample, ranking: Ranking) -> Details:
    cut = _cut(ranking, data.at_capacity(ranking), ranking.positive)
    return {"capacity": data.sample.capacity, **cut, "positives": int(data.positives[0])}


def _top_recall_details(data: WeightedSample, ranking: Ranking) -> Details:
    top = _top_by_percentile(data, ranking)
    return {
        "selected": int(top.selected[0]),
        "true_top": int(data.true_top[0][0]),
        "precision": float(top.hits[0] / top.selected[0]),
        "intended": int(data.places_from_percentile(90)[0]),
    }


def _top_recall_exact_details(data: WeightedSample, ranking: Ranking) -> Details:
    count, smallest = data.true_top
    return {**_cut(ranking, _top_tenth(data, ranking), ranking.target >= smallest[0]), "true_top": int(count[0])}


def _ndcg_details(data: WeightedSample, ranking: Ranking) -> Details:
    return {
        "dcg": float(data.dcg(ranking, data.total)[0]),
        "ideal_dcg": float(data.ideal_dcg[0]),
        "gain": "target minus the smallest target, linear",
    }


def _ndcg_top_details(data: WeightedSample, ranking: Ranking) -> Details:
    return {"ranks": int(data.top_depth[0]), "gain": "min-max scaled target, linear"}


def _both_classes(ranking: Ranking) -> str | None:
    assert ranking.sample.positive is not None
    return "the labels hold one class only" if np.ptp(ranking.sample.positive) == 0 else None


def _comparable(ranking: Ranking) -> str | None:
    if ranking.blocks is None or not np.isnan(WeightedSample.observed(ranking.sample).auroc(ranking)[0]):
        return None
    return "no fold or stratum holds both classes"


def _comparable_in_strata(ranking: Ranking) -> str | None:
    return _comparable(ranking.within_strata)


def _comparable_in_folds(ranking: Ranking) -> str | None:
    assert ranking.beside_position is not None
    alone = ranking.beside_position[1]
    return (
        "all items lie in one fold, so nothing is left to fit on"
        if alone.blocks is not None and len(alone.block_ends) < 2
        else _comparable(alone)
    )


def _any_positive(ranking: Ranking) -> str | None:
    return None if ranking.positive.any() else "no label is positive"


def _labels_vary(ranking: Ranking) -> str | None:
    return None if ranking.sample.ideal.varies else "the labels are constant"


def _scores_vary(ranking: Ranking) -> str | None:
    """In a mean over blocks, constant scores count as 0."""
    return None if ranking.varies or ranking.blocks is not None else "the scores are constant"


def _all_scored(ranking: Ranking) -> str | None:
    return "unscored items have a rank but no value" if ranking.n_scored < len(ranking.sample) else None


def _ten_items(ranking: Ranking) -> str | None:
    return "fewer than 10 items leave no top tenth" if len(ranking.sample) < 10 else None


def _median_divides(ranking: Ranking) -> str | None:
    called = _upper_half(WeightedSample.observed(ranking.sample), ranking).selected[0]
    return "every score is at or above the median" if called == len(ranking.sample) else None


@dataclass(frozen=True)
class Metric:
    function: Callable[..., np.ndarray]
    title: str
    labels: str
    """The labels that it needs: "binary" or "continuous", or a kind's own word, such as "structures"."""
    checks: tuple[Check, ...] = ()
    details: Callable[[WeightedSample, Ranking], Details] | None = None
    bounds: tuple[float, float] = (0, 1)
    is_error: bool = False
    """Lower is better, and only scores on the labels' scale have it."""
    has_capacity: bool = False
    depends_on_row_order: bool = False
    decided_by: str | None = None
    """Takes its place in verdicts, where a constant does not stand for chance."""
    needs_position: bool = False
    is_over_position: bool = False
    """It is a difference from row zero already, so only row zero decides its verdict."""
    inputs: tuple[str, ...] = ()
    """Other metrics, of whose values this one is a function. Over several units it takes their means."""
    outcome: str | None = None
    """It pools a scorer's outcomes, of which it needs this one, and compares no scores."""
    is_count: bool = False
    """An item that was skipped does not count, so `full` is its one population."""
    is_for_draws: bool = True
    """Whether a random order gets it."""

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def is_correlation(self) -> bool:
        """A constant has no value here, so 0 stands for chance."""
        return self.bounds[0] == -1 and not self.is_over_position

    @property
    def sign(self) -> int:
        """Multiplies a value so that higher is better."""
        return -1 if self.is_error else 1

    def __call__(self, data: WeightedSample, ranking: Ranking) -> np.ndarray:
        with np.errstate(invalid="ignore", divide="ignore"):
            values = self.function(data, ranking)
        return np.clip(np.where(np.isfinite(values), values, np.nan), *self.bounds)

    def why_undefined(self, ranking: Ranking) -> str | None:
        if not (ranking.n_scored or self.is_count):
            return "no item was scored"
        return next(filter(None, (check(ranking) for check in self.checks)), None)

    def of(self, labels: Any, scores: Any, *, capacity: int = 100) -> float:
        """The value for plain arrays; NaN where it is undefined.

        >>> METRICS["precision_at_capacity"].of([1, 1, 0, 0, 0], [7, 7, 7, 7, 7], capacity=2)
        0.4
        >>> METRICS["auroc"].of([1, 0, 0], [2, 2, 1])
        0.75
        """
        labels = np.asarray(labels, float)
        if not len(labels):
            return np.nan
        sample = Sample(np.arange(len(labels), dtype=np.int32), labels, labels, capacity)
        ranking = Ranking(sample, np.asarray(scores, float), fallback=labels.mean())
        return np.nan if self.why_undefined(ranking) else float(self(WeightedSample.observed(sample), ranking)[0])


_SHARE_INPUTS = ("auroc", "auroc_within", "auroc_percentile")
SHARED_METRICS = (
    Metric(spearman, "Spearman", "continuous", (_labels_vary, _scores_vary), bounds=(-1, 1)),
    Metric(pearson, "Pearson", "continuous", (_labels_vary, _all_scored, _scores_vary), bounds=(-1, 1)),
    Metric(mse, "MSE", "continuous", bounds=(0, np.inf), is_error=True),
    Metric(auroc, "AUROC", "binary", (_both_classes, _comparable)),
    Metric(average_precision, "AP", "binary", (_both_classes, _comparable)),
    Metric(precision_at_capacity, "Precision@K", "binary", (), _capacity_details, has_capacity=True),
    Metric(recall_at_capacity, "Recall@K", "binary", (_any_positive,), _capacity_details, has_capacity=True),
    Metric(ndcg, "NDCG", "continuous", (_labels_vary,), _ndcg_details),
    Metric(ndcg_top, "NDCG@10%", "continuous", (_labels_vary, _ten_items), _ndcg_top_details),
    Metric(top_recall, "Top recall", "continuous", (_labels_vary,), _top_recall_details, decided_by="top_recall_exact"),
    Metric(top_recall_exact, "Exact top recall", "continuous", (_labels_vary,), _top_recall_exact_details),
    Metric(mcc, "MCC", "binary", (_both_classes, _scores_vary, _median_divides), bounds=(-1, 1)),
    Metric(
        ndcg_top_proteingym,
        "NDCG@10% (ProteinGym's ties)",
        "continuous",
        (_labels_vary, _ten_items),
        depends_on_row_order=True,
    ),
    Metric(auroc_within, "Within", "binary", (_both_classes, _comparable_in_strata), needs_position=True),
    # A random order has no AUROC above chance, of which position could have a share.
    Metric(
        auroc_percentile,
        "AUROC of percentiles",
        "binary",
        (_both_classes, _comparable),
        needs_position=True,
        is_for_draws=False,
    ),
    Metric(
        gain,
        "Gain",
        "binary",
        (_both_classes, _comparable_in_folds),
        bounds=(-1, 1),
        needs_position=True,
        is_over_position=True,
    ),
    Metric(position_share_low, "Share, low", "binary", needs_position=True, inputs=_SHARE_INPUTS),
    Metric(position_share_high, "Share, high", "binary", needs_position=True, inputs=_SHARE_INPUTS),
)
METRICS = {metric.name: metric for metric in SHARED_METRICS}
"""Every metric by its name. A kind of task adds its own when it is registered."""
