"""Protein families and their motifs as a kind of task."""

from collections.abc import Sequence

from nullrow.analysis.lookup import Results
from nullrow.core.options import StudyOptions
from nullrow.core.study import Record
from nullrow.kinds.base import TaskStudies
from nullrow.kinds.itemwise import ItemwiseKind, model_sources
from nullrow.kinds.motifs.metrics import MOTIF_METRICS
from nullrow.kinds.motifs.sections import FILE, design_section, fasta
from nullrow.kinds.motifs.studies import DESIGNS, PROFILE, MotifStudies
from nullrow.models.checks import Abilities
from nullrow.report.blocks import Section
from nullrow.report.extension import ReportView
from nullrow.scores.source import ScoreSource
from nullrow.tasks.spec import Columns, Task, TaskSpec


class MotifKind(ItemwiseKind):
    """A model sees a family's sequence with its conserved residues masked, and must name them."""

    name = "families"
    columns = Columns(required=("family", "aligned", "conserved"), answer="aligned")
    metrics = MOTIF_METRICS
    built_in_models = (PROFILE,)
    extra_keys = (DESIGNS,)
    metric_module = "motif_recovery"
    tie_policy = "An item is one masked position, and residues that tie as the best guess share it."

    def build_studies(self, task: Task, sources: Sequence[ScoreSource], options: StudyOptions) -> TaskStudies:
        return MotifStudies(task, model_sources(sources), options).build()

    def model_fit(self, spec: TaskSpec, abilities: Abilities) -> tuple[bool, str]:
        if abilities.serves("masked"):
            return True, "by filling masks"
        return False, "it is no masked language model"

    def sections(self, view: ReportView) -> list[Section]:
        return [design_section(view.results)] if DESIGNS in view.results.views else []

    def methods(self, results: Results) -> list[str]:
        return [self.tie_policy]

    def further_files(self, report: Record) -> dict[str, str]:
        return {FILE: fasta(report[DESIGNS])} if report.get(DESIGNS) else {}
