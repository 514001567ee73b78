"""Chooses the device that a model runs on, and fixes the precision of its arithmetic."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from nullrow.errors import InputError, first_line


def choose_device(name: str) -> "torch.device":
    """Return the named device, after checking that it works. `auto` tries CUDA, then Apple's MPS, then the CPU."""
    if name == "auto":
        name = _best_device_name()
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(
            f"The device {name!r} cannot be used ({first_line(error)[:120]}). Pass --device cpu."
        ) from error
    return device


def _best_device_name() -> str:
    if torch.cuda.is_available():
        return "cuda"
    if torch.backends.mps.is_available():
        return "mps"
    return "cpu"


@contextmanager
def inference(device: "torch.device") -> Iterator[None]:
    """Run the `with` block without gradients and at the full precision of its dtype, then wait for the device.

    By default cuDNN rounds float32 to ten bits, and a training script may have turned on more such rounding, or
    autocast. The rounded outputs would then be cached and reported as float32.
    """
    backends = torch.backends
    with ExitStack() as stack:
        for operation in (backends.cuda.matmul, backends.cudnn.conv, backends.mkldnn.matmul, backends.mkldnn.conv):
            stack.callback(setattr, operation, "fp32_precision", operation.fp32_precision)
            operation.fp32_precision = "ieee"
        with torch.inference_mode(), torch.autocast(device.type, enabled=False):
            yield
    if device.type != "cpu":
        torch.accelerator.synchronize(device)
