"""PairCtrl's dataset as its README lays it out, from a stand-in Hub; and published scores. All rows are made up."""

import numpy as np
import pandas as pd
import pytest
import yaml
from Bio.Seq import reverse_complement, translate
from huggingface_hub import constants
from sklearn.metrics import roc_auc_score

import nullrow
from benchmarks import pair_items
from nullrow.leaderboards.results import StoredResult
from nullrow.tasks.opening import open_task
from tests.helpers import notes, one, random_sequence, value

TASK, QUICK = "pairctrl:operon_expr", {"views": "primary", "resamples": 0}
ITEMS, SCORES = pair_items.operons(120, 2)
GENOMES = sorted(ITEMS.genome.unique())


def genes_and_contigs():
    """Positions count from 1. The last gene of each contig lies across its origin."""
    rng, genes, contigs = np.random.default_rng(0), [], []
    for accession, pairs in ITEMS.groupby("accession"):
        text, own = "", []
        for index in range(pairs.gene_b.max() + 1):
            dna, strand = "ATG" + random_sequence(rng, 3 * int(rng.integers(5, 15)), "ACG") + "TAA", rng.choice([1, -1])
            text += random_sequence(rng, 20, "CG")
            own.append([accession, index, len(text) + 1, len(text) + len(dna), strand, dna])
            text += dna if strand == 1 else reverse_complement(dna)
        own[-1][3] = 6
        genes, contigs = genes + own, [*contigs, [accession, (text[-6:] + text[6:-6]).lower()]]
    columns = ["accession", "gene_index", "start", "end", "strand", "expected"]
    return pd.DataFrame(genes, columns=columns), pd.DataFrame(contigs, columns=["accession", "sequence"])


GENES, CONTIGS = genes_and_contigs()


@pytest.fixture
def dataset(write, tmp_path, fresh_cache):
    wide = ITEMS[["item_id", "label", "fold"]].assign(esm=SCORES.score, glm=-SCORES.score)
    relatedness = {
        "split": ["genome"] * 2 + ["random"],
        "genome": [*GENOMES, GENOMES[0]],
        "max_jaccard": [0.01, 0.2, 1],
    }
    for name, table in {
        "operon_expr/items": ITEMS,
        "operon_expr/scores": wide,
        "scores_nc/operon_expr/scores_noncommercial": SCORES.rename(columns={"score": "nt"}),
        "ppi_exp/scores": SCORES,
        "genomes/genes": GENES.drop(columns="expected"),
        "genomes/contigs": CONTIGS,
    }.items():
        write(f"set/{name}.parquet", table.to_parquet())
    write("set/operon_expr/relatedness.tsv", pd.DataFrame(relatedness).to_csv(sep="\t", index=False))
    return tmp_path / "set"


def models(report):
    return [each["scorer"] for each in report["verdicts"]]


def test_the_download_takes_only_what_is_asked_for_and_then_serves_offline(hub, dataset, monkeypatch, checkpoints):
    def fetched():
        return {path.partition("/resolve/")[2].partition("/")[2] for _, path, _ in hub.requests} - {""}

    hub.add_folder("dataset", "tstomar/pairctrl", dataset)
    report = nullrow.run(TASK, published="all", **QUICK)
    assert models(report) == ["esm", "glm"]
    assert fetched() == {f"operon_expr/{name}" for name in ("items.parquet", "scores.parquet", "relatedness.tsv")}
    rows = ITEMS.assign(score=SCORES.score).query("genome == @GENOMES[0] and label >= 0")
    assert value(report, "esm", "auroc", unit=GENOMES[0]) == pytest.approx(roc_auc_score(rows.label, rows.score))

    def everything():
        return nullrow.run(TASK, checkpoints.masked, published="all", non_commercial=True, **QUICK)

    online = everything()
    assert models(online) == [checkpoints.masked, "esm", "glm", "nt"] and not online["coverage"][0]["unscored"]
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert everything()["rows"] == online["rows"]


def test_scores_with_a_row_for_each_model_and_item(dataset, write):
    wide = nullrow.run(TASK, published="all", sources=dataset, **QUICK)
    long = pd.read_parquet(dataset / "operon_expr/scores.parquet").melt("item_id", ["esm", "glm"], "model", "score")
    write("set/operon_expr/scores.parquet", long.to_parquet())
    assert nullrow.run(TASK, published="all", sources=dataset, **QUICK)["rows"] == wide["rows"]


