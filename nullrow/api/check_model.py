"""`check_model`: try whether a model is sound, and list the tasks that it can run."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from nullrow.core.arguments import checks_arguments
from nullrow.core.study import Record
from nullrow.kinds.base import kind_of
from nullrow.models.checkpoint import ModelOptions
from nullrow.models.checks import Check, examine
from nullrow.models.loading import load_backend
from nullrow.report.blocks import Medium, Paragraph, Section, TextTable
from nullrow.report.display import Displayable
from nullrow.tasks.opening import built_in_specs


class TaskFit(NamedTuple):
    """Whether a model can run one built-in task, and how or why not."""

    task: str
    runs: bool
    detail: str


@dataclass(frozen=True, repr=False)
class ModelCheck(Displayable):
    """What `check_model` found. As a condition it is true if the model is ready.

    Attributes
    ----------
    model : str
        The model's name.
    checks : list of (name, outcome, detail)
        Each trial, whose outcome is "ok", "failed" or "skipped".
    tasks : list of (task, runs, detail)
        Each built-in task, with whether the model can run it.

    Examples
    --------
    >>> import nullrow
    >>> class CountsGC:
    ...     molecule = "dna"
    ...     def score(self, sequence):
    ...         return sequence.count("G") + sequence.count("C")
    >>> "mfass" in [each.task for each in nullrow.check_model(CountsGC()).tasks if each.runs]
    True
    """

    model: str
    checks: list[Check]
    tasks: list[TaskFit]

    def __bool__(self) -> bool:
        return all(check.outcome != "failed" for check in self.checks)

    def to_dict(self) -> Record:
        """Return the result as a dict.

        Returns
        -------
        dict
            What `--json` prints.

        Examples
        --------
        >>> import nullrow
        >>> class CountsGC:
        ...     molecule = "dna"
        ...     def score(self, sequence):
        ...         return sequence.count("G") + sequence.count("C")
        >>> nullrow.check_model(CountsGC()).to_dict()["ready"]
        True
        """
        return {
            "model": self.model,
            "ready": bool(self),
            "checks": [check._asdict() for check in self.checks],
            "tasks": [task._asdict() for task in self.tasks],
        }

    def _sections(self, medium: Medium) -> list[Section]:
        outcome = Paragraph(f"{self.model}: ready", "good") if self else Paragraph(f"{self.model}: NOT READY", "bad")
        checks = TextTable(["Check", "Outcome", "Detail"], [list(check) for check in self.checks], (0, 1, 2))
        rows = [[each.task, "yes" if each.runs else "no", each.detail] for each in self.tasks]
        return [
            Section("", [block]) for block in (outcome, checks, TextTable(["Task", "Runs", "How"], rows, (0, 1, 2)))
        ]


@checks_arguments
def check_model(
    model: Any,
    *,
    device: str = "auto",
    dtype: str = "float32",
    window: int | None = None,
    revision: str | None = None,
    trust_remote_code: bool = False,
) -> ModelCheck:
    """Try a model on made-up sequences for some seconds, to find faults that would give wrong numbers and no error.

    Parameters
    ----------
    model : str, path or object
        A model as for `run`.
    device : str, default "auto"
        Such as "cpu" or "cuda". "auto" takes a GPU if there is one.
    dtype : str, default "float32"
        The precision of the model's weights.
    window : int, optional
        The most tokens in one pass.
    revision : str, optional
        A branch, tag or commit of the model's repo.
    trust_remote_code : bool, default False
        Whether to run the code that the model's repo ships.

    Returns
    -------
    ModelCheck
        Each trial's outcome, and the tasks that the model can run. It is true if no trial failed.

    Examples
    --------
    >>> import numpy as np, nullrow
    >>> class OneHot:
    ...     molecule = "rna"
    ...     def embed(self, sequence):
    ...         return [np.eye(4)[["ACGU".index(base) for base in sequence]]]
    >>> bool(nullrow.check_model(OneHot()))
    True
    """
    options = ModelOptions(
        device=device, dtype=dtype, window=window, revision=revision, trust_remote_code=trust_remote_code
    )
    backend = load_backend(model, options)
    checks, abilities = examine(backend)
    failed = [check.name for check in checks if check.outcome == "failed"]
    tasks = []
    for spec in built_in_specs():
        if failed:
            tasks.append(TaskFit(spec.name, False, f"{failed[0]} failed"))
        elif spec.molecule and abilities.molecules[spec.molecule]:
            tasks.append(TaskFit(spec.name, False, f"it does not read {spec.molecule}"))
        else:
            tasks.append(TaskFit(spec.name, *kind_of(spec).model_fit(spec, abilities)))
    return ModelCheck(backend.name, checks, tasks)
