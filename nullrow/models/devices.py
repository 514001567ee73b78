"""Where a network runs, and with which arithmetic."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from nullrow.errors import InputError, first_line


def choose_device(name: str) -> "torch.device":
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(
            f"The device {name!r} cannot be used ({first_line(error)[:120]}). Pass --device cpu."
        ) from error
    return device


@contextmanager
def inference(device: "torch.device") -> Iterator[None]:
    """In the stated dtype, and finished when the block ends.

    cuDNN rounds float32 to ten bits by default, and a training script may have turned on more of that, or autocast.
    Such outputs would be cached and reported as float32.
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
