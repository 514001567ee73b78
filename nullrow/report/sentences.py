"""A report's statements in words, shared by its forms."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations

from nullrow.analysis.findings import MINOR_CODES, finding_codes
from nullrow.analysis.formatting import written
from nullrow.analysis.interval_limits import known_misses
from nullrow.analysis.lookup import Results
from nullrow.core.study import WHOLE, Record
from nullrow.errors import counted, listing
from nullrow.report.tables import cell, metric_title, placebo_rows
from nullrow.report.typed_records import model_verdict
from nullrow.stats.metrics import METRICS
from nullrow.tasks.filters import parse_conditions

_DEFINITIONS = {"ndcg": "NDCG is FLIP's, over the whole list.", "ndcg_top": "NDCG@10% is ProteinGym's."}
_POPULATIONS = {
    "common": "the {} that every model and control scored (the population common)",
    "filled": "all {}, with unscored ones as random guesses (the population filled)",
    "full": "all {}, with unscored ones ranked last (the population full)",
}
_INCREMENTS = {"adds": "yes", "not_separated": "not shown", "harms": "no, it does worse"}


def task_name(results: Results) -> str:
    task = results.data["task"]
    configs = task["configs"]
    return f"{task['name']}:{configs[0]}" if len(configs) == 1 and configs != ["default"] else task["name"]


def conditions(task: Record) -> list[str]:
    """What `--where` asked for, with one text for each column."""
    return [f"{column}={' or '.join(values)}" for column, values in parse_conditions(task.get("where", ())).items()]


def n_items(results: Results) -> int:
    return sum(results.units[part]["n"] for part in results.parts)


def positives(results: Results) -> str:
    if METRICS[results.primary].labels != "binary":
        return ""
    units = [results.units[part] for part in results.parts]
    return f", {round(sum(unit['n'] * unit['prevalence'] for unit in units)):,} positive"


def is_audit(report: Record) -> bool:
    """Return whether a report is about a user's table, and so belongs to no task."""
    receipt = report["receipt"]
    return "audit" in (receipt["command"], *receipt.get("compared_commands", ()))


def heading(results: Results) -> str:
    """Return the line that says what was evaluated."""
    task, n_parts = results.data["task"], len(results.parts)
    facts = []
    if results.view != WHOLE:
        facts.append(f"view {results.view}")
    if where := conditions(task):
        facts.append(f"only {' and '.join(where)}")
    facts.append(counted(n_items(results), *results.kind.item_nouns) + positives(results))
    if task["missing"]:
        facts.append(f"{n_parts} of {counted(n_parts + len(task['missing']), results.kind.part_noun)}")
    elif n_parts > 1:
        facts.append(counted(n_parts, results.kind.part_noun))
    if not is_audit(results.report):
        facts += [f"version {task['version']}", data_status(task["official"])]
    return f"{task_name(results)}: {', '.join(facts)}"


def data_status(is_official: bool) -> str:
    """Return whether a task's source files all matched the hashes of their official release, in a few words."""
    return "official data" if is_official else "data not checked against an official release"


def verdicts(results: Results, *, most: int) -> list[tuple[str, str]]:
    """Pairs of a verdict and its sentences. Beyond `most` models: the first model's, then one line for each verdict."""
    records = [record for name in results.models if (record := results.verdict(name))]
    lines = [
        (each["verdict"], f"{model_verdict(each).summary} {results.kind.verdict_remark(each)}".strip())
        for each in records
    ]
    if len(records) <= most:
        return lines
    groups = defaultdict(list)
    for record in records:
        groups[record["verdict"]].append(record)
    return lines[:1] + [(verdict, _tally(group, len(records))) for verdict, group in groups.items()]


def _tally(group: list[Record], n_models: int) -> str:
    names = [each["scorer"] for each in group]
    text = f"All {n_models} models." if len(names) == n_models else f"{len(names)} of {n_models}: {listing(names, 6)}."
    if lost := [each["scorer"] for each in group if each.get("adjusted", each["verdict"]) != each["verdict"]]:
        text += f" After adjusting for the number of models, {len(lost)} of them could be luck: {listing(lost, 6)}."
    return text


def basis(results: Results, unit: str, metrics: Sequence[str]) -> str:
    """Return the note under a table of scores: which items were counted, and where the intervals come from."""
    sentences = [_counted_items(results, unit, metrics), resampling(results, unit), results.kind.tie_policy]
    if any(METRICS[metric].is_error for metric in metrics):
        sentences.append("Lower MSE is better.")
    sentences += [_DEFINITIONS[metric] for metric in metrics if metric in _DEFINITIONS]
    sentences.append(results.kind.table_note)
    if has_own_items(results):
        sentences.append(
            "Each verdict and its placebos use that model's own items, so their numbers can differ from these."
        )
    sentences.append(placebos(results, unit))
    return " ".join(filter(None, sentences))


