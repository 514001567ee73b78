"""Writes verdicts as records, each with the plain sentences that every form of the report shows first."""

from collections.abc import Iterator

from nullrow.analysis import direction
from nullrow.analysis.estimates import FEWEST_RESAMPLING_UNITS, EstimateKey, SliceEstimates, WithinLevels
from nullrow.analysis.formatting import title, written
from nullrow.analysis.records import numbers
from nullrow.analysis.shortcuts import is_required, title_of
from nullrow.analysis.verdicts import Evidence, Verdict, adjusted_verdicts
from nullrow.bio.variants import is_unit_of_mutations
from nullrow.core.scores import Scores
from nullrow.core.study import ABOVE, BELOW, Record, Study
from nullrow.errors import counted, listing
from nullrow.stats.bootstrap import Estimate, Interval
from nullrow.stats.metrics import Metric

_FEW_GROUPS = 20


def verdict_records(estimates: SliceEstimates, study: Study) -> list[Record]:
    """Return the record of each model's verdict on one part, or on a mean over parts."""
    models = [Evidence(estimates, model, study) for model in study.models]
    return [
        _VerdictWriter(evidence, evidence.verdict(), adjusted.outcome).record()
        for evidence, adjusted in zip(models, adjusted_verdicts(models), strict=True)
    ]


