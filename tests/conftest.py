import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from nullrow.cli import main

ROOT = Path(__file__).resolve().parent.parent
CASES = ROOT / "tests/cases"
os.environ.update(HF_UPDATE_DOWNLOAD_COUNTS="0", HF_HUB_DISABLE_TELEMETRY="1")


@pytest.fixture(scope="session")
def data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def shared(data):
    if not (data.parent / "data-extra").is_dir():
        pytest.skip("the further real data are not in ../shared/data-extra")
    return data.parent


@pytest.fixture
def fresh_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NULLROW_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def refused(self, *words):
        """One message with these words, status 2, and nothing on standard output."""
        assert (self.status, self.out) == (2, ""), self.out + self.err
        [message] = [line for line in self.err.splitlines() if line.startswith("Error: ")]
        assert [word for word in words if word not in message] == [], message


@pytest.fixture
def cli(capsys):
    def call(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return call


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if hasattr(content, "to_csv"):
            content = content.to_csv(index=False)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    from tests import tiny

    return tiny.Checkpoints(tmp_path_factory.mktemp("checkpoints"))


@pytest.fixture
def hub(monkeypatch, tmp_path):
    from tests.hub import standing_in

    with standing_in(monkeypatch, tmp_path / "hf") as hub:
        yield hub
