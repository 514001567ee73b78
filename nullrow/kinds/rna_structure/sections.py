"""This module writes the RNA rungs into a report: the grade, the passing families, and every family's results.

A *rung* is one of three ever harder tests of whether a model knows an RNA family's structure. A rung's *null* is its
statistic when the structure is shuffled.
"""

from collections import Counter
from collections.abc import Iterator

from nullrow.analysis.formatting import number
from nullrow.analysis.lookup import Results
from nullrow.core.study import WHOLE, Record
from nullrow.errors import counted, listing
from nullrow.kinds.rna_structure.grades import LEAST_PRECISION, LEAST_SPECIFICITY
from nullrow.kinds.rna_structure.plots import rung_figures
from nullrow.kinds.rna_structure.rungs import CALIBRATED, N_NULLS, PUBLISHED, RUNGS
from nullrow.report.blocks import Block, Folded, Paragraph, Section, TextTable
from nullrow.report.extension import ReportView
from nullrow.report.tables import cell

DEFINITION = (
    "Each rung is a test, and its score is the number of families that pass it. A skipped family does not pass. "
    "Rung 1: swapping a base moves its embedding more in stems than in loops. Rung 2: that still holds among bases "
    "in the same dinucleotide. Rung 3: swapping a paired base moves its partner more than the partner's neighbours."
)
METHOD = (
    "Following Tower (2026), each base was swapped for its complement, and the cosine distance between the wild type's "
    f"and the mutant's embedding was taken at every nucleotide and layer. {DEFINITION}"
)
NULLS = {
    CALIBRATED: f"A family passes if p ≤ 0.05 against {N_NULLS:,} permutations, each taken at its own best layer. "
    "At rungs 1 and 2 it must also pass against the circular rotations of its stem and loop labels.",
    PUBLISHED: f"A family passes if it lies above the 95th percentile of {N_NULLS:,} nulls. More than 5% of families "
    "do so by luck.",
}
_GRADES = {
    "A": "it encodes which bases pair",
    "B": "it tells stems from loops better than dinucleotides do, but is not shown to know which bases pair",
    "C": "it tells stems from loops, but is not shown to do so better than dinucleotides do",
    "D": "it shows no sign of knowing structure beyond base composition",
}


def rungs_of(results: Results) -> list[int]:
    """Return the rungs that were run."""
    return [rung for rung in RUNGS if f"rung{rung}_families" in results.metrics]


def grade_in_words(verdict: Record) -> str:
    """Return the sentence on a model's grade, or an empty text for a view that gives no grades."""
    if "grade" not in verdict:
        return ""
    letter = verdict["grade"]
    return f"Grade {letter}: {_GRADES[letter]}." if letter else f"No grade: {verdict['ungraded']}."


def summary(results: Results) -> Iterator[str]:
    """Yield what a grade needs, and then each model's checks against wrong partners and its grades on large subsets."""
    grades = results.data.get("grades", [])
    overall = next((record for record in grades if record["unit"] == WHOLE), None)
    if overall:
        yield (
            f"For the grade C, B or A, more than {overall['bound']} of the "
            f"{counted(overall['families'], 'family', 'families')} must pass rung 1, 2 or 3 respectively. Grade A also "
            f"needs a specificity above {LEAST_SPECIFICITY} and a precision above {LEAST_PRECISION}."
        )
    for model in results.models:
        chance = results.row(model, "chance_precision", WHOLE)
        preference = results.row(model, "partner_preference", WHOLE)
        if chance and preference and chance["value"] is not None:
            yield (
                f"For {model}, wrong partners from the same stem get a precision of {cell(chance)}. The true partner "
                f"moves more than a wrong one with the same base in a share of {cell(preference)}, where chance is 0.5."
            )
        if subset_grades := _grades_on_large_subsets(model, grades, overall):
            yield f"{model} has the grade {listing(subset_grades)}."


