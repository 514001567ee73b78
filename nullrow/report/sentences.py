"""This module writes a report's headings, verdicts and notes, which every output format shares.

A *part* is one assay or data set of a task. A *unit* is what a number is about: the whole task, a part or a subgroup.
A *population* is the set of items on which a metric is computed when some items have no score.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

from nullrow.analysis.formatting import written
from nullrow.analysis.interval_limits import known_misses
from nullrow.analysis.lookup import Results
from nullrow.core.study import WHOLE, Record
from nullrow.errors import counted, listing
from nullrow.report.tables import cell, is_lost_by_adjustment, metric_title, placebo_rows
from nullrow.report.typed_records import model_verdict
from nullrow.stats.metrics import METRICS
from nullrow.tasks.filters import parse_conditions

_METRIC_NOTES = {
    "ndcg": "NDCG is defined as in FLIP, over the whole list.",
    "ndcg_top": "NDCG@10% is defined as in ProteinGym.",
}
_POPULATIONS = {
    "common": "the {} that every model and control scored (the population common)",
    "filled": "all {}, with unscored ones as random guesses (the population filled)",
    "full": "all {}, with unscored ones ranked last (the population full)",
}
_INCREMENT_ANSWERS = {"adds": "Yes", "not_separated": "That is not shown", "harms": "No, it does harm"}


def task_name(results: Results) -> str:
    """Return the task's name, followed by its config if exactly one was chosen, as in `flip2:rhomax`."""
    task = results.data["task"]
    configs = task["configs"]
    if len(configs) == 1 and configs != ["default"]:
        return f"{task['name']}:{configs[0]}"
    return task["name"]


def conditions(task: Record) -> list[str]:
    """Return the conditions of `--where`, with one text for each column, such as `plate=0 or 2`."""
    values_by_column = parse_conditions(task.get("where", ()))
    return [f"{column}={' or '.join(values)}" for column, values in values_by_column.items()]


def n_items(results: Results) -> int:
    """Return the number of labelled items in all parts together."""
    return sum(results.units[part]["n"] for part in results.parts)


def n_positives(results: Results) -> int | None:
    """Return the number of positive items in all parts, or None if the primary metric does not use two classes."""
    if METRICS[results.primary].labels != "binary":
        return None
    return round(sum(results.units[part]["n"] * results.units[part]["prevalence"] for part in results.parts))


def is_audit(report: Record) -> bool:
    """Return whether a report is about a user's table, and so belongs to no task."""
    receipt = report["receipt"]
    return "audit" in (receipt["command"], *receipt.get("compared_commands", ()))


def heading(results: Results) -> str:
    """Return the line that says what was evaluated."""
    task = results.data["task"]
    n_parts = len(results.parts)
    facts = []
    if results.view != WHOLE:
        facts.append(f"view {results.view}")
    if where := conditions(task):
        facts.append(f"only {' and '.join(where)}")
    facts.append(counted(n_items(results), *results.kind.item_nouns))
    positives = n_positives(results)
    if positives is not None:
        facts.append(f"{positives:,} positive")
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
    """Return each model's verdict, with the sentences that explain it.

    With more than `most` models, only the first is explained. The models are then listed under their verdicts.
    """
    records = [record for model in results.models if (record := results.verdict(model))]
    lines = []
    by_verdict = defaultdict(list)
    for record in records:
        explanation = f"{model_verdict(record).summary} {results.kind.verdict_remark(record)}".strip()
        lines.append((record["verdict"], explanation))
        by_verdict[record["verdict"]].append(record)
    if len(records) <= most:
        return lines
    return lines[:1] + [(verdict, _models_with_verdict(alike, len(records))) for verdict, alike in by_verdict.items()]


def _models_with_verdict(records: list[Record], n_models: int) -> str:
    """Return the sentences that name the models that share one verdict."""
    names = [record["scorer"] for record in records]
    if len(names) == n_models:
        text = f"All {n_models} models have this verdict."
    else:
        verb = "has" if len(names) == 1 else "have"
        text = f"{len(names)} of the {n_models} models {verb} this verdict: {listing(names, 6)}."
    lost = [record["scorer"] for record in records if is_lost_by_adjustment(record)]
    if lost:
        text += f" After adjusting for the number of models, {len(lost)} of them could be luck: {listing(lost, 6)}."
    return text


