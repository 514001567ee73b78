"""A task as a dataset repo. Of a config that may not be shared, it holds the description and the way to join it."""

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
from nullrow.tasks.spec import ConfigSpec, Task


def stage_task(given: str, namespace: str, sources: Sequence[Path], root: Path) -> Repo:
    # PairCtrl's genes are on the Hub already, and a human genome is never read, so it cannot be uploaded by mistake.
    task = open_task(given, sources, with_sequences=False)
    spec, name = task.spec, repo_id(namespace, task.spec.name)
    own = next((each for each in built_in_specs() if (each.name, each.title) == (spec.name, spec.title)), None)
    withheld = {config: why for config in spec.configs if (why := why_config_is_withheld(spec, config))}
    if withheld and own is None:
        why = next(iter(withheld.values()))
        fix = "If it is yours to share, build it again with --licence." if why.startswith("its licence") else "Keep it."
        raise InputError(f"{given} cannot be published, as {why}. {fix}")
    repo = Repo(name, "dataset", root / name.partition("/")[2])
    shared = {config: each for config, each in spec.configs.items() if config not in withheld}
    stored = write_task(replace(task, spec=spec.model_copy(update={"configs": shared})), repo.folder, "").configs
    for config in stored:
        _write_controls(repo, config)
    if own and any(credit.withhold == "sequences" for credit in own.credits):
        stored = {config: each.model_copy(update={"join": "for_sequences"}) for config, each in stored.items()}
    configs = {config: stored.get(config) or _described(task, config) for config in spec.configs}
    default = spec.default_config if spec.default_config in configs else None
    spec = spec.model_copy(update={"configs": configs, "default_config": default, "credits": (own or spec).credits})

    tables = _write_index(repo, task, configs, list(withheld))
    write_description(spec, repo.folder, f"{task.card.strip()}\n\n{texts.usage(spec, name, withheld)}", tables)
    repo.write("DATASHEET.md", texts.datasheet(spec, withheld))
    repo.write("NOTICE", texts.notice(spec))
    if any(each.join for each in configs.values()):
        repo.write("join.py", texts.JOIN)
    repo.write_sums()
    repo.notes += [f"The config {config} is left to the user's join, as {why}." for config, why in withheld.items()]
    repo.notes += [f"Not under --from, and so left out: {listing(task.missing, 3)}."] * bool(task.missing)
    return repo


def _described(task: Task, name: str) -> ConfigSpec:
    """Its notes are dropped, since they can quote the data."""
    return task.spec.configs[name].model_copy(update={"join": "needed", "notes": [], "sha256": {}})


def _write_controls(repo: Repo, config: str) -> None:
    items = run(f"{repo.folder}:{config}", resamples=0).to_frame("items")
    columns = ["item_id", "view", *(name for name in items if name.startswith("score:"))]
    path = repo.folder / "controls" / f"{config}.parquet"
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pandas(items[columns], preserve_index=False).replace_schema_metadata(), path)


def _write_index(repo: Repo, task: Task, configs: dict[str, ConfigSpec], withheld: list[str]) -> list[Record]:
    """What `load_dataset` can read of the withheld configs: their ids and splits, or else just their sizes."""
    if not withheld:
        return []
    if task.spec.ids_may_be_shared:
        pieces = [task.load(name).select(["item_id", "split"]) for name in withheld]
        pieces = [
            each.append_column("config", pa.repeat(name, len(each)))
            for name, each in zip(withheld, pieces, strict=True)
        ]
        table = pa.concat_tables(pieces, promote_options="permissive")
    else:
        sizes = [
            {"config": name, "split": split, "rows": n} for name in withheld for split, n in configs[name].rows.items()
        ]
        table = pa.Table.from_pylist(sizes)
    pq.write_table(table, repo.folder / "index.parquet")
    only: Record = {"default": True} if len(withheld) == len(configs) else {}
    return [{"config_name": "index", "data_files": [{"split": "index", "path": "index.parquet"}], **only}]
