"""Pairs of genes, or of an enhancer and a gene, as a kind of task. The design is that of PairCtrl."""

from collections.abc import Iterator, Mapping, Sequence

from nullrow.analysis.extension import ViewEstimates
from nullrow.analysis.lookup import Results
from nullrow.analysis.shortcuts import POSITION
from nullrow.core.options import StudyOptions
from nullrow.core.study import Record
from nullrow.kinds.base import TaskKind, TaskStudies
from nullrow.kinds.pairs.findings import of_controls, of_scores
from nullrow.kinds.pairs.scoring import PairCosine, PairProbe, nearest_training_genomes
from nullrow.kinds.pairs.spec import PairConfig, pair_spec
from nullrow.kinds.pairs.studies import PairStudies
from nullrow.models.language_model import LanguageModel
from nullrow.models.method import ScoringMethod
from nullrow.report.blocks import Paragraph, Section
from nullrow.report.extension import ReportView
from nullrow.scores.source import ScoreSource
from nullrow.tasks.spec import Columns, Task, TaskSpec
from nullrow.tasks.task_input import TaskInput

_METRICS_IN_WORDS = (
    "Within is the AUROC among pairs of like position. Gain is what a score adds to the AUROC of a model that knows "
    "only position. The shares estimate how much of the AUROC above 0.5 is due to position."
)


class PairKind(TaskKind):
    """Genes that lie close together often work together, so every score is compared with what position alone gives."""

    name = "pairs"
    columns = Columns(required=("fold",), has_classes_by_view=True, needs_molecule=False, config=PairConfig)
    # Out-of-fold scores cannot be pooled into one selection, so there is no --capacity.
    options = ("--hold", "--strategy", "--molecule", "--standardise", "--oof")
    why_no_picks = "has several views and data sets. Pick from a score file, without --task."
    finding_codes = ("skewed_scores", "control_below_chance", "coarse_strata")
    table_metrics = ("auroc", "auroc_within", "gain", "position_share_low", "position_share_high")
    table_note = _METRICS_IN_WORDS
    shortcuts_in_table = (POSITION,)

    def build_studies(self, task: Task, sources: Sequence[ScoreSource], options: StudyOptions) -> TaskStudies:
        pairs = PairStudies(task, options)
        built = pairs.build(sources)
        origins = [source.provenance for source in sources]
        if any(each.origin == "model" and each.setting == "supervised" for each in origins):
            built.extras["genome_similarity"] = nearest_training_genomes(pairs.task_input)
        if any(each.origin == "published" for each in origins):
            built.notes.append(
                "Published scores are compared over all folds at once. Any that are out-of-fold predictions can differ "
                "a little from their published figures, which compare within folds."
            )
        return built

    def scoring_methods(self) -> Mapping[str, ScoringMethod]:
        return {method.name: method for method in (PairCosine(), PairProbe())}

    def usual_strategy(self, model: LanguageModel, task_input: TaskInput) -> str:
        return "probe" if pair_spec(task_input.spec, task_input.name).design == "distance" else "cosine"

    def takes_models(self, spec: TaskSpec) -> bool:
        return any("genes" in config.sha256 for config in spec.configs.values())

    def findings(self, view: ViewEstimates) -> Iterator[Record]:
        for part in view.study.parts:
            yield from of_scores(part, view.study)
        for headline in view.headlines:
            yield from of_controls(headline, view.study)

    def sections(self, view: ReportView) -> list[Section]:
        sentences = _training_genomes(view.results)[: view.most_rows]
        return [Section("Training genomes", [Paragraph(sentence) for sentence in sentences])]

    def methods(self, results: Results) -> list[str]:
        return [
            *super().methods(results),
            f"The metrics follow PairCtrl. {_METRICS_IN_WORDS} Out-of-fold scores are compared only within their "
            "folds.",
            *_training_genomes(results),
        ]


def _training_genomes(results: Results) -> list[str]:
    """Return a sentence for each genome that a probe was tested on."""
    records = {(each["genome"], each["nearest"]): each for each in results.data["genome_similarity"]}
    sentences = []
    for (genome, nearest), record in records.items():
        if genome == nearest:
            sentences.append(f"The probe for {genome} was trained on other pairs of the same genome.")
        else:
            sentences.append(
                f"The training genome nearest to {genome} is {nearest}: they share {record['jaccard']:.2%} of their "
                f"{record['letters']} {record['k']}-mers (the Jaccard index, estimated by MinHash)."
            )
    return sentences
