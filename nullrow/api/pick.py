"""`pick`: exactly K items to test."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from nullrow.analysis.selection import best_rows
from nullrow.api.evaluation import PathLike, paths
from nullrow.api.score_files import unknown_ids
from nullrow.bio import letters
from nullrow.bio.letters import Molecule
from nullrow.bio.variants import Substitutions, every_single
from nullrow.core.study import DEFAULT_CAPACITY, Items, Part, Record, Scores, check_options, text_array
from nullrow.errors import InputError
from nullrow.io.tables import ROW_NAMES, Table, is_path, read_table, stem
from nullrow.kinds.ranking import task_items
from nullrow.models.checkpoint import ModelOptions
from nullrow.models.loading import load_backend
from nullrow.models.scoring import LanguageModel
from nullrow.paths import user_path
from nullrow.report import receipt
from nullrow.report.picks import Picks, check_picks_place, output_files
from nullrow.scores.tables import ScoreColumn, files_of, read_predictions
from nullrow.stats.hashing import text_keys
from nullrow.tasks.labels import LabelRule, Labels, read_labels
from nullrow.tasks.opening import open_task
from nullrow.tasks.spec import JUDGED, Task
from nullrow.tasks.task_input import TaskInput
from nullrow.tasks.user_tables import ID_HEADERS, UserRows


@dataclass
class _Candidates:
    items: Items
    scorer: Scores
    notes: list[str] = field(default_factory=list)
    models: list[Record] = field(default_factory=list)


@dataclass(frozen=True)
class _Labelling:
    column: str | None
    positive: LabelRule | None
    negative: LabelRule | None

    def read(self, table: Table) -> Labels:
        if self.column is None:
            return Labels(np.full(len(table), np.nan), None, [])
        return read_labels(table, self.column, self.positive, self.negative)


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
    task: PathLike | None = None,
    sources: PathLike | Sequence[PathLike] = (),
    model: PathLike | None = None,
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
    """Choose exactly `capacity` items, by a table's scores or by a model's scores for variants of a wild type.

    The options are those of `nullrow pick`.

    >>> pick({"id": ["a", "b", "c"], "score": [0.2, None, 0.9]}, capacity=2).ids
    ['c', 'a']
    """
    check_options(capacity=capacity, seed=seed)
    options = ModelOptions(strategy, device, dtype, batch_size, window, revision, trust_remote_code)
    _check_request(table, task, model, wild_type, label=label, positive=positive or negative, score=score)
    files, labelling = files_of(table), _Labelling(label, positive, negative)
    if out is not None:
        target = output_files(user_path(out))[0]
        if target.resolve() in [file.resolve() for file in files]:
            raise InputError(f"Writing to {target} would replace the input. Name another file.")
        check_picks_place(user_path(out))

    if wild_type is not None:
        candidates = _by_model(_variants(table, wild_type, molecule, id, labelling, decimal), str(model), options, seed)
    elif model is not None and task is not None:
        candidates = _by_model(open_task(task, paths(sources)), str(model), options, seed)
    else:
        [given, *others] = read_predictions(table, [score] if score else [], decimal=decimal, id_column=id, label=label)
        if others or (score and not given.column):
            given.table.require(score or "score")
        name = given.column or (stem(table) if is_path(table) else "score")
        candidates = (
            _in_task(given, name, open_task(task, paths(sources)), seed) if task else _in_table(given, name, labelling)
        )

    scorer = replace(candidates.scorer, lower_is_better=lower_is_better)
    inputs = [receipt.input_record(file) for file in files]
    stored = {"inputs": inputs, "models": candidates.models, "versions": receipt.versions()}
    picks = Picks(_choose(candidates.items, scorer, capacity, seed) | {"notes": candidates.notes, "receipt": stored})
    if out is not None:
        picks.save(out)
    return picks


def _check_request(table: Any, task: Any, model: Any, wild_type: Any, **columns: object) -> None:
    if model is None and (table is None or wild_type is not None):
        raise InputError("Give a score file, or --model with --wild-type or --task.")
    if model is not None and (wild_type is None) == (task is None):
        raise InputError("A model needs candidates to score. Give either --wild-type or --task.")
    if model is not None and (columns["score"] or (task is not None and table is not None)):
        raise InputError("Both a model and scores were given. Drop one.")
    if columns["label"] and (table is None or task is not None):
        raise InputError("--label names a column of the table, and a task has its own labels. Give one source of them.")
    if columns["positive"] and not columns["label"]:
        raise InputError("--positive says which labels are hits. Name their column with --label.")


def _sole_problem(task: Task, seed: int) -> tuple[TaskInput, Items]:
    if len(task.spec.configs) > 1:
        raise InputError(
            f"Picks come from one config. Name it, as in {task.spec.name}:{next(iter(task.spec.configs))}."
        )
    if task.spec.kind == "pairs":
        raise InputError(f"{task.spec.name} has several views and data sets. Pick from a score file, without --task.")
    if task.spec.kind in JUDGED:
        raise InputError(f"{task.spec.name} has no items to choose among. Name a task of variants or sequences.")
    [name] = task.spec.configs
    table = task.load(name)
    task_input = TaskInput.of(name, task.spec, table, seed=seed)
    return task_input, task_items(task_input)


def _by_model(task: Task, name: str, options: ModelOptions, seed: int) -> _Candidates:
    task_input, items = _sole_problem(task, seed)
    model = LanguageModel(load_backend(name, options))
    return _Candidates(
        items,
        model.score(task_input, name).take(task_input.test),
        task.spec.configs[task_input.name].notes,
        [model.receipt()],
    )


def _variants(
    table: Any,
    wild_type: PathLike,
    molecule: Molecule | None,
    id: str | None,
    labelling: _Labelling,
    decimal: str | None,
) -> Task:
    """The table's mutants, or else every single substitution."""
    given = text_array([letters.wild_type_from(wild_type)])
    molecule = molecule or letters.guess_molecule(given)
    wild = letters.canonical(given, molecule)[0].as_py()
    notes: list[str] = []
    if table is None:
        variants = every_single(wild, letters.alphabet(molecule))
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


