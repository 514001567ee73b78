"""This module defines and reads the plan file. `docs/plan.schema.json` is made from its classes."""

import hashlib
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from nullrow.analysis.finding_records import finding_codes
from nullrow.core.settings import metric_named
from nullrow.core.study import Record
from nullrow.errors import suggest
from nullrow.io.documents import StrictDocument, parse_document
from nullrow.io.reading import decoded, read_bytes
from nullrow.tasks.breakdowns import Breakdown

FORMAT = 1
SOLE_MODEL = "model"
"""In a plan, this name stands for the only model of a run."""
MetricName = Annotated[str, AfterValidator(lambda name: metric_named(name).name)]


class _Check(StrictDocument):
    name: str = ""
    scorer: str = Field(SOLE_MODEL, description="A scorer's name; `model` stands for the only model.")
    metric: MetricName | None = Field(None, description="By default the primary one.")
    view: str | None = Field(None, description="For pairs; by default the primary one.")
    unit: str | None = Field(None, description="A part or a subgroup; by default the headline's.")
    population: Literal["own", "common", "filled", "full"] | None = Field(
        None, description="By default the headline's."
    )


class Comparison(_Check):
    """Met where the whole paired interval favours `scorer` by more than the margin."""

    against: str
    margin: float = Field(0, description="A negative margin asks only that the scorer be no worse by that much.")


class Rule(_Check):
    """One condition."""

    at_least: float | None = Field(None, description="The whole interval lies at or above this value.")
    at_most: float | None = Field(None, description="The whole interval lies at or below this value.")
    verdict: Literal["above_controls", "not_separated", "below_controls"] | None = None
    coverage: float | None = Field(None, gt=0, le=1, description="At least this share of the items is scored.")
    no_finding: str | None = Field(None, description="The report raises no finding with this code.")

    @model_validator(mode="after")
    def _one_condition(self) -> Self:
        subject_keys = {"scorer", "view", "unit"}
        keys_by_condition = {
            "at_least": {*subject_keys, "metric", "population"},
            "at_most": {*subject_keys, "metric", "population"},
            "verdict": subject_keys,
            "coverage": subject_keys,
            "no_finding": {"view"},
        }
        conditions = [name for name in keys_by_condition if getattr(self, name) is not None]
        if len(conditions) != 1:
            raise ValueError(f"a rule needs exactly one of {', '.join(keys_by_condition)}")
        [condition] = conditions
        unused_keys = self.model_fields_set - {"name", condition, *keys_by_condition[condition]}
        if unused_keys:
            raise ValueError(f"{min(unused_keys)} has no meaning beside {condition}")
        if self.no_finding is not None and self.no_finding not in finding_codes():
            raise ValueError(f"there is no finding {self.no_finding!r}. {suggest(self.no_finding, finding_codes())}")
        return self


class Plan(StrictDocument):
    """Checks that are declared before a nullrow run."""

    manual: ClassVar[str] = "docs/plans.md"
    format: Literal[1] = 1
    title: str = ""
    comparisons: list[Comparison] = Field(default_factory=list)
    breakdowns: list[str] = Field(default_factory=list, description="As for --by: COLUMN, or COLUMN:EDGE,EDGE.")
    rules: list[Rule] = Field(default_factory=list)

    @model_validator(mode="after")
    def _has_checks(self) -> Self:
        if not (self.comparisons or self.breakdowns or self.rules):
            raise ValueError("a plan needs at least one of comparisons, breakdowns and rules")
        columns = [Breakdown.parse(text).column for text in self.breakdowns]
        if len(set(columns)) < len(columns):
            raise ValueError("a column can be broken down in one way only")
        return self


def parse_plan(text: str, name: str) -> Plan:
    """Parse and validate a plan's text. Errors call the plan `name`."""
    return parse_document(text, Plan, name, newest_format=FORMAT)


def read_plan(path: Path) -> tuple[Record, Plan]:
    """Read a plan file, and return its entry for the report's receipt together with the plan."""
    content = read_bytes(path)
    text = decoded(content, str(path))
    receipt_entry = {"name": path.name, "sha256": hashlib.sha256(content).hexdigest(), "text": text}
    return receipt_entry, parse_plan(text, str(path))
