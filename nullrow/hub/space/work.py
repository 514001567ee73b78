"""This module does the work of one job of the Space.

The job is described by an order: a dictionary with `task`, `sources` and `out`, and either a model's `checkpoint` or an
uploaded `file` with its `name`. Orders and outcomes are plain data, so that they can cross into another process.

Run as a program, it reads an order on standard input, and writes its progress and outcome as lines of JSON.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import nullrow
from nullrow.core.study import Record
from nullrow.errors import InputError, first_line
from nullrow.models.checkpoint import Checkpoint
from nullrow.progress import OutOfTime, Watch, watched

_UPLOAD_MEMORY_BYTES = 8 * 2**30
_SECONDS_BETWEEN_UPDATES = 0.3


def step(order: Record, on_progress: Callable[[str, float], None] = lambda stage, share: None) -> Record:
    """Carry out an order, which writes its report to the folder `out`, and return the outcome.

    The outcome has `done` on success, and `error` on failure. If the order has `seconds`, the work may stop early, and
    the outcome then has the `stage` and the `share` of it that is done. The same order later goes on from the cache.
    """
    deadline = time.monotonic() + order.get("seconds", float("inf"))
    watch = Watch(on_progress, deadline)
    options = {"sources": order["sources"], "out": order["out"]}
    try:
        with watched(watch):
            if "checkpoint" in order:
                fields = order["checkpoint"] | {"folder": Path(order["checkpoint"]["folder"])}
                nullrow.run(order["task"], Checkpoint(**fields), **options)
            else:
                nullrow.score(order["task"], {order["name"]: order["file"]}, **options)
    except OutOfTime:
        return {"stage": watch.stage, "share": watch.share}
    except InputError as error:
        return {"error": str(error)}
    except Exception as error:  # noqa: BLE001 - Whatever fails, the sender must be told and the Space go on.
        return {"error": f"The job failed with {type(error).__name__}: {first_line(error)}."}
    return {"done": True}


def main() -> None:
    """Carry out the order on standard input, and write its progress and outcome to standard output."""
    order = json.load(sys.stdin)
    # Libraries may print, so the JSON gets a private copy of standard output, and their text goes to standard error.
    json_output = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    if "file" in order and sys.platform == "linux":
        import resource

        # A small upload can unpack into gigabytes.
        resource.setrlimit(resource.RLIMIT_DATA, (_UPLOAD_MEMORY_BYTES, _UPLOAD_MEMORY_BYTES))

    last_sent = 0.0

    def send_progress(stage: str, share: float) -> None:
        nonlocal last_sent
        if time.monotonic() - last_sent > _SECONDS_BETWEEN_UPDATES:
            last_sent = time.monotonic()
            print(json.dumps({"stage": stage, "share": share}), file=json_output)

    print(json.dumps(step(order, send_progress)), file=json_output)


if __name__ == "__main__":
    main()
