"""This module checks a report against a plan. Every declared check ends as met, not met or not executed."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from nullrow.analysis.lookup import Results
from nullrow.core.study import MANY_MODELS, Record
from nullrow.errors import counted, suggest
from nullrow.report.plans.schema import SOLE_MODEL, Comparison, Rule, parse_plan
from nullrow.stats.metrics import METRICS
from nullrow.tasks.breakdowns import Breakdown

MET, NOT_MET, NOT_EXECUTED = "met", "not_met", "not_executed"


class CheckOutcome(NamedTuple):
    """An outcome says whether a check that could be executed was met, and why."""

    is_met: bool
    reason: str


class _NotExecuted(Exception):
    """Raised when the report lacks what a check needs. Its text is the reason."""


def check_plan(text: str, report: Record) -> list[Record]:
    """Return a record for each check in a plan's text, with its kind, name, outcome and reason."""
    plan = parse_plan(text, "The plan")
    results = Results(report)
    records = []
    for comparison in plan.comparisons:
        records.append(_run_check("comparison", _name(comparison), partial(_check_comparison, comparison, results)))
    for breakdown in plan.breakdowns:
        records.append(_run_check("breakdown", f"by {breakdown}", partial(_check_breakdown, breakdown, results)))
    for rule in plan.rules:
        records.append(_run_check("rule", _name(rule), partial(_check_rule, rule, results)))
    return records


def _run_check(kind: str, name: str, check: Callable[[], CheckOutcome]) -> Record:
    try:
        is_met, reason = check()
    except _NotExecuted as error:
        return {"kind": kind, "name": name, "outcome": NOT_EXECUTED, "reason": str(error)}
    return {"kind": kind, "name": name, "outcome": MET if is_met else NOT_MET, "reason": reason}


def _name(check: Comparison | Rule) -> str:
    """Return the name that the plan gives a check, or else make one from its keys and values."""
    return check.name or ", ".join(f"{key} {value}" for key, value in check.model_dump(exclude_unset=True).items())


def _scorer(name: str, results: Results) -> str:
    """Return the report's name for a model or a control that the plan names."""
    if name in results.scorers:
        return name
    if name == SOLE_MODEL and len(results.models) == 1:
        return results.models[0]
    if name == SOLE_MODEL:
        raise _NotExecuted(
            f"`{SOLE_MODEL}` stands for a run's only model, but this run has {len(results.models)}. Name a model or a "
            "control in the plan."
        )
    raise _NotExecuted(results.why_not_run(name) or f"There is no scorer {name!r}. {suggest(name, results.scorers)}")


def _unit(check: Comparison | Rule, results: Results) -> str:
    """Return the part or the subgroup that a check is about. By default that is the whole task."""
    unit = check.unit or results.data["headline"]["unit"]
    if unit not in results.units:
        raise _NotExecuted(f"The report has no unit {unit!r}. {suggest(unit, results.units)}")
    return unit


def _metric_unit_and_population(check: Comparison | Rule, results: Results) -> tuple[str, str, str]:
    metric = check.metric or results.primary
    population = check.population if check.population in results.populations else results.population(metric)
    return metric, _unit(check, results), population


def _value_and_interval(record: Record | None, what: str) -> tuple[float, float, float]:
    """Return a record's value and the ends of its interval. `what` names the record if one of them is missing."""
    if record is None:
        raise _NotExecuted(f"The report does not hold {what}.")
    if record["value"] is None or record["low"] is None:
        reason = record["undefined"] or "too few resamples are defined"
        raise _NotExecuted(f"There is no interval for {what}: {reason}.")
    return record["value"], record["low"], record["high"]


def _results_of_view(check: Comparison | Rule, results: Results) -> Results:
    if check.view not in (None, *results.views):
        raise _NotExecuted(results.why_not_run(f"view {check.view}") or f"The run has no view {check.view!r}.")
    return Results(results.report, check.view) if check.view else results


def _check_comparison(check: Comparison, results: Results) -> CheckOutcome:
    results = _results_of_view(check, results)
    first = _scorer(check.scorer, results)
    second = _scorer(check.against, results)
    metric, unit, population = _metric_unit_and_population(check, results)
    what = f"{first} minus {second} in {metric}"
    record = results.difference(first, second, metric, unit, population)
    if record is None and len(results.models) > MANY_MODELS:
        raise _NotExecuted(f"A report of over {MANY_MODELS} models does not hold {what}. Run these two by themselves.")
    value, low, high = _value_and_interval(record, what)
    if METRICS[metric].is_error:
        is_met = high < -check.margin
        needed = f"below {0 - check.margin:g}"  # Subtracting from 0 avoids printing "-0".
    else:
        is_met = low > check.margin
        needed = f"above {check.margin:g}"
    return CheckOutcome(is_met, f"{what} is {value:+.4g} [{low:.4g}, {high:.4g}]; the interval must lie {needed}.")


