"""This module stages a task as a dataset repo: it writes the files that are then uploaded to the Hugging Face Hub.

A config (one data set of the task) that may not be redistributed is withheld. The repo then holds only its description
and a script for the "join", which rebuilds the config from a user's own copy of the source files.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from nullrow.api.run import run
from nullrow.core.study import Record
from nullrow.errors import InputError, listing
from nullrow.hub.publishing import texts
from nullrow.hub.publishing.repos import Repo
from nullrow.io.repo_names import repo_id
from nullrow.tasks.folders import write_description, write_task
from nullrow.tasks.opening import built_in_specs, open_task
from nullrow.tasks.sharing import why_config_is_withheld
from nullrow.tasks.spec import ConfigSpec, Task, TaskSpec


def stage_task(given: str, namespace: str, sources: Sequence[Path], root: Path) -> Repo:
    """Write the dataset repo of the task `given` into a folder under `root`, and return it."""
    # No sequences are joined: PairCtrl's genes are on the Hub already, and a human genome that is never read cannot be
    # uploaded by mistake.
    task = open_task(given, sources, with_sequences=False)
    hub_id = repo_id(namespace, task.spec.name)
    built_in = _matching_built_in(task.spec)
    withheld = _withheld_configs(task.spec)
    if withheld and built_in is None:  # Only a built-in task has a builder with which users could join it.
        reason = next(iter(withheld.values()))
        if reason.startswith("its licence"):
            fix = "If it is yours to share, build it again with --licence."
        else:
            fix = "Keep it to yourself."
        raise InputError(f"{given} cannot be published, as {reason}. {fix}")

    repo = Repo(hub_id, "dataset", root / hub_id.partition("/")[2])
    written = _write_shared_configs(repo, task, withheld)
    spec = _published_spec(task.spec, written, built_in)
    index_entries = _write_index(repo, task, spec.configs, list(withheld))
    card = f"{task.card.strip()}\n\n{texts.usage(spec, hub_id, withheld)}"
    write_description(spec, repo.folder, card, index_entries)
    repo.write("DATASHEET.md", texts.datasheet(spec, withheld))
    repo.write("NOTICE", texts.notice(spec))
    if any(config.join for config in spec.configs.values()):
        repo.write("join.py", texts.JOIN)
    repo.write_sums()

    for name, reason in withheld.items():
        repo.notes.append(f"The config {name} is not uploaded, as {reason}. Users rebuild it with join.py.")
    if task.missing:
        repo.notes.append(f"What was not found under --from was left out: {listing(task.missing, 3)}.")
    return repo


def _matching_built_in(spec: TaskSpec) -> TaskSpec | None:
    """Return the spec of the built-in task with the same name and title, or None for a user's own task."""
    for built_in in built_in_specs():
        if (built_in.name, built_in.title) == (spec.name, spec.title):
            return built_in
    return None


def _withheld_configs(spec: TaskSpec) -> dict[str, str]:
    """Return the name of each config that may not be uploaded, with the reason."""
    reasons = {name: why_config_is_withheld(spec, name) for name in spec.configs}
    return {name: reason for name, reason in reasons.items() if reason}


def _write_shared_configs(repo: Repo, task: Task, withheld: dict[str, str]) -> dict[str, ConfigSpec]:
    """Write the data and the controls' scores of every config that may be shared, and return those configs' specs."""
    shared = {name: config for name, config in task.spec.configs.items() if name not in withheld}
    shared_task = replace(task, spec=task.spec.model_copy(update={"configs": shared}))
    written = write_task(shared_task, repo.folder, "").configs
    for name in written:
        _write_controls(repo, name)
    return written


def _published_spec(spec: TaskSpec, written: dict[str, ConfigSpec], built_in: TaskSpec | None) -> TaskSpec:
    """Return the spec that the repo holds, in which each config says whether it needs a join."""
    lacks_sequences = built_in is not None and any(credit.withhold == "sequences" for credit in built_in.credits)
    configs = {}
    for name, config in spec.configs.items():
        if name not in written:
            # A withheld config's notes are dropped, since they can quote the data.
            configs[name] = config.model_copy(update={"join": "needed", "notes": [], "sha256": {}})
        elif lacks_sequences:
            configs[name] = written[name].model_copy(update={"join": "for_sequences"})
        else:
            configs[name] = written[name]
    default = spec.default_config if spec.default_config in configs else None
    credits = (built_in or spec).credits
    return spec.model_copy(update={"configs": configs, "default_config": default, "credits": credits})


def _write_controls(repo: Repo, config: str) -> None:
    """Run the controls on a config that is already in the repo, and write their score for each item."""
    items = run(f"{repo.folder}:{config}", resamples=0).to_frame("items")
    columns = ["item_id", "view", *(name for name in items if name.startswith("score:"))]
    path = repo.folder / "controls" / f"{config}.parquet"
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pandas(items[columns], preserve_index=False).replace_schema_metadata(), path)


def _write_index(repo: Repo, task: Task, configs: dict[str, ConfigSpec], withheld: list[str]) -> list[Record]:
    """Write what `load_dataset` can read of the withheld configs: their ids and splits, or else just their sizes.

    It returns the entries that the dataset's card needs for that file, which are none if nothing is withheld.
    """
    if not withheld:
        return []
    if task.spec.ids_may_be_shared:
        pieces = []
        for name in withheld:
            ids = task.load(name).select(["item_id", "split"])
            pieces.append(ids.append_column("config", pa.repeat(name, len(ids))))
        table = pa.concat_tables(pieces, promote_options="permissive")
    else:
        sizes = []
        for name in withheld:
            sizes += [{"config": name, "split": split, "rows": n_rows} for split, n_rows in configs[name].rows.items()]
        table = pa.Table.from_pylist(sizes)
    pq.write_table(table, repo.folder / "index.parquet")
    entry: Record = {"config_name": "index", "data_files": [{"split": "index", "path": "index.parquet"}]}
    if len(withheld) == len(configs):
        entry["default"] = True
    return [entry]
