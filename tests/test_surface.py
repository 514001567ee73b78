"""What later releases must keep, and that all of it is explained. A name may be added to the list, and none removed."""

import doctest
import inspect
import re

import pytest
import typer

import nullrow
from nullrow.api.check_model import ModelCheck
from nullrow.api.leaderboard import Leaderboard, PairedComparison
from nullrow.api.tasks import LoadedTask, TaskInfo, TaskList
from nullrow.api.verify import Verification
from nullrow.cli import app
from nullrow.hub.publishing.publish import Uploads
from nullrow.report.picks import Picks
from nullrow.report.typed_records import Finding, MetricValue, ModelVerdict
from tests.conftest import ROOT

FUNCTIONS = [thing for name in nullrow.__all__ if inspect.isfunction(thing := getattr(nullrow, name))]
RESULTS = [
    *(nullrow.Report, Picks, Verification, ModelCheck, TaskList, TaskInfo, LoadedTask, Leaderboard),
    *(PairedComparison, Uploads, ModelVerdict, Finding, MetricValue),
]
COMMANDS = typer.main.get_command(app).commands


def members(owner):
    return sorted(name for name in {*vars(owner), *inspect.get_annotations(owner)} if not name.startswith("_"))


def surface():
    yield "nullrow", nullrow.__all__
    for function in FUNCTIONS:
        yield f"nullrow.{function.__name__}", inspect.signature(function).parameters
    for owner in (*RESULTS, nullrow.CheckpointAdapter):
        yield owner.__name__, members(owner)
    for name, command in COMMANDS.items():
        flags = (flag for each in command.params for flag in (*each.opts, *each.secondary_opts))
        yield f"nullrow {name}", [flag for flag in flags if flag.startswith("-")]


def test_the_public_surface_is_the_stored_one():
    lines = (ROOT / "tests/stored/surface.txt").read_text("utf-8").splitlines()
    stored = {owner: set(names.split()) for owner, names in (line.split(": ") for line in lines)}
    assert {owner: set(names) for owner, names in surface()} == stored


def test_published_scripts_find_what_they_call():
    import nullrow.modules

    assert callable(nullrow.cli.main)
    assert nullrow.modules.__all__ == ["Module", "MotifModule", "StructureModule"]


def described(thing):
    """The names that a docstring's sections list."""
    lines = re.findall(r"^\**(\w+(?:, \w+)*) : \S", inspect.getdoc(thing).partition("\nReturns\n")[0], re.M)
    return {name for line in lines for name in line.split(", ")}


def methods():
    for owner in RESULTS:
        found = [getattr(owner, name, None) for name in members(owner)]
        yield from (each for each in found if inspect.isfunction(each) or inspect.ismethod(each))


@pytest.mark.parametrize("function", [*FUNCTIONS, *methods()], ids=lambda function: function.__qualname__)
def test_a_public_function_explains_each_parameter_and_its_result_and_has_an_example(function):
    signature, text = inspect.signature(function), inspect.getdoc(function)
    assert described(function) == set(signature.parameters) - {"self"}
    assert signature.return_annotation is None or "\nReturns\n-------\n" in text
    assert doctest.DocTestParser().get_examples(text)


@pytest.mark.parametrize("owner", [*RESULTS, nullrow.CheckpointAdapter], ids=lambda owner: owner.__name__)
def test_a_public_class_explains_each_attribute_and_has_an_example(owner):
    assert described(owner) >= {name for name in inspect.get_annotations(owner) if not name.startswith("_")}
    assert doctest.DocTestParser().get_examples(inspect.getdoc(owner))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_groups_its_options_and_its_example_parses(name, cli):
    command = COMMANDS[name]
    options = [each for each in command.params if each.opts[0].startswith("-")]
    assert all(each.help and each.rich_help_panel for each in options)
    assert "Example: nullrow" in cli(name, "--help").out
    called, *arguments = nullrow.cli._repeat_column_flags(command.epilog.split()[2:])
    assert called == name
    command.make_context(name, arguments)  # It raises at a flag or a value that the command does not take.


@pytest.mark.parametrize("name", sorted(set(COMMANDS) - {"space"}))
def test_python_has_each_option_of_a_command(name):
    function = getattr(nullrow, {"tasks": "list_tasks"}.get(name, name.replace("-", "_")))
    options = {each.name for each in COMMANDS[name].params if each.opts[0].startswith("-")}
    # These choose what is printed, or how processes share the work. Python has methods for the former.
    assert options - {"json", "format", "compare", "shard"} <= set(inspect.signature(function).parameters)
