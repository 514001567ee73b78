"""Defines what scoring needs from a model, whether `transformers` runs it or a user's own class does.

A *strategy* is a way of using a model: `masked` predicts a hidden token, `causal` predicts each token from those
before it, and `probe` reads the model's embeddings. This module does not import torch.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from nullrow.bio.letters import Molecule
from nullrow.errors import InputError, counted
from nullrow.io.hub import NOT_STATED
from nullrow.models.checkpoint import ModelOptions
from nullrow.models.tokens import SequenceTokenizer

NO_LIMIT = 2**31 - 1
"""The window of a model that takes sequences of any length."""


class Backend(ABC):
    """Runs one model on batches of tokens. A batch has one row for each sequence, and all rows have the same length."""

    name: str
    options: ModelOptions
    device_type: str = "cpu"
    n_layers: int = 0
    """The number of layers, or 0 if it is not known before the first forward pass."""
    licence: str = NOT_STATED
    batch_size: int | None = None
    """The number of sequences in a batch, if the model asks for one. Otherwise batches are sized by their tokens."""
    is_cached: bool = True
    """Whether outputs may be cached, which is safe only if `identity` changes whenever the weights do."""
    is_trusted: bool = True
    """Whether the embeddings may be used without first checking them on made-up sequences."""
    causal_method: str = "causal log-likelihood"
    """How reports describe the scores of the causal strategy."""
    seconds: float = 0
    """The time spent inside the model itself so far."""

    @abstractmethod
    def reader(self, molecule: Molecule) -> SequenceTokenizer:
        """Return the reader that turns sequences of this molecule into the model's tokens."""

    @abstractmethod
    def molecule(self) -> Molecule:
        """Return which form of a gene the model reads, for tasks that have both its protein and its DNA."""

    @property
    @abstractmethod
    def zero_shot_strategy(self) -> str:
        """Return the strategy, `masked` or `causal`, by which the model scores sequences without training labels."""

    @abstractmethod
    def window(self, strategy: str) -> int:
        """Return the largest number of tokens in one forward pass, special tokens included."""

    @abstractmethod
    def identity(self, strategy: str) -> dict[str, Any]:
        """Return everything that an output depends on, apart from the tokens. The cache is keyed by it."""

    @abstractmethod
    def module(self, strategy: str) -> Any:
        """Return the loaded model, loading its weights on first use. Refuse a strategy that the model cannot serve."""

    @abstractmethod
    def hidden_states(self, tokens: np.ndarray) -> Sequence[Any]:
        """Return each layer's embeddings of a batch, as an array or a tensor of shape (row, token, dimension)."""

    @abstractmethod
    def log_likelihoods(self, tokens: np.ndarray, spans: Sequence[tuple[int, int]]) -> np.ndarray:
        """Return, for each row, the log-likelihood of the tokens in its (start, stop) span, given the tokens before."""

    @abstractmethod
    def untrained(self, seed: int) -> "Backend | None":
        """Return the same architecture with seeded random weights, or None if it has no weights to redraw."""

    def masked_logits(self, tokens: np.ndarray, rows: Sequence[int], places: Sequence[int]) -> np.ndarray:
        """Return the logits over the vocabulary at each token `tokens[rows[i], places[i]]`.

        Only a backend whose `module` serves the masked strategy implements this.
        """
        raise NotImplementedError

    def size_in_words(self, n_tokens: int) -> str:
        """Describe the length of an input for a message, in the unit that the model's user knows."""
        return counted(n_tokens, "token")

    @contextmanager
    def timed(self) -> Iterator[None]:
        """Add the time that the `with` block takes to `seconds`."""
        started = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - started

    def require_finite(self, outputs: np.ndarray) -> np.ndarray:
        """Return the outputs unchanged, or raise `InputError` if any is NaN or infinite."""
        if not np.isfinite(outputs).all():
            raise InputError(f"{self.name} gives outputs that are not finite. Try --dtype float32.")
        return outputs

    def release_memory(self) -> None:  # noqa: B027
        """Free the device's unused memory after a batch did not fit. By default there is nothing to free."""


def as_numpy(values: Any) -> np.ndarray:
    """Convert a tensor or an array-like value to a NumPy array of float32 or float64."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        if values.element_size() < 4:
            values = values.float()
    array = np.asarray(values)
    return array if array.dtype in (np.float32, np.float64) else array.astype(np.float64)


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether an error, from any library, means that memory ran out."""
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    message = str(error).lower()
    return "out of memory" in message or "can't allocate" in message
