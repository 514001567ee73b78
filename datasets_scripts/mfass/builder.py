"""This builder makes a task of the MFASS splicing assay: single-nucleotide variants in and around 2,185 human exons."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.builders import (
    BuiltConfig,
    InputError,
    Recipe,
    Source,
    SourceFile,
    SourceFinder,
    Substitutions,
    Table,
    as_mask,
    is_missing,
    locus,
    splits,
)

GITHUB = "https://raw.githubusercontent.com"
VARIANTS = Source(
    "processed_data/snv/snv_data_clean.txt",
    "a637ca0e307e66ff48811ec7efa22b9ce453bc7883b04f0cacb867f7283132d8",
    (f"{GITHUB}/KosuriLab/MFASS/9a8e4f27106be52aeb11acad27f95f5cded663a8/processed_data/snv/snv_data_clean.txt",),
)
SPLIT = Source(
    "mfass/splits/split-v2.tsv",
    "999ebcb7e63a5c5eaa8780fa468e59ac1f934260ad50102814174c396317f052",
    (
        f"{GITHUB}/rewire-bio/rewire-benchmarks/95208286b2295e7e6324a200d91965172a190d23/benchmarks/mfass/splits/split-v2.tsv",
    ),
)
# These optional tables give the gene of each exon. The first one that the user supplies is used.
GENE_MAPS = [
    Source("exon_to_gene.tsv", optional=True),
    Source(
        "exon_to_gene_approximate.tsv",
        "a51c118a8f97fecdbf7a333d2d86799350dfed0206dbd6e0dc93ce80c0f25b17",
        optional=True,
    ),
]
SPLIT_SEED = 0


def recipe(finder: SourceFinder) -> Recipe:
    """Return each config's files. `test` and `supervised` take their split and groups from Rewire's benchmarks."""
    with_gene_map = [VARIANTS, *GENE_MAPS]
    with_split = [VARIANTS, SPLIT]
    return Recipe({"all": with_gene_map, "test": with_split, "supervised": with_split, "grouped": with_gene_map})


def build(config: str, files: dict[str, SourceFile]) -> BuiltConfig:
    """Read the variants, and give them the groups and the split of one config."""
    columns = _read_variants(files[VARIANTS.name])
    if SPLIT.name in files:
        columns |= _read_rewire_split(files[SPLIT.name], columns["item_id"])
        if config == "test":
            rows = np.flatnonzero(as_mask(pc.equal(columns["split"], splits.TEST)))
            columns = {name: pa.array(values).take(rows) for name, values in columns.items()}
        notes = ["The split is that of Rewire's benchmarks."]
        return BuiltConfig(columns, resampling_unit="exon-and-gene group", notes=notes, is_subset=config == "test")

    gene_map = next((files[source.name] for source in GENE_MAPS if source.name in files), None)
    if gene_map:
        columns["group"] = _gene_groups(gene_map, columns["exon"])
        unit_name = "exon-and-gene group"
        notes = [f"Exons are joined into genes by {gene_map.source.name}."]
    else:
        columns["group"] = columns["exon"]
        unit_name = "exon"
        notes = ["No gene map (exon_to_gene.tsv) was supplied, so variants are grouped by exon alone."]
    if config == "grouped":
        columns["split"] = splits.assign(columns["group"], {splits.TEST: 0.3}, seed=SPLIT_SEED)
        notes.append("This seeded split is nullrow's own, not Rewire's.")
    return BuiltConfig(columns, resampling_unit=unit_name, notes=notes)


def _read_variants(file: SourceFile) -> dict[str, Any]:
    """Return the columns of every mutant that has a measured outcome."""
    table = file.table("id", "category", "strong_lof")
    # In this file the outcome is `strong_lof`, and `label` is the region. `sequence` is reversed in some rows, so we
    # read `original_seq`, which is the mutant, and `natural_seq`.
    outcome = table.numbers("strong_lof")
    rows = np.flatnonzero(as_mask(pc.equal(table.text("category"), "mutant")) & ~np.isnan(outcome))
    table.distinct_rows(table.text("id", required=True))  # This refuses a repeated id.
    table = table.take(rows)

    variants = Substitutions.between(table.text("original_seq"), table.text("natural_seq"), table.where)
    position = _integers(table, "rel_position")
    is_wrong = (variants.counts != 1) | (variants.sum(variants.positions + 1) != position)
    if is_wrong.any():
        problem = "is not the one place where natural_seq and original_seq differ. Use the upstream file"
        table.refuse("rel_position", int(is_wrong.argmax()), problem)

    # The introns are numbered along the genome, but the sequence runs along the transcript.
    is_reverse = as_mask(pc.equal(table.text("strand"), "-"))
    exon_start = np.where(is_reverse, _integers(table, "intron2_len"), _integers(table, "intron1_len")) + 1
    exon_end = exon_start + _integers(table, "exon_len") - 1
    from_start = position - exon_start
    from_end = position - exon_end
    chromosome, ref, alt = (table.text(name).to_pylist() for name in ("chr", "ref_allele", "alt_allele"))
    return {
        "item_id": table.text("id"),
        **variants.columns(),
        "label": outcome[rows],
        "binary_label": outcome[rows],
        "exon": table.text("ensembl_id"),
        "region": table.text("label"),
        "from_exon_start": from_start,
        "from_exon_end": from_end,
        "boundary_distance": np.minimum(np.abs(from_start), np.abs(from_end)),
        "locus_hg19": list(map(locus, chromosome, _integers(table, "snp_position"), ref, alt)),
        "locus_hg38": list(map(locus, chromosome, _integers(table, "snp_position_hg38_1based"), ref, alt)),
    }


def _integers(table: Table, column: str) -> np.ndarray:
    """Return a column of positions or lengths as integers. Refuse a missing value."""
    values = table.numbers(column)
    if np.isnan(values).any():
        table.refuse(column, int(np.isnan(values).argmax()), "must be a position or a length. Use the upstream file")
    return values.astype(np.int64)


def _gene_groups(file: SourceFile, exons: pa.Array) -> pa.Array:
    """Return each variant's group, which holds all the exons that shared genes connect to its own exon."""
    table = file.table("ensembl_id", "ensembl_gene_id")
    listed = table.text("ensembl_id", required=True)
    genes = table.text("ensembl_gene_id")
    if not pc.any(pc.is_in(exons, listed)).as_py():
        raise InputError(f"{table.name} names none of MFASS's exons. Give their Ensembl ids in the column ensembl_id.")
    # An exon may lie in several genes. So the map's rows are grouped along with the variants, and dropped afterwards.
    exon = pa.concat_arrays([exons, listed])
    gene = pa.concat_arrays([pa.nulls(len(exons), genes.type), pc.if_else(is_missing(genes), None, genes)])
    groups = splits.named_components([splits.codes(exon), splits.codes(gene)], exon)
    return groups[: len(exons)]


def _read_rewire_split(file: SourceFile, ids: pa.Array) -> dict[str, pa.Array]:
    """Return the columns `group` and `split` that Rewire's file gives these variants."""
    table = file.table("id", "group", "split")
    table.distinct_rows(table.text("id", required=True))
    rows = pc.index_in(ids, table.text("id"))
    if rows.null_count:
        lacking = ids.filter(rows.is_null())[0].as_py()
        raise InputError(
            f"{table.name} lacks {rows.null_count:,} of the variants, such as {lacking}. Use Rewire's file."
        )
    split = table.text("split", required=True)
    is_valid = as_mask(pc.is_in(split, pa.array(splits.SPLITS, split.type)))
    if not is_valid.all():
        table.refuse("split", int(is_valid.argmin()), "is not train, validation or test. Use Rewire's file")
    return {"group": table.text("group", required=True).take(rows), "split": split.take(rows)}
