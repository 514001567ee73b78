"""Adapts Evo 1 (Nguyen et al. 2024). Its tokens are bytes, and it returns no hidden states by itself."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nullrow import CheckpointAdapter


class Evo(CheckpointAdapter):
    """Loads Evo 1 checkpoints with the code in the authors' repos."""

    name = "evo"
    checkpoint = "togethercomputer/evo-1-8k-base"
    # The main branch has some projections in the wrong order.
    revision = "1.1_fix"
    ids = ("togethercomputer/evo-1-*-base",)
    model_types = ("stripedhyena",)
    packages = ("flash_attn",)
    needs_cuda = True
    needs_remote_code = True
    dtypes = ("bfloat16",)
    advice = "Its code was written for transformers 4 and flash-attn 2."

    def load_tokenizer(self, folder: Path, **trust: bool) -> Any:
        """Build a tokenizer in which each base's token is its byte, and byte 0 starts a sequence.

        Evo's own tokenizer cannot be used, because it overrides methods that transformers 5 no longer calls.
        """
        from tokenizers import Regex, Tokenizer, models, pre_tokenizers
        from transformers import PreTrainedTokenizerFast

        vocabulary = {character: ord(character) for character in "\0?ACGTN"}
        tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="?"))
        tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex("."), "isolated")
        return PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="\0", unk_token="?")

    def loading_dtype(self, dtype: str) -> str:
        """Load the weights in float32, so that `finish` can choose which ones to round."""
        return "float32"

    def finish(self, module: Any) -> Any:
        """Convert the weights to bfloat16, except the long filters' poles and residues, which need their precision."""
        module.backbone.to_bfloat16_except_poles_residues()
        return module

    def blocks(self, module: Any) -> Sequence[Any]:
        """Return the backbone's blocks, whose outputs serve as the hidden states."""
        return list(module.backbone.blocks)
