"""This builder makes a task of protein interaction screens: do two proteins interact?

The screens give only positives, so two kinds of negatives are drawn. The "degree" negatives rewire the positives, so
that each protein keeps its number of partners. The "space" negatives are random pairs of the screen's proteins.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from nullrow.builders import (
    BuiltConfig,
    Genome,
    InputError,
    PairSpec,
    Recipe,
    Source,
    SourceFile,
    SourceFinder,
    StatedFinding,
    UserFiles,
    ViewSpec,
    counted,
    hashed_folds,
    interactions,
    operons,
    pair_keys,
    prokaryotes,
    read_genome,
    seed_sequence,
    stem,
)

ROLES = ("genes", "pairs", "fasta", "units", "expression", "evidence", "taxon")
UPSTREAM = "https://raw.githubusercontent.com/skinnider/CFdb-analysis/a55a8572adc954a7786ccbcaedaa338369f048fc"
# The SHA-256 of each screen's official file.
PINS = {
    "Babu2017": "14e39f11fa9841328e8a776813c01e0d069c7f65319fb68246239c7cb43c2d1d",
    "Butland2005": "b3ff0423e63e032751f59454041ad87e29f5b57318b1ad3f43dc040eb3de906c",
    "Hu2009": "ad337ea25cbf59300d372a6c4d8fa9a86ab8dd91c0c6d0675d764bc158801f0d",
    "Rajagopala2014": "48f95fd9780a92caba098f3e2cbf0673b3f6f69691fb14247a58d0b883223979",
}
SCREENS = {
    name: Source(f"{name}.csv", pin, (f"{UPSTREAM}/data/resources/interactomes/{name}.csv",))
    for name, pin in PINS.items()
}
CLASSES = dict.fromkeys(PINS, "affinity_purification") | {"Rajagopala2014": "two_hybrid"}
SPACE_NEGATIVES_PER_POSITIVE = 5
STRICT_GENES_APART = 20
VIEWS = {
    "strict": ViewSpec(label="label_degree", where={"strict_pair": True}),
    "degree_all": ViewSpec(label="label_degree"),
    "space_all": ViewSpec(label="label_space"),
    "space_strict": ViewSpec(label="label_space", where={"strict_pair": True}),
}


def recipe(finder: SourceFinder) -> Recipe:
    """Return the task's only config, which needs the genome of E. coli and the four screens."""
    return Recipe({"default": [*prokaryotes.ECOLI.values(), *SCREENS.values()]})


def build(config: str, files: dict[str, SourceFile]) -> BuiltConfig:
    """Build the config of the four screens in E. coli."""
    genome_files = {role: files[source.name] for role, source in prokaryotes.ECOLI.items()}
    screen_files = {name: files[source.name] for name, source in SCREENS.items()}
    return _build("escherichia_coli", genome_files, screen_files, taxa=[], classes=CLASSES)


def build_own(given: UserFiles) -> BuiltConfig:
    """Build a config from a user's own genome and screens. Each screen is named after its file."""
    genome_files = {}
    for role in ("genes", "fasta", "units", "expression", "evidence"):
        if file := given.file(role, required=role == "genes"):
            genome_files[role] = file
    files = given.files("pairs", required=True)
    screen_files = {stem(file.path): file for file in files}
    if len(screen_files) < len(files):
        raise InputError("Two files of pairs have one name, and a screen is named after its file. Rename one.")
    genome_name = stem(genome_files["genes"].path)
    return _build(genome_name, genome_files, screen_files, taxa=given.values.get("taxon", []), classes={})


