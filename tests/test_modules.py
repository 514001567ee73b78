"""The `evaluate` modules, loaded as users load them."""

import doctest
import json
import subprocess
import sys
from pathlib import Path

import evaluate
import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

import nullrow
from nullrow import InputError
from nullrow.plugins import plugin_folders
from tests.helpers import one
from tests.test_metrics import REFERENCES

KEYS = {
    "auroc": ["auroc", "average_precision"],
    "correlation": ["spearman", "pearson"],
    "mse": ["mse"],
    "ndcg": ["ndcg", "ndcg_top"],
    "recall_at_capacity": ["recall_at_capacity", "precision_at_capacity"],
    "top_recall": ["top_recall", "top_recall_exact"],
}
rng = np.random.default_rng(0)
BINARY = rng.integers(2, size=120).astype(float)
CONTINUOUS, SCORES, GROUPS = (
    BINARY + rng.normal(size=120),
    (BINARY + rng.normal(size=120)).round(1),
    np.arange(120) // 4,
)


def load(name, *config):
    return evaluate.load(nullrow.metric_path(name), *config)


def labels_for(name):
    return BINARY if name in ("auroc", "recall_at_capacity") else CONTINUOUS


def test_every_module_is_tested():
    assert {*KEYS, "pair_auroc", "structure_audit", "motif_recovery"} == set(plugin_folders("metrics"))


@pytest.mark.parametrize("name", plugin_folders("metrics"))
def test_the_cards_example(name):
    failed, tried = doctest.testfile(
        str(Path(nullrow.metric_path(name), "README.md")), module_relative=False, encoding="utf-8"
    )
    assert (failed, tried > 3) == (0, True)


@pytest.mark.parametrize("name", KEYS)
def test_values_and_keys(name):
    y = labels_for(name)
    result = load(name).compute(predictions=SCORES, references=y, capacity=12)
    for key in KEYS[name]:
        assert result[key] == pytest.approx(REFERENCES[key](y, SCORES, k=12, floor=y.min()), abs=1e-9)
    assert {"population", "rows", "controls", "coverage", "findings", "version"} <= set(result)
    assert {row["scorer"] for row in result["controls"]} == {"constant"} | (set() if name == "mse" else {"random"})
    json.dumps(result, allow_nan=False)


@pytest.mark.parametrize("name", KEYS)
def test_batches_containers_and_order_change_nothing(name):
    metric, y = load(name), labels_for(name)
    whole = metric.compute(predictions=SCORES, references=y, groups=GROUPS, baselines={"b": -SCORES}, resamples=50)
    for rows, container in zip(
        np.split(np.arange(120)[::-1][1:], [40, 80]), (list, torch.tensor, pd.Series), strict=True
    ):
        batch = {"predictions": SCORES[rows], "references": y[rows], "groups": GROUPS[rows]}
        metric.add_batch(**{key: container(values) for key, values in batch.items()}, baselines={"b": -SCORES[rows]})
    metric.add(prediction=SCORES[-1], reference=y[-1], groups=GROUPS[-1], baselines={"b": -SCORES[-1]})
    assert metric.compute(resamples=50) == whole


def test_none_and_nan_are_unscored():
    scores, metric = [None, np.nan, *SCORES[2:]], load("auroc")
    result = metric.compute(predictions=scores, references=BINARY)
    assert (result["population"], result["coverage"]["scored"]) == ("common", 118)
    assert result["auroc"] == pytest.approx(roc_auc_score(BINARY[2:], SCORES[2:]))
    result = metric.compute(predictions=scores, references=BINARY, population="full")
    assert (result["population"], result["auroc"]) == (
        "full",
        pytest.approx(roc_auc_score(BINARY, [-9, -9, *SCORES[2:]])),
    )
    result = metric.compute(predictions=[None, None], references=[0, 1])
    assert (result["auroc"], result["rows"][0]["undefined"]) == (None, "no item was scored")


