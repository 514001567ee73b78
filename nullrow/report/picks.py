"""What `pick` returns."""

import csv
import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from nullrow.core.study import Record
from nullrow.errors import InputError, counted, listing, printable
from nullrow.io.reading import file_sha256
from nullrow.io.writing import atomic_files, check_replaceable
from nullrow.paths import cache_folder, user_path
from nullrow.report.blocks import Medium, Remarks, Section, TextTable
from nullrow.report.display import Displayable
from nullrow.report.folder import as_json
from nullrow.report.tables import hits

FORMAT = 1
_START_OF_RECORD = re.compile(r'\{\s*"format": \d+,\s*"scorer": ')
_HEADER = re.compile(r"rank([,\t])item_id\1score\1tied_at_cutoff(\1label\1hit)?\r?\n")
_FORMULA_STARTS = ("=", "+", "-", "@")


def spreadsheet_safe(text: str) -> str:
    """A spreadsheet would run some texts as formulas, and a terminal would obey an escape character."""
    text = printable(text)
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


class Picks(Displayable):
    """Exactly K items to test, with the ties at the cut and the candidates that could not be ranked.

    `pick` returns this; it is not made directly. It prints as a table, and reads like its JSON: `picks["cut"]`.

    Parameters
    ----------
    data : dict
        The content of `picks.json`.

    Examples
    --------
    >>> import nullrow
    >>> picks = nullrow.pick({"id": ["a", "b", "c"], "score": [0.2, None, 0.9]}, capacity=2)
    >>> picks.ids, picks["unrankable"]
    (['c', 'a'], {'the score is missing': ['b']})
    """

    def __init__(self, data: Record) -> None:
        self._data = {"format": FORMAT, **data}

    def __getitem__(self, key: str) -> Any:
        return self._data[key]

    @property
    def ids(self) -> list[str]:
        """The ids of the picked items, the best first."""
        return [pick["item_id"] for pick in self["picks"]]

    def to_frame(self) -> pd.DataFrame:
        """Return the picks as a data frame.

        Returns
        -------
        pandas.DataFrame
            A row for each pick, with its rank, id and score.

        Examples
        --------
        >>> import nullrow
        >>> picks = nullrow.pick({"id": ["a", "b", "c"], "score": [0.2, None, 0.9]}, capacity=2)
        >>> picks.to_frame()["score"].tolist()
        [0.9, 0.2]
        """
        return pd.DataFrame(self["picks"])

    def to_json(self) -> str:
        """Return the picks and all that was noted about them, as JSON.

        Returns
        -------
        str
            What `--json` prints.

        Examples
        --------
        >>> import nullrow
        >>> picks = nullrow.pick({"id": ["a", "b", "c"], "score": [0.2, None, 0.9]}, capacity=2)
        >>> '"candidates": 3' in picks.to_json()
        True
        """
        return as_json(self._data)

    def save(self, place: str | os.PathLike[str]) -> None:
        """Write the picks, as `--out` does. Only files that an earlier `save` wrote are replaced.

        Parameters
        ----------
        place : str or path
            A `.csv` or `.tsv` file; or a folder, which gets `picks.csv` and `picks.json`.

        Examples
        --------
        >>> import nullrow
        >>> picks = nullrow.pick({"id": ["a", "b", "c"], "score": [0.2, None, 0.9]}, capacity=2)
        >>> picks.save("picks.csv")
        >>> pd.read_csv("picks.csv")["item_id"].tolist()
        ['c', 'a']
        """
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

    def _sections(self, medium: Medium) -> list[Section]:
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
        table = TextTable(headers, rows, (1, *range(3, len(headers))))
        # The summary comes last, where a long list leaves it on the screen.
        return [Section("", [table]), Section("", [Remarks(self._summary())])]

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
        lines += [
            ("unrankable", f"{counted(len(ids), 'candidate')} could not be ranked ({why}): {listing(ids, 5)}.")
            for why, ids in lost.items()
        ]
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
    """Return the table's path for a place that the user named, and the JSON's if that is a folder."""
    if place.suffix.lower() in (".xlsx", ".xls", ".json", ".txt", ".parquet", ".gz"):
        raise InputError(f"Picks cannot be written as {place.suffix}. Name a .csv or .tsv file, or a folder.")
    return (place, None) if place.suffix.lower() in (".csv", ".tsv") else (place / "picks.csv", place / "picks.json")
