"""A stand-in for the Hub on loopback, which the real client libraries can read from and commit to."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote

from tests.helpers import loopback

TOKEN = "hf_stand_in"


@dataclass
class Repo:
    files: dict = field(default_factory=dict)
    card: dict = field(default_factory=dict)
    commits: int = 0

    def with_card(self):
        self.files["README.md"] = f"---\n{json.dumps(self.card)}\n---\n".encode()
        return self

    @property
    def sha(self):
        return hashlib.sha1(
            repr(sorted((name, blob_id(each)) for name, each in self.files.items())).encode()
        ).hexdigest()


def blob_id(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


@dataclass
class Hub:
    url: str = ""
    repos: dict = field(default_factory=dict)
    requests: list = field(default_factory=list)
    """Each one's method, path and authorisation."""
    agents: set = field(default_factory=set)
    failures: dict = field(default_factory=dict)
    """For a piece of a path, the statuses that the next requests for it get."""
    failing_commits: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)

    def add_folder(self, kind, name, folder, **card):
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        self.repos[kind, name] = Repo(files, card)
        return self.repos[kind, name]


def handler(hub):
    class Handler(BaseHTTPRequestHandler):
        def answer(self, content, status=200, **headers):
            body = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(status)
            for key, text in {"Content-Length": len(body), **headers}.items():
                self.send_header(key.replace("_", "-"), str(text))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        def route(self):
            path, body = (
                unquote(self.path.partition("?")[0]),
                self.rfile.read(int(self.headers.get("Content-Length", 0))),
            )
            hub.requests.append((self.command, path, self.headers.get("Authorization")))
            hub.agents.add(self.headers.get("User-Agent"))
            for piece, statuses in hub.failures.items():
                if piece in path and statuses:
                    return self.answer({"error": "Not now"}, statuses.pop(0))
            writes = path == "/api/repos/create" or "/commit/" in path
            if writes and self.headers.get("Authorization") != f"Bearer {TOKEN}":
                return self.answer({"error": "Invalid credentials"}, 401)
            if path == "/api/validate-yaml":
                return self.answer({})
            if path == "/api/repos/create":
                asked = json.loads(body)
                name, kind = f"{asked['organization']}/{asked['name']}", asked.get("type") or "model"
                hub.repos.setdefault((kind, name), Repo({".gitattributes": b""}))
                return self.answer({"url": f"{hub.url}/{kind}s/{name}"})
            found = re.fullmatch(r"(?:/api)?(?:/(model|dataset|space)s)?/([^/]+/[^/]+)(?:/([\w-]+)/[^/]+/?(.*))?", path)
            if not found or (repo := hub.repos.get((found[1] or "model", found[2]))) is None:
                return self.answer({"error": "Repository not found"}, 404, X_Error_Code="RepoNotFound")
            with hub.lock:
                return getattr(self, (found[3] or "revision").replace("-", "_"))(repo, found[2], found[4], body)

        do_GET = do_HEAD = do_POST = route

        def revision(self, repo, name, *_):
            siblings = [{"rfilename": file, "size": len(each)} for file, each in repo.files.items()]
            self.answer({"id": name, "sha": repo.sha, "siblings": siblings, "cardData": repo.card})

        def listing(self, repo):
            folders = {
                "/".join(name.split("/")[:depth]) for name in repo.files for depth in range(1, name.count("/") + 1)
            }
            files = [
                {"type": "file", "path": name, "size": len(each), "oid": blob_id(each)}
                for name, each in repo.files.items()
            ]
            return files + [{"type": "directory", "path": name, "size": 0, "oid": "0"} for name in folders]

        def tree(self, repo, _, folder, __):
            inside = [each for each in self.listing(repo) if each["path"].startswith(f"{folder}/" if folder else "")]
            if folder and not inside:
                return self.answer({}, 404, X_Error_Code="EntryNotFound")
            deep = "recursive=true" in self.path.lower()
            return self.answer([each for each in inside if deep or each["path"].rpartition("/")[0] == folder])

        def paths_info(self, repo, _, __, body):
            asked = unquote(body.decode())
            self.answer([each for each in self.listing(repo) if re.search(rf"={re.escape(each['path'])}(&|$)", asked)])

        def resolve(self, repo, _, file, __):
            if file not in repo.files:
                return self.answer({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=repo.sha)
            content, span = repo.files[file], re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
            part = content[int(span[1]) : int(span[2] or len(content)) + 1] if span else content
            return self.answer(part, 206 if span else 200, ETag=f'"{blob_id(content)}"', X_Repo_Commit=repo.sha)

        def preupload(self, _, __, ___, body):
            files = json.loads(body)["files"]
            self.answer(
                {"files": [{"path": each["path"], "uploadMode": "regular", "shouldIgnore": False} for each in files]}
            )

        def commit(self, repo, name, _, body):
            if hub.failing_commits:
                hub.failing_commits -= 1
                return self.answer({"error": "A commit has happened since"}, 412)
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    repo.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
                elif line["key"] == "deletedFile":
                    del repo.files[line["value"]["path"]]
            repo.commits += 1
            return self.answer({"commitUrl": f"{hub.url}/{name}/commit/{repo.sha}", "commitOid": repo.sha})

    return Handler


@contextmanager
def standing_in(monkeypatch, folder):
    """The libraries read their endpoint on import, so it is set in them, and in the environment for children."""
    import datasets
    import evaluate
    from huggingface_hub import HfFileSystem, constants

    hub = Hub()
    with loopback(handler(hub)) as hub.url:
        for name, text in {"HF_ENDPOINT": hub.url, "HF_TOKEN": TOKEN, "HF_HUB_CACHE": folder / "hub"}.items():
            monkeypatch.setenv(name, str(text))
        for module, name, text in (
            (constants, "ENDPOINT", hub.url),
            (constants, "HUGGINGFACE_CO_URL_TEMPLATE", hub.url + "/{repo_id}/resolve/{revision}/{filename}"),
            (constants, "HF_HUB_CACHE", str(folder / "hub")),
            (datasets.config, "HF_ENDPOINT", hub.url),
            (datasets.config, "HF_DATASETS_CACHE", folder / "datasets"),
            (datasets.config, "USE_PARQUET_EXPORT", False),
            (datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False),
            (evaluate.config, "HF_UPDATE_DOWNLOAD_COUNTS", False),
            (evaluate.config, "HUB_EVALUATE_URL", hub.url + "/spaces/{path}/resolve/{revision}/{name}"),
        ):
            monkeypatch.setattr(module, name, text)
        HfFileSystem.clear_instance_cache()
        yield hub
