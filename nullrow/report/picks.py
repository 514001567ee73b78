"""What `pick` returns."""

import csv
import hashlib
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from nullrow.core.study import Record
from nullrow.errors import InputError, listing, printable
from nullrow.io.reading import file_sha256
from nullrow.io.writing import atomic_files, check_replaceable
from nullrow.paths import cache_folder, user_path
from nullrow.report import screen
from nullrow.report.tables import TextTable, hits

FORMAT = 1
_START_OF_RECORD = re.compile(r'\{\s*"format": \d+,\s*"scorer": ')
_HEADER = re.compile(r"rank([,\t])item_id\1score\1tied_at_cutoff(\1label\1hit)?\r?\n")
_FORMULA_STARTS = ("=", "+", "-", "@")


def spreadsheet_safe(text: str) -> str:
    """A spreadsheet would run some texts as formulas, and a terminal would obey an escape character."""
    text = printable(text)
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


class Picks:
    """Exactly K items, with the ties at the cut and the candidates that could not be ranked."""

    def __init__(self, data: Record) -> None:
        self._data = {"format": FORMAT, **data}

    def __getitem__(self, key: str) -> Any:
        return self._data[key]

    @property
    def ids(self) -> list[str]:
        return [pick["item_id"] for pick in self["picks"]]

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self["picks"])

    def to_json(self) -> str:
        return json.dumps(self._data, indent=1, allow_nan=False)

    def save(self, place: str | os.PathLike[str]) -> None:
        """To a `.csv` or `.tsv` file; or to a folder, as `picks.csv` and `picks.json`."""
        table, record = output_files(user_path(place))
        frame = self.to_frame()
        frame["item_id"] = list(map(spreadsheet_safe, self.ids))
        with atomic_files(table.parent, _is_of_picks) as scratch:
            frame.to_csv(scratch / table.name, index=False, sep="\t" if table.suffix.lower() == ".tsv" else ",")
            if record:
                (scratch / record.name).write_text(self.to_json() + "\n", "utf-8")
        with suppress(OSError, InputError):  # The picks are saved, even if the cache is full.
            for path in filter(None, (table, record)):
                _stored_hash(path).write_text(file_sha256(path))

    def __repr__(self) -> str:
        return screen.as_text(self.__rich__())

    def __rich__(self) -> Any:
        labelled = self["against_chance"] is not None
        rows = [
            [
                str(pick["rank"]),
                pick["item_id"],
                f"{pick['score']:.6g}",
                *([{True: "yes", False: "no", None: "unlabelled"}[pick["hit"]]] if labelled else []),
                "tied at the cut" if pick["tied_at_cutoff"] else "",
            ]
            for pick in self["picks"]
        ]
        headers = ["Rank", "Item", "Score", *(["Hit"] if labelled else []), ""]
        sheet = TextTable("", headers, rows, (1, *range(3, len(headers))))
        # The summary comes last, where a long list leaves it on the screen.
        return screen.spaced([[screen.TableView(sheet)], [screen.Tagged(self._summary(), "bold")]])

    def _summary(self) -> list[tuple[str, str]]:
        cut, lost = self["cut"], self["unrankable"]
        lines = [
            (
                "picked",
                f"{len(self.ids):,} of {self['candidates']:,} candidates, by {self['scorer']} ({self['method']}).",
            )
        ]
        after = "no scored candidate is left" if cut["next_score"] is None else f"the next is {cut['next_score']:.6g}"
        lines.append(("cut", f"The last score is {cut['cutoff_score']:.6g}, and {after}."))
        if left_out := cut["tied_left_out"]:
            lines.append(
                (
                    "tie_at_cutoff",
                    f"{cut['tied_at_cutoff']:,} items tie for the last {cut['tied_at_cutoff'] - len(left_out):,} "
                    f"places; seed {self['seed']} chose among them. Left out: {listing(left_out, 5)}.",
                )
            )
        lines += [("unrankable", f"{len(ids):,}, {why}: {listing(ids, 5)}.") for why, ids in lost.items()]
        if chance := self["against_chance"]:
            lines.append(
                (
                    "hits",
                    f"{chance['hits']:,} among {chance['labelled_picks']:,} labelled picks, where a hit is "
                    f"{chance['rule']}. Chance gives {chance['expected']:.1f} (95% of draws: {chance['low']:,} to "
                    f"{chance['high']:,}), and this many or more with probability {chance['p_value']:.2g}.",
                )
            )
            if (ties := chance["over_tie_breaks"])["hits_min"] != ties["hits_max"]:
                lines.append(("", f"Over all tie-breaks the hits are {hits(ties)}."))
        return lines + [("note", note) for note in self["notes"]]


def check_picks_place(place: Path) -> None:
    """Fail before a long run if its picks could not be saved there."""
    table, record = output_files(place)
    check_replaceable(table.parent, [path.name for path in (table, record) if path], _is_of_picks)


def _stored_hash(path: Path) -> Path:
    """A table of picks has no room for its own hash, so the cache keeps that."""
    return cache_folder("picks") / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()


def _is_of_picks(path: Path) -> bool:
    """Whether the file is as `save` left it. Where the cache does not know the file, only its form can tell."""
    with suppress(OSError, InputError):
        return _stored_hash(path).read_text() == file_sha256(path)
    with path.open(encoding="utf-8", errors="replace", newline="") as stream, suppress(csv.Error):
        start = stream.read(200)
        if not (found := _HEADER.match(start)):
            return bool(_START_OF_RECORD.match(start))
        stream.seek(0)
        header, *rows = csv.reader(stream, delimiter=found[1])
        return all(len(cells) == len(header) and cells[0] == str(rank) for rank, cells in enumerate(rows, 1))
    return False


def output_files(place: Path) -> tuple[Path, Path | None]:
    if place.suffix.lower() in (".xlsx", ".xls", ".json", ".txt", ".parquet", ".gz"):
        raise InputError(f"Picks cannot be written as {place.suffix}. Name a .csv or .tsv file, or a folder.")
    return (place, None) if place.suffix.lower() in (".csv", ".tsv") else (place / "picks.csv", place / "picks.json")
