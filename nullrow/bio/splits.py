"""Groups related items, and splits them into training, validation and test sets that keep each group together."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nullrow.bio.letters import Molecule
from nullrow.bio.similarity import SequenceIndex
from nullrow.errors import InputError
from nullrow.stats.groups import components
from nullrow.stats.hashing import text_keys, uniform

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = SPLITS
_SHORTEST_FOR_MMSEQS = 30  # MMseqs2 fails if no sequence holds one of its spaced k-mers.


def codes(values: pa.Array) -> np.ndarray:
    """Return a code from 0 for each value, the same for equal values, and −1 for a missing one."""
    return values.dictionary_encode().indices.fill_null(-1).to_numpy()


def ordered_codes(values: pa.Array) -> np.ndarray:
    """Return a code from 0 for each value, numbered in sorted order so that the order of rows cannot change it."""
    return pc.index_in(values, pc.unique(values).sort()).to_numpy()


def named_components(keys: list[np.ndarray], names: pa.Array) -> pa.Array:
    """Join items that share a code of any key into groups, and return the name of each item's group.

    A group takes the name of its member that sorts first, whatever the order of rows.
    """
    group = components(keys)
    order = pc.sort_indices(names).to_numpy()
    _, first = np.unique(group[order], return_index=True)
    return names.take(order[first][group])


def relatives(sequences: pa.Array, identity: float, molecule: Molecule) -> tuple[np.ndarray, str]:
    """Cluster sequences that are at least this identical. Return each one's cluster, and the method in words.

    Variants of one parent would all fall into one cluster, so among them only exact copies are joined.
    """
    collection = SequenceIndex(sequences)
    if collection.one_parent or identity >= 1:
        return collection.index, "exact copies"
    clusters = collection.clusters(identity)
    method = f"sequences at least {identity:.0%} identical, by k-mer sketches"
    distinct = sequences.take(np.unique(collection.index, return_index=True)[1])
    long_enough = np.flatnonzero(pc.binary_length(distinct).to_numpy() >= _SHORTEST_FOR_MMSEQS)
    program = shutil.which("mmseqs")
    if program and len(long_enough) > 1:
        # MMseqs2 adds local and remote matches; the sketches stay, since the leakage check uses their definition.
        links = long_enough[_mmseqs_links(program, distinct.take(long_enough), identity, molecule)]
        mmseqs_clusters = components([np.arange(len(distinct))], links)
        return components([clusters, mmseqs_clusters[collection.index]]), f"{method} and MMseqs2"
    return clusters, method


def _mmseqs_links(program: str, sequences: pa.Array, identity: float, molecule: Molecule) -> np.ndarray:
    """Search the sequences against themselves with MMseqs2, and return a row of two indices for each match."""
    with tempfile.TemporaryDirectory() as folder:
        fasta, hits = Path(folder, "sequences.fasta"), Path(folder, "hits.tsv")
        fasta.write_text("".join(f">{number}\n{text}\n" for number, text in enumerate(sequences.to_pylist())))
        options = f"--min-seq-id {identity} -c 0.8 --cov-mode 1 --alignment-mode 3 --format-output query,target -v 1"
        database = "--dbtype 1" if molecule == "protein" else "--dbtype 2 --search-type 3 -k 11"
        command = [
            program,
            "easy-search",
            fasta,
            fasta,
            hits,
            Path(folder, "work"),
            *options.split(),
            *database.split(),
        ]
        result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
        if result.returncode:
            output = " ".join((result.stderr + result.stdout).strip().splitlines()[:2])[:200]
            raise InputError(
                f"MMseqs2 failed ({output}). Repair its installation, or take it off the PATH to use k-mer sketches "
                "alone."
            )
        return np.array(hits.read_text().split(), np.int64).reshape(-1, 2)


def assign(groups: pa.Array, shares: dict[str, float], *, seed: int) -> np.ndarray:
    """Return the name of each item's split, keeping every group whole.

    Groups are taken in a seeded order until each held-out split has about its share of the items. The rest is for
    training.
    """
    encoded = groups.dictionary_encode()
    group = encoded.indices.to_numpy()
    sizes = np.bincount(group)
    order = np.argsort(uniform(text_keys(encoded.dictionary), seed=seed, purpose="split"))
    split = np.full(len(sizes), TRAIN, object)
    for name, share in shares.items():
        room = share * len(group)
        for candidate in order[split[order] == TRAIN]:
            if room <= 0:
                break
            # Take a group only if that comes closer to the share than leaving it.
            if sizes[candidate] < 2 * room:
                split[candidate] = name
                room -= sizes[candidate]
    return split[group]