def _build(
    genome_name: str,
    genome_files: dict[str, SourceFile],
    screen_files: dict[str, SourceFile],
    *,
    taxa: list[str],
    classes: dict[str, str],
) -> BuiltConfig:
    """Build a config from a genome's files by role, and the screens' by name. `classes` gives each screen's method."""
    genome = read_genome(genome_files["genes"].path, genome_name)
    screens = [interactions.read_screen(file.path, name, genome, taxa) for name, file in screen_files.items()]
    known = {pair for screen in screens for pair in screen.pairs}
    tables = []
    notes = []
    for screen in screens:
        columns, note = _screen_items(screen, genome, known)
        if classes:
            columns["screen_class"] = [classes[screen.name]] * len(columns["label"])
        tables.append(pa.table(columns))
        notes.append(note)
    table = pa.concat_tables(tables)
    is_strict, note = _strict_pairs(genome, table["number_a"].to_numpy(), table["number_b"].to_numpy(), genome_files)
    notes.append(note)
    pair_spec = PairSpec(
        design="pair",
        data_set="dataset",
        genome="genome",
        blocks=["block_i", "block_j"],
        views=VIEWS,
        least_positives=25,
        classes="screen_class" if classes else None,
        probe_fold="fold",
        sequences_from="Build it again with --with fasta=FILE.",
    )
    columns = {name: table[name] for name in table.column_names if not name.startswith("number_")}
    columns["strict_pair"] = is_strict
    genes = genome.table(genome_files["fasta"].path if "fasta" in genome_files else None)
    conflicts = [screen.conflict for screen in screens if screen.conflict]
    return BuiltConfig(
        columns,
        resampling_unit="gene block",
        notes=notes,
        settings={"pairs": pair_spec},
        genes=genes,
        findings=[StatedFinding(code="conflicting_labels", message=conflict) for conflict in conflicts],
    )


def _screen_items(
    screen: interactions.Screen, genome: Genome, known: set[interactions.Pair]
) -> tuple[dict[str, Any], str]:
    """Return the columns of one screen's positives and negatives, and a note on the screen.

    Each pair is one item, and the pairs are sorted, so neither an id nor a row number shows a label. `known` holds the
    positives of all the screens, none of which is drawn as a negative.
    """
    rng = np.random.default_rng(seed_sequence(0, f"negatives {screen.name}"))
    positives = set(screen.pairs)
    rewired = set(interactions.rewired_negatives(screen.pairs, known, genome.contig, rng))
    n_random = SPACE_NEGATIVES_PER_POSITIVE * len(positives)
    random = set(interactions.random_negatives(screen.pairs, known, genome.contig, n_random, rng))
    pairs = sorted(positives | rewired | random)

    def labels_against(negatives: set[interactions.Pair]) -> list[float]:
        label_of = dict.fromkeys(negatives, 0.0) | dict.fromkeys(positives, 1.0)
        return [label_of.get(pair, np.nan) for pair in pairs]

    first, second = np.array(pairs).T
    pair_columns = genome.pair_columns(first, second)
    loci = zip(pair_columns["locus_a"], pair_columns["locus_b"], strict=True)
    columns = {
        "item_id": [f"{screen.name}:{locus_a}:{locus_b}" for locus_a, locus_b in loci],
        "label": [float(pair in positives) for pair in pairs],
        "label_degree": labels_against(rewired),
        "label_space": labels_against(random),
        **pair_columns,
        "dataset": [screen.name] * len(pairs),
        "fold": hashed_folds(pair_keys(first, second)),
        "number_a": first,
        "number_b": second,
    }
    note = screen.note
    if n_not_rewired := len(positives) - len(rewired):
        note += f" {counted(n_not_rewired, 'pair')} could not be rewired."
    return columns, note


def _strict_pairs(
    genome: Genome, first: np.ndarray, second: np.ndarray, files: dict[str, SourceFile]
) -> tuple[np.ndarray, str]:
    """Return which pairs are strict, and a note on the criteria that could not be applied.

    A pair is strict if its genes lie far apart, neither is ribosomal, they share no operon, and no evidence from
    genomic context links them.
    """
    is_ribosomal = np.array([gene.is_ribosomal for gene in genome.genes])
    is_strict = (second - first > STRICT_GENES_APART) & ~is_ribosomal[first] & ~is_ribosomal[second]
    lacking = []
    if not is_ribosomal.any():
        lacking.append("ribosomal proteins (no gene is named so)")
    if "units" in files:
        counts = files["expression"].table(*operons.GENE_HEADERS) if "expression" in files else None
        units = operons.read_units(files["units"].table(*operons.UNIT_HEADERS), genome, counts)
        is_strict &= ~units.shared(first, second)
    else:
        lacking.append("shared operons")
    if "evidence" in files:
        linked = interactions.read_evidence(files["evidence"].table("protein1", "protein2", "fusion"), genome)
        is_strict &= np.array([pair not in linked for pair in zip(first.tolist(), second.tolist(), strict=True)])
    else:
        lacking.append("neighbourhood, fusion or co-occurrence")
    if lacking:
        return is_strict, f"For the strict subset no evidence was supplied on: {'; '.join(lacking)}."
    return is_strict, "The strict subset applies all its criteria."
