"""The builders of pairs, on real genomes and on small ones made here; and models on them."""

import gzip
import itertools
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from Bio.SeqIO.FastaIO import SimpleFastaParser
from sklearn.metrics import roc_auc_score

import nullrow
from nullrow import InputError
from nullrow.bio.genomes.annotation import read_genome
from nullrow.kinds.pairs.building import interactions
from nullrow.tasks.opening import open_task
from tests.helpers import codes, mutated, one, random_sequence, value

ECOLI = "genomes/GCF_000005845.2_ASM584v2"


@pytest.fixture(scope="module")
def ecoli(data):
    return read_genome(data / f"{ECOLI}_genomic.gff.gz", "ecoli")


def rows_of(task, *sources):
    opened = open_task(task, sources)
    return opened.load(next(iter(opened.spec.configs))).to_pandas()


def test_translations_match_ncbis(data, ecoli):
    with gzip.open(data / f"{ECOLI}_protein.faa.gz", "rt") as stream:
        published = {title.split()[0]: text.replace("U", "X") for title, text in SimpleFastaParser(stream)}
    proteins = ecoli.table(data / f"{ECOLI}_genomic.fna.gz")["protein"].to_pylist()
    assert len(proteins) == 4288
    assert [
        gene.names[0]
        for gene, text in zip(ecoli.genes, proteins, strict=True)
        if text not in map(published.get, gene.names)
    ] == []


def test_a_gene_across_the_origin(data):
    genome = read_genome(data / "genomes/hvol_GCF_000025685.1_gff.key.csv.gz", "hvol")
    genes = genome.table(data / "genomes/Hfxvol.fna.gz").to_pandas()
    assert genes.accession.nunique() == 5
    assert genes.dna.str.len().tolist() == [gene.end - gene.start + 1 for gene in genome.genes]
    assert "X" not in genes[genes.accession == "NC_013965.1"].protein.iloc[-1]


def test_position_features_by_their_definition(ecoli):
    a = np.random.default_rng(0).integers(4000, size=200)
    b = a + np.random.default_rng(1).integers(1, 280, size=200)
    found = pd.DataFrame(ecoli.pair_columns(a, b))
    for first, second, got in zip(a, b, found.itertuples(), strict=True):
        genes = ecoli.genes[first : second + 1]
        steps = list(itertools.pairwise(genes))
        assert got.max_intervening_gap == max(0, *(after.start - before.end for before, after in steps))
        assert got.strand_switches == sum(before.is_forward != after.is_forward for before, after in steps)
        assert (got.gap, got.genes_apart) == (genes[-1].start - genes[0].end, len(steps))


def test_operons(data):
    report = nullrow.run("operons", sources=data, resamples=0)
    for genome, positives, negatives, rule in (
        ("escherichia_coli", 939, 475, 0.88),
        ("haloferax_volcanii", 727, 552, 0.93),
    ):
        found = one(report["rows"], scorer="distance_rule", metric="auroc", unit=genome)
        assert (found["n_positive"], found["n"] - found["n_positive"], round(found["value"], 2)) == (
            positives,
            negatives,
            rule,
        )


def test_interactions(data):
    report, rows = nullrow.run("interactions", sources=data, resamples=0), rows_of("interactions", data)
    found = pd.DataFrame(report["rows"]).query("metric == 'auroc'").set_index(["scorer", "view", "unit"]).value
    assert round(found["degree", "space_all", "Hu2009"], 2) == 0.82
    assert [round(found["position", view, "all"], 2) for view in ("strict", "degree_all")] == [0.50, 0.53]
    hu = rows[rows.dataset == "Hu2009"]
    degrees = [
        Counter([*pairs.locus_a, *pairs.locus_b]) for pairs in (hu[hu.label_degree == 1], hu[hu.label_degree == 0])
    ]
    assert degrees[0] == degrees[1]
    known = set(rows[rows.label == 1][["gene_a", "gene_b"]].itertuples(index=False))
    assert not known & set(rows[rows.label == 0][["gene_a", "gene_b"]].itertuples(index=False))
    assert rows.groupby(["gene_a", "gene_b"]).fold.nunique().max() == 1
    strict = rows[rows.strict_pair]
    assert strict.genes_apart.min() == 21 and not {"b3321", "b0911"} & {*strict.locus_a, *strict.locus_b}  # rpsJ, rpsA
    assert "no evidence was supplied on: neighbourhood" in report["task"]["notes"][-1]


