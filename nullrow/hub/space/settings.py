"""This module holds a Space's settings. Environment variables named NULLROW_SPACE_… change its limits."""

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
    """The limits bound what visitors may ask of a Space."""

    model_megabytes: float = 3000
    upload_megabytes: float = 50
    job_seconds: float = 1800
    jobs_an_hour: float = 20
    """Each user may start this many jobs in an hour."""
    queue_length: float = 16
    slice_seconds: float = 30
    """On ZeroGPU, which lends a GPU for one call at a time, each call runs the model for this long."""

    @classmethod
    def from_environment(cls) -> Self:
        """Return the limits, each read from its variable if that is set, such as NULLROW_SPACE_JOB_SECONDS."""
        given = {}
        for limit in fields(cls):
            variable = f"NULLROW_SPACE_{limit.name.upper()}"
            text = os.environ.get(variable)
            if text is None:
                continue
            if not text.replace(".", "", 1).isdecimal():
                raise InputError(f"{variable} is {text!r}. Set it to a number.")
            given[limit.name] = float(text)
        return cls(**given)


@dataclass(frozen=True)
class SpaceSettings:
    """The settings say which tasks a Space offers, who may submit, and where the results go."""

    store: str
    """The results are kept here. It is a folder, or a dataset's Hub id."""
    tasks: Sequence[str] = USUAL_TASKS
    sources: Sequence[Path] = ()
    """The tasks' source files are looked for here, as with `--from`."""
    needs_sign_in: bool = False
    limits: Limits = field(default_factory=Limits.from_environment)


def require_redistributable(tasks: Sequence[str]) -> None:
    """Refuse a task whose data may not be redistributed. A Space that stores on the Hub uploads results' labels."""
    restricted = {spec.name for spec in built_in_specs() if not spec.redistributable}
    for task in tasks:
        if task.partition(":")[0] in restricted:
            raise InputError(f"{task} may not be redistributed, so its results cannot go to the Hub. Leave it out.")
