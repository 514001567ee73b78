"""Finds records in a report's long form."""

from functools import cached_property
from typing import Any

from nullrow.analysis.populations import POPULATIONS, headline_population
from nullrow.core.earlier_formats import study_description
from nullrow.core.registry import KINDS
from nullrow.core.settings import EDITION
from nullrow.core.study import Record
from nullrow.stats.metrics import METRICS

LONG_FORM = ("rows", "differences", "placebos", "shortcuts")
"""The keys of a report that hold the records of every view. Reports before release 0.4 lack the last two."""


class Results:
    def __init__(self, report: Record, view: str | None = None) -> None:
        """For one view of a report; by default the headline's."""
        self.report, self.views = report, [report["headline"]["view"], *report["views"]]
        self.view = view or self.views[0]
        long_form = {key: [each for each in report.get(key, ()) if each["view"] == self.view] for key in LONG_FORM}
        data = self.data = report | report["views"].get(self.view, {}) | long_form
        data["study"] = study_description(data["study"], report)
        self.kind: Any = KINDS.named(data["study"]["kind"])
        """The task's `TaskKind`."""
        self.settings: Record = data["study"]["protocol"]
        self.primary: str = self.settings["primary_metric"]
        self.scorers: dict[str, Record] = {scorer["name"]: scorer for scorer in data["study"]["scorers"]}
        self.units: dict[str, Record] = {unit["unit"]: unit for unit in data["units"]}
        self._rows = {(r["scorer"], r["metric"], r["unit"], r["population"]): r for r in data["rows"]}
        self.populations = [name for name in POPULATIONS if any(key[3] == name for key in self._rows)]
        self.metrics = [name for name in self.settings["metrics"] if any(key[1] == name for key in self._rows)]

    @cached_property
    def models(self) -> list[str]:
        """The models that get a verdict, best first where they are ranked once."""
        names = [name for name, scorer in self.scorers.items() if scorer["role"] == "model" and scorer["decides"]]
        ranked = [record["scorer"] for record in self.data["ranking"]]
        return ranked if len(ranked) == len(names) else names

    @property
    def is_current(self) -> bool:
        """False for a stored report that an earlier release made by its own rules."""
        return self.settings["edition"] >= EDITION

    @property
    def is_adjusted(self) -> bool:
        """Whether some intervals allow for the number of models."""
        return self.is_current and len(self.models) > 1 and self.settings["n_resamples"] > 0

    @cached_property
    def parts(self) -> list[str]:
        return [name for name, unit in self.units.items() if unit["kind"] == "part"]

    @property
    def means(self) -> list[str]:
        """Those besides the headline."""
        return list(self.data["study"]["means"])

    @cached_property
    def headline_units(self) -> list[str]:
        """The headline's unit; where no rule averages the parts, each of them."""
        unit = self.data["headline"]["unit"]
        return [unit] if unit in self.units else self.parts

    def subgroups(self, within: str | None = None) -> list[str]:
        return [name for name, unit in self.units.items() if unit["within"] and within in (None, unit["within"])]

    def population(self, metric: str) -> str:
        return headline_population(METRICS[metric], self.populations)

    def row(self, scorer: str, metric: str, unit: str, population: str | None = None) -> Record | None:
        return self._rows.get((scorer, metric, unit, population or self.population(metric)))

    @cached_property
    def _differences(self) -> dict[tuple[str, ...], Record]:
        keys = ("minuend", "subtrahend", "metric", "unit", "population")
        return {tuple(record[key] for key in keys): record for record in self.data["differences"]}

    def difference(
        self, minuend: str, subtrahend: str, metric: str, unit: str, population: str | None = None
    ) -> Record | None:
        """In the order asked for, whichever way the report holds it."""
        place = (metric, unit, population or self.population(metric))
        if (record := self._differences.get((subtrahend, minuend, *place))) is None:
            return self._differences.get((minuend, subtrahend, *place))
        turned = {"minuend": minuend, "subtrahend": subtrahend, "value": _negated(record["value"])}
        for low, high in ((f"{kind}low", f"{kind}high") for kind in ("", "adjusted_", "between_parts_")):
            if low in record:
                turned |= {low: _negated(record[high]), high: _negated(record[low])}
        return record | turned

    def verdict(self, scorer: str, unit: str | None = None) -> Record | None:
        records = [*self.data["verdicts"], *self.data["unit_verdicts"]]
        return next((each for each in records if each["scorer"] == scorer and unit in (None, each["unit"])), None)

    def placebos(self, scorer: str, unit: str) -> Record | None:
        return next((each for each in self.data["placebos"] if (each["scorer"], each["unit"]) == (scorer, unit)), None)

    def own_control(self, model: str, control_type: str) -> str | None:
        """Return the name of a model's own control of this type, such as its missingness, if it has one."""
        for name, scorer in self.scorers.items():
            if (scorer["control_for"], scorer["control_type"]) == (model, control_type):
                return name
        return None

    def why_not_run(self, name: str) -> str | None:
        return next((record["reason"] for record in self.data["not_run"] if record["name"] == name), None)


def _negated(value: float | None) -> float | None:
    return None if value is None else 0 - value
