"""Real data and a real model against published figures. The longest such checks are in benchmarks/published.py."""

import numpy as np
import pandas as pd
import pytest

import nullrow
from benchmarks.null_rate import position_effect_rate
from benchmarks.published import PROTEINGYM_NAMES, differences, published
from nullrow.core.suite import Suite
from nullrow.tasks.opening import open_task
from tests.helpers import AMFR, ESM, codes, one, row, value

ASSAYS = [
    AMFR,
    "TCRG1_MOUSE_Tsuboyama_2023_1E0L",
    "A0A1I9GEU1_NEIME_Kennouche_2019",
    "SYUA_HUMAN_Newberry_2020",
    "NPC1_HUMAN_Erwood_2022_RPE1",
]


@pytest.mark.parametrize("assay", ASSAYS)
def test_esm2_matches_proteingym(data, assay):
    assert differences(data, assay) == pytest.approx(dict.fromkeys(PROTEINGYM_NAMES, 0), abs=0.001)


def test_the_headline_rule(data):
    suite = Suite(**open_task("proteingym", [data]).spec.suite.model_dump())
    assert len(suite.strata) == 217
    assert round(suite.mean(published(data, "spearman").to_dict()), 3) == 0.226


def test_a_mean_over_assays_has_intervals_and_is_not_the_suites_score(data):
    report = nullrow.run(f"proteingym:{','.join(ASSAYS[:3])}", ESM, sources=data, resamples=200)
    assert value(report, ESM, "spearman") is None
    assert (
        one(report["differences"], minuend=ESM, subtrahend="mutation_count", metric="spearman", unit="subset")["low"]
        is not None
    )


def test_amfr(cli, data):
    arguments = ["run", f"proteingym:{AMFR}", "--model", ESM, "--from", data]
    report = cli(*arguments, "--json").json
    spearman = [value(report, ESM, "spearman", unit=unit) for unit in ("all", "mutations=1", "mutations=2")]
    assert np.round([*spearman, value(report, "mutation_count", "spearman")], 3).tolist() == [
        -0.209,
        0.125,
        -0.241,
        0.412,
    ]
    assert (report["verdicts"][0]["verdict"], report["task"]["official"]) == ("below_controls", True)
    # The sign differs between single and double mutants, but only the latter's interval excludes zero.
    assert "subgroup_reversal" not in codes(report)
    constant = row(report, "constant", "top_recall")
    assert (constant["value"], constant["details"]["selected"], constant["details"]["true_top"]) == (1, 2972, 298)
    assert one([each for each in report["findings"] if each["code"] == "selection_overflow"], scorer="constant")
    assert row(report, "constant", "spearman")["undefined"] == "the scores are constant"
    screen = cli(*arguments).out.splitlines()
    assert screen[0].startswith("below_controls") and len(screen) <= 35


def test_amyloid():
    report = nullrow.run("amyloid", ESM)
    assert [report["coverage"][0][key] for key in ("scored", "eligible", "unscored")] == [
        14483,
        16066,
        {"holds a stop (*)": 1583},
    ]
    assert [round(value(report, name, "spearman", "own"), 4) for name in (ESM, "mutation_count")] == [0.1034, 0.0761]
    assert report["verdicts"][0]["verdict"] == "not_separated"


@pytest.mark.parametrize("task", ["amyloid", f"proteingym:{AMFR}"])
def test_random_position_effects_seldom_clear_zero(data, task):
    # At a true 5%, more than 21 of 200 has a chance under 0.1%. Resampling items gives over half.
    assert position_effect_rate(task, [data], runs=200, n_resamples=200) <= 21 / 200
    assert position_effect_rate(task, [data], runs=40, n_resamples=100, by_item=True) > 0.5


@pytest.fixture(scope="module")
def mfass(data):
    files = [data / f"mfass/scores/{name}.csv.gz" for name in ("pangolin", "spliceai", "labels_and_spanr")]
    return nullrow.score("mfass", files, score="spanr", sources=data, resamples=100)


@pytest.mark.parametrize(
    ("scorer", "figures", "hits"),
    [
        ("pangolin", (27733, 0.888175, 0.420804), (75, 75, 75, 0)),
        ("spliceai", (27733, 0.819296, 0.320806), (69.9403, 68, 78, 67)),
        ("spanr", (27663, 0.747872, 0.2279), (63, 63, 63, 0)),
    ],
)
def test_mfass_table(mfass, scorer, figures, hits):
    auroc, precision = (value(mfass, scorer, name, "own") for name in ("auroc", "average_precision"))
    digits = len(str(figures[2])) - 2
    assert (one(mfass["coverage"], scorer=scorer)["scored"], round(auroc, 6), round(precision, digits)) == figures
    cut = row(mfass, scorer, "precision_at_capacity")["details"]
    assert (round(cut["hits"], 4), cut["hits_min"], cut["hits_max"], cut["tied_at_cutoff"]) == hits


def test_mfass_findings_and_bands(mfass):
    assert one(mfass["findings"], code="tie_at_cutoff")["scorer"] == "spliceai"
    spanr = one(mfass["coverage"], scorer="spanr")
    assert (sum(spanr["unscored"].values()), spanr["positives_eligible"], spanr["positives_scored"]) == (70, 1050, 1048)
    assert [each["count"] for each in mfass["unknown_ids"]] == [1239] * 3
    assert [unit["unit"] for unit in mfass["units"][1:]] == [
        f"boundary_distance={band}" for band in ("0-2", "3-10", "11-30", "31+")
    ]


