"""Fitted controls, probes, increments and leakage."""

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from rapidfuzz.distance import Levenshtein
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nullrow
from nullrow.api.build import build
from tests.helpers import AMINO_ACIDS, codes, mutated, one, scan_table, supervised_table, value


def audit(table, score="noise", **options):
    return nullrow.audit(table, label="y", score=score, sequence="seq", split="split", **options)


def shares(sequences, letters):
    return np.array([[text.count(letter) / len(text) for letter in letters] for text in sequences])


def test_nucleotide_controls_are_the_documented_models():
    table = supervised_table()
    train, test = table.split == "train", table.split == "test"
    log_length = np.log1p(table.seq.str.len().to_numpy())[:, None]
    features = {
        "length": log_length,
        "gc": shares(table.seq, "GC").sum(axis=1, keepdims=True),
        "composition": np.hstack([log_length, shares(table.seq, "ACGTN")]),
    }
    items = audit(table, resamples=0).to_frame("items")
    for name, x in features.items():
        expected = RidgeCV(alphas=[0.001, 0.01, 0.1, 1, 10]).fit(x[train], table.y[train]).predict(x[test])
        assert items[f"score:{name}"].tolist() == pytest.approx(expected, abs=1e-9)
    assert items["score:constant"].tolist() == pytest.approx([table.y[train].mean()] * 80)
    identity = np.array([[Levenshtein.normalized_similarity(a, b) for b in table.seq[train]] for a in table.seq[test]])
    assert items.train_identity.tolist() == pytest.approx(identity.max(axis=1))
    assert items["score:nearest_neighbour"].tolist() == pytest.approx(
        [table.y[train][each == each.max()].mean() for each in identity]
    )


@pytest.mark.parametrize("binary", [False, True])
def test_protein_composition(binary):
    table = supervised_table(letters=AMINO_ACIDS)
    table = table.assign(y=(table.y > 0.5).astype(int)) if binary else table
    x, train, test = shares(table.seq, AMINO_ACIDS), table.split == "train", table.split == "test"
    model = (LogisticRegression() if binary else Ridge(alpha=10)).fit(x[train], table.y[train])
    expected = model.predict_proba(x[test])[:, 1] if binary else model.predict(x[test])
    assert audit(table, resamples=0).to_frame("items")["score:composition"].tolist() == pytest.approx(
        expected, abs=1e-7
    )


def test_what_adds_and_what_does_not():
    report = audit(supervised_table(n=1200), ["hidden", "noise"], primary="mse")
    outcomes = {(each["minuend"], each["subtrahend"]): each["outcome"] for each in report["increments"]}
    assert outcomes == {
        ("hidden+composition", "composition"): "adds",
        ("noise+composition", "composition"): "not_separated",
        ("composition", "gc"): "adds",
    }
    lead = one(report["differences"], minuend="composition", subtrahend="gc", metric="mse")
    assert lead["value"] == pytest.approx(value(report, "composition", "mse") - value(report, "gc", "mse"))


def test_a_model_adds_to_a_composition_that_its_penalty_has_shrunk():
    table = supervised_table(n=600, letters=AMINO_ACIDS)
    table["y"] = 30 * shares(table.seq, "A")[:, 0] + 0.5 * table.hidden
    report = audit(table, "hidden")
    assert report["increments"][0]["outcome"] == "adds"
    assert value(report, "hidden+composition", "spearman") > 0.9


def test_a_shift_of_the_held_out_labels_is_not_credited_to_the_model():
    table = supervised_table(n=600)
    table.loc[table.split != "train", "y"] += 5
    for seed in range(4):
        report = audit(table.assign(noise=np.random.default_rng(seed).normal(size=600)), primary="mse", resamples=0)
        assert value(report, "noise+composition", "mse") > 0.98 * value(report, "composition", "mse")


def test_test_scores_alone_give_no_increment_and_say_so():
    table = supervised_table()
    report = audit(table.assign(noise=table.noise.where(table.split == "test")), resamples=0)
    assert [each["name"] for each in report["not_run"]] == ["noise+composition"]
    assert report["coverage"][0]["unscored"] == {}


def task_of(table, write, folder, **options):
    build(str(write("t.csv", table)), out=folder, label="y", split="split", **options)
    return folder


