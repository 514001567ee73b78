"""The commands. Each hands its options, by name, to the verb that does the work."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

import typer

from nullrow.cli import options as o
from nullrow.cli import printing
from nullrow.models import cluster
from nullrow.version import __version__

app = typer.Typer(
    help="Benchmarks for protein, RNA and DNA models. No score is printed without its controls.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(asked: bool) -> None:
    if asked:
        print(f"nullrow {__version__}")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def tasks(
    task: Annotated[str | None, typer.Argument(metavar="[TASK]", help="Show this task's card.")] = None,
    json: o.Json = False,
) -> None:
    """List the built-in tasks, with their sizes and licences."""
    printing.tasks(task, as_json=json)


@app.command()
def run(
    task: o.Task,
    model: Annotated[
        list[str] | None,
        o.model(
            "--model",
            metavar="MODEL",
            help="A Hub id, a checkpoint folder, or an adapter's name or .py file. May repeat. Without it, the "
            "controls alone.",
        ),
    ] = None,
    sources: o.Sources = None,
    strategy: o.Strategy = "auto",
    device: o.Device = "auto",
    dtype: o.Dtype = "float32",
    batch_size: o.BatchSize = None,
    window: o.Window = None,
    revision: o.Revision = None,
    trust_remote_code: o.TrustRemoteCode = False,
    untrained: Annotated[
        bool | None,
        o.model(
            "--untrained/--no-untrained", help="Add the model with random weights as a control. On by default for RNA."
        ),
    ] = None,
    shard: Annotated[
        bool,
        o.model("--shard/--no-shard", help="Under `accelerate launch`, share the forward passes among the processes."),
    ] = True,
    molecule: Annotated[
        Literal["protein", "dna"] | None,
        o.pairs("--molecule", help="What the model reads of a gene. By default its tokenizer decides."),
    ] = None,
    standardise: o.Standardise = False,
    views: o.Views = None,
    rungs: Annotated[
        list[str] | None, o.statistics("--rungs", metavar="1,2,3", help="For RNA structure: the rungs to run.")
    ] = None,
    published: o.Published = None,
    non_commercial: o.NonCommercial = False,
    by: o.By = None,
    hold: o.Hold = None,
    where: o.Where = None,
    primary: o.Primary = None,
    capacity: o.Capacity = None,
    plan: o.Plan = None,
    seed: o.Seed = 0,
    resamples: o.Resamples = 1000,
    out: o.Out = None,
    json: o.Json = False,
    format: o.Format = "text",
) -> None:
    """Score a model on a task, beside the task's controls."""
    options = dict(locals())
    with cluster.joined(device) if options.pop("shard") and cluster.is_launched() else nullcontext():
        printing.report("run", options)


@app.command()
def score(
    task: o.Task,
    predictions: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...",
            help="Tables with item_id and score, SpliceAI or Pangolin VCFs, embeddings.npz, or folders of tables.",
        ),
    ],
    sources: o.Sources = None,
    score: Annotated[
        list[str] | None,
        o.columns("--score", metavar="COL", help="Read this column in the files that have it. May repeat."),
    ] = None,
    id: o.Id = None,
    lower_is_better: o.LowerIsBetter = None,
    label_scale: o.LabelScale = None,
    decimal: o.Decimal = None,
    oof: Annotated[
        bool, o.pairs("--oof", help="The scores are out of fold, so compare them only within the task's folds.")
    ] = False,
    standardise: o.Standardise = False,
    views: o.Views = None,
    published: o.Published = None,
    non_commercial: o.NonCommercial = False,
    by: o.By = None,
    hold: o.Hold = None,
    where: o.Where = None,
    primary: o.Primary = None,
    capacity: o.Capacity = None,
    plan: o.Plan = None,
    seed: o.Seed = 0,
    resamples: o.Resamples = 1000,
    out: o.Out = None,
    json: o.Json = False,
    format: o.Format = "text",
) -> None:
    """Score prediction files on a task, and compare them."""
    printing.report("score", locals(), positional=("task", "predictions"))


@app.command()
def audit(
    table: Annotated[
        str, typer.Argument(metavar="TABLE", help="CSV, TSV, parquet, JSON Lines or xlsx, compressed or not.")
    ],
    label: o.Label,
    score: Annotated[
        list[str], o.columns("--score", metavar="COL...", help="One or more score columns, or a pattern like 'esm*'.")
    ],
    control: Annotated[
        list[str] | None,
        o.columns("--control", metavar="COL...", help="Baselines of your own, which a model must beat too."),
    ] = None,
    id: o.Id = None,
    group: o.Group = None,
    group_keys: o.GroupKeys = None,
    sequence: o.Sequence = None,
    mutant: o.Mutant = None,
    split: o.Split = None,
    positive: o.Positive = None,
    negative: o.Negative = None,
    lower_is_better: o.LowerIsBetter = None,
    label_scale: o.LabelScale = None,
    wild_type: o.WildType = None,
    molecule: o.Molecule = None,
    decimal: o.Decimal = None,
    by: o.By = None,
    hold: o.Hold = None,
    where: o.Where = None,
    primary: o.Primary = None,
    capacity: o.Capacity = None,
    plan: o.Plan = None,
    seed: o.Seed = 0,
    resamples: o.Resamples = 1000,
    out: o.Out = None,
    json: o.Json = False,
    format: o.Format = "text",
) -> None:
    """Audit your own table of labels and scores."""
    printing.report("audit", locals())


