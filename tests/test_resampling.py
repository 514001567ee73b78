import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

import nullrow
from benchmarks import calibration
from benchmarks.simulations import SIMULATIONS
from nullrow.analysis import measuring
from nullrow.stats import resampling
from nullrow.stats.bootstrap import Estimate
from nullrow.stats.resampling import NO_UNIT, Draws, ResamplingUnits
from tests.helpers import one, row


@pytest.mark.parametrize("n_units", [7, 5000])
def test_counts_are_multinomial(n_units):
    counts = Draws(ResamplingUnits.of_items(n_units), n_resamples=200_000 // n_units, seed=1).weights(slice(None))
    assert (counts.sum(axis=0) == n_units).all()
    observed = np.bincount(counts.astype(int).ravel(), minlength=5)[:5] / counts.size
    assert observed == pytest.approx(stats.binom.pmf(range(5), n_units, 1 / n_units), abs=0.005)
    assert stats.chisquare(counts.sum(axis=1, dtype=float)).pvalue > 1e-3


def test_an_item_weighs_the_product_of_its_units_counts():
    units = ResamplingUnits.of_groups(np.array([[0, NO_UNIT], [1, NO_UNIT], [2, NO_UNIT], [0, 1], [2, 0]]))
    a, b, c, ab, ac = Draws(units, n_resamples=50, seed=0).weights(slice(None))[units.cell]
    assert (a + b + c == 3).all()
    assert (ab == a * b).all() and (ac == a * c).all()


def test_the_number_of_cores_changes_nothing(monkeypatch):
    table = {"y": np.arange(300) % 7, "s": np.arange(300) % 11}
    before = nullrow.audit(table, label="y", score="s")["rows"]
    monkeypatch.setattr(resampling, "usable_cores", lambda: 1)
    monkeypatch.setattr(resampling, "_CACHED_WEIGHTS", 1)
    assert nullrow.audit(table, label="y", score="s")["rows"] == before


def test_intervals_agree_with_scipy():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    a, b = y + rng.normal(size=(2, 300))
    report = nullrow.audit({"y": y, "a": a, "b": b}, label="y", score=["a", "b"], resamples=4000)

    def auroc(y, s, axis):
        positives = y.sum(axis)
        return ((stats.rankdata(s, axis=axis) * y).sum(axis) - positives * (positives + 1) / 2) / (
            positives * (300 - positives)
        )

    def interval(statistic):
        return stats.bootstrap(
            (y, a, b), statistic, paired=True, n_resamples=4000, method="percentile", rng=0
        ).confidence_interval

    assert auroc(y, a, 0) == pytest.approx(roc_auc_score(y, a))
    found = row(report, "a", "auroc")
    assert (found["low"], found["high"]) == pytest.approx(interval(lambda y, a, b, axis: auroc(y, a, axis)), abs=0.005)
    found = one(report["differences"], minuend="a", subtrahend="b", metric="auroc")
    expected = interval(lambda y, a, b, axis: auroc(y, a, axis) - auroc(y, b, axis))
    assert (found["low"], found["high"]) == pytest.approx(expected, abs=0.007)


def test_copies_within_a_group_add_no_certainty():
    rng = np.random.default_rng(0)
    y, s = rng.normal(size=(2, 100))

    def width(copies, **options):
        table = {"y": y.repeat(copies), "s": s.repeat(copies), "g": np.arange(100).repeat(copies)}
        found = row(nullrow.audit(table, label="y", score="s", **options), "s", "spearman")
        return found["high"] - found["low"]

    assert width(16, group="g") == pytest.approx(width(1), rel=0.15)
    assert width(16) == pytest.approx(width(1) / 4, rel=0.15)


def test_above_a_fifth_undefined_there_is_no_interval():
    assert Estimate(0, np.r_[np.full(20, np.nan), np.ones(80)]).interval == (1, 1)
    assert Estimate(0, np.r_[np.full(21, np.nan), np.ones(79)]).interval is None


def test_one_group_gives_no_interval_and_no_win():
    report = nullrow.audit({"y": range(30), "s": range(30), "g": ["a"] * 30}, label="y", score="s", group="g")
    assert row(report, "s", "spearman")["low"] is None
    assert report["verdicts"][0]["verdict"] == "not_separated"


def test_equal_groups_widen_as_students_t_and_unequal_ones_more():
    equal = ResamplingUnits.of_groups(np.arange(100) % 10)
    assert equal.widening == pytest.approx(np.sqrt(10 / 9) * stats.t.ppf(0.975, 9) / stats.norm.ppf(0.975))
    assert ResamplingUnits.of_groups(np.minimum(np.arange(100) // 5, 9)).widening > 1.5 > equal.widening
    assert ResamplingUnits.of_items(10_000).widening == pytest.approx(1, abs=1e-3)


QUICK_RUNS = 120


@pytest.mark.parametrize("title", ["50 unequal groups, 4% positive", "50 positions, 4 mutations", "50 gene blocks"])
def test_intervals_cover_the_truth_and_no_information_rarely_wins(title):
    """The quick part of benchmarks/calibration.py. Its bounds are binomial, at one chance in 200 each."""
    [design] = [each for each in SIMULATIONS if each.title == title]
    covered = calibration.coverage(design, QUICK_RUNS, 200).rates
    assert min(covered.values()) * QUICK_RUNS >= stats.binom.ppf(0.005, QUICK_RUNS, 0.93)
    assert np.mean(list(covered.values())) < 0.985
    assert max(calibration.false_wins(design, QUICK_RUNS, 200).values()) * QUICK_RUNS <= stats.binom.ppf(
        0.995, QUICK_RUNS, 0.05
    )


def test_the_calibration_sees_groups_that_are_ignored(monkeypatch):
    monkeypatch.setattr(measuring, "_units", lambda part, **_: ResamplingUnits.of_items(len(part.items)))
    assert calibration.coverage(SIMULATIONS[1], 40, 100).rates["spearman"] < 0.75


def test_the_report_says_where_its_intervals_miss():
    rng = np.random.default_rng(0)
    mutants = [":".join(f"A{at}C" for at in sorted(rng.choice(200, 8, replace=False) + 1)) for _ in range(80)]
    table = {"y": rng.normal(size=80), "s": rng.normal(size=80), "mutant": mutants}
    report = nullrow.audit(table, label="y", score="s", mutant="mutant")
    assert "tend to be wide" in str(report) and "leave-one-out" in report.methods()
    assert [each["metrics"][0] for each in report["known_misses"]] == ["ndcg", "top_recall_exact", "spearman"]
    assert "smallest label" in report.to_markdown() and "smallest label" not in str(report)
    assert nullrow.audit(table, label="y", score="s", resamples=0)["known_misses"] == []
    assert "smallest label" in nullrow.audit(table, label="y", score="s", primary="ndcg").methods()
    assert "MSE's interval" in nullrow.audit(table, label="y", score="s", primary="mse").methods()


@pytest.mark.parametrize(("n_first", "expected"), [(0, "not_separated"), (10, "above_controls")])
def test_average_precision_wins_only_beyond_what_a_random_order_gets(n_first, expected):
    """A random order beats the constant on average precision, and the placebos are random orders."""
    y, s = np.arange(2000) < 80, np.random.default_rng(0).random(2000)
    s[:n_first] = 2
    report = nullrow.audit({"y": y, "s": s}, label="y", score="s", primary="average_precision")
    assert report["placebos"][0]["threshold"] > 1.3 * y.mean()
    assert (report["verdicts"][0]["verdict"], report["verdicts"][0]["tested"]) == (expected, True)


@pytest.mark.parametrize(
    ("prevalence", "hits", "picks", "expected"),
    [
        (0.15, 0, 5, "not_separated"),
        (0.6, 5, 5, "not_separated"),
        (0.3, 0, 20, "below_controls"),
        (0.3, 5, 5, "above_controls"),
    ],
)
def test_no_hits_or_no_misses_decide_only_where_luck_cannot_give_them(prevalence, hits, picks, expected):
    assert (stats.binomtest(hits, picks, prevalence).pvalue < 0.02) == (expected != "not_separated")
    y = np.random.default_rng(0).random(2000) < prevalence
    y[:60] = hits > 0
    report = nullrow.audit({"y": y, "s": -np.arange(2000)}, label="y", score="s", capacity=picks)
    assert report["verdicts"][0]["verdict"] == expected and "can have no width" in report.methods()


def test_four_units_separate_no_models():
    table = {"y": range(40), "a": range(40), "b": range(40, 0, -1), "g": np.arange(40) % 4}
    first, _ = nullrow.audit(table, label="y", score=["a", "b"], group="g")["ranking"]
    assert (first["separated_from_next"], first["rank_high"]) == (False, None)
