"""What a reader must know before quoting a number. Each finding is computed, and is one sentence with its figures."""

from collections.abc import Iterator
from itertools import combinations, pairwise
from typing import Any

import numpy as np

from nullrow.analysis import direction
from nullrow.analysis.comparisons import controls_of
from nullrow.analysis.estimates import EstimateKey, SliceEstimates
from nullrow.analysis.rankings import ranks_by_value
from nullrow.analysis.shortcuts import held_columns, is_required
from nullrow.analysis.verdict_sentences import explained_by
from nullrow.core.registry import KINDS
from nullrow.core.scores import Scores
from nullrow.core.study import WHOLE, Record, Study
from nullrow.errors import listing
from nullrow.stats.bootstrap import Estimate, side_of, simultaneous_intervals
from nullrow.stats.metrics import METRICS, Metric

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
FEWEST_GROUPS = 20
SMALLEST_SUBGROUP = 0.1


def finding_codes() -> list[str]:
    """Return the code of every finding that a report can have, the gravest first."""
    of_kinds = [code for kind in KINDS.all().values() for code in kind.finding_codes]
    return [*GRAVEST_CODES, *of_kinds, *OTHER_CODES, *MINOR_CODES]


def finding(code: str, message: str, *, unit: str = WHOLE, **facts: Any) -> Record:
    return {"code": code, "message": message if unit == WHOLE else f"{unit}: {message}", "unit": unit, **facts}


def of_part(estimates: SliceEstimates, study: Study) -> Iterator[Record]:
    for check in (_direction, _subgroup_reversal, population_reversal, _ties, _overflow, _ceiling, _few_groups):
        yield from check(estimates, study)


def of_shortcuts(estimates: SliceEstimates, study: Study) -> Iterator[Record]:
    for model in study.models:
        for column, held in held_columns(estimates, model, study).items():
            if held.is_explained:
                message = explained_by(model, column, held, study)
                yield finding("explained_by_shortcut", message, unit=estimates.unit, scorer=model.name, column=column)


def of_holds(slices: list[SliceEstimates], study: Study) -> Iterator[Record]:
    is_constant: dict[str, bool] = {}
    for columns in (columns for estimates in slices for columns in estimates.shortcuts.values()):
        for column, held in columns.items():
            is_constant[column] = is_constant.get(column, True) and held.is_constant
    for column in is_constant:
        if is_constant[column] and is_required(column, study):
            message = f"All items that are compared have the same {column}, so holding it fixed tests nothing."
            yield finding("no_contrast", message, column=column)


def of_coverage(coverage: list[Record], study: Study) -> Iterator[Record]:
    # The other scorers that leave items out are made from a model, and would only repeat its finding.
    names = [scorer.name for scorer in study.scorers if scorer.decides and not scorer.control_for]
    # A family that no rung can test is skipped by every scorer alike.
    names = ([model.name for model in study.models] or names[-1:]) if study.settings.primary.is_count else names
    for record in coverage:
        if record["scorer"] in names and (lost := record["eligible"] - record["scored"]):
            known = record["positives_eligible"] is not None
            positives = record["positives_eligible"] - record["positives_scored"] if known else None
            reasons = listing((f"{why} ({count:,})" for why, count in record["unscored"].items()), 3)
            yield finding(
                "incomplete_coverage",
                f"{record['scorer']} left {lost:,} of {record['eligible']:,} items unscored"
                f"{f', {positives:,} of them positive' if known else ''}: {reasons}.",
                scorer=record["scorer"],
                unscored=record["unscored"],
                positives_lost=positives,
            )


def of_concentration(concentration: list[Record], study: Study) -> Iterator[Record]:
    for record in concentration:
        # One hit is no concentration, however few there are.
        if record["largest"] and (top := record["largest"][0])["share"] > 0.2 and top["hits"] > 1:
            yield finding(
                "concentrated_selection",
                f"{top['hits']} of the {record['hits']} hits that {record['scorer']} selects come from one "
                f"{study.settings.resampling_unit} ({top['group']}).",
                unit=record["unit"],
                scorer=record["scorer"],
                **top,
            )


def of_breakdowns(study: Study, slices: list[SliceEstimates]) -> Iterator[Record]:
    run = [name for estimates in slices for name in estimates.subgroups]
    for column in study.parts[0].items.breakdowns:
        if not any(name.startswith(f"{column}=") for name in run):
            message = f"The breakdown by {column} has one level, so it was not run."
            yield finding("no_contrast", message, column=column)


