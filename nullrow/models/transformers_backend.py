"""Runs a `transformers` checkpoint as a backend. Its weights are loaded only when an output is not in the cache."""

import inspect
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from nullrow.bio.letters import Molecule
from nullrow.errors import InputError, first_line, listing
from nullrow.models import cluster
from nullrow.models.backend import Backend, is_out_of_memory
from nullrow.models.checkpoint import Checkpoint, ModelOptions
from nullrow.models.checkpoint_adapter import CheckpointAdapter
from nullrow.models.tokens import SequenceTokenizer, molecule_of
from nullrow.progress import note

try:
    import torch
    import transformers

    from nullrow.models.devices import choose_device, inference
except ImportError as error:
    raise InputError(
        f"Running a model needs {error.name}. Install the extra: `pip install '.[models]'` in nullrow's checkout."
    ) from error

DEFAULT_WINDOW = 1024
_AUTO_CLASSES = {"masked": "AutoModelForMaskedLM", "causal": "AutoModelForCausalLM", "probe": "AutoModel"}
_UNUSED_WEIGHTS = re.compile(r"(^|\.)(pooler|contact_head)\.")
"""Matches the weights of heads that no strategy reads, which any checkpoint may therefore lack."""
_LENGTH_LIMIT_KEYS = ("max_position_embeddings", "n_positions", "max_seq_len", "max_seqlen")
"""The names under which a config may state the model's longest input."""
_POSITIONS_AFTER_PADDING = ("esm", "roberta", "xlm-roberta", "camembert", "longformer", "roberta-prelayernorm")
"""These model types number their positions from the padding token's id plus one, so fewer positions are usable."""


