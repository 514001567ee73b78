"""The options that several commands share. Each is described once, and has the name of its argument in Python."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from nullrow.errors import InputError


def _in_panel(panel: str) -> Any:
    """Return a function that makes options, which `--help` lists under this heading."""

    def option(*flags: str, help: str, metavar: str | None = None) -> Any:
        return typer.Option(*flags, help=help, metavar=metavar, rich_help_panel=panel)

    return option


data = _in_panel("Data")
model = _in_panel("Model")
columns = _in_panel("Columns")
statistics = _in_panel("Statistics")
output = _in_panel("Output")
splitting = _in_panel("Split into training and test")
pairs = _in_panel("Pairs of genes")
hub = _in_panel("Hugging Face Hub")

TaskArgument = Annotated[
    str,
    typer.Argument(
        metavar="TASK",
        help="A name from `nullrow tasks`, a task's folder, or a Hub dataset id. Add :CONFIG to choose one of its "
        "data sets.",
    ),
]
Sources = Annotated[
    list[Path] | None,
    data(
        "--from",
        metavar="DIR",
        help="Take the task's source files from this folder, in place of downloads. May repeat.",
    ),
]
WildType = Annotated[
    str | None, data("--wild-type", metavar="FASTA", help="The wild type, as a FASTA file or in capital letters.")
]
MoleculeOption = Annotated[
    Literal["protein", "dna", "rna"] | None,
    data("--molecule", help="What the sequences are. By default their letters decide."),
]
Decimal = Annotated[
    str | None, data("--decimal", metavar="MARK", help="The decimal mark (. or ,), where a file leaves it unclear.")
]

Device = Annotated[
    str,
    model(
        "--device",
        metavar="NAME",
        help="Where the model runs, such as cpu, cuda:1 or mps. auto takes a GPU if there is one.",
    ),
]
Dtype = Annotated[
    str, model("--dtype", metavar="NAME", help="The model's precision: float32, bfloat16, float16 or float64.")
]
Window = Annotated[
    int | None, model("--window", metavar="N", help="The most tokens that the model reads at once; usually 1,024.")
]
Revision = Annotated[
    str | None, model("--revision", metavar="REF", help="A branch, tag or commit of the model's repo.")
]
TrustRemoteCode = Annotated[bool, model("--trust-remote-code", help="Run the code that the model's repo ships.")]

Label = Annotated[
    str | None,
    columns("--label", metavar="COL", help="The measured values: numbers, 0 and 1, or classes with --positive."),
]
Id = Annotated[str | None, columns("--id", metavar="COL", help="The items' ids. By default the column item_id or id.")]
Positive = Annotated[
    list[str] | None,
    columns(
        "--positive",
        metavar="RULE",
        help="Which labels are positive: classes like A,B, or a threshold like '>=0.8'. May repeat.",
    ),
]
Negative = Annotated[
    list[str] | None,
    columns(
        "--negative",
        metavar="RULE",
        help="Which labels are negative, if not all others. The rest then count as unlabelled. May repeat.",
    ),
]
LowerIsBetter = Annotated[
    list[str] | None,
    columns(
        "--lower-is-better", metavar="NAME", help="A model or control whose low scores mean high labels. May repeat."
    ),
]
LabelScale = Annotated[
    bool | None,
    columns(
        "--label-scale/--no-label-scale",
        help="Whether the scores predict the label itself, and so have a mean squared error.",
    ),
]

By = Annotated[
    list[str] | None,
    statistics(
        "--by",
        metavar="COL",
        help="Also report each subgroup of this column. COL:0,3,11 cuts a number into bands with these lower edges. "
        "May repeat.",
    ),
]
Hold = Annotated[
    list[str] | None,
    statistics(
        "--hold",
        metavar="COL",
        help="A shortcut to hold fixed, such as the gene: a model must also be informative among items that share its "
        "value. Written as for --by. May repeat.",
    ),
]
Primary = Annotated[
    str | None,
    statistics("--primary", metavar="METRIC", help="The metric that decides verdicts, such as spearman or auroc."),
]
Capacity = Annotated[
    int | None, statistics("--capacity", "-k", metavar="K", help="How many items a lab can test; usually 100.")
]
Seed = Annotated[int, statistics("--seed", metavar="N", help="Fixes every random draw.")]

Json = Annotated[bool, output("--json", help="Print the result as JSON, and nothing else.")]


@dataclass
class ModelFlags:
    """How a model is run."""

    strategy: Annotated[
        str,
        model(
            "--strategy",
            metavar="NAME",
            help="How outputs become scores, such as masked, causal, probe or cosine. auto follows the task and the "
            "model.",
        ),
    ] = "auto"
    device: Device = "auto"
    dtype: Dtype = "float32"
    batch_size: Annotated[
        int | None,
        model(
            "--batch-size", metavar="N", help="How many sequences go in one batch. It is halved when memory runs out."
        ),
    ] = None
    window: Window = None
    revision: Revision = None
    trust_remote_code: TrustRemoteCode = False


@dataclass
class ColumnFlags:
    """Which column of a user's table is which."""

    id: Id = None
    group: Annotated[
        list[str] | None,
        columns(
            "--group",
            metavar="COL",
            help="Names related items, such as a protein family. They are resampled and split together. May repeat.",
        ),
    ] = None
    group_keys: Annotated[
        Literal["auto", "shared", "separate"],
        columns(
            "--group-keys",
            help="Whether the columns of --group name the same things (shared), as bait and prey do, or unlike things "
            "(separate), as plate and row do. By default the keys and headers decide, and the report says how.",
        ),
    ] = "auto"
    sequence: Annotated[
        str | None,
        columns("--sequence", metavar="COL", help="Each item's sequence. With a split, controls are fitted on these."),
    ] = None
    mutant: Annotated[
        str | None,
        columns(
            "--mutant",
            metavar="COL",
            help="Substitutions like K2A:T3C. Variants get their own controls, and are resampled by position.",
        ),
    ] = None
    split: Annotated[
        str | None,
        columns(
            "--split", metavar="COL", help="Says train, validation or test for each row. Only test rows are evaluated."
        ),
    ] = None
    positive: Positive = None
    negative: Negative = None
    wild_type: WildType = None
    molecule: MoleculeOption = None
    decimal: Decimal = None


