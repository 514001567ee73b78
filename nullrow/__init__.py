"""Benchmarks for protein, RNA and DNA models that never print a score without its controls.

The names in `__all__` are the public interface.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nullrow.errors import InputError
from nullrow.plugins import metric_path
from nullrow.version import __version__

if TYPE_CHECKING:
    from nullrow.models.families import CheckpointAdapter
    from nullrow.report.report import Report
    from nullrow.verbs.audit import audit
    from nullrow.verbs.pick import pick
    from nullrow.verbs.run import run
    from nullrow.verbs.score import score
    from nullrow.verbs.verify import verify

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
_CLASSES = {"Report": "report.report", "CheckpointAdapter": "models.families"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `nullrow --help` answers at once.
    if name not in __all__:
        raise AttributeError(f"module 'nullrow' has no attribute {name!r}")
    return getattr(import_module("nullrow." + _CLASSES.get(name, f"verbs.{name}")), name)


def __dir__() -> list[str]:
    return __all__
