"""Looks up records in a report's JSON, which holds them as long lists."""

from functools import cached_property
from typing import Any

from nullrow.analysis.populations import POPULATIONS, all_items_population, headline_population
from nullrow.core.earlier_formats import study_description
from nullrow.core.registry import KINDS
from nullrow.core.settings import EDITION
from nullrow.core.study import Record
from nullrow.stats.metrics import METRICS

LONG_FORM = ("rows", "differences", "placebos", "shortcuts")
"""The keys of a report that hold the records of every view. Reports before release 0.4 lack the last two."""


class Results:
    """Gives access to one view of a report, which by default is the headline's.

    A view is one choice of items and labels. A unit is a part, a subgroup, or a mean over parts.
    """

    def __init__(self, report: Record, view: str | None = None) -> None:
        self.report = report
        self.views = [report["headline"]["view"], *report["views"]]
        self.view = view or self.views[0]
        long_form = {key: [each for each in report.get(key, ()) if each["view"] == self.view] for key in LONG_FORM}
        data = report | report["views"].get(self.view, {}) | long_form
        data["study"] = study_description(data["study"], report)
        self.data = data
        """The report's keys, as they would be if this were its only view."""
        self.kind: Any = KINDS.named(data["study"]["kind"])
        """The task's `TaskKind`."""
        self.settings: Record = data["study"]["protocol"]
        self.primary: str = self.settings["primary_metric"]
        self.scorers: dict[str, Record] = {scorer["name"]: scorer for scorer in data["study"]["scorers"]}
        self.units: dict[str, Record] = {unit["unit"]: unit for unit in data["units"]}
        self._rows = {(row["scorer"], row["metric"], row["unit"], row["population"]): row for row in data["rows"]}
        populations_with_rows = {row["population"] for row in data["rows"]}
        metrics_with_rows = {row["metric"] for row in data["rows"]}
        self.populations = [name for name in POPULATIONS if name in populations_with_rows]
        self.metrics = [name for name in self.settings["metrics"] if name in metrics_with_rows]

    @cached_property
    def models(self) -> list[str]:
        """Return the models that get a verdict. If the report has a single ranking of them, the best comes first."""
        names = [name for name, scorer in self.scorers.items() if scorer["role"] == "model" and scorer["decides"]]
        ranked = [record["scorer"] for record in self.data["ranking"]]
        return ranked if len(ranked) == len(names) else names

    @property
    def scorers_in_order(self) -> list[str]:
        """Return the names of all scorers as tables list them: the models in their order, then the others."""
        return list(dict.fromkeys([*self.models, *self.scorers]))

    @property
    def paired_populations(self) -> list[str]:
        """Return the populations on which two scorers are compared: the items that all scored, and all items."""
        all_items = all_items_population(METRICS[self.primary], self.populations)
        return [name for name in self.populations if name in ("common", all_items)]

    @property
    def is_current(self) -> bool:
        """Return whether the report was made by today's rules, and not by those of an earlier release."""
        return self.settings["edition"] >= EDITION

    @property
    def is_adjusted(self) -> bool:
        """Return whether some intervals allow for the number of models."""
        return self.is_current and len(self.models) > 1 and self.settings["n_resamples"] > 0

    @cached_property
    def parts(self) -> list[str]:
        """Return the names of the parts."""
        return [name for name, unit in self.units.items() if unit["kind"] == "part"]

    @property
    def means(self) -> list[str]:
        """Return the names of the means over parts, other than the headline."""
        return list(self.data["study"]["means"])

    @cached_property
    def headline_units(self) -> list[str]:
        """Return the headline's unit in a list, or all the parts if no rule averages them."""
        unit = self.data["headline"]["unit"]
        return [unit] if unit in self.units else self.parts

    def subgroups(self, within: str | None = None) -> list[str]:
        """Return the names of the subgroups of one part or mean, or by default of all."""
        return [name for name, unit in self.units.items() if unit["within"] and within in (None, unit["within"])]

    def population(self, metric: str) -> str:
        """Return the population on which the report quotes this metric."""
        return headline_population(METRICS[metric], self.populations)

    def row(self, scorer: str, metric: str, unit: str, population: str | None = None) -> Record | None:
        """Return the record of a scorer's value and interval, by default on the metric's headline population."""
        return self._rows.get((scorer, metric, unit, population or self.population(metric)))

    @cached_property
    def _differences(self) -> dict[tuple[str, ...], Record]:
        keys = ("minuend", "subtrahend", "metric", "unit", "population")
        return {tuple(record[key] for key in keys): record for record in self.data["differences"]}

    def difference(
        self, minuend: str, subtrahend: str, metric: str, unit: str, population: str | None = None
    ) -> Record | None:
        """Return the record of `minuend` minus `subtrahend`, even if the report holds it the other way round."""
        place = (metric, unit, population or self.population(metric))
        opposite = self._differences.get((subtrahend, minuend, *place))
        if opposite is None:
            return self._differences.get((minuend, subtrahend, *place))
        record = opposite | {"minuend": minuend, "subtrahend": subtrahend, "value": _negated(opposite["value"])}
        for prefix in ("", "adjusted_", "between_parts_"):
            low, high = f"{prefix}low", f"{prefix}high"
            if low in opposite:
                record |= {low: _negated(opposite[high]), high: _negated(opposite[low])}
        return record

    def verdict(self, scorer: str, unit: str | None = None) -> Record | None:
        """Return a model's verdict on one unit, or by default its overall verdict."""
        for record in (*self.data["verdicts"], *self.data["unit_verdicts"]):
            if record["scorer"] == scorer and unit in (None, record["unit"]):
                return record
        return None

    def placebos(self, scorer: str, unit: str) -> Record | None:
        """Return the result of a model's placebo test on one unit, if it had one."""
        for record in self.data["placebos"]:
            if record["scorer"] == scorer and record["unit"] == unit:
                return record
        return None

    def own_control(self, model: str, control_type: str) -> str | None:
        """Return the name of a model's own control of this type, such as its missingness, if it has one."""
        for name, scorer in self.scorers.items():
            if (scorer["control_for"], scorer["control_type"]) == (model, control_type):
                return name
        return None

    def why_not_run(self, name: str) -> str | None:
        """Return the reason that the report gives under `not_run` for this name, if it gives one."""
        return next((record["reason"] for record in self.data["not_run"] if record["name"] == name), None)


def _negated(value: float | None) -> float | None:
    # Unlike a minus sign, subtraction never gives −0.0.
    return None if value is None else 0 - value
