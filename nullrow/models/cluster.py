"""Shares a run among the processes that `accelerate launch` starts.

Each process takes every step of the run, but only its share of the forward passes. A process's *rank* is its number,
counting from 0. Outside `joined`, the functions here behave as they would for a single process.
"""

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
"""Holds accelerate's `PartialState` inside `joined`, and None outside it."""


def is_launched() -> bool:
    """Return whether a launcher started this process as one of several."""
    return "LOCAL_RANK" in os.environ and os.environ.get("WORLD_SIZE", "1") != "1"


@contextmanager
def joined(device: str) -> Iterator[None]:
    """Work together with the other processes during the `with` block. Only the first process prints its progress.

    Only the command line calls this, because a training script may call `nullrow.run` on one rank alone.
    """
    try:
        import torch
        from accelerate import PartialState
    except ImportError as error:
        raise InputError(f"A run on several processes needs {error.name}. Run `pip install '.[models]'`.") from error
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"Each process gets its own device, so they cannot all use --device {device}. Drop that flag.")
    on_cpu = device == "cpu" or not torch.cuda.is_available()
    # The timeout is long because, between two exchanges, a process may spend a long time fitting a probe or controls.
    # Gloo is enough because only arrays in main memory are exchanged. NCCL would only add ways to fail.
    state = PartialState(cpu=on_cpu, backend="gloo", timeout=timedelta(days=1))
    with ExitStack() as stack:
        stack.callback(_STATE.reset, _STATE.set(state))
        if not state.is_main_process:
            stack.enter_context(redirect_stderr(io.StringIO()))
        yield


def size() -> int:
    """Return the number of processes that share the run."""
    state = _STATE.get()
    return state.num_processes if state else 1


def own_device(asked: str) -> str:
    """Return the GPU that the launcher assigned to this process, or else the device that the user asked for."""
    state = _STATE.get()
    if state and state.device.type == "cuda":
        return str(state.device)
    return asked


def share(work: Sequence[T]) -> Sequence[T]:
    """Return this process's share of the work: with n processes, every nth item."""
    state = _STATE.get()
    return work[state.process_index :: state.num_processes] if state else work


def gathered(own: list[T]) -> list[T]:
    """Return the lists of all processes joined into one, in the order of their ranks. Every process must call this."""
    if _STATE.get() is None:
        return own
    from accelerate.utils import gather_object

    return gather_object(own)


def require_same(facts: dict[str, Any]) -> None:
    """Raise `InputError` unless all processes pass the same facts.

    Nodes with caches of their own can hold different weights or data, whose outputs would be mixed without warning.
    """
    first, *others = gathered([facts])
    for rank, other in enumerate(others, 1):
        differing = sorted(key for key in first | other if first.get(key) != other.get(key))
        if differing:
            raise InputError(
                f"The processes 0 and {rank} differ in their {listing(differing)}. Give all nodes the same "
                "NULLROW_CACHE, HF_HOME and environment."
            )


def leave_unless_first() -> None:
    """End every process but the first, once the models have run. The first goes on to analyse and report."""
    state = _STATE.get()
    if not state:
        return
    from torch.distributed import barrier

    barrier()  # accelerate's own barrier needs a GPU for each process.
    state.destroy_process_group()
    if not state.is_main_process:
        raise SystemExit(0)
