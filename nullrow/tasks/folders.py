"""A task as a folder, which is also a Hub dataset repo: `task.yaml`, a card and `data/CONFIG/SPLIT.parquet`."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import yaml

from nullrow.bio.splits import SPLITS, TEST
from nullrow.core.items import text_array
from nullrow.core.study import Record
from nullrow.errors import InputError, first_line
from nullrow.io.documents import parse_document
from nullrow.io.reading import file_sha256, read_text
from nullrow.io.tables import are_distinct, read_table
from nullrow.io.writing import atomic_folder
from nullrow.tasks.spec import FORMAT, ConfigSpec, Task, TaskSpec, choose_configs

SPEC_FILE = "task.yaml"
GENES: Final = "genes"
USAGE, _CONTENTS = "## Use", "## In this folder"
_PARQUET: Final = {"compression": "snappy", "use_dictionary": False, "write_statistics": False}


def data_file(config: str, split: str) -> str:
    return f"data/{config}/{split}.parquet"


def write_task(task: Task, folder: Path, card_text: str) -> TaskSpec:
    """The folder must be absent or empty. Returns the spec as stored."""
    with atomic_folder(folder) as scratch:
        configs = {name: _write_config(task, name, scratch) for name in task.spec.configs}
        default = task.spec.default_config
        spec = task.spec.model_copy(
            update={"configs": configs, "default_config": default if default in configs else None}
        )
        write_description(spec, scratch, card_text)
    return spec


def write_description(spec: TaskSpec, folder: Path, card_text: str, tables: Sequence[Record] = ()) -> None:
    """`tables` are further configs for `load_dataset`."""
    (folder / SPEC_FILE).write_text(_yaml(spec.model_dump(exclude_none=True)), "utf-8")
    (folder / "README.md").write_text(_card(spec, card_text, tables), "utf-8")


def read_card(folder: Path) -> str:
    """What `write_description` was given."""
    text = read_text(folder / "README.md") if (folder / "README.md").is_file() else ""
    body = text.split("\n---\n", 1)[-1] if text.startswith("---\n") else text
    return re.split(f"\n(?:{_CONTENTS}|{USAGE})\n", body)[0].strip()


def _write_config(task: Task, name: str, folder: Path) -> ConfigSpec:
    table, rows = task.load(name), {}
    hashes: dict[str, str] = {}
    check_rows(table, task.spec, name, f"The config {name}")
    for split in SPLITS:
        inside = pc.equal(table["split"], split)
        part = (table if pc.all(inside).as_py() else table.filter(inside)).drop_columns("split")
        if part.num_rows:
            path = folder / data_file(name, split)
            path.parent.mkdir(parents=True, exist_ok=True)
            pq.write_table(part, path, **_PARQUET)
            rows[split], hashes[split] = part.num_rows, file_sha256(path)
    if (genes := task.genes(name)) is not None:
        pq.write_table(genes, folder / data_file(name, GENES), **_PARQUET)
        hashes[GENES] = file_sha256(folder / data_file(name, GENES))
    return task.spec.configs[name].model_copy(update={"rows": rows, "sha256": hashes})


def _yaml(content: object) -> str:
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True, width=120)


def _card(spec: TaskSpec, text: str, tables: Sequence[Record]) -> str:
    # `datasets` allows no slash in a config's name.
    configs = [
        {
            "config_name": name.replace("/", "__"),
            "data_files": [{"split": split, "path": data_file(name, split)} for split in config.rows],
            **({"default": True} if name == spec.default_config else {}),
        }
        for name, config in spec.configs.items()
        if config.join != "needed"
    ]
    header = {"pretty_name": spec.title or spec.name, "tags": ["biology", "nullrow"], "configs": [*configs, *tables]}
    sizes = [
        f"| `{name}` | {' | '.join(f'{config.rows.get(split, 0):,}' for split in SPLITS)} | {config.resampling_unit} |"
        for name, config in spec.configs.items()
    ]
    table = "\n".join(["| Config | Train | Validation | Test | Resampling unit |", "|---|--:|--:|--:|---|", *sizes])
    terms = f"Licence: {spec.licence}." + (f" Cite: {spec.citation}" if spec.citation else "")
    # `load_dataset` caches a folder by its card, so the card must change with the data.
    stamp = " ".join(digest[:12] for config in spec.configs.values() for digest in config.sha256.values())
    header["nullrow_data"] = stamp
    return f"---\n{_yaml(header)}---\n\n{text.strip()}\n\n{_CONTENTS}\n\n{table}\n\n{terms}\n"


def read_spec(path: Path) -> TaskSpec:
    return parse_document(read_text(path), TaskSpec, str(path), newest_format=FORMAT)


def _changed_files(folder: Path, name: str, config: ConfigSpec) -> list[str]:
    def digest(split: str) -> str | None:
        path = folder / data_file(name, split)
        return file_sha256(path) if path.is_file() else None

    stored: dict[str, str] = {str(split): each for split, each in config.sha256.items()}
    return [data_file(name, split) for split in (*SPLITS, GENES) if digest(split) != stored.get(split)]


def chosen_spec(folder: Path, wanted: str | None) -> TaskSpec:
    """A folder's spec, with only the wanted configs."""
    if not (folder / SPEC_FILE).is_file():
        raise InputError(f"{folder} has no {SPEC_FILE}, so it is not a task. Make one with `nullrow build`.")
    spec = read_spec(folder / SPEC_FILE)
    if not spec.configs:
        raise InputError(f"{folder / SPEC_FILE} lists no configs. Build the task with `nullrow build`.")
    chosen = choose_configs(spec.name, wanted, list(spec.configs), spec.default_config)
    return spec.model_copy(update={"configs": {name: spec.configs[name] for name in chosen}})


