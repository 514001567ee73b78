"""Populations, verdicts, findings and subgroups, through `audit`."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

import nullrow
from nullrow import InputError
from tests.helpers import codes, one, row, value


def audit(y, s, **options):
    return nullrow.audit({"y": y, "s": s}, label="y", score="s", **options)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    y = (rng.random(600) < 0.3).astype(int)
    columns = {"y": y, "good": (2 * y + rng.normal(size=600)).round(1), "weak": 0.5 * y + rng.normal(size=600)}
    return pd.DataFrame({**columns, "g": rng.integers(60, size=600), "x": rng.integers(40, size=600)})


@pytest.mark.parametrize("step", [1, -1])
def test_a_tie_at_the_cut_is_shared_in_any_order(step):
    report = audit(([1, 1] + [0] * 8)[::step], [3] * 10, capacity=2)
    found = row(report, "s", "precision_at_capacity")
    assert (found["value"], found["details"]["hits_min"], found["details"]["hits_max"]) == (0.2, 0, 2)
    assert {"tie_at_cutoff", "constant_scores"} <= codes(report)
    assert report["task"]["primary_metric"] == "precision_at_capacity"


def test_scores_within_4e_9_of_one_stay_apart(cli, write):
    path = write("t.csv", "y,b,s\n1,0,0.999999996\n2,0,0.999999997\n3,1,0.999999998\n4,1,0.999999999\n")
    assert value(cli("audit", path, "--label", "y", "--score", "s", "--json").json, "s", "spearman") == 1
    assert value(cli("audit", path, "--label", "b", "--score", "s", "--json").json, "s", "auroc") == 1


def test_one_nan_is_one_unscored_item():
    report = audit(range(100), [np.nan, *range(1, 100)])
    assert (report["coverage"][0]["scored"], value(report, "s", "top_recall", "common")) == (99, 1)


def test_one_class_is_undefined_with_the_reason():
    for metric in ("auroc", "average_precision"):
        found = row(audit([0, 0, 0], [1, 2, 3]), "s", metric)
        assert (found["value"], found["undefined"]) == (None, "the labels hold one class only")


@pytest.mark.parametrize("options", [{"primary": "auroc"}, {"capacity": 2}])
def test_a_binary_metric_refuses_other_labels(options):
    with pytest.raises(InputError, match=r"row 1.*0\.2 is not 0 or 1.*--positive"):
        audit([0.2, 0.9, 1.0, 1.7], [1, 2, 3, 4], **options)


def test_positive_takes_a_threshold_or_a_class():
    assert value(audit([0.2, 0.9, 1.0, 1.7], [1, 3, 2, 4], positive=">=1"), "s", "auroc") == 0.75
    report = audit(["benign", "Pathogenic", "benign", None], [1, 3, 2, 4], positive="pathogenic")
    assert (value(report, "s", "auroc"), report["coverage"][0]["unlabelled"]) == (1, 1)


def test_negative_targets_give_an_ndcg_with_its_gain_named():
    found = row(audit([-2, -1, 0.5], [3, 2, 1]), "s", "ndcg")
    assert found["value"] == pytest.approx((1 / np.log2(3) + 2.5 / 2) / (2.5 + 1 / np.log2(3)))
    assert "smallest target" in found["details"]["gain"]


def test_a_reversed_ranking_is_flagged_and_flipped_only_on_request():
    report = audit(range(40), range(40, 0, -1))
    assert (value(report, "s", "spearman"), report["verdicts"][0]["verdict"]) == (-1, "below_controls")
    assert "reversed_direction" in codes(report) and "--lower-is-better" in report["verdicts"][0]["summary"]
    report = audit(range(40), range(40, 0, -1), lower_is_better="s")
    assert (value(report, "s", "spearman"), value(report, "s", "pearson")) == pytest.approx((1, 1))
    assert "reversed_direction" not in codes(report)


def test_unlabelled_and_unscored_are_counted_apart():
    [coverage] = audit([1, 2, None, 4, 5], [1, None, 3, 4, 5])["coverage"]
    assert (coverage["eligible"], coverage["scored"], coverage["unlabelled"]) == (4, 3, 1)


def test_the_three_populations(table):
    table.loc[:49, "good"], table.loc[30:99, "weak"] = np.nan, np.nan
    report = nullrow.audit(table, label="y", score=["good", "weak"])
    for population, rows in (("own", table[50:]), ("common", table[100:]), ("full", table.fillna(-99))):
        found = row(report, "good", "auroc", population)
        assert (found["value"], found["n"], found["n_positive"]) == pytest.approx(
            (roc_auc_score(rows.y, rows.good), len(rows), rows.y.sum())
        )
    assert report["headline"]["population"] == "common"
    assert {each["population"] for each in nullrow.audit(table[100:], label="y", score="good")["rows"]} == {"full"}


def test_unscored_items_get_the_constants_prediction_for_mse():
    report = audit([1, 2, 6], [1, 2, None], primary="mse")
    assert (value(report, "s", "mse", "common"), value(report, "s", "mse")) == (0, 3)
    assert not [each for each in audit([1, 2, 6], [1, 2, 3])["rows"] if each["metric"] == "mse"]


def test_abstaining_on_the_negatives_wins_nothing():
    rng = np.random.default_rng(1)
    y = rng.integers(2, size=500)
    report = audit(y, np.where((y == 0) & (rng.random(500) < 0.7), np.nan, rng.random(500)))
    assert row(report, "s", "auroc")["low"] > 0.75
    assert value(report, "missingness", "auroc") > 0.8
    assert report["verdicts"][0]["verdict"] == "not_separated"


def test_a_model_must_beat_the_users_own_control(table):
    def verdict(**options):
        return nullrow.audit(table, label="y", score="weak", **options)["verdicts"][0]

    assert verdict()["verdict"] == "above_controls"
    assert [verdict(control="good")[key] for key in ("verdict", "strongest_control")] == ["below_controls", "good"]


def test_a_small_lead_is_not_separated():
    rng = np.random.default_rng(4)
    report = audit(rng.integers(2, size=1000), rng.random(1000))
    lead = one(report["differences"], minuend="s", subtrahend="constant", metric="auroc")
    assert lead["low"] < 0 < abs(lead["value"]) < lead["high"]
    assert report["verdicts"][0]["verdict"] == "not_separated"


def test_for_mse_lower_is_better_and_the_difference_keeps_its_sign():
    y = np.arange(60.0)
    report = audit(y, y + 1, primary="mse")
    assert one(report["differences"], minuend="s", subtrahend="constant", metric="mse")["value"] == pytest.approx(
        1 - y.var()
    )
    assert report["verdicts"][0]["verdict"] == "above_controls"


@pytest.mark.parametrize("with_ids", [True, False])
def test_row_order_changes_no_number(table, with_ids):
    table = table.assign(weak=table.weak.round().mask(table.x < 3), g=table.g.mask(table.x == 7))
    table = table.assign(id=[f"v{at}" for at in range(600)]) if with_ids else table
    first, second = (
        nullrow.audit(rows, label="y", score=["good", "weak"], group="g", by="x")
        for rows in (table, table.sample(frac=1, random_state=0))
    )
    for key in ("rows", "differences", "verdicts", "ranking", *(["selections", "findings"] if with_ids else [])):
        assert first[key] == second[key]


def test_the_seed_moves_intervals_and_the_random_control_only(table):
    first, second = (nullrow.audit(table, label="y", score="good", seed=seed) for seed in (0, 1))
    assert value(first, "good", "auroc") == value(second, "good", "auroc")
    assert row(first, "good", "auroc")["low"] != row(second, "good", "auroc")["low"]
    assert value(first, "random", "auroc") != value(second, "random", "auroc")


def test_the_random_control_meets_its_stated_expectation():
    reports = [audit(np.arange(200.0) ** 2, range(200), seed=seed, resamples=0) for seed in range(150)]
    for metric in ("spearman", "ndcg", "top_recall"):
        values = [value(report, "random", metric) for report in reports]
        expectation = row(reports[0], "random", metric)["details"]["expectation"]
        assert abs(np.mean(values) - expectation) < 4 * np.std(values) / np.sqrt(len(values))


def test_bands_have_their_own_prevalence_and_controls(table):
    report = nullrow.audit(table, label="y", score="good", by="x:0,3,11,31")
    for name, low, high in (("x=0-2", 0, 2), ("x=3-10", 3, 10), ("x=11-30", 11, 30), ("x=31+", 31, 99)):
        band = table[table.x.between(low, high)]
        assert value(report, "good", "auroc", unit=name) == pytest.approx(roc_auc_score(band.y, band.good))
        assert value(report, "constant", "average_precision", unit=name) == pytest.approx(band.y.mean())
        assert one(report["units"], unit=name)["prevalence"] == pytest.approx(band.y.mean())


def test_simpsons_paradox_is_flagged():
    y, s = np.r_[np.arange(50), 100 + np.arange(50)], np.r_[-np.arange(50), 100 - np.arange(50)]
    report = nullrow.audit(
        {"y": y, "s": s, "lab": ["a"] * 50 + ["b"] * 50, "site": ["x"] * 100}, label="y", score="s", by=["lab", "site"]
    )
    assert (value(report, "s", "spearman"), value(report, "s", "spearman", unit="lab=a")) == pytest.approx(
        (spearmanr(y, s)[0], -1)
    )
    assert {"subgroup_reversal", "no_contrast"} <= codes(report)


def test_group_keys_are_joined_by_components(table):
    table = table.assign(exon=np.arange(600) // 2, gene=(np.arange(600) + 1) // 2 + np.arange(600) // 100)
    report = nullrow.audit(table, label="y", score="good", group=["exon", "gene"])
    assert report["units"][0]["resampling_units"] == 6
    assert "few_groups" in codes(report)


def test_hits_from_one_group_are_flagged(table):
    assert "concentrated_selection" not in codes(nullrow.audit(table, label="y", score="good", group="g"))
    table.loc[table.good > 2.5, "g"] = 99
    report = nullrow.audit(table, label="y", score="good", group="g")
    assert one(report["findings"], code="concentrated_selection")["group"] == "99"


def test_ranks_have_intervals(table):
    report = nullrow.audit(table.assign(twin=table.weak), label="y", score=["weak", "twin", "good"])
    found = [
        [each[key] for key in ("scorer", "rank", "rank_low", "rank_high", "separated_from_next")]
        for each in report["ranking"]
    ]
    assert found == [["good", 1, 1, 1, True], ["twin", 2, 2, 3, False], ["weak", 2, 2, 3, None]]


def constructed_reversal():
    """Constructed to the counts of a published MFASS comparison; these are not real scores."""
    y = np.zeros(8324)
    y[:315] = 1
    a, b = np.linspace(0.1, 0, 8324), np.linspace(0.1, 0, 8324)
    a[:315] = b[:315] = -1
    a[np.r_[0:65, 400:435]], b[np.r_[0:64, 400:436]] = np.linspace(2, 1, 100), np.linspace(2, 1, 100)
    a[np.r_[314, 8302:8324]] = b[np.r_[308:315, 8201:8324]] = np.nan
    return pd.DataFrame({"id": [f"v{at}" for at in range(8324)], "y": y, "A": a, "B": b})


def test_the_published_denominator_reversal_on_a_constructed_table():
    report = nullrow.audit(constructed_reversal(), label="y", score=["A", "B"], capacity=100, resamples=50)
    assert [(each["scored"], each["positives_scored"]) for each in report["coverage"]] == [(8301, 314), (8194, 308)]
    for population, recalls in (("own", [20.70, 20.78]), ("common", [21.10, 20.78])):
        assert [round(100 * value(report, name, "recall_at_capacity", population), 2) for name in "AB"] == recalls
        assert [value(report, name, "precision_at_capacity", population) for name in "AB"] == [0.65, 0.64]
    assert one(report["findings"], code="population_reversal", metric="recall_at_capacity")["scorers"] == ["A", "B"]
    for name in "AB":
        change = one(report["selection_changes"], from_scorer=name, to_scorer=name)
        assert (change["kept"], change["left"], change["entered"]) == (100, [], [])


def test_a_swap_of_one_selected_positive_is_detected():
    table = constructed_reversal()
    table.loc[[64, 70], "A"] = [-1, 0.9]
    table.loc[310, "A"] = 1.5  # B has no score here, so on the common population the next positive takes its place.
    report = nullrow.audit(table, label="y", score=["A", "B"], capacity=100, resamples=0)
    assert [value(report, "A", "precision_at_capacity", where) for where in ("own", "common")] == [0.65, 0.65]
    change = one(report["selection_changes"], from_scorer="A", to_scorer="A")
    assert (change["left"], change["entered"]) == (["v310"], ["v70"])
    assert "loses 1 (v310)" in " ".join(str(report).split())


def test_a_column_named_like_a_control_keeps_its_own_row(table):
    report = nullrow.audit(table.rename(columns={"good": "random"}), label="y", score="random")
    assert value(report, "random (given)", "auroc") > 0.9 > value(report, "random", "auroc")


def test_several_columns_follow_one_flag(cli, write, table):
    path = write("t.csv", table)
    for arguments in ([path, "--score", "good", "weak"], ["--score", "good", "weak", path], [path, "--score", "????"]):
        assert [each["scorer"] for each in cli("audit", *arguments, "--label", "y", "--json").json["verdicts"]] == [
            "good",
            "weak",
        ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--score", "god"], ["no column 'god'", "'good'"]),
        (["--score", "y"], ["as the label and as a score"]),
        (["--score", "good", "--primary", "aurok"], ["'auroc'"]),
        (["--score", "good", "--capacity", "0"], ["at least 1"]),
        (["--score", "good", "--resamples", "5"], ["too few"]),
        (["--score", "good", "--lower-is-better", "weak"], ["no scorer"]),
        (["--score", "good", "--by", "x:3,1"], ["rising edges"]),
        (["--score", "good", "--id", "g"], ["line", "Keep one row"]),
        (["--score", "empty"], ["no score for any"]),
    ],
)
def test_bad_requests(cli, write, table, tmp_path, arguments, words):
    cli(
        "audit", write("t.csv", table.assign(empty=np.nan)), "--label", "y", *arguments, "--out", tmp_path / "out"
    ).refused(*words)
    assert not (tmp_path / "out").exists()


def test_any_small_table_gives_strict_json_that_verifies(tmp_path):
    rng = np.random.default_rng(0)
    for trial in range(40):
        n = int(rng.integers(1, 25))
        y, a, b = rng.integers([[2 + 3 * (trial % 2)], [3], [9]], size=(3, n)).astype(float)
        y[1:][rng.random(n - 1) < 0.2], a[1:][rng.random(n - 1) < 0.4], b[1:][rng.random(n - 1) < 0.4] = [np.nan] * 3
        table = {"y": y, "a": a, "b": b, "g": rng.integers(4, size=n), "k": rng.integers(3, size=n)}
        report = nullrow.audit(table, label="y", score=["a", "b"], group="g", by="k", resamples=30)
        assert all((each["value"] is None) == bool(each["undefined"]) for each in report["rows"])
        assert report.to_json() and str(report) and report.to_latex() and report.methods()
        if trial < 8:
            report.save(tmp_path)
            assert nullrow.verify(tmp_path).failures == []


def test_a_control_with_gaps_is_not_beaten_by_them():
    rng = np.random.default_rng(0)
    y = rng.normal(size=1000)
    table = pd.DataFrame(
        {
            "y": y,
            "s": y + rng.normal(size=1000),
            "base": np.where(np.arange(1000) % 4, y + 0.6 * rng.normal(size=1000), np.nan),
        }
    )
    report, shared = nullrow.audit(table, label="y", score="s", control="base"), table.dropna()
    assert [value(report, name, "spearman", "common") for name in ("s", "base")] == pytest.approx(
        [spearmanr(shared.y, shared[name])[0] for name in ("s", "base")]
    )
    assert report["verdicts"][0]["verdict"] == "not_separated" and "base beats it" in report["verdicts"][0]["reason"]
    assert "750 of 1,000" in report.to_markdown()


def test_classes_that_count_as_negative_are_named_or_chosen():
    labels, scores = ["P", "LP", "VUS", "B", "B", "P"], [6, 5, 9, 2, 1, 4]
    assert "negative (B: 2, LP: 1, VUS: 1)" in audit(labels, scores, positive="P").methods()
    report = audit(labels, scores, positive="P,LP", negative="B")
    assert (value(report, "s", "auroc"), report["coverage"][0]["unlabelled"]) == (1, 1)
    assert value(audit([5, 7, 5, 7], [1, 0, 1, 0], positive=5), "s", "auroc") == 1


def test_top_recall_is_judged_on_its_exact_form():
    [verdict] = audit(range(300), range(300), primary="top_recall")["verdicts"]
    assert verdict["verdict"] == "above_controls" and "top_recall_exact" in verdict["reason"]


def test_two_groups_support_no_verdict():
    [verdict] = nullrow.audit({"y": range(90), "s": range(90), "g": [0, 1] * 45}, label="y", score="s", group="g")[
        "verdicts"
    ]
    assert (verdict["verdict"], verdict["tested"]) == ("not_separated", False)


def test_a_pattern_passes_over_text_and_the_labels_own_threshold(table):
    table = table.assign(text="ACD", cut=table.good > 1, split="train")[["good", "weak", "text", "cut", "split"]]
    report = nullrow.audit(table, label="good", score="*", resamples=0)
    assert [each["scorer"] for each in report["verdicts"]] == ["weak"]
    notes = " ".join(report["task"]["notes"])
    assert "cut is not taken" in notes and "see --split" in notes


@pytest.mark.parametrize(
    "options",
    [
        {"seed": None},
        {"resamples": None},
        {"score": np.ones(600)},
        {"label": ["y", "g"]},
        {"plan": {"rules": []}},
        {"molecule": "peptide"},
    ],
)
def test_wrong_python_types_are_input_errors(table, options):
    with pytest.raises(InputError):
        nullrow.audit(table, **{"label": "y", "score": "good"} | options)
