"""This module collects batches of columns through `evaluate`, so that several processes can add to one result."""

from collections.abc import Mapping
from typing import Any

import datasets
import evaluate
import numpy as np
import pyarrow as pa

from nullrow.errors import InputError, counted, listing

GROUPS = "groups"
NOTHING_ADDED = "There is nothing to measure. Pass predictions and references, or call add_batch first."


class ArrowMetric(evaluate.Metric):
    """This is the base of all of nullrow's metric modules. It stores each batch as whole Arrow columns."""

    inputs: str
    """This describes the arguments and the result. `evaluate` appends it to the docstrings of the public methods."""
    declared: tuple[str, ...] = ("predictions", "references")
    """Every batch has these columns."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        if self.config_name not in ("default", GROUPS):
            raise InputError(f"There is no config {self.config_name!r}. Choose {GROUPS!r}, or none.")
        # Without a cache file, jobs that share a home folder cannot collide.
        self.keep_in_memory = self.num_process == 1

    def _feature(self, name: str) -> Any:
        """Return the `datasets` type in which a column is stored."""
        raise NotImplementedError

    def _features(self, names: list[str]) -> datasets.Features:
        return datasets.Features({name: self._feature(name) for name in names})

    def _info(self) -> evaluate.MetricInfo:
        # `evaluate.combine` passes on exactly the declared columns of a batch, so `groups` is declared only on request.
        columns = [*self.declared, GROUPS] if self.config_name == GROUPS else list(self.declared)
        return evaluate.MetricInfo(
            description=type(self).__doc__ or "",
            citation="",
            inputs_description=self.inputs,
            features=self._features(columns),
            format="arrow",
        )

    def _write(self, columns: Mapping[str, Any]) -> None:
        """Store a batch. The first batch fixes which columns the later ones must have."""
        n_items = len(columns["predictions"])
        check_lengths(columns, n_items)
        if self.config_name == GROUPS and GROUPS not in columns:
            raise InputError(f"The config {GROUPS!r} needs the groups of every batch. Pass groups.")
        if self.writer is None:
            self.selected_feature_format = self._features(list(columns))
            self._init_writer()
        elif list(columns) != list(self.selected_feature_format):
            raise InputError(
                f"This batch has {listing(columns)}, but the earlier ones have "
                f"{listing(self.selected_feature_format)}. Give every batch the same columns."
            )
        self.writer.write_table(pa.table(dict(columns)), writer_batch_size=max(1, n_items))

    def _gather_batches(self) -> pa.Table | None:
        """Return the batches of all processes as one table. Processes other than the first get None."""
        if self.writer is None and self.num_process == 1:
            raise InputError(NOTHING_ADDED)
        gathered = evaluate.Metric.compute(self)
        return gathered["table"] if gathered else None

    def _compute(self, **_: Any) -> dict[str, pa.Table]:
        """Return the table unmeasured, so that `evaluate` has released its files before anything can fail."""
        table = self.data.data.table
        if not self.keep_in_memory:
            table = table.take(np.arange(len(table)))  # This copies it out of the files, which `evaluate` deletes.
        return {"table": table}


def check_lengths(columns: Mapping[str, Any], n_predictions: int) -> None:
    """Refuse a column that does not have one value for each prediction."""
    for name, values in columns.items():
        if len(values) != n_predictions:
            raise InputError(
                f"The lengths differ: {counted(n_predictions, 'prediction')} and {len(values):,} {name}. Give one "
                "value for each item."
            )
