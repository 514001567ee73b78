"""A study as `items.parquet`, and back: the file alone is enough to recompute every number."""

import json
from dataclasses import asdict, fields
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from nullrow.analysis.study import Items, Part, Protocol, Record, Scorer, Study, Suite, text_array

FORMAT = 1
_METADATA = b"nullrow"


def declaration(scorer: Scorer) -> Record:
    return {f.name: getattr(scorer, f.name) for f in fields(scorer) if f.name not in ("scores", "reasons")}


def to_table(study: Study) -> pa.Table:
    table = pa.concat_tables([_part_table(part) for part in study.parts], promote_options="permissive")
    description = {
        "format": FORMAT,
        "protocol": asdict(study.protocol),
        "suite": asdict(study.suite) if study.suite else None,
        "scorers": [declaration(scorer) for scorer in study.scorers],
        "parts": [
            {
                "name": part.name,
                "breakdowns": {name: list(levels.categories) for name, levels in part.items.breakdowns.items()},
            }
            for part in study.parts
        ],
    }
    return table.replace_schema_metadata({_METADATA: json.dumps(description)})


def _part_table(part: Part) -> pa.Table:
    items = part.items
    columns = {
        "item_id": items.ids,
        "part": pa.repeat(pa.scalar(part.name, pa.large_string()), len(items)),
        "label": _nullable(items.label),
        "binary_label": None if items.binary_label is None else _nullable(items.binary_label),
        "groups": items.groups,
        "key": pa.array(items.keys),
        **{f"by:{name}": text_array(levels) for name, levels in items.breakdowns.items()},
    }
    for scorer in part.scorers:
        columns[f"score:{scorer.name}"] = _nullable(scorer.scores)
        if scorer.reasons is not None and not scorer.scored.all():
            columns[f"reason:{scorer.name}"] = text_array(scorer.reasons)
    return pa.table({name: column for name, column in columns.items() if column is not None})


def _nullable(values: np.ndarray) -> pa.Array:
    return pa.array(values, pa.float64(), from_pandas=True)


def read_description(path: Path) -> Record | None:
    stored = (pq.read_schema(path).metadata or {}).get(_METADATA)
    return json.loads(stored) if stored else None


def from_table(table: pa.Table, description: Record) -> Study:
    names = table["part"].to_numpy()
    parts = [_part(table.filter(names == part["name"]), part, description["scorers"]) for part in description["parts"]]
    suite = description["suite"]
    return Study(parts, Protocol(**description["protocol"]), Suite(**suite) if suite else None)


def _part(table: pa.Table, part: Record, declarations: list[Record]) -> Part:
    def has(name: str) -> bool:
        return name in table.column_names and table[name].null_count < len(table)

    def numbers(name: str) -> np.ndarray:
        return np.array(table[name].cast(pa.float64()).to_numpy())

    items = Items(
        text_array(table["item_id"]),
        np.array(table["key"].to_numpy()),
        numbers("label"),
        numbers("binary_label") if has("binary_label") else None,
        table["groups"].combine_chunks() if has("groups") else None,
        {name: pd.Categorical(table[f"by:{name}"].to_pandas(), levels) for name, levels in part["breakdowns"].items()},
    )
    scorers = []
    for declared in declarations:
        reason = f"reason:{declared['name']}"
        reasons = pd.Categorical(table[reason].to_pandas()) if has(reason) else None
        scorers.append(Scorer(scores=numbers(f"score:{declared['name']}"), reasons=reasons, **declared))
    return Part(part["name"], items, scorers)
