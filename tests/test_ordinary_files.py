"""Files from labs and from other tools, each with its right result."""

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

import nullrow
from nullrow.errors import counted
from nullrow.io.alignments import read_alignments
from nullrow.kinds.rna_structure.formats import read_structures
from nullrow.tasks.opening import open_task
from tests import tiny
from tests.conftest import CASES
from tests.helpers import AMFR, AMINO_ACIDS, notes, one, row, value

QUICK = ("--resamples", 0, "--json")


@pytest.mark.parametrize(("column", "positive"), [("y12", "2 is positive"), ("ypm", "1 is positive")])
def test_two_values_are_two_classes(column, positive):
    table = pd.read_csv(CASES / "two-class-labels/lab12.csv")
    report = nullrow.audit(table, label=column, score="m", resamples=0)
    assert report["headline"]["metric"] == "auroc" and positive in notes(report)
    assert value(report, "m", "auroc") == pytest.approx(roc_auc_score(table[column], table.m)) == pytest.approx(0.805)
    assert value(report, "m", "spearman") == pytest.approx(spearmanr(table[column], table.m)[0])


@pytest.mark.parametrize(
    "rules",
    [
        ["Pathogenic,Likely_pathogenic,Pathogenic,drug_response"],
        ["Pathogenic,drug_response", "Pathogenic,Likely_pathogenic"],
    ],
)
def test_a_class_with_a_comma_can_be_named(cli, rules):
    flags = [each for rule in rules for each in ("--positive", rule)]
    report = cli("audit", CASES / "class-with-comma/clnsig.csv", "--label", "clnsig", "--score", "m", *flags, *QUICK)
    assert row(report.json, "m", "auroc")["n_positive"] == 20


def test_an_option_given_twice_gets_a_warning(cli):
    table = CASES / "two-class-labels/lab12.csv"
    twice = cli("audit", table, "--label", "y12", "--label=ypm", "--score", "m", "-k", 5, "--capacity", 6, *QUICK)
    assert twice.json["receipt"]["settings"]["columns"]["label"] == "ypm"
    assert "--label takes one value, and was given 2. Only the last is used: ypm" in twice.err
    assert "--capacity takes one value" in twice.err
    assert "Warning" not in cli("audit", table, "--label", "y12", "--score", "m", "--score", "ypm", *QUICK).err


def test_a_zero_shot_model_must_beat_length(cli, checkpoints, tmp_path):
    table = CASES / "length-bias-zero-shot/k4.csv"
    for label in ("damage", "fitness"):
        cli("build", table, "--label", label, "--sequence", "sequence", "--test-share", 1, "--out", tmp_path / label)
    reader = tiny.tokenizer(AMINO_ACIDS, template="<cls> $A")
    models = [checkpoints.save(f"causal-{seed}", "causal", reader, seed=seed) for seed in range(3)]
    report, rows = nullrow.run(tmp_path / "damage", models), pd.read_csv(table)
    assert all(row(report, model, "spearman")["low"] > 0.5 for model in models)
    assert {(each["verdict"] == "above_controls", each["strongest_control"]) for each in report["verdicts"]} == {
        (False, "minus_length")
    }
    expected = spearmanr(rows.fitness, rows.sequence.str.len())[0]
    assert value(nullrow.run(tmp_path / "fitness", resamples=0), "length", "spearman") == pytest.approx(expected)
    audited = nullrow.audit(
        rows.assign(length=rows.sequence.str.len()), label="fitness", score="length", sequence="sequence"
    )
    assert [audited["verdicts"][0][key] for key in ("scorer", "verdict")] == ["length (given)", "not_separated"]


def test_length_is_a_control_of_every_config_if_it_varies_in_one(write, tmp_path):
    spec = {"format": 1, "name": "t", "version": "1", "kind": "sequences", "molecule": "protein"}
    write("task.yaml", yaml.safe_dump(spec | {"primary_metric": "spearman", "configs": {"same": {}, "cut": {}}}))
    for config, sizes in (("same", [5] * 6), ("cut", [1, 3, 4, 5, 6, 9])):
        rows = {"item_id": list("abcdef"), "label": [0.0, 2, 4, 5, 3, 1], "sequence": ["M" * n for n in sizes]}
        write(f"data/{config}/test.parquet", pd.DataFrame(rows).assign(reference="MMMMM").to_parquet())
    change = value(nullrow.run(tmp_path, resamples=0), "length_change", "spearman", unit="cut")
    assert change == pytest.approx(spearmanr([0, 2, 4, 5, 3, 1], [-4, -2, -1, 0, -1, -4])[0])
    assert {each["scorer"] for each in nullrow.run(f"{tmp_path}:same", resamples=0)["rows"]} == {"constant", "random"}


