"""Kills, full disks, damaged caches and runs at once; and a run on two processes."""

import json
import multiprocessing
import os
import resource
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import nullrow
from nullrow.api.build import build
from nullrow.cli import main
from tests import tiny
from tests.helpers import AMINO_ACIDS, scan_table, supervised_table, value

WILD_TYPE = "MKTAYIAKQRQISFVKSHFSRQLEERLGLIEVQ"


def in_child(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(120)
    return child.exitcode


def killed_at_rename(number, work):
    def dying():
        real, calls = Path.replace, count()
        Path.replace = lambda *paths: os.kill(os.getpid(), signal.SIGKILL) if next(calls) == number else real(*paths)
        work()

    return in_child(dying) == -signal.SIGKILL


@pytest.fixture(scope="module")
def reports():
    table, found = supervised_table(), []
    for column in ("hidden", "noise"):
        found.append(report := nullrow.audit(table, label="y", score=column, resamples=20))
        report.to_html = partial(str, report.to_html())  # Drawing it is most of a save's time.
    return found


def test_a_kill_at_any_step_of_a_save_leaves_one_whole_report(reports, tmp_path):
    old, new = reports
    found = []
    for step in count():
        old.save(tmp_path)
        if not killed_at_rename(step, lambda: new.save(tmp_path)):
            break
        assert nullrow.verify(tmp_path).failures == []
        found.append(nullrow.Report.load(tmp_path)["verdicts"][0]["scorer"])
    assert found == ["hidden", *["noise"] * 6]


def test_two_saves_at_once_leave_one_whole_report(reports, tmp_path):
    for _ in range(5):
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda report: report.save(tmp_path), reports))
        assert nullrow.verify(tmp_path).failures == []


def test_a_killed_build_is_not_taken_for_a_task(fresh_cache, tmp_path, cli):
    for step, command in ((0, lambda: nullrow.run("motif")), (1, lambda: build("motif", out=tmp_path / "task"))):
        assert killed_at_rename(step, command) and not (tmp_path / "task").exists()
    assert cli("build", "motif", "--out", tmp_path / "task").status == 0


def test_a_full_disk_keeps_the_earlier_report_and_says_so(reports, tmp_path, fresh_cache, write):
    reports[0].save(tmp_path / "out")
    nullrow.run("rna_structure", rungs=1, resamples=0)
    adapter = write(
        "cached.py", Path("examples/my_model.py").read_text().replace("    name =", '    revision = "1"\n    name =')
    )

    def without_room(*arguments):
        def command():
            sys.stderr = sys.stdout = (tmp_path / "said").open("w", buffering=1)
            resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))
            main(list(map(str, arguments)))

        return in_child(command), (tmp_path / "said").read_text()

    run = ["run", "rna_structure:own", "--from", "examples/hairpins.dbn", "--model", adapter]
    status, said = without_room(*run)
    assert status == 0 and said.count("could not resume") == 1 and "Grade" in said
    for arguments in ([*run, "--out", tmp_path / "out"], ["build", "motif", "--out", tmp_path / "task"]):
        status, said = without_room(*arguments)
        assert status == 2 and "Free space" in said and "Traceback" not in said
    assert nullrow.verify(tmp_path / "out") and nullrow.Report.load(tmp_path / "out")["rows"] == reports[0]["rows"]
    assert not (tmp_path / "task").exists() and not list(tmp_path.rglob(".partial*"))


@pytest.mark.parametrize("damage", ["cut", "flipped", "empty"])
def test_any_damaged_cache_file_is_made_again(fresh_cache, checkpoints, damage):
    before = nullrow.run("motif", checkpoints.masked, views="all", resamples=0)
    files = [path for path in fresh_cache.rglob("*") if path.is_file() and path.suffix != ".md"]
    assert {path.suffix for path in files} == {".npz", ".parquet", ".yaml"}
    for path in files:
        content = path.read_bytes()
        middle = len(content) // 2
        flipped = content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]
        path.write_bytes({"cut": content[:middle], "flipped": flipped, "empty": b""}[damage])
        after = nullrow.run("motif", checkpoints.masked, views="all", resamples=0)
        assert (after["rows"], after["task"], after["study"]) == (before["rows"], before["task"], before["study"]), path


DYING = """
import os, sys
from nullrow.cli import main
from nullrow.models import transformers_backend
from nullrow.models import output_cache

output_cache.FLUSH_SECONDS, forward = 0, transformers_backend.TransformersBackend.forward

def counted(self, strategy, tokens, **wanted):
    with open(sys.argv[1] + os.environ["RANK"], "a") as log:
        if log.tell() == 5 and not os.path.exists(sys.argv[1] + "killed") and os.environ["RANK"] == "1":
            open(sys.argv[1] + "killed", "w")
            os.kill(os.getpid(), 9)
        log.write("x" * len(tokens))
    return forward(self, strategy, tokens, **wanted)

transformers_backend.TransformersBackend.forward = counted
main(sys.argv[2:])
"""


def on_two_processes(*command):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = f"-m accelerate.commands.launch --multi_gpu --num_processes 2 --main_process_port {port}".split()
    options = {"capture_output": True, "text": True, "timeout": 300, "env": os.environ | {"GLOO_SOCKET_IFNAME": "lo"}}
    return subprocess.run([sys.executable, *launcher, *command], **options)


def test_processes_with_different_weights_are_refused(write, checkpoints, fresh_cache):
    own = "sys.argv[1 + int(os.environ['RANK'])]"
    script = f"import os, sys, nullrow.cli\nnullrow.cli.main(['run', 'motif', '--model', {own}])"
    other = checkpoints.save("other", "masked", tiny.tokenizer(AMINO_ACIDS), seed=1)
    outcome = on_two_processes(write("apart.py", script), checkpoints.masked, other)
    assert outcome.returncode and not outcome.stdout
    assert "The processes 0 and 1 differ in their revision." in outcome.stderr


def test_two_processes_give_one_result_and_resume_after_a_kill(write, tmp_path, checkpoints, fresh_cache, monkeypatch):
    table = scan_table(WILD_TYPE, n=200)
    build(str(write("scan.csv", table)), out=tmp_path / "task", label="y", mutant="mutant", wild_type=WILD_TYPE)

    run = ["run", tmp_path / "task", "--model", checkpoints.masked, "--batch-size", "1", "--out", tmp_path / "out"]
    launch = partial(on_two_processes, write("dying.py", DYING), tmp_path / "passes", *run, "--json")
    assert launch().returncode and not (tmp_path / "out").exists()
    stored = len(list(fresh_cache.rglob("[0-9]*.npz"))) - len(list(fresh_cache.rglob(".partial*/*.npz")))
    resumed = launch()
    assert resumed.returncode == 0, resumed.stderr
    report, [receipt] = json.loads(resumed.stdout), json.loads(resumed.stdout)["receipt"]["models"]
    assert stored >= 5 and (receipt["processes"], receipt["forward_passes"]) == (2, len(WILD_TYPE) - stored)
    assert len((tmp_path / "passes1").read_text()) == len(WILD_TYPE) // 2

    monkeypatch.setenv("NULLROW_CACHE", str(tmp_path / "other"))
    alone, column = nullrow.run(tmp_path / "task", checkpoints.masked, batch_size=1), f"score:{checkpoints.masked}"
    assert np.array_equal(
        nullrow.Report.load(tmp_path / "out").to_frame("items")[column], alone.to_frame("items")[column]
    )
    assert report["rows"] == alone["rows"] and value(report, checkpoints.masked, "spearman")
