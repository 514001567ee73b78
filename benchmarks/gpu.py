"""ProteinGym's assays on a GPU, with a network of ESM-2 650M's shape. Its weights are random, which changes no time.

Usage: python -m benchmarks.gpu DATA_FOLDER
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.model_share import HEADER, shares
from benchmarks.scale import apart
from nullrow.bio.letters import AMINO_ACIDS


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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        apart(network, Path(scratch, "model"), AMINO_ACIDS + "XBUZO")
        print(HEADER)
        print(f"| `proteingym` {shares('proteingym', Path(scratch, 'model'), '--from', sys.argv[1])}")