def test_a_final_star_ends_a_protein(cli, checkpoints, tmp_path):
    case, options = CASES / "dimsum-trailing-stop", ["--label", "fitness", "--sequence", "aa_seq", "--wild-type"]
    for name, wild_type in (("file", case / "wt.fa"), ("typed", "MSTEQLAKGVDRFYHNIPWC*")):
        cli("build", case / "fit.tsv", *options, wild_type, "--out", tmp_path / name)
        assert open_task(tmp_path / name).load("default")["mutant"].to_pylist()[:3] == ["WT", "S2A", "T3A"]
    table = CASES / "probe-trailing-stop/star.csv"
    cli("build", table, "--label", "y", "--sequence", "sequence", "--out", tmp_path / "probe")
    [coverage] = nullrow.run(tmp_path / "probe", checkpoints.masked, resamples=0)["coverage"][:1]
    assert coverage["scored"] == coverage["eligible"] > 0


def test_single_spaces_can_mark_empty_cells():
    path = CASES / "dimsum-space-empty-cells/fit.txt"
    report = nullrow.audit(path, label="fitness1", score="fitness2", resamples=0)
    assert [report["coverage"][0][key] for key in ("eligible", "scored")] == [9, 8]
    expected = pd.read_csv(path, sep=" ")[["fitness1", "fitness2"]].corr("spearman").iloc[0, 1]
    assert value(report, "fitness2", "spearman", "own") == pytest.approx(expected)


def test_row_names_are_ids_unless_they_only_count(write):
    path = CASES / "r-row-names/r.csv"
    table = pd.read_csv(path, index_col=0)
    assert nullrow.pick(path, score="m", capacity=3).ids == table.m.nlargest(3).index.tolist()
    assert nullrow.audit(path, label="y", score="m", resamples=0).to_frame("items").item_id.tolist() == list(
        table.index
    )
    counted, plain = (
        write(f"{index}.csv", table.reset_index(drop=True).to_csv(index=index)) for index in (True, False)
    )
    assert nullrow.audit(counted, label="y", score="m")["rows"] == nullrow.audit(plain, label="y", score="m")["rows"]


def scores_of(path, capacity):
    return [(each["item_id"], each["score"]) for each in nullrow.pick(path, capacity=capacity)["picks"]]


def test_a_variant_on_a_line_for_each_gene_gets_its_largest_score():
    expected = [("3:200:A:T", 0.72), ("3:100:C:G", 0.66), ("3:300:A:T", 0.3)]
    assert scores_of(CASES / "spliceai-one-line-per-gene/sai_dup.vcf", 3) == expected


def test_pangolins_table_and_its_cutoff(write):
    assert scores_of(CASES / "pangolin-csv/pang.csv", 2) == [("3:100:C:T", 0.6), ("3:200:C:T", 0.3)]
    annotations = ["ENSG1|Warnings:", "ENSG2", "ENSG1|3:0.2|-2:-0.7", "ENSG1|3:0.2|-2:-0.4ENSG2|1:0.1|5:-0.3"]
    lines = [f"1\t{at}\t.\tA\tT\t.\t.\tPangolin={each}\n" for at, each in enumerate(annotations, 1)]
    path = write("p.vcf", "##fileformat=VCFv4.2\n" + "".join(lines))
    assert scores_of(path, 2) == [("1:3:A:T", 0.7), ("1:4:A:T", 0.4)]
    [(reason, ids)] = nullrow.pick(path, capacity=1)["unrankable"].items()
    assert "cutoff" in reason and ids == ["1:1:A:T", "1:2:A:T"]


def test_a3m_drops_its_insertions():
    text = (CASES / "a3m-insertions/fam.a3m").read_text()
    for content in (text, f"#20\t1\n>ss_pred\n{'C' * 20}\n{text}"):
        [found] = read_alignments(content, "f", "f")
        assert {len(each) for each in found.rows} == {20} and found.rows[1] == "MRPMQNWGGTQAFIVNIASR"
        assert found.names[0] == "s0"


def test_a_real_a3m_file(shared):
    from nullrow.io.reading import read_text

    [found] = read_alignments(read_text(shared / "data-extra/alignments/BLAT_ECOLX_ColabFold_2202.a3m.gz"), "f", "f")
    assert (len(found.rows), {len(each) for each in found.rows}) == (4501, {286})


def test_rnafold_with_the_partition_function_gives_the_minimum_energy_structure(write):
    text = (CASES / "rnafold-p/pf.dbn").read_text()
    assert [each.structure for each in read_structures(write("two.dbn", text * 2))] == ["(((((.......)))))......."] * 2


def test_units_in_one_column_and_genbank_as_genes(cli, tmp_path):
    def build(case, genes):
        roles = {"genes": genes, "units": "units.tsv", "expression": "expr.tsv"}
        given = [each for role, name in roles.items() for each in ("--with", f"{role}={CASES / case / name}")]
        return cli("build", "operons", *given, "--out", tmp_path / case)

    assert "15 pairs share a unit, 44 do not" in build("units-one-column", "genes.tsv").out
    build("genbank-as-genes", "g.gbff").refused("GenBank", "GFF3")