def test_a_non_commercial_score_keeps_its_licence_when_turned_around(dataset, tmp_path):
    options = {"published": "nt", "non_commercial": True, "lower_is_better": "nt", "out": tmp_path / "run"}
    nullrow.score(TASK, sources=dataset, **options, **QUICK)
    entry = StoredResult.read(tmp_path / "run")
    assert entry.facts("nt")["licence"] == "CC BY-NC-SA 4.0" and entry.place.startswith("results_nc/")


@pytest.mark.parametrize(
    ("start", "end", "way"), [(0, 0, "from 1"), (-1, 0, "end excluded"), (-1, -1, "0, with the end included")]
)
def test_genes_are_cut_from_their_contigs_however_positions_count(dataset, write, start, end, way):
    strands = GENES.strand.map({1: "+", -1: "-"}) if start else GENES.strand
    moved = GENES.assign(start=GENES.start + start, end=GENES.end + end, strand=strands)
    write("set/genomes/genes.parquet", moved.drop(columns="expected").to_parquet())
    task = open_task(TASK, [dataset])
    found = task.genes("operon_expr").to_pandas()
    assert found.dna.tolist() == GENES.expected.tolist() and way in task.spec.configs["operon_expr"].notes[0]
    assert found.protein.tolist() == [translate(dna, to_stop=True) for dna in GENES.expected]


def test_genes_that_cannot_be_cut_are_refused_with_the_columns_found(dataset, write, cli, checkpoints):
    run = ["run", TASK, "--from", dataset, "--model", checkpoints.masked]
    write("set/genomes/genes.parquet", GENES.assign(start=GENES.start + 3, end=GENES.end + 3).to_parquet())
    cli(*run).refused("do not end in stop codons")
    write("set/genomes/genes.parquet", GENES.rename(columns={"start": "left"}).to_parquet())
    cli(*run).refused("accession, gene_index, left, end, strand")
    write("set/genomes/genes.parquet", GENES.to_parquet())
    write("set/genomes/contigs.parquet", CONTIGS.rename(columns={"sequence": "letters"}).to_parquet())
    cli(*run).refused("accession, letters")


def test_relatedness_is_reported_and_breaks_the_results_down(dataset, write):
    report = nullrow.score(TASK, SCORES, sources=dataset, by="relatedness_genome", **QUICK)
    assert f"in the split genome is {GENOMES[1]} (max_jaccard 0.2)" in notes(report)
    assert value(report, "model", "auroc", unit="relatedness_genome=0.2") == value(
        report, "model", "auroc", unit=GENOMES[1]
    )
    write("set/operon_expr/relatedness.tsv", "who\thow_near\na\t1\n")
    assert "columns (who, how_near)" in notes(nullrow.score(TASK, SCORES, sources=dataset, **QUICK))


def test_published_scores_are_read_for_every_config(write, tmp_path):
    spec = {"format": 1, "name": "t", "version": "1", "kind": "table", "primary_metric": "spearman"}
    about = {"repo": "lab/t", "licence": "CC BY 4.0", "restricted_licence": "CC BY-NC 4.0"}
    write("task/task.yaml", yaml.safe_dump(spec | {"configs": {"a": {}, "b": {}}, "published_scores": about}))
    rows = pd.DataFrame({"item_id": list("uvwxyz"), "label": np.arange(6.0)})
    for config, sign in (("a", 1), ("b", -1)):
        write(f"task/data/{config}/test.parquet", rows.to_parquet())
        write(f"theirs/scores/{config}.parquet", rows.assign(model=sign * rows.label).to_parquet())
    report = nullrow.run(tmp_path / "task", published="all", sources=tmp_path / "theirs", resamples=0)
    assert [value(report, "model", "spearman", unit=unit) for unit in "ab"] == pytest.approx([1, -1])
    assert one(report["coverage"], scorer="model")["scored"] == 12


def test_a_pair_and_its_reverse_in_a_task_of_pairs(write, fresh_cache):
    items = pair_items.interactions(2000, 2)[0]
    reverse = items[:1].assign(
        item_id="reverse", gene_a=items.gene_b[0], gene_b=items.gene_a[0], label=1 - items.label[0]
    )
    folder = write("ppi_exp/items.parquet", pd.concat([items, reverse]).to_parquet()).parent
    report = nullrow.run("pairctrl", sources=folder, views="degree_all", resamples=0)
    assert set(*one(report["findings"], code="conflicting_labels")["ids"]) == {items.item_id[0], "reverse"}
