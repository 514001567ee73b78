"""`score`: prediction files against a task."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from nullrow.analysis.study import DEFAULT_RESAMPLES, Part, Record, Scorer
from nullrow.errors import InputError
from nullrow.files.tables import is_path, split_sheet, stem
from nullrow.report.report import Report
from nullrow.tasks.opening import open_task
from nullrow.tasks.problem import Problem
from nullrow.tasks.spec import Task
from nullrow.verbs.assembly import free_name
from nullrow.verbs.declaring import Declarations
from nullrow.verbs.job import Job, PathLike, paths, several
from nullrow.verbs.predictions import SCORE_HEADERS, Predictions, files_of, read_predictions


def score(
    task: PathLike,
    *predictions: Any,
    sources: PathLike | Sequence[PathLike] = (),
    score: str | Sequence[str] = (),
    id: str | None = None,
    lower_is_better: str | Sequence[str] = (),
    label_scale: bool | None = None,
    decimal: str | None = None,
    by: str | Sequence[str] = (),
    primary: str | None = None,
    capacity: int | None = None,
    plan: PathLike | None = None,
    seed: int = 0,
    resamples: int = DEFAULT_RESAMPLES,
    out: PathLike | None = None,
) -> Report:
    """Score and compare predictions: paths or tables with `item_id` and `score`, or a dict of them by name.

    The options are those of `nullrow score`; `sources` is `--from`.
    """
    job = Job.start(
        "score", plan=plan, out=out, by=by, primary=primary, capacity=capacity, seed=seed, n_resamples=resamples
    )
    given = _named_sources(predictions)
    read = _read_all(given, several(score), id, decimal)
    for file in (file for source in given.values() for file in files_of(source)):
        job.read(file)
    opened = open_task(task, paths(sources))
    read = {free_name(name, opened): each for name, each in read.items()}
    declarations = Declarations(list(read), several(lower_is_better), label_scale, primary)

    def scorers(problem: Problem) -> list[Scorer]:
        bare_ids = len(opened.spec.configs) == 1
        matched = [each.scorer(problem, name, bare_ids=bare_ids) for name, each in read.items()]
        return [declarations.apply(scorer, problem) for scorer in matched]

    study = job.study(opened, scorers)
    return job.finish(opened, study, unknown_ids=unknown_ids(read, opened, study.parts))


def unknown_ids(read: dict[str, Predictions], task: Task, parts: list[Part]) -> list[Record]:
    tested = pa.concat_arrays([part.items.ids for part in parts])
    records = []
    for name, each in read.items():
        n_scored = sum(int(model.scored.sum()) for part in parts for model in part.models if model.name == name)
        records.append(each.unknown(name, task, tested, n_scored))
    return [record for record in records if record]


def _named_sources(predictions: Sequence[Any]) -> dict[str, Any]:
    sources = [each for given in predictions for each in (given if isinstance(given, list | tuple) else [given])]
    if not sources:
        raise InputError("No predictions were given. Name a file with the columns item_id and score.")
    stems = Counter(stem(source) for source in sources if is_path(source))
    pairs: list[tuple[str, Any]] = []
    for source in sources:
        if is_path(source):
            path = split_sheet(source)[0].resolve()
            name = path.name if path.is_dir() else stem(source)
            pairs.append((name if stems[stem(source)] == 1 else Path(source).as_posix(), source))
        elif isinstance(source, Mapping) and not {*SCORE_HEADERS, "item_id", "id"} & set(source):
            pairs += [(str(name), table) for name, table in source.items()]
        else:
            pairs.append(("model" if len(sources) == 1 else f"model_{len(pairs) + 1}", source))
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise InputError(f"{name} is given {count} times. Name each set of predictions once.")
    return dict(pairs)


def _read_all(
    given: dict[str, Any], columns: Sequence[str], id: str | None, decimal: str | None
) -> dict[str, Predictions]:
    """A scorer takes its column's name where one was chosen and only one source has it, else its source's."""
    found = {name: read_predictions(source, columns, decimal=decimal, id_column=id) for name, source in given.items()}
    uses = Counter(each.column for file in found.values() for each in file)
    for column in columns:
        if not uses[column]:
            next(iter(found.values()))[0].table.require(column)
    named: dict[str, Predictions] = {}
    for source, file in found.items():
        for each in file:
            name = source if len(file) == 1 else f"{source}:{each.column}"
            if each.column and uses[each.column] == 1 and each.column not in {*found, *SCORE_HEADERS} - {source}:
                name = each.column
            named[name] = each
    return named
