"""Nucleotide Transformer v2 (Dalla-Torre et al. 2025): ESM with a gated feed-forward layer, on 6-mers.

The code in its repos needs transformers 4. This puts that one layer into transformers' own ESM in its place.
"""

from pathlib import Path
from typing import Any

from nullrow import CheckpointAdapter, InputError


class NucleotideTransformer(CheckpointAdapter):
    name = "nucleotide_transformer"
    checkpoint = "InstaDeepAI/nucleotide-transformer-v2-50m-multi-species"
    ids = ("InstaDeepAI/nucleotide-transformer-v2*",)

    def claims(self, name: str, config: dict[str, Any] | None) -> bool:
        if config is None:
            return super().claims(name, config)
        return config.get("model_type", "esm") == "esm" and config.get("add_bias_fnn") is False

    def load_config(self, folder: Path, **trust: bool) -> Any:
        from transformers import EsmConfig

        return EsmConfig.from_pretrained(folder)

    def load_tokenizer(self, folder: Path, **trust: bool) -> Any:
        """As its own: the longest token at each place, from the left, after one leading special token."""
        from tokenizers import Regex, Tokenizer, models, pre_tokenizers, processors
        from transformers import PreTrainedTokenizerFast

        vocabulary = {token: number for number, token in enumerate((folder / "vocab.txt").read_text("utf-8").split())}
        size = max(len(token) for token in vocabulary if token.isalpha())
        kmers = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
        kmers.pre_tokenizer = pre_tokenizers.Split(Regex(f"[ACGT]{{{size}}}|."), "isolated")
        kmers.post_processor = processors.TemplateProcessing(
            "<cls> $A", special_tokens=[("<cls>", vocabulary["<cls>"])]
        )
        special = {f"{name}_token": f"<{name}>" for name in ("unk", "pad", "mask", "cls")}
        return PreTrainedTokenizerFast(tokenizer_object=kmers, **special)

    def model_class(self, strategy: str) -> Any:
        import torch
        import transformers

        if strategy == "causal":
            raise InputError("Nucleotide Transformer is a masked model. Use --strategy masked or probe.")

        class Gate(torch.nn.Module):
            def __init__(self, width: int, inner: int) -> None:
                super().__init__()
                self.dense = torch.nn.Linear(width, 2 * inner, bias=False)

            def forward(self, states: Any) -> Any:
                gate, value = self.dense(states).chunk(2, dim=-1)
                return torch.nn.functional.silu(gate) * value

        class EsmForMaskedLM(transformers.EsmForMaskedLM):
            def __init__(self, config: Any) -> None:
                super().__init__(config)
                for layer in self.esm.encoder.layer:
                    layer.intermediate = Gate(config.hidden_size, config.intermediate_size)
                    layer.output.dense = torch.nn.Linear(config.intermediate_size, config.hidden_size, bias=False)
                self.post_init()

        return EsmForMaskedLM
