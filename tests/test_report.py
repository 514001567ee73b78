"""The report's contract, and its forms."""

import base64
import json
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import nullrow
from nullrow import InputError
from tests.helpers import value

HOSTILE = ["<script>alert(1)</script>", "a|b_*c* [red]$x^2$ \\input{x} 5% & #1 β 中", "=1+1\x1b[2J"]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    scores = {name: np.where(rng.random(300) < 0.1, np.nan, y + rng.normal(size=300)) for name in ["plain", *HOSTILE]}
    return pd.DataFrame({"id": [f"<b>{at}" for at in range(300)], "y": y, "kind": np.resize(HOSTILE, 300), **scores})


@pytest.fixture(scope="module")
def hostile(table):
    return nullrow.audit(table, label="y", score=HOSTILE, by="kind", capacity=20, resamples=50)


def test_the_json_keeps_its_contract(cli, write, table, tmp_path):
    result = cli(
        "audit", write("t.csv", table), "--label", "y", "--score", "plain", "--json", "--out", tmp_path / "out"
    )
    report = json.loads(result.out, parse_constant=pytest.fail)
    keys = {
        "rows": "scorer role metric view unit population value low high undefined n n_positive details",
        "coverage": "scorer eligible scored positives_eligible positives_scored unscored",
        "differences": "minuend subtrahend metric view unit population value low high",
        "verdicts": "scorer verdict strongest_control",
        "findings": "code message",
    }
    for name, expected in keys.items():
        assert report[name] and all(set(expected.split()) <= set(record) for record in report[name])
    assert report["format"] == 1 and {"name", "version", "official", "primary_metric"} <= set(report["task"])
    assert {"inputs", "outputs", "models", "settings", "seed", "versions", "wall_seconds"} <= set(report["receipt"])
    assert report == json.loads((tmp_path / "out/report.json").read_text())
    items = pd.read_parquet(tmp_path / "out/items.parquet")
    assert items["score:plain"].equals(table.plain) and items["reason:plain"].isna().equals(table.plain.notna())


def test_names_stay_text_on_the_page(hostile):
    page = hostile.to_html()
    assert "&lt;script&gt;" in page and "<script" not in page and "<b>" not in page
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="([^"]*)"', page))
    plots = [ElementTree.fromstring(base64.b64decode(svg)) for svg in re.findall(r'base64,([^"]*)"', page)]
    assert len(plots) == 3 and HOSTILE[0] in "".join(plots[0].itertext())
    assert hostile._repr_html_().lstrip().startswith("<style>")


def test_names_stay_text_in_the_terminal(hostile):
    assert "\x1b" not in str(hostile) and "[red]" in str(hostile)


def test_names_stay_text_in_markdown(hostile):
    page = ElementTree.fromstring(f"<div>{MarkdownIt().enable('table').render(hostile.to_markdown())}</div>")
    rows = {row[0].text: [cell.text for cell in row[1:]] for row in page.iter("tr")}
    assert rows[HOSTILE[1]][0].startswith(f"{value(hostile, HOSTILE[1], 'precision_at_capacity'):.3f} [")
    assert HOSTILE[0] in rows and "constant (control)" in rows


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_the_latex_table_compiles(hostile, tmp_path):
    (tmp_path / "t.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
        + f"\n{hostile.to_latex()}\n\\end{{document}}"
    )
    result = subprocess.run(
        ["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    assert result.returncode == 0 and "Overfull" not in result.stdout, result.stdout


def test_latex_escapes_every_special_character(hostile):
    assert (
        r"a\textbar{}b\_{*}c{*} {[}red{]}\$x\textasciicircum{}2\$ \textbackslash{}input\{x\} 5\% \& \#1"
        in hostile.to_latex()
    )


def test_the_methods_paragraph_follows_the_run(cli, write, table):
    options = ["--label", "y", "--score", "plain", "--group", "kind", "--seed", 7, "--resamples", 200]
    text = cli("audit", write("t.csv", table), *options, "--format", "methods").out
    for words in (
        "200 resamples by kind (3 of them; seed 7)",
        f"scored {table.plain.count()} of 300",
        "AUROC",
        "missingness",
    ):
        assert words in text


def test_a_failed_write_keeps_the_earlier_report(table, hostile, tmp_path, monkeypatch):
    nullrow.audit(table, label="y", score="plain", resamples=0, out=tmp_path)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    def full_disk(data):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("nullrow.report.folder.as_json", full_disk)
    with pytest.raises(InputError, match="No space left"):
        hostile.save(tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_out_never_replaces_an_input(table, tmp_path):
    table.to_parquet(tmp_path / "items.parquet")
    with pytest.raises(InputError, match="not written by nullrow"):
        nullrow.audit(tmp_path / "items.parquet", label="y", score="plain", resamples=0, out=tmp_path)


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [
        (["--help"], {"numpy", "pandas", "pyarrow"}),
        (["audit", "t.csv", "--label", "y", "--score", "plain"], {"torch", "evaluate", "datasets"}),
    ],
)
def test_light_commands_import_nothing_heavy(write, table, arguments, absent):
    command = [sys.executable, "-X", "importtime", "-m", "nullrow", *arguments]
    result = subprocess.run(command, cwd=write("t.csv", table).parent, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported and not absent & imported
