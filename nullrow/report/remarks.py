"""The findings and the notes of a report, in the order in which they are shown."""

from collections import Counter, defaultdict

from nullrow.analysis.finding_records import MINOR_CODES, finding_codes
from nullrow.analysis.lookup import Results
from nullrow.core.study import Record
from nullrow.errors import counted, listing
from nullrow.report.sentences import interval_warnings, suite
from nullrow.stats.metrics import METRICS


def notes(results: Results) -> list[str]:
    """Return the notes that follow the findings: what was left out, and what limits the numbers."""
    data = results.data
    lines = [*suite(results), *data["task"]["notes"]]
    n_unlabelled = max((record["unlabelled"] for record in data["coverage"]), default=0)
    if n_unlabelled:
        lines.append(f"{counted(n_unlabelled, 'item was', 'items were')} left out for lack of a label.")
    lower_is_better = [name for name, scorer in results.scorers.items() if scorer["lower_is_better"]]
    if lower_is_better:
        lines.append(f"Lower scores were declared to be better for {listing(lower_is_better)}.")
    lines += _untested_units(results)
    lines += interval_warnings(results, [results.primary])
    capacity = results.settings["capacity"]
    if METRICS[results.primary].has_capacity and any(results.units[part]["n"] <= capacity for part in results.parts):
        lines.append(f"A capacity of {capacity:,} is enough to pick every item, so all models and controls tie.")
    lines += _unknown_ids(data["unknown_ids"])
    lines += [f"Not run: {record['name']}. {record['reason']}" for record in data["not_run"]]
    return lines


def _untested_units(results: Results) -> list[str]:
    """Return one note on the parts in which a model could not be tested against its controls, if there are any."""
    records = [record for record in results.data["unit_verdicts"] if not record["tested"]]
    if not records or not results.settings["n_resamples"]:
        return []
    units = dict.fromkeys(record["unit"] for record in records)
    return [f"No test was possible for {listing(units, 3)}: {records[0]['reason']}."]


def _unknown_ids(records: list[Record]) -> list[str]:
    """Return notes on the ids that have scores but are not in the task. Scorers with the same such ids share a note."""
    scorers_by_ids = defaultdict(list)
    for record in records:
        scorers_by_ids[record["count"], listing(record["ids"][:2])].append(record["scorer"])
    lines = []
    for (count, examples), names in scorers_by_ids.items():
        whose = listing(names)
        if count == 1:
            lines.append(f"1 id of {whose} is not in the task and was left out: {examples}.")
        else:
            lines.append(f"{count:,} ids of {whose} are not in the task and were left out, such as {examples}.")
    return lines


def findings(results: Results, *, most_alike: int, most_minor: int) -> list[tuple[str, str]]:
    """Return each finding's code and message, the most serious first.

    At most `most_alike` findings of one code are given, or `most_minor` for a minor code. The rest are only counted.
    """
    # A finding about a model must not be hidden behind one about a control.
    records = sorted(results.data["findings"], key=lambda record: record.get("scorer") not in results.models)
    counts = Counter(record["code"] for record in records)
    known = finding_codes()
    lines = []
    for code in sorted(counts, key=lambda code: known.index(code) if code in known else -1):
        most = most_minor if code in MINOR_CODES else most_alike
        messages = [record["message"] for record in records if record["code"] == code][:most]
        if counts[code] > most:
            messages[-1] += f" ({counted(counts[code] - most, 'more finding')} like this.)"
        lines += [(code, message) for message in messages]
    return lines
