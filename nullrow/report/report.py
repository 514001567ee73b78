"""What `run`, `score` and `audit` return, and the folder that stores it."""

import copy
import json
import os
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any, Self

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from nullrow.analysis.lookup import Results
from nullrow.core.storage import from_table, to_tables
from nullrow.core.study import Record, Study
from nullrow.errors import InputError, first_line, suggest
from nullrow.io.nesting import check_json_depth
from nullrow.io.reading import file_sha256, read_text
from nullrow.io.writing import atomic_files, check_replaceable, settle
from nullrow.kinds.motifs import sections
from nullrow.paths import user_path
from nullrow.report import html, methods, paper, receipt, screen, terminal

FORMAT = 1
REPORT_FILE, PAGE_FILE, ITEMS_FILE = "report.json", "report.html", "items.parquet"
_USUAL_FILES = (REPORT_FILE, ITEMS_FILE, PAGE_FILE, "table.md", "table.tex", "methods.txt")
"""The JSON comes first: if it was edited, it no longer vouches for the others."""


class Report(Mapping[str, Any]):
    """Reads like the JSON (`report["verdicts"]`), prints as the terminal view, and shows itself in a notebook."""

    def __init__(self, data: Record, studies: list[Study]) -> None:
        self._data, self._studies = data, studies

    def __getitem__(self, key: str) -> Any:
        return self._data[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._data)

    def __len__(self) -> int:
        return len(self._data)

    def __repr__(self) -> str:
        return screen.as_text(terminal.report_view(Results(self._data)))

    def __rich__(self) -> Any:
        return terminal.report_view(Results(self._data))

    def _repr_html_(self) -> str:
        return html.fragment(Results(self._data), self._studies[0])

    def to_dict(self) -> Record:
        return copy.deepcopy(self._data)

    def to_json(self) -> str:
        return json.dumps(self._data, indent=1, allow_nan=False)

    def to_frame(self, key: str = "rows") -> pd.DataFrame:
        """One of the report's lists, such as `rows` or `differences`; or `items`, with every scorer's scores."""
        if key == "items":
            return pa.concat_tables(to_tables(self._studies)).to_pandas()
        lists = [name for name, value in self._data.items() if isinstance(value, list)]
        if key not in lists:
            raise InputError(f"A report has no table {key!r}. {suggest(key, [*lists, 'items'])}")
        return pd.DataFrame(self._data[key])

    def to_html(self) -> str:
        return html.page(Results(self._data), self._studies[0])

    def to_markdown(self) -> str:
        return paper.markdown(Results(self._data))

    def to_latex(self) -> str:
        """Needs the package `booktabs`."""
        return paper.latex(Results(self._data))

    def methods(self) -> str:
        """A paragraph for a paper."""
        return methods.methods(Results(self._data))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the report's files, in place of an earlier report's. No other file is replaced."""
        folder = user_path(folder)
        texts = {
            PAGE_FILE: self.to_html(),
            "table.md": self.to_markdown(),
            "table.tex": self.to_latex(),
            "methods.txt": self.methods(),
        }
        if self._data.get("designs"):
            texts[sections.FILE] = sections.fasta(self._data["designs"])
        names = [ITEMS_FILE, *texts, REPORT_FILE]
        stored = copy.deepcopy(self._data["receipt"])
        for record in stored["inputs"]:
            if (path := Path(record["path"]).resolve()).is_file():
                if path.parent == folder.resolve() and path.name in names:
                    raise InputError(f"Writing to {folder} would replace the input {path.name}. Name another folder.")
                record["from_report"] = os.path.relpath(path, folder.resolve())
        outdated = sections.FILE not in texts and _is_of_report(folder / sections.FILE)
        with atomic_files(folder, _is_of_report) as scratch:
            _write_items(self._studies, scratch / ITEMS_FILE)
            for name, text in texts.items():
                (scratch / name).write_text(text + "\n", "utf-8")
            stored["outputs"]["files"] = {name: file_sha256(scratch / name) for name in names[:-1]}
            stored[receipt.SEAL] = receipt.seal(self._data | {"receipt": stored})
            self._data["receipt"] = stored
            (scratch / REPORT_FILE).write_text(self.to_json() + "\n", "utf-8")
        if outdated:
            (folder / sections.FILE).unlink(missing_ok=True)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """Open what `save` or `--out` wrote."""
        folder = report_folder(folder)
        data = checked_report(folder)
        return cls(data, from_table(checked_items(folder, data), data))


def checked_report(folder: Path) -> Record:
    data = read_report(folder)
    if data["receipt"].get(receipt.SEAL) != receipt.seal(data):
        raise InputError(f"{folder / REPORT_FILE} was edited. Run `nullrow verify {folder}`.")
    return data


def checked_items(folder: Path, report: Record) -> pa.Table:
    items = read_items(folder)
    if receipt.column_hashes([items]) != report["receipt"]["outputs"]["columns"]:
        raise InputError(f"{folder / ITEMS_FILE} does not belong to its report. Run `nullrow verify {folder}`.")
    return items


def check_report_folder(folder: Path) -> None:
    """Fail before a long run if its report could not be saved there."""
    check_replaceable(folder, _USUAL_FILES, _is_of_report)


def _is_of_report(path: Path) -> bool:
    """Whether the file is as the report in its folder left it."""
    try:
        hashes = checked_report(path.parent)["receipt"]["outputs"].get("files", {})
        return path.name == REPORT_FILE or (path.is_file() and hashes.get(path.name) == file_sha256(path))
    except (InputError, KeyError, TypeError):
        return False


def _write_items(studies: list[Study], path: Path) -> None:
    pieces = (piece.append_column(receipt.CHECKSUM, pa.array(receipt.checksums(piece))) for piece in to_tables(studies))
    first = next(pieces)
    texts = [name for name in first.column_names if name in ("view", "part") or name.startswith(("by:", "reason:"))]
    with pq.ParquetWriter(path, first.schema, compression="zstd", use_dictionary=texts) as writer:
        for piece in chain([first], pieces):
            writer.write_table(piece)


def report_folder(given: str | os.PathLike[str]) -> Path:
    path = user_path(given)
    folder = path.parent if path.name == REPORT_FILE else path
    settle(folder)
    if not (folder / REPORT_FILE).is_file():
        raise InputError(f"{folder} has no {REPORT_FILE}. Name a folder that --out wrote.")
    return folder


def read_report(folder: Path) -> Record:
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
    try:
        return pq.ParquetFile(folder / ITEMS_FILE).read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{folder / ITEMS_FILE} cannot be read ({first_line(error)}). Get a fresh copy.") from error
