"""Collects batches of columns through `evaluate`, so that several processes can add to one result."""

from collections.abc import Mapping
from typing import Any

import datasets
import evaluate
import numpy as np
import pyarrow as pa

from nullrow.errors import InputError, listing

GROUPS = "groups"
NOTHING_ADDED = "There is nothing to measure. Pass predictions and references, or call add_batch first."


class ArrowMetric(evaluate.Metric):
    inputs: str
    declared: tuple[str, ...] = ("predictions", "references")

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        if self.config_name not in ("default", GROUPS):
            raise InputError(f"There is no config {self.config_name!r}. Choose {GROUPS!r}, or none.")
        # Without a cache file, jobs that share a home folder cannot collide.
        self.keep_in_memory = self.num_process == 1

    def _feature(self, name: str) -> Any:
        raise NotImplementedError

    def _features(self, names: list[str]) -> datasets.Features:
        return datasets.Features({name: self._feature(name) for name in names})

    def _info(self) -> evaluate.MetricInfo:
        # `evaluate.combine` passes on exactly the declared columns of a batch, so `groups` is declared only on request.
        return evaluate.MetricInfo(
            description=type(self).__doc__ or "",
            citation="",
            inputs_description=self.inputs,
            features=self._features([*self.declared, *([GROUPS] if self.config_name == GROUPS else [])]),
            format="arrow",
        )

    def _write(self, columns: Mapping[str, Any]) -> None:
        check_lengths(columns, len(columns["predictions"]))
        if self.config_name == GROUPS and GROUPS not in columns:
            raise InputError(f"The config {GROUPS!r} needs the groups of every batch. Pass groups.")
        if self.writer is None:
            self.selected_feature_format = self._features(list(columns))
            self._init_writer()
        elif list(columns) != list(self.selected_feature_format):
            raise InputError(
                f"This batch has {listing(columns)}, and the earlier ones {listing(self.selected_feature_format)}. "
                "Give every batch the same columns."
            )
        self.writer.write_table(pa.table(dict(columns)), writer_batch_size=max(1, len(columns["predictions"])))

    def _gathered(self) -> pa.Table | None:
        """Every process's batches, or None in all but the first."""
        if self.writer is None and self.num_process == 1:
            raise InputError(NOTHING_ADDED)
        return (evaluate.Metric.compute(self) or {}).get("table")

    def _compute(self, **_: Any) -> dict[str, pa.Table]:
        """Only gathers, so that `evaluate` has released its files before anything can fail."""
        table = self.data.data.table
        return {"table": table if self.keep_in_memory else table.take(np.arange(len(table)))}


def check_lengths(columns: Mapping[str, Any], expected: int) -> None:
    for name, values in columns.items():
        if len(values) != expected:
            raise InputError(f"There are {expected:,} predictions and {len(values):,} {name}. Give one value an item.")
