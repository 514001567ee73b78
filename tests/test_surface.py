"""What later releases must keep. A name may be added to the stored list, and none removed."""

import inspect

import typer

import nullrow
from nullrow.api.verify import Verification
from nullrow.cli import app
from nullrow.report.picks import Picks
from tests.conftest import ROOT


def surface():
    yield "nullrow", nullrow.__all__
    for name in nullrow.__all__:
        if inspect.isfunction(thing := getattr(nullrow, name)):
            yield f"nullrow.{name}", inspect.signature(thing).parameters
    for kind in (nullrow.Report, nullrow.CheckpointAdapter, Picks, Verification):
        members = {*vars(kind), *inspect.get_annotations(kind)}
        yield kind.__name__, sorted(name for name in members if not name.startswith("_"))
    for name, command in typer.main.get_command(app).commands.items():
        flags = (flag for each in command.params for flag in (*each.opts, *each.secondary_opts))
        yield f"nullrow {name}", [flag for flag in flags if flag.startswith("-")]


def test_the_public_surface_is_the_stored_one():
    stored = (ROOT / "tests/stored/surface.txt").read_text("utf-8").splitlines()
    assert [f"{owner}: {' '.join(names)}" for owner, names in surface()] == stored


def test_published_scripts_find_what_they_call():
    import nullrow.modules

    assert callable(nullrow.cli.main)
    assert nullrow.modules.__all__ == ["Module", "MotifModule", "StructureModule"]
