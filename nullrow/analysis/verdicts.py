"""Decides whether a model beats its controls, its placebos and the shortcuts that must be held fixed.

A lead is a paired difference, signed so that a positive one favours the model. A test's side is 1 if it comes out in
the model's favour, −1 if it comes out against it, and 0 if it leaves the question open.
"""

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
LeadKey = tuple[str, int]
"""A control's name and the index of a population, or a shortcut's column and the index of one of its leads."""


@dataclass(frozen=True)
class Verdict:
    """Holds a model's verdict, and the comparison that a report quotes for it."""

    outcome: str
    """One of `above_controls`, `not_separated` and `below_controls`."""
    control: Scores
    """The control to quote: the strongest that beats the model, else the strongest unbeaten, else the strongest."""
    population: str
    """The population on which that comparison was made."""
    obstacle: Obstacle | None = None
    """What keeps the model from a verdict in either direction."""
    column: str | None = None
    """The shortcut's column, where that is the obstacle."""


@dataclass(frozen=True)
class _Sides:
    """Holds the side of each of a model's tests."""

    controls: Mapping[LeadKey, int]
    shortcuts: Mapping[LeadKey, int]
    placebos: int | None
    """None if the model has no placebos."""


@dataclass
class Evidence:
    """Gathers what one model's verdict rests on. None of it depends on the other models of the run."""

    estimates: SliceEstimates
    model: Scores
    study: Study

    def __post_init__(self) -> None:
        estimates, model, study = self.estimates, self.model, self.study
        self.metric = study.settings.deciding
        self.populations = verdict_populations(model, self.metric, estimates.populations)
        self.controls = controls_of(estimates, model, study, self.populations[0])
        """The controls that the model must beat, the strongest first."""
        self.leads: dict[LeadKey, Estimate] = {}
        """The model's lead over each control on each population."""
        for control in self.controls:
            for index, population in enumerate(self.populations):
                lead = estimates.lead(model, control, self.metric, population)
                self.leads[control.name, index] = lead or Estimate(undefined=f"it has no {self.metric.name}")
        self.placebos = estimates.placebos.get(model.name)
        self.held = held_columns(estimates, model, study)
        """The model's results with each shortcut held fixed, by column."""
        self.required_leads: dict[LeadKey, Estimate] = {}
        """The leads within the levels of the shortcuts that take part in the verdict."""
        for column, held in self.held.items():
            if is_required(column, study):
                self.required_leads |= {(column, index): lead for index, lead in enumerate(held.leads)}

    @property
    def beyond_shortcuts(self) -> bool | None:
        """Return whether the model knows more than each shortcut that was tested, or None if none could be."""
        results = [held.is_beyond for held in self.held.values() if held.is_tested]
        return all(results) if results else None

    def stands_for_chance(self, control: Scores) -> bool:
        """Return whether a control stands for chance.

        Any control whose scores do not vary does, except where it predicts a value and not an order.
        """
        entry = self.estimates.entries[EstimateKey(control.name, self.metric.name, self.populations[0])]
        if self.metric.is_error:
            return False
        return control.is_chance or (not entry.varies and not self.metric.outcome)

    def verdict(self) -> Verdict:
        """Return the model's own verdict, as if it ran alone."""
        sides = _Sides(
            controls={key: lead.side for key, lead in self.leads.items()},
            shortcuts={key: lead.side for key, lead in self.required_leads.items()},
            placebos=self.placebos.side if self.placebos else None,
        )
        return self.decide(sides)

    def decide(self, sides: _Sides) -> Verdict:
        """Return the verdict that follows from these results of the tests.

        A loss needs one control that wins on every population. A win needs every test in the model's favour.
        """
        strongest, quoted = self.controls[0], self.populations[0]
        if self.estimates.has_too_few_resampling_units:
            return Verdict(NOT_SEPARATED, strongest, quoted, obstacle="few_units")
        for control in self.controls:
            always_behind = all(sides.controls[control.name, index] == -1 for index in range(len(self.populations)))
            if always_behind and self._can_lose_to(control, sides):
                return Verdict(BELOW, control, quoted)
        for index, population in enumerate(self.populations):
            for control in self.controls:
                if sides.controls[control.name, index] != 1:
                    return Verdict(NOT_SEPARATED, control, population, obstacle="control")
        if sides.placebos not in (None, 1):
            return Verdict(NOT_SEPARATED, strongest, quoted, obstacle="placebos")
        for (column, _), side in sides.shortcuts.items():
            if side != 1:
                return Verdict(NOT_SEPARATED, strongest, quoted, obstacle="shortcut", column=column)
        return Verdict(ABOVE, strongest, quoted)

    def _can_lose_to(self, control: Scores, sides: _Sides) -> bool:
        """Return whether falling behind this control is a loss. For chance, any placebos must confirm it."""
        if not self.stands_for_chance(control):
            return True
        # For a count of passed tests, chance is only the most that luck gives. Passing fewer is no loss to it.
        return not self.metric.is_count and sides.placebos in (None, -1)


def adjusted_verdicts(models: list[Evidence]) -> list[Verdict]:
    """Return the models' verdicts once the intervals and the placebos alike allow for the number of models."""
    if len(models) < 2:
        return [evidence.verdict() for evidence in models]
    control_sides = _adjusted_control_sides(models)
    shortcut_sides = _simultaneous_lead_sides([evidence.required_leads for evidence in models])
    placebos = {evidence.model.name: evidence.placebos for evidence in models if evidence.placebos}
    placebo_sides = dict(zip(placebos, simultaneous_sides(list(placebos.values())), strict=True))
    return [
        evidence.decide(_Sides(controls, shortcuts, placebos=placebo_sides.get(evidence.model.name)))
        for evidence, controls, shortcuts in zip(models, control_sides, shortcut_sides, strict=True)
    ]


def _adjusted_control_sides(models: list[Evidence]) -> list[dict[LeadKey, int]]:
    """Return each model's sides against its controls. The leads on each population are adjusted together."""
    by_model: list[dict[LeadKey, int]] = [{} for _ in models]
    for index in range(len(models[0].populations)):
        leads = [{key: lead for key, lead in evidence.leads.items() if key[1] == index} for evidence in models]
        for sides, on_this_population in zip(by_model, _simultaneous_lead_sides(leads), strict=True):
            sides.update(on_this_population)
    return by_model


def _simultaneous_lead_sides(by_model: list[dict[LeadKey, Estimate]]) -> list[dict[LeadKey, int]]:
    """Replace each model's leads by their sides, using intervals that hold for all of the leads at once."""
    intervals = iter(simultaneous_intervals([lead for leads in by_model for lead in leads.values()]))
    return [{key: side_of(next(intervals)) for key in leads} for leads in by_model]
