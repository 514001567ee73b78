"""The page of nullrow's Space. `nullrow.service` does the work. Every text from a visitor is escaped."""

import html
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, get_args

ON_ZERO_GPU = os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")
if ON_ZERO_GPU:
    import spaces  # It must come before torch.

import gradio as gr

from nullrow import InputError, Report
from nullrow.hub.space import work
from nullrow.hub.space.queue import SubmissionQueue, Update
from nullrow.hub.space.settings import SpaceSettings
from nullrow.leaderboards import exports
from nullrow.leaderboards.cache import LeaderboardCache
from nullrow.leaderboards.results import Setting

INTRODUCTION = "# nullrow\nProtein, RNA and DNA models, never without their controls, coverage and a paired interval."
SUMMARY = (
    "task",
    "headline",
    "verdicts",
    "rows",
    "coverage",
    "differences",
    "placebos",
    "shortcuts",
    "findings",
    "known_misses",
)
SETTING_UP_SECONDS = 60
"""What a ZeroGPU call needs beside its slice: loading the weights, and in the last call the statistics."""
Shown = tuple[str, str, dict[str, Any] | None]


def framed(report: Report) -> str:
    page = html.escape(report.to_html())
    style = "width:100%;height:75vh;border:0;background:#fff"
    return f'<iframe title="Report" sandbox srcdoc="{page}" style="{style}"></iframe>'


def refusal(error: InputError) -> Exception:
    return gr.Error(html.escape(str(error), quote=False), title="Refused", print_exception=False)


def shown(updates: Iterator[Update]) -> Iterator[Shown]:
    try:
        for update in updates:
            if update.report is None:
                yield update.status, "", None
            else:
                yield update.status, framed(update.report), {key: update.report.get(key) for key in SUMMARY}
    except InputError as error:
        yield f"Refused: {error}", "", None
        raise refusal(error) from None


def outputs(name: str) -> list[Any]:
    status = gr.Textbox(label="Status", interactive=False, elem_id=f"{name}-status")
    return [status, gr.HTML(label="Page", elem_id=f"{name}-report"), gr.JSON(label="Numbers", visible=False)]


def user_of(request: gr.Request) -> str | None:
    """From the signed session. The sign-in button alone stops nobody: API calls reach the handler without it."""
    scope = getattr(getattr(request, "request", None), "scope", {})
    return scope.get("session", {}).get("oauth_info", {}).get("userinfo", {}).get("preferred_username")


def model_tab(submissions: SubmissionQueue) -> Any:
    def submit(model: str, task: str, request: gr.Request) -> Iterator[Shown]:
        """Score a public model of the Hub on a task. Returns the status, the report as HTML, and its numbers."""
        yield from shown(submissions.submit(model, task, user_of(request)))

    limits, tasks = submissions.limits, list(submissions.settings.tasks)
    with gr.Row(equal_height=True):
        model = gr.Textbox(label="Model id", placeholder="facebook/esm2_t6_8M_UR50D", max_length=200, scale=3)
        task = gr.Dropdown(tasks, value=tasks[0], label="Task", scale=2)
        button = gr.Button("Submit", variant="primary")
    gr.Markdown(
        f"A public checkpoint with safetensors weights and no code of its own, of up to {limits.model_megabytes:,.0f} "
        f"MB and {limits.job_seconds / 60:,.0f} minutes. Its result goes on the "
        f"leaderboard{', under your user name' * submissions.settings.needs_sign_in}."
    )
    return gr.on(
        [button.click, model.submit],
        submit,
        [model, task],
        outputs("model"),
        api_name="submit",
        show_progress="hidden",
    )