def score_table_note(results: Results, unit: str, metrics: Sequence[str]) -> str:
    """Return the note under a table of scores: which items were counted, and where the intervals come from."""
    sentences = [_items_note(results, unit, metrics), resampling(results, unit), results.kind.tie_policy]
    if any(METRICS[metric].is_error for metric in metrics):
        sentences.append("Lower MSE is better.")
    sentences += [_METRIC_NOTES[metric] for metric in metrics if metric in _METRIC_NOTES]
    sentences.append(results.kind.table_note)
    if verdicts_use_other_items(results):
        sentences.append("A model's verdict and placebos use the items that it scored, so their numbers can differ.")
    sentences.append(_placebo_note(results, unit))
    return " ".join(filter(None, sentences))


def _items_note(results: Results, unit: str, metrics: Sequence[str]) -> str:
    """Return the sentence that says on which items each of the metrics was computed."""
    titles_by_population: dict[str, list[str]] = defaultdict(list)
    for metric in metrics:
        titles_by_population[results.population(metric)].append(metric_title(results, metric))
    clauses = []
    for population, titles in titles_by_population.items():
        rows = (results.row(name, results.primary, unit, population) for name in results.scorers)
        items = counted(next(filter(None, rows))["n"], *results.kind.item_nouns)
        clause = f"all {items}" if len(results.populations) == 1 else _POPULATIONS[population].format(items)
        if len(titles_by_population) > 1:
            clause += f", for {', '.join(titles)}"
        clauses.append(clause)
    return f"Computed on {'; and on '.join(clauses)}."


def verdicts_use_other_items(results: Results) -> bool:
    """Return whether a model's verdict can be about more items than the table, which omits those that others skip."""
    return results.is_adjusted and results.population(results.primary) == "common"


def _placebo_note(results: Results, unit: str) -> str:
    """Return what the row of placebos means, or an empty text if there are none."""
    records = list(placebo_rows(results, unit).values())
    if not records:
        return ""
    percentile = "2.5th" if METRICS[records[0]["metric"]].is_error else "97.5th"
    return (
        f"Placebos are a model's own scores, scrambled {records[0]['draws']:,} times. It must beat their "
        f"{percentile} percentile; p is how often they do as well."
    )


def has_intervals(results: Results) -> bool:
    """Return whether any number in the report has an interval."""
    return any(row["low"] is not None for row in results.data["rows"])


def resampling(results: Results, unit: str | None = None) -> str:
    """Return the sentence that says where the intervals come from, or why there are none."""
    n_resamples = results.settings["n_resamples"]
    if not n_resamples:
        return "No resamples were drawn, so there are no intervals."
    if not has_intervals(results):
        return "The items are too few, or too closely related, to give intervals."
    resampling_unit = results.settings["resampling_unit"]
    unit_record = results.units[unit] if unit else {}
    text = f"The 95% intervals come from {counted(n_resamples, 'paired resample')} by {resampling_unit}"
    if resampling_unit == "item":
        text += " (no groups were given)"
    elif "resampling_units" in unit_record:
        text += f" ({unit_record['resampling_units']:,} of them)"
    if unit_record.get("jackknife"):
        text += ", through a jackknife"
    return f"{text}."


def separations(results: Results, unit: str) -> list[str]:
    """Return a sentence for each pair of models that says whether one is shown to beat the other."""
    metric = METRICS[results.primary]
    title = metric_title(results, metric.name)
    lines = []
    for first, second in combinations(results.models, 2):
        record = results.difference(first, second, metric.name, unit)
        if record is None or record.get("adjusted_low") is None:
            continue
        numbers = [record["value"], record["adjusted_low"], record["adjusted_high"]]
        value, low, high = written(metric, numbers, signed=True)
        evidence = f"on {title}: the difference is {value} (95% interval {low} to {high})"
        if not record["separated"]:
            lines.append(f"{first} and {second} are not separated {evidence}, so neither is shown to be better.")
        elif (record["value"] < 0) == metric.is_error:
            lines.append(f"{first} beats {second} {evidence}.")
        else:
            lines.append(f"{second} beats {first} {evidence}.")
    return lines


def further_intervals(results: Results, unit: str) -> str:
    """Return the note that explains the last columns of the table of differences."""
    parts = f"{results.kind.part_noun}s"
    lines = []
    if results.is_adjusted:
        lines.append(f"The adjusted intervals allow for comparing {len(results.models)} models.")
    if has_intervals_between_parts(results, unit):
        lines.append(
            f"The intervals between {parts} resample whole proteins or data sets. Two models are separated only if "
            "both kinds of interval exclude zero."
        )
    elif results.is_adjusted and results.units[unit]["kind"] == "mean":
        lines.append(f"There are too few {parts} for an interval between them, so a difference holds for these only.")
    return " ".join(lines)


def has_intervals_between_parts(results: Results, unit: str) -> bool:
    """Return whether any difference in this unit also has an interval from resampling whole proteins or data sets."""
    differences = results.data["differences"]
    return any(record["unit"] == unit and record.get("between_parts_low") is not None for record in differences)