def _in_task(given: ScoreColumn, name: str, task: Task, seed: int) -> _Candidates:
    task_input, items = _sole_problem(task, seed)
    scorer = given.scorer(task_input, name).take(task_input.test)
    unknown = unknown_ids({name: given}, task, [Part(task_input.name, items, [scorer])])
    notes = [
        f"{each['count']:,} ids are not in the task and were left out, such as {each['ids'][0]}." for each in unknown
    ]
    return _Candidates(items, scorer, [*given.notes, *notes])


def _in_table(given: ScoreColumn, name: str, labelling: _Labelling) -> _Candidates:
    labels, binary, notes = labelling.read(given.table)
    rows = given.table.distinct_rows(given.ids, given.scores)
    items = Items(given.ids, text_keys(given.ids), labels, binary)
    return _Candidates(
        items.take(rows),
        Scores(name, given.scores, reasons=given.why_unscored(), description=given.description).take(rows),
        [*given.notes, *notes],
    )


def _choose(items: Items, scorer: Scores, capacity: int, seed: int) -> Record:
    if (n_scored := int(scorer.scored.sum())) < capacity:
        raise InputError(
            f"Only {n_scored:,} of the {len(items):,} candidates have a score, so {capacity:,} cannot be "
            "picked. Lower --capacity."
        )
    rows = best_rows(scorer, items.keys, capacity + 1, seed=seed)
    chosen, cutoff = rows[:capacity], scorer.scores[rows[capacity - 1]]
    is_chosen, at_cut = np.isin(np.arange(len(items)), chosen), scorer.scores == cutoff
    tied = at_cut & (at_cut & ~is_chosen).any()
    is_hit, rule = _hits(items)
    picks = [
        {"rank": rank, "item_id": name, "score": float(scorer.scores[row]), "tied_at_cutoff": bool(tied[row])}
        | (
            {}
            if rule is None
            else {"label": _or_none(items.label[row]), "hit": None if np.isnan(is_hit[row]) else bool(is_hit[row])}
        )
        for rank, (row, name) in enumerate(zip(chosen, items.ids.take(chosen).to_pylist(), strict=True), 1)
    ]
    unrankable = defaultdict(list)
    lost = np.flatnonzero(~scorer.scored)
    for name, why in sorted(zip(items.ids.take(lost).to_pylist(), scorer.why_unscored[lost], strict=True)):
        unrankable[why].append(name)
    return {
        "scorer": scorer.name,
        "method": scorer.description + (", lowest first" if scorer.lower_is_better else ""),
        "seed": seed,
        "candidates": len(items),
        "picks": picks,
        "cut": {
            "cutoff_score": float(cutoff),
            "next_score": float(scorer.scores[rows[-1]]) if len(rows) > capacity else None,
            "tied_at_cutoff": int(tied.sum()),
            "tied_left_out": sorted(items.ids.filter(tied & ~is_chosen).to_pylist()),
        },
        "unrankable": dict(unrankable),
        "against_chance": None if rule is None else {"rule": rule, **_against_chance(is_hit, is_chosen, tied)},
    }


def _or_none(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def _hits(items: Items) -> tuple[np.ndarray, str | None]:
    """1, 0 or NaN for each item, and what makes a hit; None without labels."""
    if not items.eligible.any():
        return items.label, None
    if items.binary_label is not None:
        return items.binary_label, "a positive label"
    threshold = np.nanpercentile(items.label, 90)
    return np.where(
        items.eligible, items.label >= threshold, np.nan
    ), f"a label in the top tenth ({threshold:.4g} or more)"


def _against_chance(is_hit: np.ndarray, is_chosen: np.ndarray, tied: np.ndarray) -> Record:
    """Chance draws as many labelled items as were picked, from all labelled candidates."""
    from scipy.stats import hypergeom

    labelled, hit = ~np.isnan(is_hit), is_hit == 1
    found, draws = int((hit & is_chosen).sum()), int((labelled & is_chosen).sum())
    chance = hypergeom(labelled.sum(), hit.sum(), draws)
    certain, tied_hits, places = (int(each.sum()) for each in (hit & is_chosen & ~tied, hit & tied, is_chosen & tied))
    return {
        "hits": found,
        "labelled_picks": draws,
        "expected": float(draws * hit.sum() / labelled.sum()),
        "low": int(chance.ppf(0.025)) if draws else 0,
        "high": int(chance.ppf(0.975)) if draws else 0,
        "p_value": float(chance.sf(found - 1)),
        "over_tie_breaks": {
            "hits": certain + (places * tied_hits / int(tied.sum()) if places else 0),
            "hits_min": certain + max(0, places - (int(tied.sum()) - tied_hits)),
            "hits_max": certain + min(places, tied_hits),
        },
    }
