"""Prediction files against a task."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import spearmanr

import nullrow
from nullrow.scores import vcf
from nullrow.tasks.folders import write_task
from nullrow.tasks.spec import ConfigSpec, SuiteSpec, Task, TaskSpec
from tests.helpers import one, row, value

IDS = [f"{at:03}" for at in range(40)]
SCORES = pd.DataFrame({"item_id": IDS, "score": np.arange(40.0) % 25})


def task_folder(folder, names, suite=None):
    configs = dict.fromkeys(names, ConfigSpec())
    spec = TaskSpec(
        format=1, name="demo", version="1", kind="table", primary_metric="spearman", configs=configs, suite=suite
    )
    rows = pa.table({"item_id": IDS, "label": np.arange(40.0), "split": ["test"] * 40})
    write_task(Task(spec, lambda _: rows), folder, "# demo")
    return folder


@pytest.fixture
def task(tmp_path):
    return task_folder(tmp_path / "task", ["default"])


@pytest.fixture
def suite(tmp_path):
    strata = {"p1": ["P"], "p2": ["P"], "q": ["Q"]}
    return task_folder(
        tmp_path / "suite", strata, SuiteSpec(rule="the mean within protein, then over proteins", strata=strata)
    )


def qualified(**by_config):
    return pd.concat(
        [SCORES.assign(item_id=name + "/" + SCORES.item_id, score=scores) for name, scores in by_config.items()]
    )


def test_files_are_matched_by_id_and_named_by_their_stem(cli, write, task):
    first = write("esm1.v2.csv", SCORES.sample(frac=1, random_state=0))
    second = write("other.tsv", SCORES.rename(columns={"item_id": "id"}).assign(score=range(40)).to_csv(sep="\t"))
    report = cli("score", task, first, second, "--json").json
    assert value(report, "esm1.v2", "spearman") == pytest.approx(spearmanr(range(40), SCORES.score)[0])
    lead = one(report["differences"], minuend="esm1.v2", subtrahend="other", metric="spearman")
    assert lead["value"] == pytest.approx(value(report, "esm1.v2", "spearman") - 1)


def test_python_takes_frames_series_and_names(task):
    expected = spearmanr(range(40), SCORES.score)[0]
    for given in (SCORES, SCORES.set_index("item_id").score, SCORES.to_dict("list")):
        assert value(nullrow.score(task, given), "model", "spearman") == pytest.approx(expected)
    assert [each["scorer"] for each in nullrow.score(task, {"a": SCORES, "b": SCORES})["verdicts"]] == ["a", "b"]


def test_files_with_one_stem_stay_apart(write, task):
    files = [write(f"{folder}/scores.csv", SCORES) for folder in "ab"]
    assert [each["scorer"] for each in nullrow.score(task, files)["verdicts"]] == [str(file) for file in files]


def test_an_id_twice_is_refused_unless_the_scores_agree(cli, write, task):
    cli("score", task, write("s.csv", SCORES.to_csv(index=False) + "003,9\n")).refused("'003'", "line 5", "line 42")
    assert cli("score", task, write("s.csv", SCORES.to_csv(index=False) + "003,3\n")).status == 0


def test_unknown_ids_are_counted_and_listed(write, task):
    report = nullrow.score(task, write("s.csv", SCORES.replace({"007": "7"})))
    assert report["unknown_ids"] == [{"scorer": "s", "count": 1, "ids": ["7"]}]
    assert report["coverage"][0]["unscored"] == {"not in the file": 1}


def test_mostly_unknown_ids_are_refused(cli, write, task):
    cli("score", task, write("s.csv", SCORES.assign(item_id=range(40)))).refused("40 of its 40 ids", "'0'", "'000'")


def test_a_column_can_be_chosen(cli, write, task):
    path = write("s.csv", SCORES.rename(columns={"score": "energy"}))
    cli("score", task, path).refused("--score", "energy")
    cli("score", task, write("t.csv", SCORES), "--score", "enrgy").refused("no column 'enrgy'")
    report = cli("score", task, path, "--score", "energy", "--lower-is-better", "energy", "--json").json
    assert value(report, "energy", "spearman") == pytest.approx(-spearmanr(range(40), SCORES.score)[0])


def test_a_suite_is_averaged_by_its_named_rule(suite):
    scores = dict(
        zip(("p1", "p2", "q"), np.random.default_rng(0).normal(size=(3, 40)) + np.arange(40) / 20, strict=True)
    )
    p1, p2, q = (spearmanr(range(40), each)[0] for each in scores.values())
    found = row(nullrow.score(suite, qualified(**scores)), "model", "spearman")
    assert found["value"] == pytest.approx(((p1 + p2) / 2 + q) / 2)
    assert "within protein" in found["details"]["rule"]


def test_a_model_that_lacks_a_part_is_not_ranked(suite):
    rising = np.arange(40.0)
    report = nullrow.score(
        suite, {"A": qualified(p1=rising % 30, p2=rising, q=rising), "B": qualified(p1=rising, p2=rising)}
    )
    assert [(each["scorer"], each["rank"]) for each in report["ranking"]] == [("A", 1), ("B", None)]
    assert value(report, "B", "spearman", "common") is None
    assert one(report["verdicts"], scorer="B")["verdict"] == "not_separated"
    assert "2 of 3" in str(report)


def test_some_parts_never_pass_for_the_suite(suite):
    report = nullrow.score(f"{suite}:p1,q", qualified(p1=range(40), q=range(40)))
    assert (value(report, "model", "spearman"), value(report, "model", "spearman", unit="subset")) == (None, 1)
    assert "not the suite's score" in " ".join(str(report).split())


def test_a_folder_holds_one_file_for_each_part(cli, write, suite):
    for name in ("p1", "p2", "q"):
        folder = write(f"mine/{name}.csv", SCORES).parent
    assert cli("score", suite, folder, "--json").json["coverage"][0]["scored"] == 120
    cli("score", suite, folder / "q.csv").refused("which of the task's 3 configs", "such as p1", "CONFIG/ID")


HEADER = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"


def calls(tool, *records):
    text = HEADER + "".join(f"1\t{at}\t.\tC\t{alt}\t.\t.\t{info}\n" for at, (alt, info) in enumerate(records, 1))
    rule, found = vcf.read_calls(vcf.vcf_records(text, "x.vcf"), "x.vcf")[tool]
    return rule, [None if call.reason else call.score for call in found]


def test_spliceai_dots_and_absence_are_unscored_and_zero_is_zero():
    records = [
        ("T", "SpliceAI=T|G|.|.|.|.|.|.|.|."),
        ("T", "."),
        ("T", "AC=1;SpliceAI=T|G|0.00|0.00|0.00|0.00|1|2|3|4"),
        (
            "T,A",
            "SpliceAI=T|G|0.10|0.30|0.00|0.00|1|2|3|40,T|H|0.00|0.00|0.45|0.00|1|2|3|4,A|G|0.00|0.90|0.00|0.00|1|2|3|4",
        ),
    ]
    assert calls("SpliceAI", *records)[1] == [None, None, 0, 0.45, 0.9]


def test_pangolin_gives_one_item_under_a_named_rule():
    rule, scores = calls("Pangolin", ("T", "Pangolin=A|3:0.1|-50:0.0|Warnings:,B|7:0.0|-2:-0.6|Warnings:"))
    assert scores == [0.6]
    assert "largest absolute" in rule
