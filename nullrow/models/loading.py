"""From what the user gave as a model to its backend: an adapter's name or file, an object, a folder or a Hub id."""

import hashlib
import inspect
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from nullrow.errors import InputError, listing, own_code, suggest
from nullrow.models.backend import Backend
from nullrow.models.checkpoint import Checkpoint, ModelOptions, find_checkpoint
from nullrow.models.checkpoint_adapter import CheckpointAdapter, import_packages, require
from nullrow.models.custom_backend import METHODS, CustomBackend
from nullrow.paths import is_folder, user_path
from nullrow.plugins import load_script, plugin_files


def is_adapter(candidate: Any) -> bool:
    kind = candidate if isinstance(candidate, type) else type(candidate)
    return issubclass(kind, CheckpointAdapter) or any(callable(getattr(candidate, name, None)) for name in METHODS)


def _instance(adapter: Any) -> Any:
    if not isinstance(adapter, type):
        return adapter
    with own_code(f"`{adapter.__name__}()`"):
        return adapter()


def _from_file(path: Path, wanted: str = "") -> Any:
    with own_code(f"Importing {path}"):
        script = load_script(path)
    own = [each for each in vars(script).values() if isinstance(each, type) and each.__module__ == script.__name__]
    own = [each for each in own if is_adapter(each) and not inspect.isabstract(each)]
    named = {each.__name__: each for each in own}
    leaves = [name for name, each in named.items() if not any(each in other.__mro__[1:] for other in own)]
    if not named:
        raise InputError(f"{path} defines no class with a method `embed` or `score`. Add one: docs/adapters.md.")
    if wanted and wanted not in named:
        raise InputError(f"{path} has no adapter {wanted!r}. {suggest(wanted, named)}")
    if not wanted and len(leaves) > 1:
        raise InputError(f"{path} holds the adapters {listing(leaves)}. Choose one, as in {path}:{leaves[0]}.")
    return _instance(named[wanted or leaves[0]])


@cache
def built_in_adapters() -> dict[str, Any]:
    return {name: _from_file(path) for name, path in plugin_files("adapters").items()}


def _code_hash(adapter: Any) -> str:
    """Of the files that define its class and the bases."""
    digest = hashlib.sha256()
    for kind in type(adapter).__mro__[:-1]:
        try:
            digest.update(Path(inspect.getfile(kind)).read_bytes())
        except (OSError, TypeError):
            with suppress(OSError, TypeError):
                digest.update(inspect.getsource(kind).encode())
    return "sha256:" + digest.hexdigest()


def _adapter_for(given: Any) -> tuple[Any, str]:
    """None for a plain checkpoint; and the model's name."""
    if isinstance(given, Checkpoint):
        return None, given.name
    if not isinstance(given, str | os.PathLike):
        if not is_adapter(given):
            raise InputError(
                "A model is a Hub id, a folder, an adapter's name or file, or an object with a method `embed` or "
                f"`score`; not a {type(given).__name__}. Save a `transformers` model to a folder, and name that."
            )
        adapter = _instance(given)
        return adapter, str(getattr(adapter, "name", "") or type(adapter).__name__)
    text = os.fspath(given)
    file, _, wanted = text.rpartition(":") if ".py:" in text else (text, "", "")
    if is_folder(text):
        return None, text
    if file.endswith(".py"):
        if not (path := user_path(file)).is_file():
            raise InputError(f"There is no adapter file {file}. Check the path.")
        if (folder := str(path.resolve().parent)) not in sys.path:
            sys.path.append(folder)  # As for a script, the modules beside it can be imported.
        adapter = _from_file(path, wanted)
        return adapter, str(getattr(adapter, "name", "") or path.stem)
    if text == "profile":
        raise InputError(
            "profile is fitted on a family's alignment, so it runs only as `nullrow run motif --model profile`."
        )
    return built_in_adapters().get(text), text


def load_backend(given: Any, options: ModelOptions) -> Backend:
    adapter, name = _adapter_for(given)
    if adapter is not None and not isinstance(adapter, CheckpointAdapter):
        return CustomBackend(adapter, name, _code_hash(adapter), options)
    checkpoint = given if isinstance(given, Checkpoint) else _checkpoint(name, adapter, options)
    claiming = (each for each in _families() if each.claims(checkpoint.name, checkpoint.config))
    family = (adapter or next(claiming, CheckpointAdapter())).variant(checkpoint.name, checkpoint.config)
    require(family, checkpoint.name, options)
    # Only now, so that a wrong id is refused before torch takes its seconds.
    from nullrow.models.transformers_backend import TransformersBackend

    import_packages(family)
    return TransformersBackend(
        checkpoint, options, family, _code_hash(family) if family.name or adapter else None, name=name
    )


def _families() -> list[CheckpointAdapter]:
    return [each for each in built_in_adapters().values() if isinstance(each, CheckpointAdapter)]


def _checkpoint(name: str, chosen: CheckpointAdapter | None, options: ModelOptions) -> Checkpoint:
    source, revision = chosen.checkpoint if chosen else name, options.revision
    if not is_folder(source) and (
        by_id := chosen or next((each for each in _families() if each.claims(source, None)), None)
    ):
        require(by_id.variant(source, None), source, options)
        revision = revision or by_id.revision
    try:
        return find_checkpoint(source, revision)
    except InputError as error:
        if (
            "/" in source
            or is_folder(source)
            or chosen
            or not (near := suggest(source, built_in_adapters())).endswith("?")
        ):
            raise
        raise InputError(f"{error} {near}") from error
