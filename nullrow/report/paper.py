"""A table in Markdown or LaTeX, and a methods paragraph, to paste into a paper."""

import re
import unicodedata
from collections.abc import Iterator

from nullrow.analysis.lookup import Results
from nullrow.analysis.study import WHOLE, Record
from nullrow.errors import listing, printable
from nullrow.report import rungs, sentences, sheets
from nullrow.report.sheets import Sheet
from nullrow.stats.metrics import METRICS

_N_METRICS = 3
_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
_TIES = "Tied scores share their average rank, and items tied at a selection's cut share the remaining places equally."
_POPULATIONS = {
    "common": "the items that every model and control scored",
    "full": "all labelled items, with unscored ones ranked last and never selected",
}


def _tables(results: Results) -> Iterator[tuple[Sheet, str]]:
    metrics = sheets.main_metrics(results, _N_METRICS)
    for unit in results.headline_units:
        sheet = sheets.scores(results, unit, metrics, with_intervals=len(metrics))
        scored = {record["scorer"]: record for record in results.units[unit]["coverage"]}
        leaks = [
            each["message"]
            for each in results.data["findings"]
            if each["code"] == "leakage" and each["unit"] in (unit, "all")
        ]
        sheet.headers.append("Scored")
        for index, row in enumerate(sheet.rows):
            row.append(f"{scored[row[0]]['scored']:,} of {scored[row[0]]['eligible']:,}" if row[0] in scored else "")
            row[0] += " (control)" if index in sheet.controls else ""
        name = sentences.task_name(results) + (f":{unit}" if len(results.headline_units) > 1 else "")
        name += f", view {results.view}" if results.view != WHOLE else ""
        caption = [
            f"Results on {name}.",
            *sentences.suite(results)[:1],
            sentences.basis(results, unit, metrics),
            *sentences.misses(results, metrics),
            *leaks,
        ]
        yield sheet, " ".join(caption)


def _in_markdown(text: str) -> str:
    text = re.sub(r"([\\`*|\[\]$~]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9]))", r"\\\1", printable(text))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def markdown(results: Results) -> str:
    blocks = []
    for sheet, caption in _tables(results):
        rows = [list(map(_in_markdown, sheet.headers)), ["---", *["--:"] * (len(sheet.headers) - 1)]]
        rows += [[_in_markdown(name), *cells] for name, *cells in sheet.rows]
        blocks += ["\n".join(f"| {' | '.join(row)} |" for row in rows), _in_markdown(caption)]
    return "\n\n".join(blocks)


def _in_latex(text: str) -> str:
    return "".join(_LATEX.get(letter) or _beyond_latin(letter) for letter in printable(text))


def _beyond_latin(letter: str) -> str:
    """pdfLaTeX stops at letters that it has no font for."""
    if letter in _GREEK:
        name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
        return f"$\\{name.capitalize() if letter.isupper() else name.lower()}$"
    return letter if ord(letter) < 256 or letter in "–—" else "$-$" if letter == "−" else f"U+{ord(letter):04X}"


def latex(results: Results) -> str:
    blocks = []
    for sheet, caption in _tables(results):
        body = []
        for index, (name, *cells) in enumerate(sheet.rows):
            body += [r"\midrule"] if index in (0, min(sheet.controls)) else []
            numbers = (re.sub(r"(?<!e)-", "$-$", cell) for cell in cells)
            body.append(" & ".join([_in_latex(name), *numbers]) + r" \\")
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}",
            r"\begin{table}[htbp]",
            r"\centering",
            rf"\caption{{{_in_latex(caption)}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * (len(sheet.headers) - 1)}}}",
            r"\toprule",
            " & ".join(map(_in_latex, sheet.headers)) + r" \\",
            *body,
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def methods(results: Results) -> str:
    parts = [*_data(results), *_scorers(results), *_statistics(results), *_outcome(results)]
    return printable(" ".join(parts))


def _data(results: Results) -> Iterator[str]:
    task, receipt = results.data["task"], results.data["receipt"]
    version = "" if receipt["command"] == "audit" else f"task version {task['version']}; "
    parts = f" in {len(results.parts)} parts: {listing(results.parts, 20)}" if len(results.parts) > 1 else ""
    yield (
        f"We evaluated with nullrow {receipt['versions']['nullrow']} on {sentences.task_name(results)} "
        f"({version}{sentences.n_items(results):,} labelled items{sentences.positives(results)}{parts})."
    )
    if task["citation"]:
        yield f"The data are from {task['citation'].rstrip('.')}."
    if receipt["command"] != "audit" and not task["official"]:
        yield "The source files were not all checked against a pinned hash."
    if results.views[1:] and results.view != WHOLE:
        yield f"These figures are for the view {results.view}."
    yield from task["notes"]
    yield from sentences.genome_similarity(results)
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
    if "dtype" in record:
        settings += [record["dtype"], f"windows of at most {record['window']:,} tokens"]
    return f"{record['scorer']} ({', '.join(settings)}) was scored {'with ' if probes else ''}{description}{chosen}."


