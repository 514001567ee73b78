"""MFASS: single-nucleotide variants in and around 2,185 human exons."""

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
    own, rewire = [VARIANTS, *GENE_MAPS], [VARIANTS, SPLIT]
    return Recipe({"all": own, "test": rewire, "supervised": rewire, "grouped": own})


def build(config: str, files: dict[str, SourceFile]) -> BuiltConfig:
    columns = _cohort(files[VARIANTS.name])
    if SPLIT.name in files:
        columns |= _pinned_split(files[SPLIT.name], columns["item_id"])
        if config == "test":
            rows = np.flatnonzero(as_mask(pc.equal(columns["split"], splits.TEST)))
            columns = {name: pa.array(values).take(rows) for name, values in columns.items()}
        return BuiltConfig(
            columns, "exon-and-gene group", ["The split is that of Rewire's benchmarks."], is_subset=config == "test"
        )

    gene_map = next((files[source.name] for source in GENE_MAPS if source.name in files), None)
    columns["group"] = _gene_groups(gene_map, columns["exon"]) if gene_map else columns["exon"]
    notes = [
        f"Exons are joined into genes by {gene_map.source.name}."
        if gene_map
        else "No gene map (exon_to_gene.tsv) was supplied, so variants are grouped by exon alone."
    ]
    if config == "grouped":
        columns["split"] = splits.assign(columns["group"], {splits.TEST: 0.3}, seed=SPLIT_SEED)
        notes.append("This seeded split is nullrow's own, not Rewire's.")
    return BuiltConfig(columns, "exon-and-gene group" if gene_map else "exon", notes)


def _cohort(file: SourceFile) -> dict[str, Any]:
    table = file.table("id", "category", "strong_lof")
    # The outcome is `strong_lof`: `label` is the region. And `sequence` is reversed in some rows.
    outcome = table.numbers("strong_lof")
    rows = np.flatnonzero(as_mask(pc.equal(table.text("category"), "mutant")) & ~np.isnan(outcome))
    table.distinct_rows(table.text("id", required=True))

    table = table.take(rows)
    text = table.text

    def whole(name: str) -> np.ndarray:
        values = table.numbers(name)
        if np.isnan(values).any():
            table.refuse(name, int(np.isnan(values).argmax()), "must be a position or a length. Use the upstream file")
        return values.astype(np.int64)

    variants = Substitutions.between(text("original_seq"), text("natural_seq"), table.where)
    position = whole("rel_position")
    wrong = (variants.counts != 1) | (variants.sum(variants.positions + 1) != position)
    if wrong.any():
        problem = "is not the one place where natural_seq and original_seq differ. Use the upstream file"
        table.refuse("rel_position", int(wrong.argmax()), problem)

    # The introns are numbered along the genome, the sequence along the transcript.
    first = np.where(as_mask(pc.equal(text("strand"), "-")), whole("intron2_len"), whole("intron1_len")) + 1
    from_start, from_end = position - first, position - (first + whole("exon_len") - 1)
    chromosome, old, new = (text(name).to_pylist() for name in ("chr", "ref_allele", "alt_allele"))
    return {
        "item_id": text("id"),
        **variants.columns(),
        "label": outcome[rows],
        "binary_label": outcome[rows],
        "exon": text("ensembl_id"),
        "region": text("label"),
        "from_exon_start": from_start,
        "from_exon_end": from_end,
        "boundary_distance": np.minimum(np.abs(from_start), np.abs(from_end)),
        "locus_hg19": list(map(locus, chromosome, whole("snp_position"), old, new)),
        "locus_hg38": list(map(locus, chromosome, whole("snp_position_hg38_1based"), old, new)),
    }


def _gene_groups(file: SourceFile, exons: pa.Array) -> pa.Array:
    table = file.table("ensembl_id", "ensembl_gene_id")
    listed, genes = table.text("ensembl_id", required=True), table.text("ensembl_gene_id")
    if not pc.any(pc.is_in(exons, listed)).as_py():
        raise InputError(f"{table.name} names none of MFASS's exons. Give their Ensembl ids in the column ensembl_id.")
    # The map's rows stand beside the variants as items of their own, so an exon may lie in several genes.
    exon = pa.concat_arrays([exons, listed])
    gene = pa.concat_arrays([pa.nulls(len(exons), genes.type), pc.if_else(is_missing(genes), None, genes)])
    groups = splits.named_components([splits.codes(exon), splits.codes(gene)], exon)
    return groups[: len(exons)]


def _pinned_split(file: SourceFile, ids: pa.Array) -> dict[str, pa.Array]:
    table = file.table("id", "group", "split")
    table.distinct_rows(table.text("id", required=True))
    rows = pc.index_in(ids, table.text("id"))
    if rows.null_count:
        lacking = ids.filter(rows.is_null())[0].as_py()
        raise InputError(
            f"{table.name} lacks {rows.null_count:,} of the variants, such as {lacking}. Use Rewire's file."
        )
    split = table.text("split", required=True)
    if (wrong := ~as_mask(pc.is_in(split, pa.array(splits.SPLITS, split.type)))).any():
        table.refuse("split", int(wrong.argmax()), "is not train, validation or test. Use Rewire's file")
    return {"group": table.text("group", required=True).take(rows), "split": split.take(rows)}
