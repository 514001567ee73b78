"""The commands that make and check reports. Each calls the public function of its name."""

from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import nullrow
from nullrow.cli import options, printing
from nullrow.cli.application import command
from nullrow.models import cluster

_PANEL = "Evaluate models"


@command(_PANEL, "nullrow run amyloid --model esm=facebook/esm2_t6_8M_UR50D --out runs/esm")
def run(
    *,
    task: options.TaskArgument,
    model: Annotated[
        list[str] | None,
        options.model(
            "--model",
            metavar="[NAME=]MODEL",
            help="A Hub id, a checkpoint's folder, or an adapter's name or .py file. NAME is what the report calls "
            "it. May repeat. Without a model, the controls run alone.",
        ),
    ] = None,
    sources: options.Sources = None,
    running: options.ModelFlags,
    untrained: Annotated[
        bool | None,
        options.model(
            "--untrained/--no-untrained",
            help="Add the model with random weights as a control. By default that is done for RNA.",
        ),
    ] = None,
    shard: Annotated[
        bool,
        options.model(
            "--shard/--no-shard", help="Under `accelerate launch`, share the model's work among the processes."
        ),
    ] = True,
    molecule: Annotated[
        Literal["protein", "dna"] | None,
        options.pairs("--molecule", help="What the model reads of a gene. By default its tokenizer decides."),
    ] = None,
    of_task: options.TaskFlags,
    rungs: Annotated[
        list[str] | None,
        options.statistics("--rungs", metavar="1,2,3", help="For RNA structure: which of its three tests to run."),
    ] = None,
    statistics: options.StatisticsFlags,
    output: options.ReportFlags,
) -> None:
    """Score a model on a task, beside the task's controls."""
    with cluster.joined(running.device) if shard and cluster.is_launched() else nullcontext():
        with printing.only_the_result():
            report = nullrow.run(
                task,
                model,
                sources=sources or (),
                untrained=untrained,
                molecule=molecule,
                rungs=rungs or (),
                out=output.out,
                **asdict(running),
                **asdict(of_task),
                **asdict(statistics),
            )
        printing.show_report(report, output)


@command(_PANEL, "nullrow score amyloid my_scores.csv --out runs/mine")
def score(
    *,
    task: options.TaskArgument,
    predictions: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE",
            help="Tables with the columns item_id and score, SpliceAI's or Pangolin's VCF files, embeddings.npz, or "
            "folders of tables. NAME=FILE sets the name in the report.",
        ),
    ],
    sources: options.Sources = None,
    score: Annotated[
        list[str] | None,
        options.columns(
            "--score", metavar="COL", help="Read this column of scores, in the files that have it. May repeat."
        ),
    ] = None,
    id: options.Id = None,
    lower_is_better: options.LowerIsBetter = None,
    label_scale: options.LabelScale = None,
    decimal: options.Decimal = None,
    oof: Annotated[
        bool, options.pairs("--oof", help="The scores are out of fold, so compare them only within the task's folds.")
    ] = False,
    of_task: options.TaskFlags,
    statistics: options.StatisticsFlags,
    output: options.ReportFlags,
) -> None:
    """Score files of your own predictions on a task, and compare them."""
    with printing.only_the_result():
        report = nullrow.score(
            task,
            *predictions,
            sources=sources or (),
            score=score or (),
            id=id,
            lower_is_better=lower_is_better or (),
            label_scale=label_scale,
            decimal=decimal,
            oof=oof,
            out=output.out,
            **asdict(of_task),
            **asdict(statistics),
        )
    printing.show_report(report, output)


@command(_PANEL, "nullrow audit examples/screen.csv --label activity --score model_a model_b --group family")
def audit(
    *,
    table: Annotated[
        str, typer.Argument(metavar="TABLE", help="A CSV, TSV, parquet, JSON Lines or xlsx file, compressed or not.")
    ],
    label: options.Label,
    score: Annotated[
        list[str],
        options.columns("--score", metavar="COL...", help="One or more columns of scores, or a pattern like 'esm*'."),
    ],
    control: Annotated[
        list[str] | None,
        options.columns("--control", metavar="COL...", help="Baselines of your own, which a model must beat too."),
    ] = None,
    columns: options.ColumnFlags,
    lower_is_better: options.LowerIsBetter = None,
    label_scale: options.LabelScale = None,
    statistics: options.StatisticsFlags,
    output: options.ReportFlags,
) -> None:
    """Check whether the scores in your own table beat the controls."""
    assert label is not None  # The option has no default, so the parser requires it.
    with printing.only_the_result():
        report = nullrow.audit(
            table,
            label=label,
            score=score,
            control=control or (),
            lower_is_better=lower_is_better or (),
            label_scale=label_scale,
            out=output.out,
            **asdict(columns),
            **asdict(statistics),
        )
    printing.show_report(report, output)


