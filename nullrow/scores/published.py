"""This module reads the scores that a task's authors published, so that a report can compare a model with them.

The files may lie in any of these places:

| Open | Under a non-commercial licence |
|---|---|
| `CONFIG/scores.parquet` | `scores_nc/CONFIG/scores_noncommercial.parquet` |
| `scores/CONFIG.parquet` | `scores_nc/CONFIG.parquet` |
| `scores/CONFIG/MODEL.parquet` | `scores_nc/CONFIG/MODEL.parquet` |

A file has a column for each model, or a column `score`. Beside `score`, a column `model` may name each row's model.
"""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import partial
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

_OPEN_FOLDER = "scores"
_NON_COMMERCIAL_FOLDER = "scores_nc"
_STEMS_FOR_ALL_MODELS = ("scores", "scores_noncommercial")
_MODEL_HEADERS = ("model", "scorer", "method", "name")
_ID_HEADERS = ("item_id", "id", "mutant")


class _PublishedColumn(NamedTuple):
    """Says where one model's published scores for one config are."""

    name: str
    """The model's name."""
    config: str
    path: Path
    column: str
    """The column that holds the scores."""
    licence: str
    model_column: str | None = None
    """The column that names each row's model, in a file with a row for each model and item."""

    def table(self) -> Table:
        """Read only this model's ids and scores, as a file can hold many models."""
        headers = _read_schema(self.path).names
        id_column = next((name for name in _ID_HEADERS if name in headers), None)
        if id_column is None:
            raise InputError(f"{self.path} has no column item_id, only {listing(headers, 20)}. Check the download.")
        row_filter = None if self.model_column is None else pc.field(self.model_column) == self.name
        data = pq.read_table(self.path, columns=[id_column, self.column], filters=row_filter, partitioning=None)
        return Table(str(self.path), Grid(data.rename_columns(["item_id", "score"]), lambda row: f"row {row + 1}"))


def published_sources(
    task: Task, wanted: Sequence[str], places: Sequence[Path], *, non_commercial: bool
) -> list[ScoreColumn]:
    """Return the published scores of the models in `wanted`, which holds names, patterns, or the word `all`.

    The files are looked for in `places`, which `--from` gives. Without any, they are downloaded.
    """
    found = _find_models(task, wanted, places, non_commercial=non_commercial)
    check_limits(n_scorers=len(found))
    return [_read_model(name, by_config, task) for name, by_config in found.items()]


def _read_model(name: str, by_config: list[_PublishedColumn], task: Task) -> ScoreColumn:
    """Read one model's scores on all the configs that it has."""
    published_spec = task.spec.published_scores
    assert published_spec is not None
    is_suite = len(task.spec.configs) > 1
    files = [columns_of(each.table(), ReadOptions(), each.config if is_suite else None) for each in by_config]
    [column] = files[0] if len(files) == 1 else joined(by_config[0].path, files)
    # If the configs have different licences, the non-commercial one holds for the whole.
    licences = [each.licence for each in by_config]
    licence = published_spec.restricted_licence if published_spec.restricted_licence in licences else licences[0]
    column.name = name
    column.description = f"as published with the task ({licence})"
    column.provenance = Provenance("published", published_spec.repo, licence, task.spec.citation)
    column.files = [each.path for each in by_config]
    return column


def _find_models(
    task: Task, wanted: Sequence[str], places: Sequence[Path], *, non_commercial: bool
) -> dict[str, list[_PublishedColumn]]:
    """Return where each wanted model's scores are, with an entry for each config that it has."""
    if not wanted:
        if non_commercial:
            raise InputError("--non-commercial has an effect only with --published. Add --published all.")
        return {}
    published_spec = task.spec.published_scores
    if published_spec is None:
        raise InputError(f"No scores are published with {task.spec.name}. Drop --published.")
    configs = list(task.spec.configs)
    if not places:
        places = [_download(published_spec.repo, configs, non_commercial=non_commercial)]
    available = []
    for config in configs:
        for path, licence in _score_files(places, config, published_spec, non_commercial=non_commercial):
            available += _models_in(path, config, licence, task)
    hint = "" if non_commercial else " Those under a non-commercial licence need --non-commercial."
    if not available:
        raise InputError(
            f"{listing(places)} holds neither {configs[0]}/scores.parquet nor {_OPEN_FOLDER}/{configs[0]}. Download "
            f"the published scores of {published_spec.repo} too.{hint}"
        )
    return _choose_models(available, wanted, hint)


