"""Past a limit the refusal is quick and clear. Odd paths, read-only places and narrow screens break nothing."""

import io
import json
import os
import resource
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from rich.console import Console

import nullrow
from nullrow import limits
from nullrow.core.study import MANY_MODELS
from tests.conftest import CASES, ROOT
from tests.helpers import one, supervised_table

AUDIT = ["audit", CASES / "two-class-labels/lab12.csv", "--label", "y12", "--score", "m"]
LONG = "x" * 300


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([*AUDIT, "--resamples", 10**9], "limit is 100,000"),
        ([*AUDIT, "--out", LONG], "too long"),
        ([*AUDIT, "--out", "~nouser/x"], "unknown here"),
        ([*AUDIT, "--plan", "~nouser/x"], "unknown here"),
        ([*AUDIT, "--wild-type", f"{LONG}.fa"], "too long"),
        (["audit", "~nouser/x", *AUDIT[2:]], "unknown here"),
        (["audit", *AUDIT[2:], f"{LONG}.csv", AUDIT[1]], "no column"),
        (["run", "~nouser/x"], "no task or folder"),
        (["run", f"{LONG}:{LONG}"], "no task or folder"),
        (["run", "motif", "--from", LONG], "too long"),
        (["run", "motif", "--model", LONG], "too long"),
        (["build", LONG, "--label", "y", "--out", "x"], "too long"),
        (["build", "operons", "--with", "genes=~nouser/x", "--out", "x"], "unknown here"),
        (["pick", AUDIT[1], "--score", "m", "--out", f"{LONG}.csv"], "too long"),
        (["verify", "~nouser/x"], "unknown here"),
        (["leaderboard", LONG], "too long"),
    ],
    ids=lambda given: given if isinstance(given, str) else given[0],
)
def test_one_message_and_nothing_written(cli, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    cli(*arguments).refused(words)
    assert list(tmp_path.iterdir()) == []


def test_a_long_list_of_assays_is_no_path(cli, write):
    names = [f"ASSAY_WITH_A_NAME_AS_LONG_AS_USUAL_{at}" for at in range(9)]
    about = {"DMS_id": names, "UniProt_ID": "P", "coarse_selection_type": "Binding", "target_seq": "MKT"}
    folder = write("DMS_substitutions.csv", pd.DataFrame(about)).parent
    for name in names:
        write(f"{name}.csv", "mutant,DMS_score,DMS_score_bin\nK2A,0.5,1\nT3C,-1,0\nM1A,2,1\n")
    for command in (["run", "--resamples", 0], ["build"]):
        assert cli(command[0], f"proteingym:{','.join(names)}", "--from", folder, *command[1:]).status == 0


def test_dates_that_do_not_exist_and_deep_nesting(cli, write):
    cli(*AUDIT, "--plan", write("p.yaml", "format: 1\ntitle: 2026-02-30\n")).refused("line 2", "not a valid date")
    deep = "[" * 100_000 + "]" * 100_000
    cli(*AUDIT, "--plan", write("p.yaml", f"rules: {deep}")).refused("over 50 deep")
    cli("audit", write("t.jsonl", f'{{"y12": {deep}}}\n'), *AUDIT[2:]).refused("over 50 deep")
    cli("verify", write("report.json", f'{{"format": {deep}}}').parent).refused("over 50 deep")
    rows = (json.dumps({"y12": at, "m": at, "structure": '\\"' + "[" * 99}) for at in range(5))
    assert cli("audit", write("t.jsonl", "\n".join(rows)), *AUDIT[2:]).status == 0


def test_a_small_file_of_too_many_rows_is_refused_under_a_cap_on_memory(tmp_path):
    with pa.CompressedOutputStream(tmp_path / "t.csv.zst", "zstd") as stream:
        stream.write(b"y12,m\n")
        for _ in range(113):
            stream.write(b"1,2\n" * 1_000_000)
    result = subprocess.run(
        [sys.executable, "-m", "nullrow", "audit", tmp_path / "t.csv.zst", *AUDIT[2:]],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (6 * 10**9,) * 2),
    )
    assert (result.returncode, result.stderr.count("\n")) == (2, 1) and "over 100,000,000 rows" in result.stderr


