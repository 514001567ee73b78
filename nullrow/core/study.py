"""Everything that the statistics need, and nothing about where it came from."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from nullrow.errors import InputError, suggest
from nullrow.stats.bootstrap import FEWEST_RESAMPLES
from nullrow.stats.metrics import METRICS, Metric

Record = dict[str, Any]
WHOLE = "all"
ABOVE, NOT_SEPARATED, BELOW = "above_controls", "not_separated", "below_controls"
DEFAULT_CAPACITY = 100
DEFAULT_RESAMPLES = 1000
EDITION = 3
MANY_MODELS = 40
NO_REASON = "no score was given"
OPTIONAL_NUMBERS = ("binary_label", "train_identity", "group_in_train", "relative_in_validation", "stratum")
SCORER_NUMBERS = ("fold", "with_position", "position_alone")


@dataclass(frozen=True)
class Scores:
    """One float64 an item, NaN where unscored. Models and controls differ only in the fields declared here."""

    name: str
    scores: np.ndarray
    role: Literal["model", "control"] = "model"
    reasons: pd.Categorical | None = None
    """Why each unscored item is unscored."""
    description: str = ""
    title: str = ""
    """How a sentence names it, where its name would not do."""
    licence: str = ""
    """Of scores that their authors published."""
    lower_is_better: bool = False
    on_label_scale: bool = False
    decides: bool = True
    """A control that decides verdicts, or a model that receives one."""
    is_chance: bool = False
    """Stands for a random order, and predicts for the items that others left unscored."""
    is_draw: bool = False
    """One real random order, whose expectation is the chance scorer's value."""
    is_missingness: bool = False
    """It says only which items its model scored."""
    follows_column: str | None = None
    """The column whose value alone fixes this control's score."""
    control_for: str | None = None
    """The only model whose verdict this control takes part in."""
    adds_to: str | None = None
    """A scorer whose inputs this one has too, so that their difference is what the further inputs add."""
    is_row_zero: bool = False
    """The model of position alone, from which gains are measured."""
    fold: np.ndarray | None = None
    """For an out-of-fold score: a code an item. Scores from different folds are never compared."""
    with_position: np.ndarray | None = None
    """The out-of-fold predictions of the position model with this score added."""
    position_alone: np.ndarray | None = None
    """The same without the score, where it is not row zero's: fitted on just the items that have a score."""
    outcomes: dict[str, np.ndarray] = field(default_factory=dict)
    """Where a task judges each item by itself: named numbers for each item, NaN where it has none."""

    @property
    def optional_numbers(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SCORER_NUMBERS if getattr(self, name) is not None}

    @property
    def scored(self) -> np.ndarray:
        return ~np.isnan(self.scores)

    def is_control_of(self, model: "Scores") -> bool:
        """Whether it is a control that takes part in this model's verdict."""
        return self.role == "control" and self.decides and self.control_for in (None, model.name)

    @property
    def why_unscored(self) -> pd.Categorical:
        """A reason for exactly the unscored items."""
        given = pd.Categorical.from_codes(np.full(len(self.scores), -1), []) if self.reasons is None else self.reasons
        names = list(dict.fromkeys([*given.categories, NO_REASON]))
        codes = np.where(given.codes < 0, names.index(NO_REASON), given.codes)
        return pd.Categorical.from_codes(np.where(self.scored, -1, codes), names)

    def take(self, rows: np.ndarray) -> "Scores":
        further = {name: values[rows] for name, values in self.optional_numbers.items()}
        reasons = None if self.reasons is None else self.reasons[rows]
        outcomes = {name: values[rows] for name, values in self.outcomes.items()}
        return replace(self, scores=self.scores[rows], reasons=reasons, outcomes=outcomes, **further)


@dataclass(frozen=True)
class Shortcut:
    """A column that may predict the label without the model, such as the gene or the number of mutations."""

    title: str
    """How a sentence names it, after "items with the same"."""
    levels: np.ndarray
    """A code from 0 for each item. Items of one level are compared with each other. NaN where an item has none."""
    is_required: bool = False
    """The user or the task asked to hold it, so a win needs information within its levels."""
    values: np.ndarray | None = None
    """Where the levels are bands of a number: each item's number."""

    def take(self, rows: np.ndarray) -> "Shortcut":
        return replace(self, levels=self.levels[rows], values=None if self.values is None else self.values[rows])


