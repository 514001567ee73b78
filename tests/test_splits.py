import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score

import nullrow
from nullrow import InputError
from nullrow.api.build import build
from nullrow.bio import similarity, splits
from tests.helpers import AMINO_ACIDS, codes, mutated, random_sequence, scan_table


def families(letters, n=40, length=100):
    """Chains, in which only neighbours are near copies."""
    rng, sequences = np.random.default_rng(0), []
    for _ in range(n):
        sequences.append(random_sequence(rng, length, letters))
        for _ in range(rng.integers(8)):
            sequences.append(mutated(rng, sequences[-1], rng.integers(4, 13), letters))
    return sequences


@pytest.fixture
def split_of(write, tmp_path):
    def split_of(table, **options):
        folder = tmp_path / f"task{len(list(tmp_path.iterdir()))}"
        task = build(str(write("t.csv", table)), out=folder, label="y", **options)
        return task.to_frame().set_index("item_id").split.sort_index(), folder

    return split_of


@pytest.mark.parametrize("letters", ["ACGT", AMINO_ACIDS])
def test_sketches_find_the_components_of_all_pairs(letters, monkeypatch):
    sequences = families(letters, n=150)
    near = cdist(sequences, sequences, scorer=Levenshtein.normalized_similarity, dtype=float) >= 0.9 - 1e-9
    monkeypatch.setattr(similarity, "_EXHAUSTIVE_CELLS", 0)
    found = similarity.SequenceIndex(pa.array(sequences)).clusters(0.9)
    assert adjusted_rand_score(found, connected_components(near)[1]) == 1


@pytest.mark.skipif(not shutil.which("mmseqs"), reason="MMseqs2 is not on the PATH")
@pytest.mark.parametrize(("letters", "molecule"), [("ACGT", "dna"), (AMINO_ACIDS, "protein")])
def test_mmseqs_adds_fragments(letters, molecule, monkeypatch):
    sequences = [random_sequence(np.random.default_rng(seed), 200, letters) for seed in range(12)]
    sequences = pa.array([*sequences, sequences[0][40:140]])
    clusters, method = splits.relatives(sequences, 0.9, molecule)
    assert (clusters[0] == clusters[-1], len(set(clusters)), "MMseqs2" in method) == (True, 12, True)
    monkeypatch.setenv("PATH", "")
    clusters, method = splits.relatives(sequences, 0.9, molecule)
    assert (len(set(clusters)), "MMseqs2" in method) == (13, False)


def test_a_built_split_does_not_leak_and_follows_only_the_seed(split_of, monkeypatch):
    monkeypatch.setenv("PATH", "")
    sequences = families(AMINO_ACIDS)
    table = pd.DataFrame({"seq": sequences, "y": np.arange(len(sequences)) % 9}).assign(
        id=lambda t: t.index.map("s{:03}".format)
    )
    table["plate"] = np.where(table.index % 50 == 0, "p", None)
    split, folder = split_of(table, sequence="seq", group="plate")
    assert "leakage" not in codes(nullrow.run(folder, resamples=0))
    assert split[table.id[table.plate == "p"]].nunique() == 1
    assert (split == "test").mean() == pytest.approx(0.2, abs=0.02)
    assert split_of(table[::-1], sequence="seq", group="plate")[0].equals(split)
    assert not split_of(table, sequence="seq", group="plate", seed=1)[0].equals(split)


def test_two_names_for_one_sequence_stay_on_one_side(split_of):
    table = pd.concat(
        [scan_table("MKT", n=30), pd.DataFrame({"mutant": ["K2A", "M1M:K2A"], "y": [1, 2]})]
    ).drop_duplicates("mutant")
    for seed in range(10):
        split = split_of(table, mutant="mutant", wild_type="MKT", test_share=0.5, seed=seed)[0]
        assert split["K2A"] == split["M1M:K2A"]


def test_one_family_cannot_be_split(split_of):
    with pytest.raises(InputError, match="in 1 group,"):
        split_of(pd.DataFrame({"y": range(20), "g": "same"}), group="g", test_share=0.2)
