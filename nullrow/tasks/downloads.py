"""This module downloads one file from a web address, or one wheel through pip."""

import os
import subprocess
import sys
from pathlib import Path

from nullrow.io import web
from nullrow.progress import bar

_BLOCK_BYTES = 1 << 16


def fetch_url(url: str, folder: Path) -> Path:
    """Download a file into `folder` and return its path. A busy server is asked again."""
    import requests

    def fetch() -> Path:
        headers = {"User-Agent": web.USER_AGENT, "Accept-Encoding": "identity"}
        with requests.get(url, headers=headers, stream=True, timeout=web.TIMEOUT_SECONDS) as response:
            response.raise_for_status()
            size = response.headers.get("Content-Length", "")
            with (
                bar("Downloading", int(size) if size.isdecimal() else None, unit="B", unit_scale=True) as progress,
                (folder / "file").open("wb") as stream,
            ):
                for block in response.iter_content(_BLOCK_BYTES):
                    progress.update(stream.write(block))
        return folder / "file"

    return web.with_retries(fetch)


def fetch_wheel(requirement: str, folder: Path) -> Path:
    """Download a wheel into `folder` from the user's own package index, and return its path.

    pip sends its own user agent, and asks a busy server again by itself.
    """
    options = "--no-deps --only-binary :all: --ignore-requires-python --progress-bar raw --retries 3 --no-input"
    command = [sys.executable, "-m", "pip", "download", requirement, "--dest", str(folder), *options.split()]
    messages = []
    with (
        subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=os.environ | {"TMPDIR": str(folder)},
        ) as pip,
        bar("Downloading", None, unit="B", unit_scale=True) as progress,
    ):
        for line in pip.stdout or ():
            if line.startswith("Progress "):
                _, done, _, total = line.split()
                progress.total = int(total) or None
                progress.update(int(done) - progress.n)
            elif line.strip() and not line.startswith("[notice]"):
                messages.append(line.removeprefix("ERROR: ").strip())
    if pip.returncode:
        raise OSError(f"pip said: {_cause_of_failure(messages)}")
    return next(folder.glob("*.whl"))


def _cause_of_failure(messages: list[str]) -> str:
    """Return the line of pip's output that best explains why it failed."""
    # pip ends by saying that it found nothing, even if a certificate kept it from the index.
    for message in messages:
        if web.CERTIFICATE_ERROR in message:
            return message
    return messages[-1] if messages else "nothing"
