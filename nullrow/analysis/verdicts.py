"""The rule of the verdict: whether a model beats its controls, its placebos and the shortcuts that must be held."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from nullrow.analysis.comparisons import controls_of
from nullrow.analysis.estimates import EstimateKey, SliceEstimates
from nullrow.analysis.populations import verdict_populations
from nullrow.analysis.shortcuts import held_columns, is_required
from nullrow.core.scores import Scores
from nullrow.core.study import ABOVE, BELOW, NOT_SEPARATED, Study
from nullrow.stats.bootstrap import Estimate, side_of, simultaneous_intervals
from nullrow.stats.placebos import simultaneous_sides

Obstacle = Literal["few_units", "control", "placebos", "shortcut"]


@dataclass(frozen=True)
class Verdict:
    outcome: str
    control: Scores
    """The control to quote: the strongest that beats the model, else the strongest unbeaten, else the strongest."""
    population: str
    """Where that comparison was made."""
    obstacle: Obstacle | None = None
    """What keeps the model from a verdict in either direction."""
    column: str | None = None
    """The shortcut, where that is the obstacle."""


@dataclass(frozen=True)
class _Sides:
    """The result of each of a model's tests: 1 in its favour, −1 against it, and 0 where the test leaves it open."""

    controls: Mapping[tuple[str, int], int]
    """By the control's name and the number of the population."""
    shortcuts: Mapping[tuple[str, int], int]
    """By the column and the number of its lead."""
    placebos: int | None


@dataclass
class Evidence:
    """What one model's verdict rests on. None of it depends on the other models of the run."""

    estimates: SliceEstimates
    model: Scores
    study: Study

    def __post_init__(self) -> None:
        estimates, model, study = self.estimates, self.model, self.study
        self.metric = study.settings.deciding
        self.populations = verdict_populations(model, self.metric, estimates.populations)
        self.controls = controls_of(estimates, model, study, self.populations[0])
        self.leads = {
            (control.name, at): estimates.lead(model, control, self.metric, population)
            or Estimate(undefined=f"it has no {self.metric.name}")
            for control in self.controls
            for at, population in enumerate(self.populations)
        }
        self.placebos = estimates.placebos.get(model.name)
        self.held = held_columns(estimates, model, study)
        self.required_leads = {
            (column, at): lead
            for column, held in self.held.items()
            if is_required(column, study)
            for at, lead in enumerate(held.leads)
        }

    @property
    def beyond_shortcuts(self) -> bool | None:
        """None where no column could be held."""
        tested = [held.is_beyond for held in self.held.values() if held.is_tested]
        return all(tested) if tested else None

    def stands_for_chance(self, control: Scores) -> bool:
        """Any control whose scores do not vary does, except where it predicts a value and not an order."""
        entry = self.estimates.entries[EstimateKey(control.name, self.metric.name, self.populations[0])]
        return not self.metric.is_error and (control.is_chance or not (entry.varies or self.metric.outcome))

    def verdict(self) -> Verdict:
        """The model's own verdict, as if it ran alone."""
        controls = {key: lead.side for key, lead in self.leads.items()}
        shortcuts = {key: lead.side for key, lead in self.required_leads.items()}
        return self.decide(_Sides(controls, shortcuts, self.placebos.side if self.placebos else None))

    def decide(self, sides: _Sides) -> Verdict:
        quoted, places = self.populations[0], range(len(self.populations))
        if self.estimates.has_too_few_units:
            return Verdict(NOT_SEPARATED, self.controls[0], quoted, "few_units")
        for control in self.controls:
            if all(sides.controls[control.name, at] == -1 for at in places) and self._can_lose_to(control, sides):
                return Verdict(BELOW, control, quoted)
        for at, population in enumerate(self.populations):
            for control in self.controls:
                if sides.controls[control.name, at] != 1:
                    return Verdict(NOT_SEPARATED, control, population, "control")
        if sides.placebos not in (None, 1):
            return Verdict(NOT_SEPARATED, self.controls[0], quoted, "placebos")
        for (column, _), side in sides.shortcuts.items():
            if side != 1:
                return Verdict(NOT_SEPARATED, self.controls[0], quoted, "shortcut", column)
        return Verdict(ABOVE, self.controls[0], quoted)

    def _can_lose_to(self, control: Scores, sides: _Sides) -> bool:
        if not self.stands_for_chance(control):
            return True
        # For a count of passed tests, chance is only the most that luck gives. Passing fewer is no loss to it.
        return not self.metric.is_count and sides.placebos in (None, -1)


def adjusted_verdicts(models: list[Evidence]) -> list[Verdict]:
    """The verdicts once every test allows for the number of models: the intervals and the placebos alike."""
    if len(models) < 2:
        return [each.verdict() for each in models]
    controls: list[dict[tuple[str, int], int]] = [{} for _ in models]
    for place in range(len(models[0].populations)):
        family = [{key: lead for key, lead in each.leads.items() if key[1] == place} for each in models]
        for known, found in zip(controls, _simultaneous(family), strict=True):
            known |= found
    shortcuts = _simultaneous([each.required_leads for each in models])
    drawn = {each.model.name: each.placebos for each in models if each.placebos}
    placebos = dict(zip(drawn, simultaneous_sides(list(drawn.values())), strict=True))
    return [
        each.decide(_Sides(controls[at], shortcuts[at], placebos.get(each.model.name)))
        for at, each in enumerate(models)
    ]


def _simultaneous(by_model: list[dict[tuple[str, int], Estimate]]) -> list[dict[tuple[str, int], int]]:
    intervals = iter(simultaneous_intervals([lead for leads in by_model for lead in leads.values()]))
    return [{key: side_of(next(intervals)) for key in leads} for leads in by_model]
