"""Per-item scores that a task's authors published, for comparison rows.

A repo keeps them in `scores/`, and those under a non-commercial licence in `scores_nc/`: as
`CONFIG/MODEL.parquet` with a column `score`, or as `CONFIG.parquet` with a column for each model.
"""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from nullrow.errors import InputError, first_line, listing, suggest
from nullrow.tasks.sources import files_under, hub_files
from nullrow.tasks.spec import Task

OPEN, NON_COMMERCIAL = "scores", "scores_nc"


class Published(NamedTuple):
    name: str
    path: Path
    column: str
    licence: str


def published_scores(
    task: Task, wanted: Sequence[str], places: Sequence[Path], *, non_commercial: bool
) -> list[Published]:
    """`wanted` holds names or patterns; `all` stands for every one."""
    if not wanted:
        if non_commercial:
            raise InputError("--non-commercial widens --published. Add --published all.")
        return []
    about, config = task.spec.published_scores, next(iter(task.spec.configs))
    if about is None:
        raise InputError(f"No scores are published with {task.spec.name}. Drop --published.")
    folders = {OPEN: about.licence} | ({NON_COMMERCIAL: about.restricted_licence} if non_commercial else {})
    found = list(_find(places, config, folders))
    if not found and not places:
        found = list(_find([hub_files(about.repo, [f"{folder}/{config}*" for folder in folders])], config, folders))
    hint = "" if non_commercial else " Those under a non-commercial licence need --non-commercial."
    if not found:
        raise InputError(f"{listing(places) or about.repo} holds no {OPEN}/{config}. Download that folder too.{hint}")
    chosen: dict[str, Published] = {}
    for pattern in wanted:
        fitting = [each for each in found if pattern == "all" or fnmatchcase(each.name, pattern)]
        if not fitting:
            raise InputError(
                f"No published scores are named {pattern!r}. {suggest(pattern, [each.name for each in found])}{hint}"
            )
        for each in fitting:
            if chosen.setdefault(each.name, each) != each:
                raise InputError(
                    f"{each.path} and {chosen[each.name].path} both hold {each.name}. Narrow --from to one."
                )
    return list(chosen.values())


def _find(places: Sequence[Path], config: str, folders: dict[str, str]) -> Iterator[Published]:
    for path in (path for place in places for path in files_under(place) if path.suffix == ".parquet"):
        folder = (
            path.parent.name if path.stem == config else path.parent.parent.name if path.parent.name == config else ""
        )
        if folder in folders:
            try:
                schema = pq.read_schema(path)
            except (pa.ArrowException, OSError) as error:
                raise InputError(f"{path} cannot be read ({first_line(error)}). Get a fresh copy.") from error
            columns = (
                ["score"]
                if "score" in schema.names
                else [each.name for each in schema if pa.types.is_floating(each.type)]
            )
            for column in columns:
                name = path.stem if column == "score" else column if path.stem == config else f"{path.stem}:{column}"
                yield Published(name, path, column, folders[folder])
