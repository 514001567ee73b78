import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

import nullrow

TABLE = pd.DataFrame(
    {"id": list("abcdefghij"), "score": [9, 8, 5, 5, 5, 5, 1, 0, None, None], "y": [1, 0, 1, 1, 0, 0, 0, 0, 1, 0]}
)


def test_exactly_k_with_ties_and_the_unrankable_shown(cli, write):
    path = write("t.csv", TABLE)
    picks = cli("pick", path, "--capacity", 4, "--json").json
    ids = [pick["item_id"] for pick in picks["picks"]]
    assert ids[:2] == ["a", "b"]
    assert sorted(ids[2:] + picks["cut"]["tied_left_out"]) == list("cdef")
    assert [pick["tied_at_cutoff"] for pick in picks["picks"]] == [False, False, True, True]
    assert picks["unrankable"] == {"the score is missing": ["i", "j"]}
    shown = cli("pick", path, "-k", 4).out
    assert "4 items tie for the last 2 places" in shown and "i, j" in shown


def test_ties_follow_the_seed_and_not_the_row_order():
    assert nullrow.pick(TABLE, capacity=4).ids == nullrow.pick(TABLE[::-1], capacity=4).ids
    thirds = [nullrow.pick(TABLE, capacity=3, seed=seed).ids[2] for seed in range(200)]
    assert all(30 < thirds.count(name) < 70 for name in "cdef")


def test_hits_against_chance():
    chance = nullrow.pick(TABLE, capacity=6, label="y")["against_chance"]
    assert (chance["hits"], chance["expected"]) == (3, 2.4)
    assert chance["p_value"] == pytest.approx(fisher_exact([[3, 3], [1, 3]], alternative="greater").pvalue)
    assert nullrow.pick(TABLE, capacity=4, label="y")["against_chance"]["over_tie_breaks"] == {
        "hits": 2,
        "hits_min": 1,
        "hits_max": 3,
    }


def test_continuous_labels_count_the_top_tenth():
    table = {"id": range(100), "score": -np.arange(100), "y": np.arange(100)}
    picks = nullrow.pick(table, capacity=5, label="y", lower_is_better=True)
    assert (picks.ids[0], picks["against_chance"]["hits"], picks["against_chance"]["expected"]) == ("99", 5, 0.5)


def test_refusals(cli, write):
    path = write("t.csv", TABLE)
    cli("pick", path, "-k", 9).refused("Only 8 of the 10")
    cli("pick", path, "-k", 2, "--out", path).refused("replace the input")
    cli("pick", path, "-k", 2, "--score", "scor").refused("'score'")
    cli("pick").refused("--model")


def test_a_formula_stays_text_in_the_csv(tmp_path):
    nullrow.pick({"id": ["=1+1", "ok"], "score": [-1, -2]}, capacity=2, out=tmp_path / "picks.csv")
    assert pd.read_csv(tmp_path / "picks.csv")[["item_id", "score"]].values.tolist() == [["'=1+1", -1], ["ok", -2]]


def test_a_model_ranks_every_single_substitution(cli, write, checkpoints):
    wild = ["--model", checkpoints.masked, "--wild-type", write("wt.fasta", ">p\r\nMKTAY\r\nIAKQR\r\n")]
    everything = cli("pick", *wild, "-k", 190, "--json").json
    assert (everything["candidates"], len({pick["item_id"] for pick in everything["picks"]})) == (190, 190)
    best, *_, worst = (pick["item_id"] for pick in everything["picks"])
    chosen = cli("pick", write("c.csv", f"mutant\n{worst}\nK2*\n{best}\n"), *wild, "-k", 1, "--json").json
    assert (chosen["picks"][0]["item_id"], chosen["unrankable"]) == (best, {"holds a stop (*)": ["K2*"]})