@dataclass(frozen=True)
class Items:
    ids: pa.Array
    keys: np.ndarray
    """A distinct uint64 an item that does not depend on row order. Seeded draws and tie-breaks come from it."""
    label: np.ndarray
    """NaN where unlabelled."""
    binary_label: np.ndarray | None = None
    """0 or 1, where the labels have that form; it may be `label` itself."""
    groups: pa.ListArray | None = None
    """The names of each item's resampling units, at least one. None where the unit is the item."""
    breakdowns: dict[str, pd.Categorical] = field(default_factory=dict)
    train_identity: np.ndarray | None = None
    """The identity of each item's sequence to the nearest one in training."""
    group_in_train: np.ndarray | None = None
    """1 where the item's group occurs in training, else 0."""
    relative_in_validation: np.ndarray | None = None
    """1 where the item would leak if the validation rows were training rows, else 0."""
    stratum: np.ndarray | None = None
    """For pairs: a code from 0 that items of the same position share."""
    mutations: pa.ListArray | None = None
    """For variants: each item's substitutions, like `K2A`. With several references, `K2A@3` is one in the third."""
    shortcuts: dict[str, Shortcut] = field(default_factory=dict)
    """By the name of their column."""

    def __len__(self) -> int:
        return len(self.label)

    @property
    def eligible(self) -> np.ndarray:
        return ~np.isnan(self.label if self.binary_label is None else self.label + self.binary_label)

    @property
    def is_binary(self) -> bool:
        """Whether the labels have no other form."""
        return self.binary_label is not None and np.array_equal(self.label, self.binary_label, equal_nan=True)

    def take(self, rows: np.ndarray) -> "Items":
        return Items(
            self.ids.take(rows),
            self.keys[rows],
            self.label[rows],
            groups=None if self.groups is None else self.groups.take(rows),
            breakdowns={name: levels[rows] for name, levels in self.breakdowns.items()},
            mutations=None if self.mutations is None else self.mutations.take(rows),
            shortcuts={column: shortcut.take(rows) for column, shortcut in self.shortcuts.items()},
            **{name: values[rows] for name, values in self.optional_numbers.items()},
        )

    @property
    def optional_numbers(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in OPTIONAL_NUMBERS if getattr(self, name) is not None}


@dataclass(frozen=True)
class Training:
    n_train: int
    n_validation: int
    one_parent: bool = False
    """All sequences are variants of one, so only exact copies count as leaks."""
    search: str | None = None
    test_positions: int | None = None
    """For variants: how many positions the test items mutate."""
    positions_in_training: int | None = None
    """How many of those the training items mutate too."""


@dataclass(frozen=True)
class SharedDraws:
    """Parts with the same units, such as the screens of one genome, are resampled together."""

    name: str
    units: list[Any]


@dataclass(frozen=True)
class Part:
    """Items that are ranked against each other: one assay, one split, or a whole table."""

    name: str
    items: Items
    scorers: list[Scores]
    training: Training | None = None
    draws: SharedDraws | None = None
    sites: list[str] = field(default_factory=list)
    """The mutated positions, where they are too few to resample. Every claim is then about these alone."""

    @property
    def models_and_combinations(self) -> list[Scores]:
        """The models, and the scorers that combine a model with a control."""
        return [scorer for scorer in self.scorers if scorer.role == "model"]

    def take(self, rows: np.ndarray) -> "Part":
        return replace(self, items=self.items.take(rows), scorers=[scorer.take(rows) for scorer in self.scorers])


@dataclass(frozen=True)
class Suite:
    """How parts are averaged into one headline: a nested mean."""

    rule: str
    strata: dict[str, list[str]]
    """Every part of the complete suite, with its strata from the outermost in."""
    decimals: int | None = None

    def mean(self, values: dict[str, Any], *, rounded: bool = True) -> Any:
        """The nested mean of one number, or one array of replicates, for each part.

        >>> suite = Suite("by protein", {"p1": ["P"], "p2": ["P"], "q": ["Q"]})
        >>> round(suite.mean({"p1": 0.2, "p2": 0.4, "q": 0.9}), 9)
        0.6
        """
        total: Any = 0.0
        for name, divisor in self._divisors(values).items():
            total = total + (self.rounded(values[name]) if rounded else values[name]) / divisor
        return total

    def rounded(self, value: float) -> float:
        return value if self.decimals is None else round(value, self.decimals)

    def weights(self, names: Sequence[str]) -> list[float]:
        """Each of these parts' share in their mean."""
        divisors = self._divisors(names)
        return [1 / divisors[name] for name in names]

    def _divisors(self, names: Iterable[str]) -> dict[str, int]:
        paths = {name: (*self.strata[name], name) for name in sorted(names)}
        nodes = {path[: depth + 1] for path in paths.values() for depth in range(len(path))}
        children = Counter(node[:-1] for node in nodes)
        return {name: math.prod(children[path[:depth]] for depth in range(len(path))) for name, path in paths.items()}


