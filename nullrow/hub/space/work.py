"""One job's work, as plain data in and out, so that it can cross into another process.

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

_UPLOAD_MEMORY = 8 * 2**30
_SECONDS_BETWEEN_REPORTS = 0.3


def step(order: Record, report: Callable[[str, float], None] = lambda stage, share: None) -> Record:
    """Writes the report to `out`. With `seconds`, it may stop early; the same order then goes on from the cache."""
    watch = Watch(report, time.monotonic() + order.get("seconds", float("inf")))
    common = {"sources": order["sources"], "out": order["out"]}
    try:
        with watched(watch):
            if "checkpoint" in order:
                checkpoint = Checkpoint(**order["checkpoint"] | {"folder": Path(order["checkpoint"]["folder"])})
                nullrow.run(order["task"], checkpoint, **common)
            else:
                nullrow.score(order["task"], {order["name"]: order["file"]}, **common)
    except OutOfTime:
        return {"stage": watch.stage, "share": watch.share}
    except InputError as error:
        return {"error": str(error)}
    except Exception as error:  # noqa: BLE001 - Whatever fails, the sender must be told and the Space go on.
        return {"error": f"The job failed with {type(error).__name__}: {first_line(error)}."}
    return {"done": True}


def main() -> None:
    order, channel, last = json.load(sys.stdin), os.fdopen(os.dup(1), "w", buffering=1), [0.0]
    os.dup2(2, 1)  # Libraries may print.
    if "file" in order and sys.platform == "linux":
        import resource

        # A small upload can unpack into gigabytes.
        resource.setrlimit(resource.RLIMIT_DATA, (_UPLOAD_MEMORY, _UPLOAD_MEMORY))

    def report(stage: str, share: float) -> None:
        if time.monotonic() - last[0] > _SECONDS_BETWEEN_REPORTS:
            last[0] = time.monotonic()
            print(json.dumps({"stage": stage, "share": share}), file=channel)

    print(json.dumps(step(order, report)), file=channel)


if __name__ == "__main__":
    main()
