"""From what a user gave as `model` to loaded models, each under its name in the report."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from nullrow.core.registry import KINDS
from nullrow.errors import InputError
from nullrow.kinds.base import kind_of
from nullrow.limits import check_limits
from nullrow.models.checkpoint import ModelOptions
from nullrow.models.loading import is_adapter, load_backend
from nullrow.models.sources import ModelSource
from nullrow.paths import is_folder
from nullrow.scores.naming import split_name, unreserved
from nullrow.tasks.opening import built_in_specs
from nullrow.tasks.spec import TaskSpec


@dataclass(frozen=True, eq=False)
class ModelRequest:
    """One model as the user gave it, and the name that they chose for it, if any."""

    model: Any
    name: str | None = None

    def is_among(self, names: Sequence[str]) -> bool:
        """Return whether the model was given by one of these names. Those cannot be given another."""
        if not (isinstance(self.model, str) and self.model in names):
            return False
        if self.name:
            raise InputError(f"{self.model} is built in, and keeps its name. Drop {self.name}=.")
        return True


def requested_models(given: Any, options: ModelOptions) -> list[ModelRequest]:
    """Return each model once, and refuse what can be refused before a task or a model is downloaded."""
    if given is None:
        requests = []
    elif isinstance(given, Mapping) and not is_adapter(given):
        requests = [ModelRequest(model, str(name)) for name, model in given.items()]
    else:
        # An adapter object is one model, whatever else it can do.
        is_one = isinstance(given, str | type) or not isinstance(given, Iterable) or is_adapter(given)
        requests = [_parsed(model) for model in ([given] if is_one else given)]
    distinct = {(request.name, _identity(request.model)): request for request in requests}
    check_limits(n_scorers=len(distinct))
    if options.revision and len(distinct) > 1:
        raise InputError("--revision names a commit of one repo. Run one model with it, or download each to a folder.")
    strategies = list(
        dict.fromkeys(["auto", *(name for kind in KINDS.all().values() for name in kind.scoring_methods())])
    )
    if options.strategy not in strategies:
        raise InputError(f"There is no strategy {options.strategy!r}. Choose from: {', '.join(strategies)}.")
    return list(distinct.values())


def _parsed(model: Any) -> ModelRequest:
    if not isinstance(model, str):
        return ModelRequest(model)
    name, rest = split_name(model)
    return ModelRequest(rest, name)


def _identity(model: Any) -> str | int:
    return os.fspath(model) if isinstance(model, str | os.PathLike) else id(model)


def load_models(requests: Sequence[ModelRequest], options: ModelOptions, spec: TaskSpec) -> list[ModelSource]:
    """Return the models as sources of scores for this task."""
    kind = kind_of(spec)
    sources: list[ModelSource] = []
    for request in requests:
        _refuse_model_of_another_kind(request.model)
        backend = load_backend(request.model, options)
        name = unreserved(request.name or backend.name, kind.control_names(spec))
        if any(source.name == name for source in sources):
            raise InputError(f"Two models are named {name}. Give each its own name, as in --model NAME=MODEL.")
        sources.append(ModelSource(name, backend, kind.scoring_method))
    return sources


def _refuse_model_of_another_kind(model: Any) -> None:
    for kind in KINDS.all().values():
        if isinstance(model, str) and model in kind.built_in_models and not is_folder(model):
            tasks = [spec.name for spec in built_in_specs() if spec.kind == kind.name]
            raise InputError(
                f"{model} is built into tasks of the kind {kind.name}, so it runs only as in "
                f"`nullrow run {tasks[0] if tasks else 'TASK'} --model {model}`."
            )