def scorers_with_a_gap_each(n_scorers, *, binary=False):
    rng = np.random.default_rng(0)
    y = rng.normal(size=300)
    scores = y[:, None] * np.linspace(0, 1, n_scorers) + rng.normal(size=(300, n_scorers))
    scores[np.arange(n_scorers) % 300, np.arange(n_scorers)] = np.nan
    return pd.DataFrame(scores).add_prefix("s").assign(y=y > 0 if binary else y, id=range(300))


@pytest.mark.parametrize("binary", [False, True])
def test_a_hundred_scorers_give_a_small_report_with_every_pair(binary):
    table = scorers_with_a_gap_each(100, binary=binary)
    report = nullrow.audit(table, label="y", score="s*", resamples=100)
    assert len(report.to_json()) < 6e6
    differences = report.to_frame("differences").query("subtrahend.str.startswith('s')")
    assert len(differences) == 100 * 99 // 2
    pair = nullrow.audit(table.dropna(), label="y", score=["s3", "s90"], resamples=0)
    wanted = {"minuend": "s3", "subtrahend": "s90", "metric": report["headline"]["metric"]}
    assert one(report["differences"], **wanted)["value"] == pytest.approx(one(pair["differences"], **wanted)["value"])
    alone = nullrow.audit(table, label="y", score="s90", resamples=100)
    assert one(report["verdicts"], scorer="s90")["comparison"] == pytest.approx(alone["verdicts"][0]["comparison"])


def test_a_plan_that_needs_a_pair_which_many_models_leave_out_says_so(write):
    plan = write("plan.yaml", "format: 1\ncomparisons:\n  - {scorer: s1, against: s2, metric: pearson}\n")
    report = nullrow.audit(scorers_with_a_gap_each(MANY_MODELS + 1), label="y", score="s*", resamples=20, plan=plan)
    assert "Run these two by themselves" in one(report["checks"], outcome="not_executed")["reason"]


def test_too_many_scorers_are_refused():
    with pytest.raises(nullrow.InputError, match="301 scorers were given, and the limit is 300"):
        nullrow.audit(scorers_with_a_gap_each(limits.MOST_SCORERS + 1), label="y", score="s*")


def test_a_read_only_installation_and_home(tmp_path, hub, checkpoints):
    """Files in place of folders keep even root from writing."""
    shutil.copytree(ROOT / "nullrow", tmp_path / "site/nullrow", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [path for path in (tmp_path / "site").rglob("*") if path.is_dir()]:
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    hub.add_folder("model", "lab/tiny", checkpoints.folder / checkpoints.masked)
    script = (
        "import pyarrow, nullrow.io.hub, nullrow.stats.hashing as hashing; hashing.text_keys(pyarrow.array(['a']));"
        "print(hashing.__file__, nullrow.io.hub.snapshot('lab/tiny', 'model', list)[0])"
    )
    ours = {key: text for key, text in os.environ.items() if not key.startswith(("XDG", "NUMBA", "NULLROW", "HF_H"))}
    ours |= {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(tmp_path / "site")}
    for given in ({"NULLROW_CACHE": str(tmp_path / "scratch")}, {}):
        result = subprocess.run([sys.executable, "-P", "-c", script], env=ours | given, capture_output=True, text=True)
        assert result.returncode == 0 and result.stdout.startswith(str(tmp_path / "site")), result.stderr
        assert ("nothing is kept" in result.stderr) == (not given)
    assert list(tmp_path.glob("scratch/numba/*/*.nbc")) and list(tmp_path.glob("scratch/hub/*/*/*/config.json"))


@pytest.mark.parametrize("width", [20, 40, 60, 80])
def test_no_word_or_number_is_cut_on_a_narrow_screen(width):
    names = [f"some-laboratory/a_protein_language_model_of_{size}M_weights" for size in (8, 35, 650)]
    table = supervised_table().assign(kind=["buried", "exposed"] * 120)
    table = table.assign(
        **{name: (table.y + at * table.noise).mask(table.index == at) for at, name in enumerate(names, 1)}
    )
    report = nullrow.audit(table, label="y", score=names, by="kind", hold="kind", resamples=100)

    def shown(width):
        screen = io.StringIO()
        Console(file=screen, width=width).print(report, crop=False)
        return screen.getvalue()

    def words(text):
        return {word.removesuffix(":") for word in text.split()}

    narrow = shown(width)
    assert words(narrow) <= words(shown(1000)) and {"Subgroup", *names} <= words(narrow)
    assert [line for line in narrow.splitlines() if len(line) > width and len(line.split()) > 1] == []
