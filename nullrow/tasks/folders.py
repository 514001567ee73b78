"""This module writes a task as a folder, and reads it back. Such a folder is also a dataset repo for the Hub.

It holds `task.yaml`, the card (`README.md`, which describes the task) and `data/CONFIG/SPLIT.parquet`.
"""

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
# These headings start the sections that nullrow adds to a card.
USAGE = "## Use"
_CONTENTS = "## In this folder"
_PARQUET_OPTIONS: Final = {"compression": "snappy", "use_dictionary": False, "write_statistics": False}


def data_file(config: str, split: str) -> str:
    """Return the path of a split's file inside a task's folder."""
    return f"data/{config}/{split}.parquet"


def write_task(task: Task, folder: Path, card_text: str) -> TaskSpec:
    """Write a task into a folder that is absent or empty. Return the spec as stored, with its sizes and hashes."""
    with atomic_folder(folder) as scratch:
        configs = {name: _write_config(task, name, scratch) for name in task.spec.configs}
        default = task.spec.default_config
        spec = task.spec.model_copy(
            update={"configs": configs, "default_config": default if default in configs else None}
        )
        write_description(spec, scratch, card_text)
    return spec


def write_description(spec: TaskSpec, folder: Path, card_text: str, tables: Sequence[Record] = ()) -> None:
    """Write `task.yaml` and the card. `tables` are further configs that the card offers to `load_dataset`."""
    (folder / SPEC_FILE).write_text(_yaml(spec.model_dump(exclude_none=True)), "utf-8")
    (folder / "README.md").write_text(_card(spec, card_text, tables), "utf-8")


def read_card(folder: Path) -> str:
    """Return the text of a task's card, without the header and the sections that nullrow added to it."""
    text = read_text(folder / "README.md") if (folder / "README.md").is_file() else ""
    body = text.split("\n---\n", 1)[-1] if text.startswith("---\n") else text
    return re.split(f"\n(?:{_CONTENTS}|{USAGE})\n", body)[0].strip()


def _write_config(task: Task, name: str, folder: Path) -> ConfigSpec:
    """Write one config's files, and return its spec with their numbers of rows and their hashes."""
    table = task.load(name)
    check_rows(table, task.spec, name, f"The config {name}")
    n_rows = {}
    hashes: dict[str, str] = {}
    for split in SPLITS:
        in_split = pc.equal(table["split"], split)
        rows = table if pc.all(in_split).as_py() else table.filter(in_split)
        if rows.num_rows:
            path = folder / data_file(name, split)
            path.parent.mkdir(parents=True, exist_ok=True)
            pq.write_table(rows.drop_columns("split"), path, **_PARQUET_OPTIONS)
            n_rows[split] = rows.num_rows
            hashes[split] = file_sha256(path)
    genes = task.genes(name)
    if genes is not None:
        path = folder / data_file(name, GENES)
        pq.write_table(genes, path, **_PARQUET_OPTIONS)
        hashes[GENES] = file_sha256(path)
    return task.spec.configs[name].model_copy(update={"rows": n_rows, "sha256": hashes})


def _yaml(content: object) -> str:
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True, width=120)


def _card(spec: TaskSpec, text: str, tables: Sequence[Record]) -> str:
    """Return the whole card: a header for the Hub, the given text, the sizes of the configs, and the licence."""
    terms = f"Licence: {spec.licence}."
    if spec.citation:
        terms += f" Cite: {spec.citation}"
    header = _yaml(_card_header(spec, tables))
    return f"---\n{header}---\n\n{text.strip()}\n\n{_CONTENTS}\n\n{_table_of_sizes(spec)}\n\n{terms}\n"


def _card_header(spec: TaskSpec, tables: Sequence[Record]) -> Record:
    """Return the card's metadata, which tells `load_dataset` where the files of each config are."""
    configs = []
    for name, config in spec.configs.items():
        if config.join == "needed":
            continue
        entry: Record = {
            "config_name": name.replace("/", "__"),  # `datasets` allows no slash in a config's name.
            "data_files": [{"split": split, "path": data_file(name, split)} for split in config.rows],
        }
        if name == spec.default_config:
            entry["default"] = True
        configs.append(entry)
    hashes = [digest[:12] for config in spec.configs.values() for digest in config.sha256.values()]
    return {
        "pretty_name": spec.title or spec.name,
        "tags": ["biology", "nullrow"],
        "configs": [*configs, *tables],
        # `load_dataset` caches a folder by its card, so the card must change with the data.
        "nullrow_data": " ".join(hashes),
    }


