"""Verdicts on real labels: published models, and the quick part of benchmarks/verdicts.py."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import nullrow
from benchmarks import verdicts
from benchmarks.real_labels import PROTEINGYM, UNINFORMED, assay, brca1_table
from tests.helpers import codes, one, value


def n_wins(records, key="verdict"):
    return sum(each[key] == "above_controls" for each in records)


def at_most_five_percent(runs):
    return stats.binom.ppf(0.995, runs, 0.05)


@pytest.mark.parametrize("kind", [kind for kind in UNINFORMED if kind != "Group"])
def test_scorers_without_information_rarely_win_on_syua(shared, kind):
    found = verdicts.uninformed_verdicts(assay("SYUA", shared), "SYUA", kind, 60)
    assert len(found) == 60 and n_wins(found) <= at_most_five_percent(60)
    if kind == "Mutant letter":
        assert n_wins(found, "before") > at_most_five_percent(60)


@pytest.mark.parametrize("case", ["two positives", "five flags"])
def test_a_few_items_that_carry_the_statistic_rarely_win(shared, case):
    found = verdicts.rare_case_verdicts(shared, case, 100)
    assert n_wins(found) <= at_most_five_percent(100) and n_wins(found) < n_wins(found, "before")


@pytest.mark.parametrize("n_sites", [2, 3, 4])
def test_a_strong_scorer_wins_at_a_few_sites_and_position_alone_does_not(shared, n_sites):
    strong = verdicts.few_sites_verdicts(shared, n_sites, 0.1, 30)
    assert n_wins(strong) >= 24 and n_wins(strong, "before") == 0
    assert f"about these {n_sites} sites only" in strong[0]["summary"]
    assert n_wins(verdicts.few_sites_verdicts(shared, n_sites, "Position", 40)) <= at_most_five_percent(40)


def published(shared, name):
    tables = {}
    for model, folder, column in (("ESM-IF1", "ESM_IF1", "esmif1_ll"), ("TranceptEVE L", "TranceptEVE_L", "avg_score")):
        table = pd.read_csv(shared / f"data-extra/proteingym_scores/{folder}/{PROTEINGYM[name]}.csv.gz")
        table = table.dropna(subset="mutant").drop_duplicates("mutant")
        tables[model] = pd.DataFrame({"item_id": table.mutant, "score": table[column]})
    return nullrow.score(f"proteingym:{PROTEINGYM[name]}", tables, sources=shared / "data")


def test_strong_published_models_win_on_blat(shared):
    report = published(shared, "BLAT")
    assert n_wins(report["verdicts"]) == n_wins(report["verdicts"], "adjusted") == 2
    assert [each["p"] for each in report["placebos"]] == [1 / 400] * 2


def test_on_tcrg1_they_are_informative_beyond_the_number_of_mutations(shared):
    report = published(shared, "TCRG1")
    assert [each["beyond_shortcuts"] for each in report["verdicts"]] == [True, True]
    assert [each["value"] for each in report["shortcuts"]] == pytest.approx([0.670, 0.518], abs=5e-4)
    summary = one(report["verdicts"], scorer="TranceptEVE L")["summary"]
    assert summary.startswith("TranceptEVE L is not shown to beat counting mutations: Spearman 0.695 against")
    assert "clearly informative among items with the same number of mutations" in summary


def test_cadd_on_brca1_with_the_consequence_held(shared):
    table = brca1_table(shared)
    severity = {"Nonsense": 2, "Canonical splice": 2, "Missense": 1, "Splice region": 1}
    table = table[["func.class", "CADD.score", "consequence"]].assign(
        severity=table.consequence.map(severity).fillna(0)
    )
    report = nullrow.audit(
        table, label="func.class", positive="LOF", score=["CADD.score", "severity"], hold="consequence"
    )
    cadd, fixed = report["shortcuts"]
    assert [value(report, "CADD.score", "auroc"), cadd["value"], fixed["value"]] == pytest.approx(
        [0.804118, 0.735945, 0.5], abs=5e-7
    )
    assert round(cadd["column_alone"], 3) == 0.770
    assert [each["verdict"] for each in report["verdicts"]] == ["above_controls", "not_separated"]
    assert "explained_by_shortcut" in codes(report)


def test_a_coin_that_skips_amyloids_stops_is_at_chance_on_the_leaderboard(cli, tmp_path):
    ids = nullrow.run("amyloid", resamples=0).to_frame("items").item_id
    ids = ids[~ids.str.contains("*", regex=False)]
    coin = {"item_id": ids, "score": np.random.default_rng(0).integers(2, size=len(ids))}
    report = nullrow.score("amyloid", coin, resamples=0, out=tmp_path)
    assert value(report, "model", "spearman", "full") > 0.15
    found = one(cli("leaderboard", tmp_path, "--json").json["tables"][0]["rows"], role="model")
    assert abs(found["value"]) < 0.02 and found["verdict"] != "above_controls"