def _counted_items(results: Results, unit: str, metrics: Sequence[str]) -> str:
    titles: dict[str, list[str]] = defaultdict(list)
    for metric in metrics:
        titles[results.population(metric)].append(metric_title(results, metric))
    clauses = []
    for population in titles:
        row = next(filter(None, (results.row(name, results.primary, unit, population) for name in results.scorers)))
        clause = _POPULATIONS[population].format(counted(row["n"], *results.kind.item_nouns))
        if len(results.populations) == 1:
            clause = f"all {counted(row['n'], *results.kind.item_nouns)}"
        clauses.append(f"{clause}, for {', '.join(titles[population])}" if len(titles) > 1 else clause)
    return f"Computed on {'; and on '.join(clauses)}."


def has_own_items(results: Results) -> bool:
    """Whether other models' gaps can narrow the table's items below those that a model's verdict is about."""
    return results.is_adjusted and results.population(results.primary) == "common"


def placebos(results: Results, unit: str) -> str:
    """Return what the row of placebos means, or nothing where there are none."""
    records = list(placebo_rows(results, unit).values())
    if not records:
        return ""
    percentile = "2.5th" if METRICS[records[0]["metric"]].is_error else "97.5th"
    return (
        f"Placebos are a model's own scores, scrambled {records[0]['draws']:,} times. It must beat their "
        f"{percentile} percentile, and p is how often they do as well as it does."
    )


def has_intervals(results: Results) -> bool:
    return any(row["low"] is not None for row in results.data["rows"])


def resampling(results: Results, unit: str | None = None) -> str:
    settings, about = results.settings, results.units[unit] if unit else {}
    if not settings["n_resamples"]:
        return "No resamples were drawn, so there are no intervals."
    if not has_intervals(results):
        return "The items are too few, or too closely related, to give intervals."
    what = settings["resampling_unit"]
    count = " (no groups were given)" if what == "item" else ""
    if what != "item" and "resampling_units" in about:
        count = f" ({about['resampling_units']:,} of them)"
    how = ", through a jackknife" if about.get("jackknife") else ""
    return f"95% intervals from {settings['n_resamples']:,} paired resamples by {what}{count}{how}."


def separations(results: Results, unit: str) -> list[str]:
    """For each pair of models, whether one is shown to beat the other."""
    metric, lines = results.primary, []
    for first, second in combinations(results.models, 2):
        record = results.difference(first, second, metric, unit, results.population(metric))
        if record is None or record.get("adjusted_low") is None:
            continue
        claim = f"{first} and {second} are not separated"
        if record["separated"]:
            is_first_better = (record["value"] < 0) == METRICS[metric].is_error
            claim = f"{first} beats {second}" if is_first_better else f"{second} beats {first}"
        value, low, high = written(
            METRICS[metric], [record[key] for key in ("value", "adjusted_low", "adjusted_high")], signed=True
        )
        meaning = "" if record["separated"] else ", so neither is shown to be better"
        lines.append(
            f"{claim} on {metric_title(results, metric)}: the difference is {value} (95% interval {low} to {high})"
            f"{meaning}."
        )
    return lines


def further_intervals(results: Results, unit: str) -> str:
    """What the last columns of the table of differences mean."""
    lines = [f"The adjusted intervals allow for comparing {len(results.models)} models."] if results.is_adjusted else []
    if has_intervals_between_parts(results, unit):
        lines.append(
            "Those between parts resample whole proteins or data sets. Models are separated only if both agree."
        )
    elif results.is_adjusted and results.units[unit]["kind"] == "mean":
        lines.append("The parts are too few for an interval between them, so a difference is about these parts only.")
    return " ".join(lines)


def has_intervals_between_parts(results: Results, unit: str) -> bool:
    return any(
        each["unit"] == unit and each.get("between_parts_low") is not None for each in results.data["differences"]
    )


def misses(results: Results, metrics: Sequence[str]) -> list[str]:
    """For the metrics whose intervals are shown."""
    return [record["message"] for record in known_misses(results) if set(metrics) & set(record["metrics"])]


def suite(results: Results) -> list[str]:
    rule, missing = results.data["study"]["suite"], results.data["task"]["missing"]
    lines = [f"Mean over parts: {rule['rule']}."] if rule else []
    if rule and len(results.parts) < len(rule["strata"]):
        lines[0] += f" It covers {len(results.parts)} of {len(rule['strata'])} parts, so it is not the suite's score."
    elif rule and conditions(results.data["task"]):
        lines[0] += " It covers only some items, so it is not the suite's score."
    if missing:
        lines.append(f"Not under --from: {listing(missing, 2)} (all are in the JSON, at task.missing).")
    return lines


