"""A kind of task, a source of scores, a scoring method and a control each take one file, and no edit elsewhere."""

import runpy
from contextlib import ExitStack
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from scipy.stats import spearmanr

import nullrow
from nullrow.controls.control import CONTROLS
from nullrow.core.registry import KINDS
from nullrow.models.method import SCORING_METHODS
from nullrow.plugins import plugin_folders
from nullrow.scores.formats import SCORE_FORMATS
from nullrow.stats.metrics import METRICS
from tests.conftest import ROOT
from tests.helpers import one, random_sequence, row, scan_table

WILD_TYPE = "MKTAYIAKQRQISFVKSHFSRQ"


@pytest.fixture
def extend():
    """Runs one file of `examples/extending`. Each test starts without their entries, even if one was copied in."""
    tables = [METRICS, *(registry.all() for registry in (KINDS, SCORING_METHODS, SCORE_FORMATS, CONTROLS))]
    with ExitStack() as stack:
        for table in tables:
            stack.enter_context(mock.patch.dict(table))
            for name in ("plates", "distance", "matrix", "proline"):
                table.pop(name, None)
        yield lambda name: runpy.run_path(str(ROOT / "examples/extending" / name))


@pytest.fixture
def scan(tmp_path):
    table = scan_table(WILD_TYPE)
    return nullrow.build(table, label="y", mutant="mutant", wild_type=WILD_TYPE, out=tmp_path / "scan")


class CountsLysine:
    molecule = "protein"

    def score(self, sequence):
        return float(sequence.count("K"))


class CountsAlanine(CountsLysine):
    def score(self, sequence):
        return float(sequence.count("A"))


def test_a_new_kind_runs_verifies_and_gets_its_page_and_its_leaderboard(extend, write, tmp_path, cli):
    rng = np.random.default_rng(0)
    sequences = [random_sequence(rng, 30, "ACDEK") for _ in range(120)]
    plate = np.arange(120) % 6
    label = [text.count("K") for text in sequences] + rng.normal(size=120) + 3 * (plate == 0)
    rows = pd.DataFrame({"item_id": sequences, "sequence": sequences, "label": label, "plate": plate})
    write("task/data/default/test.parquet", rows.to_parquet())
    spec = "format: 1\nname: screen\nversion: '1'\nkind: plates\nmolecule: protein\nprimary_metric: spearman\n"
    task = write("task/task.yaml", spec + "configs: {default: {}}\n").parent
    cli("run", task).refused("no kind of task 'plates'")

    extend("plate_kind.py")
    report = nullrow.run(task, CountsLysine, out=tmp_path / "runs/lysine")
    nullrow.run(task, CountsAlanine, out=tmp_path / "runs/alanine")
    counts = np.array([text.count("K") for text in sequences])
    assert report.value("CountsLysine").value == pytest.approx(spearmanr(label, counts).statistic)
    best = rows.label[counts == counts.max()].mean()
    assert report.value("CountsLysine", "label_of_best").value == pytest.approx(best)
    assert report.verdicts[0].verdict == "above_controls"
    assert "plate=0" in one(report["findings"], code="odd_plate")["message"]
    assert nullrow.verify(tmp_path / "runs/lysine").failures == []
    page = (tmp_path / "runs/lysine/report.html").read_text()
    assert "<h2>Plates</h2>" in page and "120 wells" in page and "odd_plate" in page
    assert all(
        "lie on 6 plates" in text and "Label of the best" in text
        for text in (page, str(report), report.to_markdown(), report.to_latex())
    )
    [table] = nullrow.leaderboard(tmp_path / "runs").tables
    assert [row["scorer"] for row in table["rows"] if row["role"] == "model"] == ["CountsLysine", "CountsAlanine"]
    assert len(nullrow.compare(*(tmp_path / "runs").iterdir()).verdicts) == 2

    cli("run", task, "--capacity", 5).refused("--capacity has no meaning", "plates")
    write("task/data/default/test.parquet", rows.drop(columns="plate").to_parquet())
    cli("run", task).refused("lacks the column 'plate'")


def test_a_new_source_of_scores_is_read_from_its_file(extend, scan, write, tmp_path):
    extend("matrix_source.py")
    rng = np.random.default_rng(1)
    matrix = pd.DataFrame(rng.normal(size=(len(WILD_TYPE), 20)), columns=list("ACDEFGHIKLMNPQRSTVWY"))
    file = write("profile.matrix", matrix)
    report = nullrow.score(scan, file, out=tmp_path / "report")
    found = report.to_frame("items").set_index("item_id")["score:profile"]
    expected = [sum(matrix.loc[int(step[1:-1]) - 1, step[-1]] for step in name.split(":")) for name in found.index]
    assert found.tolist() == pytest.approx(expected)
    assert report["receipt"]["inputs"][0]["path"] == str(file) and nullrow.verify(tmp_path / "report")
    turned = nullrow.score(scan, f"mine={file}", lower_is_better=True)
    assert turned.value("mine").value == pytest.approx(-report.value("profile").value)


def test_a_new_scoring_method_is_chosen_by_strategy(extend, scan, checkpoints, cli, tmp_path):
    arguments = ["run", tmp_path / "scan", "--model", f"tiny={checkpoints.masked}", "--strategy", "distance"]
    cli(*arguments).refused("no strategy 'distance'")
    extend("distance_method.py")
    report = cli(*arguments, "--json", "--out", tmp_path / "report").json
    assert report["receipt"]["models"][0]["strategy"] == "distance"

    reader = transformers.AutoTokenizer.from_pretrained(checkpoints.masked)
    network = transformers.AutoModel.from_pretrained(checkpoints.masked)
    with torch.no_grad():
        wild_type, *variants = (
            network(**reader(text, return_tensors="pt")).last_hidden_state[0, 1:-1].mean(0)
            for text in (WILD_TYPE, *scan["sequence"])
        )
    found = nullrow.Report.load(tmp_path / "report").to_frame("items").set_index("item_id")["score:tiny"]
    expected = [-float(torch.dist(each, wild_type)) for each in variants]
    assert found[scan["item_id"]].tolist() == pytest.approx(expected, abs=1e-4)


def test_a_new_control_is_named_in_a_task(extend, scan, tmp_path, cli):
    spec = tmp_path / "scan/task.yaml"
    spec.write_text(spec.read_text().replace("controls:\n", "controls:\n- proline\n"))
    cli("run", spec.parent).refused("unknown control 'proline'")
    extend("proline_control.py")
    found = nullrow.run(spec.parent).to_frame("items")
    spec.write_text(spec.read_text().replace("molecule: protein", "molecule: dna"))
    cli("run", spec.parent).refused("proline is for protein")
    assert found["score:proline"].tolist() == [
        -sum(step[-1] == "P" for step in name.split(":")) for name in found.item_id
    ]


def test_a_name_cannot_be_registered_twice(extend):
    extend("proline_control.py")
    with pytest.raises(ValueError, match="'proline' is registered already"):
        extend("proline_control.py")


def test_a_new_task_is_a_folder(cli, monkeypatch):
    folders = plugin_folders("datasets_scripts") | {"screen": ROOT / "examples/extending/screen"}
    monkeypatch.setattr("nullrow.tasks.opening.plugin_folders", lambda _: folders)
    assert "screen" in nullrow.list_tasks()
    report = cli("run", "screen", "--from", ROOT / "examples", "--json").json
    table = pd.read_csv(ROOT / "examples/screen.csv").query("split == 'test' and activity.notna()")
    assert report["task"]["official"] and row(report, "composition", "spearman")["n"] == len(table)
