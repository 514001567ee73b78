"""The Space: its checks of strangers' input, its queue and store, and the page in a browser."""

import json
import multiprocessing
import os
import pickle
import re
import shutil
import socket
import subprocess
import sys
import time
import tomllib
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import nullrow
from nullrow import InputError
from nullrow.api.build import build
from nullrow.hub.space import work, workers
from nullrow.hub.space.queue import SubmissionQueue
from nullrow.hub.space.settings import Limits, SpaceSettings
from nullrow.leaderboards.cache import LeaderboardCache
from nullrow.leaderboards.stores import open_store
from tests.conftest import ROOT
from tests.helpers import ESM, one, scan_table
from tests.hub import Repo

WILD_TYPE = "MKTAYIAKQRQISFVKSHFSRQLEERLGLIEVQ"
BROWSER_FLAGS = (
    "--no-sandbox --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    folder = tmp_path_factory.mktemp("space")
    scan_table(WILD_TYPE).to_csv(folder / "scan.csv")
    build(str(folder / "scan.csv"), out=folder / "scan", label="y", mutant="mutant", wild_type=WILD_TYPE, licence="CC0")
    return str(folder / "scan")


@pytest.fixture
def desk_with(task, tmp_path, hub, checkpoints):
    hub.add_folder("model", "lab/good", Path(checkpoints.masked), license="mit")
    (tmp_path / "store").mkdir()

    def submissions(store=str(tmp_path / "store"), gpu_call=None, needs_sign_in=False, **limits):
        return SubmissionQueue(
            SpaceSettings(store, [task], needs_sign_in=needs_sign_in, limits=Limits(**limits)), gpu_call
        )

    return submissions


@pytest.fixture
def in_this_process(monkeypatch):
    """Spares each job the seconds of a fresh interpreter."""
    monkeypatch.setattr(
        workers, "in_own_process", lambda order, seconds: workers.in_slices(work.step, order, seconds, seconds)
    )


def variant(hub, name, *, config=None, without=(), **files):
    good = hub.repos["model", "lab/good"]
    own = {file: content for file, content in good.files.items() if file not in without} | files
    own["config.json"] = json.dumps(json.loads(own["config.json"]) | (config or {})).encode()
    hub.repos["model", name] = Repo(own, good.card)
    return name


def last(updates):
    return list(updates)[-1]


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_what_strangers_may_not_submit(desk_with, hub, task, tmp_path, checkpoints):
    submissions, sprung = desk_with(model_megabytes=1), tmp_path / "sprung"
    code, trap = f"open({str(sprung)!r}, 'w')".encode(), pickle.dumps(Trap(sprung))
    remote = {"auto_map": {"AutoModelForMaskedLM": "code.Model"}}
    index = json.dumps({"weight_map": {"a": "adapter_model.bin"}}).encode()
    refused = {
        checkpoints.masked: "paths are refused",
        "../lab/good": "paths are refused",
        str(ROOT / "examples/my_model.py"): "paths are refused",
        "viennarna": "not a Hub id",
        "lab/absent": "does not offer",
        variant(hub, "lab/code", config=remote, **{"code.py": code}): "run code from its repo",
        variant(hub, "lab/reader", **{"tokenizer_config.json": json.dumps(remote).encode()}): "run code",
        variant(hub, "lab/pickle", without=["model.safetensors"], **{"pytorch_model.bin": trap}): "pickled weights",
        variant(
            hub, "lab/named", config={"transformers_weights": "adapter_model.bin"}, **{"adapter_model.bin": trap}
        ): "pickle",
        variant(hub, "lab/index", **{"model.safetensors.index.json": index}): "not its safetensors",
        variant(hub, "lab/quantised", config={"quantization_config": {"bits": 4}}): "quantised",
        variant(hub, "lab/kernel", config={"_attn_implementation": "someone/kernel"}): "outside its repo",
        variant(
            hub, "lab/vocabulary", **{"tokenizer_config.json": json.dumps({"vocab_file": str(sprung)}).encode()}
        ): "outside its repo",
        variant(hub, "lab/type", config={"model_type": "clip"}): "of the type 'clip'",
        variant(hub, "lab/heavy", **{"model.safetensors": bytes(2_000_000)}): "2.0 MB, and the limit is 1.0",
        variant(hub, "lab/wide", config={"hidden_size": 50_000}): "million weights",
        variant(hub, "lab/labels", config={"num_labels": 10**9}): "too large",
    }
    for model, words in refused.items():
        with pytest.raises(InputError, match=words):
            last(submissions.submit(model, task, None))
    fetched = {path.rpartition("/")[2] for method, path, _ in hub.requests if method == "GET" and "/resolve/" in path}
    assert fetched and all(name.endswith(".json") for name in fetched) and not sprung.exists()
    assert {token for *_, token in hub.requests} == {None}
    with pytest.raises(InputError, match="no task"):
        last(submissions.submit("lab/good", "mfass", None))


def test_failures_leave_it_serving_and_a_repeat_is_not_run(desk_with, hub, task, checkpoints, monkeypatch):
    submissions = desk_with()
    with pytest.raises(InputError, match="limit of 0 s"):
        last(desk_with(job_seconds=0.2).submit("lab/good", task, None))
    with pytest.raises(InputError, match="Cannot load the weights for lab/broken"):
        last(submissions.submit(variant(hub, "lab/broken", **{"model.safetensors": b"cut"}), task, None))
    with monkeypatch.context() as patched, pytest.raises(InputError, match="process died"):
        patched.setattr(workers, "_BOOT", "import os; assert 'HF_TOKEN' not in os.environ; os.abort()")
        last(submissions.submit("lab/good", task, None))
    done = last(submissions.submit("lab/good", task, None))
    assert done.report["receipt"]["models"][0]["revision"] == hub.repos["model", "lab/good"].sha
    assert done.report.to_frame().value.equals(nullrow.run(task, checkpoints.masked).to_frame().value)
    monkeypatch.setattr(workers, "in_own_process", None)
    again = last(desk_with().submit("lab/good", task, None))
    assert "not run again" in again.status and again.report["rows"] == done.report["rows"]


def test_ten_at_once_lose_no_result_in_a_repo(desk_with, hub, task, in_this_process):
    hub.repos["dataset", "lab/results"], hub.failing_commits = Repo({"README.md": b""}), 1
    submissions, models = (
        desk_with("lab/results"),
        [variant(hub, f"lab/m{at}", config={"note": at}) for at in range(10)],
    )
    with ThreadPoolExecutor(12) as pool:
        ends = list(pool.map(lambda model: last(submissions.submit(model, task, "ann")), models + models[:2]))
    assert all(each.report for each in ends) and hub.repos["dataset", "lab/results"].commits == 10
    [board] = LeaderboardCache([open_store("lab/results")]).tables()
    rows = [row for row in board["rows"] if row["role"] == "model"]
    assert sorted(row["scorer"] for row in rows) == models and {
        (row["licence"], row["submitted_by"]) for row in rows
    } == {("mit", "ann")}


def test_sign_in_rate_and_queue(desk_with, hub, task, in_this_process):
    with pytest.raises(InputError, match="Sign in"):
        last(desk_with(needs_sign_in=True).submit("lab/good", task, None))
    submissions, other = desk_with(jobs_an_hour=1), variant(hub, "lab/other", config={"note": 1})
    last(submissions.submit("lab/good", task, "ann"))
    with pytest.raises(InputError, match=r"limit of 1 job an hour. Try again in 60 minutes"):
        last(submissions.submit(other, task, "ann"))
    busy = desk_with(gpu_call=work.step, queue_length=1)
    running = busy.submit(other, task, "bo")
    next(running), next(running)
    with pytest.raises(InputError, match="queue is full"):
        last(busy.submit(variant(hub, "lab/third", config={"note": 2}), task, "bo"))
    running.close()
    assert last(busy.submit("lab/third", task, "bo")).report


def test_zero_gpu_works_in_forked_slices_that_resume(desk_with, task, fresh_cache, monkeypatch, checkpoints):
    from nullrow.models import runner

    monkeypatch.setitem(runner._TOKENS_PER_BATCH, "cpu", 12 * 35)
    outcomes = []

    def forked(order):
        with multiprocessing.get_context("fork").Pool(1) as pool:
            outcomes.append(pool.apply_async(work.step, [order]).get(120))
        return outcomes[-1]

    done = last(desk_with(gpu_call=forked, slice_seconds=0).submit("lab/good", task, None))
    shares = [each["share"] for each in outcomes[:-1]]
    assert (
        len(shares) == 3
        and shares == sorted(set(shares))
        and done.report["receipt"]["models"][0]["forward_passes"] == 0
    )
    direct = nullrow.run(task, checkpoints.masked).to_frame("items")[f"score:{checkpoints.masked}"]
    assert done.report.to_frame("items")["score:lab/good"].to_numpy() == pytest.approx(direct, abs=1e-4)


def test_an_upload_is_kept_only_on_request(desk_with, task, write, tmp_path, fresh_cache):
    submissions, table = desk_with(upload_megabytes=0.01), scan_table(WILD_TYPE)
    path, about = (
        write("mine.csv", table.assign(score=table.y)),
        {"name": "lab/good", "setting": "supervised", "licence": ""},
    )
    assert (
        last(submissions.upload(path, task, None, keep=False, **about)).report["verdicts"][0]["verdict"]
        == "above_controls"
    )
    assert [each for place in (tmp_path / "store", fresh_cache) for each in place.rglob("*") if each.is_file()] == []
    last(submissions.upload(path, task, None, keep=True, **about))
    row = one(LeaderboardCache([submissions.store]).tables()[0]["rows"], role="model")
    assert (row["scorer"], row["setting"]) == ("upload: lab/good", "given scores, supervised")
    with pytest.raises(InputError, match=r"^Your file has no column 'score'"):
        last(submissions.upload(write("bad.csv", "item_id,x\nM1A,1\n"), task, None, keep=False, **about))
    with pytest.raises(InputError, match="the limit is"):
        last(submissions.upload(write("large.csv", "x" * 20_000), task, None, keep=False, **about))


@contextmanager
def serving(*command, cwd=None, **environment):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    settings = {
        "GRADIO_SERVER_PORT": port,
        "GRADIO_SERVER_NAME": "127.0.0.1",
        "GRADIO_ANALYTICS_ENABLED": "False",
        **environment,
    }
    url, environment = f"http://127.0.0.1:{port}", os.environ | {name: str(each) for name, each in settings.items()}
    with subprocess.Popen([sys.executable, *map(str, command)], cwd=cwd, env=environment) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), urllib.request.urlopen(f"{url}/config", timeout=60):
                    break
                time.sleep(0.3)
            assert server.poll() is None
            yield url
        finally:
            server.kill()


