"""The one path from a study to the results of a report."""

from collections.abc import Sequence

from nullrow.analysis import findings, records, supervision
from nullrow.analysis.estimates import SliceEstimates, total_coverage
from nullrow.analysis.interval_limits import known_misses
from nullrow.analysis.lookup import LONG_FORM, Results
from nullrow.analysis.measuring import canonical, measure
from nullrow.analysis.over_parts import verdict_over_parts, with_scope
from nullrow.analysis.populations import populations_of
from nullrow.analysis.rankings import ranking
from nullrow.analysis.selection import audit_membership
from nullrow.analysis.suite import further_means, suite_means
from nullrow.analysis.verdict_sentences import verdict_records
from nullrow.core.storage import describe
from nullrow.core.study import WHOLE, Part, Record, Study
from nullrow.earlier_releases import rules
from nullrow.kinds.pairs import findings as position
from nullrow.kinds.rna_structure import grades
from nullrow.progress import in_threads
from nullrow.stats.metrics import METRICS
from nullrow.stats.resampling import usable_cores

_ITEMS_AT_ONCE = 2_000_000


def analyse(studies: Sequence[Study], *, for_leaderboard: bool = False) -> Record:
    """Every computed key of a report, from one study a view. The same studies always give the same result.

    The first view fills the top level. The others add to the keys of `LONG_FORM`, and keep the rest under `views`.
    A leaderboard has no population `common`, so that no entry can change another's value.
    """
    first, *others = (_analyse_view(study, for_leaderboard) for study in studies)
    for key in LONG_FORM:
        first[key] += [record for results in others for record in results.pop(key)]
    first["views"] = {results["study"]["view"]: results for results in others}
    return first | {"known_misses": known_misses(Results(first))}


def _analyse_view(study: Study, for_leaderboard: bool) -> Record:
    populations = populations_of(study, for_leaderboard=for_leaderboard)
    decide = verdict_records if study.settings.is_current else rules.verdicts
    rank = ranking if study.settings.is_current else rules.ranking
    membership: dict[str, list[Record]] = {"selections": [], "selection_changes": [], "concentration": []}
    slices: list[SliceEstimates] = []
    closeness: list[Record] = []
    of_scores: list[Record] = []
    # Small parts run side by side, since sorting them takes as long as resampling. A large one gets all cores.
    at_once = min(
        usable_cores(), len(study.parts), max(1, _ITEMS_AT_ONCE // max(len(part.items) for part in study.parts))
    )

    def analyse_part(stored: Part) -> tuple[SliceEstimates, list[Record], list[Record], dict[str, list[Record]]]:
        part, source_row = canonical(stored)
        estimates = measure(part, source_row, study, populations, threads=usable_cores() // at_once)
        selects = any(METRICS[name].has_capacity for name in study.settings.metrics)
        return (
            estimates,
            list(supervision.closeness(part, study)),
            list(position.of_scores(part, study)),
            audit_membership(part, study, populations) if selects else {},
        )

    for estimates, near, odd_scores, selected in in_threads(analyse_part, study.parts, "Resampling", at_once):
        slices.append(estimates)
        closeness += near
        of_scores += odd_scores
        for key, found in selected.items():
            membership[key] += found

    means = suite_means(study, slices) if study.suite else []
    headline, overall = (means or slices)[0] if means or len(slices) == 1 else None, means[:1]
    headlines = [headline] if headline else slices
    means += further_means(study, slices)
    every_slice = [each for estimates in means + slices for each in estimates.with_subgroups()]
    by_model = list(zip(*(decide(estimates, study) for estimates in slices), strict=True))
    if overall:
        overall_verdicts = decide(overall[0], study)
        if study.settings.is_current:
            overall_verdicts = [
                with_scope(*each, overall[0], study) for each in zip(overall_verdicts, by_model, strict=True)
            ]
    else:
        overall_verdicts = [each[0] if headline else verdict_over_parts(each) for each in by_model]
    coverage = _coverage(study, slices)
    graded = grades.grades(every_slice, study)
    letters = {
        each["scorer"]: {key: each[key] for key in ("grade", "ungraded")} for each in graded if each["unit"] == WHOLE
    }
    return {
        "headline": {
            "view": study.view,
            "unit": headline.unit if headline else WHOLE,
            "metric": study.settings.primary_metric,
            "population": slices[0].headline_population(study.settings.primary),
        },
        "verdicts": [each | letters.get(each["scorer"], {}) for each in overall_verdicts],
        "findings": [
            *findings.of_coverage(coverage, study),
            *supervision.leakage(closeness),
            *study.findings,
            *(found for estimates in overall + slices for found in findings.of_shortcuts(estimates, study)),
            *of_scores,
            *(found for estimates in overall or slices for found in position.of_controls(estimates, study)),
            *(found for mean in overall for found in findings.population_reversal(mean, study)),
            *(found for estimates in slices for found in findings.of_part(estimates, study)),
            *findings.of_concentration(membership["concentration"], study),
            *findings.of_holds(slices, study),
            *findings.of_breakdowns(study, means + slices),
        ],
        "coverage": coverage,
        "rows": [row for estimates in every_slice for row in records.rows(estimates, study)],
        "differences": [
            row
            for estimates in every_slice
            for row in records.differences(estimates, study, is_headline=any(estimates is each for each in headlines))
        ],
        "placebos": [row for estimates in overall + slices for row in records.placebos(estimates, study)],
        "shortcuts": [row for estimates in overall + slices for row in records.shortcuts(estimates, study)],
        "ranking": [row for estimates in headlines for row in rank(estimates, study)],
        "increments": [row for estimates in overall + slices for row in supervision.increments(estimates, study)],
        "closeness": closeness,
        "unit_verdicts": [row for rows in by_model for row in rows if row["unit"] != WHOLE],
        "units": [
            *(_describe(each, study, "mean", mean) for mean in means for each in mean.with_subgroups()),
            *(_describe(each, study, "part", estimates) for estimates in slices for each in estimates.with_subgroups()),
        ],
        **membership,
        "grades": graded,
        "families": [record for part in study.parts for record in grades.families(part, study)],
        "study": describe(study),
    }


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


def _describe(estimates: SliceEstimates, study: Study, kind: str, whole: SliceEstimates) -> Record:
    positives = estimates.coverage[study.chance.name]["positives_eligible"]
    record = {
        "unit": estimates.unit,
        "kind": kind if estimates is whole else "subgroup",
        "within": None if estimates is whole else whole.unit,
        "n": estimates.n_items,
        "prevalence": None if positives is None else positives / estimates.n_items,
        "coverage": [
            estimates.coverage[each.name]
            for each in study.scorers
            if each.decides and (each.role == "model" or estimates.coverage[each.name]["unscored"])
        ],
    }
    if estimates.units:
        record |= {
            "resampling_units": estimates.units.n_used,
            "effective_units": estimates.units.effective_number,
            "jackknife": estimates.units.is_jackknifed,
            "damping": estimates.units.damping,
            "widening": estimates.units.widening if study.settings.is_calibrated else 1.0,
            "units_per_item": estimates.units.per_item,
            "sites": estimates.sites,
        }
    return record
