"""This module holds what the metric modules for RNA structures and for motifs share.

Both are *itemwise*: each item (an RNA family, or a masked position) is judged by itself, from a prediction that is not
a single number.
"""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import datasets
import numpy as np
import pyarrow as pa

from nullrow.core.items import Items, content_keys, single_groups, text_array
from nullrow.core.settings import DEFAULT_RESAMPLES, check_options
from nullrow.core.study import Record
from nullrow.errors import InputError, listing, suggest
from nullrow.modules.arrow_metric import GROUPS, ArrowMetric
from nullrow.modules.measure import optional_columns
from nullrow.stats.hashing import text_keys


class ItemwiseModule(ArrowMetric):
    """This is the base of a metric module that judges each item by itself. A subclass reads and measures the items."""

    defaults: ClassVar[dict[str, Any]]
    """These are the options of `compute` with their defaults, apart from `seed` and `resamples`."""

    def _feature(self, name: str) -> Any:
        return datasets.Value("large_string")

    def _columns(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Check a batch's declared columns, and return them as Arrow arrays."""
        raise NotImplementedError

    def _checked_options(self, options: Record) -> Record:
        """Check the subclass's own options, and return all options in the form that `_measure` takes."""
        raise NotImplementedError

    def _measure(self, table: pa.Table, options: Record) -> Record:
        """Return the result for the items of all batches."""
        raise NotImplementedError

    def add_batch(self, *, groups: Any = None, **given: Any) -> None:
        """Add items, with a keyword for each declared column. A batch that is refused changes nothing."""
        if set(given) != set(self.declared) or any(values is None for values in given.values()):
            raise InputError(f"A batch holds {listing(self.declared)}, and may hold groups. Pass options to compute.")
        self._write(self._columns(given) | optional_columns(groups=groups, baselines=None, pair_columns={}))

    def add(self, **item: Any) -> None:
        """Add one item. Its keywords may be singular or plural."""
        self.add_batch(**{name.removesuffix("s") + "s": [value] for name, value in item.items()})

    def compute(self, **keywords: Any) -> Record | None:
        """Measure the given items and those added before. Processes other than the first get None."""
        column_names = (*self.declared, GROUPS)
        batch = {name: values for name, values in keywords.items() if name in column_names}
        options = {"seed": 0, "resamples": DEFAULT_RESAMPLES, **self.defaults}
        for name, value in keywords.items():
            if name in batch:
                continue
            if name not in options:
                raise InputError(f"There is no option {name!r}. {suggest(name, [*options, *column_names])}")
            options[name] = value
        options = self._checked_options(options)
        check_options(seed=options["seed"], n_resamples=options["resamples"])
        if any(values is not None for values in batch.values()):
            self.add_batch(**batch)
        table = self._gather_batches()
        if table is None:
            return None
        if len(table) == 0:
            raise InputError("There are no items. Give at least one, to compute or to add_batch.")
        return self._measure(table, options)


def text_column(values: Any, name: str, *, allow_none: bool = False) -> pa.Array:
    """Return a list of texts as an Arrow array, and refuse anything else. Errors call the list `name`."""
    if isinstance(values, str) or not hasattr(values, "__iter__"):
        raise InputError(f"{name} must be a list, with one text for each item.")
    values = values.to_pylist() if hasattr(values, "to_pylist") else list(values)
    for row, value in enumerate(values):
        if not (isinstance(value, str) or (allow_none and value is None)):
            raise InputError(f"{name}[{row}] is {str(value)[:40]!r}, not text. Give one text for each item.")
    return pa.array(values, pa.large_string())


def items_of(table: pa.Table, key_columns: Sequence[str]) -> Items:
    """Return a table's rows as items, which are named by their row numbers.

    Their keys come from the content of `key_columns` and from their groups, so that their order changes no number.
    """
    groups = None
    if GROUPS in table.column_names:
        groups = single_groups(table[GROUPS])
        key_columns = [*key_columns, GROUPS]
    keys = content_keys([text_keys(text_array(table[name]).fill_null("")) for name in key_columns])
    return Items(ids=text_array(np.arange(len(table))), keys=keys, label=np.ones(len(table)), groups=groups)
