"""A stranger's model id becomes a folder that holds only weights and vocabulary, or is refused with the reason."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nullrow.errors import InputError, first_line, listing
from nullrow.io import hub, web
from nullrow.models.checkpoint import Checkpoint

_WITH_SDPA = ("esm", "bert", "roberta", "modernbert", "gpt2", "gpt_neox", "llama", "mistral")
MODEL_TYPES = (*_WITH_SDPA, "ernierna", "rinalmo", "rnafm", "splicebert", "utrlm", "dnabert2", "hyenadna")
_INDEX = "model.safetensors.index.json"
_TOKENIZER = ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "vocab.json")
_SMALL = ("config.json", _INDEX, *_TOKENIZER, "vocab.txt", "merges.txt")
_WEIGHTS = re.compile(r"model(-\d+-of-\d+)?\.safetensors")
_PICKLES = (".bin", ".pt", ".pth", ".ckpt", ".pkl")
_MOST_SMALL_BYTES = 20_000_000
_LARGEST_NUMBER = 2**21
_FORBIDDEN = {
    "auto_map": "asks to run code from its repo",
    "custom_pipelines": "asks to run code from its repo",
    "transformers_weights": "names its own weights file, which could be a pickle",
    "quantization_config": "is quantised, which loads further code",
    "configuration_files": "points to further configs",
    "fast_tokenizer_files": "points to further tokenizers",
}
_LOCALLY = "You can run it on your own machine with `nullrow run`."


@dataclass(frozen=True)
class Candidate:
    id: str
    commit: str
    licence: str
    files: list[str]


@contextmanager
def _asking(model: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # As in `hub.snapshot`.
        if web.http_status(error) in (401, 403, 404):
            raise InputError(
                f"The Hub does not offer {model} to everyone. Give a public model that is not gated."
            ) from error
        raise InputError(f"{model} could not be fetched ({first_line(error)[:120]}). Try again later.") from error


def check_id(model: str) -> None:
    if not hub.is_repo_id(model):
        raise InputError(f"{model[:80]!r} is not a Hub id. Give one like facebook/esm2_t6_8M_UR50D; paths are refused.")


def look_up(model: str) -> Candidate:
    """Pins the commit. Our token is never sent, so it opens no private repo."""
    check_id(model)
    with _asking(model):
        info = web.with_retries(lambda: hub.client(token=False).model_info(model, timeout=web.TIMEOUT_SECONDS))
    names = [each.rfilename for each in info.siblings or ()]
    if not any(map(_WEIGHTS.fullmatch, names)):
        pickles = [name for name in names if name.endswith(_PICKLES)]
        found = (
            f"only pickled weights ({listing(pickles, 2)}), which can run code" if pickles else "no model.safetensors"
        )
        raise InputError(f"{model} has {found}. Upload its weights as safetensors.")
    if "config.json" not in names or not re.fullmatch("[0-9a-f]{40}", info.sha or ""):
        raise InputError(f"{model} has no config.json. Give a checkpoint that `transformers` saved.")
    files = [name for name in names if name in _SMALL or _WEIGHTS.fullmatch(name)]
    # A repo that has moved keeps the id under which it was asked for.
    return Candidate(
        info.id if info.id.lower() == model.lower() else model, str(info.sha), hub.stated_licence(info.card_data), files
    )


def fetch(candidate: Candidate, folder: Path, most_bytes: float) -> Checkpoint:
    """The small files are read before the weights are fetched."""
    snapshot_download = hub.client(token=False).snapshot_download
    model, small = candidate.id, [name for name in candidate.files if name in _SMALL]
    where: dict[str, Any] = {"revision": candidate.commit, "token": False, "local_dir": folder, "tqdm_class": hub.Bar}
    with _asking(model):
        listed: Any = snapshot_download(model, allow_patterns=candidate.files, dry_run=True, **where)
        sizes = {each.filename: each.file_size for each in listed}
        if sum(sizes.values()) > most_bytes:
            raise InputError(
                f"{model} has {sum(sizes.values()) / 1e6:,.1f} MB, and the limit is {most_bytes / 1e6:,.1f}. {_LOCALLY}"
            )
        for name in (name for name in small if sizes[name] > _MOST_SMALL_BYTES):
            raise InputError(f"The {name} of {model} has over {_MOST_SMALL_BYTES / 1e6:.0f} MB. {_LOCALLY}")
        snapshot_download(model, allow_patterns=small, **where)
        config = _checked_config(candidate, folder, most_bytes)
        snapshot_download(model, allow_patterns=candidate.files, **where)
    attention = "sdpa" if config["model_type"] in _WITH_SDPA else "eager"
    loading = {"use_safetensors": True, "attn_implementation": attention}
    return Checkpoint(model, folder, candidate.commit, config, candidate.licence, loading)


def _document(candidate: Candidate, path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes()) if path.is_file() else {}
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise InputError(f"The {path.name} of {candidate.id} is not a JSON object. Save the checkpoint again.")
    return content


def _pairs(content: Any, key: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Every key with its value, at any depth."""
    yield key, content
    children = (
        content.items()
        if isinstance(content, dict)
        else [(key, each) for each in content]
        if isinstance(content, list)
        else ()
    )
    for name, child in children:
        if depth > 8:
            raise InputError(f"A config of this model is nested too deeply. {_LOCALLY}")
        yield from _pairs(child, name, depth + 1)