def test_mfass_exons_lie_between_splice_sites(data):
    task = open_task("mfass", [data / "mfass/snv_data_clean.txt.gz"])
    assert "by exon alone" in task.spec.configs["all"].notes[0]
    rows = task.load("all").to_pandas().drop_duplicates("group")
    place = rows.mutant.str[1:-1].astype(int) - 1
    ends = zip(rows.reference, place - rows.from_exon_start, place - rows.from_exon_end, strict=True)
    sites = [text[first - 2 : first] + text[last + 1 : last + 3] for text, first, last in ends]
    assert len(sites) == 2185 and sites.count("AGGT") > 0.98 * 2185


@pytest.mark.parametrize("build", ["hg19", "hg38"])
def test_mfass_reads_a_vcf_by_locus(data, write, build):
    rows = (
        open_task("mfass", [data])
        .load("all")
        .to_pandas()
        .merge(pd.read_csv(data / "mfass/scores/spliceai.csv.gz"), left_on="item_id", right_on="id")
    )
    lines = ["##fileformat=VCFv4.2"]
    for locus, score in zip(rows[f"locus_{build}"], rows.score, strict=True):
        chromosome, position, old, new = locus.split(":")
        lines.append(
            f"chr{chromosome}\t{position}\t.\t{old}\t{new}\t.\t.\tSpliceAI={new}|G|0.00|{score}|0.00|0.00|1|2|3|4"
        )
    report = nullrow.score("mfass", write("out.vcf", "\n".join(lines)), sources=data, resamples=0)
    assert (report["coverage"][0]["scored"], round(value(report, "out", "auroc"), 6)) == (27733, 0.819296)


def test_mfass_on_rewires_split(shared):
    sources = [shared / "data/mfass", shared / "data-extra/mfass"]
    files = [shared / f"data/mfass/scores/{name}.csv.gz" for name in ("pangolin", "spliceai")]
    report = nullrow.score("mfass:test", files, sources=sources, resamples=200)
    hits = [row(report, name, "precision_at_capacity") for name in ("pangolin", "spliceai")]
    assert [(each["n"], each["n_positive"], round(100 * each["value"], 6)) for each in hits] == [
        (8324, 315, 65),
        (8324, 315, 64),
    ]
    assert report["task"]["official"]
    for text in (" ".join(str(report).split()), report.methods()):
        assert "pangolin and spliceai are not separated" in text

    report = nullrow.score("mfass:supervised", files[0], sources=sources, resamples=0)
    assert [report["closeness"][0][key] for key in ("n_train", "n_test", "shared_group")] == [27733 - 8324, 8324, 0]
    assert value(report, "pangolin", "precision_at_capacity") == pytest.approx(0.65)
    assert value(report, "kmer_position", "auroc") > value(report, "boundary_distance", "auroc")


def test_the_34_models_on_syua(data):
    path = data / "proteingym/published/SYUA_34_model_scores.csv.gz"
    table = pd.read_csv(path)
    models = list(table.columns[4:])
    report = nullrow.audit(path, label="DMS_score", score=models, mutant="mutant", resamples=200)
    expected = table[models].corrwith(table.DMS_score, method="spearman").sort_values(ascending=False)
    assert [each["scorer"] for each in report["ranking"]] == list(expected.index)
    assert report["ranking"][0]["separated_from_next"] is False
    assert len(models) == 34 and len(str(report).splitlines()) < 60


def test_rhomax(data):
    report = nullrow.run("flip2:rhomax/by_wild_type", sources=data)
    assert [report["closeness"][0][key] for key in ("n_train", "n_test")] == [584, 184]
    constant = row(report, "constant", "ndcg")
    assert [
        round(each, 6) for each in (constant["value"], constant["details"]["dcg"], constant["details"]["ideal_dcg"])
    ] == [0.920667, 3219.780348, 3497.2267]
    assert value(report, "constant", "spearman") is None and "control_near_ceiling" in codes(report)
    assert [round(value(report, "composition", name), 6) for name in ("ndcg", "spearman")] == [0.95482, 0.418182]


def test_ribosome_load(data):
    report = nullrow.run("ribosome_load:snv", sources=data)
    for minuend, subtrahend in (("gc", "constant"), ("composition", "constant"), ("composition", "gc")):
        assert one(report["differences"], minuend=minuend, subtrahend=subtrahend, metric="mse", unit="all")["low"] < 0
    assert len([unit for unit in report["units"] if unit["unit"].startswith("gc=")]) == 4
    assert one(report["findings"], code="no_contrast")["column"] == "length"
    rows = open_task("ribosome_load:snv", [data]).load("snv").to_pandas()
    mothers = pd.read_csv(data / "ribosome_load/snv_phenotype_log_diff.csv.gz").mother[rows.item_id.str[4:].astype(int)]
    assert len(rows) == 3002 and rows.split.groupby(mothers.to_numpy()).nunique().max() == 1
    assert "leakage" not in codes(report)
