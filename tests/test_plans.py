import hashlib
import json

import pytest

import nullrow
from nullrow.report.plans.schema import Plan
from tests.conftest import ROOT
from tests.helpers import supervised_table

CHECKS = {
    "comparisons": [
        ({"scorer": "composition", "against": "gc", "metric": "mse"}, "met"),
        ({"scorer": "gc", "against": "composition", "metric": "mse"}, "not_met"),
        ({"against": "constant"}, "met"),
        ({"against": "constant", "margin": 0.9}, "not_met"),
        ({"scorer": "gc", "against": "model", "margin": -1}, "met"),
        ({"against": "untrained"}, "not_executed"),
        ({"against": "constant", "metric": "auroc"}, "not_executed"),
        ({"against": "constant", "unit": "site=moon"}, "not_executed"),
        ({"against": "constant", "unit": "gc=0.5+"}, "met"),
    ],
    "breakdowns": [
        ("gc:0.5", "met"),
        ("lab", "not_executed"),
        ("absent", "not_executed"),
        ("mutations", "not_executed"),
    ],
    "rules": [
        ({"at_least": 0.5}, "met"),
        ({"at_least": 0.95}, "not_met"),
        ({"scorer": "composition", "metric": "mse", "at_most": 2}, "met"),
        ({"scorer": "constant", "at_least": 0}, "not_executed"),
        ({"verdict": "above_controls"}, "met"),
        ({"verdict": "below_controls"}, "not_met"),
        ({"coverage": 1}, "met"),
        ({"no_finding": "leakage"}, "met"),
        ({"no_finding": "no_contrast"}, "not_met"),
        ({"no_finding": "population_reversal"}, "not_executed"),
    ],
}


def test_every_check_ends_with_an_outcome_and_a_reason(write, tmp_path):
    plan = write("plan.yaml", json.dumps({kind: [check for check, _ in checks] for kind, checks in CHECKS.items()}))
    table = supervised_table(n=1500).assign(lab="one")
    report = nullrow.audit(
        table, label="y", score="hidden", sequence="seq", split="split", plan=plan, out=tmp_path / "run"
    )
    assert [check["outcome"] for check in report["checks"]] == [
        outcome for checks in CHECKS.values() for _, outcome in checks
    ]
    assert all(check["reason"] for check in report["checks"])
    assert report["receipt"]["plan"]["sha256"] == hashlib.sha256(plan.read_bytes()).hexdigest()
    assert str(report).count("not executed") == 8
    assert nullrow.verify(tmp_path / "run").failures == []


def test_leakage_that_was_never_looked_for_is_not_absent(write):
    report = nullrow.audit(
        supervised_table(), label="y", score="hidden", plan=write("p.yaml", "rules: [{no_finding: leakage}]")
    )
    assert report["checks"][0]["outcome"] == "not_executed"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "at the top"),
        ("title: nothing", "at least one"),
        ("rule: []", "at rule: no such key"),
        ("rules: [{at_least: 1, at_most: 2}]", "exactly one"),
        ("rules: [{verdict: above_controls, metric: mse}]", "metric has no meaning"),
        ("rules: [{no_finding: leakge}]", "Did you mean 'leakage'"),
        ("comparisons: [{against: gc, metric: mes}]", "comparisons.1.metric"),
        ("rules: [{coverage: 1}]\nrules: [{coverage: 0.5}]", "line 2: the key 'rules' is repeated"),
        ("format: 2", "later nullrow"),
    ],
)
def test_a_faulty_plan_is_refused_before_the_run(cli, write, text, words):
    cli("run", "amyloid", "--model", "./absent", "--plan", write("plan.yaml", text)).refused("plan.yaml", words)


def test_the_published_schema_is_current():
    assert json.loads((ROOT / "docs/plan.schema.json").read_text()) == Plan.model_json_schema()
