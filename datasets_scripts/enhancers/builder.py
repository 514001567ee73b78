"""This builder makes a task of CRISPRi screens: does silencing a regulatory element lower a gene's expression?

Each item is a pair of an element and a gene. A gene's position is its transcription start site (TSS).
"""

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
    counted,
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
GENOME_BUILDS = {"k562": "hg38", "cell_types": "hg19"}
# The headers under which a file may hold each column.
HEADERS = {
    "chrom": ("chrom", "chrPerturbationTarget", "chr"),
    "element_start": ("chromStart", "startPerturbationTarget", "element_start", "start"),
    "element_end": ("chromEnd", "endPerturbationTarget", "element_end", "end"),
    "tss": ("startTSS", "tss"),
    "gene": ("measuredGeneSymbol", "GeneSymbol", "gene"),
    "label": ("Regulated", "label"),
}
TSS_TOLERANCE = 1000
"""How many base pairs a TSS may differ by between the screen and the file of gene bounds."""


def recipe(finder: SourceFinder) -> Recipe:
    """Return each config's files. The genome is left out where no model will run."""
    configs = {
        name: [source for role, source in sources.items() if role != "fasta" or finder.with_sequences]
        for name, sources in CONFIGS.items()
    }
    return Recipe(configs)


def build(config: str, files: dict[str, SourceFile]) -> BuiltConfig:
    """Build one of the built-in configs."""
    by_role = {role: files[source.name] for role, source in CONFIGS[config].items() if source.name in files}
    return _build(by_role, GENOME_BUILDS[config])


def build_own(given: UserFiles) -> BuiltConfig:
    """Build a config from a user's own screen. Refuse a file whose name points to another genome build."""
    files = {}
    for role in ("pairs", "bounds", "fasta"):
        if file := given.file(role, required=role == "pairs"):
            files[role] = file
    stated = given.text("build")
    if stated is None:
        raise InputError("State the build of the coordinates, such as --with build=hg38 or --with build=mm10.")
    genome_build = elements.BUILDS.get(stated.lower(), stated)
    for file in files.values():
        builds_in_name = {name for word, name in elements.BUILDS.items() if word in file.path.name.lower()}
        other_builds = builds_in_name - {genome_build}
        if other_builds:
            raise InputError(
                f"{file.path} is {listing(other_builds)} by its name, and the build is {genome_build}. Give files of "
                "one build."
            )
    return _build(files, genome_build)


def _build(files: dict[str, SourceFile], genome_build: str) -> BuiltConfig:
    """Build a config from the files of each role."""
    table = files["pairs"].table(*(header for headers in HEADERS.values() for header in headers))
    columns, notes = _read_pairs(table, default_data_set=stem(files["pairs"].path))
    if "bounds" in files:
        bounds = files["bounds"].table("start", "end", "name", "strand")
        columns["gene_start"], note = _gene_starts(bounds, columns, table.name)
        notes.append(note)
    else:
        columns["gene_start"] = columns["tss"]
        notes.append(f"The coordinates are taken as {genome_build}; no gene bounds were supplied to check them by.")
    # A locus holds every pair that a chain of shared genes or overlapping elements connects, in any data set.
    ties = [splits.codes(columns["gene"]), _overlap_codes(columns)]
    columns["locus"] = splits.named_components(ties, columns["gene"])
    columns["fold"] = _balanced_folds(splits.codes(columns["locus"]), splits.codes(columns["dataset"]))
    if "fasta" in files:
        items = Table(table.name, Grid(pa.table(columns), lambda row: f"item {columns['item_id'][row]}"))
        columns["sequence"], note = elements.inputs(files["fasta"].path, genome_build, items)
        notes.append(note)
    pair_spec = PairSpec(
        design="distance",
        data_set="dataset",
        blocks=["locus", "locus"],
        views={"all": ViewSpec()},
        least_positives=25,
        probe_fold="fold",
        sequences_from=f"Add --from with a folder that holds your {genome_build}.fa, or build with --with fasta=FILE.",
    )
    return BuiltConfig(
        columns,
        resampling_unit="locus",
        notes=notes,
        settings={"pairs": pair_spec},
        redistributable=False if "fasta" in files else None,
    )


