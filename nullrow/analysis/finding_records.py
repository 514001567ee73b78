"""A finding is something that a reader must know before quoting a number. Each has a code and a message."""

from typing import Any

from nullrow.core.registry import KINDS
from nullrow.core.study import WHOLE, Record

GRAVEST_CODES = (
    "leakage",
    "conflicting_labels",
    "similar_names",
    "explained_by_shortcut",
    "reversed_direction",
    "constant_scores",
)
OTHER_CODES = ("population_reversal", "subgroup_reversal", "tie_at_cutoff", "incomplete_coverage")
MINOR_CODES = ("control_near_ceiling", "selection_overflow", "concentrated_selection", "few_groups", "no_contrast")


def finding_codes() -> list[str]:
    """Return the code of every finding that a report can have, the gravest first."""
    of_kinds = [code for kind in KINDS.all().values() for code in kind.finding_codes]
    return [*GRAVEST_CODES, *of_kinds, *OTHER_CODES, *MINOR_CODES]


def finding(code: str, message: str, *, unit: str = WHOLE, **facts: Any) -> Record:
    """Return a finding's record, with `facts` as further keys. Its message names the unit unless that is `all`."""
    return {"code": code, "message": message if unit == WHOLE else f"{unit}: {message}", "unit": unit, **facts}
