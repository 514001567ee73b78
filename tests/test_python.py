"""The Python interface: tasks as tables, names for models, and results as objects."""

import dataclasses
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

import nullrow
from nullrow import InputError
from tests.conftest import ROOT
from tests.helpers import AMFR, ESM, notes, one, row, scan_table

WILD_TYPE = "MKTAYIAKQRQISFVKSHFSRQ"


@pytest.fixture
def scan(tmp_path):
    table = scan_table(WILD_TYPE)
    return nullrow.build(table, label="y", mutant="mutant", wild_type=WILD_TYPE, out=tmp_path / "scan")


def test_the_list_of_tasks_is_the_commands(cli):
    tasks = nullrow.list_tasks()
    assert [task.name for task in tasks] == [each["name"] for each in cli("tasks", "--json").json]
    assert tasks[0] in tasks and tasks.to_frame()["licence"].all() and "amyloid" in tasks["amyloid"].description.lower()
    with pytest.raises(InputError, match="Did you mean 'amyloid'"):
        tasks["amiloid"]


def test_a_loaded_suite_is_scored_from_its_own_frame(data):
    task = nullrow.load_task(f"proteingym:{AMFR},TCRG1_MOUSE_Tsuboyama_2023_1E0L", sources=data)
    frame = task.to_frame()
    assert len(frame) == len(task) and {"item_id", "label", "sequence", "config"} <= set(frame)
    assert "ProteinGym" in task.description and len(task.to_frame(AMFR)) == (frame.config == AMFR).sum()
    frame["score"] = frame.sequence.str.count("[AILMFV]")
    report, own = nullrow.score(task, frame, resamples=0), frame[frame.config == AMFR]
    assert report.value("model", unit=AMFR).value == pytest.approx(spearmanr(own.label, own.score).statistic)
    with pytest.raises(InputError, match="without a config 'BLAT'"):
        task.to_frame("BLAT")


def test_build_in_python_writes_the_commands_task(scan, write, cli, tmp_path):
    file = write("scan.csv", scan_table(WILD_TYPE))
    options = ["--label", "y", "--mutant", "mutant", "--wild-type", WILD_TYPE, "--name", "scan"]
    assert cli("build", file, *options, "--out", tmp_path / "other").status == 0
    stored = [nullrow.load_task(tmp_path / name).to_frame() for name in ("scan", "other")]
    pd.testing.assert_frame_equal(*stored)
    assert nullrow.run(scan, resamples=100)["rows"] == nullrow.run(tmp_path / "other", resamples=100)["rows"]
    inputs = {"structures": ROOT / "examples/hairpins.dbn"}
    assert len(nullrow.build("rna_structure", inputs=inputs, out=tmp_path / "rna")) == 12
    with pytest.raises(InputError, match=r"not a DataFrame.*nullrow.audit"):
        nullrow.run(stored[0])


