"""Computes the findings: what a reader must know before quoting a number. Each has a code and a plain message."""

from collections.abc import Iterator

from nullrow.analysis import direction
from nullrow.analysis.estimates import EstimateKey, MetricEstimate, SliceEstimates
from nullrow.analysis.finding_records import finding
from nullrow.analysis.formatting import title
from nullrow.analysis.reversals import population_reversal, subgroup_reversal
from nullrow.analysis.shortcuts import held_columns, is_required
from nullrow.analysis.verdict_sentences import shortcut_finding_message
from nullrow.core.scores import Scores
from nullrow.core.study import Record, Study
from nullrow.errors import counted, listing
from nullrow.stats.metrics import METRICS, Metric

FEWEST_GROUPS = 20
"""Intervals are rough if the effective number of resampling units is under this."""


def of_part(estimates: SliceEstimates, study: Study) -> Iterator[Record]:
    """Yield the findings about one part that follow from its estimates alone."""
    yield from _constant_or_reversed_scores(estimates, study)
    yield from subgroup_reversal(estimates, study)
    yield from population_reversal(estimates, study)
    yield from _tie_at_cutoff(estimates, study)
    yield from _selection_overflow(estimates, study)
    yield from _control_near_ceiling(estimates, study)
    yield from _few_groups(estimates, study)


def of_shortcuts(estimates: SliceEstimates, study: Study) -> Iterator[Record]:
    """Yield a finding for each shortcut that may explain a model's overall score."""
    for model in study.models:
        for column, held in held_columns(estimates, model, study).items():
            if held.is_explained:
                message = shortcut_finding_message(model, column, held, study)
                yield finding("explained_by_shortcut", message, unit=estimates.unit, scorer=model.name, column=column)


def of_constant_held_columns(slices: list[SliceEstimates], study: Study) -> Iterator[Record]:
    """Yield a finding for each column that must be held fixed, but varies in none of the slices."""
    is_constant: dict[str, bool] = {}
    for estimates in slices:
        for columns in estimates.shortcuts.values():
            for column, held in columns.items():
                is_constant[column] = is_constant.get(column, True) and held.is_constant
    for column in is_constant:
        if is_constant[column] and is_required(column, study):
            message = f"All items that are compared have the same {column}, so holding it fixed tests nothing."
            yield finding("no_contrast", message, column=column)


def of_coverage(coverage: list[Record], study: Study) -> Iterator[Record]:
    """Yield a finding for each model, or control of all models, that left items unscored."""
    # The other scorers that leave items out are made from a model, and would only repeat its finding.
    names = [scorer.name for scorer in study.scorers if scorer.decides and not scorer.control_for]
    if study.settings.primary.is_count:
        # An RNA family that no rung can test is skipped by every scorer alike, so the controls need no finding.
        names = [model.name for model in study.models] or names[-1:]
    for record in coverage:
        n_unscored = record["eligible"] - record["scored"]
        if record["scorer"] not in names or not n_unscored:
            continue
        message = f"{record['scorer']} left {n_unscored:,} of {counted(record['eligible'], 'item')} unscored"
        positives_lost = None
        if record["positives_eligible"] is not None:
            positives_lost = record["positives_eligible"] - record["positives_scored"]
            message += f", including {counted(positives_lost, 'positive')}" if positives_lost else ", but no positives"
        yield finding(
            "incomplete_coverage",
            f"{message}. {_reasons_sentence(record['unscored'])}",
            scorer=record["scorer"],
            unscored=record["unscored"],
            positives_lost=positives_lost,
        )


def _reasons_sentence(counts: dict[str, int]) -> str:
    if len(counts) == 1:
        return f"Reason: {listing(counts)}."
    reasons = [f"{reason} ({counted(count, 'item')})" for reason, count in counts.items()]
    return f"Reasons: {listing(reasons, 3)}."


def of_concentration(concentration: list[Record], study: Study) -> Iterator[Record]:
    """Yield a finding for each model that takes over a fifth of the hits in its selection from one group."""
    for record in concentration:
        if not record["largest"]:
            continue
        largest = record["largest"][0]
        # One hit is no concentration, however few there are.
        if largest["share"] > 0.2 and largest["hits"] > 1:
            yield finding(
                "concentrated_selection",
                f"{largest['hits']} of the {record['hits']} hits among the top picks of {record['scorer']} share "
                f"the same {study.settings.resampling_unit} ({largest['group']}), so they are not independent "
                "successes.",
                unit=record["unit"],
                scorer=record["scorer"],
                **largest,
            )


def of_breakdowns(study: Study, slices: list[SliceEstimates]) -> Iterator[Record]:
    """Yield a finding for each column that was meant to give subgroups, but has only one value."""
    subgroups = [name for estimates in slices for name in estimates.subgroups]
    for column in study.parts[0].items.breakdowns:
        if not any(name.startswith(f"{column}=") for name in subgroups):
            message = f"All items that are compared have the same {column}, so there is no breakdown by it."
            yield finding("no_contrast", message, column=column)


def _defined_entry(estimates: SliceEstimates, scorer: Scores, metric: Metric) -> MetricEstimate | None:
    """Return the scorer's entry on the headline population, or None if it has no value there."""
    entry = estimates.entries.get(EstimateKey(scorer.name, metric.name, estimates.headline_population(metric)))
    return entry if entry and not entry.estimate.undefined else None


