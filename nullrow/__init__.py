"""Benchmarks for protein, RNA and DNA models that never print a score without its controls.

The names in `__all__` are the public interface.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nullrow.errors import InputError
from nullrow.plugins import metric_path
from nullrow.version import __version__

if TYPE_CHECKING:
    from nullrow.api.audit import audit
    from nullrow.api.pick import pick
    from nullrow.api.run import run
    from nullrow.api.score import score
    from nullrow.api.verify import verify
    from nullrow.models.checkpoint_adapter import CheckpointAdapter
    from nullrow.report.report import Report

__all__ = [
    "CheckpointAdapter",
    "InputError",
    "Report",
    "__version__",
    "audit",
    "metric_path",
    "pick",
    "run",
    "score",
    "verify",
]
_CLASSES = {"Report": "report.report", "CheckpointAdapter": "models.checkpoint_adapter"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `nullrow --help` answers at once.
    if name not in __all__:
        raise AttributeError(f"module 'nullrow' has no attribute {name!r}")
    return getattr(import_module("nullrow." + _CLASSES.get(name, f"api.{name}")), name)


def __dir__() -> list[str]:
    return __all__