def upload_tab(submissions: SubmissionQueue) -> Any:
    def upload(
        file: str | None, task: str, keep: bool, name: str, setting: str, licence: str, request: gr.Request
    ) -> Iterator[Shown]:
        """Score a file of predictions. Nothing is kept unless `keep` is set."""

        def updates() -> Iterator[Update]:
            if not file or not Path(file).is_file():
                raise InputError("There is no file. Upload one; it is deleted each time it has been scored.")
            try:
                yield from submissions.upload(
                    Path(file), task, user_of(request), keep=keep, name=name, setting=setting, licence=licence
                )
            finally:
                Path(file).unlink(missing_ok=True)

        yield from shown(updates())

    tasks = [
        task for task in submissions.settings.tasks if task.partition(":")[0] not in ("rna_structure", "motif")
    ] or [""]
    with gr.Row():
        file = gr.File(
            label=f"A table with item_id and score, of up to {submissions.limits.upload_megabytes:,.0f} MB", height=170
        )
        with gr.Column():
            task = gr.Dropdown(tasks, value=tasks[0], label="Task")
            keep = gr.Checkbox(label="Keep the scores, and put them on the leaderboard")
    with gr.Row(equal_height=True):
        name = gr.Textbox("", label="Name", max_length=60)
        setting = gr.Dropdown(list(get_args(Setting)), value="not stated", label="Setting")
        licence = gr.Textbox("", label="The model's licence", max_length=60)
        button = gr.Button("Score the file", variant="primary")
    inputs = [file, task, keep, name, setting, licence]
    done = button.click(upload, inputs, outputs("upload"), api_name="upload", show_progress="hidden")
    return done.then(lambda: None, None, file, api_visibility="private")


def build(settings: SpaceSettings, gpu_call: Callable[..., Any] | None = None) -> gr.Blocks:
    submissions = SubmissionQueue(settings, gpu_call)
    leaderboards = LeaderboardCache([submissions.store])

    def leaderboard() -> tuple[str, list[dict[str, Any]]]:
        """Every leaderboard, as HTML and as numbers."""
        found = leaderboards.tables()
        unread = [f"{len(leaderboards.left_out)} stored results, which cannot be read."] * bool(leaderboards.left_out)
        return exports.as_html(found, unread, whole_page=False), found

    def compare(first: str, second: str) -> tuple[str, list[dict[str, Any]]]:
        """Two models' paired difference, on every task that both have run."""
        try:
            records = leaderboards.compare(first, second)
        except InputError as error:
            raise refusal(error) from None
        return exports.comparison_html(records), records

    def choices() -> list[Any]:
        return [gr.Dropdown(choices=leaderboards.names()) for _ in range(2)]

    # Uploads that were never submitted are deleted too.
    with gr.Blocks(title="nullrow", analytics_enabled=False, fill_width=True, delete_cache=(600, 3600)) as page:
        gr.Markdown(INTRODUCTION)
        if settings.needs_sign_in:
            gr.LoginButton()
        with gr.Tab("Submit a model"):
            model_tab(submissions)
        with gr.Tab("Upload predictions"):
            upload_tab(submissions)
        with gr.Tab("Leaderboards") as tab:
            boards = [
                gr.HTML(label="Page", elem_id="leaderboards", apply_default_css=False),
                gr.JSON(label="Numbers", visible=False),
            ]
            with gr.Row(equal_height=True):
                models = [
                    gr.Dropdown([], label=label, allow_custom_value=True) for label in ("First model", "Second model")
                ]
                button = gr.Button("Compare")
            button.click(
                compare,
                models,
                [
                    gr.HTML(label="Page", elem_id="comparison", apply_default_css=False),
                    gr.JSON(label="Numbers", visible=False),
                ],
                api_name="compare",
                concurrency_limit=2,
            )
        tab.select(leaderboard, None, boards, api_name="leaderboard").then(
            choices, None, models, api_visibility="private"
        )
    # The desk has its own queue, which can say why it refuses.
    return page.queue(default_concurrency_limit=None, max_size=256)


def serve(settings: SpaceSettings) -> None:
    gpu_call = None
    if ON_ZERO_GPU:
        import nullrow.models.transformers_backend  # noqa: F401 - Each call is a fork, which then has torch imported already.

        gpu_call = spaces.GPU(duration=int(settings.limits.slice_seconds) + SETTING_UP_SECONDS)(work.step)
    page = build(settings, gpu_call)
    try:
        page.launch(
            max_file_size=int(2e6 * settings.limits.upload_megabytes),
            max_threads=int(4 * settings.limits.queue_length) + 16,
            ssr_mode=False,
            footer_links=["api"],
        )
    except OSError as error:
        raise InputError(f"The Space cannot listen: {error}") from error


if __name__ == "__main__":
    published = json.loads(Path(__file__).with_name("settings.json").read_text("utf-8"))
    deployed = "SPACE_ID" in os.environ
    if deployed and not os.environ.get("HF_TOKEN"):
        raise SystemExit(
            f"Results would be lost. Add the secret HF_TOKEN: a token that may write to {published['store']}."
        )
    serve(
        SpaceSettings(os.environ.get("NULLROW_RESULTS", published["store"]), published["tasks"], needs_sign_in=deployed)
    )
