"""This module has the two ways to carry out an order, which is a job as `work.py` describes it.

Each way yields its progress as text, and raises `InputError` if the job fails.
"""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import nullrow
from nullrow.core.study import Record
from nullrow.errors import InputError

_SECRET_WORDS = ("TOKEN", "SECRET", "PASSWORD", "KEY")
"""An environment variable whose name has one of these words is kept from a job's process."""
_BOOT = "import sys; sys.path.append(sys.argv[1]); from nullrow.hub.space.work import main; main()"


def _time_limit_error(seconds: float) -> InputError:
    return InputError(
        f"The job was stopped at the limit of {seconds:,.0f} s. Run it on your own machine with `nullrow run`."
    )


def _progress_or_raise(outcome: Record) -> str:
    """Return the progress of an unfinished job as text, or raise the error of a failed one."""
    if "error" in outcome:
        raise InputError(outcome["error"])
    progress = f"{outcome['stage']}: {outcome['share']:.0%}"
    if outcome["share"] > 0.999:
        progress += "; controls and intervals follow"
    return progress


def _environment_without_secrets() -> dict[str, str]:
    environment = {
        name: value for name, value in os.environ.items() if not any(word in name.upper() for word in _SECRET_WORDS)
    }
    environment["HF_HUB_DISABLE_IMPLICIT_TOKEN"] = "1"
    return environment


def in_own_process(order: Record, seconds: float) -> Iterator[str]:
    """Carry out an order in a new process, which is stopped after `seconds`.

    The process is given none of the Space's secrets. If it crashes the Space goes on, and its memory is freed with it.
    """
    package_parent = Path(nullrow.__file__).parents[1]
    command = [sys.executable, "-P", "-c", _BOOT, str(package_parent)]
    environment = _environment_without_secrets()
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
    ) as process:
        assert process.stdin and process.stdout
        started = time.monotonic()
        timer = threading.Timer(seconds, process.kill)
        timer.daemon = True
        timer.start()
        try:
            with process.stdin:
                json.dump(order, process.stdin)
            for line in process.stdout:
                if not line.endswith("\n"):  # The process died while it wrote this line.
                    continue
                outcome = json.loads(line)
                if outcome.get("done"):
                    return
                yield _progress_or_raise(outcome)
        except BrokenPipeError:  # The process died before it read the order, which is reported below.
            pass
        finally:
            timer.cancel()
            process.kill()
    if time.monotonic() - started >= seconds:
        raise _time_limit_error(seconds)
    raise InputError("The job's process died, probably for lack of memory. Try a smaller model or file.")


def in_slices(call: Callable[[Record], Record], order: Record, seconds: float, slice_seconds: float) -> Iterator[str]:
    """Carry out an order by repeating `call`, for `slice_seconds` each time, until it is done or `seconds` have passed.

    This is for ZeroGPU, the Hub's shared GPUs, which are lent only to short calls inside a visitor's request.
    """
    started = time.monotonic()
    while time.monotonic() - started < seconds:
        try:
            outcome = call(order | {"seconds": slice_seconds})
        except Exception as error:  # The platform raises when a quota is spent, or a call overruns.
            raise InputError(
                f"No GPU was given: {error} What was computed is kept, so submit it again later."
            ) from error
        if outcome.get("done"):
            return
        yield _progress_or_raise(outcome)
    raise _time_limit_error(seconds)