def test_interaction_formats(data, ecoli):
    def screen(name, taxa=()):
        return interactions.read_screen(data / "interactions" / name, "s", ecoli, list(taxa))

    by_name, by_tag = set(screen("Hu2009.csv").pairs), screen("formats/ecoli_ppi_Hu_etal_2009.txt")
    assert len(by_name & set(by_tag.pairs)) > 0.99 * len(by_name) and "from 5,993 rows" in by_tag.note
    mint = screen("formats/ecoli_MINT.mitab25.txt.gz")
    assert (
        (ecoli.find(["recB"]), ecoli.find(["recC"])) in mint.pairs
        and "of taxon 83333" in mint.note
        and "another taxon" in mint.note
    )
    assert len(screen("formats/ecoli_MINT.mitab25.txt.gz", ["83333", "562"]).pairs) > len(mint.pairs)
    rows = interactions.read_rows(data / "interactions/formats/pao1_IntAct.mitab27.txt.gz", ecoli)
    assert len(rows) == 139 and {"Q51548", "PA2386", "pvdA"} <= set(rows[0].first)
    with pytest.raises(InputError, match=r"0 pairs.*26 genetic"):
        screen("formats/biogrid.tab3.txt")


def test_biogrid_keeps_physical_rows(data, ecoli, write):
    text = (data / "interactions/formats/biogrid.tab3.txt").read_text()
    path = write("b.txt", text.replace("\tgenetic\t", "\tphysical\t"))
    assert len(interactions.read_screen(path, "s", ecoli, []).pairs) == 5


def test_enhancers(data):
    rows = rows_of("enhancers", data)
    assert (len(rows), rows.label.sum(), rows.dataset.nunique()) == (10356, 471, 3)
    assert round(roc_auc_score(rows.label, -rows.distance), 3) == 0.892
    for key in ("gene", ["chrom", "element_start"], "locus"):
        assert rows.groupby(key).fold.nunique().max() == 1
    assert "build is checked" in " ".join(
        nullrow.run("enhancers:cell_types", sources=data, resamples=0)["task"]["notes"]
    )


def test_the_genome_build_is_checked(data, cli, write, tmp_path):
    source = data / "enhancers/EPCrisprBenchmark_combined_data.training_K562.GRCh38.tsv.gz"
    common = [
        "build",
        "enhancers",
        "--out",
        tmp_path / "task",
        "--with",
        f"bounds={data}/enhancers/CollapsedGeneBounds.hg19.bed.gz",
    ]
    cli(*common, "--with", f"pairs={source}").refused("--with build=")
    cli(*common, "--with", f"pairs={source}", "--with", "build=hg19").refused("is hg38 by its name")
    cli(*common, "--with", f"pairs={write('screen.tsv.gz', source.read_bytes())}", "--with", "build=hg19").refused(
        "not of one genome build"
    )


@pytest.fixture
def genome_files(write):
    """Sixty forward genes of 17 codons, in units of three."""

    def make(name, changes=0):
        rng = np.random.default_rng(0)
        genes = ["ATG" + random_sequence(rng, 45, "ACG") + "TAA" for _ in range(60)]
        genes = [gene[:3] + mutated(rng, gene[3:-3], changes, "ACG") + "TAA" for gene in genes]
        text, lines = "", []
        for at, gene in enumerate(genes):
            text += "T" * int(rng.integers(5, 90))
            lines.append(
                f"{name}\tx\tCDS\t{len(text) + 1}\t{len(text) + 51}\t.\t+\t0\tID={name}{at};locus_tag={name}{at}\n"
            )
            text += gene
        units = pd.DataFrame({"genes": [",".join(f"{name}{at + step}" for step in range(3)) for at in range(0, 60, 3)]})
        files = {
            "genes": write(f"{name}.gff", "##gff-version 3\n" + "".join(lines)),
            "fasta": write(f"{name}.fna", f">{name} test\n{text}\n"),
            "units": write(f"{name}_units.csv", units),
            "expression": write(
                f"{name}_reads.csv",
                pd.DataFrame({"locus_tag": [f"{name}{at}" for at in range(60)], "reads": [10] * 57 + [9] * 3}),
            ),
        }
        return [each for role, path in files.items() for each in ("--with", f"{role}={path}")]

    return make


