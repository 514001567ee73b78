"""The two ways to get an order done. Each yields progress, and raises `InputError` where the job fails."""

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

_SECRETS = ("TOKEN", "SECRET", "PASSWORD", "KEY")
_BOOT = "import sys; sys.path.append(sys.argv[1]); from nullrow.hub.space.work import main; main()"


def _too_long(seconds: float) -> InputError:
    return InputError(
        f"The job was stopped at the limit of {seconds:,.0f} s. Run it on your own machine with `nullrow run`."
    )


def _progress(outcome: Record) -> str:
    if "error" in outcome:
        raise InputError(outcome["error"])
    return f"{outcome['stage']}: {outcome['share']:.0%}" + "; controls and intervals follow" * (
        outcome["share"] > 0.999
    )


def in_own_process(order: Record, seconds: float) -> Iterator[str]:
    """It has none of our secrets, and its crash or its memory ends with it."""
    environment = {
        name: value for name, value in os.environ.items() if not any(word in name.upper() for word in _SECRETS)
    }
    command = [sys.executable, "-P", "-c", _BOOT, str(Path(nullrow.__file__).parents[1])]
    environment["HF_HUB_DISABLE_IMPLICIT_TOKEN"] = "1"
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
    ) as process:
        assert process.stdin and process.stdout
        timer, started = threading.Timer(seconds, process.kill), time.monotonic()
        timer.daemon = True
        timer.start()
        try:
            with process.stdin:
                json.dump(order, process.stdin)
            for outcome in map(json.loads, (line for line in process.stdout if line.endswith("\n"))):
                if outcome.get("done"):
                    return
                yield _progress(outcome)
        except BrokenPipeError:
            pass
        finally:
            timer.cancel()
            process.kill()
    if time.monotonic() - started >= seconds:
        raise _too_long(seconds)
    raise InputError("The job's process died, probably for lack of memory. Try a smaller model or file.")


def in_slices(call: Callable[[Record], Record], order: Record, seconds: float, slice_seconds: float) -> Iterator[str]:
    """For ZeroGPU, which lends its GPU to short calls inside a visitor's request."""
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
        yield _progress(outcome)
    raise _too_long(seconds)
