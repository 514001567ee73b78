"""This module checks a model that a stranger submitted, so that loading it runs none of the stranger's code.

The model's Hub id becomes a folder of only weights, settings and vocabulary, or it is refused with the reason.
"""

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

_TYPES_WITH_SDPA = ("esm", "bert", "roberta", "modernbert", "gpt2", "gpt_neox", "llama", "mistral")
"""These architectures can use PyTorch's fast scaled dot-product attention."""
MODEL_TYPES = (*_TYPES_WITH_SDPA, "ernierna", "rinalmo", "rnafm", "splicebert", "utrlm", "dnabert2", "hyenadna")
"""Only these architectures are run."""
_WEIGHTS_INDEX = "model.safetensors.index.json"
_TOKENIZER_FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.json",
    "vocab.txt",
    "merges.txt",
)
_SMALL_FILES = ("config.json", _WEIGHTS_INDEX, *_TOKENIZER_FILES)
"""Besides the weights, only these files are downloaded."""
_WEIGHTS_FILE = re.compile(r"model(-\d+-of-\d+)?\.safetensors")
_PICKLE_SUFFIXES = (".bin", ".pt", ".pth", ".ckpt", ".pkl")
_MOST_SMALL_FILE_BYTES = 20_000_000
_LARGEST_NUMBER = 2**21
_MOST_LAYERS = 128
_DEEPEST_NESTING = 8
_LOCATION_KEY_ENDINGS = ("_file", "implementation", "_internal", "vocab", "merges")
"""A setting whose key ends like this can name a file or another repo to load."""
_FORBIDDEN_KEYS = {
    "auto_map": "asks to run code from its repo",
    "custom_pipelines": "asks to run code from its repo",
    "transformers_weights": "names its own weights file, which could be a pickle",
    "quantization_config": "is quantised, which loads further code",
    "configuration_files": "points to further configs",
    "fast_tokenizer_files": "points to further tokenizers",
}
_RUN_IT_LOCALLY = "You can run it on your own machine with `nullrow run`."


@dataclass(frozen=True)
class Candidate:
    """A candidate is a model that was found on the Hub, at one commit, and has not been downloaded yet."""

    id: str
    commit: str
    licence: str
    files: list[str]
    """These are the only files of its repo that may be downloaded."""


@contextmanager
def _explaining_hub_errors(model: str) -> Iterator[None]:
    """Turn any failure of a request to the Hub into a message for the visitor."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # The Hub's client raises many kinds of error, as in `hub.snapshot`.
        if web.http_status(error) in (401, 403, 404):
            raise InputError(
                f"The Hub does not offer {model} to everyone. Give a public model that is not gated."
            ) from error
        raise InputError(f"{model} could not be fetched ({first_line(error)[:120]}). Try again later.") from error


def check_id(model: str) -> None:
    """Refuse anything that is not a Hub id, such as a path on the Space's own machine."""
    if not hub.is_repo_id(model):
        raise InputError(f"{model[:80]!r} is not a Hub id. Give one like facebook/esm2_t6_8M_UR50D; paths are refused.")


def look_up(model: str) -> Candidate:
    """Find a model on the Hub and pin its current commit. It must have a config and safetensors weights.

    The Space's token is never sent, so a visitor cannot use it to open a private repo.
    """
    check_id(model)
    with _explaining_hub_errors(model):
        info = web.with_retries(lambda: hub.client(token=False).model_info(model, timeout=web.TIMEOUT_SECONDS))
    names = [file.rfilename for file in info.siblings or ()]
    if not any(_WEIGHTS_FILE.fullmatch(name) for name in names):
        if pickles := [name for name in names if name.endswith(_PICKLE_SUFFIXES)]:
            problem = f"only pickled weights ({listing(pickles, 2)}), which can run code"
        else:
            problem = "no model.safetensors"
        raise InputError(f"{model} has {problem}. Upload its weights as safetensors.")
    if "config.json" not in names or not re.fullmatch("[0-9a-f]{40}", info.sha or ""):
        raise InputError(f"{model} has no config.json. Give a checkpoint that `transformers` saved.")
    return Candidate(
        # The Hub's spelling is used, but a repo that has moved keeps the id under which it was asked for.
        id=info.id if info.id.lower() == model.lower() else model,
        commit=str(info.sha),
        licence=hub.stated_licence(info.card_data),
        files=[name for name in names if name in _SMALL_FILES or _WEIGHTS_FILE.fullmatch(name)],
    )


def fetch(candidate: Candidate, folder: Path, most_bytes: float) -> Checkpoint:
    """Download a model of up to `most_bytes` into `folder`. Its settings are checked before its weights are fetched."""
    snapshot_download = hub.client(token=False).snapshot_download
    model = candidate.id
    small_files = [name for name in candidate.files if name in _SMALL_FILES]
    options: dict[str, Any] = {"revision": candidate.commit, "token": False, "local_dir": folder, "tqdm_class": hub.Bar}
    with _explaining_hub_errors(model):
        listed: Any = snapshot_download(model, allow_patterns=candidate.files, dry_run=True, **options)
        sizes = {file.filename: file.file_size for file in listed}
        _check_file_sizes(model, sizes, small_files, most_bytes)
        snapshot_download(model, allow_patterns=small_files, **options)
        config = _checked_config(model, folder, most_bytes)
        snapshot_download(model, allow_patterns=candidate.files, **options)
    attention = "sdpa" if config["model_type"] in _TYPES_WITH_SDPA else "eager"
    loading = {"use_safetensors": True, "attn_implementation": attention}
    return Checkpoint(
        model, folder, revision=candidate.commit, config=config, licence=candidate.licence, loading=loading
    )


