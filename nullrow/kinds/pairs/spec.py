"""This module defines what `task.yaml` says about a config whose items are pairs, such as two genes."""

from typing import Literal

from pydantic import Field

from nullrow.io.documents import StrictDocument
from nullrow.tasks.spec import ConfigSpec, TaskSpec


class ViewSpec(StrictDocument):
    """Describes a view: a choice of pairs and of their labels, which is analysed by itself."""

    label: str = Field(default="label", pattern=r"^label(_\w+)?$")
    """The column that holds the view's labels."""
    where: dict[str, bool | str] = Field(default_factory=dict)
    """The value that a pair must have in each of these columns to be in the view."""


class PairSpec(StrictDocument):
    """Says which column of a config of pairs holds what, and how its data sets are averaged."""

    design: Literal["adjacent", "pair", "distance"]
    """What a pair is: two neighbouring genes, any two genes, or a regulatory element and a gene."""
    data_set: str
    """The column that names each pair's data set, such as a screen. Each data set is analysed by itself."""
    genome: str | None = None
    """The column that names each pair's genome, if there is one."""
    blocks: list[str] = Field(min_length=2, max_length=2)
    """The two columns that name the block of the genome in which each partner lies. The bootstrap draws blocks."""
    views: dict[str, ViewSpec] = Field(min_length=1)
    """The views by name. The first one is primary."""
    least_positives: int = 1
    """The number of positives that a data set needs to enter the overall mean, or that of a class or a subset."""
    classes: str | None = None
    """The column that names each data set's sort of experiment. Each such class gets a mean of its own."""
    classes_left_out: list[str] = Field(default_factory=list)
    """The classes that do not enter the overall mean."""
    subsets: dict[str, dict[str, bool | str]] = Field(default_factory=dict)
    """Further means by name, each over the data sets whose pairs all have these values in these columns."""
    train_share: float = Field(default=1, gt=0, le=1)
    """The share of the pairs on which the position model is fitted."""
    probe_fold: str | None = None
    """The column that gives the folds for a probe. Without it, no probe can be run."""
    join: str = ""
    """A sentence for error messages that says how to get the labels, if they are absent."""
    sequences_from: str = ""
    """A sentence for error messages that says how to get the sequences, if they are absent."""


class PairConfig(ConfigSpec):
    """Describes a config of pairs, which has the further key `pairs`."""

    pairs: PairSpec

    def required_columns(self) -> list[str]:
        """Return the columns that `pairs` names for the data set, the genome, the class and the blocks."""
        named = (self.pairs.data_set, self.pairs.genome, self.pairs.classes, *self.pairs.blocks)
        return [column for column in named if column]


def pair_spec(spec: TaskSpec, config: str) -> PairSpec:
    """Return the key `pairs` of one config."""
    found = spec.configs[config]
    assert isinstance(found, PairConfig)
    return found.pairs
