"""Every parser of ours, on seeded damage to a sound file: a result or an `InputError`, and never another exception."""

import json
import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest

import nullrow
from nullrow import InputError
from nullrow.bio.genomes.annotation import read_genome
from nullrow.bio.letters import read_wild_type
from nullrow.bio.variants import Substitutions
from nullrow.io.alignments import read_alignments
from nullrow.io.documents import parse_document
from nullrow.io.reading import read_text
from nullrow.io.tables import read_table
from nullrow.kinds.pairs.building import interactions, operons, regulondb
from nullrow.kinds.rna_structure.formats import read_structures
from nullrow.kinds.rna_structure.studies import chosen_rungs, families_of
from nullrow.leaderboards.results import ResultMetadata
from nullrow.report.plans.schema import read_plan
from nullrow.scores.formats import ReadOptions
from nullrow.scores.tables import read_scores
from nullrow.tasks.breakdowns import Breakdown
from nullrow.tasks.folders import read_spec
from nullrow.tasks.labels import read_labels
from tests.conftest import ROOT

ROUNDS = int(os.environ.get("NULLROW_FUZZ_ROUNDS", "150"))
ODD = [
    *b"\0 \t \n \r , ; : | \" ' # > = . - ( ) [ // 0 -1 nan inf 1e999 99999999999999999999 \xff \xc3\xa9".split(b" "),
    b" ",
    b"",
]
GFF = "##gff-version 3\n##sequence-region c1 1 9000\n" + "".join(
    f"c1\tx\tgene\t{900 * at + 1}\t{900 * at + 600}\t.\t{'+-'[at % 2]}\t.\tID=gene{at};Name=gen{at};locus_tag=b000{at};"
    f"gene_biotype=protein_coding\nc1\tx\tCDS\t{900 * at + 1}\t{900 * at + 600}\t.\t{'+-'[at % 2]}\t0\tParent=gene{at};"
    f"locus_tag=b000{at}\n"
    for at in range(4)
)
MITAB = "".join(
    "\t".join(
        [
            f"uniprotkb:P{at}",
            f"uniprotkb:Q{at}",
            "-",
            "-",
            f"uniprotkb:gen{at}(gene name)",
            f"uniprotkb:gen{at + 1}(gene name)",
        ]
    )
    + '\tpsi-mi:"MI:0018"(two hybrid)\t-\tpubmed:1\ttaxid:83333(ecoli)\ttaxid:83333(ecoli)\t'
    'psi-mi:"MI:0915"(physical)\t-\t-\t-\n'
    for at in range(3)
)
BIOGRID = (
    "#BioGRID Interaction ID\tSystematic Name Interactor A\tSystematic Name Interactor B\tOfficial Symbol "
    "Interactor A\t"
    "Official Symbol Interactor B\tExperimental System Type\tOrganism ID Interactor A\tOrganism ID Interactor B\t"
    "Synonyms Interactor A\tSynonyms Interactor B\tSWISS-PROT Accessions Interactor A\t"
    "SWISS-PROT Accessions Interactor B\n"
    "1\tb0000\tb0001\tgen0\tgen1\tphysical\t83333\t83333\t-\t-\t-\t-\n2\tb0002\tb0003\tgen2\tgen3\tphysical\t83333\t83333\t-\t-\t-\t-\n"
).replace("\n", "\t-" * 3 + "\n")
VCF = (
    "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    "1\t10\ta\tA\tG,T\t.\t.\tSpliceAI=G|X|0.1|0.0|0.3|0.0|1|2|3|4,T|X|.|.|.|.|.|.|.|.\n"
    "2\t20\t.\tC\tT\t.\t.\tPangolin=g1|5:0.1|-3:-0.6|Warnings:\n"
)
PRODUCTS = "1)geneName\t2)bnumber\ngen0\tb0000\ngen1\tb0001\n"
UNITS = "# comment\n1)tuId\t2)tuGenes\t3)tuEvidence\t4)confidenceLevel\nT1\tgen0;gen1;\t[EXP-IDA:S][COMP:W]\tS\n"
STOCKHOLM = (
    "# STOCKHOLM 1.0\n#=GF ID x\na GGGA-AACCC\nb GGCAUAAGCC\n#=GR b SS <<<....>>>\n#=GC SS_cons <<A_.__>>a\n//\n"
)


def genome(folder):
    (folder / "sound.gff").write_text(GFF)
    return read_genome(folder / "sound.gff", "g")


def structures(path):
    found = read_structures(path)
    return families_of([each.sequence for each in found], [each.structure for each in found])


def screen(path):
    return interactions.read_screen(path, "s", genome(path.parent), [])


def of_regulondb(path):
    (path.parent / "products.txt").write_text(PRODUCTS)
    items = read_table({"locus_a": ["b0000"], "locus_b": ["b0001"], "reads_expr_a": [20], "reads_expr_b": [20]})
    return regulondb.labels(path, path.parent / "products.txt", items)


