"""Metric modules as static Spaces, and the Gradio Space with the package beside it."""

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

_PLUGINS = ("adapters", "datasets_scripts", "metrics")
_SOURCE = (".py", ".html", ".yaml", ".md", ".txt")
SETTINGS_FILE = "settings.json"


def stage_metric(name: str, namespace: str, root: Path) -> Repo:
    from markdown_it import MarkdownIt

    source, target = Path(metric_path(name)), repo_id(namespace, name)
    script = target.partition("/")[2]
    repo = Repo(target, "space", root / script, sdk="static")
    card = re.sub(r"nullrow\.metric_path\(.*?\)", f'"{target}"', (source / "README.md").read_text("utf-8"))
    body = MarkdownIt("commonmark", {"html": False}).enable("table").render(card.split("\n---\n", 1)[-1])
    repo.write("README.md", card)
    repo.write("index.html", html.template("card.html").render(name=name, body=body, whole_page=True))
    repo.write(f"{script}.py", (source / f"{name}.py").read_text("utf-8"))
    repo.write("requirements.txt", (source / "requirements.txt").read_text("utf-8"))
    repo.write_sums()
    return repo


def _copy_source(source: Path, target: Path) -> None:
    def ignored(folder: str, names: list[str]) -> list[str]:
        hidden = [name for name in names if name.startswith(".") or name in ("__pycache__", "_plugins")]
        return hidden + [name for name in names if Path(folder, name).is_file() and not name.endswith(_SOURCE)]

    shutil.copytree(source, target, ignore=ignored)


def stage_space(namespace: str, tasks: Sequence[str], root: Path) -> Repo:
    """A Space installs its requirements before its files are there, so the package travels as files."""
    repo = Repo(f"{namespace}/{SPACE_NAME}", "space", root / SPACE_NAME, sdk="gradio")
    _copy_source(plugin_root("space"), repo.folder)
    _copy_source(Path(nullrow.__file__).parent, repo.folder / "nullrow")
    for kind in _PLUGINS:
        _copy_source(plugin_root(kind), repo.folder / "nullrow" / "_plugins" / kind)
    results = f"{namespace}/{RESULTS_NAME}"
    repo.write(SETTINGS_FILE, json.dumps({"store": results, "tasks": list(tasks)}, indent=1) + "\n")
    repo.write_sums()
    repo.notes.append(
        f"In its settings, add the secret HF_TOKEN: a token that may write to {results} and nothing else."
    )
    return repo
