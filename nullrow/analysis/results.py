"""The one path from a study to the results of a report."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nullrow.analysis import findings, records, supervision
from nullrow.analysis.estimates import SliceEstimates, total_coverage
from nullrow.analysis.extension import AnalysisExtension, ViewEstimates
from nullrow.analysis.interval_limits import known_misses
from nullrow.analysis.lookup import LONG_FORM, Results
from nullrow.analysis.measuring import in_key_order, measure
from nullrow.analysis.populations import populations_of
from nullrow.analysis.reversals import population_reversal
from nullrow.analysis.rules import Rules
from nullrow.analysis.selection import selection_records
from nullrow.analysis.suite import further_means, suite_means
from nullrow.core.registry import KINDS
from nullrow.core.storage import describe
from nullrow.core.study import WHOLE, Part, Record, Study
from nullrow.progress import in_threads
from nullrow.stats.metrics import METRICS
from nullrow.stats.resampling import usable_cores

_ITEMS_AT_ONCE = 2_000_000
_SELECTION_KEYS = ("selections", "selection_changes", "concentration")
_KEYS_OF_KINDS = ("grades", "families")
"""Format 1 has these keys in every report, though only one kind of task fills them."""


def analyse(studies: Sequence[Study], *, for_leaderboard: bool = False, rules: Rules | None = None) -> Record:
    """Return every computed key of a report, from one study for each view. The same studies give the same result.

    The first view fills the top level. The others add to the keys of `LONG_FORM`, and keep the rest under `views`.
    A leaderboard has no population `common`, so that no entry can change another's value.
    """
    first, *others = (_analyse_view(study, rules or Rules(), for_leaderboard) for study in studies)
    for key in LONG_FORM:
        first[key] += [record for results in others for record in results.pop(key)]
    first["views"] = {results["study"]["view"]: results for results in others}
    return first | {"known_misses": known_misses(Results(first))}


class _PartResults(NamedTuple):
    estimates: SliceEstimates
    closeness: list[Record]
    selections: dict[str, list[Record]]


def _analyse_parts(study: Study, populations: tuple[str, ...]) -> list[_PartResults]:
    # Small parts run side by side, since sorting them takes as long as resampling. A large one gets all cores.
    largest = max(len(part.items) for part in study.parts)
    at_once = min(usable_cores(), len(study.parts), max(1, _ITEMS_AT_ONCE // largest))
    selects_items = any(METRICS[name].has_capacity for name in study.settings.metrics)

    def analyse_part(stored: Part) -> _PartResults:
        part, source_row = in_key_order(stored)
        return _PartResults(
            measure(part, source_row, study, populations, threads=usable_cores() // at_once),
            list(supervision.closeness(part, study)),
            selection_records(part, study, populations) if selects_items else {},
        )

    return list(in_threads(analyse_part, study.parts, "Resampling", at_once))


def _analyse_view(study: Study, rules: Rules, for_leaderboard: bool) -> Record:
    kind: AnalysisExtension = KINDS.named(study.kind)
    by_part = _analyse_parts(study, populations_of(study, for_leaderboard=for_leaderboard))
    parts = [each.estimates for each in by_part]
    means = suite_means(study, parts) if study.suite else []
    view = ViewEstimates(study, parts, means + further_means(study, parts))
    closeness = [record for each in by_part for record in each.closeness]
    selections = {key: [row for each in by_part for row in each.selections.get(key, [])] for key in _SELECTION_KEYS}
    coverage = _coverage(study, parts)
    verdicts, part_verdicts = _verdicts(view, rules)
    wholes = view.suite_mean + parts
    return {
        "headline": {
            "view": study.view,
            "unit": view.headlines[0].unit if len(view.headlines) == 1 else WHOLE,
            "metric": study.settings.primary_metric,
            "population": parts[0].headline_population(study.settings.primary),
        },
        "verdicts": verdicts,
        "findings": [
            *findings.of_coverage(coverage, study),
            *supervision.leakage(closeness),
            *study.findings,
            *(found for whole in wholes for found in findings.of_shortcuts(whole, study)),
            *kind.findings(view),
            *(found for mean in view.suite_mean for found in population_reversal(mean, study)),
            *(found for part in parts for found in findings.of_part(part, study)),
            *findings.of_concentration(selections["concentration"], study),
            *findings.of_constant_held_columns(parts, study),
            *findings.of_breakdowns(study, view.means + parts),
        ],
        "coverage": coverage,
        "rows": [row for each in view.every_slice for row in records.rows(each, study)],
        "differences": list(_differences(view)),
        "placebos": [row for whole in wholes for row in records.placebos(whole, study)],
        "shortcuts": [row for whole in wholes for row in records.shortcuts(whole, study)],
        "ranking": [row for headline in view.headlines for row in rules.ranking(headline, study)],
        "increments": [row for whole in wholes for row in supervision.increments(whole, study)],
        "closeness": closeness,
        "unit_verdicts": [record for record in part_verdicts if record["unit"] != WHOLE],
        "units": [
            *(_describe(each, study, "mean", mean) for mean in view.means for each in mean.with_subgroups()),
            *(_describe(each, study, "part", part) for part in parts for each in part.with_subgroups()),
        ],
        **selections,
        **{key: [] for key in _KEYS_OF_KINDS},
        "study": describe(study),
    } | kind.further_results(view, verdicts)


def _verdicts(view: ViewEstimates, rules: Rules) -> tuple[list[Record], list[Record]]:
    """Return each model's overall verdict, and its verdict on each part."""
    study = view.study
    by_model = list(zip(*(rules.verdicts(part, study) for part in view.parts), strict=True))
    if view.suite_mean:
        [mean] = view.suite_mean
        overall = [
            rules.with_scope(verdict, by_part, mean, study)
            for verdict, by_part in zip(rules.verdicts(mean, study), by_model, strict=True)
        ]
    elif len(view.parts) == 1:
        overall = [dict(by_part[0]) for by_part in by_model]
    else:
        overall = [rules.verdict_over_parts(by_part) for by_part in by_model]
    return overall, [record for by_part in by_model for record in by_part]


