"""Every reader, on files as Windows and spreadsheets save them: the clean result, or a refusal with the cause."""

import csv
import io

import numpy as np
import pytest

from nullrow import InputError
from nullrow.bio.genomes.annotation import read_genome
from nullrow.bio.letters import read_wild_type
from nullrow.io.alignments import read_alignments
from nullrow.io.reading import decoded, read_text
from nullrow.kinds.pairs.building import interactions
from nullrow.kinds.rna_structure.formats import read_structures
from nullrow.report.plans.schema import read_plan
from nullrow.scores.formats import ReadOptions
from nullrow.scores.tables import read_scores
from tests import test_parsers as sound

VCF = sound.VCF.replace("#CHROM", '##INFO=<ID=SpliceAI,Description="Δ scores, é">\n#CHROM')
GFF = sound.GFF.replace("gene_biotype", "gene_synonym=x,y;Dbxref=UniProtKB:P1,GeneID:2;gene_biotype")


def calls(path):
    return [(each.ids.to_pylist(), repr(each.values)) for each in read_scores(path, ReadOptions())]


def plain(found):
    return {name: repr(values) for name, values in found.items()}


READERS = {
    "scores.tsv": ("id\tscore\nAβ\t0.5\nΔΔG, é\t2\n", calls),
    "scores.vcf": (VCF, calls),
    "genes.gff": (GFF, lambda path: read_genome(path, "g").genes),
    "screen.mitab": (sound.MITAB, sound.screen),
    "screen.tab3": (sound.BIOGRID, sound.screen),
    "TUSet.txt": (sound.UNITS, lambda path: plain(sound.of_regulondb(path))),
    "wild.fasta": (">Aβ\nMKTAY\nIAK*\n", read_wild_type),
    "family.afa": (">Aβ\nMK-T\nAY\n>b\nmkvt\na.\n", lambda path: read_alignments(read_text(path), "f", "f")),
    "rna.sto": (sound.STOCKHOLM, read_structures),
    "rna.dbn": (sound.PARSERS["rna.dbn"][0], read_structures),
    "rna.ct": (sound.PARSERS["rna.ct"][0], read_structures),
    "plan.yaml": (sound.PARSERS["plan.yaml"][0], lambda path: read_plan(path)[1]),
}
TABBED = ["scores.tsv", "scores.vcf", "genes.gff", "screen.mitab", "screen.tab3", "TUSet.txt"]


def joined(text, encoding):
    """As `cat` joins two files that each have a byte-order mark."""
    lines = text.splitlines(True)
    return "".join(lines[:-1]).encode(encoding) + lines[-1].encode(encoding)


SAVED = {
    **{
        encoding: lambda text, encoding=encoding: text.encode(encoding)
        for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
    },
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "unicode text of Excel": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "joined utf-8": lambda text: joined(text, "utf-8-sig"),
    "joined utf-16": lambda text: joined(text, "utf-16"),
    "no last line end": str.rstrip,
    "blank lines around": lambda text: f"\n{text}\n\n",
}


@pytest.mark.parametrize("name", READERS)
def test_encodings_and_line_ends_change_nothing(write, name):
    text, read = READERS[name]
    clean = read(write(name, text))
    assert [how for how, save in SAVED.items() if read(write(name, save(text))) != clean] == []


def by_spreadsheet(text, quoting, *, delimiter="\t"):
    """Excel pads the rows, and quotes a cell with a comma even between tabs."""
    rows = [line.split("\t") for line in text.splitlines()]
    width = max(map(len, rows))

    def cell(content):
        is_quoted = quoting == "all" or any(mark in content for mark in ',"')
        return '"' + content.replace('"', '""') + '"' if is_quoted and content else content

    return "".join(delimiter.join(map(cell, row + [""] * (width - len(row)))) + "\r\n" for row in rows)


@pytest.mark.parametrize("name", TABBED)
def test_a_spreadsheets_quotation_marks_change_nothing(write, name):
    text, read = READERS[name]
    clean = read(write(name, text))
    assert read(write(name, by_spreadsheet(text, "some"))) == read(write(name, by_spreadsheet(text, "all"))) == clean
    if name != "scores.tsv":
        whole_lines = io.StringIO()
        csv.writer(whole_lines, quoting=csv.QUOTE_ALL).writerows([line] for line in text.splitlines())
        assert read(write(name, whole_lines.getvalue())) == clean


