"""What `task.yaml` says about a config of pairs."""

from typing import Literal

from pydantic import Field

from nullrow.io.documents import StrictDocument
from nullrow.tasks.spec import ConfigSpec, TaskSpec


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


class PairConfig(ConfigSpec):
    """A config with the further key `pairs`."""

    pairs: PairSpec

    def required_columns(self) -> list[str]:
        named = (self.pairs.data_set, self.pairs.genome, self.pairs.classes, *self.pairs.blocks)
        return [column for column in named if column]


def pair_spec(spec: TaskSpec, config: str) -> PairSpec:
    """Return the key `pairs` of one config."""
    found = spec.configs[config]
    assert isinstance(found, PairConfig)
    return found.pairs