@contextmanager
def browser_on(url):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=BROWSER_FLAGS.split())
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.route("**/*", lambda route: route.continue_() if route.request.url.startswith(url) else route.abort())
        page.set_default_timeout(90_000)
        page.goto(url)
        yield page


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_a_model_submitted_in_the_browser_is_on_the_leaderboard_after_a_restart(tmp_path, write):
    from gradio_client import Client, handle_file
    from gradio_client.exceptions import AppError

    def leaderboard(page):
        page.get_by_role("tab", name="Leaderboards").click()
        return page.locator("#leaderboards tr", has_text=ESM).first.inner_text()

    start, hostile = ["-m", "nullrow", "space"], "<img src=x onerror=alert(1)>"
    with serving(*start, NULLROW_RESULTS=tmp_path / "store") as url, browser_on(url) as page:
        page.get_by_label("Model id").fill(hostile)
        page.get_by_role("button", name="Submit", exact=True).click()
        assert hostile in page.get_by_test_id("toast-text").inner_text()
        page.get_by_label("Model id").fill(ESM)
        page.get_by_role("button", name="Submit", exact=True).click()
        report = page.frame_locator("#model-report iframe").locator("body").inner_text()
        assert "not_separated" in report and "0.103 [-0.060, 0.243]" in report
        before = leaderboard(page)
        assert all(text in before for text in ("0.097", "14,483 of 16,066", "zero-shot"))

    with serving(*start, NULLROW_RESULTS=tmp_path / "store") as url, browser_on(url) as page:
        assert leaderboard(page) == before
        client = Client(url, verbose=False, analytics_enabled=False)
        status, _, numbers = client.predict(ESM, "amyloid", api_name="/submit")
        assert "not run again" in status and numbers["verdicts"][0]["verdict"] == "not_separated"
        assert numbers["verdicts"][0]["summary"] in report and numbers["placebos"][0]["draws"] == 399
        with pytest.raises(AppError, match="paths are refused"):
            client.predict(str(tmp_path), "amyloid", api_name="/submit")
        scores = write(
            "scores.csv", "item_id,score\n" + "".join(f"D1{new},{at}\n" for at, new in enumerate("ACEFGHIK"))
        )
        client.predict(handle_file(scores), "amyloid", True, hostile, "zero-shot", hostile, api_name="/upload")
        page.reload()
        leaderboard(page)
        assert (
            page.locator("#leaderboards").inner_text().count(hostile) >= 2
            and not page.locator("#leaderboards img").count()
        )
        page.get_by_label("First model").fill(ESM)
        page.get_by_label("Second model").fill(f"upload: {hostile}")
        page.get_by_label("Second model").blur()
        page.get_by_role("button", name="Compare").click()
        assert "Difference" in page.locator("#comparison table").inner_text()