def _checked_config(candidate: Candidate, folder: Path, most_bytes: float) -> dict[str, Any]:
    model = candidate.id
    config, tokenizer, special, index = (
        _document(candidate, folder / name)
        for name in ("config.json", "tokenizer_config.json", "special_tokens_map.json", _INDEX)
    )
    for key, value in _pairs([config, tokenizer, special]):
        if key in _FORBIDDEN and value:
            raise InputError(f"{model} {_FORBIDDEN[key]} (`{key}`), and that is not allowed here. {_LOCALLY}")
        if (
            isinstance(value, str)
            and "/" in value
            and key.endswith(("_file", "implementation", "_internal", "vocab", "merges"))
        ):
            raise InputError(f"{model} points outside its repo (`{key}`), and that is not allowed here. {_LOCALLY}")
    weight_map = index.get("weight_map", {})
    if not isinstance(weight_map, dict) or any(
        not (isinstance(name, str) and _WEIGHTS.fullmatch(name)) for name in weight_map.values()
    ):
        raise InputError(f"The index of {model} names files that are not its safetensors. Save the checkpoint again.")
    if config.get("model_type") not in MODEL_TYPES:
        raise InputError(
            f"{model} is of the type {str(config.get('model_type'))[:40]!r}; only {listing(MODEL_TYPES, 20)} "
            f"are run here. {_LOCALLY}"
        )
    _check_dimensions(model, config, most_bytes)
    return config


def _check_dimensions(model: str, config: dict[str, Any], most_bytes: float) -> None:
    """A small file can describe a huge network, which is allocated before its weights are missed."""

    def size(*names: str) -> float:
        return max((abs(value) for name in names if isinstance(value := config.get(name), int | float)), default=0)

    for key, value in _pairs(config):
        if isinstance(value, int) and abs(value) > _LARGEST_NUMBER and "theta" not in key:
            raise InputError(f"The config of {model} sets `{key}` to {value:,}, which is too large. {_LOCALLY}")
    width, layers = size("hidden_size", "n_embd") or 4096, size("num_hidden_layers", "n_layer") or 32
    attention = max(width, size("head_dim") * size("num_attention_heads", "num_key_value_heads"))
    inner = size("intermediate_size", "n_inner") or 4 * width
    positions = (
        0
        if config.get("position_embedding_type", "absolute") != "absolute"
        else min(size("max_position_embeddings", "n_positions"), 2**16)
    )
    weights = layers * width * (4 * attention + 2 * inner) + width * (
        size("vocab_size") + size("type_vocab_size") + positions
    )
    if layers > 128 or 2 * weights > most_bytes:
        raise InputError(
            f"The config of {model} describes {layers:,.0f} layers and about {weights / 1e6:,.0f} million weights, "
            f"over the limit of 128 layers or {most_bytes / 1e6:,.1f} MB. {_LOCALLY}"
        )
