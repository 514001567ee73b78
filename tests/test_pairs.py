"""The statistics of pairs, against brute force, scikit-learn and simulations with a known answer."""

import evaluate
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler

import nullrow
from benchmarks import pair_items
from nullrow import InputError
from nullrow.controls.pairs import METRICS as PAIR_METRICS
from nullrow.kinds.pairs import controls
from nullrow.stats.metrics import METRICS
from nullrow.stats.rankings import Ranking, Sample
from nullrow.stats.samples import WeightedSample
from tests.helpers import codes, one, row, value


def pair_count(y, s, blocks, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    compared = np.outer(y * weights, (1 - y) * weights) * (blocks[:, None] == blocks)
    return (compared * (np.sign(s[:, None] - s) + 1) / 2).sum() / compared.sum()


def test_every_metric_that_needs_position_is_one_of_the_pairs():
    assert {name for name, metric in METRICS.items() if metric.needs_position} == set(PAIR_METRICS[2:])


@pytest.mark.parametrize("n_folds", [1, 3])
def test_every_resample_agrees_with_counting_pairs(n_folds):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        y, stratum, fold = rng.integers([[2], [4], [n_folds]], size=(3, 150))
        s, both, alone = (y + rng.normal(size=(3, 150))).round(rng.choice([0, 1, 6]))
        weights = rng.poisson(1, (150, 5)).astype(np.float32)
        sample = Sample(np.arange(150, dtype=np.int32), y * 1.0, y * 1.0, strata=stratum)
        ranking, *beside = (Ranking(sample, each, blocks=fold if n_folds > 1 else None) for each in (s, both, alone))
        ranking.beside_position = beside
        inside = pd.Series(s).groupby([stratum, fold])
        percentile = ((inside.rank() - 0.5) / inside.transform("size")).to_numpy()
        found = {name: METRICS[name](WeightedSample(sample, weights), ranking) for name in PAIR_METRICS[:5]}
        for lane, w in enumerate(weights.T.astype(float)):
            folds = [fold == each for each in range(n_folds)]
            precisions = [average_precision_score(y[rows], s[rows], sample_weight=w[rows]) for rows in folds]
            expected = {
                "auroc": pair_count(y, s, fold, w),
                "average_precision": np.average(precisions, weights=[(y * w)[rows].sum() for rows in folds]),
                "auroc_within": pair_count(y, s, 10 * stratum + fold, w),
                "auroc_percentile": pair_count(y, percentile, fold, w),
                "gain": pair_count(y, both, fold, w) - pair_count(y, alone, fold, w),
            }
            assert {name: values[lane] for name, values in found.items()} == pytest.approx(expected, abs=1e-12)


def test_long_runs_of_negatives_lose_no_precision():
    y = np.zeros(300_000)
    y[[5, 4000, 9000, 150_000, 299_000]] = 1
    scores = -np.arange(300_000.0)
    assert METRICS["auroc"].of(y, scores) == pytest.approx(roc_auc_score(y, scores), abs=1e-14)


@pytest.fixture
def score(write, tmp_path):
    def score(config, items, scores, **options):
        write(f"data/{config}/items.parquet", items.to_parquet())
        return nullrow.score(f"pairctrl:{config}", scores, sources=tmp_path / "data", **{"resamples": 0} | options)

    return score


def test_row_zero_and_the_gain_are_scikit_learns_fits(score):
    items, scores = pair_items.operons(2500, 1)
    found = score("operon_expr", items, scores, views="primary").to_frame("items")
    gap, same = items.gap.clip(-150, 1500).to_numpy()[:, None], items.same_strand.to_numpy()[:, None] * 1.0
    test = items.fold == 2
    basis = SplineTransformer(12, knots="quantile").fit(gap[~test]).transform(gap)
    position, s = (
        np.hstack([same, basis * same, basis * (1 - same)]),
        (scores.score - scores.score.mean()).to_numpy()[:, None],
    )
    for column, x in (("score:position", position), ("with_position:model", np.hstack([position, s, s * same]))):
        model = make_pipeline(StandardScaler(), LogisticRegression(C=10, solver="newton-cholesky", tol=1e-10))
        expected = model.fit(x[~test], items.label[~test]).predict_proba(x[test])[:, 1]
        assert (1 / (1 + np.exp(-found[column][test]))).tolist() == pytest.approx(expected, abs=1e-3)


DESIGNS = {
    "operon_expr": (
        lambda: pair_items.operons(6000, 2)[0],
        "primary",
        lambda t: t.same_strand * 2 - t.gap.clip(0, 400) / 150,
    ),
    "ppi_exp": (
        lambda: pair_items.interactions(120_000, 2, base=-2)[0],
        "degree_all",
        lambda t: -np.log(t.genes_apart) + t.same_strand,
    ),
    "etgp_nodist": (lambda: pair_items.enhancers(20_000)[0], "all", lambda t: -t.log_distance),
}


@pytest.mark.parametrize("config", DESIGNS)
def test_scores_with_a_known_answer(score, config):
    make, view, from_position = DESIGNS[config]
    items, rng = make(), np.random.default_rng(1)
    place = from_position(items).to_numpy()
    # Positives are made nearer, so that position carries enough of the AUROC for its share to be well measured.
    items["label"] = rng.random(len(items)) < 1 / (1 + np.exp(0.5 - 1.5 * (place - place.mean()) / place.std()))
    noise = rng.normal(size=(2, len(items)))
    given = {"place": place + 0.5 * place.std() * noise[0], "free": items.label + noise[1]}
    report = score(
        config, items, {name: {"item_id": items.item_id, "score": each} for name, each in given.items()}, views=view
    )
    assert abs(value(report, "place", "gain")) < 0.004 and value(report, "place", "position_share_low") > 0.85
    assert value(report, "free", "gain") > 0.03 and value(report, "free", "position_share_low") < 0.06


def test_a_gain_is_judged_against_zero(score):
    items, scores = pair_items.operons(3000, 2)
    given = {"real": scores, "near": scores.assign(score=-items.gap)}
    verdicts = score("operon_expr", items, given, views="primary", resamples=300)["verdicts"]
    assert next((each["verdict"], each["strongest_control"]) for each in verdicts) == ("above_controls", "position")
    assert verdicts[1]["verdict"] != "above_controls"


def test_leaving_out_items_wins_no_gain(score):
    items, scores = pair_items.operons(6000, 1)
    hidden = (items.label == 0) & (items.gap < 60) & (items.index % 4 > 0)
    report = score(
        "operon_expr", items, scores.assign(score=np.random.default_rng(0).random(len(items)))[~hidden], views="primary"
    )
    assert abs(value(report, "model", "gain", "common")) < 0.002 and abs(value(report, "model", "gain")) < 0.002


def test_no_score_depends_on_a_label_of_its_own_fold(score):
    items, scores = pair_items.interactions(8000, 1, base=-1)
    first = score("ppi_exp", items, scores, views="degree_all").to_frame("items").set_index("item_id")
    for column, fold in (
        ("score:position", "position"),
        ("with_position:model", "position"),
        ("score:degree", "degree"),
    ):
        held_out = first.index[first[f"fold:{fold}"] == 1]
        flipped = items.assign(label=np.where(items.item_id.isin(held_out), 1 - items.label, items.label))
        second = score("ppi_exp", flipped, scores, views="degree_all").to_frame("items").set_index("item_id")
        assert second[column][held_out].equals(first[column][held_out]) and not second[column].equals(first[column])


def test_degree_counts_distinct_positives_of_other_folds():
    rng = np.random.default_rng(0)
    a, b, y = rng.integers([[30], [30], [2]], size=(3, 400))
    found = controls.degree(a, b + 1 + a, y)
    edges = list(zip(a, b + 1 + a, found.fold, y, strict=True))
    for (first, second, fold, _), got in zip(edges, found.scores, strict=True):
        known = {(x, z) for x, z, other, label in edges if label and other != fold}
        assert got == sum(first in edge for edge in known) * sum(second in edge for edge in known)


def test_row_order_changes_nothing_and_the_run_verifies(score, tmp_path):
    items, scores = pair_items.interactions(9000, 3, base=-1)
    scores = scores[scores.index % 9 > 0]
    first = score("ppi_exp", items, scores, oof=True, resamples=40, by="same_strand", out=tmp_path / "run")
    assert (
        first["rows"] == score("ppi_exp", items[::-1], scores[::-1], oof=True, resamples=40, by="same_strand")["rows"]
    )
    assert {each["view"] for each in first["rows"]} == {"strict", "degree_all", "space_all", "space_strict"}
    assert nullrow.verify(tmp_path / "run").failures == []
    assert "space_strict" in str(first) and "Views" in first.to_html() and "view strict" in first.to_markdown()


def test_screens_of_one_genome_share_their_resamples(score):
    items, scores = pair_items.interactions(6000, 2, base=-1)
    half = items.dataset == "set00"
    twin = items[half].assign(dataset="twin", item_id="t" + items.item_id)
    given = pd.concat([scores[half], scores[half].assign(item_id="t" + scores.item_id)])
    report = score("ppi_exp", pd.concat([items[half], twin]), given, views="degree_all", resamples=200)
    mean, alone = (row(report, "model", "auroc", unit=unit) for unit in ("all", "twin"))
    assert (mean["low"], mean["high"]) == pytest.approx((alone["low"], alone["high"]))


def test_the_module_gives_the_commands_numbers(score):
    items, scores = pair_items.operons(2000, 1)
    report = score("operon_expr", items, scores, views="primary", oof=True)
    metric = evaluate.load(nullrow.metric_path("pair_auroc"))
    for rows in (slice(0, 700), slice(700, None)):
        part = items[rows]
        columns = {
            "gap": part.gap,
            "same_strand": part.same_strand,
            "fold": part.fold,
            "block_i": part.unit_i,
            "block_j": part.unit_j,
        }
        metric.add_batch(predictions=scores.score[rows], references=part.label, **columns)
    result = metric.compute(oof=True)
    assert [result[name] for name in PAIR_METRICS] == pytest.approx(
        [value(report, "model", name) for name in PAIR_METRICS], abs=1e-9
    )
    assert result["resampling_unit"] == "gene block" and one(result["controls"], scorer="position", metric="auroc")


def test_the_module_takes_strata_and_refuses_what_lacks_position():
    metric, rng = evaluate.load(nullrow.metric_path("pair_auroc")), np.random.default_rng(0)
    y, stratum = rng.integers([[2], [3]], size=(2, 90))
    given = {"predictions": y + rng.normal(size=90), "references": y}
    for options, message in (
        ({}, "position"),
        ({"gap": y}, "position"),
        ({"strata": stratum, "oof": True}, "Pass fold"),
        ({"gap": y, "same_strand": y + 1}, "not 0 or 1"),
    ):
        with pytest.raises(InputError, match=message):
            metric.compute(**given, **options)
    result = metric.compute(**given, strata=stratum)
    assert (result["auroc_within"], result["gain"], result["coverage"]["eligible"]) == (
        pytest.approx(pair_count(y, given["predictions"], stratum)),
        None,
        90,
    )


def test_a_folds_offset_is_no_part_of_an_out_of_fold_gain(score):
    items, scores = pair_items.operons(2000, 1)
    report = score(
        "operon_expr",
        items,
        {"a": scores, "b": scores.assign(score=scores.score + 10 * items.fold)},
        views="primary",
        oof=True,
    )
    assert value(report, "a", "gain") == pytest.approx(value(report, "b", "gain"), abs=1e-6)


def test_an_outlier_is_flagged_and_one_fold_refused(score):
    items, scores = pair_items.operons(500, 2)
    assert "skewed_scores" not in codes(score("operon_expr", items, scores, views="primary"))
    assert "skewed_scores" in codes(
        score("operon_expr", items, scores.assign(score=[-1e9, *scores.score[1:]]), views="primary")
    )
    report = score("operon_expr", items.assign(fold=items.fold * (items.genome == "genome0")), scores, views="primary")
    assert "one fold" in row(report, "model", "gain", unit="genome1")["undefined"]
    with pytest.raises(InputError, match="one fold"):
        score("operon_expr", items.assign(fold=0), scores)


@pytest.mark.parametrize("standardise", [False, True])
def test_a_zero_embedding_is_unscored(score, tmp_path, standardise):
    vectors = np.random.default_rng(0).normal(size=(100, 4))
    vectors[50] = 0
    np.savez(tmp_path / "e.npz", NC_000000=vectors)
    report = score(
        "operon_expr", pair_items.operons(100, 1)[0], tmp_path / "e.npz", views="primary", standardise=standardise
    )
    assert report["coverage"][0]["scored"] == 97
