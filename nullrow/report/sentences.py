"""A report's statements in words, shared by its forms."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations

from nullrow.analysis.findings import CODES
from nullrow.analysis.formatting import written
from nullrow.analysis.interval_limits import known_misses
from nullrow.analysis.lookup import Results
from nullrow.core.study import WHOLE, Record
from nullrow.errors import counted, listing
from nullrow.kinds.rna_structure import sections
from nullrow.report.tables import cell, metric_title, placebo_rows
from nullrow.stats.metrics import METRICS
from nullrow.tasks.filters import parse_conditions

TIES = "Ties are averaged, or share the places at a cut."
POSITION = (
    "Within is the AUROC inside strata of position, Gain what a score adds to the position model's AUROC, and the "
    "shares estimate how much of the AUROC above 0.5 is position."
)
_JUDGING = {
    "structures": sections.DEFINITION,
    "designs": "An item is one generated sequence.",
    "residues": "An item is one masked position, and residues that tie as the best guess share it.",
}
_DEFINITIONS = {"ndcg": "NDCG is FLIP's, over the whole list.", "ndcg_top": "NDCG@10% is ProteinGym's."}
_MINOR = CODES[CODES.index("control_near_ceiling") :]
_INCREMENTS = {"adds": "yes", "not_separated": "not shown", "harms": "no, it does worse"}


def ties(results: Results) -> str:
    """The tie policy, or what takes its place where nothing is ranked."""
    return _JUDGING.get(METRICS[results.primary].labels, TIES)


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


def heading(results: Results) -> str:
    task, parts = results.data["task"], len(results.parts)
    facts = [
        *([f"view {results.view}"] if results.view != WHOLE else []),
        *([f"only {' and '.join(where)}"] if (where := conditions(task)) else []),
        f"{n_items(results):,} {'families' if sections.rungs_of(results) else 'items'}{positives(results)}",
    ]
    if parts > 1 or task["missing"]:
        facts.append(f"{parts} of {parts + len(task['missing'])} parts" if task["missing"] else f"{parts} parts")
    if results.data["receipt"]["command"] != "audit":
        facts += [f"version {task['version']}", "official data" if task["official"] else "unofficial data"]
    return f"{task_name(results)}: {', '.join(facts)}"


def verdicts(results: Results, *, most: int) -> list[tuple[str, str]]:
    """Pairs of a verdict and its sentences. Beyond `most` models: the first model's, then one line for each verdict."""
    records = [record for name in results.models if (record := results.verdict(name))]
    lines = [(each["verdict"], _answer(each) + sections.grade_words(each)) for each in records]
    if len(records) <= most:
        return lines
    groups = defaultdict(list)
    for record in records:
        groups[record["verdict"]].append(record)
    return lines[:1] + [(verdict, _tally(group, len(records))) for verdict, group in groups.items()]


def _answer(verdict: Record) -> str:
    """A report of an earlier release has only the reason."""
    return verdict.get("summary") or f"{verdict['scorer']}: {verdict['reason']}."


def _tally(group: list[Record], n_models: int) -> str:
    names = [each["scorer"] for each in group]
    text = f"All {n_models} models." if len(names) == n_models else f"{len(names)} of {n_models}: {listing(names, 6)}."
    if lost := [each["scorer"] for each in group if each.get("adjusted", each["verdict"]) != each["verdict"]]:
        text += f" After adjusting for the number of models, {len(lost)} of them could be luck: {listing(lost, 6)}."
    return text


def basis(results: Results, unit: str, metrics: Sequence[str]) -> str:
    """Who was counted, and where the intervals come from."""
    sizes: dict[str, list[str]] = defaultdict(list)
    for metric in metrics:
        sizes[results.population(metric)].append(metric_title(results, metric))
    populations = []
    for population, titles in sizes.items():
        row = next(filter(None, (results.row(name, results.primary, unit, population) for name in results.scorers)))
        which = f" for {', '.join(titles)}" if len(sizes) > 1 else ""
        populations.append(f"{population} ({row['n']:,} items){which}")
    lower = " Lower MSE is better." if any(METRICS[metric].is_error for metric in metrics) else ""
    lower += "".join(f" {_DEFINITIONS[metric]}" for metric in metrics if metric in _DEFINITIONS)
    if "auroc_within" in metrics:
        lower = f" {POSITION}"
    if has_own_items(results):
        lower += " Each verdict and its placebos use that model's own items, so their numbers can differ from these."
    return f"Population: {'; '.join(populations)}. {resampling(results, unit)} {ties(results)}{lower}{placebos(results, unit)}"


def has_own_items(results: Results) -> bool:
    """Whether other models' gaps can narrow the table's items below those that a model's verdict is about."""
    return results.is_adjusted and results.population(results.primary) == "common"


def placebos(results: Results, unit: str) -> str:
    """What their row means, after a space; nothing where there are none."""
    records = list(placebo_rows(results, unit).values())
    if not records:
        return ""
    percentile = "2.5th" if METRICS[records[0]["metric"]].is_error else "97.5th"
    return (
        f" Placebos are a model's own scores, scrambled {records[0]['draws']:,} times. It must beat their "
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
    how = ", through a jackknife" * bool(about.get("jackknife"))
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


def genome_similarity(results: Results) -> list[str]:
    records = {(each["genome"], each["nearest"]): each for each in results.data["genome_similarity"]}
    return [
        f"The probe for {genome} was trained on other pairs of the same genome."
        if genome == nearest
        else f"The training genome nearest to {genome} is {nearest}: "
        f"MinHash Jaccard {each['jaccard']:.4f} of {each['letters']} {each['k']}-mers."
        for (genome, nearest), each in records.items()
    ]


def increments(results: Results, unit: str) -> list[str]:
    return [
        f"Does {record['minuend'].removesuffix('+composition')} add to {record['subtrahend']}? "
        f"{_INCREMENTS[record['outcome']].capitalize()}: {cell(record, signed=True)} in "
        f"{metric_title(results, record['metric'])}."
        for record in results.data["increments"]
        if record["unit"] == unit
    ]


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
    for code in sorted(counts, key=lambda code: CODES.index(code) if code in CODES else -1):
        most = most_minor if code in _MINOR else most_alike
        messages = [finding["message"] for finding in found if finding["code"] == code][:most]
        if counts[code] > most:
            messages[-1] += f" ({counts[code] - most:,} more of this kind.)"
        lines += [(code, message) for message in messages]
    return lines
