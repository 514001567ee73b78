"""Whole commands on a GPU, with networks of ESM-2 650M's shape. Their weights are random, which changes no time.

Usage: python -m benchmarks.gpu DATA_FOLDER [CASE...]. `suite` is ProteinGym's 217 wild types, each with all its single
substitutions and random labels.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.model_share import shares
from benchmarks.scale import apart
from nullrow.sequences.letters import AMINO_ACIDS
from nullrow.sequences.variants import every_single

ALPHABETS = {"protein": AMINO_ACIDS + "XBUZO", "rna": "ACGU"}
CASES = {
    "assays": ("proteingym", "protein", "float32"),
    "operons": ("operons", "protein", "float32"),
    "rungs": ("rna_structure", "rna", "float32"),
    "suite": ("proteingym", "protein", "bfloat16"),
}


def network(folder: Path, letters: str) -> None:
    import torch
    import transformers

    folder.mkdir()
    (folder / "vocab.txt").write_text("\n".join(["<cls>", "<pad>", "<eos>", "<unk>", "<mask>", *letters]))
    sizes = {"hidden_size": 1280, "num_hidden_layers": 33, "num_attention_heads": 20, "intermediate_size": 5120}
    tokens = {"vocab_size": 5 + len(letters), "pad_token_id": 1, "mask_token_id": 4}
    config = transformers.EsmConfig(position_embedding_type="rotary", **sizes, **tokens)
    with torch.device("cuda"):
        transformers.EsmForMaskedLM(config).save_pretrained(folder)
    transformers.EsmTokenizer(str(folder / "vocab.txt")).save_pretrained(folder)


def whole_suite(folder: Path, data: Path) -> Path:
    folder.mkdir()
    reference, rng = pd.read_csv(next(data.rglob("DMS_substitutions.csv"))), np.random.default_rng(0)
    reference.to_csv(folder / "DMS_substitutions.csv", index=False)
    for name, wild_type in zip(reference.DMS_id, reference.target_seq, strict=True):
        mutants = every_single(wild_type, AMINO_ACIDS).names().to_pylist()
        labels = rng.normal(size=len(mutants))
        table = pd.DataFrame({"mutant": mutants, "DMS_score": labels, "DMS_score_bin": (labels > 0).astype(int)})
        table.to_csv(folder / f"{name}.csv", index=False)
    return folder


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for case in sys.argv[2:] or CASES:
            task, molecule, dtype = CASES[case]
            if not (model := Path(scratch, molecule)).exists():
                apart(network, model, ALPHABETS[molecule])
            sources = whole_suite(Path(scratch, case), Path(sys.argv[1])) if case == "suite" else sys.argv[1]
            cells = shares(task, model, "--from", sources, "--dtype", dtype)
            print(f"| {case}, {dtype} {cells}", flush=True)
