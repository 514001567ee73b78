"""The commands that share results: `publish`, `leaderboard` and `space`."""

import json as json_text
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from nullrow.cli import options as o
from nullrow.cli.printing import show
from nullrow.errors import InputError, listing
from nullrow.paths import user_path


def publish(
    kind: Annotated[str, typer.Argument(metavar="KIND", help="task, metric, space or results.")],
    namespace: Annotated[
        str, typer.Option("--namespace", metavar="NAME", help="Your user or organisation on the Hub.")
    ],
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]...",
            help="Tasks; metrics, by default all; the tasks that the Space offers; or folders that --out wrote.",
        ),
    ] = None,
    sources: o.Sources = None,
    licence: Annotated[
        str | None,
        o.data("--licence", metavar="TEXT", help="For results: the models' licence, in place of their cards'."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the files, and upload nothing.")] = False,
    private: Annotated[bool, typer.Option("--private", help="Make new repos private.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Allow data that the repo has to be removed.")] = False,
    out: Annotated[
        Path | None, o.output("--out", metavar="DIR", help="Keep the repos' files in this new folder.")
    ] = None,
    json: o.Json = False,
) -> None:
    """Upload tasks, metric modules, the Space or results to the Hugging Face Hub."""
    options: dict[str, Any] = {name: value for name, value in locals().items() if value is not None and name != "json"}
    from nullrow.hub.publishing.publish import publish as upload
    from nullrow.report import screen

    with redirect_stdout(sys.stderr):
        records = upload(options.pop("kind"), options.pop("names", []), **options)
    if json:
        print(json_text.dumps(records, indent=1))
        return
    sections: list[list[Any]] = []
    for each in records:
        lines = [("files", f"{listing(each['files'], 12)} ({each['bytes'] / 1e6:,.2f} MB)")] * bool(each["files"])
        lines += [("removed", listing(each["removed"]))] * bool(each["removed"]) + [
            ("note", text) for text in each["notes"]
        ]
        heading = screen.Line(f"{each['type']} {each['repo']}: {each['outcome']}", "bold")
        sections.append([heading, *([screen.Tagged(lines, "dim")] if lines else [])])
    show(screen.spaced(sections))


def leaderboard(
    places: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PLACE]...",
            help="Folders with reports at any depth, or results repos' Hub ids. By default the local Space's store.",
        ),
    ] = None,
    compare: Annotated[
        tuple[str, str] | None, typer.Option("--compare", metavar="A B", help="Print two models' paired difference.")
    ] = None,
    out: Annotated[
        Path | None, o.output("--out", metavar="DIR", help="Write the tables as CSV, JSON and a page.")
    ] = None,
    eval_results: Annotated[
        str | None,
        o.output(
            "--eval-results", metavar="NAMESPACE", help="Also write .eval_results YAML, for the tasks published there."
        ),
    ] = None,
    json: o.Json = False,
) -> None:
    """Rank stored results beside their controls, from their per-item scores."""
    from nullrow.hub.publishing.repos import check_namespace, repo_id
    from nullrow.hub.space.settings import usual_store
    from nullrow.leaderboards import exports, tables
    from nullrow.leaderboards.cache import LeaderboardCache
    from nullrow.leaderboards.stores import open_store
    from nullrow.progress import note
    from nullrow.report import screen

    if (eval_results and not out) or (compare and out):
        raise InputError("--eval-results needs --out, and --compare only prints. Give one of them at a time.")
    if not places and not usual_store().is_dir():
        raise InputError("There are no results yet. Name a folder that `nullrow run --out` wrote, or a results repo.")
    places = places or [str(usual_store())]
    leaderboards = LeaderboardCache(list(map(open_store, places)))
    if not leaderboards.boards():
        raise InputError(
            next(iter(leaderboards.left_out), f"{listing(places)} holds no report. Name a folder that --out wrote.")
        )
    for why in leaderboards.left_out:
        note(f"Left out: {why}")
    if compare:
        records = leaderboards.compare(*compare)
        sheets, text = [tables.comparison_sheet(records)], json_text.dumps(records, indent=1)
    else:
        found = leaderboards.tables()
        sheets, text = list(map(tables.sheet, found)), exports.as_json(found, leaderboards.left_out)
    if out:
        check_namespace(eval_results or "unused")
        datasets = {table["task"]: repo_id(eval_results or "", table["task"]) for table in found}
        exports.save(
            found, leaderboards.left_out, user_path(out), exports.eval_results(found, datasets) if eval_results else {}
        )
        note(f"Saved to {out}")
    if json:
        print(text)
    else:
        views: list[list[Any]] = [
            [screen.Line(each.title, "bold"), screen.TableView(each, optional=0 if compare else 3)] for each in sheets
        ]
        for view, each in zip(views, sheets, strict=True):
            view += [screen.Line(each.note, "dim")] * bool(each.note)
        rule = f"{tables.RULE} A narrow screen drops the last columns; --json and --out have all."
        show(screen.spaced([*views, [screen.Line(rule, "dim")] * (not compare)]))


def space(
    store: Annotated[
        str | None,
        typer.Option(
            "--store", metavar="DIR", help="Where results are kept; by default ~/.local/share/nullrow/results."
        ),
    ] = None,
    tasks: Annotated[
        list[str] | None,
        typer.Option("--task", metavar="TASK", help="A task to offer, in place of the usual. May repeat."),
    ] = None,
    sources: o.Sources = None,
) -> None:
    """Start the Gradio Space on this machine. GRADIO_SERVER_PORT chooses its port."""
    import importlib.util

    from nullrow.hub.space.settings import USUAL_TASKS, SpaceSettings, usual_store
    from nullrow.io.writing import check_writable
    from nullrow.plugins import load_script, plugin_root
    from nullrow.tasks.opening import open_task

    if importlib.util.find_spec("gradio") is None:
        raise InputError("The Space needs gradio. Install the extra: `pip install '.[space]'` in nullrow's checkout.")
    for task in tasks or ():
        open_task(task, sources or ())
    folder = user_path(store) if store else usual_store()
    check_writable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    print(f"Results are kept in {folder}", file=sys.stderr)
    load_script(plugin_root("space") / "app.py").serve(
        SpaceSettings(str(folder.resolve()), tasks or USUAL_TASKS, sources or ())
    )
