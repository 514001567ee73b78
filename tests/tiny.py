"""Tiny checkpoints of real model classes, with seeded random weights."""

from functools import cached_property
from itertools import product

import numpy as np
import torch
import transformers
from tokenizers import Regex, Tokenizer, models, pre_tokenizers, processors, trainers

from tests.helpers import AMINO_ACIDS, random_sequence

SPECIAL = ["<cls>", "<pad>", "<eos>", "<unk>", "<mask>"]
SIZE = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}


def tokenizer(tokens, pattern=".", template="<cls> $A <eos>"):
    vocabulary = {token: at for at, token in enumerate([*SPECIAL, *tokens])}
    inner = Tokenizer(models.WordLevel(vocabulary, unk_token="<unk>"))
    inner.pre_tokenizer = pre_tokenizers.Split(Regex(pattern), "isolated")
    return wrapped(inner, template)


def wrapped(inner, template):
    inner.post_processor = processors.TemplateProcessing(template, special_tokens=[("<cls>", 0), ("<eos>", 2)])
    special = {"bos_token": "<cls>", "pad_token": "<pad>", "eos_token": "<eos>", "unk_token": "<unk>"}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=inner, mask_token="<mask>", **special)


def sixmers():
    return tokenizer([*map("".join, product("ACGT", repeat=6)), *"ACGTN"], "[ACGT]{6}|.", "<cls> $A")


def byte_pairs():
    rng = np.random.default_rng(0)
    inner = Tokenizer(models.BPE(unk_token="<unk>"))
    trainer = trainers.BpeTrainer(vocab_size=120, special_tokens=SPECIAL, show_progress=False)
    inner.train_from_iterator([random_sequence(rng, 200, "ACGT") for _ in range(50)], trainer)
    return wrapped(inner, "<cls> $A <eos>")


class Checkpoints:
    def __init__(self, folder):
        self.folder = folder

    def save(self, name, kind, reader, seed=0, positions=64):
        torch.manual_seed(seed)
        common = {"vocab_size": len(reader), "pad_token_id": 1, "initializer_range": 0.3}
        if kind == "causal":
            sizes = {"n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": 64, "bos_token_id": 0, "eos_token_id": 2}
            model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**common, **sizes))
        else:
            config = transformers.BertConfig(max_position_embeddings=positions, **common, **SIZE)
            model = (transformers.BertForMaskedLM if kind == "masked" else transformers.BertModel)(config)
        model.save_pretrained(self.folder / name)
        reader.save_pretrained(self.folder / name)
        return str(self.folder / name)

    @cached_property
    def masked(self):
        return self.save("masked", "masked", tokenizer(AMINO_ACIDS))

    @cached_property
    def causal(self):
        return self.save("causal", "causal", tokenizer(AMINO_ACIDS, template="<cls> $A"))

    @cached_property
    def headless(self):
        return self.save("headless", "encoder", tokenizer(AMINO_ACIDS))

    @cached_property
    def rna(self):
        return self.save("rna", "masked", tokenizer("ACGU"))

    @cached_property
    def sixmer(self):
        return self.save("sixmer", "masked", sixmers())

    def for_long_rna(self, kind, seed=0):
        reader = {"letters": lambda: tokenizer("ACGU"), "sixmers": sixmers, "byte_pairs": byte_pairs}[kind]()
        return self.save(f"{kind}-{seed}", "masked", reader, seed, positions=512)
