"""A methods paragraph for a paper. It describes what this run did, and nothing else."""

from collections import defaultdict
from collections.abc import Iterator

from nullrow.analysis.lookup import Results
from nullrow.analysis.populations import all_items_population
from nullrow.core.study import WHOLE, Record
from nullrow.errors import listing, printable
from nullrow.report import sentences, tables
from nullrow.report.receipt import is_from_hub
from nullrow.report.tables import METRICS_IN_PAPER
from nullrow.stats.metrics import METRICS

_POPULATIONS = {
    "common": "the items that every model and control scored",
    "filled": "all labelled items, with each unscored one counted as a random draw from the scorer's own scores",
    "full": "all labelled items, with unscored ones ranked last and never selected",
}
_SCRAMBLING = {
    "mutations": "the fitted effects of the letters relabelled, those of the positions rotated along the sequence, "
    "that of the number of mutations kept",
    "groups": "the groups' effects permuted among the groups",
}
_MOST_ANSWERS = 3


def methods(results: Results) -> str:
    parts = [*_data(results), *_scorers(results), *_statistics(results), *_outcome(results)]
    return printable(" ".join(parts))


def _data(results: Results) -> Iterator[str]:
    task, receipt = results.data["task"], results.data["receipt"]
    version = "" if sentences.is_audit(results.report) else f"task version {task['version']}; "
    parts = f" in {len(results.parts)} parts: {listing(results.parts, 20)}" if len(results.parts) > 1 else ""
    yield (
        f"We evaluated with nullrow {receipt['versions']['nullrow']} on {sentences.task_name(results)} "
        f"({version}{sentences.n_items(results):,} labelled items{sentences.positives(results)}{parts})."
    )
    if conditions := sentences.conditions(task):
        yield f"Only the items with {' and '.join(conditions)} were evaluated."
    if task["citation"]:
        yield f"The data are from {task['citation'].rstrip('.')}."
    if not sentences.is_audit(results.report) and not task["official"]:
        yield "The source files were not all checked against a pinned hash."
    if results.views[1:] and results.view != WHOLE:
        yield f"These figures are for the view {results.view}."
    yield from task["notes"]
    yield from sentences.suite(results)[:1]
    if len(closeness := results.data["closeness"]) == 1:
        yield f"There were {sentences.closeness(closeness[0], named=False)}"


def _model(record: Record, description: str) -> str:
    probes = list(record.get("probes", {}).values())
    chosen = (
        f"; layer {probes[0]['layer']} and penalty {probes[0]['penalty']:g}, chosen without the test set"
        if len(probes) == 1
        else ""
    )
    settings = [f"revision {record['revision'][:19]}"]
    if record["model"] != record["scorer"] and is_from_hub(record):
        settings.insert(0, record["model"])
    if "dtype" in record:
        settings += [record["dtype"], f"windows of at most {record['window']:,} tokens"]
    return f"{record['scorer']} ({', '.join(settings)}) was scored {'with ' if probes else ''}{description}{chosen}."


def _scorers(results: Results) -> Iterator[str]:
    run = {record["scorer"]: record for record in results.data["receipt"]["models"]}
    by_description = defaultdict(list)
    for name in results.models:
        description = results.scorers[name]["description"]
        if name in run:
            yield _model(run[name], description)
        else:
            by_description[description].append(name)
    for description, names in by_description.items():
        yield f"The scores of {listing(names)} are {description}."
    controls = [
        f"{name} ({each['description']})" for name, each in results.scorers.items() if each["role"] == "control"
    ]
    yield f"The controls were {'; '.join(controls)}."
    for record in results.data["coverage"]:
        if record["unscored"] and record["scorer"] in results.models:
            reasons = "; ".join(f"{why}: {count:,}" for why, count in record["unscored"].items())
            yield f"{record['scorer']} scored {record['scored']:,} of {record['eligible']:,} items ({reasons})."


def _statistics(results: Results) -> Iterator[str]:
    metric, partial = METRICS[results.primary], len(results.populations) > 1
    counted = _POPULATIONS[results.population(metric.name)] if partial else "all labelled items"
    how = "tabulated and ranked" if sentences.has_own_items(results) else "computed"
    yield f"The primary metric was {tables.metric_title(results, metric.name)}, {how} on {counted}."
    yield from results.kind.methods(results)
    if not sentences.has_intervals(results):
        yield "No intervals were computed."
        yield from _shortcuts(results)
        return
    yield from _intervals(results)
    yield from _placebos(results)
    yield from _shortcuts(results)
    if any(record["tested"] for record in results.data["verdicts"]):
        yield _rule(results)
        yield from _several_models(results)


def _intervals(results: Results) -> Iterator[str]:
    settings, parts = results.settings, [results.units[part] for part in results.parts]
    units = f"{parts[0]['resampling_units']:,} of them; " if len(parts) == 1 else ""
    yield (
        f"Intervals are 95% percentile bootstrap intervals from {settings['n_resamples']:,} resamples by "
        f"{settings['resampling_unit']} ({units}seed {settings['seed']}); all scorers share the resamples, so "
        "differences are paired."
    )
    if (widest := max(part.get("widening", 1) for part in parts)) >= 1.005:
        factor = f"{widest:.2f}" if len(parts) == 1 else f"up to {widest:.2f}"
        yield f"They are widened for the number of resampling units, by a factor of {factor} (Hesterberg 2015)."
    if jackknifed := [part["unit"] for part in parts if part.get("jackknife")]:
        yield (
            f"{f'In {listing(jackknifed)}, as' if len(parts) > 1 else 'As'} items have many units each, a "
            "resample adds up the units' leave-one-out effects, and the variance that this counts more than once is "
            "subtracted (after Cameron, Gelbach and Miller 2011)."
        )
    for part in parts:
        if part.get("sites"):
            variants = f"The variants of {part['unit']}" if len(parts) > 1 else "The variants"
            yield (
                f"{variants} lie at {listing(part['sites'])} only, so "
                "their substitutions were resampled, and the results are about these sites."
            )
    yield from sentences.misses(results, tables.main_metrics(results, METRICS_IN_PAPER))