@pytest.mark.parametrize(("name", "old"), [("scores.vcf", "SpliceAI=G"), ("genes.gff", "ID=gene1")])
def test_a_stray_quotation_mark_is_named(write, name, old):
    text, read = READERS[name]
    with pytest.raises(InputError, match=r"line \d.*quotation marks"):
        read(write(name, text.replace(old, f'"{old}')))


def test_valid_utf8_is_never_guessed_at():
    rng, letters = np.random.default_rng(0), list("Aβ Δ,G\nµé1中Ã©")
    for size in rng.integers(1, 12, 500):
        text = "".join(rng.choice(letters, size))
        assert decoded(text.encode(), "f") == text
    assert decoded("müller – 5 µM".encode("cp1252"), "f") == "müller – 5 µM"


@pytest.mark.parametrize(
    ("column", "cell"),
    [(11, f'psi-mi:"MI:{number}"(synthetic lethality (sensu BioGRID))') for number in range(2368, 2379)]
    + [(6, 'psi-mi:"MI:0254"')],
)
def test_genetic_interactions_are_left_out_and_counted(write, column, cell):
    rows = [line.split("\t") for line in sound.MITAB.splitlines()]
    rows[0][column] = cell
    header = ["#ID Interactor A", "ID Interactor B", "Alt IDs Interactor A", *["and so on"] * 12]
    found = sound.screen(write("s.txt", "".join("\t".join(row) + "\n" for row in (header, *rows))))
    assert found.pairs == [(1, 2), (2, 3)] and "from 3 rows. Left out: 1 genetic." in found.note


def test_a_pair_that_a_screen_lists_with_both_labels_is_named(cli, write, tmp_path):
    genes = "contig,locus_tag,start,end,strand\n" + "".join(
        f"c,g{at},{900 * at + 1},{900 * at + 600},+\n" for at in range(99)
    )
    pairs = "a,b,label\n" + "".join(f"g{at},g{at + 30 + at % 7},1\n" for at in range(60)) + "g30,g0,0\ng1,g2,0\n"
    given = ["--with", f"genes={write('genes.csv', genes)}", "--with", f"pairs={write('screen.csv', pairs)}"]
    assert cli("build", "interactions", *given, "--out", tmp_path / "task").status == 0
    findings = cli("run", tmp_path / "task", "--resamples", 0, "--json").json["findings"]
    [found] = [each["message"] for each in findings if each["code"] == "conflicting_labels"]
    assert "1 pair both as interacting and as not, in either order: g0 and g30" in found


def test_a_cds_is_translated_in_its_phase_and_found_by_its_gene_id(write):
    from Bio.Seq import reverse_complement

    coding = ["ATGAAACCCGGGTAA", "G" + "CTGAAACCCTAA", "GG" + "GCTAAACCCGGGTAA"]
    pieces, lines, start = [coding[0], coding[1], reverse_complement(coding[2])], ["##gff-version 3"], 1
    for at, (piece, strand) in enumerate(zip(pieces, "++-", strict=True)):
        place = f"{start}\t{start + len(piece) - 1}\t.\t{strand}"
        lines.append(f"c\tena\tgene\t{place}\t.\tID=gene:b{at};biotype=protein_coding;gene_id=b{at}")
        lines.append(f"c\tena\tmRNA\t{place}\t.\tID=transcript:T{at};Parent=gene:b{at}")
        lines.append(f"c\tena\tCDS\t{place}\t{at}\tID=CDS:P{at};Parent=transcript:T{at}")
        start += len(piece)
    genome = read_genome(write("g.gff3", "\n".join(lines)), "g")
    assert genome.table(write("g.fa", ">c\n" + "".join(pieces)))["protein"].to_pylist() == ["MKPG", "LKP", "AKPG"]
    assert interactions.read_screen(write("s.tsv", "a\tb\nb0\tb2\n"), "s", genome, []).pairs == [(0, 2)]
