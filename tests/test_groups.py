"""Which items count as relatives: keys across columns, names that look missing, and slips of spelling."""

import unicodedata

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.cluster.hierarchy import DisjointSet

import nullrow
from nullrow.tasks.opening import open_task
from tests.conftest import CASES
from tests.helpers import codes, notes, one

PAIRS = pd.read_csv(CASES / "group-keys-across-columns/pairs.csv")


def audit(table, **options):
    return nullrow.audit(table, **{"label": "y", "score": "m", "resamples": 0} | options)


def n_groups(report):
    return one(report["units"], unit="all")["resampling_units"]


@pytest.mark.parametrize("columns", [("protein_a", "protein_b"), ("bait", "prey"), ("first", "partner")])
def test_a_key_is_the_same_in_either_column(columns):
    table = PAIRS.rename(columns=dict(zip(("protein_a", "protein_b"), columns, strict=True)))
    assert n_groups(audit(table, group=columns)) == 30
    report = audit(table, group=columns, split="split")
    assert report["closeness"][0]["shared_group"] == one(report["findings"], code="leakage")["leaked"] == 30
    assert "--group-keys separate" in notes(report)
    assert n_groups(audit(table, group=columns, group_keys="separate")) == 60


def test_counters_are_joined_only_by_their_headers_or_on_request():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"plate": range(40), "row": np.roll(range(40), 1), "y": rng.random(40), "m": rng.random(40)})
    apart = audit(table, group=["plate", "row"])
    assert n_groups(apart) == 40 and "unlike things" in notes(apart) and "--group-keys shared" in notes(apart)
    assert n_groups(audit(table, group=["plate", "row"], group_keys="shared")) == 1
    for names in (["gene1", "gene2"], ["bait_id", "prey_id"], ["GeneA", "GeneB"]):
        assert n_groups(audit(table.rename(columns={"plate": names[0], "row": names[1]}), group=names)) == 1


@pytest.mark.parametrize("seed", range(5))
def test_groups_are_the_components_of_the_graph_of_keys(seed):
    rng = np.random.default_rng(seed)
    ends, plates = rng.integers(150, size=(60, 2)), rng.integers(200, size=60)
    table = pd.DataFrame({"bait": ends[:, 0], "prey": ends[:, 1], "plate": plates, "y": range(60), "m": range(60)})
    graph = DisjointSet([*range(150), *(f"plate {each}" for each in plates)])
    for (bait, prey), plate in zip(ends.tolist(), plates, strict=True):
        graph.merge(bait, prey), graph.merge(bait, f"plate {plate}")
    expected = pd.Series([graph[bait] for bait in ends[:, 0].tolist()]).factorize()[0]
    found = audit(table, group=["bait", "prey", "plate"]).to_frame("items").groups.str[0].factorize()[0]
    assert found.tolist() == expected.tolist()


@pytest.mark.parametrize("spelling", [str, str.lower])
def test_build_keeps_a_protein_on_one_side(cli, write, tmp_path, spelling):
    table = pd.read_csv(CASES / "group-keys-across-columns-build/pairs_build.csv")
    table["protein_b"] = table.protein_b.map(spelling)
    options = "--label y --sequence sequence --group protein_a --group protein_b --out"
    assert cli("build", write("pairs.csv", table), *options.split(), tmp_path / "task").status == 0
    rows = open_task(tmp_path / "task").load("default").to_pandas().melt("split", ["protein_a", "protein_b"])
    assert rows.split.nunique() == 3 and rows.split.groupby(rows.value.str.lower()).nunique().max() == 1
    assert "leakage" not in codes(nullrow.run(tmp_path / "task", resamples=0))


def test_build_says_when_a_given_split_leaks_or_none_is_made(cli, write, tmp_path):
    build = ["build", write("pairs.csv", PAIRS), *["--label", "y", "--group", "protein_a", "--group", "protein_b"]]
    assert "30 of 30 test items share a group" in cli(*build, "--split", "split", "--out", tmp_path / "given").out
    assert "No split was made" in cli(*build, "--out", tmp_path / "none").out


def test_a_segment_called_na_is_a_group_and_a_subgroup():
    report = audit(CASES / "group-named-NA/flu.csv", group="segment", by="segment")
    assert n_groups(report) == len(report["units"]) - 1 == 6 and one(report["units"], unit="segment=NA")
    assert "'NA' in segment, which was read as a group's name" in notes(report)
    leaking = audit(CASES / "group-named-NA/flu_leak.csv", group="segment", split="split")
    assert one(leaking["findings"], code="leakage")["leaked"] == 4


