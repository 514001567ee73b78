"""What scoring needs of a model, whether `transformers` runs it or a user's own class does. No torch here."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from nullrow.bio.letters import Molecule
from nullrow.errors import InputError
from nullrow.io.hub import NOT_STATED
from nullrow.models.checkpoint import ModelOptions
from nullrow.models.tokens import Reader

NO_LIMIT = 2**31 - 1


class Backend(ABC):
    name: str
    options: ModelOptions
    device_type: str = "cpu"
    n_layers: int = 0
    """0 where it is not known before the first pass."""
    licence: str = NOT_STATED
    batch_size: int | None = None
    """Where the model knows better than a count of tokens."""
    is_cached: bool = True
    """Whether `identity` covers the weights, so that outputs can be kept."""
    is_trusted: bool = True
    """Whether its embeddings may be used without a trial."""
    causal_method: str = "causal log-likelihood"
    seconds: float = 0
    """Inside the model itself, so far."""

    @abstractmethod
    def reader(self, molecule: Molecule) -> Reader: ...

    @abstractmethod
    def molecule(self) -> Molecule:
        """For tasks that have both a gene's protein and its DNA."""

    @property
    @abstractmethod
    def zero_shot_strategy(self) -> str: ...

    @abstractmethod
    def window(self, strategy: str) -> int:
        """The most tokens in one pass, special ones included."""

    @abstractmethod
    def identity(self, strategy: str) -> dict[str, Any]:
        """Everything but the tokens that an output depends on."""

    @abstractmethod
    def module(self, strategy: str) -> Any:
        """Loads the weights, once. A model that cannot serve the strategy is refused."""

    @abstractmethod
    def hidden_states(self, tokens: np.ndarray) -> Sequence[Any]:
        """For rows of one length: an array or a tensor of (row, token, dimension) for each layer."""

    @abstractmethod
    def log_likelihoods(self, tokens: np.ndarray, spans: Sequence[tuple[int, int]]) -> np.ndarray:
        """Of each row's tokens from a start to a stop, given those before."""

    @abstractmethod
    def untrained(self, seed: int) -> "Backend | None":
        """The same architecture with seeded random weights, where there are weights to redraw."""

    def masked_logits(self, tokens: np.ndarray, rows: Sequence[int], places: Sequence[int]) -> np.ndarray:
        """At each pair of a row and a place. Only a backend whose `module` serves the masked strategy has them."""
        raise NotImplementedError

    def size_in_words(self, n_tokens: int) -> str:
        return f"{n_tokens:,} tokens"

    @contextmanager
    def timed(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - started

    def require_finite(self, outputs: np.ndarray) -> np.ndarray:
        if not np.isfinite(outputs).all():
            raise InputError(f"{self.name} gives outputs that are not finite. Try --dtype float32.")
        return outputs

    def release_memory(self) -> None:  # noqa: B027
        pass


def as_numpy(values: Any) -> np.ndarray:
    """float32 or float64, on the CPU."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.element_size() < 4 else values
    array = np.asarray(values)
    return array if array.dtype in (np.float32, np.float64) else array.astype(np.float64)


def is_out_of_memory(error: BaseException) -> bool:
    said = str(error).lower()
    named = type(error).__name__ == "OutOfMemoryError"
    return isinstance(error, MemoryError) or named or "out of memory" in said or "can't allocate" in said
