"""What `run`, `score`, `audit` and `compare` return."""

import copy
import os
from collections.abc import Iterator, Mapping
from typing import Any, Self

import pandas as pd
import pyarrow as pa

from nullrow.analysis.lookup import Results
from nullrow.core.arguments import checks_arguments
from nullrow.core.storage import from_table, to_tables
from nullrow.core.study import Record, Study
from nullrow.errors import InputError, suggest
from nullrow.paths import user_path
from nullrow.report import html, paper, sentences
from nullrow.report.blocks import Medium, Section
from nullrow.report.display import Displayable
from nullrow.report.extension import ReportView
from nullrow.report.folder import (
    LATEX_FILE,
    MARKDOWN_FILE,
    METHODS_FILE,
    PAGE_FILE,
    as_json,
    checked_items,
    checked_report,
    report_folder,
    write_report,
)
from nullrow.report.methods import methods
from nullrow.report.sections import report_sections
from nullrow.report.typed_records import Finding, MetricValue, ModelVerdict, Query, flat_metrics, look_up, model_verdict


class Report(Displayable, Mapping[str, Any]):
    """The scores of models beside their controls, with intervals, verdicts and findings.

    `run`, `score`, `audit`, `compare` and `Report.load` each return one; it is not made directly. It prints as it does
    on the command line, and shows itself as a page in a notebook. It also reads like its JSON, so `report["rows"]` is
    a list of dicts. docs/formats.md describes every key.

    Parameters
    ----------
    data : dict
        The content of `report.json`.
    studies : list
        The items and scores that it was computed from.

    Examples
    --------
    >>> import nullrow
    >>> report = nullrow.audit({"y": range(30), "s": range(30)}, label="y", score="s")
    >>> report.verdicts[0].verdict, round(report.value("s").value, 3)
    ('above_controls', 1.0)
    >>> report["headline"]["metric"]
    'spearman'
    """

    def __init__(self, data: Record, studies: list[Study]) -> None:
        self._data = data
        self._studies = studies

    def __getitem__(self, key: str) -> Any:
        return self._data[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._data)

    def __len__(self) -> int:
        return len(self._data)

    def _sections(self, medium: Medium) -> list[Section]:
        return report_sections(ReportView(Results(self._data), self._studies[0], medium))

    @property
    def verdicts(self) -> list[ModelVerdict]:
        """Each model's verdict, as a list of `ModelVerdict`."""
        return [model_verdict(record) for record in self._data["verdicts"]]

    @property
    def findings(self) -> list[Finding]:
        """What a reader must know before quoting a number, as a list of `Finding`."""
        return [Finding(record["code"], record["message"], record["unit"]) for record in self._data["findings"]]

    @checks_arguments
    def value(
        self,
        scorer: str,
        metric: str | None = None,
        *,
        unit: str | None = None,
        population: str | None = None,
        view: str | None = None,
    ) -> MetricValue:
        """Look up one model's or control's value on one metric.

        Parameters
        ----------
        scorer : str
            The name of a model or a control.
        metric : str, optional
            By default the primary one.
        unit : str, optional
            A part, such as an assay, or a subgroup, such as "mutations=1". By default the headline's.
        population : {"own", "common", "filled", "full"}, optional
            Which items to count, where some are unscored. By default the headline's.
        view : str, optional
            For a task with several views. By default the first.

        Returns
        -------
        MetricValue
            The value with its 95% interval.

        Examples
        --------
        >>> import nullrow
        >>> report = nullrow.audit({"y": [0, 0, 1, 1], "s": [0.1, 0.4, 0.4, 0.8]}, label="y", score="s")
        >>> report.value("s", "auroc").value
        0.875
        """
        return look_up(self._data, [scorer], Query(metric, unit, population, view))

    @checks_arguments
    def difference(
        self,
        scorer: str,
        other: str,
        metric: str | None = None,
        *,
        unit: str | None = None,
        population: str | None = None,
        view: str | None = None,
    ) -> MetricValue:
        """Look up one scorer's value minus another's. Both are measured on the same items and resamples.

        Parameters
        ----------
        scorer : str
            The name of a model or a control.
        other : str
            The one to compare it with.
        metric : str, optional
            By default the primary one.
        unit : str, optional
            A part, such as an assay, or a subgroup, such as "mutations=1". By default the headline's.
        population : {"own", "common", "filled", "full"}, optional
            Which items to count, where some are unscored. By default the headline's.
        view : str, optional
            For a task with several views. By default the first.

        Returns
        -------
        MetricValue
            The difference with its 95% interval, which is not adjusted for the number of models.

        Examples
        --------
        >>> import nullrow
        >>> report = nullrow.audit({"y": [0, 0, 1, 1], "s": [0.1, 0.4, 0.4, 0.8]}, label="y", score="s")
        >>> report.difference("s", "constant").value
        0.375
        """
        return look_up(self._data, [scorer, other], Query(metric, unit, population, view))

    def metrics(self) -> dict[str, float]:
        """Return the headline's numbers as a flat dict, to log with Weights & Biases, MLflow or TensorBoard.

        Returns
        -------
        dict of str to float
            `SCORER/METRIC` for every model and control, and `SCORER/METRIC_low` and `_high` for the primary metric.
            Each model also has `above_controls` (1 or 0), `coverage`, `placebo_p`, and the `difference` that its
            verdict quotes, with `difference_low` and `difference_high`. Where several parts are not averaged, the
            part's name follows the scorer's. A number that is undefined is left out, and so is
            `above_controls` where no test was possible.

        Examples
        --------
        >>> import nullrow
        >>> report = nullrow.audit({"y": [0, 0, 1, 1], "s": [0.1, 0.4, 0.4, 0.8]}, label="y", score="s")
        >>> report.metrics()["s/auroc"], report.metrics()["constant/auroc"]
        (0.875, 0.5)
        """
        return flat_metrics(Results(self._data))

    def to_dict(self) -> Record:
        """Return a copy of the whole report as plain dicts and lists.

        Returns
        -------
        dict
            The content of `report.json`.

        Examples
        --------
        >>> import nullrow
        >>> report = nullrow.audit({"y": [0, 0, 1, 1], "s": [0.1, 0.4, 0.4, 0.8]}, label="y", score="s")
        >>> report.to_dict()["format"]
        1
        """
        return copy.deepcopy(self._data)

    def to_json(self) -> str:
        """Return the whole report as JSON.

        Returns
        -------
        str
            What `--json` prints.

        Examples
        --------
        >>> import nullrow
        >>> report = nullrow.audit({"y": [0, 0, 1, 1], "s": [0.1, 0.4, 0.4, 0.8]}, label="y", score="s")
        >>> import json
        >>> json.loads(report.to_json())["headline"]["metric"]
        'auroc'
        """
        return as_json(self._data)

    @checks_arguments
    def to_frame(self, key: str = "rows") -> pd.DataFrame:
        """Return one of the report's lists as a data frame.

        Parameters
        ----------
        key : str, default "rows"
            The list, such as "rows", "differences" or "verdicts". "items" gives each item with every scorer's score.

        Returns
        -------
        pandas.DataFrame
            One row for each record.

        Examples
        --------
        >>> import nullrow
        >>> report = nullrow.audit({"y": [0, 0, 1, 1], "s": [0.1, 0.4, 0.4, 0.8]}, label="y", score="s")
        >>> report.to_frame("items")["score:s"].tolist()
        [0.1, 0.4, 0.4, 0.8]
        """
        if key == "items":
            return pa.concat_tables(to_tables(self._studies)).to_pandas()
        lists = [name for name, value in self._data.items() if isinstance(value, list)]
        if key not in lists:
            raise InputError(f"A report has no table {key!r}. {suggest(key, [*lists, 'items'])}")
        return pd.DataFrame(self._data[key])

    def to_html(self) -> str:
        """Return the report as one page, with its plots. The page loads nothing from elsewhere.

        Returns
        -------
        str
            The content of `report.html`.

        Examples
        --------
        >>> import nullrow
        >>> report = nullrow.audit({"y": [0, 0, 1, 1], "s": [0.1, 0.4, 0.4, 0.8]}, label="y", score="s")
        >>> report.to_html().startswith("<!doctype html>")
        True
        """
        return html.render(self._sections("page"), page_title=sentences.task_name(Results(self._data)))

    def to_markdown(self) -> str:
        """Return the table of scores in Markdown, with its caption.

        Returns
        -------
        str
            The content of `table.md`.

        Examples
        --------
        >>> import nullrow
        >>> report = nullrow.audit({"y": [0, 0, 1, 1], "s": [0.1, 0.4, 0.4, 0.8]}, label="y", score="s")
        >>> report.to_markdown().startswith("| Model or control | AUROC |")
        True
        """
        return paper.markdown(self._sections("paper"))

    def to_latex(self) -> str:
        """Return the table of scores in LaTeX, with its caption. It needs the packages booktabs and graphicx.

        Returns
        -------
        str
            The content of `table.tex`.

        Examples
        --------
        >>> import nullrow
        >>> report = nullrow.audit({"y": [0, 0, 1, 1], "s": [0.1, 0.4, 0.4, 0.8]}, label="y", score="s")
        >>> "toprule" in report.to_latex()
        True
        """
        return paper.latex(self._sections("paper"))

    def methods(self) -> str:
        """Return a methods paragraph for a paper. It describes what this run did, and nothing else.

        Returns
        -------
        str
            The content of `methods.txt`.

        Examples
        --------
        >>> import nullrow
        >>> report = nullrow.audit({"y": [0, 0, 1, 1], "s": [0.1, 0.4, 0.4, 0.8]}, label="y", score="s")
        >>> "The primary metric was AUROC" in report.methods()
        True
        """
        return methods(Results(self._data))

    @checks_arguments
    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the report's files to a folder, as `--out` does. The receipt gains their hashes.

        Parameters
        ----------
        folder : str or path
            It is made if it is absent. An earlier report in it is replaced, and no other file.

        Examples
        --------
        >>> import nullrow
        >>> report = nullrow.audit({"y": [0, 0, 1, 1], "s": [0.1, 0.4, 0.4, 0.8]}, label="y", score="s")
        >>> report.save("my_report")
        >>> bool(nullrow.verify("my_report"))
        True
        """
        texts = {
            PAGE_FILE: self.to_html(),
            MARKDOWN_FILE: self.to_markdown(),
            LATEX_FILE: self.to_latex(),
            METHODS_FILE: self.methods(),
            **Results(self._data).kind.further_files(self._data),
        }
        self._data = write_report(user_path(folder), self._data, self._studies, texts)

    @classmethod
    @checks_arguments
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """Open a stored report. One that was edited is refused.

        Parameters
        ----------
        folder : str or path
            A folder that `save` or `--out` wrote, with this release or an earlier one.

        Returns
        -------
        Report
            The report as it was stored. Nothing is computed again.

        Examples
        --------
        >>> import nullrow
        >>> report = nullrow.audit({"y": [0, 0, 1, 1], "s": [0.1, 0.4, 0.4, 0.8]}, label="y", score="s")
        >>> report.save("my_report")
        >>> nullrow.Report.load("my_report").value("s").value
        0.875
        """
        folder = report_folder(folder)
        data = checked_report(folder)
        return cls(data, from_table(checked_items(folder, data), data))


def studies_of(report: Report) -> list[Study]:
    """Return the studies that a report was computed from, one for each view."""
    return report._studies