class _VerdictWriter:
    """Writes one model's verdict as a record, around its comparison with the control that the verdict quotes."""

    def __init__(self, evidence: Evidence, verdict: Verdict, adjusted_outcome: str) -> None:
        self.evidence = evidence
        self.verdict = verdict
        self.adjusted_outcome = adjusted_outcome
        self.estimates = evidence.estimates
        self.model = evidence.model
        self.metric = evidence.metric
        self.study = evidence.study
        self.settings = evidence.study.settings

        control, population = verdict.control, verdict.population
        self.control_title = "chance" if evidence.stands_for_chance(control) else control.title or control.name
        self.lead = evidence.leads[control.name, evidence.populations.index(population)]
        # If either lacks the metric, the lead is undefined and carries the reason.
        self.model_estimate = self.estimates.standing(self.model, self.metric, population) or self.lead
        self.control_estimate = self.estimates.standing(control, self.metric, population) or self.lead
        self.difference = self.model_estimate - self.control_estimate
        """The model minus the control. For an error, where lower is better, its sign is opposite to the lead's."""

        coverage = self.estimates.coverage[self.model.name]
        self.n_unscored = coverage["eligible"] - coverage["scored"]
        entry = self.estimates.entries.get(EstimateKey(self.model.name, self.metric.name, population))
        self.n_compared = entry.n if entry else 0

    def record(self) -> Record:
        """Return the verdict as the report stores it."""
        verdict, evidence = self.verdict, self.evidence
        strongest = verdict.control if verdict.outcome == BELOW else evidence.controls[0]
        difference = numbers(self.difference)
        reason = self._reason()
        if self.metric is not self.settings.primary:
            reason = f"on {self.metric.name}, {reason}"
        return {
            "scorer": self.model.name,
            "verdict": verdict.outcome,
            "strongest_control": strongest.name,
            "unit": self.estimates.unit,
            "reason": reason,
            "tested": self._is_tested(),
            "beyond_shortcuts": evidence.beyond_shortcuts,
            "adjusted": self.adjusted_outcome,
            "summary": " ".join(self._sentences()),
            "comparison": {
                "control": verdict.control.name,
                "metric": self.metric.name,
                "n": self.n_compared,
                "model_value": numbers(self.model_estimate)["value"],
                "control_value": numbers(self.control_estimate)["value"],
                "difference": difference["value"],
                "low": difference["low"],
                "high": difference["high"],
            },
        }

    def _is_tested(self) -> bool:
        """Return whether the verdict comes from a test, and not from the lack of one."""
        if self.verdict.column:
            return self.evidence.held[self.verdict.column].is_tested
        if self.verdict.obstacle == "control":
            return any(lead.side != 1 and not lead.undefined and lead.interval for lead in self.evidence.leads.values())
        return self.verdict.obstacle != "few_units"

    def _reason(self) -> str:
        """Return the deciding fact alone, for programs and short tables."""
        verdict, control = self.verdict, self.verdict.control.name
        if verdict.outcome == ABOVE:
            return "it adds to position" if self.metric.is_over_position else "it beats every control"
        if verdict.outcome == BELOW:
            return f"{control} beats it"
        if verdict.obstacle == "few_units":
            return f"a verdict needs at least {FEWEST_RESAMPLING_UNITS} resampling units"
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
        if self._could_be_bad_luck():
            return "it is below chance, but so are its placebos too often"
        if self.lead.side:
            return f"{control} beats it{self._which_items()} only"
        return f"the interval of its difference from {control} includes zero{self._which_items()}"

    def _could_be_bad_luck(self) -> bool:
        """Return whether the model is clearly below chance, but its placebos are that low too often for a loss."""
        placebos = self.evidence.placebos
        return self.lead.side == -1 and self.control_title == "chance" and placebos is not None and placebos.side != -1

    def _which_items(self) -> str:
        """Return a phrase, with its leading space, that says how unscored items were treated. It may be empty."""
        if self.n_compared < self.estimates.n_items:
            only_model_skipped = self.n_compared + self.n_unscored == self.estimates.n_items
            scorers = "it" if only_model_skipped else "it and its controls"
            return f" on the {counted(self.n_compared, 'item')} that {scorers} scored"
        if self.n_unscored and self.verdict.population == "filled":
            if self.n_unscored == 1:
                return " when its 1 unscored item counts as a random guess"
            return f" when its {self.n_unscored:,} unscored items count as random guesses"
        return ""

    def _sentences(self) -> Iterator[str]:
        """Yield the summary: the claim with its numbers, then what qualifies it, and last how far it reaches."""
        yield f"{self.model.name} {self._claim()}: {self._numbers()}."
        if self.verdict.outcome == BELOW and direction.reversed_estimate(self.estimates, self.model, self.study):
            yield direction.advice(self.model)
        yield from self._explanation()
        yield from self._other_shortcuts()
        yield from self._scope()

    def _claim(self) -> str:
        """Return the verdict in words, to follow the model's name."""
        verdict, control, items = self.verdict, self.control_title, self._which_items()
        if verdict.outcome == BELOW:
            return f"does worse than {control}{items}"
        if verdict.outcome == ABOVE:
            return f"beats {'every control' if self._beats_several() else control}{items}"
        if verdict.obstacle == "placebos":
            return f"is ahead of {control}{items}, but that could be luck"
        if verdict.column:
            shortcut = title_of(verdict.column, self.study)
            return f"is not shown to know more than the {shortcut}, although overall it is ahead of {control}{items}"
        if verdict.obstacle == "control" and self.lead.side == -1 and self.n_unscored and not self._could_be_bad_luck():
            return f"falls behind {control}{items}"
        return f"is not shown to beat {control}{items}"

    def _beats_several(self) -> bool:
        """Return whether the model wins, and against more than just chance or just the model of position."""
        evidence = self.evidence
        has_only_one = all(map(evidence.stands_for_chance, evidence.controls)) or self.metric.is_over_position
        return self.verdict.outcome == ABOVE and not has_only_one

    def _numbers(self) -> str:
        """Return the values of the model and the control, and their difference, to follow the claim."""
        metric, difference = self.metric, self.difference
        name = title(metric, self.settings.capacity)
        if difference.undefined:
            return f"{name} is undefined, as {difference.undefined}"
        ours, theirs = written(metric, [self.model_estimate.value, self.control_estimate.value])
        value, *ends = written(metric, [difference.value, *(difference.interval or ())], signed=True)
        text = f"{name} {ours} against {theirs}"
        if self._beats_several():
            text += f" for the strongest, {self.control_title}"
        if metric.is_error:
            text += " (lower is better)"
        text += f", a difference of {value}"
        if ends:
            text += f" (95% interval {ends[0]} to {ends[1]})"
        return text

    def _explanation(self) -> Iterator[str]:
        """Yield what stands in the way of a win or a loss, or what the user could do next."""
        verdict, held = self.verdict, self.evidence.held
        if verdict.obstacle == "placebos" or self._could_be_bad_luck():
            yield self._placebo_sentences()
        elif verdict.column:
            yield _shortcut_as_obstacle(verdict.column, held[verdict.column], self.study)
        elif column := self._column_it_is_informative_within():
            yield f"But it is clearly informative {_among_similar_items(column, held[column], self.study)}."
            yield f"To judge it on one such set of items, add --where {column}=VALUE."
        elif verdict.obstacle and (step := self._next_step()):
            yield step

    def _other_shortcuts(self) -> Iterator[str]:
        """Yield the required shortcuts that a winner passed, and the first shortcut that may explain the score."""
        held_by_column = self.evidence.held
        if self.verdict.outcome == ABOVE:
            for column, held in held_by_column.items():
                if is_required(column, self.study):
                    yield f"It is also informative {_among_similar_items(column, held, self.study)}."
        explained = [column for column, held in held_by_column.items() if held.is_explained]
        if explained and not self.verdict.column:
            column = explained[0]
            failure = _failure_within_levels(column, held_by_column[column], self.study)
            yield f"{failure}, so the {title_of(column, self.study)} may explain its overall score."

    def _placebo_sentences(self) -> str:
        placebos = self.evidence.placebos
        assert placebos is not None
        p, how = (placebos.p, "well") if self.verdict.obstacle == "placebos" else (placebos.p_of_loss, "badly")
        return (
            f"Its own scores, scrambled so that they know nothing of the labels, do as {how} in {p:.1%} of tries. "
            "Ruling out luck needs 2.5% or less. An independent data set would show whether the result repeats."
        )

    def _column_it_is_informative_within(self) -> str | None:
        """Return the column that the unbeaten control follows, if the model is informative once that is held fixed."""
        column, placebos = self.verdict.control.follows_column, self.evidence.placebos
        if self.verdict.outcome == ABOVE or column not in self.evidence.held or placebos is None:
            return None
        return column if self.evidence.held[column].is_beyond and placebos.side == 1 else None

    def _next_step(self) -> str | None:
        """Return what would settle an open case, or None if there is nothing to advise."""
        lead, population = self.lead, self.verdict.population
        if self.verdict.obstacle == "few_units":
            resampling_unit = self.settings.resampling_unit
            needed = "items" if resampling_unit == "item" else f"groups of items (by {resampling_unit})"
            return f"No test was possible, because a test needs at least {FEWEST_RESAMPLING_UNITS} {needed}."
        if lead.undefined:
            return None
        if lead.interval is None:
            if self.settings.n_resamples:
                return (
                    "No test was possible, because the metric rests on so few items that many resamples give it no "
                    "value. More items would allow a test."
                )
            return "No test was made, because no resamples were drawn."
        if population == "filled" and population != self.evidence.populations[0]:
            return "It wins on the items that it scored, so scores for the other items would settle it."
        if lead.side == -1 and self.n_unscored:
            return "That loss depends on how its unscored items are counted, so scores for them would settle it."
        return self._more_data_needed(lead.interval)

    def _more_data_needed(self, interval: Interval) -> str | None:
        """Return what more data could show, given the interval of the model's lead."""
        units, resampling_unit = self.estimates.resampling_units, self.settings.resampling_unit
        are_groups = resampling_unit != "item" and not is_unit_of_mutations(resampling_unit) and not self.metric.outcome
        if units and units.n_used < _FEW_GROUPS and are_groups:
            return (
                f"With only {units.n_used} groups the interval is wide, so more groups would help most. If your "
                "groups are not sets of related items, but classes to compare within, use --hold in place of --group."
            )
        if self.lead.value > 0:
            # The width shrinks with the root of the size. Twice the size that just reaches zero gives 80% power.
            factor = 2 * ((self.lead.value - interval.low) / self.lead.value) ** 2
            amount = "over 100" if factor > 100 else f"about {factor:.0f}"
            counted_by = "" if resampling_unit == "item" else f", counted by {resampling_unit},"
            return f"If this lead is real, {amount} times as much data{counted_by} would probably show it."
        if interval.high > 0:
            [most] = written(self.metric, [interval.high])
            return f"The data still allow a lead of up to {most}, which only more data could confirm or rule out."
        return None

    def _scope(self) -> Iterator[str]:
        """Yield the limits of the verdict: that it is about a few sites, or fails once all models are allowed for."""
        sites = self.estimates.sites
        if sites:
            these = "this site" if len(sites) == 1 else f"these {len(sites)} sites"
            yield f"This result is about {these} only ({listing(sites)})."
        if self.adjusted_outcome != self.verdict.outcome:
            yield (
                f"But among {len(self.study.models)} models this could be luck: the result no longer holds once "
                "their number is allowed for."
            )


