"""Fetches one file from an address, or one wheel through pip."""

import os
import subprocess
import sys
from pathlib import Path

from nullrow.io import web
from nullrow.progress import bar

_BLOCK_BYTES = 1 << 16


def fetch_url(url: str, folder: Path) -> Path:
    """Writes the file into `folder`. A busy server is asked again."""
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
    """From the user's own index. pip names itself, and asks a busy server again."""
    options = "--no-deps --only-binary :all: --ignore-requires-python --progress-bar raw --retries 3 --no-input"
    command = [sys.executable, "-m", "pip", "download", requirement, "--dest", str(folder), *options.split()]
    said = []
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
                said.append(line.removeprefix("ERROR: ").strip())
    if pip.returncode:
        # pip ends by saying that it found nothing, whatever kept it from the index.
        cause = next((line for line in said if web.CERTIFICATE_ERROR in line), said[-1] if said else "nothing")
        raise OSError(f"pip said: {cause}")
    return next(folder.glob("*.whl"))
