"""Leaderboards from stored per-item scores."""

import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
import yaml
from huggingface_hub import parse_eval_result_entries

import nullrow
from benchmarks import pair_items
from nullrow.api.build import build
from nullrow.report import receipt
from tests.conftest import ROOT
from tests.helpers import mean_rank_spearman, one, scan_table

WILD_TYPE = "MKTAYIAKQRQISFVKSHFSRQLEERLGLIEVQ"
HOSTILE = "=1+1<script>alert(1)</script>"


@pytest.fixture(scope="module")
def assay(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("assay"), scan_table(WILD_TYPE, n=400)
    table.to_csv(folder / "scan.csv")
    build(str(folder / "scan.csv"), out=folder / "task", label="y", mutant="mutant", wild_type=WILD_TYPE, licence="CC0")
    rng, y = np.random.default_rng(0), table.y.to_numpy()
    good = y + rng.normal(size=len(y))
    scores = {
        "good": good,
        "twin": good + 0.05 * rng.normal(size=len(y)),
        HOSTILE: rng.normal(size=len(y)),
        "partial": np.where(np.arange(len(y)) % 2, np.nan, y),
    }
    for at, (name, values) in enumerate(scores.items()):
        shuffled = pd.DataFrame({"item_id": table.mutant, "score": values}).sample(frac=1, random_state=at)
        nullrow.score(folder / "task", {name: shuffled}, out=folder / f"runs/{at}", resamples=100 * at)
    return folder, table, scores


def test_rows_are_computed_from_the_items_and_ranked_on_all_of_them(assay, cli):
    folder, table, scores = assay
    [board] = cli("leaderboard", folder / "runs", "--json").json["tables"]
    names = [row["scorer"] for row in board["rows"]]
    assert names[:4] == ["constant", "random", "mutation_count", "blosum62"]
    assert len(names) == 8 and board["population"] == "filled"
    rows = {name: one(board["rows"], scorer=name) for name in scores}
    for name, values in scores.items():
        assert rows[name]["value"] == pytest.approx(mean_rank_spearman(table.y, values))
        assert rows[name]["low"] < rows[name]["value"] < rows[name]["high"]
    assert rows["partial"]["value_on_own"] == pytest.approx(1)
    assert rows["good"]["not_separated_from"] == sorted([rows["twin"]["rank"], rows["partial"]["rank"]])
    assert (rows[HOSTILE]["rank"], rows[HOSTILE]["not_separated_from"]) == (4, [])
    assert (rows["good"]["verdict"], rows[HOSTILE]["verdict"]) == ("above_controls", "not_separated")

    paired = cli("leaderboard", folder / "runs", "--compare", "good", "partial", "--json").json
    direct = nullrow.score(
        folder / "task", {name: {"item_id": table.mutant, "score": scores[name]} for name in ("good", "partial")}
    )
    for record in paired:
        expected = one(
            direct["differences"],
            minuend="good",
            subtrahend="partial",
            metric="spearman",
            unit="all",
            population=record["population"],
        )
        assert [record[key] for key in ("value", "low", "high")] == pytest.approx(
            [expected[key] for key in ("value", "low", "high")]
        )
    assert [(each["population"], each["separated"]) for each in paired] == [("common", True), ("filled", False)]
    cli("leaderboard", folder / "runs", "--compare", "good", "god").refused("Did you mean 'good'")


def test_a_stored_number_is_never_trusted(assay, cli, tmp_path):
    shutil.copytree(assay[0] / "runs", tmp_path / "runs")
    before = cli("leaderboard", tmp_path / "runs", "--json").json["tables"]
    for at, sealed in ((0, True), (1, False)):
        report = json.loads((path := tmp_path / f"runs/{at}/report.json").read_text())
        report["rows"] = [row | {"value": 0.999} for row in report["rows"]]
        report["receipt"] |= {receipt.SEAL: receipt.seal(report)} if sealed else {}
        path.write_text(json.dumps(report))
    (tmp_path / "runs/2/items.parquet").write_bytes(b"cut")
    after = cli("leaderboard", tmp_path / "runs", "--json").json
    assert one(after["tables"][0]["rows"], scorer="good")["value"] == one(before[0]["rows"], scorer="good")["value"]
    assert len(after["left_out"]) == 2 and "twin" not in str(after["tables"])


def test_a_corrected_direction_is_a_new_result(assay, hub, cli, tmp_path):
    folder, table, scores = assay
    given = {"good": {"item_id": table.mutant, "score": scores["good"]}}
    nullrow.score(folder / "task", given, lower_is_better=True, resamples=0, out=tmp_path / "turned")
    for place in (tmp_path / "turned", folder / "runs/0"):
        assert cli("publish", "results", place, "--namespace", "lab", "--json").json[0]["files"]
    rows = cli("leaderboard", "lab/nullrow_results", "--json").json["tables"][0]["rows"]
    assert [row["value"] > 0 for row in rows if row["role"] == "model"] == [True, False]


def test_versions_labels_and_seeds_never_mix(assay, cli, tmp_path):
    folder, table, scores = assay
    given = {"good": {"item_id": table.mutant, "score": scores["good"]}}
    shutil.copytree(folder / "task", tmp_path / "v2")
    (tmp_path / "v2/task.yaml").write_text(
        (folder / "task/task.yaml").read_text().replace("version: '1'", "version: '2'")
    )
    table.assign(y=table.y.mask(table.index == 0, 9)).to_csv(tmp_path / "edited.csv")
    build(str(tmp_path / "edited.csv"), out=tmp_path / "task", label="y", mutant="mutant", wild_type=WILD_TYPE)
    for name, task, seed in (
        ("a", tmp_path / "v2", 0),
        ("b", tmp_path / "task", 0),
        ("c", folder / "task", 1),
        ("again", folder / "task", 0),
    ):
        nullrow.score(task, given, seed=seed, resamples=0, out=tmp_path / "runs" / name)
    boards = cli("leaderboard", folder / "runs", tmp_path / "runs", "--json").json["tables"]
    assert sorted(sum(row["role"] == "model" for row in board["rows"]) for board in boards) == [1, 1, 1, 4]


def test_results_are_published_once_and_non_commercial_ones_apart(assay, hub, cli, checkpoints, tmp_path):
    from pathlib import Path

    folder = assay[0]
    for name, source, licence in (("open", checkpoints.masked, "mit"), ("closed", checkpoints.causal, "cc-by-nc-4.0")):
        sha = hub.add_folder("model", f"lab/{name}", Path(source), license=licence).with_card().sha
        nullrow.run(folder / "task", f"lab/{name}", out=tmp_path / "runs" / name)
    assert [each["non_commercial"] for each in cli("leaderboard", tmp_path / "runs", "--json").json["tables"]] == [
        False,
        True,
    ]
    publish = ["publish", "results", tmp_path / "runs", folder / "runs/2", "--namespace", "lab", "--json"]
    assert [cli(*publish).json[0]["outcome"] for _ in range(2)] == ["created", "unchanged"]
    files = hub.repos["dataset", "lab/nullrow_results"].files
    [terms] = [
        content for name, content in files.items() if name.endswith("LICENSE") and name.startswith("results_nc/")
    ]
    assert b"lab/closed: cc-by-nc-4.0" in terms and sum(name.endswith("items.parquet") for name in files) == 3

    shown = cli("leaderboard", "lab/nullrow_results", "--out", tmp_path / "site", "--eval-results", "lab")
    assert shown.status == 0 and "non-commercial models" in shown.out
    for name in ("leaderboard.json", "leaderboard.csv", "index.html"):
        public, apart = ((tmp_path / "site" / place / name).read_text() for place in ("", "non_commercial"))
        assert ("lab/open" in public, "lab/closed" in public, "lab/open" in apart, "lab/closed" in apart) == (
            True,
            False,
            False,
            True,
        )
    table = pd.read_csv(tmp_path / "site/leaderboard.csv").set_index("scorer")
    assert f"'{HOSTILE}" in table.index and "<script>" not in (tmp_path / "site/index.html").read_text()
    assert table.loc["lab/open", ["setting", "licence"]].tolist() == ["zero-shot", "mit"]
    exported = yaml.safe_load((tmp_path / "site/eval_results/lab/closed/.eval_results/nullrow_task.yaml").read_text())
    [entry], stored = parse_eval_result_entries(exported), nullrow.Report.load(tmp_path / "runs/closed")
    assert (
        (entry.dataset_id, entry.task_id) == ("lab/nullrow_task", "default")
        and sha in entry.notes
        and "blosum62" in entry.notes
    )
    assert entry.value == pytest.approx(
        one(stored["rows"], scorer="lab/closed", metric="spearman", unit="all")["value"]
    )
    assert cli("leaderboard", "lab/nullrow_results", "--compare", "lab/open", "lab/closed").status == 0


def test_every_kind_of_task_has_a_board_with_its_reports_headline(cli, write, tmp_path):
    items, scores = pair_items.operons(400, 2)
    folder = write("theirs/operon_expr/items.parquet", items.to_parquet()).parents[1]
    hairpins = {"sources": ROOT / "examples/hairpins.dbn"}
    reports = [
        nullrow.score("pairctrl:operon_expr", scores, sources=folder, views="primary", out=tmp_path / "runs/pairs"),
        nullrow.run("motif", "profile", out=tmp_path / "runs/motif"),
        nullrow.run("rna_structure:own", ROOT / "examples/my_model.py", **hairpins, out=tmp_path / "runs/rna"),
    ]
    boards = cli("leaderboard", tmp_path / "runs", "--json").json["tables"]
    for report in reports:
        verdict, board = report["verdicts"][0], one(boards, task=report["task"]["name"])
        row, expected = (
            one(board["rows"], role="model"),
            one(report["rows"], scorer=verdict["scorer"], **report["headline"]),
        )
        assert [row[key] for key in ("value", "low", "high")] == pytest.approx(
            [expected[key] for key in ("value", "low", "high")]
        )
        assert (row["verdict"], row["grade"]) == (verdict["verdict"], verdict.get("grade"))


def test_a_results_repo_of_format_1_opens(cli, tmp_path):
    zipfile.ZipFile(ROOT / "tests/stored/results_1.zip").extractall(tmp_path)
    found = cli("leaderboard", tmp_path / "results", "--json").json
    assert found["left_out"] == [] and [(each["task"], each["non_commercial"]) for each in found["tables"]] == [
        ("rna_structure", False),
        ("motif", True),
    ]
    assert all(nullrow.verify(path.parent) for path in tmp_path.rglob("report.json"))
    assert nullrow.run(tmp_path / "nullrow_motif", "profile")["verdicts"][0]["verdict"] == "above_controls"
