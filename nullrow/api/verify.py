"""`verify`: check a stored run's hashes, and recompute its numbers from its items."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from nullrow.api.arguments import PathLike
from nullrow.core.arguments import checks_arguments
from nullrow.core.storage import from_table
from nullrow.core.study import Record
from nullrow.earlier_releases.rules import analyse_as_stored
from nullrow.errors import InputError, first_line, listing
from nullrow.io.reading import file_sha256
from nullrow.paths import user_path
from nullrow.report import receipt
from nullrow.report.blocks import Medium, Paragraph, Remarks, Section
from nullrow.report.comparison import ReportComparison
from nullrow.report.display import Displayable
from nullrow.report.folder import ITEMS_FILE, REPORT_FILE, read_items, read_report, report_folder
from nullrow.report.plans.checking import check_plan
from nullrow.version import __version__

_MALFORMED = (
    KeyError,
    TypeError,
    ValueError,
    IndexError,
    ArithmeticError,
    AttributeError,
    StopIteration,
    AssertionError,
    pa.ArrowException,
)


_MOST_FAILURES_SHOWN = 6


@dataclass(repr=False)
class Verification(Displayable):
    """What `verify` found. As a condition it is true if nothing failed.

    Attributes
    ----------
    failures : list of str
        A sentence for each thing that differs.
    checked : list of str
        What was checked and found in order.
    not_checked : list of str
        What `verify` cannot vouch for.

    Examples
    --------
    >>> import nullrow
    >>> report = nullrow.audit({"y": [0, 0, 1, 1], "s": [0.1, 0.4, 0.4, 0.8]}, label="y", score="s", out="my_report")
    >>> nullrow.verify("my_report").failures
    []
    """

    failures: list[str] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    _folder: str = field(default="The report", compare=False)

    def __bool__(self) -> bool:
        return not self.failures

    def to_dict(self) -> Record:
        """Return the three lists and the outcome as a dict.

        Returns
        -------
        dict
            What `--json` prints.

        Examples
        --------
        >>> import nullrow
        >>> report = nullrow.audit({"y": [0, 0, 1, 1], "s": [1, 3, 2, 4]}, label="y", score="s", out="my_report")
        >>> nullrow.verify("my_report").to_dict()["verified"]
        True
        """
        return {
            "verified": bool(self),
            "failures": list(self.failures),
            "checked": list(self.checked),
            "not_checked": list(self.not_checked),
        }

    def _sections(self, medium: Medium) -> list[Section]:
        failures = self.failures[:_MOST_FAILURES_SHOWN]
        if hidden := len(self.failures) - len(failures):
            failures.append(f"And {hidden:,} more; --json lists all.")
        lists = {"failed": failures, "checked": self.checked, "not checked": self.not_checked}
        outcome = (
            Paragraph(f"{self._folder}: verified", "good") if self else Paragraph(f"{self._folder}: FAILED", "bad")
        )
        return [
            Section("", [outcome]),
            Section("", [Remarks([(tag, text) for tag, texts in lists.items() for text in texts])]),
        ]


@checks_arguments
def verify(folder: PathLike) -> Verification:
    """Check a stored report's hashes, and compute its numbers again from its items. No model is run.

    Parameters
    ----------
    folder : str or path
        A folder that `out` or `Report.save` wrote. A report of an earlier release is checked by that release's rules.

    Returns
    -------
    Verification
        What was checked and what failed. It is true if nothing failed.

    Examples
    --------
    >>> import nullrow
    >>> report = nullrow.audit({"y": [0, 0, 1, 1], "s": [0.1, 0.4, 0.4, 0.8]}, label="y", score="s", out="my_report")
    >>> bool(nullrow.verify("my_report"))
    True
    """
    place = report_folder(user_path(folder))
    data = read_report(place)
    result = Verification(_folder=os.fspath(folder))
    try:
        items = read_items(place)
        result.failures += _edited_cells(items, data["receipt"]["outputs"]["columns"])
        if not result.failures:
            result.checked.append(f"{items.num_rows:,} rows and {items.num_columns - 1} columns of {ITEMS_FILE}.")
        _recompute(data, items, result)
    except InputError as error:
        result.failures.append(str(error))
    except _MALFORMED as error:
        result.failures.append(f"The numbers cannot be recomputed: the files lack or contradict {first_line(error)}.")
    try:
        _check_files(place, data, result)
    except _MALFORMED as error:
        result.failures.append(f"The receipt in {REPORT_FILE} is incomplete ({first_line(error)}).")
    result.not_checked += [
        "That the scores are the models' and the controls': nothing is run or fitted again.",
        "That the labels, groups and identities are the task's: the task is not built again.",
        "Who made the run: hashes show edits and damage, but they are no signature.",
    ]
    return result


def _edited_cells(items: pa.Table, recorded: dict[str, str]) -> Iterator[str]:
    """Yield a sentence on the columns, and if possible the items, that no longer have their hashes."""
    columns = receipt.column_hashes([items])
    yield from (f"{ITEMS_FILE} lacks the column {name!r}." for name in recorded if name not in columns)
    yield from (f"{ITEMS_FILE} has the added column {name!r}." for name in columns if name not in recorded)
    changed = [name for name in recorded if columns.get(name, recorded[name]) != recorded[name]]
    if not changed:
        return
    comparable = receipt.CHECKSUM in items.column_names and set(columns) == set(recorded)
    rows = (
        np.flatnonzero(receipt.checksums(items) != items[receipt.CHECKSUM].to_numpy())
        if comparable
        else np.zeros(0, int)
    )
    if not len(rows):
        yield f"{ITEMS_FILE}: {listing(map(repr, changed), 4)} changed, or rows were added, removed or moved."
        return
    several_parts = len(items["part"].cast(pa.string()).unique()) > 1
    names = [
        (f"{row['part']}/" if several_parts else "") + str(row["item_id"]) for row in items.take(rows[:8]).to_pylist()
    ]
    more = f" and {len(rows) - len(names):,} more" if len(rows) > len(names) else ""
    value = f" (now {items[changed[0]][int(rows[0])].as_py()!r})" if len(rows) == len(changed) == 1 else ""
    yield f"{ITEMS_FILE}: {listing(map(repr, changed), 4)} was edited for item {listing(names)}{more}{value}."


def _recompute(data: Record, items: pa.Table, result: Verification) -> None:
    fresh = analyse_as_stored(from_table(items, data))
    if plan := data["receipt"]["plan"]:
        fresh["checks"] = check_plan(plan["text"], data | fresh)
    made_by = data["receipt"]["versions"]["nullrow"]
    comparison = ReportComparison(same_release=made_by == __version__ and "kind" in data["study"])
    differences = list(comparison.differences({key: data[key] for key in fresh if key in data}, fresh, ""))
    result.failures += [f"{REPORT_FILE}: {difference}" for difference in differences]
    if not differences:
        result.checked.append(
            f"{comparison.numbers:,} numbers, and every verdict and finding, recomputed from the items."
        )
    if not comparison.same_release:
        result.not_checked.append(f"The wording of messages: nullrow {made_by} wrote them, and this is {__version__}.")


def _check_files(folder: Path, data: Record, result: Verification) -> None:
    """Check the hashes of the report, of the other files in its folder, and of its inputs."""
    stored = data["receipt"]
    if stored[receipt.SEAL] == receipt.seal(data):
        result.checked.append(f"The hash of {REPORT_FILE}, which covers its receipt and any plan.")
    else:
        result.failures.append(f"{REPORT_FILE} does not match its own hash, so it was edited.")
    if "files" not in stored["outputs"]:
        result.not_checked.append("The hashes of the other files: this JSON was printed, not saved.")
    intact = []
    for name, digest in stored["outputs"].get("files", {}).items():
        if not (path := folder / Path(name).name).is_file():
            result.failures.append(f"{name} is missing.")
        elif file_sha256(path) != digest:
            result.failures.append(f"{name} does not match its hash in the receipt.")
        else:
            intact.append(name)
    for record in stored["inputs"]:
        path = folder.resolve() / record.get("from_report", "")
        if not (record["sha256"] and path.is_file()):
            result.not_checked.append(f"The input {record['path']}: it is not where it was.")
        elif file_sha256(path) != record["sha256"]:
            result.failures.append(f"The input {record['path']} has changed since the run.")
        else:
            intact.append(f"the input {record['path']}")
    if intact:
        result.checked.append(f"The hashes of {listing(intact, 12)}.")
    if stored["sources"]:
        result.not_checked.append(
            "The hashes of the task's source files: they are recorded, but not kept with the run."
        )