def read_task(folder: Path, spec: TaskSpec) -> Task:
    configs = dict(spec.configs)
    for name, config in spec.configs.items():
        for split in config.rows:
            if not (folder / data_file(name, split)).is_file():
                raise InputError(f"{folder} lacks {data_file(name, split)}. Build the task again.")
        if config.sha256 and (changed := _changed_files(folder, name, config)):
            notes = [*config.notes, f"{', '.join(changed)} changed after the task was built."]
            configs[name] = config.model_copy(update={"official": False, "notes": notes})

    def load(name: str) -> pa.Table:
        table = _read_config(folder, name)
        check_rows(table, spec, name, str(folder / "data" / name))
        return table

    found = spec.model_copy(update={"configs": configs})
    return Task(found, load, genes=partial(_read_genes, folder), card=read_card(folder))


def cached_task(folder: Path) -> Task | None:
    """One of our own cache, whose rows were checked when they were written. None where it is absent or damaged."""
    try:
        spec = chosen_spec(folder, None)
    except InputError:
        return None
    if any(_changed_files(folder, name, config) for name, config in spec.configs.items()):
        return None
    return Task(spec, partial(_read_config, folder), genes=partial(_read_genes, folder))


def _read_genes(folder: Path, name: str) -> pa.Table | None:
    path = folder / data_file(name, GENES)
    return read_table(path).grid.data if path.is_file() else None


def _read_config(folder: Path, name: str) -> pa.Table:
    paths = {split: path for split in SPLITS if (path := folder / data_file(name, split)).is_file()}
    if TEST not in paths:
        raise InputError(f"{folder} lacks {data_file(name, TEST)}. Build the task again.")
    try:
        parts = {split: pq.read_table(path) for split, path in paths.items()}
        return pa.concat_tables(
            [part.append_column("split", pa.repeat(split, part.num_rows)) for split, part in parts.items()],
            promote_options="permissive",
        )
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{folder / 'data' / name} cannot be read ({first_line(error)}). Build the task again."
        ) from error


def check_rows(table: pa.Table, spec: TaskSpec, config: str, name: str) -> None:
    """What every later step relies on."""
    columns = spec.columns
    needed = [*columns.required, *spec.configs[config].required_columns()]
    for column in ("item_id", columns.answer or "label", *needed):
        if column not in table.column_names:
            raise InputError(f"{name} lacks the column {column!r}, which a task of kind {spec.kind} needs. Add it.")
    for column in ("item_id", *needed, "group", "units"):
        if column in table.column_names and table[column].null_count:
            raise InputError(f"{name} has empty cells in the column {column!r}. Fill them in.")
    if "units" in table.column_names and not pc.min(pc.list_value_length(table["units"])).as_py():
        raise InputError(f"{name} has an item without resampling units. Give each item at least one.")
    if not are_distinct(text_array(table["item_id"])):
        counts = pc.value_counts(table["item_id"])
        repeated = counts.field(0)[int(counts.field(1).to_numpy().argmax())].as_py()
        raise InputError(f"{name} holds the id {repeated!r} more than once. Keep one row for each id.")
    for column in () if columns.answer else columns.labels(table):
        try:
            labels = table[column].cast(pa.float64()).to_numpy()
        except pa.ArrowException as error:
            raise InputError(f"{name}, column {column!r}: {first_line(error)}. Labels must be numbers.") from error
        wrong = (
            np.isinf(labels)
            if column == "label" and not columns.has_classes_by_view
            else ~(np.isin(labels, (0, 1)) | np.isnan(labels))
        )
        if wrong.any():
            item = table["item_id"][int(wrong.argmax())].as_py()
            raise InputError(
                f"{name}: the item {item!r} has the {column} {labels[wrong][0]}. Correct it, or leave it empty."
            )
