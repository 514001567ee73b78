"""The folder that stores a report: writing it, and reading it back."""

import copy
import json
import os
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from nullrow.core.storage import to_tables
from nullrow.core.study import Record, Study
from nullrow.errors import InputError, first_line
from nullrow.io.nesting import check_json_depth
from nullrow.io.reading import file_sha256, read_text
from nullrow.io.writing import atomic_files, check_replaceable, finish_interrupted_write
from nullrow.paths import user_path
from nullrow.report import receipt

FORMAT = 1
REPORT_FILE, PAGE_FILE, ITEMS_FILE = "report.json", "report.html", "items.parquet"
MARKDOWN_FILE, LATEX_FILE, METHODS_FILE = "table.md", "table.tex", "methods.txt"
_USUAL_FILES = (REPORT_FILE, ITEMS_FILE, PAGE_FILE, MARKDOWN_FILE, LATEX_FILE, METHODS_FILE)
"""The JSON comes first: if it was edited, it no longer vouches for the others."""


def write_report(folder: Path, data: Record, studies: list[Study], texts: dict[str, str]) -> Record:
    """Write a report in place of an earlier one, and replace no other file. Return it with the files' hashes."""
    names = [ITEMS_FILE, *texts]
    stored = copy.deepcopy(data["receipt"])
    for record in stored["inputs"]:
        path = Path(record["path"]).resolve()
        if path.is_file():
            if path.parent == folder.resolve() and path.name in (*names, REPORT_FILE):
                raise InputError(f"Writing to {folder} would replace the input {path.name}. Name another folder.")
            record["from_report"] = os.path.relpath(path, folder.resolve())
    earlier = [folder / Path(name).name for name in _recorded_hashes(folder) or () if name not in names]
    outdated = [path for path in earlier if _is_of_report(path)]
    data = data | {"receipt": stored}
    with atomic_files(folder, _is_of_report) as scratch:
        _write_items(studies, scratch / ITEMS_FILE)
        for name, text in texts.items():
            (scratch / name).write_text(text + "\n", "utf-8")
        stored["outputs"]["files"] = {name: file_sha256(scratch / name) for name in names}
        stored[receipt.SEAL] = receipt.seal(data)
        (scratch / REPORT_FILE).write_text(as_json(data) + "\n", "utf-8")
    for path in outdated:
        path.unlink(missing_ok=True)
    return data


def as_json(data: Any) -> str:
    """Return strict JSON, which has no NaN."""
    return json.dumps(data, indent=1, allow_nan=False)


def _recorded_hashes(folder: Path) -> dict[str, str] | None:
    """Return the hashes of its files that the report in a folder recorded, or None if there is no sound report."""
    try:
        return dict(checked_report(folder)["receipt"]["outputs"].get("files", {}))
    except (InputError, KeyError, TypeError):
        return None


def checked_report(folder: Path) -> Record:
    """Return a stored report, or refuse one that was edited."""
    data = read_report(folder)
    if data["receipt"].get(receipt.SEAL) != receipt.seal(data):
        raise InputError(f"{folder / REPORT_FILE} was edited. Run `nullrow verify {folder}`.")
    return data


def checked_items(folder: Path, report: Record) -> pa.Table:
    """Return a stored report's items, or refuse items that are not its own."""
    items = read_items(folder)
    if receipt.column_hashes([items]) != report["receipt"]["outputs"]["columns"]:
        raise InputError(f"{folder / ITEMS_FILE} does not belong to its report. Run `nullrow verify {folder}`.")
    return items


def check_report_folder(folder: Path) -> None:
    """Fail before a long run if its report could not be saved there."""
    check_replaceable(folder, _USUAL_FILES, _is_of_report)


def _is_of_report(path: Path) -> bool:
    """Return whether a file is as the report in its folder left it."""
    hashes = _recorded_hashes(path.parent)
    if hashes is None:
        return False
    return path.name == REPORT_FILE or (path.is_file() and hashes.get(path.name) == file_sha256(path))


def _write_items(studies: list[Study], path: Path) -> None:
    pieces = (piece.append_column(receipt.CHECKSUM, pa.array(receipt.checksums(piece))) for piece in to_tables(studies))
    first = next(pieces)
    texts = [name for name in first.column_names if name in ("view", "part") or name.startswith(("by:", "reason:"))]
    with pq.ParquetWriter(path, first.schema, compression="zstd", use_dictionary=texts) as writer:
        for piece in chain([first], pieces):
            writer.write_table(piece)


def report_folder(given: str | os.PathLike[str]) -> Path:
    """Return the folder that a user named, by itself or by its `report.json`."""
    path = user_path(given)
    folder = path.parent if path.name == REPORT_FILE else path
    finish_interrupted_write(folder)
    if not (folder / REPORT_FILE).is_file():
        raise InputError(f"{folder} has no {REPORT_FILE}. Name a folder that --out wrote.")
    return folder


def read_report(folder: Path) -> Record:
    """Return a stored report, whether or not it was edited."""
    path = folder / REPORT_FILE
    text = read_text(path)
    check_json_depth(text.encode(), str(path))
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}). Get a fresh copy.") from error
    except ValueError as error:
        raise InputError(f"{path} holds a number with too many digits. Get a fresh copy.") from error
    if not (isinstance(data, dict) and isinstance(data.get("format"), int) and isinstance(data.get("receipt"), dict)):
        raise InputError(f"{path} is not a nullrow report. Name a folder that --out wrote.")
    if data["format"] > FORMAT:
        raise InputError(f"{path} has format {data['format']}, from a later nullrow. Upgrade nullrow to read it.")
    return data


def read_items(folder: Path) -> pa.Table:
    """Return a stored report's items, whether or not they were edited."""
    try:
        return pq.ParquetFile(folder / ITEMS_FILE).read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{folder / ITEMS_FILE} cannot be read ({first_line(error)}). Get a fresh copy.") from error
