"""`pick`: choose exactly K items to test."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nullrow.analysis.picking import choose
from nullrow.api.arguments import PathLike
from nullrow.api.models import ModelRequest, load_models, requested_models
from nullrow.api.tasks import LoadedTask, opened_task
from nullrow.bio import letters
from nullrow.bio.letters import Molecule
from nullrow.bio.variants import Substitutions, all_single_mutants
from nullrow.core.arguments import checks_arguments
from nullrow.core.items import Items, text_array
from nullrow.core.scores import Scores
from nullrow.core.settings import DEFAULT_CAPACITY, check_options
from nullrow.core.study import Part, Record
from nullrow.errors import InputError, counted
from nullrow.io.tables import ROW_NAMES, Table, is_path, read_table, stem
from nullrow.kinds.base import kind_of
from nullrow.models.checkpoint import ModelOptions
from nullrow.paths import user_path
from nullrow.report import receipt
from nullrow.report.picks import Picks, check_picks_place, output_files
from nullrow.scores.columns import ScoreColumn
from nullrow.scores.formats import ReadOptions
from nullrow.scores.tables import files_of, read_scores
from nullrow.stats.hashing import text_keys
from nullrow.tasks.items import labelled_items
from nullrow.tasks.labels import LabelRule, Labels, read_labels
from nullrow.tasks.spec import Task
from nullrow.tasks.task_input import TaskInput, load_config
from nullrow.tasks.user_tables import ID_HEADERS, UserRows


@dataclass
class _Candidates:
    """The items to choose among, with their scores."""

    items: Items
    scorer: Scores
    notes: list[str] = field(default_factory=list)
    models: list[Record] = field(default_factory=list)


@dataclass(frozen=True)
class _Labelling:
    """Which column holds labels, if any does, and which of them are positive."""

    column: str | None
    positive: LabelRule | None
    negative: LabelRule | None

    def read(self, table: Table) -> Labels:
        if self.column is None:
            return Labels(np.full(len(table), np.nan), None, [])
        return read_labels(table, self.column, self.positive, self.negative)


@checks_arguments
def pick(
    table: Any = None,
    *,
    capacity: int = DEFAULT_CAPACITY,
    score: str | None = None,
    id: str | None = None,
    label: str | None = None,
    positive: LabelRule | None = None,
    negative: LabelRule | None = None,
    lower_is_better: bool = False,
    decimal: str | None = None,
    task: PathLike | LoadedTask | None = None,
    sources: PathLike | Sequence[PathLike] = (),
    model: Any = None,
    wild_type: PathLike | None = None,
    molecule: Molecule | None = None,
    seed: int = 0,
    out: PathLike | None = None,
    strategy: str = "auto",
    device: str = "auto",
    dtype: str = "float32",
    batch_size: int | None = None,
    window: int | None = None,
    revision: str | None = None,
    trust_remote_code: bool = False,
) -> Picks:
    """Choose exactly K items to test, by a table's scores or by a model's scores for variants of a wild type.

    Parameters
    ----------
    table : path, data frame or dict of columns, optional
        Ids and their scores. With `model`, it lists the mutants to choose among.
    capacity : int, default 100
        How many items to pick.
    score : str, optional
        The column of scores, if it is not `score`.
    id : str, optional
        The column of ids. By default `item_id`, `id` or `mutant`.
    label : str, optional
        A column of measured values. The result then says how many picks are hits, against chance.
    positive : str or list of str, optional
        Which labels are positive: classes like "A,B", or a threshold like ">=0.8".
    negative : str or list of str, optional
        Which are negative, if not all others. The rest are then unlabelled.
    lower_is_better : bool, default False
        Whether to pick the lowest scores.
    decimal : {".", ","}, optional
        The decimal mark, where a file leaves it unclear.
    task : str, path or LoadedTask, optional
        Choose among this task's test items, and use its labels.
    sources : path or list of paths, optional
        Folders that hold the task's source files, in place of downloads. On the command line this is `--from`.
    model : str, path or object, optional
        A model as for `run`. It scores every single substitution of `wild_type`, or the mutants in `table`.
    wild_type : str or path, optional
        The wild type, as a FASTA file or in capital letters.
    molecule : {"protein", "dna", "rna"}, optional
        By default it is read from the letters.
    seed : int, default 0
        Decides among items that tie at the cut.
    out : path, optional
        A `.csv` or `.tsv` file, or a folder, to save the picks in.
    strategy : str, default "auto"
        How a model's outputs become scores: "masked", "causal", "probe" or "cosine". "auto" follows the task and model.
    device : str, default "auto"
        Such as "cpu", "cuda:1" or "mps". "auto" takes a GPU if there is one.
    dtype : {"float32", "bfloat16", "float16", "float64"}, default "float32"
        The precision of the model's weights.
    batch_size : int, optional
        How many sequences go in one batch. It is halved when memory runs out.
    window : int, optional
        The most tokens in one pass; usually 1,024.
    revision : str, optional
        A branch, tag or commit of the model's repo.
    trust_remote_code : bool, default False
        Whether to run the code that the model's repo ships.

    Returns
    -------
    Picks
        The chosen items in order, with the ties at the cut and the candidates that have no score.

    Examples
    --------
    >>> import nullrow
    >>> nullrow.pick({"id": ["a", "b", "c"], "score": [0.2, None, 0.9]}, capacity=2).ids
    ['c', 'a']
    """
    check_options(capacity=capacity, seed=seed)
    model_options = ModelOptions(
        strategy=strategy,
        device=device,
        dtype=dtype,
        batch_size=batch_size,
        window=window,
        revision=revision,
        trust_remote_code=trust_remote_code,
    )
    requests = requested_models(model, model_options)
    labelling = _Labelling(label, positive, negative)
    if model is None and (table is None or wild_type is not None):
        raise InputError("Give a score file, or --model with --wild-type or --task.")
    if model is not None and (wild_type is None) == (task is None):
        raise InputError("A model needs candidates to score. Give either --wild-type or --task.")
    if model is not None and (score or (task is not None and table is not None)):
        raise InputError("Both a model and scores were given. Drop one.")
    if model is not None and len(requests) != 1:
        raise InputError(f"Picks come from one model, and {len(requests)} were given. Name one.")
    if label and (table is None or task is not None):
        raise InputError("--label names a column of the table, and a task has its own labels. Give one source of them.")
    if (positive or negative) and not label:
        raise InputError("--positive says which labels are hits. Name their column with --label.")
    files = files_of(table)
    if out is not None:
        _check_out(user_path(out), files)

    if wild_type is not None:
        variants = _variants(table, wild_type, molecule=molecule, id=id, labelling=labelling, decimal=decimal)
        candidates = _by_model(variants, requests, model_options, seed)
    elif task is not None and model is not None:
        candidates = _by_model(opened_task(task, sources), requests, model_options, seed)
    else:
        source = _only_source(table, ReadOptions(columns=[score] if score else [], id=id, label=label, decimal=decimal))
        candidates = (
            _in_table(source, labelling) if task is None else _in_task(source, opened_task(task, sources), seed)
        )
    scorer = replace(candidates.scorer, lower_is_better=lower_is_better)
    inputs = [receipt.input_record(file) for file in files]
    stored = {"inputs": inputs, "models": candidates.models, "versions": receipt.versions()}
    picks = Picks(choose(candidates.items, scorer, capacity, seed) | {"notes": candidates.notes, "receipt": stored})
    if out is not None:
        picks.save(out)
    return picks


def _check_out(out: Path, input_files: list[Path]) -> None:
    target = output_files(out)[0]
    if target.resolve() in [file.resolve() for file in input_files]:
        raise InputError(f"Writing to {target} would replace the input. Name another file.")
    check_picks_place(out)


def _only_config(task: Task, seed: int) -> tuple[TaskInput, Items]:
    spec = task.spec
    if len(spec.configs) > 1:
        raise InputError(f"Picks come from one config. Name it, as in {spec.name}:{next(iter(spec.configs))}.")
    if reason := kind_of(spec).why_no_picks:
        raise InputError(f"{spec.name} {reason}")
    [name] = spec.configs
    task_input, labels = load_config(task, name, seed=seed)
    return task_input, labelled_items(task_input, labels)


def _by_model(task: Task, requests: list[ModelRequest], options: ModelOptions, seed: int) -> _Candidates:
    task_input, items = _only_config(task, seed)
    [source] = load_models(requests, options, task.spec)
    return _Candidates(items, source.scores(task_input).take(task_input.test), task.notes, [source.model.receipt()])


def _only_source(table: Any, options: ReadOptions) -> ScoreColumn:
    source, *others = read_scores(table, options)
    if not isinstance(source, ScoreColumn):
        raise InputError(f"{table} has no score for each id. Give a table with the columns item_id and score.")
    if others or (options.columns and not source.name):
        source.table.require(*(options.columns or ["score"]))
    source.name = source.name or (stem(table) if is_path(table) else "score")
    return source


def _in_task(source: ScoreColumn, task: Task, seed: int) -> _Candidates:
    task_input, items = _only_config(task, seed)
    scorer = source.scores(task_input).take(task_input.test)
    notes = list(source.notes)
    if unknown := source.unknown_ids(task, [Part(task_input.name, items, [scorer])]):
        notes.append(f"Left out, as not in the task: {counted(unknown['count'], 'id')}, such as {unknown['ids'][0]}.")
    return _Candidates(items, scorer, notes)


def _in_table(source: ScoreColumn, labelling: _Labelling) -> _Candidates:
    labels, binary_labels, notes = labelling.read(source.table)
    rows = source.table.distinct_rows(source.ids, source.values)
    items = Items(source.ids, text_keys(source.ids), labels, binary_labels)
    scorer = Scores(source.name, source.values, reasons=source.why_unscored(), description=source.description)
    return _Candidates(items.take(rows), scorer.take(rows), [*source.notes, *notes])


def _variants(
    table: Any,
    wild_type: PathLike,
    *,
    molecule: Molecule | None,
    id: str | None,
    labelling: _Labelling,
    decimal: str | None,
) -> Task:
    """Return the table's mutants as a task. Without a table, return every single substitution."""
    given = text_array([letters.wild_type_from(wild_type)])
    molecule = molecule or letters.guess_molecule(given)
    wild = letters.canonical(given, molecule)[0].as_py()
    notes: list[str] = []
    if table is None:
        variants = all_single_mutants(wild, letters.alphabet(molecule))
        columns = {"item_id": variants.names(), "label": np.full(len(variants), np.nan)}
    else:
        headers = [id] if id else ["mutant", *ID_HEADERS, ROW_NAMES]
        read = read_table(table, [*headers, labelling.column], decimal=decimal)
        ids = read.text(read.require(*headers), required=True)
        variants = Substitutions.parse(ids, wild, read.where, nucleic=molecule != "protein")
        read.distinct_rows(variants.names())
        labels = labelling.read(read)
        columns, notes = {"item_id": ids, **labels.columns()}, labels.notes
    columns |= {**variants.columns(), "split": pa.repeat("test", len(variants))}
    return UserRows(columns, molecule, "item", notes).as_task(by=(), primary=None, capacity=None, name="candidates")
