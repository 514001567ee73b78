"""This module stores studies as one table of items and a description of each study, and reads them back.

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

_ROWS_PER_TABLE = 1 << 20
# These fields of `Scores` have a value for each item, so they are stored in the table and not in the description.
_PER_ITEM_FIELDS = ("scores", "reasons", "outcomes", *SCORER_NUMBERS)


def describe(study: Study) -> Record:
    """Return a record of everything in a study except the values of its items."""
    return {
        "kind": study.kind,
        "view": study.view,
        "protocol": asdict(study.settings),
        "suite": asdict(study.suite) if study.suite else None,
        "means": {name: asdict(rule) for name, rule in study.means.items()},
        "findings": study.findings,
        "scorers": [_describe_scorer(scorer) for scorer in study.scorers],
        "parts": [_describe_part(part) for part in study.parts],
    }


def _describe_scorer(scorer: Scores) -> Record:
    """Return a record of a scorer without its numbers. The fields of its provenance stand beside the others."""
    names = [field.name for field in fields(scorer) if field.name not in _PER_ITEM_FIELDS]
    description = {name: getattr(scorer, name) for name in names}
    description |= asdict(description.pop("provenance"))
    if scorer.outcomes:
        description["outcomes"] = sorted(scorer.outcomes)
    return description


def _describe_part(part: Part) -> Record:
    return {
        "name": part.name,
        "training": asdict(part.training) if part.training else None,
        "draws": asdict(part.draws) if part.draws else None,
        "breakdowns": {name: list(levels.categories) for name, levels in part.items.breakdowns.items()},
        "shortcuts": {
            column: {"title": shortcut.title, "is_required": shortcut.is_required}
            for column, shortcut in part.items.shortcuts.items()
        },
        "sites": part.sites,
    }


def to_tables(studies: Sequence[Study]) -> Iterator[pa.Table]:
    """Yield the table of items in pieces with one schema, so that no copy of all the items is ever in memory."""
    views_and_parts = [(study.view, part) for study in studies for part in study.parts]
    incomplete_scorers = {
        scorer.name for _, part in views_and_parts for scorer in part.scorers if not scorer.scored.all()
    }
    # Parts can differ in their columns, so the common schema is taken from the first row of each.
    first_rows = [_part_table(view, part.take(np.arange(1)), incomplete_scorers) for view, part in views_and_parts]
    schema = pa.unify_schemas([table.schema for table in first_rows], promote_options="permissive")
    for view, part in views_and_parts:
        n_items = len(part.items)
        for rows in np.split(np.arange(n_items), range(_ROWS_PER_TABLE, n_items, _ROWS_PER_TABLE)):
            piece = part if len(rows) == n_items else part.take(rows)
            yield _with_schema(_part_table(view, piece, incomplete_scorers), schema)


def _with_schema(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Return the table with the schema's columns and types. The columns that it lacks are filled with nulls."""
    columns = [table[name] if name in table.column_names else pa.nulls(len(table)) for name in schema.names]
    return pa.table(columns, schema.names).cast(schema)


def _part_table(view: str, part: Part, incomplete_scorers: set[str]) -> pa.Table:
    """Return one part's items and scores. Only the scorers that left some item unscored get a column of reasons."""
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
        if scorer.name in incomplete_scorers:
            columns[f"reason:{scorer.name}"] = text_array(scorer.why_unscored)
        further = scorer.optional_numbers | dict(sorted(scorer.outcomes.items()))
        columns |= {f"{name}:{scorer.name}": _nullable(values) for name, values in further.items()}
    return pa.table({name: column for name, column in columns.items() if column is not None})


def _repeated(text: str, count: int) -> pa.Array:
    """Return a column that has the same text in every row, and stores it only once."""
    return pa.DictionaryArray.from_arrays(np.zeros(count, np.int32), [text])


def _nullable(values: np.ndarray) -> pa.Array:
    """Return a column of float64 with null in place of NaN."""
    return pa.array(values.astype(np.float64, copy=False), from_pandas=bool(np.isnan(values).any()))


def from_table(table: pa.Table, report: Record) -> list[Study]:
    """Return a report's studies, one for each view, from its table of items."""
    views = (report, *report["views"].values())
    return [_read_study(table, study_description(view["study"], report)) for view in views]


def _read_study(table: pa.Table, description: Record) -> Study:
    KINDS.named(description["kind"])  # Loading the kind registers its metrics.
    in_view = pc.equal(table["view"], description["view"])
    parts = []
    for part in description["parts"]:
        rows = table.filter(pc.and_(in_view, pc.equal(table["part"], part["name"])))
        parts.append(_read_part(rows, part, description["scorers"]))
    return Study(
        parts,
        AnalysisSettings(**description["protocol"]),
        suite=Suite(**description["suite"]) if description["suite"] else None,
        view=description["view"],
        means={name: Suite(**rule) for name, rule in description["means"].items()},
        findings=description["findings"],
        kind=description["kind"],
    )


def _read_part(table: pa.Table, description: Record, scorer_descriptions: list[Record]) -> Part:
    return Part(
        description["name"],
        _read_items(table, description),
        [_read_scorer(table, scorer) for scorer in scorer_descriptions],
        training=Training(**description["training"]) if description["training"] else None,
        draws=SharedDraws(**description["draws"]) if description["draws"] else None,
        sites=description["sites"],
    )


def _read_items(table: pa.Table, part_description: Record) -> Items:
    breakdowns = {
        name: _categories(table, f"by:{name}").set_categories(levels)
        for name, levels in part_description["breakdowns"].items()
    }
    shortcuts = {}
    for column, description in part_description["shortcuts"].items():
        values = _numbers(table, f"value:{column}") if _has_values(table, f"value:{column}") else None
        shortcuts[column] = Shortcut(levels=_numbers(table, f"level:{column}"), values=values, **description)
    return Items(
        ids=text_array(table["item_id"]),
        keys=np.array(table["key"].to_numpy()),
        label=_numbers(table, "label"),
        groups=table["groups"].combine_chunks() if _has_values(table, "groups") else None,
        breakdowns=breakdowns,
        mutations=table["mutations"].combine_chunks() if _has_values(table, "mutations") else None,
        shortcuts=shortcuts,
        **{name: _numbers(table, name) for name in OPTIONAL_NUMBERS if _has_values(table, name)},
    )


def _read_scorer(table: pa.Table, description: Record) -> Scores:
    name = description["name"]
    arguments = dict(description)
    for field_name in SCORER_NUMBERS:
        if _has_values(table, f"{field_name}:{name}"):
            arguments[field_name] = _numbers(table, f"{field_name}:{name}")
    outcomes = description.get("outcomes", ())
    arguments["outcomes"] = {outcome: _numbers(table, f"{outcome}:{name}") for outcome in outcomes}
    reasons = _categories(table, f"reason:{name}") if _has_values(table, f"reason:{name}") else None
    provenance = Provenance(**{field.name: arguments.pop(field.name) for field in fields(Provenance)})
    return Scores(scores=_numbers(table, f"score:{name}"), reasons=reasons, provenance=provenance, **arguments)


def _has_values(table: pa.Table, column: str) -> bool:
    """Return whether the table has this column, and not only nulls in it."""
    return column in table.column_names and table[column].null_count < len(table)


def _numbers(table: pa.Table, column: str) -> np.ndarray:
    return np.array(table[column].cast(pa.float64()).to_numpy())


def _categories(table: pa.Table, column: str) -> pd.Categorical:
    return pd.Categorical(table[column].to_pandas())
