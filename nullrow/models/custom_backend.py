"""Runs a user's own model class, called an adapter, as a backend.

The adapter is given sequences as text. It answers with a score, or with an embedding that has one row for each letter.
So that it fits the `Backend` interface, each letter counts as one token, after one start token that it never sees.
"""

import hashlib
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

from nullrow.bio.letters import Molecule
from nullrow.errors import InputError, counted, user_code_errors
from nullrow.models.backend import NO_LIMIT, Backend, as_numpy, is_out_of_memory
from nullrow.models.checkpoint import ModelOptions
from nullrow.models.tokens import LetterTokenizer, SequenceTokenizer

_EMBEDDING_METHODS = ("embed", "embed_many", "get_all_layer_embeddings")
ADAPTER_METHODS = (*_EMBEDDING_METHODS, "score")
"""A class that has any of these methods is an adapter."""

_FINGERPRINT_TOKENS = b"\0GGCGCAGCAAAGCAGCGCCA"
"""The start token, and letters that are valid in protein, DNA and RNA alike."""


class CustomBackend(Backend):
    """Runs a user's adapter, and checks the shape of what it returns."""

    is_trusted = False
    causal_method = "the adapter's own score of a sequence, less its wild type's where it has one"

    def __init__(
        self, adapter: Any, name: str, code_hash: str, options: ModelOptions, *, seed: int | None = None
    ) -> None:
        """Wrap an adapter. `code_hash` is a hash of its source, and `seed` is set only for an untrained copy."""
        self.adapter = adapter
        self.name = name
        self.options = options
        self._code_hash = code_hash
        self._seed = seed
        self._is_loaded = False
        # A class written for rna-structure-audit has `tokenize` and `get_all_layer_embeddings` in place of `embed`.
        self._embeds_tokens = hasattr(adapter, "get_all_layer_embeddings")
        self._molecule = getattr(adapter, "molecule", "rna" if self._embeds_tokens else None)
        if self._molecule not in (None, "protein", "dna", "rna"):
            raise InputError(f"The molecule of {name} is {self._molecule!r}. Set it to 'protein', 'dna' or 'rna'.")
        if flag := self._inapplicable_flag():
            raise InputError(
                f"{name} loads its own weights, so {flag} has no effect on it. Drop {flag}, and make that choice in "
                "the adapter's `load` method."
            )
        with self._calling("revision"):
            self._revision = getattr(adapter, "revision", None)
        # The weights can change while the code stays the same, so only a stated revision makes caching safe.
        self.is_cached = self._revision is not None
        self.batch_size = self._positive_integer("batch_size")
        self._max_length = self._positive_integer("max_length")
        self._fingerprints: dict[str, str] = {}
        self.device_type = "cpu" if options.device == "auto" else options.device.partition(":")[0]

    def _inapplicable_flag(self) -> str | None:
        """Return the first flag that the user gave and that cannot act on this adapter, if there is one."""
        if self.options.dtype != "float32":
            return "--dtype"
        if self.options.revision:
            return "--revision"
        if self.options.device not in ("auto", "cpu") and not self._embeds_tokens:
            return "--device"
        return None

    def _positive_integer(self, attribute: str) -> int | None:
        """Return an optional attribute of the adapter, which must be a whole number above 0."""
        value = getattr(self.adapter, attribute, None)
        if value is None:
            return None
        if not (isinstance(value, int | np.integer) and value > 0):
            raise InputError(f"The {attribute} of {self.name} is {value!r}. Set it to a whole number above 0.")
        return int(value)

    @contextmanager
    def _calling(self, member: str) -> Iterator[None]:
        """Run the adapter's code without gradients, time it, and report its errors under the member's name."""
        torch = sys.modules.get("torch")
        without_gradients = torch.no_grad() if torch else nullcontext()
        with user_code_errors(f"`{member}` of {self.name}", unless=is_out_of_memory), without_gradients, self.timed():
            yield

    def reader(self, molecule: Molecule) -> SequenceTokenizer:
        """Return a reader of the adapter's alphabet. DNA and RNA adapters can read each other's sequences."""
        adapter_molecule: Any = self._molecule or molecule
        if (adapter_molecule == "protein") != (molecule == "protein"):
            raise InputError(
                f"{self.name} reads {adapter_molecule}, and this task's sequences are {molecule}. Choose another model."
            )
        return LetterTokenizer(adapter_molecule, getattr(self.adapter, "alphabet", None))

    def molecule(self) -> Molecule:
        """Return `protein` for a protein adapter, and `dna` for a DNA or RNA adapter."""
        if self._molecule is None:
            raise InputError(
                f"{self.name} does not say which molecule it reads. Pass --molecule protein or --molecule dna."
            )
        return "protein" if self._molecule == "protein" else "dna"

    @property
    def zero_shot_strategy(self) -> str:
        """Return `causal`, because the adapter's `score` takes the place of a whole sequence's log-likelihood."""
        return "causal"

    def window(self, strategy: str) -> int:
        """Return the largest number of letters that the adapter is given at once, plus one for the start token."""
        asked = self.options.window
        if asked and (strategy == "causal" or asked > (self._max_length or NO_LIMIT)):
            raise InputError(f"{self.name} sets its own limit on the length of a sequence. Drop --window.")
        if strategy == "causal":
            # A sequence is never cut for `score`: the scores of its pieces need not add up to the score of the whole.
            return NO_LIMIT
        n_letters = asked or self._max_length
        return n_letters + 1 if n_letters else NO_LIMIT

    def size_in_words(self, n_tokens: int) -> str:
        """Describe the length of an input in letters, leaving out the start token."""
        return counted(n_tokens - 1, "letter")

    def identity(self, strategy: str) -> dict[str, Any]:
        """Return what the outputs depend on. If they are cached, this runs the adapter on one short sequence."""
        identity: dict[str, Any] = {
            "revision": str(self._revision or "not stated"),
            "adapter": self._code_hash,
            "strategy": strategy,
        }
        if self.is_cached:
            identity["fingerprint"] = self._fingerprint(strategy)
        identity["device"] = self.device_type
        if self._seed is not None:
            identity["seed"] = self._seed
        return identity

    def _fingerprint(self, strategy: str) -> str:
        """Return a hash of the answer to one fixed sequence, in case the weights changed and the revision did not."""
        if strategy not in self._fingerprints:
            self.module(strategy)
            tokens = np.frombuffer(_FINGERPRINT_TOKENS[: self.window(strategy)], np.uint8)[None]
            answer = self.hidden_states(tokens) if strategy == "probe" else self.log_likelihoods(tokens, [])
            self._fingerprints[strategy] = hashlib.sha256(np.array(answer, np.float32).tobytes()).hexdigest()[:16]
        return self._fingerprints[strategy]

    def untrained(self, seed: int) -> "CustomBackend | None":
        """Return a backend for the copy that the adapter's `untrained` makes, or None if it has no such method."""
        if not hasattr(self.adapter, "untrained"):
            return None
        with self._calling("untrained"):
            copy = self.adapter.untrained(seed)
        if copy is self.adapter or not any(hasattr(copy, method) for method in ADAPTER_METHODS):
            raise InputError(f"`untrained` of {self.name} must return a new adapter, and leave this one as it is.")
        return CustomBackend(copy, name=self.name, code_hash=self._code_hash, options=self.options, seed=seed)

    def module(self, strategy: str) -> Any:
        """Return the adapter, calling its `load` on first use. Refuse a strategy for which it has no method."""
        if strategy not in ("causal", "probe"):
            raise InputError(
                f"{self.name} is not a masked language model. Give a checkpoint that `transformers` can load."
            )
        methods = ("score",) if strategy == "causal" else _EMBEDDING_METHODS
        if not any(hasattr(self.adapter, method) for method in methods):
            raise InputError(
                f"{self.name} has no method `{methods[0]}`, which this task needs. Add it, as docs/adapters.md shows."
            )
        if not self._is_loaded:
            with user_code_errors(f"`load` of {self.name}"):
                if hasattr(self.adapter, "load"):
                    self.adapter.load()
                if self._embeds_tokens and self.options.device != "auto" and hasattr(self._network, "to"):
                    self._network.to(self.options.device)
            self._is_loaded = True
        return self.adapter

    @property
    def _network(self) -> Any:
        """Return the torch module of a class written for rna-structure-audit, or None."""
        return getattr(self.adapter, "model", None)

    def hidden_states(self, tokens: np.ndarray) -> Sequence[Any]:
        """Return the adapter's embeddings of a batch, as one array of shape (row, token, dimension) for each layer."""
        self.module("probe")
        sequences = LetterTokenizer.texts(tokens)
        states = None
        for row, (sequence, answer) in enumerate(zip(sequences, self._embed_batch(sequences), strict=True)):
            layers = self._as_layers(answer, len(sequence))
            shapes = [layer.shape for layer in layers]
            if states is None:
                first_shapes = shapes
                widest = max(width for _, width in shapes)
                # Zeros fill the start token's row and pad narrower layers. They change no cosine and no probe.
                states = np.zeros((len(layers), *tokens.shape, widest), np.result_type(*layers))
            if shapes != first_shapes:
                raise InputError(
                    f"{self.name} gives layers of different shapes for sequences of the same length. Return the same "
                    "number of layers, with the same widths, for every sequence."
                )
            for state, layer in zip(states, layers, strict=True):
                state[row, 1:, : layer.shape[1]] = layer
        return list(states)  # type: ignore[arg-type]

    def _embed_batch(self, sequences: list[str]) -> Iterable[Any]:
        """Return the adapter's answer for each sequence. Without `embed_many`, each is computed as it is read."""
        if not hasattr(self.adapter, "embed_many"):
            return map(self._embed_one, sequences)
        with self._calling("embed_many"):
            answers = list(self.adapter.embed_many(sequences))
        if len(answers) != len(sequences):
            raise InputError(
                f"`embed_many` of {self.name} returns {counted(len(answers), 'embedding')} for "
                f"{counted(len(sequences), 'sequence')}. Return one for each sequence."
            )
        return answers

    def _embed_one(self, sequence: str) -> Any:
        if not self._embeds_tokens:
            with self._calling("embed"):
                return self.adapter.embed(sequence)
        with self._calling("tokenize"):
            tokens = self.adapter.tokenize(sequence)
            if hasattr(self._network, "parameters"):
                weights = next(self._network.parameters(), None)
                if weights is not None and hasattr(tokens, "to"):
                    tokens = tokens.to(weights.device)
        with self._calling("get_all_layer_embeddings"):
            return self.adapter.get_all_layer_embeddings(tokens)

    def _as_layers(self, answer: Any, n_letters: int) -> list[np.ndarray]:
        """Convert the adapter's answer for one sequence to one matrix of shape (letter, dimension) for each layer."""
        try:
            is_one_layer = not len(answer) or len(np.shape(as_numpy(answer[0]))) < 2
            layers = [as_numpy(answer)] if is_one_layer else [as_numpy(layer) for layer in answer]
        except (TypeError, ValueError, KeyError) as error:
            raise InputError(
                f"{self.name} gives a {type(answer).__name__}, not arrays of numbers. Return a matrix of (letter, "
                "dimension), or a list of them with one for each layer."
            ) from error
        # A layer may come as a batch of one sequence.
        layers = [layer[0] if layer.ndim == 3 and len(layer) == 1 else layer for layer in layers]
        for number, layer in enumerate(layers):
            if layer.ndim != 2 or len(layer) != n_letters:
                raise InputError(
                    f"{self.name} gives the shape {layer.shape} in layer {number} for {counted(n_letters, 'letter')}, "
                    f"but there must be one row for each letter.{_likely_cause(layer, n_letters)} Drop the rows of "
                    "special tokens, and repeat a token's row for each of its letters."
                )
        return layers

    def log_likelihoods(self, tokens: np.ndarray, spans: Sequence[tuple[int, int]]) -> np.ndarray:
        """Return the adapter's `score` of each whole sequence. The spans are ignored."""
        adapter = self.module("causal")
        with self._calling("score"):
            return np.array([float(adapter.score(sequence)) for sequence in LetterTokenizer.texts(tokens)])


def _likely_cause(layer: np.ndarray, n_letters: int) -> str:
    """Return a sentence, after a space, that guesses why a matrix has the wrong number of rows."""
    if layer.ndim != 2:
        return ""
    if 0 < len(layer) - n_letters < 4:
        return " Probably the special tokens were left in."
    return " Probably a token spans several letters."
