"""Judges a plan by a report. Every declared check gets an outcome."""

from collections.abc import Callable
from functools import partial

from nullrow.analysis.lookup import Results
from nullrow.core.study import MANY_MODELS, Record
from nullrow.errors import suggest
from nullrow.report.plans.schema import SOLE_MODEL, Comparison, Rule, parse_plan
from nullrow.stats.metrics import METRICS
from nullrow.tasks.breakdowns import Breakdown

MET, NOT_MET, NOT_EXECUTED = "met", "not_met", "not_executed"
Outcome = tuple[bool, str]


class _NotExecuted(Exception):
    """Its text is the reason."""


def check_plan(text: str, report: Record) -> list[Record]:
    plan, results = parse_plan(text, "The plan"), Results(report)
    return [
        *(_check("comparison", _title(each), partial(_compare, each, results)) for each in plan.comparisons),
        *(_check("breakdown", f"by {each}", partial(_break_down, each, results)) for each in plan.breakdowns),
        *(_check("rule", _title(each), partial(_decide, each, results)) for each in plan.rules),
    ]


def _check(kind: str, name: str, judge: Callable[[], Outcome]) -> Record:
    try:
        met, reason = judge()
    except _NotExecuted as why:
        return {"kind": kind, "name": name, "outcome": NOT_EXECUTED, "reason": str(why)}
    return {"kind": kind, "name": name, "outcome": MET if met else NOT_MET, "reason": reason}


def _title(check: Comparison | Rule) -> str:
    return check.name or ", ".join(f"{key} {value}" for key, value in check.model_dump(exclude_unset=True).items())


def _scorer(name: str, results: Results) -> str:
    if name in results.scorers:
        return name
    if name == SOLE_MODEL and len(results.models) == 1:
        return results.models[0]
    if name == SOLE_MODEL:
        raise _NotExecuted(f"This run has {len(results.models)} models, so `{SOLE_MODEL}` names none.")
    raise _NotExecuted(results.why_not_run(name) or f"There is no scorer {name!r}. {suggest(name, results.scorers)}")


def _unit(check: Comparison | Rule, results: Results) -> str:
    unit = check.unit or results.data["headline"]["unit"]
    if unit not in results.units:
        raise _NotExecuted(f"The report has no unit {unit!r}. {suggest(unit, results.units)}")
    return unit


def _place(check: Comparison | Rule, results: Results) -> tuple[str, str, str]:
    metric = check.metric or results.primary
    population = check.population if check.population in results.populations else results.population(metric)
    return metric, _unit(check, results), population


def _interval(record: Record | None, what: str) -> tuple[float, float, float]:
    if record is None:
        raise _NotExecuted(f"The report does not hold {what}.")
    if record["value"] is None or record["low"] is None:
        raise _NotExecuted(
            f"There is no interval for {what}: {record['undefined'] or 'too few resamples are defined'}."
        )
    return record["value"], record["low"], record["high"]


def _in_view(check: Comparison | Rule, results: Results) -> Results:
    if check.view not in (None, *results.views):
        raise _NotExecuted(results.why_not_run(f"view {check.view}") or f"The run has no view {check.view!r}.")
    return Results(results.report, check.view) if check.view else results


def _compare(check: Comparison, results: Results) -> Outcome:
    results = _in_view(check, results)
    first, second = _scorer(check.scorer, results), _scorer(check.against, results)
    metric, unit, population = _place(check, results)
    what = f"{first} minus {second} in {metric}"
    record = results.difference(first, second, metric, unit, population)
    if record is None and len(results.models) > MANY_MODELS:
        raise _NotExecuted(f"A report of over {MANY_MODELS} models does not hold {what}. Run these two by themselves.")
    value, low, high = _interval(record, what)
    met = high < -check.margin if METRICS[metric].is_error else low > check.margin
    needed = f"below {0 - check.margin:g}" if METRICS[metric].is_error else f"above {check.margin:g}"
    return met, f"{what} is {value:+.4g} [{low:.4g}, {high:.4g}]; the interval must lie {needed}."


def _break_down(text: str, results: Results) -> Outcome:
    column = Breakdown.parse(text).column
    levels = {level for part in results.data["study"]["parts"] for level in part["breakdowns"].get(column, ())}
    if why := results.why_not_run(f"by {column}"):
        raise _NotExecuted(why)
    if any(found["code"] == "no_contrast" and found["column"] == column for found in results.data["findings"]):
        raise _NotExecuted(f"no_contrast: {column} has one level.")
    return True, f"Reported for {len(levels)} levels."


def _decide(rule: Rule, results: Results) -> Outcome:
    results = _in_view(rule, results)
    if rule.no_finding:
        return _no_finding(rule.no_finding, results)
    scorer = _scorer(rule.scorer, results)
    if rule.verdict:
        verdict = results.verdict(scorer, rule.unit)
        if verdict is None:
            raise _NotExecuted(f"{scorer} has no verdict here: only models get one, for the whole and for each part.")
        if not results.data["study"]["protocol"]["n_resamples"]:
            raise _NotExecuted("No resamples were drawn.")
        return verdict["verdict"] == rule.verdict, f"The verdict of {scorer} is {verdict['verdict']}."
    if rule.coverage:
        records = results.units[_unit(rule, results)]["coverage"] if rule.unit else results.data["coverage"]
        record = next((record for record in records if record["scorer"] == scorer), None)
        if record is None:
            raise _NotExecuted(f"{scorer} is no model, so its coverage is not reported.")
        scored, eligible = record["scored"], record["eligible"]
        return scored / eligible >= rule.coverage, f"{scorer} scored {scored:,} of {eligible:,} items."
    metric, unit, population = _place(rule, results)
    value, low, high = _interval(results.row(scorer, metric, unit, population), f"the {metric} of {scorer}")
    met = (rule.at_least is None or low >= rule.at_least) and (rule.at_most is None or high <= rule.at_most)
    return met, f"The {metric} of {scorer} is {value:.4g} [{low:.4g}, {high:.4g}]."


def _no_finding(code: str, results: Results) -> Outcome:
    """A finding that was never looked for is not absent."""
    data, has_model = results.data, bool(results.models)
    measured = [r for r in data["closeness"] if r["identity_max"] is not None or r["shared_group"] is not None]
    needs = {
        "leakage": (measured, "training rows, and sequences or groups"),
        "explained_by_shortcut": (
            any(each["beyond"] is not None for each in data["shortcuts"]),
            "a model, resamples and a column that can be held fixed",
        ),
        "population_reversal": (len(results.models) > 1, "two models"),
        "subgroup_reversal": (has_model and results.subgroups(), "a model, and a breakdown with two levels"),
        "concentrated_selection": (data["concentration"], "a model, binary labels and groups"),
        "reversed_direction": (has_model and data["study"]["protocol"]["n_resamples"], "a model and resamples"),
        **dict.fromkeys(
            ("skewed_scores", "control_below_chance", "coarse_strata"), ("gain" in results.metrics, "pairs")
        ),
        "selection_overflow": ("top_recall" in results.metrics, "continuous labels"),
        **dict.fromkeys(("tie_at_cutoff", "constant_scores", "incomplete_coverage"), (has_model, "a model")),
    }
    if code in needs and not needs[code][0]:
        raise _NotExecuted(f"Looking for {code} needs {needs[code][1]}.")
    found = [finding["message"] for finding in data["findings"] if finding["code"] == code]
    return not found, found[0] if found else f"{code} was not raised."
