"""This module writes the methods paragraph for a paper. It describes what the run did, and nothing else."""

from collections import defaultdict
from collections.abc import Iterator

from nullrow.analysis.lookup import Results
from nullrow.analysis.populations import all_items_population
from nullrow.core.study import ABOVE, BELOW, NOT_SEPARATED, WHOLE, Record
from nullrow.errors import counted, listing, printable
from nullrow.report import sentences, tables
from nullrow.report.receipt import is_from_hub
from nullrow.stats.metrics import METRICS

_POPULATIONS = {
    "common": "the items that every model and control scored",
    "filled": "all labelled items, with each unscored one counted as a random draw from the scores that were given",
    "full": "all labelled items, with unscored ones ranked last and never selected",
}
_SCRAMBLING = {
    "mutations": "Effects of the letters, the positions and the number of mutations were fitted to the scores. A "
    "placebo had the letters relabelled and the positions rotated along the sequence, and kept the effect of the "
    "number of mutations.",
    "groups": "The groups' effects on the scores were permuted among the groups.",
}
_METRICS_WITHIN_LEVELS = {
    "auroc": "AUROC over the pairs of a positive and a negative item of the same level",
    "spearman": "the Spearman correlation within each level, averaged with the levels' sizes as weights",
}
_VERDICT_WORDS = {ABOVE: "above", NOT_SEPARATED: "not separated from", BELOW: "below"}
_MOST_EXPLAINED_MODELS = 3
"""With more models than this, the paragraph lists their verdicts but does not explain each."""


def methods(results: Results) -> str:
    """Return the paragraph: the data, the models and controls, the statistics, and the outcome."""
    statements = [*_data(results), *_models_and_controls(results), *_statistics(results), *_outcome(results)]
    return printable(" ".join(statements))


def _data(results: Results) -> Iterator[str]:
    task = results.data["task"]
    is_audit = sentences.is_audit(results.report)
    name = sentences.task_name(results)
    if not is_audit:
        name += f" (task version {task['version']})"
    yield f"We used nullrow {results.data['receipt']['versions']['nullrow']} to evaluate {_size(results)} from {name}."
    if len(results.parts) > 1:
        yield f"They belong to {counted(len(results.parts), results.kind.part_noun)}: {listing(results.parts, 20)}."
    if conditions := sentences.conditions(task):
        yield f"Only the items with {' and '.join(conditions)} were evaluated."
    if task["citation"]:
        yield f"The data are from {task['citation'].rstrip('.')}."
    if not is_audit and not task["official"]:
        yield "The source files were not all checked against the hashes of an official release."
    if len(results.views) > 1 and results.view != WHOLE:
        yield f'These figures are for the view "{results.view}".'
    yield from task["notes"]
    yield from sentences.suite(results)[:1]
    if len(results.data["closeness"]) == 1:
        yield sentences.closeness(results.data["closeness"][0], named=False)


def _size(results: Results) -> str:
    """Return the number of items, as in `200 labelled items (70 positive)`."""
    singular, plural = results.kind.item_nouns
    size = counted(sentences.n_items(results), f"labelled {singular}", f"labelled {plural}")
    positives = sentences.n_positives(results)
    return size if positives is None else f"{size} ({positives:,} positive)"


def _model_run(run: Record, description: str) -> str:
    """Return how a model was run, from its entry in the receipt."""
    settings = []
    if run["model"] != run["scorer"] and is_from_hub(run):
        settings.append(run["model"])
    settings.append(f"revision {run['revision'][:19]}")
    if "dtype" in run:
        settings += [run["dtype"], f"windows of at most {run['window']:,} tokens"]
    probes = list(run.get("probes", {}).values())
    how = f"with {description}" if probes else description
    text = f"{run['scorer']} ({', '.join(settings)}) was scored {how}."
    if len(probes) == 1:
        [probe] = probes
        text += (
            f" The layer ({probe['layer']}) and the penalty ({probe['penalty']:g}) were chosen without the test set."
        )
    return text


def _models_and_controls(results: Results) -> Iterator[str]:
    runs = {run["scorer"]: run for run in results.data["receipt"]["models"]}
    not_run_by_description = defaultdict(list)
    for name in results.models:
        description = results.scorers[name]["description"]
        if name in runs:
            yield _model_run(runs[name], description)
        else:
            not_run_by_description[description].append(name)
    for description, names in not_run_by_description.items():
        yield f"The scores of {listing(names)} are {description}."
    controls = [
        f"{name} ({scorer['description']})" for name, scorer in results.scorers.items() if scorer["role"] == "control"
    ]
    yield f"The controls were {'; '.join(controls)}."
    for record in results.data["coverage"]:
        if record["unscored"] and record["scorer"] in results.models:
            reasons = "; ".join(f"{reason}: {count:,}" for reason, count in record["unscored"].items())
            items = counted(record["eligible"], *results.kind.item_nouns)
            yield f"{record['scorer']} scored {record['scored']:,} of {items} ({reasons})."


