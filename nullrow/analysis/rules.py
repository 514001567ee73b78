"""The rules that turn estimates into verdicts and ranks."""

from collections.abc import Sequence

from nullrow.analysis.estimates import SliceEstimates
from nullrow.analysis.over_parts import verdict_over_parts, with_scope
from nullrow.analysis.rankings import ranking
from nullrow.analysis.verdict_sentences import verdict_records
from nullrow.core.study import Record, Study


class Rules:
    """Today's rules. `verify` passes those of an earlier release in their place, to check a report that it made."""

    def verdicts(self, estimates: SliceEstimates, study: Study) -> list[Record]:
        """Return each model's verdict on one part, or on a mean over parts."""
        return verdict_records(estimates, study)

    def with_scope(self, verdict: Record, by_part: Sequence[Record], mean: SliceEstimates, study: Study) -> Record:
        """Add to a verdict on a mean over parts how far it reaches."""
        return with_scope(verdict, by_part, mean, study)

    def verdict_over_parts(self, by_part: Sequence[Record]) -> Record:
        """Return one model's verdict over parts that no rule averages."""
        return verdict_over_parts(by_part)

    def ranking(self, estimates: SliceEstimates, study: Study) -> list[Record]:
        """Return the models in order, with the ranks that each could hold."""
        return ranking(estimates, study)
