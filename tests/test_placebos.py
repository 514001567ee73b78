"""The placebo test, against exact distributions, scikit-learn and scorers whose pattern is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import nullrow
from nullrow.analysis import results
from nullrow.core.suite import Suite
from nullrow.stats import placebos
from nullrow.stats.metrics import METRICS
from nullrow.stats.placebos import Placebos, draw_placebos, simultaneous_sides
from nullrow.stats.rankings import Ranking, Sample
from nullrow.stats.scrambling import Membership, Mutations, Scrambler, _fit_effects
from tests.helpers import AMINO_ACIDS, one

DECIDING = [
    name
    for name, each in METRICS.items()
    if not (each.outcome or each.needs_position or each.decided_by or each.depends_on_row_order)
]


@pytest.mark.parametrize("name", DECIDING)
def test_each_placebo_is_the_metric_of_the_models_own_scores_in_another_order(name):
    metric = METRICS[name]
    for seed in range(6):
        rng = np.random.default_rng(seed)
        labels = rng.normal(size=90).round(rng.choice([0, 3]))
        labels = (labels > 0.3) * 1.0 if metric.labels == "binary" else labels
        scores, sign = (labels + rng.normal(size=90)).round(rng.choice([0, 3])), 1 if metric.is_error else (-1) ** seed
        if metric.has_capacity:
            scores[: [0, 30, 80][seed % 3]] = np.nan
        scored = np.flatnonzero(~np.isnan(scores))
        groups = Membership(np.arange(len(scored)), scored % 7) if seed > 2 else None
        ranking = Ranking(Sample(np.zeros(90, np.int32), labels, labels, 20), scores, lower_is_better=sign < 0)
        found = draw_placebos(metric, ranking, None, groups, count=30, seed=seed, stream="", threads=1)

        ranks = stats.rankdata(sign * scores[scored]) - (len(scored) + 1) / 2
        expected = []
        for order in Scrambler(ranks, None, groups, seed=seed, stream="").orders(0, 30):
            placebo = scores.copy()
            placebo[scored[order]] = np.sort(sign * scores[scored])[::-1]
            expected.append(metric.sign * metric.of(labels, placebo, capacity=20))
        assert found.draws == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_independent_items_get_the_p_of_an_exact_test(seed):
    rng = np.random.default_rng(seed)
    y, flagged = np.arange(60) < 6, rng.permutation(np.arange(60) < 25)
    s = 0.6 * y + rng.normal(size=60)
    report = nullrow.audit({"y": y, "s": s, "flag": flagged}, label="y", score=["s", "flag"], resamples=10_000)
    exact = {
        "s": stats.mannwhitneyu(s[y], s[~y], alternative="greater", method="exact").pvalue,
        "flag": stats.hypergeom.sf((y & flagged).sum() - 1, 60, 6, 25),
    }
    for name, p in exact.items():
        found = one(report["placebos"], scorer=name)
        assert found["draws"] == 3999 and found["p"] == pytest.approx(p, abs=4 * np.sqrt(p * (1 - p) / 4000) + 1e-3)


def test_a_model_passes_exactly_above_the_threshold():
    draws = np.random.default_rng(0).normal(size=399)
    threshold = Placebos(0, draws).threshold
    assert threshold == pytest.approx(np.quantile(draws, 0.975, method="weibull"))
    assert (Placebos(threshold, draws).side, Placebos(threshold + 1e-6, draws).side) == (0, 1)
    assert (Placebos(-9, draws).side, Placebos(9, draws).p) == (-1, 1 / 400)


def test_effects_are_those_of_ridge_regression():
    from sklearn.linear_model import Ridge

    rng = np.random.default_rng(0)
    item, values = np.repeat(np.arange(200), 2), rng.normal(size=200)
    memberships = [Membership(item, rng.integers(size, size=400)) for size in (30, 5)]
    design = np.hstack([pd.crosstab(each.item, each.level).to_numpy() for each in memberships])
    expected = Ridge(alpha=0.1, fit_intercept=False).fit(design, values).predict(design)
    assert _fit_effects(values, memberships)[1] == pytest.approx(expected, abs=2e-3)


def scan(n_sites=40):
    rng = np.random.default_rng(0)
    old = rng.integers(20, size=n_sites)
    site, new = np.nonzero(np.arange(20) != old[:, None])
    return Mutations(np.arange(len(site)), site, 65 + old[site], 65 + new, np.zeros(n_sites, int))


def placebo_ranks(scores, mutations, stream=""):
    ranks = stats.rankdata(scores) - (len(scores) + 1) / 2
    return Scrambler(ranks, mutations, None, seed=0, stream=stream).orders(0, 40).argsort(axis=1)


def explained(values, levels):
    return pd.Series(values).groupby(levels).transform("mean").var() / np.var(values, ddof=1)


@pytest.mark.parametrize("kind", ["new", "old", "site"])
def test_placebos_of_variants_keep_the_pattern_of_the_scores_and_lose_their_order(kind):
    mutations = scan()
    levels = getattr(mutations, kind)
    scores = np.random.default_rng(1).normal(size=128)[levels]
    ranks = placebo_ranks(scores, mutations)
    assert min(explained(each, levels) for each in ranks) > 0.95
    assert abs(np.mean([stats.spearmanr(scores, each)[0] for each in ranks])) < 0.15


def test_smooth_positions_stay_smooth_and_the_effect_of_the_count_stays_in_place():
    mutations = scan()
    ranks = placebo_ranks(np.sin(mutations.site * np.pi / 10), mutations)
    by_site = [pd.Series(each).groupby(mutations.site).mean() for each in ranks]
    assert min(each.autocorr() for each in by_site) > 0.8

    rng = np.random.default_rng(0)
    counts = 1 + np.arange(600) % 2
    site = np.concatenate([np.sort(rng.choice(30, count, replace=False)) for count in counts])
    mixed = Mutations(
        np.repeat(np.arange(600), counts), site, 65 + site % 20, 65 + rng.integers(20, size=900), np.zeros(30, int)
    )
    assert max(stats.spearmanr(counts, each)[0] for each in placebo_ranks(counts + rng.random(600) / 2, mixed)) < -0.75


def test_letters_are_relabelled_alike_in_every_assay():
    mutations = scan()
    scores = np.random.default_rng(1).normal(size=128)[mutations.new]
    first, second = (placebo_ranks(scores, mutations, stream) for stream in "ab")
    assert min(stats.spearmanr(a, b)[0] for a, b in zip(first, second, strict=True)) > 0.95


def letter_table(seed=0, n_sites=60):
    """The labels follow the mutant letter, and so does each scorer, by its own arbitrary preferences."""
    rng = np.random.default_rng(seed)
    site, new = np.divmod(np.arange(19 * n_sites), 19)
    table = pd.DataFrame({"mutant": [f"A{at + 1}{AMINO_ACIDS[1 + to]}" for at, to in zip(site, new, strict=True)]})
    effects = rng.normal(size=(41, 19))
    table["y"] = effects[0, new] + rng.normal(size=len(table))
    return table.assign(**{f"s{at}": effects[at, new] for at in range(1, 41)})


def test_arbitrary_letter_preferences_clear_the_interval_and_not_the_placebos():
    report = nullrow.audit(letter_table(), label="y", score="s*", mutant="mutant", molecule="protein", resamples=200)
    outcomes = pd.DataFrame(report["verdicts"])
    stopped = outcomes[outcomes.reason == "its placebos do as well too often"]
    assert len(stopped) >= 6 and (outcomes.verdict == "above_controls").sum() <= 3
    assert "could be luck" in stopped.summary.iloc[0] and "scrambled" in stopped.summary.iloc[0]


def test_a_suite_does_not_count_the_same_luck_once_for_each_assay():
    [study] = nullrow.audit(letter_table(), label="y", score="s1", mutant="mutant", resamples=200)._studies
    parts = [replace(study.parts[0], name=name) for name in "pqrs"]
    found = results.analyse([replace(study, parts=parts, suite=Suite("mean", {name: [] for name in "pqrs"}))])
    mean, part = (one(found["placebos"], unit=unit) for unit in ("all", "p"))
    assert mean["threshold"] == pytest.approx(part["threshold"], rel=0.05)


def test_row_order_cores_blocks_and_other_models_change_no_placebo_and_the_seed_does(monkeypatch):
    table, options = letter_table(n_sites=12), {"label": "y", "mutant": "mutant"}
    before = nullrow.audit(table, score="s1", **options)["placebos"]
    monkeypatch.setattr(results, "usable_cores", lambda: 1)
    monkeypatch.setattr(placebos, "_ITEMS_A_BLOCK", 1)
    assert nullrow.audit(table.sample(frac=1, random_state=0), score=["s2", "s1"], **options)["placebos"][1:] == before
    assert nullrow.audit(table, score="s1", seed=1, **options)["placebos"] != before
    assert nullrow.audit(table, score="s1", resamples=0, **options)["placebos"] == []


@pytest.mark.parametrize(("sign", "words"), [(1, "could be luck"), (-1, "do as badly")])
def test_two_positives_decide_only_where_luck_cannot_place_them_so(sign, words):
    def verdict(places):
        y = np.isin(np.arange(200), places)
        return nullrow.audit({"y": y, "s": -sign * np.arange(200)}, label="y", score="s")["verdicts"][0]

    lucky = verdict([40, 60])
    assert lucky["comparison"]["low"] * lucky["comparison"]["high"] > 0
    assert (lucky["verdict"], lucky["tested"]) == ("not_separated", True) and words in lucky["summary"]
    assert verdict([0, 3])["verdict"] == ("above_controls" if sign == 1 else "below_controls")


def test_a_reversed_direction_is_found_on_a_models_own_items_and_beyond_its_placebos():
    table = letter_table()
    table = table.assign(reverse=-table.y, gaps=table.y.mask(table.index > 3))
    names = [*(f"s{at}" for at in range(1, 21)), "reverse", "gaps"]
    report = nullrow.audit(table, label="y", score=names, mutant="mutant", resamples=200)
    found = [each["scorer"] for each in report["findings"] if each["code"] == "reversed_direction"]
    below = report.to_frame().query("population == 'own' and metric == 'spearman' and high < 0")
    assert "reverse" in found and len(found) <= 3 < len(below)


def test_a_large_error_loses_to_the_constant_although_the_order_is_right():
    y = np.random.default_rng(0).normal(size=100)
    report = nullrow.audit({"y": y, "s": y + 5}, label="y", score="s", primary="mse")
    assert report["verdicts"][0]["verdict"] == "below_controls"
    assert report["placebos"][0]["value"] < report["placebos"][0]["threshold"]


def test_among_many_models_the_placebos_allow_for_their_number_and_for_copies():
    rng = np.random.default_rng(0)
    families = [[Placebos(rng.normal(), rng.normal(size=199)) for _ in range(20)] for _ in range(400)]
    assert np.mean([1 in [each.side for each in family] for family in families]) > 0.3
    wins = sum(1 in simultaneous_sides(family) for family in families)
    assert 0 < wins <= stats.binom.ppf(0.995, 400, 0.025)
    draws = rng.normal(size=199)
    assert simultaneous_sides([Placebos(Placebos(0, draws).threshold + 1e-6, draws)] * 20) == [1] * 20
