"""Whether neighbouring genes are transcribed together."""

from typing import Any

import numpy as np
import pyarrow as pa

from nullrow.builders import (
    N_FOLDS,
    BuiltConfig,
    Genome,
    InputError,
    PairSpec,
    Recipe,
    Source,
    SourceFile,
    SourceFinder,
    UserFiles,
    ViewSpec,
    operons,
    prokaryotes,
    read_genome,
    stem,
)

ROLES = ("genes", "units", "expression", "fasta")
GENOMES = {
    "escherichia_coli": prokaryotes.ECOLI,
    "haloferax_volcanii": {
        "genes": Source(
            "hvol_GCF_000025685.1_gff.key.csv", "bb2314eee9759558aa1c32cc0f365ffd63c71f17da4921415631c4765d092fed"
        ),
        "fasta": Source("Hfxvol.fna", "73f70148b086f5489901b47ef67d128577c0dff879243c196a99fdf68f12f01c"),
        "units": prokaryotes.nanopore(
            "tu_tables/tu_hvo.xlsx", "c58970557817cca02590f5d53be5e6968ae1edd543ba8e8d6eae5367181c7a58"
        ),
        "expression": prokaryotes.nanopore(
            "counts_tables/counts_hvo_tex.xlsx", "2c54008092e554f43a673cdd736b29e375042e09bd1a8ccd3edd20789c9d0f97"
        ),
    },
}


def recipe(finder: SourceFinder) -> Recipe:
    return Recipe({"default": [source for sources in GENOMES.values() for source in sources.values()]})


def build(config: str, files: dict[str, SourceFile]) -> BuiltConfig:
    return _build(
        {name: {role: files[source.name] for role, source in sources.items()} for name, sources in GENOMES.items()}
    )


def build_own(given: UserFiles) -> BuiltConfig:
    files = {role: found for role in ROLES if (found := given.files(role, required=role != "fasta"))}
    names = [stem(file.path) for file in files["genes"]]
    if len({len(found) for found in files.values()}) > 1 or len(set(names)) < len(names):
        raise InputError(
            "Give each role once for each genome, in the same order, and name the genes' files differently."
        )
    return _build({name: {role: found[at] for role, found in files.items()} for at, name in enumerate(names)})


def _build(genomes: dict[str, dict[str, SourceFile]]) -> BuiltConfig:
    items, genes, notes = [], [], []
    for name, files in genomes.items():
        genome = read_genome(files["genes"].path, name)
        columns, note = _pairs(genome, files)
        items.append(pa.table(columns))
        genes.append(genome.table(files["fasta"].path if "fasta" in files else None))
        notes.append(note)
    layout = PairSpec(
        design="adjacent",
        data_set="genome",
        genome="genome",
        blocks=["block_i", "block_j"],
        views={"all": ViewSpec()},
        probe_fold="genome" if len(genomes) > 1 else "fold",
        sequences_from="Build it again with --with fasta=FILE.",
    )
    table = pa.concat_tables(items)
    return BuiltConfig(
        dict(zip(table.column_names, table.columns, strict=True)),
        "gene block",
        notes,
        settings={"pairs": layout},
        genes=pa.concat_tables(genes),
    )


def _pairs(genome: Genome, files: dict[str, SourceFile]) -> tuple[dict[str, Any], str]:
    counts = files["expression"].table(*operons.GENE_HEADERS, *operons.COUNT_HEADERS)
    units, reads = (
        operons.read_units(files["units"].table(*operons.UNIT_HEADERS), genome, counts),
        operons.read_counts(counts, genome),
    )
    a = np.flatnonzero(genome.contig[1:] == genome.contig[:-1])
    shared, expressed = units.shared(a, a + 1), np.minimum(reads[a], reads[a + 1]) >= operons.LEAST_READS
    # Genes that were not transcribed may well share an operon under other conditions.
    a, label = a[shared | expressed], shared[shared | expressed].astype(float)
    if len(set(label)) < 2:
        raise InputError(
            f"The neighbours of {genome.name} give {int(label.sum())} positives and {int((1 - label).sum())} "
            "negatives. Check the units and counts."
        )
    columns = genome.pair_columns(a, a + 1)
    del columns["genes_apart"]
    ids = [
        f"{genome.name}:{first}:{second}" for first, second in zip(columns["locus_a"], columns["locus_b"], strict=True)
    ]
    note = (
        f"{genome.name}: {int(label.sum()):,} pairs share a unit, {int((1 - label).sum()):,} do not though both genes "
        f"are expressed, and {len(shared) - len(a):,} are left out; {units.note}."
    )
    return {"item_id": ids, "label": label, **columns, "fold": columns["block_i"] % N_FOLDS}, note
