"""Files of every kind that release 0.3.0 (commit 84fdbc0) wrote, from simulated data. They must always open."""

import json
import runpy
import shutil
import tarfile

import pytest

import nullrow
from nullrow.report.comparison import ReportComparison
from tests.conftest import ROOT
from tests.helpers import one

REPORTS = (
    "average_precision few_hits groups many_mutations motif pairs rna_structure scan_planned scan_skipping suite "
    "supervised three_sites two_positives"
)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(ROOT / "tests/stored/release_0_3.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize("name", REPORTS.split())
def test_a_report_verifies_by_its_own_rules_and_opens_in_every_form(stored, name):
    assert nullrow.verify(stored / "reports" / name).failures == []
    report = nullrow.Report.load(stored / "reports" / name)
    assert report["receipt"]["versions"]["nullrow"] == "0.3.0"
    assert report["verdicts"][0]["reason"] in " ".join(str(report).split())
    assert "<img" in report.to_html() and report.to_latex() and report.to_markdown()
    assert "placebo" not in report.methods()


def test_a_task_folder_and_a_plan_give_the_same_numbers_again(stored):
    before = nullrow.Report.load(stored / "reports/scan_planned")
    options = {"id": "mutant", "score": "score", "plan": stored / "inputs/plan.yaml", "resamples": 100}
    again = nullrow.score(stored / "tasks/scan", stored / "inputs/scan.csv", **options)
    # The last digit of a sum depends on the processor, so numbers are compared as `verify` compares them.
    for key in ("rows", "checks"):
        assert list(ReportComparison(same_release=True).differences(before[key], again[key], key)) == []


def test_picks_are_the_same_again(stored):
    before = json.loads((stored / "picks/picks.json").read_text())
    assert nullrow.pick(stored / "inputs/groups.csv", score="a", label="y", capacity=10)["picks"] == before["picks"]


def test_results_stay_on_their_leaderboard_with_every_key(cli, stored):
    [before] = json.loads((stored / "leaderboard/leaderboard.json").read_text())["tables"]
    folders = [stored / "reports" / name for name in ("scan_planned", "scan_skipping")]
    [again] = cli("leaderboard", *folders, "--json").json["tables"]
    assert again["board"] == before["board"] and again.keys() >= before.keys()
    ours, theirs = (one([row for row in each["rows"] if row["role"] == "model"], rank=1) for each in (again, before))
    assert ours.keys() >= theirs.keys()
    kept = ("result", "verdict", "value", "low", "high")
    assert [ours[key] for key in kept] == pytest.approx([theirs[key] for key in kept])


def test_an_old_result_gets_the_placebos_of_a_new_run_and_shares_its_leaderboard(cli, stored, tmp_path):
    [old] = cli("leaderboard", stored / "reports/scan_skipping", "--json").json["tables"]
    new = nullrow.score(stored / "tasks/scan", stored / "inputs/scan.csv", id="mutant", score="skips", out=tmp_path)
    found = one(old["rows"], role="model")
    assert (found["placebo_p"], found["verdict"]) == (new["placebos"][0]["p"], new["verdicts"][0]["verdict"])
    assert abs(found["value"]) < 0.15
    assert len(cli("leaderboard", tmp_path, stored / "reports/scan_planned", "--json").json["tables"]) == 1


def test_an_old_task_folder_at_three_sites_now_gives_a_verdict(stored):
    report = nullrow.score(stored / "tasks/sites", stored / "inputs/sites.csv", id="mutant")
    assert report["verdicts"][0]["verdict"] == "above_controls"


def test_an_old_verdict_that_is_changed_to_todays_fails(stored, tmp_path):
    folder = shutil.copytree(stored / "reports/two_positives", tmp_path / "report")
    data = json.loads((folder / "report.json").read_text())
    today = nullrow.audit(stored / "inputs/two.csv", label="y", score="s")["verdicts"][0]["verdict"]
    assert (data["verdicts"][0]["verdict"], today) == ("above_controls", "not_separated")
    data["verdicts"][0]["verdict"] = today
    (folder / "report.json").write_text(json.dumps(data))
    assert "verdict is not_separated, but the items give above_controls" in nullrow.verify(folder).failures[0]


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    """The scripts that `publish` uploaded: each metric module's, and a task's `join.py`."""
    folder = tmp_path_factory.mktemp("scripts")
    with tarfile.open(ROOT / "tests/stored/scripts_0_3.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def test_published_metric_modules_load_and_compute(scripts):
    import evaluate

    modules = {folder.name: evaluate.load(str(folder)) for folder in (scripts / "metrics").iterdir()}
    assert len(modules) == 9
    columns = {"predictions": [0.1, 0.4, 0.4, 0.8], "references": [0, 0, 1, 1]}
    assert modules["auroc"].compute(**columns)["auroc"] == 0.875
    assert modules["pair_auroc"].compute(**columns, strata=list("abab"))["auroc_within"] == 1


def test_a_published_join_script_builds_its_task(scripts, stored, tmp_path, monkeypatch):
    task = shutil.copytree(stored / "tasks/scan", tmp_path / "task")
    monkeypatch.setattr("sys.argv", ["join.py", "--out", str(tmp_path / "joined")])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_path(shutil.copy(scripts / "join.py", str(task)))
    assert nullrow.load_task(tmp_path / "joined").to_frame().equals(nullrow.load_task(task).to_frame())