def _placebos(results: Results) -> Iterator[str]:
    if not (records := results.data["placebos"]):
        return
    steps = [_SCRAMBLING[pattern] for pattern in records[0]["patterns"]]
    how = f"rearranged with {', '.join(steps)}, and the rest permuted" if steps else "permuted among the items"
    yield f"Each model was compared with {records[0]['draws']:,} placebos: its own scores, {how}."


def _shortcuts(results: Results) -> Iterator[str]:
    records = [each for each in results.data["shortcuts"] if each["value"] is not None]
    columns = {each["column"] for each in records} - set(results.kind.shortcuts_in_table)
    if not columns:
        return
    how = {
        "auroc": "AUROC over the pairs of a positive and a negative that share a level",
        "spearman": "the mean of the levels' Spearman correlations, weighted by their sizes",
    }
    yield f"We also held {' and, separately, '.join(sorted(columns))} fixed, and computed {how[records[0]['metric']]}."
    unit = results.data["headline"]["unit"]
    for each in records if len(results.models) == 1 else ():
        if each["column"] in columns and each["unit"] == unit and each["left_out"]:
            yield f"For {each['column']}, {each['left_out']:,} items allowed no such comparison and were left out."
    if banded := sorted({each["column"] for each in records if each["column_within_bands"] is not None}):
        yield f"For {listing(banded)} the levels were bands, within which a model was also compared with that number."


def _rule(results: Results) -> str:
    metric = METRICS[METRICS[results.primary].decided_by or results.primary]
    everything = all_items_population(metric, results.populations)
    idle = [
        each["control_type"] or name
        for name, each in results.scorers.items()
        if each["is_draw"] or (each["is_missingness"] and everything == "filled")
    ]
    idle = list(dict.fromkeys(idle))
    controls = "the position model" if metric.is_over_position else "each control"
    if idle and not metric.is_over_position:
        controls += f" but {' and '.join(idle)}"
    on = "" if metric.name == results.primary else f" on {tables.metric_title(results, metric.name)}"
    conditions = [f"its interval{on} against {controls} excluded zero in its favour"]
    if len(results.populations) > 1:
        scored = "it and its controls" if results.is_current else "all scorers"
        conditions[0] += f", both on the items that {scored} scored and on {_POPULATIONS[everything]}"
    if results.data["placebos"]:
        conditions.append("at most 2.5% of its placebos did as well")
    if required := sorted({each["column"] for each in results.data["shortcuts"] if each["required"]}):
        conditions.append(f"its interval lay above chance within the levels of {' and of '.join(required)}")
    return f"A model counted as above the controls if {'; and if '.join(conditions)}."


def _several_models(results: Results) -> Iterator[str]:
    if results.is_adjusted:
        placebos = ", and the placebos by their largest standardised value (Westfall and Young 1993)"
        yield (
            f"Each verdict is given by itself and adjusted for the {len(results.models)} models: the intervals by "
            f"the largest studentised deviation in each resample{placebos if results.data['placebos'] else ''}. "
            "Ranks use the adjusted intervals."
        )
    elif len(results.models) > 1:
        yield "Nothing was adjusted for multiple comparisons."
    if sentences.has_intervals_between_parts(results, results.data["headline"]["unit"]):
        yield "A second interval of each difference resamples the suite's proteins or data sets in place of its items."
        if results.is_adjusted:
            yield "Two models were called separated only if both intervals excluded zero."


def _outcome(results: Results) -> Iterator[str]:
    words = {"above_controls": "Above", "not_separated": "Not separated from", "below_controls": "Below"}
    verdicts = results.data["verdicts"]
    for outcome, word in words.items():
        if names := [each["scorer"] for each in verdicts if each["verdict"] == outcome and each["tested"]]:
            yield f"{word} the controls: {', '.join(names)}."
    if untested := [each["scorer"] for each in verdicts if not each["tested"]]:
        yield f"No complete test against the controls was possible for {', '.join(untested)}."
    if lost := [each["scorer"] for each in verdicts if each.get("adjusted", each["verdict"]) != each["verdict"]]:
        yield f"Not separated once the number of models is allowed for: {', '.join(lost)}."
    for verdict in verdicts:
        if remark := results.kind.verdict_remark(verdict):
            yield f"{verdict['scorer']}: {remark}"
    if len(verdicts) <= _MOST_ANSWERS and results.is_current:
        yield from (each["summary"] for each in verdicts if each["tested"])
        if len(results.headline_units) == 1:
            yield from sentences.separations(results, results.headline_units[0])
    elif any(each.get("scope") for each in verdicts):
        yield "These verdicts are about the mean over the parts that were run."
    for code in ("explained_by_shortcut", "reversed_direction", *results.kind.finding_codes, "few_groups"):
        messages = [each["message"] for each in results.data["findings"] if each["code"] == code]
        yield from messages[:1]
        if messages[1:]:
            yield f"Like remarks apply in {len(messages) - 1} further {'cases' if messages[2:] else 'case'}."
    if plan := results.data["receipt"]["plan"]:
        outcomes = [check["outcome"] for check in results.data["checks"]]
        counts = (f"{outcomes.count(each)} {each.replace('_', ' ')}" for each in ("met", "not_met", "not_executed"))
        yield f"The checks of a plan (SHA-256 {plan['sha256'][:12]}) ended as {', '.join(counts)}."
