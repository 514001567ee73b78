"""Turns what the user gave as a model into a backend: a Hub id, a folder, or an adapter's name, file or object.

An *adapter* is either a `CheckpointAdapter`, which helps to load a `transformers` checkpoint, or a user's own class
with a method such as `embed` or `score`.
"""

import hashlib
import inspect
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from nullrow.errors import InputError, listing, suggest, user_code_errors
from nullrow.models.backend import Backend
from nullrow.models.checkpoint import Checkpoint, ModelOptions, find_checkpoint
from nullrow.models.checkpoint_adapter import CheckpointAdapter, check_requirements, import_packages
from nullrow.models.custom_backend import ADAPTER_METHODS, CustomBackend
from nullrow.paths import is_folder, user_path
from nullrow.plugins import load_script, plugin_files


def load_backend(given: Any, options: ModelOptions) -> Backend:
    """Return the backend that runs a model. A checkpoint is downloaded if need be, but not yet loaded."""
    given_adapter, name = _adapter_and_name(given)
    if given_adapter is not None and not isinstance(given_adapter, CheckpointAdapter):
        return CustomBackend(given_adapter, name=name, code_hash=_code_hash(given_adapter), options=options)
    checkpoint = given if isinstance(given, Checkpoint) else _fetch_checkpoint(name, given_adapter, options)
    adapter = given_adapter or _claiming_adapter(checkpoint.name, checkpoint.config) or CheckpointAdapter()
    adapter = adapter.variant(checkpoint.name, checkpoint.config)
    check_requirements(adapter, checkpoint.name, options)
    # This import comes late, so that a wrong id is refused without waiting seconds for torch.
    from nullrow.models.transformers_backend import TransformersBackend

    import_packages(adapter)
    code_hash = _code_hash(adapter) if adapter.name or given_adapter else None
    return TransformersBackend(checkpoint, options, adapter=adapter, code_hash=code_hash, name=name)


def is_adapter(candidate: Any) -> bool:
    """Return whether a class or an object is an adapter of either kind."""
    candidate_class = candidate if isinstance(candidate, type) else type(candidate)
    if issubclass(candidate_class, CheckpointAdapter):
        return True
    return any(callable(getattr(candidate, method, None)) for method in ADAPTER_METHODS)


@cache
def built_in_adapters() -> dict[str, Any]:
    """Return an instance of each adapter that comes with nullrow, by the name of its file in `adapters/`."""
    return {name: _adapter_from_file(path) for name, path in plugin_files("adapters").items()}


def _adapter_and_name(given: Any) -> tuple[Any, str]:
    """Return the adapter that the user gave, or None for a plain checkpoint, together with the model's name."""
    if isinstance(given, Checkpoint):
        return None, given.name
    if isinstance(given, str | os.PathLike):
        return _adapter_and_name_from_text(os.fspath(given))
    if not is_adapter(given):
        raise InputError(
            "A model is a Hub id, a folder, an adapter's name or file, or an object with a method `embed` or "
            f"`score`; not a {type(given).__name__}. Save a `transformers` model to a folder, and name that."
        )
    adapter = _instance(given)
    return adapter, str(getattr(adapter, "name", "") or type(adapter).__name__)


def _adapter_and_name_from_text(text: str) -> tuple[Any, str]:
    """Read the text as a folder, `FILE.py`, `FILE.py:Class`, a built-in adapter's name or a Hub id, in that order."""
    if is_folder(text):
        return None, text
    file, class_name = text, ""
    if ".py:" in text:
        file, _, class_name = text.rpartition(":")
    if file.endswith(".py"):
        path = user_path(file)
        if not path.is_file():
            raise InputError(f"There is no adapter file {file}. Check the path.")
        folder = str(path.resolve().parent)
        if folder not in sys.path:
            sys.path.append(folder)  # Like a script, the file may import the modules beside it.
        adapter = _adapter_from_file(path, class_name)
        return adapter, str(getattr(adapter, "name", "") or path.stem)
    return built_in_adapters().get(text), text


def _adapter_from_file(path: Path, class_name: str = "") -> Any:
    """Return an instance of the named adapter class in a file, or else of the only one that no other there extends."""
    with user_code_errors(f"Importing {path}"):
        script = load_script(path)
    classes = {}
    for value in vars(script).values():
        is_defined_here = isinstance(value, type) and value.__module__ == script.__name__
        if is_defined_here and is_adapter(value) and not inspect.isabstract(value):
            classes[value.__name__] = value
    if not classes:
        raise InputError(
            f"{path} defines no class with a method `embed` or `score`. Add one, as docs/adapters.md shows."
        )
    if class_name:
        if class_name not in classes:
            raise InputError(f"{path} has no adapter {class_name!r}. {suggest(class_name, classes)}")
        return _instance(classes[class_name])
    bases = [base for adapter_class in classes.values() for base in adapter_class.__mro__[1:]]
    candidates = [name for name, adapter_class in classes.items() if adapter_class not in bases]
    if len(candidates) > 1:
        raise InputError(f"{path} holds the adapters {listing(candidates)}. Choose one, as in {path}:{candidates[0]}.")
    return _instance(classes[candidates[0]])


def _instance(adapter: Any) -> Any:
    """Return the adapter itself if it is an object, or a new instance if it is a class."""
    if not isinstance(adapter, type):
        return adapter
    with user_code_errors(f"`{adapter.__name__}()`"):
        return adapter()


def _code_hash(adapter: Any) -> str:
    """Return a hash of the source files that define the adapter's class and its base classes."""
    digest = hashlib.sha256()
    for adapter_class in type(adapter).__mro__[:-1]:
        try:
            digest.update(Path(inspect.getfile(adapter_class)).read_bytes())
        except (OSError, TypeError):
            with suppress(OSError, TypeError):
                digest.update(inspect.getsource(adapter_class).encode())
    return "sha256:" + digest.hexdigest()


def _claiming_adapter(name: str, config: dict[str, Any] | None) -> CheckpointAdapter | None:
    """Return the first built-in adapter that handles a checkpoint, or None. Before the download, `config` is None."""
    for adapter in built_in_adapters().values():
        if isinstance(adapter, CheckpointAdapter) and adapter.claims(name, config):
            return adapter
    return None


def _fetch_checkpoint(name: str, given_adapter: CheckpointAdapter | None, options: ModelOptions) -> Checkpoint:
    """Find or download the checkpoint. If its adapter cannot run here, refuse it before the download."""
    source = given_adapter.checkpoint if given_adapter else name
    revision = options.revision
    if not is_folder(source):
        adapter = given_adapter or _claiming_adapter(source, None)
        if adapter:
            check_requirements(adapter.variant(source, None), source, options)
            revision = revision or adapter.revision
    try:
        return find_checkpoint(source, revision)
    except InputError as error:
        if "/" in source or is_folder(source) or given_adapter:
            raise
        # A bare word may be a built-in adapter's name, misspelled. `suggest` asks a question only if one is close.
        suggestion = suggest(source, built_in_adapters())
        if not suggestion.endswith("?"):
            raise
        raise InputError(f"{error} {suggestion}") from error
