"""A user's own class as a backend. It gets one sequence at a time, and must answer with a row for each letter."""

import hashlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

from nullrow.bio.letters import Molecule
from nullrow.errors import InputError, own_code
from nullrow.models.backend import NO_LIMIT, Backend, as_numpy, is_out_of_memory
from nullrow.models.checkpoint import ModelOptions
from nullrow.models.tokens import LetterReader, Reader

METHODS = ("embed", "embed_many", "score", "get_all_layer_embeddings")


class CustomBackend(Backend):
    is_trusted = False
    causal_method = "the adapter's own score of a sequence, less its wild type's where it has one"

    def __init__(self, adapter: Any, name: str, code: str, options: ModelOptions, *, seed: int | None = None) -> None:
        """`code` is a hash of the adapter's source."""
        self.adapter, self.name, self.options, self._code, self._seed = adapter, name, options, code, seed
        self._is_loaded, self._from_tokens = False, hasattr(adapter, "get_all_layer_embeddings")
        self._molecule = getattr(adapter, "molecule", "rna" if self._from_tokens else None)
        if self._molecule not in (None, "protein", "dna", "rna"):
            raise InputError(f"The molecule of {name} is {self._molecule!r}. Set it to 'protein', 'dna' or 'rna'.")
        given = {"--dtype": options.dtype != "float32", "--revision": options.revision}
        given["--device"] = options.device not in ("auto", "cpu") and not self._from_tokens
        for flag in (flag for flag, is_given in given.items() if is_given):
            raise InputError(f"{name} loads its own weights, so {flag} cannot act on it. Set that in its `load`.")
        with self._calling("revision"):
            self._revision = getattr(adapter, "revision", None)
        # Its weights can change while its code stays the same.
        self.is_cached = self._revision is not None
        self.batch_size, self._limit = (self._whole_number(each) for each in ("batch_size", "max_length"))
        self._fingerprints: dict[str, str] = {}
        self.device_type = "cpu" if options.device == "auto" else options.device.partition(":")[0]

    def _whole_number(self, name: str) -> int | None:
        value = getattr(self.adapter, name, None)
        if value is not None and not (isinstance(value, int | np.integer) and value > 0):
            raise InputError(f"The {name} of {self.name} is {value!r}. Set it to a whole number above 0.")
        return None if value is None else int(value)

    @contextmanager
    def _calling(self, what: str) -> Iterator[None]:
        torch = sys.modules.get("torch")
        without_gradients = torch.no_grad() if torch else nullcontext()
        with own_code(f"`{what}` of {self.name}", unless=is_out_of_memory), without_gradients, self.timed():
            yield

    def reader(self, molecule: Molecule) -> Reader:
        own: Any = self._molecule or molecule
        if (own == "protein") != (molecule == "protein"):
            raise InputError(
                f"{self.name} reads {own}, and this task's sequences are {molecule}. Choose another model."
            )
        return LetterReader(own, getattr(self.adapter, "alphabet", None))

    def molecule(self) -> Molecule:
        if self._molecule is None:
            raise InputError(f"{self.name} does not say what it reads. Pass --molecule protein or --molecule dna.")
        return "protein" if self._molecule == "protein" else "dna"

    @property
    def zero_shot_strategy(self) -> str:
        return "causal"

    def window(self, strategy: str) -> int:
        limit = self._limit
        if self.options.window and (strategy == "causal" or self.options.window > (limit or NO_LIMIT)):
            raise InputError(f"{self.name} sets its own limit on length. Drop --window.")
        # The score of a piece need not add up to the whole's.
        return NO_LIMIT if strategy == "causal" else (self.options.window or limit or NO_LIMIT - 1) + 1

    def size_in_words(self, n_tokens: int) -> str:
        return f"{n_tokens - 1:,} letters"

    def identity(self, strategy: str) -> dict[str, Any]:
        identity = {"revision": str(self._revision or "not stated"), "adapter": self._code, "strategy": strategy}
        identity |= {"fingerprint": self._fingerprint(strategy)} if self.is_cached else {}
        return identity | {"device": self.device_type} | ({} if self._seed is None else {"seed": self._seed})

    def _fingerprint(self, strategy: str) -> str:
        """Of its answer to one sequence, in case its weights changed and its revision did not."""
        if strategy not in self._fingerprints:
            self.module(strategy)
            tokens = np.frombuffer(b"\0GGCGCAGCAAAGCAGCGCCA"[: self.window(strategy)], np.uint8)[None]
            answer = self.hidden_states(tokens) if strategy == "probe" else self.log_likelihoods(tokens, [])
            self._fingerprints[strategy] = hashlib.sha256(np.array(answer, np.float32).tobytes()).hexdigest()[:16]
        return self._fingerprints[strategy]

    def untrained(self, seed: int) -> "CustomBackend | None":
        if not hasattr(self.adapter, "untrained"):
            return None
        with self._calling("untrained"):
            redrawn = self.adapter.untrained(seed)
        if redrawn is self.adapter or not any(hasattr(redrawn, method) for method in METHODS):
            raise InputError(f"`untrained` of {self.name} must return a new adapter, and leave this one as it is.")
        return CustomBackend(redrawn, self.name, self._code, self.options, seed=seed)

    def module(self, strategy: str) -> Any:
        needed = {"causal": ["score"], "probe": [name for name in METHODS if name != "score"]}.get(strategy)
        if needed is None:
            raise InputError(f"{self.name} is no masked language model. Give a checkpoint that `transformers` loads.")
        if not any(hasattr(self.adapter, method) for method in needed):
            raise InputError(
                f"{self.name} has no method `{needed[0]}`, which this task needs. Add it: docs/adapters.md."
            )
        if not self._is_loaded:
            with own_code(f"`load` of {self.name}"):
                getattr(self.adapter, "load", lambda: None)()
                if self._from_tokens and self.options.device != "auto" and hasattr(self._network, "to"):
                    self._network.to(self.options.device)
            self._is_loaded = True
        return self.adapter

    @property
    def _network(self) -> Any:
        return getattr(self.adapter, "model", None)

    def _embed(self, sequence: str) -> Any:
        if not self._from_tokens:
            with self._calling("embed"):
                return self.adapter.embed(sequence)
        with self._calling("tokenize"):
            tokens = self.adapter.tokenize(sequence)
            weights = next(getattr(self._network, "parameters", lambda: iter(()))(), None)
            tokens = tokens.to(weights.device) if weights is not None and hasattr(tokens, "to") else tokens
        with self._calling("get_all_layer_embeddings"):
            return self.adapter.get_all_layer_embeddings(tokens)

    def hidden_states(self, tokens: np.ndarray) -> Sequence[Any]:
        adapter, sequences = self.module("probe"), LetterReader.texts(tokens)
        if hasattr(adapter, "embed_many"):
            with self._calling("embed_many"):
                answers = list(adapter.embed_many(sequences))
            if len(answers) != len(sequences):
                raise InputError(f"{self.name} embeds {len(answers)} of {len(sequences)} sequences. Answer for each.")
        else:
            answers = map(self._embed, sequences)  # type: ignore[assignment]
        states = None
        for row, (sequence, answer) in enumerate(zip(sequences, answers, strict=True)):
            layers = self._layers(answer, len(sequence))
            shapes = [layer.shape for layer in layers]
            if states is None:
                # Zeros fill the start token's row and narrower layers; they change no cosine and no probe.
                first, size = shapes, (len(layers), *tokens.shape, max(width for _, width in shapes))
                states = np.zeros(size, np.result_type(*layers))
            if shapes != first:
                raise InputError(f"{self.name} gives layers of other shapes for each sequence. Keep them the same.")
            for state, layer in zip(states, layers, strict=True):
                state[row, 1:, : layer.shape[1]] = layer
        return list(states)  # type: ignore[arg-type]

    def _layers(self, answer: Any, length: int) -> list[np.ndarray]:
        try:
            is_one_layer = not len(answer) or len(np.shape(as_numpy(answer[0]))) < 2
            layers = [as_numpy(layer) for layer in ([answer] if is_one_layer else answer)]
        except (TypeError, ValueError, KeyError) as error:
            raise InputError(
                f"{self.name} gives a {type(answer).__name__}, not arrays of numbers. Return a matrix of (letter, "
                "dimension), or a list of them with one for each layer."
            ) from error
        layers = [layer[0] if layer.ndim == 3 and len(layer) == 1 else layer for layer in layers]
        for number, layer in enumerate(layers):
            if layer.ndim != 2 or len(layer) != length:
                extra = len(layer) - length if layer.ndim == 2 else 0
                why = "special tokens are left in" if 0 < extra < 4 else "a token spans several letters"
                raise InputError(
                    f"{self.name} gives the shape {layer.shape} in layer {number} for {length:,} letters, so its rows "
                    f"are not one for each{f'; probably {why}' if extra else ''}. Drop special tokens' rows, and "
                    "repeat a token's row for each of its letters."
                )
        return layers

    def log_likelihoods(self, tokens: np.ndarray, spans: Sequence[tuple[int, int]]) -> np.ndarray:
        adapter = self.module("causal")
        with self._calling("score"):
            return np.array([float(adapter.score(sequence)) for sequence in LetterReader.texts(tokens)])