def _constant_or_reversed_scores(estimates: SliceEstimates, study: Study) -> Iterator[Record]:
    metric = direction.ranking_metric(study)
    if metric.outcome:
        return
    for model in study.models:
        if direction.has_constant_scores(estimates, model, study):
            own = estimates.entries[EstimateKey(model.name, study.settings.primary_metric, estimates.populations[0])]
            message = f"{model.name} gives the same score to every item that it scored ({counted(own.n, 'item')})."
            yield finding("constant_scores", message, unit=estimates.unit, scorer=model.name)
        elif estimate := direction.reversed_estimate(estimates, model, study):
            yield finding(
                "reversed_direction",
                f"{model.name} is worse than chance on the items that it scored "
                f"({title(metric, study.settings.capacity)} {estimate.value:.3f}). {direction.advice(model)}",
                unit=estimates.unit,
                scorer=model.name,
                metric=metric.name,
            )


def _tie_at_cutoff(estimates: SliceEstimates, study: Study) -> Iterator[Record]:
    """Yield a finding for each selection whose number of hits depends on how a tie is broken."""
    for model in study.models:
        # Metrics with the same function for their details, such as precision and recall, share one selection.
        reported = set()
        for name in study.settings.metrics:
            metric = METRICS[name]
            entry = _defined_entry(estimates, model, metric)
            cut = entry.estimate.details if entry else {}
            if cut.get("hits_min") == cut.get("hits_max") or metric.details in reported:
                continue
            reported.add(metric.details)
            yield finding(
                "tie_at_cutoff",
                f"{model.name} gives {cut['tied_at_cutoff']:,} items the same score, and not all of them fit in its "
                f"top {cut['selected']:,}. Depending on which are taken, it has {cut['hits_min']:,} to "
                f"{counted(cut['hits_max'], 'hit')} there. The report uses the average, {cut['hits']:,.1f}.",
                unit=estimates.unit,
                scorer=model.name,
                metric=metric.name,
                **{key: cut[key] for key in ("tied_at_cutoff", "hits_min", "hits_max")},
            )


def _selection_overflow(estimates: SliceEstimates, study: Study) -> Iterator[Record]:
    """Yield a finding wherever ties make a top tenth, of the scores or of the labels, over twice its intended size."""
    metric = METRICS["top_recall"]
    for scorer in study.scorers:
        entry = _defined_entry(estimates, scorer, metric)
        if entry is None:
            continue
        selected, true_top, intended = (entry.estimate.details[key] for key in ("selected", "true_top", "intended"))
        facts = {"unit": estimates.unit, "metric": metric.name, "selected": selected, "true_top": true_top}
        repeats_chance = scorer.role == "control" and not entry.varies and not scorer.is_chance
        if selected > 2 * intended and not repeats_chance:
            yield finding(
                "selection_overflow",
                f"Ties inflate the top recall of {scorer.name} to {entry.estimate.value:.3f}: its top tenth "
                f"holds {selected:,} items, not {intended:,}. The metric top_recall_exact avoids this.",
                scorer=scorer.name,
                **facts,
            )
        if scorer.is_chance and true_top > 2 * intended:
            message = (
                f"Many items share a label, so the top tenth of the labels holds {true_top:,} items instead of "
                f"{intended:,}. Top recall counts all of them as hits to be found."
            )
            yield finding("selection_overflow", message, scorer=None, **facts)


def _control_near_ceiling(estimates: SliceEstimates, study: Study) -> Iterator[Record]:
    """Yield a finding for each metric on which even constant scores come close to the maximum of 1."""
    for name in study.settings.metrics:
        metric = METRICS[name]
        if metric.is_error or metric.outcome or metric.depends_on_row_order or name == "top_recall":
            continue
        entry = _defined_entry(estimates, study.chance, metric)
        if entry and entry.estimate.value >= 0.9:
            yield finding(
                "control_near_ceiling",
                f"A constant score already reaches {entry.estimate.value:.3f} on "
                f"{title(metric, study.settings.capacity)}, so a value near 1 says little.",
                unit=estimates.unit,
                scorer=study.chance.name,
                metric=metric.name,
                value=entry.estimate.value,
            )


def _few_groups(estimates: SliceEstimates, study: Study) -> Iterator[Record]:
    """Yield a finding if the resampling units are few, or if a few of them hold most of the items."""
    units, resampling_unit = estimates.resampling_units, study.settings.resampling_unit
    if units is None or not units.effective_number < FEWEST_GROUPS:
        return
    if resampling_unit == "item":
        cause = f"The data hold only {counted(units.n_used, 'item')}"
    elif units.effective_number < units.n_used / 2:
        cause = f"Most items lie in a few of the {units.n_used:,} groups (by {resampling_unit})"
    else:
        cause = f"The items lie in only {counted(units.n_used, 'group')} (by {resampling_unit})"
    yield finding(
        "few_groups",
        f"{cause}, so the intervals are rough.",
        unit=estimates.unit,
        units=units.n_used,
        effective_units=units.effective_number,
    )