def _download(repo: str, configs: list[str], *, non_commercial: bool) -> Path:
    """Download the published scores of these configs, and return their folder."""
    folders = [_OPEN_FOLDER, _NON_COMMERCIAL_FOLDER] if non_commercial else [_OPEN_FOLDER]
    patterns = [f"{config}/scores.parquet" for config in configs]
    for folder in folders:
        for config in configs:
            patterns += [f"{folder}/{config}.parquet", f"{folder}/{config}/*"]
    return hub_files(repo, patterns)


def _choose_models(
    available: list[_PublishedColumn], wanted: Sequence[str], hint: str
) -> dict[str, list[_PublishedColumn]]:
    """Return the columns that match `wanted`, by model. `hint` ends the error for a name that matches none."""
    chosen: dict[str, dict[str, _PublishedColumn]] = {}
    for pattern in wanted:
        matches = [each for each in available if pattern in ("all", each.name) or fnmatchcase(each.name, pattern)]
        if not matches:
            names = [each.name for each in available]
            raise InputError(f"No published scores are named {pattern!r}. {suggest(pattern, names)}{hint}")
        for match in matches:
            by_config = chosen.setdefault(match.name, {})
            first = by_config.setdefault(match.config, match)
            if first != match:
                raise InputError(f"{match.path} and {first.path} both hold {match.name}. Narrow --from to one.")
    return {name: list(by_config.values()) for name, by_config in chosen.items()}


def _score_files(
    places: Sequence[Path], config: str, published_spec: PublishedSpec, *, non_commercial: bool
) -> Iterator[tuple[Path, str]]:
    """Yield each file of one config's scores, with its licence."""
    for place in places:
        for path in files_under(place):
            if path.suffix != ".parquet":
                continue
            if _lies_in(path, _NON_COMMERCIAL_FOLDER, config):
                if non_commercial:
                    yield path, published_spec.restricted_licence
            elif _lies_in(path, _OPEN_FOLDER, config) or path.absolute().match(f"{config}/scores.parquet"):
                yield path, published_spec.licence


def _lies_in(path: Path, folder: str, config: str) -> bool:
    """Return whether a path ends in `FOLDER/CONFIG.parquet` or in `FOLDER/CONFIG/*.parquet`."""
    absolute = path.absolute()
    return absolute.match(f"{folder}/{config}.parquet") or absolute.match(f"{folder}/{config}/*.parquet")


def _read_schema(path: Path) -> pa.Schema:
    try:
        return pq.read_schema(path)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read ({first_line(error)}). Get a fresh copy.") from error


def _models_in(path: Path, config: str, licence: str, task: Task) -> list[_PublishedColumn]:
    """Return an entry for each model that has scores in a file."""
    in_this_file = partial(_PublishedColumn, config=config, path=path, licence=licence)
    schema = _read_schema(path)
    model_column = next((name for name in _MODEL_HEADERS if name in schema.names), None)
    if "score" in schema.names and model_column:
        names = pq.ParquetFile(path).read([model_column])[0].cast(pa.string()).unique().drop_null().sort()
        return [in_this_file(name, column="score", model_column=model_column) for name in names.to_pylist()]
    if "score" in schema.names:
        return [in_this_file(path.stem, column="score")]
    # A file may repeat the items' own columns, such as the label or the fold.
    not_scores = {*task.load(config).column_names, *_ID_HEADERS}
    numeric = [field.name for field in schema if pa.types.is_floating(field.type) or pa.types.is_integer(field.type)]
    columns = [name for name in numeric if name not in not_scores and not name.startswith(("label_", "__index"))]
    if not columns:
        raise InputError(f"{path} has no column of scores among {listing(schema.names, 20)}. Check the download.")
    # If the file is named after one model, its columns are named MODEL:COLUMN.
    holds_all_models = path.stem in (*_STEMS_FOR_ALL_MODELS, config.rpartition("/")[2])
    prefix = "" if holds_all_models else f"{path.stem}:"
    return [in_this_file(prefix + column, column=column) for column in columns]


def mark_name_clashes(published: Sequence[ScoreSource], own: Sequence[ScoreSource]) -> None:
    """Add " (published)" to the name of each published scorer that has the same name as one of the user's."""
    check_limits(n_scorers=len(published) + len(own))
    taken = {source.name for source in own}
    for source in published:
        if source.name in taken:
            source.name += " (published)"
