"""A study as a table of items and a description, and back. The two are enough to recompute every number."""

from dataclasses import asdict, fields

import numpy as np
import pandas as pd
import pyarrow as pa

from nullrow.analysis.study import (
    OPTIONAL_NUMBERS,
    Items,
    Part,
    Protocol,
    Record,
    Scorer,
    Study,
    Suite,
    Training,
    text_array,
)


def declaration(scorer: Scorer) -> Record:
    return {f.name: getattr(scorer, f.name) for f in fields(scorer) if f.name not in ("scores", "reasons")}


def describe(study: Study) -> Record:
    """Everything about a study but its items."""
    return {
        "protocol": asdict(study.protocol),
        "suite": asdict(study.suite) if study.suite else None,
        "scorers": [declaration(scorer) for scorer in study.scorers],
        "parts": [
            {
                "name": part.name,
                "training": asdict(part.training) if part.training else None,
                "breakdowns": {name: list(levels.categories) for name, levels in part.items.breakdowns.items()},
            }
            for part in study.parts
        ],
    }


def to_table(study: Study) -> pa.Table:
    return pa.concat_tables([_part_table(part) for part in study.parts], promote_options="permissive")


def _part_table(part: Part) -> pa.Table:
    items = part.items
    columns = {
        "item_id": items.ids,
        "part": pa.repeat(pa.scalar(part.name, pa.large_string()), len(items)),
        "label": _nullable(items.label),
        **{name: _nullable(values) for name, values in items.optional_numbers.items()},
        "groups": items.groups,
        "key": pa.array(items.keys),
        **{f"by:{name}": text_array(levels) for name, levels in items.breakdowns.items()},
    }
    for scorer in part.scorers:
        columns[f"score:{scorer.name}"] = _nullable(scorer.scores)
        if not scorer.scored.all():
            columns[f"reason:{scorer.name}"] = text_array(scorer.why_unscored)
    return pa.table({name: column for name, column in columns.items() if column is not None})


def _nullable(values: np.ndarray) -> pa.Array:
    return pa.array(values, pa.float64(), from_pandas=True)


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
        groups=table["groups"].combine_chunks() if has("groups") else None,
        breakdowns={
            name: pd.Categorical(table[f"by:{name}"].to_pandas()).set_categories(levels)
            for name, levels in part["breakdowns"].items()
        },
        **{name: numbers(name) for name in OPTIONAL_NUMBERS if has(name)},
    )
    scorers = []
    for declared in declarations:
        reason = f"reason:{declared['name']}"
        reasons = pd.Categorical(table[reason].to_pandas()) if has(reason) else None
        scorers.append(Scorer(scores=numbers(f"score:{declared['name']}"), reasons=reasons, **declared))
    return Part(part["name"], items, scorers, Training(**part["training"]) if part["training"] else None)
