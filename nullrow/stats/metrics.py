"""Defines the metrics that all kinds of task share.

Each is one function of the items' weights, and returns a value for each resample. The observed value is the resample
in which each item weighs 1. NaN stands for undefined. The capacity K is the number of items that can be selected, and
a hit is a selected item with a wanted label.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nullrow.stats import sweeps
from nullrow.stats.metric_checks import (
    all_scored,
    any_positive,
    both_classes,
    comparable,
    comparable_in_folds,
    comparable_in_strata,
    labels_vary,
    scores_vary,
    ten_items,
)
from nullrow.stats.rankings import FilledRanking, Ranking, Sample
from nullrow.stats.samples import Selection, WeightedSample

Details = dict[str, Any]
Check = Callable[[Ranking], str | None]
"""Tests one requirement of a metric. It returns None if that is met, and otherwise why the metric is undefined."""
LEAST_AUROC_FOR_SHARE = 0.52
"""The share of an AUROC that is due to position is defined only for an AUROC above this."""


def auroc(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return the chance that a positive outranks a negative, where a tie counts one half. It runs from 0 to 1."""
    return data.auroc_and_precision(ranking)[0]


def average_precision(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return the step-wise average precision, without interpolation, from 0 to 1. A constant gets the prevalence."""
    return data.auroc_and_precision(ranking)[1]


def auroc_within(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return the AUROC with each positive compared only with the negatives of its stratum, from 0 to 1.

    A stratum is a set of gene pairs at a similar position in the genome.
    """
    return data.auroc(ranking.within_strata) if ranking.varies else auroc(data, ranking)


def auroc_percentile(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return the AUROC after each score is replaced by its percentile inside its stratum, from 0 to 1."""
    return data.auroc(ranking.by_percentile) if ranking.varies else auroc(data, ranking)


def gain(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return the AUROC of the position model with the score added, minus its AUROC without it, from −1 to 1."""
    assert ranking.beside_position is not None
    with_score, alone = ranking.beside_position
    baseline = data.auroc_and_precision(alone)[0]
    return (baseline if with_score is alone else data.auroc(with_score)) - baseline


def _position_shares(pooled: np.ndarray, *with_position_fixed: np.ndarray) -> np.ndarray:
    """Return, for each way of holding position fixed, the share of the pooled AUROC above 0.5 that it removes."""
    above_chance = np.where(pooled > LEAST_AUROC_FOR_SHARE, pooled - 0.5, np.nan)
    return np.clip([1 - (value - 0.5) / above_chance for value in with_position_fixed], 0, 1)


def position_share_low(*aurocs: np.ndarray) -> np.ndarray:
    """Return the smaller of two estimates of how much of the AUROC above 0.5 is due to position, from 0 to 1."""
    return _position_shares(*aurocs).min(axis=0)


def position_share_high(*aurocs: np.ndarray) -> np.ndarray:
    """Return the larger of two estimates of how much of the AUROC above 0.5 is due to position, from 0 to 1."""
    return _position_shares(*aurocs).max(axis=0)


def spearman(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return the correlation of the ranks, with tied ranks averaged, from −1 to 1.

    If items are compared only inside blocks, it is the mean over the blocks, weighted by their sizes.
    """
    if ranking.blocks is not None:
        ideal = ranking.ideal
        return sweeps.spearman_in_blocks(
            ranking.block_ends, ranking.ends, ranking.cell, ranking.label_run, ideal.ends, ideal.cell, data.weights
        )
    if isinstance(ranking, FilledRanking):
        # The ranks are centred, so an item of the mean rank adds nothing to either sum.
        ranked = ranking.scored_only
        label_run = ranking.label_run_of_scored
        total = data.sum(ranking.is_scored)
    else:
        ranked = ranking
        label_run = ranking.label_run
        total = data.total
    label_ranks, label_squares = data.label_ranks
    products, squares = sweeps.rank_products(ranked.ends, ranked.cell, label_run, label_ranks, data.weights, total)
    return products / np.sqrt(squares * label_squares)


def pearson(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return the linear correlation of the scores with the labels, from −1 to 1."""
    score_mean, score_squares = data.spread(ranking.standard_scores)
    target_mean, target_squares = data.target_spread
    products = data.sum(ranking.standard_scores * data.sample.standard_target) - data.total * score_mean * target_mean
    return products / np.sqrt(score_squares * target_squares)


def mse(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return the mean squared error, for which lower is better. An unscored item gets the ranking's fallback."""
    return data.sum(ranking.squared_errors) / data.total


def precision_at_capacity(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return the share of positives among exactly K selected items, averaged over tie-breaks, from 0 to 1."""
    top = data.at_capacity(ranking)
    return top.hits / top.selected


def recall_at_capacity(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return the share of all positives that are among exactly K selected items, averaged over tie-breaks."""
    return data.at_capacity(ranking).hits / data.positives


def ndcg(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return FLIP's normalised discounted cumulative gain (NDCG) over the whole list, from 0 to 1.

    An item's gain is its label minus the smallest label, and ties are averaged.
    """
    return data.dcg(ranking, data.total) / data.ideal_dcg


def ndcg_top(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return ProteinGym's NDCG over the first floor(n/10) ranks, with ties averaged, from 0 to 1."""
    # ProteinGym's min-max scaled gains are ours times a constant, which cancels.
    return data.dcg(ranking, data.top_depth) / data.ideal_top_dcg


def ndcg_top_proteingym(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return `ndcg_top` as the published evaluator does, which leaves ties to numpy's sort of the file's rows."""
    sample = data.sample
    rows = np.arange(len(sample)) if sample.source_row is None else np.argsort(sample.source_row)
    top = rows[np.argsort(-ranking.sign * ranking.scores[rows])[: len(sample) // 10]]
    gains = sample.target[top] - sample.target.min()
    return (gains / np.log2(np.arange(len(top)) + 2)).sum() / data.ideal_top_dcg


def _top_by_percentile(data: WeightedSample, ranking: Ranking) -> Selection:
    """Select every item whose score is at or above the 90th percentile, however many ties make that."""
    return data.select_true_top(ranking, data.places_from_percentile(90), whole_ties=True)


def _top_tenth(data: WeightedSample, ranking: Ranking) -> Selection:
    """Select exactly ceil(n/10) items. Those tied at the cutoff share the remaining places."""
    return data.select_true_top(ranking, np.ceil(data.total / 10), whole_ties=False)


def top_recall(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return ProteinGym's top recall: the share of the true top with a score at or above the 90th percentile.

    The true top is the items whose labels are at or above their own 90th percentile. It runs from 0 to 1.
    """
    return _top_by_percentile(data, ranking).hits / data.true_top[0]


def top_recall_exact(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return the share of the true top that is among exactly ceil(n/10) selected items, averaged over tie-breaks."""
    return _top_tenth(data, ranking).hits / data.true_top[0]


def _upper_half(data: WeightedSample, ranking: Ranking) -> Selection:
    """Select every item whose score is at or above the median."""
    return data.select_positives(ranking, data.places_from_percentile(50), whole_ties=True)


def mcc(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return Matthews' correlation, from −1 to 1. As in ProteinGym, scores at or above the median count as positive."""
    called, hits, _ = _upper_half(data, ranking)
    total, positives = data.total, data.positives
    margins = called * (total - called) * positives * (total - positives)
    return np.where(total - called > 1e-9 * total, (hits * total - called * positives) / np.sqrt(margins), np.nan)


def hit_range(*, certain_hits: int, open_places: int, n_tied: int, tied_hits: int) -> dict[str, int]:
    """Return the fewest and the most hits that a selection can hold, when tied items compete for its last places."""
    return {
        "hits_min": certain_hits + max(0, open_places - (n_tied - tied_hits)),
        "hits_max": certain_hits + min(open_places, tied_hits),
    }


def _cutoff_details(ranking: Ranking, top: Selection, is_hit: np.ndarray) -> Details:
    """Describe the cutoff of an exact selection in the observed data, with the range of hits that ties allow."""
    selected = round(top.selected[0])
    # The selection ends inside a run of tied scores, or at the end of one.
    run = int(top.last_run[0])
    start = int(ranking.ends[run - 1]) if run else 0
    end = int(ranking.ends[run])
    certain_hits = int(is_hit[:start].sum())
    tied_hits = int(is_hit[start:end].sum())
    open_places = selected - start
    return {
        "selected": selected,
        "hits": float(top.hits[0]),
        **hit_range(certain_hits=certain_hits, open_places=open_places, n_tied=end - start, tied_hits=tied_hits),
        "tied_at_cutoff": end - start if end > selected else 0,
        "cutoff_score": float(ranking.scores[ranking.order[selected - 1]]),
        "next_score": float(ranking.scores[ranking.order[selected]]) if selected < ranking.n_scored else None,
    }


def _capacity_details(data: WeightedSample, ranking: Ranking) -> Details:
    cutoff = _cutoff_details(ranking, data.at_capacity(ranking), ranking.positive)
    return {"capacity": data.sample.capacity, **cutoff, "positives": int(data.positives[0])}


def _top_recall_details(data: WeightedSample, ranking: Ranking) -> Details:
    top = _top_by_percentile(data, ranking)
    return {
        "selected": int(top.selected[0]),
        "true_top": int(data.true_top[0][0]),
        "precision": float(top.hits[0] / top.selected[0]),
        "intended": int(data.places_from_percentile(90)[0]),
    }


def _top_recall_exact_details(data: WeightedSample, ranking: Ranking) -> Details:
    count, smallest_label = data.true_top
    is_hit = ranking.target >= smallest_label[0]
    return {**_cutoff_details(ranking, _top_tenth(data, ranking), is_hit), "true_top": int(count[0])}


def _ndcg_details(data: WeightedSample, ranking: Ranking) -> Details:
    return {
        "dcg": float(data.dcg(ranking, data.total)[0]),
        "ideal_dcg": float(data.ideal_dcg[0]),
        "gain": "target minus the smallest target, linear",
    }


def _ndcg_top_details(data: WeightedSample, ranking: Ranking) -> Details:
    return {"ranks": int(data.top_depth[0]), "gain": "min-max scaled target, linear"}


def _median_divides(ranking: Ranking) -> str | None:
    """Require that some score lies below the median."""
    called = _upper_half(WeightedSample.observed(ranking.sample), ranking).selected[0]
    return "every score is at or above the median" if called == len(ranking.sample) else None


@dataclass(frozen=True)
class Metric:
    """Describes a metric: its function, when it is defined, and how a report treats it."""

    function: Callable[..., np.ndarray]
    title: str
    """How tables and sentences name it."""
    labels: str
    """The labels that it needs: "binary" or "continuous", or a kind's own word, such as "structures"."""
    checks: tuple[Check, ...] = ()
    """What the labels and scores must meet for it to be defined."""
    details: Callable[[WeightedSample, Ranking], Details] | None = None
    """Gives further facts about the observed value, which a report stores beside it."""
    bounds: tuple[float, float] = (0, 1)
    """Its lowest and highest possible values."""
    is_error: bool = False
    """Whether it measures an error. Lower is then better, and only scores on the labels' scale have it."""
    has_capacity: bool = False
    """Whether it judges a selection of exactly K items."""
    depends_on_row_order: bool = False
    """Whether it copies a published evaluator that leaves ties to the file's order. It then gets no interval."""
    decided_by: str | None = None
    """The metric that takes its place in verdicts, because on this one a constant does not stand for chance."""
    needs_position: bool = False
    """Whether it needs the items' position in the genome, which only gene pairs have."""
    is_over_position: bool = False
    """Whether it is already a difference from the model of position alone, which is then its only control."""
    inputs: tuple[str, ...] = ()
    """The metrics of whose values this one is a function. In a mean over parts, it is a function of their means."""
    outcome: str | None = None
    """For a metric that pools the results of items judged one by one, and compares no scores: the result it needs."""
    is_count: bool = False
    """Whether it counts items. A skipped item does not count, so `full` is then its one population."""
    is_for_draws: bool = True
    """Whether it is computed for the control that is one random order."""

    @property
    def name(self) -> str:
        """Return the name under which reports store the metric, which is that of its function."""
        return self.function.__name__

    @property
    def is_correlation(self) -> bool:
        """Return whether it is a correlation. A constant then has no value, so 0 stands for chance."""
        return self.bounds[0] == -1 and not self.is_over_position

    @property
    def sign(self) -> int:
        """Return the factor, 1 or −1, that makes higher values better."""
        return -1 if self.is_error else 1

    def __call__(self, data: WeightedSample, ranking: Ranking) -> np.ndarray:
        """Return the value in each resample, within the bounds, and NaN where it is undefined."""
        with np.errstate(invalid="ignore", divide="ignore"):
            values = self.function(data, ranking)
        return np.clip(np.where(np.isfinite(values), values, np.nan), *self.bounds)

    def why_undefined(self, ranking: Ranking) -> str | None:
        """Return why the metric has no value for this ranking, or None if it has one."""
        if not ranking.n_scored and not self.is_count:
            return "no item was scored"
        for check in self.checks:
            reason = check(ranking)
            if reason:
                return reason
        return None

    def of(self, labels: Any, scores: Any, *, capacity: int = 100) -> float:
        """Return the value for plain arrays of labels and scores, or NaN if it is undefined.

        >>> METRICS["precision_at_capacity"].of([1, 1, 0, 0, 0], [7, 7, 7, 7, 7], capacity=2)
        0.4
        >>> METRICS["auroc"].of([1, 0, 0], [2, 2, 1])
        0.75
        """
        labels = np.asarray(labels, float)
        if not len(labels):
            return np.nan
        sample = Sample(cell=np.arange(len(labels), dtype=np.int32), target=labels, positive=labels, capacity=capacity)
        ranking = Ranking(sample, np.asarray(scores, float), fallback=labels.mean())
        if self.why_undefined(ranking):
            return np.nan
        return float(self(WeightedSample.observed(sample), ranking)[0])


_SHARE_INPUTS = ("auroc", "auroc_within", "auroc_percentile")
SHARED_METRICS = (
    Metric(spearman, "Spearman", "continuous", (labels_vary, scores_vary), bounds=(-1, 1)),
    Metric(pearson, "Pearson", "continuous", (labels_vary, all_scored, scores_vary), bounds=(-1, 1)),
    Metric(mse, "MSE", "continuous", bounds=(0, np.inf), is_error=True),
    Metric(auroc, "AUROC", "binary", (both_classes, comparable)),
    Metric(average_precision, "AP", "binary", (both_classes, comparable)),
    Metric(precision_at_capacity, "Precision@K", "binary", details=_capacity_details, has_capacity=True),
    Metric(recall_at_capacity, "Recall@K", "binary", (any_positive,), details=_capacity_details, has_capacity=True),
    Metric(ndcg, "NDCG", "continuous", (labels_vary,), details=_ndcg_details),
    Metric(ndcg_top, "NDCG@10%", "continuous", (labels_vary, ten_items), details=_ndcg_top_details),
    Metric(
        top_recall,
        "Top recall",
        "continuous",
        (labels_vary,),
        details=_top_recall_details,
        decided_by="top_recall_exact",
    ),
    Metric(top_recall_exact, "Exact top recall", "continuous", (labels_vary,), details=_top_recall_exact_details),
    Metric(mcc, "MCC", "binary", (both_classes, scores_vary, _median_divides), bounds=(-1, 1)),
    Metric(
        ndcg_top_proteingym,
        "NDCG@10% (ProteinGym's ties)",
        "continuous",
        (labels_vary, ten_items),
        depends_on_row_order=True,
    ),
    Metric(auroc_within, "Within", "binary", (both_classes, comparable_in_strata), needs_position=True),
    # A random order has no AUROC above chance, of which position could have a share.
    Metric(
        auroc_percentile,
        "AUROC of percentiles",
        "binary",
        (both_classes, comparable),
        needs_position=True,
        is_for_draws=False,
    ),
    Metric(
        gain,
        "Gain",
        "binary",
        (both_classes, comparable_in_folds),
        bounds=(-1, 1),
        needs_position=True,
        is_over_position=True,
    ),
    Metric(position_share_low, "Share, low", "binary", needs_position=True, inputs=_SHARE_INPUTS),
    Metric(position_share_high, "Share, high", "binary", needs_position=True, inputs=_SHARE_INPUTS),
)
METRICS = {metric.name: metric for metric in SHARED_METRICS}
"""Every metric by its name. A kind of task adds its own when it is registered."""