def _entry(estimates: SliceEstimates, scorer: Scores, metric: Metric) -> Estimate | None:
    """The defined estimate on the headline population, if there is one."""
    entry = estimates.entries.get(EstimateKey(scorer.name, metric.name, estimates.headline_population(metric)))
    return entry.estimate if entry and not entry.estimate.undefined else None


def _sign(lead: Estimate | None) -> int:
    return 0 if lead is None or lead.undefined else int(np.sign(lead.value))


def _direction(estimates: SliceEstimates, study: Study) -> Iterator[Record]:
    metric = direction.ranking_metric(study)
    if metric.outcome:
        return
    for model in study.models:
        if direction.has_constant_scores(estimates, model, study):
            n_scored = estimates.entries[
                EstimateKey(model.name, study.settings.primary_metric, estimates.populations[0])
            ].n
            message = f"{model.name} gives all {n_scored:,} items that it scored the same score."
            yield finding("constant_scores", message, unit=estimates.unit, scorer=model.name)
        elif estimate := direction.reversed_estimate(estimates, model, study):
            yield finding(
                "reversed_direction",
                f"{model.name} ranks the items that it scored worse than chance ({metric.title} {estimate.value:.3f}). "
                + direction.ADVICE,
                unit=estimates.unit,
                scorer=model.name,
                metric=metric.name,
            )


def _pairs_of_models(estimates: SliceEstimates, study: Study) -> list[tuple[Scores, Scores]]:
    """Every two models; of many, only the neighbours in rank."""
    return list(
        pairwise(ranks_by_value(estimates, study)[0]) if study.has_many_models else combinations(study.models, 2)
    )


def _compared_pairs(estimates: SliceEstimates, study: Study) -> list[tuple[Scores, Scores]]:
    """Each model with chance, with each other model, and with its strongest control."""
    population = estimates.headline_population(study.settings.deciding)
    pairs = [(model, study.chance) for model in study.models] + _pairs_of_models(estimates, study)
    strongest = [(model, controls_of(estimates, model, study, population)[0]) for model in study.models]
    return pairs + [(model, control) for model, control in strongest if not control.is_chance]


def _subgroup_reversal(estimates: SliceEstimates, study: Study) -> Iterator[Record]:
    """A reversal is more than noise where the subgroup's lead differs from the pooled one, whichever lead is tested."""
    metric, pairs = study.settings.primary, _compared_pairs(estimates, study)
    population = estimates.headline_population(metric)
    for name, subgroup in estimates.subgroups.items():
        if subgroup.n_items < SMALLEST_SUBGROUP * estimates.n_items:
            continue
        leads = []
        for first, second in pairs:
            pooled, within = (place.lead(first, second, metric, population) for place in (estimates, subgroup))
            comparable = second.is_chance or subgroup.entries[EstimateKey(second.name, metric.name, population)].varies
            if pooled and within and comparable:
                leads.append((first, second, pooled, within))
        if study.safeguards.adjusted_comparisons:
            intervals = simultaneous_intervals([within for *_, within in leads])
            leads = [
                (first, second, pooled, within)
                for (first, second, pooled, within), interval in zip(leads, intervals, strict=True)
                if side_of(interval) and (within - pooled).side and not estimates.has_too_few_units
            ]
        reversals = [
            (first, second, pooled.value, within.value)
            for first, second, pooled, within in leads
            if _sign(pooled) * _sign(within) < 0
        ]
        if reversals:
            first, second, overall, inside = reversals[0]
            what = f"the lead of {first.name} over {second.name} in {metric.title}"
            if second.is_chance and metric.is_correlation:
                what = f"the {metric.title} of {first.name}"
            more = f", and {len(reversals) - 1} more comparisons reverse" if len(reversals) > 1 else ""
            yield finding(
                "subgroup_reversal",
                f"In {name} ({subgroup.n_items:,} items) {what} is {inside:+.3f}, against {overall:+.3f} pooled{more}.",
                unit=estimates.unit,
                subgroup=name,
                metric=metric.name,
                pairs=[[first.name, second.name] for first, second, *_ in reversals],
            )


