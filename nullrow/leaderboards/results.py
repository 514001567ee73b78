"""This module reads a stored result: a report's folder, and an `entry.json` with what the report cannot know."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

from pydantic import ConfigDict, Field

from nullrow.analysis.lookup import Results
from nullrow.core.storage import from_table
from nullrow.core.study import Record, Study
from nullrow.errors import InputError
from nullrow.io.documents import StrictDocument, parse_document
from nullrow.io.hub import NOT_STATED
from nullrow.io.reading import read_text
from nullrow.report.folder import checked_items, checked_report, report_folder
from nullrow.report.receipt import is_from_hub
from nullrow.report.sentences import is_audit

FORMAT = 1
ENTRY_FILE = "entry.json"
_NON_COMMERCIAL = re.compile(r"(?<![a-z])nc(?![a-z])|non.?commercial|research|academic", re.IGNORECASE)
Setting = Literal["zero-shot", "supervised", "not stated"]


def is_non_commercial(licence: str) -> bool:
    """Return whether a licence's name suggests that it forbids commercial use.

    >>> [is_non_commercial(each) for each in ("CC BY-NC-SA 4.0", "other: cambrian-non-commercial", "ncsa", "mit")]
    [True, True, False, False]
    """
    return bool(_NON_COMMERCIAL.search(licence))


class ResultMetadata(StrictDocument):
    """The metadata are the content of `entry.json`. Keys that later releases add are ignored."""

    model_config = ConfigDict(extra="ignore")
    format: Literal[1] = 1
    licences: dict[str, str] = Field(default_factory=dict)
    """This gives a licence by a model's name. It overrides the one in the report."""
    setting: Setting = "not stated"
    """For scores that came from a file, this is the setting that their sender declared."""
    submitted_by: str | None = None
    request: str | None = None
    """This identifies what a Space was asked to run, so that the same request is not run again."""


def read_metadata(folder: Path) -> ResultMetadata:
    """Return a folder's `entry.json`. A report without one is a result too, about which nothing more is stated."""
    path = folder / ENTRY_FILE
    if not path.is_file():
        return ResultMetadata()
    return parse_document(read_text(path), ResultMetadata, str(path), newest_format=FORMAT)


@dataclass(frozen=True)
class StoredResult:
    """A stored result is a saved report on a task, with at least one model, that can go on a leaderboard."""

    folder: Path
    report: Record
    about: ResultMetadata

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read and check a report's folder. An audit and a run without a model are refused."""
        report = checked_report(report_folder(folder))
        if is_audit(report):
            raise InputError(f"{folder} audits a table, and belongs to no task. Make a task with `nullrow build`.")
        if not report["verdicts"]:
            raise InputError(f"{folder} holds only controls, and no model. Run it again with --model.")
        return cls(folder, report, read_metadata(folder))

    def study(self) -> Study:
        """Read and check the stored items, and return the study of the report's main view."""
        return from_table(checked_items(self.folder, self.report), self.report)[0]

    @cached_property
    def id(self) -> str:
        """Return a hash that identifies the result. It is the same for a rerun that gives the same scores."""
        receipt = self.report["receipt"]
        content = [
            self.report["task"]["name"],
            receipt["outputs"]["columns"],
            receipt["seed"],
            self.report["headline"],
            [self.facts(model)["revision"] for model in self.models],
            receipt["settings"]["capacity"],
            [(scorer["name"], scorer["lower_is_better"]) for scorer in self.report["study"]["scorers"]],
        ]
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]

    @property
    def models(self) -> list[str]:
        """Return the names of the report's models."""
        return [verdict["scorer"] for verdict in self.report["verdicts"]]

    @cached_property
    def _scorers(self) -> dict[str, Record]:
        return Results(self.report).scorers

    def _run_of(self, model: str) -> Record:
        """Return a model's entry in the receipt, which is empty if nullrow did not run it."""
        return next((run for run in self.report["receipt"]["models"] if run["scorer"] == model), {})

    def model_id(self, model: str) -> str:
        """Return a model's Hub id if it came from the Hub, and otherwise its name in the report."""
        run = self._run_of(model)
        return run["model"] if run and is_from_hub(run) else model

    def facts(self, model: str) -> Record:
        """Return what a leaderboard says about a model besides its scores."""
        run = self._run_of(model)
        declared = self._scorers[model]
        setting = declared["setting"] or "given scores"
        if not declared["setting"] and self.about.setting != NOT_STATED:
            setting += f", {self.about.setting}"
        return {
            "setting": setting,
            "strategy": run.get("strategy"),
            "revision": run.get("revision"),
            "licence": self.about.licences.get(model) or declared["licence"] or run.get("licence") or NOT_STATED,
            "submitted_by": self.about.submitted_by,
        }

    @property
    def place(self) -> str:
        """Return the result's folder within a store. The results of non-commercial models are kept apart."""
        non_commercial = [is_non_commercial(self.facts(model)["licence"]) for model in self.models]
        if any(non_commercial) and not all(non_commercial):
            raise InputError(f"{self.folder} mixes non-commercial models with others. Run them apart.")
        top_folder = "results_nc" if any(non_commercial) else "results"
        task = re.sub(r"[^\w-]+", "_", self.report["task"]["name"], flags=re.ASCII)
        return f"{top_folder}/{task}/{self.id}"
