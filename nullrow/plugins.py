"""Finds the plug-in folders by name, in a checkout and in the wheel alike."""

import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from nullrow.errors import InputError, suggest

_PACKAGE = Path(__file__).resolve().parent


def plugin_root(kind: str) -> Path:
    in_checkout = (_PACKAGE.parent / "pyproject.toml").is_file() and (_PACKAGE.parent / kind).is_dir()
    return _PACKAGE.parent / kind if in_checkout else _PACKAGE / "_plugins" / kind


def plugin_folders(kind: str) -> dict[str, Path]:
    return {folder.name: folder for folder in sorted(plugin_root(kind).iterdir()) if (folder / "README.md").is_file()}


def plugin_files(kind: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted(plugin_root(kind).glob("*.py"))}


def load_script(path: Path) -> ModuleType:
    name = f"nullrow_plugin_{path.parent.name}_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def metric_path(name: str) -> str:
    """The folder of one of nullrow's metric modules, for `evaluate.load`."""
    folders = plugin_folders("metrics")
    if name not in folders:
        raise InputError(f"There is no metric module {name!r}. {suggest(name, folders)}")
    return str(folders[name])
