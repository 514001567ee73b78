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
from nullrow.report.report import checked_items, checked_report, report_folder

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


@dataclass(frozen=True)
class StoredResult:
    folder: Path
    report: Record
    about: ResultMetadata

    @classmethod
    def read(cls, folder: Path) -> Self:
        report, path = checked_report(report_folder(folder)), folder / ENTRY_FILE
        if report["receipt"]["command"] == "audit":
            raise InputError(f"{folder} audits a table, and belongs to no task. Make one with `nullrow build`.")
        if not report["verdicts"]:
            raise InputError(f"{folder} holds controls and no model. Run it with --model.")
        about = (
            parse_document(read_text(path), ResultMetadata, str(path), newest_format=FORMAT)
            if path.is_file()
            else ResultMetadata()
        )
        return cls(folder, report, about)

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

    def facts(self, model: str) -> Record:
        run = next((each for each in self.report["receipt"]["models"] if each["scorer"] == model), None)
        declared = Results(self.report).scorers[model]
        # Reports before release 0.4 have the licence of published scores only in their description.
        described = re.match(r"as published with the task \((.*)\)", declared["description"])
        published = declared.get("licence") or (described and described[1])
        licence = self.about.licences.get(model) or published or (run or {}).get("licence")
        if run:
            setting = "supervised" if run["strategy"] == "probe" else "zero-shot"
        elif model == "profile" and self.report["task"]["primary_metric"] == "motif_recovery":
            setting = "supervised"
        else:
            setting = f"given scores, {self.about.setting}" if self.about.setting != NOT_STATED else "given scores"
        return {
            "setting": setting,
            "strategy": run and run["strategy"],
            "revision": run and run["revision"],
            "licence": licence or NOT_STATED,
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