def test_nothing_is_cast():
    close = [1 - step * 1e-9 for step in (4, 3, 2, 1)]
    assert load("correlation").compute(predictions=close, references=[1, 2, 3, 4])["spearman"] == 1
    assert load("auroc").compute(predictions=[0, 0.7, True, 0.2], references=[False, True, 1, 0.0])["auroc"] == 1


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"references": [0.2, 0.9]}, r"references\[0\]: 0.2 is not 0 or 1"),
        ({"predictions": ["0.5", "0.7"]}, "is text"),
        ({"predictions": [1, np.inf]}, "infinite"),
        ({"predictions": np.ones((2, 2))}, "shape"),
        ({"predictions": [[0.1, 0.9], [0.8, 0.2]]}, "a list for each item"),
        ({"predictions": [1, 2, 3]}, "3 predictions and 2 references"),
        ({"groups": ["a", None]}, r"groups\[1\] is missing"),
        ({"groups": ["a", "b"]}, "the same columns"),
        ({"baselines": [1, 2]}, "must map"),
        ({"capacty": 3}, "Did you mean 'capacity'"),
        ({"capacity": 2.5}, "whole number"),
        ({"population": "all"}, "own, common, filled, full"),
    ],
)
def test_a_refusal_loses_no_earlier_batch(given, message):
    metric = load("auroc")
    metric.add_batch(predictions=SCORES, references=BINARY)
    with pytest.raises(InputError, match=message):
        metric.compute(**{"predictions": [1, 2], "references": [0, 1]} | given)
    assert metric.compute(resamples=0)["auroc"] == pytest.approx(roc_auc_score(BINARY, SCORES))


def test_groups_and_baselines_may_come_with_compute():
    metric = load("auroc")
    metric.add_batch(predictions=SCORES, references=BINARY)
    result = metric.compute(groups=GROUPS, baselines={"oracle": BINARY})
    assert (result["resampling_unit"], result["verdict"]["verdict"]) == ("group", "below_controls")
    assert one(result["controls"], scorer="oracle", metric="auroc")["value"] == 1


def test_combine():
    both = evaluate.combine([nullrow.metric_path("auroc"), nullrow.metric_path("recall_at_capacity")])
    both.add_batch(predictions=SCORES[1:], references=BINARY[1:])
    both.add(SCORES[0], BINARY[0])
    result = both.compute(capacity=12)
    assert result["auroc"] == pytest.approx(roc_auc_score(BINARY, SCORES))
    assert result["precision_at_capacity"] == pytest.approx(REFERENCES["precision_at_capacity"](BINARY, SCORES, k=12))
    assert both.compute(SCORES, BINARY, groups=GROUPS)["auroc_resampling_unit"] == "group"


def test_combine_passes_a_batchs_groups_under_the_config():
    both = evaluate.combine([load("ndcg", "groups"), load("correlation", "groups")])
    both.add_batch(predictions=SCORES, references=CONTINUOUS, groups=GROUPS)
    assert (
        both.compute()["correlation_rows"]
        == load("correlation").compute(predictions=SCORES, references=CONTINUOUS, groups=GROUPS)["rows"]
    )


WORKER = """
import json, sys, evaluate, nullrow
rank, folder, columns = int(sys.argv[1]), sys.argv[2], json.loads(sys.argv[3])
metric = evaluate.load(nullrow.metric_path("auroc"), num_process=2, process_id=rank, cache_dir=folder)
metric.add_batch(**{name: values[rank::2] for name, values in columns.items()})
print(json.dumps(metric.compute()))
"""


def test_two_processes_give_one_result(tmp_path):
    columns = {"predictions": [None, *SCORES[1:]], "references": BINARY.tolist(), "groups": GROUPS.tolist()}
    command = [sys.executable, "-c", WORKER]
    workers = [
        subprocess.Popen([*command, rank, tmp_path, json.dumps(columns)], stdout=subprocess.PIPE) for rank in "01"
    ]
    assert [json.loads(worker.communicate(timeout=200)[0]) for worker in workers] == [
        load("auroc").compute(**columns),
        None,
    ]


def test_inside_a_trainer(tmp_path):
    from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

    from tests.tiny import SIZE

    torch.manual_seed(0)
    model, metric = BertForSequenceClassification(BertConfig(vocab_size=30, num_labels=1, **SIZE)), load("correlation")
    rows = [{"input_ids": torch.randint(30, (8,)), "labels": float(label)} for label in CONTINUOUS[:32]]
    trainer = Trainer(
        model,
        TrainingArguments(
            tmp_path,
            max_steps=2,
            eval_strategy="steps",
            eval_steps=2,
            save_steps=2,
            metric_for_best_model="spearman",
            use_cpu=True,
            report_to=[],
        ),
        train_dataset=rows,
        eval_dataset=rows,
        compute_metrics=lambda found: metric.compute(predictions=found.predictions, references=found.label_ids),
    )
    trainer.train()
    expected = spearmanr(trainer.predict(rows).predictions.ravel(), CONTINUOUS[:32])[0]
    assert trainer.state.best_metric == pytest.approx(expected)


def test_a_baselines_gaps_do_not_move_the_score_or_win_the_verdict():
    result = load("auroc").compute(
        predictions=SCORES, references=BINARY, baselines={"b": np.where(GROUPS % 2, BINARY, np.nan)}
    )
    assert (result["population"], result["auroc"]) == ("own", pytest.approx(roc_auc_score(BINARY, SCORES)))
    assert result["verdict"]["verdict"] == "not_separated"
