"""This builder makes a task of operons: do two neighbouring genes lie in one transcription unit?"""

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
    counted,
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
    """Return the task's only config, which needs the files of both genomes."""
    return Recipe({"default": [source for sources in GENOMES.values() for source in sources.values()]})


def build(config: str, files: dict[str, SourceFile]) -> BuiltConfig:
    """Build the config of the two built-in genomes."""
    genomes = {}
    for name, sources in GENOMES.items():
        genomes[name] = {role: files[source.name] for role, source in sources.items()}
    return _build(genomes)


def build_own(given: UserFiles) -> BuiltConfig:
    """Build a config from a user's own genomes. Each role is given once for each genome, in the same order."""
    files_by_role = {}
    for role in ROLES:
        if files := given.files(role, required=role != "fasta"):
            files_by_role[role] = files
    names = [stem(file.path) for file in files_by_role["genes"]]
    is_complete = all(len(files) == len(names) for files in files_by_role.values())
    if not is_complete or len(set(names)) < len(names):
        raise InputError(
            "Give each role once for each genome, in the same order, and name the genes' files differently."
        )
    genomes = {}
    for index, name in enumerate(names):
        genomes[name] = {role: files[index] for role, files in files_by_role.items()}
    return _build(genomes)


def _build(genomes: dict[str, dict[str, SourceFile]]) -> BuiltConfig:
    """Build a config, given the files of each genome by their roles."""
    items = []
    genes = []
    notes = []
    for name, files in genomes.items():
        genome = read_genome(files["genes"].path, name)
        columns, note = _neighbouring_pairs(genome, files)
        items.append(pa.table(columns))
        genes.append(genome.table(files["fasta"].path if "fasta" in files else None))
        notes.append(note)
    pair_spec = PairSpec(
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
        resampling_unit="gene block",
        notes=notes,
        settings={"pairs": pair_spec},
        genes=pa.concat_tables(genes),
    )


def _neighbouring_pairs(genome: Genome, files: dict[str, SourceFile]) -> tuple[dict[str, Any], str]:
    """Return the columns of one genome's labelled pairs of neighbours, and a note that counts them."""
    counts = files["expression"].table(*operons.GENE_HEADERS, *operons.COUNT_HEADERS)
    units = operons.read_units(files["units"].table(*operons.UNIT_HEADERS), genome, counts)
    reads = operons.read_counts(counts, genome)
    # A pair is given by its first gene. Its second is the next gene of the same contig.
    candidates = np.flatnonzero(genome.contig[1:] == genome.contig[:-1])
    shares_unit = units.shared(candidates, candidates + 1)
    both_expressed = np.minimum(reads[candidates], reads[candidates + 1]) >= operons.LEAST_READS
    # Genes that were not transcribed may well share an operon under other conditions, so they give no negative.
    is_labelled = shares_unit | both_expressed
    first = candidates[is_labelled]
    label = shares_unit[is_labelled].astype(float)
    n_positives = int(label.sum())
    n_negatives = len(label) - n_positives
    if not (n_positives and n_negatives):
        raise InputError(
            f"The neighbours of {genome.name} give {counted(n_positives, 'positive')} and "
            f"{counted(n_negatives, 'negative')}, but both are needed. Check the units and counts."
        )
    columns = genome.pair_columns(first, first + 1)
    del columns["genes_apart"]
    loci = zip(columns["locus_a"], columns["locus_b"], strict=True)
    ids = [f"{genome.name}:{locus_a}:{locus_b}" for locus_a, locus_b in loci]
    note = (
        f"{genome.name}: {counted(n_positives, 'pair shares', 'pairs share')} a unit, "
        f"{counted(n_negatives, 'does', 'do')} not though both genes are expressed, and "
        f"{counted(len(candidates) - len(first), 'is', 'are')} left out; {units.note}."
    )
    return {"item_id": ids, "label": label, **columns, "fold": columns["block_i"] % N_FOLDS}, note
