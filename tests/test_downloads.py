"""Downloads from servers on loopback that are busy, down, untrusted, or break off."""

import datetime
import hashlib
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from nullrow import InputError, __version__
from nullrow.io import web
from nullrow.io.hub import snapshot
from nullrow.tasks.sources import Source, SourceFinder
from tests.helpers import loopback
from tests.hub import Repo

CONTENT = b"a,b\n1,2\n"
PIN = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture(autouse=True)
def pauses(monkeypatch, fresh_cache):
    slept = []
    monkeypatch.setattr(web, "sleep", slept.append)
    return slept


def answering(*statuses, agents=None):
    """A server that gives these answers first, and then the file. The status 0 breaks off in the middle."""
    waiting = list(statuses)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status = waiting.pop(0) if waiting else 200
            (agents if agents is not None else []).append(self.headers["User-Agent"])
            self.send_response(status or 200)
            self.send_header("Content-Length", len(CONTENT))
            if status == 429:
                self.send_header("Retry-After", "7")
            self.end_headers()
            self.wfile.write(CONTENT if status else CONTENT[:3])

    return Handler


def test_a_download_names_itself_and_waits_for_a_busy_server(pauses):
    agents = []
    with loopback(answering(503, 429, 503, agents=agents)) as server:
        assert SourceFinder().get(Source("t.csv", PIN, (server,))).path.read_bytes() == CONTENT
    assert (agents, pauses) == ([f"nullrow/{__version__}"] * 4, [1, 7, 9])
    assert SourceFinder().get(Source("t.csv", PIN, (server,))).official  # The server is gone, and the cache serves.


@pytest.mark.parametrize("statuses", [[503] * 4, [403], [0]])
def test_the_mirror_is_tried(statuses):
    with loopback(answering(*statuses)) as first, loopback(answering()) as mirror:
        assert SourceFinder().get(Source("t.csv", PIN, (first, mirror))).path.read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("statuses", "cause"), [([503] * 4, "HTTP 503 each time"), ([404], "HTTP 404"), ([0], "broke before the end")]
)
def test_a_failure_names_its_cause_and_advice_that_works(write, tmp_path, statuses, cause):
    with loopback(answering(*statuses)) as server, pytest.raises(InputError) as raised:
        SourceFinder().get(source := Source("set/t.csv", PIN, (f"{server}/content",)))
    assert cause in str(raised.value)
    assert f"Fetch t.csv by hand from {server}/content, save it as DIR/set/t.csv" in str(raised.value)
    write("DIR/set/t.csv", CONTENT)
    assert SourceFinder([tmp_path / "DIR"]).get(source).official


@contextmanager
def untrusted(folder):
    """A server with a certificate that it signed itself."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=127.0.0.1")
    years = (datetime.datetime(year, 1, 1) for year in (2020, 2100))
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, *years).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "server.pem").write_bytes(secret + certificate.public_bytes(pem))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem")
    with ThreadingHTTPServer(("127.0.0.1", 0), answering()) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_certificate_error_is_named(hub, tmp_path, monkeypatch):
    with untrusted(tmp_path) as server:
        with pytest.raises(InputError, match=r"certificate could not be verified.*REQUESTS_CA_BUNDLE"):
            SourceFinder().get(Source("t.csv", PIN, (server,)))
        monkeypatch.setattr(constants, "ENDPOINT", server)
        with pytest.raises(InputError, match=r"certificate could not be verified.*hf download lab/model"):
            snapshot("lab/model", "model", list)


@pytest.fixture
def model(hub):
    hub.repos["model", "lab/model"] = Repo({"config.json": b"{}", "model.safetensors": b"weights"})
    return hub.repos["model", "lab/model"]


def test_the_hub_is_told_our_name_and_waited_for(hub, model, pauses):
    hub.failures = {"/api/": [429, 503]}
    assert (snapshot("lab/model", "model", list)[0] / "model.safetensors").read_bytes() == b"weights"
    assert pauses == [1, 3] and hub.agents and all(f"nullrow/{__version__}" in each for each in hub.agents)


def test_without_the_hub_the_cache_serves_and_the_cause_is_named(hub, model, capsys, monkeypatch):
    online = snapshot("lab/model", "model", list)
    hub.failures = {"/api/": [503] * 4}
    assert snapshot("lab/model", "model", list) == online and "HTTP 503 each time" in capsys.readouterr().err
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert snapshot("lab/model", "model", list) == online and "HF_HUB_OFFLINE is set" in capsys.readouterr().err


def test_a_broken_download_is_never_taken_for_a_cached_copy(hub, model, monkeypatch):
    snapshot("lab/model", "model", lambda files: ["config.json"])
    hub.failures = {"model.safetensors": [400] * 9}
    with pytest.raises(InputError, match=r"download of the model lab/model failed.*HTTP 400.*by hand"):
        snapshot("lab/model", "model", list)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="not in the cache, or only in part"):
        snapshot("lab/model", "model", list)
