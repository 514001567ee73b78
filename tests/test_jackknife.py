"""Intervals for libraries of variants: many mutations, fixed sites, and odd rows."""

import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import nullrow
from nullrow.analysis.results import analyse
from nullrow.core.suite import Suite
from nullrow.stats import jackknife, resampling
from nullrow.stats.jackknife import JackknifeDraws
from nullrow.stats.resampling import NO_UNIT, ResamplingUnits
from tests.conftest import ROOT
from tests.helpers import codes, one, row


def library(seed=0, n=1500, n_positions=60, k=4, shared=1.0):
    """Labels and two scores, each a sum of position effects and noise; and which positions each variant has."""
    rng = np.random.default_rng(seed)
    holds = rng.random((n, n_positions)).argsort(axis=1) < k
    columns = {name: shared * holds @ rng.normal(size=n_positions) / k**0.5 + rng.normal(size=n) for name in "yab"}
    mutants = [":".join(f"A{at + 1}{rng.choice(list('CDEFGHIK'))}" for at in np.flatnonzero(each)) for each in holds]
    return pd.DataFrame(columns | {"mutant": mutants, "id": range(n)}), holds


def audit(table, **options):
    return nullrow.audit(table, label="y", score=["a", "b"], mutant="mutant", **options)


def test_the_lanes_leave_out_each_unit_but_one_that_all_items_hold():
    units = ResamplingUnits.of_groups(np.array([[0, 1, 2, 3], [0, 2, 4, NO_UNIT], [0, 3, 4, 1]]))
    lanes = JackknifeDraws(units, n_resamples=20, seed=0).weights(slice(0, 4))
    assert lanes.T.tolist() == [[0, 1, 0], [0, 0, 1], [0, 1, 0], [1, 0, 0]]


def test_the_width_is_that_of_a_jackknife_by_brute_force():
    table, holds = library()

    def lead(rows):
        return stats.spearmanr(table.y[rows], table.a[rows])[0] - stats.spearmanr(table.y[rows], table.b[rows])[0]

    n, n_positions = holds.shape
    by_position = (n_positions - 1) * np.var([lead(~column) for column in holds.T])
    by_item = (n - 1) * np.var([lead(np.arange(n) != at) for at in range(n)])
    times_counted = (holds @ (1 / (1 - holds.mean(axis=0)))).mean()
    variance = by_position - (times_counted - 1) * by_item
    expected = 2 * stats.t.ppf(0.975, (n_positions - 1) * (variance / by_position) ** 2) * np.sqrt(variance)
    found = one(audit(table, resamples=4000)["differences"], minuend="a", subtrahend="b", metric="spearman")
    assert found["high"] - found["low"] == pytest.approx(expected, rel=0.06)


def test_without_position_effects_the_width_is_near_that_of_independent_items():
    widths = [row(audit(library(seed, shared=0)[0], resamples=300), "a", "spearman") for seed in range(9)]
    assert np.median([each["high"] - each["low"] for each in widths]) == pytest.approx(3.92 / 1500**0.5, rel=0.3)


def test_row_order_cores_and_blocks(monkeypatch):
    table = library(n=300)[0]
    before = audit(table)
    monkeypatch.setattr(resampling, "usable_cores", lambda: 1)
    monkeypatch.setattr(resampling, "_CACHED_WEIGHTS", 1)
    assert audit(table.sample(frac=1, random_state=0))["rows"] == before["rows"]
    monkeypatch.setattr(jackknife, "_MOST_DELETIONS", 30)
    blocked, plain = (row(each, "a", "spearman") for each in (audit(table), before))
    assert blocked["high"] - blocked["low"] == pytest.approx(plain["high"] - plain["low"], rel=0.4)


def test_equal_scores_do_not_differ_and_a_metric_that_rests_on_one_position_has_no_interval():
    table, holds = library(n=300)
    same = one(audit(table.assign(b=2 * table.a))["differences"], minuend="a", subtrahend="b", metric="spearman")
    assert (same["low"], same["high"]) == (0, 0)
    report = audit(table.assign(y=holds[:, 0]))
    assert row(report, "a", "auroc")["low"] is None and not report["verdicts"][0]["tested"]


def test_a_mean_over_parts_is_corrected_too():
    [study] = audit(library(shared=0.3)[0])._studies
    parts = [replace(study.parts[0], name=name) for name in "pqrs"]
    results = analyse([replace(study, parts=parts, suite=Suite("mean", {name: [] for name in "pqrs"}))])
    mean, *each = (row(results, "a", "spearman", unit=unit) for unit in ("all", *"pqrs"))
    assert mean["high"] - mean["low"] == pytest.approx(np.mean([x["high"] - x["low"] for x in each]) / 2, rel=0.15)


def test_a_report_from_before_the_jackknife_verifies_by_its_own_rule(tmp_path):
    zipfile.ZipFile(ROOT / "tests/stored/damped_1.zip").extractall(tmp_path)
    report = nullrow.Report.load(tmp_path)
    assert report["units"][0]["damping"] < 1 and "several times too wide" in str(report)
    assert nullrow.verify(tmp_path).failures == []


def test_a_difference_stays_in_its_range_and_few_items_count_as_few():
    report = audit(library(n=8, n_positions=200, k=8)[0])
    ends = [each[end] for each in report["differences"] for end in ("low", "high") if each["metric"] == "spearman"]
    assert max(map(abs, ends)) == 2 and "few_groups" in codes(report)


def singles(n_positions=30):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"mutant": [f"A{at}{new}" for at in range(2, n_positions + 2) for new in "CDEFGHIKLM"]})
    table["y"] = rng.normal(size=len(table))
    return table.assign(a=table.y + rng.normal(size=len(table)), b=rng.normal(size=len(table)))


@pytest.mark.parametrize("extra", ["WT", "A2C:A3C", ":".join(f"A{at}C" for at in range(2, 14))])
def test_one_odd_row_does_not_void_a_verdict(extra):
    report = audit(pd.concat([singles(), pd.DataFrame([{"mutant": extra, "y": 0.1, "a": 0.2, "b": 0}])]))
    assert row(report, "mutation_count", "spearman")["details"]["undefined_resamples"] > 200
    assert [each["verdict"] for each in report["verdicts"]] == ["above_controls", "not_separated"]


def test_a_background_mutation_is_no_unit():
    table = singles()
    plain, on_background = (audit(each) for each in (table, table.assign(mutant="M1C:" + table.mutant)))
    assert on_background["units"][0]["resampling_units"] == 30
    ours, theirs = (row(each, "a", "spearman") for each in (on_background, plain))
    assert (ours["low"], ours["high"]) == pytest.approx((theirs["low"], theirs["high"]), abs=0.02)


def test_a_library_at_fixed_sites_resamples_its_substitutions():
    """Scorers with random residue effects, on labels with their own."""
    rng, letters, clear = np.random.default_rng(0), np.array(list("CDEFGHIKLMNPQRSTVWY")), []
    chosen = np.unique(rng.integers(19, size=(800, 4)), axis=0)
    mutants = [":".join(f"A{at + 1}{new}" for at, new in enumerate(each)) for each in letters[chosen]]
    for seed in range(60):
        effects = {name: rng.normal(size=(4, 19))[range(4), chosen].sum(1) for name in "yab"}
        report = audit({"mutant": mutants, **effects}, seed=seed, resamples=200)
        clear += [(found := row(report, name, "spearman"))["low"] > 0 or found["high"] < 0 for name in "ab"]
    assert report["study"]["protocol"]["resampling_unit"] == "substitution"
    assert 0 < sum(clear) <= stats.binom.ppf(0.995, len(clear), 0.05)