def _scorers(results: Results) -> Iterator[str]:
    run = {record["scorer"]: record for record in results.data["receipt"]["models"]}
    for name in results.contenders:
        description = results.scorers[name]["description"]
        if name in run:
            yield _model(run[name], description)
        elif description != "given scores":
            yield f"The scores of {name} are {description}."
    controls = [
        f"{name} ({each['description']})" for name, each in results.scorers.items() if each["role"] == "control"
    ]
    yield f"The controls were {'; '.join(controls)}."
    for record in results.data["coverage"]:
        if record["unscored"] and record["scorer"] in results.contenders:
            reasons = "; ".join(f"{why}: {count:,}" for why, count in record["unscored"].items())
            yield f"{record['scorer']} scored {record['scored']:,} of {record['eligible']:,} items ({reasons})."


def _statistics(results: Results) -> Iterator[str]:
    protocol, metric, partial = results.protocol, METRICS[results.primary], len(results.populations) > 1
    counted = _POPULATIONS[results.population(metric.name)] if partial else "all labelled items"
    yield f"The primary metric was {sheets.metric_title(results, metric.name)}, computed on {counted}."
    if rungs.rungs_of(results):
        yield from (rungs.METHOD, rungs.NULLS[results.view], *rungs.summary(results))
    else:
        yield sentences.ties(results) if metric.outcome else _TIES
    if "auroc_within" in results.metrics:
        yield f"Following PairCtrl, {sentences.POSITION} Out-of-fold scores are compared only within their folds."
    if not protocol["n_resamples"]:
        yield "No intervals were computed."
        return
    about = results.units[results.parts[0]]
    units = f"{about['resampling_units']:,} of them; " if len(results.parts) == 1 else ""
    yield (
        f"Intervals are 95% percentile bootstrap intervals from {protocol['n_resamples']:,} resamples by "
        f"{protocol['resampling_unit']} ({units}seed {protocol['seed']}); all scorers share the resamples, so "
        "differences are paired. They are not adjusted for multiple comparisons."
    )
    if protocol.get("is_calibrated"):
        yield "They are widened for the number of resampling units, by a factor from Student's t (Hesterberg 2015)."
    if jackknifed := [part for part in results.parts if results.units[part].get("jackknife")]:
        yield (
            f"{f'In {listing(jackknifed)}, as' if len(results.parts) > 1 else 'As'} items have many units each, a "
            "resample adds up the units' leave-one-out effects, and the variance that this counts more than once is "
            "subtracted (after Cameron, Gelbach and Miller 2011)."
        )
    yield from sentences.misses(results, sheets.main_metrics(results, _N_METRICS))
    rivals = "the position model" if metric.is_over_position else "each but the random one"
    rivals = "each" if all(each["decides"] for each in results.scorers.values()) else rivals
    both = ", both on the items that all scored and on all items" if partial else ""
    yield (f"A model counts as above the controls if its interval against {rivals} excludes zero in its favour{both}.")


def _outcome(results: Results) -> Iterator[str]:
    words = {"above_controls": "Above", "not_separated": "Not separated from", "below_controls": "Below"}
    for verdict, word in words.items():
        if names := [record["scorer"] for record in results.data["verdicts"] if record["verdict"] == verdict]:
            yield f"{word} the controls: {', '.join(names)}."
    yield from (f"{each['scorer']}:{rungs.grade_words(each)}" for each in results.data["verdicts"] if "grade" in each)
    grave = ("reversed_direction", "skewed_scores", "control_below_chance", "coarse_strata", "few_groups")
    yield from (message for code, message in sentences.findings(results, most_alike=1, most_minor=1) if code in grave)
    if plan := results.data["receipt"]["plan"]:
        outcomes = [check["outcome"] for check in results.data["checks"]]
        counts = (f"{outcomes.count(each)} {each.replace('_', ' ')}" for each in ("met", "not_met", "not_executed"))
        yield f"The checks of a plan (SHA-256 {plan['sha256'][:12]}) ended as {', '.join(counts)}."
