"""An example of a kind of task. Saved in `nullrow/kinds/`, it lets a `task.yaml` say `kind: plates`.

Its items are sequences that were measured in the wells of several plates.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from nullrow.analysis.extension import ViewEstimates
from nullrow.analysis.finding_records import finding
from nullrow.core.options import StudyOptions
from nullrow.core.study import Record
from nullrow.kinds.base import TaskStudies, register_kind
from nullrow.kinds.ranking import RankingKind
from nullrow.report.blocks import Paragraph, Section
from nullrow.report.extension import ReportView
from nullrow.scores.source import ScoreSource
from nullrow.stats.metrics import Metric
from nullrow.stats.rankings import Ranking
from nullrow.stats.samples import WeightedSample
from nullrow.tasks.spec import Columns, Task


def label_of_best(data: WeightedSample, ranking: Ranking) -> np.ndarray:
    """Return the mean label of the items with the best score, once for each resample."""
    goodness = ranking.sign * ranking.scores
    is_best = (goodness == np.nanmax(goodness)).astype(float)
    return data.sum(is_best * data.sample.target) / data.sum(is_best)


class PlateKind(RankingKind):
    """Every report of such a task has a subgroup for each plate."""

    name = "plates"
    columns = Columns(required=("sequence", "plate"))
    options = ("--strategy",)
    metrics = (Metric(label_of_best, "Label of the best", "continuous", bounds=(-np.inf, np.inf)),)
    table_metrics = ("spearman", "label_of_best")
    finding_codes = ("odd_plate",)
    item_nouns = ("well", "wells")

    def build_studies(self, task: Task, sources: Sequence[ScoreSource], options: StudyOptions) -> TaskStudies:
        return super().build_studies(task, sources, replace(options, by=["plate", *options.by]))

    def findings(self, view: ViewEstimates) -> Iterator[Record]:
        for part in view.study.parts:
            # A leaderboard computes no subgroups, so the column can be absent.
            if "plate" in part.items.breakdowns:
                labels = pd.Series(part.items.label)
                shifts = (labels.groupby(part.items.breakdowns["plate"]).mean() - labels.mean()) / labels.std()
                for plate in shifts.index[shifts.abs() > 0.75]:
                    message = f"The labels of plate={plate} lie far from the others. Check that plate."
                    yield finding("odd_plate", message, unit=view.study.unit_of(part))

    def sections(self, view: ReportView) -> list[Section]:
        n_plates = len(view.study.parts[0].items.breakdowns["plate"].categories)
        return [Section("Plates", [Paragraph(f"The wells lie on {n_plates} plates.")], is_in_paper=True)]


register_kind(PlateKind())
