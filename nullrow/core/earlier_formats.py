"""Completes what an earlier release stored, so that other code can read every report in the same way.

Releases before 0.4 did not store a task's kind or a scorer's provenance. They can be told only from the names of
metrics and scorers, and this is the one place where anything is read from a name.
"""

import re
from dataclasses import asdict

from nullrow.core.scores import Provenance, combination_name
from nullrow.core.study import Record

_KIND_BY_METRIC = {
    "auroc_within": "pairs",
    "rung1_families": "structures",
    "rung3_families": "structures",
    "motif_recovery": "families",
    "motif_retention": "families",
}
_FIRST_SETTINGS = {"is_calibrated": False, "edition": 1}


def study_description(stored: Record, report: Record) -> Record:
    """Return the stored description of one of a report's studies, with every key that today's release stores."""
    if "kind" in stored:
        return stored
    kinds = [_KIND_BY_METRIC[name] for name in stored["protocol"]["metrics"] if name in _KIND_BY_METRIC]
    runs = {record["scorer"]: record for record in report["receipt"]["models"]}
    return stored | {
        # The other kinds all add nothing to a report, so any of them will do.
        "kind": kinds[0] if kinds else "table",
        "protocol": _FIRST_SETTINGS | stored["protocol"],
        "findings": stored.get("findings", []),
        "scorers": [_completed_scorer(scorer, runs.get(scorer["name"])) for scorer in stored["scorers"]],
        "parts": [{"shortcuts": {}, "sites": []} | part for part in stored["parts"]],
    }


def _completed_scorer(stored: Record, run: Record | None) -> Record:
    name = stored["name"]
    control_type = name.partition("(")[0] if stored["control_for"] else None
    is_combination = stored["role"] == "model" and not stored["decides"]
    added = {
        **asdict(_provenance(stored, run)),
        "control_type": control_type,
        "is_missingness": control_type == "missingness",
        "made_from": name.removesuffix(combination_name("")) if is_combination else None,
    }
    return added | stored


def _provenance(stored: Record, run: Record | None) -> Provenance:
    if run:
        is_probe = run["strategy"] == "probe"
        return Provenance(
            "model", run["model"], run.get("licence", ""), setting="supervised" if is_probe else "zero-shot"
        )
    if published := re.match(r"as published with the task \((.*)\)", stored["description"]):
        return Provenance("published", licence=published[1])
    if stored["role"] == "control":
        return Provenance("user" if stored["description"].startswith("given scores") else "built_in")
    if stored["name"] == "profile" and "outcomes" in stored:
        return Provenance("built_in", setting="supervised")
    return Provenance("user")
