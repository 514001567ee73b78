"""Takes submissions: refuses, finds or queues each, and stores what comes of it."""

import hashlib
import re
import shutil
import tempfile
import threading
import time
import traceback
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import get_args

from nullrow.core.study import Record
from nullrow.errors import InputError, first_line, printable, suggest
from nullrow.hub.space import vetting, workers
from nullrow.hub.space.settings import SpaceSettings, require_open
from nullrow.io.hub import NOT_STATED
from nullrow.io.reading import file_sha256, without_compression
from nullrow.leaderboards.results import ResultMetadata, Setting, StoredResult
from nullrow.leaderboards.stores import HubStore, open_store
from nullrow.paths import cache_folder
from nullrow.progress import note
from nullrow.report.report import Report
from nullrow.tasks.opening import open_task

_POLL_SECONDS, _HOUR = 0.3, 3600
_REQUESTS_A_JOB = 10
"""Requests that start no job are cheaper, but they too ask the Hub."""
_LONGEST_TEXT = 60


@dataclass(frozen=True)
class Update:
    status: str
    report: Report | None = None
    """In the last one."""


Work = Callable[[Path], Generator[str, None, Update]]
"""Takes a scratch folder, and yields its progress."""


@dataclass
class _Submission:
    status: str = ""
    outcome: Update | InputError | None = None
    ended: threading.Event = field(default_factory=threading.Event)


