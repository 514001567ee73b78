"""Publishing to a stand-in Hub, and coming back through the real clients."""

import doctest
import hashlib
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import yaml

import nullrow
from benchmarks import pair_items
from nullrow.plugins import plugin_folders
from nullrow.tasks.opening import built_in_specs, open_task
from tests.conftest import ROOT
from tests.helpers import AMFR, random_sequence, supervised_table
from tests.hub import Repo

TASKS = {
    "amyloid": "default",
    "proteingym": AMFR,
    "flip2": "rhomax/by_wild_type",
    "mfass": "all",
    "ribosome_load": "snv",
    "operons": "default",
    "interactions": "default",
    "enhancers": "k562",
    "pairctrl": "operon_expr",
    "rna_structure": "panel",
    "motif": "synthetic",
}
# The folder under ../shared that holds a task's source files. A task that is not here is downloaded or generated.
FOLDERS = dict.fromkeys(
    ("proteingym", "flip2", "mfass", "ribosome_load", "operons", "interactions", "enhancers"), "data"
)
WITHHELD = ("mfass", "ribosome_load", "interactions", "pairctrl")


def tables_in(repo):
    return {name: pq.read_table(io.BytesIO(each)) for name, each in repo.files.items() if name.endswith(".parquet")}


def test_every_task_is_published_here():
    assert set(TASKS) == {spec.name for spec in built_in_specs()}


@pytest.mark.parametrize("name", TASKS)
def test_a_task_comes_back_by_its_id(name, hub, cli, request, write, tmp_path):
    import datasets

    config, target = TASKS[name], f"lab/nullrow_{name}"
    sources = [request.getfixturevalue("data").parent / FOLDERS[name]] if name in FOLDERS else []
    if name == "pairctrl":
        sources = [write("theirs/operon_expr/items.parquet", pair_items.operons(300, 2)[0].to_parquet()).parents[1]]
    publish = [
        "publish",
        "task",
        f"{name}:{config}",
        "--namespace",
        "lab",
        *(f"--from={each}" for each in sources),
        "--json",
    ]
    assert [cli(*publish).json[0]["outcome"] for _ in range(2)] == ["created", "unchanged"]
    repo = hub.repos["dataset", target]
    assert repo.commits == 1 and {"task.yaml", "README.md", "DATASHEET.md", "NOTICE"} < set(repo.files)
    sums = dict(line.split("  ")[::-1] for line in repo.files["SHA256SUMS"].decode().splitlines())
    assert sums == {
        file: hashlib.sha256(each).hexdigest()
        for file, each in repo.files.items()
        if file not in ("SHA256SUMS", ".gitattributes")
    }
    local = open_task(f"{name}:{config}", sources, with_sequences=False)
    for source in local.spec.configs[config].sources:
        assert source.sha256 in repo.files["NOTICE"].decode()
        assert any(credit.covers(source.name) for credit in local.spec.credits), source.name

    rows, loaded = local.load(config), datasets.load_dataset(target)
    if name in WITHHELD:
        assert [
            set(each.column_names) <= {"config", "split", "item_id", "rows"} for each in tables_in(repo).values()
        ] == [True]
        assert ("item_id" in loaded["index"].column_names) == (name in ("mfass", "ribosome_load"))
        assert "no script" in repo.files["README.md"].decode()
        for file, content in repo.files.items():
            write(f"download/{file}", content)
        join = [sys.executable, tmp_path / "download/join.py", "--from", *sources, "--out", tmp_path / "joined"]
        assert (joined := subprocess.run(join, capture_output=True, text=True)).returncode == 0, joined.stderr
        loaded = datasets.load_dataset(str(tmp_path / "joined"))
    assert sorted(each for split in loaded.values() for each in split["item_id"]) == sorted(rows["item_id"].to_pylist())

    def report(task, places):
        options = {"sources": places, "resamples": 20, "views": "strict" if name == "interactions" else ()}
        if name in ("rna_structure", "motif"):
            return nullrow.run(
                task,
                "profile" if name == "motif" else ROOT / "examples/my_model.py",
                untrained=False,
                rungs=[1] * (name != "motif"),
                **options,
            )
        return nullrow.score(
            task, {"item_id": rows["item_id"], "score": np.random.default_rng(0).random(len(rows))}, **options
        )

    ours, theirs = report(f"{name}:{config}", sources), report(target, sources if name in WITHHELD else [])
    assert (theirs["rows"], theirs["task"]["official"]) == (ours["rows"], ours["task"]["official"])
    if name not in (*WITHHELD, "rna_structure"):
        stored, items = tables_in(repo)[f"controls/{config}.parquet"].to_pandas(), ours.to_frame("items")
        assert stored.shape[1] > 4 and stored.equals(items[stored.columns])


