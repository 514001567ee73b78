"""The commands that share results: `leaderboard`, `publish` and `space`."""

import importlib.util
import sys
from pathlib import Path
from typing import Annotated

import typer

import nullrow
from nullrow.cli import options, printing
from nullrow.cli.application import command
from nullrow.errors import InputError
from nullrow.paths import user_path
from nullrow.plugins import load_script, plugin_root
from nullrow.progress import note

_PANEL = "Share results"


@command(_PANEL, "nullrow leaderboard runs --out board")
def leaderboard(
    places: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PLACE",
            help="Folders with reports at any depth, or the Hub ids of results repos. By default the local Space's "
            "results.",
        ),
    ] = None,
    compare: Annotated[
        tuple[str, str] | None,
        options.statistics(
            "--compare", metavar="A B", help="Print the paired difference between two models, in place of the tables."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        options.output("--out", metavar="DIR", help="Save the tables in this folder, as CSV, JSON and a page."),
    ] = None,
    eval_results: Annotated[
        str | None,
        options.output(
            "--eval-results",
            metavar="NAMESPACE",
            help="Also write the Hub's .eval_results files, for the tasks that are published in this namespace.",
        ),
    ] = None,
    json: options.Json = False,
) -> None:
    """Rank stored results beside their controls. Every number is computed again from the stored scores."""
    if compare and out:
        raise InputError("--compare only prints, so it has no --out. Drop one of them.")
    board = nullrow.leaderboard(places or (), out=out, eval_results=eval_results)
    if compare or json:  # The printed tables end with these themselves.
        for why in board.left_out:
            note(f"Left out: {why}")
    if compare and json:
        printing.show_json(board.compare(*compare).differences)
    elif compare:
        printing.show(board.compare(*compare))
    elif json:
        print(board.to_json())
    else:
        printing.show(board)
        printing.show_hint("A narrow screen drops the last columns; --json and --out have all.")
    printing.show_saved(out)


@command(_PANEL, "nullrow publish metric auroc --namespace my-lab --dry-run")
def publish(
    *,
    kind: Annotated[str, typer.Argument(metavar="KIND", help="What to publish: task, metric, space or results.")],
    namespace: Annotated[str, options.hub("--namespace", metavar="NAME", help="Your user or organisation on the Hub.")],
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="NAME",
            help="The tasks; the metrics, by default all; the tasks that the Space offers; or folders that --out "
            "wrote.",
        ),
    ] = None,
    sources: options.Sources = None,
    licence: Annotated[
        str | None,
        options.data(
            "--licence", metavar="TEXT", help="For results: the models' licence, in place of what their cards say."
        ),
    ] = None,
    dry_run: Annotated[bool, options.hub("--dry-run", help="List the files, and upload nothing.")] = False,
    private: Annotated[bool, options.hub("--private", help="Make new repos private.")] = False,
    replace: Annotated[bool, options.hub("--replace", help="Allow data that the repo holds to be removed.")] = False,
    out: Annotated[
        Path | None, options.output("--out", metavar="DIR", help="Keep the repos' files in this new folder.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Upload tasks, metric modules, the Space or results to the Hugging Face Hub."""
    with printing.only_the_result():
        uploads = nullrow.publish(
            kind,
            names or (),
            namespace=namespace,
            sources=sources or (),
            licence=licence,
            dry_run=dry_run,
            private=private,
            replace=replace,
            out=out,
        )
    if json:
        printing.show_json(uploads.repos)
    else:
        printing.show(uploads)


@command(_PANEL, "nullrow space --task amyloid --store results")
def space(
    store: Annotated[
        str | None,
        options.output(
            "--store", metavar="DIR", help="Where results are kept; by default ~/.local/share/nullrow/results."
        ),
    ] = None,
    tasks: Annotated[
        list[str] | None,
        options.data("--task", metavar="TASK", help="A task to offer, in place of the usual ones. May repeat."),
    ] = None,
    sources: options.Sources = None,
) -> None:
    """Start the web page for submissions and leaderboards on this machine. GRADIO_SERVER_PORT chooses its port."""
    from nullrow.hub.space.settings import USUAL_TASKS, SpaceSettings
    from nullrow.io.writing import check_writable
    from nullrow.leaderboards.stores import usual_store
    from nullrow.tasks.opening import open_task

    if importlib.util.find_spec("gradio") is None:
        raise InputError("The Space needs gradio. Install the extra: `pip install '.[space]'` in nullrow's checkout.")
    for task in tasks or ():
        open_task(task, sources or ())
    folder = user_path(store) if store else usual_store()
    check_writable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    print(f"Results are kept in {folder}", file=sys.stderr)
    settings = SpaceSettings(str(folder.resolve()), tasks or USUAL_TASKS, sources or ())
    load_script(plugin_root("space") / "app.py").serve(settings)
