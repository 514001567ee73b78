"""The RNA rungs against `rna-structure-audit`: the same weights, float32, two threads, and no `untrained` control.

The network has UTR-LM's size. It runs untrained, and again after it has learnt the panel's stems by heart, so that it
passes rung 1. Both tools are imported before any clock starts.
"""

import os
import resource
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from rna_structure_audit.evaluate import evaluate

import nullrow
from nullrow.kinds.rna_structure.structures import partners_of
from nullrow.tasks.opening import open_task

TOKENS = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]", *"ACGU"]
STEPS = 1500


def ids_of(sequence: str) -> Any:
    return torch.tensor([[0, *map(TOKENS.index, sequence), 2]])


class ForPeer:
    name = "bert"

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def load(self) -> None:
        self.model = transformers.AutoModel.from_pretrained(self.folder).eval()

    def tokenize(self, sequence: str) -> Any:
        return ids_of(sequence)

    def get_all_layer_embeddings(self, tokens: Any) -> list[Any]:
        with torch.inference_mode():
            return [state[0, 1:-1] for state in self.model(tokens, output_hidden_states=True).hidden_states]


def teach_stems(network: Any) -> None:
    """The last layer learns to show a base's identity only where it is paired."""
    families, rng = open_task("rna_structure").load("panel").to_pylist(), np.random.default_rng(0)
    optimiser, vectors = torch.optim.AdamW(network.parameters(), 5e-4), torch.randn(len(TOKENS), 128)
    for _ in range(STEPS):
        family = families[rng.integers(len(families))]
        ids, paired = ids_of(family["sequence"]), torch.from_numpy(partners_of(family["structure"]) >= 0)
        ids[0, rng.integers(1, len(paired) + 1, 6)] = torch.randint(5, 9, (6,))
        loss = (network(ids).last_hidden_state[0, 1:-1] - vectors[ids[0, 1:-1] * paired]).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()


def compare(title: str, network: Any, scratch: Path) -> None:
    folder = scratch / title
    network.save_pretrained(folder)
    vocabulary = {token: at for at, token in enumerate(TOKENS)}
    transformers.BertTokenizer(vocabulary, do_lower_case=False).save_pretrained(folder)
    inside = [0.0]

    def clock(sign: int) -> Any:
        def hook(module: Any, *_: Any) -> None:
            if isinstance(module, transformers.BertModel):
                inside[0] += sign * time.perf_counter()

        return hook

    hooks = torch.nn.modules.module
    started = time.perf_counter()
    with hooks.register_module_forward_pre_hook(clock(-1)), hooks.register_module_forward_hook(clock(1)):
        report = nullrow.run("rna_structure", folder, untrained=False, device="cpu")
    ours, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    started = time.perf_counter()
    passing = evaluate(ForPeer(folder))["report"]["rung1"]["families_exceeding_null"]
    theirs = time.perf_counter() - started
    print(
        f"{title}: nullrow {ours:.0f} s, {1 - inside[0] / ours:.1%} of it outside the model, peak {peak:.2f} GB; the "
        f"peer {theirs:.0f} s; ratio {theirs / ours:.2f}. The peer passes {passing} families at rung 1; our grade is "
        f"{report['verdicts'][0]['grade']}."
    )


def main() -> None:
    torch.set_num_threads(2)
    torch.manual_seed(0)
    sizes = {"hidden_size": 128, "num_hidden_layers": 6, "num_attention_heads": 8, "intermediate_size": 512}
    config = transformers.BertConfig(vocab_size=len(TOKENS), pad_token_id=1, **sizes)
    network = transformers.BertModel(config).eval()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["NULLROW_CACHE"] = scratch
        nullrow.run("rna_structure")  # Downloads the panel, and loads the compiled loops.
        compare("untrained", network, Path(scratch))
        teach_stems(network)
        compare("passes rung 1", network, Path(scratch))


if __name__ == "__main__":
    main()