@pytest.fixture
def own_operons(cli, genome_files, tmp_path):
    built = cli(
        "build", "operons", *genome_files("a"), *genome_files("b", 1), *genome_files("c", 30), "--out", tmp_path / "ops"
    )
    assert "a: 40 pairs share a unit, 18 do not" in built.out, built.err
    return tmp_path / "ops"


@pytest.mark.parametrize(("kind", "column"), [("masked", "protein"), ("rna", "dna")])
@pytest.mark.parametrize("standardise", [False, True])
def test_a_model_gives_cosines_of_what_it_reads(own_operons, checkpoints, kind, column, standardise):
    folder = getattr(checkpoints, kind)
    found = (
        nullrow.run(own_operons, folder, standardise=standardise, resamples=0).to_frame("items").query("part == 'b'")
    )
    genes = pd.read_parquet(own_operons / "data/default/genes.parquet").query("genome == 'b'")[column]
    reader, model = transformers.AutoTokenizer.from_pretrained(folder), transformers.AutoModel.from_pretrained(folder)
    with torch.no_grad():
        texts = genes.str.replace("T", "U") if column == "dna" else genes
        vectors = torch.stack(
            [model(**reader(text, return_tensors="pt")).last_hidden_state[0, 1:-1].mean(0) for text in texts]
        )
    vectors = (vectors - vectors.mean(0)) / vectors.std(0) if standardise else vectors
    first = found.item_id.str.extract(r":b(\d+):")[0].astype(int).to_numpy(copy=True)
    assert found[f"score:{folder}"].tolist() == pytest.approx(
        torch.cosine_similarity(vectors[first], vectors[first + 1]).tolist(), abs=1e-4
    )


def test_a_probe_holds_out_a_genome_and_names_its_nearest(own_operons, checkpoints):
    def probe():
        return nullrow.run(own_operons, checkpoints.masked, strategy="probe", resamples=0)

    report = probe()
    genes = pd.read_parquet(own_operons / "data/default/genes.parquet")
    a, b = ({text[at : at + 21] for text in genes[genes.genome == name].dna for at in range(31)} for name in "ab")
    nearest = one(report["genome_similarity"], genome="a")
    assert (nearest["nearest"], nearest["jaccard"]) == ("b", pytest.approx(len(a & b) / len(a | b)))
    assert "nearest to a is b" in str(report)
    path = own_operons / "data/default/test.parquet"
    rows = pd.read_parquet(path)
    rows.assign(label=rows.label.where(rows.genome != "a", 1 - rows.label)).to_parquet(path)
    before, after = (
        each.to_frame("items").set_index("part")[f"score:{checkpoints.masked}"] for each in (report, probe())
    )
    assert before["a"].equals(after["a"]) and not before["b"].equals(after["b"])


def test_own_interactions_with_evidence_and_a_probe(cli, genome_files, write, tmp_path, checkpoints):
    pairs = {tuple(sorted(pair)) for pair in np.random.default_rng(0).integers(60, size=(150, 2)).tolist()} | {
        (0, 30),
        (1, 40),
    }
    listed = write("screen.txt", "".join(f"a{first}\ta{second}\n" for first, second in sorted(pairs)) + "a1\tnobody\n")
    links = write(
        "links.txt", "protein1 protein2 neighborhood fusion cooccurence\n9.a30 9.a0 0 120 0\n9.a1 9.a40 0 0 0\n"
    )
    built = cli(
        "build",
        "interactions",
        *genome_files("a"),
        "--with",
        f"pairs={listed}",
        "--with",
        f"evidence={links}",
        "--out",
        tmp_path / "ppi",
    )
    assert "1 unmapped id, such as nobody" in " ".join(built.out.split()), built.err
    rows = rows_of(tmp_path / "ppi").set_index("item_id")
    assert rows.strict_pair[["screen:a0:a30", "screen:a1:a40"]].tolist() == [False, True]
    report = nullrow.run(tmp_path / "ppi", checkpoints.masked, strategy="probe", views="space_all", resamples=0)
    items = report.to_frame("items")
    assert (
        items[f"fold:{checkpoints.masked}"].equals(items["fold:position"])
        and value(report, checkpoints.masked, "auroc") is not None
    )


