"""Adapts Nucleotide Transformer v2 (Dalla-Torre et al. 2025), which is ESM with a gated feed-forward layer, on 6-mers.

The code in its repos needs transformers 4. So this adapter uses the ESM of `transformers`, and replaces that one layer.
"""

from pathlib import Path
from typing import Any

from nullrow import CheckpointAdapter, InputError


class NucleotideTransformer(CheckpointAdapter):
    """Loads Nucleotide Transformer v2 checkpoints without running the code in their repos."""

    name = "nucleotide_transformer"
    checkpoint = "InstaDeepAI/nucleotide-transformer-v2-50m-multi-species"
    ids = ("InstaDeepAI/nucleotide-transformer-v2*",)

    def claims(self, name: str, config: dict[str, Any] | None) -> bool:
        """Claim a checkpoint by its Hub id, or by an ESM config whose feed-forward layers have no bias."""
        if config is None:
            return super().claims(name, config)
        return config.get("model_type", "esm") == "esm" and config.get("add_bias_fnn") is False

    def load_config(self, folder: Path, **trust: bool) -> Any:
        """Load the config as a plain ESM config, ignoring the class that the repo defines."""
        from transformers import EsmConfig

        return EsmConfig.from_pretrained(folder)

    def load_tokenizer(self, folder: Path, **trust: bool) -> Any:
        """Build a tokenizer that works as the authors' does.

        After one special token, it reads from the left: a whole k-mer where there is one, and otherwise one letter.
        """
        from tokenizers import Regex, Tokenizer, models, pre_tokenizers, processors
        from transformers import PreTrainedTokenizerFast

        vocabulary = {token: number for number, token in enumerate((folder / "vocab.txt").read_text("utf-8").split())}
        kmer_length = max(len(token) for token in vocabulary if token.isalpha())
        tokenizer = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
        tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(f"[ACGT]{{{kmer_length}}}|."), "isolated")
        tokenizer.post_processor = processors.TemplateProcessing(
            "<cls> $A", special_tokens=[("<cls>", vocabulary["<cls>"])]
        )
        special_tokens = {f"{name}_token": f"<{name}>" for name in ("unk", "pad", "mask", "cls")}
        return PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special_tokens)

    def model_class(self, strategy: str) -> Any:
        """Return an ESM class with gated feed-forward layers. Refuse the causal strategy."""
        import torch
        import transformers

        if strategy == "causal":
            raise InputError("Nucleotide Transformer is a masked model. Use --strategy masked or probe.")

        class Gate(torch.nn.Module):
            """Computes the first half of a gated feed-forward layer (SwiGLU), without a bias."""

            def __init__(self, hidden_size: int, intermediate_size: int) -> None:
                super().__init__()
                self.dense = torch.nn.Linear(hidden_size, 2 * intermediate_size, bias=False)

            def forward(self, states: Any) -> Any:
                """Project the states to two halves, and let the first half gate the second."""
                gate, value = self.dense(states).chunk(2, dim=-1)
                return torch.nn.functional.silu(gate) * value

        class EsmForMaskedLM(transformers.EsmForMaskedLM):
            """Extends ESM by replacing each feed-forward layer with a gated one."""

            def __init__(self, config: Any) -> None:
                super().__init__(config)
                for layer in self.esm.encoder.layer:
                    layer.intermediate = Gate(config.hidden_size, config.intermediate_size)
                    layer.output.dense = torch.nn.Linear(config.intermediate_size, config.hidden_size, bias=False)
                self.post_init()

        return EsmForMaskedLM
