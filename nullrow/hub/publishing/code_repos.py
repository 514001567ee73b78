"""This module stages the repos that hold code: each metric module as a static Space, and nullrow's own Gradio Space.

To stage a repo is to write its files into a local folder, ready to be uploaded to the Hugging Face Hub.
"""

import json
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

import nullrow
from nullrow.hub.publishing.repos import RESULTS_NAME, SPACE_NAME, Repo
from nullrow.io.repo_names import repo_id
from nullrow.plugins import metric_path, plugin_root
from nullrow.report import html

_PLUGIN_KINDS = ("adapters", "datasets_scripts", "metrics")
_SOURCE_SUFFIXES = (".py", ".html", ".yaml", ".md", ".txt")
SETTINGS_FILE = "settings.json"


def stage_metric(name: str, namespace: str, root: Path) -> Repo:
    """Stage a metric module under `root`, as a Space that `evaluate.load` can load and whose page is its card."""
    from markdown_it import MarkdownIt

    source = Path(metric_path(name))
    hub_id = repo_id(namespace, name)
    repo_name = hub_id.partition("/")[2]
    repo = Repo(hub_id, "space", root / repo_name, sdk="static")
    # The card's examples load the metric from a local path. Once published, they load it by its Hub id.
    card = re.sub(r"nullrow\.metric_path\(.*?\)", f'"{hub_id}"', (source / "README.md").read_text("utf-8"))
    without_front_matter = card.split("\n---\n", 1)[-1]
    body = MarkdownIt("commonmark", {"html": False}).enable("table").render(without_front_matter)
    repo.write("README.md", card)
    repo.write("index.html", html.template("card.html").render(name=name, body=body, whole_page=True))
    repo.write(f"{repo_name}.py", (source / f"{name}.py").read_text("utf-8"))
    repo.write("requirements.txt", (source / "requirements.txt").read_text("utf-8"))
    repo.write_sums()
    return repo


def _copy_source(source: Path, target: Path) -> None:
    """Copy a folder's source files, without hidden files, caches or bundled plug-ins."""

    def is_ignored(path: Path) -> bool:
        if path.name.startswith(".") or path.name in ("__pycache__", "_plugins"):
            return True
        return path.is_file() and not path.name.endswith(_SOURCE_SUFFIXES)

    def ignored(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if is_ignored(Path(folder, name))]

    shutil.copytree(source, target, ignore=ignored)


def stage_space(namespace: str, tasks: Sequence[str], root: Path) -> Repo:
    """Stage nullrow's Gradio Space for the given tasks under `root`.

    A Space installs its requirements before its files are there, so the package is copied beside the app instead.
    """
    repo = Repo(f"{namespace}/{SPACE_NAME}", "space", root / SPACE_NAME, sdk="gradio")
    _copy_source(plugin_root("space"), repo.folder)
    _copy_source(Path(nullrow.__file__).parent, repo.folder / "nullrow")
    for kind in _PLUGIN_KINDS:
        _copy_source(plugin_root(kind), repo.folder / "nullrow" / "_plugins" / kind)
    results_repo = f"{namespace}/{RESULTS_NAME}"
    repo.write(SETTINGS_FILE, json.dumps({"store": results_repo, "tasks": list(tasks)}, indent=1) + "\n")
    repo.write_sums()
    repo.notes.append(
        f"In the Space's settings, add the secret HF_TOKEN: a token that may write to {results_repo} and nothing else."
    )
    return repo