def _statistics(results: Results) -> Iterator[str]:
    items = "all labelled items"
    if len(results.populations) > 1:
        items = _POPULATIONS[results.population(results.primary)]
    verb = "tabulated and ranked" if sentences.verdicts_use_other_items(results) else "computed"
    yield f"The primary metric was {tables.metric_title(results, results.primary)}, {verb} on {items}."
    yield from results.kind.methods(results)
    if not sentences.has_intervals(results):
        yield "No intervals were computed."
        yield from _shortcuts(results)
        return
    yield from _intervals(results)
    yield from _placebos(results)
    yield from _shortcuts(results)
    if any(record["tested"] for record in results.data["verdicts"]):
        yield from _verdict_rule(results)
        yield from _several_models(results)


def _intervals(results: Results) -> Iterator[str]:
    settings = results.settings
    parts = [results.units[part] for part in results.parts]
    has_one_part = len(parts) == 1
    details = f"seed {settings['seed']}"
    if has_one_part:
        details = f"{parts[0]['resampling_units']:,} of them; {details}"
    yield (
        f"Intervals are 95% percentile bootstrap intervals from {counted(settings['n_resamples'], 'resample')} by "
        f"{settings['resampling_unit']} ({details}). All models and controls share the resamples, so differences are "
        "paired."
    )
    widening = max(part.get("widening", 1) for part in parts)
    if widening >= 1.005:
        factor = f"{widening:.2f}" if has_one_part else f"up to {widening:.2f}"
        yield (
            f"The intervals were widened by a factor of {factor}, to allow for the limited number of resampling units "
            "(Hesterberg 2015)."
        )
    jackknifed = [part["unit"] for part in parts if part.get("jackknife")]
    if jackknifed:
        place = "" if has_one_part else f" in {listing(jackknifed)}"
        yield (
            f"Each item{place} belongs to many resampling units. A resample therefore adds up the units' "
            "leave-one-out effects, and the variance that this counts more than once is subtracted (after Cameron, "
            "Gelbach and Miller 2011)."
        )
    for part in parts:
        if part.get("sites"):
            variants = "The variants" if has_one_part else f"The variants of {part['unit']}"
            yield (
                f"{variants} lie at {listing(part['sites'])} only, so "
                "their substitutions were resampled, and the results are about these sites."
            )
    yield from sentences.interval_warnings(results, tables.main_metrics(results, tables.METRICS_IN_PAPER))


def _placebos(results: Results) -> Iterator[str]:
    if not results.data["placebos"]:
        return
    record = results.data["placebos"][0]
    start = f"Each model was compared with {record['draws']:,} placebos: its own scores"
    if not record["patterns"]:
        yield f"{start}, permuted among the items."
        return
    yield f"{start}, scrambled as follows."
    for pattern in record["patterns"]:
        yield _SCRAMBLING[pattern]
    yield "What these effects left unexplained was permuted."


def _shortcuts(results: Results) -> Iterator[str]:
    """Yield the sentences on the columns that were held fixed, apart from those that the kind's own metrics cover."""
    records = [record for record in results.data["shortcuts"] if record["value"] is not None]
    columns = {record["column"] for record in records} - set(results.kind.shortcuts_in_table)
    if not columns:
        return
    metric = _METRICS_WITHIN_LEVELS[records[0]["metric"]]
    yield f"We also held {' and, separately, '.join(sorted(columns))} fixed, and computed {metric}."
    if len(results.models) == 1:
        for record in records:
            is_headline = record["unit"] == results.data["headline"]["unit"]
            if is_headline and record["column"] in columns and record["left_out"]:
                items = counted(record["left_out"], "item was", "items were")
                yield f"For {record['column']}, {items} left out, as no such comparison was possible."
    banded = sorted({record["column"] for record in records if record["column_within_bands"] is not None})
    if banded:
        yield (
            f"For {listing(banded)}, the levels were bands of values. Within the bands, a model was also compared "
            "with the value itself."
        )