def test_the_uploaded_folder_runs_its_own_package_and_needs_a_sign_in(hub, cli, write, tmp_path):
    from gradio_client import Client
    from gradio_client.exceptions import AppError

    assert [
        [each["outcome"] for each in cli("publish", "space", "--namespace", "lab", "--json").json] for _ in range(2)
    ] == [["created"] * 2, ["unchanged"] * 2]
    files = hub.repos["space", "lab/nullrow"].files
    for name, content in files.items():
        write(f"space/{name}", content)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = [
        *project["dependencies"],
        *project["optional-dependencies"]["models"],
        *project["optional-dependencies"]["space"][1:],
    ]
    pins = [line.replace("[oauth]", "") for line in files["requirements.txt"].decode().splitlines()[1:]]
    assert set(pins) <= set((ROOT / "requirements.txt").read_text().splitlines())
    assert {re.match(r"[\w-]+", each)[0].lower() for each in needed} == {
        each.partition("=")[0].lower() for each in pins
    }

    with (tmp_path / "space/nullrow/hub/space/queue.py").open("a") as stream:
        stream.write(f"\nPath({str(tmp_path / 'used')!r}).touch()\n")
    oauth = {
        "OAUTH_CLIENT_ID": "id",
        "OAUTH_CLIENT_SECRET": "secret",
        "OAUTH_SCOPES": "openid",
        "OPENID_PROVIDER_URL": hub.url,
    }
    with serving("app.py", cwd=tmp_path / "space", SYSTEM="spaces", SPACE_ID="lab/nullrow", **oauth) as url:
        anonymous = Client(url, verbose=False, analytics_enabled=False)
        with pytest.raises(AppError, match="Sign in"):
            anonymous.predict("lab/absent", "amyloid", api_name="/submit")
        assert "No results yet" in anonymous.predict(api_name="/leaderboard")[0]
        signed_in = Client(
            url,
            verbose=False,
            analytics_enabled=False,
            httpx_kwargs={"cookies": {"session": session_of("ann", "secret")}},
        )
        with pytest.raises(AppError, match="does not offer lab/absent"):
            signed_in.predict("lab/absent", "amyloid", api_name="/submit")
    assert (tmp_path / "used").exists()


def session_of(user, secret):
    """The cookie that Gradio sets after a sign-in, under the secret that this test gave its server."""
    import base64
    import hashlib

    from itsdangerous import TimestampSigner

    content = {"oauth_info": {"expires_at": time.time() + 600, "userinfo": {"preferred_username": user}}}
    signer = TimestampSigner(hashlib.sha256(f"{secret}-v4".encode()).hexdigest())
    return signer.sign(base64.b64encode(json.dumps(content).encode())).decode()
