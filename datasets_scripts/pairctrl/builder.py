"""This builder makes a config of each of PairCtrl's four tasks, whose items are read as they were published.

What PairCtrl does not publish is joined from the user's own files: RegulonDB's labels, and sequences from hg19.
"""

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
CONTIGS = "contigs.parquet"
RELATEDNESS = "relatedness.tsv"
GENES = Source("genomes/genes.parquet", repo=REPO, beside=(CONTIGS,))
# These two files are RegulonDB's.
UNITS = Source("TUSet.txt", optional=True)
PRODUCTS = Source("GeneProductSet.txt", optional=True)
HG19 = Source("hg19.fa", optional=True)
# These names of columns mean something else in a task, so PairCtrl's columns of these names are renamed.
RESERVED = ("split", "group", "units", "key", "binary_label")


def _views(**suffixes: str) -> dict[str, ViewSpec]:
    """Return the primary view and, for each `VIEW=SUFFIX`, a view with the labels of the column `label_SUFFIX`."""
    return {"primary": ViewSpec()} | {view: ViewSpec(label=f"label_{suffix}") for view, suffix in suffixes.items()}


OPERONS: dict[str, Any] = {
    "design": "adjacent",
    "data_set": "genome",
    "genome": "genome",
    "blocks": ["unit_i", "unit_j"],
}
PAIR_SPECS = {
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
        **OPERONS,
        views=_views(
            smrt="smrt", strict="strict", lenient="lenient", unfiltered="unfiltered", bacbench_lr="bacbench_lr"
        ),
    ),
    "operon_regulondb_exp": PairSpec(
        **OPERONS,
        views=_views(strong="strong", expressed_negatives="exprneg", any_evidence="any"),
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


def items_file(config: str) -> Source:
    """Return the source file of one config's items. Further labels and the genomes' relatedness may lie beside it."""
    return Source(f"{config}/items.parquet", repo=REPO, beside=("labels_*.parquet", RELATEDNESS))


def recipe(finder: SourceFinder) -> Recipe:
    """Return each config's files. Those with sequences are left out where no model will run."""
    configs = {name: [items_file(name)] for name in PAIR_SPECS}
    configs["operon_regulondb_exp"] += [UNITS, PRODUCTS]
    if finder.with_sequences:
        # A download that holds the items alone is enough for all but running a model.
        genes = replace(GENES, repo=None, optional=True) if finder.places else GENES
        for name, sources in configs.items():
            sources.append(HG19 if name == "etgp_nodist" else genes)
    return Recipe(configs)


def build(config: str, files: dict[str, SourceFile]) -> BuiltConfig:
    """Read one config's items, and join whichever labels, sequences and genes were supplied."""
    table = files[items_file(config).name].table("item_id")
    columns = _item_columns(table, files)
    notes = []
    if UNITS.name in files or PRODUCTS.name in files:
        if not (UNITS.name in files and PRODUCTS.name in files):
            raise InputError(f"The RegulonDB join needs both {UNITS.name} and {PRODUCTS.name}. Put both under --from.")
        columns |= regulondb.labels(files[UNITS.name].path, files[PRODUCTS.name].path, table)
        notes.append("The labels were joined from your copy of RegulonDB.")
    if HG19.name in files:
        columns["sequence"], note = elements.inputs(files[HG19.name].path, "hg19", table)
        notes.append(note)

    pair_spec = PAIR_SPECS[config]
    changes = {"probe_fold": _probe_fold(pair_spec, table, list(columns))}
    if pair_spec.design != "distance":
        changes["sequences_from"] = f"Put {GENES.name} and genomes/{CONTIGS} under --from."
    genes = None
    if GENES.name in files:
        contigs = files[CONTIGS].table() if CONTIGS in files else None
        genes, changes["sequences_from"], gene_notes = read_genes(
            files[GENES.name].table(), contigs, table.text("accession")
        )
        notes += gene_notes
    if RELATEDNESS in files and pair_spec.genome:
        similarities, relatedness_notes = read_relatedness(files[RELATEDNESS].table(), table, pair_spec.genome)
        columns |= similarities
        notes += relatedness_notes
    return BuiltConfig(
        columns,
        resampling_unit="locus" if pair_spec.design == "distance" else "gene block",
        notes=notes,
        settings={"pairs": pair_spec.model_copy(update=changes)},
        primary_metric="gain" if pair_spec.design == "adjacent" else "auroc",
        genes=genes,
    )


def _item_columns(table: Table, files: dict[str, SourceFile]) -> dict[str, Any]:
    """Return all the columns of the items, together with the labels of any files `labels_*.parquet` beside them."""
    ids = table.text("item_id", required=True)
    columns: dict[str, Any] = {"label": np.full(len(ids), np.nan)}
    columns |= {name: table.grid.data[name] for name in table.columns}
    columns |= _label_columns(table)
    columns["item_id"] = ids
    for name in RESERVED:
        if name in columns:
            columns[f"{name}_given"] = columns.pop(name)
    for name, file in files.items():
        if name.startswith("labels_"):
            columns |= _joined_labels(file.table("item_id"), ids)
    return columns


def _probe_fold(pair_spec: PairSpec, table: Table, column_names: list[str]) -> str | None:
    """Return the column that gives a probe's folds: the genome for operons of several genomes, or else PairCtrl's."""
    if pair_spec.design == "adjacent" and pc.count_distinct(table.text("genome")).as_py() > 1:
        return "genome"
    fold_columns = [name for name in column_names if name == "clade_fold" or name.startswith("split_")]
    return min(fold_columns, default=None)


def _label_columns(table: Table) -> dict[str, np.ndarray]:
    """Return the columns `label` and `label_*`. Any value but 0 and 1 counts as unlabelled, and becomes NaN."""
    labels = {name: table.numbers(name) for name in table.columns if name == "label" or name.startswith("label_")}
    return {name: np.where((values == 0) | (values == 1), values, np.nan) for name, values in labels.items()}


def _joined_labels(table: Table, ids: pa.Array) -> dict[str, np.ndarray]:
    """Return a further table's labels in the order of `ids`, with NaN for the items that it lacks."""
    labelled_ids = table.text("item_id", required=True)
    table.distinct_rows(labelled_ids)  # This refuses a repeated id.
    rows = pc.index_in(ids, labelled_ids).fill_null(-1).to_numpy()
    is_found = rows >= 0
    if 2 * is_found.sum() < len(labelled_ids):
        raise InputError(f"Most ids of {table.name} are not in items.parquet. Make it again from this version's items.")
    return {name: np.where(is_found, values[rows], np.nan) for name, values in _label_columns(table).items()}