def _check_file_sizes(model: str, sizes: dict[str, int], small_files: list[str], most_bytes: float) -> None:
    total = sum(sizes.values())
    if total > most_bytes:
        raise InputError(
            f"{model} has {total / 1e6:,.1f} MB, and the limit is {most_bytes / 1e6:,.1f} MB. {_RUN_IT_LOCALLY}"
        )
    for name in small_files:
        if sizes[name] > _MOST_SMALL_FILE_BYTES:
            raise InputError(
                f"The {name} of {model} is over the limit of {_MOST_SMALL_FILE_BYTES / 1e6:.0f} MB. {_RUN_IT_LOCALLY}"
            )


def _read_json_object(model: str, path: Path) -> dict[str, Any]:
    """Return the object in one of a model's JSON files, or an empty one if the model has no such file."""
    try:
        content = json.loads(path.read_bytes()) if path.is_file() else {}
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict):
        raise InputError(f"The {path.name} of {model} is not a JSON object. Save the checkpoint again.")
    return content


def _nested_items(content: Any, key: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Yield every key with its value, at any depth. The elements of a list are yielded with the list's key."""
    yield key, content
    if isinstance(content, dict):
        children = list(content.items())
    elif isinstance(content, list):
        children = [(key, element) for element in content]
    else:
        return
    if children and depth > _DEEPEST_NESTING:
        raise InputError(f"A config of this model is nested too deeply. {_RUN_IT_LOCALLY}")
    for child_key, child in children:
        yield from _nested_items(child, child_key, depth + 1)


def _checked_config(model: str, folder: Path, most_bytes: float) -> dict[str, Any]:
    """Return the model's config, once all of its downloaded settings have been found safe to load."""
    config = _read_json_object(model, folder / "config.json")
    tokenizer_config = _read_json_object(model, folder / "tokenizer_config.json")
    special_tokens = _read_json_object(model, folder / "special_tokens_map.json")
    weights_index = _read_json_object(model, folder / _WEIGHTS_INDEX)
    _check_settings(model, [config, tokenizer_config, special_tokens])
    _check_weights_index(model, weights_index)
    if config.get("model_type") not in MODEL_TYPES:
        raise InputError(
            f"{model} is of the type {str(config.get('model_type'))[:40]!r}; only {listing(MODEL_TYPES, 20)} "
            f"are run here. {_RUN_IT_LOCALLY}"
        )
    _check_dimensions(model, config, most_bytes)
    return config


def _check_settings(model: str, documents: list[dict[str, Any]]) -> None:
    """Refuse any setting that would make `transformers` run code, or read a file that was not checked."""
    for key, value in _nested_items(documents):
        if key in _FORBIDDEN_KEYS and value:
            raise InputError(
                f"{model} {_FORBIDDEN_KEYS[key]} (`{key}`), and that is not allowed here. {_RUN_IT_LOCALLY}"
            )
        if isinstance(value, str) and "/" in value and key.endswith(_LOCATION_KEY_ENDINGS):
            raise InputError(
                f"{model} points outside its repo (`{key}`), and that is not allowed here. {_RUN_IT_LOCALLY}"
            )


def _check_weights_index(model: str, weights_index: dict[str, Any]) -> None:
    """Refuse an index of weights that names anything but the model's own safetensors files."""
    weight_map = weights_index.get("weight_map", {})
    is_safe = isinstance(weight_map, dict) and all(
        isinstance(name, str) and _WEIGHTS_FILE.fullmatch(name) for name in weight_map.values()
    )
    if not is_safe:
        raise InputError(f"The index of {model} names files that are not its safetensors. Save the checkpoint again.")


def _check_dimensions(model: str, config: dict[str, Any], most_bytes: float) -> None:
    """Refuse a config that describes too large a network.

    A small file can describe a huge network, whose memory is allocated before its weights are found to be missing.
    """
    for key, value in _nested_items(config):
        # A key such as `rope_theta` holds a large number that is not a size.
        if isinstance(value, int) and abs(value) > _LARGEST_NUMBER and "theta" not in key:
            raise InputError(f"The config of {model} sets `{key}` to {value:,}, which is too large. {_RUN_IT_LOCALLY}")
    n_layers, n_weights = _estimate_layers_and_weights(config)
    if n_layers > _MOST_LAYERS or 2 * n_weights > most_bytes:  # A weight takes at least 2 bytes.
        raise InputError(
            f"The config of {model} describes {n_layers:,.0f} layers and about {n_weights / 1e6:,.0f} million weights, "
            f"over the limit of {_MOST_LAYERS} layers or {most_bytes / 1e6:,.1f} MB. {_RUN_IT_LOCALLY}"
        )


def _estimate_layers_and_weights(config: dict[str, Any]) -> tuple[float, float]:
    """Return a transformer's numbers of layers and of weights. A config without a width or depth is taken as large."""

    def largest(*keys: str) -> float:
        values = [config.get(key) for key in keys]
        return max((abs(value) for value in values if isinstance(value, int | float)), default=0)

    width = largest("hidden_size", "n_embd") or 4096
    n_layers = largest("num_hidden_layers", "n_layer") or 32
    attention_width = max(width, largest("head_dim") * largest("num_attention_heads", "num_key_value_heads"))
    feed_forward_width = largest("intermediate_size", "n_inner") or 4 * width
    n_positions: float = 0
    if config.get("position_embedding_type", "absolute") == "absolute":
        n_positions = min(largest("max_position_embeddings", "n_positions"), 2**16)
    in_layers = n_layers * width * (4 * attention_width + 2 * feed_forward_width)
    in_embeddings = width * (largest("vocab_size") + largest("type_vocab_size") + n_positions)
    return n_layers, in_layers + in_embeddings
