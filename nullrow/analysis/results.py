"""The one path from a study to the results of a report."""

from collections.abc import Sequence

from nullrow.analysis import earlier_rules, findings, grades, position, records, supervision
from nullrow.analysis.answers import verdict_records
from nullrow.analysis.lookup import LONG_FORM, Results
from nullrow.analysis.measuring import canonical, measure
from nullrow.analysis.misses import known_misses
from nullrow.analysis.over_parts import verdict_over_parts, with_scope
from nullrow.analysis.panels import Panel, total_coverage
from nullrow.analysis.populations import populations_of
from nullrow.analysis.rankings import ranking
from nullrow.analysis.selection import audit_membership
from nullrow.analysis.storage import describe
from nullrow.analysis.study import WHOLE, Part, Record, Study
from nullrow.analysis.suite import further_means, suite_panels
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
    decide = verdict_records if study.protocol.is_current else earlier_rules.verdicts
    rank = ranking if study.protocol.is_current else earlier_rules.ranking
    membership: dict[str, list[Record]] = {"selections": [], "selection_changes": [], "concentration": []}
    panels: list[Panel] = []
    closeness: list[Record] = []
    of_scores: list[Record] = []
    # Small parts run side by side, since sorting them takes as long as resampling. A large one gets all cores.
    at_once = min(
        usable_cores(), len(study.parts), max(1, _ITEMS_AT_ONCE // max(len(part.items) for part in study.parts))
    )

    def analyse_part(stored: Part) -> tuple[Panel, list[Record], list[Record], dict[str, list[Record]]]:
        part, source_row = canonical(stored)
        panel = measure(part, source_row, study, populations, threads=usable_cores() // at_once)
        selects = any(METRICS[name].has_capacity for name in study.protocol.metrics)
        return (
            panel,
            list(supervision.closeness(part, study)),
            list(position.of_scores(part, study)),
            audit_membership(part, study, populations) if selects else {},
        )

    for panel, near, odd_scores, selected in in_threads(analyse_part, study.parts, "Resampling", at_once):
        panels.append(panel)
        closeness += near
        of_scores += odd_scores
        for key, found in selected.items():
            membership[key] += found

    means = suite_panels(study, panels) if study.suite else []
    headline, overall = (means or panels)[0] if means or len(panels) == 1 else None, means[:1]
    headlines = [headline] if headline else panels
    means += further_means(study, panels)
    every_panel = [each for panel in means + panels for each in panel.with_subgroups()]
    by_model = list(zip(*(decide(panel, study) for panel in panels), strict=True))
    if overall:
        overall_verdicts = decide(overall[0], study)
        if study.protocol.is_current:
            overall_verdicts = [
                with_scope(*each, overall[0], study) for each in zip(overall_verdicts, by_model, strict=True)
            ]
    else:
        overall_verdicts = [each[0] if headline else verdict_over_parts(each) for each in by_model]
    coverage = _coverage(study, panels)
    graded = grades.grades(every_panel, study)
    letters = {
        each["scorer"]: {key: each[key] for key in ("grade", "ungraded")} for each in graded if each["unit"] == WHOLE
    }
    return {
        "headline": {
            "view": study.view,
            "unit": headline.unit if headline else WHOLE,
            "metric": study.protocol.primary_metric,
            "population": panels[0].headline_population(study.protocol.primary),
        },
        "verdicts": [each | letters.get(each["scorer"], {}) for each in overall_verdicts],
        "findings": [
            *findings.of_coverage(coverage, study),
            *supervision.leakage(closeness),
            *study.findings,
            *(found for panel in overall + panels for found in findings.of_shortcuts(panel, study)),
            *of_scores,
            *(found for panel in overall or panels for found in position.of_controls(panel, study)),
            *(found for mean in overall for found in findings.population_reversal(mean, study)),
            *(found for panel in panels for found in findings.of_part(panel, study)),
            *findings.of_concentration(membership["concentration"], study),
            *findings.of_holds(panels, study),
            *findings.of_breakdowns(study, means + panels),
        ],
        "coverage": coverage,
        "rows": [row for panel in every_panel for row in records.rows(panel, study)],
        "differences": [
            row
            for panel in every_panel
            for row in records.differences(panel, study, is_headline=any(panel is each for each in headlines))
        ],
        "placebos": [row for panel in overall + panels for row in records.placebos(panel, study)],
        "shortcuts": [row for panel in overall + panels for row in records.shortcuts(panel, study)],
        "ranking": [row for panel in headlines for row in rank(panel, study)],
        "increments": [row for panel in overall + panels for row in supervision.increments(panel, study)],
        "closeness": closeness,
        "unit_verdicts": [row for rows in by_model for row in rows if row["unit"] != WHOLE],
        "units": [
            *(_describe(each, study, "mean", mean) for mean in means for each in mean.with_subgroups()),
            *(_describe(each, study, "part", panel) for panel in panels for each in panel.with_subgroups()),
        ],
        **membership,
        "grades": graded,
        "families": [record for part in study.parts for record in grades.families(part, study)],
        "study": describe(study),
    }


def _coverage(study: Study, panels: list[Panel]) -> list[Record]:
    """Models, and any control that left items unscored."""
    unlabelled = sum(int((~part.items.eligible).sum()) for part in study.parts)
    totals = total_coverage(panels)
    return [
        {
            **totals[scorer.name],
            "unlabelled": unlabelled,
            "parts": len(panels),
            "parts_scored": sum(panel.coverage[scorer.name]["scored"] > 0 for panel in panels),
        }
        for scorer in study.scorers
        if scorer.role == "model" or totals[scorer.name]["unscored"]
    ]


def _describe(panel: Panel, study: Study, kind: str, whole: Panel) -> Record:
    positives = panel.coverage[study.chance.name]["positives_eligible"]
    record = {
        "unit": panel.unit,
        "kind": kind if panel is whole else "subgroup",
        "within": None if panel is whole else whole.unit,
        "n": panel.n_items,
        "prevalence": None if positives is None else positives / panel.n_items,
        "coverage": [
            panel.coverage[each.name]
            for each in study.scorers
            if each.decides and (each.role == "model" or panel.coverage[each.name]["unscored"])
        ],
    }
    if panel.units:
        record |= {
            "resampling_units": panel.units.n_used,
            "effective_units": panel.units.effective_number,
            "jackknife": panel.units.is_jackknifed,
            "damping": panel.units.damping,
            "widening": panel.units.widening if study.protocol.is_calibrated else 1.0,
            "units_per_item": panel.units.per_item,
            "sites": panel.sites,
        }
    return record
