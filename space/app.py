"""This is the web page of nullrow's Space, on which visitors submit models and read the leaderboards.

`nullrow.hub.space` does the work. Every text from a visitor is escaped before it is shown as HTML.
"""

import html
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, get_args

# ZeroGPU is the Hub's pool of shared GPUs, which a Space borrows for one short call at a time.
ON_ZERO_GPU = os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")
if ON_ZERO_GPU:
    import spaces  # It must come before torch.

import gradio as gr

from nullrow import InputError, Report
from nullrow.errors import counted
from nullrow.hub.space import work
from nullrow.hub.space.queue import SubmissionQueue, Update
from nullrow.hub.space.settings import SpaceSettings
from nullrow.leaderboards import exports
from nullrow.leaderboards.cache import LeaderboardCache
from nullrow.leaderboards.results import Setting

INTRODUCTION = "# nullrow\nProtein, RNA and DNA models, never without their controls, coverage and a paired interval."
SUMMARY_KEYS = (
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
"""These parts of a report are returned as numbers to callers of the API."""
TASKS_WITHOUT_UPLOADS = ("rna_structure", "motif")
"""These tasks need the model itself, so a table of scores cannot be uploaded for them."""
SETTING_UP_SECONDS = 60
"""A ZeroGPU call gets this much extra time, to load the weights and, in the last call, to compute the statistics."""
Outputs = tuple[str, str, dict[str, Any] | None]
"""A submission's outputs are its status, its report as HTML, and the report's numbers."""


def report_frame(report: Report) -> str:
    """Return the report's page inside a sandboxed frame, in which no script can run."""
    page = html.escape(report.to_html())
    style = "width:100%;height:75vh;border:0;background:#fff"
    return f'<iframe title="Report" sandbox srcdoc="{page}" style="{style}"></iframe>'


def refusal(error: InputError) -> Exception:
    """Return an error that Gradio shows to the visitor as a pop-up."""
    return gr.Error(html.escape(str(error), quote=False), title="Refused", print_exception=False)


def as_outputs(updates: Iterator[Update]) -> Iterator[Outputs]:
    """Yield what the page shows for each update. A refusal is shown both as the status and as a pop-up."""
    try:
        for update in updates:
            if update.report is None:
                yield update.status, "", None
            else:
                numbers = {key: update.report.get(key) for key in SUMMARY_KEYS}
                yield update.status, report_frame(update.report), numbers
    except InputError as error:
        yield f"Refused: {error}", "", None
        raise refusal(error) from None


def add_submission_outputs(name: str) -> list[Any]:
    """Add the components that show a submission's `Outputs`, and return them. `name` starts their HTML ids."""
    status = gr.Textbox(label="Status", interactive=False, elem_id=f"{name}-status")
    return [status, gr.HTML(label="Page", elem_id=f"{name}-report"), gr.JSON(label="Numbers", visible=False)]


def add_table_outputs(html_id: str) -> list[Any]:
    """Add a component for tables as HTML and a hidden one for their numbers, and return both."""
    return [gr.HTML(label="Page", elem_id=html_id, apply_default_css=False), gr.JSON(label="Numbers", visible=False)]


def signed_in_user(request: gr.Request) -> str | None:
    """Return the visitor's user name from the signed session cookie, or None if they have not signed in.

    The sign-in button alone stops nobody, because calls to the API reach the handlers without it.
    """
    scope = getattr(getattr(request, "request", None), "scope", {})
    return scope.get("session", {}).get("oauth_info", {}).get("userinfo", {}).get("preferred_username")


def add_model_form(submissions: SubmissionQueue) -> None:
    """Add the form with which a visitor submits a model of the Hub."""

    def submit(model: str, task: str, request: gr.Request) -> Iterator[Outputs]:
        """Score a public model of the Hub on a task, and return the status, the report as HTML, and its numbers."""
        yield from as_outputs(submissions.submit(model, task, signed_in_user(request)))

    tasks = list(submissions.settings.tasks)
    with gr.Row(equal_height=True):
        model = gr.Textbox(label="Model id", placeholder="facebook/esm2_t6_8M_UR50D", max_length=200, scale=3)
        task = gr.Dropdown(tasks, value=tasks[0], label="Task", scale=2)
        button = gr.Button("Submit", variant="primary")
    limits = submissions.limits
    attribution = ", under your user name" if submissions.settings.needs_sign_in else ""
    gr.Markdown(
        "Submit a public checkpoint with safetensors weights and no code of its own. It may have up to "
        f"{limits.model_megabytes:,.0f} MB, and run for up to {counted(round(limits.job_seconds / 60), 'minute')}. "
        f"Its result goes on the leaderboard{attribution}."
    )
    gr.on(
        triggers=[button.click, model.submit],
        fn=submit,
        inputs=[model, task],
        outputs=add_submission_outputs("model"),
        api_name="submit",
        show_progress="hidden",
    )


def add_upload_form(submissions: SubmissionQueue) -> None:
    """Add the form with which a visitor uploads a file of predictions."""

    def upload(
        file: str | None, task: str, keep: bool, name: str, setting: str, licence: str, request: gr.Request
    ) -> Iterator[Outputs]:
        """Score a file of predictions. Nothing is kept unless `keep` is set."""

        def updates() -> Iterator[Update]:
            if not file or not Path(file).is_file():
                raise InputError("There is no file. Upload one; it is deleted each time it has been scored.")
            try:
                yield from submissions.upload(
                    Path(file), task, signed_in_user(request), keep=keep, name=name, setting=setting, licence=licence
                )
            finally:
                Path(file).unlink(missing_ok=True)

        yield from as_outputs(updates())

    tasks = [task for task in submissions.settings.tasks if task.partition(":")[0] not in TASKS_WITHOUT_UPLOADS]
    if not tasks:
        tasks = [""]  # The dropdown needs a first choice.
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
    scored = button.click(
        upload,
        inputs=[file, task, keep, name, setting, licence],
        outputs=add_submission_outputs("upload"),
        api_name="upload",
        show_progress="hidden",
    )
    # The file has been deleted by now, so its field is emptied too.
    scored.then(lambda: None, inputs=None, outputs=file, api_visibility="private")


def add_leaderboard_tab(leaderboards: LeaderboardCache) -> None:
    """Add the tab that shows the leaderboards and compares two models. It is refreshed whenever it is opened."""

    def leaderboard() -> tuple[str, list[dict[str, Any]]]:
        """Return every leaderboard, as HTML and as numbers."""
        boards = leaderboards.tables()
        left_out = []
        if leaderboards.left_out:
            left_out.append(f"{counted(len(leaderboards.left_out), 'stored result')}, which cannot be read.")
        return exports.as_html(boards, left_out, whole_page=False), boards

    def compare(first: str, second: str) -> tuple[str, list[dict[str, Any]]]:
        """Return two models' paired difference on every task that both have run, as HTML and as numbers."""
        try:
            records = leaderboards.compare(first, second)
        except InputError as error:
            raise refusal(error) from None
        return exports.comparison_html(records), records

    def choices() -> list[Any]:
        """Return both dropdowns, filled with the models that are on the leaderboards now."""
        return [gr.Dropdown(choices=leaderboards.names()) for _ in range(2)]

    with gr.Tab("Leaderboards") as tab:
        board_outputs = add_table_outputs("leaderboards")
        with gr.Row(equal_height=True):
            models = [
                gr.Dropdown([], label=label, allow_custom_value=True) for label in ("First model", "Second model")
            ]
            button = gr.Button("Compare")
        button.click(
            compare, inputs=models, outputs=add_table_outputs("comparison"), api_name="compare", concurrency_limit=2
        )
    opened = tab.select(leaderboard, inputs=None, outputs=board_outputs, api_name="leaderboard")
    opened.then(choices, inputs=None, outputs=models, api_visibility="private")


def build(settings: SpaceSettings, gpu_call: Callable[..., Any] | None = None) -> gr.Blocks:
    """Return the whole page, ready to be launched. On ZeroGPU, `gpu_call` is `work.step` wrapped to get a GPU."""
    submissions = SubmissionQueue(settings, gpu_call)
    leaderboards = LeaderboardCache([submissions.store])
    # `delete_cache` also deletes the uploads that were never submitted.
    with gr.Blocks(title="nullrow", analytics_enabled=False, fill_width=True, delete_cache=(600, 3600)) as page:
        gr.Markdown(INTRODUCTION)
        if settings.needs_sign_in:
            gr.LoginButton()
        with gr.Tab("Submit a model"):
            add_model_form(submissions)
        with gr.Tab("Upload predictions"):
            add_upload_form(submissions)
        add_leaderboard_tab(leaderboards)
    # Gradio lets requests straight through, because `SubmissionQueue` holds them back and can say why it refuses one.
    return page.queue(default_concurrency_limit=None, max_size=256)


def serve(settings: SpaceSettings) -> None:
    """Build the page, and serve it until the process is stopped."""
    gpu_call = None
    if ON_ZERO_GPU:
        # Each call to the GPU is a fork of this process, and so finds torch imported already.
        import nullrow.models.transformers_backend  # noqa: F401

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


def main() -> None:
    """Serve the Space with the settings that `nullrow publish space` wrote beside this file."""
    published = json.loads(Path(__file__).with_name("settings.json").read_text("utf-8"))
    is_on_the_hub = "SPACE_ID" in os.environ
    if is_on_the_hub and not os.environ.get("HF_TOKEN"):
        raise SystemExit(
            f"Results would be lost. Add the secret HF_TOKEN: a token that may write to {published['store']}."
        )
    store = os.environ.get("NULLROW_RESULTS", published["store"])
    serve(SpaceSettings(store=store, tasks=published["tasks"], needs_sign_in=is_on_the_hub))


if __name__ == "__main__":
    main()