@dataclass
class TaskFlags:
    """Which of a task's views and published scores are used."""

    standardise: Annotated[
        bool,
        pairs("--standardise", help="Z-score each dimension of the embeddings within its genome, before the cosine."),
    ] = False
    views: Annotated[
        list[str] | None,
        statistics(
            "--views", metavar="A,B", help="For a task with several sets of labels: the ones to run. By default all."
        ),
    ] = None
    published: Annotated[
        list[str] | None,
        pairs(
            "--published",
            metavar="NAME",
            help="Add scores that were published with the task: a name, a pattern, or all. May repeat.",
        ),
    ] = None
    non_commercial: Annotated[
        bool, pairs("--non-commercial", help="Include the published scores that are under a non-commercial licence.")
    ] = False


@dataclass
class StatisticsFlags:
    """Which items are evaluated, and how."""

    by: By = None
    hold: Hold = None
    where: Annotated[
        list[str] | None,
        data(
            "--where",
            metavar="COL=VALUE",
            help="Evaluate only the items with this value, such as mutations=1. May repeat.",
        ),
    ] = None
    primary: Primary = None
    capacity: Capacity = None
    plan: Annotated[
        Path | None, statistics("--plan", metavar="YAML", help="A file of checks that you declared before the run.")
    ] = None
    seed: Seed = 0
    resamples: Annotated[
        int, statistics("--resamples", metavar="N", help="The number of bootstrap resamples. 0 gives no intervals.")
    ] = 1000


@dataclass
class ReportFlags:
    """Where a report goes, and in which form it is printed."""

    out: Annotated[
        Path | None,
        output(
            "--out",
            metavar="DIR",
            help="Save the report in this folder: as JSON, as a page, and as tables for a paper.",
        ),
    ] = None
    json: Json = False
    format: Annotated[
        Literal["text", "markdown", "latex", "methods"],
        output("--format", help="Print a table or a methods paragraph for a paper, in place of the summary."),
    ] = "text"

    def __post_init__(self) -> None:
        if self.json and self.format != "text":
            raise InputError(
                f"--json and --format {self.format} both ask for standard output. Use --out to get every form."
            )
