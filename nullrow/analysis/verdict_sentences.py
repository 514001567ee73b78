"""Verdicts as records, each with the plain sentences that every form of the report shows first."""

from collections.abc import Iterator
from dataclasses import dataclass

from nullrow.analysis import direction
from nullrow.analysis.estimates import FEWEST_UNITS, EstimateKey, SliceEstimates, WithinLevels
from nullrow.analysis.formatting import title, written
from nullrow.analysis.shortcuts import is_required, title_of
from nullrow.analysis.verdicts import Evidence, Verdict, adjusted_verdicts
from nullrow.bio.variants import is_unit_of_mutations
from nullrow.core.scores import Scores
from nullrow.core.study import ABOVE, BELOW, Record, Study
from nullrow.errors import listing
from nullrow.stats.bootstrap import Estimate
from nullrow.stats.metrics import Metric

_FEW_GROUPS = 20


def verdict_records(estimates: SliceEstimates, study: Study) -> list[Record]:
    """One for each model."""
    models = [Evidence(estimates, model, study) for model in study.models]
    adjusted = adjusted_verdicts(models)
    return [_Answer(each, each.verdict(), adjusted[at].outcome).record() for at, each in enumerate(models)]


@dataclass
class _Answer:
    evidence: Evidence
    verdict: Verdict
    adjusted: str

    def __post_init__(self) -> None:
        evidence, control, population = self.evidence, self.verdict.control, self.verdict.population
        self.estimates, self.model, self.metric = evidence.estimates, evidence.model, evidence.metric
        self.settings = evidence.study.settings
        self.lead = evidence.leads[control.name, evidence.populations.index(population)]
        ours, theirs = (self.estimates.standing(each, self.metric, population) for each in (self.model, control))
        self.ours, self.theirs = ours or self.lead, theirs or self.lead
        self.difference = self.ours - self.theirs
        self.rival = "chance" if evidence.stands_for_chance(control) else control.title or control.name
        coverage = self.estimates.coverage[self.model.name]
        self.n_unscored = coverage["eligible"] - coverage["scored"]
        entry = self.estimates.entries.get(EstimateKey(self.model.name, self.metric.name, population))
        self.n_items = entry.n if entry else 0

    def record(self) -> Record:
        verdict, evidence = self.verdict, self.evidence
        strongest = verdict.control if verdict.outcome == BELOW else evidence.controls[0]
        low, high = (None if self.difference.undefined else self.difference.interval) or (None, None)
        reason = self._reason()
        return {
            "scorer": self.model.name,
            "verdict": verdict.outcome,
            "strongest_control": strongest.name,
            "unit": self.estimates.unit,
            "reason": reason if self.metric is self.settings.primary else f"on {self.metric.name}, {reason}",
            "tested": self._is_tested(),
            "beyond_shortcuts": evidence.beyond_shortcuts,
            "adjusted": self.adjusted,
            "summary": " ".join(self._sentences()),
            "comparison": {
                "control": verdict.control.name,
                "metric": self.metric.name,
                "n": self.n_items,
                "model_value": None if self.ours.undefined else self.ours.value,
                "control_value": None if self.theirs.undefined else self.theirs.value,
                "difference": None if self.difference.undefined else self.difference.value,
                "low": low,
                "high": high,
            },
        }

    def _is_tested(self) -> bool:
        if self.verdict.column:
            return self.evidence.held[self.verdict.column].is_tested
        if self.verdict.obstacle == "control":
            return any(lead.side != 1 and not lead.undefined and lead.interval for lead in self.evidence.leads.values())
        return self.verdict.obstacle != "few_units"

    def _reason(self) -> str:
        """The deciding fact alone, for programs and short tables."""
        verdict, control = self.verdict, self.verdict.control.name
        if verdict.outcome == ABOVE:
            return "it adds to position" if self.metric.is_over_position else "it beats every control"
        if verdict.outcome == BELOW:
            return f"{control} beats it"
        if verdict.obstacle == "few_units":
            return f"a verdict needs at least {FEWEST_UNITS} resampling units"
        if verdict.obstacle == "placebos":
            return "its placebos do as well too often"
        if verdict.column:
            return f"it is not shown to be informative with {verdict.column} held fixed"
        if self.lead.undefined:
            return f"the difference from {control} is undefined: {self.lead.undefined}"
        if self.lead.interval is None:
            why = "too many resamples are undefined" if self.settings.n_resamples else "no resamples were drawn"
            return f"the difference from {control} has no interval: {why}"
        if self.lead.side and self.metric.is_count:
            return "it passes no more families than luck could"
        if self._is_unlucky():
            return "it is below chance, but so are its placebos too often"
        if self.lead.side:
            return f"{control} beats it{self._items()} only"
        return f"the interval of its difference from {control} includes zero{self._items()}"

    def _is_unlucky(self) -> bool:
        """Whether only its placebos keep the model from a loss to chance."""
        placebos = self.evidence.placebos
        return self.lead.side == -1 and self.rival == "chance" and placebos is not None and placebos.side != -1

    def _items(self) -> str:
        if self.n_items < self.estimates.n_items:
            whose = (
                "it scored"
                if self.n_items + self.n_unscored == self.estimates.n_items
                else "it and its controls scored"
            )
            return f" on the {self.n_items:,} items that {whose}"
        if self.n_unscored and self.verdict.population == "filled":
            return f" when its {self.n_unscored:,} unscored items count as random guesses"
        return ""

    def _sentences(self) -> Iterator[str]:
        verdict, evidence, study = self.verdict, self.evidence, self.evidence.study
        yield f"{self.model.name} {self._claim()}: {self._numbers()}."
        if verdict.outcome == BELOW and direction.reversed_estimate(self.estimates, self.model, study):
            yield direction.ADVICE
        explained = [column for column, held in evidence.held.items() if held.is_explained]
        if verdict.obstacle == "placebos" or self._is_unlucky():
            yield self._luck()
        elif verdict.column:
            yield _within(verdict.column, evidence.held[verdict.column], study, is_obstacle=True)
        elif column := self._informative_within():
            yield f"But it is clearly informative {_among(column, evidence.held[column], study)}."
            yield f"To judge it on one such set, add --where {column}=VALUE."
        elif verdict.obstacle and (step := self._next_step()):
            yield step
        for column in (column for column in evidence.held if verdict.outcome == ABOVE and is_required(column, study)):
            yield f"It is also informative {_among(column, evidence.held[column], study)}."
        if explained and not verdict.column:
            yield _within(explained[0], evidence.held[explained[0]], study, is_obstacle=False)
        yield from self._scope()

    def _claim(self) -> str:
        verdict, rival, items = self.verdict, self.rival, self._items()
        if verdict.outcome == BELOW:
            return f"does worse than {rival}{items}"
        if verdict.outcome == ABOVE:
            return f"beats {'every control' if self._beats_several() else rival}{items}"
        if verdict.obstacle == "placebos":
            return f"is ahead of {rival}{items}, but that could be luck"
        if verdict.column:
            held = title_of(verdict.column, self.evidence.study)
            return f"is not shown to know more than the {held}, although overall it is ahead of {rival}{items}"
        if verdict.obstacle == "control" and self.lead.side == -1 and self.n_unscored and not self._is_unlucky():
            return f"falls behind {rival}{items}"
        return f"is not shown to beat {rival}{items}"

    def _beats_several(self) -> bool:
        """Whether it wins against more than chance, or than the model of position."""
        evidence = self.evidence
        only_one = all(map(evidence.stands_for_chance, evidence.controls)) or self.metric.is_over_position
        return self.verdict.outcome == ABOVE and not only_one

    def _numbers(self) -> str:
        metric, difference = self.metric, self.difference
        name = title(metric, self.settings.capacity)
        if difference.undefined:
            return f"{name} is undefined, as {difference.undefined}"
        ours, theirs = written(metric, [self.ours.value, self.theirs.value])
        value, *ends = written(metric, [difference.value, *(difference.interval or ())], signed=True)
        lower = " (lower is better)" if metric.is_error else ""
        interval = f" (95% interval {ends[0]} to {ends[1]})" if ends else ""
        whose = f" for the strongest, {self.rival}" if self._beats_several() else ""
        return f"{name} {ours} against {theirs}{whose}{lower}, a difference of {value}{interval}"

    def _luck(self) -> str:
        placebos = self.evidence.placebos
        assert placebos is not None
        p, how = (placebos.p, "well") if self.verdict.obstacle == "placebos" else (placebos.p_of_loss, "badly")
        return (
            f"Its own scores, scrambled so that they know nothing of the labels, do as {how} in {p:.1%} of tries, and "
            "luck is ruled out only at 2.5% or less. An independent data set would show whether the result repeats."
        )

    def _informative_within(self) -> str | None:
        """The column that the unbeaten control follows, if the model is informative once that is held fixed."""
        column, placebos = self.verdict.control.follows_column, self.evidence.placebos
        if self.verdict.outcome == ABOVE or column not in self.evidence.held or placebos is None:
            return None
        return column if self.evidence.held[column].is_beyond and placebos.side == 1 else None

    def _next_step(self) -> str | None:
        """What would settle an open case."""
        lead, unit = self.lead, self.settings.resampling_unit
        if self.verdict.obstacle == "few_units":
            return f"No test was possible: that needs at least {FEWEST_UNITS} independent units, counted by {unit}."
        if lead.undefined:
            return None
        if lead.interval is None:
            if self.settings.n_resamples:
                return "No test was possible, because too few items carry this metric. More items would allow one."
            return "No test was made, because no resamples were drawn."
        if self.verdict.population != self.evidence.populations[0] and self.verdict.population == "filled":
            return "It wins where it gave a score, so scores for the other items would settle it."
        if lead.side == -1 and self.n_unscored:
            return "That loss depends on how its unscored items are counted, so scores for them would settle it."
        units = self.estimates.units
        are_groups = unit != "item" and not is_unit_of_mutations(unit) and not self.metric.outcome
        if units and units.n_used < _FEW_GROUPS and are_groups:
            return (
                f"With only {units.n_used} groups the interval is wide, so more groups would help most. If they are "
                "classes to compare within rather than relatives, use --hold in place of --group."
            )
        if lead.value > 0:
            # The width shrinks with the root of the size. Twice the size that just reaches zero gives 80% power.
            factor = 2 * ((lead.value - lead.interval.low) / lead.value) ** 2
            amount = "over 100" if factor > 100 else f"about {factor:.0f}"
            counted = "" if unit == "item" else f", counted by {unit},"
            return f"If this lead is real, {amount} times as much data{counted} would probably show it."
        if lead.interval.high > 0:
            [most] = written(self.metric, [lead.interval.high])
            return f"The data still allow a lead of up to {most}, which only more data could confirm or rule out."
        return None

    def _scope(self) -> Iterator[str]:
        """How far a verdict reaches."""
        verdict, estimates = self.verdict, self.estimates
        if estimates.sites:
            these = "this site" if len(estimates.sites) == 1 else f"these {len(estimates.sites)} sites"
            yield f"This result is about {these} only ({listing(estimates.sites)})."
        if self.adjusted != verdict.outcome:
            count = len(self.evidence.study.models)
            yield f"But among {count} models this could be luck: it does not survive the adjustment for their number."


