"""This module finds a model's files (its checkpoint), on disk or on the Hub, and defines the options for running it."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from nullrow.bio.letters import Molecule
from nullrow.errors import InputError, first_line
from nullrow.io import hub
from nullrow.io.reading import file_sha256
from nullrow.paths import user_path

DTYPES = ("float32", "bfloat16", "float16", "float64")
_SMALL_FILES = (".json", ".txt", ".model", ".py")
_WEIGHTS = (".safetensors", ".bin")


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """Says how to run a model. Each field has the meaning of the flag of the same name."""

    strategy: str = "auto"
    device: str = "auto"
    dtype: str = "float32"
    batch_size: int | None = None
    window: int | None = None
    revision: str | None = None
    trust_remote_code: bool = False
    molecule: Molecule | None = None
    """In a task of pairs, whether the model reads the genes' proteins or their DNA."""
    standardise: bool = False

    def __post_init__(self) -> None:
        if self.dtype not in DTYPES:
            raise InputError(f"There is no dtype {self.dtype!r}. Choose from: {', '.join(DTYPES)}.")
        for name, value, least in (("batch size", self.batch_size, 1), ("window", self.window, 8)):
            if value is not None and value < least:
                raise InputError(f"The {name} must be at least {least}, not {value}.")


@dataclass(frozen=True)
class Checkpoint:
    """Describes a saved model whose files are on disk."""

    name: str
    """The path or the Hub id by which the user named the model."""
    folder: Path
    revision: str
    """The Hub commit, or `sha256:` and a hash of a folder's files."""
    config: dict[str, Any]
    """The content of its `config.json`."""
    licence: str = hub.NOT_STATED
    loading: dict[str, Any] = field(default_factory=dict)
    """Further keywords for `from_pretrained`."""


def find_checkpoint(name: str, revision: str | None) -> Checkpoint:
    """Return the checkpoint in the folder `name`. If there is none, download it with `name` as its Hub id."""
    folder = user_path(name)
    if name and folder.is_dir():
        if revision:
            raise InputError(f"{name} is a folder, which has no revisions. Drop --revision.")
    elif folder.is_file():
        raise InputError(f"The model {name} is a file. Name the checkpoint's folder, or an adapter's .py file.")
    elif not name or name.startswith((".", "/", "~")):
        raise InputError(f"There is no model folder {name!r}. Check the path, or give a Hub id.")
    else:
        folder, revision = hub.snapshot(name, "model", _needed_files, revision=revision)
    config = _read_config(folder, name)
    return Checkpoint(name, folder, revision=revision or _fingerprint(folder), config=config, licence=_licence(folder))


def _read_config(folder: Path, name: str) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / "config.json").read_bytes()))
    except FileNotFoundError as error:
        raise InputError(
            f"The model {name} has no config.json. Give a checkpoint that `transformers` saved."
        ) from error
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"The config.json of {name} is damaged ({first_line(error)}). Get a fresh copy.") from error


def _licence(folder: Path) -> str:
    """Return the licence that the model's card states, if it has a readable one."""
    from huggingface_hub import metadata_load

    try:
        return hub.stated_licence(metadata_load(folder / "README.md"))
    except (OSError, ValueError, yaml.YAMLError):
        return hub.NOT_STATED


def _needed_files(files: list[str]) -> list[str]:
    """Choose the files of a repo to download. Repos often hold the weights in several formats, and one is enough."""
    top_level = [name for name in files if "/" not in name]
    small_files = [name for name in top_level if name.endswith(_SMALL_FILES)]
    weights = [name for name in top_level if name.endswith(".safetensors")]
    if not weights:
        weights = [name for name in top_level if name.endswith(".bin")]
    return ["config.json", "README.md", *small_files, *weights]


def _fingerprint(folder: Path) -> str:
    """Return a hash of a folder's weights, settings and code, which stands in for a Hub commit."""
    paths = sorted(path for path in folder.iterdir() if path.is_file() and path.name.endswith(_SMALL_FILES + _WEIGHTS))
    file_hashes = [(path.name, file_sha256(path)) for path in paths]
    return "sha256:" + hashlib.sha256(repr(file_hashes).encode()).hexdigest()