def closeness(record: Record, *, named: bool) -> str:
    facts = []
    if record["identity_max"] is not None:
        parent = ", all variants of one parent" if record["one_parent"] else ""
        facts.append(
            f"identity to the nearest training sequence has median {record['identity_median']:.1%} and maximum "
            f"{record['identity_max']:.1%} ({record['exact_copies']:,} exact copies{parent})"
        )
    if record["validation_relatives"] is not None:
        facts.append(f"{record['validation_relatives']:,} test items have a relative among the validation rows")
    if record["shared_group"] is not None:
        facts.append(f"{record['shared_group']:,} test items share a group with training")
    if record.get("test_positions"):
        facts.append(
            f"{record['positions_in_training']:,} of {record['test_positions']:,} test positions are mutated in "
            "training too"
        )
    sizes = f"{record['n_train']:,} training, {record['n_validation']:,} validation and {record['n_test']:,} test rows"
    if not record["n_validation"]:
        sizes = f"{record['n_train']:,} training rows and {record['n_test']:,} test items"
    return (
        f"{record['unit'] + ': ' if named else ''}{sizes}; "
        f"{'; '.join(facts) or 'without sequences or groups, leakage cannot be checked'}."
    )


def increments(results: Results, unit: str) -> list[str]:
    """Return a question and its answer for each scorer that has another's inputs and more."""
    sentences = []
    for record in results.data["increments"]:
        if record["unit"] == unit:
            name = results.scorers[record["minuend"]]["made_from"] or record["minuend"]
            sentences.append(
                f"Does {name} add to {record['subtrahend']}? {_INCREMENTS[record['outcome']].capitalize()}: "
                f"{cell(record, signed=True)} in {metric_title(results, record['metric'])}."
            )
    return sentences


def selection_changes(results: Results, unit: str) -> list[str]:
    lines, unchanged = [], []
    for change in (change for change in results.data["selection_changes"] if change["unit"] == unit):
        left, entered = change["left"], change["entered"]
        if change["from_scorer"] != change["to_scorer"]:
            if change["to_population"] == "full":
                lines.append(
                    f"{change['from_scorer']} and {change['to_scorer']} share {change['kept']:,} picks; the rest hold "
                    f"{change['hits_left']:,} and {change['hits_entered']:,} hits."
                )
        elif left or entered:
            lines.append(
                f"On the common population {change['from_scorer']} loses {len(left):,} ({listing(left, 2)}) of its "
                f"picks and gains {len(entered):,}{f' ({listing(entered, 2)})' if entered else ''}."
            )
        else:
            unchanged.append(change["from_scorer"])
    return lines + ([f"On the common population no pick changes for {listing(unchanged)}."] if unchanged else [])


def notes(results: Results) -> list[str]:
    data = results.data
    unlabelled = max((record["unlabelled"] for record in data["coverage"]), default=0)
    capacity = results.settings["capacity"]
    crowded = METRICS[results.primary].has_capacity and any(
        results.units[part]["n"] <= capacity for part in results.parts
    )
    turned = [name for name, scorer in results.scorers.items() if scorer["lower_is_better"]]
    return [
        *suite(results),
        *data["task"]["notes"],
        *([f"Left out for lack of a label: {counted(unlabelled, 'item')}."] if unlabelled else []),
        *([f"Declared lower-is-better: {listing(turned)}."] if turned else []),
        *_untested(results),
        *misses(results, [results.primary]),
        *([f"The capacity of {capacity:,} takes in every item, so all scorers tie on it."] if crowded else []),
        *_unknown_ids(data["unknown_ids"]),
        *(f"Not run: {record['name']}. {record['reason']}" for record in data["not_run"]),
    ]


def _untested(results: Results) -> list[str]:
    records = [record for record in results.data["unit_verdicts"] if not record["tested"]]
    if not records or not results.settings["n_resamples"]:
        return []
    return [
        f"No test was possible for {listing(dict.fromkeys(each['unit'] for each in records), 3)}: "
        f"{records[0]['reason']}."
    ]


def _unknown_ids(records: list[Record]) -> list[str]:
    alike = defaultdict(list)
    for record in records:
        alike[record["count"], listing(record["ids"][:2])].append(record["scorer"])
    return [
        f"{count:,} ids of {listing(names)} are not in the task and were left out, such as {examples}."
        for (count, examples), names in alike.items()
    ]


def findings(results: Results, *, most_alike: int, most_minor: int) -> list[tuple[str, str]]:
    """Pairs of a code and a message, the gravest first. Further findings of one code are counted."""
    found = results.data["findings"]
    counts = Counter(finding["code"] for finding in found)
    lines = []
    known = finding_codes()
    for code in sorted(counts, key=lambda code: known.index(code) if code in known else -1):
        most = most_minor if code in MINOR_CODES else most_alike
        messages = [finding["message"] for finding in found if finding["code"] == code][:most]
        if counts[code] > most:
            messages[-1] += f" ({counts[code] - most:,} more of this kind.)"
        lines += [(code, message) for message in messages]
    return lines
