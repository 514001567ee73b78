"""What a kind of task can add to a report, and the view of the report that it is given."""

from collections.abc import Sequence
from dataclasses import dataclass

from nullrow.analysis.lookup import Results
from nullrow.core.study import Record, Study
from nullrow.report.blocks import Medium, Section

_TIES_IN_FULL = (
    "Tied scores share their average rank, and items tied at a selection's cut share the remaining places equally."
)


@dataclass(frozen=True)
class ReportView:
    """A report, and the medium that its sections are for. A terminal has room for less than a page."""

    results: Results
    study: Study
    """The study of the headline's view, for plots of single items."""
    medium: Medium

    @property
    def is_page(self) -> bool:
        """Return whether the sections are for the HTML page."""
        return self.medium == "page"

    @property
    def most_models(self) -> int:
        """Return how many models get a column or a comparison of their own."""
        return 6 if self.is_page else 3

    @property
    def most_rows(self) -> int | None:
        """Return how many rows of a long list are shown, or None for all."""
        return None if self.is_page else 16

    @property
    def unit(self) -> str | None:
        """Return the unit of the headline, or None if there are several parts that no rule averages."""
        units = self.results.headline_units
        return units[0] if len(units) == 1 else None


class ReportExtension:
    """The part of a `TaskKind` that the report calls. It sees only what a report stores."""

    item_nouns: tuple[str, str] = ("item", "items")
    part_noun: str = "data set"
    """What a sentence calls one of several parts."""
    table_metrics: Sequence[str] = ()
    """The metrics that stand beside the primary one. By default they are the usual ones for the labels."""
    table_note: str = ""
    """A sentence under the table of scores that explains the kind's metrics."""
    tie_policy: str = "Ties are averaged, or share the places at a cut."
    """A sentence under the table of scores that says how ties are counted, or how an item is judged."""
    shortcuts_in_table: Sequence[str] = ()
    """The shortcuts that the kind's own metrics hold fixed, so that they need no table of their own."""

    def sections(self, view: ReportView) -> list[Section]:
        """Return the kind's own sections. They follow the scores and the shortcuts."""
        return []

    def verdict_remark(self, verdict: Record) -> str:
        """Return a sentence to add to a model's verdict."""
        return ""

    def methods(self, results: Results) -> list[str]:
        """Return the sentences of the methods paragraph that say how the metrics were computed."""
        return [_TIES_IN_FULL]

    def further_files(self, report: Record) -> dict[str, str]:
        """Return further files for the report's folder, as text by name."""
        return {}
