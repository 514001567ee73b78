"""Whether silencing an element lowers a gene's expression."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.builders import (
    N_FOLDS,
    BuiltConfig,
    Grid,
    InputError,
    PairSpec,
    Recipe,
    Source,
    SourceFile,
    SourceFinder,
    Table,
    UserFiles,
    ViewSpec,
    as_mask,
    elements,
    listing,
    splits,
    stem,
)

ROLES = ("pairs", "build", "bounds", "fasta")
K562 = "EPCrisprBenchmark_combined_data.training_K562.GRCh38.tsv"
UPSTREAM = "https://raw.githubusercontent.com/EngreitzLab/CRISPR_comparison/e34b78d489aa8535ae49384abd1fc64ced8ffe3c"
CONFIGS = {
    "k562": {
        "pairs": Source(
            K562,
            "23f088b458051bf9ed8b011a7b4d44ffe24892d61ff41b7bf1c632c381a4249a",
            (f"{UPSTREAM}/resources/crispr_data/{K562}.gz",),
        ),
        "fasta": Source("hg38.fa", optional=True),
    },
    "cell_types": {
        "pairs": Source(
            "experimentalData.AllCellTypes.txt", "52fafc04d578a63fed6f164bb5a633f45d8e149f6a69cb50b532ff6e51e93c2f"
        ),
        "bounds": Source(
            "CollapsedGeneBounds.hg19.bed",
            "878a30ef4ecab079c9962d2a27a313fd250e6f47717b855045b07dc2b0bfb29c",
            optional=True,
        ),
        "fasta": Source("hg19.fa", optional=True),
    },
}
BUILD_OF = {"k562": "hg38", "cell_types": "hg19"}
HEADERS = {
    "chrom": ("chrom", "chrPerturbationTarget", "chr"),
    "element_start": ("chromStart", "startPerturbationTarget", "element_start", "start"),
    "element_end": ("chromEnd", "endPerturbationTarget", "element_end", "end"),
    "tss": ("startTSS", "tss"),
    "gene": ("measuredGeneSymbol", "GeneSymbol", "gene"),
    "label": ("Regulated", "label"),
}
TSS_TOLERANCE = 1000


def recipe(finder: SourceFinder) -> Recipe:
    return Recipe(
        {
            name: [source for role, source in sources.items() if role != "fasta" or finder.with_sequences]
            for name, sources in CONFIGS.items()
        }
    )


def build(config: str, files: dict[str, SourceFile]) -> BuiltConfig:
    return _build(
        {role: files[source.name] for role, source in CONFIGS[config].items() if source.name in files}, BUILD_OF[config]
    )


def build_own(given: UserFiles) -> BuiltConfig:
    files = {role: file for role in ROLES if role != "build" and (file := given.file(role, required=role == "pairs"))}
    if (name := given.text("build")) is None:
        raise InputError("State the build of the coordinates, such as --with build=hg38 or --with build=mm10.")
    stated = elements.BUILDS.get(name.lower(), name)
    for file in files.values():
        if named := {build for word, build in elements.BUILDS.items() if word in file.path.name.lower()} - {stated}:
            raise InputError(
                f"{file.path} is {listing(named)} by its name, and the build is {stated}. Give files of one build."
            )
    return _build(files, stated)


def _build(files: dict[str, SourceFile], build: str) -> BuiltConfig:
    table = files["pairs"].table(*(header for headers in HEADERS.values() for header in headers))
    columns, notes = _pairs(table, stem(files["pairs"].path))
    columns["gene_start"] = columns["tss"]
    if "bounds" in files:
        columns["gene_start"], note = _gene_starts(
            files["bounds"].table("start", "end", "name", "strand"), columns, table.name
        )
        notes.append(note)
    else:
        notes.append(f"The coordinates are taken as {build}; no gene bounds were supplied to check them by.")
    # A locus holds every pair that a chain of shared genes or overlapping elements connects, in any data set.
    columns["locus"] = splits.named_components([splits.codes(columns["gene"]), _overlapping(columns)], columns["gene"])
    columns["fold"] = _folds(splits.codes(columns["locus"]), splits.codes(columns["dataset"]))
    if "fasta" in files:
        items = Table(table.name, Grid(pa.table(columns), lambda row: f"item {columns['item_id'][row]}"))
        columns["sequence"], note = elements.inputs(files["fasta"].path, build, items)
        notes.append(note)
    layout = PairSpec(
        design="distance",
        data_set="dataset",
        blocks=["locus", "locus"],
        views={"all": ViewSpec()},
        least_positives=25,
        probe_fold="fold",
        sequences_from=f"Add --from with a folder that holds your {build}.fa, or build with --with fasta=FILE.",
    )
    return BuiltConfig(
        columns, "locus", notes, settings={"pairs": layout}, redistributable=False if "fasta" in files else None
    )


def _pairs(table: Table, name: str) -> tuple[dict[str, Any], list[str]]:
    header = {column: table.require(*headers) for column, headers in HEADERS.items()}
    texts = {column: table.text(header[column], required=True) for column in ("chrom", "gene")}
    numbers = {column: table.numbers(header[column]) for column in ("element_start", "element_end", "tss", "label")}
    if (wrong := ~(np.isin(numbers["label"], (0, 1)) | np.isnan(numbers["label"]))).any():
        table.refuse(header["label"], int(wrong.argmax()), "is not 0 or 1. Say whether the element regulates the gene")
    if (wrong := ~((numbers["element_start"] >= 0) & (numbers["element_start"] <= numbers["element_end"]))).any():
        table.refuse(
            header["element_start"], int(wrong.argmax()), "is not a position before the element's end. Correct it"
        )
    left_out = {
        f"marked by {flag}": table.numbers(flag) == 0
        for flag in ("IncludeInModel", "ValidConnection")
        if table.find(flag)
    }
    left_out["without a TSS"] = np.isnan(numbers["tss"])
    if table.find("chrTSS"):
        left_out["with the gene on another chromosome"] = as_mask(pc.not_equal(table.text("chrTSS"), texts["chrom"]))
    rows = np.flatnonzero(~np.any(list(left_out.values()), axis=0))
    if not len(rows):
        raise InputError(
            f"Every row of {table.name} is left out "
            f"({listing(why for why, lost in left_out.items() if lost.any())}). Check the table."
        )
    set_header = table.find("Dataset", "CellType")
    texts["dataset"] = table.text(set_header, required=True) if set_header else pa.repeat(name, len(table))
    columns: dict[str, Any] = {column: values.take(rows) for column, values in texts.items()} | {
        "label": numbers.pop("label")[rows]
    }
    columns |= {column: values[rows].astype(np.int64) for column, values in numbers.items()}
    columns["distance"] = np.abs((columns["element_start"] + columns["element_end"]) / 2 - columns["tss"])
    columns["log_distance"] = np.log10(1 + columns["distance"])
    names = zip(
        *(pa.array(columns[key]).to_pylist() for key in ("dataset", "gene", "chrom", "element_start", "element_end")),
        strict=True,
    )
    columns["item_id"] = ["{}:{}:{}:{}-{}".format(*each) for each in names]
    table.take(rows).distinct_rows(pa.array(columns["item_id"]))
    return columns, [f"{lost.sum():,} rows {why} are left out." for why, lost in left_out.items() if lost.any()]


def _gene_starts(bounds: Table, columns: dict[str, Any], name: str) -> tuple[np.ndarray, str]:
    """Genes that lie elsewhere in the bounds betray another build."""
    row = pc.index_in(columns["gene"], bounds.text("name")).fill_null(-1).to_numpy()
    starts, ends = bounds.numbers("start")[row], bounds.numbers("end")[row]
    tss = np.where(as_mask(pc.equal(bounds.text("strand"), "-"))[row], ends, starts)
    agrees = (row >= 0) & (np.abs(tss - columns["tss"]) <= TSS_TOLERANCE)
    share = (
        f"{agrees.sum():,} of {(row >= 0).sum():,} pairs with a known gene have their TSS within "
        f"{TSS_TOLERANCE:,} bp of the gene bounds'"
    )
    if 2 * agrees.sum() <= (row >= 0).sum():
        raise InputError(f"{name} and {bounds.name} are not of one genome build: only {share}. Lift one over.")
    return np.where(agrees, starts, columns["tss"]).astype(np.int64), f"The build is checked: {share}."


def _overlapping(columns: dict[str, Any]) -> np.ndarray:
    """One code for each chain of overlapping elements."""
    offset = splits.codes(columns["chrom"]).astype(np.int64) << 40
    order = np.argsort(offset + columns["element_start"])
    starts, reach = (
        (offset + columns["element_start"])[order],
        np.maximum.accumulate((offset + columns["element_end"])[order]),
    )
    return np.r_[0, np.cumsum(starts[1:] >= reach[:-1])][np.argsort(order)]


def _folds(locus: np.ndarray, data_set: np.ndarray) -> np.ndarray:
    """Whole loci, the largest first, each to the fold that holds the least of its data sets. No label is read."""
    sizes = np.zeros((locus.max() + 1, data_set.max() + 1))
    np.add.at(sizes, (locus, data_set), 1)
    shares, filled, fold = sizes / sizes.sum(axis=0), np.zeros((N_FOLDS, sizes.shape[1])), np.zeros(len(sizes), int)
    for number in np.argsort(-shares.sum(axis=1), kind="stable"):
        fold[number] = (filled @ shares[number]).argmin()
        filled[fold[number]] += shares[number]
    return fold[locus]
