"""This module takes the models and files that visitors submit to the Space, nullrow's web page on Hugging Face.

A submission is refused, answered with a stored result, or queued as a job. A job's result goes to the leaderboards.
"""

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
from nullrow.errors import InputError, counted, first_line, printable, suggest
from nullrow.hub.space import vetting, workers
from nullrow.hub.space.settings import SpaceSettings, require_redistributable
from nullrow.io.hub import NOT_STATED
from nullrow.io.reading import file_sha256, without_compression
from nullrow.leaderboards.results import ResultMetadata, Setting, StoredResult
from nullrow.leaderboards.stores import HubStore, open_store
from nullrow.paths import cache_folder
from nullrow.progress import note
from nullrow.report.report import Report
from nullrow.tasks.opening import open_task

_POLL_SECONDS = 0.3
_SECONDS_PER_HOUR = 3600
_REQUESTS_PER_JOB = 10
"""A user may send this many requests for each allowed job. One that starts no job is cheap, but still asks the Hub."""
_LONGEST_TEXT = 60


@dataclass(frozen=True)
class Update:
    """An update tells the visitor how far a submission has come."""

    status: str
    report: Report | None = None
    """Only the last update has the report."""


Work = Callable[[Path], Generator[str, None, Update]]
"""The work of a job takes a scratch folder, yields its progress as text, and returns the last update."""


@dataclass
class _Job:
    """This is the state of a waiting or running job, which all who submitted the same thing follow together."""

    status: str = ""
    outcome: Update | InputError | None = None
    ended: threading.Event = field(default_factory=threading.Event)