def test_own_enhancers_with_a_genome_and_a_probe(cli, write, tmp_path, checkpoints):
    rng = np.random.default_rng(0)
    start, tss = rng.choice(400, 40, replace=False) * 100, np.arange(40) // 4 * 4000
    table = pd.DataFrame(
        {"chrom": "chr2", "start": start, "end": start + 50, "gene": tss, "tss": tss, "label": np.arange(40) % 2}
    )
    given = [
        f"pairs={write('screen.csv', table)}",
        "build=GRCh37",
        f"fasta={write('g.fa', '>2' + chr(10) + random_sequence(rng, 41_000, 'ACGT'))}",
    ]
    assert (
        cli(
            "build", "enhancers", *(each for value in given for each in ("--with", value)), "--out", tmp_path / "task"
        ).status
        == 0
    )
    report = nullrow.run(tmp_path / "task", checkpoints.sixmer, resamples=0)
    assert (report["coverage"][0]["scored"], report["receipt"]["models"][0]["strategy"]) == (40, "probe")
    cli("run", tmp_path / "task", "--model", checkpoints.masked).refused("DNA model")


def test_what_is_refused(cli, genome_files, write, tmp_path, own_operons, checkpoints):
    files, out = genome_files("a"), ["--out", tmp_path / "new"]
    cli("build", "operons", *files[:2], *out).refused("--with units=FILE")
    cli("build", "operons", *files, "--with", "unit=x", *out).refused("Did you mean 'units'")
    cli("build", "operons", *files[:4], *genome_files("b")[4:], *out).refused("are not in a", "locus tags")
    cli("build", "operons", *files[:2], *genome_files("b")[2:4], *files[4:], *out).refused("lacks a")
    cli("run", own_operons, "--model", checkpoints.masked, "--strategy", "masked").refused("cosine")
    cli("run", own_operons, "--capacity", 5).refused("--capacity has no meaning")
    cli("run", own_operons, "--primary", "spearman").refused("auroc")
    assert not (tmp_path / "new").exists()


def test_a_screens_negatives_never_become_positives(ecoli, write):
    text = "a,b,label\nrecB,recC,1\nrecB,thrA,0\nrecB,recD,1\n"
    assert len(interactions.read_screen(write("s.csv", text), "s", ecoli, []).pairs) == 2
    with pytest.raises(InputError, match="Name it 'label'"):
        interactions.read_screen(write("s.csv", text.replace("label", "binds")), "s", ecoli, [])


def test_weak_controls_are_flagged(data):
    assert "coarse_strata" in codes(nullrow.run("enhancers", sources=data, resamples=200))
    assert "control_below_chance" in codes(nullrow.run("interactions", sources=data, views="strict", resamples=200))


def test_the_longest_isoform_is_counted_in_bases(write):
    """Three exons of 11 bases are longer than one of 32, although their ends lie less far apart in sum."""
    rows = [
        ("gene", 1, 200, "ID=g;locus_tag=g"),
        ("mRNA", 1, 200, "ID=one;Parent=g"),
        ("mRNA", 1, 200, "ID=three;Parent=g"),
    ]
    rows += [("CDS", 1, 32, "ID=a;Parent=one"), *(("CDS", at, at + 10, "ID=b;Parent=three") for at in (51, 81, 111))]
    rows.append(("CDS", 301, 330, "ID=other;locus_tag=other"))
    text = "".join(f"c\tx\t{kind}\t{start}\t{end}\t.\t+\t0\t{more}\n" for kind, start, end, more in rows)
    gene, _ = read_genome(write("g.gff", "##gff-version 3\n" + text), "g").genes
    assert len(gene.coding) == 3