def _table_of_sizes(spec: TaskSpec) -> str:
    lines = ["| Config | Train | Validation | Test | Resampling unit |", "|---|--:|--:|--:|---|"]
    for name, config in spec.configs.items():
        sizes = " | ".join(f"{config.rows.get(split, 0):,}" for split in SPLITS)
        lines.append(f"| `{name}` | {sizes} | {config.resampling_unit} |")
    return "\n".join(lines)


def read_spec(path: Path) -> TaskSpec:
    """Read and validate a `task.yaml`."""
    return parse_document(read_text(path), TaskSpec, str(path), newest_format=FORMAT)


def _changed_files(folder: Path, name: str, config: ConfigSpec) -> list[str]:
    """Return the files of a config that were edited, added or removed after it was built."""

    def digest(split: str) -> str | None:
        path = folder / data_file(name, split)
        return file_sha256(path) if path.is_file() else None

    stored: dict[str, str] = {str(split): each for split, each in config.sha256.items()}
    return [data_file(name, split) for split in (*SPLITS, GENES) if digest(split) != stored.get(split)]


def chosen_spec(folder: Path, wanted: str | None) -> TaskSpec:
    """Return the spec of a task's folder, with only the wanted configs."""
    if not (folder / SPEC_FILE).is_file():
        raise InputError(f"{folder} has no {SPEC_FILE}, so it is not a task. Make one with `nullrow build`.")
    spec = read_spec(folder / SPEC_FILE)
    if not spec.configs:
        raise InputError(f"{folder / SPEC_FILE} lists no configs. Build the task with `nullrow build`.")
    chosen = choose_configs(spec.name, wanted, list(spec.configs), spec.default_config)
    return spec.model_copy(update={"configs": {name: spec.configs[name] for name in chosen}})


def read_task(folder: Path, spec: TaskSpec) -> Task:
    """Return the task in a folder. A config whose files have changed gets a note, and is no longer official."""
    configs = dict(spec.configs)
    for name, config in spec.configs.items():
        for split in config.rows:
            if not (folder / data_file(name, split)).is_file():
                raise InputError(f"{folder} lacks {data_file(name, split)}. Build the task again.")
        changed = _changed_files(folder, name, config) if config.sha256 else []
        if changed:
            notes = [*config.notes, f"{', '.join(changed)} changed after the task was built."]
            configs[name] = config.model_copy(update={"official": False, "notes": notes})

    def load(name: str) -> pa.Table:
        table = _read_config(folder, name)
        check_rows(table, spec, name, str(folder / "data" / name))
        return table

    checked_spec = spec.model_copy(update={"configs": configs})
    return Task(checked_spec, load, genes=partial(_read_genes, folder), card=read_card(folder))


def cached_task(folder: Path) -> Task | None:
    """Return a task from nullrow's own cache, or None if it is absent or damaged.

    Its rows were checked when they were written, so they are not checked again.
    """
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
    """Return the rows of all of a config's splits as one table, with the column `split`."""
    present = [split for split in SPLITS if (folder / data_file(name, split)).is_file()]
    if TEST not in present:
        raise InputError(f"{folder} lacks {data_file(name, TEST)}. Build the task again.")
    try:
        tables = []
        for split in present:
            rows = pq.read_table(folder / data_file(name, split))
            tables.append(rows.append_column("split", pa.repeat(split, rows.num_rows)))
        return pa.concat_tables(tables, promote_options="permissive")
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{folder / 'data' / name} cannot be read ({first_line(error)}). Build the task again."
        ) from error


def check_rows(table: pa.Table, spec: TaskSpec, config: str, name: str) -> None:
    """Refuse a config's rows unless their columns, ids and labels are what every later step relies on.

    `name` is what an error message calls the rows.
    """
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
        commonest = int(counts.field("counts").to_numpy().argmax())
        repeated = counts.field("values")[commonest].as_py()
        raise InputError(f"{name} holds the id {repeated!r} more than once. Keep one row for each id.")
    if not columns.answer:
        for column in columns.labels(table):
            _check_labels(table, column, name, is_binary=column != "label" or columns.has_classes_by_view)


def _check_labels(table: pa.Table, column: str, name: str, *, is_binary: bool) -> None:
    """Refuse a label that is not a finite number or, in a binary column, is not 0 or 1. A label may be missing."""
    try:
        labels = table[column].cast(pa.float64()).to_numpy()
    except pa.ArrowException as error:
        raise InputError(f"{name}, column {column!r}: {first_line(error)}. Labels must be numbers.") from error
    is_wrong = ~(np.isin(labels, (0, 1)) | np.isnan(labels)) if is_binary else np.isinf(labels)
    if is_wrong.any():
        row = int(is_wrong.argmax())
        item = table["item_id"][row].as_py()
        raise InputError(f"{name}: the item {item!r} has the {column} {labels[row]}. Correct it, or leave it empty.")
