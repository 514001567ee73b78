"""The predictions of a run, named and ready to be matched: the user's, and those published with the task."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from nullrow.api.evaluation import Evaluation, paths, several
from nullrow.core.study import Part, Record, Scores
from nullrow.errors import InputError
from nullrow.io.cells import flags
from nullrow.io.tables import is_path, split_sheet, stem
from nullrow.kinds.pairs.embeddings import GeneVectors, is_embeddings
from nullrow.kinds.ranking import free_name
from nullrow.limits import check_limits
from nullrow.scores.published import published_scores
from nullrow.scores.tables import SCORE_HEADERS, ScoreColumn, files_of, read_predictions, read_published
from nullrow.tasks.spec import Task
from nullrow.tasks.task_input import TaskInput


@dataclass
class ScoreFiles:
    task: Task
    named: dict[str, ScoreColumn | GeneVectors]
    own: list[str]
    """The names of the user's."""

    @classmethod
    def read(
        cls,
        evaluation: Evaluation,
        task: Task,
        predictions: Sequence[Any],
        *,
        columns: Sequence[str] = (),
        id: str | None = None,
        decimal: str | None = None,
        standardise: bool = False,
        published: str | Sequence[str] = (),
        non_commercial: bool = False,
        sources: Any = (),
    ) -> Self:
        given = _named_sources(predictions)
        check_limits(n_scorers=len(given))
        vectors = {
            name: GeneVectors(Path(source), standardise) for name, source in given.items() if is_embeddings(source)
        }
        if standardise and not vectors:
            raise InputError("--standardise acts on embeddings. Give an .npz file, or drop it.")
        tables = _read_all(
            {name: source for name, source in given.items() if name not in vectors}, columns, id, decimal
        )
        named: dict[str, ScoreColumn | GeneVectors] = {
            free_name(name, task): each for name, each in (tables | vectors).items()
        }
        own, files = list(named), [file for source in given.values() for file in files_of(source)]
        theirs = published_scores(task, several(published), paths(sources), non_commercial=non_commercial)
        check_limits(n_scorers=len(named) + len(theirs))
        for name, by_config in theirs.items():
            named[free_name(f"{name} (published)" if name in named else name, task)] = read_published(by_config, task)
            files += [each.path for each in by_config]
        evaluation.notes += dict.fromkeys(
            note for each in named.values() if isinstance(each, ScoreColumn) for note in each.notes
        )
        if theirs and task.spec.kind == "pairs":
            evaluation.notes.append(
                "Published scores are compared over all folds at once. Any that are out-of-fold predictions can differ "
                "a little from their published figures, which compare within folds."
            )
        for file in dict.fromkeys(files):
            evaluation.read(file)
        return cls(task, named, own)

    def scorers(self, task_input: TaskInput) -> list[Scores]:
        return [each.scorer(task_input, name) for name, each in self.named.items()]

    def unknown_ids(self, parts: list[Part]) -> list[Record]:
        tables = {name: each for name, each in self.named.items() if isinstance(each, ScoreColumn)}
        return unknown_ids(tables, self.task, parts)


def unknown_ids(read: dict[str, ScoreColumn], task: Task, parts: list[Part]) -> list[Record]:
    tested = pa.concat_arrays([part.items.ids for part in parts])
    # `--where` can leave out a whole config of several. Its ids are the task's all the same.
    left_out = task.spec.configs.keys() - {part.name for part in parts} if len(task.spec.configs) > 1 else ()
    records = []
    for name, each in read.items():
        for config in left_out:
            each.matched |= flags(pc.starts_with(each.ids, f"{config}/"))
        n_scored = sum(
            int(model.scored.sum()) for part in parts for model in part.models_and_combinations if model.name == name
        )
        records.append(each.unknown(name, task, tested, n_scored))
    return [record for record in records if record]


def _named_sources(predictions: Sequence[Any]) -> dict[str, Any]:
    sources = [each for given in predictions for each in (given if isinstance(given, list | tuple) else [given])]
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
) -> dict[str, ScoreColumn]:
    """A scorer takes its column's name where one was chosen and only one source has it, else its source's."""
    found = {name: read_predictions(source, columns, decimal=decimal, id_column=id) for name, source in given.items()}
    uses = Counter(each.column for file in found.values() for each in file)
    for column in columns:
        if found and not uses[column]:
            next(iter(found.values()))[0].table.require(column)
    named: dict[str, ScoreColumn] = {}
    for source, file in found.items():
        for each in file:
            name = source if len(file) == 1 else f"{source}:{each.column}"
            if each.column and uses[each.column] == 1 and each.column not in {*found, *SCORE_HEADERS} - {source}:
                name = each.column
            named[name] = each
    return named