@pytest.mark.parametrize("binary", [False, True])
def test_a_probe_is_a_linear_model_of_mean_pooled_embeddings(write, tmp_path, checkpoints, binary):
    table, folder = supervised_table(letters=AMINO_ACIDS), checkpoints.headless
    table["y"] = shares(table.seq, "ACDE").sum(axis=1) + 0.01 * table.noise
    table = table.assign(y=(table.y > 0.2).astype(int)) if binary else table
    report = nullrow.run(task_of(table, write, tmp_path / "task", sequence="seq"), folder, resamples=0)
    choice = report["receipt"]["models"][0]["probes"]["default"]
    reader, model = transformers.AutoTokenizer.from_pretrained(folder), transformers.AutoModel.from_pretrained(folder)
    with torch.no_grad():
        states = [
            model(**reader(text, return_tensors="pt"), output_hidden_states=True).hidden_states for text in table.seq
        ]
    x = np.array([each[choice["layer"]][0, 1:-1].mean(0).numpy() for each in states], float)
    train, test = table.split == "train", table.split == "test"
    linear = LogisticRegression(C=1 / choice["penalty"], tol=1e-8) if binary else Ridge(choice["penalty"])
    fitted = make_pipeline(StandardScaler(), linear).fit(x[train], table.y[train])
    expected = fitted.predict_proba(x[test])[:, 1] if binary else fitted.predict(x[test])
    # The logistic fit is iterative, and stops at scikit-learn's default tolerance.
    assert report.to_frame("items")[f"score:{folder}"].tolist() == pytest.approx(expected, abs=5e-3 if binary else 1e-6)


@pytest.mark.parametrize("kind", ["rna", "binary", "variants", "no validation"])
def test_shuffling_the_test_labels_changes_no_score(write, tmp_path, checkpoints, kind):
    table, options, model = supervised_table(letters="ACGU"), {"sequence": "seq"}, checkpoints.rna
    if kind == "variants":
        table, model = scan_table("MKTAYIAKQR", n=150), checkpoints.masked
        table["split"], options = (
            np.resize(["train", "train", "test"], len(table)),
            {"mutant": "mutant", "wild_type": "MKTAYIAKQR"},
        )
    elif kind == "binary":
        table["y"] = (table.y > 2.5).astype(int)
    elif kind == "no validation":
        table["split"] = table.split.replace("validation", "train")
    shuffled, test = table.copy(), table.split == "test"
    shuffled.loc[test, "y"] = np.random.default_rng(0).permutation(table.y[test])
    first, second = (
        nullrow.run(task_of(rows, write, tmp_path / name, **options), model, untrained=True, resamples=0).to_frame(
            "items"
        )
        for name, rows in (("first", table), ("second", shuffled))
    )
    assert not first.label.equals(second.label)
    assert {"score:untrained", "score:composition", f"score:{model}+composition"} <= set(first)
    pd.testing.assert_frame_equal(first.filter(like="score:"), second.filter(like="score:"), check_exact=True)


def test_untrained_is_the_default_for_rna(write, tmp_path, checkpoints):
    task = task_of(supervised_table(n=60, letters="ACGU"), write, tmp_path / "task", sequence="seq")
    assert "score:untrained" in nullrow.run(task, checkpoints.rna, resamples=0).to_frame("items")
    assert "score:untrained" not in nullrow.run(task, checkpoints.rna, untrained=False, resamples=0).to_frame("items")


@pytest.mark.parametrize(("n", "letters", "length"), [(120, "ACGT", 50), (9000, "ACGT", 50), (3000, AMINO_ACIDS, 200)])
def test_a_planted_near_copy_is_found(n, letters, length):
    table = supervised_table(n=n, letters=letters, length=length)
    assert "leakage" not in codes(audit(table, resamples=0))
    table.loc[4, "seq"] = mutated(np.random.default_rng(0), table.seq[60][1:], length // 14, letters)
    report = audit(table, resamples=0)
    assert one(report["findings"], code="leakage")["ids"] == ["s4"]
    assert ("sketch" in report["closeness"][0]["search"]) == (n > 120)


def test_a_shared_group_is_leakage():
    table = supervised_table().assign(family=lambda table: table.id.replace("s5", "s0"))
    assert one(audit(table, group="family", resamples=0)["findings"], code="leakage")["ids"] == ["s5"]


def test_among_variants_of_one_parent_only_copies_leak():
    table = scan_table("MKTAYIAKQRQISFVKSHFSRQLEERLGLIEVQ", n=90)
    table = table.assign(split=np.resize(["train", "train", "test"], len(table)), noise=0.5, id=table.index)
    assert "leakage" not in codes(audit(table, resamples=0))
    table.loc[2, "seq"] = table.seq[0].lower()
    assert one(audit(table, resamples=0)["findings"], code="leakage")["ids"] == ["2"]


def test_a_copy_among_the_validation_rows_is_leakage():
    table = supervised_table()
    table.loc[4, "seq"] = table.seq[3]
    report = audit(table, resamples=0)
    assert one(report["findings"], code="leakage")["ids"] == ["s4"] and "relative" in report.to_markdown()


def test_a_model_of_composition_alone_beats_and_adds_nothing():
    outcomes = []
    for seed in range(10):
        table = supervised_table(seed, n=600, letters=AMINO_ACIDS, length=100)
        x, train = shares(table.seq, AMINO_ACIDS), table.split == "train"
        table["y"] = 100 * shares(table.seq, "KR").sum(axis=1) + table.noise
        report = audit(
            table.assign(linear=Ridge(1e-9).fit(x[train], table.y[train]).predict(x)), "linear", resamples=200
        )
        outcomes += [report["verdicts"][0]["verdict"] == "above_controls", report["increments"][0]["outcome"] == "adds"]
    assert sum(outcomes) <= 2
