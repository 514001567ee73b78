"""Options that several commands share, each described once."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer


def _in(panel: str) -> Any:
    def option(*flags: str, help: str, metavar: str | None = None) -> Any:
        return typer.Option(*flags, help=help, metavar=metavar, rich_help_panel=panel)

    return option


data, model, columns, statistics, output, splitting, pairs = map(
    _in, ("Data", "Model", "Columns", "Statistics", "Output", "Split", "Pairs")
)

Task = Annotated[
    str,
    typer.Argument(
        metavar="TASK", help="A name from `nullrow tasks`, a task folder or a Hub dataset id; :CONFIG chooses a part."
    ),
]
Sources = Annotated[
    list[Path] | None,
    data("--from", metavar="DIR", help="Take the task's source files from here in place of downloads. May repeat."),
]
WildType = Annotated[
    str | None, data("--wild-type", metavar="FASTA", help="The wild type, as a FASTA file or in capital letters.")
]
Molecule = Annotated[
    Literal["protein", "dna", "rna"] | None, data("--molecule", help="By default it is read from the letters.")
]
Decimal = Annotated[
    str | None, data("--decimal", metavar="MARK", help="The decimal mark, . or , where a file leaves it unclear.")
]

Strategy = Annotated[
    str,
    model("--strategy", metavar="NAME", help="masked, causal, probe or cosine. auto follows the task and the model."),
]
Device = Annotated[
    str, model("--device", metavar="NAME", help="cpu, cuda, cuda:1, mps. auto takes a GPU if there is one.")
]
Dtype = Annotated[str, model("--dtype", metavar="NAME", help="float32, bfloat16, float16 or float64.")]
BatchSize = Annotated[
    int | None, model("--batch-size", metavar="N", help="Sequences a batch. It is halved when memory runs out.")
]
Window = Annotated[int | None, model("--window", metavar="N", help="The most tokens in one pass; usually 1,024.")]
Revision = Annotated[
    str | None, model("--revision", metavar="REF", help="A branch, tag or commit of the model's repo.")
]
TrustRemoteCode = Annotated[bool, model("--trust-remote-code", help="Run the code that the model's repo ships.")]

Label = Annotated[
    str | None,
    columns("--label", metavar="COL", help="The measured values: numbers, 0 and 1, or classes with --positive."),
]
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
        help="Which are negative, if not all others. The rest are then unlabelled. May repeat.",
    ),
]
Id = Annotated[str | None, columns("--id", metavar="COL", help="The items' ids. By default item_id or id.")]
Group = Annotated[
    list[str] | None,
    columns("--group", metavar="COL", help="Related items, which are resampled and split together. May repeat."),
]
GroupKeys = Annotated[
    Literal["auto", "shared", "separate"] | None,
    columns(
        "--group-keys",
        help="Whether the columns of --group name the same things (shared), as bait and prey do, or unlike things "
        "(separate), as plate and row do. By default the keys and headers decide, and the report says how.",
    ),
]
Sequence = Annotated[
    str | None,
    columns("--sequence", metavar="COL", help="Each item's sequence. With a split, it gives the fitted controls."),
]
Mutant = Annotated[
    str | None,
    columns(
        "--mutant",
        metavar="COL",
        help="Substitutions like K2A:T3C. Gives the variant controls, and resamples by position.",
    ),
]
Split = Annotated[
    str | None, columns("--split", metavar="COL", help="train, validation or test. Only test rows are evaluated.")
]
LowerIsBetter = Annotated[
    list[str] | None,
    columns("--lower-is-better", metavar="NAME", help="A scorer whose low scores mean high labels. May repeat."),
]
LabelScale = Annotated[
    bool | None,
    columns("--label-scale/--no-label-scale", help="Whether the scores predict the label itself, and so have an MSE."),
]

Views = Annotated[list[str] | None, statistics("--views", metavar="A,B", help="By default every view that has labels.")]
Standardise = Annotated[
    bool, pairs("--standardise", help="Z-score each dimension within the genome before the cosine.")
]
Published = Annotated[
    list[str] | None,
    pairs("--published", metavar="NAME", help="Add the task's published scores as rows: a name, a pattern or all."),
]
NonCommercial = Annotated[
    bool, pairs("--non-commercial", help="Include the published scores under a non-commercial licence.")
]

By = Annotated[
    list[str] | None,
    statistics("--by", metavar="COL", help="Report subgroups. COL:0,3,11 gives bands their lower edges. May repeat."),
]
Hold = Annotated[
    list[str] | None,
    statistics(
        "--hold",
        metavar="COL",
        help="A shortcut to hold fixed, such as the gene: a model must also be informative among items that share "
        "its value. Written as for --by. May repeat.",
    ),
]
Where = Annotated[
    list[str] | None,
    data("--where", metavar="COL=VALUE", help="Evaluate only these items, such as mutations=1. May repeat."),
]
Primary = Annotated[str | None, statistics("--primary", metavar="METRIC", help="The metric that decides verdicts.")]
Capacity = Annotated[
    int | None, statistics("--capacity", "-k", metavar="K", help="How many items can be tested; usually 100.")
]
Plan = Annotated[Path | None, statistics("--plan", metavar="YAML", help="Checks that were declared before the run.")]
Seed = Annotated[int, statistics("--seed", metavar="N", help="Fixes every draw.")]
Resamples = Annotated[int, statistics("--resamples", metavar="N", help="Bootstrap resamples; 0 gives no intervals.")]

Out = Annotated[
    Path | None,
    output("--out", metavar="DIR", help="Write report.json, report.html, items.parquet and the paper forms here."),
]
Json = Annotated[bool, output("--json", help="Print the result as JSON, and nothing else.")]
Format = Annotated[
    Literal["text", "markdown", "latex", "methods"],
    output("--format", help="Print a table or a paragraph for a paper in place of the summary."),
]