def _grades_on_large_subsets(model: str, grades: list[Record], overall: Record | None) -> list[str]:
    """Return a model's grade on each part or subgroup that holds more than half of the families."""
    texts = []
    for record in grades:
        if record["scorer"] != model or record["unit"] == WHOLE or not record["grade"]:
            continue
        n_families = (overall or record)["families"]
        if 2 * record["families"] > n_families:
            texts.append(f"{record['grade']} on {record['unit']}")
    return texts


def _passing_table(results: Results) -> TextTable:
    """Return how many of the tested families pass each rung in each view."""
    views = [Results(results.report, view) for view in results.views]
    columns = [(view, rung) for view in views for rung in rungs_of(results)]
    headers = ["Families that pass", *(f"{view.view.capitalize()} {rung}" for view, rung in columns)]
    names = results.scorers_in_order
    rows = []
    for name in names:
        row = [name]
        for view, rung in columns:
            record = view.row(name, f"rung{rung}_families", WHOLE) or {}
            n_passing = cell(record, interval=False)
            is_chance = results.scorers[name]["is_chance"]
            row.append(n_passing if is_chance else f"{n_passing} of {record['details']['tested']}")
        rows.append(row)
    controls = {index for index, name in enumerate(names) if results.scorers[name]["role"] == "control"}
    note = (
        "Each column is a view and a rung, and gives the families that pass out of those tested. Rung 2 tests only "
        "the families that pass rung 1."
    )
    return TextTable(headers, rows, controls=controls, note=note)


def _rung_cells(record: Record, rung: int) -> list[str]:
    """Return two cells for one family and one rung: the statistic beside its null, and whether the family passes."""
    if f"rung{rung}_null" not in record:
        return ["", ""]
    statistic = record[f"rung{rung}_statistic"]
    null = record[f"rung{rung}_null"]
    magnitude = max(abs(statistic), abs(null))
    outcome = "pass" if record[f"rung{rung}_passed"] else "fail"
    p_value = max(record.get(f"rung{rung}_p", 0), record.get(f"rung{rung}_rotation_p", 0))
    if p_value:
        outcome += f", p = {p_value:.3f}"
    return [f"{number(statistic, like=magnitude)} / {number(null, like=magnitude)}", outcome]


def _family_table(results: Results, scorer: str) -> Folded:
    """Return every family's results for one model or control."""
    rungs = rungs_of(results)
    headers = ["Family"]
    for rung in rungs:
        headers += [f"Rung {rung} / null", ""]
    headers.append("Skipped")
    rows = []
    n_passing: Counter[int] = Counter()
    for record in results.data["families"]:
        if record["scorer"] != scorer:
            continue
        row = [record["family"]]
        for rung in rungs:
            row += _rung_cells(record, rung)
            if record.get(f"rung{rung}_passed"):
                n_passing[rung] += 1
        rows.append([*row, record["skipped"] or ""])
    counts = [f"{counted(n_passing[rung], 'passes', 'pass')} rung {rung}" for rung in rungs]
    note = (
        "Each statistic stands beside the 95th percentile of its null. At rungs 1 and 2, p is the larger of two: that "
        "against permutations and that against rotations."
    )
    text_columns = (0, *range(2, len(headers), 2), len(headers) - 1)
    table = TextTable(headers, rows, text_columns=text_columns, note=note)
    return Folded(f"{scorer}, by family ({listing(counts)})", [table])


def rung_section(view: ReportView) -> Section:
    """Return the section on the rungs. The page also has the nulls, the plots and every family's results."""
    results = view.results
    blocks: list[Block] = [_passing_table(results), *map(Paragraph, summary(results))]
    if view.is_page:
        blocks += [Paragraph(f"In the {name} view: {NULLS[name]}") for name in results.views]
        blocks += rung_figures(results, rungs_of(results))
        for scorer in dict.fromkeys(record["scorer"] for record in results.data["families"]):
            blocks.append(_family_table(results, scorer))
    return Section("Rungs and their nulls", blocks)
