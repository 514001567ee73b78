"""Calls a verb with a command's options, and prints what it returns."""

import json
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import nullrow
from nullrow.errors import InputError, listing, suggest

_MOST_FAILURES = 6


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def show(view: Any) -> None:
    from nullrow.report import screen

    if sys.stdout.isatty():
        screen.console().print(view, crop=False)
    else:
        print(screen.as_text(view))


def report(verb: str, options: dict[str, Any], *, positional: Sequence[str] = ()) -> None:
    options = _given(options)
    as_json, form = options.pop("json"), options.pop("format", "text")
    if as_json and form != "text":
        raise InputError(f"--json and --format {form} both ask for standard output. Use --out to get every form.")
    arguments = [options.pop(name) for name in positional]
    with redirect_stdout(sys.stderr):  # A model's own code may print.
        result = getattr(nullrow, verb)(*arguments, **options)
    if as_json:
        print(result.to_json())
    elif form == "text":
        show(result)
    else:
        print(getattr(result, form if form == "methods" else f"to_{form}")())
    if "out" in options:
        print(f"Saved to {options['out']}", file=sys.stderr)


def tasks(name: str | None, *, as_json: bool) -> None:
    from rich.markdown import Markdown

    from nullrow.report import screen
    from nullrow.tasks.opening import built_in_folders, built_in_specs

    folders, specs = built_in_folders(), built_in_specs()
    if name is not None and name not in folders:
        raise InputError(f"There is no built-in task {name!r}. {suggest(name, folders)}")
    if as_json:
        records = [spec.model_dump(exclude={"configs", "suite"}) for spec in specs if name in (None, spec.name)]
        print(json.dumps(records, indent=1))
    elif name:
        show(Markdown((folders[name] / "README.md").read_text("utf-8")))
    else:
        lines = []
        for spec in specs:
            join = "" if spec.redistributable else "; its rows are never uploaded"
            lines += [
                (spec.name, f"{spec.title}. {spec.size}; {spec.molecule or 'pairs'}; {spec.primary_metric}."),
                ("", f"Licence: {spec.licence}{join}."),
            ]
        hint = "`nullrow tasks TASK` shows a task's configs and sources; `nullrow run TASK --model MODEL` runs it."
        show(screen.spaced([[screen.Tagged(lines, "bold")], [screen.Line(hint, "dim")]]))


def build(options: dict[str, Any]) -> None:
    from nullrow.api.build import build as build_task
    from nullrow.bio.splits import SPLITS
    from nullrow.report import screen
    from nullrow.report.tables import TextTable

    out = options["out"]
    task = build_task(**_given(options))
    configs = task.spec.configs
    rows = [
        [name, *(f"{each.rows.get(split, 0):,}" for split in SPLITS), each.resampling_unit]
        for name, each in configs.items()
    ]
    sheet = TextTable("", ["Config", "Train", "Validation", "Test", "Resampling unit"], rows, (0, 4))
    notes = list(dict.fromkeys(note for config in configs.values() for note in config.notes))
    notes += [f"Not under --from: {listing(task.missing, len(task.missing))}."] if task.missing else []
    how = (
        "score {} FILE"
        if task.spec.kind == "table"
        or (task.spec.kind == "pairs" and not any("genes" in each.sha256 for each in configs.values()))
        else "run {} --model MODEL"
    )
    notes.append(
        f"Built in {out}. Next: nullrow {how.format(out)}"
        if out
        else "Built in the cache. Pass --out DIR for a folder of your own."
    )
    show(screen.spaced([[screen.TableView(sheet)], list(map(screen.Line, notes))]))


def verification(folder: Path, *, as_json: bool) -> bool:
    from nullrow.report import screen

    result = nullrow.verify(folder)
    if as_json:
        print(json.dumps(result.to_dict(), indent=1))
        return bool(result)
    failures = result.failures
    if len(failures) > _MOST_FAILURES:
        failures = [*failures[:_MOST_FAILURES], f"And {len(failures) - _MOST_FAILURES:,} more; --json lists all."]
    verdict = screen.Line(f"{folder}: {'verified' if result else 'FAILED'}", "bold green" if result else "bold red")
    lines = [
        (tag, text)
        for tag, texts in (("failed", failures), ("checked", result.checked), ("not checked", result.not_checked))
        for text in texts
    ]
    show(screen.spaced([[verdict], [screen.Tagged(lines, "bold")]]))
    return bool(result)


def model_check(options: dict[str, Any]) -> bool:
    from nullrow.api.check_model import check_model
    from nullrow.report import screen
    from nullrow.report.tables import TextTable

    as_json = options.pop("json")
    with redirect_stdout(sys.stderr):
        result = check_model(**options)
    if as_json:
        print(json.dumps(result, indent=1))
        return result["ready"]
    checks = [[each["name"], each["outcome"], each["detail"]] for each in result["checks"]]
    tasks = [[each["task"], "yes" if each["runs"] else "no", each["detail"]] for each in result["tasks"]]
    words, colour = ("ready", "green") if result["ready"] else ("NOT READY", "red")
    sheets = [
        TextTable("", ["Check", "Outcome", "Detail"], checks, (2,)),
        TextTable("", ["Task", "Runs", "How"], tasks, (2,)),
    ]
    heading = screen.Line(f"{result['model']}: {words}", f"bold {colour}")
    show(screen.spaced([[heading], *([screen.TableView(sheet, align="left")] for sheet in sheets)]))
    return result["ready"]
