"""A report's records as small objects that cannot be changed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

from nullrow.analysis.lookup import Results
from nullrow.analysis.populations import POPULATIONS
from nullrow.core.study import ABOVE, Record
from nullrow.errors import InputError, listing, suggest
from nullrow.report.tables import metric_title


@dataclass(frozen=True)
class ModelVerdict:
    """Whether one model beats its controls.

    Attributes
    ----------
    model : str
        The model's name.
    verdict : {"above_controls", "not_separated", "below_controls"}
        The verdict that the model gets by itself.
    adjusted : str
        The verdict after allowing for the number of models in the report.
    strongest_control : str
        The control that came nearest to the model, or that beat it.
    beyond_shortcuts : bool or None
        Whether the model stays informative with each shortcut held fixed. None if there was none to hold.
    summary : str
        The verdict in plain sentences.

    Examples
    --------
    >>> import nullrow
    >>> report = nullrow.audit({"y": range(30), "s": range(30)}, label="y", score="s")
    >>> report.verdicts[0].model, report.verdicts[0].verdict
    ('s', 'above_controls')
    """

    model: str
    verdict: str
    adjusted: str
    strongest_control: str
    beyond_shortcuts: bool | None
    summary: str


@dataclass(frozen=True)
class Finding:
    """Something that a reader must know before quoting a number.

    Attributes
    ----------
    code : str
        What sort of finding it is, such as "leakage".
    message : str
        The finding in plain sentences.
    unit : str
        The part that it is about, or "all".

    Examples
    --------
    >>> import nullrow
    >>> report = nullrow.audit({"y": range(30), "s": [1] * 30}, label="y", score="s")
    >>> "constant_scores" in [finding.code for finding in report.findings]
    True
    """

    code: str
    message: str
    unit: str


@dataclass(frozen=True)
class MetricValue:
    """A scorer's value on a metric, or the difference between two scorers, with its 95% interval.

    Attributes
    ----------
    metric : str
        The metric's name.
    value : float or None
        The value. It is None if the metric is undefined here.
    low, high : float or None
        The ends of the interval, or None if there is none.
    undefined : str or None
        Why there is no value.
    unit : str
        The part or subgroup that it was computed on, or "all".
    population : str
        Which items were counted: "own", "common", "filled" or "full".

    Examples
    --------
    >>> import nullrow
    >>> report = nullrow.audit({"y": range(30), "s": range(30)}, label="y", score="s")
    >>> report.value("constant").undefined
    'the scores are constant'
    """

    metric: str
    value: float | None
    low: float | None
    high: float | None
    undefined: str | None
    unit: str
    population: str


def metric_value(record: Record) -> MetricValue:
    """Return a row or a difference of a report as an object."""
    return MetricValue(**{each.name: record[each.name] for each in fields(MetricValue)})


def model_verdict(record: Record) -> ModelVerdict:
    """Return a verdict of a report as an object. One of an earlier release has only a short reason."""
    return ModelVerdict(
        model=record["scorer"],
        verdict=record["verdict"],
        adjusted=record.get("adjusted") or record["verdict"],
        strongest_control=record["strongest_control"],
        beyond_shortcuts=record.get("beyond_shortcuts"),
        summary=record.get("summary") or f"{record['scorer']}: {record['reason']}.",
    )


def flat_metrics(results: Results) -> dict[str, float]:
    """Return the headline's numbers under keys such as `esm/spearman`. Those without a value are left out."""
    numbers: dict[str, float | None] = {}
    for unit in results.headline_units:
        for name in results.scorers:
            prefix = name if len(results.headline_units) == 1 else f"{name}/{unit}"
            for metric in results.metrics:
                row = results.row(name, metric, unit) or {}
                numbers[f"{prefix}/{metric}"] = row.get("value")
                if metric == results.primary:
                    numbers |= {f"{prefix}/{metric}_low": row.get("low"), f"{prefix}/{metric}_high": row.get("high")}
            if name in results.models:
                numbers |= {f"{prefix}/{key}": value for key, value in _verdict_numbers(results, name, unit).items()}
    return {key: float(value) for key, value in numbers.items() if value is not None}


def _verdict_numbers(results: Results, model: str, unit: str) -> dict[str, float | None]:
    verdict = results.verdict(model, unit) or {}
    comparison = verdict.get("comparison") or {}
    coverage = next(each for each in results.units[unit]["coverage"] if each["scorer"] == model)
    return {
        "above_controls": verdict["verdict"] == ABOVE if verdict.get("tested") else None,
        "difference": comparison.get("difference"),
        "difference_low": comparison.get("low"),
        "difference_high": comparison.get("high"),
        "placebo_p": (results.placebos(model, unit) or {}).get("p"),
        "coverage": coverage["scored"] / coverage["eligible"],
    }


class Query(NamedTuple):
    """Where in a report to look for a number. None stands for the headline's choice."""

    metric: str | None
    unit: str | None
    population: str | None
    view: str | None


def look_up(report: Record, scorers: Sequence[str], query: Query) -> MetricValue:
    """Return one scorer's value, or the difference of two. A name that the report lacks is refused."""
    results = Results(report)
    if query.view:
        results = Results(report, _known("view", query.view, results.views))
    for name in scorers:
        _known("model or control", name, results.scorers)
    # A metric may be named as the tables head its column.
    by_title = {metric_title(results, name): name for name in results.metrics}
    metric = _known("metric", by_title.get(query.metric or "", query.metric) or results.primary, results.metrics)
    if query.unit is None and len(results.headline_units) > 1:
        raise InputError(f"This report's parts are not averaged. Pass one as unit: {listing(results.headline_units)}.")
    unit = query.unit or results.headline_units[0]
    if len(results.headline_units) == 1 and f"{results.headline_units[0]}/{unit}" in results.units:
        unit = f"{results.headline_units[0]}/{unit}"  # A subgroup of the mean over some of a suite's parts.
    _known("unit", unit, results.units)
    population = query.population or results.population(metric)
    if results.populations == ["full"] and population in POPULATIONS:
        population = "full"  # Where every item is scored, the populations are all the same.
    _known("population", population, results.populations)
    if len(scorers) == 1:
        record = results.row(scorers[0], metric, unit, population)
    else:
        record = results.difference(scorers[0], scorers[1], metric, unit, population)
    if record is None:
        raise InputError(f"The report has no {metric} for {' minus '.join(scorers)} on the population {population}.")
    return metric_value(record)


def _known(sort: str, name: str, known: Collection[str]) -> str:
    if name not in known:
        raise InputError(f"The report has no {sort} {name!r}. {suggest(name, known)}")
    return name
