"""The first line of a report, and its methods paragraph."""

import html
import re

import evaluate
import numpy as np
import pandas as pd
import pytest

import nullrow
from tests.helpers import one, random_sequence, row, scan_table


def weak(n, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=n)
    return {"y": y, "model": 0.15 * y + rng.normal(size=n)}


def test_the_terminal_the_page_and_a_module_say_the_same_with_the_reports_numbers():
    table = weak(500)
    report = nullrow.audit(table, label="y", score="model")
    summary, found = report["verdicts"][0]["summary"], row(report, "model", "spearman")
    assert summary == (
        f"model beats chance: Spearman {found['value']:.3f} against 0.000, a difference of {found['value']:+.3f} "
        f"(95% interval {found['low']:+.3f} to {found['high']:+.3f})."
    )
    assert " ".join(str(report).split()).startswith(f"above_controls {summary}")
    assert summary in html.unescape(report.to_html())
    module = evaluate.load(nullrow.metric_path("correlation"))
    result = module.compute(predictions=table["model"], references=table["y"])
    # A module draws its own resamples.
    assert result["summary"].partition("interval")[0] == summary.partition("interval")[0]


def test_the_amount_of_data_that_would_show_a_lead_does_so_four_times_in_five():
    """For a lead of exactly the true size, so that only the formula is tested."""
    truth = 6 / np.pi * np.arcsin(0.15 / np.hypot(0.15, 1) / 2)
    reports = (nullrow.audit(weak(70, seed), label="y", score="model") for seed in range(300))
    report = next(each for each in reports if abs(row(each, "model", "spearman")["value"] - truth) < 0.005)
    factor = int(re.search(r"about (\d+) times as much data", report["verdicts"][0]["summary"])[1])
    larger = [nullrow.audit(weak(70 * factor, seed), label="y", score="model", resamples=200) for seed in range(60)]
    assert 0.6 < np.mean([each["verdicts"][0]["verdict"] == "above_controls" for each in larger]) < 0.95


def test_the_placebos_are_a_row_of_every_table():
    report = nullrow.audit(weak(200), label="y", score="model")
    shown = f"{report['placebos'][0]['threshold']:.3f} (p = {report['placebos'][0]['p']:.2g})"
    assert all(shown in text for text in (str(report), report.to_html(), report.to_markdown(), report.to_latex()))


METHODS = {
    "intervals": "bootstrap intervals",
    "placebos": "placebos: its own scores",
    "widening": "widened",
    "groups": "among the groups",
    "letters": "letters relabelled",
    "held": "We also held",
    "required": "above chance within the levels",
    "filled": "random draw",
    "adjusted": "adjusted for",
    "rule": "counted as above",
}


@pytest.mark.parametrize(
    ("options", "done"),
    [
        ({"resamples": 0}, ""),
        ({"group": "same"}, ""),
        ({}, "intervals placebos rule"),
        ({"group": "g"}, "intervals placebos rule widening groups held"),
        ({"mutant": "mutant", "score": ["a", "b"]}, "intervals placebos rule widening letters held adjusted"),
        ({"score": "gaps", "hold": "g"}, "intervals placebos rule held required filled"),
    ],
)
def test_the_methods_paragraph_says_just_what_was_done(options, done):
    rng = np.random.default_rng(0)
    table = scan_table(random_sequence(rng, 30), n=1500).rename(columns={"mutant": "name"})
    table = table.assign(mutant=table.name, a=rng.normal(size=len(table)), b=table.y, g=table.index % 20, same=1)
    table = table.assign(gaps=table.a.mask(table.index % 7 == 0))
    methods = nullrow.audit(table, label="y", **{"score": "a", "resamples": 100} | options).methods()
    assert {name for name, words in METHODS.items() if words in methods} == set(done.split())


def test_a_library_at_a_few_sites_names_them():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"mutant": ["WT", *(f"A{at}{new}" for at in (3, 9, 20, 21) for new in "CDEFGHIKLMNPQRS")]})
    table["y"] = rng.normal(size=len(table))
    report = nullrow.audit(table.assign(s=table.y), label="y", score="s", mutant="mutant")
    assert one(report["units"], unit="all")["resampling_units"] == len(table)
    assert report["verdicts"][0]["verdict"] == "above_controls"
    assert "these 4 sites only (A3, A9, A20, A21)" in report["verdicts"][0]["summary"]
    assert "A3, A9, A20, A21 only" in report.methods() and "by substitution" in report.methods()