def interval_warnings(results: Results, metrics: Sequence[str]) -> list[str]:
    """Return the warnings that the intervals of these metrics are known to be too narrow or too wide on such data."""
    return [record["message"] for record in known_misses(results) if set(metrics) & set(record["metrics"])]


def suite(results: Results) -> list[str]:
    """Return a note on how the parts are averaged, if they are, and then a note on those that were not found."""
    averaging = results.data["study"]["suite"]
    missing = results.data["task"]["missing"]
    noun = results.kind.part_noun
    lines = []
    if averaging:
        text = f"The {noun}s are averaged as follows: {averaging['rule']}."
        n_in_suite = len(averaging["strata"])
        if len(results.parts) < n_in_suite:
            text += f" This mean covers {len(results.parts)} of {n_in_suite} {noun}s, so it is not the suite's score"
            text += ', and the report calls it "subset".'
        elif conditions(results.data["task"]):
            text += " This mean covers only some items, so it is not the suite's score."
        lines.append(text)
    if missing:
        lines.append(f"The files of {listing(missing, 2)} are not under --from (see task.missing in the JSON).")
    return lines


def closeness(record: Record, *, named: bool) -> str:
    """Return how large the splits are, and how close the test items lie to training. `named` adds the part's name."""
    sizes = counted(record["n_train"], "training row")
    if record["n_validation"]:
        sizes += f", {counted(record['n_validation'], 'validation row')}"
    facts = _overlap_with_training(record) or ["Without sequences or groups, leakage cannot be checked."]
    text = f"The data have {sizes} and {counted(record['n_test'], 'test item')}. {' '.join(facts)}"
    return f"{record['unit']}: {text}" if named else text


def _overlap_with_training(record: Record) -> list[str]:
    facts = []
    if record["identity_max"] is not None:
        copies = counted(record["exact_copies"], "exact copy", "exact copies")
        if record["one_parent"]:
            copies += "; all sequences are variants of one parent"
        facts.append(
            "A test sequence's identity to the nearest training sequence has a median of "
            f"{record['identity_median']:.1%} and a maximum of {record['identity_max']:.1%} ({copies}). "
            "Ends that all sequences share are not counted."
        )
    if record["validation_relatives"] is not None:
        items = counted(record["validation_relatives"], "test item has", "test items have")
        facts.append(f"{items} a relative among the validation rows.")
    if record["shared_group"] is not None:
        items = counted(record["shared_group"], "test item shares", "test items share")
        facts.append(f"{items} a group with training.")
    if record.get("test_positions"):
        n_shared, n_positions = record["positions_in_training"], record["test_positions"]
        verb = "is" if n_shared == 1 else "are"
        facts.append(f"{n_shared:,} of {counted(n_positions, 'test position')} {verb} mutated in training too.")
    return facts


def increments(results: Results, unit: str) -> list[str]:
    """Return a question and its answer for each scorer that has another's inputs and more: do the further ones help?"""
    lines = []
    for record in results.data["increments"]:
        if record["unit"] == unit:
            name = results.scorers[record["minuend"]]["made_from"] or record["minuend"]
            lines.append(
                f"Does {name} add to {record['subtrahend']}? {_INCREMENT_ANSWERS[record['outcome']]}: "
                f"{metric_title(results, record['metric'])} changes by {cell(record, signed=True)}."
            )
    return lines


def selection_changes(results: Results, unit: str) -> list[str]:
    """Return how the top picks differ between models, and how they change on the items that all of them scored."""
    on_common = "Among the items that every model and control scored"
    lines = []
    unchanged = []
    for change in results.data["selection_changes"]:
        if change["unit"] != unit:
            continue
        first, second = change["from_scorer"], change["to_scorer"]
        left, entered = change["left"], change["entered"]
        if first != second:
            if change["to_population"] == "full":
                lines.append(
                    f"{first} and {second} share {counted(change['kept'], 'pick')}. The other picks of {first} hold "
                    f"{counted(change['hits_left'], 'hit')}, and those of {second} hold {change['hits_entered']:,}."
                )
        elif left or entered:
            lines.append(
                f"{on_common}, {first} loses {_count_with_examples(left)} of its picks and gains "
                f"{_count_with_examples(entered)}."
            )
        else:
            unchanged.append(first)
    if unchanged:
        lines.append(f"{on_common}, the picks of {listing(unchanged)} stay the same.")
    return lines


def _count_with_examples(ids: list[str]) -> str:
    return f"{len(ids):,} ({listing(ids, 2)})" if ids else "none"