def _value_and_interval(metric: Metric, estimate: Estimate) -> str:
    value, *ends = written(metric, [estimate.value, *(estimate.interval or ())])
    if not ends:
        return f"{metric.title} {value}"
    return f"{metric.title} {value}, 95% interval {ends[0]} to {ends[1]}"


def _among_similar_items(column: str, held: WithinLevels, study: Study) -> str:
    """Return a phrase such as "among items with the same gene", followed by the model's value among them."""
    alike = "with the same" if held.column_within is None else "of similar"
    return f"among items {alike} {title_of(column, study)} ({_value_and_interval(held.metric, held.within)})"


def _failure_within_levels(column: str, held: WithinLevels, study: Study) -> str:
    """Return a sentence, without its full stop, on how the model fails once a shortcut is held fixed."""
    name = title_of(column, study)
    if held.within.interval == (held.chance, held.chance):
        return f"It gives items with the same {name} the same score ({held.metric.title} {held.chance:g} among them)"
    value = _value_and_interval(held.metric, held.within)
    if held.column_within is None:
        return f"Among items with the same {name} it is not shown to beat chance ({value})"
    unbeaten = f"the {name} itself" if held.leads[0].side == 1 else "chance"
    return f"Among items of similar {name} it is not shown to beat {unbeaten} ({value})"


def _shortcut_as_obstacle(column: str, held: WithinLevels, study: Study) -> str:
    """Return why a required shortcut keeps the model from a win."""
    if held.is_tested:
        return f"{_failure_within_levels(column, held, study)}."
    name = title_of(column, study)
    why = held.within.undefined or "too few levels can be compared"
    return (
        f"The {name} could not be held fixed, as {why}. The test needs items that have the same {name} but different "
        "labels."
    )


def shortcut_finding_message(model: Scores, column: str, held: WithinLevels, study: Study) -> str:
    """Return the message of the finding `explained_by_shortcut`."""
    return (
        f"{model.name} is above chance overall ({held.metric.title} {held.pooled.value:.3f}). "
        f"{_failure_within_levels(column, held, study)}. Its overall score may be real, but could come from the "
        f"{title_of(column, study)} alone."
    )