class TransformersBackend(Backend):
    """Holds a checkpoint's config and tokenizer, and loads its weights for one strategy at a time."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        options: ModelOptions,
        *,
        adapter: CheckpointAdapter,
        code_hash: str | None,
        name: str,
        untrained_seed: int | None = None,
    ) -> None:
        """Load the config and the tokenizer.

        `code_hash` is a hash of the adapter's source, or None for the generic loader. With `untrained_seed`, the
        weights are drawn at random instead of being loaded.
        """
        self.checkpoint = checkpoint
        self.options = options
        self.adapter = adapter
        self._code_hash = code_hash
        self.name = name
        self.untrained_seed = untrained_seed
        self.licence = checkpoint.licence
        self.device = choose_device(cluster.own_device(options.device))
        self.device_type = self.device.type
        self._module: Any = None
        self._loaded_strategy: str | None = None
        with self._loading("the config"):
            self.config = adapter.load_config(checkpoint.folder, **self._trust)
        with self._loading("the tokenizer"):
            self.tokenizer = adapter.load_tokenizer(checkpoint.folder, **self._trust)
        if len(self.tokenizer.get_vocab()) <= len(self.tokenizer.all_special_ids):
            raise InputError(f"{self.name} has no tokenizer files. Save its tokenizer into the same folder.")
        self.n_layers = getattr(self.config, "num_hidden_layers", 0)

    def reader(self, molecule: Molecule) -> SequenceTokenizer:
        """Return a reader that uses the checkpoint's tokenizer."""
        return SequenceTokenizer(self.tokenizer, molecule, self.name)

    def molecule(self) -> Molecule:
        """Return `protein` or `dna`, judging by the tokenizer's vocabulary."""
        return molecule_of(self.tokenizer, self.name)

    def untrained(self, seed: int) -> "TransformersBackend":
        """Return a backend with the same architecture and seeded random weights."""
        return TransformersBackend(
            self.checkpoint,
            self.options,
            adapter=self.adapter,
            code_hash=self._code_hash,
            name=self.name,
            untrained_seed=seed,
        )

    @property
    def _trust(self) -> dict[str, bool]:
        """Return the keyword that tells `transformers` whether it may run code from the checkpoint's repo."""
        return {"trust_remote_code": self.options.trust_remote_code}

    @contextmanager
    def _loading(self, part: str) -> Iterator[None]:
        """Keep `transformers` quiet while a part of the checkpoint loads, and turn any failure into an `InputError`."""
        logging = transformers.utils.logging
        verbosity = logging.get_verbosity()
        had_progress_bars = logging.is_progress_bar_enabled()
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # Loaders and remote code can raise anything.
            if "trust_remote_code" in str(error):
                fix = "Read that code, then pass --trust-remote-code."
                raise InputError(f"{self.name} can be loaded only by running code from its repo. {fix}") from error
            fix = "Try --dtype bfloat16, or a larger device." if is_out_of_memory(error) else self.adapter.advice
            raise InputError(f"Cannot load {part} for {self.name}: {first_line(error)}. {fix}") from error
        finally:
            logging.set_verbosity(verbosity)
            if had_progress_bars:
                logging.enable_progress_bar()

    @property
    def zero_shot_strategy(self) -> str:
        """Return `masked` or `causal`, judging by the classes that the config names, or else by its model type."""
        config = self.checkpoint.config
        class_names = " ".join([*(config.get("architectures") or []), *config.get("auto_map", {})])
        if "MaskedLM" in class_names:
            return "masked"
        if "CausalLM" in class_names or "LMHead" in class_names:
            return "causal"
        has_masked_class = type(self.config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
        return "masked" if has_masked_class and not getattr(self.config, "is_decoder", False) else "causal"

    def window(self, strategy: str) -> int:
        """Return `--window` if it was given, or else the model's own limit.

        `DEFAULT_WINDOW` stands in for a limit that is not stated, and caps it for every strategy but `causal`.
        """
        limit = self._length_limit()
        if asked := self.options.window:
            if limit and asked > limit:
                raise InputError(f"{self.name} takes at most {limit:,} tokens. Lower --window from {asked:,}.")
            return asked
        if not limit:
            return DEFAULT_WINDOW
        return limit if strategy == "causal" else min(limit, DEFAULT_WINDOW)

    def _length_limit(self) -> int | None:
        """Return the largest number of tokens that the config allows, or None if it states no limit."""
        for key in _LENGTH_LIMIT_KEYS:
            limit = getattr(self.config, key, None)
            if limit and limit > 0:
                if self.config.model_type in _POSITIONS_AFTER_PADDING:
                    limit -= (self.config.pad_token_id or 0) + 1
                return limit
        return None

    def identity(self, strategy: str) -> dict[str, Any]:
        """Return what the outputs depend on, without loading the weights."""
        identity: dict[str, Any] = {
            "revision": self.checkpoint.revision,
            "strategy": strategy,
            "dtype": self.options.dtype,
            "device": self.device.type,
            "remote_code": self.options.trust_remote_code,
            "transformers": transformers.__version__,
        }
        if self.untrained_seed is not None:
            identity |= {"seed": self.untrained_seed, "torch": str(torch.__version__)}
        if self._code_hash:
            identity |= {"adapter": self._code_hash, "checkpoint": self.checkpoint.name}
        return identity

    def module(self, strategy: str) -> Any:
        """Return the torch module for a strategy, loading it in place of any that was loaded for another strategy."""
        if self._loaded_strategy != strategy:
            self._unload()
            with self._loading("the weights"):
                self._module = self.adapter.finish(self._load(strategy)).to(self.device).eval()
            self._loaded_strategy = strategy
            if strategy == "causal":
                self._check_causal()
        return self._module

    def _unload(self) -> None:
        self._module = None
        self._loaded_strategy = None

    def _model_class(self, strategy: str) -> Any:
        """Return the adapter's class for a strategy, or else the Auto class of `transformers` that fits."""
        if adapter_class := self.adapter.model_class(strategy):
            return adapter_class
        class_name = _AUTO_CLASSES[strategy]
        remote_classes = self.checkpoint.config.get("auto_map", {}) if self.options.trust_remote_code else {}
        if strategy == "probe" and self.config.is_encoder_decoder:
            class_name = "AutoModelForTextEncoding"
        elif strategy == "probe" and class_name not in remote_classes:
            # A repo may define only a class with a language head, which gives hidden states too.
            class_name = next((name for name in _AUTO_CLASSES.values() if name in remote_classes), class_name)
        auto_class = getattr(transformers, class_name)
        if class_name not in remote_classes and type(self.config) not in auto_class._model_mapping:
            raise InputError(
                f"{self.name} ({self.config.model_type}) cannot be loaded for the {strategy} strategy. "
                "Choose another with --strategy, or a checkpoint with a language head."
            )
        return auto_class

    def _load(self, strategy: str) -> Any:
        """Build the module with the checkpoint's weights, or with random ones for an untrained copy."""
        model_class = self._model_class(strategy)
        dtype = getattr(torch, self.adapter.loading_dtype(self.options.dtype))
        if self.untrained_seed is not None:
            return self._with_random_weights(model_class).to(dtype)
        note(f"Loading {self.name} on {self.device}")
        module, loading_info = model_class.from_pretrained(
            self.checkpoint.folder, dtype=dtype, output_loading_info=True, **self._trust, **self.checkpoint.loading
        )
        self._refuse_missing_weights(loading_info["missing_keys"], strategy)
        return module

    def _with_random_weights(self, model_class: Any) -> Any:
        """Build the module from `untrained_seed`, and leave the caller's random state as it was."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.untrained_seed)
            if hasattr(model_class, "from_config"):
                return model_class.from_config(self.config, dtype=torch.float32, **self._trust)
            return model_class(self.config)

    def _refuse_missing_weights(self, missing_keys: Iterable[str], strategy: str) -> None:
        """Refuse a checkpoint that lacks needed weights, which `transformers` fills at random and only logs."""
        missing = set(missing_keys) - set(self.adapter.unused_weights)
        needed = sorted(key for key in missing if not _UNUSED_WEIGHTS.search(key))
        if not needed:
            return
        if strategy == "probe":
            fix = "Check that config.json belongs to these weights."
        else:
            fix = "Use a checkpoint with its language head; without one, a model can be probed on a supervised task."
        raise InputError(f"{self.name} lacks weights that the {strategy} strategy needs: {listing(needed, 4)}. {fix}")

    def _check_causal(self) -> None:
        """Refuse a model whose output at one token changes when later tokens do.

        An encoder loads as a causal model too, and would then see the token that it is to predict.
        """
        ordinary_ids = sorted(set(self.tokenizer.get_vocab().values()) - set(self.tokenizer.all_special_ids))
        first, last = ordinary_ids[0], ordinary_ids[-1]
        logits = self.forward("causal", np.array([[first, first, first, first]])).logits[0, :2].double()
        with_other_ending = self.forward("causal", np.array([[first, first, last, last]])).logits[0, :2].double()
        if (logits - with_other_ending).abs().max() > 1e-5 * logits.abs().max():
            self._unload()
            raise InputError(f"{self.name} sees later tokens, so it is not a causal model. Use --strategy masked.")

    def forward(self, strategy: str, tokens: np.ndarray, **extra_outputs: bool) -> Any:
        """Run the model on one batch, and return its output. `extra_outputs` are passed on to the model as keywords.

        All rows have the same length and nothing is padded, so no sequence's score depends on its batch.
        """
        module = self.module(strategy)
        ids = torch.from_numpy(tokens.astype(np.int64)).to(self.device)
        accepted = inspect.signature(module.forward).parameters
        keywords = {"attention_mask": torch.ones_like(ids), "use_cache": False}
        keywords = {name: value for name, value in keywords.items() if name in accepted}
        with self.timed(), inference(self.device):
            return module(input_ids=ids, **keywords, **extra_outputs)

    def hidden_states(self, tokens: np.ndarray) -> Sequence[Any]:
        """Return the outputs of the adapter's `blocks` if it names any, or else the model's own hidden states."""
        blocks = self.adapter.blocks(self.module("probe"))
        block_outputs: list[Any] = []

        def record_output(_block: Any, _inputs: Any, output: Any) -> None:
            """Keep a block's hidden state, which is the first item if the block returns a tuple."""
            block_outputs.append(output[0] if isinstance(output, tuple) else output)

        extra_outputs = {} if blocks else {"output_hidden_states": True}
        with ExitStack() as hooks:
            for block in blocks:
                hooks.enter_context(block.register_forward_hook(record_output))
            output = self.forward("probe", tokens, **extra_outputs)
        states = block_outputs or getattr(output, "hidden_states", None) or []
        if not len(states) or any(tuple(state.shape[:2]) != tokens.shape for state in states):
            raise InputError(
                f"{self.name} does not return a hidden state for each token, so it gives no embeddings. Choose another "
                "--strategy, or write an adapter that names its `blocks`."
            )
        return states

    def masked_logits(self, tokens: np.ndarray, rows: Sequence[int], places: Sequence[int]) -> np.ndarray:
        """Return the logits over the vocabulary at each token `tokens[rows[i], places[i]]`, as float64."""
        return self.forward("masked", tokens).logits[list(rows), list(places)].cpu().double().numpy()

    def log_likelihoods(self, tokens: np.ndarray, spans: Sequence[tuple[int, int]]) -> np.ndarray:
        """Return, for each row, the summed log-probability of the tokens in its span, each given those before it."""
        # The logits at position i predict token i + 1.
        logits = self.forward("causal", tokens).logits[:, :-1]
        next_tokens = torch.from_numpy(tokens[:, 1:, None].astype(np.int64)).to(self.device)
        at_least_float32 = torch.promote_types(logits.dtype, torch.float32)
        log_p = logits.log_softmax(-1, dtype=at_least_float32).gather(-1, next_tokens).cpu().double().numpy()
        return np.array([row[start - 1 : stop - 1].sum() for row, (start, stop) in zip(log_p, spans, strict=True)])

    def release_memory(self) -> None:
        """Hand the GPU memory that torch holds in reserve back to the device."""
        if self.device.type == "cuda":
            torch.cuda.empty_cache()
