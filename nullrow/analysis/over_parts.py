"""Says what a verdict over several parts, such as the assays of a suite, does and does not show."""

from collections import Counter
from collections.abc import Sequence

from nullrow.analysis.estimates import SliceEstimates
from nullrow.analysis.verdicts import Evidence
from nullrow.core.study import ABOVE, BELOW, NOT_SEPARATED, WHOLE, Record, Study
from nullrow.stats.bootstrap import side_of


def _tally(verdicts: Sequence[Record]) -> str:
    """Return a phrase that counts the parts on which a model has each verdict."""
    counts = Counter(record["verdict"] for record in verdicts)
    phrases = [f"beats its controls on {counts[ABOVE]}"]
    if counts[NOT_SEPARATED]:
        phrases.append(f"is not shown to beat them on {counts[NOT_SEPARATED]}")
    if counts[BELOW]:
        phrases.append(f"does worse than one on {counts[BELOW]}")
    if len(phrases) == 1:
        return phrases[0]
    return f"{', '.join(phrases[:-1])} and {phrases[-1]}"


def with_scope(verdict: Record, by_part: Sequence[Record], mean: SliceEstimates, study: Study) -> Record:
    """Return a suite's verdict with its `scope`: that it is about a mean, and whether it reaches beyond these parts."""
    assert study.suite is not None
    in_suite = [record for record in by_part if record["unit"] in study.suite.strata]
    parts = "assays" if study.parts[0].items.mutations is not None else "data sets"
    scope = ""
    if len(in_suite) > 1:
        scope = f"That is a mean over {len(in_suite)} {parts}. Taken one by one, it {_tally(in_suite)}."
        if verdict["verdict"] == ABOVE:
            model = next(each for each in study.models if each.name == verdict["scorer"])
            scope += f" These {parts} {_reach_of_win(Evidence(mean, model, study))}."
    return verdict | {"scope": scope, "summary": f"{verdict['summary']} {scope}".strip()}


def _reach_of_win(evidence: Evidence) -> str:
    """Return a phrase that says whether a win on the mean can be expected on other parts too."""
    metric, population = evidence.metric, evidence.populations[0]
    intervals = [
        evidence.estimates.between_parts(evidence.model, control, metric, population) for control in evidence.controls
    ]
    if None in intervals:
        return "are too few for a claim about others"
    if all(metric.sign * side_of(interval) == 1 for interval in intervals):
        return "agree well enough to expect a lead on others like them"
    return "differ too much for a claim about others"


def _agreed(verdicts: Sequence[Record], key: str) -> str:
    """Return the outcome that all the verdicts have under this key, or `not_separated` if they differ."""
    outcomes = {record[key] for record in verdicts}
    return outcomes.pop() if len(outcomes) == 1 else NOT_SEPARATED


def agreed_verdict(verdicts: Sequence[Record]) -> Record:
    """Return one model's verdict over parts that no rule averages. It holds only if it holds on each part."""
    counts = Counter(record["verdict"] for record in verdicts)
    [(commonest_control, _)] = Counter(record["strongest_control"] for record in verdicts).most_common(1)
    return {
        "scorer": verdicts[0]["scorer"],
        "verdict": _agreed(verdicts, "verdict"),
        "strongest_control": commonest_control,
        "unit": WHOLE,
        "reason": "; ".join(f"{name} on {count} of {len(verdicts)} parts" for name, count in counts.most_common()),
        "tested": all(record["tested"] for record in verdicts),
    }


def verdict_over_parts(verdicts: Sequence[Record]) -> Record:
    """Return the `agreed_verdict` with its sentences, its adjusted form, and what the shortcuts showed."""
    record = agreed_verdict(verdicts)
    adjusted = _agreed(verdicts, "adjusted")
    beyond_shortcuts = [each["beyond_shortcuts"] for each in verdicts if each["beyond_shortcuts"] is not None]
    summary = (
        f"Of {len(verdicts)} parts, {record['scorer']} {_tally(verdicts)}. "
        "An overall win or loss needs the same result on every part."
    )
    if adjusted != record["verdict"]:
        summary += " This verdict no longer holds once the number of models is allowed for."
    return record | {
        "beyond_shortcuts": all(beyond_shortcuts) if beyond_shortcuts else None,
        "adjusted": adjusted,
        "summary": summary,
        "comparison": None,
    }
