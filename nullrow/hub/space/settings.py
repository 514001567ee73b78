"""How a Space is set up. Environment variables named NULLROW_SPACE_… change its limits."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Self

from nullrow.errors import InputError
from nullrow.tasks.opening import built_in_specs

USUAL_TASKS = (
    "amyloid",
    "proteingym:AMFR_HUMAN_Tsuboyama_2023_4G3O",
    "flip2:rhomax/by_wild_type",
    "rna_structure",
    "motif",
)


@dataclass(frozen=True)
class Limits:
    model_megabytes: float = 3000
    upload_megabytes: float = 50
    job_seconds: float = 1800
    jobs_an_hour: float = 20
    """For each user."""
    queue_length: float = 16
    slice_seconds: float = 30
    """On ZeroGPU: how long one call runs the model."""

    @classmethod
    def from_environment(cls) -> Self:
        given = {}
        for each in fields(cls):
            if (text := os.environ.get(name := f"NULLROW_SPACE_{each.name.upper()}")) is not None:
                if not text.replace(".", "", 1).isdecimal():
                    raise InputError(f"{name} is {text!r}. Set it to a number.")
                given[each.name] = float(text)
        return cls(**given)


@dataclass(frozen=True)
class SpaceSettings:
    store: str
    """A folder, or a dataset's Hub id."""
    tasks: Sequence[str] = USUAL_TASKS
    sources: Sequence[Path] = ()
    needs_sign_in: bool = False
    limits: Limits = field(default_factory=Limits.from_environment)


def require_open(tasks: Sequence[str]) -> None:
    """A Space that stores on the Hub uploads each result's labels."""
    closed = {spec.name for spec in built_in_specs() if not spec.redistributable}
    for task in (task for task in tasks if task.partition(":")[0] in closed):
        raise InputError(f"{task} may not be redistributed, so its results cannot go to the Hub. Leave it out.")
