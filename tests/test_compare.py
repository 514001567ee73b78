"""`compare` of stored reports gives what one run with all their models gives."""

import json
import shlex
import tarfile

import numpy as np
import pandas as pd
import pytest

import nullrow
from nullrow import InputError
from tests import golden
from tests.helpers import notes, one

COMPUTED = (
    "headline verdicts unit_verdicts rows differences placebos shortcuts ranking coverage findings increments "
    "selections selection_changes grades families known_misses"
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    golden.unpack(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name, options in golden.BUILDS.items():
            golden.printed(f"build {options} --out built/{name}")
        for name in ("suite", "pairs"):
            table = pd.read_csv(f"inputs/{name}.csv")
            other = table.score.round(1) + np.random.default_rng(0).normal(size=len(table))
            table.assign(score=other.mask(table.index % 11 == 0)).to_csv(f"inputs/other_{name}.csv", index=False)
        pd.read_csv("inputs/groups.csv").drop(columns="id").round({"a": 0}).to_csv("inputs/no_ids.csv", index=False)
    return folder


@pytest.fixture
def report(folder, cli, monkeypatch, tmp_path):
    monkeypatch.chdir(folder)

    def report(command, name):
        result = cli(*shlex.split(command), "--out", tmp_path / name)
        assert result.status == 0, result.err
        return tmp_path / name

    return report


RUNS = {
    "an audit": ("audit inputs/groups.csv --label y --group g --by lab", "--score a", "--score b"),
    "top picks": ("audit inputs/groups.csv --label y --positive >=0.5 -k 20 --hold lab", "--score a", "--score b"),
    "no ids": ("audit inputs/no_ids.csv --label y --group g", "--score b", "--score a"),
    "a model that skips": ("score tasks/scan --id mutant", "full=inputs/scan.csv", "inputs/skips.csv"),
    "a suite": ("score tasks/suite", "inputs/suite.csv", "inputs/other_suite.csv"),
    "pairs": ("score pairctrl:operon_expr --from inputs/pairs --oof", "inputs/pairs.csv", "inputs/other_pairs.csv"),
    "probes": ("run built/variants --untrained", golden.MASKED, golden.CAUSAL),
    "RNA": ("run built/hairpins --rungs 1", "--model one=inputs/my_model.py", "--model two=inputs/my_model.py"),
    "motifs": ("run motif --views all", golden.MASKED, "--model profile"),
}


@pytest.mark.parametrize("name", RUNS)
def test_two_reports_give_exactly_the_numbers_of_one_run(name, report, folder, cli, tmp_path):
    skips = pd.read_csv(folder / "inputs/scan.csv")[["mutant", "skips"]].rename(columns={"skips": "score"})
    skips.sample(frac=1, random_state=0).to_csv(folder / "inputs/skips.csv", index=False)
    common, first, second = RUNS[name]
    apart = [report(f"{common} {each} --resamples 100", str(at)) for at, each in enumerate((first, second))]
    together = nullrow.Report.load(report(f"{common} {first} {second} --resamples 100", "together"))
    joined = cli("compare", *apart, "--json", "--out", tmp_path / "joined").json
    assert joined["differences"] and [key for key in COMPUTED.split() if joined[key] != together[key]] == []
    assert joined["study"]["scorers"] == together["study"]["scorers"]
    assert joined.get("maps") == together.get("maps")
    assert sorted(each["scorer"] for each in joined["receipt"]["models"]) == sorted(
        each["scorer"] for each in together["receipt"]["models"]
    )
    assert nullrow.verify(tmp_path / "joined").failures == []


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    y = rng.normal(size=60)
    columns = {"y": y, "a": y + rng.normal(size=60), "b": rng.normal(size=60), "g": np.arange(60) // 3}
    return pd.DataFrame({"id": [f"v{at}" for at in range(60)], **columns, "half": np.arange(60) % 2})


def audit(table, score, **options):
    return nullrow.audit(table, **{"label": "y", "score": score, "resamples": 100} | options)


def test_the_order_of_rows_does_not_matter_and_the_most_resamples_are_used(table):
    joined = nullrow.compare([audit(table, "a"), audit(table[::-1], "b", resamples=200, by="half")])
    assert joined["differences"] == audit(table, ["a", "b"], resamples=200, by="half")["differences"]
    assert "version" not in str(joined).split("\n\n")[0]


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda table: table[2:], {}, r"items \(60 against 58\): only the first has v0, v1"),
        (lambda table: table.replace({"id": {"v7": "w7"}}), {}, "only the first has v7, and only the second has w7"),
        (
            lambda table: table.assign(y=table.y.mask(table.id == "v5", 9)),
            {},
            "labels, for 1 item: v5 has .* against 9",
        ),
        (None, {"seed": 4}, "seed: 0 against 4"),
        (None, {"primary": "pearson"}, "primary metric: spearman against pearson"),
        (None, {"group": "g"}, r"groups that they resample \(by item against by g\)"),
        (None, {"hold": "half"}, "columns held fixed: only the second has half"),
        (None, {"where": {"half": 1}}, r"items \(60 against 30\)"),
    ],
)
def test_reports_that_differ_are_refused_with_what_differs(table, change, options, words):
    other = audit(change(table) if change else table, "b", **options)
    with pytest.raises(InputError, match=f"report 1 and report 2 differ in .*{words}"):
        nullrow.compare(audit(table, "a"), other)


