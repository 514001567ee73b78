"""RNA structure as a kind of task."""

from collections.abc import Sequence

from nullrow.analysis.extension import ViewEstimates
from nullrow.analysis.lookup import Results
from nullrow.core.options import StudyOptions
from nullrow.core.study import WHOLE, Record
from nullrow.kinds.base import TaskStudies
from nullrow.kinds.itemwise import ItemwiseKind, model_sources
from nullrow.kinds.rna_structure import grades
from nullrow.kinds.rna_structure.metrics import STRUCTURE_METRICS
from nullrow.kinds.rna_structure.sections import DEFINITION, METHOD, NULLS, grade_in_words, rung_section, summary
from nullrow.kinds.rna_structure.studies import structure_studies
from nullrow.report.blocks import Section
from nullrow.report.extension import ReportView
from nullrow.scores.source import ScoreSource
from nullrow.tasks.spec import Columns, Task


class StructureKind(ItemwiseKind):
    """An item is an RNA family with its known structure. A model passes it, or fails it, on each of three rungs."""

    name = "structures"
    columns = Columns(required=("sequence", "structure"), answer="structure")
    metrics = STRUCTURE_METRICS
    options = ("--rungs",)
    extra_keys = ("maps",)
    metric_module = "structure_audit"
    item_nouns = ("family", "families")
    table_metrics = ("rung3_families", "rung2_families", "rung1_families", "partner_specificity", "partner_precision")
    tie_policy = DEFINITION

    def build_studies(self, task: Task, sources: Sequence[ScoreSource], options: StudyOptions) -> TaskStudies:
        return structure_studies(task, model_sources(sources), options)

    def further_results(self, view: ViewEstimates, verdicts: list[Record]) -> Record:
        graded = grades.grades(view.every_slice, view.study)
        overall = {
            each["scorer"]: {"grade": each["grade"], "ungraded": each["ungraded"]}
            for each in graded
            if each["unit"] == WHOLE
        }
        return {
            "verdicts": [verdict | overall.get(verdict["scorer"], {}) for verdict in verdicts],
            "grades": graded,
            "families": [record for part in view.study.parts for record in grades.families(part)],
        }

    def verdict_remark(self, verdict: Record) -> str:
        return grade_in_words(verdict)

    def sections(self, view: ReportView) -> list[Section]:
        return [rung_section(view)]

    def methods(self, results: Results) -> list[str]:
        return [METHOD, NULLS[results.view], *summary(results)]
