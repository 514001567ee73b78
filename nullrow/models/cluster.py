"""Several processes under `accelerate launch`. Each takes every step of a run, but a share of the forward passes."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr
from contextvars import ContextVar
from datetime import timedelta
from typing import Any, TypeVar

from nullrow.errors import InputError, listing

T = TypeVar("T")
_STATE: ContextVar[Any] = ContextVar("cluster", default=None)


def is_launched() -> bool:
    return "LOCAL_RANK" in os.environ and os.environ.get("WORLD_SIZE", "1") != "1"


@contextmanager
def joined(device: str) -> Iterator[None]:
    """Only the command line joins: a training script may call `nullrow.run` on one rank alone."""
    try:
        import torch
        from accelerate import PartialState
    except ImportError as error:
        raise InputError(f"A run on several processes needs {error.name}. Run `pip install '.[models]'`.") from error
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"Each process gets its own device, so --device {device} cannot hold for all. Drop it.")
    on_cpu = device == "cpu" or not torch.cuda.is_available()
    # Between two exchanges, a process may fit a probe or the controls for a long time.
    # Only arrays in main memory are exchanged, so NCCL would add nothing but its ways to fail.
    state = PartialState(cpu=on_cpu, backend="gloo", timeout=timedelta(days=1))
    with ExitStack() as stack:
        stack.callback(_STATE.reset, _STATE.set(state))
        if not state.is_main_process:
            stack.enter_context(redirect_stderr(io.StringIO()))
        yield


def size() -> int:
    return state.num_processes if (state := _STATE.get()) else 1


def own_device(asked: str) -> str:
    return str(state.device) if (state := _STATE.get()) and state.device.type == "cuda" else asked


def share(work: Sequence[T]) -> Sequence[T]:
    return work[state.process_index :: state.num_processes] if (state := _STATE.get()) else work


def gathered(own: list[T]) -> list[T]:
    """Every process's, in the order of their ranks."""
    if _STATE.get() is None:
        return own
    from accelerate.utils import gather_object

    return gather_object(own)


def require_same(facts: dict[str, Any]) -> None:
    """Nodes with caches of their own can hold other weights or data, whose outputs would be mixed without a sign."""
    first, *others = gathered([facts])
    for rank, theirs in enumerate(others, 1):
        if differing := sorted(key for key in first | theirs if first.get(key) != theirs.get(key)):
            raise InputError(
                f"The processes 0 and {rank} differ in their {listing(differing)}. Give all nodes one NULLROW_CACHE, "
                "one HF_HOME and one environment."
            )


def leave_unless_first() -> None:
    """Once the models have run. The first process does the statistics, and writes the one report."""
    if state := _STATE.get():
        from torch.distributed import barrier

        barrier()  # accelerate's own needs a GPU for each process.
        state.destroy_process_group()
        if not state.is_main_process:
            raise SystemExit(0)