def test_a_control_of_one_name_must_be_the_same_in_both(table):
    with pytest.raises(InputError, match="differ in their control half"):
        nullrow.compare(audit(table, "a", control="half"), audit(table.assign(half=table.g), "b", control="half"))


def test_different_files_without_ids_are_not_matched_by_row(table, write):
    files = [write(f"{name}.csv", table[["y", name]]) for name in "ab"]
    with pytest.raises(InputError, match="different files that have no ids"):
        nullrow.compare(*(audit(file, file.stem) for file in files))


def test_models_of_one_name_are_told_apart_and_the_same_model_counts_once(table, tmp_path, cli):
    for name, scores in (("early", table.b), ("late", table.a), ("again", table.a)):
        audit(table.assign(score=scores), "score", out=tmp_path / name)
    joined = nullrow.compare(tmp_path / "early", tmp_path / "late", tmp_path / "again", out=tmp_path / "all")
    assert [each.model for each in joined.verdicts] == ["score [early]", "score [late]"]
    assert joined.value("score [late]") == audit(table, "a").value("a")
    cli("compare", tmp_path / "early").refused("at least two")
    cli("compare", tmp_path / "early", tmp_path).refused("has no report.json")
    cli("compare", tmp_path / "early", tmp_path / "late", "--out", tmp_path / "late").refused("would replace the input")
    cli("leaderboard", tmp_path / "all").refused("audits a table")


def test_a_report_of_release_0_3_joins_a_new_one_by_todays_rules(report, tmp_path):
    with tarfile.open(golden.STORED / "release_0_3.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    old = nullrow.Report.load(tmp_path / "reports/scan_skipping")
    command = f"score {golden.SCAN} --resamples {old['study']['protocol']['n_resamples']}"
    new = report(f"{command} --score y", "new")
    joined = nullrow.compare(old, new)
    together = nullrow.Report.load(report(f"{command} --score skips --score y", "together"))
    assert joined["differences"] == together["differences"] and joined["placebos"] == together["placebos"]
    assert "An earlier release made report 1" in notes(joined)


def test_a_stated_licence_goes_with_its_model(report, tmp_path):
    apart = [report(f"score {golden.SCAN} --score {name} --resamples 100", name) for name in ("y", "skips")]
    (apart[0] / "entry.json").write_text(json.dumps({"licences": {"y": "CC BY-NC 4.0"}}))
    nullrow.compare(*apart, out=tmp_path / "joined")
    rows = nullrow.leaderboard(tmp_path / "joined").to_frame().to_dict("records")
    assert one(rows, scorer="y")["non_commercial"] and not one(rows, scorer="skips")["non_commercial"]
