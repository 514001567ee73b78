"""A checkpoint's tokenizer and weights. The weights are loaded only when something is missing from the cache."""

import inspect
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from nullrow.bio.letters import Molecule
from nullrow.errors import InputError, first_line, listing
from nullrow.models import cluster
from nullrow.models.backend import Backend, is_out_of_memory
from nullrow.models.checkpoint import Checkpoint, ModelOptions
from nullrow.models.checkpoint_adapter import CheckpointAdapter
from nullrow.models.tokens import Reader, molecule_of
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
_POSITIONS_AFTER_PADDING = ("esm", "roberta", "xlm-roberta", "camembert", "longformer", "roberta-prelayernorm")


class TransformersBackend(Backend):
    def __init__(
        self,
        checkpoint: Checkpoint,
        options: ModelOptions,
        family: CheckpointAdapter,
        code: str | None,
        *,
        name: str,
        untrained_seed: int | None = None,
    ) -> None:
        """`code` is a hash of the family's adapter, where it has one."""
        self.checkpoint, self.options, self.untrained_seed = checkpoint, options, untrained_seed
        self.family, self._code, self.licence = family, code, checkpoint.licence
        self.name, self.device = name, choose_device(cluster.own_device(options.device))
        self.device_type = self.device.type
        self._loaded: tuple[str, Any] | None = None
        with self._loading("its config"):
            self.config = family.load_config(checkpoint.folder, **self._trust)
        with self._loading("its tokenizer"):
            self.tokenizer = family.load_tokenizer(checkpoint.folder, **self._trust)
        if len(self.tokenizer.get_vocab()) <= len(self.tokenizer.all_special_ids):
            raise InputError(f"{self.name} has no tokenizer files. Save its tokenizer into the same folder.")
        self.n_layers = getattr(self.config, "num_hidden_layers", 0)

    def reader(self, molecule: Molecule) -> Reader:
        return Reader(self.tokenizer, molecule, self.name)

    def molecule(self) -> Molecule:
        return molecule_of(self.tokenizer, self.name)

    def untrained(self, seed: int) -> "TransformersBackend":
        return TransformersBackend(
            self.checkpoint, self.options, self.family, self._code, name=self.name, untrained_seed=seed
        )

    @property
    def _trust(self) -> dict[str, bool]:
        return {"trust_remote_code": self.options.trust_remote_code}

    @contextmanager
    def _loading(self, what: str) -> Iterator[None]:
        logging = transformers.utils.logging
        level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # Loaders and remote code raise every kind.
            if "trust_remote_code" in str(error):
                fix = "Read that code, then pass --trust-remote-code."
                raise InputError(f"{self.name} can be loaded only by running code from its repo. {fix}") from error
            fix = "Try --dtype bfloat16, or a larger device." if is_out_of_memory(error) else self.family.advice
            raise InputError(f"Cannot load {what} for {self.name}: {first_line(error)}. {fix}") from error
        finally:
            logging.set_verbosity(level)
            if bars:
                logging.enable_progress_bar()

    @property
    def zero_shot_strategy(self) -> str:
        names = " ".join(
            [*(self.checkpoint.config.get("architectures") or []), *self.checkpoint.config.get("auto_map", {})]
        )
        if "MaskedLM" in names or "CausalLM" in names or "LMHead" in names:
            return "masked" if "MaskedLM" in names else "causal"
        masked = type(self.config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
        return "masked" if masked and not getattr(self.config, "is_decoder", False) else "causal"

    def window(self, strategy: str) -> int:
        names = ("max_position_embeddings", "n_positions", "max_seq_len", "max_seqlen")
        limit = next((value for name in names if (value := getattr(self.config, name, None)) and value > 0), None)
        if limit and self.config.model_type in _POSITIONS_AFTER_PADDING:
            limit -= (self.config.pad_token_id or 0) + 1
        if self.options.window and limit and self.options.window > limit:
            raise InputError(
                f"{self.name} takes at most {limit:,} tokens. Lower --window from {self.options.window:,}."
            )
        usual = limit if limit and strategy == "causal" else min(limit or DEFAULT_WINDOW, DEFAULT_WINDOW)
        return self.options.window or usual

    def identity(self, strategy: str) -> dict[str, Any]:
        untrained = (
            {} if self.untrained_seed is None else {"seed": self.untrained_seed, "torch": str(torch.__version__)}
        )
        return {
            "revision": self.checkpoint.revision,
            "strategy": strategy,
            "dtype": self.options.dtype,
            "device": self.device.type,
            "remote_code": self.options.trust_remote_code,
            "transformers": transformers.__version__,
            **untrained,
            **({"adapter": self._code, "checkpoint": self.checkpoint.name} if self._code else {}),
        }

    def module(self, strategy: str) -> Any:
        if self._loaded is None or self._loaded[0] != strategy:
            self._loaded = None
            with self._loading("the weights"):
                module = self.family.finish(self._load(strategy)).to(self.device).eval()
            self._loaded = strategy, module
            if strategy == "causal":
                self._check_causal()
        return self._loaded[1]

    def _auto_class(self, strategy: str) -> Any:
        if own := self.family.model_class(strategy):
            return own
        name = _AUTO_CLASSES[strategy]
        remote = self.checkpoint.config.get("auto_map", {}) if self.options.trust_remote_code else {}
        if strategy == "probe" and self.config.is_encoder_decoder:
            name = "AutoModelForTextEncoding"
        elif strategy == "probe" and name not in remote:
            name = next((other for other in _AUTO_CLASSES.values() if other in remote), name)
        auto = getattr(transformers, name)
        if name not in remote and type(self.config) not in auto._model_mapping:
            raise InputError(
                f"{self.name} ({self.config.model_type}) cannot be loaded for the {strategy} strategy. "
                "Choose another with --strategy, or a checkpoint with a language head."
            )
        return auto

    def _load(self, strategy: str) -> Any:
        auto, dtype = self._auto_class(strategy), getattr(torch, self.family.loading_dtype(self.options.dtype))
        if self.untrained_seed is not None:
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(self.untrained_seed)
                if not hasattr(auto, "from_config"):
                    return auto(self.config).to(dtype)
                return auto.from_config(self.config, dtype=torch.float32, **self._trust).to(dtype)
        note(f"Loading {self.name} on {self.device}")
        module, info = auto.from_pretrained(
            self.checkpoint.folder, dtype=dtype, output_loading_info=True, **self._trust, **self.checkpoint.loading
        )
        # transformers fills missing weights with random numbers, and only logs it.
        absent = set(info["missing_keys"]) - set(self.family.unused_weights)
        if missing := sorted(key for key in absent if not _UNUSED_WEIGHTS.search(key)):
            fix = "Check that config.json belongs to these weights."
            if strategy != "probe":
                fix = (
                    "Use a checkpoint with its language head; without one, a model can be probed on a supervised task."
                )
            raise InputError(
                f"{self.name} lacks weights that the {strategy} strategy needs: {listing(missing, 4)}. {fix}"
            )
        return module

    def _check_causal(self) -> None:
        """An encoder loads as a causal model too, and would then see the token that it is to predict."""
        ordinary = sorted(set(self.tokenizer.get_vocab().values()) - set(self.tokenizer.all_special_ids))
        first, last = ordinary[0], ordinary[-1]
        ours, theirs = (
            self.forward("causal", np.array([[first, first, end, end]])).logits[0, :2].double() for end in (first, last)
        )
        if (ours - theirs).abs().max() > 1e-5 * ours.abs().max():
            self._loaded = None
            raise InputError(f"{self.name} sees later tokens, so it is not a causal model. Use --strategy masked.")

    def forward(self, strategy: str, tokens: np.ndarray, **wanted: bool) -> Any:
        """Rows of one length: nothing is padded, so no sequence's score depends on its batch."""
        module = self.module(strategy)
        ids = torch.from_numpy(tokens.astype(np.int64)).to(self.device)
        accepted = inspect.signature(module.forward).parameters
        options = {"attention_mask": torch.ones_like(ids), "use_cache": False}
        options = {name: value for name, value in options.items() if name in accepted}
        with self.timed(), inference(self.device):
            return module(input_ids=ids, **options, **wanted)

    def hidden_states(self, tokens: np.ndarray) -> Sequence[Any]:
        states: list[Any] = []
        with ExitStack() as hooks:
            for block in (blocks := self.family.blocks(self.module("probe"))):
                hooks.enter_context(block.register_forward_hook(lambda _, __, output: states.append(output)))
            output = self.forward("probe", tokens, **({} if blocks else {"output_hidden_states": True}))
        states = [state[0] if isinstance(state, tuple) else state for state in states]
        states = states or getattr(output, "hidden_states", None) or []
        if not len(states) or any(tuple(state.shape[:2]) != tokens.shape for state in states):
            raise InputError(
                f"{self.name} returns no hidden state for each token, which this needs. Choose another --strategy, or "
                "write an adapter that names its `blocks`."
            )
        return states

    def masked_logits(self, tokens: np.ndarray, rows: Sequence[int], places: Sequence[int]) -> np.ndarray:
        return self.forward("masked", tokens).logits[list(rows), list(places)].cpu().double().numpy()

    def log_likelihoods(self, tokens: np.ndarray, spans: Sequence[tuple[int, int]]) -> np.ndarray:
        logits = self.forward("causal", tokens).logits[:, :-1]
        following = torch.from_numpy(tokens[:, 1:, None].astype(np.int64)).to(self.device)
        precise = torch.promote_types(logits.dtype, torch.float32)
        chosen = logits.log_softmax(-1, dtype=precise).gather(-1, following).cpu().double().numpy()
        return np.array([row[start - 1 : stop - 1].sum() for row, (start, stop) in zip(chosen, spans, strict=True)])

    def release_memory(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.empty_cache()
