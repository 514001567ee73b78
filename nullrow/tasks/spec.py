"""The spec of a task (`task.yaml`), and a task in memory."""

from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatch
from typing import Annotated, Any, Literal, Self

import pyarrow as pa
from pydantic import (
    Field,
    SerializeAsAny,
    StringConstraints,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from nullrow.bio.letters import Molecule
from nullrow.bio.splits import Split
from nullrow.core.registry import KINDS
from nullrow.core.settings import DEFAULT_CAPACITY, metric_named
from nullrow.errors import InputError, suggest
from nullrow.io.documents import StrictDocument

FORMAT = 1
ConfigName = Annotated[str, StringConstraints(pattern=r"^\w[\w.+-]*(/\w[\w.+-]*)*$")]


class SourceRecord(StrictDocument):
    name: str
    sha256: str
    official: bool = False
    archive: str | None = None
    """The file that it was read from, whose hash this then is."""


class StatedFinding(StrictDocument):
    """What a builder noticed in its source files, and every report of the task must say."""

    code: Literal["conflicting_labels"]
    message: str


class ConfigSpec(StrictDocument):
    """One config of a task, such as one assay or one split. A kind of task may add keys in a subclass."""

    primary_metric: str | None = None
    """In place of the task's."""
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
    """The hashes of the parquet files as they were built."""

    def required_columns(self) -> list[str]:
        """Return the columns that this config needs, besides those of its kind."""
        return []


@dataclass(frozen=True)
class Columns:
    """What a kind of task needs of its rows. Every row also has `item_id` and `split`."""

    required: tuple[str, ...] = ()
    answer: str | None = None
    """A column of text, such as a structure, that takes the place of the number in `label`. No scorer sees it."""
    has_classes_by_view: bool = False
    """Whether every label is 0 or 1, with a further column `label_VIEW` for each view that has its own."""
    needs_molecule: bool = True
    """Whether the spec must say if the sequences are protein, DNA or RNA."""
    config: type[ConfigSpec] = ConfigSpec
    """The keys that each config has in `task.yaml`."""

    def labels(self, table: pa.Table) -> list[str]:
        """Return the columns of a table that hold labels, which are kept from the scorers."""
        if self.answer:
            return [self.answer]
        return [
            name
            for name in table.column_names
            if name in ("label", "binary_label") or (self.has_classes_by_view and name.startswith("label_"))
        ]


class SuiteSpec(StrictDocument):
    """The fields of `nullrow.core.suite.Suite`."""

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
    kind: str
    """The name of a registered `TaskKind`."""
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
    configs: dict[ConfigName, SerializeAsAny[ConfigSpec]] = Field(default_factory=dict)
    suite: SuiteSpec | None = None
    published_scores: PublishedSpec | None = None

    @property
    def columns(self) -> Columns:
        """Return what the task's kind needs of its rows."""
        return KINDS.named(self.kind).columns

    @field_validator("kind")
    @classmethod
    def _known_kind(cls, name: str) -> str:
        return KINDS.named(name).name

    @field_validator("configs", mode="before")
    @classmethod
    def _configs_of_the_kind(cls, configs: Any, info: ValidationInfo) -> Any:
        if "kind" not in info.data:
            return {}  # The fault in `kind` is reported, and without a kind the configs cannot be checked.
        schema = KINDS.named(info.data["kind"]).columns.config
        return TypeAdapter(dict[ConfigName, schema]).validate_python(configs)  # type: ignore[valid-type]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name in (self.primary_metric, *self.compatibility_metrics):
            metric_named(name)
        if self.columns.needs_molecule and self.molecule is None:
            raise ValueError(f"a task of {self.kind} needs a molecule: protein, dna or rna")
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
    def notes(self) -> list[str]:
        """Return what the builder noted about the configs, each sentence once."""
        return list(dict.fromkeys(note for config in self.spec.configs.values() for note in config.notes))

    @property
    def official(self) -> bool:
        """Return whether every source file matched the hash of its official release."""
        return all(config.official for config in self.spec.configs.values())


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
