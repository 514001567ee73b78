"""Stores studies as one table of items and a description of each study, and reads them back.

The two are enough to recompute every number of a report.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.core.earlier_formats import study_description
from nullrow.core.items import OPTIONAL_NUMBERS, Items, Shortcut, text_array
from nullrow.core.registry import KINDS
from nullrow.core.scores import SCORER_NUMBERS, Provenance, Scores
from nullrow.core.settings import AnalysisSettings
from nullrow.core.study import Part, Record, SharedDraws, Study, Training
from nullrow.core.suite import Suite

_ROWS_A_TABLE = 1 << 20


_FIELDS_BY_ITEM = ("scores", "reasons", "outcomes", *SCORER_NUMBERS)


def _declaration(scorer: Scores) -> Record:
    """Return all about a scorer but its numbers. The fields of its provenance stand beside the others."""
    declared = {each.name: getattr(scorer, each.name) for each in fields(scorer) if each.name not in _FIELDS_BY_ITEM}
    declared |= asdict(declared.pop("provenance"))
    if scorer.outcomes:
        declared["outcomes"] = sorted(scorer.outcomes)
    return declared


def describe(study: Study) -> Record:
    """Return all about a study but its items."""
    return {
        "kind": study.kind,
        "view": study.view,
        "protocol": asdict(study.settings),
        "suite": asdict(study.suite) if study.suite else None,
        "means": {name: asdict(rule) for name, rule in study.means.items()},
        "findings": study.findings,
        "scorers": [_declaration(scorer) for scorer in study.scorers],
        "parts": [
            {
                "name": part.name,
                "training": asdict(part.training) if part.training else None,
                "draws": asdict(part.draws) if part.draws else None,
                "breakdowns": {name: list(levels.categories) for name, levels in part.items.breakdowns.items()},
                "shortcuts": {
                    column: {"title": each.title, "is_required": each.is_required}
                    for column, each in part.items.shortcuts.items()
                },
                "sites": part.sites,
            }
            for part in study.parts
        ],
    }


def to_tables(studies: Sequence[Study]) -> Iterator[pa.Table]:
    """Yield the items in pieces with one schema, so that no copy of them all is ever in memory."""
    places = [(study.view, part) for study in studies for part in study.parts]
    partial = {scorer.name for _, part in places for scorer in part.scorers if not scorer.scored.all()}
    schema = pa.unify_schemas(
        [_table(view, part.take(np.arange(1)), partial).schema for view, part in places], promote_options="permissive"
    )
    for view, part in places:
        for rows in np.split(np.arange(len(part.items)), range(_ROWS_A_TABLE, len(part.items), _ROWS_A_TABLE)):
            table = _table(view, part if len(rows) == len(part.items) else part.take(rows), partial)
            yield pa.table(
                [table[name] if name in table.column_names else pa.nulls(len(table)) for name in schema.names],
                schema.names,
            ).cast(schema)


def _table(view: str, part: Part, partial: set[str]) -> pa.Table:
    items = part.items
    columns = {
        "item_id": items.ids,
        "view": _repeated(view, len(items)),
        "part": _repeated(part.name, len(items)),
        "label": _nullable(items.label),
        **{name: _nullable(values) for name, values in items.optional_numbers.items()},
        "groups": items.groups,
        "mutations": items.mutations,
        "key": pa.array(items.keys),
        **{f"by:{name}": text_array(levels) for name, levels in items.breakdowns.items()},
    }
    for column, shortcut in items.shortcuts.items():
        columns[f"level:{column}"] = _nullable(shortcut.levels)
        if shortcut.values is not None:
            columns[f"value:{column}"] = _nullable(shortcut.values)
    for scorer in part.scorers:
        columns[f"score:{scorer.name}"] = _nullable(scorer.scores)
        if scorer.name in partial:
            columns[f"reason:{scorer.name}"] = text_array(scorer.why_unscored)
        further = scorer.optional_numbers | dict(sorted(scorer.outcomes.items()))
        columns |= {f"{name}:{scorer.name}": _nullable(values) for name, values in further.items()}
    return pa.table({name: column for name, column in columns.items() if column is not None})


def _repeated(text: str, count: int) -> pa.Array:
    return pa.DictionaryArray.from_arrays(np.zeros(count, np.int32), [text])


def _nullable(values: np.ndarray) -> pa.Array:
    return pa.array(values.astype(np.float64, copy=False), from_pandas=bool(np.isnan(values).any()))


def from_table(table: pa.Table, report: Record) -> list[Study]:
    """Return a report's studies, one for each view, from its table of items."""
    views = (report, *report["views"].values())
    return [_study(table, study_description(view["study"], report)) for view in views]


def _study(table: pa.Table, description: Record) -> Study:
    KINDS.named(description["kind"])  # The kind brings its metrics.
    in_view = pc.equal(table["view"], description["view"])
    parts = [
        _part(table.filter(pc.and_(in_view, pc.equal(table["part"], part["name"]))), part, description["scorers"])
        for part in description["parts"]
    ]
    return Study(
        parts,
        AnalysisSettings(**description["protocol"]),
        suite=Suite(**description["suite"]) if description["suite"] else None,
        view=description["view"],
        means={name: Suite(**rule) for name, rule in description["means"].items()},
        findings=description["findings"],
        kind=description["kind"],
    )


def _part(table: pa.Table, part: Record, declarations: list[Record]) -> Part:
    def has(name: str) -> bool:
        return name in table.column_names and table[name].null_count < len(table)

    def numbers(name: str) -> np.ndarray:
        return np.array(table[name].cast(pa.float64()).to_numpy())

    def categories(name: str) -> pd.Categorical:
        return pd.Categorical(table[name].to_pandas())

    def shortcut(column: str, declared: Record) -> Shortcut:
        values = numbers(f"value:{column}") if has(f"value:{column}") else None
        return Shortcut(levels=numbers(f"level:{column}"), values=values, **declared)

    items = Items(
        text_array(table["item_id"]),
        np.array(table["key"].to_numpy()),
        numbers("label"),
        groups=table["groups"].combine_chunks() if has("groups") else None,
        breakdowns={
            name: categories(f"by:{name}").set_categories(levels) for name, levels in part["breakdowns"].items()
        },
        mutations=table["mutations"].combine_chunks() if has("mutations") else None,
        shortcuts={column: shortcut(column, declared) for column, declared in part["shortcuts"].items()},
        **{name: numbers(name) for name in OPTIONAL_NUMBERS if has(name)},
    )
    scorers = []
    for declared in declarations:
        name = declared["name"]
        further: Record = {kind: numbers(f"{kind}:{name}") for kind in SCORER_NUMBERS if has(f"{kind}:{name}")}
        further["outcomes"] = {kind: numbers(f"{kind}:{name}") for kind in declared.get("outcomes", ())}
        reasons = categories(f"reason:{name}") if has(f"reason:{name}") else None
        values = declared | further
        provenance = Provenance(**{each.name: values.pop(each.name) for each in fields(Provenance)})
        scorers.append(Scores(scores=numbers(f"score:{name}"), reasons=reasons, provenance=provenance, **values))
    training = Training(**part["training"]) if part["training"] else None
    draws = SharedDraws(**part["draws"]) if part["draws"] else None
    return Part(part["name"], items, scorers, training=training, draws=draws, sites=part["sites"])