def _verdict_rule(results: Results) -> Iterator[str]:
    """Yield the conditions that a model had to meet to count as above its controls."""
    metric = METRICS[METRICS[results.primary].decided_by or results.primary]
    all_items = all_items_population(metric, results.populations)
    controls = "the position model" if metric.is_over_position else _deciding_controls(results, all_items)
    lead = "lead" if metric.name == results.primary else f"lead in {tables.metric_title(results, metric.name)}"
    yield f"A model counted as above the controls if the interval of its {lead} over {controls} lay above zero."
    if len(results.populations) > 1:
        scorers = "it and its controls" if results.is_current else "all models and controls"
        yield f"That had to hold both on the items that {scorers} scored and on {_POPULATIONS[all_items]}."
    if results.data["placebos"]:
        yield "In addition, no more than 2.5% of its placebos could do as well as the model."
    required = sorted({record["column"] for record in results.data["shortcuts"] if record["required"]})
    if required:
        yield f"Its interval also had to lie above chance within the levels of {' and of '.join(required)}."


def _deciding_controls(results: Results, all_items: str) -> str:
    """Return `each control`, with the exceptions that decide no verdict."""
    exceptions = dict.fromkeys(
        scorer["control_type"] or name
        for name, scorer in results.scorers.items()
        if scorer["is_draw"] or (scorer["is_missingness"] and all_items == "filled")
    )
    return f"each control (apart from {' and '.join(exceptions)})" if exceptions else "each control"


def _several_models(results: Results) -> Iterator[str]:
    if results.is_adjusted:
        yield f"Each verdict is given both by itself and adjusted for the {len(results.models)} models."
        how = "The intervals were adjusted by the largest studentised deviation in each resample"
        if results.data["placebos"]:
            how += ", and the placebos by their largest standardised value (Westfall and Young 1993)"
        yield f"{how}. Ranks use the adjusted intervals."
    elif len(results.models) > 1:
        yield "Nothing was adjusted for multiple comparisons."
    if sentences.has_intervals_between_parts(results, results.data["headline"]["unit"]):
        yield "A second interval of each difference resamples the suite's proteins or data sets in place of its items."
        if results.is_adjusted:
            yield "Two models were called separated only if both intervals excluded zero."


def _outcome(results: Results) -> Iterator[str]:
    yield from _verdict_lists(results.data["verdicts"])
    yield from _verdict_details(results)
    yield from _main_findings(results)
    if plan := results.data["receipt"]["plan"]:
        outcomes = [check["outcome"] for check in results.data["checks"]]
        counts = [f"{outcomes.count(name)} {name.replace('_', ' ')}" for name in ("met", "not_met", "not_executed")]
        yield f"The checks of a plan (SHA-256 {plan['sha256'][:12]}) had these outcomes: {', '.join(counts)}."


def _verdict_lists(verdicts: list[Record]) -> Iterator[str]:
    """Yield a sentence for each verdict that names the models that got it."""
    for verdict, words in _VERDICT_WORDS.items():
        names = [record["scorer"] for record in verdicts if record["verdict"] == verdict and record["tested"]]
        if names:
            yield f"{_models_were(names)} {words} the controls."
    untested = [record["scorer"] for record in verdicts if not record["tested"]]
    if untested:
        yield f"No complete test against the controls was possible for {', '.join(untested)}."
    lost = [record["scorer"] for record in verdicts if tables.is_lost_by_adjustment(record)]
    if lost:
        yield f"{_models_were(lost)} not separated from the controls once the number of models was allowed for."


def _models_were(names: list[str]) -> str:
    return f"The model {names[0]} was" if len(names) == 1 else f"The models {', '.join(names)} were"


def _verdict_details(results: Results) -> Iterator[str]:
    verdicts = results.data["verdicts"]
    for record in verdicts:
        if remark := results.kind.verdict_remark(record):
            yield f"{record['scorer']}: {remark}"
    if len(verdicts) <= _MOST_EXPLAINED_MODELS and results.is_current:
        yield from (record["summary"] for record in verdicts if record["tested"])
        if len(results.headline_units) == 1:
            yield from sentences.separations(results, results.headline_units[0])
    elif any(record.get("scope") for record in verdicts):
        yield f"These verdicts are about the mean over the {results.kind.part_noun}s that were run."


def _main_findings(results: Results) -> Iterator[str]:
    """Yield the first finding of each code that a paper should mention, and count the others."""
    for code in ("explained_by_shortcut", "reversed_direction", *results.kind.finding_codes, "few_groups"):
        messages = [finding["message"] for finding in results.data["findings"] if finding["code"] == code]
        if messages:
            yield messages[0]
        if len(messages) > 1:
            yield f"A similar remark applies in {counted(len(messages) - 1, 'further case')}."