class SubmissionQueue:
    def __init__(self, settings: SpaceSettings, gpu_call: Callable[[Record], Record] | None = None) -> None:
        """`gpu_call` is `work.step` as ZeroGPU wraps it."""
        self.settings, self.limits, self._gpu_call = settings, settings.limits, gpu_call
        self.store = open_store(settings.store)
        if isinstance(self.store, HubStore):
            require_open(settings.tasks)
        self._lock, self._opening, self._worker = threading.RLock(), threading.Lock(), ThreadPoolExecutor(1)
        self._jobs: dict[str, _Submission] = {}
        self._recent: dict[tuple[str, str], deque[float]] = defaultdict(deque)
        self._tasks: dict[str, str] = {}

    def submit(self, model: str, task: str, user: str | None) -> Iterator[Update]:
        user = self._admit(task, user)
        vetting.check_id(model := str(model or "").strip())
        yield Update("Checking the model")
        candidate = vetting.look_up(model)
        request = _digest(candidate.id, candidate.commit, self._task_identity(task))
        about = ResultMetadata(licences={candidate.id: candidate.licence}, submitted_by=user or None, request=request)

        def work(scratch: Path) -> Generator[str, None, Update]:
            yield "Fetching the model"
            checkpoint = vetting.fetch(candidate, scratch / "model", self.limits.model_megabytes * 1e6)
            order = self._order(task, scratch) | {"checkpoint": asdict(checkpoint) | {"folder": str(checkpoint.folder)}}
            yield "Starting the model"
            if self._gpu_call:
                yield from workers.in_slices(self._gpu_call, order, self.limits.job_seconds, self.limits.slice_seconds)
            else:
                yield from workers.in_own_process(order, self.limits.job_seconds)
            return self._kept(scratch / "report", about)

        yield from self._follow(request, user, work, in_request=self._gpu_call is not None)

    def upload(
        self, file: Path, task: str, user: str | None, *, keep: bool, name: str, setting: str, licence: str
    ) -> Iterator[Update]:
        user = self._admit(task, user)
        if (size := file.stat().st_size / 1e6) > self.limits.upload_megabytes:
            raise InputError(
                f"The file has {size:,.1f} MB, and the limit is {self.limits.upload_megabytes:,.1f}. Compress it, or "
                "use `nullrow score`."
            )
        name, licence = (printable(" ".join(str(text or "").split())) for text in (name, licence))
        if max(len(name), len(licence)) > _LONGEST_TEXT or (keep and not name):
            raise InputError(
                f"A kept result needs a name; it and the licence may have {_LONGEST_TEXT} characters each."
            )
        if setting not in get_args(Setting):
            raise InputError(f"There is no setting {str(setting)[:40]!r}. {suggest(str(setting), get_args(Setting))}")
        # Nobody can pass off a file as a model that was run here.
        name = f"upload: {name or 'scores'}"
        request = _digest(file_sha256(file), name, setting, licence, keep, self._task_identity(task))
        about = ResultMetadata.model_validate(
            {
                "licences": {name: licence or NOT_STATED},
                "setting": setting,
                "submitted_by": user or None,
                "request": request,
            }
        )
        content, suffix = (
            file.read_bytes(),
            "".join(file.suffixes[-2 if without_compression(file.name) != file.name else -1 :]),
        )

        def work(scratch: Path) -> Generator[str, None, Update]:
            copy = scratch / ("upload" + suffix * suffix.replace(".", "").isalnum())
            copy.write_bytes(content)
            yield "Scoring the file"
            order = self._order(task, scratch) | {"name": name, "file": str(copy)}
            yield from workers.in_own_process(order, self.limits.job_seconds)
            if keep:
                return self._kept(scratch / "report", about)
            return Update("Done. Nothing was kept.", Report.load(scratch / "report"))

        yield from self._follow(request, user, work, in_request=False)

    def _admit(self, task: str, user: str | None) -> str:
        if self.settings.needs_sign_in and not user:
            raise InputError("Sign in with your Hugging Face account to submit. The leaderboards need no sign-in.")
        if task not in self.settings.tasks:
            raise InputError(f"This Space has no task {str(task)[:80]!r}. {suggest(str(task), self.settings.tasks)}")
        self._count("requests", user or "", _REQUESTS_A_JOB * self.limits.jobs_an_hour)
        return user or ""

    def _count(self, what: str, user: str, most: float) -> None:
        with self._lock:
            times, now = self._recent[what, user], time.monotonic()
            while times and now - times[0] > _HOUR:
                times.popleft()
            if len(times) >= most:
                wait = 1 + (_HOUR - (now - times[0] if times else 0)) // 60
                raise InputError(
                    f"You have reached the limit of {most:.0f} {what} an hour. Try again in {wait:.0f} minutes."
                )
            times.append(now)

    def _task_identity(self, task: str) -> str:
        with self._opening:
            if task not in self._tasks:
                spec = open_task(task, self.settings.sources).spec
                sources = {name: [each.sha256 for each in config.sources] for name, config in spec.configs.items()}
                self._tasks[task] = _digest(spec.name, spec.version, sources)
            return self._tasks[task]

    def _order(self, task: str, scratch: Path) -> Record:
        return {"task": task, "sources": list(map(str, self.settings.sources)), "out": str(scratch / "report")}

    def _kept(self, folder: Path, about: ResultMetadata) -> Update:
        entry = replace(StoredResult.read(folder), about=about)
        try:
            self.store.add(entry)
        except InputError as error:
            note(str(error))
            return Update("Done, but the result could not be stored. Submit it again later.", Report.load(folder))
        return Update("Done. It is on the leaderboard.", Report.load(folder))

    def _follow(self, request: str, user: str, work: Work, *, in_request: bool) -> Iterator[Update]:
        with self._lock:
            stored = next((each for each in self.store.entries() if each.about.request == request), None)
            job, is_new = self._jobs.get(request), not stored and request not in self._jobs
            if is_new:
                if len(self._jobs) >= self.limits.queue_length:
                    raise InputError(f"The queue is full, with {len(self._jobs)} jobs. Try again in some minutes.")
                self._count("jobs", user, self.limits.jobs_an_hour)
                job = self._jobs[request] = _Submission()
                if not in_request:
                    # It goes on if its sender leaves.
                    self._worker.submit(deque, self._carry_out(request, job, work), 0)
        if stored or job is None:
            assert stored
            yield Update("This was submitted before, and was not run again.", Report.load(stored.folder))
            return
        if is_new and in_request:
            yield from map(Update, self._carry_out(request, job, work))
        shown = None
        while not job.ended.is_set():
            with self._lock:
                ahead = [*self._jobs, request].index(request)
            if shown != (shown := job.status or f"Waiting, with {ahead} ahead in the queue"):
                yield Update(shown)
            job.ended.wait(_POLL_SECONDS)
        if not isinstance(job.outcome, Update):
            raise job.outcome or InputError("Its first sender left before it was done. Submit it again to go on.")
        yield job.outcome

    def _carry_out(self, request: str, job: _Submission, work: Work) -> Iterator[str]:
        scratch = None
        try:
            scratch = tempfile.mkdtemp(dir=cache_folder("jobs"))
            steps = work(Path(scratch))
            while True:
                job.status = next(steps)
                yield job.status
        except StopIteration as finished:
            job.outcome = finished.value
        except InputError as error:
            job.outcome = InputError(_for_visitor(str(error), f"{scratch}/"))
        except Exception as error:  # noqa: BLE001 - The Space must go on serving.
            traceback.print_exc()
            job.outcome = InputError(f"The job failed with {type(error).__name__}: {first_line(error)}.")
        finally:
            if scratch:
                shutil.rmtree(scratch, ignore_errors=True)
            with self._lock:
                del self._jobs[request]
            job.ended.set()


def _for_visitor(message: str, scratch: str) -> str:
    """The message was written for the command line."""
    message = re.sub(r"\bupload(\.\w+)+", "Your file", message.replace(scratch, ""))
    return message + " Flags are for `nullrow` on your own machine; here, change the input." * (" --" in message)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
