"""The RNA rungs in a report: the grade in words, each rung beside its null, and every family's results."""

from collections import Counter
from collections.abc import Iterator

from nullrow.analysis.formatting import number
from nullrow.analysis.lookup import Results
from nullrow.core.study import WHOLE, Record
from nullrow.errors import listing
from nullrow.kinds.rna_structure.grades import LEAST_PRECISION, LEAST_SPECIFICITY
from nullrow.kinds.rna_structure.plots import rung_figures
from nullrow.kinds.rna_structure.rungs import CALIBRATED, N_NULLS, PUBLISHED, RUNGS
from nullrow.report.blocks import Block, Folded, Paragraph, Section, TextTable
from nullrow.report.extension import ReportView
from nullrow.report.tables import cell

DEFINITION = (
    "A rung counts the families that pass it, and a skipped family does not. Rung 1: stems move more than loops. "
    "Rung 2: also within dinucleotides. Rung 3: a swap moves its own partner."
)
METHOD = (
    "Following Tower (2026), each base was swapped for its complement, and the cosine distance between the wild type's "
    f"and the mutant's embedding was taken at every nucleotide and layer. {DEFINITION}"
)
NULLS = {
    CALIBRATED: f"A family passes at p ≤ 0.05 against {N_NULLS:,} permutations that take the best layer too; "
    "at rungs 1 and 2 also against the circular rotations of its labels.",
    PUBLISHED: f"A family passes above the 95th percentile of {N_NULLS:,} nulls, which more than 5% do by luck.",
}
_GRADES = {
    "A": "it encodes which bases pair",
    "B": "it tells stems from loops beyond dinucleotides, but is not shown to know the partners",
    "C": "its stem signal does not survive the dinucleotide null",
    "D": "no sign of structure beyond composition",
}


def rungs_of(results: Results) -> list[int]:
    return [rung for rung in RUNGS if f"rung{rung}_families" in results.metrics]


def grade_in_words(verdict: Record) -> str:
    """Return the sentence on a model's grade, or nothing for a view that gives no grades."""
    if "grade" not in verdict:
        return ""
    letter = verdict["grade"]
    return f"Grade {letter}: {_GRADES[letter]}." if letter else f"No grade: {verdict['ungraded']}."


def summary(results: Results) -> Iterator[str]:
    grades = results.data.get("grades", [])
    if whole := next((each for each in grades if each["unit"] == WHOLE), None):
        yield (
            f"A grade needs more than {whole['bound']} of the {whole['families']:,} families on its rung; A also needs "
            f"specificity above {LEAST_SPECIFICITY} and precision above {LEAST_PRECISION}."
        )
    for model in results.models:
        chance, preference = (results.row(model, name, WHOLE) for name in ("chance_precision", "partner_preference"))
        if chance and preference and chance["value"] is not None:
            yield (
                f"{model}: wrong partners get a precision of {cell(chance)}, and the partner moves more than another "
                f"of its base in a share of {cell(preference)}, where chance is 0.5."
            )
        parts = [each for each in grades if each["scorer"] == model and each["unit"] != WHOLE and each["grade"]]
        if parts := [
            f"{each['grade']} on {each['unit']}" for each in parts if 2 * each["families"] > (whole or each)["families"]
        ]:
            yield f"{model} has the grade {listing(parts)}."


def _passing_table(results: Results) -> TextTable:
    """Passing families over those tested, for each rung of each view."""
    views, rungs = [Results(results.report, view) for view in results.views], rungs_of(results)
    headers = ["Passing of tested", *(f"{view.view.capitalize()} {rung}" for view in views for rung in rungs)]
    names = list(dict.fromkeys([*results.models, *results.scorers]))
    rows = []
    for name in names:
        records = [view.row(name, f"rung{rung}_families", WHOLE) or {} for view in views for rung in rungs]
        counts = [cell(record, interval=False) for record in records]
        tested = ["" if results.scorers[name]["is_chance"] else f" of {each['details']['tested']}" for each in records]
        rows.append([name, *(count + rest for count, rest in zip(counts, tested, strict=True))])
    controls = {at for at, name in enumerate(names) if results.scorers[name]["role"] == "control"}
    return TextTable(headers, rows, controls=controls, note="Rung 2 tests only the families that pass rung 1.")


def _against_null(record: Record, rung: int) -> list[str]:
    if f"rung{rung}_null" not in record:
        return ["", ""]
    statistic, null = record[f"rung{rung}_statistic"], record[f"rung{rung}_null"]
    like = max(abs(statistic), abs(null))
    p = max(record.get(f"rung{rung}_{name}", 0) for name in ("p", "rotation_p"))
    outcome = ("pass" if record[f"rung{rung}_passed"] else "fail") + (f", p {p:.3f}" if p else "")
    return [f"{number(statistic, like=like)} / {number(null, like=like)}", outcome]


def _family_table(results: Results, scorer: str) -> Folded:
    rungs, records = rungs_of(results), [each for each in results.data["families"] if each["scorer"] == scorer]
    headers = ["Family", *(title for rung in rungs for title in (f"Rung {rung} / null", "")), "Skipped"]
    rows = [
        [each["family"], *(text for rung in rungs for text in _against_null(each, rung)), each["skipped"] or ""]
        for each in records
    ]
    passed = Counter(rung for each in records for rung in rungs if each.get(f"rung{rung}_passed"))
    title = f"{scorer}, by family ({listing(f'{passed[rung]} pass rung {rung}' for rung in rungs)})"
    note = "The null is its 95th percentile. At rungs 1 and 2, p is the larger of the permutations' and the rotations'."
    return Folded(title, [TextTable(headers, rows, (0, *range(2, len(headers), 2), len(headers) - 1), note=note)])


def rung_section(view: ReportView) -> Section:
    """Return the section on the rungs. The page also has the nulls, the plots and every family's results."""
    results = view.results
    blocks: list[Block] = [_passing_table(results), *map(Paragraph, summary(results))]
    if view.is_page:
        blocks += [Paragraph(f"In the view {name}: {NULLS[name]}") for name in results.views]
        blocks += rung_figures(results, rungs_of(results))
        for scorer in dict.fromkeys(each["scorer"] for each in results.data["families"]):
            blocks.append(_family_table(results, scorer))
    return Section("Rungs and their nulls", blocks)
