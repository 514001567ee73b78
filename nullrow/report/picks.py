"""This module defines `Picks`, the items that `pick` chose to test, and how they are printed and saved."""

import csv
import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from nullrow.core.arguments import checks_arguments
from nullrow.core.study import Record
from nullrow.errors import InputError, counted, listing, printable
from nullrow.io.reading import file_sha256
from nullrow.io.writing import atomic_files, check_replaceable
from nullrow.paths import cache_folder, user_path
from nullrow.report.blocks import Medium, Remarks, Section, TextTable
from nullrow.report.display import Displayable
from nullrow.report.folder import as_json
from nullrow.report.tables import hits_cell

FORMAT = 1
_START_OF_JSON = re.compile(r'\{\s*"format": \d+,\s*"scorer": ')
_TABLE_HEADER = re.compile(r"rank([,\t])item_id\1score\1tied_at_cutoff(\1label\1hit)?\r?\n")
_FORMULA_STARTS = ("=", "+", "-", "@")
_HIT_WORDS = {True: "yes", False: "no", None: "unlabelled"}


def spreadsheet_safe(text: str) -> str:
    """Escape a text, so that a spreadsheet does not run it as a formula and a terminal does not obey it."""
    text = printable(text)
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


class Picks(Displayable):
    """Picks hold exactly K items to test, with the ties at the cut and the candidates that could not be ranked.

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
        """Return the ids of the picked items, the best first."""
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

    @checks_arguments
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
        >>> import pandas as pd
        >>> pd.read_csv("picks.csv")["item_id"].tolist()
        ['c', 'a']
        """
        table_path, json_path = output_files(user_path(place))
        frame = self.to_frame()
        frame["item_id"] = list(map(spreadsheet_safe, self.ids))
        separator = "\t" if table_path.suffix.lower() == ".tsv" else ","
        with atomic_files(table_path.parent, _is_saved_picks) as scratch:
            frame.to_csv(scratch / table_path.name, index=False, sep=separator)
            if json_path:
                (scratch / json_path.name).write_text(self.to_json() + "\n", "utf-8")
        with suppress(OSError, InputError):  # The picks are saved, even if the cache is full.
            for path in filter(None, (table_path, json_path)):
                _hash_file(path).write_text(file_sha256(path))

    def _sections(self, medium: Medium) -> list[Section]:
        # The summary comes last, where a long list leaves it on the screen.
        return [Section("", [self._table()]), Section("", [Remarks(self._summary())])]

    def _table(self) -> TextTable:
        has_labels = self["against_chance"] is not None
        headers = ["Rank", "Item", "Score", "Hit", ""] if has_labels else ["Rank", "Item", "Score", ""]
        rows = []
        for pick in self["picks"]:
            row = [str(pick["rank"]), pick["item_id"], f"{pick['score']:.6g}"]
            if has_labels:
                row.append(_HIT_WORDS[pick["hit"]])
            row.append("tied at the cut" if pick["tied_at_cutoff"] else "")
            rows.append(row)
        return TextTable(headers, rows, text_columns=(1, *range(3, len(headers))))

    def _summary(self) -> list[tuple[str, str]]:
        """Return the remarks under the table, each with its tag."""
        candidates = counted(self["candidates"], "candidate")
        lines = [("picked", f"{len(self.ids):,} of {candidates}, ranked by {self['scorer']} ({self['method']}).")]
        lines += _cut_remarks(self["cut"], seed=self["seed"])
        for reason, ids in self["unrankable"].items():
            text = f"{counted(len(ids), 'candidate')} could not be ranked ({reason}): {listing(ids, 5)}."
            lines.append(("unrankable", text))
        if self["against_chance"]:
            lines += _hit_remarks(self["against_chance"])
        return lines + [("note", note) for note in self["notes"]]


def _cut_remarks(cut: Record, *, seed: int) -> list[tuple[str, str]]:
    """Return the scores on both sides of the cut after the last pick, and how a tie across it was broken."""
    if cut["next_score"] is None:
        after = "no scored candidate is left"
    else:
        after = f"the next candidate has {cut['next_score']:.6g}"
    lines = [("cut", f"The last pick has a score of {cut['cutoff_score']:.6g}, and {after}.")]
    left_out = cut["tied_left_out"]
    if left_out:
        n_places = cut["tied_at_cutoff"] - len(left_out)
        places = "place" if n_places == 1 else f"{n_places:,} places"
        text = (
            f"{cut['tied_at_cutoff']:,} items tie for the last {places}. A random choice among them (seed {seed}) "
            f"left out {listing(left_out, 5)}."
        )
        lines.append(("tie_at_cutoff", text))
    return lines


def _hit_remarks(chance: Record) -> list[tuple[str, str]]:
    """Return how many of the picks that have a label are hits, and how many chance would give."""
    text = (
        f"{counted(chance['hits'], 'hit')} among {counted(chance['labelled_picks'], 'labelled pick')}, where a hit is "
        f"{chance['rule']}. Random picks would give {chance['expected']:.1f} on average ({chance['low']:,} to "
        f"{chance['high']:,} in 95% of draws), and would do at least as well with probability {chance['p_value']:.2g}."
    )
    lines = [("hits", text)]
    over_ties = chance["over_tie_breaks"]
    if over_ties["hits_min"] != over_ties["hits_max"]:
        lines.append(("", f"Over all ways to break the tie, the number of hits averages {hits_cell(over_ties)}."))
    return lines


def check_picks_place(place: Path) -> None:
    """Fail before a long run if its picks could not be saved there."""
    table_path, json_path = output_files(place)
    check_replaceable(table_path.parent, [path.name for path in (table_path, json_path) if path], _is_saved_picks)


def _hash_file(path: Path) -> Path:
    """Return the file in the cache that keeps a saved file's hash, for which a table of picks has no room itself."""
    return cache_folder("picks") / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()


def _is_saved_picks(path: Path) -> bool:
    """Return whether a file is as `save` left it. If the cache has no hash of the file, only its form can tell."""
    with suppress(OSError, InputError):
        return _hash_file(path).read_text() == file_sha256(path)
    with path.open(encoding="utf-8", errors="replace", newline="") as stream, suppress(csv.Error):
        start = stream.read(200)
        header_match = _TABLE_HEADER.match(start)
        if not header_match:
            return bool(_START_OF_JSON.match(start))
        stream.seek(0)
        header, *rows = csv.reader(stream, delimiter=header_match[1])
        return all(len(cells) == len(header) and cells[0] == str(rank) for rank, cells in enumerate(rows, 1))
    return False


def output_files(place: Path) -> tuple[Path, Path | None]:
    """Return the paths of the table and of the JSON for a place that the user named. Only a folder gets the JSON."""
    suffix = place.suffix.lower()
    if suffix in (".xlsx", ".xls", ".json", ".txt", ".parquet", ".gz"):
        raise InputError(f"Picks cannot be written as {place.suffix}. Name a .csv or .tsv file, or a folder.")
    if suffix in (".csv", ".tsv"):
        return place, None
    return place / "picks.csv", place / "picks.json"
