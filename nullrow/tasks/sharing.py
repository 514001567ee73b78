"""What may leave the user's machine. Every upload asks here."""

from collections.abc import Iterable

from nullrow.core.study import Record
from nullrow.tasks.opening import built_in_specs
from nullrow.tasks.spec import TaskSpec


def _withheld(sources: Iterable[str], kinds: tuple[str, ...]) -> str | None:
    """By the names of the source files, whatever the task calls itself or says of its licence."""
    credits = [credit for spec in built_in_specs() for credit in spec.credits if credit.withhold in kinds]
    found = ((name, credit) for name in sources for credit in credits if credit.covers(name))
    return next((f"it holds {credit.what} from {name} (licence: {credit.licence})" for name, credit in found), None)


def why_config_is_withheld(spec: TaskSpec, name: str) -> str | None:
    config = spec.configs[name]
    if reason := _withheld((source.name for source in config.sources), ("labels", "sequences")):
        return reason
    if config.redistributable is False:
        return "it was joined from files that state no licence"
    return None if spec.redistributable else f"its licence is: {spec.licence}"


def why_report_is_withheld(report: Record) -> str | None:
    """A report's items hold the labels, and no sequences."""
    task, sources = report["task"], (source["name"] for source in report["receipt"]["sources"])
    # Reports from before this key was added are judged by the built-in task of their name.
    usual = any(
        (each.name, each.title) == (task["name"], task["title"]) and each.redistributable for each in built_in_specs()
    )
    allowed = task.get("redistributable", usual)
    return _withheld(sources, ("labels",)) or (None if allowed else f"{task['name']} may not be redistributed")
