"""What a verdict over several parts, such as the assays of a suite, does and does not say."""

from collections import Counter
from collections.abc import Sequence

from nullrow.analysis.estimates import SliceEstimates
from nullrow.analysis.verdicts import Evidence
from nullrow.core.study import ABOVE, BELOW, NOT_SEPARATED, WHOLE, Record, Study
from nullrow.stats.bootstrap import side_of

_OVER_PARTS = {ABOVE: "beats its controls", NOT_SEPARATED: "is not shown to beat them", BELOW: "does worse than one"}


def _tally(verdicts: Sequence[Record]) -> str:
    counts = Counter(record["verdict"] for record in verdicts)
    tallies = [f"{words} on {counts[name]}" for name, words in _OVER_PARTS.items() if counts[name] or name == ABOVE]
    return " and ".join(filter(None, [", ".join(tallies[:-1]), tallies[-1]]))


def with_scope(verdict: Record, by_part: Sequence[Record], mean: SliceEstimates, study: Study) -> Record:
    """A suite's verdict, with `scope`: that it is about a mean, and whether it reaches beyond these parts."""
    assert study.suite is not None
    inside = [each for each in by_part if each["unit"] in study.suite.strata]
    parts = "assays" if study.parts[0].items.mutations is not None else "data sets"
    scope = ""
    if len(inside) > 1:
        scope = f"That is a mean over {len(inside)} {parts}. Taken one by one, it {_tally(inside)}."
    if len(inside) > 1 and verdict["verdict"] == ABOVE:
        evidence = Evidence(mean, next(each for each in study.models if each.name == verdict["scorer"]), study)
        model, metric, population = evidence.model, evidence.metric, evidence.populations[0]
        between = [mean.between_parts(model, control, metric, population) for control in evidence.controls]
        if None in between:
            scope += f" These {parts} are too few for a claim about others."
        elif all(metric.sign * side_of(interval) == 1 for interval in between):
            scope += f" These {parts} agree well enough to expect a lead on others like them."
        else:
            scope += f" These {parts} differ too much for a claim about others."
    return verdict | {"scope": scope, "summary": f"{verdict['summary']} {scope}".strip()}


def _agreed(verdicts: Sequence[Record], key: str) -> str:
    outcomes = {record[key] for record in verdicts}
    return outcomes.pop() if len(outcomes) == 1 else NOT_SEPARATED


def agreed_verdict(verdicts: Sequence[Record]) -> Record:
    """Return one model's verdict over parts that no rule averages. It holds only if it holds on each part."""
    counts = Counter(record["verdict"] for record in verdicts)
    return {
        "scorer": verdicts[0]["scorer"],
        "verdict": _agreed(verdicts, "verdict"),
        "strongest_control": Counter(record["strongest_control"] for record in verdicts).most_common(1)[0][0],
        "unit": WHOLE,
        "reason": "; ".join(f"{name} on {count} of {len(verdicts)} parts" for name, count in counts.most_common()),
        "tested": all(record["tested"] for record in verdicts),
    }


def verdict_over_parts(verdicts: Sequence[Record]) -> Record:
    """Return the `agreed_verdict` with its sentences, its adjusted form, and what the shortcuts showed."""
    record = agreed_verdict(verdicts)
    adjusted = _agreed(verdicts, "adjusted")
    held = [each["beyond_shortcuts"] for each in verdicts if each["beyond_shortcuts"] is not None]
    summary = (
        f"Of {len(verdicts)} parts, {record['scorer']} {_tally(verdicts)}. An overall verdict needs the same on each."
    )
    if adjusted != record["verdict"]:
        summary += " It does not survive the adjustment for the number of models."
    return record | {
        "beyond_shortcuts": all(held) if held else None,
        "adjusted": adjusted,
        "summary": summary,
        "comparison": None,
    }
