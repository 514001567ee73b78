"""This module finds plug-ins, such as metric modules and adapters, in a checkout or in the installed package."""

import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from nullrow.errors import InputError, suggest

_PACKAGE = Path(__file__).resolve().parent


def plugin_root(kind: str) -> Path:
    """Return the folder that holds the plug-ins of one kind, such as "metrics" or "adapters"."""
    in_checkout = (_PACKAGE.parent / "pyproject.toml").is_file() and (_PACKAGE.parent / kind).is_dir()
    return _PACKAGE.parent / kind if in_checkout else _PACKAGE / "_plugins" / kind


def plugin_folders(kind: str) -> dict[str, Path]:
    """Return, by name, the plug-ins of one kind that are folders with a README.md."""
    return {folder.name: folder for folder in sorted(plugin_root(kind).iterdir()) if (folder / "README.md").is_file()}


def plugin_files(kind: str) -> dict[str, Path]:
    """Return, by name, the plug-ins of one kind that are single Python files."""
    return {path.stem: path for path in sorted(plugin_root(kind).glob("*.py"))}


def load_script(path: Path) -> ModuleType:
    """Run a Python file and return it as a module."""
    name = f"nullrow_plugin_{path.parent.name}_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def metric_path(name: str) -> str:
    """Return the folder of one of nullrow's metric modules, to pass to `evaluate.load`.

    The modules are installed with nullrow, so nothing is downloaded.

    Parameters
    ----------
    name : str
        The module's name: "auroc", "correlation", "motif_recovery", "mse", "ndcg", "pair_auroc",
        "recall_at_capacity", "structure_audit" or "top_recall".

    Returns
    -------
    path : str
        The absolute path of the module's folder. Its README.md defines the metric and gives an example.

    Raises
    ------
    InputError
        If there is no module of that name.

    Examples
    --------
    >>> from pathlib import Path
    >>> import nullrow
    >>> path = nullrow.metric_path("ndcg")
    >>> Path(path).name
    'ndcg'
    >>> (Path(path) / "ndcg.py").is_file()
    True

    `evaluate.load(path)` then returns the metric.
    """
    folders = plugin_folders("metrics")
    if name not in folders:
        raise InputError(f"There is no metric module {name!r}. {suggest(name, folders)}")
    return str(folders[name])
