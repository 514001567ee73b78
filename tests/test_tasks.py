"""Sources, downloads, task folders and the builders."""

import gzip
import hashlib
import json
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import nullrow
from datasets_scripts.flip2.builder import PINS
from nullrow import InputError
from nullrow.controls.control import CONTROLS
from nullrow.kinds.pairs import controls
from nullrow.tasks.opening import built_in_specs, open_task
from nullrow.tasks.sources import Source, SourceFinder
from tests.helpers import AMINO_ACIDS, loopback, mutated, random_sequence, scan_table, supervised_table

CONTENT = b"a,b\n1,2\n"
PIN = hashlib.sha256(CONTENT).hexdigest()


class Files(BaseHTTPRequestHandler):
    def do_GET(self):
        body = {
            "/plain": CONTENT,
            "/gz": gzip.compress(CONTENT),
            "/wrong": b"a,b\n1,3\n",
            "/cut": gzip.compress(CONTENT)[:-6],
        }.get(self.path)
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        self.wfile.write(body or b"")

    do_HEAD = do_GET


def test_a_download_is_checked_cached_and_repaired(fresh_cache):
    with loopback(Files) as server:
        source = Source("x/t.csv", PIN, (f"{server}/absent", f"{server}/gz"))
        SourceFinder().get(source).path.write_bytes(b"spoilt")
        assert SourceFinder().get(source).table("a").numbers("b").tolist() == [2]
    assert SourceFinder().get(source).official


@pytest.mark.parametrize("path", ["wrong", "cut"])
def test_a_corrupt_download_is_refused_and_not_kept(fresh_cache, path):
    with loopback(Files) as server, pytest.raises(InputError, match=f"refused.*not {PIN}.*--from"):
        SourceFinder().get(Source("t.csv", PIN, (f"{server}/{path}",)))
    assert [file for file in fresh_cache.rglob("*") if file.is_file()] == []


@pytest.fixture
def closed_port():
    with loopback(Files) as server:
        return server


