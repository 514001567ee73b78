"""The population `filled`, and verdicts that do not depend on the other models."""

import numpy as np
import pandas as pd
import pytest

import nullrow
from nullrow.stats.metrics import METRICS
from nullrow.stats.rankings import FilledRanking, Ranking, Sample
from nullrow.stats.samples import WeightedSample
from tests.helpers import mean_rank_spearman, one, row, value


def half_credit_auroc(y, s, blocks):
    compared = np.outer(y, 1 - y) * (blocks[:, None] == blocks)
    return (compared * (np.nan_to_num(np.sign(s[:, None] - s)) + 1) / 2).sum() / compared.sum()


@pytest.mark.parametrize("seed", range(6))
def test_every_resample_gives_unscored_items_the_mean_rank_and_half_of_each_pair(seed):
    rng, sign = np.random.default_rng(seed), (-1) ** seed
    y, s = rng.normal(size=(2, 80)).round(seed % 3)
    s[y + rng.normal(size=80) < -0.7] = np.nan
    positive, (strata, folds) = (y > 0) * 1.0, rng.integers([[3], [1 + (seed > 2)]], size=(2, 80))
    sample = Sample(np.arange(80, dtype=np.int32), y, positive, strata=strata)
    data = WeightedSample(sample, rng.poisson(1, (80, 4)).astype(np.float32))
    plain, in_folds = (
        FilledRanking.of(Ranking(sample, sign * s, lower_is_better=sign < 0, blocks=blocks), rng.random(80))
        for blocks in (None, folds)
    )
    for lane, weights in enumerate(data.weights.T.astype(int)):
        rows = np.repeat(np.arange(80), weights)
        assert METRICS["spearman"](data, plain)[lane] == pytest.approx(mean_rank_spearman(y[rows], s[rows]))
        for name, blocks in (("auroc", folds), ("auroc_within", 2 * strata + folds)):
            expected = half_credit_auroc(positive[rows], s[rows], blocks[rows])
            assert METRICS[name](data, in_folds)[lane] == pytest.approx(expected)


@pytest.mark.parametrize("is_coin", [False, True])
@pytest.mark.parametrize("is_binary", [False, True])
def test_a_random_score_that_skips_low_labels_is_at_chance_on_every_metric(is_coin, is_binary):
    rng = np.random.default_rng(0)
    y, scores = rng.normal(size=1000), rng.random((60, 1000))
    scores = scores.round() if is_coin else scores
    table = {
        f"{kind}{at}": np.where((y < -0.5) & (kind == "skips"), np.nan, each)
        for at, each in enumerate(scores)
        for kind in ("skips", "whole")
    }
    frames = [
        nullrow.audit(
            {"id": range(1000), "y": y > 0.5 if is_binary else y, **table},
            label="y",
            score=[f"skips{at}", f"whole{at}"],
            seed=at,
            resamples=0,
        ).to_frame()
        for at in range(60)
    ]
    rows = pd.concat(frames).query(
        "role == 'model' and metric != 'pearson' or role == 'model' and population == 'filled'"
    )
    values = rows.assign(kind=rows.scorer.str[:5]).groupby(["population", "kind", "metric"]).value.agg(["mean", "sem"])
    gap = values.loc["filled", "skips"] - values.loc["filled", "whole"]
    error = np.hypot(values.loc["filled", "skips"]["sem"], values.loc["filled", "whole"]["sem"])
    assert len(gap.dropna()) >= 4 and (gap["mean"].abs().fillna(0) <= 3.5 * error.fillna(0)).all()
    metric = "auroc" if is_binary else "spearman"
    assert values.loc["full", "skips", metric]["mean"] > values.loc["full", "whole", metric]["mean"] + 0.15


def test_mse_keeps_the_constants_prediction():
    report = nullrow.audit({"y": [1, 2, 3, 6], "s": [1, None, 4, 6]}, label="y", score="s", primary="mse")
    assert value(report, "s", "mse", "filled") == value(report, "s", "mse", "full") == (0 + 1 + 1 + 0) / 4


def models(seed=0, n=400):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=n)
    table = pd.DataFrame({"id": range(n), "y": y, "good": 0.4 * y + rng.normal(size=n), "g": np.arange(n) // 4})
    return table.assign(
        coin=np.where(y < -0.5, np.nan, rng.integers(2, size=n)), few=np.where(table.id < 12, y, np.nan)
    )


def test_skipping_the_best_items_does_not_take_a_good_models_verdict_away():
    table = models()
    report = nullrow.audit(table.assign(good=table.good.mask(table.y > 1.2)), label="y", score="good")
    assert row(report, "good", "spearman", "full")["low"] < 0 < row(report, "good", "spearman", "filled")["low"]
    assert report["verdicts"][0]["verdict"] == "above_controls"


def test_a_model_that_wins_only_on_the_few_items_that_it_scored_is_told_what_would_settle_it():
    table = models().assign(half=lambda t: t.y.mask(t.id >= 150), baseline=lambda t: t.y + t.good)
    [verdict] = nullrow.audit(table, label="y", score="half", control="baseline")["verdicts"]
    assert verdict["verdict"] == "not_separated"
    assert (
        "250 unscored items count as random guesses" in verdict["summary"] and "would settle it" in verdict["summary"]
    )


@pytest.mark.parametrize("options", [{}, {"group": "g"}, {"positive": ">0", "capacity": 30}])
def test_a_verdict_is_the_same_beside_any_other_models(options):
    table, names = models(), ["good", "coin", "few"]
    together = nullrow.audit(table, label="y", score=names, **options)
    assert row(together, "good", together["headline"]["metric"], "common")["n"] < 12
    for name in names:
        alone = nullrow.audit(table, label="y", score=name, **options)
        keys = ("verdict", "tested", "beyond_shortcuts")
        ours, theirs = (one(each["verdicts"], scorer=name) for each in (together, alone))
        assert [ours[key] for key in keys] == [theirs[key] for key in keys]
        assert ours["comparison"] | {"control": ""} == theirs["comparison"] | {"control": ""}
        for key in ("placebos", "shortcuts"):
            assert [each for each in together[key] if each["scorer"] == name] == alone[key]


def test_a_leaderboard_ranks_on_filled(cli, write, tmp_path):
    table = models()
    path, task = write("t.csv", table), tmp_path / "task"
    cli("build", path, "--label", "y", "--out", task)
    for name in ("good", "coin"):
        report = nullrow.score(task, path, score=name, out=tmp_path / "runs" / name)
    assert value(report, "coin", "spearman", "full") > 0.6
    [board] = cli("leaderboard", tmp_path / "runs", "--json").json["tables"]
    coin = one(board["rows"], scorer="coin")
    assert (board["population"], coin["rank"], coin["verdict"]) == ("filled", 2, "not_separated")
    assert coin["value"] == pytest.approx(mean_rank_spearman(table.y, table.coin))
