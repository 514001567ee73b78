"""Simulated item tables in PairCtrl's published layout, with scores that mix position and label."""

import numpy as np
import pandas as pd

CLASSES = ("apms", "y2h", "cofrac", "structure")


def _genome(rng: np.random.Generator, n_genes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    gaps = (rng.exponential(130, n_genes) * rng.choice([0.2, 1, 4], n_genes) - 25).astype(int)
    lengths = rng.integers(200, 1800, n_genes)
    ends = np.cumsum(gaps + lengths)
    return ends - lengths, ends, np.cumsum(rng.random(n_genes) < 0.3) % 2


def _finish(rng: np.random.Generator, frames: list[pd.DataFrame], logit: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    items = pd.concat(frames, ignore_index=True)
    items.insert(0, "item_id", pd.Series(rng.permutation(len(items))).map("i{:07}".format))
    position, hidden = items.pop(logit).to_numpy(), rng.normal(size=len(items))
    items["label"] = (rng.random(len(items)) < 1 / (1 + np.exp(-position - hidden))).astype(int)
    score = 0.5 * position + 0.6 * hidden + rng.normal(size=len(items))
    return items, pd.DataFrame({"item_id": items.item_id, "score": score.round(3)})


def interactions(n_items: int, n_sets: int, seed: int = 0, base: float = -3.5) -> tuple[pd.DataFrame, pd.DataFrame]:
    rng, frames, n_genes, n = np.random.default_rng(seed), [], 4000, n_items // n_sets
    for number in range(n_sets):
        genome = 6 if number < 2 else 10 + number
        starts, ends, strand = _genome(np.random.default_rng(genome), n_genes)
        apart = np.where(rng.random(n) < 0.1, rng.geometric(0.1, n), rng.integers(1, n_genes - 1, n))
        a = rng.integers(0, n_genes - apart)
        b, switches = a + apart, np.r_[0, np.cumsum(np.diff(strand) != 0)]
        between = np.r_[np.maximum(starts[1:] - ends[:-1], 0), 0]
        order = np.argsort(a)
        largest = np.empty(n, int)
        largest[order] = np.maximum.reduceat(between, np.column_stack([a, b])[order].ravel())[::2]
        columns = {
            "dataset": f"set{number:02}",
            "screen_class": CLASSES[3] if number == n_sets - 1 else CLASSES[number % 3],
            "genome_id": genome,
            "accession": f"NC_{genome:06}",
            "gene_a": a,
            "gene_b": b,
            "neg_def": rng.choice(["degree", "space"], n),
            "strict_pair": (apart > 20) & (rng.random(n) < 0.9),
            "genes_apart": apart,
            "same_strand": strand[a] == strand[b],
            "gap": starts[b] - ends[a],
            "max_intervening_gap": largest,
            "strand_switches": switches[b] - switches[a],
            "block_i": a * 50 // n_genes,
            "block_j": b * 50 // n_genes,
            "fold": rng.integers(5, size=n),
            "clade_fold": genome % 3,
            "logit": base + 3 * np.exp(-apart / 8) * (strand[a] == strand[b]) - 0.1 * np.log(apart / 1000),
        }
        frames.append(pd.DataFrame(columns))
    return _finish(rng, frames, "logit")


def operons(n_genes: int, n_genomes: int, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    rng, frames = np.random.default_rng(seed), []
    for number in range(n_genomes):
        starts, ends, strand = _genome(rng, n_genes)
        a, gap, same = np.arange(n_genes - 1), starts[1:] - ends[:-1], strand[1:] == strand[:-1]
        columns = {
            "genome": f"genome{number}",
            "accession": f"NC_{number:06}",
            "gene_a": a,
            "gene_b": a + 1,
            "unit_i": a * 50 // n_genes,
            "unit_j": (a + 1) * 50 // n_genes,
            "fold": a * 50 // n_genes % 5,
            "same_strand": same,
            "gap": gap,
            "logit": np.where(same, 2 - np.minimum(gap, 300) / 70, -4),
        }
        frames.append(pd.DataFrame(columns))
    items, scores = _finish(rng, frames, "logit")
    for view in ("smrt", "strict", "lenient", "unfiltered", "bacbench_lr"):
        items[f"label_{view}"] = np.where(rng.random(len(items)) < 0.3, -1, items.label)
    return items, scores


def enhancers(n_items: int, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    rng = np.random.default_rng(seed)
    locus, distance = rng.integers(60, size=n_items), (10 ** rng.uniform(3, 6, n_items)).round(-2)
    columns = {"dataset": np.where(locus < 25, "first", "second"), "unit_i": locus, "unit_j": locus, "fold": locus % 5}
    places = {"distance": distance, "log_distance": np.log10(distance), "logit": 4 - 1.3 * np.log10(distance)}
    return _finish(rng, [pd.DataFrame(columns | places)], "logit")