@command(_PANEL, "nullrow compare runs/esm runs/mine --out runs/both")
def compare(
    *,
    folders: Annotated[list[Path], typer.Argument(metavar="DIR", help="Two or more folders that --out wrote.")],
    output: options.ReportFlags,
) -> None:
    """Join stored reports on the same items into one. No model is run again."""
    printing.show_report(nullrow.compare(*folders, out=output.out), output)


@command(
    _PANEL, "nullrow pick --wild-type examples/wild_type.fasta --model facebook/esm2_t6_8M_UR50D -k 96 --out picks.csv"
)
def pick(
    *,
    table: Annotated[
        str | None,
        typer.Argument(metavar="[FILE]", help="A table of scores; or with --model, the mutants to choose among."),
    ] = None,
    capacity: Annotated[int, options.statistics("--capacity", "-k", metavar="K", help="How many items to pick.")] = 100,
    score: Annotated[
        str | None, options.columns("--score", metavar="COL", help="The column of scores, if it is not called score.")
    ] = None,
    id: options.Id = None,
    label: options.Label = None,
    positive: options.Positive = None,
    negative: options.Negative = None,
    lower_is_better: Annotated[bool, options.columns("--lower-is-better", help="Pick the lowest scores.")] = False,
    task: Annotated[
        str | None,
        options.data("--task", metavar="TASK", help="Choose among this task's test items, and use its labels."),
    ] = None,
    sources: options.Sources = None,
    wild_type: options.WildType = None,
    molecule: options.MoleculeOption = None,
    decimal: options.Decimal = None,
    model: Annotated[
        str | None,
        options.model(
            "--model",
            metavar="[NAME=]MODEL",
            help="A model that scores every single substitution of --wild-type, or the mutants in FILE.",
        ),
    ] = None,
    running: options.ModelFlags,
    seed: options.Seed = 0,
    out: Annotated[
        Path | None,
        options.output("--out", metavar="PLACE", help="Save the picks in a .csv or .tsv file, or in a folder."),
    ] = None,
    json: options.Json = False,
) -> None:
    """Choose exactly K items to test, from scores or from a model."""
    with printing.only_the_result():
        picks = nullrow.pick(
            table,
            capacity=capacity,
            score=score,
            id=id,
            label=label,
            positive=positive,
            negative=negative,
            lower_is_better=lower_is_better,
            task=task,
            sources=sources or (),
            wild_type=wild_type,
            molecule=molecule,
            decimal=decimal,
            model=model,
            seed=seed,
            out=out,
            **asdict(running),
        )
    if json:
        print(picks.to_json())
    else:
        printing.show(picks)
    printing.show_saved(out)


@command(_PANEL, "nullrow verify runs/esm")
def verify(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that --out wrote.")],
    json: options.Json = False,
) -> None:
    """Check a stored report's hashes, and compute its numbers again. Exits with 1 if anything differs."""
    _show_outcome(nullrow.verify(folder), as_json=json)


@command(_PANEL, "nullrow check-model facebook/esm2_t6_8M_UR50D")
def check_model(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A Hub id, a checkpoint's folder, or an adapter's name or .py file.")
    ],
    device: options.Device = "auto",
    dtype: options.Dtype = "float32",
    window: options.Window = None,
    revision: options.Revision = None,
    trust_remote_code: options.TrustRemoteCode = False,
    json: options.Json = False,
) -> None:
    """Try a model for some seconds before a long run, and list the tasks that it can run. Exits with 1 on a fault."""
    with printing.only_the_result():
        result = nullrow.check_model(
            model, device=device, dtype=dtype, window=window, revision=revision, trust_remote_code=trust_remote_code
        )
    _show_outcome(result, as_json=json)


def _show_outcome(result: Any, *, as_json: bool) -> None:
    """Print the result of a check, and exit with 1 if it failed."""
    if as_json:
        printing.show_json(result.to_dict())
    else:
        printing.show(result)
    if not result:
        raise typer.Exit(1)
