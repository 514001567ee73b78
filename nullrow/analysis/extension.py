"""What a kind of task can add to the analysis, which itself knows no kind."""

from collections.abc import Iterable
from dataclasses import dataclass

from nullrow.analysis.estimates import SliceEstimates
from nullrow.core.study import Record, Study


@dataclass(frozen=True)
class ViewEstimates:
    """All that was estimated for one study."""

    study: Study
    parts: list[SliceEstimates]
    means: list[SliceEstimates]
    """The means over parts. Where the study has a suite, the first is its headline."""

    @property
    def suite_mean(self) -> list[SliceEstimates]:
        """Return the suite's mean in a list, which is empty if the study has no suite."""
        return self.means[:1] if self.study.suite else []

    @property
    def headlines(self) -> list[SliceEstimates]:
        """Return the suite's mean; or else every part, since nothing then averages them."""
        return self.suite_mean or self.parts

    @property
    def every_slice(self) -> list[SliceEstimates]:
        """Return every mean and part, each followed by its subgroups."""
        return [each for whole in self.means + self.parts for each in whole.with_subgroups()]


class AnalysisExtension:
    """The part of a `TaskKind` that the analysis calls. It sees only the study, so `verify` can repeat it."""

    finding_codes: tuple[str, ...] = ()
    """The codes of the kind's own findings, the gravest first."""

    def findings(self, view: ViewEstimates) -> Iterable[Record]:
        """Return the kind's own findings, each made by `finding`."""
        return []

    def further_results(self, view: ViewEstimates, verdicts: list[Record]) -> Record:
        """Return further keys of the report. It may also return `verdicts`, with keys added to each."""
        return {}
