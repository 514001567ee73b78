"""This module defines a task's spec, which is the content of its `task.yaml`, and a task that has been opened.

A task has one or more configs. A config is one table of items, such as one assay or one published split.
"""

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
    """Records one file that a config was built from."""

    name: str
    sha256: str
    official: bool = False
    """Whether that hash is the one of the file's official release."""
    archive: str | None = None
    """The name of the archive that the file was read from, if any. `sha256` is then the archive's hash."""


class StatedFinding(StrictDocument):
    """Records a problem that a builder noticed in its source files. Every report of the task repeats it."""

    code: Literal["conflicting_labels"]
    message: str


class ConfigSpec(StrictDocument):
    """Describes one config of a task, such as one assay or one split. A kind of task may add keys in a subclass."""

    primary_metric: str | None = None
    """If given, this replaces the task's primary metric."""
    resampling_unit: str = "item"
    """What reports call the things that the bootstrap draws, such as "mutated position" or "gene block"."""
    official: bool = False
    """Whether every source file had the hash of its official release."""
    is_subset: bool = False
    """Whether the items are part of a larger set. Its score files are then accepted, despite their extra ids."""
    notes: list[str] = Field(default_factory=list)
    """Sentences about how the config was built, which every report shows."""
    findings: list[StatedFinding] = Field(default_factory=list)
    """The problems that the builder noticed in the source files."""
    redistributable: bool | None = None
    """False keeps this config's data from being published, even where the task's may be."""
    join: Literal["needed", "for_sequences"] | None = None
    """What a published task leaves out: all the rows ("needed"), or only the sequences ("for_sequences").

    The built-in builder then makes them from the user's own copy of the source files.
    """
    sources: list[SourceRecord] = Field(default_factory=list)
    """The files that the config was built from."""
    rows: dict[Split, int] = Field(default_factory=dict)
    """The number of rows in each split."""
    sha256: dict[Split | Literal["genes"], str] = Field(default_factory=dict)
    """The hashes of the parquet files as they were built."""

    def required_columns(self) -> list[str]:
        """Return the columns that this config needs, besides those of its kind."""
        return []


@dataclass(frozen=True)
class Columns:
    """Says what a kind of task needs of its rows. Every row also has `item_id` and `split`."""

    required: tuple[str, ...] = ()
    """The columns that every row must fill, besides its id and its label."""
    answer: str | None = None
    """A column of text, such as a structure, that takes the place of the number in `label`. No scorer sees it."""
    has_classes_by_view: bool = False
    """Whether every label is 0 or 1, with a further column `label_VIEW` for each view that has its own."""
    needs_molecule: bool = True
    """Whether the spec must say if the sequences are protein, DNA or RNA."""
    config: type[ConfigSpec] = ConfigSpec
    """The class that defines the keys of each config in `task.yaml`."""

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
    """Says how the results of several configs are averaged into one number. See `nullrow.core.suite.Suite`."""

    rule: str
    """The rule in words, for reports."""
    decimals: int | None = None
    """The decimals to which each config's value is rounded first, if any."""
    strata: dict[str, list[str]]
    """For each config, the groups that it is averaged within, from the outermost in."""


class PublishedSpec(StrictDocument):
    """Says where a task's authors published their models' scores, which `--published` reads."""

    repo: str
    """The Hub dataset that holds the scores."""
    licence: str
    """The licence of the open scores."""
    restricted_licence: str
    """The licence of the scores that are read only with `--non-commercial`."""


class Credit(StrictDocument):
    """Credits one source of a task's data, and says what its licence keeps from being uploaded."""

    what: str
    """What the task takes from this source, in words."""
    licence: str
    citation: str
    files: list[str]
    """Shell-style patterns for the names of its source files."""
    withhold: Literal["labels", "sequences"] | None = None
    """What is never uploaded of a config that was built from these files."""

    def covers(self, source: str) -> bool:
        """Return whether a source file's name matches one of the patterns, ignoring case."""
        return any(fnmatch(source.lower(), pattern.lower()) for pattern in self.files)


