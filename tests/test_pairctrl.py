"""PairCtrl's layout and joins, and its evaluator as a black box. The RegulonDB rows here are invented."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import nullrow
from benchmarks import pair_items
from benchmarks.pairs_speed import side_by_side
from nullrow.kinds.pairs.building import elements
from nullrow.stats.resampling import ResamplingUnits
from nullrow.tasks.opening import open_task
from tests.helpers import one, random_sequence, value

pytest.importorskip("pairctrl", reason="the peer is not installed")


@pytest.fixture(autouse=True)
def plain_percentiles(monkeypatch):
    """The peer does not widen its intervals for few units."""
    monkeypatch.setattr(ResamplingUnits, "widening", 1.0)


def peer(module, *arguments):
    command = [sys.executable, "-m", f"pairctrl.{module}", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    assert result.returncode == 0, result.stderr


@pytest.fixture
def place(write):
    def place(config, items, scores=None):
        folder = write(f"data/{config}/items.parquet", items.to_parquet()).parent.parent
        return folder if scores is None else (folder, write("submission.parquet", scores.to_parquet()))

    return place


def compare(place, config, items, scores, view, *, oof=False, resamples=400):
    folder, submission = place(config, items, scores)
    options = ["--views", view, "--n-boot", resamples, "--out", folder / "peer.json", *["--oof"] * oof]
    peer("evaluate", "--task", config, "--data", folder, "--submission", submission, *options)
    report = nullrow.score(f"pairctrl:{config}", submission, sources=folder, views=view, oof=oof, resamples=resamples)
    both = side_by_side(report["rows"], folder / "peer.json")
    assert both.role.notna().all()
    exact = both.query("scorer == 'submission' and metric != 'gain'")
    assert exact.value.tolist() == pytest.approx(exact.theirs.tolist(), abs=1e-9, nan_ok=True)
    return both


def assert_fits_and_intervals_agree(both, *, fits=True):
    fitted = both.query("(scorer == 'position' and metric == 'auroc') or metric == 'gain'")
    assert not fits or fitted.value.tolist() == pytest.approx(fitted.theirs.tolist(), abs=0.005)
    rule = both.query("scorer == 'distance_rule' and metric == 'auroc'")
    assert rule.value.tolist() == pytest.approx(rule.theirs.tolist(), abs=1e-9)
    # With 400 resamples a side, a bound's error has a deviation near 5% of the interval's width.
    spans = both.query("scorer == 'submission' and metric in ('auroc', 'auroc_within')")
    for end in ("low", "high"):
        assert ((spans[end] - spans[f"theirs_{end}"]).abs() < 0.2 * (spans.high - spans.low)).all()


@pytest.mark.parametrize("oof", [False, True])
def test_adjacent_genes_agree_with_the_peer(place, oof):
    assert_fits_and_intervals_agree(compare(place, "operon_expr", *pair_items.operons(3000, 2), "smrt", oof=oof))


def test_elements_agree_with_the_peer(place):
    assert_fits_and_intervals_agree(compare(place, "etgp_nodist", *pair_items.enhancers(5000), "all"))


def test_pairs_agree_with_the_peer(place):
    # Each side trains row zero on its own quarter of the rows, so the fits agree only at the size of the benchmark.
    assert_fits_and_intervals_agree(
        compare(place, "ppi_exp", *pair_items.interactions(30_000, 5), "strict"), fits=False
    )


def test_odd_data_sets_are_averaged_as_the_peer_does(place):
    items, scores = pair_items.interactions(24_000, 8, base=-3)
    items.loc[items.dataset.isin(["set03", "set04", "set05"]), ["dataset", "screen_class"]] = ["several", "apms"]
    items.loc[(items.genome_id == 15) | ((items.dataset == "set06") & (items.index % 8 > 0)), "label"] = 0
    items.loc[(items.genome_id == 14) & (items.index % 3 > 0), "label"] = -1
    items.loc[items.dataset == "set07", "genome_id"] = 6
    both = compare(place, "ppi_exp", items, scores[scores.index % 7 > 0], "degree_all", oof=True, resamples=20)
    assert {"several", "set06", "structure", "ecoli_experimental", "all"} <= set(both.unit)


@pytest.mark.parametrize("task", ["operons", "interactions", "enhancers"])
def test_real_items_agree_with_the_peer(place, data, task):
    opened = open_task(task, [data])
    items = opened.load(next(iter(opened.spec.configs))).to_pandas().drop(columns="split")
    if task == "operons":
        config, view, items = "operon_expr", "primary", items.assign(unit_i=items.block_i, unit_j=items.block_j)
    elif task == "enhancers":
        config, view, items = "etgp_nodist", "all", items.query("dataset != 'Schraivogel2020'")
        items = items.assign(unit_i=items.locus.factorize()[0], unit_j=items.locus.factorize()[0])
    else:
        config, view, items = (
            "ppi_exp",
            "degree_all",
            items.assign(label=items.label_degree, neg_def="degree", genome_id=6).dropna(subset="label"),
        )
    scores = pd.DataFrame(
        {"item_id": items.item_id, "score": (items.label + np.random.default_rng(0).normal(size=len(items))).round(1)}
    )
    both = compare(place, config, items.astype({"label": int}), scores, view)
    assert_fits_and_intervals_agree(both, fits=task != "interactions")


@pytest.mark.parametrize("standardise", [False, True])
def test_embeddings_give_the_peers_cosines(place, tmp_path, cli, standardise):
    items, rng = pair_items.operons(300, 2)[0], np.random.default_rng(0)
    folder, path = place("operon_expr", items), tmp_path / "embeddings.npz"
    np.savez(path, **{name: rng.normal(2, np.arange(1, 9), (300, 8)) for name in items.accession.unique()})
    peer(
        "zeroshot",
        folder / "operon_expr/items.parquet",
        path,
        tmp_path / "theirs.parquet",
        *["--standardise"] * standardise,
    )
    found = nullrow.score(
        "pairctrl:operon_expr", path, sources=folder, views="primary", standardise=standardise, resamples=0
    )
    assert found.to_frame("items")["score:embeddings"].tolist() == pytest.approx(
        pd.read_parquet(tmp_path / "theirs.parquet").score.tolist(), abs=1e-5
    )
    np.savez(path, NC_000000=np.ones((299, 8)))
    cli("score", "pairctrl:operon_expr", path, "--from", folder).refused("(299, 8)", "gene_index")


PRODUCTS = "# invented\n1)geneId\t2)geneName \t3)bnumber\n" + "".join(f"G{at}\tgen{at}\tb{at:04}\n" for at in range(12))
UNITS = """# invented
1)tuId\t2)tuName\t3)tuGenes\t4)tuEvidence\t5)confidenceLevel
T1\ta\tgen0;gen1;gen2;\tEXP-IDA:S;COMP-AINF:W\tS
T2\tb\tgen3;gen4\tCOMP-AINF:W;EXP-IEP:W\tW
T3\tc\tgen5; gen6\tCOMP-AINF:W\tW
T4\td\tgen7;gen8\tEXP-IDA:S\tC
"""


@pytest.fixture
def unlabelled():
    items, scores = pair_items.operons(11, 1)
    tags = {"locus_a": [f"b{at:04}" for at in range(10)], "locus_b": [f"b{at + 1:04}" for at in range(10)]}
    reads = {"reads_expr_a": [50, 50, 9, 50, 10, 0, 50, 0, 50, 50], "reads_expr_b": 10}
    return items.drop(columns=items.filter(like="label").columns).assign(**tags, **reads), scores


@pytest.mark.parametrize("brackets", [False, True])
def test_the_regulondb_join(place, write, unlabelled, brackets):
    folder, n = place("operon_regulondb_exp", unlabelled[0]), np.nan
    units = (
        UNITS.replace("COMP-AINF:W;EXP-IEP:W", "[COMP-AINF:W][EXP-IEP:W]").replace("\tEXP-IDA:S\t", "\t[EXP-IDA:S]\t")
        if brackets
        else UNITS
    )
    write("data/regulondb/TUSet.txt", units), write("data/regulondb/GeneProductSet.txt", PRODUCTS)
    found = open_task("pairctrl:operon_regulondb_exp", [folder]).load("operon_regulondb_exp").to_pandas()
    expected = {
        "label": [1, 1, 0, 1, 0, n, 0, 1, 0, 0],
        "label_strong": [1, 1, 0, n, 0, n, 0, 1, 0, 0],
        "label_exprneg": [1, 1, n, 1, 0, n, 0, 1, 0, 0],
        "label_any": [1, 1, 0, 1, 0, 1, 0, 1, 0, 0],
    }
    pd.testing.assert_frame_equal(found[list(expected)], pd.DataFrame(expected, dtype=float))


def test_a_strong_unit_needs_no_experimental_evidence(place, write, unlabelled):
    folder = place("operon_regulondb_exp", unlabelled[0])
    units = write("data/TUSet.txt", UNITS.replace("gen6\tCOMP-AINF:W\tW", "gen6\tCOMP-AINF:W\tS"))
    products, items = write("data/GeneProductSet.txt", PRODUCTS), folder / "operon_regulondb_exp/items.parquet"
    ours = open_task("pairctrl:operon_regulondb_exp", [folder]).load("operon_regulondb_exp").to_pandas()
    peer("joins.regulondb", units, products, items, folder / "theirs.parquet")
    theirs = pd.read_parquet(folder / "theirs.parquet")
    assert ours.label_strong[5] == 1 and np.isnan(ours.label[5])
    assert ours.label_strong.fillna(-1).tolist() == theirs.label_strong.tolist()


def test_missing_labels_name_the_join(place, write, cli, unlabelled):
    folder, scores = place("operon_regulondb_exp", *unlabelled)
    arguments = ["score", "pairctrl:operon_regulondb_exp", scores, "--from", folder]
    cli(*arguments).refused("RegulonDB join", "TUSet.txt")
    write("data/GeneProductSet.txt", PRODUCTS)
    cli(*arguments).refused("needs both")
    write("data/TUSet.txt", UNITS.replace("EXP", "IC"))
    cli(*arguments).refused("no evidence code that starts with EXP")
    write("data/TUSet.txt", "".join(line for line in UNITS.splitlines(True) if not line.startswith("1)")))
    cli(*arguments).refused("old layout")


def test_labels_beside_the_items_are_joined_and_absent_views_named(place, write, cli, unlabelled):
    folder, scores = place("operon_regulondb_exp", *unlabelled)
    labels = pd.DataFrame({"item_id": unlabelled[0].item_id, "label": [1, 0, -1, 1, 0] * 2, "label_any": [1, 0] * 5})[
        ::-1
    ]
    write("data/operon_regulondb_exp/labels_regulondb.parquet", labels.to_parquet())
    arguments = ["score", "pairctrl:operon_regulondb_exp", scores, "--from", folder]
    report = cli(*arguments, "--json").json
    assert (report["coverage"][0]["eligible"], list(report["views"])) == (8, ["any_evidence"])
    assert [each["name"] for each in report["not_run"]] == ["view strong", "view expressed_negatives"]
    cli(*arguments, "--views", "primary,strong").refused("view strong")
    cli(*arguments, "--views", "strnog").refused("Did you mean 'strong'")


@pytest.fixture
def loci(place, write):
    rng = np.random.default_rng(0)
    text = random_sequence(rng, 30_000, "ACGTacgt")
    fasta = write(
        "data/hg19.fa", ">chr9 made up\n" + "\n".join(text[at : at + 60] for at in range(0, 30_000, 60)) + "\n"
    )
    items = pair_items.enhancers(40)[0]
    start, tss = np.r_[100, 29_500, rng.integers(29_000, size=38)], np.r_[29_000, 50, rng.integers(30_000, size=38)]
    places = {
        "element_start": start,
        "element_end": start + rng.integers(1, 500, 40),
        "tss": tss,
        "distance": np.abs(start - tss),
    }
    return place(
        "etgp_nodist", items.assign(chrom="chr9", gene_start=np.maximum(tss - 2000 * (tss % 2), 0), **places)
    ), fasta


def test_the_hg19_join_gives_the_peers_inputs(loci, tmp_path):
    folder, fasta = loci
    task = open_task("pairctrl:etgp_nodist", [folder])
    assert [path.name for path in folder.iterdir() if path.is_file()] == ["hg19.fa"]
    peer("joins.etgp_inputs", fasta, folder / "etgp_nodist/items.parquet", tmp_path / "theirs.parquet")
    theirs = (
        pd.read_parquet(tmp_path / "theirs.parquet").set_index("item_id").select_dtypes(exclude="number").iloc[:, 0]
    )
    ours = task.load("etgp_nodist").to_pandas().set_index("item_id").sequence
    assert ours.to_dict() == theirs.to_dict()
    assert "correlation" in task.spec.configs["etgp_nodist"].notes[0]


def test_another_build_is_refused(loci, cli, monkeypatch, fresh_cache):
    monkeypatch.setattr(elements, "_BUILD_BY_CHR1", {4: "hg38"})
    loci[1].write_text(">chr1\nACGT\n")
    cli("build", "pairctrl:etgp_nodist", "--from", loci[0]).refused("is hg38", "hg19")
    loci[1].write_text(">chr9\nACGT\n")
    cli("build", "pairctrl:etgp_nodist", "--from", loci[0]).refused("too short")


def test_published_scores_come_on_request(place, write, cli):
    items, scores = pair_items.enhancers(600)
    folder, mine = place("etgp_nodist", items, scores)
    write("data/scores/etgp_nodist/open.parquet", scores.assign(score=-scores.score).to_parquet())
    write("data/scores_nc/etgp_nodist.parquet", scores.rename(columns={"score": "restricted"}).to_parquet())
    arguments = ["score", "pairctrl:etgp_nodist", mine, "--from", folder, "--resamples", 0]
    for extra, names in (
        ([], []),
        (["--published", "all"], ["open"]),
        (["--published", "all", "--non-commercial"], ["open", "restricted"]),
    ):
        report = cli(*arguments, *extra, "--json").json
        assert [each["scorer"] for each in report["verdicts"]] == ["submission", *names]
    assert value(report, "open", "auroc") == pytest.approx(1 - value(report, "restricted", "auroc"))
    assert "BY-NC-SA" in one(report["study"]["scorers"], name="restricted")["description"]
    cli(*arguments, "--published", "restricted").refused("--non-commercial")