PARSERS = {
    "scores.csv": ('item_id,score\n"a",0.5\nb,1e-3\nc,\n', lambda path: read_scores(path, ReadOptions())),
    "scores.jsonl": (
        '{"item_id": "a", "score": 1}\n{"item_id": "b", "score": null}\n',
        lambda path: read_scores(path, ReadOptions()),
    ),
    "scores.vcf": (VCF, lambda path: read_scores(path, ReadOptions())),
    "genes.gff": (GFF, lambda path: read_genome(path, "g").table(None)),
    "genes.csv": (
        "contig,locus_tag,start,end,strand\nc,a,1,90,+\nc,b,100,400,-\n",
        lambda path: read_genome(path, "g").table(None),
    ),
    "units.tsv": (
        "id\tgenes\n1\tb0000,b0001\n2\tb0002 b0003\n",
        lambda path: operons.read_units(read_table(path), genome(path.parent), None),
    ),
    "counts.tsv": (
        "locus_tag\treads\nb0000\t12\nb0001\t3\nb0002\t0\nb0003\t40\n",
        lambda path: operons.read_counts(read_table(path), genome(path.parent)),
    ),
    "screen.mitab": (MITAB, screen),
    "screen.tab3": (BIOGRID, screen),
    "screen.txt": ("gen0\tgen1\ngen2\tgen3\n", screen),
    "TUSet.txt": (UNITS, of_regulondb),
    "rna.dbn": (">a\nGGGAAACCC\n(((...))) (-1.2)\n>b\nGGAACC\n[[..]]\n", structures),
    "rna.sto": (STOCKHOLM, structures),
    "rna.bpseq": ("Name: x\n1 G 4\n2 A 0\n3 A 0\n4 C 1\n", structures),
    "rna.ct": ("3 dG\n1 G 0 2 3 1\n2 A 1 3 0 2\n3 C 2 0 1 3\n", structures),
    "family.afa": (">a one\nMK-T\nAY\n>b\nmkvt\na.\n", lambda path: read_alignments(read_text(path), "f", "f")),
    "wild.fasta": (">w\nMKTAY\nIAK*\n", read_wild_type),
    "plan.yaml": ((ROOT / "examples/plan.yaml").read_text(), read_plan),
    "task.yaml": ((ROOT / "datasets_scripts/mfass/task.yaml").read_text(), read_spec),
    "entry.json": (
        ResultMetadata(licences={"m": "mit"}).model_dump_json(),
        lambda path: parse_document(read_text(path), ResultMetadata, "e", newest_format=1),
    ),
    "mutants.csv": (
        "mutant\nK2A\nM1C:T3W\nY5*\n",
        lambda path: Substitutions.parse(read_table(path).text("mutant", required=True), "MKTAY", str).sequences(),
    ),
    "breakdown.txt": ("distance:0,3.5,11", lambda path: Breakdown.parse(read_text(path))),
    "threshold.txt": (">=0.5", lambda path: read_labels(read_table({"y": [0.1, 0.9]}), "y", read_text(path))),
    "rungs.txt": ("1,2, 3", lambda path: chosen_rungs(read_text(path))),
}


def damaged(content, rng):
    for _ in range(rng.integers(1, 4)):
        pieces = re.split(rb"(\W)", content) if rng.random() < 0.7 else content.splitlines(keepends=True) or [b""]
        at, other = rng.integers(len(pieces), size=2)
        odd = ODD[rng.integers(len(ODD))]
        changes = ([odd], [], [pieces[at], odd], [pieces[at]] * 2, [pieces[other]])
        pieces[at : at + 1 if rng.random() < 0.9 else None] = changes[rng.integers(len(changes))]
        content = b"".join(pieces)
    return content


@pytest.mark.parametrize("name", PARSERS)
def test_a_result_or_a_clear_error(name, write):
    (sound, parse), rng, refused = PARSERS[name], np.random.default_rng(0), 0
    assert parse(write(name, sound)) is not None
    for _ in range(ROUNDS):
        content = damaged(sound.encode(), rng)
        try:
            parse(write(name, content))
        except InputError as error:
            refused += 1
            assert str(error).endswith((".", "?")), content
        except Exception as error:
            raise AssertionError(content) from error
    assert 0 < refused < ROUNDS


def test_a_damaged_report_is_refused_or_fails_its_verification(tmp_path, cli):
    table = pd.DataFrame({"y": np.arange(30) % 7, "s": np.arange(30) % 5})
    nullrow.audit(table, label="y", score="s", resamples=0, out=tmp_path / "sound")
    sound, rng = json.loads((tmp_path / "sound/report.json").read_text()), np.random.default_rng(0)
    shutil.copytree(tmp_path / "sound", tmp_path / "copy")
    for _ in range(ROUNDS // 2):
        report = node = json.loads(json.dumps(sound))
        while True:
            key = list(node)[rng.integers(len(node))] if isinstance(node, dict) else rng.integers(len(node))
            if not (isinstance(node[key], dict | list) and node[key] and rng.random() < 0.7):
                break
            node = node[key]
        node[key] = ["changed", -7, {"other": None}][rng.integers(3)]
        (tmp_path / "copy/report.json").write_text(json.dumps(report))
        assert cli("verify", tmp_path / "copy").status in (1, 2), key
        with pytest.raises(InputError):
            repr(nullrow.Report.load(tmp_path / "copy"))