class TaskSpec(StrictDocument):
    """Describes a task: what its items and labels are, how it is scored, and who made it.

    Each field is a key of `task.yaml`. A built-in task's file leaves out `configs` and `suite`, as its builder
    supplies them.
    """

    format: Literal[1]
    """The version of the format of `task.yaml`."""
    name: str
    version: str
    """The version of the task itself."""
    title: str = ""
    """A short description, for reports and lists of tasks."""
    kind: str
    """The name of a registered `TaskKind`, such as "variants" or "pairs". It decides the columns and the scoring."""
    molecule: Molecule | None = None
    """Whether the sequences are protein, DNA or RNA."""
    label: str = ""
    """What the label measures, in words."""
    higher_label_is_damage: bool = False
    """Whether a high label means a harmful variant. Zero-shot scores and the variant controls are then reversed."""
    primary_metric: str
    """The metric on which the verdict is given."""
    capacity: int = Field(DEFAULT_CAPACITY, ge=1)
    """How many items a lab could test. Metrics such as `precision_at_capacity` judge that many top-scoring items."""
    compatibility_metrics: list[str] = Field(default_factory=list)
    """Further metrics to report, so that results can be compared with published figures."""
    controls: list[str] = Field(default_factory=list)
    """The names of the controls, simplest first. `constant`, `random` and `missingness` need not be listed."""
    breakdowns: list[str] = Field(default_factory=list)
    """The columns by which every report divides the items into subgroups, written as for `--by`."""
    hold: list[str] = Field(default_factory=list)
    """The shortcuts that a model must beat, written as for `--by`.

    A shortcut is a column that may predict the label without any model, such as the gene.
    """
    group_columns: list[str] = Field(default_factory=list)
    """The columns that `group` was made from. Each is reported as a shortcut; without any, `group` itself is."""
    alike_columns: list[list[str]] = Field(default_factory=list)
    """Sets of group columns that name the same things, such as the two proteins of a pair."""
    size: str = ""
    """How large the task is, in words."""
    licence: str = "not stated"
    citation: str = ""
    redistributable: bool = False
    """Whether the licence allows the data to be published."""
    ids_may_be_shared: bool = False
    """Whether the ids and splits may be published where the data may not. A pair's id can give its label away."""
    credits: list[Credit] = Field(default_factory=list)
    """The sources of the data, each with its own licence and citation."""
    default_config: str | None = None
    """The config to run when the user names none. If this is None, every config runs."""
    configs: dict[ConfigName, SerializeAsAny[ConfigSpec]] = Field(default_factory=dict)
    """The description of each config, by its name."""
    suite: SuiteSpec | None = None
    """How the configs' results are averaged into one number, if they are."""
    published_scores: PublishedSpec | None = None
    """Where the task's authors published their models' scores, if they did."""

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
        """Validate the configs against the class that the task's kind has for them."""
        if "kind" not in info.data:
            return {}  # The fault in `kind` is reported, and without a kind the configs cannot be checked.
        schema = KINDS.named(info.data["kind"]).columns.config
        return TypeAdapter(dict[ConfigName, schema]).validate_python(configs)  # type: ignore[valid-type]

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        for name in (self.primary_metric, *self.compatibility_metrics):
            metric_named(name)  # This raises an error for an unknown metric.
        if self.columns.needs_molecule and self.molecule is None:
            raise ValueError(f"a task of {self.kind} needs a molecule: protein, dna or rna")
        if not all(columns and set(columns) <= set(self.group_columns) for columns in self.alike_columns):
            raise ValueError("alike_columns may name only columns of group_columns")
        if self.suite:
            without_strata = set(self.configs) - set(self.suite.strata)
            if without_strata:
                raise ValueError(f"the suite has no strata for the config {min(without_strata)}")
        return self


@dataclass
class Task:
    """Holds an opened task: its spec, and the functions that read its rows."""

    spec: TaskSpec
    """The spec, whose `configs` are only the chosen ones."""
    load: Callable[[str], pa.Table]
    """Given a config's name, returns its rows with the column `split`. One config is in memory at a time."""
    missing: list[str] = field(default_factory=list)
    """The configs that were asked for, but whose source files were not supplied."""
    genes: Callable[[str], pa.Table | None] = lambda _: None
    """Given a config's name in a task of pairs, returns the genes that its items point to, or None."""
    card: str = ""
    """The text of the task's README."""
    not_run: dict[str, str] = field(default_factory=dict)
    """The configs that were not chosen but that the user may have meant, each with the reason to think so."""

    @property
    def notes(self) -> list[str]:
        """Return what the builder noted about the configs, each sentence once."""
        return list(dict.fromkeys(note for config in self.spec.configs.values() for note in config.notes))

    @property
    def official(self) -> bool:
        """Return whether every source file matched the hash of its official release."""
        return all(config.official for config in self.spec.configs.values())


def choose_configs(task: str, wanted: str | None, known: list[str], default: str | None) -> list[str]:
    """Return the known configs that `wanted` names, or else those that `default` names, or else all of them.

    `wanted` holds names with commas between them. A name also stands for every config under it, as `a` does for `a/b`.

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