def test_a_model_gets_its_name_and_an_existing_path_is_never_split(scan, checkpoints, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(checkpoints.masked, "runs/lr=1e-4")
    arguments = ["run", "scan", "--resamples", 100, "--model"]
    report = cli(*arguments, "runs/lr=1e-4", "--model", "mine=runs/lr=1e-4", "--json").json
    assert [each["scorer"] for each in report["verdicts"]] == ["runs/lr=1e-4", "mine"]
    assert row(report, "mine", "spearman")["value"] == row(report, "runs/lr=1e-4", "spearman")["value"]
    assert one(report["receipt"]["models"], scorer="mine")["model"] == "runs/lr=1e-4"
    named = nullrow.run(scan, {"mine": "runs/lr=1e-4"}, untrained=True, resamples=100, out="report")
    shown = (str(named), named.to_latex(), named.methods(), nullrow.leaderboard("report").to_json())
    assert all("mine" in text and "lr=" not in text for text in shown)
    assert nullrow.pick(model="mine=runs/lr=1e-4", wild_type=WILD_TYPE, capacity=3)["scorer"] == "mine"
    cli(*arguments, "a=runs/lr=1e-4", "--model", f"a={checkpoints.causal}").refused("Two models are named a")
    cli(*arguments, "=runs/lr=1e-4").refused("needs a name before")
    assert cli(*arguments, "constant=runs/lr=1e-4", "--json").json["verdicts"][0]["scorer"] == "constant (given)"


def test_a_named_model_from_the_hub_keeps_its_id_where_that_matters(scan, tmp_path):
    report = nullrow.run(scan, f"esm={ESM}", resamples=100, out=tmp_path / "report")
    declared = one(report["study"]["scorers"], name="esm")
    assert [declared[key] for key in ("origin", "source", "licence", "setting")] == ["model", ESM, "mit", "zero-shot"]
    assert f"esm ({ESM}, revision" in report.methods()
    nullrow.leaderboard(tmp_path / "report", out=tmp_path / "board", eval_results="lab")
    assert (tmp_path / "board/eval_results" / ESM / ".eval_results/nullrow_scan.yaml").is_file()


def test_nothing_is_read_from_a_scorers_name(scan, tmp_path):
    """These names look like those of controls and combinations, and get what any other name gets."""
    scores = pd.Series(np.random.default_rng(0).normal(size=len(scan)), scan["item_id"]).iloc[5:]
    rows = {}
    for name in ("plain", "profile", "missingness of mine", "untrained(x)", "x+composition"):
        nullrow.score(scan, {name: scores}, resamples=100, out=tmp_path / name)
        board = nullrow.leaderboard(tmp_path / name)
        found = one(board.tables[0]["rows"], role="model")
        rows[name] = {key: found[key] for key in found.keys() - {"scorer", "model", "result"}}
        assert name in str(board)
    assert all(each == rows["plain"] for each in rows.values())


@pytest.fixture(scope="module")
def report():
    options = {"label": "activity", "score": ["model_a", "model_b"], "group": "family", "by": "hit"}
    return nullrow.audit(ROOT / "examples/screen.csv", **options, resamples=100)


def test_metrics_are_flat_finite_numbers_from_the_headline(report):
    metrics, population = report.metrics(), report["headline"]["population"]
    assert all(type(value) is float and np.isfinite(value) for value in metrics.values())
    stored = row(report, "model_a", "spearman", population)
    assert [metrics[f"model_a/spearman{end}"] for end in ("", "_low", "_high")] == [
        stored[key] for key in ("value", "low", "high")
    ]
    assert metrics["random/ndcg"] == row(report, "random", "ndcg", population)["value"]
    assert "constant/spearman" not in metrics and metrics["model_a/above_controls"] == 1
    coverage = one(report["coverage"], scorer="model_b")
    assert metrics["model_b/coverage"] == coverage["scored"] / coverage["eligible"] < 1
    assert json.loads(json.dumps(metrics)) == metrics


def test_numbers_are_looked_up_by_name_and_cannot_be_changed(report):
    found = report.value("model_b", "ndcg", unit="hit=1", population="filled")
    assert found.value == row(report, "model_b", "ndcg", "filled", "hit=1")["value"]
    ahead, behind = report.difference("model_a", "model_b"), report.difference("model_b", "model_a")
    assert (ahead.value, ahead.low) == (-behind.value, -behind.high)
    with pytest.raises(dataclasses.FrozenInstanceError):
        report.verdicts[0].verdict = "above_controls"
    for arguments, words in ((["model_c"], "Did you mean"), (["model_a", "auroc"], "no metric 'auroc'")):
        with pytest.raises(InputError, match=words):
            report.value(*arguments)


def test_every_result_prints_and_shows_in_a_notebook(scan, tmp_path, checkpoints):
    scores = scan.to_frame().assign(**{"<b>one": lambda frame: frame.label, "two": lambda frame: -frame.label})
    report = nullrow.score(scan, scores, score=["<b>one", "two"], resamples=100, out=tmp_path / "report")
    board = nullrow.leaderboard(tmp_path / "report")
    results = {
        "amyloid": nullrow.list_tasks(),
        "mutated position": scan,
        "blosum62": report,
        "verified": nullrow.verify(tmp_path / "report"),
        "Not separated from": board,
        "Paired comparison": board.compare("<b>one", "two"),
        "candidates": nullrow.pick(scores, score="two", capacity=3),
        "determinism": nullrow.check_model(checkpoints.masked),
        "not uploaded": nullrow.publish("metric", "auroc", namespace="lab", dry_run=True),
    }
    for words, result in results.items():
        page = result._repr_html_()
        assert words in repr(result) and words in page and "<b>" not in page and "<html" not in page


def test_an_argument_of_the_wrong_type_is_refused_by_its_name(scan, report, tmp_path):
    rows = scan.to_frame()
    calls = {
        "label must be text": lambda: nullrow.build(rows, label=rows.label, out=tmp_path / "new"),
        "wild_type must be a path": lambda: nullrow.audit(rows, label="label", score="label", wild_type=rows.reference),
        "primary must be text": lambda: nullrow.score(scan, rows, primary=["pearson"]),
        "untrained must be True or False": lambda: nullrow.run(scan, untrained="no"),
        "no column 'lable'. Did you mean 'label'": lambda: nullrow.score(scan, rows, score="lable"),
        "scorer must be text": lambda: report.value(0),
        "folder must be a path, not Report": lambda: nullrow.verify(report),
        "config must be text": lambda: scan.to_frame(["a"]),
        "reads stored reports": lambda: nullrow.leaderboard(report),
        "takes reports or their folders": lambda: nullrow.compare(report, None),
    }
    for words, call in calls.items():
        with pytest.raises(InputError, match=words):
            call()


def test_scores_by_id_a_printed_heading_and_a_dict_of_reports_are_understood(scan):
    by_id = dict(zip(scan["item_id"], scan["label"], strict=True))
    perfect, untested = (nullrow.score(scan, by_id, resamples=resamples) for resamples in (100, 0))
    assert perfect.value("model").value == pytest.approx(1) and "are exactly the labels" in notes(perfect)
    assert "exactly the labels" not in notes(nullrow.score(scan, {key: 2 * value for key, value in by_id.items()}))
    assert perfect.metrics()["model/above_controls"] == 1 and "model/above_controls" not in untested.metrics()
    assert perfect.value("blosum62", "NDCG@10%") == perfect.value("blosum62", "ndcg_top")
    turned = nullrow.score(scan, by_id, lower_is_better=True, resamples=100)
    assert "drop --lower-is-better" in turned.verdicts[0].summary
    joined = nullrow.compare({"right": perfect, "wrong": turned})
    assert [each.model for each in joined.verdicts] == ["model [right]", "model [wrong]"]


def test_a_missing_or_stray_config_column_is_named(data, scan):
    suite = nullrow.load_task(f"proteingym:{AMFR},TCRG1_MOUSE_Tsuboyama_2023_1E0L", sources=data)
    with pytest.raises(InputError, match="Add a column 'config'"):
        nullrow.score(suite, suite.to_frame().drop(columns="config"), score="label")
    with pytest.raises(InputError, match="column 'config' was put before each id"):
        nullrow.score(scan, scan.to_frame().assign(config="other"), score="label")
    report = nullrow.score(suite, suite.to_frame(), score="label", resamples=0)
    assert report.value("label", unit="mutations=1").unit == "subset/mutations=1"
