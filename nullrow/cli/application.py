"""The application, and how a function becomes one of its commands."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Annotated, Any, get_args

import typer

from nullrow.version import __version__

app = typer.Typer(
    help="Benchmarks for protein, RNA and DNA models. No score is printed without its controls: simple scorers, such "
    "as a constant, that show what the score is worth.",
    epilog="Start with: nullrow run amyloid --model facebook/esm2_t6_8M_UR50D",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(was_asked: bool) -> None:
    if was_asked:
        print(f"nullrow {__version__}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def command(panel: str, example: str) -> Callable[[Callable[..., None]], None]:
    """Add a function to the application. `--help` lists it in this panel, and ends its own help with the example.

    A parameter whose type is a dataclass stands for that class's fields, each of which becomes an option. In this way
    several commands share a group of options, and each receives the group as one object.
    """

    def add(function: Callable[..., None]) -> None:
        parameters: list[inspect.Parameter] = []
        groups: dict[str, Any] = {}
        for name, parameter in inspect.signature(function).parameters.items():
            if is_dataclass(parameter.annotation):
                groups[name] = parameter.annotation
                parameters += inspect.signature(groups[name]).parameters.values()
            else:
                parameters.append(parameter)

        for parameter in parameters:
            value_type, option = get_args(parameter.annotation)
            if value_type in (bool, bool | None):
                option.metavar = " "  # The help would show <bool>, as if a switch took a value.

        def call(**values: Any) -> None:
            for name, group in groups.items():
                values[name] = group(**{each.name: values.pop(each.name) for each in fields(group)})
            function(**values)

        call.__annotations__ = {each.name: each.annotation for each in parameters}
        signature = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in parameters])
        call.__signature__ = signature  # type: ignore[attr-defined]
        name = function.__name__.replace("_", "-")
        app.command(name, help=inspect.getdoc(function), epilog=f"Example: {example}", rich_help_panel=panel)(call)

    return add
