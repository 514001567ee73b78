"""Shortcuts held fixed and `--where`, against pandas, scipy and counting pairs."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

import nullrow
from benchmarks import pair_items
from nullrow.stats.metrics import METRICS
from nullrow.stats.rankings import Ranking, Sample
from nullrow.stats.samples import WeightedSample
from tests.helpers import codes, one, random_sequence, row, scan_table, supervised_table, value
from tests.test_pairs import pair_count


def mean_spearman(table, by, score="s"):
    levels = [each for _, each in table.groupby(by) if len(each) > 2 and each.y.nunique() > 1]
    values = [spearmanr(each.y, each[score])[0] if each[score].nunique() > 1 else 0 for each in levels]
    return np.average(values, weights=list(map(len, levels)))


def genes(seed=0, n=1200):
    """`rate` knows only the gene. `good` knows the variant."""
    rng = np.random.default_rng(seed)
    gene = rng.integers(40, size=n)
    y = rng.random(n) < rng.beta(0.5, 0.5, 40)[gene]
    table = pd.DataFrame(
        {"id": range(n), "gene": [f"g{at}" for at in gene], "y": y * 1, "good": y + rng.normal(size=n)}
    )
    return table.assign(rate=table.groupby("gene").y.transform("mean"), plate=np.arange(n) % 3)


@pytest.mark.parametrize("seed", range(5))
def test_every_resample_is_the_mean_of_the_levels_spearman(seed):
    rng = np.random.default_rng(seed)
    level, (y, s) = np.repeat(np.arange(6), 15), rng.normal(size=(2, 90)).round(seed % 2)
    y[level == 1], s[level == 2] = 3, 7
    weights = rng.poisson(1, (90, 4)).astype(np.float32)
    sample = Sample(np.arange(90, dtype=np.int32), y)
    found = METRICS["spearman"](WeightedSample(sample, weights), Ranking(sample, s).within(level))
    table = pd.DataFrame({"y": y, "s": s, "level": level})
    expected = [mean_spearman(table.loc[table.index.repeat(each.astype(int))], "level") for each in weights.T]
    assert found == pytest.approx(expected, abs=1e-12)


def test_levels_that_allow_no_comparison_are_left_out_and_counted():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"lab": [*"a" * 30, *"b" * 20, *"c" * 10, "d", "d", None], "y": rng.normal(size=63)})
    table = table.assign(y=table.y.mask(table.lab == "c", 1), s=rng.normal(size=63))
    [found] = nullrow.audit(table, label="y", score="s", hold="lab")["shortcuts"]
    assert found["value"] == pytest.approx(mean_spearman(table, "lab"))
    assert (found["n"], found["left_out"], found["levels"], found["unit"]) == (50, 13, 4, "all")
    known = table.dropna()
    assert found["column_alone"] == pytest.approx(spearmanr(known.y, known.groupby("lab").y.transform("mean"))[0])


def test_a_group_is_always_reported_and_decides_only_when_held(cli, write):
    table = genes()
    arguments = ("audit", write("t.csv", table), "--label", "y", "--score", "rate", "good", "--group", "gene")
    report = cli(*arguments, "--json").json
    rate, good = (one(report["shortcuts"], scorer=name, column="gene", metric="auroc") for name in ("rate", "good"))
    assert good["value"] == pytest.approx(pair_count(table.y.to_numpy(), table.good.to_numpy(), table.gene.to_numpy()))
    assert (rate["value"], rate["column_alone"]) == pytest.approx((0.5, roc_auc_score(table.y, table.rate)))
    outcomes = [(each["verdict"], each["beyond_shortcuts"]) for each in report["verdicts"]]
    assert outcomes == [("above_controls", False), ("above_controls", True)]
    assert one(report["findings"], code="explained_by_shortcut")["scorer"] == "rate"
    assert "same gene" in report["verdicts"][0]["summary"] and "gene" not in report["verdicts"][1]["summary"]

    held = cli(*arguments, "--hold", "gene", "plate", "--json").json
    assert [each["verdict"] for each in held["verdicts"]] == ["not_separated", "above_controls"]
    assert "also informative among items with the same gene" in held["verdicts"][1]["summary"]
    assert held["rows"] == report["rows"] and {each["column"] for each in held["shortcuts"]} == {"gene", "plate"}


def test_each_of_several_group_columns_is_a_shortcut_and_a_number_there_is_a_name():
    table = genes().assign(exon=lambda t: t.gene.str[1:].astype(int) * 100 + t.id % 12)
    report = nullrow.audit(table, label="y", score="good", group=["gene", "exon"])
    assert [(each["column"], each["levels"]) for each in report["shortcuts"]] == [
        ("gene", 40),
        ("exon", table.exon.nunique()),
    ]


@pytest.mark.parametrize("option", ["hold", "group"])
def test_a_continuous_simpsons_paradox_is_explained(option):
    rng = np.random.default_rng(0)
    lab, inside = np.repeat(np.arange(12), 30), rng.normal(size=360)
    table = {"lab": lab, "y": 3 * lab + inside, "s": 3 * lab - inside + rng.normal(size=360)}
    report = nullrow.audit(table, label="y", score="s", **{option: "lab"})
    assert value(report, "s", "spearman") > 0.9 and report["shortcuts"][0]["high"] < -0.5
    assert "explained_by_shortcut" in codes(report) and report["verdicts"][0]["beyond_shortcuts"] is False


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("hold", ["size", "size:250,500,750"])
def test_in_bands_a_model_must_also_beat_the_number_itself(sign, hold):
    rng = np.random.default_rng(0)
    size, hidden = rng.uniform(0, 1000, 3000), rng.normal(size=3000)
    y = sign * size / 20 + hidden
    table = {"y": y, "size": size, "only_size": sign * size**2, "good": y + rng.normal(size=3000) / 2}
    report = nullrow.audit(table, label="y", score=["only_size", "good"], hold=hold)
    found = one(report["shortcuts"], scorer="only_size")
    assert found["low"] > 0 and found["column_within_bands"] == pytest.approx(sign * found["value"])
    assert [each["verdict"] for each in report["verdicts"]] == ["not_separated", "above_controls"]
    assert "size itself" in report["verdicts"][0]["summary"]


def test_length_and_the_number_of_mutations_are_reported_where_they_vary():
    rng = np.random.default_rng(0)
    sizes = rng.integers(20, 26, 300)
    table = pd.DataFrame({"seq": [random_sequence(rng, size) for size in sizes], "y": sizes + rng.normal(size=300)})
    report = nullrow.audit(table.assign(s=sizes), label="y", score="s", sequence="seq")
    assert one(report["findings"], code="explained_by_shortcut")["column"] == "length"

    table = scan_table(random_sequence(rng, 30), n=300).assign(s=lambda t: t.y + rng.normal(size=len(t)))
    options = {"label": "y", "score": "s", "mutant": "mutant", "sequence": "seq"}
    [found] = nullrow.audit(table, **options)["shortcuts"]
    assert (found["column"], found["value"]) == (
        "mutations",
        pytest.approx(mean_spearman(table, table.mutant.str.count(":"))),
    )
    singles = nullrow.audit(table, where="mutations=1", **options)
    assert singles["shortcuts"] == [] and singles["verdicts"][0]["beyond_shortcuts"] is None


def test_a_column_that_cannot_be_held_allows_no_win_and_says_why():
    table = genes().assign(same_as_label=lambda t: t.y.map({0: "benign", 1: "harmful"}))
    [verdict] = nullrow.audit(table, label="y", score="good", hold="same_as_label")["verdicts"]
    assert (verdict["verdict"], verdict["tested"], verdict["beyond_shortcuts"]) == ("not_separated", False, None)
    assert "no level holds both classes" in verdict["summary"]


def test_holding_a_column_of_one_value_claims_nothing():
    report = nullrow.audit(genes().assign(gene="BRCA1"), label="y", score="good", hold="gene")
    assert (report["verdicts"][0]["verdict"], report["verdicts"][0]["beyond_shortcuts"]) == ("above_controls", None)
    assert report["shortcuts"] == [] and "tests nothing" in one(report["findings"], code="no_contrast")["message"]


def test_two_mixed_groups_give_no_interval_within_groups():
    y = np.r_[np.tile([0, 1], 10), np.repeat(np.arange(18) % 2, 10)]
    report = nullrow.audit({"y": y, "s": y, "g": np.arange(200) // 10}, label="y", score="s", group="g")
    assert (report["shortcuts"][0]["value"], report["shortcuts"][0]["low"]) == (1, None)
    assert report["verdicts"][0]["beyond_shortcuts"] is None and "explained_by_shortcut" not in codes(report)


def test_a_task_keeps_its_hold_through_a_report_verify_and_a_leaderboard(cli, write, tmp_path):
    path, task = write("t.csv", genes()), tmp_path / "task"
    assert cli("build", path, "--label", "y", "--group", "gene", "--hold", "gene", "--out", task).status == 0
    for name in ("rate", "good"):
        assert cli("score", task, path, "--score", name, "--out", tmp_path / "runs" / name).status == 0
        assert nullrow.verify(tmp_path / "runs" / name).failures == []
    [table] = cli("leaderboard", tmp_path / "runs", "--json").json["tables"]
    assert table["hold"] == ["gene"]
    assert [one(table["rows"], scorer=name)["verdict"] for name in ("rate", "good")] == [
        "not_separated",
        "above_controls",
    ]
    cli("build", path, "--label", "y", "--hold", "gen", "--out", tmp_path / "other").refused("'gen'", "gene")
    cli("score", task, path, "--score", "good", "--hold", "plate").refused("no column 'plate'")


def test_gene_pairs_hold_position_by_the_same_mechanism(write, tmp_path):
    items, scores = pair_items.operons(1500, 1)
    write("data/operon_expr/items.parquet", items.to_parquet())
    options = {"sources": tmp_path / "data", "views": "primary,strict", "resamples": 100}
    report = nullrow.score("pairctrl:operon_expr", scores, **options)
    for view in ("primary", "strict"):
        held, within = (
            one(report["shortcuts"], view=view),
            one(report["rows"], scorer="model", metric="auroc_within", view=view),
        )
        assert [held[key] for key in ("column", "value", "low")] == ["position", within["value"], within["low"]]
    assert report["placebos"] == [] and report["verdicts"][0]["beyond_shortcuts"]
    same_strand = nullrow.score("pairctrl:operon_expr", scores, where="same_strand=true", **options)
    kept = items.same_strand
    found = one(same_strand["rows"], scorer="model", metric="auroc", view="primary")
    assert found["value"] == pytest.approx(roc_auc_score(items.label[kept], scores.score[kept]))


def test_where_gives_the_report_of_just_those_rows(cli, write):
    table, options = genes(), ("--label", "y", "--score", "good", "--group", "gene", "--json")
    chosen = cli("audit", write("t.csv", table), *options, "--where", "plate=0", "--where", "Plate = 2.0").json
    cut = cli("audit", write("cut.csv", table[table.plate != 1]), *options).json
    assert [chosen[key] for key in ("rows", "placebos", "verdicts")] == [
        cut[key] for key in ("rows", "placebos", "verdicts")
    ]
    both = nullrow.audit(table, label="y", score="good", where={"plate": [0, 2], "gene": "g3"})
    assert row(both, "good", "auroc")["n"] == ((table.plate != 1) & (table.gene == "g3")).sum()
    assert (
        "only plate=0 or 2 and gene=g3" in str(both) and "gene=g3" in both.methods() and "gene=g3" in both.to_markdown()
    )


def test_where_keeps_the_training_rows():
    table = supervised_table().assign(half=lambda t: t.index // 120)
    options = {"label": "y", "score": "hidden", "sequence": "seq", "split": "split", "resamples": 0}
    whole, half = nullrow.audit(table, by="half", **options), nullrow.audit(table, where="half=1", **options)
    assert value(half, "composition", "spearman") == value(whole, "composition", "spearman", unit="half=1")


@pytest.mark.parametrize(
    ("conditions", "words"),
    [
        (["gene"], ["mutations=1"]),
        (["plate>=1"], ["a column and a value"]),
        (["gen=g1"], ["'gen'", "gene"]),
        (["gene=g1", "gene=G2"], ["No test item has gene=G2", "g2"]),
        (["gene=g1,g2"], ["repeat --where"]),
        (["id=0", "plate=1"], ["at once"]),
    ],
)
def test_a_condition_that_cannot_be_meant_is_refused(cli, write, conditions, words):
    flags = [part for condition in conditions for part in ("--where", condition)]
    cli("audit", write("t.csv", genes()), "--label", "y", "--score", "good", *flags).refused(*words)


def test_where_on_a_suite_leaves_out_the_assays_without_such_items(data, tmp_path):
    names = ["TCRG1_MOUSE_Tsuboyama_2023_1E0L", "NPC1_HUMAN_Erwood_2022_RPE1"]
    tables = [pd.read_csv(data / f"proteingym/{name}.csv").assign(DMS_id=name) for name in names]
    scores = pd.concat(tables).rename(columns={"DMS_score": "score"})
    report = nullrow.score(f"proteingym:{','.join(names)}", scores, sources=data, where="mutations=2", out=tmp_path)
    assert report["coverage"][0]["eligible"] == scores.mutant.str.contains(":").sum()
    assert [each["name"] for each in report["not_run"]] == names[1:] and report["unknown_ids"] == []
    assert nullrow.verify(tmp_path).failures == []


def test_tasks_that_judge_each_item_take_where_and_refuse_hold(cli):
    items = nullrow.run("motif", "profile", views="all", resamples=0).to_frame("items")
    name = items.item_id[0].rpartition(":")[0]
    report = nullrow.run("motif", "profile", views="all", resamples=0, where={"item_id": name})
    assert report["coverage"][0]["eligible"] == items.item_id.str.startswith(f"{name}:").sum() < len(items)
    cli("run", "motif", "--hold", "family").refused("--hold")