@app.command()
def pick(
    table: Annotated[
        str | None, typer.Argument(metavar="[FILE]", help="Scores; or with --model, the mutants to choose among.")
    ] = None,
    capacity: o.Capacity = 100,
    score: Annotated[
        str | None, o.columns("--score", metavar="COL", help="The score column, if it is not `score`.")
    ] = None,
    id: o.Id = None,
    label: o.Label = None,
    positive: o.Positive = None,
    negative: o.Negative = None,
    lower_is_better: Annotated[bool, o.columns("--lower-is-better", help="Pick the lowest scores.")] = False,
    task: Annotated[
        str | None, o.data("--task", metavar="TASK", help="Choose among this task's test items, and use its labels.")
    ] = None,
    sources: o.Sources = None,
    wild_type: o.WildType = None,
    molecule: o.Molecule = None,
    decimal: o.Decimal = None,
    model: Annotated[
        str | None,
        o.model(
            "--model", metavar="MODEL", help="Scores every single substitution of --wild-type, or the mutants in FILE."
        ),
    ] = None,
    strategy: o.Strategy = "auto",
    device: o.Device = "auto",
    dtype: o.Dtype = "float32",
    batch_size: o.BatchSize = None,
    window: o.Window = None,
    revision: o.Revision = None,
    trust_remote_code: o.TrustRemoteCode = False,
    seed: o.Seed = 0,
    out: Annotated[
        Path | None,
        o.output("--out", metavar="PLACE", help="A .csv or .tsv file, or a folder for picks.csv and picks.json."),
    ] = None,
    json: o.Json = False,
) -> None:
    """Choose exactly K items to test, from scores or from a model."""
    printing.report("pick", locals())


@app.command()
def build(
    source: Annotated[
        str,
        typer.Argument(
            metavar="TASK_OR_TABLE", help="A built-in task, a published one to join, or your table with --label."
        ),
    ],
    out: Annotated[
        Path | None,
        o.output("--out", metavar="DIR", help="The new task folder. A built-in task without it goes to the cache."),
    ] = None,
    sources: o.Sources = None,
    inputs: Annotated[
        list[str] | None,
        o.data(
            "--with",
            metavar="ROLE=FILE",
            help="Run a built-in builder on your own files; its card names the roles. May repeat.",
        ),
    ] = None,
    label: o.Label = None,
    positive: o.Positive = None,
    negative: o.Negative = None,
    id: o.Id = None,
    sequence: o.Sequence = None,
    mutant: o.Mutant = None,
    group: o.Group = None,
    group_keys: o.GroupKeys = None,
    split: o.Split = None,
    wild_type: o.WildType = None,
    molecule: o.Molecule = None,
    decimal: o.Decimal = None,
    higher_is_damage: Annotated[
        bool,
        o.data(
            "--higher-is-damage",
            help="A high label means harm, so a zero-shot score is log p(reference) − log p(mutant).",
        ),
    ] = False,
    test_share: Annotated[
        float | None,
        o.splitting(
            "--test-share",
            metavar="SHARE",
            help="Usually 0.2; 1 makes a zero-shot task, as variants of a wild type are by default.",
        ),
    ] = None,
    validation_share: Annotated[
        float | None, o.splitting("--validation-share", metavar="SHARE", help="Usually 0.1.")
    ] = None,
    identity: Annotated[
        float | None,
        o.splitting("--identity", metavar="SHARE", help="Sequences this alike stay on one side; usually 0.9."),
    ] = None,
    by: o.By = None,
    hold: o.Hold = None,
    primary: o.Primary = None,
    capacity: o.Capacity = None,
    seed: o.Seed = 0,
    name: Annotated[str | None, o.output("--name", metavar="TEXT", help="By default the folder's.")] = None,
    licence: Annotated[
        str | None, o.output("--licence", metavar="TEXT", help="The licence under which the data may be shared.")
    ] = None,
    citation: Annotated[str | None, o.output("--citation", metavar="TEXT", help="Whom users should cite.")] = None,
) -> None:
    """Write a task folder, from a built-in task or from your own assay."""
    printing.build(locals())


@app.command()
def verify(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that --out wrote.")], json: o.Json = False
) -> None:
    """Check a stored run's hashes and recompute its numbers. Exits with 1 if anything differs."""
    if not printing.verification(folder, as_json=json):
        raise typer.Exit(1)


@app.command("check-model")
def check_model(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A Hub id, a checkpoint folder, or an adapter's name or .py file.")
    ],
    device: o.Device = "auto",
    dtype: o.Dtype = "float32",
    window: o.Window = None,
    revision: o.Revision = None,
    trust_remote_code: o.TrustRemoteCode = False,
    json: o.Json = False,
) -> None:
    """Try a model for some seconds before a long run, and list the tasks it can run. Exits with 1 on a fault."""
    if not printing.model_check(locals()):
        raise typer.Exit(1)
