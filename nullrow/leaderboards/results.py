"""A stored result: a report's folder, and `entry.json` with what the report cannot know."""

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
    """
    >>> [is_non_commercial(each) for each in ("CC BY-NC-SA 4.0", "other: cambrian-non-commercial", "ncsa", "mit")]
    [True, True, False, False]
    """
    return bool(_NON_COMMERCIAL.search(licence))


class ResultMetadata(StrictDocument):
    """`entry.json`. Keys of later releases are passed over."""

    model_config = ConfigDict(extra="ignore")
    format: Literal[1] = 1
    licences: dict[str, str] = Field(default_factory=dict)
    """By model."""
    setting: Setting = "not stated"
    """For given scores, as their sender declared it."""
    submitted_by: str | None = None
    request: str | None = None
    """What was asked for, so that it is not run again."""


def read_metadata(folder: Path) -> ResultMetadata:
    """Return a folder's `entry.json`. A report without one is a result too, about which nothing more is stated."""
    path = folder / ENTRY_FILE
    if not path.is_file():
        return ResultMetadata()
    return parse_document(read_text(path), ResultMetadata, str(path), newest_format=FORMAT)


@dataclass(frozen=True)
class StoredResult:
    folder: Path
    report: Record
    about: ResultMetadata

    @classmethod
    def read(cls, folder: Path) -> Self:
        report = checked_report(report_folder(folder))
        if is_audit(report):
            raise InputError(f"{folder} audits a table, and belongs to no task. Make one with `nullrow build`.")
        if not report["verdicts"]:
            raise InputError(f"{folder} holds controls and no model. Run it with --model.")
        return cls(folder, report, read_metadata(folder))

    def study(self) -> Study:
        """The headline's view."""
        return from_table(checked_items(self.folder, self.report), self.report)[0]

    @cached_property
    def id(self) -> str:
        """The same for a rerun that gives the same scores."""
        stored = self.report["receipt"]
        content = [self.report["task"]["name"], stored["outputs"]["columns"], stored["seed"], self.report["headline"]]
        content += [[self.facts(name)["revision"] for name in self.models], stored["settings"]["capacity"]]
        content.append([(each["name"], each["lower_is_better"]) for each in self.report["study"]["scorers"]])
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]

    @property
    def models(self) -> list[str]:
        return [each["scorer"] for each in self.report["verdicts"]]

    @cached_property
    def _scorers(self) -> dict[str, Record]:
        return Results(self.report).scorers

    def _run_of(self, model: str) -> Record:
        """Return a model's entry in the receipt, which is empty if nullrow did not run it."""
        return next((each for each in self.report["receipt"]["models"] if each["scorer"] == model), {})

    def model_id(self, model: str) -> str:
        """Return a model's Hub id if it came from the Hub, and otherwise its name in the report."""
        run = self._run_of(model)
        return run["model"] if run and is_from_hub(run) else model

    def facts(self, model: str) -> Record:
        """Return what a leaderboard says about a model besides its scores."""
        run, declared = self._run_of(model), self._scorers[model]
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
        """Its folder in a results repo."""
        kinds = {is_non_commercial(self.facts(model)["licence"]) for model in self.models}
        if len(kinds) > 1:
            raise InputError(f"{self.folder} mixes non-commercial models with others. Run them apart.")
        task = re.sub(r"[^\w-]+", "_", self.report["task"]["name"], flags=re.ASCII)
        return f"{'results_nc' if True in kinds else 'results'}/{task}/{self.id}"
