"""Evo 1 (Nguyen et al. 2024). It reads bytes, and returns no hidden states."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nullrow import CheckpointAdapter


class Evo(CheckpointAdapter):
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
        """Its own overrides methods that transformers 5 no longer calls. Byte 0 starts a sequence."""
        from tokenizers import Regex, Tokenizer, models, pre_tokenizers
        from transformers import PreTrainedTokenizerFast

        bytewise = Tokenizer(models.WordLevel({"\0": 0, "?": ord("?")} | {base: ord(base) for base in "ACGTN"}, "?"))
        bytewise.pre_tokenizer = pre_tokenizers.Split(Regex("."), "isolated")
        return PreTrainedTokenizerFast(tokenizer_object=bytewise, bos_token="\0", unk_token="?")

    def loading_dtype(self, dtype: str) -> str:
        return "float32"

    def finish(self, module: Any) -> Any:
        # The long filters' poles and residues must keep their precision.
        module.backbone.to_bfloat16_except_poles_residues()
        return module

    def blocks(self, module: Any) -> Sequence[Any]:
        return list(module.backbone.blocks)
