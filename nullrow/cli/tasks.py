"""The commands that list and build tasks."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import typer

import nullrow
from nullrow.cli import options, printing
from nullrow.cli.application import command

_PANEL = "Find and make tasks"


@command(_PANEL, "nullrow tasks proteingym")
def tasks(
    task: Annotated[str | None, typer.Argument(metavar="[TASK]", help="Show this task's description.")] = None,
    json: options.Json = False,
) -> None:
    """List the built-in tasks, with their sizes and licences."""
    from rich.markdown import Markdown

    from nullrow.tasks.opening import built_in_specs

    known = nullrow.list_tasks()
    chosen = None if task is None else known[task]
    if json:
        printing.show_json(
            [spec.model_dump(exclude={"configs", "suite"}) for spec in built_in_specs() if task in (None, spec.name)]
        )
    elif chosen:
        printing.show(Markdown(chosen.description))
    else:
        printing.show(known)
        printing.show_hint(
            "`nullrow tasks TASK` shows a task's configs and sources; `nullrow run TASK --model MODEL` runs it."
        )


@dataclass
class _NewTaskFlags:
    """How a user's table is split and scored, and what the task says about itself."""

    higher_is_damage: Annotated[
        bool, options.data("--higher-is-damage", help="A high label means harm, so zero-shot scores are negated.")
    ] = False
    test_share: Annotated[
        float | None,
        options.splitting(
            "--test-share",
            metavar="SHARE",
            help="The share of test rows; usually 0.2. With 1 there is no training, which is the default for variants "
            "of a wild type.",
        ),
    ] = None
    validation_share: Annotated[
        float | None,
        options.splitting("--validation-share", metavar="SHARE", help="The share of validation rows; usually 0.1."),
    ] = None
    identity: Annotated[
        float | None,
        options.splitting(
            "--identity", metavar="SHARE", help="Sequences that are at least this alike stay on one side; usually 0.9."
        ),
    ] = None
    by: options.By = None
    hold: options.Hold = None
    primary: options.Primary = None
    capacity: options.Capacity = None
    seed: options.Seed = 0
    name: Annotated[
        str | None, options.output("--name", metavar="TEXT", help="The task's name. By default the folder's.")
    ] = None
    licence: Annotated[
        str | None, options.output("--licence", metavar="TEXT", help="The licence under which the data may be shared.")
    ] = None
    citation: Annotated[str | None, options.output("--citation", metavar="TEXT", help="Whom users should cite.")] = None


@command(_PANEL, "nullrow build examples/screen.csv --label activity --sequence sequence --group family --out my_task")
def build(
    *,
    source: Annotated[
        str,
        typer.Argument(
            metavar="TASK_OR_TABLE", help="Your table, with --label; a built-in task; or a published task to complete."
        ),
    ],
    out: Annotated[
        Path | None,
        options.output(
            "--out", metavar="DIR", help="The new task's folder. A built-in task without one goes to the cache."
        ),
    ] = None,
    sources: options.Sources = None,
    inputs: Annotated[
        list[str] | None,
        options.data(
            "--with",
            metavar="ROLE=FILE",
            help="Build a built-in task from your own files. `nullrow tasks TASK` names the roles. May repeat.",
        ),
    ] = None,
    label: options.Label = None,
    columns: options.ColumnFlags,
    new_task: _NewTaskFlags,
) -> None:
    """Write a task folder, from your own assay or from a built-in task."""
    from nullrow.api.tasks import opened_task
    from nullrow.kinds.base import kind_of

    task = nullrow.build(
        source, out=out, sources=sources or (), inputs=inputs or (), label=label, **asdict(columns), **asdict(new_task)
    )
    printing.show(task)
    spec = opened_task(task).spec
    if out is None:
        printing.show_hint("Built in the cache. Pass --out DIR for a folder of your own.")
    elif kind_of(spec).takes_models(spec):
        printing.show_hint(f"Built in {out}. Next: nullrow run {out} --model MODEL")
    else:
        printing.show_hint(f"Built in {out}. Next: nullrow score {out} FILE")