def _check_breakdown(text: str, results: Results) -> CheckOutcome:
    column = Breakdown.parse(text).column
    if reason := results.why_not_run(f"by {column}"):
        raise _NotExecuted(reason)
    if any(finding["code"] == "no_contrast" and finding["column"] == column for finding in results.data["findings"]):
        raise _NotExecuted(f"{column} has only one level, so there is nothing to compare (no_contrast).")
    levels = {level for part in results.data["study"]["parts"] for level in part["breakdowns"].get(column, ())}
    return CheckOutcome(True, f"Reported for {counted(len(levels), 'level')}.")


def _check_rule(rule: Rule, results: Results) -> CheckOutcome:
    results = _results_of_view(rule, results)
    if rule.no_finding:
        return _check_no_finding(rule.no_finding, results)
    scorer = _scorer(rule.scorer, results)
    if rule.verdict:
        return _check_verdict(rule, scorer, results)
    if rule.coverage:
        return _check_coverage(rule, scorer, results, least_share=rule.coverage)
    return _check_bound(rule, scorer, results)


def _check_verdict(rule: Rule, scorer: str, results: Results) -> CheckOutcome:
    record = results.verdict(scorer, rule.unit)
    if record is None:
        raise _NotExecuted(
            f"{scorer} has no verdict here. Only models get one, for the whole task and for each "
            f"{results.kind.part_noun}."
        )
    if not results.settings["n_resamples"]:
        raise _NotExecuted("No resamples were drawn, so no verdict was tested.")
    return CheckOutcome(record["verdict"] == rule.verdict, f"The verdict of {scorer} is {record['verdict']}.")


def _check_coverage(rule: Rule, scorer: str, results: Results, *, least_share: float) -> CheckOutcome:
    records = results.units[_unit(rule, results)]["coverage"] if rule.unit else results.data["coverage"]
    record = next((record for record in records if record["scorer"] == scorer), None)
    if record is None:
        raise _NotExecuted(f"{scorer} is not a model, so its coverage is not reported.")
    scored, eligible = record["scored"], record["eligible"]
    items = counted(eligible, *results.kind.item_nouns)
    return CheckOutcome(scored / eligible >= least_share, f"{scorer} scored {scored:,} of {items}.")


def _check_bound(rule: Rule, scorer: str, results: Results) -> CheckOutcome:
    """Check that a metric's whole interval lies at or above `at_least`, or at or below `at_most`."""
    metric, unit, population = _metric_unit_and_population(rule, results)
    value, low, high = _value_and_interval(results.row(scorer, metric, unit, population), f"the {metric} of {scorer}")
    is_met = (rule.at_least is None or low >= rule.at_least) and (rule.at_most is None or high <= rule.at_most)
    return CheckOutcome(is_met, f"The {metric} of {scorer} is {value:.4g} [{low:.4g}, {high:.4g}].")


def _check_no_finding(code: str, results: Results) -> CheckOutcome:
    """Check that the report has no finding with this code. One that was never looked for does not count as absent."""
    if needed := _missing_prerequisite(code, results):
        raise _NotExecuted(f"Looking for {code} needs {needed}.")
    messages = [finding["message"] for finding in results.data["findings"] if finding["code"] == code]
    if messages:
        return CheckOutcome(False, messages[0])
    return CheckOutcome(True, f"{code} was not raised.")


def _missing_prerequisite(code: str, results: Results) -> str | None:
    """Return what a run needs to look for a finding, if this run lacked it."""
    data = results.data
    has_model = bool(results.models)
    can_leak = any(
        record["identity_max"] is not None or record["shared_group"] is not None for record in data["closeness"]
    )
    has_tested_shortcut = any(record["beyond"] is not None for record in data["shortcuts"])
    has_pairs = "gain" in results.metrics
    prerequisites = {
        "leakage": (can_leak, "training rows, and sequences or groups"),
        "explained_by_shortcut": (has_tested_shortcut, "a model, resamples and a column that can be held fixed"),
        "population_reversal": (len(results.models) > 1, "two models"),
        "subgroup_reversal": (has_model and results.subgroups(), "a model, and a breakdown with two levels"),
        "concentrated_selection": (data["concentration"], "a model, binary labels and groups"),
        "reversed_direction": (has_model and results.settings["n_resamples"], "a model and resamples"),
        "skewed_scores": (has_pairs, "pairs"),
        "control_below_chance": (has_pairs, "pairs"),
        "coarse_strata": (has_pairs, "pairs"),
        "selection_overflow": ("top_recall" in results.metrics, "continuous labels"),
        "tie_at_cutoff": (has_model, "a model"),
        "constant_scores": (has_model, "a model"),
        "incomplete_coverage": (has_model, "a model"),
    }
    is_present, needed = prerequisites.get(code, (True, ""))
    return None if is_present else needed
