"""`verify`: check a stored run's hashes, and recompute its numbers from its items."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nullrow.analysis.results import analyse
from nullrow.api.evaluation import PathLike, paths
from nullrow.core.storage import from_table
from nullrow.core.study import Record
from nullrow.errors import InputError, first_line, listing
from nullrow.io.reading import file_sha256
from nullrow.report import receipt
from nullrow.report.plans.checking import check_plan
from nullrow.report.report import ITEMS_FILE, REPORT_FILE, read_items, read_report, report_folder
from nullrow.version import __version__

_TOLERANCE = 1e-9
"""Relative. Another processor may sum in another order."""
_NAMING_KEYS = ("code", "name", "scorer", "minuend", "subtrahend", "metric", "unit", "population", "column")
_WORDING = ("message", "reason", "summary", "scope", "undefined", "unranked", "ungraded", "gain", "known_misses")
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


@dataclass
class Verification:
    """True if nothing failed."""

    failures: list[str] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return not self.failures

    def to_dict(self) -> Record:
        return {"verified": bool(self), **asdict(self)}


def verify(folder: PathLike) -> Verification:
    """Check the folder that `--out` wrote. No model is run."""
    place = report_folder(paths([folder])[0])
    data, result = read_report(place), Verification()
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
    fresh = analyse(from_table(items, data))
    if plan := data["receipt"]["plan"]:
        fresh["checks"] = check_plan(plan["text"], data | fresh)
    made_by = data["receipt"]["versions"]["nullrow"]
    comparison = _Comparison(same_release=made_by == __version__)
    differences = list(comparison.differences({key: data[key] for key in fresh if key in data}, fresh, ""))
    result.failures += [f"{REPORT_FILE}: {difference}" for difference in differences]
    if not differences:
        result.checked.append(
            f"{comparison.numbers:,} numbers, and every verdict and finding, recomputed from the items."
        )
    if not comparison.same_release:
        result.not_checked.append(f"The wording of messages: nullrow {made_by} wrote them, and this is {__version__}.")


@dataclass
class _Comparison:
    same_release: bool
    numbers: int = 0

    def differences(self, reported: Any, fresh: Any, place: str) -> Iterator[str]:
        if isinstance(reported, dict) and isinstance(fresh, dict):
            # Another release may word things differently, and may report more.
            for key in dict.fromkeys([*reported, *fresh] if self.same_release else reported):
                if self.same_release or key not in _WORDING:
                    path = f"{place}.{key}" if place else key
                    yield from self.differences(reported.get(key, "absent"), fresh.get(key, "absent"), path)
        elif isinstance(reported, list) and isinstance(fresh, list | tuple):
            yield from self._lists(reported, list(fresh), place)
        else:
            numeric = all(isinstance(value, int | float) for value in (reported, fresh))
            self.numbers += numeric
            if not (math.isclose(reported, fresh, rel_tol=_TOLERANCE, abs_tol=1e-14) if numeric else reported == fresh):
                yield f"{place} is {str(reported)[:120]}, but the items give {str(fresh)[:120]}."

    def _lists(self, reported: list[Any], fresh: list[Any], place: str) -> Iterator[str]:
        ours, theirs = _by_name(reported), _by_name(fresh)
        for name in ours.keys() - theirs.keys():
            yield f"{place}[{name}] is reported, but the items do not give it."
        for name in (name for name in theirs if name not in ours and self.same_release):
            yield f"{place}[{name}] is missing."
        for name in (name for name in ours if name in theirs):
            yield from self.differences(ours[name], theirs[name], f"{place}[{name}]")


def _by_name(entries: list[Any]) -> dict[str, Any]:
    """Records by what they are about, so that one removed record does not shift all later ones."""
    named: dict[str, Any] = {}
    repeats: dict[str, int] = {}
    for entry in entries:
        keys = [key for key in _NAMING_KEYS if key in entry] if isinstance(entry, dict) else []
        name = ", ".join(f"{key}={entry[key]}" for key in keys)
        count = repeats[name] = repeats.get(name, 0) + 1
        named[name if name and count == 1 else f"{name} #{count}".strip()] = entry
    return named


def _check_files(folder: Path, data: Record, result: Verification) -> None:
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