def test_enhancers_of_a_mouse(cli, tmp_path):
    pairs = f"pairs={CASES / 'enhancers-mouse/enh_own.csv'}"
    assert (
        "taken as mm10" in cli("build", "enhancers", "--with", pairs, "--with", "build=GRCm38", "--out", tmp_path).out
    )


def test_a_german_spreadsheet(cli, write):
    text = "id;y;m\na;WAHR;0,9\nb;FALSCH;0,1\nc;WAHR;#NV\nd;FALSCH;0,2\n"
    report = nullrow.audit(write("t.csv", text), label="y", score="m", resamples=0)
    assert (report["coverage"][0]["scored"], value(report, "m", "auroc", "own")) == (3, 1)
    cli("audit", write("t.csv", text + "Summe;2;1,2\n"), "--label", "y", "--score", "m").refused("'Summe' is a summary")


def test_a_matrix_of_residues_is_refused_with_how_to_reshape_it(cli, write):
    matrix = pd.DataFrame(np.ones((5, 20)), columns=list(AMINO_ACIDS)).assign(position=range(5))
    cli("audit", write("m.csv", matrix), "--label", "fitness", "--score", "esm").refused("matrix", "one row a variant")


def test_repeats_within_rounding_are_averaged_whatever_their_order(cli, write):
    table = pd.DataFrame(
        {"id": [*"abcd", "a", "a", None], "y": [1, 2, 3, 4, 1, 1, 0], "m": [1, 3, 2, 4, 1.003, 1.006, 9]}
    )
    for rows in (table, table[::-1]):
        report = nullrow.audit(rows, label="y", score="m", resamples=0)
        assert report.to_frame("items").set_index("item_id")["score:m"].to_dict() == pytest.approx(
            {"a": 1.003, "b": 3, "c": 2, "d": 4}, abs=1e-12
        )
        assert "1 row without an id was left out" in notes(report) and "at most 0.006" in notes(report)
    audit = ["--label", "y", "--score", "m"]
    cli("audit", write("t.csv", table.replace(1.006, 1.02)), *audit).refused("line 2 and line 7", "difference of 0.02")
    cli("audit", write("t.csv", table.replace(1.006, np.nan)), *audit).refused("different scores")
    cli("audit", write("t.csv", table.assign(y=range(7))), *audit).refused("differ in 'y'")


@pytest.mark.parametrize("assay", [AMFR, "TCRG1_MOUSE_Tsuboyama_2023_1E0L"])
def test_esm_if1s_files_are_read_as_they_are(shared, assay):
    path = shared / f"data-extra/proteingym_scores/ESM_IF1/{assay}.csv.gz"
    table = pd.read_csv(path)
    means = table.groupby("mutant")[["DMS_score", "esmif1_ll"]].mean()
    scored = nullrow.score(f"proteingym:{assay}", path, score="esmif1_ll", sources=shared / "data", resamples=0)
    assert one(scored["coverage"], scorer="esmif1_ll")["scored"] == len(means) < table.mutant.count()
    assert value(scored, "esmif1_ll", "spearman") == pytest.approx(means.corr("spearman").iloc[0, 1], abs=1e-4)
    assert f"{counted(table.mutant.isna().sum(), 'row')} without an id" in notes(scored) and "were averaged" in notes(
        scored
    )


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("mavedb-hgvs/scores.csv", "--label score --score hgvs_nt --mutant hgvs_pro"),
        ("enrich2-names/scores.tsv", "--label score --score SE --mutant value"),
        ("enrich2-replicate-headers/scores.tsv", "--label score --score SE"),
        ("mutant-not-a-substitution/del.csv", "--label y --score m --mutant mutant"),
        ("mutant-not-a-substitution/na.csv", "--label y --score m --mutant mutant"),
        ("mutants-of-several-proteins/clin.csv", "--label y --score m --mutant mutant --group protein"),
        ("dbnsfp-several-values/dbnsfp.tsv", "--label y --score REVEL_score"),
        ("vep-csq/csq.vcf", "--label POS --score INFO"),
    ],
)
def test_forms_that_are_not_read_are_refused_and_never_misread(cli, file, options):
    cli("audit", CASES / file, *options.split()).refused(file.partition("/")[2])


def test_a_vcf_file_given_as_a_table_is_named_for_what_it_is(cli, write):
    path = write("calls.vcf", "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\n17\t5\t.\tA\tG\n")
    cli("audit", path, "--label", "hit", "--score", "model").refused("is a VCF file", "nullrow score")


def test_scores_without_ids_are_told_the_names_of_the_rows(cli, write, tmp_path):
    path = write("screen.csv", pd.DataFrame({"y": np.arange(20.0), "score": np.arange(20.0) % 7}))
    assert cli("build", path, "--label", "y", "--out", tmp_path / "task").status == 0
    cli("score", tmp_path / "task", path).refused("--id", "row_0")
    named = pd.read_csv(path).assign(item_id=[f"row_{at}" for at in range(20)])
    report = nullrow.score(tmp_path / "task", named, resamples=0)
    assert report["rows"][0]["value"] == pytest.approx(spearmanr(named.y, named.score)[0])
