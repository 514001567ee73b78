"""Per-item scores that a task's authors published, for comparison rows.

| Open | Under a non-commercial licence |
|---|---|
| `CONFIG/scores.parquet` | `scores_nc/CONFIG/scores_noncommercial.parquet` |
| `scores/CONFIG.parquet` | `scores_nc/CONFIG.parquet` |
| `scores/CONFIG/MODEL.parquet` | `scores_nc/CONFIG/MODEL.parquet` |

A file has a column for each model, or a column `score`. Beside `score`, a column `model` may name each row's model.
"""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nullrow.core.scores import Provenance
from nullrow.errors import InputError, first_line, listing, suggest
from nullrow.io.grids import Grid
from nullrow.io.tables import Table
from nullrow.limits import check_limits
from nullrow.scores.columns import ScoreColumn
from nullrow.scores.formats import ReadOptions
from nullrow.scores.source import ScoreSource
from nullrow.scores.tables import columns_of, joined
from nullrow.tasks.sources import files_under, hub_files
from nullrow.tasks.spec import PublishedSpec, Task

OPEN, NON_COMMERCIAL = "scores", "scores_nc"
_OF_ALL_MODELS = ("scores", "scores_noncommercial")
_MODEL_HEADERS = ("model", "scorer", "method", "name")
_ID_HEADERS = ("item_id", "id", "mutant")


class Published(NamedTuple):
    """One model's scores on one config."""

    name: str
    config: str
    path: Path
    column: str
    licence: str
    model_column: str | None = None
    """In a file with a row for each model and item."""

    def table(self) -> Table:
        """Its ids and scores alone, as a file can hold many models."""
        ids = [name for name in _ID_HEADERS if name in _schema(self.path).names]
        if not ids:
            raise InputError(f"{self.path} has no column item_id, only {listing(_schema(self.path).names, 20)}.")
        rows = None if self.model_column is None else pc.field(self.model_column) == self.name
        data = pq.read_table(self.path, columns=[ids[0], self.column], filters=rows, partitioning=None)
        return Table(str(self.path), Grid(data.rename_columns(["item_id", "score"]), lambda row: f"row {row + 1}"))


def published_sources(
    task: Task, wanted: Sequence[str], places: Sequence[Path], *, non_commercial: bool
) -> list[ScoreColumn]:
    """Return the published scorers that `wanted` names. It holds names, patterns, or the word `all`."""
    found = _find(task, wanted, places, non_commercial=non_commercial)
    check_limits(n_scorers=len(found))
    return [_read(name, by_config, task) for name, by_config in found.items()]


def _read(name: str, by_config: list[Published], task: Task) -> ScoreColumn:
    """Read one model's scores on all the configs that it has."""
    about, is_suite = task.spec.published_scores, len(task.spec.configs) > 1
    assert about is not None
    files = [columns_of(each.table(), ReadOptions(), each.config if is_suite else None) for each in by_config]
    [column] = files[0] if len(files) == 1 else joined(by_config[0].path, files)
    # If the configs differ in their terms, the non-commercial ones hold for the whole.
    licences = [each.licence for each in by_config]
    licence = about.restricted_licence if about.restricted_licence in licences else licences[0]
    column.name = name
    column.description = f"as published with the task ({licence})"
    column.provenance = Provenance("published", about.repo, licence, task.spec.citation)
    column.files = [each.path for each in by_config]
    return column


def _find(
    task: Task, wanted: Sequence[str], places: Sequence[Path], *, non_commercial: bool
) -> dict[str, list[Published]]:
    """Return where each wanted model's scores are, with an entry for each config that it has."""
    if not wanted:
        if non_commercial:
            raise InputError("--non-commercial widens --published. Add --published all.")
        return {}
    about, configs = task.spec.published_scores, list(task.spec.configs)
    if about is None:
        raise InputError(f"No scores are published with {task.spec.name}. Drop --published.")
    if not places:
        folders = [OPEN, NON_COMMERCIAL] if non_commercial else [OPEN]
        patterns = [f"{config}/scores.parquet" for config in configs]
        patterns += [
            f"{folder}/{config}{end}" for folder in folders for config in configs for end in (".parquet", "/*")
        ]
        places = [hub_files(about.repo, patterns)]
    found = [
        each
        for config in configs
        for path, licence in _files(places, config, about, non_commercial=non_commercial)
        for each in _models_in(path, config, licence, task)
    ]
    hint = "" if non_commercial else " Those under a non-commercial licence need --non-commercial."
    if not found:
        raise InputError(
            f"{listing(places)} holds neither {configs[0]}/scores.parquet nor {OPEN}/{configs[0]}. Download the "
            f"published scores of {about.repo} too.{hint}"
        )
    chosen: dict[str, dict[str, Published]] = {}
    for pattern in wanted:
        fitting = [each for each in found if pattern in ("all", each.name) or fnmatchcase(each.name, pattern)]
        if not fitting:
            raise InputError(
                f"No published scores are named {pattern!r}. {suggest(pattern, [each.name for each in found])}{hint}"
            )
        for each in fitting:
            if (known := chosen.setdefault(each.name, {}).setdefault(each.config, each)) != each:
                raise InputError(f"{each.path} and {known.path} both hold {each.name}. Narrow --from to one.")
    return {name: list(by_config.values()) for name, by_config in chosen.items()}


def _files(
    places: Sequence[Path], config: str, about: PublishedSpec, *, non_commercial: bool
) -> Iterator[tuple[Path, str]]:
    """The files of one config's scores, each with its licence."""
    for path in (path for place in places for path in files_under(place) if path.suffix == ".parquet"):
        if _lies_in(path, NON_COMMERCIAL, config):
            if non_commercial:
                yield path, about.restricted_licence
        elif _lies_in(path, OPEN, config) or path.absolute().match(f"{config}/scores.parquet"):
            yield path, about.licence


def _lies_in(path: Path, folder: str, config: str) -> bool:
    return any(path.absolute().match(f"{folder}/{config}{end}") for end in (".parquet", "/*.parquet"))


def _schema(path: Path) -> pa.Schema:
    try:
        return pq.read_schema(path)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read ({first_line(error)}). Get a fresh copy.") from error


def _models_in(path: Path, config: str, licence: str, task: Task) -> list[Published]:
    schema = _schema(path)
    model_column = next((name for name in _MODEL_HEADERS if name in schema.names), None)
    if "score" in schema.names and model_column:
        names = pq.ParquetFile(path).read([model_column])[0].cast(pa.string()).unique().drop_null().sort()
        return [Published(name, config, path, "score", licence, model_column) for name in names.to_pylist()]
    if "score" in schema.names:
        return [Published(path.stem, config, path, "score", licence)]
    # A file may repeat the items' own columns, such as the label or the fold.
    others = {*task.load(config).column_names, *_ID_HEADERS}
    numbers = [each.name for each in schema if pa.types.is_floating(each.type) or pa.types.is_integer(each.type)]
    columns = [name for name in numbers if name not in others and not name.startswith(("label_", "__index"))]
    if not columns:
        raise InputError(f"{path} has no column of scores among {listing(schema.names, 20)}. Check the download.")
    prefix = "" if path.stem in (*_OF_ALL_MODELS, config.rpartition("/")[2]) else f"{path.stem}:"
    return [Published(prefix + column, config, path, column, licence) for column in columns]


def name_apart(published: Sequence[ScoreSource], own: Sequence[ScoreSource]) -> None:
    """Mark each published scorer that has the name of one of the user's."""
    check_limits(n_scorers=len(published) + len(own))
    taken = {source.name for source in own}
    for source in published:
        if source.name in taken:
            source.name += " (published)"
