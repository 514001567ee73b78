"""Prints what the public functions return. Standard output gets the result alone."""

import json
import sys
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from typing import Any

from nullrow.cli.options import ReportFlags


def only_the_result() -> AbstractContextManager[Any]:
    """Send to standard error whatever is printed inside, since a model's own code may print."""
    return redirect_stdout(sys.stderr)


def show(result: Any) -> None:
    """Print a result for people: in colour and at the terminal's width, or plainly into a pipe."""
    from nullrow.report import screen

    if sys.stdout.isatty():
        screen.console().print(result, crop=False)
    else:
        print(screen.as_text(result))


def show_hint(text: str) -> None:
    """Print a last line, after an empty one."""
    from nullrow.report.screen import Line

    print()
    show(Line(text, "dim"))


def show_json(data: Any) -> None:
    """Print dicts and lists as JSON."""
    print(json.dumps(data, indent=1))


def show_saved(out: Path | None) -> None:
    """Say where a result was saved, if it was."""
    if out is not None:
        print(f"Saved to {out}", file=sys.stderr)


def show_report(report: Any, output: ReportFlags) -> None:
    """Print a report in the form that was asked for."""
    forms = {"markdown": report.to_markdown, "latex": report.to_latex, "methods": report.methods}
    if output.json:
        print(report.to_json())
    elif output.format in forms:
        print(forms[output.format]())
    else:
        show(report)
    show_saved(output.out)
