"""Whether two proteins interact, against two kinds of negatives."""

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
SPACE_NEGATIVES_A_POSITIVE = 5
STRICT_GENES_APART = 20
VIEWS = {
    "strict": ViewSpec(label="label_degree", where={"strict_pair": True}),
    "degree_all": ViewSpec(label="label_degree"),
    "space_all": ViewSpec(label="label_space"),
    "space_strict": ViewSpec(label="label_space", where={"strict_pair": True}),
}


def recipe(finder: SourceFinder) -> Recipe:
    return Recipe({"default": [*prokaryotes.ECOLI.values(), *SCREENS.values()]})


def build(config: str, files: dict[str, SourceFile]) -> BuiltConfig:
    about = {role: files[source.name] for role, source in prokaryotes.ECOLI.items()}
    return _build(
        "escherichia_coli", about, {name: files[source.name] for name, source in SCREENS.items()}, [], CLASSES
    )


def build_own(given: UserFiles) -> BuiltConfig:
    single = [role for role in ROLES if role not in ("pairs", "taxon")]
    about = {role: file for role in single if (file := given.file(role, required=role == "genes"))}
    files = given.files("pairs", required=True)
    screens = {stem(file.path): file for file in files}
    if len(screens) < len(files):
        raise InputError("Two files of pairs have one name, and a screen is named after its file. Rename one.")
    return _build(stem(about["genes"].path), about, screens, given.values.get("taxon", []), {})


def _build(
    name: str, about: dict[str, SourceFile], files: dict[str, SourceFile], taxa: list[str], classes: dict[str, str]
) -> BuiltConfig:
    genome = read_genome(about["genes"].path, name)
    screens = [interactions.read_screen(file.path, screen, genome, taxa) for screen, file in files.items()]
    known = {pair for screen in screens for pair in screen.pairs}
    tables, notes = [], []
    for screen in screens:
        columns, note = _items(screen, genome, known)
        tables.append(
            pa.table(columns | ({"screen_class": [classes[screen.name]] * len(columns["label"])} if classes else {}))
        )
        notes.append(screen.note + note)
    table = pa.concat_tables(tables)
    strict, note = _strict(genome, table["number_a"].to_numpy(), table["number_b"].to_numpy(), about)
    layout = PairSpec(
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
    columns = {name: table[name] for name in table.column_names if not name.startswith("number_")} | {
        "strict_pair": strict
    }
    genes = genome.table(about["fasta"].path if "fasta" in about else None)
    findings = [StatedFinding(code="conflicting_labels", message=each.conflict) for each in screens if each.conflict]
    return BuiltConfig(
        columns, "gene block", [*notes, note], settings={"pairs": layout}, genes=genes, findings=findings
    )


def _items(screen: interactions.Screen, genome: Genome, known: set[interactions.Pair]) -> tuple[dict[str, Any], str]:
    """Each pair is one item, so neither its id nor its place shows its label. No screen's positive is a negative."""
    rng, positives = np.random.default_rng(seed_sequence(0, f"negatives {screen.name}")), set(screen.pairs)
    negatives = {
        "label_degree": set(interactions.rewired_negatives(screen.pairs, known, genome.contig, rng)),
        "label_space": set(
            interactions.random_negatives(
                screen.pairs, known, genome.contig, SPACE_NEGATIVES_A_POSITIVE * len(positives), rng
            )
        ),
    }
    pairs = sorted(positives.union(*negatives.values()))
    a, b = np.array(pairs).T
    columns: dict[str, Any] = genome.pair_columns(a, b)
    ids = [
        f"{screen.name}:{first}:{second}" for first, second in zip(columns["locus_a"], columns["locus_b"], strict=True)
    ]
    labels = {"label": [float(pair in positives) for pair in pairs]}
    for column, drawn in negatives.items():
        labels[column] = [1.0 if pair in positives else 0.0 if pair in drawn else np.nan for pair in pairs]
    stuck = len(positives) - len(negatives["label_degree"])
    columns |= {
        "dataset": [screen.name] * len(ids),
        "fold": hashed_folds(pair_keys(a, b)),
        "number_a": a,
        "number_b": b,
    }
    return {"item_id": ids, **labels, **columns}, f" {stuck:,} could not be rewired." if stuck else ""


def _strict(genome: Genome, a: np.ndarray, b: np.ndarray, about: dict[str, SourceFile]) -> tuple[np.ndarray, str]:
    ribosomal = np.array([gene.is_ribosomal for gene in genome.genes])
    strict = (b - a > STRICT_GENES_APART) & ~ribosomal[a] & ~ribosomal[b]
    lacking = [] if ribosomal.any() else ["ribosomal proteins (no gene is named so)"]
    if "units" in about:
        counts = about["expression"].table(*operons.GENE_HEADERS) if "expression" in about else None
        strict &= ~operons.read_units(about["units"].table(*operons.UNIT_HEADERS), genome, counts).shared(a, b)
    else:
        lacking.append("shared operons")
    if "evidence" in about:
        linked = interactions.read_evidence(about["evidence"].table("protein1", "protein2", "fusion"), genome)
        strict &= np.array([pair not in linked for pair in zip(a.tolist(), b.tolist(), strict=True)])
    else:
        lacking.append("neighbourhood, fusion or co-occurrence")
    return (
        strict,
        f"For the strict subset no evidence was supplied on: {'; '.join(lacking)}."
        if lacking
        else "The strict subset applies all its criteria.",
    )