@dataclass(frozen=True)
class AnalysisSettings:
    """The choices that fix the numbers."""

    metrics: list[str]
    primary_metric: str
    capacity: int = DEFAULT_CAPACITY
    seed: int = 0
    n_resamples: int = DEFAULT_RESAMPLES
    resampling_unit: str = "item"
    is_graded: bool = False
    is_calibrated: bool = True
    """Whether intervals allow for the number of units. Only reports of release 0.1 lack that."""
    edition: int = EDITION
    """Which rules apply, so that a stored report is verified by its own. `earlier_rules` describes the editions."""

    def __post_init__(self) -> None:
        check_options(capacity=self.capacity, seed=self.seed, n_resamples=self.n_resamples)

    @property
    def is_current(self) -> bool:
        """False only while `verify` recomputes a report of an earlier release."""
        return self.edition >= EDITION

    @property
    def primary(self) -> Metric:
        return METRICS[self.primary_metric]

    @property
    def deciding(self) -> Metric:
        return METRICS[self.primary.decided_by or self.primary_metric]


@dataclass(frozen=True)
class Study:
    """Every part has the same scorers, in the same order."""

    parts: list[Part]
    settings: AnalysisSettings
    suite: Suite | None = None
    """The headline. Parts outside its strata stay out of it."""
    view: str = WHOLE
    means: dict[str, Suite] = field(default_factory=dict)
    """Further means, by the name of their unit."""
    findings: list[Record] = field(default_factory=list)
    """Those about the task's own rows, which its test items alone could not show."""

    @property
    def scorers(self) -> list[Scores]:
        """For their declarations; the scores are the first part's."""
        return self.parts[0].scorers

    @property
    def models(self) -> list[Scores]:
        return [scorer for scorer in self.scorers if scorer.role == "model" and scorer.decides]

    @property
    def has_many_models(self) -> bool:
        """The pairs of models are then too many to report on every metric, population and subgroup."""
        return self.settings.is_current and len(self.models) > MANY_MODELS

    @property
    def chance(self) -> Scores:
        return next(scorer for scorer in self.scorers if scorer.is_chance)

    def unit_of(self, part: Part) -> str:
        return part.name if len(self.parts) > 1 or self.suite else WHOLE


def check_options(*, capacity: int | None = None, seed: int = 0, n_resamples: int = 0) -> None:
    for name, value, least in (("capacity", capacity, 1), ("seed", seed, 0), ("number of resamples", n_resamples, 0)):
        if (value is not None or name != "capacity") and (
            isinstance(value, bool) or not isinstance(value, int) or value < least
        ):
            raise InputError(f"The {name} must be a whole number of at least {least}, not {value!r}.")
    if 0 < n_resamples < FEWEST_RESAMPLES:
        raise InputError(
            f"{n_resamples} resamples are too few for a 95% interval. Use {DEFAULT_RESAMPLES} to publish, "
            f"at least {FEWEST_RESAMPLES} for a trial, or 0 for no intervals."
        )


def metric_named(name: str) -> Metric:
    if name not in METRICS:
        raise InputError(f"There is no metric {name!r}. {suggest(name, METRICS)}")
    return METRICS[name]


def allowed_metrics(*, continuous: bool, binary: bool) -> list[str]:
    allowed = {"continuous": continuous, "binary": binary}
    usual = [metric for metric in METRICS.values() if not (metric.depends_on_row_order or metric.needs_position)]
    return [metric.name for metric in usual if allowed.get(metric.labels)]


def single_groups(names: Any) -> pa.ListArray:
    """`Items.groups` for items that each belong to one unit."""
    values = text_array(names)
    return pa.ListArray.from_arrays(np.arange(len(values) + 1, dtype=np.int32), values)


def text_array(values: Any) -> pa.Array:
    array = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
    array = array.cast(pa.large_string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def content_keys(columns: list[np.ndarray]) -> np.ndarray:
    """`Items.keys` for items without ids: their places in a sort by content, the first column first."""
    keys = np.empty(len(columns[0]), np.uint64)
    order = np.argsort(columns[0])
    first = columns[0][order]
    # Only rows that tie on the first column need the slower sort by all of them.
    tied = (first[1:] == first[:-1]) | ((first[1:] != first[1:]) & (first[:-1] != first[:-1]))
    places = np.flatnonzero(np.r_[tied, False] | np.r_[False, tied])
    rows = order[places]
    order[places] = rows[np.lexsort([column[rows] for column in reversed(columns)])]
    keys[order] = np.arange(len(keys), dtype=np.uint64)
    return keys