def _estimate(metric: Metric, estimate: Estimate) -> str:
    value, *ends = written(metric, [estimate.value, *(estimate.interval or ())])
    return f"{metric.title} {value}" + (f", 95% interval {ends[0]} to {ends[1]}" if ends else "")


def _among(column: str, held: WithinLevels, study: Study) -> str:
    alike = "with the same" if held.column_within is None else "of similar"
    return f"among items {alike} {title_of(column, study)} ({_estimate(held.metric, held.within)})"


def _not_beyond(column: str, held: WithinLevels, study: Study) -> str:
    name = title_of(column, study)
    if held.within.interval == (held.chance, held.chance):
        return f"It gives items with the same {name} the same score ({held.metric.title} {held.chance:g} among them)"
    if held.column_within is None:
        return (
            f"Among items with the same {name} it is not shown to beat chance ({_estimate(held.metric, held.within)})"
        )
    rival = f"the {name} itself" if held.leads[0].side == 1 else "chance"
    return f"Among items of similar {name} it is not shown to beat {rival} ({_estimate(held.metric, held.within)})"


def _within(column: str, held: WithinLevels, study: Study, *, is_obstacle: bool) -> str:
    name = title_of(column, study)
    if not held.is_tested:
        why = held.within.undefined or "too few levels can be compared"
        return f"The {name} could not be held fixed, as {why}. That needs items of one {name} with different labels."
    if is_obstacle:
        return f"{_not_beyond(column, held, study)}."
    return f"{_not_beyond(column, held, study)}, so the {name} may explain its overall score."


def explained_by(model: Scores, column: str, held: WithinLevels, study: Study) -> str:
    """The message of the finding `explained_by_shortcut`."""
    name = title_of(column, study)
    return (
        f"{model.name} is above chance overall ({held.metric.title} {held.pooled.value:.3f}). "
        f"{_not_beyond(column, held, study)}. What it knows may be real, but knowing the {name} could give the same."
    )