def _differences(view: ViewEstimates) -> Iterator[Record]:
    for estimates in view.every_slice:
        is_headline = any(estimates is each for each in view.headlines)
        yield from records.differences(estimates, view.study, is_headline=is_headline)


def _coverage(study: Study, slices: list[SliceEstimates]) -> list[Record]:
    """Models, and any control that left items unscored."""
    unlabelled = sum(int((~part.items.eligible).sum()) for part in study.parts)
    totals = total_coverage(slices)
    return [
        {
            **totals[scorer.name],
            "unlabelled": unlabelled,
            "parts": len(slices),
            "parts_scored": sum(estimates.coverage[scorer.name]["scored"] > 0 for estimates in slices),
        }
        for scorer in study.scorers
        if scorer.role == "model" or totals[scorer.name]["unscored"]
    ]


def _describe(estimates: SliceEstimates, study: Study, sort_of_unit: str, whole: SliceEstimates) -> Record:
    positives = estimates.coverage[study.chance.name]["positives_eligible"]
    record = {
        "unit": estimates.unit,
        "kind": sort_of_unit if estimates is whole else "subgroup",
        "within": None if estimates is whole else whole.unit,
        "n": estimates.n_items,
        "prevalence": None if positives is None else positives / estimates.n_items,
        "coverage": [
            estimates.coverage[each.name]
            for each in study.scorers
            if each.decides and (each.role == "model" or estimates.coverage[each.name]["unscored"])
        ],
    }
    if estimates.resampling_units:
        record |= {
            "resampling_units": estimates.resampling_units.n_used,
            "effective_units": estimates.resampling_units.effective_number,
            "jackknife": estimates.resampling_units.is_jackknifed,
            "damping": estimates.resampling_units.damping,
            "widening": estimates.resampling_units.widening if study.safeguards.widening else 1.0,
            "units_per_item": estimates.resampling_units.per_item,
            "sites": estimates.sites,
        }
    return record
