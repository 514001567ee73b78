"""This module decides which data may leave the user's machine. Every upload is checked here."""

from collections.abc import Iterable

from nullrow.core.study import Record
from nullrow.tasks.opening import built_in_specs
from nullrow.tasks.spec import TaskSpec


def _why_sources_are_withheld(source_names: Iterable[str], contents: tuple[str, ...]) -> str | None:
    """Return why the `contents` (labels, sequences or both) of these source files may not be uploaded, or None.

    The files are recognised by their names, whatever the task calls itself or says of its licence.
    """
    credits = [credit for spec in built_in_specs() for credit in spec.credits if credit.withhold in contents]
    for name in source_names:
        for credit in credits:
            if credit.covers(name):
                return f"it holds {credit.what} from {name} (licence: {credit.licence})"
    return None


def why_config_is_withheld(spec: TaskSpec, name: str) -> str | None:
    """Return why a config's rows may not be uploaded, as a clause for a message, or None if they may."""
    config = spec.configs[name]
    source_names = [source.name for source in config.sources]
    if reason := _why_sources_are_withheld(source_names, ("labels", "sequences")):
        return reason
    if config.redistributable is False:
        return "it was joined from files that state no licence"
    return None if spec.redistributable else f"its licence is: {spec.licence}"


def why_report_is_withheld(report: Record) -> str | None:
    """Return why a report may not be uploaded, or None if it may. Its items hold the labels, but no sequences."""
    task = report["task"]
    # A report without the key `redistributable` is judged by the built-in task of its name and title.
    built_in_allows = any(
        (spec.name, spec.title) == (task["name"], task["title"]) and spec.redistributable for spec in built_in_specs()
    )
    is_allowed = task.get("redistributable", built_in_allows)
    source_names = [source["name"] for source in report["receipt"]["sources"]]
    if reason := _why_sources_are_withheld(source_names, ("labels",)):
        return reason
    return None if is_allowed else f"{task['name']} may not be redistributed"
