"""The spec of a task (`task.yaml`), and a task in memory."""

from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatch
from typing import Annotated, Literal, Self

import pyarrow as pa
from pydantic import Field, StringConstraints, model_validator

from nullrow.bio.letters import Molecule
from nullrow.bio.splits import Split
from nullrow.core.study import DEFAULT_CAPACITY, metric_named
from nullrow.errors import InputError, suggest
from nullrow.io.documents import StrictDocument

FORMAT = 1
JUDGED = {"structures": "structure", "families": "aligned"}
"""The kinds of task that judge a model's output against a text, and the column that holds it."""
ConfigName = Annotated[str, StringConstraints(pattern=r"^\w[\w.+-]*(/\w[\w.+-]*)*$")]


class SourceRecord(StrictDocument):
    name: str
    sha256: str
    official: bool = False
    archive: str | None = None
    """The file that it was read from, whose hash this then is."""


class ViewSpec(StrictDocument):
    label: str = Field(default="label", pattern=r"^label(_\w+)?$")
    where: dict[str, bool | str] = Field(default_factory=dict)


class PairSpec(StrictDocument):
    """Which columns of a config of pairs are which."""

    design: Literal["adjacent", "pair", "distance"]
    data_set: str
    genome: str | None = None
    blocks: list[str] = Field(min_length=2, max_length=2)
    views: dict[str, ViewSpec] = Field(min_length=1)
    """The first is primary."""
    least_positives: int = 1
    classes: str | None = None
    classes_left_out: list[str] = Field(default_factory=list)
    subsets: dict[str, dict[str, bool | str]] = Field(default_factory=dict)
    train_share: float = Field(default=1, gt=0, le=1)
    probe_fold: str | None = None
    join: str = ""
    """How to get labels that are absent."""
    sequences_from: str = ""
    """How to get sequences that are absent."""


class StatedFinding(StrictDocument):
    """What a builder noticed in its source files, and every report of the task must say."""

    code: Literal["conflicting_labels"]
    message: str


class ConfigSpec(StrictDocument):
    primary_metric: str | None = None
    """In place of the task's."""
    pairs: PairSpec | None = None
    resampling_unit: str = "item"
    official: bool = False
    is_subset: bool = False
    """Score files for the larger set may be used, though most of their ids are unknown here."""
    notes: list[str] = Field(default_factory=list)
    findings: list[StatedFinding] = Field(default_factory=list)
    redistributable: bool | None = None
    """In place of the task's."""
    join: Literal["needed", "for_sequences"] | None = None
    """In a published task: its rows, or its sequences, come from the built-in builder and the user's own copy."""
    sources: list[SourceRecord] = Field(default_factory=list)
    rows: dict[Split, int] = Field(default_factory=dict)
    sha256: dict[Split | Literal["genes"], str] = Field(default_factory=dict)
    """Of the parquet files as they were built."""


class SuiteSpec(StrictDocument):
    """The fields of `nullrow.core.study.Suite`."""

    rule: str
    decimals: int | None = None
    strata: dict[str, list[str]]


class PublishedSpec(StrictDocument):
    repo: str
    licence: str
    restricted_licence: str


class Credit(StrictDocument):
    what: str
    licence: str
    citation: str
    files: list[str]
    """Patterns for the names of its source files."""
    withhold: Literal["labels", "sequences"] | None = None
    """What is never uploaded of a config that was built from it."""

    def covers(self, source: str) -> bool:
        return any(fnmatch(source.lower(), pattern.lower()) for pattern in self.files)


class TaskSpec(StrictDocument):
    format: Literal[1]
    name: str
    version: str
    title: str = ""
    kind: Literal["table", "sequences", "variants", "pairs", "structures", "families"]
    molecule: Molecule | None = None
    label: str = ""
    higher_label_is_damage: bool = False
    primary_metric: str
    capacity: int = Field(DEFAULT_CAPACITY, ge=1)
    compatibility_metrics: list[str] = Field(default_factory=list)
    controls: list[str] = Field(default_factory=list)
    """Besides `constant`, `random` and `missingness`, simplest first."""
    breakdowns: list[str] = Field(default_factory=list)
    hold: list[str] = Field(default_factory=list)
    """Shortcuts that a model must beat, written as breakdowns are."""
    group_columns: list[str] = Field(default_factory=list)
    """The columns that `group` was made from. Each is reported as a shortcut; without any, `group` itself is."""
    alike_columns: list[list[str]] = Field(default_factory=list)
    """Sets of group columns that name the same things, such as the two proteins of a pair."""
    size: str = ""
    licence: str = "not stated"
    citation: str = ""
    redistributable: bool = False
    ids_may_be_shared: bool = False
    """Where the data may not be: whether its ids and splits may. A pair's id can give its label away."""
    credits: list[Credit] = Field(default_factory=list)
    default_config: str | None = None
    """None runs every config."""
    configs: dict[ConfigName, ConfigSpec] = Field(default_factory=dict)
    suite: SuiteSpec | None = None
    published_scores: PublishedSpec | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name in (self.primary_metric, *self.compatibility_metrics):
            metric_named(name)
        if self.kind not in ("table", "pairs") and self.molecule is None:
            raise ValueError(f"a task of {self.kind} needs a molecule: protein, dna or rna")
        if any((config.pairs is None) == (self.kind == "pairs") for config in self.configs.values()):
            raise ValueError("a config has `pairs` exactly where the task is of that kind")
        if not all(columns and set(columns) <= set(self.group_columns) for columns in self.alike_columns):
            raise ValueError("alike_columns may name only columns of group_columns")
        if self.suite and (strays := set(self.configs) - set(self.suite.strata)):
            raise ValueError(f"the suite has no strata for the config {min(strays)}")
        return self


@dataclass
class Task:
    spec: TaskSpec
    """Its `configs` are the chosen ones."""
    load: Callable[[str], pa.Table]
    """A config's rows, with the column `split`. One config is in memory at a time."""
    missing: list[str] = field(default_factory=list)
    """Configs that were asked for, but whose source files were not supplied."""
    genes: Callable[[str], pa.Table | None] = lambda _: None
    """For pairs: the genes that a config's items point to."""
    card: str = ""
    passed_over: dict[str, str] = field(default_factory=dict)
    """Configs that the user may have meant, and why."""

    @property
    def official(self) -> bool:
        return all(config.official for config in self.spec.configs.values())


def label_columns(table: pa.Table, spec: TaskSpec) -> list[str]:
    """Pairs have a column for each view's labels."""
    if spec.kind in JUDGED:
        return [JUDGED[spec.kind]]
    return [
        name
        for name in table.column_names
        if name in ("label", "binary_label") or (spec.kind == "pairs" and name.startswith("label_"))
    ]


def choose_configs(task: str, wanted: str | None, known: list[str], default: str | None) -> list[str]:
    """`wanted` is a list with commas. A name also stands for everything under it.

    >>> choose_configs("flip2", "ired,trpb", ["ired/a", "nucb/a", "trpb/a", "trpb/b"], None)
    ['ired/a', 'trpb/a', 'trpb/b']
    """
    wanted = wanted or default
    if wanted is None or (wanted == "all" and "all" not in known):
        return known
    chosen = set()
    for name in map(str.strip, wanted.split(",")):
        found = [config for config in known if config == name or config.startswith(f"{name}/")]
        if not found:
            raise InputError(f"The task {task} has no config {name!r}. {suggest(name, known)}")
        chosen.update(found)
    return [config for config in known if config in chosen]
