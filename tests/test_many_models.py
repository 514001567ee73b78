"""Intervals adjusted for the number of models, and intervals between the proteins of a suite."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import nullrow
from nullrow.analysis.results import analyse
from nullrow.core.study import Part
from nullrow.core.suite import Suite
from nullrow.stats.between_parts import PartResamples
from nullrow.stats.bootstrap import Estimate, simultaneous_intervals
from tests.helpers import codes, one


def test_independent_estimates_get_sidaks_width_and_copies_their_own():
    replicates = np.random.default_rng(0).normal(size=(20, 20_000))
    independent = simultaneous_intervals([Estimate(0, (at + 1) * each) for at, each in enumerate(replicates)])
    expected = stats.norm.ppf((1 + 0.95 ** (1 / 20)) / 2)
    assert [each.high / (at + 1) for at, each in enumerate(independent)] == pytest.approx([expected] * 20, rel=0.02)
    copies = simultaneous_intervals(
        [Estimate(0, replicates[0])] * 20 + [Estimate(undefined="why"), Estimate.fixed(1, 20_000)]
    )
    assert copies[0] == pytest.approx((-1.96, 1.96), abs=0.05) and copies[-2:] == [None, (1, 1)]


def test_the_adjustment_takes_lucky_wins_away_and_each_line_says_so():
    rng = np.random.default_rng(3)
    y = rng.normal(size=300)
    table = {"y": y, "real": y + rng.normal(size=300), **{f"noise{at}": rng.normal(size=300) for at in range(60)}}
    report = nullrow.audit(table, label="y", score=list(table)[1:], primary="spearman", resamples=300)
    winners = [each for each in report["verdicts"] if each["verdict"] == "above_controls"]
    assert len(winners) > 1 and [each["scorer"] for each in winners if each["adjusted"] == "above_controls"] == ["real"]
    assert "among 61 models this could be luck" in winners[1]["summary"] and "unadjusted only" in str(report)
    differences = report.to_frame("differences").dropna(subset="low")
    assert ((differences.adjusted_low <= differences.low) & (differences.high <= differences.adjusted_high)).all()
    first, *others = report["ranking"]
    assert (first["rank_high"], first["separated_from_next"]) == (1, True)
    assert not any(each["separated_from_next"] for each in others) and others[30]["rank_low"] == 2


def test_one_model_needs_no_adjustment():
    report = nullrow.audit({"y": np.arange(50) % 7, "s": np.arange(50) % 11}, label="y", score="s")
    assert all(
        (each["adjusted_low"], each["adjusted_high"]) == (each["low"], each["high"]) for each in report["differences"]
    )
    assert "adjust" not in report.methods()


def suite(leads):
    """Two models on one assay for each lead. `a` is better than `b` where the lead is positive."""
    rng, parts = np.random.default_rng(0), []
    for at, lead in enumerate(leads):
        y = rng.normal(size=2000)
        table = {"y": y, "a": (1 + lead) * y + rng.normal(size=2000), "b": y + rng.normal(size=2000)}
        [study] = nullrow.audit(table, label="y", score=["a", "b"], resamples=0)._studies
        parts.append(Part(f"assay{at}", study.parts[0].items, study.parts[0].scorers))
    rule = Suite("mean", {part.name: ["type", f"protein of {part.name}"] for part in parts})
    settings = replace(study.settings, metrics=["spearman"], n_resamples=2000)
    return analyse([replace(study, parts=parts, suite=rule, settings=settings)])


@pytest.mark.parametrize(
    ("leads", "is_separated"), [([2, 2, -0.3, -0.2, 0, 0.1, -0.1, 1], False), ([0.4, 0.5, 0.6, 0.3] * 2, True)]
)
def test_models_are_separated_on_a_suite_only_if_the_proteins_agree(leads, is_separated):
    results = suite(leads)
    mean, *by_part = [each for each in results["differences"] if each["subtrahend"] == "b"]
    expected = stats.ttest_1samp([each["value"] for each in by_part], 0).confidence_interval()
    width = expected.high - expected.low
    assert (mean["between_parts_low"], mean["between_parts_high"]) == pytest.approx(expected, abs=0.08 * width)
    assert mean["low"] > 0 and mean["separated"] == results["ranking"][0]["separated_from_next"] == is_separated
    assert "mean over 8 data sets" in results["verdicts"][0]["summary"]
    assert "agree well enough" in results["verdicts"][0]["summary"]


def test_few_proteins_give_no_such_interval_and_the_verdict_says_so():
    results = suite([1, 1, 1])
    mean = one(results["differences"], subtrahend="b", unit="all")
    assert (mean["between_parts_low"], mean["separated"]) == (None, True)
    assert "too few for a claim about others" in results["verdicts"][0]["summary"]


def test_the_standard_errors_between_proteins_are_proteingyms(data):
    folder = data / "proteingym"
    values = pd.read_csv(folder / "published/DMS_substitutions_Spearman_DMS_level.csv", index_col="DMS ID")
    summary = pd.read_csv(
        folder / "published/Summary_performance_DMS_substitutions_Spearman.csv", index_col="Model_name"
    )
    about = pd.read_csv(folder / "DMS_substitutions.csv", index_col="DMS_id").loc[values.index]
    strata = dict(zip(about.index, about[["coarse_selection_type", "UniProt_ID"]].to_numpy().tolist(), strict=True))
    weights = Suite("", strata).weights(list(strata))
    resamples = PartResamples.of(list(strata.values()), weights, n_resamples=10_000, seed=0)
    models = [name for name in summary.index if name in values and values[name].notna().all()]
    best = resamples.estimate(values[models[0]].to_numpy())
    spreads = {name: np.std((resamples.estimate(values[name].to_numpy()) - best).replicates) for name in models}
    # The intervals also carry Student's factor, which is no part of a standard error.
    assert 1 < resamples.widening < 1.02
    errors = {name: spread / resamples.widening for name, spread in spreads.items()}
    assert [round(errors[name], 3) for name in ("ESM2 (650M)", "ESM2 (8M)", "VenusREM")] == [0.012, 0.015, 0.005]
    assert len(errors) > 90
    assert list(errors.values()) == pytest.approx(summary.Bootstrap_standard_error_Spearman[models].tolist(), abs=0.001)


def test_a_reversal_in_a_subgroup_is_a_finding_only_beyond_noise():
    rng, raised, reversed_signs = np.random.default_rng(0), 0, 0
    for seed in range(30):
        table = {"y": rng.normal(size=200), "s": rng.normal(size=200), "lab": np.arange(200) % 3}
        report = nullrow.audit(table, label="y", score="s", by="lab", seed=seed, resamples=200)
        values = [each["value"] for each in report["rows"] if (each["scorer"], each["metric"]) == ("s", "spearman")]
        raised, reversed_signs = (
            raised + ("subgroup_reversal" in codes(report)),
            reversed_signs + (min(values) < 0 < max(values)),
        )
    assert reversed_signs > 15 and raised <= 2