def population_reversal(estimates: SliceEstimates, study: Study) -> Iterator[Record]:
    names = sorted(study.settings.metrics, key=lambda name: name != study.settings.primary_metric)
    for first, second in _pairs_of_models(estimates, study) if len(estimates.populations) > 1 else ():
        for metric in (metric for name in names if not (metric := METRICS[name]).inputs):
            signs = {where: _sign(estimates.lead(first, second, metric, where)) for where in estimates.populations}
            if {1, -1} <= set(signs.values()):
                ahead, behind = (next(where for where in signs if signs[where] == sign) for sign in (1, -1))
                a, b, c, d = (
                    estimates.entries[EstimateKey(model.name, metric.name, where)].estimate.value
                    for where in (ahead, behind)
                    for model in (first, second)
                )
                yield finding(
                    "population_reversal",
                    f"On {metric.title}, {first.name} leads {second.name} on the {ahead} population ({a:.4f} against "
                    f"{b:.4f}) and trails on the {behind} one ({c:.4f} against {d:.4f}).",
                    unit=estimates.unit,
                    scorers=[first.name, second.name],
                    metric=metric.name,
                )


def _ties(estimates: SliceEstimates, study: Study) -> Iterator[Record]:
    for model in study.models:
        seen = set()
        for metric in map(METRICS.__getitem__, study.settings.metrics):
            cut = estimate.details if (estimate := _entry(estimates, model, metric)) else {}
            if cut.get("hits_min") != cut.get("hits_max") and metric.details not in seen:
                seen.add(metric.details)
                yield finding(
                    "tie_at_cutoff",
                    f"{cut['tied_at_cutoff']:,} items tie at the cut of the top {cut['selected']:,} of "
                    f"{model.name}, so "
                    f"its hits lie between {cut['hits_min']:,} and {cut['hits_max']:,} ({cut['hits']:,.1f} expected).",
                    unit=estimates.unit,
                    scorer=model.name,
                    metric=metric.name,
                    **{key: cut[key] for key in ("tied_at_cutoff", "hits_min", "hits_max")},
                )


def _overflow(estimates: SliceEstimates, study: Study) -> Iterator[Record]:
    metric = METRICS["top_recall"]
    for scorer in study.scorers:
        if not (estimate := _entry(estimates, scorer, metric)):
            continue
        rule = estimate.details
        facts = {
            "unit": estimates.unit,
            "metric": metric.name,
            "selected": rule["selected"],
            "true_top": rule["true_top"],
        }
        varies = estimates.entries[EstimateKey(scorer.name, metric.name, estimates.headline_population(metric))].varies
        counts_as_constant = scorer.role == "control" and not (varies or scorer.is_chance)
        if rule["selected"] > 2 * rule["intended"] and not counts_as_constant:
            yield finding(
                "selection_overflow",
                f"Ties make the top tenth of {scorer.name} hold {rule['selected']:,} items, not {rule['intended']:,}, "
                f"which inflates its top_recall to {estimate.value:.3f}; see top_recall_exact.",
                scorer=scorer.name,
                **facts,
            )
        if scorer.is_chance and rule["true_top"] > 2 * rule["intended"]:
            message = f"Tied labels make the true top tenth hold {rule['true_top']:,} items, not {rule['intended']:,}."
            yield finding("selection_overflow", message, scorer=None, **facts)


def _ceiling(estimates: SliceEstimates, study: Study) -> Iterator[Record]:
    for metric in map(METRICS.__getitem__, study.settings.metrics):
        estimate = _entry(estimates, study.chance, metric)
        exempt = metric.is_error or metric.outcome or metric.depends_on_row_order or metric.name == "top_recall"
        if estimate and not exempt and estimate.value >= 0.9:
            yield finding(
                "control_near_ceiling",
                f"A constant already scores {estimate.value:.3f} on {metric.name}, so a value near 1 shows little.",
                unit=estimates.unit,
                scorer=study.chance.name,
                metric=metric.name,
                value=estimate.value,
            )


def _few_groups(estimates: SliceEstimates, study: Study) -> Iterator[Record]:
    if estimates.units and (effective := estimates.units.effective_number) < FEWEST_GROUPS:
        n_units, unit = estimates.units.n_used, study.settings.resampling_unit
        cause = (
            f"Most items lie in a few of the {n_units:,} groups"
            if effective < n_units / 2
            else f"There are only {n_units:,} groups"
        )
        cause = f"There are only {n_units:,} items" if unit == "item" else f"{cause} (by {unit})"
        yield finding(
            "few_groups",
            f"{cause}, so the intervals are rough.",
            unit=estimates.unit,
            units=estimates.units.n_used,
            effective_units=effective,
        )
