import json
import shutil

import numpy as np
import pandas as pd
import pytest

import nullrow
from nullrow import InputError, Report
from nullrow.report.receipt import seal
from tests.conftest import ROOT
from tests.helpers import row, supervised_table, value


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    table = supervised_table().assign(noise=lambda t: t.noise.mask(t.index % 11 == 0), g=np.arange(240) // 3)
    table.to_csv(folder / "t.csv")
    nullrow.audit(
        folder / "t.csv",
        label="y",
        score=["hidden", "noise"],
        sequence="seq",
        split="split",
        group="g",
        by="gc",
        resamples=100,
        out=folder / "run",
    )
    return folder


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original, tmp_path / "moved") / "run"


def failures(cli, run):
    result = cli("verify", run, "--json")
    assert result.status == cli("verify", run).status == 1
    return json.loads(result.out)["failures"]


def edit_report(run, change, *, reseal=False):
    data = json.loads((run / "report.json").read_text())
    change(data)
    if reseal:
        data["receipt"]["report_sha256"] = seal(data)
    (run / "report.json").write_text(json.dumps(data))


def test_an_untouched_run_passes_and_says_what_was_not_checked(cli, run):
    result = cli("verify", run)
    assert result.status == 0
    assert "not checked" in result.out and "nothing is run" in result.out
    edit_report(run, lambda data: None)
    assert nullrow.verify(run)


@pytest.mark.parametrize(
    ("column", "new"), [("score:hidden", 7.5), ("label", 7.5), ("score:gc", np.nan), ("by:gc", "other")]
)
def test_an_edited_cell_is_named(cli, run, column, new):
    items = pd.read_parquet(run / "items.parquet")
    items.loc[9, column] = new
    items.to_parquet(run / "items.parquet")
    assert f"{column!r} was edited for item {items.item_id[9]} " in failures(cli, run)[0]


def test_an_edit_that_moves_no_number_is_named_too(cli, run):
    items = pd.read_parquet(run / "items.parquet")
    items.loc[3, "score:random"] = np.nextafter(items["score:random"][3], 1)
    items.to_parquet(run / "items.parquet")
    assert f"'score:random' was edited for item {items.item_id[3]} " in failures(cli, run)[0]


@pytest.mark.parametrize("key", ["value", "low"])
def test_an_edited_number_is_named_even_under_a_fresh_hash(cli, run, key):
    edit_report(run, lambda data: row(data, "hidden", "spearman").update({key: 0.99}), reseal=True)
    [failure] = failures(cli, run)
    assert f"scorer=hidden, metric=spearman, unit=all, population=full].{key} is 0.99" in failure


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda data: data["verdicts"][1].update(verdict="above_controls"), "verdicts[scorer=noise"),
        (lambda data: data["findings"].pop(0), "code=incomplete_coverage"),
        (lambda data: data["task"].update(official=True), "own hash"),
        (lambda data: data.pop("rows"), "rows is absent"),
        (lambda data: data.pop("study"), "cannot be recomputed"),
    ],
)
def test_other_edits_fail(cli, run, change, words):
    edit_report(run, change)
    assert words in failures(cli, run)[0]


@pytest.mark.parametrize("name", ["report.html", "table.tex", "items.parquet", "../t.csv"])
def test_every_file_is_hashed(cli, run, name):
    (run / name).write_bytes((run / name).read_bytes()[:-5])
    assert name.removeprefix("../") in failures(cli, run)[0]


def test_an_absent_input_is_named_as_not_checked(run):
    (run / "../t.csv").unlink()
    result = nullrow.verify(run)
    assert result and "t.csv" in result.not_checked[0]


def test_a_folder_without_a_report_is_bad_input(cli, tmp_path):
    cli("verify", tmp_path).refused("no report.json")


def test_a_report_opens_again_unless_its_items_changed(run, tmp_path):
    report = Report.load(run)
    assert report.to_dict() == json.loads((run / "report.json").read_text())
    assert report.to_html() + "\n" == (run / "report.html").read_text("utf-8")
    pd.read_parquet(run / "items.parquet")[1:].to_parquet(run / "items.parquet")
    with pytest.raises(InputError, match="does not belong"):
        Report.load(run)


def test_what_format_1_stored_still_opens(tmp_path):
    stored = tmp_path
    shutil.unpack_archive(ROOT / "tests/stored/format_1.zip", stored)
    report = Report.load(stored / "run")
    assert nullrow.verify(stored / "run").failures == []
    assert "composition" in str(report) and "<img" in report.to_html() and report.methods()
    again = nullrow.score(stored / "task", stored / "scores.csv", plan=stored / "plan.yaml", resamples=50)
    assert value(again, "scores", "spearman") == pytest.approx(value(report, "scores", "spearman"))
    assert [each["outcome"] for each in again["checks"]] == [each["outcome"] for each in report["checks"]]