@pytest.mark.parametrize("name", plugin_folders("metrics"))
def test_a_metric_loads_by_its_id_and_its_card_holds(name, hub, cli):
    assert [cli("publish", "metric", name, "--namespace", "lab", "--json").json[0]["outcome"] for _ in range(2)] == [
        "created",
        "unchanged",
    ]
    card = hub.repos["space", f"lab/nullrow_{name}"].files["README.md"].decode()
    assert f'evaluate.load("lab/nullrow_{name}")' in card and yaml.safe_load(card.split("---")[1])["sdk"] == "static"
    outcome = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(card, {}, name, name, 0))
    assert outcome.attempted > 2 and not outcome.failed
    assert any(method == "GET" and path.endswith(f"/nullrow_{name}.py") for method, path, _ in hub.requests)


def screen_with_genome(write, fasta_name):
    rng = np.random.default_rng(0)
    starts = rng.integers(4000, 50_000, 60)
    pairs = {
        "chrom": "chrT",
        "start": starts,
        "end": starts + 50,
        "gene": [f"g{at}" for at in range(60)],
        "tss": starts + 3000,
    }
    genome = random_sequence(rng, 60_000, "ACGT")
    return write("pairs.csv", pd.DataFrame(pairs | {"label": rng.integers(2, size=60)})), write(
        fasta_name, f">chrT\n{genome}\n"
    )


def test_restricted_data_is_refused_whatever_licence_is_claimed(hub, cli, write, tmp_path):
    pairs, genome = screen_with_genome(write, "genome.fa")
    given = ["--with", f"pairs={pairs}", "--with", f"fasta={genome}", "--with", "build=hg19"]
    assert cli("build", "enhancers", *given, "--licence", "MIT", "--out", tmp_path / "joined").status == 0
    cli("publish", "task", tmp_path / "joined", "--namespace", "lab").refused("joined from files")

    columns = ["--label", "y", "--sequence", "seq", "--split", "split"]
    for file, licence, words in (("snv_data_clean.txt", "MIT", "none declared"), ("mine.csv", None, "--licence")):
        folder = tmp_path / f"task_{licence}"
        assert (
            cli(
                "build",
                write(file, supervised_table()),
                *columns,
                *["--licence", licence] * bool(licence),
                "--out",
                folder,
            ).status
            == 0
        )
        cli("publish", "task", folder, "--namespace", "lab").refused(words)
        assert (
            cli(
                "score",
                folder,
                write("s.csv", "item_id,score\n" + "".join(f"s{at},{at}\n" for at in range(240))),
                "--out",
                folder / "run",
            ).status
            == 0
        )
        cli("publish", "results", folder / "run", "--namespace", "lab").refused("cannot be uploaded")
    cli("publish", "space", "mfass", "--namespace", "lab").refused("may not be redistributed")
    assert hub.repos == {}


def test_a_joined_genome_stays_at_home(hub, cli, data, tmp_path):
    """A folder of an earlier release says nothing of its join but the name of its source."""
    assert cli("build", "enhancers", "--from", data, "--out", tmp_path / "task").status == 0
    spec = yaml.safe_load((tmp_path / "task/task.yaml").read_text())
    spec["configs"]["k562"]["sources"].append({"name": "hg38.fa", "sha256": "0" * 64})
    (tmp_path / "task/task.yaml").write_text(yaml.safe_dump(spec))
    assert cli("publish", "task", tmp_path / "task", "--namespace", "lab").status == 0
    assert list(tables_in(hub.repos["dataset", "lab/nullrow_enhancers"])) == ["index.parquet"]
    report = nullrow.run("lab/nullrow_enhancers", sources=data, resamples=0)
    assert not report["task"]["official"] and "another hg38.fa" in report["task"]["notes"][-1]


def test_a_dry_run_touches_nothing_and_nothing_is_removed_unasked(hub, cli, tmp_path, monkeypatch):
    [planned] = cli(
        "publish",
        "task",
        "rna_structure:panel,with_withdrawn",
        "--namespace",
        "lab",
        "--dry-run",
        "--out",
        tmp_path / "look",
        "--json",
    ).json
    assert hub.requests == [] and all(
        (tmp_path / "look/nullrow_rna_structure" / name).is_file() for name in planned["files"]
    )
    hub.add_folder("dataset", planned["repo"], tmp_path / "look/nullrow_rna_structure")
    cli("publish", "task", "rna_structure", "--namespace", "lab").refused("data/with_withdrawn", "--replace")
    assert (
        len(cli("publish", "task", "rna_structure", "--namespace", "lab", "--replace", "--json").json[0]["removed"])
        == 2
    )

    hub.repos["space", "lab/nullrow_mse"] = Repo({"thesis.txt": b"mine"})
    cli("publish", "metric", "mse", "--namespace", "lab").refused("thesis.txt")
    cli("publish", "metric", "--namespace", "../x").refused("no namespace")
    cli("publish", "tusk", "--namespace", "lab").refused("Did you mean 'task'")
    monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    cli("publish", "metric", "ndcg", "--namespace", "lab").refused("hf auth login")