@pytest.mark.parametrize(("names", "mark"), [("ab", ""), ("ab", "#N/A"), ("ab", "nan"), ("12", "NA")])
def test_a_missing_group_joins_nothing_and_is_a_missing_subgroup(write, names, mark):
    table = pd.DataFrame({"g": [*names * 3, *[mark] * 4], "y": range(10), "m": range(10)})
    report = audit(write("t.csv", table), group="g", by="g")
    assert n_groups(report) == 2 + 4 and one(report["units"], unit="g=missing")["n"] == 4


def test_unicode_forms_are_one_name():
    composed, decomposed = (unicodedata.normalize(form, "protéase") for form in ("NFC", "NFD"))
    table = {
        "g": [composed, decomposed, "b", "b"],
        "y": [1, 2, 3, 4],
        "m": [1, 2, 4, 3],
        "split": ["train", "test"] * 2,
    }
    report = audit(table, group="g", by="g")
    assert n_groups(report) == len(report["units"]) - 1 == 2 and "similar_names" not in codes(report)
    assert audit(table, group="g", split="split")["closeness"][0]["shared_group"] == 2
    assert one(audit(table, where=f"g={decomposed}")["units"], unit="all")["n"] == 2


@pytest.mark.parametrize("slip", ["fam1", "Fam 1", "FAM1"])
def test_a_slip_of_spelling_is_named_and_hides_no_leak(slip, tmp_path):
    table = {"g": ["Fam1", "Fam2", slip, "Fam3"], "y": [1, 2, 3, 4], "m": [1, 2, 4, 3]}
    report = audit(table | {"split": ["train", "train", "test", "test"]}, group="g", split="split", out=tmp_path)
    assert one(report["findings"], code="leakage")["leaked"] == 1
    assert one(report["findings"], code="similar_names")["names"] == [sorted(["Fam1", slip])]
    assert nullrow.verify(tmp_path).failures == [] and n_groups(audit(table, group="g")) == 4


def test_a_pair_and_its_reverse_with_opposite_labels_are_named():
    assert "conflicting_labels" not in codes(audit(PAIRS, group=["protein_a", "protein_b"]))
    table = PAIRS.assign(y=PAIRS.y.mask(PAIRS.id == "t1", 0))
    found = one(audit(table, group=["protein_a", "protein_b"])["findings"], code="conflicting_labels")
    assert found["ids"] == [["p1", "t1"]] and "p1 and t1" in found["message"]


def test_a_split_of_variants_says_how_many_positions_were_trained_on(cli, tmp_path):
    case = CASES / "position-split-unreported"
    options = ["--label", "y", "--mutant", "mutant", "--wild-type", case / "wt.fa", "--test-share", 0.3]
    cli("build", case / "k2.csv", *options, "--out", tmp_path)
    rows = open_task(tmp_path).load("default").to_pandas()
    tested, trained = (set(rows.mutant[rows.split == side].str.findall(r"\d+").sum()) for side in ("test", "train"))
    assert (len(tested & trained), len(tested)) == (13, 14)
    assert "13 of 14 test positions are mutated in training too" in " ".join(cli("run", tmp_path).out.split())


@pytest.mark.parametrize(
    ("grouped", "stated", "unit"), [(True, {}, "group"), (False, {"resampling_unit": "gene"}, "item")]
)
def test_a_task_written_by_hand_says_what_was_resampled(write, tmp_path, grouped, stated, unit):
    spec = {"format": 1, "name": "mine", "version": "1", "kind": "table", "primary_metric": "auroc"}
    write("task/task.yaml", yaml.safe_dump(spec | {"configs": {"default": stated}}))
    rows = pd.DataFrame({"item_id": PAIRS.id, "label": PAIRS.y} | ({"group": PAIRS.index // 6} if grouped else {}))
    write("task/data/default/test.parquet", rows.to_parquet())
    report = nullrow.score(tmp_path / "task", PAIRS, score="m", resamples=100)
    assert f"resamples by {unit} " in report.methods() and n_groups(report) == (10 if grouped else 60)
    assert report["headline"]["metric"] == "auroc"
