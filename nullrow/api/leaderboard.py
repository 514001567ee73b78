"""`leaderboard`: rank stored results."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from nullrow.api.arguments import PathLike, several
from nullrow.core.arguments import checks_arguments
from nullrow.core.study import Record
from nullrow.errors import InputError, listing
from nullrow.io.repo_names import check_namespace, repo_id
from nullrow.leaderboards import exports
from nullrow.leaderboards.cache import LeaderboardCache
from nullrow.leaderboards.stores import open_store, usual_store
from nullrow.paths import user_path
from nullrow.report.blocks import Medium, Section
from nullrow.report.display import Displayable
from nullrow.report.report import Report


@dataclass(frozen=True, repr=False)
class PairedComparison(Displayable):
    """Two models of a leaderboard, compared on each set of items that both have a result on.

    Attributes
    ----------
    differences : list of dict
        One for each task and population, with the keys of a report's `differences`.

    Examples
    --------
    >>> import nullrow
    >>> task = nullrow.build({"id": list("abcdef"), "y": [0, 0, 0, 1, 1, 1]}, label="y", out="my_task")
    >>> table = {"id": list("abcdef"), "old": [1, 5, 2, 3, 4, 6], "new": [1, 2, 3, 4, 5, 6]}
    >>> _ = nullrow.score(task, table, score=["old", "new"], out="runs/both")
    >>> nullrow.leaderboard("runs").compare("new", "old").differences[0]["minuend_value"]
    1.0
    """

    differences: list[Record]

    def _sections(self, medium: Medium) -> list[Section]:
        return exports.comparison_sections(self.differences)


class Leaderboard(Displayable):
    """Stored results in order, beside their controls. There is one table for each set of items.

    Parameters
    ----------
    cache : LeaderboardCache
        The results that were read. `leaderboard` makes this object; it is not made directly.

    Examples
    --------
    >>> import nullrow
    >>> task = nullrow.build({"id": list("abcdef"), "y": [0, 0, 0, 1, 1, 1]}, label="y", out="my_task")
    >>> table = {"id": list("abcdef"), "old": [1, 5, 2, 3, 4, 6], "new": [1, 2, 3, 4, 5, 6]}
    >>> _ = nullrow.score(task, table, score=["old", "new"], out="runs/both")
    >>> [row["scorer"] for row in nullrow.leaderboard("runs").tables[0]["rows"]]
    ['constant', 'random', 'new', 'old']
    """

    def __init__(self, cache: LeaderboardCache) -> None:
        self._cache = cache

    @cached_property
    def tables(self) -> list[Record]:
        """The tables as dicts, each with the facts that its `rows` share. They are computed on first use."""
        return self._cache.tables()

    @property
    def left_out(self) -> list[str]:
        """A sentence for each folder that is in no table, with the reason."""
        return self._cache.left_out

    @checks_arguments
    def compare(self, first: str, second: str) -> PairedComparison:
        """Compare two models, on the items that both scored and on all items.

        Parameters
        ----------
        first, second : str
            The models' names, as the tables show them.

        Returns
        -------
        PairedComparison
            The first minus the second, with its paired interval.

        Examples
        --------
        >>> import nullrow
        >>> task = nullrow.build({"id": list("abcdef"), "y": [0, 0, 0, 1, 1, 1]}, label="y", out="my_task")
        >>> table = {"id": list("abcdef"), "old": [1, 5, 2, 3, 4, 6], "new": [1, 2, 3, 4, 5, 6]}
        >>> _ = nullrow.score(task, table, score=["old", "new"], out="runs/both")
        >>> round(nullrow.leaderboard("runs").compare("new", "old").differences[0]["value"], 3)
        0.222
        """
        return PairedComparison(self._cache.compare(first, second))

    def to_frame(self) -> pd.DataFrame:
        """Return all tables as one data frame.

        Returns
        -------
        pandas.DataFrame
            A row for each model and control of each table.

        Examples
        --------
        >>> import nullrow
        >>> task = nullrow.build({"id": list("abcdef"), "y": [0, 0, 0, 1, 1, 1]}, label="y", out="my_task")
        >>> table = {"id": list("abcdef"), "old": [1, 5, 2, 3, 4, 6], "new": [1, 2, 3, 4, 5, 6]}
        >>> _ = nullrow.score(task, table, score=["old", "new"], out="runs/both")
        >>> nullrow.leaderboard("runs").to_frame().query("rank == 1")["scorer"].item()
        'new'
        """
        return pd.DataFrame(exports.flat_rows(self.tables))

    def to_json(self) -> str:
        """Return all tables as JSON.

        Returns
        -------
        str
            What `--json` prints.

        Examples
        --------
        >>> import nullrow
        >>> task = nullrow.build({"id": list("abcdef"), "y": [0, 0, 0, 1, 1, 1]}, label="y", out="my_task")
        >>> table = {"id": list("abcdef"), "old": [1, 5, 2, 3, 4, 6], "new": [1, 2, 3, 4, 5, 6]}
        >>> _ = nullrow.score(task, table, score=["old", "new"], out="runs/both")
        >>> '"tables"' in nullrow.leaderboard("runs").to_json()
        True
        """
        return exports.as_json(self.tables, self.left_out)

    @checks_arguments
    def save(self, folder: PathLike, *, eval_results: str | None = None) -> None:
        """Write the tables as `leaderboard.csv`, `leaderboard.json` and `index.html`.

        Parameters
        ----------
        folder : str or path
            Only files that an earlier `save` wrote are replaced. Non-commercial models get a folder inside it.
        eval_results : str, optional
            The Hub namespace in which the tasks are published. Each model from the Hub then also gets the YAML file
            that its repo can show under `.eval_results`.

        Examples
        --------
        >>> import nullrow
        >>> task = nullrow.build({"id": list("abcdef"), "y": [0, 0, 0, 1, 1, 1]}, label="y", out="my_task")
        >>> table = {"id": list("abcdef"), "old": [1, 5, 2, 3, 4, 6], "new": [1, 2, 3, 4, 5, 6]}
        >>> _ = nullrow.score(task, table, score=["old", "new"], out="runs/both")
        >>> nullrow.leaderboard("runs").save("board")
        >>> import pandas as pd
        >>> len(pd.read_csv("board/leaderboard.csv"))
        4
        """
        further = {}
        if eval_results:
            check_namespace(eval_results)
            datasets = {table["task"]: repo_id(eval_results, table["task"]) for table in self.tables}
            further = exports.eval_results(self.tables, datasets)
        exports.save(self.tables, self.left_out, user_path(folder), further)

    def _sections(self, medium: Medium) -> list[Section]:
        return exports.leaderboard_sections(self.tables, self.left_out)


@checks_arguments
def leaderboard(
    *places: PathLike | Sequence[PathLike], out: PathLike | None = None, eval_results: str | None = None
) -> Leaderboard:
    """Rank stored results beside their controls. Every number is computed again from the stored scores.

    Results on different items go in different tables. For the full report on a few results, use `compare`.

    Parameters
    ----------
    *places : str or path
        Folders with reports at any depth, or the Hub ids of results repos. By default the local Space's results.
    out : path, optional
        A folder to save the tables in.
    eval_results : str, optional
        With `out`: the Hub namespace in which the tasks are published, for the Hub's `.eval_results` files.

    Returns
    -------
    Leaderboard
        One table for each set of items.

    Examples
    --------
    >>> import nullrow
    >>> task = nullrow.build({"id": list("abcdef"), "y": [0, 0, 0, 1, 1, 1]}, label="y", out="my_task")
    >>> table = {"id": list("abcdef"), "old": [1, 5, 2, 3, 4, 6], "new": [1, 2, 3, 4, 5, 6]}
    >>> _ = nullrow.score(task, table, score=["old", "new"], out="runs/both")
    >>> nullrow.leaderboard("runs").tables[0]["metric"]
    'auroc'
    """
    if eval_results and not out:
        raise InputError("--eval-results writes files, so it needs --out. Name a folder for them.")
    if any(isinstance(place, Report) for place in places):
        raise InputError(
            "A leaderboard reads stored reports. Save each with `report.save(folder)`, and pass the folders."
        )
    names = [os.fspath(each) for place in places for each in several(place)]
    if not names and not usual_store().is_dir():
        raise InputError("There are no results yet. Name a folder that `nullrow run --out` wrote, or a results repo.")
    names = names or [str(usual_store())]
    cache = LeaderboardCache([open_store(name) for name in names])
    if not cache.boards():
        raise InputError(
            next(iter(cache.left_out), f"{listing(names)} holds no report. Name a folder that --out wrote.")
        )
    result = Leaderboard(cache)
    if out is not None:
        result.save(out, eval_results=eval_results)
    return result
