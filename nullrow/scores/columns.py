"""A column of scores with their ids, and how those are matched to a task's items."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.core.scores import Scores
from nullrow.core.study import Part, Record
from nullrow.errors import InputError, listing
from nullrow.io.cells import as_mask, normalise_unicode
from nullrow.io.tables import Table
from nullrow.scores.source import ScoreSource
from nullrow.tasks.spec import Task
from nullrow.tasks.task_input import TaskInput

_LOCUS_COLUMNS = ("locus_hg38", "locus_hg19")
CONFIG_HEADERS = ("config", "DMS_id")
_LISTED_IDS = 1000


@dataclass
class ScoreColumn(ScoreSource):
    """One scorer's rows in a file or a data frame."""

    name: str
    """The column's name if the user chose it, and otherwise empty until the file gives it one."""
    table: Table
    """The table that the rows came from, so that messages can name their place."""
    ids: pa.Array
    values: np.ndarray
    description: str = "taken from a table"
    reasons: np.ndarray | None = None
    loci: pa.Array | None = None
    """Each row's place in a genome, which matches an item where the id does not."""
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        self._matched = np.zeros(len(self.ids), bool)
        self._names_configs = False

    def why_unscored(self) -> pd.Categorical:
        """Return the reason for each row that has no score."""
        if self.reasons is not None:
            return pd.Categorical(self.reasons)
        return pd.Categorical.from_codes(np.isnan(self.values).astype(np.int8) - 1, ["the score is missing"])

    def score(self, task_input: TaskInput) -> Scores:
        item = self._items(task_input)
        rows = np.flatnonzero(item >= 0)
        self._matched[rows] = True
        if np.bincount(item[rows]).max(initial=0) > 1:  # Two spellings can name one item.
            self.table.take(rows).distinct_rows(task_input.text("item_id").take(item[rows]), self.values[rows])
        given = self.why_unscored()
        scores, codes = np.full(len(task_input), np.nan), np.full(len(task_input), len(given.categories), np.int8)
        scores[item[rows]], codes[item[rows]] = self.values[rows], given.codes[rows]
        reasons = pd.Categorical.from_codes(codes, [*given.categories, "not in the file"])
        return Scores(self.name, scores, reasons=reasons, description=self.description)

    def _items(self, task_input: TaskInput) -> np.ndarray:
        """Return the task's row for each of ours, or −1. Among several configs, only `CONFIG/ID` names an item."""
        known = task_input.text("item_id")
        if len(task_input.spec.configs) == 1 and self.ids.equals(known):
            return np.arange(len(known))
        item = (
            pc.index_in(self.ids, known) if len(task_input.spec.configs) == 1 else pa.nulls(len(self.ids), pa.int32())
        )
        if item.null_count:
            ids, known = normalise_unicode(self.ids), normalise_unicode(known)
            if len(task_input.spec.configs) == 1:
                item = pc.coalesce(item, pc.index_in(ids, known))
            qualified = pc.index_in(ids, pc.utf8_replace_slice(known, 0, 0, f"{task_input.name}/"))
            self._names_configs |= qualified.null_count < len(item)
            item = pc.coalesce(item, qualified)
        if self.loci is not None:
            # One file has one genome build, so a chance match on the other must not count.
            builds = [
                pc.index_in(self.loci, task_input.text(column)) for column in _LOCUS_COLUMNS if task_input.has(column)
            ]
            item = pc.coalesce(item, min(builds, key=lambda found: found.null_count, default=item))
        return item.fill_null(-1).to_numpy()

    def unknown_ids(self, task: Task, parts: list[Part]) -> Record | None:
        """Return the ids that no config has. A file that is mostly such ids is meant for another task: an error."""
        configs = list(task.spec.configs)
        if len(configs) > 1:
            # `--where` can leave out a whole config of several. Its ids are the task's all the same.
            for config in set(configs) - {part.name for part in parts}:
                self._matched |= as_mask(pc.starts_with(self.ids, f"{config}/"))
        if self._matched.all():
            return None
        unknown = pc.unique(self.ids.filter(~self._matched))
        n_ids = pc.count_distinct(self.ids).as_py()
        if 2 * len(unknown) > n_ids and not self._is_for_larger_set(task, parts):
            examples = parts[0].items.ids[:3].to_pylist()
            if len(configs) > 1:
                examples = [f"{parts[0].name}/{examples[0]}"]
            fix = "Check the task, its version and the id column."
            if header := self.table.find(*CONFIG_HEADERS):
                fix = f"Its column {header!r} was put before each id. Correct that column, or drop it."
            elif self.loci is not None:
                fix = "Check the genome build, that positions count from 1, and that alleles are on the forward strand."
            raise InputError(
                f"{self.table.name}: {len(unknown):,} of its {n_ids:,} ids are not in {task.spec.name}, such as "
                f"{listing(map(repr, unknown[:3].to_pylist()))}. The task's ids are text like "
                f"{listing(map(repr, examples))}. {fix}"
            )
        return {"scorer": self.name, "count": len(unknown), "ids": unknown.sort()[:_LISTED_IDS].to_pylist()}

    def _is_for_larger_set(self, task: Task, parts: list[Part]) -> bool:
        """Return whether the task is part of a larger set, and this file scores at least half of that part."""
        is_subset = self._names_configs or any(config.is_subset for config in task.spec.configs.values())
        scored = [each.scored for part in parts for each in part.models if each.name == self.name]
        return is_subset and 2 * sum(int(each.sum()) for each in scored) >= sum(len(part.items) for part in parts)
