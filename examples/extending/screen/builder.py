"""An example of a task: the simulated screen in `examples/screen.csv`."""

from nullrow.builders import BuiltConfig, Recipe, Source, SourceFile, SourceFinder

# A real source also has `urls=("https://...",)`. Without any, the user supplies the file with --from.
SCREEN = Source("screen.csv", sha256="c54781d964c9b975dcf844aedf0bc09aa59328391a2472ddff82a5abd3646e75")


def recipe(finder: SourceFinder) -> Recipe:
    """Return the task's configs, each with the files that it is built from."""
    return Recipe({"default": [SCREEN]})


def build(config: str, files: dict[str, SourceFile]) -> BuiltConfig:
    """Return one config's rows."""
    table = files[SCREEN.name].table("id", "sequence", "activity", "family", "split")
    columns = {
        "item_id": table.text("id", required=True),
        "sequence": table.text("sequence", required=True),
        "label": table.numbers("activity"),
        "group": table.text("family", required=True),
        "split": table.text("split", required=True),
    }
    return BuiltConfig(columns, resampling_unit="family")