def command(*arguments, **environment):
    return subprocess.run(
        [sys.executable, "-m", "nullrow", *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )


def test_no_network_and_no_cache(fresh_cache, closed_port, write, tmp_path):
    offline = {
        "HF_ENDPOINT": closed_port,
        "HF_HOME": str(tmp_path / "hf"),
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(tmp_path),
    }
    pick = ["pick", "--wild-type", "MKT", "-k", 1, "--model", "someone/model"]
    for arguments, words in (
        (["run", "amyloid"], "--from"),
        (["run", "ribosome_load"], "no connection"),
        (pick, "not in the cache"),
    ):
        result = command(*arguments, **offline)
        assert (result.returncode, result.stdout, result.stderr.count("Error: ")) == (2, "", 1)
        assert words in result.stderr and "Traceback" not in result.stderr


def test_an_unknown_model_id(tmp_path):
    with loopback(Files) as server:
        result = command(
            "pick", "--wild-type", "MKT", "--model", "someone/absent", HF_ENDPOINT=server, HF_HOME=str(tmp_path)
        )
    assert (result.returncode, "does not offer the model someone/absent" in result.stderr) == (2, True)


def test_the_longest_suffix_wins_and_a_tie_is_refused(write, tmp_path):
    source = Source("up/stream/t.csv", PIN)
    write("one/t.csv", "a\n1\n"), write("two/t.csv", "a\n2\n")
    with pytest.raises(InputError, match="Different files"):
        SourceFinder([tmp_path]).get(source)
    assert not SourceFinder([tmp_path / "one"]).get(source).official
    best = write("deep/stream/t.csv.gz", gzip.compress(CONTENT))
    found = SourceFinder([tmp_path]).get(source)
    assert (found.path, found.official) == (best, True)


@pytest.mark.parametrize("spec", built_in_specs(), ids=lambda spec: spec.name)
def test_every_task_is_described(cli, spec):
    assert spec.title and spec.size and spec.citation and spec.licence != "not stated"
    assert spec.controls
    assert spec.columns.answer or set(spec.controls) <= set(
        (controls.ROW_ZERO, controls.RULE, controls.DEGREE) if spec.kind == "pairs" else CONTROLS.all()
    )
    assert spec.name in cli("tasks").out
    card = cli("tasks", spec.name).out
    assert all(control in card for control in spec.controls)


def test_unknown_names_get_a_suggestion(cli):
    cli("run", "amiloid").refused("Did you mean 'amyloid'")
    cli("run", "flip2:rhomax/by_wildtype").refused("Did you mean 'rhomax/by_wild_type'")
    cli("run", "flip2", "--from", "absent-folder").refused("does not exist")


def gym(write, **assays):
    reference = pd.DataFrame(
        {"DMS_id": ["A", "B", "C"], "UniProt_ID": "P", "coarse_selection_type": "Binding", "target_seq": "MKT"}
    )
    for name, names in assays.items():
        write(f"gym/{name}.csv", pd.DataFrame({"mutant": names, "DMS_score": [0.5, -1, 2], "DMS_score_bin": [1, 0, 1]}))
    return write("gym/DMS_substitutions.csv", reference).parent


def test_from_uses_the_assays_present_and_names_the_missing(cli, write):
    folder = gym(write, A=["K2A", "T3C", "M1A:K2C"], C=["K2A", "T3C", "M1A"])
    task = cli("run", "proteingym", "--from", folder, "--json").json["task"]
    assert (task["configs"], task["missing"], task["official"]) == (["A", "C"], ["B"], False)


def test_a_changed_source_is_built_again(write):
    for last in ("M1A", "M1C"):
        assert open_task("proteingym:A", [gym(write, A=["K2A", "T3C", last])]).load("A")["item_id"][2].as_py() == last


def test_a_mutant_that_contradicts_the_wild_type(cli, write):
    cli("run", "proteingym:A", "--from", gym(write, A=["K2A", "A3C", "M1A"])).refused(
        "A.csv, line 3", "expects A at position 3", "has T there"
    )
    cli("run", "proteingym:A", "--from", gym(write, A=["K25A", "T26C", "M24A"])).refused(
        "expects K at position 25", "has 3 letters", "offset of -23"
    )


def test_designed_splits_as_mrnabench(tmp_path, cli):
    from sklearn.model_selection import train_test_split

    rng = np.random.default_rng(0)
    cores = rng.choice(np.frombuffer(b"ACGT", "S1"), (100_017, 50)).view("S50").ravel().astype(str)
    sequences = ["G" * 25 + core + "A" * 780 for core in cores]
    frame = pd.DataFrame({"sequence": sequences, "target_mrl_designed": rng.random(100_017)})
    frame.to_parquet(tmp_path / "mrl-sample-designed.parquet")
    assert cli("build", "ribosome_load", "--from", tmp_path, "--out", tmp_path / "task").status == 0
    parts = {
        split: pq.read_table(tmp_path / f"task/data/designed/{split}.parquet")
        for split in ("train", "validation", "test")
    }
    assert [part.num_rows for part in parts.values()] == [70_011, 15_003, 15_003]
    test = train_test_split(
        train_test_split(frame, test_size=0.3, random_state=2541)[1], test_size=0.5, random_state=2541
    )[1]
    assert set(parts["test"]["sequence"].to_pylist()) == set(test.sequence)


def test_all_sixteen_flip2_splits_build_from_their_layout(data, write, checkpoints):
    listed = pd.read_csv(data / "flip2/splits.tsv", sep="\t", dtype=str)
    rng = np.random.default_rng(0)
    parent = random_sequence(rng, 30)

    assert len(PINS) == len(listed) == 16
    assert all(pin in listed.to_csv() for pin in PINS.values())
    for name in PINS:
        tails = [":", ":ETSV"] * 30 if name.startswith("pdz3") else [""] * 60
        columns = {"sequence": [mutated(rng, parent, 2) + tail for tail in tails], "target": rng.random(60)}
        columns |= {"set": ["train"] * 40 + ["test"] * 20, "validation": [True] * 12 + [False] * 48}
        folder = write(f"flip/{name}.csv", pd.DataFrame(columns)).parent.parent
    report = nullrow.run("flip2", checkpoints.masked, sources=folder, resamples=20)
    assert [(each["n_train"], each["n_validation"], each["n_test"]) for each in report["closeness"]] == [
        (28, 12, 20)
    ] * 16
    assert (report["coverage"][0]["scored"], len(report["unit_verdicts"])) == (320, 16)
    assert "The data sets are not averaged" in str(report) and "<img" in report.to_html()


@pytest.fixture
def own(cli, write, tmp_path):
    path = write("assay.csv", supervised_table(letters=AMINO_ACIDS).drop(columns="split"))
    built = cli("build", path, "--label", "y", "--sequence", "seq", "--by", "hidden", "--out", tmp_path / "assay")
    assert built.status == 0, built.err
    return tmp_path / "assay"


def test_an_own_assay_runs_and_loads_as_a_dataset(own, cli, checkpoints, tmp_path):
    import datasets

    report = cli("run", own, "--model", checkpoints.masked, "--json").json
    assert (report["closeness"][0]["n_train"], report["coverage"][0]["scored"]) == (168, 48)
    assert len([unit for unit in report["units"] if unit["unit"].startswith("hidden=")]) == 4
    loaded = datasets.load_dataset(str(own), cache_dir=str(tmp_path / "hf"))
    assert loaded.num_rows == {"train": 168, "validation": 24, "test": 48}


def test_a_task_runs_by_its_hub_id(own, tmp_path):
    files = {path.relative_to(own).as_posix(): path.read_bytes() for path in own.rglob("*") if path.is_file()}
    commit = "a" * 40

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.partition("?")[0]
            if "/resolve/" in path:
                body = files[path.split("/", 6)[6]]
            elif "/tree/" in path:
                body = json.dumps(
                    [
                        {"type": "file", "path": name, "size": len(each), "oid": hashlib.sha1(each).hexdigest()}
                        for name, each in files.items()
                    ]
                ).encode()
            else:
                body = json.dumps(
                    {"id": "lab/assay", "sha": commit, "siblings": [{"rfilename": name} for name in files]}
                ).encode()
            self.send_response(200)
            for key, text in (
                ("ETag", hashlib.sha1(body).hexdigest()),
                ("X-Repo-Commit", commit),
                ("Content-Length", len(body)),
            ):
                self.send_header(key, str(text))
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

    with loopback(Hub) as server:
        environment = {"HF_ENDPOINT": server, "HF_HOME": str(tmp_path / "hf")}
        online = command("run", "lab/assay", "--json", **environment)
    offline = command("run", "lab/assay", "--json", **environment)
    assert (online.returncode, offline.returncode) == (0, 0), online.stderr + offline.stderr
    assert json.loads(online.stdout)["rows"] == json.loads(offline.stdout)["rows"] == nullrow.run(own)["rows"]


def test_an_edited_task_says_so(own):
    path = own / "data/default/test.parquet"
    pq.write_table(pq.read_table(path).slice(1), path)
    assert "test.parquet changed" in " ".join(nullrow.run(own, resamples=0)["task"]["notes"])


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("format: 1", "format: 2", "later nullrow"),
        ("primary_metric", "primary_metrik", "no such key"),
        ("spearman", "spearmann", "'spearman'"),
        ("- length", "- lenght", "'length'"),
    ],
)
def test_a_faulty_spec_is_refused(own, cli, old, new, words):
    (own / "task.yaml").write_text((own / "task.yaml").read_text().replace(old, new))
    cli("run", own).refused(words)


def test_build_overwrites_nothing_and_ignores_no_flag(own, cli, write, tmp_path):
    path = write("scan.csv", scan_table("MKTAYIAKQR"))
    cli("build", path, "--label", "y", "--out", own).refused("not empty")
    cli("build", path, "--label", "y", "--mutant", "mutant", "--out", tmp_path / "new").refused("--wild-type")
    cli("build", "amyloid", "--label", "y").refused("--label is for your own table")
    cli("build", path).refused("--label", "--out")
    assert not (tmp_path / "new").exists()


def test_two_jobs_share_one_home_without_a_network(write, fresh_cache, checkpoints, closed_port):
    arguments = [
        "run",
        "proteingym:A",
        "--from",
        gym(write, A=["K2A", "T3C", "M1A"]),
        "--model",
        checkpoints.masked,
        "--json",
    ]
    environment = os.environ | {"HF_ENDPOINT": closed_port}
    jobs = [
        subprocess.Popen([sys.executable, "-m", "nullrow", *arguments], stdout=subprocess.PIPE, env=environment)
        for _ in range(2)
    ]
    first, second = (json.loads(job.communicate(timeout=300)[0]) for job in jobs)
    assert first["rows"] == second["rows"]