def _read_pairs(table: Table, default_data_set: str) -> tuple[dict[str, Any], list[str]]:
    """Return the columns of the usable pairs, and notes on the rows that were left out."""
    header = {column: table.require(*headers) for column, headers in HEADERS.items()}
    texts = {column: table.text(header[column], required=True) for column in ("chrom", "gene")}
    positions = {column: table.numbers(header[column]) for column in ("element_start", "element_end", "tss")}
    labels = table.numbers(header["label"])
    is_valid = np.isin(labels, (0, 1)) | np.isnan(labels)
    if not is_valid.all():
        problem = "is not 0 or 1. Say whether the element regulates the gene"
        table.refuse(header["label"], int(is_valid.argmin()), problem)
    is_valid = (positions["element_start"] >= 0) & (positions["element_start"] <= positions["element_end"])
    if not is_valid.all():
        problem = "is not a position before the element's end. Correct it"
        table.refuse(header["element_start"], int(is_valid.argmin()), problem)

    rows, notes = _usable_rows(table, texts["chrom"], positions["tss"])
    if data_set_header := table.find("Dataset", "CellType"):
        texts["dataset"] = table.text(data_set_header, required=True)
    else:
        texts["dataset"] = pa.repeat(default_data_set, len(table))
    columns: dict[str, Any] = {column: values.take(rows) for column, values in texts.items()}
    columns["label"] = labels[rows]
    columns |= {column: values[rows].astype(np.int64) for column, values in positions.items()}
    columns["distance"] = np.abs((columns["element_start"] + columns["element_end"]) / 2 - columns["tss"])
    columns["log_distance"] = np.log10(1 + columns["distance"])
    id_columns = ("dataset", "gene", "chrom", "element_start", "element_end")
    id_parts = zip(*(pa.array(columns[column]).to_pylist() for column in id_columns), strict=True)
    columns["item_id"] = [f"{data_set}:{gene}:{chrom}:{start}-{end}" for data_set, gene, chrom, start, end in id_parts]
    table.take(rows).distinct_rows(pa.array(columns["item_id"]))  # This refuses a repeated id.
    return columns, notes


def _usable_rows(table: Table, chromosomes: pa.Array, tss: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return the rows to keep, and a note for each reason for which others are left out."""
    left_out = {}
    for flag in ("IncludeInModel", "ValidConnection"):
        if table.find(flag):
            left_out[f"marked by {flag}"] = table.numbers(flag) == 0
    left_out["without a TSS"] = np.isnan(tss)
    if table.find("chrTSS"):
        left_out["with the gene on another chromosome"] = as_mask(pc.not_equal(table.text("chrTSS"), chromosomes))
    rows = np.flatnonzero(~np.any(list(left_out.values()), axis=0))
    counts = {reason: int(flags.sum()) for reason, flags in left_out.items() if flags.any()}
    if not len(rows):
        raise InputError(f"Every row of {table.name} is left out ({listing(counts)}). Check the table.")
    return rows, [f"We left out {counted(count, 'row')} {reason}." for reason, count in counts.items()]


def _gene_starts(bounds: Table, columns: dict[str, Any], screen_name: str) -> tuple[np.ndarray, str]:
    """Return the start of each pair's gene, and a note on how well the screen agrees with the gene bounds.

    A gene that the bounds lack, or place elsewhere, starts at its TSS. Unless most of the known genes agree, the two
    files are of different genome builds, and are refused.
    """
    row = pc.index_in(columns["gene"], bounds.text("name")).fill_null(-1).to_numpy()
    is_known = row >= 0
    starts = bounds.numbers("start")[row]
    ends = bounds.numbers("end")[row]
    is_reverse = as_mask(pc.equal(bounds.text("strand"), "-"))[row]
    tss = np.where(is_reverse, ends, starts)
    agrees = is_known & (np.abs(tss - columns["tss"]) <= TSS_TOLERANCE)
    agreement = (
        f"the TSS lies within {TSS_TOLERANCE:,} bp of the one in the gene bounds for {agrees.sum():,} of "
        f"{counted(int(is_known.sum()), 'pair')} with a known gene"
    )
    if 2 * agrees.sum() <= is_known.sum():
        raise InputError(f"{screen_name} and {bounds.name} are not of one genome build: {agreement}. Lift one over.")
    return np.where(agrees, starts, columns["tss"]).astype(np.int64), f"The build is checked: {agreement}."


def _overlap_codes(columns: dict[str, Any]) -> np.ndarray:
    """Return a code for each pair, which it shares with all pairs that a chain of overlapping elements connects."""
    # The chromosomes are laid out on one line, too far apart to overlap.
    offset = splits.codes(columns["chrom"]).astype(np.int64) << 40
    starts = offset + columns["element_start"]
    ends = offset + columns["element_end"]
    order = np.argsort(starts)
    furthest_end = np.maximum.accumulate(ends[order])
    starts_a_chain = starts[order][1:] >= furthest_end[:-1]
    return np.r_[0, np.cumsum(starts_a_chain)][np.argsort(order)]


def _balanced_folds(locus: np.ndarray, data_set: np.ndarray) -> np.ndarray:
    """Return each pair's fold, given codes for its locus and its data set. No label is read.

    Whole loci are dealt out, the largest first. Each goes to the fold that holds the least of its data sets so far.
    """
    sizes = np.zeros((locus.max() + 1, data_set.max() + 1))
    np.add.at(sizes, (locus, data_set), 1)
    locus_shares = sizes / sizes.sum(axis=0)
    fold_shares = np.zeros((N_FOLDS, sizes.shape[1]))
    fold_of_locus = np.zeros(len(sizes), int)
    for code in np.argsort(-locus_shares.sum(axis=1), kind="stable"):
        fold = (fold_shares @ locus_shares[code]).argmin()
        fold_of_locus[code] = fold
        fold_shares[fold] += locus_shares[code]
    return fold_of_locus[locus]
