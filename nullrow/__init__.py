"""Benchmarks for protein, RNA and DNA models that never print a score without its controls.

The names in `__all__` are the public interface. Each function does what the command of the same name does.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nullrow.errors import InputError
from nullrow.plugins import metric_path
from nullrow.version import __version__

if TYPE_CHECKING:
    from nullrow.api.audit import audit
    from nullrow.api.build import build
    from nullrow.api.check_model import check_model
    from nullrow.api.compare import compare
    from nullrow.api.leaderboard import leaderboard
    from nullrow.api.pick import pick
    from nullrow.api.run import run
    from nullrow.api.score import score
    from nullrow.api.tasks import list_tasks, load_task
    from nullrow.api.verify import verify
    from nullrow.hub.publishing.publish import publish
    from nullrow.models.checkpoint_adapter import CheckpointAdapter
    from nullrow.report.report import Report

__all__ = [
    "CheckpointAdapter",
    "InputError",
    "Report",
    "__version__",
    "audit",
    "build",
    "check_model",
    "compare",
    "leaderboard",
    "list_tasks",
    "load_task",
    "metric_path",
    "pick",
    "publish",
    "run",
    "score",
    "verify",
]

_MODULES = {
    "CheckpointAdapter": "models.checkpoint_adapter",
    "Report": "report.report",
    "audit": "api.audit",
    "build": "api.build",
    "check_model": "api.check_model",
    "compare": "api.compare",
    "leaderboard": "api.leaderboard",
    "list_tasks": "api.tasks",
    "load_task": "api.tasks",
    "pick": "api.pick",
    "publish": "hub.publishing.publish",
    "run": "api.run",
    "score": "api.score",
    "verify": "api.verify",
}


def __getattr__(name: str) -> Any:
    # Each is imported on first use, so that `nullrow --help` answers at once.
    if name not in _MODULES:
        raise AttributeError(f"module 'nullrow' has no attribute {name!r}")
    return getattr(import_module(f"nullrow.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
