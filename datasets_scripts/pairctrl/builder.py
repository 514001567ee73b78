"""PairCtrl's four tasks, read as published."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.builders import (
    BuiltConfig,
    InputError,
    PairSpec,
    Recipe,
    Source,
    SourceFile,
    SourceFinder,
    Table,
    ViewSpec,
    elements,
    read_genes,
    read_relatedness,
    regulondb,
)

REPO = "tstomar/pairctrl"
CONTIGS, RELATEDNESS = "contigs.parquet", "relatedness.tsv"
GENES = Source("genomes/genes.parquet", repo=REPO, beside=(CONTIGS,))
UNITS, PRODUCTS = Source("TUSet.txt", optional=True), Source("GeneProductSet.txt", optional=True)
HG19 = Source("hg19.fa", optional=True)


def labelled(**columns: str) -> dict[str, ViewSpec]:
    return {"primary": ViewSpec()} | {view: ViewSpec(label=f"label_{column}") for view, column in columns.items()}


OPERONS: dict[str, Any] = {
    "design": "adjacent",
    "data_set": "genome",
    "genome": "genome",
    "blocks": ["unit_i", "unit_j"],
}
LAYOUTS = {
    "ppi_exp": PairSpec(
        design="pair",
        data_set="dataset",
        genome="genome_id",
        blocks=["block_i", "block_j"],
        views={
            "strict": ViewSpec(where={"neg_def": "degree", "strict_pair": True}),
            "degree_all": ViewSpec(where={"neg_def": "degree"}),
            "space_all": ViewSpec(where={"neg_def": "space"}),
            "space_strict": ViewSpec(where={"neg_def": "space", "strict_pair": True}),
        },
        least_positives=25,
        classes="screen_class",
        classes_left_out=["structure"],
        subsets={"ecoli_experimental": {"genome_id": "6"}},
        train_share=0.25,
    ),
    "operon_expr": PairSpec(
        **OPERONS, views=labelled(**{view: view for view in ("smrt", "strict", "lenient", "unfiltered", "bacbench_lr")})
    ),
    "operon_regulondb_exp": PairSpec(
        **OPERONS,
        views=labelled(strong="strong", expressed_negatives="exprneg", any_evidence="any"),
        join="Run the RegulonDB join: add --from with a folder that holds your TUSet.txt and GeneProductSet.txt.",
    ),
    "etgp_nodist": PairSpec(
        design="distance",
        data_set="dataset",
        blocks=["unit_i", "unit_j"],
        views={"all": ViewSpec()},
        sequences_from="Run the hg19 join: add --from with a folder that holds your hg19.fa.",
    ),
}


def items(config: str) -> Source:
    return Source(f"{config}/items.parquet", repo=REPO, beside=("labels_*.parquet", RELATEDNESS))


def recipe(finder: SourceFinder) -> Recipe:
    configs = {name: [items(name)] for name in LAYOUTS}
    configs["operon_regulondb_exp"] += [UNITS, PRODUCTS]
    if finder.with_sequences:
        # A download that holds the items alone is enough for all but running a model.
        genes = replace(GENES, repo=None, optional=True) if finder.places else GENES
        for name, sources in configs.items():
            sources.append(HG19 if name == "etgp_nodist" else genes)
    return Recipe(configs)


def build(config: str, files: dict[str, SourceFile]) -> BuiltConfig:
    table, notes = files[items(config).name].table("item_id"), []
    ids = table.text("item_id", required=True)
    columns: dict[str, Any] = {"label": np.full(len(ids), np.nan)}
    columns |= {name: table.grid.data[name] for name in table.columns} | _labels(table) | {"item_id": ids}
    for name in (name for name in ("split", "group", "units", "key", "binary_label") if name in columns):
        columns[f"{name}_given"] = columns.pop(name)  # These names mean something else in a task.
    for file in (file for name, file in files.items() if name.startswith("labels_")):
        columns |= _joined_labels(file.table("item_id"), ids)
    if UNITS.name in files or PRODUCTS.name in files:
        if not (UNITS.name in files and PRODUCTS.name in files):
            raise InputError(f"The RegulonDB join needs both {UNITS.name} and {PRODUCTS.name}. Put both under --from.")
        columns |= regulondb.labels(files[UNITS.name].path, files[PRODUCTS.name].path, table)
        notes.append("The labels were joined from your copy of RegulonDB.")
    if HG19.name in files:
        columns["sequence"], note = elements.inputs(files[HG19.name].path, "hg19", table)
        notes.append(note)

    layout = LAYOUTS[config]
    folds = [name for name in columns if name == "clade_fold" or name.startswith("split_")]
    by_genome = layout.design == "adjacent" and pc.count_distinct(table.text("genome")).as_py() > 1
    changes = {"probe_fold": "genome" if by_genome else min(folds, default=None)}
    genes = None
    if layout.design != "distance":
        changes["sequences_from"] = f"Put {GENES.name} and genomes/{CONTIGS} under --from."
    if GENES.name in files:
        contigs = files[CONTIGS].table() if CONTIGS in files else None
        genes, changes["sequences_from"], remarks = read_genes(
            files[GENES.name].table(), contigs, table.text("accession")
        )
        notes += remarks
    if RELATEDNESS in files and layout.genome:
        similarities, remarks = read_relatedness(files[RELATEDNESS].table(), table, layout.genome)
        columns, notes = columns | similarities, notes + remarks
    return BuiltConfig(
        columns,
        "locus" if layout.design == "distance" else "gene block",
        notes,
        settings={"pairs": layout.model_copy(update=changes)},
        primary_metric="gain" if layout.design == "adjacent" else "auroc",
        genes=genes,
    )


def _labels(table: Table) -> dict[str, np.ndarray]:
    """Anything but 1 and 0 is unlabelled."""
    found = {name: table.numbers(name) for name in table.columns if name == "label" or name.startswith("label_")}
    return {name: np.where((values == 0) | (values == 1), values, np.nan) for name, values in found.items()}


def _joined_labels(table: Table, ids: pa.Array) -> dict[str, np.ndarray]:
    theirs = table.text("item_id", required=True)
    table.distinct_rows(theirs)
    rows = pc.index_in(ids, theirs).fill_null(-1).to_numpy()
    if 2 * (rows >= 0).sum() < len(theirs):
        raise InputError(f"Most ids of {table.name} are not in items.parquet. Make it again from this version's items.")
    return {name: np.where(rows >= 0, values[rows], np.nan) for name, values in _labels(table).items()}