class SubmissionQueue:
    """The queue checks submissions, holds each user to the Space's limits, runs the jobs and stores their results."""

    def __init__(self, settings: SpaceSettings, gpu_call: Callable[[Record], Record] | None = None) -> None:
        """Open the store of results. On ZeroGPU, the Hub's shared GPUs, `gpu_call` is `work.step` wrapped for one."""
        self.settings = settings
        self.limits = settings.limits
        self.store = open_store(settings.store)
        if isinstance(self.store, HubStore):
            require_redistributable(settings.tasks)
        self._gpu_call = gpu_call
        self._lock = threading.RLock()
        self._task_lock = threading.Lock()
        self._background = ThreadPoolExecutor(1)
        self._jobs: dict[str, _Job] = {}
        self._recent_times: dict[tuple[str, str], deque[float]] = defaultdict(deque)
        self._task_digests: dict[str, str] = {}

    def submit(self, model: str, task: str, user: str | None) -> Iterator[Update]:
        """Score a public model of the Hub on a task, store the result, and yield updates on the way.

        It raises `InputError` if the model is refused or the job fails.
        """
        user = self._admit(task, user)
        model = str(model or "").strip()
        vetting.check_id(model)
        yield Update("Checking the model")
        candidate = vetting.look_up(model)
        request_id = _digest(candidate.id, candidate.commit, self._task_digest(task))
        metadata = ResultMetadata(
            licences={candidate.id: candidate.licence}, submitted_by=user or None, request=request_id
        )

        def work(scratch: Path) -> Generator[str, None, Update]:
            yield "Fetching the model"
            checkpoint = vetting.fetch(candidate, scratch / "model", most_bytes=self.limits.model_megabytes * 1e6)
            order = self._new_order(task, scratch)
            order["checkpoint"] = asdict(checkpoint) | {"folder": str(checkpoint.folder)}
            yield "Starting the model"
            if self._gpu_call:
                yield from workers.in_slices(
                    self._gpu_call, order, seconds=self.limits.job_seconds, slice_seconds=self.limits.slice_seconds
                )
            else:
                yield from workers.in_own_process(order, self.limits.job_seconds)
            return self._store_result(scratch / "report", metadata)

        yield from self._answer(request_id, user, work, in_background=self._gpu_call is None)

    def upload(
        self, file: Path, task: str, user: str | None, *, keep: bool, name: str, setting: str, licence: str
    ) -> Iterator[Update]:
        """Score an uploaded file of predictions on a task, and yield updates on the way.

        The result is stored only if `keep` is set. It raises `InputError` if the file is refused or the job fails.
        """
        user = self._admit(task, user)
        name = _clean_text(name)
        licence = _clean_text(licence)
        self._check_upload(file, keep=keep, name=name, setting=setting, licence=licence)
        # With this prefix, nobody can pass off a file as a model that was run here.
        name = f"upload: {name or 'scores'}"
        request_id = _digest(file_sha256(file), name, setting, licence, keep, self._task_digest(task))
        metadata = ResultMetadata.model_validate(
            {
                "licences": {name: licence or NOT_STATED},
                "setting": setting,
                "submitted_by": user or None,
                "request": request_id,
            }
        )
        content = file.read_bytes()

        def work(scratch: Path) -> Generator[str, None, Update]:
            copy = scratch / f"upload{_safe_suffix(file)}"
            copy.write_bytes(content)
            yield "Scoring the file"
            order = self._new_order(task, scratch) | {"name": name, "file": str(copy)}
            yield from workers.in_own_process(order, self.limits.job_seconds)
            if keep:
                return self._store_result(scratch / "report", metadata)
            return Update("Done. Nothing was kept.", Report.load(scratch / "report"))

        yield from self._answer(request_id, user, work, in_background=True)

    def _check_upload(self, file: Path, *, keep: bool, name: str, setting: str, licence: str) -> None:
        """Refuse a file that is too large, or a name, setting or licence that a leaderboard cannot show."""
        megabytes = file.stat().st_size / 1e6
        if megabytes > self.limits.upload_megabytes:
            raise InputError(
                f"The file has {megabytes:,.1f} MB, and the limit is {self.limits.upload_megabytes:,.1f} MB. Compress "
                "it, or use `nullrow score` on your own machine."
            )
        if max(len(name), len(licence)) > _LONGEST_TEXT:
            raise InputError(
                f"The name and the licence may have at most {_LONGEST_TEXT} characters each. Shorten them."
            )
        if keep and not name:
            raise InputError("A kept result needs a name. Fill in the name to show on the leaderboard.")
        if setting not in get_args(Setting):
            raise InputError(f"There is no setting {str(setting)[:40]!r}. {suggest(str(setting), get_args(Setting))}")

    def _admit(self, task: str, user: str | None) -> str:
        """Check that this user may submit to this task now, and return the user's name, which is empty if unknown."""
        if self.settings.needs_sign_in and not user:
            raise InputError("Sign in with your Hugging Face account to submit. The leaderboards need no sign-in.")
        if task not in self.settings.tasks:
            raise InputError(f"This Space has no task {str(task)[:80]!r}. {suggest(str(task), self.settings.tasks)}")
        self._count_against_limit("request", user or "", hourly_limit=_REQUESTS_PER_JOB * self.limits.jobs_an_hour)
        return user or ""

    def _count_against_limit(self, action: str, user: str, hourly_limit: float) -> None:
        """Record one more "request" or "job" of a user, or refuse it if the last hour has seen too many."""
        with self._lock:
            times = self._recent_times[action, user]
            now = time.monotonic()
            while times and now - times[0] > _SECONDS_PER_HOUR:
                times.popleft()
            if len(times) >= hourly_limit:
                seconds_since_oldest = now - times[0] if times else 0
                minutes_to_wait = 1 + int((_SECONDS_PER_HOUR - seconds_since_oldest) // 60)
                raise InputError(
                    f"You have reached the limit of {counted(round(hourly_limit), action)} an hour. Try again in "
                    f"{counted(minutes_to_wait, 'minute')}."
                )
            times.append(now)

    def _task_digest(self, task: str) -> str:
        """Return a hash of the task's name, version and source files. Each task is opened for this only once."""
        with self._task_lock:
            if task not in self._task_digests:
                spec = open_task(task, self.settings.sources).spec
                hashes = {name: [source.sha256 for source in config.sources] for name, config in spec.configs.items()}
                self._task_digests[task] = _digest(spec.name, spec.version, hashes)
            return self._task_digests[task]

    def _new_order(self, task: str, scratch: Path) -> Record:
        """Return the part of an order for `work.step` that models and uploads have in common."""
        sources = [str(source) for source in self.settings.sources]
        return {"task": task, "sources": sources, "out": str(scratch / "report")}

    def _store_result(self, folder: Path, metadata: ResultMetadata) -> Update:
        """Add the report in `folder` to the store, and return the last update, which says whether that worked."""
        result = replace(StoredResult.read(folder), about=metadata)
        try:
            self.store.add(result)
        except InputError as error:
            note(str(error))
            return Update("Done, but the result could not be stored. Submit it again later.", Report.load(folder))
        return Update("Done. It is on the leaderboard.", Report.load(folder))

    def _answer(self, request_id: str, user: str, work: Work, *, in_background: bool) -> Iterator[Update]:
        """Yield the stored result of a request, or else the updates of its job, which is started if there is none.

        A job in the background goes on if its sender leaves. Any other job runs inside the sender's own request, as
        ZeroGPU requires.
        """
        with self._lock:
            stored = next((result for result in self.store.entries() if result.about.request == request_id), None)
            is_new = stored is None and request_id not in self._jobs
            if is_new:
                new_job = self._add_job(request_id, user)
                if in_background:
                    self._background.submit(_run_to_end, self._run_job(request_id, new_job, work))
            job = self._jobs.get(request_id)
        if stored is not None:
            yield Update("This was submitted before, and was not run again.", Report.load(stored.folder))
            return
        assert job is not None
        if is_new and not in_background:
            yield from map(Update, self._run_job(request_id, job, work))
        yield from self._watch_job(request_id, job)

    def _add_job(self, request_id: str, user: str) -> _Job:
        """Put a new job at the end of the queue, if the limits allow it. The caller must hold the lock."""
        if len(self._jobs) >= self.limits.queue_length:
            raise InputError(f"The queue is full, with {counted(len(self._jobs), 'job')}. Try again in a few minutes.")
        self._count_against_limit("job", user, hourly_limit=self.limits.jobs_an_hour)
        self._jobs[request_id] = _Job()
        return self._jobs[request_id]

    def _watch_job(self, request_id: str, job: _Job) -> Iterator[Update]:
        """Yield a job's status whenever it changes. When the job has ended, yield its result or raise its error."""
        last_status = None
        while not job.ended.is_set():
            with self._lock:
                # The id is added at the end in case the job has only just left the queue.
                n_ahead = [*self._jobs, request_id].index(request_id)
            status = job.status or f"Waiting, with {counted(n_ahead, 'job')} ahead in the queue"
            if status != last_status:
                last_status = status
                yield Update(status)
            job.ended.wait(_POLL_SECONDS)
        if job.outcome is None:
            raise InputError("The job stopped because the visitor who started it left. Submit it again to go on.")
        if isinstance(job.outcome, InputError):
            raise job.outcome
        yield job.outcome

    def _run_job(self, request_id: str, job: _Job, work: Work) -> Iterator[str]:
        """Do a job's work in a new scratch folder and yield its progress. However it ends, the job leaves the queue."""
        scratch = None
        try:
            scratch = tempfile.mkdtemp(dir=cache_folder("jobs"))
            steps = work(Path(scratch))
            while True:
                job.status = next(steps)
                yield job.status
        except StopIteration as finished:  # This carries the update that the work returned.
            job.outcome = finished.value
        except InputError as error:
            job.outcome = InputError(_reword_for_visitor(str(error), scratch_prefix=f"{scratch}/"))
        except Exception as error:  # noqa: BLE001 - The Space must go on serving.
            traceback.print_exc()
            job.outcome = InputError(f"The job failed with {type(error).__name__}: {first_line(error)}.")
        finally:
            if scratch:
                shutil.rmtree(scratch, ignore_errors=True)
            with self._lock:
                del self._jobs[request_id]
            job.ended.set()


def _run_to_end(steps: Iterator[str]) -> None:
    for _ in steps:
        pass


def _clean_text(text: str | None) -> str:
    """Return a visitor's text on one line, with single spaces, and with control characters escaped."""
    return printable(" ".join(str(text or "").split()))


def _safe_suffix(file: Path) -> str:
    """Return a file's suffix, such as `.csv` or `.csv.gz`, or nothing if it has more than letters, digits and dots."""
    is_compressed = without_compression(file.name) != file.name
    suffix = "".join(file.suffixes[-2:] if is_compressed else file.suffixes[-1:])
    return suffix if suffix.replace(".", "").isalnum() else ""


def _reword_for_visitor(message: str, scratch_prefix: str) -> str:
    """Fit a message that was written for the command line to a visitor, who has no paths and no flags."""
    message = re.sub(r"\bupload(\.\w+)+", "Your file", message.replace(scratch_prefix, ""))
    if " --" in message:
        message += " Flags work only with `nullrow` on your own machine; here, change the input instead."
    return message


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
